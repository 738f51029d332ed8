"""A binned column's bins: its cells, merged by Fayyad and Irani's MDL criterion if need be."""

import numpy as np

from .._kernels.mdl import mdl
from .._statistics.bins import CellCounts, ValueCounts
from .._statistics.cuts import midpoints
from .._support.typing import Floats


def entropy(counts: Floats) -> Floats:
    """In bits, along the last axis."""
    share = counts / counts.sum(axis=-1, keepdims=True)
    return -(share * np.log2(np.where(share > 0, share, 1))).sum(axis=-1)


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
    kept, counts = mdl(counts)
    return cuts[kept], counts


def frozen(column: ValueCounts | CellCounts) -> CellCounts:
    """The same cells and bins, with no counts."""
    cells = (column.in_cells() if isinstance(column, ValueCounts) else column).emptied()
    cells.edges = None if cells.cells.final else bins_of(column)[0]
    return cells
