"""What all six classes share: the methods that train, and those taken in from the files beside it.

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

from .._kernels.score.row import RowScorer
from .._scoring import batch
from .._scoring.compiled import CompiledModel, compile_model
from .._settings import Settings
from .._support.threads import read_n_jobs
from .._support.typing import PACKAGE, Array, Floats
from .._terms.base import RowTerm
from .._training.merge import merge
from .._training.state import State
from .._training.trainer import Trainer
from . import deciding, predicting, reading, saving, subclasses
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
            `MultinomialNB`, `ComplementNB` and `BernoulliNB` also take sparse matrices.
        y : array-like of shape (n_rows,)
            Strings, booleans or whole numbers.
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row counts. `NaiveBayes` scales shares to a mean of 1: those are
            weights that sum to no more than the number of classes, over more rows than that.

        Returns
        -------
        self

        Raises
        ------
        CellError
            If a cell holds what its column cannot take, such as a string among numbers.
        ValueError
            If an argument, a label or a weight is not valid. The model is then unchanged.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.classes_.tolist()
        ['in', 'out']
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
            As in `fit`, but weights are never scaled.
        classes : array-like, optional
            Every label that will occur. `NaiveBayes` takes new labels at any time; the other
            five classes need this on the first call.

        Returns
        -------
        self

        Raises
        ------
        CellError, ValueError
            As in `fit`. With ``feature_weights="fit"`` or `pairs`, also if this is the first call
            and has one class or fewer than 100 rows.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.partial_fit([["snow"]], ["ski"]).classes_.tolist()
        ['in', 'out', 'ski']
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

        Raises
        ------
        CellError, ValueError
            As in `partial_fit`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.learn_one({"sky": "snow"}, "in").predict_one({"sky": "snow"})
        'in'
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
            As they were given to `fit`, `partial_fit` or `learn_one`. If `fit` scaled the weights,
            give the scaled ones.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a count would go below zero, or cancellation would consume a Gaussian variance.
            The model is then unchanged.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.forget([["sun"]], ["out"]).class_count_.tolist()
        [1.0, 1.0]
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

        Raises
        ------
        TypeError
            If the other model is of another class.
        ValueError
            If the models differ in more than they may. Start both from one `empty` model.

        Examples
        --------
        >>> import nbfast
        >>> monday = nbfast.NaiveBayes().fit([["sun"], ["rain"]], ["out", "in"])
        >>> tuesday = nbfast.NaiveBayes().fit([["sun"]], ["out"])
        >>> monday.merge(tuesday).class_count_.tolist()
        [1.0, 2.0]
        """
        if getattr(other, "_builtin", None) is not self._builtin:
            names = [f"{type(x).__module__}.{type(x).__name__}" for x in (self, other)]
            raise TypeError(f"a {names[0]} cannot merge with a {names[1]}")
        theirs = other._snapshot()  # so that no thread ever waits for a second lock
        with self._lock():
            return with_state(self, merge(self._fitted(), theirs))

    def empty(self) -> Self:
        """Return a model with the same settings, classes, columns and cells, and no counts.

        Cells are the ranges in which numbers are counted. Models that start from the same empty
        model share them, so they can always be merged. The cut points of "mdl" are chosen among
        the cells, and move with the counts.

        Returns
        -------
        model

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.empty().class_count_.tolist()
        [0.0, 0.0]
        """
        with self._lock():
            if self._state is None:
                return self.__sklearn_clone__()
            return with_state(self, self._state.emptied())

    def to_sklearn(self) -> Any:
        """Return scikit-learn's class of the same name, fitted alike. It can go on learning.

        That is the road to ONNX.

        Returns
        -------
        model

        Raises
        ------
        TypeError
            For `NaiveBayes`, which scikit-learn does not have.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.MultinomialNB().fit([[2, 1, 0], [0, 1, 3]], ["a", "b"])
        >>> type(model.to_sklearn())
        <class 'sklearn.naive_bayes.MultinomialNB'>
        """
        from .converting import to_sklearn

        return to_sklearn(self)

    predict = predicting.predict
    predict_proba = predicting.predict_proba
    predict_log_proba = predicting.predict_log_proba
    predict_joint_log_proba = predicting.predict_joint_log_proba
    score = predicting.score
    predict_one = predicting.predict_one
    predict_proba_one = predicting.predict_proba_one
    scorer = predicting.scorer
    explain = reading.explain
    contributions = reading.contributions
    scorecard = reading.scorecard
    terms_ = reading.terms_
    with_priors = deciding.with_priors
    decay = deciding.decay
    save = saving.save
    metadata_ = saving.metadata_
    __getstate__ = saving.getstate
    __setstate__ = saving.setstate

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
