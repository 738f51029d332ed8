"""The levels of a categorical column: their numbers, their spellings and their counts.

The kernels cannot compare strings or very large integers, so a reader gives those numbers.
"""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from .._input.cells import (
    NUMBERS,
    STRINGS,
    as_known,
    as_level,
    shown,
    value_types_of,
    wrong_value_type,
)
from .._input.coders import EXACT_INTEGERS
from .._input.columns import Column, Numbers, as_coded
from .._input.missing import MissingRule
from .._input.notation import PLAIN_NUMBERS
from .._input.spelling import Numerals, SpellingIndex, SpellingRule, plain_spelling
from .._kernels.encode.factorize import number_levels
from .._kernels.model import Journal
from .._kernels.text.messages import PackedLevels, pack, trim, vocabulary_of
from .._model.counts import (
    Counts,
    TermError,
    dump_strings,
    expect,
    floats,
    restore_counts,
    restore_strings,
)
from .._support.lazy import lazy
from .._support.typing import ClassOrder, Scalar, Tree
from ..core._kernels.common import MISSING, UNSEEN
from ..core._types import Array, Floats

# Fewer strings than this are unpacked when they are loaded, since a dict finds them sooner.
LEAST_PACKED = 1024
_EXACT = SpellingRule()
# The number of a string among levels that are numbers, or the reverse.
_WRONG_TYPE = min(MISSING, UNSEEN) - 1


def as_levels(values: Floats) -> list[Scalar]:
    """Return floats as levels. Whole ones become integers, so that 1.0 is shown and saved as 1."""
    return [int(value) if value.is_integer() else value for value in values.tolist()]


class Levels:
    """Distinct values, numbered in the order in which they came, as a Vocabulary numbers tokens.

    Numbers may come as a sorted `array`, and strings `packed`. They stay so until a list is needed.
    """

    def __init__(
        self,
        values: Iterable[Scalar] = (),
        array: Floats | None = None,
        rule: SpellingRule = _EXACT,
        packed: PackedLevels | None = None,
    ) -> None:
        self._values = list(values)
        self.array = array
        self.rule = rule
        self.packed = packed
        self._numbers: dict[Scalar, int] = {}
        self._spellings = SpellingIndex()
        self.numerals = Numerals()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle packed levels as a list, so that Dask's workers can exchange them."""
        return Levels, (list(self.packed or self._values), self.array, self.rule)

    @property
    def values(self) -> list[Scalar]:
        """The values as a list. Asking for it unpacks them for good."""
        if self.array is not None:
            self._values = as_levels(self.array)
            self.array = None
        if self.packed is not None:
            self._values = list(self.packed)
            self.packed = None
        return self._values

    def __len__(self) -> int:
        return len(self.packed or (self._values if self.array is None else self.array))

    def __getitem__(self, number: int) -> Scalar:
        return self.values[number]

    def numbers(self) -> dict[Scalar, int]:
        """Return each value's number. It is always one dict, which catches up with the list."""
        values = self.values
        for number in range(len(self._numbers), len(values)):
            self._numbers[values[number]] = number
        return self._numbers

    def find_exactly(self, value: Scalar) -> int | None:
        """Return the number of a value, without trying other spellings, or None."""
        numbers = self.numbers()
        return numbers.get(value if value in numbers else as_known(value, numbers))

    def spelt_like(self, value: Scalar) -> list[int]:
        """Return the numbers of the values that have this one's plain spelling."""
        return self._spellings.find(value, self.values, len(self.values))

    def find(self, value: Scalar) -> int | None:
        """Return the number of the value that is the same level under the `rule`, or None."""
        number = self.find_exactly(value)
        if number is None and self.rule.joins and plain_spelling(value) not in self.rule.apart:
            return next(iter(self.spelt_like(value)), None)
        return number

    def add(self, value: Scalar) -> int:
        """Return the number of a value, after adding it if it is new."""
        number = self.find(value)
        if number is None:
            number = len(self._values)
            self._values.append(value)
        return number

    def adopt(self, other: "Levels", count: int) -> Array:
        """Learn another's first `count` values, and return their numbers here.

        Two of them that are spelt differently may get one number.
        """
        return np.array(list(map(self.add, other.values[:count])), np.intp)

    def select(self, numbers: Array) -> "Levels":
        """Return the levels that have these ascending numbers, numbered afresh."""
        if self.packed is not None and len(numbers) == len(self):
            return Levels(rule=self.rule, packed=self.packed)
        return Levels(map(self.values.__getitem__, numbers.tolist()), rule=self.rule)


class Reader(Protocol):
    """An object that turns a column's cells into the numbers that its coder takes."""

    def read(self, column: Column) -> Numbers: ...


def as_number_level(text: str, missing_rule: MissingRule) -> Scalar | None:
    """Return the number that a string spells, None if it is missing, or else the string itself."""
    if re.fullmatch(r"\s*[-+]?[0-9]{16,99}\s*", text):  # which a float would round
        return int(text)
    parsed = missing_rule.parse_one(text, PLAIN_NUMBERS)
    return text if isinstance(parsed, str) else as_level(parsed)


def usual_variants(level: str) -> list[str]:
    """Return the spellings of a level that a request is likely to have."""
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    variants = [case(text) for text in (level, trim(level)) for case in cases]
    if level.isdigit():
        variants.append(level.lstrip("0") or "0")
    return list(dict.fromkeys(variants))


class LevelReader:
    """A reader with a mapping from each level, and each of its other `spellings`, to its number.

    Packed levels are their own mapping, and leave those spellings to `search`.
    """

    def __init__(
        self,
        levels: Sequence[Scalar] | PackedLevels,
        value_types: int,
        missing_rule: MissingRule,
        spellings: Collection[str] = (),
    ) -> None:
        self._levels = levels
        self._value_types = value_types
        self._missing_rule = missing_rule
        self._spellings = sorted(spellings)
        self._numerals = Numerals()
        if isinstance(levels, PackedLevels):
            self.numbers: Any = levels
            return
        self.numbers = dict(zip(levels, itertools.count()))
        for spelling in self._spellings:
            number = None if spelling in self.numbers else self.search(spelling)
            if number is not None and number != UNSEEN:
                self.numbers[spelling] = number

    def extended(self, levels: Sequence[Scalar]) -> "LevelReader":
        """Return a reader that has these further levels after the present ones."""
        value_types = self._value_types | value_types_of(levels)
        return LevelReader(
            [*self._levels, *levels], value_types, self._missing_rule, self._spellings
        )

    @lazy
    def _by_spelling(self) -> dict[str, int]:
        """The level's number for each plain spelling, or UNSEEN if several levels have it."""
        found: dict[str, int] = {}
        for number, plain in enumerate(map(plain_spelling, self._levels)):
            found[plain] = UNSEEN if plain in found else number
        return found

    def _spelt(self, plain: str) -> int | None:
        """Return the number of the level that has this plain spelling.

        The result is UNSEEN if several levels have it, and None if none does.
        """
        if not isinstance(self._levels, PackedLevels):
            return self._by_spelling.get(plain)
        numbers = self._levels.spelt(plain)
        return UNSEEN if len(numbers) > 1 else next(iter(numbers), None)

    def _search_for_number(self, value: Scalar) -> int | None:
        """Return the level that spells a number, or UNSEEN; or None if no level could."""
        levels: Any = self._levels
        number = None
        if self._value_types & STRINGS:
            number = self._spelt(plain_spelling(self._numerals.spell(value, levels)))
        if number is None and (self._value_types != STRINGS or self._numerals.are_among(levels)):
            return UNSEEN
        return number

    def search(self, level: Scalar) -> int | None:
        """Return the level's number, MISSING or UNSEEN for a value that is not in `numbers`.

        None means that it is a string and the levels are numbers, or the reverse.
        """
        plain = plain_spelling(level)
        number = self._spelt(plain)
        if not isinstance(level, str):
            return self._search_for_number(level) if number is None else number
        if number == UNSEEN:  # several levels have this plain spelling, so only padding may differ
            return self.numbers.get(level.strip(), self.numbers.get(trim(level), UNSEEN))
        if number is not None:
            return number
        if plain in self._missing_rule.spellings:
            return MISSING
        if self._value_types != NUMBERS:
            if re.fullmatch("0|[1-9][0-9]{0,99}", plain):  # which may have lost its leading zeros
                number = self._search_for_number(int(plain))
            if number is None:
                return self.numbers.get(as_known(level, self.numbers), UNSEEN)
            return number
        value = as_number_level(level, self._missing_rule)
        if isinstance(value, str):
            return None
        return MISSING if value is None else self.numbers.get(value, UNSEEN)

    def for_export(self, takes_blanks: bool) -> dict[Scalar, int]:
        """Return the spellings that an export is to know, each with its level's number or MISSING.

        They are those of training, also without padding, in the usual letter cases and without
        leading zeros. With `takes_blanks` they include the spellings of a missing value.
        """
        if not self._value_types & STRINGS:
            return {level: number for number, level in enumerate(self._levels)}
        numbers = dict(
            self.numbers if isinstance(self.numbers, dict) else self.extended(()).numbers
        )
        blanks = sorted(self._missing_rule.spellings) if takes_blanks else []
        strings = [level for level in [*numbers, *blanks] if isinstance(level, str)]
        for variant in itertools.chain.from_iterable(map(usual_variants, strings)):
            if variant in self._missing_rule.markers:
                number: int | None = MISSING
            else:
                number = None if variant in numbers else self.search(variant)
            if number not in (None, UNSEEN) and (number != MISSING or takes_blanks):
                numbers[variant] = number
        return numbers

    def read(self, column: Column) -> Numbers:
        """Return each cell's level number. Refuse a string among numbers, and the reverse."""
        coded = as_coded(column)
        of_wrong_type = []

        def search(level: Scalar) -> int:
            number = self.search(level)
            if number is None:
                of_wrong_type.append(level)
            return _WRONG_TYPE if number is None else number

        codes = np.ascontiguousarray(coded.codes, np.int32)
        numbers = number_levels(codes, coded.levels, self.numbers, search)
        # A dictionary may have levels that no row has, and those do no harm.
        if of_wrong_type and _WRONG_TYPE in numbers:
            raise wrong_value_type(coded.levels[codes[(numbers == _WRONG_TYPE).argmax()]])
        return Numbers(numbers)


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
        result = (
            self.copy(tuple(range(self.width))) if self.is_mostly_gone(len(self.keys)) else self
        )
        table_rows = result.keys.adopt(other.keys, other.size)
        change = other.array
        if len(set(table_rows.tolist())) < len(table_rows):  # some of its keys are one level here
            table_rows, inverse = np.unique(table_rows, return_inverse=True)
            change = np.zeros((len(table_rows), other.width))
            np.add.at(change, inverse, other.array)
        try:
            result.add(change, sign, journal, table_rows, len(result.keys))
        except TermError as error:
            raise TermError(f"at {shown(result.keys[error.table_row])} {error}") from None
        return result

    def copy(self, class_order: ClassOrder) -> "KeyedCounts":
        """Return a copy in this order of classes, with only the keys that exist."""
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
        """Return the keys that exist, and their table rows."""
        live = self.live_rows()
        if len(live) == len(self.keys):
            return self.keys.values.copy(), live
        return list(map(self.keys.values.__getitem__, live.tolist())), live

    def in_sorted_order(self) -> tuple[list[Any], Floats]:
        """Return the keys that exist, sorted with numbers before strings, and their counts."""
        keys, table_rows = self.present()
        order = sorted(range(len(keys)), key=lambda i: (isinstance(keys[i], str), keys[i]))
        return [keys[i] for i in order], self.array[table_rows[order]]

    def commonest(self, most: int) -> tuple[Any, ...]:
        """Return at most so many of the commonest keys, sorted. A tie goes to the first."""
        keys, counts = self.in_sorted_order()
        chosen = np.argsort(-counts.sum(axis=1), kind="stable")[:most]
        return tuple(keys[i] for i in sorted(chosen))

    def packed_keys(self) -> PackedLevels | None:
        """Return the keys if they are packed and all exist, and otherwise None."""
        return self.keys.packed if self.live == len(self.keys) else None

    def dump(self) -> Tree:
        """Return what the model file holds.

        Strings are packed, and numbers are a sorted array if doubles hold them.
        """
        if packed := self.packed_keys():
            return {**super().dump(), "keys": dump_strings(*packed.packed())}
        keys, table_rows = self.present()
        types = set(map(type, keys))
        saved: Any = keys
        if types == {str}:
            saved = dump_strings(*pack(keys))
        elif keys and types <= {int, float} and max(map(abs, keys)) < EXACT_INTEGERS:
            values = np.array(keys, np.float64)
            saved = np.sort(values)
            table_rows = table_rows[values.argsort()]
        return {**super().dump(), "counts": self.array[table_rows], "keys": saved}


def restore_keyed(tree: Tree, n_classes: int) -> KeyedCounts:
    """Check and return the counts that `KeyedCounts.dump` saved."""
    keys = _restore_keys(tree)
    counts = restore_counts(tree, len(keys), n_classes)
    return KeyedCounts(keys, counts.array, counts.totals, counts.peak)


def _restore_keys(tree: Tree) -> Levels:
    """Check and return saved keys, which are an array of numbers, packed strings or a list."""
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
