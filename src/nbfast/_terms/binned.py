"""A binned column: a probability for each interval.

While the column has few distinct values it keeps exact counts of them, and its bins are chosen
afresh for each estimate. Past that its intervals freeze, and it counts rows in those.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._encoding.coders import EXACT_INTEGERS, Coder, by_cut, by_value, interval_of
from .._encoding.distinct import Span, distinct, joined
from .._encoding.levels import as_levels
from .._input.cells import NUMBERS, shown, sorts_of
from .._kernels.mdl import mdl
from .._kernels.update import Journal
from .._math.binning import Intervals, Rule, choose_intervals, one_per_value
from .._settings import TableSettings
from .._statistics.counts import Counts, restore_counts
from .._statistics.keyed import restore_keyed
from .._statistics.refusals import Refusal, expect, floats, never_learnt
from .._support.display import interval_names
from .._support.typing import Array, Floats, Lanes, Scalar, Tree
from .base import ColumnTerm, Context
from .batch import Batch, BatchColumn
from .cells import QUANTILES, IntervalCells
from .lookup import LookupTerm, Plan, count_plans, is_short_range, whole_range, without_empty
from .section import Section, bounds_of

_NONE = np.empty(0)
_LEAST_SAMPLED = 8192


class Binned(LookupTerm):
    """`counts` has a line for each of `intervals` once they are frozen, and until then for each of
    the sorted `values`.

    `edges` are the bins while there are no counts: those of the model that was emptied.
    `reserve` are the intervals to freeze into, where several workers must choose alike.
    """

    kind = "binned"
    saved_as = ("values", "cells")
    needs_sample = True
    cells_type = IntervalCells
    counts: Counts
    edges: Floats | None = None
    reserve: Intervals | None = None

    def __init__(
        self, counts: Counts, rule: Rule, intervals: Intervals | None, values: Floats = _NONE
    ) -> None:
        self.counts, self.rule, self.intervals, self.values = counts, rule, intervals, values

    @classmethod
    def count(cls, columns: Sequence[BatchColumn], batch: Batch) -> Sequence[Self]:
        rules = {column: batch.settings.rule_of(column.name) for column in columns}
        given = {column: _given_intervals(column.known, rule) for column, rule in rules.items()}
        spans = batch.spans(
            [x for x in columns if given[x] is None and _needs_span(x, rules[x], batch)]
        )
        plans = [
            _plan_intervals(intervals, rules[column])
            if intervals
            else _plan_values(column, spans.get(column), rules[column], batch)
            for column, intervals in given.items()
        ]
        return count_plans(columns, plans, batch)

    def learn_cell(self, value: Any, lane: int, journal: Journal) -> bool:
        if type(value) not in (float, int, bool) or not abs(value) < EXACT_INTEGERS:
            return False
        if self.intervals:
            self.counts.add_one(interval_of(self.intervals.cuts, value), lane, journal)
            return True
        line, n = interval_of(self.values, value), len(self.values)
        if line < n and self.values[line] == value:
            self.counts.add_one(line, lane, journal)
            return True
        if n == self.rule.most_values:
            return False
        values = np.empty(n + 1)
        values[:line], values[line], values[line + 1 :] = (
            self.values[:line],
            value,
            self.values[line:],
        )
        journal.defer(setattr, self, "values", values)
        self.counts.insert_one(line, lane, journal)
        return True

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        if self.intervals:
            other = other._frozen(self.intervals)
            assert other.intervals
            if self.intervals.final != other.intervals.final or not np.array_equal(
                self.intervals.cuts, other.intervals.cuts
            ):
                raise Refusal(
                    "has different frozen cells in the two models; "
                    "start both from the same model's empty()"
                )
            return super().plus(other, sign, journal)
        if other.intervals:
            if sign < 0:
                raise never_learnt()
            return other.changed(
                counts=self._frozen(other.intervals).counts.added(other.counts.array, 1)
            )
        values = np.union1d(self.values, other.values)
        counts = self.counts.moved(slice(None), values.searchsorted(self.values), len(values))
        try:
            counts.added(other.counts.array, sign, values.searchsorted(other.values))
        except Refusal as refusal:
            raise Refusal(f"at {shown(as_levels(values)[refusal.line])} {refusal}") from None
        return self._of_values(values, counts)._settled()

    def scaled(self, factor: float) -> Self:
        term = super().scaled(factor)
        return term if self.intervals else self._of_values(self.values, term.counts)

    def _of_values(self, values: Floats, counts: Counts) -> Self:
        """With those of these values that have counts."""
        live = counts.live_lines()
        return self.changed(values=values[live], counts=counts.moved(live, slice(None), len(live)))

    def _frozen(self, intervals: Intervals | None = None) -> Self:
        """With these intervals, or the rule's, unless it has its own already."""
        if self.intervals:
            return self
        counts = self.counts.array
        intervals = intervals or choose_intervals(
            self.values, counts.sum(axis=1).cumsum(), self.rule
        )
        summed = np.zeros((len(intervals.cuts) + 1, counts.shape[1]))
        np.add.at(summed, intervals.cuts.searchsorted(self.values), counts)
        return type(self)(Counts(summed, None, self.counts.peak), self.rule, intervals)

    def _settled(self) -> Self:
        return self if len(self.values) <= self.rule.most_values else self._frozen(self.reserve)

    def resettled(self, settings: TableSettings, name: Scalar) -> Self:
        rule = settings.rule_of(name)
        same_cuts = rule.method == self.rule.method and not isinstance(rule.method, str)
        if self.intervals and rule != self.rule and not same_cuts:
            raise Refusal("has frozen cells, so its binning cannot change; call fit")
        term = self.changed(rule=rule, reserve=None)
        return term._settled() if isinstance(rule.method, str) else term._frozen()

    def emptied(self) -> Self:
        term = self._frozen()
        assert term.intervals
        edges = None if term.intervals.final else self.bins(tuple(range(self.counts.width)))[0]
        return term.changed(counts=term.counts.emptied(), edges=edges)

    def for_workers(self) -> Self:
        """A column with few values in the sample keeps exact counts, so that rare values get their
        bins. Should it outgrow them, every worker freezes it into the same intervals.
        """
        if self.intervals:
            return self.changed(counts=self.counts.emptied())
        intervals = self._frozen().intervals
        assert intervals
        return self.changed(
            counts=Counts(np.zeros((0, self.counts.width))),
            values=_NONE,
            reserve=Intervals(intervals.cuts, self.rule.method != "mdl"),
        )

    def pair_cells(self, column: BatchColumn, weights: Floats | None) -> IntervalCells:
        values, cumulative = distinct(column.floats(), weights)
        cuts = choose_intervals(values, cumulative, Rule("quantile", QUANTILES)).cuts
        return IntervalCells(tuple(cuts.tolist()))

    def bins(self, lanes: Lanes) -> tuple[Floats, Floats]:
        """The cut points, and the counts in each bin."""
        intervals = self.intervals or one_per_value(self.values, self.rule)
        if intervals is None or not self.counts.size:
            return self._frozen().bins(lanes)
        if intervals.final:
            return intervals.cuts, self.counts.gather(lanes)
        if self.edges is not None and not self.counts.live:
            return self.edges, np.zeros((len(self.edges) + 1, len(lanes)))
        return mdl(self.counts.array, lanes, intervals.cuts)

    def tabulate(self, lanes: Lanes) -> tuple[Coder, Floats, None]:
        cuts, counts = self.bins(lanes)
        return by_cut(cuts), counts, None

    def named_counts(self, lanes: Lanes) -> tuple[Sequence[Scalar], Floats]:
        cuts, counts = self.bins(lanes)
        return interval_names(cuts), counts

    def sections(self, context: Context, weight: float) -> Sequence[Section]:
        bounds = bounds_of(self.bins(context.lanes)[0].tolist())
        return [part._replace(bounds=bounds) for part in super().sections(context, weight)]

    def dump(self) -> Tree:
        if not self.intervals:
            return {"type": "values", **super().dump(), "keys": as_levels(self.values)}
        cuts, final = self.intervals
        return {
            "type": "cells",
            **super().dump(),
            "cuts": cuts,
            "final": final,
            "edges": self.edges,
        }

    @classmethod
    def restore(cls, tree: Tree, n_classes: int, settings: TableSettings, name: Scalar) -> Self:
        rule = settings.rule_of(name)
        if tree["type"] == "values":
            keyed = restore_keyed(tree, n_classes)
            keys, lines = keyed.present()
            expect(sorts_of(keys) in (0, NUMBERS), "a binned column holds a string")
            values, first = np.unique(np.array(keys, np.float64), return_index=True)
            expect(
                len(keys) == len(values) <= rule.most_values, "a binned column's values are amiss"
            )
            return cls(keyed.moved(lines[first], slice(None), len(values)), rule, None, values)
        cuts = floats(tree, "cuts", (None,))
        edges = None if tree["edges"] is None else floats(tree, "edges", (None,))
        for points in (cuts, cuts if edges is None else edges):
            expect((points[1:] > points[:-1]).all(), "cut points are out of order")
            expect(np.isin(points, cuts).all(), "a bin's edge is not a cut point")
        expect(type(tree["final"]) is bool, "final is not a boolean")
        counts = restore_counts(tree, len(cuts) + 1, n_classes)
        return cls(counts, rule, Intervals(cuts, tree["final"])).changed(edges=edges)


def bin_edges(
    term: ColumnTerm | None, lanes: Lanes, settings: TableSettings, name: Scalar
) -> Floats | None:
    """A column's cut points, also before it has had a value; None if it is not binned."""
    if term is not None or settings.kind_of(name) != Binned.kind:
        return term.bins(lanes)[0] if isinstance(term, Binned) else None
    return choose_intervals(_NONE, _NONE, settings.rule_of(name)).cuts


def _given_intervals(known: Binned | None, rule: Rule) -> Intervals | None:
    if known and known.intervals:
        return known.intervals
    return None if isinstance(rule.method, str) else choose_intervals(_NONE, _NONE, rule)


def _plan_intervals(intervals: Intervals, rule: Rule) -> Plan:
    return Plan(by_cut(intervals.cuts), lambda counts: Binned(Counts(counts), rule, intervals))


def _needs_span(column: BatchColumn, rule: Rule, batch: Batch) -> bool:
    """A large column that begins with fractions is no range of whole numbers, so spare a pass."""
    if batch.sample is None or rule.method == "uniform":
        return True
    first = column.floats(slice(256))
    return not (first > np.floor(first)).any()


def _sampled_values(
    column: BatchColumn, span: Span | None, rule: Rule, batch: Batch
) -> tuple[Floats, Array] | None:
    """`distinct` of a large batch, as estimated from its sample.

    None unless the sample proves that the column has too many values to count each, and has enough
    of them to choose intervals by. Uniform bins get the exact range, which `span` has unless some
    rows have no weight.
    """
    rows, weights = batch.sample, batch.targets.weights
    if rows is None:
        return None
    values = batch.sample_of(column)
    weights = None if weights is None else weights[rows]
    counted = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    if np.count_nonzero(counted) < max(_LEAST_SAMPLED, 16 * rule.bins):
        return None
    values, cumulative = distinct(values, weights)
    if len(values) <= rule.most_values:
        return None
    if rule.method == "uniform":
        if span is None or batch.weightless is not None:
            return None
        values[0], values[-1] = span.low, span.high
    return values, cumulative * (batch.table.n_rows / len(rows))


def _plan_values(column: BatchColumn, span: Span | None, rule: Rule, batch: Batch) -> Plan:
    """Count each value, unless there turn out to be so many that the column freezes at once."""
    known: Binned | None = column.known
    if span and is_short_range(span, batch):
        coder, values = whole_range(span)
    else:
        sampled = _sampled_values(column, span, rule, batch)
        values, cumulative = sampled or distinct(column.floats(), batch.targets.weights)
        if len(values) > rule.most_values:
            if known and known.reserve:
                return _plan_intervals(known.reserve, rule)
            if known:
                weights = known.counts.array.sum(axis=1)
                values, cumulative = joined(values, cumulative, known.values, weights)
            return _plan_intervals(choose_intervals(values, cumulative, rule), rule)
        values = values.copy()
        coder = by_value(values)

    def finish(counts: Floats) -> Binned:
        found, kept = without_empty(values, counts)
        term = Binned(Counts(kept), rule, None, found)
        return term if known else term._settled()

    return Plan(coder, finish)
