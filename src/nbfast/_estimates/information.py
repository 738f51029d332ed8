"""A column's mutual information with the class, in nats."""

import math

import numpy as np

from .._statistics.levels import KeyedCounts
from .._statistics.moments import Moments
from .._statistics.table import ColumnCounts
from .._support.typing import Floats
from .binning import bins_of, entropy
from .gaussian import column_gaussians, density_terms, log_density


def _of_counts(counts: Floats) -> float:
    counts = counts[counts.any(axis=1)]
    share = counts.sum(axis=1) / counts.sum()
    return float(entropy(counts.sum(axis=0)) - share @ entropy(counts)) * math.log(2)


def _of_gaussians(moments: Moments) -> float:
    """The expected log of p(x | class) / p(x), by Gauss-Hermite quadrature in each class."""
    weight = moments.counts.array[0]
    mean, variance = (array[0, weight > 0] for array in column_gaussians(moments))
    if not variance.any():
        return 0.0
    share = weight[weight > 0] / weight.sum()
    nodes, node_weights = np.polynomial.hermite_e.hermegauss(64)
    total = 0.0
    for k in range(len(share)):
        x = math.sqrt(variance[k]) * nodes[:, None]
        logs = log_density(x, mean - mean[k], *density_terms(variance))
        gain = logs[:, k] - np.logaddexp.reduce(logs + np.log(share), axis=1)
        total += share[k] * (node_weights @ gain) / node_weights.sum()
    return total


def mutual_information(column: ColumnCounts) -> float:
    if not column.counts.live:
        return 0.0
    if isinstance(column, Moments):
        return max(0.0, _of_gaussians(column))
    if isinstance(column, KeyedCounts) and column.kind != "binned":
        return max(0.0, _of_counts(column.counts.array))
    return max(0.0, _of_counts(bins_of(column)[1]))  # type: ignore[arg-type]
