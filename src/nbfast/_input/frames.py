"""Columns of pandas, polars and pyarrow, recognised without importing those packages."""

import datetime
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._kernels.encode.arrow import ArrowColumn
from .._support.lazy import loaded
from ..core._types import Array
from .cells import CellError, in_column, is_missing
from .columns import Coded, Column, Numbers, factorize, from_array, from_objects, from_times

_NOT_UTF_8 = "holds a string that is not valid UTF-8; decode it first"


def _from_arrow(source: Any, to_list: Callable[[], list[Any]]) -> Column:
    """Numbers and strings are read in place. Any other type goes through Python objects."""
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
    return Numbers(values * ~mask, mask)


def _pyarrow_list(array: Any) -> list[Any]:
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


def _joined_chunks(array: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):  # joined, the dictionaries may outgrow their indices
        array = array.cast(pa.dictionary(pa.int64(), array.type.value_type))
    return pa.concat_arrays(array.chunks)


def _from_pyarrow(array: Any) -> Column:
    source = array
    if not hasattr(array, "__arrow_c_stream__") and hasattr(array, "chunks"):  # before pyarrow 16
        source = _joined_chunks(array)
    return _from_arrow(source, lambda: _pyarrow_list(array))


def _is_arrow_backed(series: Any) -> bool:
    return str(getattr(series.dtype, "storage", "")).startswith("pyarrow")


def _pandas_list(series: Any) -> list[Any]:
    return (
        _pyarrow_list(series.array.__arrow_array__())
        if _is_arrow_backed(series)
        else series.tolist()
    )


def _from_categorical(codes: Array, categories: Any) -> Coded:
    if len(categories) > len(codes):  # so the cost follows the rows
        used = np.unique(codes[codes >= 0])
        codes = np.where(codes < 0, -1, used.searchsorted(codes)).astype(codes.dtype)
        categories = categories[used]
    return Coded(codes, categories.tolist(), True)


def _from_pandas(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(series.values)
    if dtype.name == "category":
        return _from_categorical(series.array.codes, dtype.categories)
    if _is_arrow_backed(series):
        return _from_pyarrow(series.array.__arrow_array__())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        mask = series.isna().to_numpy()
        values = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return Numbers(values, mask if mask.any() else None)
    if dtype.name.startswith("period"):
        return from_times(series.array.start_time.to_numpy())
    if getattr(dtype, "tz", None):
        return from_times(series.array.tz_convert(None).to_numpy())
    return from_array(np.asarray(series))


def is_sparse_frame(X: Any) -> bool:
    """Whether it is a pandas frame with a sparse column."""
    is_frame = isinstance(X, loaded("pandas", "DataFrame", ()))
    return is_frame and loaded("pandas", "SparseDtype") in set(map(type, X.dtypes.tolist()))


def sparse_entries(array: Any) -> tuple[Array, Array] | None:
    """The rows and the values of a pandas array of numbers that stores no zeros, or None."""
    if not hasattr(array, "sp_values") or array.sp_values.dtype.kind not in "biuf":
        return None
    if is_missing(array.fill_value) or array.fill_value != 0:
        return None
    return array.sp_index.indices, array.sp_values


def _from_polars(series: Any) -> Column:
    if not hasattr(series, "__arrow_c_stream__"):  # before polars 1.3
        return from_objects(series.to_list())
    return _from_arrow(series, series.to_list)


def _pandas_matrix(frame: Any) -> Array | None:
    dtypes = set(frame.dtypes.tolist())
    dtype = dtypes.pop()
    if not dtypes and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return frame.to_numpy()
    return None


class Library(NamedTuple):
    """The classes of one frame library, and how to read them."""

    frames: tuple[str, ...]
    series: tuple[str, ...]
    names: Callable[[Any], list[Any]]
    columns: Callable[[Any], list[Any]]
    select: Callable[[Any, list[int]], Any]  # a frame of the columns at some places
    read: Callable[[Any], Column]
    to_list: Callable[[Any], list[Any]]
    matrix: Callable[[Any], "Array | None"] = lambda frame: None
    exports_quickly: bool = True  # a whole frame, through Arrow

    def cells(self, series: Any, name: Any) -> list[Any]:
        """`to_list`, for the column of this name."""
        try:
            return self.to_list(series)
        except UnicodeDecodeError:
            raise in_column(CellError(_NOT_UTF_8), name) from None
        except CellError as error:
            raise in_column(error, name) from None


_LIBRARIES = {
    "pandas": Library(
        ("DataFrame",),
        ("Series", "Index"),
        lambda frame: frame.columns.tolist(),
        lambda frame: [series for _, series in frame.items()],
        lambda frame, places: frame.iloc[:, places],
        _from_pandas,
        _pandas_list,
        _pandas_matrix,
        exports_quickly=False,
    ),
    "polars": Library(
        ("DataFrame",),
        ("Series",),
        lambda frame: frame.columns,
        lambda frame: frame.get_columns(),
        lambda frame, places: frame.select(loaded("polars", "nth")(places)),
        _from_polars,
        lambda series: series.to_list(),
    ),
    "pyarrow": Library(
        ("Table", "RecordBatch"),
        ("Array", "ChunkedArray"),
        lambda frame: frame.schema.names,
        lambda frame: frame.columns,
        lambda frame, places: frame.select(places),
        _from_pyarrow,
        _pyarrow_list,
    ),
}


def library_of(data: Any, shape: str) -> Library | None:
    """The library of which `data` is one of the "frames" or "series"."""
    for name, library in _LIBRARIES.items():
        for class_name in getattr(library, shape):
            if isinstance(data, loaded(name, class_name, ())):
                return library
    return None
