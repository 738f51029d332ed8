"""The term of MultinomialNB, whose counts are kept by their entries where that pays."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from .._input.sparse import as_sparse, narrowed
from .._kernels.count.update import Journal
from .._math.multinomial import ONLY_ENTRIES, Entries, SparseTable
from .._settings.sklearn import CountSettings
from .._statistics.counting import sum_entries
from .._statistics.errors import never_learnt
from .._statistics.sparse import SparseCounts, restore_sparse
from .._support.typing import ClassOrder, Key, Tree
from ..core._dense import Dense
from ..core._kernels.estimate.parameters import laplace
from ..core._kernels.score.batch import new_table
from ..core._limits import MAX_ENTRIES, check_size
from ..core._sparse import Sparse
from ..core._threads import slices
from ..core._types import Array, Floats
from .base import Context, Place, Section
from .estimates import Tables
from .linear import Sums, is_bounded, log_table
from .matrix import MatrixBatch

_FEW_COUNTS = 1 << 13
"""Up to here, estimating all the columns is as quick as picking out a row's own."""
LEAST_CLASSES, LEAST_CELLS, MOST_FILLED = 64, 1 << 22, 1 / 8
"""Entries pay in a table of so many classes and cells, of which at most this share is filled."""
_CELLS_IN_A_SECTION = 1 << 16


def _entries_pay(n_columns: int, n_classes: int, n_entries: float) -> bool:
    cells = n_columns * n_classes
    is_large = n_classes >= LEAST_CLASSES and cells >= LEAST_CELLS
    return cells > MAX_ENTRIES or (is_large and n_entries <= MOST_FILLED * cells)


class Multinomial(Sums[CountSettings]):
    """log P(column | class), times the column's value.

    `counts` are `Counts`, or `SparseCounts`. Once they are sparse they stay so.
    """

    counts: Any
    n_dense_rows = 0  # past the limit on those, its counts become sparse

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.counts, SparseCounts)

    @classmethod
    def count(cls, keys: Sequence[Key], batch: MatrixBatch[CountSettings]) -> Sequence[Self]:
        data, targets, checker, _, known = batch
        shape = data.n_columns, targets.n_classes
        if known is not None:
            is_sparse = known.is_sparse or known._outgrows(*shape)
        else:
            is_sparse = isinstance(data, Sparse) and _entries_pay(*shape, len(data.values))
        if not is_sparse or (isinstance(data, Dense) and shape[0] * shape[1] <= MAX_ENTRIES):
            return super().count(keys, batch)
        check_size(data.n_columns, 1, f"{data.n_columns:,} columns", "use fewer columns")
        used, table_rows = narrowed(as_sparse(data)) if known else (as_sparse(data), None)
        counts, flags = sum_entries(used, targets)
        checker.check(flags, data)
        return [cls(counts).changed(table_rows=table_rows)]

    def _outgrows(self, n_columns: int, n_classes: int) -> bool:
        """Whether dense counts are to become sparse, as they take this shape."""
        if n_classes > self.counts.width and _entries_pay(n_columns, n_classes, 0):
            return _entries_pay(n_columns, n_classes, int(np.count_nonzero(self.counts.array)))
        return n_columns * n_classes > MAX_ENTRIES

    def _entries(self) -> Entries:
        return self.counts.nonzero() if self.is_sparse else Entries.of(self.counts.array)

    def _as_sparse(self) -> Self:
        if self.is_sparse:
            return self
        counts = SparseCounts(self.counts.width).holding(self._entries())
        counts.resume(self.counts.totals, self.counts.peak)
        return self.changed(counts=counts)

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        size = other.counts.size if other.table_rows is None else int(other.table_rows[-1]) + 1
        if not (self.is_sparse or other.is_sparse or self._outgrows(size, other.counts.width)):
            return super().plus(other, sign, journal)
        if sign < 0 and size > self.counts.size:
            raise never_learnt(size - 1)
        result, (live, change) = self._as_sparse(), other._entries().live()
        table_rows = live if other.table_rows is None else other.table_rows[live]
        result.counts.add(change, other.counts.width, sign, table_rows, size, journal)
        return result

    def copy(self, class_order: ClassOrder) -> Self:
        grows = not self.is_sparse and self._outgrows(self.counts.size, len(class_order))
        return Sums.copy(self._as_sparse() if grows else self, class_order)

    def moved(self, places: Array, n_columns: int) -> Self:
        if not (self.is_sparse or self._outgrows(n_columns, self.counts.width)):
            return super().moved(places, n_columns)
        counts = self._entries().take(places.argsort()).spread(np.sort(places), n_columns)
        return type(self)(SparseCounts(self.counts.width).holding(counts))

    def dense_counts(self) -> Floats:
        if not self.is_sparse:
            return self.counts.array
        size, width = self.counts.size, self.counts.width
        check_size(size, width, f"{size:,} columns", ONLY_ENTRIES)
        return self._entries().dense(width)

    def _laplace(self, counts: Floats, alpha: float) -> Floats:
        """For any table rows of the counts: the denominators come from the running totals."""
        totals, levels = self.counts.totals, self.counts.size
        return laplace(counts, totals, levels, alpha, 1.0, new_table(*counts.shape))

    def _sparse_table(self, counts: Entries, alpha: Any) -> SparseTable:
        return SparseTable.of(counts, self.counts.totals, alpha, self.counts.size)

    def estimate(self, context: Context[CountSettings], weight: float) -> Tables:
        alpha, log_prior = context.settings.used_alpha, context.log_prior
        if self.is_sparse:
            sparse = self._sparse_table(self.counts.nonzero(), alpha)
            return Tables(log_prior, bool(np.min(alpha) > 0), sparse=sparse)
        if np.ndim(alpha) == 0 and alpha > 0:
            return Tables(log_prior, True, linear=self._laplace(self.dense_counts(), alpha))
        table = log_table(self.dense_counts(), alpha)
        return Tables(log_prior, is_bounded(table, alpha), linear=table)

    def estimate_for(
        self, row: Sparse, context: Context[CountSettings]
    ) -> tuple[Sparse, Array, Tables] | None:
        alpha, log_prior = context.settings.used_alpha, context.log_prior
        if self.counts.size * len(log_prior) <= _FEW_COUNTS or np.ndim(alpha) or not alpha:
            return None
        row, columns = narrowed(row)
        if columns is None:
            return None
        if self.is_sparse:
            sparse = self._sparse_table(self.counts.nonzero(None, columns), alpha)
            return row, columns, Tables(log_prior, True, sparse=sparse)
        table = self._laplace(self.counts.array[columns], alpha)
        return row, columns, Tables(log_prior, True, linear=table)

    def sections(self, context: Context[CountSettings], weight: float) -> Iterator[Section]:
        """Of sparse counts, a few columns at a time."""
        if not self.is_sparse:
            yield from super().sections(context, weight)
            return
        counts, width = self.counts.nonzero(), self.counts.width
        table = self._sparse_table(self.counts.nonzero(), context.settings.used_alpha)
        for part in slices(counts.size, max(1, _CELLS_IN_A_SECTION // width)):
            columns = np.arange(part.start, part.stop)
            own, logs = counts.take(columns).dense(width), table.dense(columns)
            yield Section(["(each)"] * len(columns), own, logs, columns=columns.tolist())

    @classmethod
    def restore(cls, tree: Tree, place: Place[CountSettings]) -> Self:
        if "lengths" not in tree:
            return super().restore(tree, place)
        return cls(restore_sparse(tree, place.schema.size, place.n_classes))
