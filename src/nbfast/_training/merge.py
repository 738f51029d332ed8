"""Adds up states that were counted apart, whose columns and classes may differ."""

import numpy as np

from .._input.cells import shown
from .._input.schema import Schema
from .._settings import arguments_of
from .._terms.base import ALL_COLUMNS
from .state import State


def _joint_schema(own: Schema, theirs: Schema) -> Schema:
    """With `own`'s columns first."""
    joint, grows = own.copy().extended(theirs.keys), own.grows or theirs.grows
    if not grows and not joint.size == own.size == theirs.size:
        lone = next(x for x in joint.keys if None in (own.position(x), theirs.position(x)))
        raise ValueError(f"column {lone!r} is in only one of the models, so they cannot merge")
    names, single = joint.keys if joint.named else None, own.single and theirs.single
    ragged = own.ragged or theirs.ragged or not joint.size == own.size == theirs.size
    return Schema(joint.size, names, grows, single, ragged)


def _move_columns(state: State, schema: Schema) -> None:
    """Give a state that no model holds the columns of `schema`, which include its own."""
    places = [schema.position(name) or 0 for name in state.schema.keys]
    if ALL_COLUMNS in state.terms and places != list(range(schema.size)):
        state.terms[ALL_COLUMNS] = state.terms[ALL_COLUMNS].reordered(np.argsort(places))
    state.terms = {tuple(places[j] for j in key): x for key, x in state.terms.items()}
    state.weights = {tuple(places[j] for j in key): x for key, x in state.weights.items()}
    state.schema = schema


def merge(first: State, second: State) -> State:
    """A new state, as if it were counted from the rows of both. Neither is changed."""
    for name, own in arguments_of(first.settings).items():
        theirs = getattr(second.settings, name)
        if own != theirs:
            raise ValueError(
                f"the models differ in the setting {name!r}: {shown(own)} and {shown(theirs)}; "
                "only models with the same settings merge"
            )
    classes = first.classes.extended(second.classes)
    total, change = first.copy(classes), second.copy(classes)
    _move_columns(change, _joint_schema(first.schema, second.schema))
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
