"""The one way from rows to a state, for fit, partial_fit, learn_one, forget and Dask.

A batch is counted and checked apart from the model, and then added to it in one step. So a call
that fails or is interrupted changes nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.cells import CellError, plain
from .._input.labels import Classes
from .._kernels.count.update import Journal
from .._settings import Settings, TableSettings
from .._statistics.counting import Targets
from .._statistics.refusals import Refusal
from .._support.threads import read_n_jobs
from .._support.typing import Key
from .._terms.base import ColumnTerm, RowTerm, TableTerm
from .._terms.pair import Pair
from .count_matrix import count_matrix
from .count_table import count_table
from .examples import Examples
from .state import State, format_of

LEAST_ROWS = 100
"""For fitted weights to be trusted."""


@dataclass(frozen=True)
class Trainer:
    """Trains under one model's settings. `row_term` is a stand-in's term, or else None."""

    settings: Settings
    row_term: type[RowTerm] | None
    n_jobs: int | None
    owner: str  # the model's class, for messages

    def fit(self, X: Any, y: Any, sample_weight: Any) -> State:
        """A new state."""
        return self._learn(self._examples(X, y, sample_weight)._replace(may_be_shares=True))

    def first_batch(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> State:
        """A new state, from the first call of partial_fit."""
        if self.row_term is not None and classes is None:
            raise ValueError(
                "classes must be passed on the first call to partial_fit. "
                f"{self.owner} needs that call, or fit, before learn_one."
            )
        return self._learn(self._examples(X, y, sample_weight, classes), more_will_come=True)

    def _examples(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Examples:
        return Examples(X, y, sample_weight, classes, read_n_jobs(self.n_jobs), self.owner)

    def _learn(self, given: Examples, more_will_come: bool = False) -> State:
        settings = self.settings
        if not (isinstance(settings, TableSettings) and settings.fits_weights):
            return self._count_first(given)[0]
        from . import counted, pairs, weights  # here, because most programs never need them

        weights.minimiser(settings)  # fail before the counting, if SciPy is missing
        state, targets = self._count_first(given)
        rows = counted.CountedRows(state, given.X, targets, targets.row_weights(), self.owner)
        if more_will_come:
            _check_fair_sample(state, targets, rows.weights_are_copies)
        if settings.pairs is not None:
            batch, columns = rows.read()
            found = Pair.count(pairs.choose_pairs(state, rows), columns, batch)
            state = state.with_terms(state.terms | found, {})
        return weights.with_fitted_weights(state, rows)

    def _count_first(self, given: Examples) -> tuple[State, Targets]:
        state, targets = self._count(given, None)
        state.check()
        return state, targets

    def update(
        self, state: State, X: Any, y: Any, sample_weight: Any, sign: int, classes: Any = None
    ) -> State:
        """Add or subtract rows. The result is `state` itself, unless the settings have changed."""
        state = self.resettled(state)
        change, _ = self.count_batch(X, y, sample_weight, state, classes)
        change.check()
        with format_of(self.settings, state.schema).locating(X):
            return state.add(change, sign)

    def count_batch(
        self, X: Any, y: Any, sample_weight: Any, known: State | None, classes: Any = None
    ) -> tuple[State, Targets]:
        """Count a batch, in the known state's columns, intervals and lanes. That is not changed."""
        return self._count(self._examples(X, y, sample_weight, classes), known)

    def _count(self, given: Examples, known: State | None) -> tuple[State, Targets]:
        with format_of(self.settings, known.schema if known else None).locating(given.X):
            if isinstance(self.settings, TableSettings):
                return count_table(given, self.settings, known)
            assert self.row_term is not None
            return count_matrix(given, self.settings, self.row_term, known)

    def learn_cells(self, state: State, row: Any, label: Any) -> bool:
        """Add a plain row cell by cell, without the fixed costs of a batch.

        False, with nothing changed, if the row has anything new or doubtful and must be a batch.
        """
        settings = self.settings
        if state.settings is not settings or not isinstance(settings, TableSettings):
            return False
        try:
            label = plain(label)
        except CellError:
            return False
        cells = state.row_reader().cells(row, None)
        classes = state.classes if label in state.classes else _with_new(label, state)
        if classes is None or cells is None:
            return False
        if (
            isinstance(row, dict)
            and state.schema.grows
            and state.schema.after([row]) is not state.schema
        ):
            return False
        journal, lane = Journal(), classes.lane_of(label) or 0
        state.stage_classes(classes, journal)
        terms: dict[Key, ColumnTerm] = state.terms
        for key, value in cells:
            term = terms.get(key)
            if term is None:
                if not settings.ignores(state.schema.name(key[0])):
                    return False
            elif not term.learn_cell(value, lane, journal):
                return False
        values = dict(cells)
        pairs = [(i, j) for i, j in state.pairs if (i,) in values and (j,) in values]
        for i, j in pairs:
            state.terms[i, j].learn_cells(values[(i,)], values[(j,)], lane, journal)
        state.class_counts.add_one(0, lane, journal)
        state.commit(journal, [*values, *pairs], len(classes))
        return True

    def as_batch(self, state: State | None, row: Any) -> Any:
        return format_of(self.settings, state.schema if state else None).as_batch(row)

    def resettled(self, state: State) -> State:
        """A state under this trainer's settings: itself, or a copy if they differ."""
        settings = self.settings
        if state.settings is settings or state.settings == settings:
            state.settings = settings
            return state
        result = state.copy()
        if isinstance(settings, TableSettings):
            if settings.pairs != state.settings.pairs:
                raise ValueError(
                    "pairs are learnt from all the rows at once; to change them, call fit"
                )
            if settings.fits_weights and not state.settings.fits_weights:
                raise ValueError("feature_weights='fit' learns from all the rows at once; call fit")
            settings.check_names(state.schema)
            result = with_table_settings(result, settings)
        result.settings = settings
        result.check()
        return result


def _with_new(label: Any, state: State) -> Classes | None:
    """The classes with one more, or None if that needs the checks of a batch."""
    settings, classes = state.settings, state.classes
    if type(label) not in (str, int) or isinstance(settings.priors, dict):
        return None
    if label in settings.gaps.markers or classes.twin_of(label):
        return None
    return classes.extended(Classes([label]))


def with_table_settings(state: State, settings: TableSettings) -> State:
    """`state` is given up."""

    def resettled(key: Key, term: Any) -> TableTerm:
        if len(key) == 2:
            return term
        name = state.schema.name(key[0])
        kind = settings.kind_of(name)
        if kind not in (None, term.kind):
            raise Refusal(f"was learnt as {term.kind}, so it cannot become {kind}; call fit")
        return term.resettled(settings, name)

    terms, weights = state.mapped(resettled), state.weights if settings.fits_weights else {}
    return State(settings, state.schema, state.classes, state.class_counts, terms, weights)


def _check_fair_sample(state: State, targets: Targets, are_copies: bool) -> None:
    """Refuse a first batch that is too poor to fix weights and pairs for all that follow."""
    totals = state.class_totals()
    n_rows = totals.sum() if are_copies else np.count_nonzero(targets.row_weights())
    if n_rows < LEAST_ROWS or np.count_nonzero(totals) < 2:
        fault = f"fewer than {LEAST_ROWS} rows" if n_rows < LEAST_ROWS else "only one class"
        raise ValueError(
            f"{state.settings.fitted_argument} learns from the first batch alone, and this one has "
            f"{fault}; call fit on a fair sample of the rows first, and update that model"
        )
