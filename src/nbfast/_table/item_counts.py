"""The counts of a text column's items, each of which is one word or one n-gram.

A `Vocabulary` numbers the items, and grows as the model learns. An item's number is its table row:
its row in the table of counts, as opposed to a row of the data.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from .._input.cells import shown
from .._kernels.model import Journal
from .._kernels.text.messages import Vocabulary, vocabulary_of
from .._model.counts import TermError, dump_strings, expect, restore_strings
from .._model.multinomial import Entries, SparseCounts, restore_entries
from .._support.typing import ClassOrder, Tree
from ..core._threads import for_slices
from ..core._types import Array, Floats


class ItemCounts(SparseCounts):
    """The counts of the items of one type of n-gram, by class, stored sparsely.

    Table row i belongs to item i of `keys`. An item whose counts have all been subtracted stays in
    `keys`, but no longer exists for the model. `live` is the number of items that do exist.
    """

    __slots__ = ("_keys_are_shared", "keys")
    # The advice in the error that `check_size` raises.
    way_out = "learn fewer messages at a time, and prune the model in between"

    def __init__(self, keys: Vocabulary, width: int) -> None:
        super().__init__(width)
        self.keys = keys
        self._keys_are_shared = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it for Dask's workers as it is saved, since a vocabulary does not pickle."""
        return restore_items, (self.dump(), self.width)

    def present(
        self, class_order: ClassOrder | None = None, table_rows: Array | None = None
    ) -> tuple[Vocabulary, Entries]:
        """Return the items that exist, and their counts. The vocabulary returned never changes.

        If `table_rows` are given, which must be distinct, only their items are considered.
        """
        live, counts = self.nonzero(class_order, table_rows).live()
        if table_rows is None and len(live) == len(self.keys):
            self._keys_are_shared = True
            return self.keys, counts
        return self.keys.select(live if table_rows is None else table_rows[live]), counts

    def keys_to_add_to(self) -> Vocabulary:
        """Return `keys` for adding to, after copying them if `present` has handed them out."""
        if self._keys_are_shared:
            self.keys = self.keys.select(np.arange(len(self.keys), dtype=np.intp))
            self._keys_are_shared = False
        return self.keys

    def located(self, error: TermError) -> TermError:
        """Return an error about one table row, with words that say which that is."""
        return TermError(f"at {shown(self.keys[error.table_row])} {error}")

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        result = (
            self.copy(tuple(range(self.width))) if self.is_mostly_gone(len(self.keys)) else self
        )
        if sign > 0:
            result.check_size(other.n_entries)
        table_rows = result.keys_to_add_to().adopt(other.keys, np.arange(other.size, dtype=np.intp))
        try:
            result.add(other.nonzero(), other.width, sign, table_rows, len(result.keys), journal)
        except TermError as error:
            raise result.located(error) from None
        return result

    def _like(self, counts: Entries, width: int) -> Self:
        """Return a statistic that holds these counts, with only the items that exist."""
        live, counts = counts.live()
        return type(self)(self.keys.select(live), width).holding(counts)

    def pruned(self, min_count: float) -> "ItemCounts":
        """Return a copy without the items that were seen under `min_count` times."""
        keys, counts = self.present(table_rows=np.flatnonzero(self.nonzero().sums() >= min_count))
        result = ItemCounts(keys, self.width).holding(counts)
        result.resume(result.totals, self.peak)  # new totals, but the old peak
        return result

    def dump(self) -> Tree:
        keys, counts = self.present()
        return {"keys": dump_strings(*keys.packed()), **self._dump_entries(counts)}


def restore_items(tree: Tree, n_classes: int) -> ItemCounts:
    """Check and return the counts that `ItemCounts.dump` saved."""
    text, sizes = restore_strings(tree["keys"])
    keys = vocabulary_of(text, sizes)
    expect(len(keys) == len(sizes), "a token stands twice")
    counts = restore_entries(tree, len(keys), n_classes)
    expect(tree["lengths"].all(), "a token has no counts")
    return ItemCounts(keys, n_classes).holding(counts).resumed(tree)


class ItemsByType(tuple[ItemCounts, ...]):
    """The counts of all of a column's types of n-gram, as one statistic.

    Its `size` is 0, since it has no table rows with a count for every class.
    """

    size = 0

    @classmethod
    def new(cls, n_types: int, width: int) -> "ItemsByType":
        """Return empty counts for so many types of n-gram, and `width` classes."""
        return cls(ItemCounts(Vocabulary(), width) for _ in range(n_types))

    @property
    def live(self) -> int:
        return sum(of_type.live for of_type in self)

    @property
    def vocabularies(self) -> tuple[Vocabulary, ...]:
        return tuple(of_type.keys for of_type in self)

    def tally(self, found: Iterable[Any], class_ids: Array, weights: Floats) -> None:
        """Count some messages, given each one's class id and weight.

        `found` is what `encode` gave for them: (starts, numbers, amounts) for each type of n-gram.
        Across all calls, the messages must come in the order of their class ids.
        """
        for of_type, (starts, numbers, amounts) in zip(self, found, strict=True):
            of_type.tally(starts, numbers, amounts, class_ids, weights, len(of_type.keys))
            of_type.check_size()

    def continue_tally(self, later: "ItemsByType", threads: int) -> None:
        """Add the counts that `tally` made of the messages that follow those counted here."""

        def add_type(types: slice) -> int:
            ours, theirs = self[types.start], later[types.start]
            ours.check_size(theirs.n_entries)
            table_rows = ours.keys.adopt(theirs.keys, np.arange(theirs.size, dtype=np.intp))
            ours.continue_tally(theirs, table_rows, len(ours.keys))
            return 0

        for_slices(add_type, len(self), 1, threads)

    def gather_totals(self, class_order: ClassOrder) -> Floats:
        """Return zeros, since the counts of items do not say how many rows there were."""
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
        # The model file calls a type of n-gram a family.
        return {"families": [of_type.dump() for of_type in self]}
