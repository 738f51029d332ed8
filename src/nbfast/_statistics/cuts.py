"""Where to cut a numeric column, from its sorted distinct values and their cumulative weights."""

from typing import NamedTuple

import numpy as np

from .._support.typing import Array, Floats

MAX_EXACT = 256


class Rule(NamedTuple):
    method: str | tuple[float, ...]  # a name, or explicit cut points
    bins: int

    @property
    def most_values(self) -> int:
        """How many distinct values are counted exactly."""
        return max(MAX_EXACT, self.bins)


class Cells(NamedTuple):
    """Intervals that are closed on the right."""

    cuts: Floats
    final: bool  # they are the bins; otherwise MDL will merge them


def midpoints(low: Floats, high: Floats) -> Floats:
    middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)  # between adjacent floats


def _after(values: Floats, places: Array) -> Floats:
    places = np.unique(places[places < len(values) - 1])
    return midpoints(values[places], values[places + 1])


def _quantile_places(cumulative: Array, bins: int) -> Array:
    """The first value whose cumulative weight reaches each i / bins, allowing for rounding."""
    marks = np.arange(1, bins) / bins * float(cumulative[-1]) * (1 - 1e-12)
    if cumulative.dtype.kind == "u":  # or the search would convert the whole array
        marks = np.ceil(marks).astype(cumulative.dtype)
    return cumulative.searchsorted(marks)


def choose_cells(values: Floats, cumulative: Array, rule: Rule) -> Cells:
    if not isinstance(rule.method, str):
        return Cells(np.array(rule.method, np.float64), True)
    if len(values) <= rule.bins or (rule.method == "mdl" and len(values) <= MAX_EXACT):
        return Cells(midpoints(values[:-1], values[1:]), len(values) <= rule.bins)
    if rule.method == "quantile":
        return Cells(_after(values, _quantile_places(cumulative, rule.bins)), True)
    if rule.method == "uniform":
        halves = np.linspace(values[0] / 2, values[-1] / 2, rule.bins + 1)  # halves cannot overflow
        return Cells(np.unique(2 * halves[1:-1]), True)
    # Half of the cells go by distinct values, so that a column of mostly zeros keeps its tail.
    half = MAX_EXACT // 2
    by_value = (np.arange(1, half, dtype=np.intp) * len(values) + half - 1) // half - 1
    return Cells(_after(values, np.append(_quantile_places(cumulative, half), by_value)), False)
