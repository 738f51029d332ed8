"""The grid on which a binned column's cells go on beyond the range that it was frozen with."""

import math
import sys
from typing import NamedTuple

import numpy as np

from .._support.typing import Array, Floats

# An edge's distance from the middle is a double with five bits of mantissa. So there are 32 cells
# each time that the distance doubles, and their edges are the same on every platform.
_DROPPED_BITS = 47
_INFINITE_STEP = 0x7FF << 5


def _step_below(distances: Floats) -> Array:
    return distances.view(np.int64) >> _DROPPED_BITS


def _distance_at(steps: Array) -> Floats:
    return (np.minimum(steps, _INFINITE_STEP) << _DROPPED_BITS).view(np.float64)


class Grid(NamedTuple):
    """Cells by number. Cell 0 is the range `middle` ± `radius`, and cell n follows cell n - 1.

    Each is closed on the right. No other is wider than 1/32 of its distance from the middle.
    """

    middle: float
    radius: float

    @classmethod
    def over(cls, low: float, high: float) -> "Grid":
        """With these values in cell 0. It is rounded, so that a model's file gives neither away."""
        middle, radius = low / 2 + high / 2, high / 2 - low / 2
        if radius > 1e-300:
            middle -= math.remainder(middle, 2.0 ** (math.frexp(radius)[1] - 7))
        # The margins keep every cell several doubles wide, so that rounding moves no value far.
        radius = max(high - middle, middle - low) + abs(middle) * 2**-44 + sys.float_info.min
        step = _step_below(np.array([min(radius * (1 + 2**-44), 1e308)])) + 1
        return cls(middle, float(_distance_at(step)[0]))

    @property
    def ends(self) -> tuple[float, float]:
        """Of cell 0."""
        return self.middle - self.radius, self.middle + self.radius

    def upper_edges(self, cells: Array) -> Floats:
        steps = _step_below(np.array([self.radius])) + np.where(cells < 0, -1 - cells, cells)
        with np.errstate(over="ignore"):
            return self.middle + np.where(cells < 0, -1, 1) * _distance_at(steps)

    def cells_of(self, values: Floats) -> Array:
        """The number of each value's cell. No value may be NaN."""
        with np.errstate(over="ignore"):
            steps = _step_below(abs(values - self.middle)) - _step_below(np.array([self.radius]))
        cells = np.maximum(steps + 1, 0) * np.where(values < self.middle, -1, 1)
        # That may be one off, for a value that is on an edge or is rounded across it.
        return cells + (values > self.upper_edges(cells)) - (values <= self.upper_edges(cells - 1))
