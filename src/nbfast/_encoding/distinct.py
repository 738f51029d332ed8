"""Finds which values a numeric column has, before they are counted."""

from typing import NamedTuple

import numpy as np

from .._math.binning import Tails
from ..core._dense import Dense
from ..core._kernels.common import HAS_FRACTION
from ..core._kernels.encode.scan import collapse, find_beyond
from ..core._threads import for_slices
from ..core._types import Array, Floats

_CHUNK = 1 << 16
MOST_WITH_TAILS = 64
"""Columns whose tails are found in one pass."""


class Span(NamedTuple):
    """A column's lowest and highest value, and the flags of what else it holds."""

    low: float
    high: float
    flags: int

    def whole_numbers(self) -> int | None:
        """How many whole numbers it spans, if it holds no others and they fit 32 bits."""
        whole = not self.flags & HAS_FRACTION and -2e9 <= self.low <= self.high <= 2e9
        return int(self.high - self.low) + 1 if whole else None


def find_tails(
    data: Dense, sources: Array, ends: Floats, skipped: Array | None, threads: int
) -> list[Tails]:
    """For each of these columns, its values below ends[j, 0] and those above ends[j, 1].

    `skipped` marks rows to leave out.
    """
    (low, high), parts = np.array(ends.T, order="C"), []

    def task(part: slice) -> int:
        rows = data.rows(part) if skipped is None else data.rows(part)[~skipped[part]]
        room = len(rows) * len(sources)
        values, columns = np.empty(room), np.empty(room, np.int32)
        n = find_beyond(rows, sources, low, high, values, columns)
        parts.append((values[:n].copy(), columns[:n].astype(np.uint8)))
        return 0

    for_slices(task, data.n_rows, min(data.step(), 4 * _CHUNK // len(sources)), threads)
    values, columns = map(np.concatenate, zip(*parts, strict=True))
    starts = np.bincount(columns, minlength=len(sources)).cumsum()[:-1]
    by_column = map(np.unique, np.split(values[columns.argsort(kind="stable")], starts))
    return [Tails(x[x < end], x[x > end]) for x, end in zip(by_column, low, strict=True)]


def distinct(column: Floats, weights: Floats | None) -> tuple[Floats, Array]:
    """Sorted values and their cumulative weights. `column` may be modified."""
    cumulative: Array
    if weights is None:
        cumulative = np.ones(len(column), np.uint32 if len(column) < 2**32 else np.float64)
    else:  # the sorted weights overwrite the permutation, which saves a third array
        order = column.argsort().astype(np.int64, copy=False)
        cumulative = order.view(np.float64)
        for start in range(0, len(order), _CHUNK):
            cumulative[start : start + _CHUNK] = weights[order[start : start + _CHUNK]]
    column.sort()
    n = collapse(column, cumulative)
    return column[:n], cumulative[:n]


def joined(
    values: Floats, cumulative: Array, more: Floats, weights: Floats
) -> tuple[Floats, Array]:
    """The same, after adding the values `more` with their `weights`."""
    own = np.diff(cumulative, prepend=0)
    return distinct(np.concatenate([values, more]), np.concatenate([own, weights]))
