"""Measures of what a column tells about the class. Information is in nats."""

import math

import numpy as np

from ..core._types import Floats
from .normal import log_density

_PRIOR_ROWS = 0.25
_FEW_EXPECTED = 20


def entropy(counts: Floats) -> Floats:
    """In nats, along the last axis."""
    share = counts / counts.sum(axis=-1, keepdims=True)
    return -(share * np.log(np.where(share > 0, share, 1))).sum(axis=-1)


def mutual_information(counts: Floats) -> float:
    """From counts by level and class."""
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
    sizes, n_levels = np.unique(np.ceil(level_sizes[level_sizes > 0]), return_counts=True)
    shares, n_classes = np.unique(class_sizes[class_sizes > 0], return_counts=True)
    if n_levels.sum() < 2 or n_classes.sum() < 2:
        return 0.0
    total = sizes @ n_levels
    n, p = np.meshgrid(sizes, np.minimum(shares / class_sizes.sum(), 1 - 1e-9), indexing="ij")
    cells, is_small = (1 - p) / 2, n * p < _FEW_EXPECTED
    n, p = n[is_small], p[is_small]
    probability, expected = (1 - p) ** n, np.zeros(len(n))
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
    """How much shorter the classes' description is by these levels than without them, in nats.

    Each level past the first costs what a cut does in Fayyad and Irani's criterion, but for the
    part that they deduct, which would let two rows justify a split.
    """
    n_rows, n_classes = float(counts.sum()), int(counts.any(axis=0).sum())
    cost = math.log(max(n_rows, 1)) + math.log(3**n_classes - 2)
    return n_rows * mutual_information(counts) - (len(counts) - 1) * cost


def mutual_information_of_normals(weight: Floats, mean: Floats, variance: Floats) -> float:
    """The expected log of p(x | class) / p(x), by Gauss-Hermite quadrature in each class.

    What chance alone would give is taken off: half for each further mean and variance, over N.
    """
    mean, variance, weight = mean[weight > 0], variance[weight > 0], weight[weight > 0]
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
    """Return by class what a count is multiplied by. Its evidence is the log of 1 plus that."""
    shares = class_counts / class_counts.sum() if class_counts.any() else class_counts
    return np.divide(1, _PRIOR_ROWS * shares, out=np.zeros(len(shares)), where=shares > 1e-200)


def beats_chance(leads: Floats) -> bool:
    """Return whether the leads of rows' true classes sum to three standard errors above 0."""
    return bool(leads.sum() >= 3 * math.sqrt(leads @ leads) > 0)
