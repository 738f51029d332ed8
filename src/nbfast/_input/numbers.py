"""X for the stand-ins, which take numbers only."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._support.loaded import loaded
from .cells import CellError, in_column, shown, warn
from .columns import Numbers, as_numbers, from_objects, with_plain_levels
from .dense import Columns, Dense, Matrix
from .schema import Schema
from .sparse import Sparse, is_sparse, read_sparse
from .table import Table, check_shape, read_table


def _from_dicts(rows: Sequence[Mapping[Any, Any]], schema: Schema) -> Sparse:
    """Dicts from column to count, each row in the order of the columns."""
    starts, columns, cells = [0], [], []
    for row in rows:
        entries = {}
        for key, cell in row.items():
            j = schema.position(key)
            if j is not None:
                entries[j] = cell
            elif not schema.named:
                raise ValueError(
                    f"a row has the key {shown(key)}, but the columns are 0 to {schema.size - 1}"
                )
        for j in sorted(entries):
            columns.append(j)
            cells.append(entries[j])
        starts.append(len(cells))

    def read(cells: list[Any]) -> Any:
        return as_numbers(with_plain_levels(from_objects(cells))).values if cells else np.empty(0)

    try:
        values = read(cells)
    except CellError:
        for j, cell in zip(columns, cells, strict=True):
            try:
                read([cell])
            except CellError as error:
                raise in_column(error, schema.name(j)) from None
        raise
    return Sparse(
        np.array(starts, np.int64), np.array(columns, np.int64), values, len(rows), schema.size
    )


def _as_array(rows: Sequence[Any]) -> Any:
    """Nested lists of numbers as an array; any others as they are, for a closer look."""
    if not rows or isinstance(rows[0], Mapping):
        return rows
    if loaded("numpy.ma", "MaskedArray") in set(map(type, rows)):  # an array would drop the masks
        return rows
    try:
        array = np.asarray(rows)
    except ValueError:
        return rows
    return array if array.dtype.kind in "biufc" else rows


def _schema_of(table: Table, counts: bool) -> Schema:
    check_shape(table.n_rows, table.n_columns)
    names = table.names or ()
    numbers = [name for name in names if type(name) is int and name >= 0]
    if table.dicts is not None and counts and len(numbers) == len(names):
        return Schema(max(numbers) + 1)
    # As in scikit-learn, a frame's default numbering is no naming.
    schema = Schema(table.n_columns, None if names == tuple(range(len(names))) else names)
    return schema.after(table.dicts or ()) if counts else schema


def _from_table(table: Table, schema: Schema, owner: str) -> Dense:
    places = schema.match(table, owner)
    if places is None and table.matrix is not None:
        return Matrix(table.matrix)
    columns: list[Numbers | None] = []
    for j, key in enumerate(schema.keys):
        i = j if places is None else places.get(j)
        try:
            columns.append(None if i is None else as_numbers(table.column(i)))
        except CellError as error:
            raise in_column(error, key) from None
    return Columns(columns, table.n_rows)


def read_numbers(
    X: Any, schema: Schema | None, owner: str, counts: bool, training: bool = False
) -> tuple[Dense | Sparse, Schema]:
    """X in the order of the model's columns, or with a new schema if there is none.

    With `counts`, sparse X stays sparse, and a key that a dict lacks is 0.
    """
    if counts and (isinstance(X, Sparse) or is_sparse(X)):
        sparse = X if isinstance(X, Sparse) else read_sparse(X)
        check_shape(sparse.n_rows, sparse.n_columns)
        schema = schema or Schema(sparse.n_columns)
        schema.check_width(sparse.n_columns, owner)
        return sparse, schema
    table = read_table(_as_array(X) if isinstance(X, list | tuple) else X, owner)
    fresh = schema is None
    schema = schema or _schema_of(table, counts)
    if table.dicts is not None:
        schema.check_shared(table.dicts)
        if counts:
            entries = _from_dicts(table.dicts, schema)
            new = [key for key in table.names or () if training and schema.position(key) is None]
            if new:
                warn(
                    f"{owner}'s columns are fixed, so it does not learn the keys {shown(new)}; "
                    "NaiveBayes(kinds='text') has a vocabulary that grows"
                )
            return entries, schema
    dense = _from_table(table, schema, owner)
    if fresh and dense.dtype.char == "f":
        schema = Schema(schema.size, schema.keys if schema.named else None, single=True)
    return dense, schema
