"""What several test files share."""

import contextlib
import re
import subprocess
import sys

import numpy as np
import pytest

import nbfast
from nbfast._joint.weights import leave_one_out
from nbfast._support.typing import sorted_keys
from nbfast._table.batch import Batch
from nbfast._table.counted_rows import CountedRows
from nbfast.core._batch_counting import Targets

COUNT_MODELS = [nbfast.MultinomialNB, nbfast.ComplementNB, nbfast.BernoulliNB]
STAND_INS = [nbfast.CategoricalNB, nbfast.GaussianNB, *COUNT_MODELS]
MODELS = [nbfast.NaiveBayes, *STAND_INS]
METHODS = ["predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"]

T = [["p", "s"], ["p", "s"], ["q", "t"], ["q", "t"], ["q", "s"]], list("AAABB")
M = [[2, 1, 0], [0, 1, 1]], ["A", "B"]


def empirical(**params):
    return nbfast.NaiveBayes(**{"priors": "empirical", "smoothing": "laplace", **params})


def small(n_rows=60, n_columns=4, n_classes=3, seed=0):
    """Whole numbers, which every model takes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    return rng.integers(0, 4, (n_rows, n_columns)) + (y[:, None] == np.arange(n_columns)), y


def written(day, layout):
    """Return a date in a layout, field by field, since Windows' `strftime` refuses Chinese."""
    return re.sub("%.", lambda field: day.strftime(field[0]), layout)


def close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected)


@contextlib.contextmanager
def refused(model, match, error=ValueError):
    """The block raises, and the model is as it was, to the byte."""
    before = model.__getstate__()["model"]
    with pytest.raises(error, match=match):
        yield
    assert model.__getstate__()["model"] == before


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def held_out(model, X, y, weights=None):
    """Rows that a NaiveBayes has learnt, each with what leaving it out takes; and its context."""
    state = model._state
    targets = Targets(np.asarray(y, np.int32), weights, len(state.classes), 1)
    table = model._compiled().format.match(X, "")[0]
    batch = Batch(table, state.schema, state.settings, "", targets, state.terms)
    counted = CountedRows(batch, targets.row_weights(), state.context())
    return counted.held_out(np.arange(len(y))), counted.context


def left_out(model, X, y, weights=None):
    """Their leave-one-out log-likelihoods, by term, class and row."""
    rows = held_out(model, X, y, weights)
    return np.array([leave_one_out(key, *rows) for key in sorted_keys(model._state.terms)])
