"""Checks the arguments of the core's public calls, so that the kernels get only what they take."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._batch_counting import Targets
from ._dense import Dense, DenseArray
from ._kernels.common import (
    HAS_BAD_INDEX,
    HAS_FRACTION,
    HAS_INFINITY,
    HAS_NAN,
    HAS_NEGATIVE,
    HAS_NOT_BINARY,
    HAS_OVERFLOW,
)
from ._levels import scan
from ._limits import check_size
from ._sparse import Sparse, read_sparse
from ._threads import read_n_jobs, slices
from ._types import Array, Floats

OVERFLOW = "X holds values so large that a row's log-probability overflows; scale them down"
TESTS: dict[int, Callable[[Array], Array]] = {
    HAS_INFINITY: np.isinf,
    HAS_NAN: np.isnan,
    HAS_NEGATIVE: lambda values: values < 0,
    HAS_NOT_BINARY: lambda values: (values != 0) & (values != 1),
    HAS_FRACTION: lambda values: values % 1 > 0,
}
LARGEST = 1e150
"""No argument reaches this size, so that sums and squares stay finite."""


def check(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def read_array(name: str, value: ArrayLike, n_axes: tuple[int, ...], kinds: str = "biuf") -> Array:
    """Return an argument as an array that is not empty, with one of these numbers of axes."""
    array = np.asanyarray(value)
    if array.dtype.kind not in kinds:
        wanted = "a dense array of numbers" if "f" in kinds else "integers"
        raise TypeError(f"{name} has dtype {array.dtype}; give {wanted}")
    is_well_shaped = array.ndim in n_axes and array.size
    check(is_well_shaped, f"{name} has shape {array.shape}; give {n_axes[0]} axes, none empty")
    check(name == "X" or not np.ma.is_masked(array), f"{name} has masked values; fill them in")
    return array


def read_floats(name: str, value: ArrayLike, n_axes: tuple[int, ...], least: float) -> Floats:
    """Return an argument as a new array of float64 that are at least `least`, and not huge."""
    array = np.array(read_array(name, value, n_axes), np.float64, order="C")
    for bad in array[~((array >= least) & (array < LARGEST))].flat:
        raise ValueError(f"{name} holds {bad}; give numbers from {least} up to {LARGEST}")
    return array


def read_dense(X: ArrayLike) -> Dense:
    return DenseArray(read_array("X", X, (2,)))


def read_dense_or_sparse(X: ArrayLike) -> Dense | Sparse:
    if not hasattr(X, "tocoo"):
        return read_dense(X)
    data = read_sparse(X)
    check(data.n_rows and data.n_columns, "the sparse matrix X has no rows or no features")
    return data


def read_targets(
    y: ArrayLike, n_classes: int, weights: ArrayLike | None, n_jobs: int | None, n_rows: int | None
) -> Targets:
    """Check the classes and the weights of `n_rows` rows, or of any number."""
    classes = read_array("y", y, (1,), "biu")
    n_classes = operator.index(n_classes)
    check_size(1, n_classes, "1 level", "use fewer classes")
    check(n_rows in (None, len(classes)), f"X has {n_rows} rows, but y has {len(classes)}")
    for end in (int(classes.min()), int(classes.max())):
        check(0 <= end < n_classes, f"y holds {end}, but the classes are 0 to {n_classes - 1}")
    if weights is not None:
        weights = read_floats("weights", weights, (1,), 0)
        check(len(weights) == len(classes), f"y has {len(classes)} rows; give a weight for each")
    return Targets(np.array(classes, np.int32), weights, n_classes, read_n_jobs(n_jobs))


def find_cell(
    data: Dense | Sparse, test: Callable[[Array], Array], columns: Array | None = None
) -> tuple[int, int, Any] | None:
    """Return the row, the column and the value of the first cell that passes a test, if any.

    The kernels only flag what they saw, since finding it is slow.
    """
    if isinstance(data, Sparse):
        rows, columns = data.coordinates()
        for entry in np.flatnonzero(test(data.values)):
            return int(rows[entry]), int(columns[entry]), data.values[entry]
        return None
    columns = np.arange(data.n_columns) if columns is None else columns
    for part in slices(data.n_rows, data.step(256)):
        values = data.rows(part)[:, columns]
        for row, j in np.argwhere(test(values)):
            return part.start + int(row), int(columns[j]), values[row, j]
    return None


def check_cells(data: Dense | Sparse, flags: int, refused: int) -> None:
    """Raise an error if a kernel has flagged a bad index, a refused value or an overflow."""
    if isinstance(data, Sparse) and flags:
        data.check_indices()
    for flag, test in TESTS.items():
        if flags & refused & flag and (cell := find_cell(data, test)):
            wanted = "finite numbers" if refused == HAS_INFINITY else "levels or counts from 0"
            raise ValueError(f"X[{cell[0]}, {cell[1]}] is {cell[2]}; give {wanted}")
    check(not flags & (refused | HAS_BAD_INDEX), "X changed while it was read")
    check(not flags & HAS_OVERFLOW, OVERFLOW)


def check_levels(data: Dense, n_levels: Array, threads: int) -> None:
    """Raise an error unless each cell of feature j is missing or a level below n_levels[j]."""
    _, highest, flags = scan(data, np.arange(data.n_columns, dtype=np.intp), threads)
    check_cells(data, int(np.bitwise_or.reduce(flags)), HAS_INFINITY | HAS_NEGATIVE | HAS_FRACTION)
    for j in np.flatnonzero(highest >= n_levels):
        raise ValueError(f"feature {j} holds {highest[j]:.0f}, but has {n_levels[j]} levels from 0")
