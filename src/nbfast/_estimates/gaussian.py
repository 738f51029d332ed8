"""Means, variances and log-densities."""

import math
import sys

import numpy as np

from .._kernels.tables import new_table
from .._statistics.moments import Moments, ratio
from .._typing import Array, Floats
from .terms import Gaussians

VARIANCE_FLOOR = 1e-9
"""The share of a NaiveBayes column's own variance that is added to each class's."""


def class_moments(moments: Moments) -> tuple[Floats, Floats, Floats, Floats]:
    """Mean and variance by column and class (0 for a class with no value), then pooled."""
    weight = moments.counts.array
    pooled_mean, pooled_variance = (array[:, None] for array in moments.pooled())
    constant = (pooled_variance == 0) & (weight > 0)
    mean = np.where(constant, pooled_mean, moments.origin + moments.offset)
    variance = np.where(constant, 0.0, ratio(moments.squares, weight))
    return mean, variance, pooled_mean, pooled_variance


def column_gaussians(moments: Moments) -> tuple[Floats, Floats]:
    """NaiveBayes's means and variances. The variance of a constant column is 0."""
    mean, variance, pooled_mean, pooled_variance = class_moments(moments)
    has_values = moments.counts.array > 0
    variance = np.where(has_values, variance, pooled_variance) + VARIANCE_FLOOR * pooled_variance
    return np.where(has_values, mean, pooled_mean), variance


def density_terms(variance: Floats) -> tuple[Floats, Floats]:
    """The scale and log_norm with which log N(x) = log_norm - ((x - mean) * scale)^2.

    A variance of 0 becomes the narrowest spike that a double can describe.
    """
    variance = np.maximum(variance, sys.float_info.min)
    return np.sqrt(0.5 / variance), -0.5 * (np.log(variance) + math.log(2 * math.pi))


def log_density(x: Floats, mean: Floats, scale: Floats, log_norm: Floats) -> Floats:
    """0 for a missing x."""
    with np.errstate(over="ignore"):
        return np.where(np.isnan(x), 0.0, log_norm - ((x - mean) * scale) ** 2)


def gaussian_terms(
    sources: Array, mean: Floats, variance: Floats, weights: Floats, log_prior: Floats
) -> tuple[Gaussians, Floats]:
    """The terms, and the bias. A column whose variances are all 0 at one mean adds nothing."""
    possible = np.flatnonzero(log_prior > -np.inf)
    first = possible[0]
    alike = (mean == mean[:, [first]]) & (variance == variance[:, [first]])
    same = alike[:, possible].all(axis=1)
    weights = np.where(same & (variance[:, first] == 0), 0.0, weights)
    scale, log_norm = density_terms(variance)
    scale, log_norm = scale * np.sqrt(weights)[:, None], log_norm * weights[:, None]
    common = np.column_stack([sources, mean[:, first], scale[:, first], log_norm[:, first]])
    tables = [new_table(*mean.shape) for _ in range(3)]
    own = ~same & (weights > 0)
    for table, values in zip(tables, (mean, scale, log_norm), strict=True):
        table[own, : len(log_prior)] = values[own]
    terms = Gaussians(sources, tables[0], tables[1], tables[2], common[same & (weights > 0)])
    return terms, log_prior + log_norm[own].sum(axis=0)
