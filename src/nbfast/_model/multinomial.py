"""Counts of which only those that are not zero are stored, and the multinomial over them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.count.update import ROUNDING, Journal, SparseCore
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
from .formulas import PseudoCount, chance_information, log_laplace, log_of

# A multinomial over many items, from counts that are stored by their entries.

ONLY_ENTRIES = "this model keeps only the counts that are not zero, so ask it for scores instead"


class Entries(NamedTuple):
    """A sparse table of counts.

    Items by classes, without the zeros. Item i has those from starts[i] to starts[i + 1].
    """

    starts: Array
    classes: Array
    values: Floats

    @classmethod
    def zeros(cls, size: int) -> "Entries":
        return cls(np.zeros(size + 1, np.intp), np.empty(0, np.int32), np.empty(0))

    @classmethod
    def of(cls, table: Floats) -> "Entries":
        items, classes = table.nonzero()
        starts = items.searchsorted(np.arange(len(table) + 1))
        return cls(starts, classes.astype(np.int32), table[items, classes])

    @classmethod
    def joined(cls, parts: "Sequence[Entries]") -> "Entries":
        """Their items, one part's after another's."""
        starts, classes, values = zip(cls.zeros(0), *parts, strict=True)
        ends = np.cumsum(list(map(len, values)))
        shifted = [own[1:] + end for own, end in zip(starts[1:], ends, strict=False)]
        return cls(*map(np.concatenate, ([starts[0], *shifted], classes, values)))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def items(self) -> Array:
        """Each entry's item."""
        return np.repeat(np.arange(self.size), np.diff(self.starts))

    def sums(self) -> Array:
        """By item."""
        return np.bincount(self.items(), self.values, self.size)

    def take(self, items: Array) -> "Entries":
        lengths = self.starts[items + 1] - self.starts[items]
        starts = np.append(0, lengths.cumsum())
        chosen = np.arange(starts[-1]) + np.repeat(self.starts[items] - starts[:-1], lengths)
        return Entries(starts, self.classes[chosen], self.values[chosen])

    def in_order(self) -> "Entries":
        """With each item's entries in the order of their classes."""
        order = np.lexsort((self.classes, self.items()))
        return Entries(self.starts, self.classes[order], self.values[order])

    def split(self, size: int) -> "list[Entries]":
        """In parts of so many items, which share its memory."""
        bounds = (self.starts[first : first + size + 1] for first in range(0, self.size, size))
        return [
            Entries(own - own[0], self.classes[own[0] : own[-1]], self.values[own[0] : own[-1]])
            for own in bounds
        ]

    def live(self) -> "tuple[Array, Entries]":
        """The items that have entries, and a table of those alone."""
        items = np.flatnonzero(self.starts[1:] != self.starts[:-1])
        if len(items) == self.size:
            return items, self
        return items, self._replace(starts=np.append(self.starts[items], len(self.values)))

    def spread(self, items: Array, size: int) -> "Entries":
        """The reverse of `live`."""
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
    def of(cls, counts: Entries, totals: Floats, alpha: Any, n_columns: int) -> "SparseTable":
        """From the counts of any of `n_columns`, whose values may be overwritten.

        `alpha` is a number, or else the counts are of all the columns, and it has one for each.
        """
        denominators = totals + (alpha.sum() if np.ndim(alpha) else alpha * n_columns)
        by_class = -np.log(np.where(denominators > 0, denominators, n_columns))  # 0 / 0
        by_column = log_of(alpha) + np.zeros(counts.size)
        if np.ndim(alpha) == 0 and alpha > 0:
            gains = log_gains(counts.values, counts.classes, np.full(len(totals), alpha), 1.0)
        else:
            counts, items = counts.in_order(), counts.items()
            gains = np.log(counts.values + np.broadcast_to(alpha, counts.size)[items])
            gains -= np.where(np.isinf(by_column), 0, by_column)[items]
        without_entry = np.where(denominators > 0, -np.inf, 0)
        return cls(counts._replace(values=gains), by_class, by_column, without_entry)

    def dense(self, columns: Array | None = None, classes: Any = slice(None)) -> Floats:
        """Some columns, or all, by some classes."""
        gains = self.gains if columns is None else self.gains.take(columns)
        by_column = self.by_column if columns is None else self.by_column[columns]
        chosen = np.arange(len(self.by_class))[classes]
        check_size(gains.size, len(chosen), f"{gains.size:,} columns", ONLY_ENTRIES)
        distinct, places = np.unique(chosen, return_inverse=True)
        place_of = np.full(len(self.by_class), -1)
        place_of[distinct] = np.arange(len(distinct))
        is_chosen, is_unsmoothed = (place_of >= 0)[gains.classes], np.isinf(by_column)
        table = np.zeros((gains.size, len(distinct)))
        table[is_unsmoothed] = self.without_entry[distinct]
        table[gains.items()[is_chosen], place_of[gains.classes[is_chosen]]] = gains.values[
            is_chosen
        ]
        table += self.by_class[distinct]
        table += np.where(is_unsmoothed, 0, by_column)[:, None]
        return table if np.array_equal(distinct, chosen) else table[:, places]


def log_conditional(
    counts: Entries, totals: Floats, levels: int, alpha: PseudoCount | None, weight: float
) -> tuple[Entries, Floats]:
    """weight * log P(item | class), as entries to add to a base, which is that of a count of 0.

    Where the base is -inf, the entries stand in its place. Under Laplace `counts` may be any of the
    `levels` items. An `alpha` of None means Good-Turing, which needs them all.
    The values of `counts` may be overwritten.
    """
    if not (weight and levels):
        return counts._replace(values=np.zeros(len(counts.values))), np.zeros(len(totals))
    if alpha is None:
        return _good_turing(counts, len(totals), weight)
    base = laplace(np.zeros((1, len(totals))), totals, levels, alpha, weight)[0]
    if not isinstance(alpha, float):
        values = log_gains(counts.values, counts.classes, alpha, weight)
    elif alpha:
        values = log_gains(counts.values, counts.classes, np.full(len(totals), alpha), weight)
    else:
        values = laplace(counts.values[None], totals[counts.classes], levels, 0, weight)
    return counts._replace(values=values.ravel()), base


def _good_turing(counts: Entries, n_classes: int, weight: float) -> tuple[Entries, Floats]:
    values, base = np.empty(len(counts.values)), np.empty(n_classes)
    order, ends = counts.classes.argsort(), np.bincount(counts.classes, None, n_classes).cumsum()
    for k, own in enumerate(np.split(order, ends[:-1])):
        column = np.append(counts.values[own], np.zeros(counts.size - len(own)))
        logs = weight * np.log(simple_good_turing(column))
        values[own], base[k] = logs[: len(own)] - logs[-1], logs[-1]
    return counts._replace(values=values), base


def mutual_information(counts: Entries) -> float:
    """Return that of an item with the class, in nats, beyond what chance would give."""
    if not len(counts.values):
        return 0.0
    by_class, total = np.bincount(counts.classes, counts.values), counts.values.sum()
    logs = np.log(counts.values) - np.log(counts.sums()[counts.items()])
    logs -= np.log(by_class[counts.classes]) - np.log(total)
    chance = chance_information(counts.sums(), by_class.astype(np.float64))
    return max(0.0, float(counts.values / total @ logs) - chance)


def left_out(
    counts: Entries,
    totals: Floats,
    alpha: PseudoCount,
    messages: tuple[Array, Array, Floats | None],
    taken: Entries,
) -> tuple[Floats, Floats]:
    """log P(message | class) by message and class, each with its `taken` out of the counts.

    An item that only that message has is unseen. The second result is how many items are known.
    `messages` is one n-gram type, as the tokeniser gives it. This needs SciPy, as fitting weights
    does.
    """
    from scipy.sparse import csr_array

    starts, numbers, amounts = messages
    n_rows, shape = taken.size, (counts.size, len(totals))
    if not len(numbers):
        return np.zeros((n_rows, len(totals))), np.zeros(n_rows)
    given = np.ones(len(numbers)) if amounts is None else amounts
    X = csr_array((given, numbers, starts), (n_rows, counts.size), copy=True)
    X.sum_duplicates()
    rows, by_item = np.repeat(np.arange(n_rows), np.diff(X.indptr)), counts.sums()
    is_kept = by_item[X.indices] - X.data * taken.sums()[rows] > ROUNDING * by_item[X.indices]
    table = csr_array((counts.values, counts.classes, counts.starts), shape, copy=True)
    table.sort_indices()
    # A message's items stand once more for each further class that it is taken from.
    taken_rows, n_taken = taken.items(), len(taken.values)
    places = Entries(X.indptr, np.arange(len(rows)), X.data).take(taken_rows)
    owners, is_own_kept = places.items(), is_kept[places.classes]
    classes, removed = taken.classes[owners], places.values * taken.values[owners]
    own = np.maximum(np.ravel(table[X.indices[places.classes], classes]) - removed, 0)

    # Each count enters by how far its log lies above that of a count of 0.
    alphas = np.full(len(totals), alpha)
    table.data = np.log(table.data + alphas[table.indices]) - np.log(alphas)[table.indices]
    kept = X.data * is_kept
    logs = (csr_array((kept, X.indices, X.indptr), X.shape) @ table).toarray()
    gains = np.log(own + alphas[classes]) - np.log(alphas)[classes]
    logs[taken_rows, taken.classes] = np.bincount(
        owners, places.values * is_own_kept * gains, n_taken
    )

    left = np.tile(totals, (n_rows, 1))
    left[taken_rows, taken.classes] -= np.bincount(owners, removed, n_taken)
    levels = np.maximum(np.count_nonzero(by_item) - np.bincount(rows[~is_kept], None, n_rows), 1)
    known = np.bincount(rows, kept, n_rows).astype(np.float64)
    return logs + known[:, None] * log_laplace(np.zeros(1), left, levels[:, None], alpha), known


# Counts by table row and class, of which only those that are not zero are stored.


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
