"""Counts by table row and class, of which only those that are not zero are stored."""

from typing import Any, Self

import numpy as np

from .._kernels.count.update import Journal, SparseCore
from .._math.multinomial import Entries
from .._support.limits import MAX_ENTRIES
from .._support.typing import Array, ClassOrder, Floats, Tree
from .counts import restore_totals, times
from .errors import TermError, expect, floats, never_learnt


class SparseCounts(SparseCore):
    """A statistic of `size` table rows, each with a fixed meaning: a cell or a column."""

    __slots__ = ()
    way_out = "learn from fewer rows or classes"  # of having too many counts

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_sparse, (self.dump(), self.size, self.width)

    def holding(self, counts: Entries) -> Self:
        """These counts, which must be new and empty, once they have been filled."""
        journal, table_rows = Journal(), np.arange(counts.size, dtype=np.intp)
        self.stage(*counts, self.width, 1, table_rows, counts.size, journal)
        journal.commit()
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
        table_rows, counts = self.nonzero().live()
        return {"rows": table_rows.astype(np.float64), **self._dump_entries(counts)}

    def _dump_entries(self, counts: Entries) -> Tree:
        order = np.lexsort((counts.classes, counts.items()))
        return {
            "lengths": np.diff(counts.starts).astype(np.float64),
            "classes": counts.classes[order].astype(np.float64),
            "counts": counts.values[order],
            "totals": self.totals,
            "peak": self.peak,
        }

    def restored(self, counts: Entries, tree: Tree) -> Self:
        self.holding(counts).resume(*restore_totals(tree, self.totals))
        return self


def restore_sparse(tree: Tree, size: int, n_classes: int) -> SparseCounts:
    table_rows = floats(tree, "rows", (None,))
    in_order = (np.diff(table_rows) > 0).all()
    expect(in_order and are_among(table_rows, 0, size - 1), "a count's row is not known")
    counts = restore_entries(tree, len(table_rows), n_classes)
    return SparseCounts(n_classes).restored(counts.spread(table_rows.astype(np.intp), size), tree)


def restore_entries(tree: Tree, size: int, n_classes: int) -> Entries:
    """Of table rows that all have counts."""
    values = floats(tree, "counts", (None,))
    lengths, classes = floats(tree, "lengths", (size,)), floats(tree, "classes", values.shape)
    expect(are_among(lengths, 1, n_classes) and lengths.sum() == len(values), "lengths are amiss")
    expect(are_among(classes, 0, n_classes - 1), "a count's class is not known")
    expect((values > 0).all(), "a count is not positive")
    counts = Entries(np.append(0, lengths.cumsum()).astype(np.intp), classes.astype("i4"), values)
    expect((np.diff(counts.items() * float(n_classes) + classes) > 0).all(), "a count stands twice")
    return counts


def are_among(numbers: Floats, low: int, high: int) -> bool:
    """Whether all are whole, and from `low` to `high`."""
    return bool(((numbers >= low) & (numbers <= high) & (numbers % 1 == 0)).all())
