"""Counts a table's columns, each by its kind, into a TableCounts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._input import advice
from .._input.cells import NUMBERS, STRINGS, CellError, Markers
from .._input.columns import Coded, Column, Numbers, as_coded, as_numbers, check_message, without
from .._input.dense import Columns, Dense, Matrix
from .._input.faults import Checker
from .._input.table import Table
from .._kernels.count import count_tokens
from .._kernels.tables import SAW_FRACTION, SAW_INFINITY
from .._kernels.text import Vocabulary
from .._support.limits import check_cells
from .._support.typing import Floats, Scalar
from .base import Refusal, Rows
from .bins import CellCounts, ValueCounts
from .counts import FEWER_LEVELS, Counts
from .cuts import Cells, Rule, choose_cells
from .distinct import distinct, joined
from .levels import LevelCounts, Levels, TokenCounts
from .moments import count_moments
from .slots import Slots, count_slots, encoder_of, scan
from .table import ColumnCounts, TableCounts

EXACT_INTEGERS = 2**53


class Wanted(NamedTuple):
    """One column to count."""

    position: int  # in the model
    key: Scalar
    source: int  # in the table
    kind: str | None  # None to infer it
    rule: Rule
    known: ColumnCounts | None


class _Plan(NamedTuple):
    slots: Slots
    make: Callable[[Floats], ColumnCounts]


def _infer_kind(column: Column) -> str:
    if isinstance(column, Numbers):
        return "categorical" if column.values.dtype.kind == "b" else "binned"
    types = set(map(type, column.levels)) - {type(None)}
    return "categorical" if column.declared or str in types or types == {bool} else "binned"


def _count_messages(messages: Sequence[Any], rows: Rows) -> TokenCounts:
    vocabulary = Vocabulary()
    starts, tokens = vocabulary.encode(messages, True, 0, check_message)
    check_cells(len(vocabulary), rows.n_classes, f"{len(vocabulary):,} tokens", FEWER_LEVELS)
    counts = np.zeros((len(vocabulary), rows.n_classes))
    count_tokens(starts, tokens, rows.labels, rows.weights, counts)
    return TokenCounts(vocabulary, Counts.of(counts))


def _level_plan(levels: list[Any]) -> _Plan:
    def make(counts: Floats) -> LevelCounts:
        if len(set(levels) - {None}) == len(levels):
            return LevelCounts(Levels(levels), Counts.of(counts))
        summed: dict[Scalar, Floats] = {}  # gaps, or two spellings of a number
        for level, line in zip(levels, counts, strict=True):
            if level is not None:
                summed[level] = summed.get(level, 0) + line
        array = np.array(list(summed.values())).reshape(-1, counts.shape[1])
        return LevelCounts(Levels(summed), Counts.of(array))

    return _Plan(Slots.of_codes(len(levels)), make)


def _cell_plan(cells: Cells, rule: Rule) -> _Plan:
    return _Plan(
        Slots.of_cuts(cells.cuts), lambda counts: CellCounts(cells, Counts.of(counts), rule)
    )


def _value_plan(slots: Slots, values: Floats, column: Wanted, boolean: bool = False) -> _Plan:
    def make(array: Floats) -> ColumnCounts:
        counts, kept = Counts.of(array), values
        if counts.live < counts.size:
            live = counts.live_lines()
            array[: len(live)] = array.take(live, axis=0)
            counts, kept = Counts.of(array[: len(live)]), values[live]
        levels = Levels(kept.astype(bool).tolist()) if boolean else Levels(array=kept)
        if column.kind == "categorical":
            return LevelCounts(levels, counts, NUMBERS)
        exact = ValueCounts(levels, counts, column.rule)
        return exact if column.known else exact.settled()

    return _Plan(slots, make)


def _sorted_plan(values: Floats, column: Wanted, rows: Rows) -> _Plan:
    values, cumulative = distinct(values, rows.weights)
    if column.kind == "categorical" or len(values) <= column.rule.most_values:
        check_cells(len(values), rows.n_classes, f"{len(values):,} levels", FEWER_LEVELS)
        values = values.copy()
        return _value_plan(Slots.of_values(values), values, column)
    if isinstance(column.known, ValueCounts):
        if column.known.reserve:
            return _cell_plan(column.known.reserve, column.rule)
        old, counts = column.known.ordered()
        values, cumulative = joined(values, cumulative, old, counts.sum(axis=1))
    return _cell_plan(choose_cells(values, cumulative, column.rule), column.rule)


class _Tally:
    """Columns are numbered as in `self.data`: the table's matrix, or the columns read from it."""

    def __init__(
        self, table: Table, wanted: Sequence[Wanted], markers: Markers, rows: Rows, owner: str
    ) -> None:
        self.table, self.markers, self.rows = table, markers, rows
        self.columns: dict[int, Wanted] = {}
        self.plans: dict[int, _Plan] = {}
        self.booleans: set[int] = set()
        self.declared: set[int] = set()
        self.results: dict[int, ColumnCounts] = {}
        self.data: Dense
        if table.matrix is not None:
            self.data = Matrix(table.matrix, markers)
            kind = _infer_kind(Numbers(table.matrix))
            for column in sorted(wanted, key=lambda column: column.source):
                self.columns[column.source] = column._replace(kind=column.kind or kind)
            self.booleans = set(self.columns) if kind == "categorical" else set()
        else:
            read = [self._read(at, column) for at, column in enumerate(wanted)]
            self.data = Columns(read, table.n_rows)
        keys = [
            self.columns[at].key if at in self.columns else at for at in range(self.data.n_columns)
        ]
        self.checker = Checker(owner, keys, SAW_INFINITY)

    def _read(self, at: int, wanted: Wanted) -> Numbers:
        try:
            column = self.table.column(wanted.source, self.markers)
            weights = self.rows.weights
            if isinstance(column, Coded) and weights is not None and not weights.all():
                column = without(column, weights == 0)
            kind = wanted.kind or _infer_kind(column)
            self.columns[at] = wanted._replace(kind=kind)
            if wanted.kind or (isinstance(column, Coded) and column.declared):
                self.declared.add(at)
            if kind == "categorical" and isinstance(column, Coded):
                self.plans[at] = _level_plan(column.levels)
                return Numbers(column.codes)
            numbers = as_numbers(column)
        except CellError as error:
            raise error.named(wanted.key) from None
        if kind == "categorical" and numbers.values.dtype.kind == "b":
            self.booleans.add(at)
        return numbers

    def plan_numbers(self) -> None:
        unplanned = []
        for at, column in self.columns.items():
            if isinstance(column.known, CellCounts):
                self.plans[at] = _cell_plan(column.known.cells, column.rule)
            elif column.kind == "binned" and not isinstance(column.rule.method, str):
                cells = choose_cells(np.empty(0), np.empty(0), column.rule)
                self.plans[at] = _cell_plan(cells, column.rule)
            elif column.kind != "gaussian" and at not in self.plans:
                unplanned.append(at)
        if not unplanned:
            return
        sources = np.array(unplanned, np.intp)
        spans, flags = scan(self.data, sources, self.rows.threads)
        self.checker.check(int(np.bitwise_or.reduce(flags)) & SAW_INFINITY, self.data, sources)
        for at, (low, high), saw in zip(unplanned, spans.tolist(), flags.tolist(), strict=True):
            column = self.columns[at]
            if column.kind == "categorical" and max(-low, high) >= EXACT_INTEGERS:
                self._count_alone(column)
            elif not saw & SAW_FRACTION and self._is_compact(at, low, high):
                values = np.arange(low, high + 1)
                slots = Slots.of_codes(len(values), low)
                self.plans[at] = _value_plan(slots, values, column, at in self.booleans)
            else:
                self.plans[at] = _sorted_plan(self.data.column(at), column, self.rows)

    def _is_compact(self, at: int, low: float, high: float) -> bool:
        """Whether to count a range of whole numbers as it stands, without finding its values."""
        span, n_rows = high - low + 1, self.data.n_rows
        if span < 1 or max(-low, high) > 2e9:
            return False
        room = (1 << 19) // (len(self.columns) * self.rows.n_classes)
        if span <= max(32, min(room, 4 * n_rows)):
            return True
        if span > n_rows or self.columns[at].kind == "binned":
            return False
        return 3 * len(np.unique(self.data.column(at, slice(int(span))))) > span

    def _count_alone(self, column: Wanted) -> None:
        """For integers that a double cannot tell apart."""
        coded = as_coded(self.table.column(column.source, self.markers))
        plans = {0: _level_plan(coded.levels)}
        self.results[column.position] = self._counted(Matrix(coded.codes[:, None]), plans)[0]

    def _counted(self, data: Dense, plans: Mapping[int, _Plan]) -> dict[int, ColumnCounts]:
        sources = sorted(plans)
        levels = sum(plan.slots.size for plan in plans.values())
        check_cells(levels, self.rows.n_classes, f"{levels:,} levels", FEWER_LEVELS)
        encoder = encoder_of(sources, [plans[at].slots for at in sources], self.rows.n_classes)
        counts, saw = count_slots(data, encoder, self.rows)
        self.checker.check(saw & SAW_INFINITY, data, encoder.sources)
        return {
            at: plans[at].make(counts[first + 1 : first + 1 + plans[at].slots.size])
            for at, first in zip(sources, encoder.first.tolist(), strict=True)
        }

    def count_levels(self) -> None:
        strings = {}
        for at, result in self._counted(self.data, self.plans).items() if self.plans else ():
            column = self.columns[at]
            self.results[column.position] = result
            if isinstance(result, LevelCounts) and result.sorts & STRINGS:
                levels, counts = result.present()
                if isinstance(column.known, LevelCounts):
                    new = [level for level in levels if level not in column.known.keys]
                    levels = [x for level in new for x in (level, *column.known.near_twins(level))]
                strings[column.key] = (levels, counts.sum(axis=1), at in self.declared)
        advice.about_strings(strings)

    def count_gaussians(self) -> None:
        chosen = [at for at, column in self.columns.items() if column.kind == "gaussian"]
        if not chosen:
            return
        sources = np.array(chosen, np.intp)
        try:
            moments = count_moments(self.data, sources, self.rows, self.checker)
        except Refusal as refusal:
            raise Refusal(str(refusal), self.columns[chosen[refusal.line]].position) from None
        for i, at in enumerate(chosen):
            self.results[self.columns[at].position] = moments.select([i])


def count_table(
    table: Table, wanted: Sequence[Wanted], markers: Markers, rows: Rows, owner: str
) -> TableCounts:
    results: dict[int, ColumnCounts] = {}
    for column in wanted:
        if column.kind == "text":
            messages = table.messages(column.source, markers)
            try:
                results[column.position] = _count_messages(messages, rows)
            except CellError as error:
                raise error.named(column.key) from None
    others = [column for column in wanted if column.kind != "text"]
    if others:
        tally = _Tally(table, others, markers, rows, owner)
        tally.plan_numbers()
        tally.count_levels()
        tally.count_gaussians()
        results |= tally.results
    return TableCounts({j: result for j, result in results.items() if result.counts.live}, {})
