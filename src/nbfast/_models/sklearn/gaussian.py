"""GaussianNB: its arguments, and what a fitted one shows."""

from typing import Any

import numpy as np

from ..._backends.matrix import MatrixBackend
from ..._settings.sklearn import GaussianSettings
from ..._state.state import State
from ..._terms.matrix import MATRIX
from ..._terms.normals import Normals
from ...core._types import Array, Floats
from ..fitted import fitted
from .base import SklearnModel


def _parameters(state: State) -> tuple[Floats, Floats, float]:
    return state.terms[MATRIX].parameters(state.settings)


def _rounded(array: Any, state: State) -> Any:
    with np.errstate(over="ignore"):
        return np.asarray(array, np.float32 if state.schema.is_float32 else np.float64)[()]


class GaussianNB(SklearnModel):
    """Naive Bayes for real-valued columns, in place of scikit-learn's class.

    It computes in float64. After fitting on float32, what it hands out is rounded to that.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), optional
        By default, each class's share of the rows.
    var_smoothing : float, default=1e-9
        This share of the largest variance of a column is added to every variance.
    n_jobs : int, optional
        Threads. None is 1, and -1 is all the CPUs that the process may use.

    Attributes
    ----------
    class_prior_ : ndarray of shape (n_classes,)
        P(class).
    theta_ : ndarray of shape (n_classes, n_features)
        The mean of each column in each class.
    var_ : ndarray of shape (n_classes, n_features)
        The variance of each column in each class, plus `epsilon_`.
    epsilon_ : float
        What is added to every variance.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The number of rows in each class, or the sum of their weights.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names. It exists only if they are all strings.
    terms_ : list
        The names of the columns of `contributions`.
    metadata_ : JSON data or None
        What was saved with the file that this model came from.

    Examples
    --------
    >>> from nbfast import GaussianNB
    >>> GaussianNB().fit([[1.0], [2.0], [8.0], [9.0]], [0, 0, 1, 1]).predict([[7.0]]).tolist()
    [1]
    """

    _backend = MatrixBackend(GaussianSettings, Normals)

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = 1e-9, n_jobs: int | None = None
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.n_jobs = n_jobs

    @fitted
    def class_count_(self, state: State) -> Array:
        """The weight of each class's rows."""
        return _rounded(state.class_totals(), state)

    @fitted
    def class_prior_(self, state: State) -> Array:
        """P(class)."""
        priors, counts = state.settings.priors, state.class_totals()
        shares = counts if counts.any() else np.ones(len(counts))
        return _rounded(shares / shares.sum() if priors is None else priors, state)

    @fitted
    def theta_(self, state: State) -> Array:
        """The means, by class and column."""
        return _rounded(_parameters(state)[0].T, state)

    @fitted
    def var_(self, state: State) -> Array:
        """The variances plus `epsilon_`, by class and column."""
        return _rounded(_parameters(state)[1].T, state)

    @fitted
    def epsilon_(self, state: State) -> float:
        """What is added to every variance."""
        return _rounded(_parameters(state)[2], state)
