"""Errors for the faults that a kernel flags in X.

A kernel does not say which cell was at fault. Finding it is slow, so only an error does that.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._support.typing import Scalar
from ..core._checks import OVERFLOW, TESTS, find_cell
from ..core._dense import Dense
from ..core._kernels.common import (
    HAS_BAD_INDEX,
    HAS_FRACTION,
    HAS_INFINITY,
    HAS_NAN,
    HAS_NEGATIVE,
    HAS_NOT_BINARY,
    HAS_OVERFLOW,
)
from ..core._sparse import Sparse
from ..core._types import Array
from .cells import CellError, is_missing, warn
from .table import Table
from .times import seconds_of, time_text

_MESSAGES = {
    HAS_INFINITY: "Input X contains infinity: {where}; replace it with a finite value",
    HAS_NAN: (
        "Input X contains NaN: {where}. {owner} takes no missing values; "
        "fill them in, or use NaiveBayes, which skips them"
    ),
    HAS_NEGATIVE: (
        "Negative values in data passed to {owner} (input X): {where}; "
        "counts and codes must be 0 or more"
    ),
    HAS_NOT_BINARY: (
        "{owner} with binarize=None takes only 0 and 1, but {where}; set binarize to a threshold"
    ),
}


class Checker(NamedTuple):
    """The faults that one model refuses in X, and the names that its errors use."""

    owner: str  # the name of the model's class
    name_of: Callable[[int], Scalar]  # gives the name of the column at a position
    refused: int  # a union of the kernels' HAS_ flags
    row_numbers: Sequence[int] = range(sys.maxsize)  # in X, if the data is only some of its rows

    def _locate(self, data: Dense | Sparse, flag: int, sources: Array | None) -> CellError:
        """Return an error that only says where the first cell with this fault is."""
        cell = find_cell(data, TESTS[flag], sources)
        if cell is None:
            return CellError("X changed while it was read")
        row, column, value = cell
        name = self.name_of(column)
        row = int(self.row_numbers[row])
        return CellError(f"column {name!r} holds {value} in row {row}", value.item(), name, row)

    def check(self, flags: int, data: Dense | Sparse, sources: Array | None = None) -> None:
        """Raise the error, or give the warning, for the flags that a kernel returned for `data`.

        `sources` are the columns that the kernel read, if it did not read all.
        """
        if not flags & (self.refused | HAS_BAD_INDEX | HAS_OVERFLOW | HAS_FRACTION):
            return
        if isinstance(data, Sparse):
            data.check_indices()
        if flags & HAS_BAD_INDEX:
            raise ValueError("the sparse matrix X changed while it was read")
        for flag, message in _MESSAGES.items():
            if flags & self.refused & flag:
                where = self._locate(data, flag, sources)
                where.args = (message.format(owner=self.owner, where=where),)
                raise where
        if flags & HAS_OVERFLOW:
            raise ValueError(OVERFLOW)
        where = self._locate(data, HAS_FRACTION, sources)
        warn(
            f"{self.owner} truncates fractional codes: {where}. "
            "NaiveBayes takes floats as levels, or bins them"
        )


def _holds(cell: Any, value: Any) -> bool:
    """Return whether a cell has an error's value. None matches any cell that is not missing."""
    if value is None or cell is value or is_missing(cell):
        return not is_missing(cell)
    if isinstance(value, str) and (time := seconds_of(cell)):  # which was read as its text
        return time_text(*time) == value
    same = cell == value  # an array, if the cell is one
    return same is True or same is np.True_


def set_row(error: CellError, table: Table, position: int | None) -> None:
    """Give an error the first row of the table that has its value, if there is one.

    `position` is that of the error's column among the model's columns.
    """
    names: Sequence[Any] = table.names or ()
    index: Any = error.column if position is None else position
    if error.column in names:
        index = names.index(error.column)
    if type(index) is not int:
        return
    cells = list(table.cells(index))  # which raises if the column as a whole cannot be read
    for row, cell in enumerate(cells):
        if _holds(cell, error.value):
            error.row = row
            error.value = cell
            error.args = (f"{error} (row {row})",)
            return
