"""Counts of which only those that are not zero are stored, and the multinomial over them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.model import Journal, SparseCore
from .._support.typing import ClassOrder, Tree
from ..core._estimate import simple_good_turing
from ..core._kernels.estimate.parameters import laplace, log_gains
from ..core._limits import MAX_ENTRIES, check_size
from ..core._types import Array, Floats
from .counts import (
    TermError,
    expect,
    floats,
    narrowest,
    never_learnt,
    restore_totals,
    times,
    wholes,
)
from .formulas import PseudoCount, chance_information, log_of

ONLY_ENTRIES = "this model keeps only the counts that are not zero, so ask it for scores instead"


class Entries(NamedTuple):
    """A sparse table of counts, items by classes, laid out as a CSR matrix is.

    Item i has the `classes` and `values` from starts[i] to starts[i + 1].
    """

    starts: Array
    classes: Array
    values: Floats

    @classmethod
    def zeros(cls, size: int) -> "Entries":
        """Return a table of `size` items without entries."""
        return cls(np.zeros(size + 1, np.intp), np.empty(0, np.int32), np.empty(0))

    @classmethod
    def of(cls, table: Floats) -> "Entries":
        """Return the entries of a dense table."""
        items, classes = table.nonzero()
        starts = items.searchsorted(np.arange(len(table) + 1))
        return cls(starts, classes.astype(np.int32), table[items, classes])

    @classmethod
    def joined(cls, parts: "Sequence[Entries]") -> "Entries":
        """Return one table with the items of all the parts, one part's after another's."""
        starts, classes, values = zip(cls.zeros(0), *parts, strict=True)
        ends = np.cumsum(list(map(len, values)))
        shifted = [of_part[1:] + end for of_part, end in zip(starts[1:], ends, strict=False)]
        return cls(*map(np.concatenate, ([starts[0], *shifted], classes, values)))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def items(self) -> Array:
        """Return the item of each entry."""
        return np.repeat(np.arange(self.size), np.diff(self.starts))

    def sums(self) -> Array:
        """Return the sum of each item's values."""
        return np.bincount(self.items(), self.values, self.size)

    def take(self, items: Array) -> "Entries":
        """Return a table of these items, in this order. An item may be taken more than once."""
        lengths = self.starts[items + 1] - self.starts[items]
        starts = np.append(0, lengths.cumsum())
        chosen = np.arange(starts[-1]) + np.repeat(self.starts[items] - starts[:-1], lengths)
        return Entries(starts, self.classes[chosen], self.values[chosen])

    def in_order(self) -> "Entries":
        """Return the table with each item's entries in the order of their classes."""
        order = np.lexsort((self.classes, self.items()))
        return Entries(self.starts, self.classes[order], self.values[order])

    def live(self) -> "tuple[Array, Entries]":
        """Return the items that have entries, and a table of those alone."""
        items = np.flatnonzero(self.starts[1:] != self.starts[:-1])
        if len(items) == self.size:
            return items, self
        return items, self._replace(starts=np.append(self.starts[items], len(self.values)))

    def spread(self, items: Array, size: int) -> "Entries":
        """Return a table of `size` items that has this one's at `items`. It undoes `live`."""
        starts = np.zeros(size + 1, np.intp)
        starts[items + 1] = np.diff(self.starts)
        return self._replace(starts=starts.cumsum())

    def dense(self, n_classes: int) -> Floats:
        table = np.zeros((self.size, n_classes))
        table[self.items(), self.classes] = self.values
        return table


class SparseTable(NamedTuple):
    """log P(column | class), as by_class + by_column + the gain of an entry, where there is one.

    A column whose `by_column` is -inf, as under maximum likelihood, adds 0 in its place, and adds
    `without_entry` to a class that has no entry. Its entries are in the order of their classes.
    """

    gains: Entries
    by_class: Floats
    by_column: Floats
    without_entry: Floats

    @classmethod
    def of(cls, counts: Entries, totals: Floats, alpha: Any) -> "SparseTable":
        """Estimate the table from counts, whose values may be overwritten.

        `alpha` is a number, or has a number for each column.
        """
        n_columns = counts.size
        if np.ndim(alpha) == 0 and alpha > 0:
            gains, base = log_conditional(counts, totals, n_columns, alpha, 1.0)
            return cls(gains, base, np.zeros(counts.size), np.zeros(len(totals)))
        denominators = totals + (alpha.sum() if np.ndim(alpha) else alpha * n_columns)
        # A class with neither counts nor smoothing would give 0 / 0, and is uniform instead.
        by_class = -np.log(np.where(denominators > 0, denominators, n_columns))
        by_column = log_of(alpha) + np.zeros(counts.size)
        counts = counts.in_order()
        items = counts.items()
        logs = np.log(counts.values + np.broadcast_to(alpha, counts.size)[items])
        logs -= np.where(np.isinf(by_column), 0, by_column)[items]
        without_entry = np.where(denominators > 0, -np.inf, 0)
        return cls(counts._replace(values=logs), by_class, by_column, without_entry)

    def dense(self, columns: Array | None = None, classes: Any = slice(None)) -> Floats:
        """Return the logs of some columns, or all, by some classes, as a dense array."""
        gains = self.gains if columns is None else self.gains.take(columns)
        by_column = self.by_column if columns is None else self.by_column[columns]
        chosen = np.arange(len(self.by_class))[classes]
        check_size(gains.size, len(chosen), f"{gains.size:,} columns", ONLY_ENTRIES)
        # Fill the table for the distinct classes, and last put those in the order asked for.
        distinct, order = np.unique(chosen, return_inverse=True)
        index_of = np.full(len(self.by_class), -1)
        index_of[distinct] = np.arange(len(distinct))
        wanted = (index_of >= 0)[gains.classes]
        is_unsmoothed = np.isinf(by_column)
        table = np.zeros((gains.size, len(distinct)))
        table[is_unsmoothed] = self.without_entry[distinct]
        table[gains.items()[wanted], index_of[gains.classes[wanted]]] = gains.values[wanted]
        table += self.by_class[distinct]
        table += np.where(is_unsmoothed, 0, by_column)[:, None]
        return table if np.array_equal(distinct, chosen) else table[:, order]


def log_conditional(
    counts: Entries, totals: Floats, levels: int, alpha: PseudoCount | None, weight: float
) -> tuple[Entries, Floats]:
    """Return weight * log P(item | class), as entries and a base to which they are added.

    The base is, for each class, the log of an item with a count of 0. Where it is -inf, the entries
    stand in its place. Under Laplace, `counts` may be any of the `levels` items. An `alpha` of None
    means Good-Turing, which needs them all. The values of `counts` may be overwritten.
    """
    if not (weight and levels):
        return counts._replace(values=np.zeros(len(counts.values))), np.zeros(len(totals))
    if alpha is None:
        return _good_turing(counts, len(totals), weight)
    base = laplace(np.zeros((1, len(totals))), totals, levels, alpha, weight)[0]
    if not isinstance(alpha, float):  # the m-estimate
        values = log_gains(counts.values, counts.classes, alpha, weight)
    elif alpha:
        values = log_gains(counts.values, counts.classes, np.full(len(totals), alpha), weight)
    else:  # maximum likelihood
        values = laplace(counts.values[None], totals[counts.classes], levels, 0, weight)
    return counts._replace(values=values.ravel()), base


def _good_turing(counts: Entries, n_classes: int, weight: float) -> tuple[Entries, Floats]:
    """Return what `log_conditional` does, by Simple Good-Turing within each class."""
    values = np.empty(len(counts.values))
    base = np.empty(n_classes)
    ends = np.bincount(counts.classes, None, n_classes).cumsum()
    for k, entries in enumerate(np.split(counts.classes.argsort(), ends[:-1])):
        column = np.append(counts.values[entries], np.zeros(counts.size - len(entries)))
        logs = weight * np.log(simple_good_turing(column))
        # The least log is that of a count of 0, if the class has any. If it has none, any log would
        # do, but the rounding must not depend on the order of the items.
        base[k] = logs.min()
        values[entries] = logs[: len(entries)] - base[k]
    return counts._replace(values=values), base


def mutual_information(counts: Entries) -> float:
    """Return the mutual information of item and class, in nats, beyond what chance would give."""
    if not len(counts.values):
        return 0.0
    by_class = np.bincount(counts.classes, counts.values)
    total = counts.values.sum()
    logs = np.log(counts.values) - np.log(counts.sums()[counts.items()])
    logs -= np.log(by_class[counts.classes]) - np.log(total)
    chance = chance_information(counts.sums(), by_class.astype(np.float64))
    return max(0.0, float(counts.values / total @ logs) - chance)


class SparseCounts(SparseCore):
    """A `Statistic` of counts by table row and class, which stores only those that are not zero.

    Each of its `size` table rows has a fixed meaning: a cell or a column.
    """

    __slots__ = ()
    way_out = "learn from fewer rows or classes"  # the advice in the error of `check_size`

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_sparse, (self.dump(), self.size, self.width)

    def holding(self, counts: Entries) -> Self:
        """Fill this statistic, which must be new and empty, with `counts`, and return it."""
        self.fill(*counts)
        return self

    def nonzero(
        self, class_order: ClassOrder | None = None, table_rows: Array | None = None
    ) -> Entries:
        """Return the entries of these table rows, or all. By default the classes are as stored."""
        return Entries(*self.entries(class_order or tuple(range(self.width)), table_rows))

    def has_room(self, extra: int) -> bool:
        """Return whether `extra` more entries would stay within the limit."""
        return self.n_entries + extra <= MAX_ENTRIES

    def check_size(self, extra: int = 0) -> None:
        """Refuse to hold more than MAX_ENTRIES entries, with `extra` more than there are now."""
        if not self.has_room(extra):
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

    def plus(self, other: Any, sign: int, journal: Journal) -> Self:
        table_rows, change = other.nonzero().live()
        self.add(change, other.width, sign, table_rows, other.size, journal)
        return self

    def _like(self, counts: Entries, width: int) -> Self:
        """Return a new statistic of `counts`, whose table rows mean what this one's do."""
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

    def resumed(self, tree: Tree) -> Self:
        """Give this statistic, which has just been filled, a model file's totals, and return it."""
        self.resume(*restore_totals(tree, self.totals))
        return self


def restore_sparse(tree: Tree, size: int, n_classes: int) -> SparseCounts:
    """Check what `SparseCounts.dump` gave, and return the counts."""
    return SparseCounts(n_classes).holding(restore_entries(tree, size, n_classes)).resumed(tree)


def restore_entries(tree: Tree, size: int, n_classes: int) -> Entries:
    """Check the entries that a model file holds of `size` items, and return them."""
    values = floats(tree, "counts", (None,))
    lengths = wholes(tree, "lengths", (size,), n_classes)
    classes = wholes(tree, "classes", values.shape, n_classes - 1).astype(np.int32)
    starts = np.append(0, lengths.cumsum(dtype=np.intp))
    expect(starts[-1] == len(values) <= MAX_ENTRIES, "lengths are amiss")
    expect(values.min(initial=1) > 0, "a count is not positive")
    # Within each item, the classes must rise from one entry to the next.
    rises = np.ones(len(values) + 1, bool)
    np.greater(classes[1:], classes[:-1], out=rises[1:-1])
    rises[starts] = True
    expect(rises.all(), "a count stands twice")
    return Entries(starts, classes, values)
