"""Counts a batch into the statistics that a model keeps."""

import numpy as np

from .._input.faults import Checker
from .._input.labels import Classes, Labels
from .._input.matrices import by_rows, summed
from .._kernels.encode.factorize import recode
from ..core._batch_counting import MOST_WEIGHTS_IN_A_SUM, Targets, sum_columns, sum_moments
from ..core._dense import Dense
from ..core._kernels.common import HAS_INFINITY, HAS_NAN, HAS_NEGATIVE
from ..core._kernels.count.batch import add_listed_rows, count_classes
from ..core._sparse import Sparse
from ..core._threads import for_slices, slices
from ..core._types import Array, Floats
from .counts import Counts
from .moments import Moments
from .multinomial import Entries, SparseCounts

_FEW_SUMS = 1 << 18  # up to so many, `sum_columns` has room for a copy on each of two threads


def weights_are_copies(targets: Targets) -> bool:
    """Return whether a row's weight is the number of copies of it.

    Weights that are the same throughout each class only say how much that class matters.
    """
    if targets.weights is None:
        return True
    class_ids = targets.class_ids[targets.weights > 0]
    weights = targets.weights[targets.weights > 0]
    one_of_each = np.zeros(targets.n_classes)  # the weight of any one row of each class
    one_of_each[class_ids] = weights
    return not (weights % 1).any() and bool((weights != one_of_each[class_ids]).any())


def copies_of(targets: Targets) -> Floats | None:
    """Return the number of rows that each row stands for, or None if that is 1 for all.

    A row whose weight is no number of copies stands for one row, or for none if its weight is 0.
    """
    weights = targets.weights
    if weights is None or weights_are_copies(targets):
        return weights
    return None if weights.all() else np.sign(weights)


def count_targets(
    labels: Labels, weights: Floats | None, classes: Classes, threads: int
) -> tuple[Targets, Counts]:
    """Return the rows' targets, and the total weight of each class. `labels` may be modified."""
    class_ids = classes.ids_of(labels.found, 0)  # any that are not among the classes have no weight
    if not np.array_equal(class_ids, np.arange(len(class_ids))):
        recode(labels.codes, class_ids)
    totals = count_classes(labels.codes, weights, len(classes))
    return Targets(labels.codes, weights, len(classes), threads), Counts(totals)


def count_moments(data: Dense, sources: Array, targets: Targets, checker: Checker) -> Moments:
    """Return the moments of the columns `sources`, or refuse a value in them."""
    planes, flags = sum_moments(data, sources, targets, checker.refused)
    checker.check(flags, data, sources)
    weights = targets.weights
    least = 1.0 if weights is None else float(weights.min(where=weights > 0, initial=1e300))
    return Moments(planes, least).checked()


def sum_entries(data: Sparse, targets: Targets) -> tuple[SparseCounts, int]:
    """Return each column's weighted sum by class, as sparse counts, and the flags of bad values.

    If any flag is set, nothing has been counted.
    """
    counts = SparseCounts(targets.n_classes)
    data.check_indices()
    data = summed(data) if data.values.min(initial=0) < 0 else data
    low, high = data.values.min(initial=0), data.values.max(initial=0)
    has_nan = low != low
    if flags := HAS_NAN * has_nan | HAS_INFINITY * (high == np.inf) | HAS_NEGATIVE * (low < 0):
        return counts, int(flags)
    rows = Entries(*by_rows(data)[:3])  # CSR has the same three arrays
    by_class = order_by_class(targets)
    weights = targets.row_weights()
    for part in slices(data.n_rows, data.step()):
        chosen = by_class[part]
        starts, columns, values = rows.take(chosen)
        csr = starts.astype(np.intp), columns.astype(np.int32), values.astype(np.float64)
        counts.tally(*csr, targets.class_ids[chosen], weights[chosen], data.n_columns)
        counts.check_size()
    return counts, 0


def sum_by_class(
    data: Dense | Sparse, targets: Targets, refused: int, threshold: float | None
) -> tuple[Floats, int]:
    """Return each column's weighted sum in each class, and the flags of any bad values.

    `sum_columns` gives each thread a copy of the sums, for which a wide CSR matrix has too many.
    Such a matrix is summed one class at a time, so that no two threads write to one place.
    """
    n_classes = targets.n_classes
    is_one_sum = targets.weights is None or data.n_rows <= MOST_WEIGHTS_IN_A_SUM
    if not (
        isinstance(data, Sparse)
        and not data.by_column
        and is_one_sum
        and _FEW_SUMS < data.n_columns * n_classes < len(data.values)
    ):
        return sum_columns(data, targets, refused, threshold)
    by_class = np.zeros((n_classes, data.n_columns))
    sums = np.empty((data.n_columns, n_classes))
    rows_of = np.split(order_by_class(targets), np.bincount(targets.class_ids).cumsum())

    def add(classes: slice) -> int:
        rows = rows_of[classes.start]
        rules = targets.weights, refused, threshold
        flags = 0
        for part in slices(len(rows), data.step()):
            flags |= add_listed_rows(*data[:3], rows[part], *rules, by_class[classes.start])
        return flags

    def transpose(columns: slice) -> int:
        sums[columns] = by_class[:, columns].T
        return 0

    flags = for_slices(add, len(rows_of) - 1, 1, targets.threads)
    for_slices(transpose, len(sums), 1 + _FEW_SUMS // (4 * n_classes), targets.threads)
    return sums, flags


def order_by_class(targets: Targets) -> Array:
    """Return the rows sorted by class id, and otherwise in their order."""
    # NumPy sorts narrow integers by radix, which is several times quicker.
    return targets.class_ids.astype(np.min_scalar_type(targets.n_classes)).argsort(kind="stable")
