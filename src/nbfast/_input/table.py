"""Any table, behind one interface: arrays, nested lists, lists of dicts, and frames."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._kernels.encode.factorize import all_strings
from .._kernels.text.messages import Utf8Strings
from .._support.lazy import loaded
from .._support.typing import Scalar
from ..core._types import Array
from .cells import WrongType, as_name, shown, warn_about_token_lists
from .columns import Column, from_array, from_objects, is_row, take, with_plain_levels
from .frames import Library, library_of
from .matrices import is_sparse

# The methods by which other libraries' tables become a frame that can be read.
_WAYS_TO_A_FRAME = ("compute", "collect", "to_pandas", "df", "read_all", "to_table", "toPandas")
_ROWS_WITHOUT_FIELDS = {list, tuple, str, dict, np.ndarray, type(None)}
_PositionOf: TypeAlias = Callable[[Any], int | None] | None


class Table:
    """A user's X, in whatever form it came.

    Columns are read when asked for, so one that the model ignores may hold anything. `cells(i)`
    gives column i as Python objects, and `read(i)` gives it as a `Column`, by default from those
    objects.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        cells: Callable[[int], Sequence[Any]],
        read: Callable[[int], Column] | None = None,
        names: Sequence[Any] | None = None,
        matrix: Array | None = None,
        dicts: Sequence[Mapping[Any, Any]] | None = None,
    ) -> None:
        self.n_rows, self.n_columns = shape
        check_shape(self.n_rows, self.n_columns if dicts is None else 1)
        self.cells = cells
        self._read = read or (lambda i: from_objects(cells(i)))
        self.names = None if names is None else _read_names(names)
        self.matrix = matrix  # all of it, if it is one array of numbers
        self.dicts = dicts  # the rows, if they are dicts

    def column(self, i: int, clear: Callable[[Column], Column] = lambda column: column) -> Column:
        """Return column i, with plain levels.

        `clear` first removes the markers of missing values, while the levels still have their
        original types.
        """
        return with_plain_levels(clear(self._read(i)))

    def take(self, rows: Array) -> "Table":
        """Return a table of some of the rows, whose columns have no names."""

        def cells(i: int) -> list[Any]:
            return list(map(self.cells(i).__getitem__, rows.tolist()))

        return Table((len(rows), self.n_columns), cells, lambda i: take(self._read(i), rows))

    def rare_columns(self) -> dict[int, Array]:
        """Return the rows that have each rare column, by the column's position.

        A column is rare if so few rows have it that it pays to read only those.
        """
        return {}


class DictTable(Table):
    """A list of dicts. Its columns are all the keys that any row has."""

    dicts: Sequence[Mapping[Any, Any]]

    def __init__(self, rows: Sequence[Any]) -> None:
        for i, row in enumerate(rows):
            if not isinstance(row, Mapping):
                raise ValueError(
                    f"X holds dicts, but row {i} is {shown(row)}; make every row a dict"
                )
        # The number of rows that have each key.
        self.n_holders = Counter(chain.from_iterable(rows))
        keys = self._keys = list(self.n_holders)
        if all(isinstance(key, int | np.integer) for key in keys):
            keys.sort()
        super().__init__(
            (len(rows), len(keys)),
            lambda i: [row.get(keys[i]) for row in rows],
            names=keys,
            dicts=rows,
        )

    def take(self, rows: Array) -> Table:
        chosen = [self.dicts[i] for i in rows.tolist()]
        keys = self._keys
        return Table((len(rows), self.n_columns), lambda i: [row.get(keys[i]) for row in chosen])

    def rare_columns(self) -> dict[int, Array]:
        # Reading some rows apart has a fixed cost, and a higher one for each row.
        limit = (self.n_rows - 256) // 8
        rows_of: dict[Any, list[int]] = {key: [] for key, n in self.n_holders.items() if n < limit}
        if not rows_of:
            return {}
        for row_number, row in enumerate(self.dicts):
            for key in row:
                if key in rows_of:
                    rows_of[key].append(row_number)
        return {i: np.array(rows_of[key]) for i, key in enumerate(self._keys) if key in rows_of}


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a table without rows or without columns."""
    if not n_rows or not n_columns:
        lacking, unit = ("columns", "feature") if n_rows else ("rows", "sample")
        raise ValueError(
            f"X has no {lacking}: found 0 {unit}(s) (shape=({n_rows}, {n_columns})) "
            "while a minimum of 1 is required."
        )


def _read_names(names: Sequence[Any]) -> tuple[Scalar, ...]:
    """Return the columns' names as scalars, and refuse duplicates."""
    scalars = tuple(name if type(name) is str else as_name(name) for name in names)
    if len(set(scalars)) < len(scalars):
        twice = next(name for name, count in Counter(scalars).items() if count > 1)
        raise ValueError(f"X has duplicate columns named {twice!r}; rename or drop one")
    return scalars


def fields_of(row: Any) -> tuple[Any, ...] | None:
    """Return the field names of a named tuple, a record or a database's row, or else None."""
    if isinstance(row, np.void):
        return row.dtype.names
    if isinstance(row, Mapping | np.ndarray):
        return None
    names = row.keys() if hasattr(type(row), "keys") else getattr(row, "_fields", None)
    if names is None and isinstance(row, tuple):
        names = getattr(row, "__fields__", None)  # as Spark's rows have them
    return None if names is None else tuple(names)


def _from_named_rows(rows: Sequence[Any], names: tuple[Any, ...]) -> Table:
    """Return a table of rows that all have the fields `names`, in any order."""
    aligned = []
    for i, row in enumerate(rows):
        fields = fields_of(row)
        cells = tuple(row)
        if fields != names:
            if fields is None or len(fields) != len(names) or set(fields) != set(names):
                raise ValueError(
                    f"X has rows with the fields {shown(names)}, but row {i} has "
                    f"{shown(fields) if fields else 'none'}; give every row the same, or use dicts"
                )
            cells = tuple(map(dict(zip(fields, cells, strict=True)).get, names))
        aligned.append(cells)
    return Table((len(rows), len(names)), lambda i: [row[i] for row in aligned], names=names)


def _fields_among(rows: Sequence[Any]) -> tuple[Any, ...] | None:
    """Return the field names of the first row that has any, or None."""
    if all_strings(rows) or set(map(type, rows)) <= _ROWS_WITHOUT_FIELDS:
        return None
    return next(filter(None, map(fields_of, rows)), None)


def _one_dimensional(first: Any) -> ValueError:
    """Return the error for an X that has cells, such as `first`, in place of rows."""
    return ValueError(
        f"X is one-dimensional, and begins with {shown(first)}. Reshape your data: "
        "X.reshape(-1, 1) is one column and X.reshape(1, -1) is one row. "
        "For a list of messages, use NaiveBayes(kinds='text')"
    )


def _are_bags(rows: Sequence[Any], position_of: _PositionOf) -> bool:
    """Return whether the dicts among some messages count tokens, and do not name the column."""
    found = False
    for row in rows:
        if not isinstance(row, Mapping):
            continue
        for key, count in row.items():
            if not (isinstance(key, str) and isinstance(count, Real | np.bool_) and count == count):
                return False
            if position_of and position_of(key) is not None:
                return False
            found = True
    return found or not all(isinstance(row, Mapping) for row in rows)


def _from_list(rows: Sequence[Any], text: bool, position_of: _PositionOf) -> Table:
    """Return a list of dicts, of other rows or of messages as a table."""
    check_shape(len(rows), 1)
    if isinstance(rows[0], Mapping) and not (text and _are_bags(rows, position_of)):
        return DictTable(rows)
    if fields := _fields_among(rows):
        return _from_named_rows(rows, fields)
    if text:
        warn_about_token_lists(rows)
        return Table((len(rows), 1), lambda _: rows)
    if not is_row(rows[0]):
        raise _one_dimensional(rows[0])
    width = len(rows[0])
    for i, row in enumerate(rows):
        if not is_row(row) or len(row) != width:
            raise ValueError(
                f"X is ragged: row 0 has {width} cells, but row {i} is {shown(row)}; "
                "give every row the same length"
            )
    return Table((len(rows), width), lambda i: [row[i] for row in rows])


def _as_list(column: Array) -> list[Any]:
    """Return an array's cells. Times stay NumPy's, since `tolist` may turn them into integers."""
    return list(column) if column.dtype.kind in "mM" else column.tolist()


def _from_array(X: Array, text: bool, position_of: _PositionOf) -> Table:
    """Return an array, which may be structured or masked, as a table."""
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers")
    names = X.dtype.names
    if names and X.ndim == 1:
        return Table(
            (len(X), len(names)),
            lambda i: _as_list(X[names[i]]),
            lambda i: from_array(X[names[i]]),
            names,
        )
    if X.ndim == 1:
        if len(X) and X.dtype.kind != "O" and not text:
            raise _one_dimensional(X[0])
        return _from_list(X.tolist(), text, position_of)
    if X.ndim != 2:
        raise ValueError(f"X has {X.ndim} dimensions. Reshape your data to rows by columns")
    if not hasattr(X, "mask"):
        X = np.asarray(X)  # a numpy.matrix would keep two dimensions when indexed
    matrix = X if X.dtype.kind in "biuf" else None
    return Table(X.shape, lambda i: _as_list(X[:, i]), lambda i: from_array(X[:, i]), matrix=matrix)


def _from_frame(frame: Any, library: Library) -> Table:
    """Return a pandas or polars frame, or a pyarrow table, as a table."""
    names = library.names(frame)
    shape = len(frame), len(names)
    check_shape(*shape)
    fetched: list[Any] = []

    def series(i: int) -> Any:
        if not fetched:  # all at once, which costs a third of what one by one does
            fetched.extend(library.columns(frame))
        return fetched[i]

    return Table(
        shape,
        lambda i: library.cells(series(i), names[i]),
        lambda i: library.read(series(i)),
        names,
        library.matrix(frame),
    )


def _refuse_other_frames(X: Any) -> None:
    """Refuse a frame of any other library, which as an array would lose its columns' names."""
    cls = type(X)
    if any(hasattr(cls, name) for name in ("columns", "column_names", "schema")):
        ways = [f", such as X.{way}()" for way in _WAYS_TO_A_FRAME if hasattr(cls, way)]
        way_out = "".join(ways[:1]) + (", or use nbfast.dask" if hasattr(cls, "dask") else "")
        raise WrongType(
            f"X is a {cls.__module__.partition('.')[0]} {cls.__name__}; give a pandas or polars "
            f"frame or a pyarrow table{way_out}"
        )


def has_no_rows(X: Any) -> bool:
    """Return whether X is an empty list, array, frame or series."""
    is_table = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim in (1, 2))
    return bool(is_table or library_of(X, "frames") or library_of(X, "series")) and not len(X)


def read_table(X: Any, owner: str, text: bool = False, position_of: Any = None) -> Table:
    """Return any dense X as a table. Errors call the model `owner`.

    With `text`, a list or any other one-dimensional X is one column of messages. `position_of`
    finds a key among the model's columns, if it has any yet.
    """
    if isinstance(X, Table):
        return X
    if isinstance(X, np.ndarray):
        return _from_array(X, text, position_of)
    if isinstance(X, list | tuple):
        return _from_list(X, text, position_of)
    if frames := library_of(X, "frames"):
        return _from_frame(X, frames)
    if series := library_of(X, "series"):
        cells = series.cells(X, 0)
        if text and isinstance(cells, Utf8Strings):
            return Table((len(cells), 1), lambda _: cells, lambda _: series.read(X))
        return _from_list(cells, text, position_of)
    if is_sparse(X):
        raise TypeError(
            f"Sparse data was passed for X, but {owner} needs dense data; use X.toarray(), "
            "or MultinomialNB, ComplementNB or BernoulliNB, which keep it sparse"
        )
    if isinstance(X, loaded("dask.array", "Array", ())):  # its __array__ would drop a mask
        return _from_array(X.compute(), text, position_of)
    if isinstance(X, loaded("xarray", "DataArray", ())) and X.ndim == 2:
        return read_table(X.to_pandas(), owner, text, position_of)
    _refuse_other_frames(X)
    if hasattr(X, "__array__"):
        return _from_array(np.asarray(X), text, position_of)
    if isinstance(X, Sequence) and not isinstance(X, str | bytes):
        return _from_list(list(X), text, position_of)
    raise WrongType(
        f"X is {shown(X)}, a {type(X).__name__}; give an array, a frame or a list of rows. "
        "Reshape your data as [row] if it is one row, or use predict_one or learn_one"
    )
