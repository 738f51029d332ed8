"""The formulas that several kinds of term share, as functions on arrays."""

import math
import reprlib
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._input.columns import as_flat_array
from .._kernels.model import FERN_PRIOR_ROWS
from ..core._estimate import simple_good_turing
from ..core._types import Array, Floats

PseudoCount: TypeAlias = float | Floats
"""What is added to every count: Laplace's lambda, or the m-estimate's number for each class."""

_FEW_EXPECTED = 20
"""The chi-squared limit is not trusted for a cell that expects fewer rows than this."""


def ratio(top: Floats, bottom: Floats) -> Floats:
    """Return top / bottom, with 0 where `bottom` is 0."""
    return top / np.where(bottom > 0, bottom, np.inf)


def log_density(x: Floats, mean: Floats, variance: Floats) -> Floats:
    """Return the log of the normal density at x, or 0 where x is missing.

    The parameters are estimated in `core/_kernels/estimate/parameters.pyx`.
    """
    variance = np.maximum(variance, sys.float_info.min)
    with np.errstate(over="ignore"):
        logs = np.log(variance) + math.log(2 * math.pi) + (x - mean) ** 2 / variance
    return np.where(np.isnan(x), 0.0, -0.5 * logs)


# Priors, and Laplace's estimate with a row left out. The core has the other estimates.


def log_of(probabilities: Sequence[float]) -> Floats:
    """Return the logs of probabilities, with -inf for 0 and no warning about it."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def log_laplace(
    counts: Floats, totals: Floats, levels: "Array | int", alpha: PseudoCount
) -> Floats:
    """Return the log of Laplace's estimate, for counts from which a row was taken.

    Each count has its own total. A count or a total that rounding has left below 0 is taken as 0.
    """
    return np.log(np.maximum(counts, 0) + alpha) - np.log(np.maximum(totals, 0) + levels * alpha)


# Measures of what a column tells about the class. Information is in nats.


def entropy(counts: Floats) -> Floats:
    """Return the entropy of counts along their last axis, in nats."""
    share = counts / counts.sum(axis=-1, keepdims=True)
    return -(share * np.log(np.where(share > 0, share, 1))).sum(axis=-1)


def mutual_information(counts: Floats) -> float:
    """Return the mutual information of level and class, from counts by level and class."""
    counts = counts[counts.any(axis=1)]
    if not len(counts):
        return 0.0
    share = counts.sum(axis=1) / counts.sum()
    return max(0.0, float(entropy(counts.sum(axis=0)) - share @ entropy(counts)))


def chance_information(level_sizes: Floats, class_sizes: Floats) -> float:
    """Return the mutual information that levels and classes of these sizes have if independent.

    It is the sum of E[x log(x / E[x])] / N over the cells. Where a cell expects few rows, its count
    x is taken as binomial, and otherwise the sum has the chi-squared limit.
    """
    # Levels of one size give the same sum, and so do classes, so each size is worked out once.
    sizes, n_levels = np.unique(np.ceil(level_sizes[level_sizes > 0]), return_counts=True)
    shares, n_classes = np.unique(class_sizes[class_sizes > 0], return_counts=True)
    if n_levels.sum() < 2 or n_classes.sum() < 2:
        return 0.0
    total = sizes @ n_levels
    n, p = np.meshgrid(sizes, np.minimum(shares / class_sizes.sum(), 1 - 1e-9), indexing="ij")
    cells = (1 - p) / 2  # the chi-squared limit
    is_small = n * p < _FEW_EXPECTED
    n, p = n[is_small], p[is_small]
    probability = (1 - p) ** n  # of x = 0; the loop steps through the binomial from there
    expected = np.zeros(len(n))
    for x in range(1, 3 * _FEW_EXPECTED):
        probability *= np.maximum(n - x + 1, 0) / x * p / (1 - p)
        expected += probability * x * (math.log(x) - np.log(np.maximum(n * p, 1e-300)))
    cells[is_small] = expected
    return float(n_levels * (1 - sizes / total) @ cells @ n_classes / total)


def information_beyond_chance(counts: Floats) -> float:
    """Return `mutual_information`, less what chance alone would give, and at least 0."""
    chance = chance_information(counts.sum(axis=1), counts.sum(axis=0))
    return max(0.0, mutual_information(counts) - chance)


def saving_of_split(counts: Floats) -> float:
    """Return how many nats shorter the classes' description is with these levels than without.

    Each level past the first costs what a cut does in Fayyad and Irani's criterion, but for the
    part that they deduct, which would let two rows justify a split.
    """
    n_rows = float(counts.sum())
    n_classes = int(counts.any(axis=0).sum())
    cost = math.log(max(n_rows, 1)) + math.log(3**n_classes - 2)
    return n_rows * mutual_information(counts) - (len(counts) - 1) * cost


def mutual_information_of_normals(weight: Floats, mean: Floats, variance: Floats) -> float:
    """Return the mutual information of the class and a value that is normal within each class.

    It is the expected log of p(x | class) / p(x), by Gauss-Hermite quadrature in each class. What
    chance alone would give is taken off: half for each further mean and variance, over N.
    """
    mean, variance, weight = (by_class[weight > 0] for by_class in (mean, variance, weight))
    if not variance.any():
        return 0.0
    share = weight / weight.sum()
    nodes, node_weights = np.polynomial.hermite_e.hermegauss(64)
    total = 0.0
    for k in range(len(share)):
        logs = log_density(math.sqrt(variance[k]) * nodes[:, None], mean - mean[k], variance)
        gain = logs[:, k] - np.logaddexp.reduce(logs + np.log(share), axis=1)
        total += share[k] * (node_weights @ gain) / node_weights.sum()
    return max(0.0, total - (len(share) - 1) / max(weight.sum(), len(share)))


def per_count(class_counts: Floats) -> Floats:
    """Return each class's factor for a count, whose evidence is then log(1 + factor * count)."""
    shares = class_counts / class_counts.sum() if class_counts.any() else class_counts
    return np.divide(1, FERN_PRIOR_ROWS * shares, out=np.zeros(len(shares)), where=shares > 1e-200)


def beats_chance(leads: Floats) -> bool:
    """Return whether some leads sum to three standard errors above 0.

    A row's lead is how far a predictor favours its true class over the others.
    """
    return bool(leads.sum() >= 3 * math.sqrt(leads @ leads) > 0)


def good_turing(counts: Any, *, z: float = 1.96) -> Floats:
    """Estimate probabilities from counts by Simple Good-Turing.

    Parameters
    ----------
    counts : array-like of shape (n_levels,)
        How often each level was seen: whole numbers, with 0 for a level that was not.
    z : float, default=1.96
        Turing's estimate is used while it is this many standard deviations from the smoothed one.

    Returns
    -------
    probabilities : ndarray of shape (n_levels,)
        All positive. They sum to 1, and rise with the count.

    Raises
    ------
    ValueError
        If a count is fractional or negative.

    Examples
    --------
    >>> from nbfast import good_turing
    >>> (good_turing([2, 3, 0]) * 35).round(9).tolist()
    [12.0, 18.0, 5.0]
    """
    array = np.asarray(as_flat_array(counts))
    if array.ndim != 1 or not len(array) or array.dtype.kind not in "biuf":
        raise ValueError(
            f"counts has shape {array.shape} and dtype {array.dtype}; give a list of whole numbers"
        )
    if not isinstance(z, Real) or not 0 <= z < math.inf:
        raise ValueError(f"z is {reprlib.repr(z)}; give a finite number that is not negative")
    array = array.astype(np.float64)
    bad = ~((array >= 0) & (array < 1e150) & (array == np.floor(array)))
    if bad.any():
        raise ValueError(
            f"counts[{bad.argmax()}] is {array[bad.argmax()]}; Good-Turing needs whole counts, "
            "neither fractional nor negative"
        )
    return simple_good_turing(array, float(z))
