"""Tick boxes: columns that have only one value, and whose missing values count as a second.

A table of tags has thousands, of which a row has a few. So their estimates are made all at once,
and every score starts as if all were missing. A value that is present then adds the difference.
"""

from typing import Any, NamedTuple

import numpy as np

from .._encoding.coders import by_cut
from .._encoding.forms import for_requests
from .._kernels.score.row import Lookup
from .._state.cache import PresenceIndex
from .._state.state import State
from .._statistics.counts import shortfall
from .._support.typing import column_keys_of
from .._terms.table import TableContext
from ..core._types import Array, Floats


class TickBoxes(NamedTuple):
    """The weighted log-probabilities that such `columns` are present and missing, by class."""

    columns: Array
    present: Floats
    missing: Floats

    def start(self, log_prior: Floats) -> Floats:
        """The scores of a row in which all are missing."""
        return log_prior + self.missing.sum(axis=1)

    def lookup(self, place: int, plain: Any) -> Lookup:
        """What a value of columns[place] adds to that. `plain` is the column's own estimate."""
        missing = self.missing[:, place]
        table = (self.present[:, place] - missing)[None]
        if plain.coder.forms:
            return for_requests(Lookup(by_cut(np.empty(0)), table, unseen=-missing), ())
        return Lookup(plain.coder, table, plain.reader, plain.can_be_unseen, unseen=-missing)


def find_tick_boxes(state: State, context: TableContext) -> tuple[Array, Floats] | None:
    """The columns of one value whose missing values would count, and their rows by class."""
    settings, terms, name_of = context.settings, state.terms, state.schema.name
    index = state.cache.tick_boxes = state.cache.tick_boxes or PresenceIndex(terms)
    chosen = [j for j in index.stale if j in terms and terms[j].has_one_value]
    if not (chosen or len(index.listed)):
        index.stale.clear()
        return None
    counted = [j for j in column_keys_of(chosen) if settings.counts_missing(name_of(j), True)]
    index.refresh(terms, len(context.class_order), counted)
    columns = index.listed.nonzero()[0]
    if not len(columns):
        state.cache.tick_boxes = PresenceIndex(())  # which is quicker to consult
        return None
    return columns, index.present.take(context.class_order, axis=0).take(columns, axis=1)


def estimate_tick_boxes(
    state: State, context: TableContext, columns: Array, present: Floats
) -> TickBoxes | None:
    """For those that were ever missing. None if that gives none, or a log could be infinite."""
    alpha, rows = context.settings.conditional_alpha, context.class_counts
    missing = shortfall(rows[:, None], present, context.peak)
    were_missing = missing.any(axis=0)
    if not (alpha and were_missing.any()):
        return None
    if not were_missing.all():
        columns, present, missing = (
            x.compress(were_missing, -1) for x in (columns, present, missing)
        )
    pseudo_count = state.terms[int(columns[0])].pseudo_count(context, rows)
    alphas = np.full(len(rows), pseudo_count)[:, None]
    log_totals = np.log(rows[:, None] + 2 * alphas)
    logs = [np.log(counts + alphas) - log_totals for counts in (present, missing)]
    if state.weights or context.settings.given_weights:
        weights = np.array(list(map(state.weight_of, columns.tolist())))
        logs = [weights * x for x in logs]
    return TickBoxes(columns, *logs)
