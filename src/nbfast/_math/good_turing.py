"""Gale and Sampson's Simple Good-Turing, bounded so that it is defined on every table."""

import math
import reprlib
from numbers import Real
from typing import Any

import numpy as np

from .._kernels.encode.factorize import are_numbers
from ..core._types import Floats


def _slope(r: Floats, n_r: Floats) -> float:
    """The slope of log Z_r on log r, where Z_r spreads N_r over the gap to its neighbours."""
    if len(r) == 1:
        return -1.0
    below = np.append(0, r[:-1])
    above = np.append(r[1:], 2 * r[-1] - r[-2])
    x, y = np.log(r), np.log(2 * n_r / (above - below))
    x -= x.mean()
    spread = float(x @ x)
    return min(-1.0, float(x @ (y - y.mean())) / spread) if spread else -1.0


def _adjusted_counts(r: Floats, n_r: Floats, z: float) -> Floats:
    """Turing's estimate while it differs significantly from the smoothed one, then that."""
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
    seen = counts > 0
    if not seen.any():
        return np.full(len(counts), 1 / len(counts))
    r, place, levels = np.unique(counts[seen], return_inverse=True, return_counts=True)
    n_r = levels.astype(np.float64)
    adjusted = _adjusted_counts(r, n_r, z)
    q = adjusted / (n_r @ adjusted)
    total, n_0, n_1 = r @ n_r, len(counts) - len(place), n_r[0] if r[0] == 1 else 0.0
    odds = 1 / (total + 1) if n_1 == 0 else math.inf if n_1 == total else n_1 / (total - n_1)
    q_0 = min(odds / n_0, q.min() / 2) if n_0 else 0.0
    probabilities = np.full(len(counts), q_0)
    probabilities[seen] = q[place]
    return probabilities / (1 + n_0 * q_0)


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
    is_nested = isinstance(counts, list | tuple) and not are_numbers(counts)
    array = np.empty(len(counts), object) if is_nested else np.asarray(counts)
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
