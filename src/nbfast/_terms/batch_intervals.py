"""The intervals of a column that freezes in one batch. A large batch is sampled for them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._encoding.distinct import MOST_WITH_TAILS, Span, distinct, joined
from .._math.binning import Intervals, Rule, choose_intervals, outermost, with_tails
from ..core._threads import slices
from ..core._types import Array, Floats
from .batch import Batch, BatchColumn
from .lookup import is_short_range

_LEAST_SAMPLED = 4096
_SAMPLED_IN_A_TAIL = 16


def batch_intervals(
    column: BatchColumn, values: Floats, cumulative: Array, rule: Rule, batch: Batch
) -> Intervals:
    """For a batch's values, together with those that the model has counted exactly."""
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


def _sampled(column: BatchColumn, span: Span, rule: Rule, batch: Batch) -> _Sampled | None:
    """None unless the sample proves that the column has too many values to count each, and has
    enough of them to choose intervals by. Uniform bins get the exact range, which `span` has unless
    some rows have no weight.
    """
    rows, weights = batch.sample, batch.targets.weights
    if rows is None or is_short_range(span, batch):
        return None
    values = batch.sample_of(column)
    weights = None if weights is None else weights[rows]
    counted = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    if np.count_nonzero(counted) * batch.sample_share < max(_LEAST_SAMPLED, 16 * rule.bins):
        return None
    unweighted = None if weights is None else distinct(values[counted], None)
    values, cumulative = distinct(values, weights)
    if len(values) <= rule.most_values:
        return None
    ranked, ranks = unweighted or (values, cumulative)
    marks = np.array([_SAMPLED_IN_A_TAIL, ranks[-1] - _SAMPLED_IN_A_TAIL], ranks.dtype)
    ends = ranked[ranks.searchsorted(marks)]
    if rule.method == "uniform":
        if batch.weightless is not None:
            return None
        values[0], values[-1] = span.low, span.high
    return _Sampled(values, cumulative * (batch.table.n_rows / len(rows)), ends)


def sampled_intervals(
    spans: Mapping[BatchColumn, Span], batch: Batch
) -> dict[BatchColumn, Intervals]:
    """For those of these columns whose intervals can be chosen from the batch's sample.

    A sample has few of the rows in which a rare class lives. So MDL's intervals also go by the
    values of such classes, and by all the values in the two tails.
    """
    found, columns = {}, list(spans)
    for part in slices(len(columns), MOST_WITH_TAILS):
        ends, sampled_tails = {}, {}
        for column in columns[part]:
            rule = batch.settings.rule_of(column.name)
            if not (sampled := _sampled(column, spans[column], rule, batch)):
                continue
            values, cumulative = sampled.values, sampled.cumulative
            if rule.method == "mdl":
                ends[column], sampled_tails[column] = sampled.ends, outermost(values)
                if len(rare := batch.rows_of_rare_classes):
                    weights = batch.targets.take(rare).row_weights()
                    values, cumulative = joined(values, cumulative, column.floats(rare), weights)
            found[column] = batch_intervals(column, values, cumulative, rule, batch)
        for column, tails in zip(ends, batch.tails(ends), strict=True):
            found[column] = with_tails(found[column], sampled_tails[column], tails)
    return found
