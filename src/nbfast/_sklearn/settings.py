"""The arguments of the five scikit-learn classes. The errors keep scikit-learn's wording."""

import math
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from .._input.cells import shown
from .._input.columns import as_flat_array
from .._input.labels import Classes
from .._input.schema import Schema
from .._kernels.model import Prior
from .._model import checks as check
from .._model.formulas import log_of
from .._model.settings import Settings
from ..core._kernels.common import HAS_INFINITY, HAS_NAN, HAS_NEGATIVE, HAS_NOT_BINARY
from ..core._limits import MAX_ENTRIES
from ..core._types import Floats

_NOT_FINITE = HAS_NAN | HAS_INFINITY
LEAST_PLAIN_ALPHA = 1e-6
"""Under a smaller `alpha`, the rounding of fractional weights would show in an estimate."""
_LEAST_ALPHA = 1e-10
"""A smaller `alpha` is raised to this, unless `force_alpha` is set."""


def _check_alpha(name: str, value: Any) -> float | Sequence[float]:
    """Return `alpha` as one number, or as a number for each column."""
    if np.isscalar(value) or value is None:
        return check.number(name, value)
    alphas = check.numbers(name, value)
    if np.min(alphas, initial=0) < 0:
        raise ValueError("All values in alpha must be greater than 0.")
    check.number(name, np.max(alphas, initial=0))
    return alphas


def _check_priors(name: str, value: Any) -> Sequence[float] | None:
    """Return the priors as numbers, or None if none are given."""
    priors = None if value is None else check.numbers(name, value)
    if priors is not None and (np.min(priors, initial=0) < 0 or not np.any(priors)):
        raise ValueError(f"Priors must be non-negative, and not all zero; {name} is {shown(value)}")
    return priors


def _check_min_categories(name: str, value: Any) -> int | tuple[int, ...] | None:
    """Return `min_categories` as None, one whole number, or a whole number for each column."""
    if value is None or isinstance(value, int | np.integer):
        return value if value is None else check.whole(name, value, 1, MAX_ENTRIES)
    given = as_flat_array(value)
    if isinstance(value, list | tuple) and list in map(type, value):
        raise ValueError("'min_categories' should have shape (n_features,). Got a list of lists.")
    if given.dtype.kind not in "iu":
        raise ValueError(f"'min_categories' should have integral type. Got {given.dtype} instead.")
    if given.ndim != 1:
        raise ValueError(f"'min_categories' should have shape (n_features,). Got {given.shape}.")
    return tuple(given.tolist())


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "alpha": _check_alpha,
    "force_alpha": check.flag,
    "fit_prior": check.flag,
    "class_prior": _check_priors,
    "min_categories": _check_min_categories,
    "norm": check.flag,
    "binarize": lambda name, value: None if value is None else check.number(name, value),
    "priors": _check_priors,
    "var_smoothing": check.number,
}
"""For each argument, a function of its name and value that returns the checked value."""


def _check_prior_count(priors: Sequence[float] | None, classes: Classes) -> None:
    """Refuse priors that are not one for each class."""
    if priors is not None and len(priors) != len(classes):
        raise ValueError(
            f"Number of priors must match number of classes. There are {len(priors)} priors "
            f"and {len(classes)} classes."
        )


def _in_order(priors: Any, classes: Classes) -> Sequence[float] | None:
    """Return the argument of `with_priors` as scikit-learn takes it: in class order, or None."""
    if priors in (None, "empirical"):
        return None
    if priors == "uniform":
        return array("d", [1 / len(classes)] * len(classes))
    if unknown := [label for label in priors if label not in classes]:
        raise ValueError(f"priors names {unknown[0]!r}, which is no class of the model")
    return array("d", [priors[label] for label in classes.labels])


class MatrixSettings(Settings):
    """The settings of a scikit-learn class. Each model's docstring describes the fields."""

    takes_counts: ClassVar[bool] = False  # sparse X stays sparse, and an absent key is 0

    @classmethod
    def checked(cls, arguments: Mapping[str, Any]) -> Self:
        """Return the settings for a model's arguments, or raise if one is not valid."""
        names = [field.name for field in fields(cls)]
        return cls(*(_CHECKS[name](name, arguments[name]) for name in names))

    @property
    def refused(self) -> int:
        """The kernels' HAS_ flags for the values that X may not hold."""
        return _NOT_FINITE | HAS_NEGATIVE

    @property
    def threshold(self) -> float | None:
        """The number above which a value counts as 1, and otherwise as 0, if there is one."""
        return None

    @property
    def is_overridden(self) -> bool:
        """Whether training raises `alpha`, which it then warns of."""
        return False

    @property
    def can_score_by_rows(self) -> bool:
        """Whether the row model has the formula for these settings."""
        return True

    def check_columns(self, schema: Schema) -> None:
        """Make those checks of `check_fit` that need only the columns, and so can come first."""


@dataclass(repr=False)
class GaussianSettings(MatrixSettings):
    """The arguments of `GaussianNB`."""

    priors: Sequence[float] | None
    var_smoothing: float

    def __post_init__(self) -> None:
        if self.priors is not None and not math.isclose(sum(self.priors), 1, abs_tol=1.001e-5):
            raise ValueError(f"The sum of the priors should be 1. It is {sum(self.priors)}.")

    @property
    def refused(self) -> int:
        return _NOT_FINITE

    def prior(self, classes: Classes) -> Prior:
        return Prior() if self.priors is None else Prior(log_of(self.priors))

    def arguments_for_priors(self, priors: Any, classes: Classes) -> dict[str, Any]:
        return {"priors": _in_order(priors, classes)}

    def check_fit(self, schema: Schema, classes: Classes, class_counts: Floats) -> None:
        _check_prior_count(self.priors, classes)


@dataclass(repr=False)
class CountSettings(MatrixSettings):
    """The arguments of `MultinomialNB`. The three other models that smooth counts add to them."""

    takes_counts: ClassVar[bool] = True
    alpha: float | Sequence[float]
    force_alpha: bool
    fit_prior: bool
    class_prior: Sequence[float] | None

    @property
    def used_alpha(self) -> Any:
        """The `alpha` that smoothing uses: a number, or an array with one for each column."""
        least = 0.0 if self.force_alpha else _LEAST_ALPHA
        if not isinstance(self.alpha, float):
            return np.maximum(self.alpha, least)
        return max(self.alpha, least)

    @property
    def is_overridden(self) -> bool:
        return not self.force_alpha and np.min(self.alpha, initial=1) < _LEAST_ALPHA

    @property
    def can_score_by_rows(self) -> bool:
        return isinstance(self.alpha, float) and self.alpha >= LEAST_PLAIN_ALPHA

    def prior(self, classes: Classes) -> Prior:
        if self.class_prior is not None:
            return Prior(log_of(self.class_prior))
        return Prior() if self.fit_prior else Prior(Prior().logs(np.zeros(len(classes))))

    def arguments_for_priors(self, priors: Any, classes: Classes) -> dict[str, Any]:
        return {"class_prior": _in_order(priors, classes), "fit_prior": True}

    def check_fit(self, schema: Schema, classes: Classes, class_counts: Floats) -> None:
        _check_prior_count(self.class_prior, classes)
        self.check_columns(schema)

    def check_columns(self, schema: Schema) -> None:
        if not isinstance(self.alpha, float) and len(self.alpha) != schema.size:
            raise ValueError(
                "When alpha is an array, it should contains `n_features`. "
                f"Got {len(self.alpha)} elements instead of {schema.size}."
            )


@dataclass(repr=False)
class CategoricalSettings(CountSettings):
    """The arguments of `CategoricalNB`."""

    takes_counts: ClassVar[bool] = False
    min_categories: int | tuple[int, ...] | None

    def __post_init__(self) -> None:
        check.number("alpha", self.alpha)  # unlike the count models, it takes no array


@dataclass(repr=False)
class ComplementSettings(CountSettings):
    """The arguments of `ComplementNB`."""

    norm: bool

    @property
    def can_score_by_rows(self) -> bool:
        return super().can_score_by_rows and not self.norm

    def arguments_for_priors(self, priors: Any, classes: Classes) -> dict[str, Any]:
        raise ValueError(
            "ComplementNB ignores the prior, as scikit-learn's does, so other priors would change "
            "nothing; use MultinomialNB"
        )


@dataclass(repr=False)
class BernoulliSettings(CountSettings):
    """The arguments of `BernoulliNB`."""

    binarize: float | None

    @property
    def refused(self) -> int:
        return _NOT_FINITE | (HAS_NOT_BINARY if self.binarize is None else 0)

    @property
    def threshold(self) -> float | None:
        return self.binarize
