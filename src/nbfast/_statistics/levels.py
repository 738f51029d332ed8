"""Counts by key, for keys that come and go: a categorical column's levels, and text's tokens."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from .._input.advice import spellings
from .._input.cells import NUMBERS, STRINGS, as_level, shown, sorts_of, wrong_sort
from .._kernels.text import Vocabulary
from .._support.typing import Array, Floats, Scalar, Tree
from .base import Refusal, Statistic, Writes, expect
from .counts import Counts


class Levels:
    """Distinct values, numbered in the order in which they came; as a Vocabulary is for tokens."""

    def __init__(self, values: Iterable[Scalar] = (), array: Floats | None = None) -> None:
        """Counting gives numbers as a sorted `array`, and they stay one until a list is needed."""
        self._values, self.array = list(values), array
        self._numbers: dict[Scalar, int] = {}

    @property
    def values(self) -> list[Scalar]:
        if self.array is not None:
            self._values = [int(x) if x.is_integer() else x for x in self.array.tolist()]
            self.array = None
        return self._values

    def __len__(self) -> int:
        return len(self._values if self.array is None else self.array)

    def __getitem__(self, number: int) -> Scalar:
        return self.values[number]

    def __contains__(self, value: object) -> bool:
        return value in self._index()

    def _index(self) -> dict[Scalar, int]:
        values, numbers = self.values, self._numbers
        for number in range(len(numbers), len(values)):  # only updates need the dict
            numbers[values[number]] = number
        return numbers

    def adopt(self, other: "Levels", count: int) -> Array:
        values, numbers = self.values, self._index()
        for value in other.values[:count]:
            if value not in numbers:
                values.append(value)
                numbers[value] = len(values) - 1
        return np.array([numbers[value] for value in other.values[:count]], np.intp)

    def select(self, numbers: Array) -> "Levels":
        return Levels(map(self.values.__getitem__, numbers.tolist()))


class KeyedCounts(Statistic):
    """Line i of the counts belongs to key i.

    A key without counts does not exist. So keys can be added before an update is committed,
    and need not be removed when one is forgotten.
    """

    __slots__ = ("counts", "keys")
    kind: str

    def __init__(self, keys: Any, counts: Counts) -> None:
        self.keys, self.counts = keys, counts

    def _with(self, keys: Any, counts: Counts) -> Self:
        return type(self)(keys, counts)

    def compact(self) -> Self:
        """A copy that has only the keys that exist."""
        live = self.counts.live_lines()
        return self._with(self.keys.select(live), self.counts.moved(live, slice(None), len(live)))

    def plus(self, other: Any, sign: int, writes: Writes) -> Any:
        base = self.compact() if len(self.keys) > 2 * self.counts.live + 1024 else self
        lines = base.keys.adopt(other.keys, other.counts.size)
        try:
            counts = base.counts.plus(other.counts.array, sign, writes, lines, len(base.keys))
        except Refusal as refusal:
            raise Refusal(f"at {shown(base.keys[refusal.line])} {refusal}") from None
        return base._with(base.keys, counts)

    def with_classes(self, places: Array, n_classes: int) -> Self:
        keys = self.keys.select(np.arange(self.counts.size, dtype=np.intp))
        return self._with(keys, self.counts.with_classes(places, n_classes))

    def emptied(self) -> Any:
        return self._with(type(self.keys)(), Counts.of(np.zeros((0, len(self.counts.totals)))))

    def present(self) -> tuple[list[Any], Floats]:
        """The keys that exist, and their counts."""
        if self.counts.live == self.counts.size and isinstance(self.keys, Levels):
            return self.keys.values[: self.counts.size], self.counts.array
        live = self.counts.live_lines()
        keys = self.keys.values if isinstance(self.keys, Levels) else self.keys
        return list(map(keys.__getitem__, live.tolist())), self.counts.array.take(live, axis=0)

    def ordered(self) -> tuple[Floats, Floats]:
        """The same, sorted, for keys that are numbers."""
        if self.keys.array is not None and self.counts.live == len(self.keys):
            return self.keys.array, self.counts.array
        keys, counts = self.present()
        values = np.array(keys, np.float64)
        order = values.argsort()
        return values[order], counts[order]

    def dump(self) -> Tree:
        keys, counts = self.present()
        return {**self.counts.dump(), "keys": keys, "counts": counts}


def restore_levels(tree: Tree, n_classes: int) -> tuple[Levels, Counts]:
    keys = tree["keys"]
    expect(type(keys) is list and len(set(keys)) == len(keys), "a level stands twice")
    expect(all(as_level(key) is not None for key in keys), "a level is missing")
    return Levels(keys), Counts.restore(tree, len(keys), n_classes)


class LevelCounts(KeyedCounts):
    __slots__ = ("sorts",)
    kind = "categorical"

    def __init__(self, keys: Levels, counts: Counts, sorts: int | None = None) -> None:
        super().__init__(keys, counts)
        self.sorts = sorts_of(self.present()[0]) if sorts is None else sorts

    def _with(self, keys: Levels, counts: Counts) -> Self:
        return type(self)(keys, counts, self.sorts if counts.live else 0)

    def plus(self, other: "LevelCounts", sign: int, writes: Writes) -> "LevelCounts":
        if self.sorts in (STRINGS, NUMBERS) and other.sorts & ~self.sorts:
            levels = other.present()[0]
            stranger = next(x for x in levels if isinstance(x, str) == (self.sorts == NUMBERS))
            raise wrong_sort(stranger)
        result = super().plus(other, sign, writes)
        if sign > 0:
            result.sorts |= other.sorts
        return result

    def near_twins(self, level: Scalar) -> list[str]:
        """Levels here that a new one may be a misspelling of."""
        if not isinstance(level, str) or level in self.keys:
            return []
        return sorted(other for other in spellings(level) if other in self.keys)

    @staticmethod
    def restore(tree: Tree, n_classes: int) -> "LevelCounts":
        return LevelCounts(*restore_levels(tree, n_classes))


class TokenCounts(KeyedCounts):
    __slots__ = ()
    kind = "text"

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers: the compiled vocabulary does not pickle."""
        return TokenCounts._of_tokens, self.present()

    @staticmethod
    def _of_tokens(tokens: list[Any], counts: Floats | Counts) -> "TokenCounts":
        vocabulary = Vocabulary()
        vocabulary.encode([tokens], True, 0, lambda _: expect(False, "a token is not a string"))
        return TokenCounts(
            vocabulary, counts if isinstance(counts, Counts) else Counts.of(np.array(counts))
        )

    @staticmethod
    def restore(tree: Tree, n_classes: int) -> "TokenCounts":
        levels, counts = restore_levels(tree, n_classes)
        return TokenCounts._of_tokens(levels.values, counts)
