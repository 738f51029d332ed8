"""Numbers for levels that the kernels cannot compare: strings, and very large integers."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from .._input.cells import NUMBERS, STRINGS, as_known, wrong_value_type
from .._input.columns import Column, Numbers, as_coded, first_of_type
from .._kernels.common import UNSEEN
from .._kernels.encode.factorize import number_levels
from .._support.typing import Array, Floats, Scalar


def as_levels(values: Floats) -> list[Scalar]:
    """Whole floats become integers, so that 1.0 is shown and saved as 1."""
    return [int(x) if x.is_integer() else x for x in values.tolist()]


class Levels:
    """Distinct values, numbered in the order in which they came; as a Vocabulary is for tokens."""

    def __init__(self, values: Iterable[Scalar] = (), array: Floats | None = None) -> None:
        """Counting gives numbers as a sorted `array`, and they stay one until a list is needed."""
        self._values, self.array = list(values), array
        self._numbers: dict[Scalar, int] = {}

    @property
    def values(self) -> list[Scalar]:
        if self.array is not None:
            self._values, self.array = as_levels(self.array), None
        return self._values

    def __len__(self) -> int:
        return len(self._values if self.array is None else self.array)

    def __getitem__(self, number: int) -> Scalar:
        return self.values[number]

    def _index(self) -> dict[Scalar, int]:
        values, numbers = self.values, self._numbers
        for number in range(len(numbers), len(values)):  # only updates need the dict
            numbers[values[number]] = number
        return numbers

    def find(self, value: Scalar) -> int | None:
        numbers = self._index()
        return numbers.get(value if value in numbers else as_known(value, numbers))

    def add(self, value: Scalar) -> int:
        """The number of a value, which may be new."""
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
        return Levels(map(self.values.__getitem__, numbers.tolist()))


class Reader(Protocol):
    """What turns a column's cells into the numbers that its coder takes."""

    def read(self, column: Column) -> Numbers: ...


class LevelReader:
    """A reader with a dict from level to number, for a column that was fitted on these
    `value_types`.
    """

    def __init__(self, levels: Iterable[Scalar], value_types: int) -> None:
        self.numbers = {level: number for number, level in enumerate(levels)}
        self.takes_strings, self.takes_numbers = value_types != NUMBERS, value_types != STRINGS

    def read(self, column: Column) -> Numbers:
        coded = as_coded(column)
        if self.takes_strings != self.takes_numbers:
            stranger = first_of_type(coded, strings=self.takes_numbers)
            if stranger is not None:
                raise wrong_value_type(stranger)
        numbers = np.empty(len(coded.codes), np.float32 if len(self.numbers) < 1 << 24 else float)
        number_levels(
            coded.codes.astype(np.int32, copy=False),
            coded.levels,
            self.numbers,
            self.search,
            numbers,
        )
        return Numbers(numbers)

    def search(self, level: Scalar) -> int:
        """The number of a level that is not in `numbers` as it is spelt, or UNSEEN."""
        return self.numbers.get(as_known(level, self.numbers), UNSEEN)
