"""The first step: from rows to counts, sums and moments by class."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from ._batch_counting import count_slots, sum_columns, sum_moments
from ._kernels.common import BY_CUT
from ._kernels.count import batch as kernels
from ._kernels.encode.encoder import Encoder
from ._kernels.estimate.parameters import class_moments
from ._levels import check_slots, code_encoder, levels_of
from ._limits import check_size
from ._threads import slices
from ._types import Array, Floats


def quantise(X: ArrayLike, cuts: Sequence[ArrayLike]) -> Array:
    """Return the level of each cell, given a strictly increasing list of cuts for each feature.

    A value equal to a cut gets the lower level. Integers give unsigned integers, unless some are
    masked. Floats give floats, since they can be NaN.

    >>> quantise([[2], [3], [9]], [[3, 7]]).tolist()
    [[0], [0], [2]]
    """
    data = _checks.read_dense(X)
    n = data.n_columns
    _checks.check(len(cuts) == n, f"X has {n} features; give a list of cuts for each")
    cut_arrays = [_read_cuts(f"cuts[{j}]", of_feature) for j, of_feature in enumerate(cuts)]
    n_levels = [len(of_feature) + 1 for of_feature in cut_arrays]
    check_size(sum(n_levels), 1, f"{sum(n_levels):,} levels", "use fewer cuts")
    encoder = Encoder(range(n), [BY_CUT] * n, n_levels, np.concatenate(cut_arrays), step=1)
    dtype = np.min_scalar_type(max(n_levels) - 1)
    may_lack_values = data.rows(slice(1)).dtype.kind == "f"
    out = np.empty((data.n_rows, n), np.result_type(dtype, "f4") if may_lack_values else dtype)
    for rows in slices(data.n_rows, data.step(256)):  # Short slices keep the copies small.
        levels = levels_of(data.rows(rows), encoder)
        out[rows] = levels
        if may_lack_values:
            out[rows][levels < 0] = np.nan
    return out


def _read_cuts(name: str, cuts: ArrayLike) -> Floats:
    if np.shape(cuts) == (0,):
        return np.empty(0)
    array = _checks.read_floats(name, cuts, (1,), -_checks.LARGEST)
    _checks.check((np.diff(array) > 0).all(), f"{name} does not rise; sort it, and drop repeats")
    return array


def count_classes(
    y: ArrayLike, n_classes: int, *, sample_weight: ArrayLike | None = None
) -> Floats:
    """Return the number of rows of each class.

    >>> count_classes([0, 2, 2], 3).tolist()
    [1.0, 0.0, 2.0]
    """
    targets = _checks.read_targets(y, n_classes, sample_weight, None, None)
    return kernels.count_classes(targets.class_ids, targets.weights, targets.n_classes).ravel()


def count_levels(
    X: ArrayLike,
    y: ArrayLike,
    n_classes: int,
    n_levels: int | Sequence[int],
    *,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> list[Floats]:
    """Return a table for each feature, with the number of rows of each level and class.

    X holds levels from 0. ``n_levels`` is one number for all the features, or one for each.

    >>> count_levels([[0], [1], [1]], [0, 0, 1], n_classes=2, n_levels=2)[0].tolist()
    [[1.0, 0.0], [1.0, 1.0]]
    """
    data = _checks.read_dense(X)
    targets = _checks.read_targets(y, n_classes, sample_weight, n_jobs, data.n_rows)
    sizes = _checks.read_array("n_levels", n_levels, (1, 0), "iu")
    is_valid = sizes.shape in ((), (data.n_columns,)) and sizes.min() > 0
    _checks.check(is_valid, "n_levels must be a positive number, or one for each feature")
    sizes = np.broadcast_to(sizes, data.n_columns)
    check_slots(sizes, targets.n_classes)
    _checks.check_levels(data, sizes, targets.threads)
    encoder = code_encoder(sizes, targets.n_classes)
    return encoder.split(count_slots(data, encoder, targets)[0])


def sum_features(
    X: ArrayLike,
    y: ArrayLike,
    n_classes: int,
    *,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Return the sum of each feature in each class. X holds counts, may be sparse, and has no NaN.

    >>> sum_features([[2, 0], [1, 3], [0, 4]], [0, 0, 1], 2).tolist()
    [[3.0, 0.0], [3.0, 4.0]]
    """
    data = _checks.read_matrix(X, may_be_sparse=True)
    targets = _checks.read_targets(y, n_classes, sample_weight, n_jobs, data.n_rows)
    check_size(data.n_columns, targets.n_classes, f"{data.n_columns:,} features", "use fewer")
    sums, flags = sum_columns(data, targets, _checks.NOT_COUNTS, None)
    _checks.check_cells(data, flags, _checks.NOT_COUNTS)
    _checks.check(np.isfinite(sums).all(), "the sums of X overflow; scale it down")
    return sums


def compute_moments(
    X: ArrayLike,
    y: ArrayLike,
    n_classes: int,
    *,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Return the number of values, their mean and their variance, each by feature and class.

    The variance is that of maximum likelihood. A class with no value has NaN for both.

    >>> [table.tolist() for table in compute_moments([[1], [3], [7]], [0, 0, 1], 2)]
    [[[2.0, 1.0]], [[2.0, 7.0]], [[1.0, 0.0]]]
    """
    data = _checks.read_dense(X)
    targets = _checks.read_targets(y, n_classes, sample_weight, n_jobs, data.n_rows)
    features = np.arange(data.n_columns, dtype=np.intp)
    planes, flags = sum_moments(data, features, targets, _checks.NOT_NUMBERS)
    _checks.check_cells(data, flags, _checks.NOT_NUMBERS)
    _checks.check(np.isfinite(planes).all(), "the squares of X overflow; scale it down")
    means, variances, _, _ = class_moments(planes, smoothed=False)
    counts = planes[0]
    _checks.check(not counts[counts < 1e-290].any(), "sample_weight is so small that it underflows")
    means[counts == 0] = variances[counts == 0] = np.nan
    return counts, means, variances
