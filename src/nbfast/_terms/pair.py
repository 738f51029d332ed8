"""A pair of columns: how much likelier two cells are together, in a class, than apart."""

from collections.abc import Container, Mapping, Sequence
from itertools import product
from typing import Any, Self

import numpy as np

from .._encoding.coders import encoder_of, levels_of
from .._kernels.count.pairs import count_pairs, leave_out
from .._kernels.count.update import Journal
from .._statistics.counting import Targets, count_parts
from .._statistics.counts import Counts, restore_counts
from .._statistics.refusals import Refusal
from .._support.display import LevelTable
from .._support.limits import check_size
from .._support.typing import Array, Floats, Key, Lanes, Scalar, Tree
from .base import Context, TableTerm
from .batch import Batch, BatchColumn
from .cells import Cells, restore_cells
from .section import Section


class CellFinder:
    """Finds the cells of some columns of a batch, which are given by their model's positions."""

    def __init__(
        self, batch: Batch, columns: Mapping[int, BatchColumn], cells: Mapping[int, Cells]
    ) -> None:
        order = sorted(cells, key=lambda j: columns[j].index)
        self.places = {j: place for place, j in enumerate(order)}  # in what `find` gives
        plans = [cells[j].plan(columns[j]) for j in order]
        values = None
        if any(own is not None for _, own in plans):
            values = [own or columns[j].numbers for j, (_, own) in zip(order, plans, strict=True)]
        self.data, sources, _ = batch.dense([columns[j] for j in order], values)
        self._encoder = encoder_of(sources.tolist(), [coder for coder, _ in plans], 1)

    def find(self, rows: slice = slice(None)) -> Array:
        """Rows by columns, with a negative number for a value that is in no cell."""
        return levels_of(self.data.rows(rows), self._encoder)


class Pair(TableTerm):
    """`counts` has a line for each cell of the first column with each of the second."""

    kind = "pair"
    counts: Counts

    def __init__(self, counts: Counts, cells: tuple[Cells, Cells]) -> None:
        self.counts, self.cells = counts, cells

    @classmethod
    def uncounted(cls, first: Cells, second: Cells, n_classes: int) -> Self:
        return cls(Counts(np.zeros((first.size * second.size, n_classes))), (first, second))

    @classmethod
    def count(
        cls, known: Mapping[Key, Self], columns: Mapping[int, BatchColumn], batch: Batch
    ) -> dict[Key, Self]:
        """Pairs with the cells of the known ones, and with the batch's counts alone."""
        if not known:
            return {}
        finder, targets = CellFinder(batch, columns, cells_of(known)), batch.targets
        starts = np.cumsum([0, *(pair.counts.size for pair in known.values())]).tolist()
        check_size(starts[-1], targets.n_classes, f"{starts[-1]:,} pairs of cells")
        layout = np.array(
            [
                (finder.places[i], finder.places[j], start, pair.cells[1].size)
                for ((i, j), pair), start in zip(known.items(), starts, strict=False)
            ],
            np.intp,
        )

        def task(part: slice, out: Floats) -> int:
            rows = targets.take(part)
            count_pairs(finder.find(part), layout, rows.lanes, rows.row_weights(), out)
            return 0

        step = max(1, finder.data.step() // 8)  # a slice's cells are copied
        counts, _ = count_parts(task, starts[-1], finder.data.n_rows, step, targets)
        return {
            key: pair.changed(counts=Counts(lines))
            for (key, pair), lines in zip(
                known.items(), np.split(counts, starts[1:-1]), strict=True
            )
        }

    def learn_cells(self, first: Any, second: Any, lane: int, journal: Journal) -> None:
        """Stage two values that their columns' `learn_cell` has accepted."""
        a, b = self.cells[0].cell_of(first), self.cells[1].cell_of(second)
        if a is not None and b is not None:
            self.counts.add_one(a * self.cells[1].size + b, lane, journal)

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        if self.cells != other.cells:
            raise Refusal("has other cells in each model; start both from the same model's empty()")
        return super().plus(other, sign, journal)

    def without(self, first: Container[Scalar], second: Container[Scalar]) -> Self:
        """With no counts in the cells of these levels of each column."""
        gone = [
            [name in levels for name in cells.names()]
            for cells, levels in zip(self.cells, (first, second), strict=True)
        ]
        lines = self.counts.array * ~np.logical_or.outer(*gone).reshape(-1, 1)
        return self.changed(counts=Counts(lines, None, self.counts.peak))

    def _margins(self, lanes: Lanes) -> tuple[Floats, Floats, Floats, Floats]:
        """O, by first cell, second cell and class; then its margins A and B, and its total N."""
        both = self.counts.gather(lanes).reshape(self.cells[0].size, self.cells[1].size, -1)
        firsts = both.sum(axis=1)
        return both, firsts, both.sum(axis=0), firsts.sum(axis=0)

    def log_ratio(self, lanes: Lanes) -> Floats:
        """I, by first cell, second cell and class."""
        both, firsts, seconds, totals = self._margins(lanes)
        return np.log((both + 1) / (firsts[:, None] * (seconds / np.maximum(totals, 1)) + 1))

    def evidence(self, first: Array, second: Array, own: Targets, lanes: Lanes) -> Floats:
        """I by row and class, for rows with these cells, with each row's `own` weight taken out."""
        lines = np.where((first < 0) | (second < 0), -1, first * self.cells[1].size + second)
        table = np.vstack([self.log_ratio(lanes).reshape(-1, len(lanes)), np.zeros(len(lanes))])
        evidence = table.take(lines, axis=0)
        leave_out(
            *self._margins(lanes), lines.astype(np.intp), own.lanes, own.row_weights(), evidence
        )
        return evidence

    def table(
        self, name: str, classes: Sequence[Scalar], lanes: Lanes, swapped: bool
    ) -> LevelTable:
        names, values = [cells.names() for cells in self.cells], self.log_ratio(lanes)
        if swapped:
            names, values = names[::-1], values.transpose(1, 0, 2)
        title = f"log P({name} | class), less that of independent columns"
        return LevelTable(title, list(product(*names)), classes, values.reshape(-1, len(classes)))

    def sections(self, context: Context, weight: float) -> Sequence[Section]:
        first, second = self.cells
        levels, counts = (
            list(product(first.names(), second.names())),
            self.counts.gather(context.lanes),
        )
        bounds = [
            tuple(zip(*both, strict=True)) for both in product(first.bounds(), second.bounds())
        ]
        logs = self.log_ratio(context.lanes).reshape(counts.shape)
        return [Section(levels, counts, logs, weight, bounds)]

    def dump(self) -> Tree:
        return {**super().dump(), "cells": [cells.dump() for cells in self.cells]}

    @classmethod
    def restore(cls, tree: Tree, n_classes: int) -> Self:
        first, second = map(restore_cells, tree["cells"])
        return cls(restore_counts(tree, first.size * second.size, n_classes), (first, second))


def cells_of(pairs: Mapping[Key, Pair]) -> dict[int, Cells]:
    """By position. A column has the same cells in all its pairs."""
    return {j: cells for key, x in pairs.items() for j, cells in zip(key, x.cells, strict=True)}
