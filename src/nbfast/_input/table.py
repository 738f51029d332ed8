"""Any table, behind one interface: arrays, nested lists, lists of dicts, and frames."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from .._support.typing import Array, Scalar
from .advice import about_token_lists
from .cells import CellError, Markers, plain, shown
from .columns import Column, cleaned, from_array, from_objects
from .frames import library_of
from .sparse import is_sparse


class Table:
    """Columns are read when asked for, so one that the model ignores may hold anything."""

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
        self._cells, self._read = cells, read or (lambda i: from_objects(cells(i)))
        self.names = None if names is None else _read_names(names)
        self.matrix = matrix  # all of it, if it is one array of numbers
        self.dicts = dicts

    def column(self, i: int, markers: Markers) -> Column:
        return cleaned(self._read(i), markers)

    def messages(self, i: int, markers: Markers) -> Sequence[Any]:
        cells = self._cells(i)
        if markers.all:
            scalar = str | int | float
            return [None if isinstance(x, scalar) and x in markers.all else x for x in cells]
        return cells


def check_shape(n_rows: int, n_columns: int) -> None:
    for size, what, of in ((n_rows, "sample", "rows"), (n_columns, "feature", "columns")):
        if not size:
            raise ValueError(
                f"X has no {of}: found 0 {what}(s) (shape=({n_rows}, {n_columns})) "
                "while a minimum of 1 is required."
            )


def _read_names(names: Sequence[Any]) -> tuple[Scalar, ...] | None:
    """None for names that are not scalars, such as a MultiIndex's: those go by position."""
    try:
        scalars = [name if type(name) is str else plain(name) for name in names]
    except CellError:
        return None
    if len(set(scalars)) < len(scalars):
        twice = next(name for name in scalars if scalars.count(name) > 1)
        raise ValueError(f"X has duplicate columns named {twice!r}; rename or drop one")
    found = tuple(name for name in scalars if name is not None)
    return found if len(found) == len(scalars) else None


def _one_dimensional(first: Any) -> ValueError:
    return ValueError(
        f"X is one-dimensional, and begins with {shown(first)}. Reshape your data: "
        "X.reshape(-1, 1) is one column and X.reshape(1, -1) is one row. "
        "For a list of messages, use NaiveBayes(kinds='text')"
    )


def _from_dicts(rows: Sequence[Any]) -> Table:
    for i, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise ValueError(f"X holds dicts, but row {i} is {shown(row)}; make every row a dict")
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    if all(isinstance(key, int | np.integer) for key in keys):
        keys.sort()
    table = Table(
        (len(rows), len(keys)), lambda i: [row.get(keys[i]) for row in rows], names=keys, dicts=rows
    )
    if table.names is None:
        raise ValueError("X holds a dict whose keys are not all strings, booleans or numbers")
    return table


def _is_row(row: Any) -> bool:
    return isinstance(row, list | tuple) or (isinstance(row, np.ndarray) and row.ndim == 1)


def _from_list(rows: Sequence[Any], text: bool) -> Table:
    check_shape(len(rows), 1)
    if isinstance(rows[0], Mapping):
        return _from_dicts(rows)
    if text:
        about_token_lists(rows)
        return Table((len(rows), 1), lambda _: rows)
    if not _is_row(rows[0]):
        raise _one_dimensional(rows[0])
    width = len(rows[0])
    for i, row in enumerate(rows):
        if not _is_row(row) or len(row) != width:
            raise ValueError(
                f"X is ragged: row 0 has {width} cells, but row {i} is {shown(row)}; "
                "give every row the same length"
            )
    return Table((len(rows), width), lambda i: [row[i] for row in rows])


def _from_array(X: Array, text: bool) -> Table:
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers")
    names = X.dtype.names
    if names and X.ndim == 1:
        shape = (len(X), len(names))
        return Table(
            shape, lambda i: X[names[i]].tolist(), lambda i: from_array(X[names[i]]), names
        )
    if X.ndim == 1:
        if len(X) and X.dtype.kind != "O" and not text:
            raise _one_dimensional(X[0])
        return _from_list(X.tolist(), text)
    if X.ndim != 2:
        raise ValueError(f"X has {X.ndim} dimensions. Reshape your data to rows by columns")
    if not hasattr(X, "mask"):
        X = np.asarray(X)  # a numpy.matrix would keep two dimensions when indexed
    matrix = X if X.dtype.kind in "biuf" else None
    return Table(X.shape, lambda i: X[:, i].tolist(), lambda i: from_array(X[:, i]), None, matrix)


def read_table(X: Any, owner: str, text: bool = False) -> Table:
    """With `text`, a list or any other one-dimensional X is one column of messages."""
    if isinstance(X, np.ndarray):
        return _from_array(X, text)
    if isinstance(X, list | tuple):
        return _from_list(X, text)
    if frames := library_of(X, "frames"):
        check_shape(*X.shape)
        return Table(
            X.shape,
            lambda i: frames.to_list(frames.pick(X, i)),
            lambda i: frames.read(frames.pick(X, i)),
            frames.names(X),
            frames.matrix(X),
        )
    if series := library_of(X, "series"):
        return _from_list(series.to_list(X), text)
    if is_sparse(X):
        raise TypeError(
            f"Sparse data was passed for X, but {owner} needs dense data; use X.toarray(), "
            "or MultinomialNB, ComplementNB or BernoulliNB, which keep it sparse"
        )
    if hasattr(X, "__array__"):
        return _from_array(np.asarray(X), text)
    if isinstance(X, Sequence) and not isinstance(X, str | bytes):
        return _from_list(list(X), text)
    raise CellError(
        f"X is {shown(X)}, a {type(X).__name__}; give an array, a frame or a list of rows. "
        "Reshape your data as [row] if it is one row, or use predict_one"
    )
