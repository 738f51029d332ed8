"""P(level | class) and P(class), from counts. Laplace's formula is in `_kernels/estimate/`."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..core._kernels.estimate.parameters import laplace
from ..core._types import Array, Floats
from .good_turing import simple_good_turing

PseudoCount: TypeAlias = float | Floats
"""What is added to every count: Laplace's lambda, or the m-estimate's number for each class."""


def log_prior(class_counts: Floats, alpha: float) -> Floats:
    """(N_k + alpha) / (N + K alpha)"""
    return laplace(class_counts[:, None], None, len(class_counts), alpha, 1.0).ravel()


def log_of(probabilities: Sequence[float]) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def log_conditional(
    counts: Floats, alpha: PseudoCount | None, weight: float = 1.0, out: Floats | None = None
) -> Floats:
    """weight * log P(level | class), levels by classes. An `alpha` of None means Good-Turing.

    `out`, if given, may be wider than `counts`, or be `counts` itself.
    """
    if alpha is not None and weight and len(counts):
        return laplace(counts, None, len(counts), alpha, weight, out)
    out = np.zeros(counts.shape) if out is None else out
    for k in range(counts.shape[1] if len(counts) else 0):
        out[:, k] = weight * np.log(simple_good_turing(counts[:, k])) if weight else 0
    return out


def log_laplace(
    counts: Floats, totals: Floats, levels: "Array | int", alpha: PseudoCount
) -> Floats:
    """Laplace's estimate for counts from which a row was taken, each with a total of its own."""
    return np.log(np.maximum(counts, 0) + alpha) - np.log(np.maximum(totals, 0) + levels * alpha)
