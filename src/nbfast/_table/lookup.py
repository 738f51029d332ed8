"""The base of the kinds of column that score by look-up, and how such columns are counted.

A value has a level, and a level has a row in a table.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np

from .._input.coders import Coder, by_code, by_cut_and_form, encoder_of, for_requests
from .._input.columns import Numbers
from .._input.matrices import Columns
from .._kernels.model import Lookup
from .._model.counts import Counts, check_whole, is_gone, rows_with_counts
from .._model.formulas import PseudoCount, information_beyond_chance, log_laplace
from .._model.terms import Section
from .._support.display import LevelTable
from .._support.typing import ClassOrder, Key, Scalar, Tree
from ..core._batch_counting import count_slots
from ..core._estimate import log_conditional
from ..core._kernels.common import HAS_INFINITY, MISSING
from ..core._kernels.estimate.parameters import laplace
from ..core._levels import levels_of
from ..core._limits import check_size
from ..core._types import Floats
from .batch import Batch, BatchColumn
from .binning import Span
from .levels import Reader
from .terms import ColumnTerm, TableContext, TableLocation

# A range is not short if it would make more counts than this, were all the columns as wide.
# A range of up to 32 integers always is.
_MOST_RANGE_COUNTS = 1 << 19


class Plan(NamedTuple):
    """How to count one column: `coder` finds the levels, and `finish` makes a term of the counts.

    `values`, if given, are counted in place of the column's numbers.
    """

    coder: Coder
    finish: Callable[[Floats], Any]
    values: Numbers | None = None


def count_plans(columns: Sequence[BatchColumn], plans: Sequence[Plan], batch: Batch) -> list[Any]:
    """Count several columns together, each by its plan, and return their terms.

    Columns that can be read in place from an array get a separate pass.
    """
    n_levels = sum(plan.coder.size for plan in plans)
    check_size(n_levels, batch.targets.n_classes, f"{n_levels:,} levels")
    passes: dict[bool, dict[BatchColumn, Plan]] = {}
    for column, plan in zip(columns, plans, strict=True):
        in_place = batch.table.matrix is not None and plan.values is None
        passes.setdefault(in_place, {})[column] = plan
    terms = {}
    for in_place, chosen in passes.items():
        values = None
        if not in_place:
            values = [plan.values or column.numbers for column, plan in chosen.items()]
        data, sources, checker = batch.dense(list(chosen), values)
        coders = [plan.coder for plan in chosen.values()]
        encoder = encoder_of(sources.tolist(), coders, batch.targets.n_classes)
        counts, flags = count_slots(data, encoder, batch.targets)
        checker.check(flags & HAS_INFINITY, data, sources)
        for (column, plan), table_rows in zip(chosen.items(), encoder.split(counts), strict=True):
            terms[column] = plan.finish(table_rows)
    return [terms[column] for column in columns]


def is_short_range(span: Span, batch: Batch) -> bool:
    """Return whether to count a column as a range of integers, without finding which occur."""
    size = span.whole_numbers()
    room = _MOST_RANGE_COUNTS // (batch.table.n_columns * batch.targets.n_classes)
    return size is not None and size <= max(32, min(room, 4 * batch.table.n_rows))


def whole_range(span: Span) -> tuple[Coder, Floats]:
    """Return a coder with a level for each integer in the span, and those integers."""
    values = np.arange(span.low, span.high + 1)
    return by_code(len(values), span.low), values


def without_empty(values: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Return the values that occur, and their counts, which are moved up in place."""
    live = rows_with_counts(counts)
    if len(live) == len(values):
        return values, counts
    counts[: len(live)] = counts.take(live, axis=0)
    return values[live], counts[: len(live)]


class LookupTerm(ColumnTerm):
    """The term of a column whose value chooses one row of a table.

    A subclass says how it counts and is restored, and gives `tabulate` and `named_counts`.
    """

    can_be_unseen: ClassVar[bool] = False  # it has only the levels that its rows had
    counts: Counts
    # By class, if a missing value is one more level: see `with_missing`.
    missing_counts: Floats | None = None

    def check_whole(self) -> None:
        check_whole(self.counts.array)

    @abstractmethod
    def tabulate(self, class_order: ClassOrder) -> tuple[Coder, Floats, Reader | None]:
        """Return the coder, a new array of counts by level and class, and the values' reader."""

    @abstractmethod
    def named_counts(self) -> tuple[Sequence[Scalar], Floats]:
        """Return the levels as a person should see them, and their counts."""

    def rows_in_levels(self, class_order: ClassOrder) -> Floats:
        """Return the sums by class of the counts that `tabulate` gives."""
        return self.counts.gather_totals(class_order)

    def with_missing(self, missing_counts: Floats, class_order: ClassOrder) -> Sequence[ColumnTerm]:
        return [self.changed(missing_counts=missing_counts)]

    def _and_missing(self, counts: Floats) -> Floats:
        """Return the counts with a last row for the missing values, if those are a level."""
        return counts if self.missing_counts is None else np.vstack([counts, self.missing_counts])

    def estimate(self, context: TableContext, weight: float) -> Lookup:
        coder, counts, reader = self.tabulate(context.class_order)
        counts = self._and_missing(counts)
        # The running totals serve here, as in the row model, unless their rounding would show.
        totals = self.rows_in_levels(context.class_order)
        if self.missing_counts is not None:
            totals += self.missing_counts
        alpha = self.pseudo_count(context, totals)
        if context.settings.conditional_alpha and weight:
            table = laplace(counts, totals, len(counts), alpha, weight, counts)
        else:
            table = log_conditional(counts, alpha, weight, out=counts)
        can_be_unseen = self.can_be_unseen and coder.size > 0
        if self.missing_counts is None:
            return Lookup(coder, table, reader, can_be_unseen)
        return Lookup(coder, table[:-1], reader, can_be_unseen, table[-1])

    def _named_with_missing(self) -> tuple[Sequence[Scalar | None], Floats]:
        """Return `named_counts`, with a last level None if missing values are a level."""
        levels, counts = self.named_counts()
        names = levels if self.missing_counts is None else [*levels, None]
        return names, self._and_missing(counts)

    def table(self, name: str, classes: Sequence[Scalar], context: TableContext) -> LevelTable:
        levels, counts = self._named_with_missing()
        return probability_table(name, classes, levels, counts, self.pseudo_count(context, counts))

    def sections(self, context: TableContext, weight: float) -> Sequence[Section]:
        levels, counts = self._named_with_missing()
        logs = log_conditional(counts, self.pseudo_count(context, counts))
        return [Section(levels, counts, logs, weight)]

    def information(self, context: TableContext) -> float:
        return information_beyond_chance(self._and_missing(self.tabulate(context.class_order)[1]))

    def leave_one_out(self, key: Key, held_out: Batch, context: TableContext) -> Floats:
        coder, counts, reader = self.tabulate(context.class_order)
        counts = self._and_missing(counts)
        totals = counts.sum(axis=0)
        alpha = np.full(held_out.targets.n_classes, self.pseudo_count(context, counts))

        values = Columns([self.read(held_out.column(key), reader)], held_out.table.n_rows).column(0)
        levels = levels_of(values[:, None], encoder_of([0], [coder], 1))[:, 0]
        if self.missing_counts is not None:
            levels[levels == MISSING] = coder.size
        table_rows = np.maximum(levels, 0)

        # Start from all the counts, and then redo the classes that each row is taken out of.
        logs = log_laplace(counts, totals, len(counts), alpha).take(table_rows, axis=0)
        rows = held_out.taken.items()
        _, y, taken = held_out.taken
        logs[rows, y] = log_laplace(
            counts[table_rows[rows], y] - taken, totals[y] - taken, len(counts), alpha[y]
        )

        # A value adds nothing if it has no level, or if its level would not exist without its row.
        before = counts.sum(axis=1, keepdims=True)[table_rows]
        is_only_row = is_gone(before - held_out.taken.sums()[:, None], before)
        level_needs_rows = self.can_be_unseen | (levels == coder.size)
        logs[(levels < 0) | (level_needs_rows & is_only_row)] = 0
        return logs

    def read(self, column: BatchColumn, reader: Reader | None) -> Numbers:
        """Return the column's cells as the numbers that the coder takes."""
        return column.read(reader)


class Present(LookupTerm):
    """A summand for kinds without levels: whether a value is present, is missing or has a form.

    It is made for reading, and is never counted or stored. `counts` has a row for the values that
    are present, and then one for each of the `forms`. `numbers` gives a column's cells as any
    numbers or the codes of those forms, with NaN for a missing value.
    """

    def __init__(
        self,
        counts: Floats,
        missing_counts: Floats | None,
        numbers: Callable[[BatchColumn], Numbers],
        forms: Sequence[str] = (),
    ) -> None:
        self._counts = np.atleast_2d(counts)
        self.missing_counts = missing_counts
        self._numbers = numbers
        self._forms = forms

    def tabulate(self, class_order: ClassOrder) -> tuple[Coder, Floats, None]:
        return by_cut_and_form(np.empty(0), self._forms), self._counts.copy(), None

    def rows_in_levels(self, class_order: ClassOrder) -> Floats:
        return self._counts.sum(axis=0)

    def named_counts(self) -> tuple[Sequence[Scalar], Floats]:
        return ["(present)", *self._forms], self._counts.copy()

    def estimate(self, context: TableContext, weight: float) -> Lookup:
        lookup = super().estimate(context, weight)
        return for_requests(lookup, self._forms) if self._forms else lookup

    def read(self, column: BatchColumn, reader: Reader | None) -> Numbers:
        return self._numbers(column)

    @classmethod
    def count(cls, keys: Sequence[Key], batch: Batch) -> NoReturn:
        raise NotImplementedError

    @classmethod
    def restore(cls, tree: Tree, location: TableLocation) -> NoReturn:
        raise NotImplementedError


def probability_table(
    name: str,
    classes: Sequence[Scalar],
    levels: Sequence[Scalar | None],
    counts: Floats,
    alpha: PseudoCount | None,
) -> LevelTable:
    """Return a table of P(level | class) to show to the user."""
    return LevelTable(f"P({name} | class)", levels, classes, np.exp(log_conditional(counts, alpha)))
