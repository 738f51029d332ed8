"""How a fitted model reads the rows that it scores, in a batch and one at a time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._kernels.row import IGNORED, LEVEL, NUMBER, TAKES_NUMBERS, TAKES_STRINGS, TEXT
from .._kernels.text import Vocabulary
from .._support.typing import Array, Scalar
from .cells import (
    NO_MARKERS,
    NUMBERS,
    STRINGS,
    CellError,
    Markers,
    is_gap,
    plain,
    shown,
    wrong_sort,
)
from .columns import Column, Numbers, as_coded, as_numbers, first_of_sort
from .dense import Columns, Dense, Matrix
from .frames import library_of
from .numbers import read_numbers
from .schema import Schema
from .sparse import Sparse, is_sparse, read_sparse
from .table import read_table


class RowPlan(NamedTuple):
    """What the compiled scorer needs to read a row."""

    names: tuple[Scalar, ...] | None
    positions: dict[Scalar, int] | None
    roles: bytes | None  # None if every column is a number
    readers: tuple[Any, ...] | None  # a column's dict of levels, or its vocabulary
    string_markers: frozenset[str]
    number_markers: Array
    plain: Any
    numeric: bool  # whether an array of numbers can be read as it is
    whole_row_is_text: bool


class Batch(NamedTuple):
    values: Dense | Sparse
    texts: Sequence[tuple[int, Vocabulary, Sequence[Any]]] = ()


class LevelReader(NamedTuple):
    """Levels that the kernels cannot compare: strings, and integers beyond a double's reach."""

    numbers: dict[Scalar, int]
    sorts: int

    def read(self, column: Column) -> Numbers:
        """Each cell's level's number: -1 if it is unseen."""
        coded = as_coded(column)
        if self.sorts in (STRINGS, NUMBERS):
            stranger = first_of_sort(coded, strings=self.sorts == NUMBERS)
            if stranger is not None:
                raise wrong_sort(stranger)
        found = [None if level is None else self.numbers.get(level, -1) for level in coded.levels]
        return Numbers(np.array([*found, None], np.float64).take(coded.codes))


def as_batch(row: Any, schema: Schema | None, counts: bool, text: bool) -> Any:
    """One row as a batch of one. `text` says that a whole row is a message."""
    if is_sparse(row):
        sparse = read_sparse(row, one_row=True)
        if sparse.n_rows != 1:
            raise ValueError(f"expected one row, but the sparse matrix has {sparse.n_rows}")
        if counts:
            return sparse
        sparse.check_indices()
        return np.bincount(sparse.coordinates()[1], sparse.values, sparse.n_columns)[None]
    if isinstance(row, np.ndarray) and row.ndim == 1 and (len(row) == 1 or not text):
        return row[None]
    if series := library_of(row, "series"):
        tokens = text and len(row) != 1 and not (schema and schema.names)
        return row.to_frame().T if hasattr(row, "iloc") and not tokens else [series.to_list(row)]
    names = None if schema is None else schema.names
    if isinstance(row, tuple) and names and set(names) <= set(getattr(row, "_fields", ())):
        return [dict(zip(row._fields, row, strict=True))]  # type: ignore[attr-defined]
    if isinstance(row, np.ndarray) and row.ndim == 2 and len(row) == 1:
        return row
    if library_of(row, "frames") and len(row) == 1:
        return row
    if isinstance(row, Mapping | list | tuple) or text:
        return [row]
    raise CellError(
        f"the row is {shown(row)}; give a dict, list, tuple, 1-D array or one-row sparse matrix"
    )


class NumberReader:
    """For the stand-ins."""

    markers = NO_MARKERS
    text = False

    def __init__(self, schema: Schema, owner: str, counts: bool) -> None:
        self.schema, self.owner, self.counts = schema, owner, counts

    def read(self, X: Any) -> Batch:
        return Batch(read_numbers(X, self.schema, self.owner, self.counts)[0])

    def row_plan(self) -> RowPlan:
        names = self.schema.names
        positions = None if names is None else self.schema.positions
        empty = NO_MARKERS.numbers
        return RowPlan(names, positions, None, None, frozenset(), empty, plain, True, False)


class TableReader:
    """For NaiveBayes. A column that is not in `used` adds nothing, whatever it holds."""

    counts = False

    def __init__(
        self,
        schema: Schema,
        owner: str,
        used: Mapping[int, LevelReader | Vocabulary | None],
        ignored: frozenset[int],
        markers: Markers,
        text: bool,
    ) -> None:
        self.schema, self.owner, self.markers, self.text = schema, owner, markers, text
        self.used, self._ignored = used, ignored
        self._numeric = set(map(type, used.values())) <= {type(None)}

    def read(self, X: Any) -> Batch:
        table = read_table(X, self.owner, self.text)
        places = self.schema.match(table, self.owner, self._ignored)
        self.schema.check_shared(table.dicts or ())
        if places is None and table.matrix is not None and self._numeric:
            return Batch(Matrix(table.matrix, self.markers))
        columns: list[Numbers | None] = [None] * self.schema.size
        texts = []
        for j, how in self.used.items():
            i = j if places is None else places.get(j)
            if isinstance(how, Vocabulary):
                cells = [None] * table.n_rows if i is None else table.messages(i, self.markers)
                texts.append((j, how, cells))
            elif i is not None:
                try:
                    column = table.column(i, self.markers)
                    columns[j] = as_numbers(column) if how is None else how.read(column)
                except CellError as error:
                    raise error.named(self.schema.keys[j]) from None
        return Batch(Columns(columns, table.n_rows), texts)

    def cells(self, X: Any) -> dict[int, Any]:
        """The first row as it was given, with None for a gap, but for ignored columns."""
        table = read_table(X, self.owner, self.text)
        places = self.schema.match(table, self.owner, self._ignored)
        found = {}
        for j in range(self.schema.size):
            i = j if places is None else places.get(j)
            if j not in self._ignored:
                cell = None if i is None else table.messages(i, self.markers)[0]
                found[j] = None if is_gap(cell) else cell
        return found

    def row_plan(self) -> RowPlan:
        roles = bytearray([IGNORED]) * self.schema.size
        readers: list[Any] = [None] * self.schema.size
        for j, how in self.used.items():
            if isinstance(how, LevelReader):
                strings, numbers = how.sorts != NUMBERS, how.sorts != STRINGS
                roles[j] = LEVEL | TAKES_STRINGS * strings | TAKES_NUMBERS * numbers
                readers[j] = how.numbers
                if not how.numbers.keys().isdisjoint(self.markers.all):  # set after it was learnt
                    readers[j] = {x: n for x, n in how.numbers.items() if x not in self.markers.all}
            else:
                roles[j], readers[j] = NUMBER if how is None else TEXT, how
        return RowPlan(
            self.schema.names,
            None,
            bytes(roles),
            tuple(readers),
            self.markers.strings,
            self.markers.numbers,
            plain,
            self._numeric,
            self.text,
        )
