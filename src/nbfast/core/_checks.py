"""Checks the arguments of the core's public calls, so that the kernels get only what they take."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._batch_counting import Targets
from ._dense import Dense, DenseArray, native
from ._kernels import common
from ._levels import scan
from ._limits import MAX_ENTRIES
from ._sparse import Sparse, read_compressed
from ._threads import read_n_jobs, slices
from ._types import Array, Floats

OVERFLOW = "X holds values so large that a row's log-probability overflows; scale them down"
TESTS: dict[int, Callable[[Array], Array]] = {  # Each finds the cells that raise its flag.
    common.HAS_INFINITY: np.isinf,
    common.HAS_NAN: np.isnan,
    common.HAS_NEGATIVE: lambda values: values < 0,
    common.HAS_NOT_BINARY: lambda values: (values != 0) & (values != 1),
    common.HAS_FRACTION: lambda values: values % 1 > 0,
}
# These are the flags of the cells that X may not hold, by what its features are.
NOT_NUMBERS = common.HAS_INFINITY
NOT_COUNTS = NOT_NUMBERS | common.HAS_NEGATIVE | common.HAS_NAN
NOT_LEVELS = NOT_NUMBERS | common.HAS_NEGATIVE | common.HAS_FRACTION
_WANTED = {
    NOT_NUMBERS: "a finite number",
    NOT_COUNTS: "a finite count, which cannot be negative or missing",
    NOT_LEVELS: "a level, which is a whole number from 0, as `quantise` makes",
}
LARGEST = 1e150  # No weight or parameter is larger, so that sums and squares stay finite.


def check(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def read_array(name: str, value: ArrayLike, n_axes: tuple[int, ...], kinds: str = "biuf") -> Array:
    """Return an argument as an array that is not empty, and has one of these numbers of axes."""
    if hasattr(type(value), "tocoo"):
        raise TypeError(f"{name} is sparse; give a dense array")
    has_masked_rows = isinstance(value, list | tuple) and any(map(np.ma.isMaskedArray, value))
    array = np.ma.array(value) if has_masked_rows else np.asanyarray(value)
    check(array.size, f"{name} is empty")
    if array.dtype.kind not in kinds:
        wanted = "float" if "f" in kinds else "int"
        raise TypeError(f"{name} has dtype {array.dtype}; convert it to an array of {wanted}")
    wanted = " or ".join(f"a {n}-D array" if n else "one number" for n in n_axes)
    check(array.ndim in n_axes, f"{name} has shape {array.shape}; give {wanted}")
    return array


def read_floats(
    name: str, value: ArrayLike, n_axes: tuple[int, ...], least: float, most: float = LARGEST
) -> Floats:
    """Return an argument as a new array of float64, whose values lie from `least` to `most`."""
    array = np.ma.filled(native(read_array(name, value, n_axes)).astype(float, order="C"), np.nan)
    bad = array[~((array >= least) & (array <= most))]
    if bad.size:
        wanted = "logs of probabilities" if least == -np.inf else f"{least} to {most}"
        raise ValueError(f"{name} holds {bad[0]}; give {wanted}")
    return np.asarray(array)


def read_matrix(X: Any, may_be_sparse: bool) -> Dense | Sparse:
    if not (may_be_sparse and hasattr(type(X), "tocoo")):
        return read_dense(X)
    check(X.format == "csr" and X.ndim == 2, "a sparse X must be a 2-D CSR matrix; call tocsr()")
    check(all(X.shape), "X is empty")
    return read_compressed(X, *X.shape)


def read_dense(X: ArrayLike) -> Dense:
    return DenseArray(read_array("X", X, (2,)))


def read_targets(
    y: ArrayLike, n_classes: int, weights: ArrayLike | None, n_jobs: int | None, n_rows: int | None
) -> Targets:
    """Check the classes and the weights of `n_rows` rows, or of any number if that is None."""
    classes = read_array("y", y, (1,), "biu")
    check(not np.ma.is_masked(classes), "y has masked values; leave those rows out")
    is_whole = isinstance(n_classes, Integral)
    check(is_whole and 0 < n_classes <= MAX_ENTRIES, "n_classes must be an integer from 1 to 2**27")
    check(n_rows in (None, len(classes)), f"X has {n_rows} rows, but y has {len(classes)}")
    for end in (int(classes.min()), int(classes.max())):
        check(0 <= end < n_classes, f"y holds {end}, but the classes are 0 to {n_classes - 1}")
    if weights is not None:
        weights = read_floats("sample_weight", weights, (1,), 0)
        check(len(weights) == len(classes), f"y has {len(classes)} rows; give a weight for each")
    return Targets(np.array(classes, np.int32), weights, int(n_classes), read_n_jobs(n_jobs))


def find_cell(
    data: Dense | Sparse, test: Callable[[Array], Array], columns: Array | None = None
) -> tuple[int, int, Any] | None:
    """Return the row, the column and the value of the first cell that passes a test, if any.

    The kernels only flag what they saw, since finding it is slow.
    """
    if isinstance(data, Sparse):
        rows, columns = data.coordinates()
        found = np.flatnonzero(test(data.values))
        if not found.size:
            return None
        return int(rows[found[0]]), int(columns[found[0]]), data.values[found[0]]
    columns = np.arange(data.n_columns) if columns is None else columns
    for part in slices(data.n_rows, data.step(256)):  # Short slices keep the copies small.
        values = data.rows(part)[:, columns]
        cells = np.argwhere(test(values))
        if cells.size:
            row, j = cells[0]
            return part.start + int(row), int(columns[j]), values[row, j]
    return None


def check_cells(data: Dense | Sparse, flags: int, refused: int) -> None:
    """Raise an error if a kernel has flagged a bad index, a refused value or an overflow."""
    if isinstance(data, Sparse) and flags:
        data.check_indices()
    for flag, test in TESTS.items():
        if flags & refused & flag and (cell := find_cell(data, test)):
            raise ValueError(f"X[{cell[0]}, {cell[1]}] is {cell[2]}; give {_WANTED[refused]}")
    check(not flags & (refused | common.HAS_BAD_INDEX), "X changed while it was read")
    check(not flags & common.HAS_OVERFLOW, OVERFLOW)


def check_levels(data: Dense, n_levels: Array, threads: int) -> None:
    """Raise an error unless each cell of feature j is missing or a level below n_levels[j]."""
    _, highest, flags = scan(data, np.arange(data.n_columns, dtype=np.intp), threads)
    check_cells(data, int(np.bitwise_or.reduce(flags)), NOT_LEVELS)
    j = (highest >= n_levels).argmax()
    fault = f"feature {j} holds {highest[j]:.15g}, but its levels are 0 to {n_levels[j] - 1}"
    check(highest[j] < n_levels[j], fault)
