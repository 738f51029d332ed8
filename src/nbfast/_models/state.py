"""Everything that a fitted model knows, in one object that an update replaces in one step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._input.cells import plain, shown
from .._input.labels import Classes, read_labels
from .._input.schema import Schema
from .._kernels.row import RowScorer
from .._kernels.update import commit
from .._statistics.base import Refusal, Writes, expect
from .._statistics.counts import Counts
from .._statistics.table import TableCounts
from .._support.typing import Tree


class Settings(dict[str, Any]):
    """Checked constructor arguments. `given` has the originals, if none of them can change."""

    given: tuple[Any, ...] | None = None


def about_column(refusal: Refusal, schema: Schema) -> ValueError:
    return ValueError(f"column {schema.keys[refusal.line]!r} {refusal}")


class State:
    """An update may reuse the statistic's memory, so read that only under the model's lock.

    `scorer` and `cache` hold what was derived from it. They share nothing, and need no lock.
    """

    __slots__ = (
        "borrowed",
        "cache",
        "class_counts",
        "classes",
        "rows_scored",
        "schema",
        "scorer",
        "settings",
        "statistic",
    )

    def __init__(
        self,
        settings: Settings,
        schema: Schema,
        classes: Classes,
        class_counts: Counts,
        statistic: Any,
    ) -> None:
        self.settings, self.schema, self.classes = settings, schema, classes
        self.class_counts, self.statistic = class_counts, statistic
        self.scorer: RowScorer | None = None
        self.borrowed: RowScorer | None = None  # a scorer that reads the statistic itself
        self.rows_scored = 0
        self.cache: dict[str, Any] = {}

    def with_statistic(self, statistic: Any, class_counts: Counts | None = None) -> "State":
        counts = class_counts or self.class_counts
        return State(self.settings, self.schema, self.classes, counts, statistic)

    def copy(self, classes: Classes | None = None) -> "State":
        """A copy that shares nothing, with room for more `classes`."""
        classes = classes or self.classes
        places, n = classes.places(self.classes.labels), len(classes)
        counts = self.class_counts.with_classes(places, n)
        statistic = self.statistic.with_classes(places, n)
        return State(self.settings, self.schema, classes, counts, statistic)

    def plus(self, change: "State", sign: int, writes: Writes) -> "State":
        """`change` has this state's columns and classes, and perhaps more."""
        base = self if len(self.classes) == len(change.classes) else self.copy(change.classes)
        try:
            class_counts = base.class_counts.plus(change.class_counts.array, sign, writes)
        except Refusal:
            short = np.argmin(base.class_counts.totals - change.class_counts.totals)
            raise ValueError(
                f"class {change.classes.labels[short]!r} would have a count below zero: "
                "these rows were not all learnt"
            ) from None
        try:
            statistic = base.statistic.plus(change.statistic, sign, writes)
        except Refusal as refusal:
            raise about_column(refusal, change.schema) from None
        schema = change.schema if sign > 0 else self.schema
        return State(change.settings, schema, change.classes, class_counts, statistic)

    def aligned(self, other: "State") -> "State":
        """A copy of another model's state, with this one's columns and classes first."""
        for name, value in self.settings.items():
            if other.settings[name] != value:
                raise ValueError(
                    f"the models differ in the setting {name!r}: {shown(value)} and "
                    f"{shown(other.settings[name])}; only models with the same settings merge"
                )
        own, theirs = self.schema, other.schema
        result = other.copy(self.classes.union(other.classes))
        schema = own
        if own.names != theirs.names or own.size != theirs.size:
            schema = own.with_keys(theirs.keys)
            if not (own.grows or theirs.grows) and not schema.size == own.size == theirs.size:
                lone = next(k for k in schema.keys if None in (own.position(k), theirs.position(k)))
                raise ValueError(
                    f"column {lone!r} is in only one of the models, so they cannot merge"
                )
            result.statistic = result.statistic.renumbered(
                [schema.positions[k] for k in theirs.keys]
            )
        grows, single = own.grows or theirs.grows, own.single and theirs.single
        result.schema = Schema(schema.size, schema.names, grows, single)
        if isinstance(self.statistic, TableCounts):
            first, second = self.statistic.weights, result.statistic.weights
            for j in sorted(first.keys() | second.keys()):
                if first.get(j, 1.0) != second.get(j, 1.0):
                    raise ValueError(
                        f"the models have different feature_weights for column "
                        f"{schema.keys[j]!r}; start both from the same model's empty()"
                    )
        return result

    def dump(self) -> Tree:
        schema, dtype = self.schema, self.classes.array.dtype
        # Something of each column's is in the file, so its size bounds what loading allocates.
        listed = schema.names is not None or isinstance(self.statistic, TableCounts)
        return {
            "settings": dict(self.settings),
            "columns": list(schema.keys) if listed else schema.size,
            "named": schema.names is not None,
            "grows": schema.grows,
            "float32": schema.single,
            "labels": list(self.classes.labels),
            "label_dtype": "str" if dtype.kind == "U" else dtype.name,
            "class_counts": self.class_counts.dump(),
            "statistic": self.statistic.dump(),
        }

    @staticmethod
    def restore(
        tree: Tree, settings: Settings, statistic: Callable[[Tree, Schema, int, Settings], Any]
    ) -> "State":
        schema, classes = _restore_schema(tree), _restore_classes(tree)
        counts = Counts.restore(tree["class_counts"], 1, len(classes))
        restored = statistic(tree["statistic"], schema, len(classes), settings)
        listed = type(tree["columns"]) is list
        expect(listed or not isinstance(restored, TableCounts), "the columns are not listed")
        return State(settings, schema, classes, counts, restored)


def added(state: State, change: State) -> State:
    """The sum of two states that no model holds. Both are given up."""
    writes: Writes = []
    total = state.plus(change, 1, writes)
    commit(writes)
    return total


def merged(first: State, second: State) -> State:
    """The same for states that were counted apart. Only `first` is given up."""
    return added(first, first.aligned(second))


def _restore_schema(tree: Tree) -> Schema:
    columns, named, grows, single = (tree[key] for key in ("columns", "named", "grows", "float32"))
    expect({type(named), type(grows), type(single)} == {bool}, "a flag is not a boolean")
    size = len(columns) if type(columns) is list else columns
    expect(type(size) is int and size > 0, "there are no columns")
    if not named and type(columns) is list:
        expect(columns == list(range(size)), "the columns are not numbered in order")
    if named:
        expect(
            len(set(map(plain, columns)) - {None}) == size, "the columns' names are not distinct"
        )
    return Schema(size, tuple(columns) if named else None, grows, single)


_LABEL_DTYPES = {"str", "object", "bool", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def _restore_classes(tree: Tree) -> Classes:
    labels, dtype = tree["labels"], tree["label_dtype"]
    expect(type(labels) is list and dtype in _LABEL_DTYPES, "the labels' type is not known")
    with np.errstate(over="ignore"):
        classes = Classes(read_labels(labels, None, "a model").found, dtype)
    expect(list(classes.labels) == labels, "the labels are not distinct, sorted and of their type")
    return classes
