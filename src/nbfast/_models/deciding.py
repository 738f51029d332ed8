"""The methods that move a model's decision without new rows. `Model` takes them in."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .._input.cells import shown
from .._input.labels import Classes
from .._settings import arguments_of, checks
from .._support.typing import Scalar

if TYPE_CHECKING:
    from .base import Model

M = TypeVar("M", bound="Model")


def _shares(priors: Any, classes: Classes) -> dict[Scalar, float]:
    """By label, scaled to sum to 1."""
    if hasattr(priors, "to_dict"):  # a pandas series goes by its index
        priors = priors.to_dict()
    if not isinstance(priors, Mapping):
        listed = checks.numbers("priors", priors)
        if len(listed) != len(classes):
            raise ValueError(f"there are {len(listed)} priors and {len(classes)} classes")
        priors = dict(zip(classes.labels, listed, strict=True))
    given = checks.mapping("priors", priors, checks.number)
    for label in classes.labels:
        if label not in given:
            raise ValueError(f"priors has no probability for the class {label!r}; add it")
    if not any(given[label] for label in classes.labels):
        raise ValueError("priors gives every class a probability of 0")
    total = sum(given.values())
    return {label: share / total for label, share in given.items()}


def with_priors(self: M, priors: Any) -> M:
    """Return a copy that decides under other priors. Nothing is trained, and it scores as fast.

    To weigh errors, multiply each class's prior by the cost of missing that class.

    Parameters
    ----------
    priors : mapping from label to number, array-like, "uniform", "empirical" or None
        Numbers are scaled to sum to 1; an array has the order of `classes_`. None is the default.

    Returns
    -------
    model

    Raises
    ------
    ValueError
        For `ComplementNB`, whose decision has no prior.

    Examples
    --------
    >>> import nbfast
    >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
    >>> model.with_priors({"in": 9, "out": 1}).predict_one(["sun"])
    'in'
    """
    state, twin = self._snapshot(), self.__sklearn_clone__()
    if isinstance(priors, str):
        checks.choice("priors", priors, ("empirical", "uniform"), ", None, a mapping or an array")
    elif priors is not None:
        priors = _shares(priors, state.classes)
    changed = state.settings.arguments_for_priors(priors, state.classes)
    state.settings = replace(state.settings, **changed)
    vars(twin).update({name: arguments_of(state.settings)[name] for name in changed})
    twin._compile_and_hold(state)._metadata = self._metadata
    return twin


def decay(self: M, factor: float) -> M:
    """Multiply every count by a factor, so that later rows weigh more. For data that drifts.

    Parameters
    ----------
    factor : float
        Above 0, and at most 1. After each row, 1 - 1/n keeps the weight of about n rows.

    Returns
    -------
    self

    Raises
    ------
    ValueError
        Under Good-Turing smoothing, which needs whole counts.

    Examples
    --------
    >>> import nbfast
    >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
    >>> model.decay(0.5).class_count_.tolist()
    [0.5, 1.0]
    """
    if not isinstance(factor, Real) or not 0 < factor <= 1:
        raise ValueError(f"factor is {shown(factor)}; give a number above 0, and at most 1")
    with self._lock():
        state = self._trainer().resettled(self._fitted())
        if getattr(state.settings, "smoothing", None) == "good-turing":
            raise ValueError("decay makes counts fractional, and Good-Turing needs whole ones")
        with np.errstate(under="ignore"):
            self._state = state.scaled(float(factor))
    return self
