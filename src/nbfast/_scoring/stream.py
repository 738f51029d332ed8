"""Scores one row right after an update, from the estimates of that row's own terms.

To compile the model costs what the model does, and in a stream the next update would waste it.
"""

from typing import Any

from .._encoding.rows import Encoded
from .._input.numbers import read_numbers
from .._input.schema import Schema
from .._kernels.common import WANT_CLASS, WANT_LOG_PROBA, WANT_PROBA
from .._kernels.score.row import Estimate, check_top, score_cells
from .._settings import TableSettings
from .._support.typing import Key
from .._terms.base import ALL_COLUMNS, ColumnTerm
from .._training.state import State, format_of
from .batch import score
from .compiled import CompiledModel

_ROWS_BEFORE_COMPILING = 200
"""After this many rows without an update, the stream is taken to have paused."""


def score_uncompiled(state: State, row: Any, want: int, owner: str) -> Any:
    """A label or a dict of probabilities; None if the caller should compile the model after all."""
    state.rows_scored += 1
    if state.rows_scored > _ROWS_BEFORE_COMPILING:
        return None
    if isinstance(state.settings, TableSettings):
        needs_whole_rows = state.pairs or state.settings.counts_any_gaps
        return None if needs_whole_rows else _score_table_row(state, row, want)
    return _score_count_row(state, row, want, owner)


def probabilities_uncompiled(state: State, row: Any, top: int | None, owner: str) -> Any:
    """The same, for `predict_proba_one`."""
    shares = score_uncompiled(state, row, WANT_PROBA, owner)
    if top is None or shares is None:
        return shares
    logs = score_uncompiled(state, row, WANT_LOG_PROBA, owner)
    best = sorted(logs or (), key=lambda label: -logs[label])[: check_top(top)]
    return {label: shares[label] for label in best}


def _score_table_row(state: State, row: Any, want: int) -> Any:
    cells = state.row_reader().cells(row, lambda row: state.key_rule().check(row))
    if cells is None:
        return None
    log_prior = state.log_prior()
    context = state.context(log_prior)
    cached = state.estimates
    terms: dict[Key, ColumnTerm] = state.terms
    estimates: list[Estimate | None] = []
    for key, value in cells:
        estimate = cached.get(key)
        if estimate is None and key in terms:
            term, weight = terms[key], state.weight_of(key)
            estimate = term.estimate_for(value, context, weight)
            if estimate is None:
                estimate = cached[key] = term.estimate(context, weight)
        estimates.append(estimate)
    return score_cells(cells, estimates, log_prior, context.alpha != 0, state.classes.labels, want)


def _score_count_row(state: State, row: Any, want: int, owner: str) -> Any:
    """A stand-in's row, through a compiled model of just the columns that the row has."""
    settings, row_format = state.settings, format_of(state.settings, state.schema)
    if not settings.takes_counts:
        return None
    X = row_format.as_batch(row)
    with row_format.locating(X):
        data, _ = read_numbers(X, state.key_rule(), owner, True)
    narrowed = state.terms[ALL_COLUMNS].estimate_for(data, settings, state.log_prior())
    if narrowed is None:
        return None
    entries, columns, tables = narrowed
    schema = Schema(len(columns), list(map(state.schema.name, columns.tolist())))
    row_format = row_format._replace(schema=schema)
    model = CompiledModel(owner, state.classes, row_format, tables, settings.refused)
    raw, labels = score(model, Encoded(entries), want, 1)[0], state.classes.labels
    return labels[raw] if want == WANT_CLASS else dict(zip(labels, raw.tolist(), strict=True))
