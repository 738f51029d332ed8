"""The methods by which a model scores batches and single rows. `Model` takes them in."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._input import advice
from .._input.labels import Classes, check_same_order, read_labels, read_weights
from .._kernels.common import WANT_CLASS, WANT_JOINT, WANT_LOG_PROBA, WANT_PROBA
from .._scoring import batch
from .._scoring.scorer import Scorer
from .._scoring.stream import probabilities_uncompiled, score_uncompiled
from .._settings import arguments_of
from .._settings.checks import flag
from .._support.typing import Array, Floats

if TYPE_CHECKING:
    from .base import Model


def predict(self: "Model", X: Any) -> Array:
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


def predict_proba(self: "Model", X: Any) -> Floats:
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


def predict_log_proba(self: "Model", X: Any) -> Floats:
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


def predict_joint_log_proba(self: "Model", X: Any) -> Floats:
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


def score(self: "Model", X: Any, y: Any, sample_weight: Any = None) -> float:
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
    if self._row_term is None:
        check_same_order(X, y, "y")
        check_same_order(X, sample_weight, "sample_weight")
    truth, guess = (read_labels(x, len(predicted), type(self).__name__) for x in (y, predicted))
    both = Classes(truth.found + guess.found)
    advice.about_true_labels(truth.found, guess.found)
    right = both.lanes_of(truth.found)[truth.codes] == both.lanes_of(guess.found)[guess.codes]
    weights = read_weights(sample_weight, len(right))
    shares = None if weights is None else weights / weights.max()
    return float(np.average(right, weights=shares))


def predict_one(self: "Model", row: Any) -> Any:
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
    scorer = None if self._state is None else self._state.scorer
    if scorer is not None:
        return scorer.predict_one(row)
    with self._lock():
        label = score_uncompiled(self._fitted(), row, WANT_CLASS, type(self).__name__)
    return self._row_scorer().predict_one(row) if label is None else label


def predict_proba_one(self: "Model", row: Any, top: int | None = None) -> dict[Any, float]:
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
    scorer = None if self._state is None else self._state.scorer
    if scorer is not None:
        return scorer.predict_proba_one(row, top)
    with self._lock():
        shares = probabilities_uncompiled(self._fitted(), row, top, type(self).__name__)
    return shares or self._row_scorer().predict_proba_one(row, top)


def scorer(self: "Model", strict: bool = False) -> Scorer:
    """Return a scorer of single rows, which later training does not change.

    Parameters
    ----------
    strict : bool, default=False
        Refuse a dict with a key that is none of the model's columns. Otherwise it is
        only refused if it also lacks a column that training always had.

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
        state = self._snapshot()
        twin = self._builtin(**arguments_of(state.settings))
        twin._state = state
        compiled = self._row_scorer()._compiled
        return Scorer(compiled, batch.score_declined, twin, flag("strict", strict))
