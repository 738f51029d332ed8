"""The two passes over discrete columns: find their ranges, then count their levels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._input.dense import Dense
from .._kernels.count import count_levels
from .._kernels.scan import scan_columns
from .._kernels.tables import BY_CODE, BY_CUT, BY_VALUE, Encoder
from .._support.limits import check_cells
from .._support.threads import accumulate, for_slices
from .._support.typing import Array, Floats
from .base import Rows
from .counts import FEWER_LEVELS, total_of


class Slots(NamedTuple):
    """How one column's values find their levels."""

    mode: int
    size: int
    keys: Any

    @staticmethod
    def of_codes(size: int, origin: float = 0) -> "Slots":
        return Slots(BY_CODE, size, (origin,))

    @staticmethod
    def of_values(values: Floats) -> "Slots":
        return Slots(BY_VALUE, len(values), values)

    @staticmethod
    def of_cuts(cuts: Floats) -> "Slots":
        return Slots(BY_CUT, len(cuts) + 1, cuts)


def encoder_of(sources: Sequence[int], slots: Sequence[Slots], step: int) -> Encoder:
    modes, sizes, keys = zip(*slots, strict=True)
    return Encoder(sources, modes, sizes, np.concatenate(keys), step)


def scan(data: Dense, sources: Array, threads: int) -> tuple[Floats, Array]:
    """Each column's lowest and highest value, and the flags of what it holds."""
    spans, flags = np.empty((len(sources), 2)), np.zeros(len(sources), np.intc)
    spans[:] = np.inf, -np.inf
    found = []

    def task(part: slice) -> int:
        own = spans.copy(), flags.copy()
        scan_columns(data.rows(part), sources, *own)
        found.append(own)
        return 0

    for_slices(task, data.n_rows, data.step(), threads)
    for own_spans, own_flags in found:
        np.minimum(spans[:, 0], own_spans[:, 0], out=spans[:, 0])
        np.maximum(spans[:, 1], own_spans[:, 1], out=spans[:, 1])
        flags |= own_flags
    return spans, flags


def count_slots(data: Dense, encoder: Encoder, rows: Rows) -> tuple[Floats, int]:
    check_cells(encoder.slots, rows.n_classes, f"{encoder.slots:,} levels", FEWER_LEVELS)
    parts, saw = accumulate(
        lambda part, out: count_levels(data.rows(part), *rows.part(part), encoder, out),
        (encoder.slots, rows.n_classes),
        data.n_rows,
        data.step(),
        rows.threads,
    )
    return total_of(parts), saw
