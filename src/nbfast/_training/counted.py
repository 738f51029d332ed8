"""Rows that a state has counted, read again to choose its pairs and to fit its weights."""

from typing import Any

import numpy as np

from .._statistics.counting import Targets
from .._support.typing import Array, Floats
from .._terms.batch import Batch, BatchColumn
from .count_table import positions_in
from .state import State, format_of


class CountedRows:
    """X by the model's columns. `importance` is how much each row's loss weighs."""

    def __init__(
        self, state: State, X: Any, targets: Targets, importance: Floats, owner: str
    ) -> None:
        self._table, _ = format_of(state.settings, state.schema).match(X, owner)
        self._positions = positions_in(self._table, state.schema, state.settings, owner)
        self._state, self._owner = state, owner
        self.targets, self.importance = targets, importance

    def sample(self, most: int) -> Array:
        """A seeded choice among the rows that have a weight."""
        rows = np.flatnonzero(self.importance)
        if len(rows) <= most:
            return rows
        return np.sort(np.random.RandomState(0).choice(rows, most, replace=False))

    def read(self, rows: Array | None = None) -> tuple[Batch, dict[int, BatchColumn]]:
        """These rows, or all, and their columns by position."""
        state = self._state
        batch = Batch(self._table, self.targets, state.settings, self._owner, rows)
        return batch, {
            j: BatchColumn(batch, i, state.schema.name(j), state.terms.get((j,)))
            for i, j in self._positions.items()
        }


def are_repeats(weights: Floats) -> bool:
    """With pairs, whole weights stand for copies of a row, and to leave one out takes one copy."""
    return not (weights % 1).any()
