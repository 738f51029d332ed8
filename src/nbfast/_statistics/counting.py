"""Runs the counting kernels over a batch, a slice of rows at a time and perhaps on threads."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._input.dense import Dense
from .._input.faults import Checker
from .._input.labels import Classes, Labels
from .._input.sparse import Sparse
from .._kernels.count import add_entries, add_values, count_classes, count_levels
from .._kernels.encode import Encoder
from .._kernels.factorize import recode
from .._kernels.update import Journal
from .._support.limits import check_size
from .._support.threads import accumulate, for_slices
from .._support.typing import Array, Floats
from .counts import Counts
from .moments import Moments


class Targets(NamedTuple):
    """The class of each row of a batch, as its lane, and the row's weight."""

    lanes: Array
    weights: Floats | None
    n_classes: int
    threads: int

    def take(self, rows: slice | Array) -> "Targets":
        weights = None if self.weights is None else self.weights[rows]
        return Targets(self.lanes[rows], weights, self.n_classes, self.threads)

    def row_weights(self) -> Floats:
        return np.ones(len(self.lanes)) if self.weights is None else self.weights

    def by_class(self) -> Floats:
        """Rows by classes, with each row's weight in its own class."""
        return (self.lanes[:, None] == np.arange(self.n_classes)) * self.row_weights()[:, None]


def count_targets(
    labels: Labels, weights: Floats | None, classes: Classes, threads: int
) -> tuple[Targets, Counts]:
    """The targets, and the weight of each class. `labels` is given up."""
    lanes = classes.lanes_of(labels.found, 0)  # any that are not among the classes have no weight
    if not np.array_equal(lanes, np.arange(len(lanes))):
        recode(labels.codes, lanes)
    if weights is None and labels.sizes is not None:
        totals = np.bincount(lanes, labels.sizes, len(classes)).astype(np.float64)[None]
    else:
        totals = count_classes(labels.codes, weights, len(classes))
    return Targets(labels.codes, weights, len(classes), threads), Counts(totals)


def _total(parts: list[Floats]) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses what is not finite
        for part in parts[1:]:
            parts[0] += part
    return parts[0]


def count_parts(
    task: Callable[[slice, Floats], int], n_lines: int, n_rows: int, step: int, targets: Targets
) -> tuple[Floats, int]:
    """What a task adds, for all the slices of rows, to counts by line and class; and its flags."""
    parts, flags = accumulate(task, (n_lines, targets.n_classes), n_rows, step, targets.threads)
    return _total(parts), flags


def count_slots(data: Dense, encoder: Encoder, targets: Targets) -> tuple[Floats, int]:
    """Counts by slot and class, and the flags of what the data held."""
    check_size(encoder.slots, targets.n_classes, f"{encoder.slots:,} levels")

    def task(part: slice, out: Floats) -> int:
        return count_levels(data.rows(part), *targets.take(part)[:2], encoder, out)

    return count_parts(task, encoder.slots, data.n_rows, data.step(), targets)


def _add_columns(
    data: Dense,
    sources: Array,
    targets: Targets,
    planes: int,
    refused: int,
    threshold: float | None,
) -> tuple[list[Floats], int]:
    """Each part's sums or moments, as planes by columns by classes."""

    def task(part: slice, out: Floats) -> int:
        lanes, weights = targets.take(part)[:2]
        return add_values(data.rows(part), lanes, weights, sources, refused, threshold, out)

    shape = (targets.n_classes, planes, (len(sources) + 3) & ~3)
    parts, flags = accumulate(task, shape, data.n_rows, data.step(), targets.threads)
    return [part[:, :, : len(sources)].transpose(1, 2, 0) for part in parts], flags


def count_moments(data: Dense, sources: Array, targets: Targets, checker: Checker) -> Moments:
    n, weights = len(sources), targets.weights
    check_size(n, targets.n_classes, f"{n:,} Gaussian columns", "use fewer columns")
    parts, flags = _add_columns(data, sources, targets, 4, checker.refused, None)
    checker.check(flags, data, sources)
    least = 1.0 if weights is None else float(weights.min(where=weights > 0, initial=1e300))

    def moments_of(part: Floats) -> Moments:
        planes = np.zeros((5, n, targets.n_classes))
        planes[:4] = part
        return Moments(planes, least)

    total = moments_of(parts[0]).checked()
    for part in parts[1:]:
        total = total.plus(moments_of(part), 1, Journal())
    return total


def sum_columns(
    data: Dense | Sparse, targets: Targets, refused: int, threshold: float | None
) -> tuple[Floats, int]:
    """Each column's weighted sum by class, and the flags of what the data held."""
    if isinstance(data, Dense):
        sources = np.arange(data.n_columns, dtype=np.intp)
        parts, flags = _add_columns(data, sources, targets, 1, refused, threshold)
        return np.ascontiguousarray(_total(parts)[0]), flags

    def add(part: slice, rows: Targets, out: Floats) -> int:
        return add_entries(*data.lines(part), data.by_column, *rows[:2], refused, threshold, out)

    if data.by_column:
        sums = np.zeros((data.n_columns, targets.n_classes))
        step = max(data.step(), data.n_columns * data.n_rows // (16 * len(data.values) + 1))
        flags = for_slices(
            lambda part: add(part, targets, sums[part]), data.n_columns, step, targets.threads
        )
        return sums, flags
    return count_parts(
        lambda part, out: add(part, targets.take(part), out),
        data.n_columns,
        data.n_rows,
        data.step(),
        targets,
    )
