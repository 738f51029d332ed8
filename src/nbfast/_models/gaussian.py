"""GaussianNB."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._estimates.gaussian import class_moments, gaussian_terms
from .._estimates.smoothing import log_of, log_prior
from .._estimates.terms import Terms
from .._input import settings as check
from .._input.schema import Schema
from .._scoring.predictor import Predictor
from .._statistics.base import Rows
from .._statistics.moments import Moments, count_moments
from .._support.typing import Array, Floats, Tree
from .fitted import fitted
from .standin import FINITE, StandIn, check_prior_count, check_priors
from .state import Settings, State


def _gaussians(state: State) -> tuple[Floats, Floats, float]:
    """Means and variances by column and class, and the one floor that all the variances include."""
    mean, variance, _, pooled_variance = class_moments(state.statistic)
    epsilon = min(state.settings["var_smoothing"] * float(pooled_variance.max()), 1e307)
    variance += epsilon
    return mean, variance, epsilon


def _log_prior(state: State) -> Floats:
    priors = state.settings["priors"]
    return log_prior(state.class_counts, 0.0) if priors is None else log_of(priors)


def _rounded(array: Any, state: State) -> Any:
    with np.errstate(over="ignore"):
        return np.asarray(array, np.float32 if state.schema.single else np.float64)[()]


class GaussianNB(StandIn, stock=True):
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

    Examples
    --------
    >>> from nbfast import GaussianNB
    >>> GaussianNB().fit([[1.0], [2.0], [8.0], [9.0]], [0, 0, 1, 1]).predict([[7.0]]).tolist()
    [1]
    """

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = 1e-9, n_jobs: int | None = None
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.n_jobs = n_jobs

    @classmethod
    def _check_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        priors = check_priors("priors", params["priors"])
        if priors is not None and not math.isclose(sum(priors), 1, abs_tol=1.001e-5):
            raise ValueError(f"The sum of the priors should be 1. It is {sum(priors)}.")
        smoothing = check.number("var_smoothing", params["var_smoothing"])
        return {"priors": priors, "var_smoothing": smoothing}

    def _refused(self, settings: Settings) -> int:
        return FINITE

    def _count(
        self, data: Any, schema: Schema, rows: Rows, settings: Settings, known: State | None
    ) -> Moments:
        return count_moments(
            data, np.arange(schema.size, dtype=np.intp), rows, self._checker(schema, settings)
        )

    def _check(self, state: State) -> None:
        check_prior_count(state.settings["priors"], state)

    def _estimate(self, state: State, borrow: bool) -> Predictor:
        (mean, variance, epsilon), prior, n = (
            _gaussians(state),
            _log_prior(state),
            state.schema.size,
        )
        gaussians, bias = gaussian_terms(
            np.arange(n, dtype=np.intp), mean, variance, np.ones(n), prior
        )
        terms = Terms(prior, epsilon > 0, bias, gaussians=gaussians)
        dtype = np.float32 if state.schema.single else None
        return Predictor(terms, state.classes, self._reader(state), FINITE, dtype=dtype)

    @classmethod
    def _restore(cls, tree: Tree, schema: Schema, n_classes: int, settings: Settings) -> Moments:
        return Moments.restore(tree, schema.size, n_classes)

    @fitted
    def class_count_(self, state: State) -> Array:
        """The weight of each class's rows."""
        return _rounded(state.class_counts.totals, state)

    @fitted
    def class_prior_(self, state: State) -> Array:
        """P(class)."""
        priors, counts = state.settings["priors"], state.class_counts.totals
        shares = counts if counts.any() else np.ones(len(counts))
        return _rounded(shares / shares.sum() if priors is None else priors, state)

    @fitted
    def theta_(self, state: State) -> Array:
        """The means, by class and column."""
        return _rounded(_gaussians(state)[0].T, state)

    @fitted
    def var_(self, state: State) -> Array:
        """The variances plus `epsilon_`, by class and column."""
        return _rounded(_gaussians(state)[1].T, state)

    @fitted
    def epsilon_(self, state: State) -> float:
        """What is added to every variance."""
        return _rounded(_gaussians(state)[2], state)
