"""HyperLogLog (Flajolet and others, 2007): about how many distinct values there were, to 7%."""

import math

import numpy as np

from .._kernels.text.messages import hash_spellings
from .._support.typing import Scalar

REGISTERS = 256


def sketch_of(values: list[Scalar], earlier: bytes = b"") -> bytes:
    """Return the registers of some values, together with those of an `earlier` sketch."""
    registers = np.frombuffer(earlier or bytes(REGISTERS), np.uint8).copy()
    rest, places = np.modf(hash_spellings(values) * REGISTERS)
    np.maximum.at(registers, places.astype(np.intp), (1 - np.frexp(rest)[1]).astype(np.uint8))
    return registers.tobytes()


def n_distinct(sketch: bytes) -> float:
    """Return the estimate. While registers are empty, their number gives a better one."""
    estimate = 0.718 * REGISTERS**2 / sum(2.0**-register for register in sketch)
    n_empty = sketch.count(0)
    if n_empty and estimate < 2.5 * REGISTERS:
        return REGISTERS * math.log(REGISTERS / n_empty)
    return estimate
