"""Columns of pandas, polars and pyarrow, recognised without importing those packages."""

import datetime
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._kernels.encode.arrow import ArrowColumn
from .._kernels.text.messages import Utf8Strings
from .._support.lazy import loaded
from ..core._types import Array
from .cells import CellError, in_column, is_missing
from .columns import Coded, Column, Numbers, factorize, from_array, from_objects, from_times

_NOT_UTF_8 = "holds a string that is not valid UTF-8; decode it first"


def _from_arrow(source: Any, to_list: Callable[[], list[Any]]) -> Column:
    """Return a column that is exported through Arrow's C interface.

    Numbers and strings are read in place. A type that the kernel cannot read goes through the
    Python objects that `to_list` gives.
    """
    try:
        column = ArrowColumn(source)
        if column.holds_strings or (column.holds_numbers and column.is_dictionary):
            return Coded(*column.coded(), column.is_dictionary)
    except UnicodeDecodeError:
        raise CellError(_NOT_UTF_8) from None
    except ValueError as error:
        raise CellError(str(error)) from None
    if column.holds_times:
        return from_times(*column.times())
    is_period = not column.holds_numbers and "pandas.period" in str(getattr(source, "type", ""))
    if is_period and not all(map(is_missing, to_list())):
        raise CellError(
            "holds pandas' periods, which Arrow does not describe; convert them to dates"
        )
    if column.is_dictionary:
        return factorize(to_list())._replace(declared=True)
    if not column.holds_numbers:
        return from_objects(to_list())
    values, mask = column.numbers()
    if mask is None:
        return Numbers(values)
    if values.dtype.kind == "f":
        return Numbers(np.where(mask, values.dtype.type(np.nan), values))
    return Numbers(values * ~mask, mask)  # Arrow may hold anything under a null


def _pyarrow_list(array: Any) -> list[Any]:
    """Return the cells of a pyarrow array as Python objects."""
    try:
        array.validate(full=True)  # to_pylist trusts the offsets, and crashes on bad ones
    except (ValueError, IndexError) as error:
        raise CellError(f"is a damaged Arrow array, or is not valid UTF-8: {error}") from None
    cells = array.to_pylist()
    if str(array.type) == "month_day_nano_interval":
        return [None if cell is None else _as_duration(*cell) for cell in cells]
    return cells


def _as_duration(months: int, days: int, nanoseconds: int) -> datetime.timedelta:
    """Return one of Arrow's intervals as a duration. A month has 30 days, as it has in SQL."""
    return datetime.timedelta(30 * months + days, microseconds=nanoseconds // 1000)


def _exportable(array: Any) -> Any:
    """Return a pyarrow array, which may be chunked, in a form that has Arrow's C interface."""
    if hasattr(array, "__arrow_c_stream__") or not hasattr(array, "chunks"):
        return array
    # Before pyarrow 16, a chunked array cannot export itself, so its chunks are joined.
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):  # joined, the dictionaries may outgrow their indices
        array = array.cast(pa.dictionary(pa.int64(), array.type.value_type))
    return pa.concat_arrays(array.chunks)


def _from_pyarrow(array: Any) -> Column:
    """Return a pyarrow array, which may be chunked, as a column."""
    return _from_arrow(_exportable(array), lambda: _pyarrow_list(array))


def _is_arrow_backed(series: Any) -> bool:
    return str(getattr(series.dtype, "storage", "")).startswith("pyarrow")


def _pandas_list(series: Any) -> list[Any]:
    """Return the cells of a pandas series as Python objects."""
    if _is_arrow_backed(series):
        return _pyarrow_list(series.array.__arrow_array__())
    return series.tolist()


def _pandas_arrow(series: Any) -> Any:
    """Return what exports a pandas series through Arrow, or None if Arrow does not hold it."""
    return _exportable(series.array.__arrow_array__()) if _is_arrow_backed(series) else None


def _from_categorical(codes: Array, categories: Any) -> Coded:
    """Return the codes and the categories of a pandas categorical as a column."""
    if len(categories) > len(codes):  # drop the unused ones, so that the cost follows the rows
        used = np.unique(codes[codes >= 0])
        codes = np.where(codes < 0, -1, used.searchsorted(codes)).astype(codes.dtype)
        categories = categories[used]
    return Coded(codes, categories.tolist(), declared=True)


def _from_pandas(series: Any) -> Column:
    """Return a pandas series or index as a column."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(series.values)
    if dtype.name == "category":
        return _from_categorical(series.array.codes, dtype.categories)
    if _is_arrow_backed(series):
        return _from_pyarrow(series.array.__arrow_array__())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):  # a nullable dtype, such as Int64
        mask = series.isna().to_numpy()
        values = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return Numbers(values, mask if mask.any() else None)
    if dtype.name.startswith("period"):
        return from_times(series.array.start_time.to_numpy())
    if getattr(dtype, "tz", None):
        return from_times(series.array.tz_convert(None).to_numpy())
    return from_array(np.asarray(series))


def is_sparse_frame(X: Any) -> bool:
    """Return whether X is a pandas frame with a sparse column."""
    is_frame = isinstance(X, loaded("pandas", "DataFrame", ()))
    return is_frame and loaded("pandas", "SparseDtype") in set(map(type, X.dtypes.tolist()))


def sparse_entries(array: Any) -> tuple[Array, Array] | None:
    """Return the rows and the values that a sparse pandas array stores.

    Return None unless it is a sparse array of numbers whose fill value is 0.
    """
    if not hasattr(array, "sp_values") or array.sp_values.dtype.kind not in "biuf":
        return None
    if is_missing(array.fill_value) or array.fill_value != 0:
        return None
    return array.sp_index.indices, array.sp_values


def _from_polars(series: Any) -> Column:
    """Return a polars series as a column."""
    if not hasattr(series, "__arrow_c_stream__"):  # before polars 1.3
        return from_objects(series.to_list())
    return _from_arrow(series, series.to_list)


def _polars_rows(frame: Any) -> list[Any]:
    """Return a frame's rows as Python objects, or none if it may hold a date that Python cannot."""
    types: set[Any] = set(map(type, frame.dtypes))
    return [] if any(cls.is_temporal() or cls.is_nested() for cls in types) else frame.rows()


def _pandas_matrix(frame: Any) -> Array | None:
    """Return a frame as one array if all its columns have one numeric dtype, or else None."""
    dtypes = set(frame.dtypes.tolist())
    dtype = dtypes.pop()
    if not dtypes and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return frame.to_numpy()
    return None


def _pandas_rows(frame: Any) -> list[Any]:
    """Return a frame's rows as Python objects."""
    # One row is found sooner by itself, but is exact only if its cells were given no common dtype.
    if len(frame) == 1 and (row := frame.iloc[0]).dtype.kind == "O":
        return [row.tolist()]
    return frame.to_numpy(object).tolist()


class Library(NamedTuple):
    """The classes of one frame library, and how to read them."""

    frames: tuple[str, ...]  # the names of its classes of tables
    series: tuple[str, ...]  # the names of its classes of columns
    names: Callable[[Any], list[Any]]  # gives the names of a frame's columns
    columns: Callable[[Any], list[Any]]  # gives a frame's series
    select: Callable[[Any, list[int]], Any]  # gives a frame of the columns at some positions
    read: Callable[[Any], Column]  # gives a series as a column
    to_list: Callable[[Any], list[Any]]  # gives a series as Python objects
    arrow: Callable[[Any], Any]  # gives what exports a series through Arrow in place, or None
    rows: Callable[[Any], Any]  # gives a frame's rows as sequences of Python objects, or none
    most_rows: int  # a frame of more is quicker to read by columns
    matrix: Callable[[Any], "Array | None"] = lambda frame: None  # gives a frame as one array

    def cells(self, series: Any, name: Any) -> Sequence[Any]:
        """Return a series as a sequence of Python objects. An error calls the column by `name`.

        Strings that Arrow holds stay where they are, and the text kernels read them there.
        """

        def not_utf_8() -> CellError:
            return in_column(CellError(_NOT_UTF_8), name)

        try:
            column = None if (source := self.arrow(series)) is None else ArrowColumn(source)
            if column and column.holds_strings and not column.is_dictionary:
                return Utf8Strings(column, column.spans(), not_utf_8)
            return self.to_list(series)
        except UnicodeDecodeError:
            raise not_utf_8() from None
        except ValueError as error:
            raise in_column(CellError(str(error), getattr(error, "value", None)), name) from None


_LIBRARIES = {
    "pandas": Library(
        frames=("DataFrame",),
        series=("Series", "Index"),
        names=lambda frame: frame.columns.tolist(),
        columns=lambda frame: [series for _, series in frame.items()],
        select=lambda frame, positions: frame.iloc[:, positions],
        read=_from_pandas,
        to_list=_pandas_list,
        arrow=_pandas_arrow,
        rows=_pandas_rows,
        most_rows=100,
        matrix=_pandas_matrix,
    ),
    "polars": Library(
        frames=("DataFrame",),
        series=("Series",),
        names=lambda frame: frame.columns,
        columns=lambda frame: frame.get_columns(),
        select=lambda frame, positions: frame.select(loaded("polars", "nth")(positions)),
        read=_from_polars,
        to_list=lambda series: series.to_list(),
        arrow=lambda series: series if hasattr(series, "__arrow_c_stream__") else None,
        rows=_polars_rows,
        most_rows=100,
    ),
    "pyarrow": Library(
        frames=("Table", "RecordBatch"),
        series=("Array", "ChunkedArray"),
        names=lambda frame: frame.schema.names,
        columns=lambda frame: frame.columns,
        select=lambda frame, positions: frame.select(positions),
        read=_from_pyarrow,
        to_list=_pyarrow_list,
        arrow=_exportable,
        rows=lambda frame: zip(*map(_pyarrow_list, frame.columns), strict=True),
        most_rows=24,
    ),
}


def library_of(data: Any, shape: str) -> Library | None:
    """Return the library that `data` is from, or None. `shape` is "frames" or "series"."""
    for name, library in _LIBRARIES.items():
        for class_name in getattr(library, shape):
            if isinstance(data, loaded(name, class_name, ())):
                return library
    return None
