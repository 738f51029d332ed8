"""The few cells that a column has in its pairs. `fit` freezes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._encoding.coders import EXACT_INTEGERS, Coder, by_code, by_cut, by_value, interval_of
from .._encoding.levels import LevelReader
from .._input.cells import as_known, as_level
from .._input.columns import Numbers
from .._kernels.common import MOST_CELLS
from .._kernels.score.row import Lookup
from .._statistics.refusals import expect, floats
from .._support.display import interval_names
from .._support.typing import Array, Scalar, Tree
from .batch import BatchColumn
from .section import bounds_of

QUANTILES = 8


class IntervalCells(NamedTuple):
    """A binned column's: the intervals between its own `cuts`, whatever the column's bins are."""

    cuts: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.cuts) + 1

    def names(self) -> Sequence[Scalar]:
        return interval_names(np.array(self.cuts))

    def bounds(self) -> Sequence[tuple[Any, Any]]:
        return bounds_of(self.cuts)

    def cell_of(self, value: Scalar) -> int | None:
        return interval_of(np.array(self.cuts), float(value))

    def plan(self, column: BatchColumn) -> tuple[Coder, Numbers | None]:
        """A coder whose levels are the cells, and its numbers if they are not the column's own."""
        return by_cut(np.array(self.cuts)), None

    def within(self, lookup: Lookup) -> tuple[Lookup, Array]:
        """The column's estimate with each level inside one cell, and each level's cell, or -1."""
        cuts = np.union1d(lookup.coder.keys, self.cuts)
        ends = np.append(cuts, np.inf)
        table = lookup.table[lookup.coder.keys.searchsorted(ends)]
        return Lookup(by_cut(cuts), table, gap=lookup.gap), np.searchsorted(self.cuts, ends)

    def dump(self) -> Tree:
        return {"cuts": np.array(self.cuts)}


class LevelCells(NamedTuple):
    """A categorical column's: its commonest `levels`, sorted with numbers before strings."""

    levels: tuple[Scalar, ...]

    @property
    def size(self) -> int:
        return len(self.levels)

    def names(self) -> Sequence[Scalar]:
        return self.levels

    def bounds(self) -> Sequence[tuple[Any, Any]]:
        return [(None, None)] * self.size

    def cell_of(self, value: Scalar) -> int | None:
        value = value if value in self.levels else as_known(value, self.levels)
        return self.levels.index(value) if value in self.levels else None

    def plan(self, column: BatchColumn) -> tuple[Coder, Numbers | None]:
        if column.dtype is not None and all(map(_fits_a_double, self.levels)):
            return by_value(np.array(self.levels, np.float64)), None
        return by_code(self.size), column.read(LevelReader(self.levels, 0))

    def within(self, lookup: Lookup) -> tuple[Lookup, Array]:
        cells, keys = np.full(lookup.coder.size, -1), lookup.coder.keys
        for cell, level in enumerate(self.levels):
            if lookup.reader is None and _fits_a_double(level):
                cells[keys == level] = cell
            elif lookup.reader is not None and level in lookup.reader.numbers:
                cells[lookup.reader.numbers[level]] = cell
        return lookup, cells

    def dump(self) -> Tree:
        return {"levels": list(self.levels)}


Cells: TypeAlias = IntervalCells | LevelCells


def _fits_a_double(level: Scalar) -> bool:
    return not isinstance(level, str) and abs(level) < EXACT_INTEGERS


def restore_cells(tree: Tree) -> Cells:
    cells: Cells
    if "cuts" in tree:
        cells = IntervalCells(tuple(floats(tree, "cuts", (None,)).tolist()))
    else:
        cells = LevelCells(tuple(tree["levels"]))
        expect(None not in map(as_level, cells.levels), "a pair's level is missing")
    in_order = sorted(set(cells[0]), key=lambda x: (isinstance(x, str), x)) == list(cells[0])
    expect(in_order and 1 < cells.size <= MOST_CELLS, "a pair's cells are amiss")
    return cells
