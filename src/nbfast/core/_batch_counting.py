"""Runs the counting kernels over a batch, a slice of rows at a time and perhaps on threads.

Each function returns its result, and the *flags* of what the data held: the `HAS_*` bits of
`_kernels/common.pxd`. `refused` has the flags of the values that the caller will refuse.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ._dense import Dense
from ._kernels.count import batch as kernels
from ._kernels.encode.encoder import Encoder
from ._limits import check_size
from ._sparse import Sparse
from ._threads import accumulate, for_slices, slices
from ._types import Array, Floats

Task: TypeAlias = Callable[[slice, Floats], int]
"""A function that adds a slice of rows to an array, and returns their flags."""
MOST_WEIGHTS_IN_A_SUM = 1 << 20


class Targets(NamedTuple):
    """The class id and the weight of each row of a batch, and the threads that may count them."""

    class_ids: Array
    weights: Floats | None
    n_classes: int
    threads: int

    def take(self, rows: slice | Array) -> "Targets":
        weights = None if self.weights is None else self.weights[rows]
        return Targets(self.class_ids[rows], weights, self.n_classes, self.threads)

    def row_weights(self) -> Floats:
        return np.ones(len(self.class_ids)) if self.weights is None else self.weights


def add_up(
    task: Task,
    shape: tuple[int, ...],
    step: int,
    targets: Targets,
    join: Callable[[Floats | None, Floats], Floats] | None = None,
    least_groups: int = 1,
) -> tuple[Floats, int]:
    """Run a task on all the rows, in parts whose arrays are then summed.

    `join`, if given, takes the place of that sum, and its first total is None. No part has more
    than a million weights, which bounds the rounding error.
    """
    n_rows = len(targets.class_ids)
    total: Floats | None = None
    flags = 0
    block_size = n_rows if targets.weights is None else MOST_WEIGHTS_IN_A_SUM
    for block in slices(n_rows, block_size):
        parts, block_flags = accumulate(task, shape, block, step, targets.threads, least_groups)
        flags |= block_flags
        with np.errstate(over="ignore", invalid="ignore"):  # The caller refuses what is not finite.
            for part in parts:
                total = (join or _add)(total, part)
    assert total is not None
    return total, flags


def _add(total: Floats | None, part: Floats) -> Floats:
    return part if total is None else np.add(total, part, out=total)


def count_slots(data: Dense, encoder: Encoder, targets: Targets) -> tuple[Floats, int]:
    """Count the cells of the encoder's columns, by slot and class."""
    check_size(encoder.slots, targets.n_classes, f"{encoder.slots:,} levels")

    def task(part: slice, out: Floats) -> int:
        rows = targets.take(part)
        return kernels.count_levels(data.rows(part), rows.class_ids, rows.weights, encoder, out)

    # Whole numbers add exactly, so each thread may have counts of its own, if it has enough to do.
    n_worth = data.n_rows * len(encoder.sources) // (8 * encoder.slots * targets.n_classes + 1)
    n_groups = min(targets.threads, n_worth) if targets.weights is None else 1
    return add_up(task, (encoder.slots, targets.n_classes), data.step(), targets, None, n_groups)


def _values_task(
    data: Dense, columns: Array, targets: Targets, refused: int, threshold: float | None
) -> Task:
    """Return a task that adds to sums or moments, by class, plane and column (padded to fours)."""

    def task(part: slice, out: Floats) -> int:
        rows = targets.take(part)
        return kernels.add_values(
            data.rows(part), rows.class_ids, rows.weights, columns, refused, threshold, out
        )

    return task


def sum_moments(data: Dense, columns: Array, targets: Targets, refused: int) -> tuple[Floats, int]:
    """Find some columns' moments by plane, column and class. `count/layout.pxd` has the planes."""
    n = len(columns)
    check_size(n, targets.n_classes, f"{n:,} Gaussian columns", "use fewer columns")

    def join(total: Floats | None, part: Floats) -> Floats:
        planes = np.zeros((5, n, targets.n_classes))
        planes[:4] = part[:, :, :n].transpose(1, 2, 0)
        kernels.centre_moments(planes)
        if total is None:
            return planes
        kernels.combine_moments(total, planes, 1, total[0] + planes[0])
        return total

    task = _values_task(data, columns, targets, refused, None)
    return add_up(task, (targets.n_classes, 4, (n + 3) // 4 * 4), data.step(), targets, join)


def sum_columns(
    data: Dense | Sparse, targets: Targets, refused: int, threshold: float | None
) -> tuple[Floats, int]:
    """Sum each column by class. If there is a `threshold`, count the values above it instead."""
    n = data.n_columns
    if isinstance(data, Dense):
        task = _values_task(data, np.arange(n, dtype=np.intp), targets, refused, threshold)
        sums, flags = add_up(task, (targets.n_classes, 1, (n + 3) // 4 * 4), data.step(), targets)
        return np.ascontiguousarray(sums[:, 0, :n].T), flags

    def add(part: slice, out: Floats) -> int:
        rows = targets if data.by_column else targets.take(part)
        entries = *data.compressed(part), data.by_column
        return kernels.add_entries(*entries, rows.class_ids, rows.weights, refused, threshold, out)

    if not data.by_column:
        return add_up(add, (n, targets.n_classes), data.step(), targets)
    sums = np.zeros((n, targets.n_classes))
    step = max(data.step(), n * data.n_rows // (16 * len(data.values) + 1))
    return sums, for_slices(lambda part: add(part, sums[part]), n, step, targets.threads)
