"""Counts by key, for keys that come and go: a categorical column's levels."""

import contextlib
from typing import Any

import numpy as np

from .._encoding.coders import EXACT_INTEGERS
from .._encoding.levels import Levels
from .._input.cells import as_level, shown
from .._kernels.count.update import Journal
from .._kernels.text.messages import PackedLevels, pack, vocabulary_of
from .._support.typing import ClassOrder, Tree
from ..core._types import Array, Floats
from .counts import Counts, restore_counts
from .errors import TermError, expect
from .stored import dump_strings, floats, restore_strings

LEAST_PACKED = 1024
"""Fewer strings are unpacked when they are loaded, since a dict finds them sooner."""
_LARGE = 512
"""From this many counts on, it is quicker to estimate one value's level than all of them."""


class KeyedCounts(Counts):
    """The counts of a categorical column, by level and class.

    Row i of the counts belongs to key i of `keys`.

    A key without counts does not exist. So keys can be added before an update is committed,
    and need not be removed when one is forgotten.
    """

    __slots__ = ("keys",)

    def __init__(
        self, keys: Levels, array: Floats, totals: Floats | None = None, peak: float = 0.0
    ) -> None:
        super().__init__(array, totals, peak)
        self.keys = keys

    def __reduce__(self) -> tuple[Any, ...]:
        return KeyedCounts, (self.keys, np.array(self.array), self.totals, self.peak)

    def plus(self, other: "KeyedCounts", sign: int, journal: Journal) -> "KeyedCounts":
        mostly_gone = len(self.keys) > 2 * self.live + 1024
        result = self.copy(tuple(range(self.width))) if mostly_gone else self
        table_rows, change = result.keys.adopt(other.keys, other.size), other.array
        if len(set(table_rows.tolist())) < len(table_rows):
            table_rows, places = np.unique(table_rows, return_inverse=True)
            change = np.zeros((len(table_rows), other.width))
            np.add.at(change, places, other.array)
        try:
            result.add(change, sign, journal, table_rows, len(result.keys))
        except TermError as error:
            raise TermError(f"at {shown(result.keys[error.table_row])} {error}") from None
        return result

    def copy(self, class_order: ClassOrder) -> "KeyedCounts":
        """With only the keys that exist."""
        live = self.live_rows()
        counts, totals = self.gather(class_order, live), self.gather_totals(class_order)
        return KeyedCounts(self.keys.select(live), counts, totals, self.peak)

    def scaled(self, factor: float) -> "KeyedCounts":
        counts = super().scaled(factor)
        live = counts.live_rows()
        return KeyedCounts(self.keys.select(live), counts.array[live], None, counts.peak)

    def emptied(self) -> "KeyedCounts":
        return KeyedCounts(Levels(rule=self.keys.rule), np.zeros((0, self.width)))

    def present(self) -> tuple[list[Any], Array]:
        """The keys that exist, and their table rows."""
        live = self.live_rows()
        if len(live) == len(self.keys):
            return self.keys.values.copy(), live
        return list(map(self.keys.values.__getitem__, live.tolist())), live

    def in_sorted_order(self) -> tuple[list[Any], Floats]:
        """The keys that exist, numbers before strings, and their counts."""
        keys, table_rows = self.present()
        order = sorted(range(len(keys)), key=lambda i: (isinstance(keys[i], str), keys[i]))
        return [keys[i] for i in order], self.array[table_rows[order]]

    def commonest(self, most: int) -> tuple[Any, ...]:
        """Return at most so many of the commonest keys, sorted. A tie goes to the first."""
        keys, counts = self.in_sorted_order()
        chosen = np.argsort(-counts.sum(axis=1), kind="stable")[:most]
        return tuple(keys[i] for i in sorted(chosen))

    def is_separable(self, alpha: float | None) -> bool:
        """Whether one table row can be estimated without the others, and that is worth doing."""
        return bool(alpha) and self.live > 1 and self.size * self.width > _LARGE

    def existing(self, table_rows: Array) -> Array:
        """Those of these table rows whose keys exist."""
        table_rows = table_rows[table_rows < self.size]
        return (
            table_rows if self.live == self.size else table_rows[self.array[table_rows].any(axis=1)]
        )

    def packed_keys(self) -> PackedLevels | None:
        """The keys, if they are packed and all exist."""
        return self.keys.packed if self.live == len(self.keys) else None

    def dump(self) -> Tree:
        """Strings are packed, and numbers are a sorted array if doubles hold them."""
        if packed := self.packed_keys():
            return {**super().dump(), "keys": dump_strings(*packed.packed())}
        keys, table_rows = self.present()
        types = set(map(type, keys))
        saved: Any = keys
        if types == {str}:
            saved = dump_strings(*pack(keys))
        elif keys and types <= {int, float} and max(map(abs, keys)) < EXACT_INTEGERS:
            values = np.array(keys, np.float64)
            saved, table_rows = np.sort(values), table_rows[values.argsort()]
        return {**super().dump(), "counts": self.array[table_rows], "keys": saved}


def restore_keyed(tree: Tree, n_classes: int) -> KeyedCounts:
    keys = _restore_keys(tree)
    counts = restore_counts(tree, len(keys), n_classes)
    return KeyedCounts(keys, counts.array, counts.totals, counts.peak)


def _restore_keys(tree: Tree) -> Levels:
    keys = tree["keys"]
    if isinstance(keys, np.ndarray):
        values = floats(tree, "keys", (None,))
        are_exact = (abs(values) < EXACT_INTEGERS).all()
        expect(are_exact and (values[1:] > values[:-1]).all(), "levels are out of order")
        return Levels(array=values)
    if isinstance(keys, dict):
        text, sizes = restore_strings(keys)
        if len(sizes) >= LEAST_PACKED:
            with contextlib.suppress(OverflowError):
                return Levels(packed=PackedLevels(text, sizes))
        keys = list(vocabulary_of(text, sizes))
        expect(len(keys) == len(sizes), "a level stands twice")
    expect(type(keys) is list and len(set(keys)) == len(keys), "a level stands twice")
    expect(all(as_level(key) is not None for key in keys), "a level is missing")
    return Levels(keys)
