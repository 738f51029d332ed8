"""How a fitted model reads the rows that it is given, in a batch and one at a time."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._input.cells import CellError, WrongType, in_column, plain, shown
from .._input.columns import Numbers, as_numbers, presence_of
from .._input.dense import Columns, Dense, Matrix
from .._input.faults import set_row
from .._input.frames import library_of
from .._input.keys import KeyRule
from .._input.schema import Schema
from .._input.sparse import Sparse, is_sparse, read_sparse
from .._input.table import Table, fields_of, read_table
from .._kernels.score.row import RowReader
from .._kernels.text.messages import MessageScorer
from .._support.typing import Scalar
from .gaps import Gaps
from .levels import Reader


class Encoded(NamedTuple):
    """A batch for the scoring kernels: numbers in the order of the model's columns, and text."""

    values: Dense | Sparse
    texts: Sequence[tuple[int, MessageScorer, Sequence[Any]]] = ()


class RowFormat(NamedTuple):
    """What a model's rows look like."""

    schema: Schema
    gaps: Gaps
    ignores: Callable[[Scalar], bool]  # whether a column may be absent, and hold anything
    messages: bool  # a row is one message, so a list is its tokens
    takes_counts: bool  # a sparse row stays sparse, and a key that a dict lacks is 0
    keys: KeyRule

    def row_reader(self) -> RowReader:
        return RowReader(self.schema, self.gaps, plain, self.messages, self.keys)

    def as_batch(self, row: Any) -> Any:
        """One row as a batch of one."""
        if is_sparse(row):
            sparse = read_sparse(row, one_row=True)
            if sparse.n_rows != 1:
                raise ValueError(f"expected one row, but the sparse matrix has {sparse.n_rows}")
            if self.takes_counts:
                return sparse
            sparse.check_indices()
            return sparse.by_rows().dense_rows(slice(0, 1))
        if isinstance(row, np.ndarray) and row.ndim == 1 and (len(row) == 1 or not self.messages):
            return row[None]
        if series := library_of(row, "series"):
            tokens = self.messages and len(row) != 1 and not self.schema.named
            by_name = hasattr(row, "iloc") and not tokens
            return row.to_frame().T if by_name else [series.to_list(row)]
        is_table = (isinstance(row, np.ndarray) and row.ndim == 2) or library_of(row, "frames")
        if is_table and len(row) == 1:
            return row
        if isinstance(row, Mapping | list | tuple) or self.messages or fields_of(row):
            return [row]
        raise WrongType(
            f"the row is {shown(row)}; give a dict, list, tuple, 1-D array or one-row sparse matrix"
        )

    def match(self, X: Any, owner: str) -> tuple[Table, dict[int, int] | None]:
        """X as a table, and where it has the model's columns: see `Schema.match`."""
        table = read_table(X, owner, self.messages, self.schema.position)
        self.keys.check_table(table)
        return table, self.schema.match(table, owner, self.ignores)

    @contextlib.contextmanager
    def locating(self, X: Any) -> Iterator[None]:
        """Give a CellError its row. The checks only see a column's distinct values."""
        try:
            yield
        except CellError as error:
            if error.row is None and error.column is not None:
                with contextlib.suppress(ValueError):
                    table = read_table(X, "", self.messages, self.schema.position)
                    set_row(error, table, self.schema.position(error.column))
            raise


def encode_table(
    X: Any,
    row_format: RowFormat,
    owner: str,
    readers: Mapping[int, Reader | MessageScorer | None],
    reads_arrays: bool,
    needs_whole_rows: bool,
) -> Encoded:
    """X for NaiveBayes. A column that is not in `readers` adds nothing, whatever it holds.

    `reads_arrays` says that all the readers are None, so an array can be read as it is.
    For a model that `needs_whole_rows`, the numbers also say which messages are missing.
    """
    (table, places), gaps = row_format.match(X, owner), row_format.gaps
    if places is None and table.matrix is not None and reads_arrays:
        return Encoded(gaps.clear_matrix(table.matrix))
    columns: list[Numbers | None] = [None] * row_format.schema.size
    texts = []
    for j, reader in readers.items():
        i = j if places is None else places.get(j)
        if isinstance(reader, MessageScorer):
            cells = [None] * table.n_rows if i is None else gaps.clear_cells(table.cells(i))
            texts.append((j, reader, cells))
            columns[j] = presence_of(cells) if needs_whole_rows else None
        elif i is not None:
            try:
                column = table.column(i, gaps.clear_column)
                columns[j] = as_numbers(column) if reader is None else reader.read(column)
            except CellError as error:
                raise in_column(error, row_format.schema.name(j)) from None
    data = Columns(columns, table.n_rows)
    is_one_slice = data.n_rows <= data.step()  # so it is copied once, whoever reads it
    return Encoded(Matrix(data.rows(slice(None))) if is_one_slice else data, texts)
