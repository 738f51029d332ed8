"""CategoricalNB: its arguments, and what a fitted one shows."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ..._backends.matrix import MatrixBackend
from ..._settings.sklearn import CategoricalSettings
from ..._state.state import State
from ..._terms.codes import Codes
from ..._terms.matrix import MATRIX
from ...core._types import Array, Floats
from ..fitted import fitted
from .base import SklearnModel


class CategoricalNB(SklearnModel):
    """Naive Bayes for columns of codes 0, 1, 2, ..., in place of scikit-learn's class.

    A code beyond those that a column had in training adds nothing.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every count; 0 is the maximum-likelihood estimate.
    force_alpha : bool, default=True
        If False, an `alpha` below 1e-10 becomes 1e-10.
    fit_prior : bool, default=True
        If False, the prior is uniform.
    class_prior : array-like of shape (n_classes,), optional
        A prior to use as it is.
    min_categories : int or array-like of shape (n_features,), optional
        The least number of codes in each column.
    n_jobs : int, optional
        Threads. None is 1, and -1 is all the CPUs that the process may use.

    Attributes
    ----------
    class_log_prior_ : ndarray of shape (n_classes,)
        log P(class).
    n_categories_ : ndarray of shape (n_features,)
        The number of codes in each column.
    category_count_ : list of ndarray of shape (n_classes, n_codes)
        For each column, how often each code occurs in each class.
    feature_log_prob_ : list of ndarray of shape (n_classes, n_codes)
        For each column, log P(code | class).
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
    >>> from nbfast import CategoricalNB
    >>> CategoricalNB().fit([[0, 2], [0, 1], [1, 0]], ["a", "a", "b"]).predict([[1, 0]]).tolist()
    ['b']
    """

    _backend = MatrixBackend(CategoricalSettings, Codes)
    _poor_score = True
    _input_tags: ClassVar[Mapping[str, bool]] = {"categorical": True, "positive_only": True}

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.min_categories = min_categories
        self.n_jobs = n_jobs

    @fitted
    def class_log_prior_(self, state: State) -> Floats:
        """log P(class)."""
        return state.context().log_prior

    @fitted
    def n_categories_(self, state: State) -> Array:
        """The number of codes in each column."""
        return state.terms[MATRIX].sizes.astype(np.int64)

    @fitted
    def category_count_(self, state: State) -> list[Floats]:
        """For each column, the counts by class and code."""
        codes = state.terms[MATRIX]
        return [counts.T for counts in codes.by_column(codes.counts.array)]

    @fitted
    def feature_log_prob_(self, state: State) -> list[Floats]:
        """For each column, log P(code | class) by class and code."""
        lookups = self._compiled().tables.lookups
        assert lookups is not None
        return [x.T for x in lookups.encoder.split(lookups.table[:, : len(state.classes)])]
