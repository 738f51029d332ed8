"""The distinct values of a numeric column that is not a short range of whole numbers."""

import numpy as np

from .._kernels.scan import collapse
from .._support.typing import Array, Floats

_CHUNK = 1 << 16


def distinct(column: Floats, weights: Floats | None) -> tuple[Floats, Array]:
    """Sorted values and their cumulative weights. `column` is given up."""
    cumulative: Array
    if weights is None:
        cumulative = np.ones(len(column), np.uint32 if len(column) < 2**32 else np.float64)
    else:  # the sorted weights overwrite the permutation, which saves a third array
        order = column.argsort().astype(np.int64, copy=False)
        cumulative = order.view(np.float64)
        for start in range(0, len(order), _CHUNK):
            cumulative[start : start + _CHUNK] = weights[order[start : start + _CHUNK]]
    column.sort()
    n = collapse(column, cumulative)
    return column[:n], cumulative[:n]


def joined(
    values: Floats, cumulative: Array, more: Floats, weights: Floats
) -> tuple[Floats, Array]:
    """The same, after adding the values `more` with their `weights`."""
    if not len(more):
        return values, cumulative
    own = np.diff(cumulative, prepend=0)
    return distinct(np.concatenate([values, more]), np.concatenate([own, weights]))
