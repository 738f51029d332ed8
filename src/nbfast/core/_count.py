"""The first step: from rows to counts, sums and moments by class."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from ._batch_counting import count_slots, sum_columns, sum_moments
from ._kernels.common import BY_CUT, HAS_INFINITY, HAS_NAN, HAS_NEGATIVE
from ._kernels.count import batch as kernels
from ._kernels.encode.encoder import Encoder
from ._kernels.estimate.parameters import class_moments
from ._levels import code_encoder, levels_of
from ._limits import check_size
from ._threads import slices
from ._types import Array, Floats


def quantise(X: ArrayLike, cuts: Sequence[ArrayLike]) -> Array:
    """Return the level of each cell, which is how many of its feature's rising cuts lie below it.

    Integers give unsigned integers. Floats and masked arrays give floats, which can be NaN.

    >>> quantise([[2], [3], [9]], [[3, 7]]).tolist()
    [[0], [0], [2]]
    """
    data = _checks.read_dense(X)
    n = data.n_columns
    _checks.check(len(cuts) == n, f"X has {n} features; give a list of cuts for each")
    keys = [_read_cuts(f"cuts[{j}]", of_feature) for j, of_feature in enumerate(cuts)]
    n_levels = [len(of_feature) + 1 for of_feature in keys]
    check_size(sum(n_levels), 1, f"{sum(n_levels):,} levels", "use fewer cuts")
    encoder = Encoder(range(n), [BY_CUT] * n, n_levels, np.concatenate(keys), 1)
    dtype = np.min_scalar_type(max(n_levels) - 1)
    may_lack_values = data.dtype.kind == "f" or np.ma.isMaskedArray(X)
    out = np.empty((data.n_rows, n), np.result_type(dtype, "f4") if may_lack_values else dtype)
    for rows in slices(data.n_rows, data.step(256)):
        levels = levels_of(data.rows(rows), encoder)
        out[rows] = levels
        if may_lack_values:
            out[rows][levels < 0] = np.nan
    return out


def _read_cuts(name: str, cuts: ArrayLike) -> Floats:
    if np.shape(cuts) == (0,):
        return np.empty(0)
    keys = _checks.read_floats(name, cuts, (1,), -_checks.LARGEST)
    _checks.check((np.diff(keys) > 0).all(), f"{name} does not rise; sort it, and drop repeats")
    return keys


def count_classes(y: ArrayLike, n_classes: int, *, weights: ArrayLike | None = None) -> Floats:
    """Return the number of rows of each class.

    >>> count_classes([0, 2, 2], 3).tolist()
    [1.0, 0.0, 2.0]
    """
    targets = _checks.read_targets(y, n_classes, weights, None, None)
    return kernels.count_classes(targets.class_ids, targets.weights, targets.n_classes).ravel()


def count_levels(
    X: ArrayLike,
    y: ArrayLike,
    n_classes: int,
    n_levels: int | Sequence[int],
    *,
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> list[Floats]:
    """Return a table for each feature, with the number of rows of each level and class.

    X holds levels from 0. ``n_levels`` is one number for all the features, or one for each.

    >>> count_levels([[0], [1], [1]], [0, 0, 1], n_classes=2, n_levels=2)[0].tolist()
    [[1.0, 0.0], [1.0, 1.0]]
    """
    data = _checks.read_dense(X)
    targets = _checks.read_targets(y, n_classes, weights, n_jobs, data.n_rows)
    sizes = _checks.read_array("n_levels", n_levels, (1, 0), "iu")
    is_valid = sizes.shape in ((), (data.n_columns,)) and sizes.min() > 0
    _checks.check(is_valid, "n_levels must be a positive number, or one for each feature")
    sizes = np.broadcast_to(sizes, data.n_columns)
    n_slots = sizes.sum(dtype=float) + 3 * len(sizes)  # Missing and unseen values have slots too.
    check_size(n_slots, targets.n_classes, f"{sizes.sum(dtype=float):,.0f} levels")
    _checks.check_levels(data, sizes, targets.threads)
    encoder = code_encoder(sizes, targets.n_classes)
    return encoder.split(count_slots(data, encoder, targets)[0])


def sum_features(
    X: ArrayLike,
    y: ArrayLike,
    n_classes: int,
    *,
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Return the sum of each feature in each class. X holds counts, may be sparse, and has no NaN.

    >>> sum_features([[2, 0], [1, 3], [0, 4]], [0, 0, 1], 2).tolist()
    [[3.0, 0.0], [3.0, 4.0]]
    """
    data = _checks.read_dense_or_sparse(X)
    targets = _checks.read_targets(y, n_classes, weights, n_jobs, data.n_rows)
    check_size(data.n_columns, targets.n_classes, f"{data.n_columns:,} features", "use fewer")
    refused = HAS_NAN | HAS_INFINITY | HAS_NEGATIVE
    sums, flags = sum_columns(data, targets, refused, None)
    _checks.check_cells(data, flags, refused)
    _checks.check(np.isfinite(sums).all(), "the sums of X overflow; scale it down")
    return sums


def compute_moments(
    X: ArrayLike,
    y: ArrayLike,
    n_classes: int,
    *,
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Return the number of values, their mean and their variance, each by feature and class.

    The variance is that of maximum likelihood. Where there is no value, all three are 0.

    >>> [table.tolist() for table in compute_moments([[1], [3], [7]], [0, 0, 1], 2)]
    [[[2.0, 1.0]], [[2.0, 7.0]], [[1.0, 0.0]]]
    """
    data = _checks.read_dense(X)
    targets = _checks.read_targets(y, n_classes, weights, n_jobs, data.n_rows)
    features = np.arange(data.n_columns, dtype=np.intp)
    planes, flags = sum_moments(data, features, targets, HAS_INFINITY)
    _checks.check_cells(data, flags, HAS_INFINITY)
    _checks.check(np.isfinite(planes).all(), "the squares of X overflow; scale it down")
    means, variances, _, _ = class_moments(planes, False)
    return planes[0], means, variances
