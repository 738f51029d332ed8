"""The methods by which a model scores batches and single rows."""

import copy
from typing import Any, ClassVar

import numpy as np

from .._input.labels import Classes, read_labels, read_weights
from .._input.rows import FEW_ARRAY_ROWS
from ..core._kernels.common import WANT_CLASS, WANT_JOINT, WANT_LOG_PROBA, WANT_PROBA
from ..core._types import Array, Floats
from . import scoring
from .base import ModelCore
from .checks import flag
from .scorer import Scorer


class Predicting(ModelCore):
    """The part of `Model` that scores.

    In scikit-learn, predict and predict_log_proba are built on `_joint_log_likelihood`, and
    predict_proba on predict_log_proba. Here each is one kernel, unless a subclass has `_overridden`
    what it is built on.
    """

    _overridden: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        builtin = getattr(cls, "_builtin", cls)
        cls._overridden = frozenset(
            name
            for name in ("_joint_log_likelihood", "predict_log_proba")
            if getattr(cls, name) is not getattr(builtin, name)
        )

    def predict(self, X: Any) -> Array:
        """Return each row's most probable label. A tie goes to the first of `classes_`.

        Parameters
        ----------
        X : array, frame or list of rows

        Returns
        -------
        labels : ndarray of shape (n_rows,)

        Raises
        ------
        CellError
            If a cell holds what its column cannot take, such as a string among numbers.
        ValueError
            If the model is not fitted, or X lacks one of its columns.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.predict([["rain"], ["sun"]]).tolist()
        ['in', 'out']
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

        Raises
        ------
        CellError, ValueError
            As in `predict`.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.predict_proba([["rain"]]).round(2).tolist()
        [[0.64, 0.36]]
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

        Raises
        ------
        CellError, ValueError
            As in `predict`.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.predict_log_proba([["rain"]]).round(2).tolist()
        [[-0.45, -1.02]]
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

        Raises
        ------
        CellError, ValueError
            As in `predict`.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.predict_joint_log_proba([["rain"]]).round(2).tolist()
        [[-1.32, -1.9]]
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

        Raises
        ------
        CellError, ValueError
            As in `predict`.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.score([["rain"], ["sun"]], ["in", "in"])
        0.5
        """
        predicted = self.predict(X)
        self._backend.check_pairing(X, y, sample_weight)
        truth, guess = (
            read_labels(labels, len(predicted), type(self).__name__) for labels in (y, predicted)
        )
        labels = self._backend.known_labels(truth.found, self._compiled().classes)
        both = Classes([*labels, *guess.found])
        right = both.ids_of(labels)[truth.codes] == both.ids_of(guess.found)[guess.codes]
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

        Raises
        ------
        CellError, ValueError
            As in `predict`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.predict_one({"sky": "rain"})
        'in'
        """
        scorer = None if self._state is None else self._state.cache.scorer
        if scorer is not None:
            return scorer.predict_one(row)
        with self._lock():
            return self._row_model(self._fitted()).predict_one(row)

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

        Raises
        ------
        CellError, ValueError
            As in `predict`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> round(model.predict_proba_one({"sky": "rain"})["in"], 2)
        0.64
        """
        scorer = None if self._state is None else self._state.cache.scorer
        if scorer is not None:
            return scorer.predict_proba_one(row, top)
        with self._lock():
            return self._row_model(self._fitted()).predict_proba_one(row, top)

    def scorer(self, strict: bool = False) -> Scorer:
        """Return a scorer of single rows, which later training does not change.

        Parameters
        ----------
        strict : bool, default=False
            Refuse a dict with a key that is none of the model's columns. Otherwise it is
            refused only if it also lacks a column that training always had, or has no known key.
            Also refuse a word that training never saw in a column of numbers or dates.

        Returns
        -------
        scorer : Scorer

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.scorer(strict=True).predict_one({"sky": "sun"})
        'out'
        """
        with self._lock():
            state = self._fitted().sort_classes()
            twin = self._builtin(**state.settings.arguments())
            twin._state = state
            state.is_shared = True
            compiled = self._compiled()
            if flag("strict", strict):
                compiled = copy.copy(compiled)
                compiled.format = compiled.format._replace(strict=True)
            return Scorer(compiled, scoring.score_declined, twin, bool(strict))

    def _answer_by_row_model(self, X: Any, want: int) -> Array | None:
        """Return the answers for a few rows just after an update, or None to have it compiled."""
        if self._fitted().cache.scorer is not None:
            return None
        with self._lock():
            state = self._fitted()
            row_model = self._row_model(state)
            rows = row_model._placer.rows_of(X, FEW_ARRAY_ROWS, FEW_ARRAY_ROWS)
            if rows is None or len(rows) > FEW_ARRAY_ROWS or state.schema.is_float32:
                return None
            scored = row_model._score_rows(rows, want)
            if scored is None:
                return None
            return state.classes.array.take(scored[0]) if want == WANT_CLASS else scored[0]

    def _answer(self, X: Any, want: int) -> Array:
        """Return what `want` asks for, through a subclass's overrides if there are any."""
        if want == WANT_PROBA and self._overridden:
            return np.exp(self.predict_log_proba(X))
        if "_joint_log_likelihood" not in self._overridden:
            answers = self._answer_by_row_model(X, want)
            if answers is None:
                return scoring.answer(self._row_scorer(), X, want, self.n_jobs)
            return answers
        joint = np.asarray(self._joint_log_likelihood(self._as_validated(X)))
        if want == WANT_CLASS:
            return self.classes_[joint.argmax(axis=1)]
        if want == WANT_JOINT:
            return joint
        return joint - np.logaddexp.reduce(joint, axis=1, keepdims=True)

    def _as_validated(self, X: Any) -> Any:
        """Return X in the form that an override of `_joint_log_likelihood` expects."""
        return X

    def _joint_log_likelihood(self, X: Any) -> Array:
        """Return the joint log-probabilities, for a subclass's override to call.

        BernoulliNB's X is already 0 or 1 here, as in scikit-learn.
        """
        threshold = self._compiled().threshold
        # The kernel binarises again, so scale the ones to lie above the threshold.
        X = X * (2 * threshold + 1) if threshold else X
        return scoring.answer(self._row_scorer(), X, WANT_JOINT, self.n_jobs)
