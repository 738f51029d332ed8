"""Counts by table row and class, of which only those that are not zero are stored."""

from typing import Any, Self

import numpy as np

from .._kernels.count.update import Journal, SparseCore
from .._math.multinomial import Entries
from .._support.typing import ClassOrder, Tree
from ..core._limits import MAX_ENTRIES
from ..core._types import Array, Floats
from .counts import restore_totals, times
from .errors import TermError, expect, never_learnt
from .stored import floats, narrowest, wholes


class SparseCounts(SparseCore):
    """A statistic of `size` table rows, each with a fixed meaning: a cell or a column."""

    __slots__ = ()
    way_out = "learn from fewer rows or classes"  # of having too many counts

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_sparse, (self.dump(), self.size, self.width)

    def holding(self, counts: Entries) -> Self:
        """These counts, which must be new and empty, once they have been filled."""
        self.fill(*counts)
        return self

    def nonzero(
        self, class_order: ClassOrder | None = None, table_rows: Array | None = None
    ) -> Entries:
        """The counts of all the table rows, or of these. By default the classes are as stored."""
        return Entries(*self.entries(class_order or tuple(range(self.width)), table_rows))

    def check_size(self, extra: int = 0) -> None:
        if self.n_entries + extra > MAX_ENTRIES:
            raise TermError(
                f"would have {self.n_entries + extra:,} counts that are not zero, and the limit is "
                f"2**27; {self.way_out}"
            )

    def add(
        self, change: Entries, width: int, sign: int, table_rows: Array, size: int, journal: Journal
    ) -> None:
        """Stage adding `change`, of `width` classes, to distinct `table_rows` below `size`."""
        if sign > 0:
            self.check_size(len(change.values))
        failed = self.stage(*change, width, sign, table_rows, size, journal)
        if failed >= 0:
            raise never_learnt(failed)

    def add_row(
        self, table_rows: Array, amounts: Floats, class_id: int, size: int, journal: Journal
    ) -> None:
        """Stage adding one row's amounts to distinct `table_rows` below `size`."""
        n = len(amounts)
        change = Entries(np.arange(n + 1, dtype=np.intp), np.full(n, class_id, np.int32), amounts)
        self.add(change, class_id + 1, 1, table_rows.astype(np.intp), size, journal)

    def plus(self, other: Any, sign: int, journal: Journal) -> Self:
        table_rows, change = other.nonzero().live()
        self.add(change, other.width, sign, table_rows, other.size, journal)
        return self

    def _like(self, counts: Entries, width: int) -> Self:
        """New counts, whose table rows mean what this one's do."""
        return type(self)(width).holding(counts)

    def copy(self, class_order: ClassOrder) -> Self:
        result = self._like(self.nonzero(class_order), len(class_order))
        result.resume(self.gather_totals(class_order), self.peak)
        return result

    def scaled(self, factor: float) -> Self:
        counts = self.nonzero()
        result = self._like(counts._replace(values=times(counts.values, factor)), self.width)
        result.resume(result.totals, self.peak * factor)
        return result

    def emptied(self) -> Self:
        return self._like(Entries.zeros(self.size), self.width)

    def dump(self) -> Tree:
        return self._dump_entries(self.nonzero())

    def _dump_entries(self, counts: Entries) -> Tree:
        starts, classes, values = counts.in_order()
        return {
            "lengths": narrowest(np.diff(starts)),
            "classes": narrowest(classes),
            "counts": values,
            "totals": self.totals,
            "peak": self.peak,
        }

    def restored(self, counts: Entries, tree: Tree) -> Self:
        self.holding(counts).resume(*restore_totals(tree, self.totals))
        return self


def restore_sparse(tree: Tree, size: int, n_classes: int) -> SparseCounts:
    return SparseCounts(n_classes).restored(restore_entries(tree, size, n_classes), tree)


def restore_entries(tree: Tree, size: int, n_classes: int) -> Entries:
    values = floats(tree, "counts", (None,))
    lengths = wholes(tree, "lengths", (size,), n_classes)
    classes = wholes(tree, "classes", values.shape, n_classes - 1).astype(np.int32)
    starts = np.append(0, lengths.cumsum(dtype=np.intp))
    expect(starts[-1] == len(values) <= MAX_ENTRIES, "lengths are amiss")
    expect(values.min(initial=1) > 0, "a count is not positive")
    rises = np.ones(len(values) + 1, bool)
    np.greater(classes[1:], classes[:-1], out=rises[1:-1])
    rises[starts] = True
    expect(rises.all(), "a count stands twice")
    return Entries(starts, classes, values)
