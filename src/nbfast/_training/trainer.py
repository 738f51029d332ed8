"""The one way from rows to a state, for fit, partial_fit, forget and Dask.

A batch is counted and checked apart from the model, and then added to it in one step. So a call
that fails or is interrupted changes nothing.
"""

from dataclasses import dataclass
from typing import Any, Protocol

from .._backends.base import Backend, Examples, Frozen, Sample
from .._settings.base import Settings
from .._state.state import State
from .._support.threads import read_n_jobs


class Source(Protocol):
    """The rows of a fit. Sources differ in how they are sampled, and how the counting is run."""

    def sample(self, trainer: "Trainer") -> Sample | None:
        """None if the rows can be counted without one."""

    def count(self, trainer: "Trainer", sample: Sample | None, frozen: Frozen | None) -> State:
        """The merged counts of all the rows, in the terms that were frozen on the sample."""


@dataclass(frozen=True)
class InMemory:
    """Rows that are all at hand. They are their own sample, so freezing has counted them."""

    rows: Examples

    def sample(self, trainer: "Trainer") -> Sample:
        return Sample(self.rows)

    def count(self, trainer: "Trainer", sample: Sample | None, frozen: Frozen | None) -> State:
        assert frozen is not None
        return frozen.state


@dataclass(frozen=True)
class Trainer:
    """A backend with one model's settings, which trains that model."""

    backend: Backend[Any]
    settings: Settings
    n_jobs: int | None

    def examples(self, X: Any, y: Any, sample_weight: Any, **more: Any) -> Examples:
        return Examples(X, y, sample_weight, threads=read_n_jobs(self.n_jobs), **more)

    def fit(self, source: Source) -> State:
        """A new state: sample, freeze, count and merge, finish."""
        sample, frozen = source.sample(self), None
        if sample is not None:
            with self.backend.row_format(self.settings, None).locating(sample.rows.X):
                frozen = self.backend.freeze(sample, self.settings)
        state = source.count(self, sample, frozen)
        state.check()
        return self.backend.finish(state, frozen) if frozen else state

    def count(self, rows: Examples, known: State | None) -> State:
        """`Backend.count`. An error about a value names its row."""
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
            return state.add(change, -1 if rows.is_forgotten else 1)

    def under_settings(self, state: State) -> State:
        """A state under this trainer's settings: itself, or a copy if they differ."""
        if state.settings is self.settings or state.settings == self.settings:
            state.settings = self.settings
            return state
        self.backend.check_change(state, self.settings)
        result = state.copy().with_settings(self.settings)
        result.check()
        return result
