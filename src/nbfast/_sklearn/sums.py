"""The terms of the three count models: each column's sum by class, and a score linear in X."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from .._input.matrices import as_sparse, narrowed, summed
from .._kernels.count.update import Journal
from .._model.counting import sum_entries
from .._model.counts import Counts, never_learnt, restore_counts
from .._model.multinomial import ONLY_ENTRIES, Entries, SparseCounts, SparseTable, restore_sparse
from .._model.terms import Context, Place, Presence, Section, Tables
from .._support.typing import ClassOrder, Key, Tree
from ..core._batch_counting import sum_columns
from ..core._dense import Dense
from ..core._estimate import log_conditional
from ..core._kernels.common import HAS_NEGATIVE
from ..core._kernels.estimate.parameters import laplace
from ..core._kernels.score.batch import new_table
from ..core._limits import MAX_ENTRIES, check_size
from ..core._sparse import Sparse
from ..core._threads import slices
from ..core._types import Array, Floats
from .base import MatrixBatch, MatrixTerm
from .settings import BernoulliSettings, ComplementSettings, CountSettings

# The three count models' term: each column's sum by class, and a score that is linear in X.
#
# `alpha` is a number, or an array with one for each column.

C = TypeVar("C", bound=CountSettings)


class Sums(MatrixTerm[C]):
    """The sum of each column in each class. The three models differ in their estimates."""

    kind = "sums"
    counts: Counts

    @classmethod
    def count(cls, keys: Sequence[Key], batch: MatrixBatch[C]) -> Sequence[Self]:
        data, targets, checker, settings, known = batch
        n = data.n_columns
        check_size(n, targets.n_classes, f"{n:,} columns", "use fewer columns")
        used, table_rows = narrowed(data) if known and isinstance(data, Sparse) else (data, None)
        sums, flags = sum_columns(used, targets, checker.refused, settings.threshold)
        # A negative entry is no fault if a duplicate of it makes up for it.
        negative = flags & checker.refused & HAS_NEGATIVE
        if negative and isinstance(data, Sparse) and (net := summed(data)) is not data:
            return cls.count(keys, batch._replace(data=net))
        checker.check(flags, data)
        return [cls(Counts(sums)).changed(table_rows=table_rows)]

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        size = other.counts.size if other.table_rows is None else int(other.table_rows[-1]) + 1
        if sign < 0 and size > self.counts.size:
            raise never_learnt(size - 1)
        self.counts.add(other.counts.array, sign, journal, other.table_rows, size)
        return self

    def sections(self, context: Context[C], weight: float) -> Iterable[Section]:
        """One section, since such columns are the tokens of one text."""
        logs, n = self.estimate(context, weight).linear_rows(), self.counts.size
        return [Section(["(each)"] * n, self.counts.array, logs, columns=range(n))]

    def dense_counts(self) -> Floats:
        """By column and class."""
        return self.counts.array

    def moved(self, places: Array, n_columns: int) -> Self:
        return type(self)(self.counts.moved(slice(None), places, n_columns))

    @classmethod
    def tree_from_sklearn(cls, model: Any, settings: C) -> Tree:
        return Counts(np.array(model.feature_count_.T, np.float64, order="C")).dump()

    @classmethod
    def restore(cls, tree: Tree, place: Place[C]) -> Self:
        return cls(restore_counts(tree, place.schema.size, place.n_classes))


def log_table(counts: Floats, alpha: Any, weight: float = 1.0) -> Floats:
    if np.ndim(alpha):
        counts, alpha = counts + alpha[:, None], 0.0
    return log_conditional(counts, alpha, weight, new_table(*counts.shape))


def is_bounded(table: Floats, alpha: Any) -> bool:
    return bool(np.min(alpha) > 0 or np.isfinite(table).all())


class Complement(Sums[ComplementSettings]):
    """The term of ComplementNB: minus the log of a column's share in all the other classes."""

    def estimate(self, context: Context[ComplementSettings], weight: float) -> Tables:
        settings, log_prior = context.settings, context.log_prior
        own, alpha = self.counts.array, settings.used_alpha
        table = log_table(own.sum(axis=1, keepdims=True) - own, alpha, -1.0)
        if settings.norm:
            weights = table[:, : own.shape[1]]
            # Where the sum is infinite or 0, the limit as alpha falls to 0 shares it equally.
            infinite = np.isinf(weights)
            weights[:] = np.where(infinite.any(axis=0), infinite, weights)
            weights[:, ~weights.any(axis=0)] = 1
            weights /= weights.sum(axis=0)
        prior = log_prior if len(log_prior) == 1 else np.zeros(len(log_prior))
        return Tables(prior, is_bounded(table, alpha), linear=table)


class Bernoulli(Sums[BernoulliSettings]):
    """The term of BernoulliNB, in which a column counts both when present and when absent."""

    @classmethod
    def count(cls, keys: Sequence[Key], batch: MatrixBatch[BernoulliSettings]) -> Sequence[Self]:
        data = summed(batch.data) if isinstance(batch.data, Sparse) else batch.data
        return super().count(keys, batch._replace(data=data))

    def check_forget(self, taken: Self | None, rows_left: Floats) -> None:
        """The count of rows in which a column is absent must not go below zero either."""
        assert taken is not None
        present = self.counts.array.copy()
        present[slice(None) if taken.table_rows is None else taken.table_rows] -= taken.counts.array
        too_many = (present > rows_left).any(axis=1)
        if too_many.any():
            raise never_learnt(int(too_many.argmax()))

    def sections(self, context: Context[BernoulliSettings], weight: float) -> Sequence[Section]:
        present, n, class_counts = self.counts.array, self.counts.size, context.class_counts
        presence = self._presence(class_counts, context.settings.used_alpha)
        counts = np.hstack([present, np.maximum(class_counts - present, 0)]).reshape(2 * n, -1)
        logs, columns = np.hstack(presence).reshape(2 * n, -1), np.arange(2 * n) // 2
        return [Section(["(present)", "(absent)"] * n, counts, logs, columns=columns.tolist())]

    def _presence(self, class_counts: Floats, alpha: Any) -> Presence:
        counts = self.counts.array
        absent = class_counts - counts
        if np.min(alpha) < 1e-6:  # where the rounding of fractional weights would show
            absent[absent <= 1e-12 * class_counts] = 0
        np.maximum(absent, 0, out=absent)
        if np.ndim(alpha):
            both = np.stack([counts, absent]) + alpha[:, None]
            return Presence(*log_conditional(both.reshape(2, -1), 0.0).reshape(both.shape))
        present = laplace(counts, class_counts, 2, alpha, 1.0)
        return Presence(present, laplace(absent, class_counts, 2, alpha, 1.0, absent))

    def estimate(self, context: Context[BernoulliSettings], weight: float) -> Tables:
        """The bias has every column absent, and a present one swaps its term: zeros cost nothing.

        log 0 cannot be swapped out again. So a class that always had some columns gets a second
        score, which counts up to 0 as they are found, and vetoes the class if it stays below.
        """
        alpha, log_prior = context.settings.used_alpha, context.log_prior
        present, absent = presence = self._presence(context.class_counts, alpha)
        n_columns, n_classes = present.shape
        if is_bounded(absent, alpha):
            table = new_table(n_columns, n_classes)
            np.subtract(present, absent, out=table[:, :n_classes])
            bias, bounded = log_prior + np.einsum("jk->k", absent), is_bounded(table, alpha)
            return Tables(log_prior, bounded, linear=table, bias=bias, presence=presence)
        required = np.isinf(absent)
        absent = np.where(required, 0.0, absent)
        table = new_table(n_columns, 2 * n_classes)
        table[:, : 2 * n_classes] = np.hstack([present - absent, required])
        bias = np.append(log_prior + absent.sum(axis=0), -required.sum(axis=0))
        return Tables(log_prior, False, linear=table, bias=bias, presence=presence)


# The term of MultinomialNB, whose counts are kept by their entries where that pays.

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
