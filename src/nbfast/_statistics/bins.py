"""A binned column: exact counts by value while it has few, then counts in frozen cells."""

from typing import Self

import numpy as np

from .._input.cells import NUMBERS, sorts_of
from .._kernels.update import commit
from .._support.typing import Array, Floats, Tree
from .base import Refusal, Statistic, Writes, expect, floats, never_learnt
from .counts import Counts
from .cuts import Cells, Rule, choose_cells
from .levels import KeyedCounts, Levels, restore_levels


class ValueCounts(KeyedCounts):
    """`reserve` holds the cells to freeze into, where several workers must choose alike."""

    __slots__ = ("reserve", "rule")
    kind = "binned"

    def __init__(
        self, keys: Levels, counts: Counts, rule: Rule, reserve: Cells | None = None
    ) -> None:
        super().__init__(keys, counts)
        self.rule, self.reserve = rule, reserve

    def _with(self, keys: Levels, counts: Counts) -> Self:
        return type(self)(keys, counts, self.rule, self.reserve)

    def in_cells(self, cells: Cells | None = None) -> "CellCounts":
        values, counts = self.ordered()
        cells = cells or choose_cells(values, counts.sum(axis=1).cumsum(), self.rule)
        summed = np.zeros((len(cells.cuts) + 1, counts.shape[1]))
        np.add.at(summed, cells.cuts.searchsorted(values), counts)
        result = CellCounts(cells, Counts.of(summed), self.rule)
        result.counts.peak = self.counts.peak
        return result

    def settled(self) -> "ValueCounts | CellCounts":
        return self if self.counts.live <= self.rule.most_values else self.in_cells(self.reserve)

    def plus(
        self, other: "ValueCounts | CellCounts", sign: int, writes: Writes
    ) -> "ValueCounts | CellCounts":
        if isinstance(other, CellCounts):
            if sign < 0:
                raise never_learnt()
            return other.plus(self, sign, writes)
        if sign < 0 or self.counts.live + other.counts.live <= self.rule.most_values:
            return super().plus(other, sign, writes)
        now: Writes = []  # freezing needs the sum, so it is made in a copy
        total = KeyedCounts.plus(self.compact(), other, sign, now)
        commit(now)
        return total.settled()

    def with_rule(self, rule: Rule) -> "ValueCounts | CellCounts":
        changed = ValueCounts(self.keys, self.counts, rule)
        return changed.settled() if isinstance(rule.method, str) else changed.in_cells()

    @staticmethod
    def restore(tree: Tree, n_classes: int, rule: Rule) -> "ValueCounts":
        levels, counts = restore_levels(tree, n_classes)
        expect(sorts_of(levels.values) in (0, NUMBERS), "a binned column holds a string")
        expect(len(levels) <= rule.most_values, "a binned column has too many values")
        return ValueCounts(levels, counts, rule)


class CellCounts(Statistic):
    """`edges` are the bins while there are no counts: those of the model that was emptied."""

    __slots__ = ("cells", "counts", "edges", "rule")
    kind = "binned"

    def __init__(
        self, cells: Cells, counts: Counts, rule: Rule, edges: Floats | None = None
    ) -> None:
        self.cells, self.counts, self.rule, self.edges = cells, counts, rule, edges

    def _with(self, counts: Counts) -> "CellCounts":
        return CellCounts(self.cells, counts, self.rule, self.edges)

    def plus(self, other: "ValueCounts | CellCounts", sign: int, writes: Writes) -> "CellCounts":
        if isinstance(other, ValueCounts):
            other = other.in_cells(self.cells)
        if other.cells is not self.cells and (
            other.cells.final != self.cells.final
            or not np.array_equal(other.cells.cuts, self.cells.cuts)
        ):
            raise Refusal(
                "has different frozen cells in the two models; "
                "start both from the same model's empty()"
            )
        return self._with(self.counts.plus(other.counts.array, sign, writes))

    def with_rule(self, rule: Rule) -> "CellCounts":
        if rule != self.rule and (rule.method != self.rule.method or isinstance(rule.method, str)):
            raise Refusal("has frozen cells, so its binning cannot change; call fit")
        return CellCounts(self.cells, self.counts, rule, self.edges)

    def with_classes(self, places: Array, n_classes: int) -> "CellCounts":
        return self._with(self.counts.with_classes(places, n_classes))

    def emptied(self) -> "CellCounts":
        return self._with(self.counts.emptied())

    def dump(self) -> Tree:
        cuts, final = self.cells
        return {**self.counts.dump(), "cuts": cuts, "final": final, "edges": self.edges}

    @staticmethod
    def restore(tree: Tree, n_classes: int, rule: Rule) -> "CellCounts":
        cuts = floats(tree, "cuts", (None,))
        edges = None if tree["edges"] is None else floats(tree, "edges", (None,))
        for points in (cuts, cuts if edges is None else edges):
            expect((points[1:] > points[:-1]).all(), "cut points are out of order")
            expect(np.isin(points, cuts).all(), "a bin's edge is not a cut point")
        expect(type(tree["final"]) is bool, "final is not a boolean")
        counts = Counts.restore(tree, len(cuts) + 1, n_classes)
        return CellCounts(Cells(cuts, tree["final"]), counts, rule, edges)
