"""NaiveBayes's terms: each column's statistic becomes part of a table, and a way to read it."""

import contextlib
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from .._input.cells import NUMBERS, sorts_of
from .._input.readers import LevelReader
from .._kernels.tables import new_table, width_for
from .._kernels.text import Vocabulary
from .._statistics.bins import CellCounts, ValueCounts
from .._statistics.counts import FEWER_LEVELS, Counts
from .._statistics.levels import LevelCounts, TokenCounts
from .._statistics.moments import Moments
from .._statistics.slots import Slots, encoder_of
from .._statistics.table import TableCounts
from .._statistics.tally import EXACT_INTEGERS
from .._support.limits import check_cells
from .._support.typing import Floats
from .binning import bins_of
from .gaussian import column_gaussians, gaussian_terms
from .smoothing import DEFERRED_CELLS, log_conditional, made, multinomial
from .terms import Deferred, Lookup, Terms

Readers = dict[int, LevelReader | Vocabulary | None]


class Discrete(NamedTuple):
    """A categorical or binned column, with its counts in the order of its slots."""

    slots: Slots
    counts: Floats
    reader: LevelReader | None


def discrete(column: LevelCounts | ValueCounts | CellCounts) -> Discrete:
    if not isinstance(column, LevelCounts):
        cuts, counts = bins_of(column)
        return Discrete(Slots.of_cuts(cuts), counts, None)
    if column.sorts == NUMBERS:
        with contextlib.suppress(OverflowError):
            values, counts = column.ordered()
            if max(-values[0], values[-1]) < EXACT_INTEGERS:
                return Discrete(Slots.of_values(values), counts, None)
    levels, counts = column.present()
    numbers = dict(zip(levels, range(len(levels)), strict=True))
    return Discrete(Slots.of_codes(len(levels)), counts, LevelReader(numbers, sorts_of(levels)))


def _lookup(
    columns: Mapping[int, LevelCounts | ValueCounts | CellCounts],
    alpha: float | None,
    weight_of: Callable[[int], float],
    n_classes: int,
    readers: Readers,
) -> Lookup:
    parts = {j: discrete(column) for j, column in columns.items()}
    levels = sum(part.slots.size for part in parts.values())
    check_cells(levels, n_classes, f"{levels:,} levels", FEWER_LEVELS)
    encoder = encoder_of(list(parts), [part.slots for part in parts.values()], width_for(n_classes))
    table = new_table(encoder.slots, n_classes)
    for (j, part), first in zip(parts.items(), encoder.first.tolist(), strict=True):
        lines = table[first + 1 : first + 1 + part.slots.size]
        log_conditional(part.counts, alpha, lines, weight_of(j))
        readers[j] = part.reader
    categorical = [isinstance(x, LevelCounts) and x.counts.live > 0 for x in columns.values()]
    return Lookup(encoder, table, np.flatnonzero(categorical))


def _text(
    column: TokenCounts, alpha: float | None, weight: float, borrow: bool
) -> tuple[Vocabulary, Floats | Deferred]:
    counts = column.counts
    if alpha and weight and borrow and counts.size * len(counts.totals) > DEFERRED_CELLS:
        return column.keys, multinomial(counts, counts.live, alpha, weight)
    column = column.compact()
    if alpha and weight:
        return column.keys, made(multinomial(column.counts, counts.live, alpha, weight))
    array = column.counts.array
    return column.keys, log_conditional(array, alpha, new_table(*array.shape), weight)


def stacked(columns: list[Moments]) -> Moments:
    counts, origin, offset, squares, peak = (
        np.concatenate(arrays)
        for arrays in zip(
            *((x.counts.array, x.origin, x.offset, x.squares, x.peak) for x in columns), strict=True
        )
    )
    return Moments(Counts.of(counts), origin, offset, squares, peak, 1.0)


def table_terms(
    statistic: TableCounts,
    log_prior: Floats,
    alpha: float | None,
    weight_of: Callable[[int], float],
    borrow: bool,
) -> tuple[Terms, Readers]:
    """An `alpha` of None means Good-Turing. With `borrow`, the terms may read the statistic."""
    readers: Readers = {}
    texts, gaussian, others = [], {}, {}
    for j, column in sorted(statistic.columns.items()):
        if isinstance(column, TokenCounts):
            readers[j], term = _text(column, alpha, weight_of(j), borrow)
            texts.append(term)
        elif isinstance(column, Moments):
            readers[j], gaussian[j] = None, column
        else:
            others[j] = column
    lookup = _lookup(others, alpha, weight_of, len(log_prior), readers) if others else None
    gaussians = bias = None
    if gaussian:
        mean, variance = column_gaussians(stacked(list(gaussian.values())))
        sources, weights = np.array(list(gaussian), np.intp), np.array([*map(weight_of, gaussian)])
        gaussians, bias = gaussian_terms(sources, mean, variance, weights, log_prior)
    return Terms(log_prior, alpha != 0, bias, lookup, gaussians, texts=texts), readers
