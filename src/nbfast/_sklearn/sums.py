"""The terms of MultinomialNB, BernoulliNB and ComplementNB.

Each keeps the sum of every column in every class, and has a score that is linear in X. Throughout,
`alpha` is a number, or an array with one for each column.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from .._input.matrices import as_sparse, narrowed, summed
from .._kernels.model import BernoulliRowModel, ComplementRowModel, Journal, RowModel, SumsRowModel
from .._model.counting import sum_by_class, sum_entries
from .._model.counts import Counts, never_learnt, restore_counts
from .._model.multinomial import ONLY_ENTRIES, Entries, SparseCounts, SparseTable, restore_sparse
from .._model.terms import Context, Presence, Section, Tables, TermLocation
from .._support.typing import ClassOrder, Key, Tree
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
from .settings import LEAST_PLAIN_ALPHA, BernoulliSettings, ComplementSettings, CountSettings

C = TypeVar("C", bound=CountSettings)

# MultinomialNB keeps sparse counts if its table has at least this many classes and cells, and at
# most this share of the cells is filled.
LEAST_CLASSES = 64
LEAST_CELLS = 1 << 22
MOST_FILLED = 1 / 8

_CELLS_IN_A_SECTION = 1 << 16
"""A scorecard makes about this many sparse counts dense at a time."""


class Sums(MatrixTerm[C]):
    """The sum of each column in each class. The three models differ in their estimates."""

    kind = "sums"
    row_model_type: ClassVar[type[SumsRowModel]] = SumsRowModel
    counts: Counts

    @classmethod
    def count(cls, keys: Sequence[Key], batch: MatrixBatch[C]) -> Sequence[Self]:
        data, targets, checker, settings, known = batch
        check_size(
            data.n_columns, targets.n_classes, f"{data.n_columns:,} columns", "use fewer columns"
        )
        # An update need only count the columns in which it has entries.
        used, table_rows = narrowed(data) if known and isinstance(data, Sparse) else (data, None)
        sums, flags = sum_by_class(used, targets, checker.refused, settings.threshold)
        # A negative entry is no fault if a duplicate of it makes up for it.
        negative = flags & checker.refused & HAS_NEGATIVE
        if negative and isinstance(data, Sparse) and (net := summed(data)) is not data:
            return cls.count(keys, batch._replace(data=net))
        checker.check(flags, data)
        return [cls(Counts(sums)).changed(table_rows=table_rows)]

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        size = self._size_with(other, sign)
        self.counts.add(other.counts.array, sign, journal, other.table_rows, size)
        return self

    def _size_with(self, other: "Sums[C]", sign: int) -> int:
        """Return the number of columns that `other` reaches to. Forgetting cannot add any."""
        size = other.counts.size if other.table_rows is None else int(other.table_rows[-1]) + 1
        if sign < 0 and size > self.counts.size:
            raise never_learnt(size - 1)
        return size

    def sections(self, context: Context[C], weight: float) -> Iterable[Section]:
        """Return one section for all the columns, since they are like the tokens of one text."""
        logs = self.estimate(context, weight).linear_rows()
        n_columns = self.counts.size
        return [Section(["(each)"] * n_columns, self.counts.array, logs, columns=range(n_columns))]

    def row_model(self, settings: C) -> RowModel:
        return self.row_model_type(self, settings)

    def dense_counts(self) -> Floats:
        """Return the sums as an array, by column and class."""
        return self.counts.array

    def moved(self, places: Array, n_columns: int) -> Self:
        return type(self)(self.counts.moved(slice(None), places, n_columns))

    @classmethod
    def tree_from_sklearn(cls, model: Any, settings: C) -> Tree:
        return Counts(np.array(model.feature_count_.T, np.float64, order="C")).dump()

    @classmethod
    def restore(cls, tree: Tree, location: TermLocation[C]) -> Self:
        return cls(restore_counts(tree, location.schema.size, location.n_classes))


def log_table(counts: Floats, totals: Floats, alpha: Any, weight: float = 1.0) -> Floats:
    """Return `weight` times the smoothed log P(column | class), as a table for the kernels.

    `totals` are the running sums of the counts, which serve only if they are smoothed.
    """
    table = new_table(*counts.shape)
    if np.ndim(alpha):
        return log_conditional(counts + alpha[:, None], 0.0, weight, table)
    return laplace(counts, totals if alpha else None, len(counts), alpha, weight, table)


def is_bounded(table: Floats, alpha: Any) -> bool:
    """Return whether a table of logs that were smoothed by `alpha` holds only finite values."""
    return bool(np.min(alpha) > 0 or np.isfinite(table).all())


class Complement(Sums[ComplementSettings]):
    """The term of ComplementNB: minus the log of a column's share in all the other classes."""

    row_model_type = ComplementRowModel

    def estimate(self, context: Context[ComplementSettings], weight: float) -> Tables:
        counts = self.counts.array
        alpha = context.settings.used_alpha
        # Cumulative sums go from left to right, as the row model's do.
        others = counts.cumsum(axis=1)[:, -1:] - counts
        table = log_table(others, self.counts.totals.cumsum()[-1] - self.counts.totals, alpha, -1.0)
        if context.settings.norm:
            weights = table[:, : counts.shape[1]]
            # Where the sum is infinite or 0, the limit as alpha falls to 0 shares it equally.
            infinite = np.isinf(weights)
            weights[:] = np.where(infinite.any(axis=0), infinite, weights)
            weights[:, ~weights.any(axis=0)] = 1
            weights /= weights.sum(axis=0)
        # As in scikit-learn, the prior only counts if there is one class.
        n_classes = len(context.log_prior)
        prior = context.log_prior if n_classes == 1 else np.zeros(n_classes)
        return Tables(prior, is_bounded(table, alpha), linear=table)


class Bernoulli(Sums[BernoulliSettings]):
    """The term of BernoulliNB, in which a column counts both when present and when absent."""

    row_model_type = BernoulliRowModel

    @classmethod
    def count(cls, keys: Sequence[Key], batch: MatrixBatch[BernoulliSettings]) -> Sequence[Self]:
        data = summed(batch.data) if isinstance(batch.data, Sparse) else batch.data
        return super().count(keys, batch._replace(data=data))

    def check_forget(self, taken: Self | None, rows_left: Floats) -> None:
        """Refuse to leave a column present in more rows of a class than the model will have."""
        assert taken is not None
        present = self.counts.array.copy()
        present[slice(None) if taken.table_rows is None else taken.table_rows] -= taken.counts.array
        too_many = (present > rows_left).any(axis=1)
        if too_many.any():
            raise never_learnt(int(too_many.argmax()))

    def sections(self, context: Context[BernoulliSettings], weight: float) -> Sequence[Section]:
        """Return one section, with two lines for each column: present, and then absent."""
        present = self.counts.array
        absent = np.maximum(context.class_counts - present, 0)
        presence = self._presence(context.class_counts, context.settings.used_alpha)
        levels = ["(present)", "(absent)"] * self.counts.size
        counts = np.hstack([present, absent]).reshape(len(levels), -1)
        logs = np.hstack(presence).reshape(len(levels), -1)
        return [Section(levels, counts, logs, columns=(np.arange(len(levels)) // 2).tolist())]

    def _presence(self, class_counts: Floats, alpha: Any) -> Presence:
        """Return the smoothed log P(present | class) and log P(absent | class) of each column."""
        counts = self.counts.array
        absent = class_counts - counts
        if np.min(alpha) < LEAST_PLAIN_ALPHA:
            absent[absent <= 1e-12 * class_counts] = 0
        np.maximum(absent, 0, out=absent)
        if np.ndim(alpha):
            both = np.stack([counts, absent]) + alpha[:, None]
            return Presence(*log_conditional(both.reshape(2, -1), 0.0).reshape(both.shape))
        present = laplace(counts, class_counts, 2, alpha, 1.0)
        return Presence(present, laplace(absent, class_counts, 2, alpha, 1.0, absent))

    def estimate(self, context: Context[BernoulliSettings], weight: float) -> Tables:
        """Return tables that are linear in X, so that zeros cost nothing.

        The bias is the score of a row with every column absent. A present column adds log
        P(present) and takes log P(absent) out again.

        log 0 cannot be taken out again. So a class that always had some columns gets a second
        score, which counts up to 0 as those columns are found, and vetoes the class if it stays
        below.
        """
        alpha = context.settings.used_alpha
        log_prior = context.log_prior
        present, absent = presence = self._presence(context.class_counts, alpha)
        n_columns, n_classes = present.shape
        if is_bounded(absent, alpha):
            table = new_table(n_columns, n_classes)
            np.subtract(present, absent, out=table[:, :n_classes])
            bias = log_prior + np.einsum("jk->k", absent)
            return Tables(
                log_prior, is_bounded(table, alpha), linear=table, bias=bias, presence=presence
            )
        required = np.isinf(absent)
        absent = np.where(required, 0.0, absent)
        table = new_table(n_columns, 2 * n_classes)
        table[:, : 2 * n_classes] = np.hstack([present - absent, required])
        bias = np.append(log_prior + absent.sum(axis=0), -required.sum(axis=0))
        return Tables(log_prior, False, linear=table, bias=bias, presence=presence)


def _entries_pay(n_columns: int, n_classes: int, n_entries: float) -> bool:
    """Return whether a table of this shape, with so many counts above 0, should be sparse."""
    cells = n_columns * n_classes
    is_large = n_classes >= LEAST_CLASSES and cells >= LEAST_CELLS
    return cells > MAX_ENTRIES or (is_large and n_entries <= MOST_FILLED * cells)


class Multinomial(Sums[CountSettings]):
    """The term of MultinomialNB: log P(column | class), times the column's value.

    It becomes a `SparseMultinomial` where that pays, and then stays one.
    """

    n_dense_rows = 0  # the limit on dense counts does not apply: past it, they become sparse

    @classmethod
    def count(cls, keys: Sequence[Key], batch: MatrixBatch[CountSettings]) -> Sequence[Any]:
        data, targets, checker, _, known = batch
        shape = data.n_columns, targets.n_classes
        if known is not None:
            is_sparse = known.needs_entries(*shape)
        else:
            is_sparse = isinstance(data, Sparse) and _entries_pay(*shape, len(data.values))
        fits_dense = isinstance(data, Dense) and data.n_columns * targets.n_classes <= MAX_ENTRIES
        if not is_sparse or fits_dense:
            return super().count(keys, batch)

        check_size(data.n_columns, 1, f"{data.n_columns:,} columns", "use fewer columns")
        used, table_rows = narrowed(as_sparse(data)) if known else (as_sparse(data), None)
        counts, flags = sum_entries(used, targets)
        checker.check(flags, data)
        return [SparseMultinomial(counts).changed(table_rows=table_rows)]

    def needs_entries(self, n_columns: int, n_classes: int) -> bool:
        """Return whether the counts are to be sparse once they have grown to this shape."""
        if n_classes > self.counts.width and _entries_pay(n_columns, n_classes, 0):
            return _entries_pay(n_columns, n_classes, int(np.count_nonzero(self.counts.array)))
        return n_columns * n_classes > MAX_ENTRIES

    def entries(self) -> Entries:
        """Return the counts that are not zero."""
        return Entries.of(self.counts.array)

    def _as_sparse(self) -> Any:
        counts = SparseCounts(self.counts.width).holding(self.entries())
        counts.resume(self.counts.totals, self.counts.peak)
        return SparseMultinomial(counts)

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        shape = self._size_with(other, sign), other.counts.width
        if isinstance(other, SparseMultinomial) or self.needs_entries(*shape):
            return self._as_sparse().plus(other, sign, journal)
        return super().plus(other, sign, journal)

    def copy(self, class_order: ClassOrder) -> Self:
        if self.needs_entries(self.counts.size, len(class_order)):
            return self._as_sparse().copy(class_order)
        return super().copy(class_order)

    def moved(self, places: Array, n_columns: int) -> Self:
        if self.needs_entries(n_columns, self.counts.width):
            return self._as_sparse().moved(places, n_columns)
        return super().moved(places, n_columns)

    def estimate(self, context: Context[CountSettings], weight: float) -> Tables:
        alpha = context.settings.used_alpha
        table = log_table(self.counts.array, self.counts.totals, alpha)
        return Tables(context.log_prior, is_bounded(table, alpha), linear=table)

    @classmethod
    def restore(cls, tree: Tree, location: TermLocation[CountSettings]) -> Any:
        if "lengths" in tree:
            return SparseMultinomial(restore_sparse(tree, location.schema.size, location.n_classes))
        return super().restore(tree, location)


class SparseMultinomial(Sums[CountSettings]):
    """The term of a MultinomialNB that keeps only the counts that are not zero."""

    n_dense_rows = 0
    counts: Any  # SparseCounts

    def needs_entries(self, n_columns: int, n_classes: int) -> bool:
        return True

    def entries(self) -> Entries:
        return self.counts.nonzero()

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        size = self._size_with(other, sign)
        live, change = other.entries().live()
        table_rows = live if other.table_rows is None else other.table_rows[live]
        self.counts.add(change, other.counts.width, sign, table_rows, size, journal)
        return self

    def moved(self, places: Array, n_columns: int) -> Self:
        counts = self.entries().take(places.argsort()).spread(np.sort(places), n_columns)
        return type(self)(SparseCounts(self.counts.width).holding(counts))

    def dense_counts(self) -> Floats:
        size, width = self.counts.size, self.counts.width
        check_size(size, width, f"{size:,} columns", ONLY_ENTRIES)
        return self.entries().dense(width)

    def estimate(self, context: Context[CountSettings], weight: float) -> Tables:
        alpha = context.settings.used_alpha
        table = SparseTable.of(self.entries(), self.counts.totals, alpha)
        return Tables(context.log_prior, bool(np.min(alpha) > 0), sparse=table)

    def sections(self, context: Context[CountSettings], weight: float) -> Iterator[Section]:
        """Yield the sections, making only a few columns dense at a time."""
        entries = self.entries()
        tables = self.estimate(context, weight)
        for part in slices(entries.size, max(1, _CELLS_IN_A_SECTION // self.counts.width)):
            columns = np.arange(part.start, part.stop)
            counts = entries.take(columns).dense(self.counts.width)
            logs = tables.linear_rows(columns)
            yield Section(["(each)"] * len(columns), counts, logs, columns=columns.tolist())
