"""Means, variances and log-densities."""

import math
import sys

import numpy as np

from .._kernels.tables import new_table
from .._statistics.moments import Moments, ratio
from .._support.typing import Array, Floats
from .terms import Gaussians

VARIANCE_FLOOR = 1e-9
"""The share of a NaiveBayes column's own variance that is added to each class's."""


def class_moments(moments: Moments) -> tuple[Floats, Floats, Floats, Floats]:
    """Mean and variance by column and class (0 for a class with no value), then pooled."""
    weight = moments.counts.array
    pooled_mean, pooled_variance = (array[:, None] for array in moments.pooled())
    mean, variance = moments.origin + moments.offset, ratio(moments.squares, weight)
    constant = np.flatnonzero(pooled_variance == 0)
    mean[constant], variance[constant] = pooled_mean[constant] * (weight[constant] > 0), 0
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
    scale = np.maximum(variance, sys.float_info.min)
    log_norm = np.log(scale)
    log_norm += math.log(2 * math.pi)
    log_norm *= -0.5
    return np.sqrt(np.divide(0.5, scale, out=scale), out=scale), log_norm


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
    same = np.flatnonzero(mean[:, first] == mean[:, possible[-1]])
    for array in (mean, variance):
        same = same[(array[same][:, possible] == array[same, first, None]).all(axis=1)]
    scale, log_norm = density_terms(variance)
    if (weights != 1).any():
        scale *= np.sqrt(weights)[:, None]
        log_norm *= weights[:, None]
    kept = same[variance[same, first] > 0]
    common = np.column_stack([sources[kept], *(x[kept, first] for x in (mean, scale, log_norm))])
    tables = [new_table(*mean.shape) for _ in range(3)]
    for table, values in zip(tables, (mean, scale, log_norm), strict=True):
        table[:, : len(log_prior)] = values
        table[same] = 0
    bias = log_prior + np.einsum("jk->k", tables[2])[: len(log_prior)]
    return Gaussians(sources, tables[0], tables[1], tables[2], common), bias
