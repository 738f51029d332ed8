"""Gaussian columns: mergeable means and sums of squares, columns by classes."""

from collections.abc import Callable

import numpy as np

from .._input.dense import Dense
from .._input.faults import Checker
from .._kernels.count import add_values
from .._support.limits import check_cells
from .._support.threads import accumulate
from .._support.typing import Array, Floats, Tree
from .base import Refusal, Rows, Statistic, Writes, expect, floats, never_learnt, spread
from .counts import Counts

_NOISE = 2.0**-46
"""The error in a difference of sums of squares, relative to the larger."""


def ratio(top: Floats, bottom: Floats) -> Floats:
    """With 0 where `bottom` is 0."""
    return top / (bottom if bottom.min(initial=1) > 0 else np.where(bottom > 0, bottom, np.inf))


class Moments(Statistic):
    """A mean is `origin + offset`, where the origin is a value that the class has had, so a
    large common part costs no digits. `peak` is the largest sum of squares ever subtracted
    from, and `least` the smallest weight of a row.
    """

    __slots__ = ("counts", "least", "offset", "origin", "peak", "squares")
    kind = "gaussian"

    def __init__(
        self,
        counts: Counts,
        origin: Floats,
        offset: Floats,
        squares: Floats,
        peak: Floats,
        least: float,
    ) -> None:
        self.counts, self.least = counts, least
        self.origin, self.offset, self.squares, self.peak = origin, offset, squares, peak

    def _mapped(self, counts: Counts, change: Callable[[Floats], Floats]) -> "Moments":
        origin, offset, squares, peak = map(
            change, (self.origin, self.offset, self.squares, self.peak)
        )
        return Moments(counts, origin, offset, squares, peak, self.least)

    def checked(self) -> "Moments":
        for array, limit in ((self.squares, 1e300), (self.origin, 1e150), (self.offset, 1e150)):
            if not -limit < array.min() <= array.max() < limit:
                raise Refusal(
                    "has values or weights so large that their sums overflow; scale them down",
                    int(np.argwhere(~(abs(array) < limit))[0, 0]),
                )
        return self

    def select(self, columns: Array | list[int]) -> "Moments":
        counts = Counts.of(self.counts.array[columns])
        counts.peak = self.counts.peak
        return self._mapped(counts, lambda array: array[columns])

    def renumbered(self, places: list[int]) -> "Moments":
        return self.select(np.argsort(places))

    def pooled(self) -> tuple[Floats, Floats]:
        """Each column's mean and variance over all classes. A constant's variance is exactly 0."""
        weight = self.counts.array
        total = np.einsum("jk->j", weight)  # einsum is the quickest over a short axis
        share = ratio(weight, total[:, None])
        origin = self.origin[np.arange(len(weight)), weight.argmax(axis=1)]
        gaps = self.origin - origin[:, None]
        gaps += self.offset
        offset = np.einsum("jk,jk->j", share, gaps)
        gaps -= offset[:, None]
        variance = ratio(np.einsum("jk->j", self.squares), total)
        variance += np.einsum("jk,jk,jk->j", share, gaps, gaps)
        if self.peak.any():  # forget left this much rounding in the means
            variance[variance <= _NOISE**2 * ratio(self.peak, weight).max(axis=1)] = 0
        return origin + offset, variance

    def plus(self, other: "Moments", sign: int, writes: Writes) -> "Moments":
        """Chan, Golub and LeVeque's pairwise update, or its inverse."""
        counts = self.counts.plus(other.counts.array, sign, writes)
        before, after = self.counts.array, counts.array
        with np.errstate(over="ignore", invalid="ignore"):
            origin = np.where(before > 0, self.origin, other.origin)
            gap = other.origin - origin + other.offset - self.offset
            move = sign * gap * ratio(other.counts.array, after)
            squares = self.squares + sign * other.squares + move * gap * before
            peak = np.maximum(self.peak, other.peak if sign > 0 else self.squares)
            least = min(self.least, other.least)
            result = Moments(counts, origin, self.offset + move, squares, peak, least)
            if sign < 0:
                touched = other.counts.array > 0
                result.peak = np.where(touched, peak, self.peak)
                result._settle(touched, np.where(touched & (after == 0), gap * gap * before, 0))
            return result.checked()

    def _settle(self, touched: Array, mismatch: Floats) -> None:
        """After a subtraction, clear what is only rounding, or refuse if that cannot be told."""
        weight = self.counts.array
        gone = weight == 0
        impossible = np.where(gone, abs(self.squares) + mismatch, -self.squares) > 1e-6 * self.peak
        if impossible.any():
            raise never_learnt(int(np.argwhere(impossible)[0, 0]))
        for array in (self.origin, self.offset, self.squares, self.peak):
            array[gone] = 0
        one_row = (weight < 1.999 * self.least) & (self.squares <= 64 * _NOISE * self.peak)
        noise = ratio(_NOISE * self.peak, weight)  # in a variance
        self.squares[touched & (one_row | (self.squares <= _NOISE * self.peak))] = 0
        mean, pooled = abs(self.origin + self.offset), self.pooled()[1][:, None]
        mean_noise = np.sqrt(noise * _NOISE)
        survives = noise <= 1e-6 * ratio(self.squares, weight)
        below_floor = noise <= 1e-9 * pooled
        mean_survives = mean_noise <= 1e-8 * np.maximum(mean, np.sqrt(pooled))
        # A column that has become constant has no scale of its own to measure the noise by.
        constant = (
            (pooled == 0) & (noise <= 1e-6) & ((mean <= mean_noise) | (mean**2 > 1e6 * noise))
        )
        lost = touched & ~(survives | below_floor | (one_row & mean_survives) | constant)
        if lost.any():
            raise Refusal(
                "would lose a class's variance to cancellation, because the rows to forget lie "
                "far from the rest; fit again without them",
                int(np.argwhere(lost)[0, 0]),
            )

    def with_classes(self, places: Array, n_classes: int) -> "Moments":
        counts = self.counts.with_classes(places, n_classes)
        return self._mapped(counts, lambda array: spread(array, places, n_classes))

    def emptied(self) -> "Moments":
        empty = self._mapped(self.counts.emptied(), np.zeros_like)
        empty.least = 1e300
        return empty

    def dump(self) -> Tree:
        return {
            **self.counts.dump(),
            "origin": self.origin,
            "offset": self.offset,
            "squares": self.squares,
            "peak_squares": self.peak,
            "least": self.least,
        }

    @staticmethod
    def restore(tree: Tree, n_columns: int, n_classes: int) -> "Moments":
        origin, offset, squares, peak = (
            floats(tree, name, (n_columns, n_classes))
            for name in ("origin", "offset", "squares", "peak_squares")
        )
        counts = Counts.restore(tree, n_columns, n_classes)
        expect((squares >= 0).all() and (peak >= 0).all(), "a sum of squares is negative")
        expect((squares / 1e300 <= counts.array).all(), "a variance is too large")
        expect(type(tree["least"]) is float and tree["least"] > 0, "a weight is not positive")
        return Moments(counts, origin, offset, squares, peak, tree["least"]).checked()


def count_moments(data: Dense, sources: Array, rows: Rows, checker: Checker) -> Moments:
    n = len(sources)
    check_cells(n, rows.n_classes, f"{n:,} Gaussian columns", "use fewer columns")
    parts, saw = accumulate(
        lambda part, out: add_values(
            data.rows(part), *rows.part(part), sources, checker.refused, None, out
        ),
        (rows.n_classes, 4, (n + 3) & ~3),
        data.n_rows,
        data.step(),
        rows.threads,
    )
    checker.check(saw, data, sources)
    weights = rows.weights
    least = 1.0 if weights is None else float(weights.min(where=weights > 0, initial=1e300))
    total = None
    for part in parts:
        weight, origin, offset, squares = np.ascontiguousarray(part[:, :, :n].transpose(1, 2, 0))
        moments = Moments(Counts.of(weight), origin, offset, squares, np.zeros(weight.shape), least)
        total = moments.checked() if total is None else total.plus(moments, 1, [])
    assert total is not None
    return total
