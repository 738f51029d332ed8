"""The second step: from counts by level (and class) to log-probabilities of the levels.

As in Gale and Sampson, r is a count, and N_r is the number of levels that have it.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ._checks import check, read_floats
from ._kernels.estimate.parameters import laplace
from ._types import Floats


def log_maximum_likelihood(counts: ArrayLike) -> Floats:
    """Return log(count / total) along the first axis. Counts that are all 0 share equally.

    >>> log_maximum_likelihood([3, 0]).tolist()
    [0.0, -inf]
    """
    return log_laplace(counts, 0)


def log_laplace(counts: ArrayLike, alpha: float = 1.0) -> Floats:
    """Return log((count + alpha) / (total + n_levels * alpha)) along the first axis.

    >>> np.exp(log_laplace([3, 0])).round(9).tolist()
    [0.8, 0.2]
    """
    alpha = float(read_floats("alpha", alpha, (0,), 0))
    return _estimate(read_floats("counts", counts, (2, 1), 0), alpha)


def log_good_turing(counts: ArrayLike) -> Floats:
    """Return the logs of the Simple Good-Turing estimate along the first axis, from whole counts.

    >>> (np.exp(log_good_turing([2, 3, 0])) * 35).round(9).tolist()
    [12.0, 18.0, 5.0]
    """
    counts = read_floats("counts", counts, (2, 1), 0)
    check(not np.any(counts % 1), "counts holds a fraction, and Good-Turing needs whole counts")
    return _estimate(counts, None)


def _estimate(counts: Floats, alpha: float | None) -> Floats:
    return log_conditional(counts.reshape(len(counts), -1), alpha).reshape(counts.shape)


def log_conditional(
    counts: Floats, alpha: float | Floats | None, weight: float = 1.0, out: Floats | None = None
) -> Floats:
    """Return weight * log P(level | class), by level and class.

    If `alpha` is None the estimate is Good-Turing's. `weight` is the feature's. `out`, if given,
    may be wider than `counts`, or be `counts` itself.
    """
    if alpha is not None and weight and len(counts):
        return laplace(counts, None, len(counts), alpha, weight, out)
    out = np.zeros(counts.shape) if out is None else out
    if weight and len(counts):
        for k in range(counts.shape[1]):
            out[:, k] = weight * np.log(simple_good_turing(counts[:, k]))
    else:
        out[:, : counts.shape[1]] = 0
    return out


def _slope(r: Floats, n_r: Floats) -> float:
    """Return the slope of log Z_r on log r. Z_r spreads N_r over the gap to its neighbours."""
    if len(r) == 1:
        return -1.0
    below = np.append(0, r[:-1])
    above = np.append(r[1:], 2 * r[-1] - r[-2])
    x = np.log(r)
    y = np.log(2 * n_r / (above - below))
    x -= x.mean()
    spread = float(x @ x)
    return min(-1.0, float(x @ (y - y.mean())) / spread) if spread else -1.0


def _adjusted_counts(r: Floats, n_r: Floats, z: float) -> Floats:
    """Return r*, which is Turing's until that is no longer far from the smoothed one."""
    exponent = _slope(r, n_r) + 1
    adjusted = r * (1 + 1 / r) ** exponent
    last = 0.0
    for i in range(len(r) - 1):
        if r[i + 1] != i + 2:
            break
        turing = r[i + 1] * n_r[i + 1] / n_r[i]
        deviation = r[i + 1] / n_r[i] * math.sqrt(n_r[i + 1] * (1 + n_r[i + 1] / n_r[i]))
        if abs(turing - adjusted[i]) <= z * deviation or not last < turing < adjusted[i + 1]:
            break
        adjusted[i] = last = turing
    return adjusted


def simple_good_turing(counts: Floats, z: float = 1.96) -> Floats:
    """Return Gale and Sampson's probabilities, with the bounds that docs/model.md describes."""
    seen = counts > 0
    if not seen.any():
        return np.full(len(counts), 1 / len(counts))
    r, rank, n_levels = np.unique(counts[seen], return_inverse=True, return_counts=True)
    n_r = n_levels.astype(np.float64)
    adjusted = _adjusted_counts(r, n_r, z)
    q = adjusted / (n_r @ adjusted)
    total = float(r @ n_r)
    n_0 = len(counts) - len(rank)
    n_1 = n_r[0] if r[0] == 1 else 0.0
    # These are the odds of an unseen level. Each gets at most half of the rarest level's share.
    if n_1 == 0:
        odds = 1 / (total + 1)
    elif n_1 == total:
        odds = math.inf
    else:
        odds = n_1 / (total - n_1)
    q_0 = min(odds / n_0, q.min() / 2) if n_0 else 0.0
    probabilities = np.full(len(counts), q_0)
    probabilities[seen] = q[rank]
    return probabilities / (1 + n_0 * q_0)
