"""Finds the levels of values. An `Encoder` gives each level a slot, which is a row of one table."""

import numpy as np

from ._dense import Dense
from ._kernels.common import BY_CODE
from ._kernels.encode.encoder import Encoder, find_slots
from ._kernels.encode.scan import scan_columns
from ._limits import check_size
from ._threads import for_slices
from ._types import Array, Floats


def code_encoder(sizes: Array, step: int = 1) -> Encoder:
    """Return an encoder for codes from 0 in every column, and `step` doubles in a table row."""
    n = len(sizes)
    return Encoder(np.arange(n, dtype=np.intp), np.full(n, BY_CODE), sizes, np.zeros(n), step)


def check_slots(n_levels: Array, n_classes: int) -> None:
    """Refuse too large a table. Each column has a slot for missing values, and two for unseen."""
    total = n_levels.sum(dtype=float)
    check_size(total + 3 * len(n_levels), n_classes, f"{total:,.0f} levels", "use fewer levels")


def slots_of(values: Array, encoder: Encoder) -> Array:
    """Return the slot of each cell of the encoder's columns."""
    slots = np.empty((len(values), len(encoder.sizes)), np.int32)
    find_slots(values, encoder, slots)
    return slots


def levels_of(values: Array, encoder: Encoder) -> Array:
    """Return the level of each cell of the encoder's columns, or else MISSING or UNSEEN."""
    levels = slots_of(values, encoder)
    encoder.to_levels(levels)
    return levels


def scan(data: Dense, columns: Array, threads: int) -> tuple[Floats, Floats, Array]:
    """Return the lowest value, the highest value and the flags of each of these columns."""
    found = []

    def task(part: slice) -> int:
        ends = np.tile([np.inf, -np.inf], (len(columns), 1))
        flags = np.zeros(len(columns), np.intc)
        scan_columns(data.rows(part), columns, ends, flags)
        found.append((ends, flags))
        return 0

    for_slices(task, data.n_rows, data.step(), threads)
    ends, flags = map(np.array, zip(*found, strict=True))
    return ends[..., 0].min(axis=0), ends[..., 1].max(axis=0), np.bitwise_or.reduce(flags)
