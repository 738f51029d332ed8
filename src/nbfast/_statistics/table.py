"""NaiveBayes's statistic: one statistic for each column, of the column's kind."""

from collections.abc import Callable
from typing import Any, TypeAlias

from .._input.cells import CellError
from .._support.typing import Array, Tree
from .base import Refusal, Statistic, Writes, expect, never_learnt
from .bins import CellCounts, ValueCounts
from .cuts import Rule
from .levels import LevelCounts, TokenCounts
from .moments import Moments

ColumnCounts: TypeAlias = LevelCounts | ValueCounts | CellCounts | Moments | TokenCounts
_TYPES = {
    "levels": LevelCounts,
    "values": ValueCounts,
    "cells": CellCounts,
    "moments": Moments,
    "tokens": TokenCounts,
}
_NAMES = {cls: name for name, cls in _TYPES.items()}


class TableCounts(Statistic):
    """Both dicts go by a column's position. A column that is ignored, or has had no value yet,
    has no statistic. `weights` are those that feature_weights="fit" learnt.
    """

    __slots__ = ("columns", "weights")

    def __init__(self, columns: dict[int, ColumnCounts], weights: dict[int, float]) -> None:
        self.columns, self.weights = columns, weights

    def map(self, change: Callable[[int, Any], ColumnCounts]) -> "TableCounts":
        columns = {}
        for j, column in self.columns.items():
            try:
                columns[j] = change(j, column)
            except Refusal as refusal:
                raise Refusal(str(refusal), j) from None
        return TableCounts(columns, self.weights)

    def plus(self, other: "TableCounts", sign: int, writes: Writes) -> "TableCounts":
        for j, change in other.columns.items():
            column: Any = self.columns.get(j)
            try:
                if column is None and sign < 0:
                    raise never_learnt()
                if column is not None and column.kind != change.kind:
                    raise Refusal(f"is {column.kind} in one model and {change.kind} in the other")
                result = change if column is None else column.plus(change, sign, writes)
            except (Refusal, CellError) as refusal:
                raise Refusal(str(refusal), j) from None
            writes.append((self.columns, j, result))
        return self

    def renumbered(self, places: list[int]) -> "TableCounts":
        return TableCounts(
            {places[j]: column for j, column in self.columns.items()},
            {places[j]: weight for j, weight in self.weights.items()},
        )

    def with_classes(self, places: Array, n_classes: int) -> "TableCounts":
        return self.map(lambda _, column: column.with_classes(places, n_classes))

    def emptied(self) -> "TableCounts":
        return self.map(lambda _, column: column.emptied())

    def dump(self) -> Tree:
        columns = [
            {"column": j, "type": _NAMES[type(column)], **column.dump()}
            for j, column in sorted(self.columns.items())
        ]
        return {"columns": columns, "weights": [list(pair) for pair in self.weights.items()]}

    @staticmethod
    def restore(
        tree: Tree, n_columns: int, n_classes: int, rule_of: Callable[[int], Rule]
    ) -> "TableCounts":
        columns: dict[int, ColumnCounts] = {}
        for item in tree["columns"]:
            j = item["column"]
            expect(type(j) is int and 0 <= j < n_columns and j not in columns, "a column is astray")
            cls: Any = _TYPES[item["type"]]
            if cls is Moments:
                columns[j] = Moments.restore(item, 1, n_classes)
            elif cls.kind == "binned":
                columns[j] = cls.restore(item, n_classes, rule_of(j))
            else:
                columns[j] = cls.restore(item, n_classes)
        weights = dict(tree["weights"])
        for j, weight in weights.items():
            expect(j in columns and type(j) is int, "a feature weight has no column")
            expect(type(weight) is float and 0 <= weight <= 1e100, "a feature weight is not valid")
        return TableCounts(columns, weights)
