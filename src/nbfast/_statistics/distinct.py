"""The distinct values of a numeric column that is not a short range of whole numbers."""

import numpy as np

from .._kernels.scan import collapse
from .._typing import Floats


def distinct(column: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Sorted values and their cumulative weights. `column` is given up."""
    order = np.empty(len(column), np.int64) if weights is None else column.argsort()
    column.sort()
    n = collapse(column, weights, order)
    return column[:n], order.view(np.float64)[:n]


def joined(
    values: Floats, cumulative: Floats, more: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The same, after adding the values `more` with their `weights`."""
    if not len(more):
        return values, cumulative
    own = np.diff(cumulative, prepend=0)
    return distinct(np.concatenate([values, more]), np.concatenate([own, weights]))
