"""Gaussian columns' means and sums of squares. The arithmetic is in `count/layout.pxd`."""

import numpy as np

from .._kernels.model import LEAST_COUNT, Journal
from .._support.typing import ClassOrder, Tree
from ..core._kernels.count.batch import centre_moments, combine_moments
from ..core._kernels.estimate.parameters import NOISE, class_moments
from ..core._types import Array, Floats
from .counts import (
    Counts,
    TermError,
    expect,
    floats,
    never_learnt,
    restore_counts,
    times,
)
from .formulas import ratio

_SAVED_PLANES = ("origin", "offset", "squares", "peak_squares")


def _first_column(faults: Array) -> int:
    """Return the first column that has a fault, from a mask of columns by classes."""
    return int(np.argwhere(faults)[0, 0])


class Moments:
    """The weight, mean and sum of squares of some columns in each class.

    Five `planes` of columns by classes: weight, origin, offset, squares and peak.

    A mean is `origin + offset`, where the offset is what rounding took from the origin, so a large
    common part costs no digits. The peak bounds the sums of squares ever subtracted from.
    `peak_weight` is the same for the weights, and `least` is the smallest weight of a row.
    """

    __slots__ = ("least", "peak_weight", "planes")

    def __init__(self, planes: Floats, least: float, peak_weight: float = 0.0) -> None:
        self.planes = planes
        self.least = least
        self.peak_weight = peak_weight

    @property
    def weights(self) -> Floats:
        return self.planes[0]

    @property
    def size(self) -> int:
        return self.planes.shape[1]

    @property
    def live(self) -> int:
        return int(self.weights.any(axis=1).sum())

    def gather_totals(self, class_order: ClassOrder) -> Floats:
        return Counts(self.weights).gather_totals(class_order)

    def checked(self) -> "Moments":
        """Return these moments, or refuse them if they are so large that sums would overflow."""
        weights, origin, offset, squares, _ = self.planes
        Counts(weights)  # refuses weights whose sum overflows
        for plane, limit in ((squares, 1e300), (origin, 1e150), (offset, 1e150)):
            if not -limit < plane.min() <= plane.max() < limit:
                raise TermError(
                    "has values or weights so large that their sums overflow; scale them down",
                    _first_column(~(abs(plane) < limit)),
                )
        return self

    def make_room(self, n_classes: int) -> None:
        """Grow in place to hold at least `n_classes` classes.

        The spare classes have no weight, and go when the classes are sorted.
        """
        if n_classes > self.planes.shape[2]:
            self.planes = np.pad(self.planes, [(0, 0), (0, 0), (0, n_classes * 3 // 2)])

    def select(self, columns: Array | list[int]) -> "Moments":
        """Return a copy that has only these columns."""
        return Moments(self.planes.take(columns, axis=1), self.least, self.peak_weight)

    def copy(self, class_order: ClassOrder) -> "Moments":
        order = np.array(class_order)
        planes = self.planes.take(order, axis=2, mode="clip")
        planes[..., (order < 0) | (order >= self.planes.shape[2])] = 0  # classes that it lacks
        return Moments(planes, self.least, self.peak_weight)

    def scaled(self, factor: float) -> "Moments":
        planes = self.planes.copy()
        planes[0] = times(planes[0], factor)
        planes[3:] *= factor  # the sums of squares and their peaks; the means stay as they are
        planes[:, planes[0] == 0] = 0
        return Moments(planes, max(self.least * factor, LEAST_COUNT), self.peak_weight * factor)

    def emptied(self) -> "Moments":
        return Moments(np.zeros(self.planes.shape), 1e300)

    def plus(self, other: "Moments", sign: int, journal: Journal) -> "Moments":
        result = self.copy(tuple(range(other.planes.shape[2])))
        before = result.planes.copy() if sign < 0 else None
        weights = Counts(result.weights.copy(), None, self.peak_weight).added(other.weights, sign)
        combine_moments(result.planes, other.planes, sign, weights.array)
        result.least = min(self.least, other.least)
        result.peak_weight = weights.peak
        if before is None:
            np.maximum(result.planes[4], other.planes[4], out=result.planes[4])
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                result._clear_rounding(before, other.planes)
        return result.checked()

    def _clear_rounding(self, before: Floats, taken: Floats) -> None:
        """After a subtraction, clear what is only rounding, or refuse if that cannot be told.

        These moments are the planes `before`, less the planes `taken`.
        """
        weight, origin, offset, squares, peak = self.planes
        touched = taken[0] > 0
        gone = weight == 0
        # Round the peak up to four bits, since the exact sum would give a forgotten row away.
        mantissa, exponent = np.frexp(before[3])
        np.maximum(peak, np.ldexp(np.ceil(16 * mantissa), exponent - 4), out=peak, where=touched)

        # If the rows were learnt, no sum of squares is negative. And where a class's last rows
        # have gone, they had its mean and all its squares.
        distance = taken[1] - before[1] + taken[2] - before[2]  # between the two means
        mismatch = abs(squares) + np.where(touched, distance * distance * before[0], 0)
        # A weight that has decayed to mere rounding goes with the last row, and so do its squares.
        faded = np.where(gone, abs(before[0] - taken[0]), 0) * class_moments(before, False)[3]
        impossible = np.where(gone, mismatch, -squares) > 1e-6 * peak + 1e6 * faded
        if impossible.any():
            raise never_learnt(_first_column(impossible))

        # Clear the classes without rows, and the squares that are only rounding.
        self.planes[:, gone] = 0
        one_row = (weight < 1.999 * self.least) & (squares <= 64 * NOISE * peak)
        noise = ratio(NOISE * peak, weight)  # in a variance
        squares[touched & (one_row | (squares <= NOISE * peak))] = 0

        # Refuse unless the noise is negligible in one of four ways.
        mean = abs(origin + offset)
        pooled = class_moments(self.planes, False)[3]  # the variance over all the classes
        mean_noise = np.sqrt(noise * NOISE)
        survives = noise <= 1e-6 * ratio(squares, weight)
        below_floor = noise <= 1e-9 * pooled
        mean_survives = mean_noise <= 1e-8 * np.maximum(mean, np.sqrt(pooled))
        # A column that has become constant has no scale of its own to measure the noise by.
        constant = (
            (pooled == 0) & (noise <= 1e-6) & ((mean <= mean_noise) | (mean**2 > 1e6 * noise))
        )
        lost = touched & ~(survives | below_floor | (one_row & mean_survives) | constant)
        if lost.any():
            raise TermError(
                "would lose a class's variance to cancellation, because the rows to forget lie "
                "far from the rest; fit again without them",
                _first_column(lost),
            )

    def dump(self) -> Tree:
        return {
            **Counts(self.weights, None, self.peak_weight).dump(),
            **dict(zip(_SAVED_PLANES, self.planes[1:], strict=True)),
            "least": self.least,
        }


def restore_moments(tree: Tree, n_columns: int, n_classes: int) -> Moments:
    """Check what `Moments.dump` gave, and return the moments."""
    weights = restore_counts(tree, n_columns, n_classes)
    saved = (floats(tree, name, (n_columns, n_classes)) for name in _SAVED_PLANES)
    planes = np.array([weights.array, *saved])
    expect((planes[3:] >= 0).all(), "a sum of squares is negative")
    expect((planes[3] / 1e300 <= planes[0]).all(), "a variance is too large")
    expect(type(tree["least"]) is float and tree["least"] > 0, "a weight is not positive")
    centre_moments(planes)
    return Moments(planes, tree["least"], weights.peak).checked()
