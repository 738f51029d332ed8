"""A state as the tree of plain values that a model file holds, and back. See docs/format.md."""

import numpy as np

from .._input.cells import plain
from .._input.labels import Classes, read_labels
from .._input.schema import Schema
from .._settings.base import Settings
from .._state.state import State
from .._statistics.counts import restore_counts
from .._statistics.errors import expect
from .._support.typing import Tree

_LABEL_DTYPES = {"str", "object", "bool", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def dump_state(state: State) -> Tree:
    """All but the terms, which the model's backend adds. The classes must be sorted."""
    schema, dtype = state.schema, state.classes.array.dtype
    return {
        "settings": state.settings.arguments(),
        "named": schema.named,
        "grows": schema.grows,
        "ragged": schema.ragged,
        "positional": schema.positional,
        "float32": schema.is_float32,
        "labels": list(state.classes.labels),
        "label_dtype": "str" if dtype.kind == "U" else dtype.name,
        "class_counts": state.class_counts.dump(),
    }


def restore_state(tree: Tree, settings: Settings) -> State:
    """A state without terms. The tree may hold anything, so a fault may raise nearly any error."""
    schema, classes = _restore_schema(tree), _restore_classes(tree)
    counts = restore_counts(tree["class_counts"], 1, len(classes))
    return State(settings, schema, classes, counts, {})


def _restore_schema(tree: Tree) -> Schema:
    columns = tree["columns"]
    flags = [tree[x] for x in ("named", "grows", "float32", "ragged", "positional")]
    expect(set(map(type, flags)) == {bool}, "a flag is not a boolean")
    named, *others = flags
    size = len(columns) if type(columns) is list else columns
    expect(type(size) is int and size > 0, "there are no columns")
    if named:
        names = set(map(plain, columns)) - {None}
        expect(len(names) == size, "the columns' names are not distinct")
    elif type(columns) is list:
        expect(columns == list(range(size)), "the columns are not numbered in order")
    return Schema(size, columns if named else None, *others)


def _restore_classes(tree: Tree) -> Classes:
    labels, dtype = tree["labels"], tree["label_dtype"]
    expect(type(labels) is list and dtype in _LABEL_DTYPES, "the labels' type is not known")
    classes = Classes(read_labels(labels, None, "a model").found, dtype)
    with np.errstate(over="ignore"):
        in_order = list(classes.labels) == labels
    expect(in_order, "the labels are not distinct, sorted and of their type")
    return classes
