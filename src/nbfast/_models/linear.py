"""MultinomialNB, ComplementNB and BernoulliNB: one statistic, and a score that is linear in X."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from .._estimates.linear import bernoulli_terms, complement_terms, multinomial_terms
from .._estimates.terms import Terms
from .._input import settings as check
from .._input.schema import Schema
from .._input.sparse import Sparse
from .._kernels.tables import SAW_NOT_BINARY
from .._kernels.update import ROUNDING
from .._scoring.predictor import Predictor
from .._statistics.base import Rows, never_learnt
from .._statistics.counts import Counts
from .._statistics.features import FeatureCounts, count_features
from .._support.typing import Floats, Tree
from .fitted import fitted
from .standin import FINITE, Discrete
from .state import Settings, State, about_column


class Linear(Discrete):
    _takes_counts = True
    _input_tags: ClassVar[Mapping[str, bool]] = {"sparse": True, "positive_only": True}

    def _terms(self, state: State, borrow: bool) -> Terms:
        raise NotImplementedError

    def _count(
        self, data: Any, schema: Schema, rows: Rows, settings: Settings, known: State | None
    ) -> FeatureCounts:
        checker, threshold = self._checker(schema, settings), settings.get("binarize")
        return count_features(data, rows, checker, threshold, known is not None)

    def _estimate(self, state: State, borrow: bool) -> Predictor:
        refused, threshold = self._refused(state.settings), state.settings.get("binarize")
        terms = self._terms(state, borrow)
        return Predictor(terms, state.classes, self._reader(state), refused, threshold)

    @classmethod
    def _restore(
        cls, tree: Tree, schema: Schema, n_classes: int, settings: Settings
    ) -> FeatureCounts:
        return FeatureCounts(Counts.restore(tree, schema.size, n_classes))

    @fitted
    def feature_count_(self, state: State) -> Floats:
        """Each column's weighted sum, by class and column."""
        return state.statistic.counts.array.T

    @fitted
    def feature_log_prob_(self, state: State) -> Floats:
        """The log of each column's probability (for ComplementNB, its weight) by class."""
        terms = self._frozen()._predictor.terms
        table = terms.counts if terms.presence is None else terms.presence.present
        return table[:, : len(state.classes)].T


class MultinomialNB(Linear, stock=True):
    """Naive Bayes for counts, such as a bag of words, in place of scikit-learn's class.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every count; 0 is the maximum-likelihood estimate.
    force_alpha : bool, default=True
        If False, an `alpha` below 1e-10 becomes 1e-10.
    fit_prior : bool, default=True
        If False, the prior is uniform.
    class_prior : array-like of shape (n_classes,), optional
        A prior to use as it is.
    n_jobs : int, optional
        Threads. None is 1, and -1 is all the CPUs that the process may use.

    Examples
    --------
    >>> from nbfast import MultinomialNB
    >>> MultinomialNB().fit([[2, 1, 0], [0, 1, 3]], ["a", "b"]).predict_one({2: 1})
    'b'
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.n_jobs = n_jobs

    def _terms(self, state: State, borrow: bool) -> Terms:
        counts = state.statistic.counts
        return multinomial_terms(counts, self._alpha(state), self._log_prior(state), borrow)


class ComplementNB(Linear, stock=True):
    """Complement naive Bayes, for counts with uneven classes, in place of scikit-learn's class.

    Parameters
    ----------
    alpha, force_alpha, n_jobs
        As in `MultinomialNB`.
    fit_prior, class_prior
        As in `MultinomialNB`, but the prior only enters the score if there is one class.
    norm : bool, default=False
        Whether each class's weights are scaled to sum to 1.

    Examples
    --------
    >>> from nbfast import ComplementNB
    >>> ComplementNB().fit([[2, 1, 0], [0, 1, 3]], ["a", "b"]).predict([[3, 0, 1]]).tolist()
    ['a']
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.norm = norm
        self.n_jobs = n_jobs

    @classmethod
    def _check_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        return {**super()._check_params(params), "norm": check.flag("norm", params["norm"])}

    def _terms(self, state: State, borrow: bool) -> Terms:
        counts, norm = state.statistic.counts, state.settings["norm"]
        return complement_terms(counts, self._alpha(state), norm, self._log_prior(state))

    @fitted
    def feature_all_(self, state: State) -> Floats:
        """Each column's weighted sum over all classes."""
        return state.statistic.counts.array.sum(axis=1)


class BernoulliNB(Linear, stock=True):
    """Naive Bayes for columns that are present or absent, in place of scikit-learn's class.

    Parameters
    ----------
    alpha, force_alpha, fit_prior, class_prior, n_jobs
        As in `MultinomialNB`.
    binarize : float or None, default=0.0
        A value above this is present. With None, X must hold only 0 and 1.

    Examples
    --------
    >>> from nbfast import BernoulliNB
    >>> BernoulliNB().fit([[1, 0], [1, 1], [0, 1]], ["a", "a", "b"]).predict([[7, 0]]).tolist()
    ['a']
    """

    _input_tags: ClassVar[Mapping[str, bool]] = {"sparse": True}

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.n_jobs = n_jobs

    @classmethod
    def _check_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        given = params["binarize"]
        threshold = None if given is None else check.number("binarize", given)
        return {**super()._check_params(params), "binarize": threshold}

    def _refused(self, settings: Settings) -> int:
        return FINITE | SAW_NOT_BINARY * (settings["binarize"] is None)

    def _read(self, X: Any, settings: Settings, known: State | None) -> tuple[Any, Schema]:
        data, schema = super()._read(X, settings, known)
        return data.summed() if isinstance(data, Sparse) else data, schema

    def _check_forget(self, known: State, change: State) -> None:
        """The count of rows in which a column is absent must not go below zero either."""
        touched = np.flatnonzero(change.class_counts.totals)
        rows = known.class_counts.totals[touched]
        present = known.statistic.counts.array[:, touched]
        lines = change.statistic.lines
        present[slice(None) if lines is None else lines] -= change.statistic.counts.array[
            :, touched
        ]
        slack = ROUNDING * np.maximum(rows, known.class_counts.peak)
        for line, _ in np.argwhere(present > rows - change.class_counts.totals[touched] + slack)[
            :1
        ]:
            raise about_column(never_learnt(line), known.schema)

    def _terms(self, state: State, borrow: bool) -> Terms:
        counts, rows = state.statistic.counts, state.class_counts.totals
        return bernoulli_terms(counts, rows, self._alpha(state), self._log_prior(state))
