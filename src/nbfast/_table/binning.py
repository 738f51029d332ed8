"""Which values a numeric column has, and where to cut it into bins."""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._support.lazy import lazy
from ..core._dense import Dense
from ..core._kernels.common import HAS_FRACTION
from ..core._kernels.encode.scan import collapse, find_beyond
from ..core._kernels.estimate.parameters import midpoints
from ..core._threads import for_slices
from ..core._types import Array, Floats

# Where to cut a numeric column, from its sorted distinct values and their cumulative weights.
#
# MDL, which merges the intervals that are chosen here, is `_kernels/estimate/mdl.pyx`.

MAX_EXACT = 256
_TAIL_ROWS = 2048
_NO_OUTER = np.empty(0, np.int64)
_FINE_QUANTILES = 100
# Not by np.unique, which would import numpy.ma with this module.
_TAIL_RANKS = np.array(sorted(set(np.round(2 ** np.arange(3, 20, 1 / 8)))), np.intp)
# An edge's distance from the middle is a double with five bits of mantissa. So there are 32
# intervals each time that the distance doubles, and their edges are the same on every platform.
_DROPPED_BITS = 47
_INFINITE_STEP = 0x7FF << 5


def _step_below(distances: Floats) -> Array:
    return distances.view(np.int64) >> _DROPPED_BITS


def _distance_at(steps: Array) -> Floats:
    return (np.minimum(steps, _INFINITE_STEP) << _DROPPED_BITS).view(np.float64)


class Grid(NamedTuple):
    """Intervals by number. Interval 0 is the range `middle` ± `radius`, and interval n follows
    interval n - 1.

    Each is closed on the right. No other is wider than 1/32 of its distance from the middle.
    """

    middle: float
    radius: float

    @classmethod
    def over(cls, low: float, high: float) -> "Grid":
        """With these values in interval 0.

        It is rounded, so that a model's file gives neither away.
        """
        middle, radius = low / 2 + high / 2, high / 2 - low / 2
        if radius > 1e-300:
            middle -= math.remainder(middle, 2.0 ** (math.frexp(radius)[1] - 7))
        # The margins keep every interval several doubles wide, so that rounding moves no value far.
        radius = max(high - middle, middle - low) + abs(middle) * 2**-44 + sys.float_info.min
        step = _step_below(np.array([min(radius * (1 + 2**-44), 1e308)])) + 1
        return cls(middle, float(_distance_at(step)[0]))

    @property
    def ends(self) -> tuple[float, float]:
        """Of interval 0."""
        return self.middle - self.radius, self.middle + self.radius

    def upper_edges(self, numbers: Array) -> Floats:
        steps = _step_below(np.array([self.radius])) + np.where(numbers < 0, -1 - numbers, numbers)
        with np.errstate(over="ignore"):
            return self.middle + np.where(numbers < 0, -1, 1) * _distance_at(steps)

    def numbers_of(self, values: Floats) -> Array:
        """The number of each value's interval. No value may be NaN."""
        with np.errstate(over="ignore"):
            steps = _step_below(abs(values - self.middle)) - _step_below(np.array([self.radius]))
        numbers = np.maximum(steps + 1, 0) * np.where(values < self.middle, -1, 1)
        # That may be one off, for a value that is on an edge or is rounded across it.
        return (
            numbers
            + (values > self.upper_edges(numbers))
            - (values <= self.upper_edges(numbers - 1))
        )


class Rule(NamedTuple):
    """How one column is to be binned."""

    method: str | Sequence[float]  # a name, or explicit cut points
    bins: int

    @property
    def most_values(self) -> int:
        """How many distinct values are counted exactly."""
        return max(MAX_EXACT, self.bins)


def _spliced(array: Array, at: int, values: Any) -> Array:
    """As `np.insert`, which takes ten times as long."""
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
        self.inner, self.final, self.grid, self.outer = inner, final, grid, outer
        self.cuts, self.n_below = inner, int(outer.searchsorted(0)) if len(outer) else 0
        if grid and len(outer):
            numbers = _spliced(outer, self.n_below, [0])
            between = midpoints(grid.upper_edges(numbers[:-1]), grid.upper_edges(numbers[1:] - 1))
            self.cuts = _spliced(between, self.n_below, inner)

    def with_outer(self, outer: Array) -> "Intervals":
        return Intervals(self.inner, self.final, self.grid, outer)

    def is_like(self, other: "Intervals") -> bool:
        """Whether they differ at most in their outer intervals."""
        same_rule = (self.final, self.grid) == (other.final, other.grid)
        return same_rule and np.array_equal(self.inner, other.inner)

    def holding(self, values: Floats) -> "Intervals":
        """With the outer intervals of these values too."""
        if self.grid is None:
            return self
        low, high = self.grid.ends
        beyond = values[(values <= low) | (values > high)]
        if not len(beyond):
            return self
        return self.with_outer(np.union1d(self.outer, self.grid.numbers_of(beyond)))

    def places_in(self, wider: "Intervals") -> Array:
        """The place of each interval among like ones, which have all of its outer intervals."""
        n_inner = len(self.inner) + 1
        outer = wider.outer.searchsorted(self.outer) + n_inner * (self.outer > 0)
        return _spliced(outer, self.n_below, wider.n_below + np.arange(n_inner))

    @lazy
    def bounds(self) -> list[list[float]]:
        """Each interval's two ends. Beyond the range there is room between one and the next."""
        if self.grid is None:
            return [[-np.inf, *self.cuts.tolist()], [*self.cuts.tolist(), np.inf]]
        numbers, at = _spliced(self.outer, self.n_below, [0]), self.n_below
        lows, highs = self.grid.upper_edges(numbers - 1), self.grid.upper_edges(numbers)
        return [
            _spliced(lows, at + 1, self.inner).tolist(),
            _spliced(highs, at, self.inner).tolist(),
        ]


def one_per_value(values: Floats, rule: Rule) -> Intervals | None:
    """An interval for each value, unless the rule wants fewer."""
    if not isinstance(rule.method, str):
        return None
    if len(values) <= rule.bins or (rule.method == "mdl" and len(values) <= MAX_EXACT):
        return Intervals(midpoints(values[:-1], values[1:]), len(values) <= rule.bins)
    return None


def _after(values: Floats, places: Array) -> Floats:
    places = np.unique(places[places < len(values) - 1])
    return midpoints(values[places], values[places + 1])


def _quantile_places(cumulative: Array, bins: int) -> Array:
    """The first value whose cumulative weight reaches each i / bins, allowing for rounding."""
    marks = np.arange(1, bins) / bins * float(cumulative[-1]) * (1 - 1e-12)
    if cumulative.dtype.kind == "u":  # or the search would convert the whole array
        marks = np.ceil(marks).astype(cumulative.dtype)
    return cumulative.searchsorted(marks)


def choose_intervals(
    values: Floats, cumulative: Array, rule: Rule, is_large: bool = False
) -> Intervals:
    if not isinstance(rule.method, str):
        return Intervals(np.array(rule.method, np.float64), True)
    if rule.method == "mdl":
        inner = one_per_value(values, rule) or _for_mdl(values, cumulative, is_large)
        grid = Grid.over(*values[[0, -1]].tolist()) if len(values) else Grid.over(0, 0)
        return Intervals(inner.cuts, inner.final, grid)
    if intervals := one_per_value(values, rule):
        return intervals
    if rule.method == "quantile":
        return Intervals(_after(values, _quantile_places(cumulative, rule.bins)), True)
    halves = np.linspace(values[0] / 2, values[-1] / 2, rule.bins + 1)  # halves cannot overflow
    return Intervals(np.unique(2 * halves[1:-1]), True)


def _for_mdl(values: Floats, cumulative: Array, is_large: bool) -> Intervals:
    """Half of them go by distinct values, so that a column of mostly zeros keeps its tail."""
    half = MAX_EXACT // 2
    by_value = (np.arange(1, half, dtype=np.intp) * len(values) + half - 1) // half - 1
    by_rows = _quantile_places(cumulative, half)
    if is_large:  # two cuts that nearly meet would only slow the counting of its many rows
        by_value = by_value[
            abs(by_value[:, None] - by_rows).min(axis=1) > len(values) // (4 * half)
        ]
    return Intervals(_after(values, np.append(by_rows, by_value)), False)


def fine_cuts(values: Floats, cumulative: Array, kept: Floats, most: int) -> Floats:
    """At most so many cuts, for ferns to test: one after each value, if the values are few.

    Otherwise they are those that are to be `kept`, and quantiles of the rows and of the values.
    """
    if len(values) <= 2 * _FINE_QUANTILES:
        return midpoints(values[:-1], values[1:])
    by_value = np.arange(1, _FINE_QUANTILES) * len(values) // _FINE_QUANTILES
    cuts = _after(values, np.append(_quantile_places(cumulative, _FINE_QUANTILES), by_value))
    kept = _thinned(kept, most)
    return np.union1d(kept, _thinned(np.setdiff1d(cuts, kept), most - len(kept)))


def _thinned(cuts: Floats, most: int) -> Floats:
    return cuts[np.linspace(0, len(cuts) - 1, min(len(cuts), most)).astype(np.intp)]


class Tails(NamedTuple):
    """The lowest and the highest of a column's distinct values, each sorted."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, column: Floats) -> "Tails":
        """Of about `_TAIL_ROWS` rows at each end, or of all if there are few."""
        step = _TAIL_ROWS // 32
        sample = np.sort(column[::step])
        sample = sample[np.isfinite(sample)]
        if len(sample) > 64:
            low, high = column[column < sample[32]], column[column > sample[-33]]
            return cls.joined([cls(low, high), cls(sample[32:33], sample[-33:-32])])
        return cls.joined([cls(column, column)])

    @classmethod
    def joined(cls, parts: Sequence["Tails"]) -> "Tails":
        """Those of all the rows, from those of each part."""
        low, high = (np.unique(np.concatenate(side)) for side in zip(*parts, strict=True))
        return cls(low[np.isfinite(low)][:_TAIL_ROWS], high[np.isfinite(high)][-_TAIL_ROWS:])


def _tail_ranks(first: int, stop: int) -> Array:
    return _TAIL_RANKS[_TAIL_RANKS.searchsorted(first) : _TAIL_RANKS.searchsorted(stop)]


def outermost(values: Floats) -> Tails:
    """A copy of as many of some sorted distinct values, from each end, as one interval has."""
    depth = len(values) // MAX_EXACT * 2
    return Tails(values[:depth].copy(), values[len(values) - depth :].copy())


def _cuts_in(tails: Tails, n_low: int = 0, n_high: int = 0) -> Floats:
    """But for those among so many of the lowest values, and so many of the highest."""
    low, high = tails
    below, above = _tail_ranks(n_low, len(low)), len(high) - _tail_ranks(n_high, len(high))
    return np.append(midpoints(low[below - 1], low[below]), midpoints(high[above - 1], high[above]))


def with_tails(intervals: Intervals, sampled: Tails, exact: Tails) -> Intervals:
    """MDL's intervals of a sample, with finer ones towards each end.

    There an interval has about a tenth as many values as lie beyond it: of all the rows as far as
    the `exact` tails go, and then of the sample.
    """
    low, high = exact
    n_low = int((sampled.low <= low.max(initial=-np.inf)).sum())
    n_high = int((sampled.high >= high.min(initial=np.inf)).sum())
    cuts = np.concatenate([intervals.cuts, _cuts_in(sampled, n_low, n_high), _cuts_in(exact)])
    assert intervals.grid
    ends = [*low[:1].tolist(), *intervals.grid.ends, *high[-1:].tolist()]
    return Intervals(np.unique(cuts), False, Grid.over(min(ends), max(ends)))


# Finds which values a numeric column has, before they are counted.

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
