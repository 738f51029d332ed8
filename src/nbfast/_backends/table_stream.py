"""How NaiveBayes scores one row right after an update, without compiling the model."""

from typing import Any

from .._encoding.coders import by_code
from .._kernels.score.row import Lookup, score_cells
from .._state.state import State
from .._statistics.counts import shortfall
from .._terms.table import TableContext
from .table_rows import key_rule, row_reader


def score_uncompiled(state: State, row: Any, want: int) -> Any:
    """`Backend.score_uncompiled`."""
    if state.joint_keys:
        return None
    cells = row_reader(state).cells(row, lambda row: key_rule(state).check(row))
    if cells is None:
        return None
    context = state.context()
    extra: list[tuple[tuple[int, Any], Lookup]] = []
    if context.settings.counts_any_gaps:
        cells, extra = _with_missing_values(state, cells, context)
    cached, terms, estimates = state.cache.estimates, state.terms, []
    for j, value in cells:
        estimate = cached.get(j)
        if estimate is None and j in terms:
            term, weight = terms[j], state.weight_of(j)
            estimate = term.estimate_for(value, context, weight)
            if estimate is None:
                estimate = cached[j] = term.estimate(context, weight)
        estimates.append(estimate)
    for cell, lookup in extra:
        cells.append(cell)
        estimates.append(lookup)
    bounded = context.settings.conditional_alpha != 0
    return score_cells(cells, estimates, context.log_prior, bounded, state.classes.labels, want)


def _with_missing_values(
    state: State, cells: list[tuple[int, Any]], context: TableContext
) -> tuple[list[tuple[int, Any]], list[tuple[tuple[int, Any], Lookup]]]:
    """For the columns whose missing values count: what to look up, and in which estimate.

    Any update changes those estimates, so they are not cached. The first result is the cells
    that are still to be scored by their term's own.
    """
    keys, present = state.rows_present(len(context.lanes))
    missing = shortfall(context.class_counts, present.take(context.lanes, axis=0).T, context.peak)
    values, extra = dict(cells), []
    for i in missing.sum(axis=1).nonzero()[0].tolist():
        j = keys[i]
        assert isinstance(j, int)
        if not context.settings.counts_gaps(state.schema.name(j)):
            continue
        *own, last = state.terms[j].with_gaps(missing[i], context.lanes)
        lookup = last.estimate(context, state.weight_of(j))
        if j not in values:
            extra.append(((j, 0), Lookup(by_code(1), lookup.gap[None])))
        else:  # `last` is the term with one more level, or only says that a value is present
            extra.append(((j, 0 if own else values.pop(j)), lookup))
    return list(values.items()), extra
