"""Columns of pandas, polars and pyarrow, recognised without importing those packages.

Each library encodes its own strings.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._support.typing import Array
from .cells import DATES, CellError
from .columns import Coded, Column, Numbers, from_array, from_objects


def _from_arrow(array: Any) -> Column:
    pa = sys.modules["pyarrow"]
    types, declared = pa.types, pa.types.is_dictionary(array.type)
    if types.is_temporal(array.type):
        raise CellError(DATES)
    if types.is_floating(array.type):
        return Numbers(np.asarray(array))
    if types.is_integer(array.type) or types.is_boolean(array.type):
        if not array.null_count:
            return Numbers(np.asarray(array))
        zero = False if types.is_boolean(array.type) else 0
        return Numbers(np.asarray(array.fill_null(zero)), np.asarray(array.is_null()))
    if not (declared or types.is_string(array.type) or types.is_large_string(array.type)):
        return from_objects(array.to_pylist())
    if declared and any(part.dictionary.null_count for part in getattr(array, "chunks", ())):
        array = array.cast(array.type.value_type)  # Arrow cannot unify these
    if not types.is_dictionary(array.type):
        array = array.dictionary_encode()
    if isinstance(array, pa.ChunkedArray):
        array = array.unify_dictionaries().combine_chunks()
    codes = array.indices.cast(pa.int32())
    codes = codes.fill_null(-1) if codes.null_count else codes
    return Coded(np.asarray(codes), array.dictionary.to_pylist(), declared)


def _from_pandas(series: Any) -> Column:
    dtype = series.dtype
    if dtype.name == "category":
        return Coded(series.array.codes, dtype.categories.tolist(), True)
    if str(getattr(dtype, "storage", "")).startswith("pyarrow"):
        return _from_arrow(series.array.__arrow_array__())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        gaps = series.isna().to_numpy()
        values = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return Numbers(values, gaps if gaps.any() else None)
    if dtype.kind in "mM" or dtype.name.startswith("period"):
        raise CellError(DATES)
    return from_array(np.asarray(series))


def _from_polars(series: Any) -> Column:
    pl = sys.modules["polars"]
    dtype = series.dtype
    if dtype.is_temporal():
        raise CellError(DATES)
    if dtype.is_float():
        return Numbers(series.to_numpy())
    if dtype == pl.Boolean or (dtype.is_integer() and "128" not in str(dtype)):
        gaps = series.is_null().to_numpy() if series.null_count() else None
        return Numbers(series.fill_null(strategy="zero").to_numpy(), gaps)
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        return from_objects(series.to_list())
    strings = series.cast(pl.String)
    levels = strings.drop_nulls().unique(maintain_order=True)
    codes = strings.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Coded(codes.to_numpy(), levels.to_list(), dtype != pl.String)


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
    pick: Callable[[Any, int], Any]
    read: Callable[[Any], Column]
    to_list: Callable[[Any], list[Any]]
    matrix: Callable[[Any], "Array | None"] = lambda frame: None


_LIBRARIES = {
    "pandas": Library(
        ("DataFrame",),
        ("Series", "Index"),
        lambda frame: frame.columns.tolist(),
        lambda frame, i: frame.iloc[:, i],
        _from_pandas,
        lambda series: series.tolist(),
        _pandas_matrix,
    ),
    "polars": Library(
        ("DataFrame",),
        ("Series",),
        lambda frame: frame.columns,
        lambda frame, i: frame.to_series(i),
        _from_polars,
        lambda series: series.to_list(),
    ),
    "pyarrow": Library(
        ("Table", "RecordBatch"),
        ("Array", "ChunkedArray"),
        lambda frame: frame.schema.names,
        lambda frame, i: frame.column(i),
        _from_arrow,
        lambda array: array.to_pylist(),
    ),
}


def library_of(data: Any, shape: str) -> Library | None:
    """The library of which `data` is one of the "frames" or "series"."""
    for name, library in _LIBRARIES.items():
        module = sys.modules.get(name)
        for class_name in getattr(library, shape) if module else ():
            if isinstance(data, getattr(module, class_name, ())):
                return library
    return None
