"""Finds the cell behind a flag. The kernels only flag what they saw, since finding it is slow."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._dense import Dense
from ._kernels.common import HAS_FRACTION, HAS_INFINITY, HAS_NAN, HAS_NEGATIVE, HAS_NOT_BINARY
from ._sparse import Sparse
from ._threads import slices
from ._types import Array

OVERFLOW = "X holds values so large that a row's log-probability overflows; scale them down"
TESTS: dict[int, Callable[[Array], Array]] = {
    HAS_INFINITY: np.isinf,
    HAS_NAN: np.isnan,
    HAS_NEGATIVE: lambda values: values < 0,
    HAS_NOT_BINARY: lambda values: (values != 0) & (values != 1),
    HAS_FRACTION: lambda values: values % 1 > 0,
}


def find_cell(
    data: Dense | Sparse, test: Callable[[Array], Array], columns: Array | None = None
) -> tuple[int, int, Any] | None:
    """Return the row, the column and the value of the first cell that passes a test, if any."""
    if isinstance(data, Sparse):
        rows, columns = data.coordinates()
        for entry in np.flatnonzero(test(data.values)):
            return int(rows[entry]), int(columns[entry]), data.values[entry]
        return None
    columns = np.arange(data.n_columns) if columns is None else columns
    for part in slices(data.n_rows, data.step(256)):
        values = data.rows(part)[:, columns]
        for row, j in np.argwhere(test(values)):
            return part.start + int(row), int(columns[j]), values[row, j]
    return None
