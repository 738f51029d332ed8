"""A dense matrix whose columns lie apart, as a data frame's do."""

from collections.abc import Sequence

import numpy as np

from ..core._dense import Dense, native
from ..core._types import Array, Floats
from .columns import Numbers

_ALL = slice(None)


class Columns(Dense):
    """Separate columns. One that is None is all missing."""

    def __init__(self, columns: Sequence[Numbers | None], n_rows: int) -> None:
        self._columns = columns
        self.n_rows, self.n_columns = n_rows, len(columns)
        dtypes = {
            column.values.dtype if column is not None and column.mask is None else np.dtype(float)
            for column in columns
        }
        self.dtype = np.result_type(*dtypes)

    def _count(self, rows: slice | Array) -> int:
        return len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)

    def _fill(self, j: int, rows: slice | Array, out: Array) -> None:
        column = self._columns[j]
        out[:] = np.nan if column is None else column.values[rows]
        if column is not None and column.mask is not None:
            out[column.mask[rows]] = np.nan

    def rows(self, rows: slice | Array) -> Array:
        out = np.empty((self._count(rows), self.n_columns), self.dtype, order="F")
        for j in range(self.n_columns):
            self._fill(j, rows, out[:, j])
        return native(out)

    def as_they_lie(self, rows: slice) -> tuple[Array, ...]:
        return tuple(
            self.column(j, rows) if x is None or x.mask is not None else native(x.values[rows])
            for j, x in enumerate(self._columns)
        )

    def column(self, j: int, rows: slice | Array = _ALL) -> Floats:
        out = np.empty(self._count(rows))
        self._fill(j, rows, out)
        return out

    def step(self, n_classes: int = 1) -> int:
        return max(256, super().step(n_classes))  # each column of a slice costs a call
