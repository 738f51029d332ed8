"""Takes a batch's log-odds of one class against another apart by term."""

from functools import partial

import numpy as np

from .._input.matrices import dense_rows
from .._input.rows import Encoded
from .._model.scoring import CompiledModel, score
from .._support.typing import Key
from ..core._batch_scoring import computed_scores
from ..core._kernels.common import WANT_JOINT
from ..core._kernels.score.batch import split_odds
from ..core._limits import MAX_ENTRIES
from ..core._sparse import Sparse
from ..core._threads import for_slices
from ..core._types import Array, Floats

PRIOR = "(prior)"
_SLICE_CELLS = 1 << 18


def log_odds(pairs: Floats) -> Floats:
    """The first of a pair of log-probabilities less the second; 0 if both are impossible."""
    first, second = pairs[..., 0], pairs[..., 1]
    return np.subtract(first, second, out=np.zeros(first.shape), where=first != second)


def _places(model: CompiledModel) -> tuple[Array, dict[Key, int]]:
    """Where in a row of contributions each column goes, and each joint term.

    An ignored column adds nothing, so its place does not matter.
    """
    keys, size = model.term_keys(), model.format.schema.size
    if isinstance(keys, range):
        return np.arange(1, size + 1, dtype=np.intp), {}
    place_of = {key: place for place, key in enumerate(keys, 1)}
    split = (*range(size), *model.in_tables)
    return np.array([place_of.get(key, 0) for key in split], np.intp), place_of


def _had_no_say(model: CompiledModel, batch: Encoded, pair: list[int], threads: int) -> Array:
    """The rows for which both classes are impossible, or both certain. This makes every check."""
    first, second = score(model, batch, WANT_JOINT, threads, only=pair).T
    return np.isinf(first) & (first == second)


def contributions_of_entries(
    model: CompiledModel, row: Sparse, pair: list[int]
) -> tuple[Array, Floats, Floats]:
    """One row's columns, their values and their shares, in a model where a zero adds nothing."""
    had_no_say = _had_no_say(model, Encoded(row), pair, 1)[0]
    columns, places = np.unique(row.by_rows().indices, return_inverse=True)
    values = np.bincount(places, row.by_rows().values, len(columns))
    columns, values = columns[values != 0], values[values != 0]
    shares = values * log_odds(model.tables.linear_rows(columns, pair))
    return columns, values, np.zeros(len(shares)) if had_no_say else shares


def contributions(model: CompiledModel, batch: Encoded, pair: list[int], threads: int) -> Floats:
    """Rows by terms, the prior first, for the classes at these two places."""
    data, presence = batch.values, model.tables.presence
    n_terms = len(model.term_keys())
    if isinstance(data, Sparse) and data.n_rows * n_terms > MAX_ENTRIES:
        raise ValueError(
            f"the contributions of {data.n_rows:,} sparse rows would be a dense array of more than "
            "2**27 cells; ask for fewer rows at a time"
        )
    had_no_say = _had_no_say(model, batch, pair, threads)
    rows_of = partial(dense_rows, data.by_rows()) if isinstance(data, Sparse) else data.rows
    (places, place_of), out = _places(model), np.zeros((data.n_rows, n_terms + 1))
    if presence is not None:  # its tables have the absent columns' terms only as a sum
        absent, present = (
            log_odds(table[:, pair]) for table in (presence.absent, presence.present)
        )

    odds = log_odds(model.tables.linear_rows(None, pair)) if model.tables.sparse else None

    def task(part: slice) -> int:
        values, shares_of_rows = rows_of(part), out[part]
        if odds is not None:
            np.multiply(values, odds, out=shares_of_rows[:, 1:], where=values != 0)
        elif presence is None:
            split_odds(values, model.kernel, pair[0], pair[1], places, shares_of_rows)
        else:
            shares_of_rows[:, 1:] = np.where(
                values > np.array([model.threshold or 0.0]), present, absent
            )
        if model.in_start is not None:
            columns, in_start = model.in_start
            shares_of_rows[:, places[columns]] += log_odds(in_start[pair].T)
        scores = computed_scores(batch.computed.values(), part, len(model.classes))
        for key, added in zip(batch.computed, scores, strict=True):
            with np.errstate(invalid="ignore"):  # such a row is cleared below
                shares_of_rows[:, place_of[key]] += log_odds(added[:, pair])
        shares_of_rows[had_no_say[part]] = 0
        shares_of_rows[:, 0] = log_odds(model.log_prior[pair])
        return 0

    step = max(1, _SLICE_CELLS // max(len(places), len(model.classes)))
    for_slices(task, data.n_rows, step, threads)
    return out
