"""A pair of columns: how much likelier two bins are together, in a class, than apart."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Self

import numpy as np

from .._kernels.count.pairs import count_pairs, leave_out
from .._kernels.count.update import Journal
from .._settings.naive_bayes import TableSettings
from .._statistics.counts import Counts, restore_counts
from .._statistics.errors import TermError, expect
from .._support.display import LevelTable
from .._support.typing import JointKey, Scalar, Tree
from ..core._batch_counting import add_up
from ..core._kernels.common import MOST_PAIR_BINS
from ..core._limits import check_size
from ..core._types import Array, Floats
from .base import Section
from .batch import Batch
from .counted_rows import CountedRows
from .estimates import PairTable
from .joint_bins import BinFinder, JointBins, bins_of, restore_bins
from .pair_choice import choose_pairs
from .table import JointTerm, TableContext, TablePlace


class Pair(JointTerm):
    """The term of two columns together.

    `counts` has a row for each bin of the first column with each of the second.
    """

    kind = "pair"
    saved_as = "pairs"
    counts: Counts

    def __init__(self, counts: Counts, bins: tuple[JointBins, JointBins]) -> None:
        self.counts, self.bins = counts, bins

    @classmethod
    def is_asked_for(cls, settings: TableSettings) -> bool:
        return settings.pairs is not None

    @classmethod
    def choose(cls, rows: CountedRows) -> Mapping[JointKey, Self]:
        return {
            key: cls(Counts(np.zeros((a.size * b.size, rows.targets.n_classes))), (a, b))
            for key, (a, b) in choose_pairs(rows).items()
        }

    @classmethod
    def count(cls, keys: Sequence[Any], batch: Batch) -> Sequence[Self]:
        known: dict[JointKey, Self] = {key: batch.known[key] for key in keys}
        finder = BinFinder(batch, bins_of({key: pair.bins for key, pair in known.items()}))
        targets = batch.targets
        starts = np.cumsum([0, *(pair.counts.size for pair in known.values())]).tolist()
        check_size(starts[-1], targets.n_classes, f"{starts[-1]:,} pairs of bins")
        layout = np.array(
            [
                (*map(finder.places.get, key.columns), start, pair.bins[1].size)
                for (key, pair), start in zip(known.items(), starts, strict=False)
            ],
            np.intp,
        )

        def task(part: slice, out: Floats) -> int:
            rows = targets.take(part)
            count_pairs(finder.find(part), layout, rows.class_ids, rows.row_weights(), out)
            return 0

        step = max(1, finder.data.step() // 8)  # a slice's bins are copied
        counts, _ = add_up(task, (starts[-1], targets.n_classes), step, targets)
        parts = zip(known.values(), np.split(counts, starts[1:-1]), strict=True)
        return [pair.changed(counts=Counts(table_rows)) for pair, table_rows in parts]

    def learn_row(self, values: tuple[Any, Any], class_id: int, journal: Journal) -> bool:
        if values[0] is not None and values[1] is not None:
            a, b = self.bins[0].bin_of(values[0]), self.bins[1].bin_of(values[1])
            if a is not None and b is not None:
                self.counts.add_one(a * self.bins[1].size + b, class_id, journal)
        return True

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        if self.bins != other.bins:
            raise TermError(
                "has other bins in each model; start both from the same model's empty()"
            )
        return super().plus(other, sign, journal)

    def after_pruning(self, columns: Sequence[Any]) -> Self:
        gone = [column.pruned_bins(bins) for column, bins in zip(columns, self.bins, strict=True)]
        table_rows = self.counts.array * ~np.logical_or.outer(*gone).reshape(-1, 1)
        return self.changed(counts=Counts(table_rows, None, self.counts.peak))

    def _margins(self, counts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """O, by first bin, second bin and class; then its margins A and B, and its total N."""
        both = counts.reshape(self.bins[0].size, self.bins[1].size, -1)
        firsts = both.sum(axis=1)
        return both, firsts, both.sum(axis=0), firsts.sum(axis=0)

    def _log_ratio(self, counts: Floats) -> Floats:
        """Smoothed log(observed / expected if independent), by first bin, second bin and class."""
        both, firsts, seconds, totals = self._margins(counts)
        return np.log((both + 1) / (firsts[:, None] * (seconds / np.maximum(totals, 1)) + 1))

    def estimate(self, context: TableContext, weight: float) -> PairTable:
        return PairTable(
            self.bins, weight * self._log_ratio(self.counts.gather(context.class_order))
        )

    def leave_one_out(self, key: Any, held_out: Batch, context: TableContext) -> Floats:
        counts, rows = self.counts.gather(context.class_order), held_out.targets
        first, second = map(_bins_in, (held_out, held_out), key.columns, self.bins)
        table_rows = np.where((first < 0) | (second < 0), -1, first * self.bins[1].size + second)
        table = np.vstack([self._log_ratio(counts).reshape(counts.shape), np.zeros(rows.n_classes)])
        logs = table.take(table_rows, axis=0)
        leave_out(*self._margins(counts), table_rows.astype(np.intp), held_out.taken, logs)
        return logs

    def table(self, name: str, classes: Sequence[Scalar], swapped: bool) -> LevelTable:
        names, values = [bins.names() for bins in self.bins], self._log_ratio(self.counts.array)
        if swapped:
            names, values = names[::-1], values.transpose(1, 0, 2)
        title = f"log P({name} | class), less that of independent columns"
        return LevelTable(title, list(product(*names)), classes, values.reshape(-1, len(classes)))

    def sections(self, context: TableContext, weight: float) -> Sequence[Section]:
        (first, second), counts = self.bins, self.counts.array
        levels = list(product(first.names(), second.names()))
        bounds = [
            tuple(zip(*both, strict=True)) for both in product(first.bounds(), second.bounds())
        ]
        logs = self._log_ratio(counts).reshape(counts.shape)
        return [Section(levels, counts, logs, weight, bounds)]

    def dump(self) -> Tree:
        return {**super().dump(), "cells": [bins.dump() for bins in self.bins]}

    @classmethod
    def restore(cls, tree: Tree, place: TablePlace) -> Self:
        columns = tuple(tree["columns"])
        expect(len(columns) == len(set(columns)) == 2, "a pair is not of two columns")
        expect(JointKey(columns[::-1]) not in place.terms, "a pair stands twice")
        first, second = (
            restore_bins(own, j, place.terms, place.schema)
            for j, own in zip(columns, tree["cells"], strict=True)
        )
        sizes = first.size, second.size
        is_sized = 1 < min(sizes) <= max(sizes) <= MOST_PAIR_BINS
        expect(is_sized, "a pair's bins are too few or too many")
        return cls(restore_counts(tree, first.size * second.size, place.n_classes), (first, second))


def _bins_in(batch: Batch, j: int, bins: JointBins) -> Array:
    """Each row's bin in a column. It is found once for all the column's pairs."""
    column = batch.column(j)
    if column.pair_bins is None:
        column.pair_bins = BinFinder(batch, {j: bins}).find()[:, 0]
    return column.pair_bins
