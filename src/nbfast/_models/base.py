"""The public methods of all six classes."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .._input.cells import plain
from .._input.labels import Classes, read_labels, read_weights
from .._input.readers import as_batch
from .._io import envelope
from .._kernels.row import RowScorer
from .._kernels.score import WANT_CLASS, WANT_JOINT, WANT_LOG_PROBA, WANT_PROBA
from .._scoring.explain import explain
from .._scoring.explanation import Explanation
from .._scoring.scorer import Scorer
from .._support.threads import read_n_jobs
from .._support.typing import Array, Floats, Scalar
from .core import Core
from .fitted import fitted
from .protocol import defaults_of
from .state import Settings, State, merged


def _portable(value: Any) -> Any:
    """A checked argument as plain values."""
    if isinstance(value, Mapping):
        return {plain(key): _portable(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_portable, value))
    if not isinstance(value, str) and hasattr(value, "__iter__"):
        return list(map(_portable, value))
    return plain(value)


class Model(Core):
    _takes_counts = False  # sparse X stays sparse, and a key that a dict lacks is 0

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
        return self._fit(X, y, sample_weight)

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
            if self._state is None:
                return self._first_batch(X, y, sample_weight, classes)
            return self._update(X, y, sample_weight, 1, classes)

    def _first_batch(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        return self._fit(X, y, sample_weight, classes)

    def _tally_one(self, row: Any, label: Any, known: State) -> State | None:
        """A quicker `_tally` for a plain row, or None."""
        return None

    def _takes_text(self, settings: Settings, known: State | None) -> bool:
        """Whether a list is one message's tokens, and not a row."""
        return False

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
            known = None if self._state is None else self._current()
            change = None if known is None else self._tally_one(row, label, known)
            if known is None or change is None:
                text = self._takes_text(self._settings(known), known)
                schema = None if known is None else known.schema
                return self.partial_fit(as_batch(row, schema, self._takes_counts, text), [label])
            self._commit(known, change, 1)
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
        return self._update(X, y, sample_weight, -1)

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
        if getattr(other, "_stock", None) is not self._stock:
            raise TypeError(f"a {self._owner} cannot merge with a {type(other).__name__}")
        state = merged(self._snapshot(), other._snapshot())
        return self.__sklearn_clone__()._adopt(state)

    def _emptied(self, state: State) -> Any:
        return state.statistic.emptied()

    def empty(self) -> Self:
        """Return a model with the same settings, classes, columns and cut points, and no counts.

        Models that start from the same empty model can always be merged.

        Returns
        -------
        model
        """
        twin = self.__sklearn_clone__()
        with self._lock():
            state = self._state
            if state is None:
                return twin
            empty = state.with_statistic(self._emptied(state), state.class_counts.emptied())
        return twin._adopt(empty)

    def _answer(self, X: Any, want: int) -> Array:
        scorer = self._frozen()
        predictor = scorer._predictor
        rows = predictor.few_rows(X)
        out = None if rows is None else scorer._score_few(rows, want)
        if out is None:
            return predictor.score(predictor.reader.read(X), want, read_n_jobs(self.n_jobs), True)
        return predictor.published(out, X)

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
        labels = read_labels(y, len(predicted), self._owner)
        guesses = read_labels(predicted, None, self._owner)
        both = Classes(labels.found + guesses.found)
        right = both.places(labels.found)[labels.codes] == both.places(guesses.found)[guesses.codes]
        weights = read_weights(sample_weight, len(right))
        return float(
            np.average(right, weights=None if weights is None else weights / weights.max())
        )

    def predict_one(self, row: Any) -> Any:
        """Return the most probable label of one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix

        Returns
        -------
        label : str, bool, int or float
        """
        state = self._state
        if state is None or state.scorer is None:
            return self._score_after_update(RowScorer.predict_one, row)
        return state.scorer.predict_one(row)

    def predict_proba_one(self, row: Any) -> dict[Any, float]:
        """Return the probability of each label for one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix

        Returns
        -------
        probabilities : dict from label to float
        """
        state = self._state
        if state is None or state.scorer is None:
            return self._score_after_update(RowScorer.predict_proba_one, row)
        return state.scorer.predict_proba_one(row)

    def scorer(self) -> Scorer:
        """Return a frozen scorer of single rows, which later training does not change.

        Returns
        -------
        scorer : Scorer
        """
        with self._lock():
            twin = self._stock(**self._fitted().settings)
            twin._state = self._snapshot()
            return Scorer(self._frozen()._predictor, twin)

    def explain(self, row: Any) -> Explanation:
        """Return each column's share in one row's label.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix

        Returns
        -------
        explanation : Explanation
        """
        return explain(self._frozen()._predictor, row)

    def save(self, path: "str | os.PathLike[str]") -> None:
        """Write the model to a file that `nbfast.load` opens, in this and every later release.

        Parameters
        ----------
        path : str or path-like
            An old file is replaced in one step, and stays whole if saving fails.
        """
        self._settings(self._fitted())
        params = {name: _portable(getattr(self, name)) for name in defaults_of(self._stock)}
        envelope.write(path, self._to_bytes(params))

    @fitted
    def classes_(self, state: State) -> Array:
        """The labels, sorted."""
        return state.classes.array

    @fitted
    def class_count_(self, state: State) -> Floats:
        """The weight of each class's rows."""
        return state.class_counts.totals

    @fitted
    def n_features_in_(self, state: State) -> int:
        """The number of columns."""
        return state.schema.size

    @fitted
    def feature_names_in_(self, state: State) -> Array:
        """The columns' names, if they are all strings."""
        names: tuple[Scalar, ...] = state.schema.names or (0,)
        if not all(isinstance(name, str) for name in names):
            raise AttributeError(f"{self._owner} was not fitted on columns named by strings")
        return np.array(names, object)
