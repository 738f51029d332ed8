"""One column of a table, as numbers or as codes."""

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
    measure: str = NUMBER  # or they are the seconds of dates or durations


class Coded(NamedTuple):
    """A column as its distinct values, and the number of each row's."""

    codes: Array  # -1 is a missing value
    levels: list[Any]  # so is a level of None
    declared: bool = False  # it had a categorical dtype


Column: TypeAlias = Numbers | Coded


def as_flat_array(value: Any) -> Array:
    """`np.asanyarray`, which would take for ever on a list that is nested deeply enough."""
    if isinstance(value, list | tuple) and not are_numbers(value):
        return np.fromiter(value, object, len(value))
    return np.asanyarray(value)


def factorize(values: Array | Sequence[Any]) -> Coded:
    """Codes by first appearance. The caller owns them, and the levels are still raw."""
    codes = np.empty(len(values), np.int32)
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufU" and values.itemsize:
        items = factorize_items(values[:, None].view(np.uint8), codes)
        return Coded(codes, np.frombuffer(b"".join(items), values.dtype).tolist())
    try:
        return Coded(codes, factorize_objects(values, codes))
    except TypeError:  # an unhashable cell, or one that will not be compared
        return Coded(codes, factorize_objects([plain(cell) for cell in values], codes))


def from_objects(cells: Array | Sequence[Any]) -> Column:
    if not isinstance(cells[0], str):
        types = set(map(type, cells))
        if types <= {float, np.float64, type(None)}:
            return Numbers(np.array(cells, np.float64))
    return factorize(cells)


def from_array(array: Array) -> Column:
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
    """From datetime64 or timedelta64. pandas gives the first to a column that has only NaT."""
    seconds, measure = seconds_of_array(values)
    column = Numbers(seconds, mask, measure)
    return column if is_present(column).any() else Numbers(seconds, mask)


def is_present(column: Numbers) -> Array:
    """For each row, whether it has a value."""
    is_number = column.values == column.values
    return is_number if column.mask is None else is_number & ~column.mask


def spelt_out(
    levels: Sequence[Any], strings: Sequence[Scalar], numerals: Numerals | None = None
) -> list[Any]:
    """Return the levels with numbers and booleans as strings, as one file would have them.

    `strings` are the column's other levels, and `numerals` is their index if there is one.
    """
    numerals = numerals or Numerals()
    return [x if isinstance(x, str | None) else numerals.spell(x, strings) for x in levels]


def rows_by_level(column: Coded, copies: Floats | None) -> Array:
    """The number of rows that have each level, where each row stands for so many `copies`."""
    rows = np.bincount(column.codes.astype(np.intp) + 1, copies, len(column.levels) + 1)[1:]
    rows[[i for i, level in enumerate(column.levels) if level is None]] = 0
    return rows


def with_plain_levels(column: Column) -> Column:
    if isinstance(column, Numbers) or all_strings(column.levels):
        return column
    try:
        return column._replace(levels=[x if type(x) is str else as_level(x) for x in column.levels])
    except CellError:  # which stands only if a row has that level, as a dictionary's need not
        used = without(column, column.codes < 0)
        return _with_times(used)


def _with_times(column: Coded) -> Column:
    """A column of objects that may be dates or durations. Among other values they become text."""
    times = [None if is_missing(level) else seconds_of(level) for level in column.levels]
    levels = [None if time else as_level(x) for time, x in zip(times, column.levels, strict=True)]
    measures = {time[1] for time in times if time}
    others = {plain_spelling(level) for level in levels if level is not None}
    if len(measures) == 1 and others <= MARKERS and not column.declared:
        seconds = np.array([*(time and time[0] for time in times), None], np.float64)
        return Numbers(seconds[column.codes], None, measures.pop())
    texts = (time_text(*time) if time else x for time, x in zip(times, levels, strict=True))
    return column._replace(levels=list(texts))


def take(column: Column, rows: Array) -> Column:
    if isinstance(column, Coded):
        return column._replace(codes=column.codes[rows])
    mask = None if column.mask is None else column.mask[rows]
    return Numbers(column.values[rows], mask, column.measure)


def as_coded(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    coded = factorize(column.values)
    coded = coded if column.mask is None else without(coded, column.mask)
    levels: list[Any] = [as_level(level) for level in coded.levels]
    if column.measure != NUMBER:
        levels = [None if x is None else time_text(x, column.measure) for x in levels]
    return Coded(coded.codes, levels)


def without(column: Coded, mask: Array) -> Coded:
    """With these rows missing, and so the levels that only they had."""
    codes = np.where(mask, np.int32(-1), column.codes.astype(np.int32))
    used = np.bincount(codes + 1, minlength=len(column.levels) + 1)[1:]
    levels = [level if n else None for level, n in zip(column.levels, used, strict=True)]
    return Coded(codes, levels, column.declared)


def first_of_type(column: Coded, strings: bool) -> Any:
    """A string (or a number) that some row holds, or None."""
    if not strings and all_strings(column.levels):
        return None
    found = [
        code
        for code, level in enumerate(column.levels)
        if level is not None and isinstance(level, str) == strings
    ]
    held = column.codes[np.isin(column.codes, found)] if found else column.codes[:0]
    return column.levels[held[0]] if len(held) else None


def as_numbers(column: Column) -> Numbers:
    """For a column that must hold numbers, and no strings or dates."""
    if isinstance(column, Numbers):
        if column.measure != NUMBER:
            raise CellError(DATES)
        return column
    string = first_of_type(column, strings=True)
    if string is not None:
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
    """0 for a cell that is present, and NaN for a missing value."""
    return Numbers(np.where(list(map(is_missing, cells)), np.nan, 0.0))


def check_message(cell: Any) -> None:
    """Called for a cell of a text column that is no message, or is too long."""
    is_tokens = isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim == 1)
    if isinstance(cell, str) or (is_tokens and all(isinstance(token, str) for token in cell)):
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
    return (
        column.levels[column.codes[row]] if isinstance(column, Coded) else column.values[row].item()
    )


def has_values(column: Column | list[Any]) -> Array:
    """Return for each row whether it has a value."""
    if isinstance(column, list):
        return np.array([not is_missing(cell) for cell in column], bool)
    if isinstance(column, Coded):
        is_value = [level is not None and level not in MARKERS for level in column.levels]
        return np.array([*is_value, False])[column.codes]
    return is_present(column)
