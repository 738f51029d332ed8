"""Adds up states that were counted apart, whose columns and classes may differ."""

from dataclasses import fields

import numpy as np

from .._input.cells import shown
from .._input.schema import Schema
from .._support.limits import check_size
from .._terms.base import ALL_COLUMNS
from .state import State


def _joint_schema(own: Schema, theirs: Schema) -> Schema:
    """With `own`'s columns first."""
    joint, grows = own.copy().extended(theirs.keys), own.grows or theirs.grows
    if not grows and not joint.size == own.size == theirs.size:
        lone = next(x for x in joint.keys if None in (own.position(x), theirs.position(x)))
        raise ValueError(f"column {lone!r} is in only one of the models, so they cannot merge")
    if (own.positional or theirs.positional) and tuple(own.keys) != tuple(theirs.keys):
        raise ValueError(
            "one model came from scikit-learn without its columns' names, and the other has names; "
            "fit the other on an array with the same columns"
        )
    names, single = joint.keys if joint.named else None, own.single and theirs.single
    ragged = own.ragged or theirs.ragged or not joint.size == own.size == theirs.size
    return Schema(joint.size, names, grows, single, ragged, own.positional or theirs.positional)


def _move_columns(state: State, schema: Schema) -> None:
    """Give a state that no model holds the columns of `schema`, which include its own."""
    places = [schema.position(name) or 0 for name in state.schema.keys]
    if ALL_COLUMNS in state.terms and places != list(range(schema.size)):
        state.terms[ALL_COLUMNS] = state.terms[ALL_COLUMNS].moved(np.array(places), schema.size)
    state.terms = {tuple(places[j] for j in key): x for key, x in state.terms.items()}
    state.weights = {tuple(places[j] for j in key): x for key, x in state.weights.items()}
    state.schema = schema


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
    schema = _joint_schema(first.schema, second.schema)
    lines = max(first.n_lines, second.n_lines)  # the sum has at least as many
    check_size(lines, len(classes), f"{lines:,} levels")
    total, change = first.copy(classes), second.copy(classes)
    _move_columns(change, schema)
    if total.pairs != sorted(key for key in change.terms if len(key) == 2):
        raise ValueError(
            "the models have different pairs; start both from the same model's empty()"
        )
    for key in sorted(total.weights.keys() | change.weights.keys()):
        if total.weights.get(key, 1.0) != change.weights.get(key, 1.0):
            raise ValueError(
                f"the models have different feature_weights for column "
                f"{change.schema.name(key[0])!r}; start both from the same model's empty()"
            )
    return total.add(change, 1)
