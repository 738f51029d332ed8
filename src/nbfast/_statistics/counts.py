"""Weighted counts, lines by classes: the arithmetic under every other statistic."""

import numpy as np

from .._kernels.update import combine, summarise
from .._support.limits import check_cells
from .._support.typing import Array, Floats, Tree
from .base import Writes, expect, floats, never_learnt, spread

FEWER_LEVELS = "drop or ignore columns that are identifiers"


def total_of(parts: list[Floats]) -> Floats:
    with np.errstate(over="ignore"):  # Counts.of refuses the result
        for part in parts[1:]:
            parts[0] += part
    return parts[0]


class Counts:
    __slots__ = ("_buffer", "live", "peak", "size", "totals")

    def __init__(self, buffer: Floats, size: int, totals: Floats, live: int, peak: float) -> None:
        self._buffer = buffer  # has spare lines, all zero, to grow into
        self.size = size
        self.totals = totals  # by class; kept, so that an update need not sum every line
        self.live = live  # lines that are not all zero
        self.peak = peak  # the largest count ever subtracted from, which bounds the rounding

    @staticmethod
    def of(array: Floats) -> "Counts":
        """Takes the array over."""
        totals = np.zeros(array.shape[1])
        return Counts(array, len(array), totals, summarise(array, totals), 0.0)

    @property
    def array(self) -> Floats:
        return self._buffer if self.size == len(self._buffer) else self._buffer[: self.size]

    def live_lines(self) -> Array:
        if self.live == self.size:
            return np.arange(self.size, dtype=np.intp)
        return np.flatnonzero(np.einsum("lk->l", self.array))

    def plus(
        self,
        change: Floats,
        sign: int,
        writes: Writes,
        lines: Array | None = None,
        size: int = 0,
    ) -> "Counts":
        """Add `change` to distinct `lines`, growing to `size`; or to all lines, sharing nothing."""
        buffer, size = self._buffer, max(size, self.size)
        if size > len(buffer):
            check_cells(size, buffer.shape[1], f"{size:,} levels or tokens", FEWER_LEVELS)
            buffer = np.zeros((size + size // 2, buffer.shape[1]))
            buffer[: self.size] = self.array
        new, totals = np.empty(change.shape), self.totals.copy()
        live, peak, failed = combine(buffer, lines, change, sign, self.peak, new, totals)
        if failed >= 0:
            raise never_learnt(failed if lines is None else lines[failed])
        if lines is None:
            return Counts(new, size, totals, self.live + live, peak)
        writes.append((buffer, lines, new))
        return Counts(buffer, size, totals, self.live + live, peak)

    def moved(self, old: Array, new: Array | slice, size: int) -> "Counts":
        """A copy of `size` lines, with lines `old`, which include all live ones, at `new`."""
        array = np.zeros((size, len(self.totals)))
        array[new] = self._buffer[old]
        return Counts(array, size, self.totals, self.live, self.peak)

    def with_classes(self, places: Array, n_classes: int) -> "Counts":
        check_cells(self.size, n_classes, f"{self.size:,} levels", FEWER_LEVELS)
        array, totals = (spread(x, places, n_classes) for x in (self.array, self.totals))
        return Counts(array, self.size, totals, self.live, self.peak)

    def emptied(self) -> "Counts":
        return Counts.of(np.zeros(self.array.shape))

    def dump(self) -> Tree:
        return {"counts": self.array, "totals": self.totals, "peak": self.peak}

    @staticmethod
    def restore(tree: Tree, size: int | None, n_classes: int) -> "Counts":
        array = floats(tree, "counts", (size, n_classes))
        totals, peak = floats(tree, "totals", (n_classes,)), tree["peak"]
        expect(not (array < 0).any() and not (totals < 0).any(), "a count is negative")
        expect(type(peak) is float and 0 <= peak < 1e300, "a peak is out of range")
        counts = Counts.of(array)
        slack = 1e-6 * (counts.totals + peak)
        expect((abs(totals - counts.totals) <= slack).all(), "totals do not match their counts")
        return Counts(array, len(array), totals, counts.live, peak)
