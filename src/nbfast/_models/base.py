"""The public methods of all six classes. Each is a few lines that call the trainer or the scorer.

Writers take turns under the model's lock. Readers take it only to make what an update has left
stale, and otherwise read a compiled model that never changes.
"""

import operator
import os
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from .._input.labels import Classes, read_labels, read_weights
from .._kernels.common import WANT_CLASS, WANT_JOINT, WANT_LOG_PROBA, WANT_PROBA
from .._kernels.row import RowScorer
from .._scoring import batch
from .._scoring.compiled import CompiledModel, compile_model
from .._scoring.scorer import Scorer
from .._scoring.stream import probabilities_uncompiled, score_uncompiled
from .._settings import Settings, arguments_of
from .._settings.checks import flag
from .._support.threads import read_n_jobs
from .._support.typing import PACKAGE, Array, Floats
from .._terms.base import RowTerm
from .._training.merge import merge
from .._training.state import State
from .._training.trainer import Trainer
from . import deciding, reading, saving, subclasses
from .arguments import Arguments
from .fitted import fitted, hideable
from .protocol import Estimator, defaults_of, not_fitted

M = TypeVar("M", bound="Model")

_locks: "weakref.WeakKeyDictionary[Model, Any]" = weakref.WeakKeyDictionary()
if hasattr(os, "register_at_fork"):  # a thread that held a lock does not exist in the child
    os.register_at_fork(after_in_child=_locks.clear)


class Model(Estimator):
    """A subclass has the arguments, says how they are checked, and adds its fitted attributes."""

    _check_arguments: Callable[[Mapping[str, Any]], Settings]
    _row_term: ClassVar[type[RowTerm] | None] = None  # a stand-in's one term
    _builtin: ClassVar[Any]  # the one of the six classes that this is, or derives from
    _read_arguments: ClassVar[Any]  # gives a model's arguments, as far as that class has them
    _overridden: ClassVar[frozenset[str]]
    _state: State | None = None
    _metadata: str | None = None  # as JSON
    n_jobs: int | None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Model in cls.__bases__:
            cls.__module__ = PACKAGE
            cls._builtin, cls._read_arguments = cls, operator.attrgetter(*defaults_of(cls))
        cls._overridden = subclasses.overridden(cls)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows, in place of anything learnt before.

        Parameters
        ----------
        X : array, frame or list of rows
            The three count models also take sparse matrices.
        y : array-like of shape (n_rows,)
            Strings, booleans or whole numbers.
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        self._compile_and_hold(trainer_of(self).fit(X, y, sample_weight))
        for name in ("_metadata", "_hidden"):
            vars(self).pop(name, None)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array-like, optional
            Every label that will occur. The stand-ins need it on the first call;
            `NaiveBayes` takes new labels at any time.

        Returns
        -------
        self
        """
        with self._lock():
            trainer = self._trainer()
            if self._state is None:
                return self._compile_and_hold(trainer.first_batch(X, y, sample_weight, classes))
            self._state = trainer.update(self._state, X, y, sample_weight, 1, classes)
        return self

    def learn_one(self, row: Any, label: Any) -> Self:
        """Learn from one more row, at a cost that depends on the row and not on the model.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix
        label : str, bool, int or float

        Returns
        -------
        self
        """
        with self._lock():
            trainer, state = self._trainer(), self._state
            if state is None or not trainer.learn_cells(state, row, label):
                self.partial_fit(trainer.as_batch(state, row), [label])
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take rows out again, as if they had never been learnt.

        Parameters
        ----------
        X, y, sample_weight
            As they were given to `fit`, `partial_fit` or `learn_one`.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a count would go below zero, or cancellation would consume a Gaussian variance.
            The model is then unchanged.
        """
        with self._lock():
            state = self._fitted()
            self._state = self._trainer().update(state, X, y, sample_weight, -1)
        return self

    def merge(self, other: Self) -> Self:
        """Return a new model, as if it were fitted on both models' rows.

        Parameters
        ----------
        other : a model of the same class
            Its classes and levels may differ, but not its settings, kinds or feature weights.

        Returns
        -------
        model
        """
        if getattr(other, "_builtin", None) is not self._builtin:
            names = [f"{type(x).__module__}.{type(x).__name__}" for x in (self, other)]
            raise TypeError(f"a {names[0]} cannot merge with a {names[1]}")
        theirs = other._snapshot()  # so that no thread ever waits for a second lock
        with self._lock():
            return with_state(self, merge(self._fitted(), theirs))

    def empty(self) -> Self:
        """Return a model with the same settings, classes, columns and cut points, and no counts.

        Models that start from the same empty model can always be merged.

        Returns
        -------
        model
        """
        with self._lock():
            if self._state is None:
                return self.__sklearn_clone__()
            return with_state(self, self._state.emptied())

    def predict(self, X: Any) -> Array:
        """Return each row's most probable label. A tie goes to the first of `classes_`.

        Parameters
        ----------
        X : array, frame or list of rows

        Returns
        -------
        labels : ndarray of shape (n_rows,)
        """
        return self._answer(X, WANT_CLASS)

    def predict_proba(self, X: Any) -> Floats:
        """Return P(class | row).

        Parameters
        ----------
        X : array, frame or list of rows

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._answer(X, WANT_PROBA)

    def predict_log_proba(self, X: Any) -> Floats:
        """Return log P(class | row).

        Parameters
        ----------
        X : array, frame or list of rows

        Returns
        -------
        log_probabilities : ndarray of shape (n_rows, n_classes)
        """
        return self._answer(X, WANT_LOG_PROBA)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """Return log P(class) + log P(row | class).

        Parameters
        ----------
        X : array, frame or list of rows

        Returns
        -------
        log_probabilities : ndarray of shape (n_rows, n_classes)
        """
        return self._answer(X, WANT_JOINT)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose label is predicted.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        accuracy : float
        """
        predicted = self.predict(X)
        truth, guess = (read_labels(x, len(predicted), type(self).__name__) for x in (y, predicted))
        both = Classes(truth.found + guess.found)
        right = both.lanes_of(truth.found)[truth.codes] == both.lanes_of(guess.found)[guess.codes]
        weights = read_weights(sample_weight, len(right))
        shares = None if weights is None else weights / weights.max()
        return float(np.average(right, weights=shares))

    def predict_one(self, row: Any) -> Any:
        """Return the most probable label of one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix

        Returns
        -------
        label : str, bool, int or float
        """
        scorer = None if self._state is None else self._state.scorer
        if scorer is not None:
            return scorer.predict_one(row)
        with self._lock():
            label = score_uncompiled(self._fitted(), row, WANT_CLASS, type(self).__name__)
        return self._row_scorer().predict_one(row) if label is None else label

    def predict_proba_one(self, row: Any, top: int | None = None) -> dict[Any, float]:
        """Return the probability of each label for one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix
        top : int, optional
            Give only this many of the likeliest labels, the best first.

        Returns
        -------
        probabilities : dict from label to float
        """
        scorer = None if self._state is None else self._state.scorer
        if scorer is not None:
            return scorer.predict_proba_one(row, top)
        with self._lock():
            shares = probabilities_uncompiled(self._fitted(), row, top, type(self).__name__)
        return shares or self._row_scorer().predict_proba_one(row, top)

    def scorer(self, strict: bool = False) -> Scorer:
        """Return a frozen scorer of single rows, which later training does not change.

        Parameters
        ----------
        strict : bool, default=False
            Refuse a dict with a key that is none of the model's columns. Either way, a key that
            differs from an absent column only by case, "_", "-" or spaces gets a warning.

        Returns
        -------
        scorer : Scorer
        """
        with self._lock():
            state = self._snapshot()
            twin = self._builtin(**arguments_of(state.settings))
            twin._state = state
            return Scorer(compiled_of(self), batch.score_declined, twin, flag("strict", strict))

    explain, contributions, terms_ = reading.explain, reading.contributions, reading.terms_

    def to_sklearn(self) -> Any:
        """Return scikit-learn's class of the same name, fitted alike. It can go on learning.

        That is the road to ONNX and MLflow.

        Returns
        -------
        model

        Raises
        ------
        TypeError
            For `NaiveBayes`, which scikit-learn does not have.
        """
        from .converting import to_sklearn

        return to_sklearn(self)

    scorecard = reading.scorecard
    with_priors, decay = deciding.with_priors, deciding.decay
    save, metadata_ = saving.save, saving.metadata_
    __getstate__, __setstate__ = saving.getstate, saving.setstate

    @fitted
    def classes_(self, state: State) -> Array:
        """The labels, sorted."""
        return state.classes.array

    @fitted
    def class_count_(self, state: State) -> Floats:
        """The weight of each class's rows."""
        return state.class_totals()

    @fitted
    def n_features_in_(self, state: State) -> int:
        """The number of columns."""
        return state.schema.size

    @hideable
    def feature_names_in_(self, state: State) -> Array:
        """The columns' names, if they are all strings. It can be set to None, or deleted."""
        names = state.schema.keys
        if not all(isinstance(name, str) for name in names):
            raise AttributeError(
                f"{type(self).__name__} was not fitted on columns named by strings"
            )
        return np.array(names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    _joint_log_likelihood = subclasses.joint_log_likelihood

    def _answer(self, X: Any, want: int) -> Array:
        if self._overridden:
            return subclasses.answer(self, X, want)
        return batch.answer(self._row_scorer(), X, want, self.n_jobs)

    def _lock(self) -> Any:
        return _locks.get(self) or _locks.setdefault(self, threading.RLock())

    def _fitted(self) -> State:
        state = self._state
        if state is None:
            raise not_fitted(self)
        return state

    def _snapshot(self) -> State:
        with self._lock():
            return self._fitted().copy()

    def _settings(self) -> Settings:
        """The arguments, checked afresh."""
        read_n_jobs(self.n_jobs)
        names = defaults_of(self._builtin)
        return self._check_arguments(dict(zip(names, self._read_arguments(self), strict=True)))

    def _trainer(self) -> Trainer:
        """For an update: `trainer_of`, unless the arguments are those that were checked last."""
        values, checked = self._read_arguments(self), self._checked
        if checked is None or not checked[0].are(values):
            trainer = trainer_of(self)
            checked = self._checked = Arguments(values), trainer
        return checked[1]

    def _compile_and_hold(self, state: State) -> Self:
        """Become a state that nothing else holds, once it is known to compile."""
        self._compile(state)
        with self._lock():
            self._state, self._checked = state, None
        return self

    def _row_scorer(self) -> RowScorer:
        scorer = self._fitted().scorer
        if scorer is not None:
            return scorer
        with self._lock():
            state = self._fitted()
            return state.scorer or self._compile(state)

    def _compile(self, state: State) -> RowScorer:
        state.scorer = RowScorer(compile_model(state, type(self).__name__), batch.score_declined)
        return state.scorer


# What the rest of the package, such as nbfast.dask, may ask of a model.


def trainer_of(model: Model) -> Trainer:
    """A trainer under the model's arguments, which are checked afresh."""
    subclasses.warn_of_hooks(type(model))
    return Trainer(model._settings(), model._row_term, model.n_jobs, type(model).__name__)


def compiled_of(model: Model) -> CompiledModel:
    return model._row_scorer()._compiled


def empty_state_of(model: Model) -> State | None:
    """A copy of the model's state, if it has one that holds no rows."""
    with model._lock():
        state = model._state
        return None if state is None or state.class_counts.live else state.copy()


def with_state(model: M, state: State) -> M:
    """A model with the same arguments, and a state that nothing else holds."""
    state.check()
    return model.__sklearn_clone__()._compile_and_hold(state)
