"""A float32 first pass for `predict`, where a dense product is so large that BLAS is quicker.

It only settles a row whose best class leads by more than a proven bound on the rounding of both
passes. The kernel scores the others, so every label is the one that the kernel would give.
"""

import numpy as np

from .._kernels.common import HAS_NOT_BINARY
from .._kernels.score import settle
from .._support.typing import Array
from .._terms.tables import Tables
from .compiled import CompiledModel

SCREENED_CELLS = 1 << 20
"""In a slice of X."""
_LEAST_ROWS, _LEAST_CLASSES, _LEAST_CELLS, _MOST_COLUMNS = 64, 32, 1 << 15, 1 << 14


def screen_for(model: CompiledModel, n_rows: int) -> "Screen | None":
    """The model's first pass, if it has one and this many rows would gain from it."""
    tables, n_columns, n_classes = model.tables, model.format.schema.size, len(model.classes)
    if tables.linear is None or not tables.bounded or model.refused & HAS_NOT_BINARY:
        return None
    large = n_rows >= _LEAST_ROWS and n_classes * n_columns >= _LEAST_CELLS
    if not (large and n_classes >= _LEAST_CLASSES and n_columns <= _MOST_COLUMNS):
        return None
    model.screen = model.screen or Screen(tables, model.threshold)
    return model.screen


class Screen:
    """A dot product of n terms, summed in any order from inputs that were rounded once, is
    within (n + 2) u / (1 - (n + 2) u) of the sum of the terms' sizes, where u is 2^-24 in
    float32 and 2^-53 in float64. An extra column of the table sums those sizes, since x >= 0.
    """

    def __init__(self, tables: Tables, threshold: float | None) -> None:
        assert tables.linear is not None
        table = tables.linear[:, : len(tables.log_prior)]
        centred = table - table.mean(axis=1, keepdims=True)  # moves every class's score alike
        sizes = abs(centred).max(axis=1) + 2.0**-29 * abs(table).max(axis=1) + 1e-30
        self._table = np.column_stack([centred, sizes]).astype(np.float32)
        self._bias = tables.log_prior if tables.bias is None else tables.bias
        self._threshold = threshold
        # Twice for the two classes, and twice again for the denominator and the sizes' own error.
        self._margin = 4 * (len(table) + 2) * 2.0**-24
        largest_bias = abs(self._bias[np.isfinite(self._bias)]).max()
        self._least_size = 2.0**-28 * largest_bias + 1e-20  # the last term covers underflow

    def settle(self, X: Array, best: Array) -> Array:
        """Write each row's class index, and return the rows that are left to the kernel."""
        low = X.min()
        with np.errstate(all="ignore"):
            if self._threshold is None:
                good = low >= 0  # infinity makes a margin that nothing beats
            else:
                good = np.isfinite(low) and np.isfinite(X.max())
                X = np.greater(X, np.array([self._threshold]))
            if not good:
                return np.arange(len(X))
            product = X.astype(np.float32, copy=False) @ self._table
            margins = self._margin * (product[:, -1].astype(np.float64) + self._least_size)
        return np.flatnonzero(settle(product[:, :-1], self._bias, margins, best))
