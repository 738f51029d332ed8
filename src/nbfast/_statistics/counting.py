"""Runs the counting kernels over a batch, a slice of rows at a time and perhaps on threads."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._input.dense import Dense
from .._input.faults import Checker
from .._input.labels import Classes, Labels
from .._input.sparse import Sparse
from .._kernels.count.update import Journal
from .._kernels.encode.factorize import recode
from .._math.multinomial import Entries
from ..core._kernels.common import HAS_INFINITY, HAS_NAN, HAS_NEGATIVE
from ..core._kernels.count.batch import add_entries, add_values, count_classes, count_levels
from ..core._kernels.encode.encoder import Encoder
from ..core._limits import check_size
from ..core._threads import accumulate, for_slices, slices
from ..core._types import Array, Floats
from .counts import Counts
from .moments import Moments
from .sparse import SparseCounts

Task = Callable[[slice, Floats], int]
_MOST_SUMMED = 1 << 20


class Targets(NamedTuple):
    """The class of each row of a batch, as its id, and the row's weight."""

    class_ids: Array
    weights: Floats | None
    n_classes: int
    threads: int

    def take(self, rows: slice | Array) -> "Targets":
        weights = None if self.weights is None else self.weights[rows]
        return Targets(self.class_ids[rows], weights, self.n_classes, self.threads)

    def row_weights(self) -> Floats:
        return np.ones(len(self.class_ids)) if self.weights is None else self.weights

    def weights_are_copies(self) -> bool:
        """Whether a row's weight is the number of copies of it.

        Weights that are the same throughout each class only say how much that class matters.
        """
        if self.weights is None:
            return True
        class_ids, weights = self.class_ids[self.weights > 0], self.weights[self.weights > 0]
        one_of_each = np.zeros(self.n_classes)
        one_of_each[class_ids] = weights
        return not (weights % 1).any() and bool((weights != one_of_each[class_ids]).any())


def count_targets(
    labels: Labels, weights: Floats | None, classes: Classes, threads: int
) -> tuple[Targets, Counts]:
    """The targets, and the weight of each class. `labels` may be modified."""
    class_ids = classes.ids_of(labels.found, 0)  # any that are not among the classes have no weight
    if not np.array_equal(class_ids, np.arange(len(class_ids))):
        recode(labels.codes, class_ids)
    totals = count_classes(labels.codes, weights, len(classes))
    return Targets(labels.codes, weights, len(classes), threads), Counts(totals)


def _total(parts: Iterable[Floats]) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses what is not finite
        return functools.reduce(operator.iadd, parts)


class _Parts:
    """What a task adds for all the slices of rows, as arrays to be summed; and then its `flags`.

    No array has more than a million weights added to one count, since their rounding adds up.
    """

    def __init__(
        self, task: Task, shape: tuple[int, ...], n_rows: int, step: int, targets: Targets
    ) -> None:
        self._task, self._shape, self._step, self._threads = task, shape, step, targets.threads
        self._blocks = slices(n_rows, n_rows if targets.weights is None else _MOST_SUMMED)
        self.flags = 0

    def __iter__(self) -> Iterator[Floats]:
        for block in self._blocks:
            arrays, flags = accumulate(self._task, self._shape, block, self._step, self._threads)
            self.flags |= flags
            yield from arrays


def count_parts(
    task: Task, n_table_rows: int, n_rows: int, step: int, targets: Targets
) -> tuple[Floats, int]:
    """What a task adds, for all the slices of rows, to counts by table row and class; and its
    flags.
    """
    parts = _Parts(task, (n_table_rows, targets.n_classes), n_rows, step, targets)
    return _total(parts), parts.flags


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
) -> _Parts:
    """Sums or moments, by class, plane and column. See `_by_column`."""

    def task(part: slice, out: Floats) -> int:
        class_ids, weights = targets.take(part)[:2]
        return add_values(data.rows(part), class_ids, weights, sources, refused, threshold, out)

    shape = (targets.n_classes, planes, (len(sources) + 3) & ~3)
    return _Parts(task, shape, data.n_rows, data.step(), targets)


def _by_column(part: Floats, n_columns: int) -> Floats:
    """As planes by columns by classes, without the padding."""
    return part[:, :, :n_columns].transpose(1, 2, 0)


def count_moments(data: Dense, sources: Array, targets: Targets, checker: Checker) -> Moments:
    n, weights = len(sources), targets.weights
    check_size(n, targets.n_classes, f"{n:,} Gaussian columns", "use fewer columns")
    parts = _add_columns(data, sources, targets, 4, checker.refused, None)
    least = 1.0 if weights is None else float(weights.min(where=weights > 0, initial=1e300))

    def moments_of(part: Floats) -> Moments:
        checker.check(parts.flags, data, sources)
        planes = np.zeros((5, n, targets.n_classes))
        planes[:4] = _by_column(part, n)
        return Moments(planes, least).centred().checked()

    return functools.reduce(lambda a, b: a.plus(b, 1, Journal()), map(moments_of, parts))


def sum_entries(data: Sparse, targets: Targets) -> tuple[SparseCounts, int]:
    """Each column's weighted sum by class, as sparse counts; or else the flags of a bad value."""
    counts = SparseCounts(targets.n_classes)
    data.check_indices()
    data = data.summed() if data.values.min(initial=0) < 0 else data
    low, high = data.values.min(initial=0), data.values.max(initial=0)
    if flags := HAS_NAN * (low != low) | HAS_INFINITY * (high == np.inf) | HAS_NEGATIVE * (low < 0):
        return counts, int(flags)
    rows = Entries(*data.by_rows()[:3])
    by_class, weights = targets.class_ids.argsort(kind="stable"), targets.row_weights()
    for part in slices(data.n_rows, data.step()):
        starts, columns, values = rows.take(chosen := by_class[part])
        found = starts.astype(np.intp), columns.astype(np.int32), values.astype(np.float64)
        counts.tally(*found, targets.class_ids[chosen], weights[chosen], data.n_columns)
        counts.check_size()
    return counts, 0


def sum_columns(
    data: Dense | Sparse, targets: Targets, refused: int, threshold: float | None
) -> tuple[Floats, int]:
    """Each column's weighted sum by class, and the flags of what the data held."""
    if isinstance(data, Dense):
        sources = np.arange(data.n_columns, dtype=np.intp)
        parts = _add_columns(data, sources, targets, 1, refused, threshold)
        return np.ascontiguousarray(_by_column(_total(parts), len(sources))[0]), parts.flags

    def add(part: slice, rows: Targets, out: Floats) -> int:
        return add_entries(
            *data.compressed(part), data.by_column, *rows[:2], refused, threshold, out
        )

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
