"""One cell as a statistic: tally.py for learn_one, without the fixed costs of a batch."""

from typing import Any

import numpy as np

from .._input.cells import CellError, Markers, as_level, sorts_of
from .._kernels.text import Vocabulary
from .bins import ValueCounts
from .counts import Counts
from .levels import LevelCounts, Levels, TokenCounts
from .moments import Moments
from .table import ColumnCounts
from .tally import EXACT_INTEGERS


def one_row(k: int, n_classes: int) -> Counts:
    """A count of 1 for class k."""
    line = np.zeros((1, n_classes))
    line[0, k] = 1
    return Counts(line, 1, line[0], 1, 0.0)


def _count_message(message: Any, row: Counts) -> TokenCounts | None:
    vocabulary = Vocabulary()
    tokens = vocabulary.encode_one(message, True, 0)
    if tokens is None:
        return None
    times = np.bincount(np.frombuffer(tokens, np.int32))
    counts, n = times[:, None] * row.totals, len(times)
    return TokenCounts(vocabulary, Counts(counts, n, row.totals * (len(tokens) // 4), n, 0.0))


def count_cell(
    known: ColumnCounts, cell: Any, row: Counts, markers: Markers
) -> ColumnCounts | None:
    """None for a cell that is not plainly good, which the batch code then judges."""
    if isinstance(known, TokenCounts):
        return _count_message(cell, row)
    try:
        level = as_level(cell)
    except CellError:
        return None
    if level is None or level in markers.all:
        return None
    if isinstance(known, LevelCounts):
        doubtful = known.near_twins(level)
        return None if doubtful else LevelCounts(Levels([level]), row, sorts_of([level]))
    if isinstance(level, str) or abs(level) >= EXACT_INTEGERS:
        return None
    if isinstance(known, Moments):
        zeros = np.zeros(row.array.shape)
        return Moments(row, row.array * level, zeros, zeros, zeros, 1.0)
    return ValueCounts(Levels([+level]), row, known.rule)
