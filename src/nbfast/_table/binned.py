"""A binned column, which has a probability for each interval.

While the column has few distinct values it keeps exact counts of them, and its bins are chosen
afresh for each estimate. Past that its intervals freeze, and it counts rows in those. A large batch
is sampled to choose them.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from .._input.cells import NUMBERS, shown, value_types_of
from .._input.coders import (
    Coder,
    FormCodes,
    by_cut,
    by_cut_and_form,
    by_value,
    coded_numbers,
    codes_of,
    for_requests,
)
from .._input.columns import Numbers
from .._input.notation import PLAIN_NUMBERS
from .._input.times import NUMBER, bin_names
from .._kernels.model import BinnedColumn, Journal, Lookup, RowColumn, mdl
from .._model.counts import Counts, TermError, expect, floats, never_learnt, restore_counts
from .._model.terms import Section
from .._support.display import bounds_of
from .._support.typing import ClassOrder, Scalar, Tree
from ..core._kernels.common import MOST_JOINT_BINS, MOST_PAIR_BINS
from ..core._threads import slices
from ..core._types import Array, Floats
from .batch import Batch, BatchColumn
from .binning import (
    MAX_EXACT,
    MOST_WITH_TAILS,
    Grid,
    Intervals,
    Rule,
    Span,
    Tails,
    choose_intervals,
    distinct,
    fine_cuts,
    joined,
    one_per_value,
    outermost,
    with_tails,
)
from .joint_bins import QUANTILES, IntervalBins, Joinable
from .levels import Reader, as_levels, restore_keyed
from .lookup import LookupTerm, Plan, count_plans, is_short_range, whole_range, without_empty
from .settings import TableSettings
from .terms import ColumnTerm, NumberTerm, TableContext, TableLocation

# A sample chooses a column's intervals only if it is worth at least this many rows.
_LEAST_SAMPLED = 4096
# A tail is what lies beyond this many sampled rows from one end.
_SAMPLED_IN_A_TAIL = 16
_MOST_FORMS_IN_FERNS = 32
_EMPTY = np.empty(0)


def batch_intervals(
    column: BatchColumn, values: Floats, cumulative: Array, rule: Rule, batch: Batch
) -> Intervals:
    """Return the intervals for a batch's values and those that the model has counted exactly."""
    if np.isinf(values[[0, -1]]).any():
        batch.spans([column])  # which refuses the value, and names its row
    if known := column.known:
        weights = known.counts.array.sum(axis=1)
        values, cumulative = joined(values, cumulative, known.values, weights)
    return choose_intervals(values, cumulative, rule, is_large=batch.sample is not None)


class _Sampled(NamedTuple):
    """A column's distinct values, as estimated from a sample; and where its tails begin."""

    values: Floats
    cumulative: Array
    ends: Floats


def _needs_span(column: BatchColumn, rule: Rule, batch: Batch) -> bool:
    """Return whether a column's range must be found, which takes a pass over all its rows.

    A large column that begins with fractions is no range of whole numbers, so it is spared that.
    """
    if batch.sample is None or rule.method == "uniform":
        return True
    first = column.floats(slice(256))
    return not (first > np.floor(first)).any()


def _sampled(column: BatchColumn, span: Span | None, rule: Rule, batch: Batch) -> _Sampled | None:
    """Estimate a column's distinct values from the batch's sample.

    Return None unless the sample proves that the column has too many values to count each, and has
    enough of them to choose intervals by. Uniform bins need the exact range, which `span` has
    unless some rows have no weight.
    """
    rows = batch.sample
    if rows is None or (span and is_short_range(span, batch)):
        return None
    values = batch.sample_of(column)
    weights = None if batch.targets.weights is None else batch.targets.weights[rows]
    counted = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    if np.count_nonzero(counted) * batch.sample_share < max(_LEAST_SAMPLED, 16 * rule.bins):
        return None
    # The tails go by numbers of rows, whatever those weigh.
    unweighted = None if weights is None else distinct(values[counted], None)
    values, cumulative = distinct(values, weights)
    if len(values) <= rule.most_values:
        return None
    ranked, ranks = unweighted or (values, cumulative)
    marks = np.array([_SAMPLED_IN_A_TAIL, ranks[-1] - _SAMPLED_IN_A_TAIL], ranks.dtype)
    ends = ranked[ranks.searchsorted(marks)]
    if rule.method == "uniform":
        if span is None or batch.weightless is not None:
            return None
        values[0], values[-1] = span.low, span.high
    return _Sampled(values, cumulative * (batch.table.n_rows / len(rows)), ends)


def sampled_intervals(
    spans: Mapping[BatchColumn, Span | None], batch: Batch
) -> dict[BatchColumn, Intervals]:
    """Return the intervals of those columns for which the batch's sample can choose them.

    A sample has few of the rows in which a rare class lives. So MDL's intervals also go by the
    values of such classes, and by all the values in the two tails.
    """
    found = {}
    columns = list(spans)
    for part in slices(len(columns), MOST_WITH_TAILS):
        ends = {}
        sampled_tails = {}
        for column in columns[part]:
            rule = batch.settings.rule_of(column.name)
            if not (sampled := _sampled(column, spans[column], rule, batch)):
                continue
            values, cumulative = sampled.values, sampled.cumulative
            if rule.method == "mdl":
                ends[column] = sampled.ends
                sampled_tails[column] = outermost(values)
                if len(rare := batch.rows_of_rare_classes):
                    weights = batch.targets.take(rare).row_weights()
                    values, cumulative = joined(values, cumulative, column.floats(rare), weights)
            found[column] = batch_intervals(column, values, cumulative, rule, batch)
        for column, tails in zip(ends, batch.tails(ends), strict=True):
            found[column] = with_tails(found[column], sampled_tails[column], tails)
    return found


class Binned(NumberTerm, LookupTerm, Joinable):
    """The term of a column of numbers that is cut into bins.

    `counts` has a row for each of `intervals` once they are frozen, and until then for each of
    the sorted `values`.

    `edges` are the bins while there are no counts: those of the model that was emptied.
    `reserve` are the intervals to freeze into, where several workers must choose alike.
    """

    kind = "binned"
    saved_as = ("values", "cells")
    bins_type = IntervalBins
    measure = NUMBER  # of a view that is to be shown: see `summands`
    counts: Counts
    edges: Floats | None = None
    reserve: Intervals | None = None

    def __init__(
        self, counts: Counts, rule: Rule, intervals: Intervals | None, values: Floats = _EMPTY
    ) -> None:
        self.counts = counts
        self.rule = rule
        self.intervals = intervals
        self.values = values

    @property
    def has_one_value(self) -> bool:
        return self.counts.size == 1 == self.counts.live and not self.n_forms

    @classmethod
    def count_numbers(cls, columns: Sequence[BatchColumn], batch: Batch) -> Sequence[Self]:
        rules = {column: batch.settings.rule_of(column.name) for column in columns}
        given = {column: _given_intervals(column.known, rule) for column, rule in rules.items()}
        unfrozen = [column for column in columns if given[column] is None]
        spans = batch.spans([x for x in unfrozen if _needs_span(x, rules[x], batch)])
        sampled = sampled_intervals({column: spans.get(column) for column in unfrozen}, batch)
        plans = []
        for column, rule in rules.items():
            if frozen := given[column]:
                plans.append(_plan_frozen(column, frozen, rule, batch))
            elif column not in sampled:
                plans.append(_plan_values(column, spans.get(column), rule, batch))
            elif column.known and column.known.reserve:
                plans.append(_plan_frozen(column, column.known.reserve, rule, batch))
            else:
                plans.append(_plan_intervals(sampled[column], rule))
        return count_plans(columns, plans, batch)

    def for_rows(self, settings: TableSettings, weight: float) -> RowColumn:
        # The two limits on the number of table rows follow the cases of `bins`.
        if not self.intervals:
            return BinnedColumn(self, self.rule.bins, MAX_EXACT * (self.rule.method == "mdl"))
        size = self.counts.size
        if self.intervals.final:
            return BinnedColumn(self, self.rule.bins if len(self.intervals.outer) else size, size)
        return BinnedColumn(self, 0, size)

    def plus_rows(
        self, rows: Sequence[tuple[float, int]], n_classes: int, sign: int, journal: Journal
    ) -> Self | None:
        """Stage a few values with their class ids, or return None if they were not all learnt."""
        numbers, class_ids = zip(*rows, strict=True)
        values = np.array(sorted(set(numbers)))
        counts = np.zeros((len(values), n_classes))
        np.add.at(counts, (values.searchsorted(numbers), class_ids), 1)
        try:
            return self.plus(type(self)(Counts(counts), self.rule, None, values), sign, journal)
        except TermError:
            return None

    def plus_numbers(self, other: Self, sign: int, journal: Journal) -> Self:
        if self.intervals:
            return self._plus_frozen(self.intervals, other._frozen(self.intervals), sign, journal)
        if other.intervals:
            if sign < 0:
                raise never_learnt()
            frozen = self._frozen(other.intervals).changed(edges=other.edges)
            return frozen.plus_numbers(other, sign, journal)
        values = np.union1d(self.values, other.values)
        counts = self.counts.moved(slice(None), values.searchsorted(self.values), len(values))
        try:
            counts.added(other.counts.array, sign, values.searchsorted(other.values))
        except TermError as error:
            raise TermError(f"at {shown(as_levels(values)[error.table_row])} {error}") from None
        return self._of_values(values, counts)._frozen_if_full()

    def _plus_frozen(self, ours: Intervals, other: Self, sign: int, journal: Journal) -> Self:
        """Stage adding or subtracting a frozen term, given `ours`, this term's frozen intervals."""
        theirs = other.intervals
        if not (theirs and ours.is_like(theirs)):
            raise TermError(
                "has different frozen intervals in the two models; "
                "start both from the same model's empty()"
            )
        if not len(theirs.outer):
            self.counts.add(other.counts.array, sign, journal, theirs.indices_in(ours))
            return self
        both = ours.with_outer(np.union1d(ours.outer, theirs.outer))
        counts = self.counts.moved(slice(None), ours.indices_in(both), len(both.cuts) + 1)
        counts.added(other.counts.array, sign, theirs.indices_in(both))
        return self._of_intervals(both, counts)

    def scaled(self, factor: float) -> Self:
        term = super().scaled(factor)
        if self.intervals:
            return term._of_intervals(self.intervals, term.counts)
        return term._of_values(self.values, term.counts)

    def _of_intervals(self, intervals: Intervals, counts: Counts) -> Self:
        """Return a copy with these intervals and counts, less the empty outer intervals."""
        if len(intervals.outer):
            inner = slice(intervals.n_below, intervals.n_below + len(intervals.inner) + 1)
            is_held = np.delete(counts.array.any(axis=1), inner)
            if not is_held.all():
                kept = intervals.with_outer(intervals.outer[is_held])
                table_rows = kept.indices_in(intervals)
                counts = counts.moved(table_rows, slice(None), len(table_rows))
                intervals = kept
        return self.changed(intervals=intervals, counts=counts)

    def _of_values(self, values: Floats, counts: Counts) -> Self:
        """Return a copy with these values and counts, less the values that have no counts."""
        live = counts.live_rows()
        return self.changed(values=values[live], counts=counts.moved(live, slice(None), len(live)))

    def _frozen(self, intervals: Intervals | None = None) -> Self:
        """Return the term frozen into these intervals or the rule's, unless it already is."""
        if self.intervals:
            return self
        counts = self.counts.array
        intervals = intervals or choose_intervals(
            self.values, counts.sum(axis=1).cumsum(), self.rule
        )
        intervals = intervals.with_outer(intervals.outer[:0]).holding(self.values)
        summed = np.zeros((len(intervals.cuts) + 1, counts.shape[1]))
        np.add.at(summed, intervals.cuts.searchsorted(self.values), counts)
        term = type(self)(Counts(summed, None, self.counts.peak), self.rule, intervals)
        return term.changed(forms=self.forms)

    def _frozen_if_full(self) -> Self:
        """Return the term, frozen if it has more distinct values than it may count exactly."""
        return self if len(self.values) <= self.rule.most_values else self._frozen(self.reserve)

    def with_settings(self, settings: TableSettings, name: Scalar) -> Self:
        rule = settings.rule_of(name)
        same_cuts = rule.method == self.rule.method and not isinstance(rule.method, str)
        if self.intervals and rule != self.rule and not same_cuts:
            raise TermError("has frozen intervals, so its binning cannot change; call fit")
        term = super().with_settings(settings, name).changed(rule=rule, reserve=None)
        return term._frozen_if_full() if isinstance(rule.method, str) else term._frozen()

    def emptied(self) -> Self:
        term = self._frozen()
        assert term.intervals
        are_bins = term.intervals.final and not len(term.intervals.outer)
        edges = None if are_bins else self.bins()[0]
        term = term._of_intervals(term.intervals, term.counts.emptied())
        return NumberTerm.emptied(term).changed(edges=edges)

    def for_pieces(self, tails: Tails | None) -> Self:
        """Return the empty term from which each part of a large fit starts, given the sample's.

        A column with few values in the sample keeps exact counts, so that rare values get their
        bins. Should it outgrow them, every worker freezes it into the same intervals. `tails` are
        those of all the rows.
        """
        intervals = self._frozen().intervals
        assert intervals
        if intervals.grid:
            intervals = Intervals(intervals.inner, False, intervals.grid)
            intervals = with_tails(intervals, Tails(_EMPTY, _EMPTY), tails) if tails else intervals
        n_table_rows = len(intervals.cuts) + 1 if self.intervals else 0
        counts = Counts(np.zeros((n_table_rows, self.counts.width)))
        term = NumberTerm.emptied(self).changed(counts=counts, values=_EMPTY)
        if self.intervals:
            return term.changed(intervals=intervals)
        return term.changed(reserve=intervals)

    def pair_bins(self, column: BatchColumn, weights: Floats | None) -> IntervalBins:
        values, cumulative = distinct(column.floats(), weights)
        cuts = choose_intervals(values, cumulative, Rule("quantile", QUANTILES)).cuts
        forms = self._commonest_forms(MOST_PAIR_BINS - QUANTILES)
        return IntervalBins(tuple(cuts.tolist()), column.notation.measure, forms)

    def fern_bins(self, column: BatchColumn, weights: Floats | None) -> IntervalBins:
        values, cumulative = distinct(column.floats(), weights)
        forms = self._commonest_forms(_MOST_FORMS_IN_FERNS)
        cuts = fine_cuts(values, cumulative, self.bins()[0], MOST_JOINT_BINS - 1 - len(forms))
        return IntervalBins(tuple(cuts.tolist()), column.notation.measure, forms)

    def _commonest_forms(self, most: int) -> tuple[str, ...]:
        return self.forms.commonest(most) if self.forms else ()

    def bins(self, class_order: ClassOrder | None = None) -> tuple[Floats, Floats]:
        """Return the cut points, and the counts in each bin. By default classes are as stored."""
        class_order = class_order or tuple(range(self.counts.width))
        intervals = self.intervals or one_per_value(self.values, self.rule)
        if intervals is None or not self.counts.size:
            return self._frozen().bins(class_order)
        if self.edges is not None and not self.counts.live:
            return self.edges, np.zeros((len(self.edges) + 1, len(class_order)))
        if intervals.final and (not len(intervals.outer) or self.counts.size <= self.rule.bins):
            return intervals.cuts, self.counts.gather(class_order)
        return mdl(self.counts, class_order, intervals.cuts)

    def tabulate(self, class_order: ClassOrder) -> tuple[Coder, Floats, None]:
        cuts, counts = self.bins(class_order)
        if not self.n_forms:
            return by_cut(cuts), counts, None
        forms, of_forms = self.form_counts(class_order)
        return by_cut_and_form(cuts, forms), np.vstack([counts, of_forms]), None

    def rows_in_levels(self, class_order: ClassOrder) -> Floats:
        return self.rows_present(class_order)

    def estimate(self, context: TableContext, weight: float) -> Lookup:
        lookup = super().estimate(context, weight)
        return for_requests(lookup, self.form_names()) if self.forms else lookup

    def form_codes(self) -> FormCodes:
        return codes_of(self.form_names()) if self.forms else {}

    def read(self, column: BatchColumn, reader: Reader | None) -> Numbers:
        return coded_numbers(column.parsed, self.form_names())

    def summands(self, context: TableContext, name: Scalar) -> Sequence[ColumnTerm]:
        measure = context.notations.get(name, PLAIN_NUMBERS).measure
        term = self if measure == self.measure else self.changed(measure=measure)
        return ColumnTerm.summands(term, context, name)

    def named_counts(self) -> tuple[Sequence[Scalar], Floats]:
        names = bin_names(self.bins()[0], self.measure, self.values) + self.form_names()
        return names, self.tabulate(tuple(range(self.counts.width)))[1]

    def sections(self, context: TableContext, weight: float) -> Sequence[Section]:
        bounds = bounds_of(self.bins()[0].tolist())
        return [part._replace(bounds=bounds) for part in super().sections(context, weight)]

    def dump(self) -> Tree:
        if not self.intervals:
            return {"type": "values", **super().dump(), "keys": as_levels(self.values)}
        return {
            "type": "cells",
            **super().dump(),
            "cuts": self.intervals.inner,
            "final": self.intervals.final,
            "grid": self.intervals.grid and list(self.intervals.grid),
            "outer": self.intervals.outer.tolist(),
            "edges": self.edges,
        }

    @classmethod
    def restore(cls, tree: Tree, location: TableLocation) -> Self:
        rule = location.settings.rule_of(location.name)
        if tree["type"] == "values":
            keyed = restore_keyed(tree, location.n_classes)
            keys, table_rows = keyed.present()
            expect(value_types_of(keys) in (0, NUMBERS), "a binned column holds a string")
            values, first = np.unique(np.array(keys, np.float64), return_index=True)
            expect(
                len(keys) == len(values) <= rule.most_values, "a binned column's values are amiss"
            )
            return cls(keyed.moved(table_rows[first], slice(None), len(values)), rule, None, values)
        intervals = _restore_intervals(tree)
        edges = None if tree["edges"] is None else floats(tree, "edges", (None,))
        for cuts in (intervals.cuts, _EMPTY if edges is None else edges):
            expect(
                np.isfinite(cuts).all() and (cuts[1:] > cuts[:-1]).all(), "cuts are out of order"
            )
        counts = restore_counts(tree, len(intervals.cuts) + 1, location.n_classes)
        return cls(counts, rule, intervals).changed(edges=edges)


def _restore_intervals(tree: Tree) -> Intervals:
    """Check and return the frozen intervals that `Binned.dump` saved."""
    inner = floats(tree, "cuts", (None,))
    final = tree["final"]
    outer = tree["outer"]
    expect(type(final) is bool, "final is not a boolean")
    if tree["grid"] is None:
        expect(outer == [], "outer intervals have no grid")
        return Intervals(inner, final)
    grid = Grid(*tree["grid"])
    expect(set(map(type, grid)) == {float} and grid.radius > 0, "a grid is not valid")
    expect(((inner > grid.ends[0]) & (inner < grid.ends[1])).all(), "a cut is beyond its range")
    expect(
        all(type(number) is int and 0 < abs(number) < 2**17 for number in outer),
        "an interval is astray",
    )
    expect(outer == sorted(set(outer)), "outer intervals are out of order")
    return Intervals(inner, final, grid, np.array(outer, np.int64))


def bin_edges(term: ColumnTerm | None, settings: TableSettings, name: Scalar) -> Floats | None:
    """Return a column's cut points, even before it has had a value, or None if it is not binned."""
    if term is None and settings.kind_of(name) == Binned.kind:
        return choose_intervals(_EMPTY, _EMPTY, settings.rule_of(name)).cuts
    return term.bins()[0] if isinstance(term, Binned) else None


def _given_intervals(known: Binned | None, rule: Rule) -> Intervals | None:
    """Return the intervals that the model has frozen or the user has given, if there are any."""
    if known and known.intervals:
        return known.intervals
    return None if isinstance(rule.method, str) else choose_intervals(_EMPTY, _EMPTY, rule)


def _plan_intervals(intervals: Intervals, rule: Rule) -> Plan:
    """Return how to count values that are known to lie in these intervals."""
    return Plan(by_cut(intervals.cuts), lambda counts: Binned(Counts(counts), rule, intervals))


def _plan_frozen(column: BatchColumn, intervals: Intervals, rule: Rule, batch: Batch) -> Plan:
    """Return how to count values that may lie beyond the range of some frozen intervals.

    If some do, the column is counted again with the outer intervals that they need.
    """
    if intervals.grid is None:
        return _plan_intervals(intervals, rule)
    inner = intervals.with_outer(intervals.outer[:0])
    low, high = intervals.grid.ends

    def finish(counts: Floats) -> Binned:
        if not counts[[0, -1]].any():
            return Binned(Counts(counts[1:-1]), rule, inner)
        wider = inner
        for part in slices(batch.table.n_rows, 1 << 16):
            has_weight = batch.targets.take(part).row_weights() > 0
            wider = wider.holding(column.floats(part)[has_weight])
        return count_plans([column], [_plan_intervals(wider, rule)], batch)[0]

    # One more level at each end catches the values beyond the range.
    return Plan(by_cut(np.concatenate([[low], inner.cuts, [high]])), finish)


def _plan_values(column: BatchColumn, span: Span | None, rule: Rule, batch: Batch) -> Plan:
    """Return how to count each value, or each interval if so many values freeze the column."""
    known: Binned | None = column.known
    if span and is_short_range(span, batch):
        coder, values = whole_range(span)
    else:
        values, cumulative = distinct(column.floats(), batch.targets.weights)
        if len(values) > rule.most_values:
            if known and known.reserve:
                return _plan_frozen(column, known.reserve, rule, batch)
            return _plan_intervals(batch_intervals(column, values, cumulative, rule, batch), rule)
        values = values.copy()  # or the view would keep the whole column alive
        coder = by_value(values)

    def finish(counts: Floats) -> Binned:
        found, kept = without_empty(values, counts)
        term = Binned(Counts(kept), rule, None, found)
        return term if known else term._frozen_if_full()

    return Plan(coder, finish)
