"""The public function for Simple Good-Turing."""

import math
import reprlib
from numbers import Real
from typing import Any

import numpy as np

from .._kernels.encode.factorize import are_numbers
from ..core._estimate import simple_good_turing
from ..core._types import Floats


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
