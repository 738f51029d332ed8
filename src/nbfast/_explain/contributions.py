"""Splits a batch's log-odds of one class against another into a contribution from each term.

Throughout, `pair` holds the indices of the two classes.
"""

from functools import partial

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


def _positions(model: CompiledModel) -> Array:
    """Return where each term goes in a row of contributions, after the prior at 0.

    The array has every column and then the joint terms. An ignored column adds nothing, so its
    position does not matter.
    """
    keys = model.term_keys()
    n_columns = model.format.schema.size
    if isinstance(keys, range):
        return np.arange(1, n_columns + 1, dtype=np.intp)
    position_of = {key: position for position, key in enumerate(keys, 1)}
    in_kernel = (*range(n_columns), *model.joint_keys)
    return np.array([position_of.get(key, 0) for key in in_kernel], np.intp)


def _had_no_say(model: CompiledModel, batch: Encoded, pair: list[int], threads: int) -> Array:
    """Return for each row whether both classes are impossible, or both certain.

    This scores the batch, and so makes all the checks of its values.
    """
    first, second = score(model, batch, WANT_JOINT, threads, only=pair).T
    return np.isinf(first) & (first == second)


def contributions_of_entries(
    model: CompiledModel, row: Sparse, pair: list[int]
) -> tuple[Array, Floats, Floats]:
    """Return the columns that one sparse row has, their values, and their contributions.

    The model must be one in which a zero adds nothing.
    """
    had_no_say = _had_no_say(model, Encoded(row), pair, 1)[0]
    # Add up any duplicate entries, and drop the zeros.
    columns, inverse = np.unique(by_rows(row).indices, return_inverse=True)
    values = np.bincount(inverse, by_rows(row).values, len(columns))
    columns, values = columns[values != 0], values[values != 0]
    shares = values * log_odds(model.tables.linear_rows(columns, pair))
    return columns, values, np.zeros(len(shares)) if had_no_say else shares


def contributions(model: CompiledModel, batch: Encoded, pair: list[int], threads: int) -> Floats:
    """Return a batch's contributions by row and term, with the prior's first."""
    data = batch.values
    n_terms = len(model.term_keys())
    if isinstance(data, Sparse) and data.n_rows * n_terms > MAX_ENTRIES:
        raise ValueError(
            f"the contributions of {data.n_rows:,} sparse rows would be a dense array of more than "
            "2**27 cells; ask for fewer rows at a time"
        )
    had_no_say = _had_no_say(model, batch, pair, threads)
    rows_of = partial(dense_rows, by_rows(data)) if isinstance(data, Sparse) else data.rows
    positions = _positions(model)
    out = np.zeros((data.n_rows, n_terms + 1))
    # The kernel cannot split two kinds of tables: sparse ones, and BernoulliNB's, which have the
    # absent columns' terms only as a sum.
    sparse_odds = log_odds(model.tables.linear_rows(None, pair)) if model.tables.sparse else None
    presence = model.tables.presence
    if presence is not None:
        present, absent = (log_odds(table[:, pair]) for table in presence)

    def task(part: slice) -> int:
        values = rows_of(part)
        shares = out[part]
        if sparse_odds is not None:
            np.multiply(values, sparse_odds, out=shares[:, 1:], where=values != 0)
        elif presence is not None:
            shares[:, 1:] = np.where(values > np.array([model.threshold or 0.0]), present, absent)
        else:
            split_odds(values, model.kernel, pair[0], pair[1], positions, shares)
        if model.tick_boxes:  # give these columns what was folded into the prior
            in_start = np.array(list(model.tick_boxes.values()))
            shares[:, positions[list(model.tick_boxes)]] += log_odds(in_start[:, pair])
        for j, added in zip(batch.texts, batch.score_text(part, len(model.classes)), strict=True):
            with np.errstate(invalid="ignore"):  # such a row is cleared below
                shares[:, positions[j]] += log_odds(added[:, pair])
        shares[had_no_say[part]] = 0
        shares[:, 0] = log_odds(model.log_prior[pair])
        return 0

    step = max(1, _SLICE_CELLS // max(len(positions), len(model.classes)))
    for_slices(task, data.n_rows, step, threads)
    return out
