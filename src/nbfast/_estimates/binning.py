"""A binned column's bins: its cells, merged by Fayyad and Irani's MDL criterion if need be."""

import math

import numpy as np

from .._statistics.bins import CellCounts, ValueCounts
from .._statistics.cuts import midpoints
from .._support.typing import Floats


def entropy(counts: Floats) -> Floats:
    """In bits, along the last axis."""
    share = counts / counts.sum(axis=-1, keepdims=True)
    return -(share * np.log2(np.where(share > 0, share, 1))).sum(axis=-1)


def _best_split(counts: Floats) -> int | None:
    """How many of these cells, none empty, go left; None if no split pays for itself."""
    whole = counts.sum(axis=0)
    n = float(whole.sum())
    if len(counts) < 2:
        return None
    left = counts.cumsum(axis=0)[:-1]
    right = counts[::-1].cumsum(axis=0)[-2::-1]
    e, e_left, e_right = float(entropy(whole)), entropy(left), entropy(right)
    gains = e - (left.sum(axis=1) * e_left + right.sum(axis=1) * e_right) / n
    i = int(np.argmax(gains >= gains.max() - 1e-12))  # a tie takes the lowest cut
    k, k_left, k_right = (int(np.count_nonzero(side)) for side in (whole, left[i], right[i]))
    delta = math.log2(3**k - 2) - (k * e - k_left * e_left[i] - k_right * e_right[i])
    return i + 1 if gains[i] > max(0.0, (math.log2(max(n - 1, 1)) + delta) / n) else None


def mdl_cuts(counts: Floats) -> list[int]:
    """The cells after which to cut."""
    filled = np.flatnonzero(counts.any(axis=1))
    cuts, pending = [], [filled]
    while pending:
        cells = pending.pop()
        split = _best_split(counts[cells])
        if split is not None:
            cuts.append(int(cells[split - 1]))
            pending += [cells[:split], cells[split:]]
    return sorted(cuts)


def bins_of(column: ValueCounts | CellCounts) -> tuple[Floats, Floats]:
    """The cut points, and the counts in each bin."""
    if isinstance(column, ValueCounts):
        if 0 < column.counts.live <= column.rule.bins:
            values, counts = column.ordered()
            return midpoints(values[:-1], values[1:]), counts
        column = column.in_cells()
    (cuts, final), counts = column.cells, column.counts.array
    if final:
        return cuts, counts
    if not column.counts.live and column.edges is not None:
        return column.edges, counts[: len(column.edges) + 1]
    kept = np.array(mdl_cuts(counts), np.intp)
    return cuts[kept], np.add.reduceat(counts, np.append(0, kept + 1))


def frozen(column: ValueCounts | CellCounts) -> CellCounts:
    """The same cells and bins, with no counts."""
    cells = (column.in_cells() if isinstance(column, ValueCounts) else column).emptied()
    cells.edges = None if cells.cells.final else bins_of(column)[0]
    return cells
