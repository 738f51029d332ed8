"""The counts of a model's ferns, which are kept only for the cells that have rows.

Cells are numbered through all the ferns: cell c of fern i is (i << depth) + c.
"""

from typing import Any, Self

import numpy as np

from .._kernels.text.messages import Vocabulary, number_integers
from .._model.counts import TermError, expect, narrowest, wholes
from .._model.multinomial import Entries, restore_entries
from .._support.typing import ClassOrder, Tree
from .._table.item_counts import ItemCounts
from ..core._kernels.common import MOST_FERN_TESTS, MOST_FERNS
from ..core._types import Array
from .fern_choice import FilledCells


class CellCounts(ItemCounts):
    """The counts of cells by class. A vocabulary numbers the cells, each as its four bytes."""

    __slots__ = ()
    way_out = "learn from fewer rows or classes"

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_cells, (self.dump(), MOST_FERNS << MOST_FERN_TESTS, self.width)

    @classmethod
    def of(cls, cells: Array, counts: Entries, n_classes: int) -> Self:
        """Return the statistic of some distinct cells, which have these counts."""
        keys = Vocabulary(len(cells))
        number_integers(keys, cells.astype(np.int32), True)
        return cls(keys, n_classes).holding(counts)

    def filled(self, class_order: ClassOrder | None = None) -> FilledCells:
        """Return the cells that have rows, in ascending order, and their counts."""
        cells = self.keys.packed()[0].view(np.int32)
        order = cells.argsort(kind="stable")
        live, counts = self.nonzero(class_order, order).live()
        return FilledCells(cells[order[live]], counts)

    def located(self, error: TermError) -> TermError:
        return error  # a cell's number would tell the user nothing

    def dump(self) -> Tree:
        cells, counts = self.filled()
        return {"filled": narrowest(cells), **self._dump_entries(counts)}


def restore_cells(tree: Tree, n_cells: int, n_classes: int) -> CellCounts:
    """Check and return what `CellCounts.dump` saved of ferns that have so many cells in all."""
    cells = wholes(tree, "filled", (None,), n_cells - 1)
    expect((cells[1:] > cells[:-1]).all(), "the ferns' cells are not in order")
    counts = restore_entries(tree, len(cells), n_classes)
    expect(tree["lengths"].all(), "a fern's cell has no counts")
    return CellCounts.of(cells, counts, n_classes).resumed(tree)
