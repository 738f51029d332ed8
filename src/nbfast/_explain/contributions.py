"""Splits a batch's log-odds of one class against another into a contribution from each term."""

from functools import partial
from typing import TypeAlias

import numpy as np

from .._input.matrices import by_rows, dense_rows
from .._input.rows import Encoded
from .._model.scoring import CompiledModel, score
from ..core._kernels.common import WANT_JOINT
from ..core._kernels.score.batch import split_odds
from ..core._limits import MAX_ENTRIES
from ..core._sparse import Sparse
from ..core._threads import for_slices
from ..core._types import Array, Floats

ClassPair: TypeAlias = tuple[int, int]
"""The indices of the two classes."""
PRIOR = "(prior)"
"""The name of the first contribution, which is the prior's."""
_SLICE_CELLS = 1 << 18
"""A slice has about this many rows times terms, or rows times classes if that is more."""


def log_odds(pairs: Floats) -> Floats:
    """Return the first of each pair of log-probabilities less the second, or 0 if they are equal.

    So two impossible classes give 0, and not NaN. The pairs lie along the last axis.
    """
    first, second = pairs[..., 0], pairs[..., 1]
    return np.subtract(first, second, out=np.zeros(first.shape), where=first != second)


def odds_of(first: float, second: float) -> float:
    """Return what `log_odds` does for one pair."""
    return first - second if first != second else 0.0


def contributions_of_entries(
    model: CompiledModel, row: Sparse, pair: ClassPair
) -> tuple[Array, Floats, Floats]:
    """Return the columns that one sparse row has, their values, and their contributions.

    The model must be one in which a zero adds nothing.
    """
    # Add up any duplicate entries, and drop the zeros.
    columns, inverse = np.unique(by_rows(row).indices, return_inverse=True)
    values = np.bincount(inverse, by_rows(row).values, len(columns))
    columns, values = columns[values != 0], values[values != 0]
    return columns, values, values * log_odds(model.tables.linear_rows(columns, list(pair)))


class Splitter:
    """The log-odds of one class against another under a model, which it splits by term."""

    def __init__(self, model: CompiledModel, pair: ClassPair) -> None:
        self._model = model
        self._pair = pair
        tables = model.tables
        # The kernel cannot split two kinds of tables: sparse ones, and BernoulliNB's, which have
        # the absent columns' terms only as a sum.
        self._of_counts = log_odds(tables.linear_rows(None, list(pair))) if tables.sparse else None
        self._of_presence = [log_odds(table[:, pair]) for table in tables.presence or ()]

    def split(self, batch: Encoded, rows: slice, values: Array, shares: Floats) -> None:
        """Write the contributions of some rows, whose `values` are given, to `shares` of zeros."""
        model = self._model
        positions = model.term_positions
        if self._of_counts is not None:
            np.multiply(values, self._of_counts, out=shares[:, 1:], where=values != 0)
        elif self._of_presence:
            is_present = values > np.array([model.threshold or 0.0])
            shares[:, 1:] = np.where(is_present, *self._of_presence)
        else:
            split_odds(values, model.kernel, *self._pair, positions, shares)
        if model.tick_boxes:  # give these columns what was folded into the prior
            in_start = np.array(list(model.tick_boxes.values()))
            shares[:, positions[list(model.tick_boxes)]] += log_odds(in_start[:, self._pair])
        if batch.texts:
            scores = batch.score_text(rows, len(model.classes))
            with np.errstate(invalid="ignore"):  # in a row that the caller clears
                for j, of_column in zip(batch.texts, scores, strict=True):
                    shares[:, positions[j]] += log_odds(of_column.take(self._pair, axis=1))


def contributions(model: CompiledModel, batch: Encoded, pair: ClassPair, threads: int) -> Floats:
    """Return a batch's contributions by row and term, with the prior's first."""
    data = batch.values
    n_terms = len(model.term_names)
    if isinstance(data, Sparse) and data.n_rows * n_terms > MAX_ENTRIES:
        raise ValueError(
            f"the contributions of {data.n_rows:,} sparse rows would be a dense array of more than "
            "2**27 cells; ask for fewer rows at a time"
        )
    # Scoring the batch also makes all the checks of its values.
    first, second = score(model, batch, WANT_JOINT, threads, only=list(pair)).T
    rows_of = partial(dense_rows, by_rows(data)) if isinstance(data, Sparse) else data.rows
    splitter = Splitter(model, pair)
    out = np.zeros((data.n_rows, n_terms + 1))

    def task(part: slice) -> int:
        splitter.split(batch, part, rows_of(part), out[part])
        return 0

    step = max(1, _SLICE_CELLS // max(len(model.term_positions), len(model.classes)))
    for_slices(task, data.n_rows, step, threads)
    # The terms have no say if both classes are impossible, or both are certain.
    out[np.isinf(first) & (first == second)] = 0
    out[:, 0] = log_odds(model.log_prior[list(pair)])
    return out
