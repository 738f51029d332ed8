"""Adds up states that were counted apart, whose columns and classes may differ."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from .._input.cells import shown
from .._input.notation import PLAIN_NUMBERS, Notation
from .._input.schema import Schema
from .._support.typing import Key, Scalar, sorted_keys
from ..core._limits import check_size
from .state import State


def _joint_schema(first: State, second: State) -> Schema:
    """With the first's columns first."""
    own, theirs = first.schema, second.schema
    joint = own if own.keys == theirs.keys else own.copy().extended(theirs.keys)
    grows = own.grows or theirs.grows
    if not grows and not joint.size == own.size == theirs.size:
        lone = next(x for x in joint.keys if None in (own.position(x), theirs.position(x)))
        raise ValueError(f"column {lone!r} is in only one of the models, so they cannot merge")
    if (
        (own.positional or theirs.positional)
        and joint is not own
        and tuple(own.keys) != tuple(theirs.keys)
    ):
        raise ValueError(
            "one model came from scikit-learn without its columns' names, and the other has names; "
            "fit the other on an array with the same columns"
        )
    names, is_float32 = joint.keys if joint.named else None, own.is_float32 and theirs.is_float32
    ragged = own.ragged or theirs.ragged or not joint.size == own.size == theirs.size
    schema = Schema(
        joint.size, names, grows, is_float32, ragged, own.positional or theirs.positional
    )
    schema.is_stream = own.is_stream and theirs.is_stream
    schema.shares = own.shares or theirs.shares
    return schema.settled(_joint_notations(first, second), own.identifiers | theirs.identifiers)


def _joint_notations(first: State, second: State) -> dict[Scalar, Notation]:
    """Refuses a column that the two read in ways that contradict each other."""
    notations = {**first.schema.notations, **second.schema.notations}
    for own, other in ((first.schema, second), (second.schema, first)):
        for name in (*own.identifiers, *own.notations):
            term = other.terms.get(other.schema.position(name))  # type: ignore[arg-type]
            if term is None or (term.is_undecided and name in own.notations):
                continue
            theirs = other.schema.notations.get(name, PLAIN_NUMBERS)
            if name not in own.notations or not own.notations[name].reads_like(theirs):
                raise ValueError(
                    f"column {name!r} is read in another way, or ignored, in one of the models; "
                    "start both from the same model's empty()"
                )
            notations[name] = own.notations[name].merged(theirs)
    return notations


def _with_columns(state: State, schema: Schema) -> State:
    """A state that takes the place of this one, with the columns of `schema`, which has its own."""
    places: Sequence[int] = range(schema.size)
    is_moved = state.schema.keys != schema.keys
    if is_moved:
        places = [schema.position(name) or 0 for name in state.schema.keys]

    def moved(key: Key) -> Key:
        if isinstance(key, int):
            return places[key]
        return key._replace(columns=tuple(places[j] for j in key.columns))

    terms, weights = state.terms, {moved(key): x for key, x in state.weights.items()}
    if is_moved and places != list(range(schema.size)):
        order = np.array(places)
        terms = {moved(key): term.moved(order, schema.size) for key, term in terms.items()}
    tallies = {places[j]: tally for j, tally in state.tallies.items()}
    return State(state.settings, schema, state.classes, state.class_counts, terms, weights, tallies)


def _check_same_terms(first: State, second: State) -> None:
    """Joint terms and fitted weights come from one fit, and cannot be added up."""
    if lone := set(first.joint_keys) ^ set(second.joint_keys):
        kind = (first.terms | second.terms)[min(lone)].saved_as
        raise ValueError(
            f"the models have different {kind}; start both from the same model's empty()"
        )
    for key in sorted_keys(first.weights.keys() | second.weights.keys()):
        if first.weights.get(key, 1.0) != second.weights.get(key, 1.0):
            raise ValueError(
                f"the models have different feature_weights for column "
                f"{second.schema.name_of_term(key)!r}; start both from the same model's empty()"
            )


def merge(first: State, second: State) -> State:
    """A new state, as if it were counted from the rows of both. Neither is changed."""
    for field in fields(first.settings):
        name = field.name
        own, theirs = getattr(first.settings, name), getattr(second.settings, name)
        if own != theirs:
            raise ValueError(
                f"the models differ in the setting {name!r}: {shown(own)} and {shown(theirs)}; "
                "only models with the same settings merge"
            )
    classes = first.classes.extended(second.classes)
    schema = _joint_schema(first, second)
    table_rows = max(first.n_table_rows, second.n_table_rows)  # the sum has at least as many
    check_size(table_rows, len(classes), f"{table_rows:,} levels")
    total, change = first.copy(classes), _with_columns(second.copy(classes), schema)
    _check_same_terms(total, change)
    # A column stays open only if its tally has all its values.
    for own, other, given in ((total, change, second), (change, total, first)):
        for j in own.tallies.keys() - other.tallies.keys():
            if j in other.terms or schema.name(j) in given.schema.identifiers:
                del own.tallies[j]
    return total.add(change, 1)
