"""Chooses which pairs of columns get a term, and the bins that their columns have there."""

import math
from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np

from .._input.cells import warn
from .._input.schema import Schema
from .._kernels.count.pairs import pair_gains
from .._support.typing import JointKey, Scalar
from ..core._batch_counting import Targets
from ..core._kernels.common import MOST_PAIR_BINS
from ..core._limits import check_size
from ..core._threads import for_slices
from ..core._types import Array, Floats
from .batch import Batch
from .counted_rows import CountedRows
from .joint_bins import BinFinder, JointBins, can_join

MAX_COLUMNS, MAX_ROWS = 512, 1 << 15
MAX_COUNTED, MAX_ENTRIES_TRIED = 1 << 30, 1 << 28
"""The most candidates times rows, and the most candidates times bins times classes."""


def choose_pairs(counted: CountedRows) -> dict[JointKey, tuple[JointBins, JointBins]]:
    """The pairs that the settings name, or those that gain the most; and their bins."""
    asked, n_classes = counted.batch.settings.pairs, counted.targets.n_classes
    named = _named(asked, counted.batch) if isinstance(asked, tuple) else None
    positions = _candidates(counted) if named is None else {j for pair in named for j in pair}
    n_tried = math.comb(len(positions), 2) if named is None else 0
    rows, importance = counted.sample(min(MAX_ROWS, MAX_COUNTED // max(n_tried, 1)))
    batch = counted.batch.take(rows)
    bins = _bins(positions, batch, importance)
    if named is not None:
        pairs = _with_bins(named, bins, batch.schema)
    elif len(bins) > 1:
        finder = BinFinder(batch, bins)
        found = finder.find()[:, [finder.places[j] for j in bins]]
        targets = batch.targets
        if counted.repeats and counted.weights_are_copies:
            targets = targets._replace(weights=counted.observations[rows])
        gains = _gains(found, targets, importance, counted.weights_are_copies)
        least, listed = math.log(math.comb(len(bins), 2)), list(bins)
        pairs = [(listed[i], listed[j]) for i, j in spanning_forests(gains, least, 2)]
    else:
        pairs = []
    table_rows = sum(bins[i].size * bins[j].size for i, j in pairs)
    check_size(table_rows, n_classes, f"{table_rows:,} pairs of bins", "name fewer pairs")
    return {JointKey((i, j)): (bins[i], bins[j]) for i, j in pairs}


def _named(pairs: Iterable[tuple[Scalar, Scalar]], batch: Batch) -> list[tuple[int, int]]:
    """The positions of pairs of names, whose columns must be of kinds that can join a pair."""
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
    """Those of the pairs whose columns both have bins. The others get a warning."""
    for pair in pairs:
        if not bins.keys() >= set(pair):
            warn(
                f"The pair {schema.name_of_term(JointKey(pair))!r} is left out, because one of its "
                "columns has fewer than two values in these rows"
            )
    return [pair for pair in pairs if bins.keys() >= set(pair)]


def _candidates(counted: CountedRows) -> list[int]:
    """If there are too many, those with the most information on the class."""
    terms, n_classes = counted.batch.known, counted.targets.n_classes
    columns = sorted(j for j in counted.batch.places if can_join(terms.get(j)))
    most = min(MAX_COLUMNS, math.isqrt(2 * MAX_ENTRIES_TRIED // (MOST_PAIR_BINS**2 * n_classes)))
    if len(columns) <= most:
        return columns
    return sorted(columns, key=lambda j: -terms[j].information(counted.context))[:most]


def _bins(positions: Iterable[int], batch: Batch, weights: Floats) -> dict[int, JointBins]:
    """The bins of the columns that have more than one, in order."""
    unequal = None if (weights == 1).all() else weights
    columns = {j: batch.column(j) for j in sorted(positions) if can_join(batch.known.get(j))}
    bins = {j: column.known.pair_bins(column, unequal) for j, column in columns.items()}
    return {j: own for j, own in bins.items() if own.size > 1}


def _gains(bins: Array, targets: Targets, importance: Floats, are_copies: bool) -> Floats:
    """gains[i, j] for each j < i, from the bins by row and column.

    A gain is a log-likelihood, summed over rows. So a class weighs what its sampled rows do, and a
    row that is no number of copies weighs at most 1 on average.
    """
    class_ids, order = targets.class_ids, targets.class_ids.argsort(kind="stable")
    totals = np.bincount(class_ids, targets.row_weights())[class_ids]
    weights = importance * (totals / np.bincount(class_ids, importance)[class_ids])
    own: Array = np.ones(class_ids.max() + 1)
    if not are_copies:  # the weight of the row that a unit of the class's weight is in
        own = np.bincount(class_ids, weights * (weights / totals))
        weights, own = weights / np.maximum(own, 1)[class_ids], np.minimum(own, 1)
    by_column = np.ascontiguousarray(np.maximum(bins[order] + 1, 0).T, np.uint8)
    starts, in_order = np.cumsum([0, *np.bincount(class_ids)], dtype=np.intp), weights[order]
    gains = np.full((len(by_column),) * 2, -np.inf)

    def task(part: slice) -> int:
        for i in range(part.start, part.stop):
            pair_gains(by_column, starts, in_order, own, i, gains[i])
        return 0

    for_slices(task, len(by_column), 8, targets.threads)
    return gains


def spanning_forests(gains: Floats, least: float, count: int) -> list[tuple[int, int]]:
    """The edges (i, j), with i < j, of `count` forests, each made of what those before it left.

    gains[j, i] is an edge's gain, and only those above `least` are taken.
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
