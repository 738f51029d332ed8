"""A text column's counts: of its items, by class, stored by their entries."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from .._input.cells import shown
from .._kernels.count.update import Journal
from .._kernels.text.messages import Vocabulary, vocabulary_of
from .._math.multinomial import Entries
from .._support.typing import ClassOrder, Tree
from ..core._types import Array, Floats
from .errors import TermError, expect
from .sparse import SparseCounts, restore_entries
from .stored import dump_strings, restore_strings


class ItemCounts(SparseCounts):
    """The counts of one type of n-gram.

    Row i belongs to item i of `keys`, which is gone if it has no count.
    """

    __slots__ = ("_are_lent", "keys")
    way_out = "learn fewer messages at a time, and prune the model in between"

    def __init__(self, keys: Vocabulary, width: int) -> None:
        super().__init__(width)
        self.keys, self._are_lent = keys, False

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers: the compiled vocabulary does not pickle."""
        return restore_items, (self.dump(), self.width)

    def present(
        self, class_order: ClassOrder | None = None, table_rows: Array | None = None
    ) -> tuple[Vocabulary, Entries]:
        """The items that exist, of all or among these distinct table rows. They never change."""
        live, counts = self.nonzero(class_order, table_rows).live()
        if table_rows is None and len(live) == len(self.keys):
            self._are_lent = True
            return self.keys, counts
        return self.keys.select(live if table_rows is None else table_rows[live]), counts

    def keys_to_add_to(self) -> Vocabulary:
        """A copy takes their place if `present` has lent them."""
        if self._are_lent:
            self.keys = self.keys.select(np.arange(len(self.keys), dtype=np.intp))
            self._are_lent = False
        return self.keys

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        mostly_gone = len(self.keys) > 2 * self.live + 1024
        result = self.copy(tuple(range(self.width))) if mostly_gone else self
        if sign > 0:
            result.check_size(other.n_entries)
        table_rows = result.keys_to_add_to().adopt(other.keys, other.size)
        try:
            result.add(other.nonzero(), other.width, sign, table_rows, len(result.keys), journal)
        except TermError as error:
            raise TermError(f"at {shown(result.keys[error.table_row])} {error}") from None
        return result

    def add_message(
        self, numbers: Array, amounts: Floats | None, class_id: int, journal: Journal
    ) -> None:
        """Stage one message whose items are among `keys`. Those with `amounts` are distinct."""
        if amounts is None:
            listed = numbers.tolist()
            times = dict.fromkeys(listed, 1) if len(set(listed)) == len(listed) else Counter(listed)
            numbers, amounts = np.array(list(times)), np.array(list(times.values()), np.float64)
        self.add_row(numbers, amounts, class_id, len(self.keys), journal)

    def _like(self, counts: Entries, width: int) -> Self:
        """With only the items that exist."""
        live, counts = counts.live()
        return type(self)(self.keys.select(live), width).holding(counts)

    def pruned(self, min_count: float) -> "ItemCounts":
        keys, counts = self.present(table_rows=np.flatnonzero(self.nonzero().sums() >= min_count))
        result = ItemCounts(keys, self.width).holding(counts)
        result.resume(result.totals, self.peak)
        return result

    def dump(self) -> Tree:
        keys, counts = self.present()
        return {"keys": dump_strings(*keys.packed()), **self._dump_entries(counts)}


def restore_items(tree: Tree, n_classes: int) -> ItemCounts:
    text, sizes = restore_strings(tree["keys"])
    keys = vocabulary_of(text, sizes)
    expect(len(keys) == len(sizes), "a token stands twice")
    counts = restore_entries(tree, len(keys), n_classes)
    expect(tree["lengths"].all(), "a token has no counts")
    return ItemCounts(keys, n_classes).restored(counts, tree)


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
