"""A categorical column: a probability for each value that training saw."""

import contextlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._encoding.coders import EXACT_INTEGERS, Coder, by_code, by_value
from .._encoding.distinct import Span, distinct
from .._encoding.levels import LevelReader, Levels
from .._input.advice import StringColumn, spellings
from .._input.cells import NUMBERS, STRINGS, as_level, value_types_of, wrong_value_type
from .._input.columns import Coded, Numbers, as_coded
from .._kernels.common import MOST_PAIR_BINS
from .._kernels.count.update import Journal
from .._kernels.estimate.parameters import laplace
from .._kernels.score.row import Lookup
from .._math.smoothing import log_conditional
from .._settings.naive_bayes import TableSettings
from .._statistics.counts import Counts
from .._statistics.keyed import KeyedCounts, restore_keyed
from .._support.typing import Array, ClassOrder, Floats, Key, Scalar, Tree
from .batch import Batch, BatchColumn
from .lookup import LookupTerm, Plan, count_plans, is_short_range, whole_range, without_empty
from .pair_bins import LevelBins, Pairable, PairBins
from .table import Prunable, TableContext, TablePlace

_PLAIN = (str, int, float, bool)


class Categorical(LookupTerm, Pairable, Prunable):
    """The term of a column whose values are its levels.

    `value_types` says whether the levels are strings, numbers or both.
    """

    kind = "categorical"
    saved_as = ("levels",)
    can_be_unseen = True
    bins_type = LevelBins
    counts: KeyedCounts

    def __init__(self, counts: KeyedCounts, value_types: int | None = None) -> None:
        self.counts = counts
        self._value_types = (
            value_types_of(counts.present()[0]) if value_types is None else value_types
        )

    @property
    def value_types(self) -> int:
        return self._value_types if self.counts.live else 0

    @property
    def has_one_value(self) -> bool:
        return self.counts.live == 1 and not (self.unlisted and self.unlisted.live)

    @classmethod
    def count(cls, keys: Sequence[Key], batch: Batch) -> Sequence[Self]:
        columns = list(map(batch.column, keys))
        spans = batch.spans([column for column in columns if column.dtype is not None])
        plans = [_plan(column, spans.get(column), batch) for column in columns]
        terms = count_plans(columns, plans, batch)
        for column, term in zip(columns, terms, strict=True):
            if term.value_types & STRINGS:
                batch.string_columns[column.name] = term._for_advice(column, batch.settings)
        return terms

    def _for_advice(self, column: BatchColumn, settings: TableSettings) -> StringColumn:
        levels, table_rows = self.counts.present()
        known: Categorical | None = column.known
        if known is not None:
            new = [level for level in levels if not known._has(level)]
            levels = [x for level in new for x in (level, *known._near_twins(level))]
        assert isinstance(column.cells, Coded)
        declared = bool(known or settings.kind_of(column.name) or column.cells.declared)
        return StringColumn(levels, self.counts.array[table_rows].sum(axis=1), declared)

    def _near_twins(self, level: Scalar) -> list[str]:
        """Levels here that a new one may be a misspelling of."""
        if not isinstance(level, str) or self.counts.keys.find(level) is not None:
            return []
        return sorted(filter(self._has, spellings(level)))

    def _has(self, level: Scalar) -> bool:
        """Keys outlive their counts, so it is not enough that the level is among them."""
        table_row = self.counts.keys.find(level)
        return (
            table_row is not None
            and table_row < self.counts.size
            and self.counts.array[table_row].any()
        )

    def learn_row(self, value: Any, class_id: int, journal: Journal) -> bool:
        value_type = STRINGS if type(value) is str else NUMBERS
        if (
            type(value) not in _PLAIN
            or not self.value_types & value_type
            or self._near_twins(value)
        ):
            return False
        if value_type == NUMBERS and not abs(value) < EXACT_INTEGERS:
            return False
        level: Any = as_level(value)
        self.counts.add_one(self.counts.keys.add(level), class_id, journal)
        return True

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        if self.value_types in (STRINGS, NUMBERS) and other.value_types & ~self.value_types:
            levels = other.counts.present()[0]
            raise wrong_value_type(
                next(x for x in levels if value_types_of([x]) != self.value_types)
            )
        result = super().plus(other, sign, journal)
        if sign > 0:
            journal.defer(setattr, result, "_value_types", self.value_types | other.value_types)
        return result

    def pruned(self, min_count: float) -> Self:
        """The rows of the levels that go still count as present."""
        counts = self.counts
        is_rare = counts.array.sum(axis=1) < min_count
        gone = counts.array[is_rare].sum(axis=0, keepdims=True)
        kept = np.flatnonzero(~is_rare)
        term = type(self)(
            KeyedCounts(counts.keys.select(kept), counts.array[kept], None, counts.peak)
        )
        return term.changed(
            unlisted=self.unlisted.added(gone, 1) if self.unlisted else Counts(gone)
        )

    def pruned_bins(self, bins: PairBins) -> list[bool]:
        return [not self._has(level) for level in bins.names()]

    def pair_bins(self, column: BatchColumn, weights: Floats | None) -> LevelBins:
        """A tie goes to the level that sorts first."""
        levels, counts = self.counts.in_sorted_order()
        commonest = np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_PAIR_BINS]
        return LevelBins(tuple(levels[i] for i in sorted(commonest)))

    def _table_rows(self) -> tuple[Coder, Array, LevelReader | None]:
        """The coder, the table row of each of its levels, and the reader.

        Numbers need no reader.
        """
        keys, counts = self.counts.keys, self.counts
        if keys.array is not None and counts.live == len(keys) > 0:
            return by_value(keys.array), counts.live_rows(), None
        levels, table_rows = counts.present()
        value_types = value_types_of(levels)
        if value_types == NUMBERS:
            with contextlib.suppress(OverflowError):
                values = np.array(levels, np.float64)
                if abs(values).max() < EXACT_INTEGERS:
                    order = values.argsort()
                    return by_value(values[order]), table_rows[order], None
        return by_code(len(levels)), table_rows, LevelReader(levels, value_types)

    def tabulate(self, class_order: ClassOrder) -> tuple[Coder, Floats, LevelReader | None]:
        coder, table_rows, reader = self._table_rows()
        return coder, self.counts.gather(class_order, table_rows), reader

    def named_counts(self) -> tuple[Sequence[Scalar], Floats]:
        return self.counts.in_sorted_order()

    def _log_conditional(self, table_rows: Array, context: TableContext, weight: float) -> Floats:
        """weight * log P(level | class) for all the levels or, if they are separable, for some."""
        counts = self.counts.gather(context.class_order, table_rows)
        totals = self.counts.gather_totals(context.class_order)
        alpha = self.pseudo_count(context, totals)
        if context.settings.conditional_alpha and weight:
            return laplace(counts, totals, self.counts.live, alpha, weight)
        return log_conditional(counts, alpha, weight)

    def estimate(self, context: TableContext, weight: float) -> Lookup:
        if self.missing_counts is not None:
            return super().estimate(context, weight)
        coder, table_rows, reader = self._table_rows()
        table = self._log_conditional(table_rows, context, weight)
        return Lookup(coder, table, reader, self.counts.live > 0)

    def estimate_for(self, value: Any, context: TableContext, weight: float) -> Lookup | None:
        one_type = self.value_types in (STRINGS, NUMBERS)
        if not (
            one_type
            and type(value) in _PLAIN
            and self.counts.is_separable(context.settings.conditional_alpha)
        ):
            return None
        table_row = self.counts.keys.find(value)
        table_rows = self.counts.existing(
            np.array([] if table_row is None else [table_row], np.intp)
        )
        table = self._log_conditional(table_rows, context, weight)
        return Lookup(
            by_code(len(table_rows)),
            table,
            LevelReader([value][: len(table_rows)], self.value_types),
        )

    def dump(self) -> Tree:
        return {"type": "levels", **super().dump()}

    @classmethod
    def restore(cls, tree: Tree, place: TablePlace) -> Self:
        return cls(restore_keyed(tree, place.n_classes))


def _plan(column: BatchColumn, span: Span | None, batch: Batch) -> Plan:
    if span is None or max(-span.low, span.high) >= EXACT_INTEGERS:
        coded = as_coded(column.cells)
        coder = by_code(len(coded.levels))
        return Plan(coder, lambda counts: _of_levels(coded.levels, counts), Numbers(coded.codes))
    if is_short_range(span, batch) or _fills_its_range(column, span, batch):
        coder, values = whole_range(span)
    else:
        values = distinct(column.floats(), batch.targets.weights)[0].copy()
        coder = by_value(values)

    def finish(counts: Floats) -> Categorical:
        found, kept = without_empty(values, counts)
        keys = Levels(found.astype(bool).tolist()) if column.dtype == bool else Levels(array=found)
        return Categorical(KeyedCounts(keys, kept), NUMBERS)

    return Plan(coder, finish)


def _fills_its_range(column: BatchColumn, span: Span, batch: Batch) -> bool:
    """Whether the first rows alone hold a third of the whole numbers that a column spans."""
    size = span.whole_numbers()
    if size is None or size > batch.table.n_rows:
        return False
    # A missing value is 0.
    places = np.fmax(column.floats(slice(size)) - span.low, 0).astype(np.intp)
    return 3 * len(np.bincount(places).nonzero()[0]) > size


def _of_levels(levels: list[Any], counts: Floats) -> Categorical:
    if len(set(levels) - {None}) == len(levels):
        return Categorical(KeyedCounts(Levels(levels), counts))
    summed: dict[Scalar, Floats] = {}  # there are missing values, or two spellings of a number
    for level, table_row in zip(levels, counts, strict=True):
        if level is not None:
            summed[level] = summed.get(level, 0) + table_row
    array = np.array(list(summed.values())).reshape(-1, counts.shape[1])
    return Categorical(KeyedCounts(Levels(summed), array))
