"""Sums of a fixed set of columns by class, for the three count models."""

import numpy as np

from .._input.dense import Dense
from .._input.faults import Checker
from .._input.sparse import Sparse
from .._kernels.count import add_entries, add_values
from .._kernels.tables import SAW_NEGATIVE
from .._support.limits import check_cells
from .._support.threads import accumulate, for_slices
from .._support.typing import Array, Floats, Tree
from .base import Rows, Statistic, Writes
from .counts import Counts, total_of


class FeatureCounts(Statistic):
    """A small batch for a wide model holds only the `lines` that it touches."""

    def __init__(self, counts: Counts, lines: Array | None = None) -> None:
        self.counts, self.lines = counts, lines

    def plus(self, other: "FeatureCounts", sign: int, writes: Writes) -> "FeatureCounts":
        return FeatureCounts(self.counts.plus(other.counts.array, sign, writes, other.lines))

    def renumbered(self, places: list[int]) -> "FeatureCounts":
        return FeatureCounts(self.counts.moved(np.argsort(places), slice(None), len(places)))

    def with_classes(self, places: Array, n_classes: int) -> "FeatureCounts":
        return FeatureCounts(self.counts.with_classes(places, n_classes))

    def emptied(self) -> "FeatureCounts":
        return FeatureCounts(self.counts.emptied(), self.lines)

    def dump(self) -> Tree:
        return self.counts.dump()


def _sum_dense(
    data: Dense, rows: Rows, refused: int, threshold: float | None
) -> tuple[Floats, int]:
    sources = np.arange(data.n_columns, dtype=np.intp)
    parts, saw = accumulate(
        lambda part, out: add_values(
            data.rows(part), *rows.part(part), sources, refused, threshold, out
        ),
        (rows.n_classes, 1, (data.n_columns + 3) & ~3),
        data.n_rows,
        data.step(),
        rows.threads,
    )
    with np.errstate(invalid="ignore"):  # infinities, which the caller is about to refuse
        return np.ascontiguousarray(total_of(parts)[:, 0, : data.n_columns].T), saw


def sum_sparse(
    data: Sparse, rows: Rows, refused: int, threshold: float | None
) -> tuple[Floats, int]:
    def add(part: slice, labels: Array, weights: Floats | None, out: Floats) -> int:
        starts = data.starts[part.start : part.stop + 1]
        return add_entries(
            starts, data.indices, data.values[None], data.by_column, labels, weights,
            refused, threshold, out,
        )  # fmt: skip

    shape = (data.n_columns, rows.n_classes)
    if data.by_column:
        sums = np.zeros(shape)
        return sums, for_slices(
            lambda part: add(part, rows.labels, rows.weights, sums[part]),
            data.n_columns,
            max(data.step(), data.n_columns * data.n_rows // (16 * len(data.values) + 1)),
            rows.threads,
        )
    parts, saw = accumulate(
        lambda part, out: add(part, *rows.part(part), out),
        shape,
        data.n_rows,
        data.step(),
        rows.threads,
    )
    with np.errstate(invalid="ignore"):
        return total_of(parts), saw


def narrowed(data: Sparse) -> tuple[Sparse, Array | None]:
    """Only the columns that have entries, and which they are, if that saves work."""
    if data.by_column or 8 * len(data.indices) > data.n_columns:
        return data, None
    data.check_indices()
    lines = np.unique(np.append(data.indices, 0)).astype(np.intp)
    indices = lines.searchsorted(data.indices).astype(data.indices.dtype)
    return data._replace(indices=indices, n_columns=len(lines)), lines


def count_features(
    data: Dense | Sparse, rows: Rows, checker: Checker, threshold: float | None, update: bool
) -> FeatureCounts:
    """With `update`, the result is only to be added to a model, and may leave lines out."""
    check_cells(data.n_columns, rows.n_classes, f"{data.n_columns:,} columns", "use fewer columns")
    lines = None
    if isinstance(data, Sparse):
        used, lines = narrowed(data) if update else (data, None)
        sums, saw = sum_sparse(used, rows, checker.refused, threshold)
        if saw & checker.refused & SAW_NEGATIVE and (summed := data.summed()) is not data:
            return count_features(summed, rows, checker, threshold, update)
    else:
        sums, saw = _sum_dense(data, rows, checker.refused, threshold)
    checker.check(saw, data)
    return FeatureCounts(Counts.of(sums), lines)
