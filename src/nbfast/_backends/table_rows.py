"""What NaiveBayes expects of a row: its shape, and which of a dict's keys it must have."""

from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from .._encoding.rows import RowFormat
from .._input.notation import STRAY
from .._input.schema import LEAST_ROWS, KeyRule, Schema
from .._settings.naive_bayes import TableSettings
from .._state.state import State
from .._statistics.counts import shortfall
from .._terms.kinds import rows_are_messages

_MOST_WATCHED = 256


def row_format(settings: TableSettings, schema: Schema | None) -> RowFormat:
    """`Backend.row_format`."""
    columns, messages = schema or Schema(0), rows_are_messages(settings, schema)
    return RowFormat(
        columns,
        settings.missing_rule,
        partial(settings.ignores, columns),
        messages,
        False,
        KeyRule(columns, by_spelling=True),
    )


def read_row(state: State, row: Any, check_keys: Any) -> list[tuple[int, Any]] | None:
    """Return a row's positions and values, as `RowReader.cells` does."""
    if state.cache.row_reader is None:
        state.cache.row_reader = row_format(state.settings, state.schema).row_reader()
    return state.cache.row_reader.cells(row, check_keys)


def as_numbers(state: State, cells: list[tuple[int, Any]]) -> list[tuple[int, Any]]:
    """Return a row's cells with a number for each value of a column that has a notation.

    A value that has a form gets STRAY, which no term takes, so the row goes the way of a batch.
    """
    schema = state.schema
    if not schema.notations:
        return cells
    read = []
    for j, value in cells:
        if notation := schema.notations.get(schema.name(j)):
            value = state.settings.missing_rule.parse_one(value, notation)
            value = STRAY if isinstance(value, str) else value
        if value is not None:
            read.append((j, value))
    return read


def key_rule(state: State) -> KeyRule:
    schema, n_rows = state.schema, state.class_counts.totals.sum()
    required = _never_missing(state) if schema.named and n_rows >= LEAST_ROWS else ()
    rule = KeyRule.of(schema, map(schema.name, required), n_rows)
    messages = rows_are_messages(state.settings, schema)
    return rule._replace(messages=messages, by_spelling=True, watched=_watched(state))


def _watched(state: State) -> dict[int, str]:
    """Return the columns whose misspelling is noticed even though some rows lacked them.

    Where keys are tags or words, one that is near another is just another. So none is watched in
    a wide model or in a stream's first rows, and nor is a column of one value.
    """
    schema = state.schema
    is_young = schema.is_stream and state.class_counts.totals.sum() < LEAST_ROWS
    if not schema.named or schema.size > _MOST_WATCHED or is_young:
        return {}
    return {
        j: schema.name_spellings[j] for j, term in state.columns().items() if not term.has_one_value
    }


def _never_missing(state: State) -> list[int]:
    """Learning can only shorten this list of columns, so only those on it are looked at again."""
    rows, columns = state.class_counts.totals, state.cache.never_missing
    columns, class_order = (
        list(state.columns()) if columns is None else columns,
        tuple(range(len(rows))),
    )
    present = np.reshape(
        [state.terms[j].rows_present(class_order) for j in columns], (-1, len(rows))
    )
    was_missing = shortfall(rows, present, state.class_counts.peak).sum(axis=1)
    state.cache.never_missing = list(compress(columns, was_missing == 0))
    return state.cache.never_missing
