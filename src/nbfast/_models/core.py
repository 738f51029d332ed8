"""What the six classes share, behind their public methods: count, commit, estimate.

An update is counted and checked apart from the model, then committed in one step, so a call
that fails or is interrupted changes nothing. Writers take turns under a lock. Readers take
it only to make the tables, the first time that they are needed after an update.
"""

import operator
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from .._input.labels import Classes, Labels, read_labels, read_weights
from .._input.schema import Schema
from .._io import envelope
from .._kernels.count import count_classes
from .._kernels.row import RowScorer
from .._kernels.update import commit
from .._scoring.predictor import Predictor
from .._statistics.base import Refusal, Rows, Writes, expect
from .._statistics.counts import Counts
from .._support.threads import read_n_jobs
from .._support.typing import PACKAGE, Floats, Tree
from .protocol import Estimator, defaults_of, not_fitted
from .state import Settings, State, about_column

_locks: "weakref.WeakKeyDictionary[Core, Any]" = weakref.WeakKeyDictionary()
if hasattr(os, "register_at_fork"):  # a thread that held a lock does not exist in the child
    os.register_at_fork(after_in_child=_locks.clear)

_IMMUTABLE = {str, int, float, bool, type(None)}
_BORROWED_ROWS = 200
"""Rows to score from the counts after an update, before it pays to make the tables."""


class Core(Estimator):
    _state: State | None = None
    _stock: ClassVar[Any]  # the nbfast class that this is, or derives from
    _given: ClassVar[Any]  # reads that class's arguments from a model
    n_jobs: int | None

    def __init_subclass__(cls, stock: bool = False, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if stock:
            cls.__module__ = PACKAGE
            cls._stock, cls._given = cls, operator.attrgetter(*defaults_of(cls))

    # What each model defines.

    @classmethod
    def _check_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def _read(self, X: Any, settings: Settings, known: State | None) -> tuple[Any, Schema]:
        raise NotImplementedError

    def _admit(
        self, labels: Labels, weights: Floats | None, known: State | None, classes: Any
    ) -> Classes:
        """The model's classes once it has these labels. `classes` is partial_fit's argument."""
        raise NotImplementedError

    def _count(
        self, data: Any, schema: Schema, rows: Rows, settings: Settings, known: State | None
    ) -> Any:
        raise NotImplementedError

    def _check(self, state: State) -> None:
        """Refuse a state, or a change to one, from which its settings can make no tables."""

    def _check_forget(self, known: State, change: State) -> None:
        """Refuse to take a count below zero that the statistic only implies."""

    def _resettled(self, known: State, settings: Settings) -> State:
        """The state under changed settings."""
        return State(settings, known.schema, known.classes, known.class_counts, known.statistic)

    def _finish_first(self, state: State, X: Any, rows: Rows) -> None:
        """Learn what needs the rows themselves, once they are counted."""

    def _estimate(self, state: State, borrow: bool) -> Predictor:
        """With `borrow`, the tables may read the state's own counts."""
        raise NotImplementedError

    @classmethod
    def _restore(cls, tree: Tree, schema: Schema, n_classes: int, settings: Settings) -> Any:
        raise NotImplementedError

    # Training.

    @property
    def _owner(self) -> str:
        return type(self).__name__

    def _lock(self) -> Any:
        return _locks.get(self) or _locks.setdefault(self, threading.RLock())

    def _fitted(self) -> State:
        state = self._state
        if state is None:
            raise not_fitted(self)
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def _settings(self, known: State | None) -> Settings:
        given = self._given(self)
        last = None if known is None else known.settings
        if last is not None and last.given and all(map(operator.is_, given, last.given)):
            return last
        read_n_jobs(self.n_jobs)
        settings = Settings(
            self._check_params(dict(zip(defaults_of(self._stock), given, strict=True)))
        )
        if all(type(value) in _IMMUTABLE or type(value) is tuple for value in given):
            settings.given = given
        return settings

    def _tally(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        settings: Settings,
        known: State | None,
        classes: Any = None,
    ) -> tuple[State, Rows]:
        """Count a batch, in the known state's columns, cells and classes."""
        data, schema = self._read(X, settings, known)
        labels = read_labels(y, data.n_rows, self._owner)
        weights = read_weights(sample_weight, data.n_rows)
        admitted = self._admit(labels, weights, known, classes)
        places = admitted.places(labels.found, 0)  # any that were left out have no weight
        class_counts = Counts.of(count_classes(labels.codes, places, weights, len(admitted)))
        rows = Rows(labels.codes, weights, len(admitted), read_n_jobs(self.n_jobs))
        try:
            statistic = self._count(data, schema, rows, settings, known)
        except Refusal as refusal:
            raise about_column(refusal, schema) from None
        return State(settings, schema, admitted, class_counts, statistic), rows

    def _adopt(self, state: State) -> Self:
        """Become a state that nothing else holds."""
        self._check(state)
        state.scorer = RowScorer(self._estimate(state, False))
        with self._lock():
            self._state = state
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        state, rows = self._tally(X, y, sample_weight, self._settings(None), None, classes)
        self._check(state)
        self._finish_first(state, X, rows)
        return self._adopt(state)

    def _current(self) -> State:
        """The state under today's arguments. The caller holds the lock."""
        known = self._fitted()
        settings = self._settings(known)
        if settings is known.settings:
            return known
        if settings == known.settings:
            known.settings = settings
            return known
        state = self._resettled(known, settings)
        self._check(state)
        return state

    def _commit(self, known: State, change: State, sign: int) -> None:
        """The caller holds the lock."""
        self._check(change)
        writes: Writes = []
        state = known.plus(change, sign, writes)
        if sign < 0:
            self._check_forget(known, change)
        writes.append((self.__dict__, "_state", state))
        commit(writes)

    def _update(self, X: Any, y: Any, sample_weight: Any, sign: int, classes: Any = None) -> Self:
        with self._lock():
            known = self._current()
            change, _ = self._tally(X, y, sample_weight, known.settings, known, classes)
            self._commit(known, change, sign)
        return self

    def _snapshot(self) -> State:
        with self._lock():
            return self._fitted().copy()

    # Scoring.

    def _frozen(self) -> RowScorer:
        scorer = self._fitted().scorer
        if scorer is None:
            with self._lock():
                state = self._fitted()
                scorer = state.scorer = state.scorer or RowScorer(self._estimate(state, False))
        return scorer

    def _score_after_update(self, method: Any, row: Any) -> Any:
        """Score a row without paying for whole tables, which the next update may make stale."""
        with self._lock():
            state = self._fitted()
            state.rows_scored += 1
            if state.scorer is None and state.rows_scored <= _BORROWED_ROWS:
                scorer = state.borrowed or RowScorer(self._estimate(state, True))
                if scorer._predictor.tables.borrowed:
                    state.borrowed = scorer
                    return method(scorer, row)
                state.scorer = scorer
        return method(self._frozen(), row)

    # Saving.

    def _to_bytes(self, params: Tree | None = None) -> bytes:
        with self._lock():
            tree = {"class": self._stock.__name__, "params": params, **self._fitted().dump()}
            return envelope.encode(tree)

    def _from_tree(self, tree: Any) -> Self:
        try:
            expect(tree["class"] == self._stock.__name__, "it holds another class")
            settings = Settings(self._check_params(tree["settings"]))
            with np.errstate(over="raise", invalid="raise"):
                return self._adopt(State.restore(tree, settings, self._restore))
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise envelope.inconsistent(reason) from error

    def __getstate__(self) -> Tree:
        attributes = {name: value for name, value in vars(self).items() if name != "_state"}
        model = None if self._state is None else self._to_bytes()
        return {"format": envelope.VERSION, "attributes": attributes, "model": model}

    def __setstate__(self, pickled: Tree) -> None:
        envelope.check_version(pickled["format"])
        vars(self).update(defaults_of(self._stock), **pickled["attributes"])
        if pickled["model"] is not None:
            self._from_tree(envelope.decode(pickled["model"]))
