"""Whether a cell is present: under missing="level", a factor for kinds that have no levels."""

from collections.abc import Callable, Sequence

import numpy as np

from .._encoding.coders import Coder, by_cut
from .._encoding.levels import Reader
from .._input.columns import Numbers
from .._support.typing import Floats, Lanes, Scalar
from .batch import BatchColumn
from .lookup import LookupTerm


class Present(LookupTerm):
    """One bin for all values, beside the gaps. It is made for reading, and is never stored.

    `numbers` gives a column's cells as any numbers, with NaN for a gap.
    """

    def __init__(
        self, present: Floats, gaps: Floats, numbers: Callable[[BatchColumn], Numbers]
    ) -> None:
        self._present, self.gaps, self._numbers = present, gaps, numbers

    def tabulate(self, lanes: Lanes) -> tuple[Coder, Floats, None]:
        return by_cut(np.empty(0)), np.array([self._present]), None

    def named_counts(self, lanes: Lanes) -> tuple[Sequence[Scalar], Floats]:
        return ["(present)"], np.array([self._present])

    def read(self, column: BatchColumn, reader: Reader | None) -> Numbers:
        return self._numbers(column)
