"""What the compiled row model of NaiveBayes asks of Python. It is in `_kernels/row/table.pxi`."""

import sys
from collections.abc import Iterable
from typing import Any

from .._input.notation import BARE, REFUSED
from .._kernels.model import IgnoredColumn, RowColumn, RowModel, TableRowModel
from .._model.state import State
from .._model.training import reader_of_row_model
from .counting import key_rule, row_format
from .joint_bins import bins_of
from .streams import by_form_alone
from .streams import is_due as is_due


def row_model(state: State, compile_state: Any) -> RowModel:
    """Return a state's row model. It cannot score without smoothing, or by Good-Turing."""
    joint = {key: state.terms[key] for key in state.joint_keys}
    model = TableRowModel(
        sys.modules[__name__],
        state,
        [term.for_rows(key, state) for key, term in joint.items()],
        bins_of({key: term.bins for key, term in joint.items()}),
        has_ferns=state.settings.ferns is not None,
    )
    # A strict format refuses every form, so that a value which has one goes by the batch code.
    strict_format = row_format(state.settings, state.schema)._replace(strict=True)
    reader = reader_of_row_model(state, strict_format, key_rule)
    return model.prepare(state, reader, compile_state, bool(state.settings.conditional_alpha))


def row_column(state: State, j: int) -> RowColumn | None:
    """Return column j as the row model sees it, or None if it has had no value yet."""
    settings = state.settings
    name = state.schema.name(j)
    term = state.terms.get(j)
    if term is None:
        return IgnoredColumn() if settings.ignores(state.schema, name) else None
    weight = state.weight_of(j)
    counts_missing = settings.counts_missing(name, term.has_one_value)
    column = term.for_rows(settings, weight)
    return column.prepare(settings, weight, counts_missing, term.has_one_value)


def counting_missing(state: State, positions: Iterable[int] | None) -> list[int]:
    """Return those of some columns, or of all, in which any missing values count as a level."""
    terms = state.terms
    return [
        j
        for j in (state.columns() if positions is None else positions)
        if j in terms
        and state.settings.counts_missing(state.schema.name(j), terms[j].has_one_value)
    ]


def keeps_notation(state: State, j: int, value: Any) -> bool:
    """Return whether a value leaves the notation of its column of numbers or dates as it is."""
    notation = state.schema.notation(j)
    missing_rule = state.settings.missing_rule
    if type(value) is str:
        may_take_forms = notation.others == REFUSED and state.schema.is_stream
        if may_take_forms or notation.after([value], missing_rule.among_numbers) != notation:
            return False
    # A bare number among numbers with a unit may make a stream read the column in another way.
    may_be_bare = j in state.tallies and notation.form != BARE
    return not (may_be_bare and missing_rule.parse_one(value, by_form_alone(notation)) == BARE)
