"""A state as the tree of plain values that a model file holds, and back. See docs/format.md."""

from typing import Any

import numpy as np

from .._input.cells import plain
from .._input.labels import Classes, read_labels
from .._input.schema import Schema
from .._settings import Settings, TableSettings, arguments_of
from .._statistics.counts import restore_counts
from .._statistics.refusals import expect
from .._support.typing import Key, Tree
from .._terms.base import ALL_COLUMNS, RowTerm
from .._terms.kinds import kind_saved
from .._terms.pair import Pair, cells_of
from .._training.state import State

_LABEL_DTYPES = {"str", "object", "bool", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def dump(state: State) -> Tree:
    """The result shares memory with the state."""
    state.sort_lanes()
    settings, schema, dtype = state.settings, state.schema, state.classes.array.dtype
    if isinstance(settings, TableSettings):
        statistic = {
            "columns": [{"column": j, **term.dump()} for j, term in state.columns().items()],
            "weights": [[key[0], x] for key, x in state.weights.items() if key not in state.pairs],
            "pairs": [
                {"columns": list(key), "weight": state.weights[key], **state.terms[key].dump()}
                for key in state.pairs
            ],
        }
    else:
        statistic = state.terms[ALL_COLUMNS].dump()
    # Something of each column's is in the file, so its size bounds what loading allocates.
    listed = schema.named or isinstance(settings, TableSettings)
    return {
        "settings": arguments_of(settings),
        "columns": list(schema.keys) if listed else schema.size,
        "named": schema.named,
        "grows": schema.grows,
        "ragged": schema.ragged,
        "positional": schema.positional,
        "float32": schema.single,
        "labels": list(state.classes.labels),
        "label_dtype": "str" if dtype.kind == "U" else dtype.name,
        "class_counts": state.class_counts.dump(),
        "statistic": statistic,
    }


def restore(tree: Tree, settings: Settings, row_term: type[RowTerm] | None) -> State:
    """The tree may hold anything, so a fault may raise nearly any error."""
    schema, classes, statistic = _restore_schema(tree), _restore_classes(tree), tree["statistic"]
    counts = restore_counts(tree["class_counts"], 1, len(classes))
    if not isinstance(settings, TableSettings):
        assert row_term is not None
        term = row_term.restore(statistic, schema.size, len(classes))
        return State(settings, schema, classes, counts, {ALL_COLUMNS: term})
    expect(type(tree["columns"]) is list, "the columns are not listed")
    terms: dict[Key, Any] = {}
    for item in statistic["columns"]:
        j, kind = item["column"], kind_saved(item)
        expect(type(j) is int and 0 <= j < schema.size and (j,) not in terms, "a column is astray")
        expect(settings.kind_of(schema.name(j)) in (None, kind.kind), "a column has another kind")
        terms[(j,)] = kind.restore(item, len(classes), settings, schema.name(j))
        if item["unlisted"] is not None:
            terms[(j,)].unlisted = restore_counts(item["unlisted"], 1, len(classes))
    weights: dict[Key, float] = {(j,): weight for j, weight in statistic["weights"]}
    for item in statistic["pairs"]:
        key = tuple(item["columns"])
        expect(key not in terms and key[::-1] not in terms, "a pair stands twice")
        terms[key], weights[key] = Pair.restore(item, len(classes)), item["weight"]
        _check_pair(key, terms, settings)
    for key, weight in weights.items():
        expect(key in terms and type(key[0]) is int, "a feature weight has no column")
        expect(type(weight) is float and 0 <= weight <= 1e100, "a feature weight is not valid")
    state = State(settings, schema, classes, counts, terms, weights)
    cells = cells_of(state.pair_terms())
    for (i, j), pair in state.pair_terms().items():
        expect(pair.cells == (cells[i], cells[j]), "a column has other cells in another pair")
    return state


def _check_pair(key: Key, terms: dict[Key, Any], settings: TableSettings) -> None:
    expect(settings.pairs is not None, "it has pairs that its settings do not ask for")
    expect(len(key) == len(set(key)) == 2, "a pair is not of two columns")
    for j, cells in zip(key, terms[key].cells, strict=True):
        expect(type(j) is int and (j,) in terms, "a pair's column is astray")
        expect(terms[(j,)].cells_type is type(cells), "a pair's cells do not suit its column")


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
