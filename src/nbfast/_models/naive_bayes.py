"""NaiveBayes: its arguments, and what a fitted one shows."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from .._estimates.binning import bins_of
from .._estimates.gaussian import column_gaussians
from .._estimates.information import mutual_information
from .._estimates.smoothing import log_conditional
from .._input.cells import shown
from .._support.display import LevelTable, cell_text, intervals
from .._support.typing import Floats, Scalar
from .fitted import fitted
from .options import alpha_of, kind_of, rule_of
from .state import State
from .table_model import TableModel, weight_of


def _kind(state: State, j: int) -> str:
    """A column that has had no value yet shows as categorical, unless `kinds` names it."""
    column = state.statistic.columns.get(j)
    return column.kind if column else kind_of(state.settings, state.schema.keys[j]) or "categorical"


def _edges(state: State, j: int) -> Floats:
    column = state.statistic.columns.get(j)
    if column:
        return bins_of(column)[0]
    method = rule_of(state.settings, state.schema.keys[j]).method
    return np.array(() if isinstance(method, str) else method, np.float64)


class NaiveBayes(TableModel, stock=True):
    """Naive Bayes for any table: strings, numbers, text and gaps, as they are.

    A missing cell, and a level or token that training never saw, add nothing.

    Parameters
    ----------
    alpha : float, default=1.0
        Lambda, added to every count; 0 is the maximum-likelihood estimate.
    smoothing : {"laplace", "good-turing"}, default="laplace"
        How P(level | class) is estimated. The prior always uses `alpha`.
    priors : {"empirical", "uniform"} or mapping from label to probability, optional
        By default, the class counts smoothed by `alpha`.
    kinds : str or mapping from column to str, optional
        "categorical", "binned", "gaussian", "text" or "ignore". By default numbers are binned,
        and strings, booleans and categorical dtypes are categorical.
    binning : {"mdl", "quantile", "uniform"} or mapping, default="mdl"
        A mapping gives a column one of these, or a list of cut points.
    bins : int, default=20
        The number of quantile or uniform bins. A column with at most this many distinct values
        gets one bin for each.
    missing_values : list, default=()
        Markers of a gap, such as "?", besides None, NaN, null and masked cells.
    feature_weights : "fit" or mapping from column to weight, optional
        Multiplies each column's log-probability. "fit" learns weights that make up for columns
        that are not independent, and needs SciPy.
    n_jobs : int, optional
        Threads. None is 1, and -1 is all the CPUs that the process may use.

    Examples
    --------
    >>> from nbfast import NaiveBayes
    >>> rows = [["sun", 25], ["sun", None], ["rain", 12], ["rain", 14]]
    >>> model = NaiveBayes().fit(rows, ["out", "out", "in", "in"])
    >>> model.predict([["fog", 24]]).tolist()
    ['out']
    >>> model.kinds_
    {0: 'categorical', 1: 'binned'}
    """

    _input_tags: ClassVar[Mapping[str, bool]] = {"allow_nan": True, "string": False}

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        smoothing: str = "laplace",
        priors: str | Mapping[Any, float] | None = None,
        kinds: str | Mapping[Any, str] | None = None,
        binning: str | Mapping[Any, Any] = "mdl",
        bins: int = 20,
        missing_values: Any = (),
        feature_weights: str | Mapping[Any, float] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.smoothing = smoothing
        self.priors = priors
        self.kinds = kinds
        self.binning = binning
        self.bins = bins
        self.missing_values = missing_values
        self.feature_weights = feature_weights
        self.n_jobs = n_jobs

    def table(self, column: Scalar) -> LevelTable:
        """Return one column's P(level | class), before any feature weight.

        Parameters
        ----------
        column : str or int
            Its name; an array's columns are named 0, 1, ...

        Returns
        -------
        table
            It prints as a table. ``table.values`` is an array of ``table.levels`` by
            ``table.classes``, and ``table[level][label]`` is one entry. A binned column's levels
            are intervals, and a Gaussian column has the two lines "mean" and "variance".
        """
        with self._lock():
            state = self._fitted()
            j = state.schema.position(column)
            if j is None:
                keys = shown(list(state.schema.keys[:20]))
                raise ValueError(f"there is no column {column!r}; the model has {keys}")
            counted, name = state.statistic.columns.get(j), cell_text(column)
            if counted is None:
                raise ValueError(
                    f"column {column!r} is ignored or has had no value: it has no table"
                )
            if counted.kind == "gaussian":
                values = np.vstack(column_gaussians(counted))
                return LevelTable(
                    f"{name} by class", ["mean", "variance"], state.classes.labels, values
                )
            if counted.kind == "binned":
                cuts, counts = bins_of(counted)
                levels = intervals(cuts)
            else:
                found, counts = counted.present()
                order = sorted(
                    range(len(found)), key=lambda i: (isinstance(found[i], str), found[i])
                )
                levels, counts = [found[i] for i in order], counts[order]
            logs = log_conditional(counts, alpha_of(state.settings), np.empty(counts.shape))
        return LevelTable(f"P({name} | class)", levels, state.classes.labels, np.exp(logs))

    @fitted
    def kinds_(self, state: State) -> dict[Scalar, str]:
        """Each column's kind."""
        return {key: _kind(state, j) for j, key in enumerate(state.schema.keys)}

    @fitted
    def bin_edges_(self, state: State) -> dict[Scalar, Floats]:
        """Each binned column's cut points. A value equal to one goes left."""
        keys = enumerate(state.schema.keys)
        return {key: _edges(state, j) for j, key in keys if _kind(state, j) == "binned"}

    @fitted
    def feature_weights_(self, state: State) -> dict[Scalar, float]:
        """Each column's weight; 0 for one that is ignored."""
        keys = enumerate(state.schema.keys)
        return {key: 0.0 if _kind(state, j) == "ignore" else weight_of(state, j) for j, key in keys}

    @fitted
    def feature_importances_(self, state: State) -> Floats:
        """Each column's mutual information with the class, in nats."""
        information = np.zeros(state.schema.size)
        for j, column in state.statistic.columns.items():
            information[j] = mutual_information(column)
        return information
