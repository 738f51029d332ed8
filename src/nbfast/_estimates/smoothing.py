"""P(level | class) and P(class), from counts. The Laplace formula itself is `tables.laplace`."""

import numpy as np

from .._kernels.tables import laplace, new_table
from .._math.good_turing import simple_good_turing
from .._statistics.counts import Counts
from .._support.typing import Floats
from .terms import Deferred

DEFERRED_CELLS = 512
"""Tables smaller than this are quicker to make than to put off."""


def log_prior(class_counts: Counts, alpha: float) -> Floats:
    """(N_k + alpha) / (N + K alpha)"""
    counts = class_counts.totals
    out = np.empty(len(counts))
    laplace(counts[:, None], None, len(counts), alpha, 1.0, out[:, None])
    return out


def log_of(probabilities: "Floats | tuple[float, ...] | list[float]") -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def log_conditional(
    counts: Floats, alpha: float | None, out: Floats, weight: float = 1.0
) -> Floats:
    """Fill `out` with weight * log P(level | class). An `alpha` of None means Good-Turing."""
    if weight == 0 or not len(counts):
        out[:] = 0
    elif alpha is not None:
        laplace(counts, None, len(counts), alpha, weight, out)
    else:
        for k in range(counts.shape[1]):
            out[:, k] = weight * np.log(simple_good_turing(counts[:, k]))
    return out


def multinomial(counts: Counts, levels: int, alpha: float, weight: float) -> Deferred:
    """A Laplace table with alpha > 0, whose denominators come from the running totals."""
    return Deferred(counts.array, counts.totals, levels, alpha, weight)


def made(term: Deferred) -> Floats:
    table = new_table(*term.counts.shape)
    laplace(*term, table)
    return table
