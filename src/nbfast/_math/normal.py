"""The normal density. Its parameters come from `_kernels/estimate/parameters.pyx`."""

import math
import sys

import numpy as np

from ..core._types import Floats


def ratio(top: Floats, bottom: Floats) -> Floats:
    """With 0 where `bottom` is 0."""
    return top / np.where(bottom > 0, bottom, np.inf)


def log_density(x: Floats, mean: Floats, variance: Floats) -> Floats:
    """0 for a missing x."""
    variance = np.maximum(variance, sys.float_info.min)
    with np.errstate(over="ignore"):
        logs = np.log(variance) + math.log(2 * math.pi) + (x - mean) ** 2 / variance
    return np.where(np.isnan(x), 0.0, -0.5 * logs)
