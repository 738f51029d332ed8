"""Chooses which pairs of columns get a term, and their cells."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from .._input.cells import warn
from .._kernels.common import MOST_CELLS
from .._kernels.count.pairs import pair_gains
from .._math.forest import spanning_forests
from .._statistics.counting import Targets
from .._support.limits import check_size
from .._support.threads import for_slices
from .._support.typing import Array, Floats, Key
from .._terms.batch import BatchColumn
from .._terms.cells import Cells
from .._terms.kinds import kinds_in_pairs
from .._terms.pair import CellFinder, Pair
from .counted import CountedRows
from .state import State

MAX_COLUMNS, MAX_ROWS = 512, 1 << 15
MAX_COUNTED, MAX_CELLS = 1 << 30, 1 << 28
"""The most candidates times rows, and the most candidates times cells times classes."""


def choose_pairs(state: State, counted: CountedRows) -> dict[Key, Pair]:
    """The pairs that the settings name, or those that gain the most, with no counts."""
    named = _named(state) if isinstance(state.settings.pairs, tuple) else None
    positions = _candidates(state) if named is None else {j for key in named for j in key}
    n_tried = math.comb(len(positions), 2) if named is None else 0
    rows, importance = counted.sample(min(MAX_ROWS, MAX_COUNTED // max(n_tried, 1)))
    batch, columns = counted.read(rows)
    cells = _cells(state, positions, columns, importance)
    if named is not None:
        keys = [key for key in named if cells.keys() >= set(key)]
        _warn_of_left_out(state, keys)
    elif len(cells) > 1:
        finder = CellFinder(batch, columns, cells)
        found = finder.find()[:, [finder.places[j] for j in cells]]
        gains = _gains(found, batch.targets, importance, counted.weights_are_copies)
        least, listed = math.log(math.comb(len(cells), 2)), list(cells)
        keys = [(listed[i], listed[j]) for i, j in spanning_forests(gains, least, 2)]
    else:
        keys = []
    lines, n_classes = sum(cells[i].size * cells[j].size for i, j in keys), len(state.classes)
    check_size(lines, n_classes, f"{lines:,} pairs of cells", "name fewer pairs")
    return {(i, j): Pair.uncounted(cells[i], cells[j], n_classes) for i, j in keys}


def _named(state: State) -> list[Key]:
    """A pair with a column that has had no value is left out."""
    keys = []
    for pair in state.settings.pairs:
        key = tuple(state.schema.position(name) or 0 for name in pair)
        for name, j in zip(pair, key, strict=True):
            term = state.terms.get((j,))
            kind = term.kind if term else state.settings.kind_of(name)
            if kind and kind not in kinds_in_pairs():
                raise ValueError(
                    f"pairs names the column {name!r}, whose kind is {kind!r}; "
                    f"only {' and '.join(kinds_in_pairs())} columns can join a pair"
                )
        keys.append(key)
    return [(i, j) for i, j in keys if (i,) in state.terms and (j,) in state.terms]


def _warn_of_left_out(state: State, keys: list[Key]) -> None:
    for pair in state.settings.pairs:
        if tuple(map(state.schema.position, pair)) not in keys:
            warn(
                f"The pair {pair!r} is left out, because one of its columns has fewer than two "
                "values in these rows"
            )


def _candidates(state: State) -> list[int]:
    """If there are too many, those with the most information on the class."""
    terms = {j: term for j, term in state.columns().items() if term.cells_type}
    most = min(MAX_COLUMNS, math.isqrt(2 * MAX_CELLS // (MOST_CELLS**2 * len(state.classes))))
    if len(terms) <= most:
        return list(terms)
    context = state.context()
    return sorted(terms, key=lambda j: -terms[j].information(context))[:most]


def _cells(
    state: State, positions: Iterable[int], columns: Mapping[int, BatchColumn], weights: Floats
) -> dict[int, Cells]:
    """Of the columns that have more than one, in order."""
    unequal = None if (weights == 1).all() else weights
    cells = {j: state.terms[(j,)].pair_cells(columns[j], unequal) for j in sorted(positions)}
    return {j: own for j, own in cells.items() if own.size > 1}


def _gains(cells: Array, targets: Targets, importance: Floats, are_copies: bool) -> Floats:
    """gains[i, j] for each j < i, from the cells by row and column.

    A gain is evidence, which comes from rows. So a class weighs what its sampled rows do, and a row
    that is no number of copies weighs at most 1 on average.
    """
    lanes, order = targets.lanes, targets.lanes.argsort(kind="stable")
    totals = np.bincount(lanes, targets.row_weights())[lanes]
    weights = importance * (totals / np.bincount(lanes, importance)[lanes])
    own: Array = np.ones(lanes.max() + 1)
    if not are_copies:  # the weight of the row that a unit of the class's weight is in
        own = np.bincount(lanes, weights * (weights / totals))
        weights, own = weights / np.maximum(own, 1)[lanes], np.minimum(own, 1)
    by_column = np.ascontiguousarray(np.maximum(cells[order] + 1, 0).T, np.uint8)
    starts, in_order = np.cumsum([0, *np.bincount(lanes)], dtype=np.intp), weights[order]
    gains = np.full((len(by_column),) * 2, -np.inf)

    def task(part: slice) -> int:
        for i in range(part.start, part.stop):
            pair_gains(by_column, starts, in_order, own, i, gains[i])
        return 0

    for_slices(task, len(by_column), 8, targets.threads)
    return gains
