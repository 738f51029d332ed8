"""Which values a numeric column has, and where to cut it into bins.

Cuts are chosen from the column's sorted distinct `values` and their `cumulative` weights, which
`distinct` finds. MDL is Fayyad and Irani's criterion of minimum description length. It merges the
intervals that are chosen here, and is in `_kernels/estimate/mdl.pxi`.
"""

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.model import interval_numbers, next_distance, upper_edges
from .._support.lazy import lazy
from ..core._dense import Dense
from ..core._kernels.common import HAS_FRACTION
from ..core._kernels.encode.scan import collapse, find_beyond
from ..core._kernels.estimate.parameters import midpoints
from ..core._threads import for_slices
from ..core._types import Array, Floats

# A column's values are counted exactly while it has no more than this many, or than its bins.
MAX_EXACT = 256
# The tails of this many columns are found in one pass. `find_tails` numbers them in one byte.
MOST_WITH_TAILS = 64
_TAIL_ROWS = 2048  # about how many rows at each end of a column make its tail
# The ranks, from an end, at which a tail is cut: eight each time that the rank doubles.
# They are not made by np.unique, which would import numpy.ma with this module.
_TAIL_RANKS = np.array(sorted(set(np.round(2 ** np.arange(3, 20, 1 / 8)))), np.intp)
_FINE_QUANTILES = 100  # of the rows, and again of the values, in `fine_cuts`
# Long arrays are handled in chunks, to keep the temporary arrays small.
_CHUNK = 1 << 16
_NO_OUTER = np.empty(0, np.int64)


class Grid(NamedTuple):
    """A division of all the numbers into intervals, which widen away from a middle.

    Interval 0 is the range `middle` ± `radius`, and interval n follows interval n - 1. Each is
    closed on the right. None but interval 0 is wider than 1/32 of its distance from the middle.
    """

    middle: float
    radius: float

    @classmethod
    def over(cls, low: float, high: float) -> "Grid":
        """Return a grid whose interval 0 holds `low` and `high`.

        It is rounded, so that a model's file gives neither away.
        """
        middle = low / 2 + high / 2  # halves cannot overflow
        radius = high / 2 - low / 2
        if radius > 1e-300:
            middle -= math.remainder(middle, 2.0 ** (math.frexp(radius)[1] - 7))
        # The margins keep every interval several doubles wide, so that rounding moves no value far.
        radius = max(high - middle, middle - low) + abs(middle) * 2**-44 + sys.float_info.min
        return cls(middle, next_distance(min(radius * (1 + 2**-44), 1e308)))

    @property
    def ends(self) -> tuple[float, float]:
        """The low and the high end of interval 0."""
        return self.middle - self.radius, self.middle + self.radius

    def upper_edges(self, numbers: Array) -> Floats:
        """Return the high end of each of the intervals with these numbers."""
        return upper_edges(*self, numbers.astype(np.int64, copy=False))

    def numbers_of(self, values: Floats) -> Array:
        """Return the number of each value's interval. No value may be NaN."""
        return interval_numbers(*self, values)


class Rule(NamedTuple):
    """How one column is to be binned."""

    method: str | Sequence[float]  # a name, or explicit cut points
    bins: int

    @property
    def most_values(self) -> int:
        """How many distinct values are counted exactly."""
        return max(MAX_EXACT, self.bins)


def _spliced(array: Array, at: int, values: Array | list[int]) -> Array:
    """Return the array with values inserted at an index. `np.insert` takes ten times as long."""
    return np.concatenate([array[:at], values, array[at:]])


class Intervals:
    """Ranges of values, each closed on the right.

    Those between the `inner` cuts never change. Without a `grid` the first and the last are open.
    With one they end where its interval 0 does, and those of its `outer` intervals that hold a row
    follow. If they are `final` they are the bins; otherwise MDL will merge them.
    """

    def __init__(
        self, inner: Floats, final: bool, grid: Grid | None = None, outer: Array = _NO_OUTER
    ) -> None:
        self.inner = inner
        self.final = final
        self.grid = grid
        self.outer = outer
        # How many of the outer intervals lie below the inner ones.
        self.n_below = int(outer.searchsorted(0)) if len(outer) else 0
        self.cuts = inner
        if grid and len(outer):
            # Neighbours are cut apart in the middle of any gap between them.
            numbers = _spliced(outer, self.n_below, [0])
            between = midpoints(grid.upper_edges(numbers[:-1]), grid.upper_edges(numbers[1:] - 1))
            self.cuts = _spliced(between, self.n_below, inner)

    def with_outer(self, outer: Array) -> "Intervals":
        """Return a copy that has the grid's intervals of these sorted numbers as its outer ones."""
        return Intervals(self.inner, self.final, self.grid, outer)

    def is_like(self, other: "Intervals") -> bool:
        """Return whether the two differ at most in their outer intervals."""
        same_rule = (self.final, self.grid) == (other.final, other.grid)
        return same_rule and np.array_equal(self.inner, other.inner)

    def holding(self, values: Floats) -> "Intervals":
        """Return these intervals, with any further outer ones that the values need."""
        if self.grid is None:
            return self
        low, high = self.grid.ends
        beyond = values[(values <= low) | (values > high)]
        if not len(beyond):
            return self
        return self.with_outer(np.union1d(self.outer, self.grid.numbers_of(beyond)))

    def indices_in(self, wider: "Intervals") -> Array:
        """Return each interval's index in `wider`, which may only have more outer intervals."""
        n_inner = len(self.inner) + 1
        outer = wider.outer.searchsorted(self.outer) + n_inner * (self.outer > 0)
        return _spliced(outer, self.n_below, wider.n_below + np.arange(n_inner))

    @lazy
    def bounds(self) -> tuple[Floats, Floats]:
        """The low ends and the high ends of the intervals. Outer ones may have gaps between."""
        if self.grid is None:
            return np.append(-np.inf, self.cuts), np.append(self.cuts, np.inf)
        numbers = _spliced(self.outer, self.n_below, [0])
        lows, highs = self.grid.upper_edges(numbers - 1), self.grid.upper_edges(numbers)
        return (
            _spliced(lows, self.n_below + 1, self.inner),
            _spliced(highs, self.n_below, self.inner),
        )


def one_per_value(values: Floats, rule: Rule) -> Intervals | None:
    """Return an interval for each value, or None if the rule wants fewer or gives the cuts."""
    if not isinstance(rule.method, str):
        return None
    if len(values) <= rule.bins or (rule.method == "mdl" and len(values) <= MAX_EXACT):
        return Intervals(midpoints(values[:-1], values[1:]), final=len(values) <= rule.bins)
    return None


def _cuts_after(values: Floats, indices: Array) -> Floats:
    """Return a cut midway between the value at each index and the next value, if there is one."""
    indices = np.unique(indices[indices < len(values) - 1])
    return midpoints(values[indices], values[indices + 1])


def _quantile_indices(cumulative: Array, bins: int) -> Array:
    """Return the index of the first value whose share of the weight reaches each i / bins.

    A share that falls short only by rounding counts as reaching it.
    """
    marks = np.arange(1, bins) / bins * float(cumulative[-1]) * (1 - 1e-12)
    if cumulative.dtype.kind == "u":  # or the search would convert the whole array
        marks = np.ceil(marks).astype(cumulative.dtype)
    return cumulative.searchsorted(marks)


def choose_intervals(
    values: Floats, cumulative: Array, rule: Rule, is_large: bool = False
) -> Intervals:
    """Return the intervals that a rule gives a column.

    `is_large` says that the batch has so many rows that it is sampled.
    """
    if not isinstance(rule.method, str):
        return Intervals(np.array(rule.method, np.float64), final=True)
    if rule.method == "mdl":
        inner = one_per_value(values, rule) or _for_mdl(values, cumulative, is_large)
        grid = Grid.over(*values[[0, -1]].tolist()) if len(values) else Grid.over(0, 0)
        return Intervals(inner.cuts, inner.final, grid)
    if intervals := one_per_value(values, rule):
        return intervals
    if rule.method == "quantile":
        return Intervals(_cuts_after(values, _quantile_indices(cumulative, rule.bins)), final=True)
    halves = np.linspace(values[0] / 2, values[-1] / 2, rule.bins + 1)  # halves cannot overflow
    return Intervals(np.unique(2 * halves[1:-1]), final=True)


def _for_mdl(values: Floats, cumulative: Array, is_large: bool) -> Intervals:
    """Return the fine intervals that MDL is to merge.

    Half of the cuts are quantiles of the rows. The other half are quantiles of the distinct values,
    so that a column of mostly zeros keeps its tail.
    """
    half = MAX_EXACT // 2
    by_value = (np.arange(1, half, dtype=np.intp) * len(values) + half - 1) // half - 1
    by_rows = _quantile_indices(cumulative, half)
    if is_large:  # two cuts that nearly meet would only slow the counting of its many rows
        gaps = abs(by_value[:, None] - by_rows).min(axis=1)
        by_value = by_value[gaps > len(values) // (4 * half)]
    return Intervals(_cuts_after(values, np.append(by_rows, by_value)), final=False)


def fine_cuts(values: Floats, cumulative: Array, kept: Floats, most: int) -> Floats:
    """Return at most `most` cuts for ferns, which are terms of several columns, to test.

    If the values are few, there is one after each. Otherwise the cuts are those that are to be
    `kept`, and quantiles of the rows and of the values.
    """
    if len(values) <= 2 * _FINE_QUANTILES:
        return midpoints(values[:-1], values[1:])
    by_value = np.arange(1, _FINE_QUANTILES) * len(values) // _FINE_QUANTILES
    cuts = _cuts_after(values, np.append(_quantile_indices(cumulative, _FINE_QUANTILES), by_value))
    kept = _thinned(kept, most)
    return np.union1d(kept, _thinned(np.setdiff1d(cuts, kept), most - len(kept)))


def _thinned(cuts: Floats, most: int) -> Floats:
    """Return at most `most` of the cuts, evenly spaced by index."""
    return cuts[np.linspace(0, len(cuts) - 1, min(len(cuts), most)).astype(np.intp)]


class Tails(NamedTuple):
    """The lowest and the highest of a column's distinct values, each sorted."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, column: Floats) -> "Tails":
        """Return the tails of about `_TAIL_ROWS` rows at each end, or of all if there are few."""
        # Each tail has 32 values of this sample.
        sample = np.sort(column[:: _TAIL_ROWS // 32])
        sample = sample[np.isfinite(sample)]
        if len(sample) > 64:
            low, high = column[column < sample[32]], column[column > sample[-33]]
            return cls.joined([cls(low, high), cls(sample[32:33], sample[-33:-32])])
        return cls.joined([cls(column, column)])

    @classmethod
    def joined(cls, parts: Sequence["Tails"]) -> "Tails":
        """Return the tails of all the rows, given those of each part."""
        low, high = (np.unique(np.concatenate(side)) for side in zip(*parts, strict=True))
        return cls(low[np.isfinite(low)][:_TAIL_ROWS], high[np.isfinite(high)][-_TAIL_ROWS:])


def _tail_ranks(first: int, stop: int) -> Array:
    """Return the ranks at which a tail is cut, from `first` up to but not including `stop`."""
    return _TAIL_RANKS[_TAIL_RANKS.searchsorted(first) : _TAIL_RANKS.searchsorted(stop)]


def outermost(values: Floats) -> Tails:
    """Return copies of both ends of some sorted distinct values, each about one interval long."""
    depth = len(values) // MAX_EXACT * 2
    return Tails(values[:depth].copy(), values[len(values) - depth :].copy())


def _cuts_in(tails: Tails, n_low: int = 0, n_high: int = 0) -> Floats:
    """Return the cuts in both tails, but none in the `n_low` lowest or `n_high` highest values."""
    low, high = tails
    below = _tail_ranks(n_low, len(low))
    above = len(high) - _tail_ranks(n_high, len(high))
    return np.append(midpoints(low[below - 1], low[below]), midpoints(high[above - 1], high[above]))


def with_tails(intervals: Intervals, sampled: Tails, exact: Tails) -> Intervals:
    """Return MDL's intervals of a sample, with finer ones added towards each end.

    There an interval has about a tenth as many values as lie beyond it: of all the rows as far as
    the `exact` tails go, and then of the sample.
    """
    low, high = exact
    n_low = int((sampled.low <= low.max(initial=-np.inf)).sum())
    n_high = int((sampled.high >= high.min(initial=np.inf)).sum())
    cuts = np.concatenate([intervals.cuts, _cuts_in(sampled, n_low, n_high), _cuts_in(exact)])
    assert intervals.grid
    ends = [*low[:1].tolist(), *intervals.grid.ends, *high[-1:].tolist()]
    return Intervals(np.unique(cuts), final=False, grid=Grid.over(min(ends), max(ends)))


class Span(NamedTuple):
    """A column's lowest and highest value, and the flags of what else it holds."""

    low: float
    high: float
    flags: int

    def whole_numbers(self) -> int | None:
        """Return how many integers it spans, or None unless all values are integers of 32 bits."""
        whole = not self.flags & HAS_FRACTION and -2e9 <= self.low <= self.high <= 2e9
        return int(self.high - self.low) + 1 if whole else None


def find_tails(
    data: Dense, sources: Array, ends: Floats, skipped: Array | None, threads: int
) -> list[Tails]:
    """Return, for each column j of `sources`, its values below ends[j, 0] and above ends[j, 1].

    `skipped` marks rows to leave out.
    """
    low, high = np.array(ends.T, order="C")
    parts = []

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
    return [
        Tails(found[found < end], found[found > end])
        for found, end in zip(by_column, low, strict=True)
    ]


def distinct(column: Floats, weights: Floats | None) -> tuple[Floats, Array]:
    """Return a column's sorted distinct values and their cumulative weights.

    The column is overwritten.
    """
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
    """Return distinct values and cumulative weights, after adding `more` with their `weights`."""
    all_weights = np.concatenate([np.diff(cumulative, prepend=0), weights])
    return distinct(np.concatenate([values, more]), all_weights)
