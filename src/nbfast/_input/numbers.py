"""X for the scikit-learn classes, which take numbers only."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._kernels.encode.factorize import are_numbers
from .._support.typing import Scalar
from ..core._dense import Dense, native
from ..core._limits import check_size
from ..core._sparse import Sparse, read_sparse
from .cells import CellError, in_column, shown
from .columns import Numbers, as_numbers, from_objects, with_plain_levels
from .dense import Columns, Matrix
from .frames import is_sparse_frame, sparse_entries
from .schema import KeyRule, Schema
from .sparse import is_sparse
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
            elif not (schema.named or (schema.grows and type(key) is int and key > 0)):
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
    types = set(map(type, rows))  # an array would drop the mask or the names of any other row
    if types == {np.ndarray}:
        is_plain = all(row.dtype.kind in "biufc" for row in rows)
    else:
        is_plain = types <= {list, tuple} and all(map(are_numbers, rows))
    try:
        array = np.asarray(rows) if is_plain else None
    except ValueError:
        return rows
    return array if array is not None and array.dtype.kind in "biufc" else rows


def _schema_of(table: Table, counts: bool) -> Schema:
    check_shape(table.n_rows, table.n_columns)
    names = table.names or ()
    numbers = [name for name in names if type(name) is int and name >= 0]
    if table.dicts is not None and counts and len(numbers) == len(names):
        return Schema(max(numbers) + 1, grows=True)
    # As in scikit-learn, a frame's default numbering is no naming.
    named, grows = names != tuple(range(len(names))), counts and table.dicts is not None
    return Schema(table.n_columns, names if named else None, grows)


def _numbers_of(table: Table, i: int, key: Scalar) -> Numbers:
    try:
        return as_numbers(table.column(i))
    except CellError as error:
        raise in_column(error, key) from None


def _from_table(table: Table, schema: Schema, owner: str) -> Dense:
    places = schema.match(table, owner)
    if places is None and table.matrix is not None:
        return Matrix(table.matrix)
    columns: list[Numbers | None] = []
    for j, key in enumerate(schema.keys):
        i = j if places is None else places.get(j)
        columns.append(None if i is None else _numbers_of(table, i, key))
    return Columns(columns, table.n_rows)


def _from_sparse_frame(frame: Any, table: Table, schema: Schema, owner: str) -> Sparse:
    """As CSC. Some of its columns may be dense."""
    places, parts = schema.match(table, owner), []
    arrays = [series.array for _, series in frame.items()]
    for j, key in enumerate(schema.keys):
        i = j if places is None else places[j]
        if entries := sparse_entries(arrays[i]):
            parts.append(entries)
        else:
            values = Columns([_numbers_of(table, i, key)], table.n_rows).column(0)
            parts.append((values.nonzero()[0], values[values != 0]))
    rows, values = map(np.concatenate, zip(*parts, strict=True))
    starts = np.cumsum([0, *(len(part[0]) for part in parts)], dtype=np.int64)
    return Sparse(starts, rows.astype(np.int64), native(values), table.n_rows, schema.size, True)


def read_numbers(
    X: Any, keys: KeyRule | None, owner: str, counts: bool, training: bool = False
) -> tuple[Dense | Sparse, Schema]:
    """X in the order of the model's columns, or with a new schema if there are no `keys` yet.

    With `counts`, sparse X stays sparse, and a key that a dict lacks is 0.
    """
    schema = keys.schema if keys else None
    if counts and (isinstance(X, Sparse) or is_sparse(X)):
        sparse = X if isinstance(X, Sparse) else read_sparse(X)
        check_shape(sparse.n_rows, sparse.n_columns)
        schema = schema or Schema(sparse.n_columns)
        schema.check_width(sparse.n_columns, owner)
        return sparse, schema
    table = read_table(_as_array(X) if isinstance(X, list | tuple) else X, owner)
    fresh = schema is None
    schema = schema or _schema_of(table, counts)
    if counts and training and schema.grows and table.dicts is not None:
        takes_names = schema.named or all(type(x) is int and x >= 0 for x in table.names or ())
        schema = schema.extended(table.names or ()) if takes_names else schema
        check_size(schema.size, 1, f"{schema.size:,} columns", "use fewer columns")
        schema = schema.after(table.dicts) if schema.named else schema
        return _from_dicts(table.dicts, schema), schema
    if keys:
        keys.check_table(table)
    if counts and table.dicts is not None:
        new = [key for key in table.names or () if training and schema.position(key) is None]
        if new:
            raise ValueError(
                f"{owner} was not fitted on dicts, so its columns are fixed, and it cannot learn "
                f"the keys {shown(new)}; drop them, or fit it on dicts"
            )
        return _from_dicts(table.dicts, schema), schema
    if counts and is_sparse_frame(X):
        return _from_sparse_frame(X, table, schema, owner), schema
    dense = _from_table(table, schema, owner)
    if fresh and dense.dtype.char == "f":
        schema = Schema(schema.size, schema.keys if schema.named else None, is_float32=True)
    return dense, schema
