"""Pairs of columns: the choice of those that get a term, and that term.

A pair's term says how much likelier two bins are together, in a class, than they would be if the
columns were independent. docs/model.md has the formulas.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, product
from typing import Any, Self

import numpy as np

from .._input.cells import warn
from .._input.schema import Schema
from .._kernels.count.pairs import count_pairs, leave_out, pair_gains
from .._kernels.model import Journal, RowJoint, RowPair
from .._model.counting import order_by_class
from .._model.counts import Counts, TermError, expect, restore_counts
from .._model.state import State
from .._model.terms import PairTable, Section
from .._support.display import LevelTable
from .._support.typing import ClassOrder, JointKey, Scalar, Tree
from .._table.batch import Batch
from .._table.counted_rows import CountedRows
from .._table.joint_bins import BinFinder, JointBins, bins_of, can_join, restore_bins
from .._table.settings import TableSettings
from .._table.terms import JointTerm, TableContext, TableLocation
from ..core._batch_counting import Targets, add_up
from ..core._kernels.common import MOST_PAIR_BINS
from ..core._limits import check_size
from ..core._threads import for_slices
from ..core._types import Array, Floats

# Bounds on the search for pairs.
MAX_COLUMNS = 512
MAX_ROWS = 1 << 15
MAX_COUNTED = 1 << 30  # candidate pairs times rows
MAX_ENTRIES_TRIED = 1 << 28  # candidate pairs times pairs of bins times classes


def choose_pairs(counted: CountedRows) -> dict[JointKey, tuple[JointBins, JointBins]]:
    """Return the pairs that the settings name, or else those that gain most, with their bins."""
    asked = counted.batch.settings.pairs
    named = _named_positions(asked, counted.batch) if isinstance(asked, tuple) else None
    positions = _candidates(counted) if named is None else {j for pair in named for j in pair}
    n_tried = math.comb(len(positions), 2) if named is None else 0
    rows, importance = counted.sample(min(MAX_ROWS, MAX_COUNTED // max(n_tried, 1)))
    batch = counted.batch.take(rows)
    bins = _pair_bins(positions, batch, importance)
    if named is not None:
        pairs = _with_bins(named, bins, batch.schema)
    elif len(bins) > 1:
        finder = BinFinder(batch, bins)
        found = finder.find()[:, [finder.places[j] for j in bins]]
        targets = batch.targets
        if counted.repeats and counted.weights_are_copies:
            targets = targets._replace(weights=counted.observations[rows])
        gains = _gains(found, targets, importance, counted.weights_are_copies)
        # To keep noise out, a gain must pass the log of the number of candidates.
        edges = spanning_forests(gains, least=math.log(math.comb(len(bins), 2)), count=2)
        columns = list(bins)
        pairs = [(columns[i], columns[j]) for i, j in edges]
    else:
        pairs = []
    size = sum(bins[i].size * bins[j].size for i, j in pairs)
    check_size(size, counted.targets.n_classes, f"{size:,} pairs of bins", "name fewer pairs")
    return {JointKey((i, j)): (bins[i], bins[j]) for i, j in pairs}


def _named_positions(pairs: Iterable[tuple[Scalar, Scalar]], batch: Batch) -> list[tuple[int, int]]:
    """Return the positions of pairs of names, and refuse a column whose kind cannot join a pair."""
    kinds = ["categorical", "binned"]
    positions = [(batch.schema.position(a) or 0, batch.schema.position(b) or 0) for a, b in pairs]
    for column in map(batch.column, chain(*positions)):
        kind = column.known.kind if column.known else batch.settings.kind_of(column.name)
        if kind and kind not in kinds:
            raise ValueError(
                f"pairs names the column {column.name!r}, whose kind is {kind!r}; "
                f"only {' and '.join(kinds)} columns can join a pair"
            )
    return positions


def _with_bins(
    pairs: list[tuple[int, int]], bins: Mapping[int, JointBins], schema: Schema
) -> list[tuple[int, int]]:
    """Return the pairs whose columns both have bins, and warn about each of the others."""
    for pair in pairs:
        if not bins.keys() >= set(pair):
            warn(
                f"The pair {schema.name_of_term(JointKey(pair))!r} is left out, because one of its "
                "columns has fewer than two values in these rows"
            )
    return [pair for pair in pairs if bins.keys() >= set(pair)]


def _candidates(counted: CountedRows) -> list[int]:
    """Return the columns to try. Of too many, keep those that say the most about the class."""
    terms = counted.batch.known
    columns = sorted(j for j in counted.batch.places if can_join(terms.get(j)))
    entries_in_a_pair = MOST_PAIR_BINS**2 * counted.targets.n_classes
    most = min(MAX_COLUMNS, math.isqrt(2 * MAX_ENTRIES_TRIED // entries_in_a_pair))
    if len(columns) <= most:
        return columns
    return sorted(columns, key=lambda j: -terms[j].information(counted.context))[:most]


def _pair_bins(positions: Iterable[int], batch: Batch, weights: Floats) -> dict[int, JointBins]:
    """Return the bins of those columns that have more than one, in the order of the columns."""
    unequal = None if (weights == 1).all() else weights
    columns = {j: batch.column(j) for j in sorted(positions) if can_join(batch.known.get(j))}
    bins = {j: column.known.pair_bins(column, unequal) for j, column in columns.items()}
    return {j: column_bins for j, column_bins in bins.items() if column_bins.size > 1}


def _gains(bins: Array, targets: Targets, importance: Floats, are_copies: bool) -> Floats:
    """Return the gain of each pair of columns, as gains[i, j] with j < i.

    `bins` is by row and column. A gain is a log-likelihood, summed over rows. So a class weighs
    what its sampled rows do; and unless the weights `are_copies`, a row weighs at most 1 on
    average.
    """
    class_ids = targets.class_ids
    totals = np.bincount(class_ids, targets.row_weights())[class_ids]
    weights = importance * (totals / np.bincount(class_ids, importance)[class_ids])
    # For each class, the weight that leaving one row out takes from the counts.
    one_row: Array = np.ones(class_ids.max() + 1)
    if not are_copies:
        # This is the mean weight of the class's rows, each counted by its weight.
        one_row = np.bincount(class_ids, weights * (weights / totals))
        weights = weights / np.maximum(one_row, 1)[class_ids]
        one_row = np.minimum(one_row, 1)
    # The kernel takes the rows sorted by class, and bins from 1, with 0 for none.
    order = order_by_class(targets)
    by_column = np.ascontiguousarray(np.maximum(bins[order] + 1, 0).T, np.uint8)
    weights = weights[order]
    starts = np.cumsum([0, *np.bincount(class_ids)], dtype=np.intp)
    gains = np.full((len(by_column),) * 2, -np.inf)

    def task(part: slice) -> int:
        for i in range(part.start, part.stop):
            pair_gains(by_column, starts, weights, one_row, i, gains[i])
        return 0

    for_slices(task, len(by_column), 8, targets.threads)
    return gains


def spanning_forests(gains: Floats, least: float, count: int) -> list[tuple[int, int]]:
    """Return the edges (i, j), with i < j, of `count` maximum spanning forests.

    Each forest is made of the edges that those before it left, by Kruskal's algorithm. gains[j, i]
    is an edge's gain, and only gains above `least` are taken.
    """
    seconds, firsts = np.nonzero(gains > least)
    order = np.argsort(-gains[seconds, firsts], kind="stable")
    forests = [list(range(len(gains))) for _ in range(count)]  # each node's tree
    edges = []
    for i, j in zip(firsts[order].tolist(), seconds[order].tolist(), strict=True):
        for trees in forests:
            kept, joined = trees[i], trees[j]
            if kept != joined:
                trees[:] = [kept if tree == joined else tree for tree in trees]
                edges.append((i, j))
                break
    return edges


class Pair(JointTerm):
    """The term of two columns together.

    `counts` has a row for each bin of the first column with each of the second.
    """

    kind = "pair"
    saved_as = "pairs"
    counts: Counts

    def __init__(self, counts: Counts, bins: tuple[JointBins, JointBins]) -> None:
        self.counts = counts
        self.bins = bins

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
        # For each pair: its two columns in the finder, its first table row, and its second size.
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

    def for_rows(self, key: JointKey, state: State) -> RowJoint:
        return RowPair(self, key.columns, state.weights[key])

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
        """Return the counts by first bin, second bin and class; both margins; and the total.

        docs/model.md calls these O, A, B and N.
        """
        both = counts.reshape(self.bins[0].size, self.bins[1].size, -1)
        firsts = both.sum(axis=1)
        return both, firsts, both.sum(axis=0), firsts.sum(axis=0)

    def _log_ratio(self, class_order: ClassOrder) -> Floats:
        """Return the smoothed log(observed / expected if independent), by both bins and class."""
        return RowPair(self, (0, 1), 1.0).log_ratios(class_order)

    def estimate(self, context: TableContext, weight: float) -> PairTable:
        return PairTable(self.bins, weight * self._log_ratio(context.class_order))

    def leave_one_out(self, key: Any, held_out: Batch, context: TableContext) -> Floats:
        counts = self.counts.gather(context.class_order)
        first, second = (
            _bins_in(held_out, j, bins) for j, bins in zip(key.columns, self.bins, strict=True)
        )
        # A row that lacks either bin gets the table's last row, which is zeros.
        table_rows = np.where((first < 0) | (second < 0), -1, first * self.bins[1].size + second)
        table = np.vstack(
            [
                self._log_ratio(context.class_order).reshape(counts.shape),
                np.zeros(held_out.targets.n_classes),
            ]
        )
        logs = table.take(table_rows, axis=0)
        leave_out(*self._margins(counts), table_rows.astype(np.intp), held_out.taken, logs)
        return logs

    def table(self, name: str, classes: Sequence[Scalar], swapped: bool) -> LevelTable:
        """Return what `NaiveBayes.table` shows. If `swapped`, the second column comes first."""
        names = [bins.names() for bins in self.bins]
        values = self._log_ratio(tuple(range(len(classes))))
        if swapped:
            names.reverse()
            values = values.transpose(1, 0, 2)
        title = f"log P({name} | class), less that of independent columns"
        return LevelTable(title, list(product(*names)), classes, values.reshape(-1, len(classes)))

    def sections(self, context: TableContext, weight: float) -> Sequence[Section]:
        first, second = self.bins
        counts = self.counts.array
        levels = list(product(first.names(), second.names()))
        bounds = [
            tuple(zip(*both, strict=True)) for both in product(first.bounds(), second.bounds())
        ]
        logs = self._log_ratio(context.class_order).reshape(counts.shape)
        return [Section(levels, counts, logs, weight, bounds)]

    def dump(self) -> Tree:
        return {**super().dump(), "cells": [bins.dump() for bins in self.bins]}

    @classmethod
    def restore(cls, tree: Tree, location: TableLocation) -> Self:
        columns = tuple(tree["columns"])
        expect(len(columns) == len(set(columns)) == 2, "a pair is not of two columns")
        expect(JointKey(columns[::-1]) not in location.terms, "a pair stands twice")
        first, second = (
            restore_bins(saved, j, location.terms, location.schema)
            for j, saved in zip(columns, tree["cells"], strict=True)
        )
        is_sized = all(1 < bins.size <= MOST_PAIR_BINS for bins in (first, second))
        expect(is_sized, "a pair's bins are too few or too many")
        return cls(
            restore_counts(tree, first.size * second.size, location.n_classes), (first, second)
        )


def _bins_in(batch: Batch, j: int, bins: JointBins) -> Array:
    """Return each row's bin in column j. The batch keeps them for the column's other pairs."""
    column = batch.column(j)
    if column.pair_bins is None:
        column.pair_bins = BinFinder(batch, {j: bins}).find()[:, 0]
    return column.pair_bins
