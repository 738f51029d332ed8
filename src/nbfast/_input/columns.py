"""One column of a table, as numbers or as codes.

A level is one of a column's distinct values. A marker is a value that stands for a missing one,
such as "N/A". A level is plain once it is a built-in string, boolean or number.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._kernels.encode.factorize import all_strings, are_numbers, factorize_items, factorize_objects
from .._kernels.text.messages import LONGEST_MESSAGE
from .._support.typing import Scalar
from ..core._dense import split_mask
from ..core._types import Array, Floats
from .cells import DATES, CellError, as_level, is_missing, plain, shown, wrong_type
from .spelling import MARKERS, Numerals, plain_spelling
from .times import NUMBER, seconds_of, seconds_of_array, time_text


class Numbers(NamedTuple):
    """A column of numbers or booleans."""

    values: Array
    mask: Array | None = None  # the missing values, besides NaN
    measure: str = NUMBER  # with DATE or DURATION, the values are seconds


class Coded(NamedTuple):
    """A column as its distinct values, and a code for each row."""

    codes: Array  # each row's index into `levels`, or -1 for a missing value
    levels: list[Any]  # a level of None is a missing value too
    declared: bool = False  # it had a categorical dtype

    def has_level(self, is_chosen: Sequence[bool] | Array) -> Array:
        """Return for each row whether its level is a chosen one. A row without a level has none."""
        return np.append(np.asarray(is_chosen, bool), False)[self.codes]


Column: TypeAlias = Numbers | Coded


def is_row(value: object) -> bool:
    """Return whether a value is a list, a tuple or a one-dimensional array."""
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)


def as_flat_array(value: Any) -> Array:
    """Return an argument as an array, without looking into the items of a nested list.

    `np.asanyarray` would take for ever on a list that is nested deeply enough.
    """
    if isinstance(value, list | tuple) and not are_numbers(value):
        return np.fromiter(value, object, len(value))
    return np.asanyarray(value)


def factorize(values: Array | Sequence[Any]) -> Coded:
    """Return the values as codes, which are numbered by first appearance.

    The caller may change the codes. The levels are still raw: see `with_plain_levels`.
    """
    codes = np.empty(len(values), np.int32)
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufU" and values.itemsize:
        items = factorize_items(values[:, None].view(np.uint8), codes)
        return Coded(codes, np.frombuffer(b"".join(items), values.dtype).tolist())
    try:
        return Coded(codes, factorize_objects(values, codes))
    except TypeError:  # an unhashable cell, or one that will not be compared
        return Coded(codes, factorize_objects([plain(cell) for cell in values], codes))


def from_objects(cells: Array | Sequence[Any]) -> Column:
    """Return a column of Python objects: as numbers if all are floats or None, or else coded."""
    # A first cell that is a string saves looking at the rest.
    if not isinstance(cells[0], str) and set(map(type, cells)) <= {float, np.float64, type(None)}:
        return Numbers(np.array(cells, np.float64))
    return factorize(cells)


def from_array(array: Array) -> Column:
    """Return a one-dimensional array, which may be masked, as a column."""
    values, mask = split_mask(array)
    if values.dtype.kind in "biuf":
        return Numbers(values, mask)
    if values.dtype.kind in "mM":
        return from_times(values, mask)
    if mask is not None:
        return from_objects(np.where(mask, np.array(None), values.astype(object)))
    if values.dtype.kind in "OUT":
        return from_objects(values)
    raise wrong_type(values[0].item())


def from_times(values: Array, mask: Array | None = None) -> Numbers:
    """Return datetime64 or timedelta64 values as a column of seconds.

    A column without any value measures plain numbers, since pandas gives the dtype datetime64 to
    any column that has only NaT.
    """
    seconds, measure = seconds_of_array(values)
    column = Numbers(seconds, mask, measure)
    return column if is_present(column).any() else Numbers(seconds, mask)


def is_present(column: Numbers) -> Array:
    """Return for each row whether it has a value: one that is neither NaN nor masked."""
    is_number = column.values == column.values
    return is_number if column.mask is None else is_number & ~column.mask


def spelt_out(
    levels: Sequence[Any], strings: Sequence[Scalar], numerals: Numerals | None = None
) -> list[Any]:
    """Return the levels with numbers and booleans as strings, as one file would have them.

    `strings` are the column's other levels, and `numerals` is their index if there is one.
    """
    numerals = numerals or Numerals()
    return [
        level if isinstance(level, str | None) else numerals.spell(level, strings)
        for level in levels
    ]


def rows_by_level(column: Coded, copies: Floats | None) -> Array:
    """Return the number of rows that have each level. Row i counts `copies[i]` times."""
    rows = np.bincount(column.codes.astype(np.intp) + 1, copies, len(column.levels) + 1)[1:]
    rows[[i for i, level in enumerate(column.levels) if level is None]] = 0
    return rows


def sum_by_cell(cells: Array, *amounts: Floats | None) -> tuple[Array, ...]:
    """Return the distinct cells in order, followed by the sum of each amount in each of them.

    `cells` has an integer of 0 or more for each row, such as value * n_classes + class. An amount
    has a number for each row, or is None to count the rows. A cell is left out unless its sum of
    the first amount is positive.
    """
    n_cells = int(cells.max(initial=-1)) + 1
    if n_cells <= 4 * len(cells):  # a dense table is then quicker than a sort
        distinct, indices = np.arange(n_cells, dtype=np.int64), cells
    else:
        distinct, indices = np.unique(cells, return_inverse=True)
    sums = [np.bincount(indices, amount) for amount in amounts]
    kept = np.flatnonzero(sums[0] > 0)
    return distinct[kept], *(by_cell[kept].astype(np.float64) for by_cell in sums)


def with_plain_levels(column: Column) -> Column:
    """Return a column whose raw levels have been converted by `as_level`."""
    if isinstance(column, Numbers) or all_strings(column.levels):
        return column
    try:
        levels = [level if type(level) is str else as_level(level) for level in column.levels]
    except CellError:
        # The level may be a time, or an entry of a dictionary that no row uses. Any other level
        # raises its error again.
        return _with_times(without(column, column.codes < 0))
    return column._replace(levels=levels)


def _with_times(column: Coded) -> Column:
    """Return a column with plain levels, given one whose levels may be dates or durations.

    If it holds only dates or only durations, besides markers, and had no categorical dtype, it
    becomes seconds. Otherwise the times become text.
    """
    times = [None if is_missing(level) else seconds_of(level) for level in column.levels]
    levels = [
        None if time else as_level(level) for time, level in zip(times, column.levels, strict=True)
    ]
    measures = {time[1] for time in times if time}
    others = {plain_spelling(level) for level in levels if level is not None}
    if len(measures) == 1 and others <= MARKERS and not column.declared:
        seconds = np.array([*(time and time[0] for time in times), None], np.float64)
        return Numbers(seconds[column.codes], None, measures.pop())
    levels = [
        time_text(*time) if time else level for time, level in zip(times, levels, strict=True)
    ]
    return column._replace(levels=levels)


def take(column: Column, rows: Array) -> Column:
    """Return some rows of a column."""
    if isinstance(column, Coded):
        return column._replace(codes=column.codes[rows])
    mask = None if column.mask is None else column.mask[rows]
    return Numbers(column.values[rows], mask, column.measure)


def as_coded(column: Column) -> Coded:
    """Return any column as codes. Dates and durations become their text."""
    if isinstance(column, Coded):
        return column
    coded = factorize(column.values)
    if column.mask is not None:
        coded = without(coded, column.mask)
    levels: list[Any] = [as_level(level) for level in coded.levels]
    if column.measure != NUMBER:
        levels = [
            None if seconds is None else time_text(seconds, column.measure) for seconds in levels
        ]
    return Coded(coded.codes, levels)


def without(column: Coded, mask: Array) -> Coded:
    """Return a column in which the masked rows are missing, and unused levels are None."""
    codes = np.where(mask, np.int32(-1), column.codes.astype(np.int32))
    used = np.bincount(codes + 1, minlength=len(column.levels) + 1)[1:]
    levels = [level if n else None for level, n in zip(column.levels, used, strict=True)]
    return Coded(codes, levels, column.declared)


def as_numbers(column: Column) -> Numbers:
    """Return a column as numbers, and refuse one that holds strings or dates."""
    if isinstance(column, Numbers):
        if column.measure != NUMBER:
            raise CellError(DATES)
        return column
    is_string = [isinstance(level, str) for level in column.levels]
    if any(is_string) and (rows := column.has_level(is_string)).any():
        string = first_value(column, rows)
        raise CellError(
            f"holds the string {shown(string)}, but the model needs numbers there; convert it "
            "first, or use NaiveBayes, which reads numbers from strings",
            string,
        )
    numbers = [None if isinstance(level, str) else level for level in column.levels]
    try:
        return Numbers(np.array([*numbers, None], np.float64)[column.codes])
    except OverflowError:
        largest = max(filter(None, numbers), key=abs)
        raise CellError("holds an integer too large for float64; scale it down", largest) from None


def presence_of(cells: Sequence[Any]) -> Numbers:
    """Return a column with 0 for each cell that is present, and NaN for each that is missing."""
    return Numbers(np.where(list(map(is_missing, cells)), np.nan, 0.0))


def check_message(cell: Any) -> None:
    """Raise the error for a cell that the text kernels could not read, unless it is missing.

    Such a cell is either no message, or too long a one.
    """
    if isinstance(cell, str) or (is_row(cell) and all(isinstance(token, str) for token in cell)):
        raise CellError(
            f"holds a message that is too long, {shown(cell)}; the limit is {LONGEST_MESSAGE:,} "
            "characters, and four times as many bytes once it is normalised, so cut it short",
            cell,
        )
    if not is_missing(cell):
        raise CellError(
            f"is a text column, but holds {shown(cell)}; give a string, a list of strings, "
            "or a dict from string to a count from 0 to 1e100",
            cell,
        )


def first_value(column: Column, is_chosen: Array) -> Any:
    """Return the value of the first of the chosen rows."""
    row = int(is_chosen.argmax())
    if isinstance(column, Coded):
        return column.levels[column.codes[row]]
    return column.values[row].item()


def has_values(column: Column | list[Any]) -> Array:
    """Return for each row whether it has a value."""
    if isinstance(column, list):
        return np.array([not is_missing(cell) for cell in column], bool)
    if isinstance(column, Coded):
        is_value = [level is not None and level not in MARKERS for level in column.levels]
        return column.has_level(is_value)
    return is_present(column)
