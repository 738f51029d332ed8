"""What several test files share."""

import contextlib
import subprocess
import sys

import numpy as np
import pytest

import nbfast

COUNT_MODELS = [nbfast.MultinomialNB, nbfast.ComplementNB, nbfast.BernoulliNB]
STAND_INS = [nbfast.CategoricalNB, nbfast.GaussianNB, *COUNT_MODELS]
MODELS = [nbfast.NaiveBayes, *STAND_INS]
METHODS = ["predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"]

T = [["p", "s"], ["p", "s"], ["q", "t"], ["q", "t"], ["q", "s"]], list("AAABB")
M = [[2, 1, 0], [0, 1, 1]], ["A", "B"]


def empirical(**params):
    return nbfast.NaiveBayes(priors="empirical", **params)


def small(n_rows=60, n_columns=4, n_classes=3, seed=0):
    """Whole numbers, which every model takes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    return rng.integers(0, 4, (n_rows, n_columns)) + (y[:, None] == np.arange(n_columns)), y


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
