"""Priors, and Laplace's estimate with a row left out. The core has the other estimates."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..core._kernels.estimate.parameters import laplace
from ..core._types import Array, Floats

PseudoCount: TypeAlias = float | Floats
"""What is added to every count: Laplace's lambda, or the m-estimate's number for each class."""


def log_prior(class_counts: Floats, alpha: float) -> Floats:
    """(N_k + alpha) / (N + K alpha)"""
    return laplace(class_counts[:, None], None, len(class_counts), alpha, 1.0).ravel()


def log_of(probabilities: Sequence[float]) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def log_laplace(
    counts: Floats, totals: Floats, levels: "Array | int", alpha: PseudoCount
) -> Floats:
    """Laplace's estimate for counts from which a row was taken, each with a total of its own."""
    return np.log(np.maximum(counts, 0) + alpha) - np.log(np.maximum(totals, 0) + levels * alpha)
