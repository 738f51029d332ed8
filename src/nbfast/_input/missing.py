"""The rule for a missing cell: None, NaN and their like, or one of the user's markers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._support.typing import Scalar
from ..core._types import Array
from .cells import CellError, plain
from .columns import Coded, Column, Numbers
from .matrices import Matrix
from .notation import Notation, Parsed
from .spelling import MARKERS, plain_spelling
from .times import NUMBER


def _rounded(numbers: Iterable[float], dtype: Any) -> list[float]:
    """Return the numbers rounded to a dtype, without those that overflow or underflow to 0."""
    with np.errstate(over="ignore", under="ignore"):
        pairs = [(exact, float(dtype(exact))) for exact in numbers]
    return [rounded for exact, rounded in pairs if abs(rounded) < np.inf and (rounded or not exact)]


class MissingRule:
    """The rule for which cells are missing, given the markers of `missing_values`."""

    def __init__(self, markers: Iterable[Scalar] = ()) -> None:
        given = set(markers)
        numbers = {float(marker) for marker in given if not isinstance(marker, str)}
        # A float32 column holds -999.9 or 1e30 rounded. Markers that may be integers must be exact.
        inexact = (number for number in numbers if number % 1 > 0 or 2.0**64 < abs(number) < 3e38)
        numbers |= {float(np.float32(number)) for number in inexact}
        self.numbers: Array = np.array(sorted(numbers), np.float64)
        self.markers = frozenset(given | numbers)
        # The plain spellings of a missing value: among levels, and among numbers or dates.
        self.spellings = frozenset(map(plain_spelling, ["", *given]))
        self.among_numbers = self.spellings | MARKERS
        self._integers = [
            int(marker)
            for marker in self.markers
            if not isinstance(marker, str) and marker % 1 == 0
        ]
        # In a column of narrow floats, each marker is the nearest that the column can hold.
        self._rounded: dict[type, frozenset[float]] = {
            dtype: frozenset(_rounded(numbers, dtype)) for dtype in (np.float16, np.float32)
        }
        self.only_in_float32 = sorted(self._rounded[np.float32] - numbers)

    def is_marked(self, values: Array) -> Array:
        """Return the mask of the markers in an array of numbers."""
        marked = np.zeros(values.shape, bool)
        if values.dtype.kind in "iu":  # not through floats, which cannot tell huge ones apart
            limits = np.iinfo(values.dtype)
            for whole in self._integers:
                if limits.min <= whole <= limits.max:
                    marked |= values == values.dtype.type(whole)
            return marked
        rounded = self._rounded.get(values.dtype.type)
        for marker in self.numbers if rounded is None else rounded:
            marked |= values == marker
        return marked

    def clear_cell(self, cell: Any) -> Any:
        """Return None for a cell that is missing, and any other cell as it is."""
        try:
            value = plain(cell)
        except CellError:
            return cell
        markers = self._rounded.get(type(cell), self.markers)
        return None if value is None or value in markers else cell

    def clear_cells(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Return the cells with None in place of each marker."""
        if not self.markers:
            return cells
        return [cell if type(cell) is list else self.clear_cell(cell) for cell in cells]

    def clear_column(self, column: Column) -> Column:
        """Return a column in which the markers are missing values."""
        if not self.markers:
            return column
        if isinstance(column, Coded):
            return Coded(column.codes, list(self.clear_cells(column.levels)), column.declared)
        return self.clear_numbers(column)

    def clear_numbers(self, column: Numbers) -> Numbers:
        """Return a column of numbers with its markers masked. Dates and durations have none."""
        if not len(self.numbers) or column.measure != NUMBER:
            return column
        marked = self.is_marked(column.values)
        return Numbers(column.values, marked if column.mask is None else marked | column.mask)

    def parse(self, column: Column, notation: Notation) -> Parsed:
        """Return the numbers and forms of a column whose markers are cleared."""
        parsed = notation.read(column, self.among_numbers)
        if parsed.numbers is column:
            return parsed
        return parsed._replace(numbers=self.clear_numbers(parsed.numbers))

    def parse_one(self, value: Any, notation: Notation) -> float | str | None:
        """Return a value's number or its form, or None if it is missing."""
        parsed = notation.parse(value, self.among_numbers)
        if isinstance(parsed, str):
            return parsed
        is_marker = notation.measure == NUMBER and parsed in self.markers
        return None if is_marker or parsed != parsed else parsed

    def clear_matrix(self, array: Array) -> Matrix:
        """Return an array as a matrix that reads its markers as NaN."""
        return Matrix(array, self.is_marked if len(self.numbers) else None)


NO_MARKERS = MissingRule()
