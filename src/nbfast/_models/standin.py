"""What the five stand-ins for scikit-learn's classes share. Errors keep its wording."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .._estimates.smoothing import log_of, log_prior
from .._input import settings as check
from .._input.cells import shown, warn
from .._input.faults import Checker
from .._input.labels import Classes, Labels, read_classes
from .._input.numbers import read_numbers
from .._input.readers import NumberReader
from .._input.schema import Schema
from .._kernels.tables import SAW_INFINITY, SAW_NAN, SAW_NEGATIVE
from .._support.typing import Floats
from .base import Model
from .fitted import fitted
from .state import Settings, State

FINITE = SAW_NAN | SAW_INFINITY
_LEAST_ALPHA = 1e-10


def check_priors(name: str, value: Any) -> tuple[float, ...] | None:
    priors = None if value is None else check.numbers(name, value)
    if priors is not None and (min(priors, default=0) < 0 or not any(priors)):
        raise ValueError(
            f"Priors must be non-negative, and not all zero; {name} is {shown(priors)}"
        )
    return priors


def check_prior_count(priors: tuple[float, ...] | None, state: State) -> None:
    if priors is not None and len(priors) != len(state.classes):
        raise ValueError(
            f"Number of priors must match number of classes. There are {len(priors)} priors "
            f"and {len(state.classes)} classes."
        )


class StandIn(Model):
    def _refused(self, settings: Settings) -> int:
        return FINITE | SAW_NEGATIVE

    def _checker(self, schema: Schema, settings: Settings) -> Checker:
        return Checker(self._owner, schema.keys, self._refused(settings))

    def _reader(self, state: State) -> NumberReader:
        return NumberReader(state.schema, self._owner, self._takes_counts)

    def _read(self, X: Any, settings: Settings, known: State | None) -> tuple[Any, Schema]:
        schema = None if known is None else known.schema
        return read_numbers(X, schema, self._owner, self._takes_counts, training=True)

    def _first_batch(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        if classes is None:
            raise ValueError(
                "classes must be passed on the first call to partial_fit. "
                f"{self._owner} needs that call, or fit, before learn_one."
            )
        return self._fit(X, y, sample_weight, classes)

    def _admit(
        self, labels: Labels, weights: Floats | None, known: State | None, classes: Any
    ) -> Classes:
        if classes is None:
            admitted = Classes(labels.found, labels.dtype) if known is None else known.classes
        else:
            admitted, repeats = read_classes(classes, self._owner)
            if known is not None and (repeats or admitted.labels != known.classes.labels):
                raise ValueError(
                    f"`classes={shown(classes)}` is not the same as on last call to partial_fit, "
                    f"was: {shown(list(known.classes.labels))}"
                )
            admitted = admitted if known is None else known.classes
        strangers = [label for label in labels.found if label not in admitted.index]
        if strangers:
            raise ValueError(
                f"The target label(s) {shown(strangers)} in y do not exist in the initial classes "
                f"{shown(list(admitted.labels))}; NaiveBayes takes new classes at any time"
            )
        return admitted


class Discrete(StandIn):
    """The four that smooth counts by `alpha`."""

    _poor_score = True

    @classmethod
    def _check_alpha(cls, alpha: Any) -> float | tuple[float, ...]:
        if np.isscalar(alpha) or alpha is None:
            return check.number("alpha", alpha)
        alphas = check.numbers("alpha", alpha)
        if min(alphas, default=0) < 0:
            raise ValueError("All values in alpha must be greater than 0.")
        check.number("alpha", max(alphas, default=0))
        return alphas

    @classmethod
    def _check_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "alpha": cls._check_alpha(params["alpha"]),
            "force_alpha": check.flag("force_alpha", params["force_alpha"]),
            "fit_prior": check.flag("fit_prior", params["fit_prior"]),
            "class_prior": check_priors("class_prior", params["class_prior"]),
        }

    def _settings(self, known: State | None) -> Settings:
        settings = super()._settings(known)
        if not settings["force_alpha"] and np.min(settings["alpha"], initial=1) < _LEAST_ALPHA:
            warn(
                "alpha too small will result in numeric errors, setting alpha = 1.0e-10. "
                "Use `force_alpha=True` to keep alpha unchanged."
            )
        return settings

    def _check(self, state: State) -> None:
        check_prior_count(state.settings["class_prior"], state)
        alpha = state.settings["alpha"]
        if isinstance(alpha, tuple) and len(alpha) != state.schema.size:
            raise ValueError(
                "When alpha is an array, it should contains `n_features`. "
                f"Got {len(alpha)} elements instead of {state.schema.size}."
            )

    def _alpha(self, state: State) -> Any:
        alpha, least = state.settings["alpha"], 0 if state.settings["force_alpha"] else _LEAST_ALPHA
        return (
            tuple(max(a, least) for a in alpha) if isinstance(alpha, tuple) else max(alpha, least)
        )

    def _log_prior(self, state: State) -> Floats:
        if state.settings["class_prior"] is not None:
            return log_of(state.settings["class_prior"])
        counts = state.class_counts
        return log_prior(counts if state.settings["fit_prior"] else counts.emptied(), 0.0)

    @fitted
    def class_log_prior_(self, state: State) -> Floats:
        """log P(class)."""
        return self._log_prior(state)
