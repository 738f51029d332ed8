"""A text column's counts: of its items, by class, stored by their entries."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._input.cells import shown
from .._kernels.count.update import Journal, SparseCore
from .._kernels.text.messages import Vocabulary
from .._math.multinomial import Entries
from .._support.limits import MAX_ENTRIES
from .._support.typing import Array, ClassOrder, Floats, Tree
from .counts import restore_totals, times
from .errors import TermError, expect, floats, never_learnt


class ItemCounts(SparseCore):
    """The counts of one type of n-gram.

    Row i belongs to item i of `keys`, which is gone if it has no count.
    """

    __slots__ = ("keys",)

    def __init__(self, keys: Vocabulary, width: int) -> None:
        super().__init__(width)
        self.keys = keys

    @classmethod
    def of(cls, keys: Vocabulary, counts: Entries, width: int) -> "ItemCounts":
        result, journal = cls(keys, width), Journal()
        result.stage(*counts, width, 1, np.arange(len(keys), dtype=np.intp), len(keys), journal)
        journal.commit()
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers: the compiled vocabulary does not pickle."""
        return restore_items, (self.dump(), self.width)

    def nonzero(
        self, class_order: ClassOrder | None = None, table_rows: Array | None = None
    ) -> Entries:
        """The counts of all the items, or of these. By default the classes are as stored."""
        return Entries(*self.entries(class_order or tuple(range(self.width)), table_rows))

    def check_size(self, extra: int = 0) -> None:
        if self.n_entries + extra > MAX_ENTRIES:
            raise TermError(
                f"would have {self.n_entries + extra:,} counts that are not zero, and the limit is "
                "2**27; learn fewer messages at a time, and prune the model in between"
            )

    def present(
        self, class_order: ClassOrder | None = None, table_rows: Array | None = None
    ) -> tuple[Vocabulary, Entries]:
        """A copy of the items that exist, of all or among these distinct table rows."""
        counts = self.nonzero(class_order, table_rows)
        live = np.flatnonzero(counts.starts[1:] - counts.starts[:-1])
        if len(live) < counts.size:
            counts = counts._replace(starts=np.append(counts.starts[live], len(counts.values)))
        return self.keys.select(live if table_rows is None else table_rows[live]), counts

    def plus(self, other: "ItemCounts", sign: int, journal: Journal) -> "ItemCounts":
        mostly_gone = len(self.keys) > 2 * self.live + 1024
        result = self.copy(tuple(range(self.width))) if mostly_gone else self
        if sign > 0:
            result.check_size(other.n_entries)
        table_rows, change = result.keys.adopt(other.keys, other.size), other.nonzero()
        failed = result.stage(*change, other.width, sign, table_rows, len(result.keys), journal)
        if failed >= 0:
            raise TermError(f"at {shown(result.keys[failed])} {never_learnt()}")
        return result

    def add_message(
        self, numbers: Array, amounts: Floats | None, class_id: int, journal: Journal
    ) -> None:
        """Stage one message whose items are among `keys`. Those with `amounts` are distinct."""
        if amounts is None:
            listed = numbers.tolist()
            times = dict.fromkeys(listed, 1) if len(set(listed)) == len(listed) else Counter(listed)
            numbers, amounts = np.array(list(times)), np.array(list(times.values()), np.float64)
        n = len(amounts)
        self.check_size(n)
        starts, class_ids = np.arange(n + 1, dtype=np.intp), np.array([class_id] * n, np.int32)
        table_rows = numbers.astype(np.intp)
        self.stage(starts, class_ids, amounts, class_id + 1, 1, table_rows, len(self.keys), journal)

    def copy(self, class_order: ClassOrder) -> "ItemCounts":
        result = ItemCounts.of(*self.present(class_order), len(class_order))
        result.resume(self.gather_totals(class_order), self.peak)
        return result

    def scaled(self, factor: float) -> "ItemCounts":
        keys, counts = self.present()
        result = ItemCounts.of(
            keys, counts._replace(values=times(counts.values, factor)), self.width
        )
        result.resume(result.totals, self.peak * factor)
        return result

    def pruned(self, min_count: float) -> "ItemCounts":
        kept = np.flatnonzero(self.nonzero().sums() >= min_count)
        result = ItemCounts.of(*self.present(table_rows=kept), self.width)
        result.resume(result.totals, self.peak)
        return result

    def dump(self) -> Tree:
        keys, counts = self.present()
        order = np.lexsort((counts.classes, counts.items()))
        return {
            "keys": list(map(keys.__getitem__, range(len(keys)))),
            "lengths": np.diff(counts.starts).astype(np.float64),
            "classes": counts.classes[order].astype(np.float64),
            "counts": counts.values[order],
            "totals": self.totals,
            "peak": self.peak,
        }


def restore_items(tree: Tree, n_classes: int) -> ItemCounts:
    expect(type(tree["keys"]) is list, "the tokens are not listed")
    expect(set(map(type, tree["keys"])) <= {str}, "a token is not a string")
    keys, values = Vocabulary(tree["keys"]), floats(tree, "counts", (None,))
    expect(len(keys) == len(tree["keys"]), "a token stands twice")
    lengths, classes = floats(tree, "lengths", (len(keys),)), floats(tree, "classes", values.shape)
    expect(_are_among(lengths, 1, n_classes) and lengths.sum() == len(values), "lengths are amiss")
    expect(_are_among(classes, 0, n_classes - 1), "a count's class is not known")
    expect((values > 0).all(), "a count is not positive")
    counts = Entries(np.append(0, lengths.cumsum()).astype(np.intp), classes.astype("i4"), values)
    expect((np.diff(counts.items() * float(n_classes) + classes) > 0).all(), "a count stands twice")
    result = ItemCounts.of(keys, counts, n_classes)
    result.resume(*restore_totals(tree, result.totals))
    return result


def _are_among(numbers: Floats, low: int, high: int) -> bool:
    return bool(((numbers >= low) & (numbers <= high) & (numbers % 1 == 0)).all())


class ItemsByType(tuple[ItemCounts, ...]):
    """All of a column's items, as one statistic.

    It has no table rows with a count for every class.
    """

    size = 0

    @classmethod
    def new(cls, n_types: int, width: int) -> "ItemsByType":
        return cls(ItemCounts(Vocabulary(), width) for _ in range(n_types))

    @property
    def live(self) -> int:
        return sum(of_type.live for of_type in self)

    @property
    def vocabularies(self) -> tuple[Vocabulary, ...]:
        return tuple(of_type.keys for of_type in self)

    def tally(self, found: Iterable[Any], class_ids: Array, weights: Floats) -> None:
        """Add what `encode` found. See `SparseCore.tally`."""
        for of_type, (starts, numbers, amounts) in zip(self, found, strict=True):
            of_type.tally(starts, numbers, amounts, class_ids, weights, len(of_type.keys))
            of_type.check_size()

    def gather_totals(self, class_order: ClassOrder) -> Floats:
        """Items say nothing of rows."""
        return np.zeros(len(class_order))

    def plus(self, other: "ItemsByType", sign: int, journal: Journal) -> "ItemsByType":
        return ItemsByType(a.plus(b, sign, journal) for a, b in zip(self, other, strict=True))

    def copy(self, class_order: ClassOrder) -> "ItemsByType":
        return ItemsByType(of_type.copy(class_order) for of_type in self)

    def scaled(self, factor: float) -> "ItemsByType":
        return ItemsByType(of_type.scaled(factor) for of_type in self)

    def emptied(self) -> "ItemsByType":
        return ItemsByType.new(len(self), self[0].width)

    def dump(self) -> Tree:
        return {"families": [of_type.dump() for of_type in self]}
