"""The one way from rows to a state, for fit, partial_fit, forget and Dask.

A batch is counted and checked apart from the model, and then added to it in one step. So a call
that fails or is interrupted changes nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._backends.base import Backend, Examples, Purpose
from .._settings.base import Settings
from .._state.state import State
from ..core._threads import read_n_jobs

if TYPE_CHECKING:
    from .._terms.counted_rows import CountedRows


@dataclass(frozen=True)
class Trainer:
    """A backend with one model's settings, which trains that model."""

    backend: Backend[Any]
    settings: Settings
    n_jobs: int | None

    def examples(
        self, X: Any, y: Any, sample_weight: Any, purpose: Purpose, **more: Any
    ) -> Examples:
        """Return the arguments of a training call, with this trainer's number of threads."""
        return Examples(X, y, sample_weight, purpose, threads=read_n_jobs(self.n_jobs), **more)

    def fit(self, rows: Examples) -> State:
        """Return a new state from rows that are all in memory, and so are their own sample."""
        state, counted_rows = self.freeze(rows)
        return self.finish(state, state, counted_rows)

    def freeze(self, sample: Examples) -> tuple[State, CountedRows | None]:
        """Call `Backend.freeze`. An error about a value names its row."""
        with self.backend.row_format(self.settings, None).locating(sample.X):
            return self.backend.freeze(sample, self.settings)

    def finish(self, state: State, of_sample: State, counted_rows: CountedRows | None) -> State:
        """Check the counts of all the rows, and fit the weights on the sample if there are any."""
        state.check()
        if counted_rows is None:
            return state
        return self.backend.fit_weights(state, of_sample, counted_rows)

    def count(self, rows: Examples, known: State | None) -> State:
        """Call `Backend.count`. An error about a value names its row."""
        with self.backend.row_format(self.settings, known.schema if known else None).locating(
            rows.X
        ):
            return self.backend.count(rows, self.settings, known)

    def update(self, state: State, rows: Examples) -> State:
        """Add or subtract rows. The result is `state` itself, unless the settings have changed."""
        state = self.under_settings(state)
        change = self.count(rows, state)
        change.check()
        with self.backend.row_format(self.settings, state.schema).locating(rows.X):
            return state.add(change, -1 if rows.purpose is Purpose.FORGET else 1)

    def under_settings(self, state: State) -> State:
        """A state under this trainer's settings: itself, or a copy if they differ."""
        if state.settings is self.settings or state.settings == self.settings:
            state.settings = self.settings
            return state
        self.backend.check_change(state, self.settings)
        result = state.copy().with_settings(self.settings)
        result.check()
        return result
