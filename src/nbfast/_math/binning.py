"""Where to cut a numeric column, from its sorted distinct values and their cumulative weights.

MDL, which merges the intervals that are chosen here, is `_kernels/mdl.pyx`.
"""

from typing import NamedTuple

import numpy as np

from .._kernels.estimate import midpoints
from .._support.typing import Array, Floats

MAX_EXACT = 256


class Rule(NamedTuple):
    """How one column is to be binned."""

    method: str | tuple[float, ...]  # a name, or explicit cut points
    bins: int

    @property
    def most_values(self) -> int:
        """How many distinct values are counted exactly."""
        return max(MAX_EXACT, self.bins)


class Intervals(NamedTuple):
    """Ranges of values, each closed on the right. The docs call frozen ones cells."""

    cuts: Floats
    final: bool  # they are the bins; otherwise MDL will merge them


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


def choose_intervals(values: Floats, cumulative: Array, rule: Rule) -> Intervals:
    if not isinstance(rule.method, str):
        return Intervals(np.array(rule.method, np.float64), True)
    if intervals := one_per_value(values, rule):
        return intervals
    if rule.method == "quantile":
        return Intervals(_after(values, _quantile_places(cumulative, rule.bins)), True)
    if rule.method == "uniform":
        halves = np.linspace(values[0] / 2, values[-1] / 2, rule.bins + 1)  # halves cannot overflow
        return Intervals(np.unique(2 * halves[1:-1]), True)
    # Half of them go by distinct values, so that a column of mostly zeros keeps its tail.
    half = MAX_EXACT // 2
    by_value = (np.arange(1, half, dtype=np.intp) * len(values) + half - 1) // half - 1
    return Intervals(_after(values, np.append(_quantile_places(cumulative, half), by_value)), False)
