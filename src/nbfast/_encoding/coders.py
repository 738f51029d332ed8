"""How a column's numbers find their levels.

An `Encoder` joins several columns' coders, and gives each level a slot: a row of one table.
Only it and the kernels know how slots are numbered.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from ..core._kernels.common import BY_CODE, BY_CUT, BY_VALUE
from ..core._kernels.encode.encoder import Encoder, find_level
from ..core._types import Floats

EXACT_INTEGERS = 2**53
"""From here on, a double cannot tell integers apart."""
_ZERO = np.zeros(1)
_NO_FORMS: Mapping[str | None, float] = MappingProxyType({})


class Coder:
    """One column's `size` levels. Make one with `by_code`, `by_value` or `by_cut`."""

    __slots__ = ("forms", "keys", "mode", "size")

    def __init__(self, mode: int, size: int, keys: Floats) -> None:
        self.mode = mode
        self.size = size
        self.keys = keys
        self.forms: Mapping[str | None, float] = (
            _NO_FORMS  # the codes that have levels: see forms.py
        )


def by_code(size: int, origin: float = 0) -> Coder:
    """The levels are the whole numbers from `origin` on."""
    return Coder(BY_CODE, size, np.array([origin], np.float64) if origin else _ZERO)


def by_value(values: Floats) -> Coder:
    """The levels are these sorted values."""
    return Coder(BY_VALUE, len(values), values)


def by_cut(cuts: Floats) -> Coder:
    """The levels are the intervals between these cut points. A value equal to one goes left."""
    return Coder(BY_CUT, len(cuts) + 1, cuts)


def interval_of(cuts: Floats, value: float) -> int:
    """The level that `by_cut(cuts)` gives one value."""
    return find_level(BY_CUT, cuts, value)


def encoder_of(
    sources: Sequence[int], coders: Sequence[Coder], step: int, pairs: Any = (), bins: Any = None
) -> Encoder:
    """For these ascending columns of X, and a table with `step` doubles in a table row.

    Encoder describes `pairs` and `bins`.
    """
    modes, sizes = [coder.mode for coder in coders], [coder.size for coder in coders]
    keys = np.concatenate([coder.keys for coder in coders])
    return Encoder(sources, modes, sizes, keys, step, pairs, bins)
