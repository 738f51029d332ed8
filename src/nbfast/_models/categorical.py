"""CategoricalNB."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from .._estimates.smoothing import log_conditional
from .._estimates.terms import Lookup, Terms
from .._input import settings as check
from .._input.schema import Schema
from .._kernels.tables import new_table, width_for
from .._scoring.predictor import Predictor
from .._statistics.base import Rows
from .._statistics.codes import CodeCounts, code_encoder, count_codes
from .._support.limits import MAX_CELLS
from .._support.typing import Array, Floats, Tree
from .fitted import fitted
from .standin import Discrete
from .state import Settings, State


def _check_min_categories(value: Any) -> int | tuple[int, ...] | None:
    if value is None or isinstance(value, int | np.integer):
        return value if value is None else check.whole("min_categories", value, 1, MAX_CELLS)
    array = np.asarray(value)
    if array.dtype.kind not in "iu":
        raise ValueError(f"'min_categories' should have integral type. Got {array.dtype} instead.")
    if array.ndim != 1:
        raise ValueError(f"'min_categories' should have shape (n_features,). Got {array.shape}.")
    return tuple(array.tolist())


class CategoricalNB(Discrete, stock=True):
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

    Examples
    --------
    >>> from nbfast import CategoricalNB
    >>> CategoricalNB().fit([[0, 2], [0, 1], [1, 0]], ["a", "a", "b"]).predict([[1, 0]]).tolist()
    ['b']
    """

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

    @classmethod
    def _check_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        check.number("alpha", params["alpha"])
        least = _check_min_categories(params["min_categories"])
        return {**super()._check_params(params), "min_categories": least}

    def _count(
        self, data: Any, schema: Schema, rows: Rows, settings: Settings, known: State | None
    ) -> CodeCounts:
        least = np.array(1 if settings["min_categories"] is None else settings["min_categories"])
        if least.shape not in ((), (1,), (schema.size,)):
            raise ValueError(
                f"'min_categories' should have shape ({schema.size},) when an array-like is "
                f"provided. Got {least.shape} instead."
            )
        statistic = None if known is None else known.statistic
        return count_codes(data, rows, self._checker(schema, settings), least, statistic)

    def _estimate(self, state: State, borrow: bool) -> Predictor:
        codes, alpha = state.statistic, self._alpha(state)
        encoder = code_encoder(codes.sizes, width_for(len(state.classes)))
        table = new_table(encoder.slots, len(state.classes))
        columns = zip(codes.by_column(codes.counts.array), codes.by_column(table), strict=True)
        for counts, lines in columns:
            log_conditional(counts, alpha, lines)
        lookup = Lookup(encoder, table, encoder.sources)
        terms = Terms(self._log_prior(state), alpha > 0, lookup=lookup)
        return Predictor(terms, state.classes, self._reader(state), self._refused(state.settings))

    @classmethod
    def _restore(cls, tree: Tree, schema: Schema, n_classes: int, settings: Settings) -> CodeCounts:
        return CodeCounts.restore(tree, schema.size, n_classes)

    @fitted
    def n_categories_(self, state: State) -> Array:
        """The number of codes in each column."""
        return state.statistic.sizes.astype(np.int64)

    @fitted
    def category_count_(self, state: State) -> list[Floats]:
        """For each column, the counts by class and code."""
        return [counts.T for counts in state.statistic.by_column(state.statistic.counts.array)]

    @fitted
    def feature_log_prob_(self, state: State) -> list[Floats]:
        """For each column, log P(code | class) by class and code."""
        table = self._frozen()._predictor.terms.lookup.table[:, : len(state.classes)]
        return [lines.T for lines in state.statistic.by_column(table)]
