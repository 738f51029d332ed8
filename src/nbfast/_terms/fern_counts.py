"""What a fern counts and what that is worth, for ferns.py and fern_choice.py alike."""

from typing import Any

import numpy as np

from .._kernels.count.ferns import count_cells, fern_cells, leave_out
from .._math.information import per_count
from .._math.multinomial import Entries
from ..core._batch_counting import Targets
from ..core._kernels.common import MOST_JOINT_BINS
from ..core._threads import for_slices
from ..core._types import Array

NO_TEST = (0, 0, MOST_JOINT_BINS)
"""Every row passes it. It fills up a fern that has fewer tests than the others."""


def count_ferns(bins: Array, tests: Array, targets: Targets) -> list[Entries]:
    """Each fern's counts, from joint bins by column and row."""
    counts: list[Any] = [None] * len(tests)
    rows = targets.class_ids, targets.row_weights(), targets.n_classes

    def task(part: slice) -> int:
        for i in range(part.start, part.stop):
            counts[i] = Entries(
                *count_cells(fern_cells(bins, tests[i]), 1 << tests.shape[1], *rows)
            )
        return 0

    for_slices(task, len(tests), 1, targets.threads)
    return counts


def write_evidence(
    bins: Array,
    taken: Entries,
    class_counts: Array,
    tests: Array,
    counts: Entries,
    has_chosen: Array,
    out: Array,
) -> None:
    """One fern's evidence by class and row, with each row left out of its counts.

    It would flatter the rows that chose the fern, so they get none, and the others make up for it.
    """
    factors = (~has_chosen * (len(has_chosen) / np.count_nonzero(~has_chosen))).astype(np.float32)
    leave_out(fern_cells(bins, tests), taken, factors, counts, per_count(class_counts), out)
