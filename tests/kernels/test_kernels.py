"""The tuned loops against the oracle, on every SIMD path, at awkward sizes."""

import os
import re

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import METHODS, MODELS, close, empirical, python, same

import nbfast
from nbfast.core._kernels import simd

pytestmark = pytest.mark.filterwarnings("ignore:Most cells")
DTYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


@st.composite
def problems(draw, dtypes=DTYPES):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n_rows = draw(st.sampled_from([1, 2, 5, 7, 49, 257, 530]))
    n_columns = draw(st.sampled_from([1, 3, 7, 8, 9, 22, 33, 131]))
    n_classes = draw(st.sampled_from([1, 2, 3, 5, 10, 13, 17, 37, 64]))
    dtype, order = draw(st.sampled_from(dtypes)), draw(st.sampled_from("CF"))
    spacing = draw(st.sampled_from([1, 3]))
    X, queries = (
        (rng.integers(0, levels, (n_rows, n_columns)) * spacing).astype(dtype, order=order)
        for levels in (4, 6)
    )
    # So large that they are counts, and not shares.
    weights = rng.random(n_rows) + 0.1 + (n_rows < 10 * n_classes) if draw(st.booleans()) else None
    return X, rng.integers(0, n_classes, n_rows), weights, queries


def agrees(model, queries, joint, tolerance=1e-9):
    found = model.predict_joint_log_proba(queries)
    close(found, joint, tolerance)
    possible = np.isfinite(joint).any(axis=1)
    same(model.predict(queries)[possible], model.classes_[found.argmax(axis=1)][possible])
    close(model.predict_proba(queries)[possible], oracle.posterior(found[possible]), 1e-14)
    close(np.exp(model.predict_log_proba(queries)), model.predict_proba(queries), 1e-14)


def with_gaps(X):
    return np.where(np.random.default_rng(X.size).random(X.shape) < 0.2, np.nan, X).astype(X.dtype)


@given(problems(), st.sampled_from([0, 0.5, 1]))
def test_categorical(simd_path, problem, alpha):
    X, y, w, queries = problem
    model = nbfast.NaiveBayes(alpha=alpha, kinds="categorical").fit(X, y, w)
    agrees(model, queries, oracle.categorical(X, y, w, queries, alpha, alpha))


@given(problems(["f4", "f8"]), st.sampled_from([1, 0.25, -1, 1e6, 1e10]))
def test_categorical_with_gaps_and_any_values(simd_path, problem, scale):
    X, y, w, queries = problem
    X, queries = with_gaps(X * scale), with_gaps(queries * scale)
    model = empirical(kinds="categorical", missing="skip").fit(X, y, w)
    agrees(model, queries, oracle.categorical(X, y, w, queries, 1, 0))


@given(problems(), st.sampled_from([1, 0.5]))
def test_binned(simd_path, problem, scale):
    X, y, w, queries = problem
    queries = queries if scale == 1 else queries * scale
    model = empirical(missing="skip").fit(X, y, w)
    values = [np.unique(column).astype(float) for column in X.T]
    nearest = [
        v[np.abs(q[:, None] - v).argmin(axis=1)] for q, v in zip(queries.T, values, strict=True)
    ]
    agrees(model, queries, oracle.categorical(X, y, w, np.transpose(nearest), 1, 0))


@given(problems(), st.sampled_from([0, 0.5]), st.booleans())
def test_linear(simd_path, problem, alpha, binary):
    X, y, w, queries = problem
    model = (nbfast.BernoulliNB if binary else nbfast.MultinomialNB)(alpha=alpha).fit(X, y, w)
    formula = oracle.bernoulli if binary else oracle.multinomial
    agrees(model, queries, formula(X.astype(float), y, w, queries.astype(float), alpha))


@given(problems(), st.sampled_from([0, 0.5]), st.sampled_from(["csr", "csc", "coo"]))
def test_sparse(simd_path, problem, alpha, layout):
    sparse = pytest.importorskip("scipy.sparse")
    X, y, w, queries = problem
    model = nbfast.MultinomialNB(alpha=alpha).fit(sparse.coo_array(X).asformat(layout), y, w)
    joint = oracle.multinomial(X.astype(float), y, w, queries.astype(float), alpha)
    agrees(model, sparse.coo_array(queries).asformat(layout), joint)


@given(problems(), st.booleans())
def test_gaussian(simd_path, problem, gaps):
    X, y, w, queries = problem
    if gaps and X.dtype.kind == "f":
        X, queries = with_gaps(X), with_gaps(queries)
    model = empirical(kinds="gaussian").fit(X, y, w)
    joint = oracle.gaussian(X.astype(float), y, w, queries.astype(float))
    close(model.predict_joint_log_proba(queries), joint, 1e-6)


def test_probabilities_are_accurate_down_to_the_smallest_double(simd_path):
    model = nbfast.MultinomialNB().fit([[3, 0], [0, 3], [1, 1]], [0, 1, 2])
    X = np.column_stack([np.linspace(0, 600, 5001), np.zeros(5001)])
    expected = oracle.posterior(model.predict_joint_log_proba(X))
    np.testing.assert_allclose(model.predict_proba(X), expected, rtol=2e-15, atol=1e-323)
    assert expected.min() == 0


@pytest.mark.parametrize("n_classes", [2, 11])
@pytest.mark.parametrize("cls", MODELS)
def test_the_same_bits_on_every_path_with_any_threads(cls, n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 9, (70_000, 67)).astype(np.uint8), rng.integers(0, n_classes, 70_000)
    w, results, before = rng.random(len(y)), [], simd.current()
    try:
        for path, n_jobs in [(path, n) for path in simd.available() for n in (1, 3)]:
            simd.select(path)
            model = cls(n_jobs=n_jobs).fit(X, y, w)
            results.append([getattr(model, method)(X) for method in METHODS])
            same(model.predict_proba(X[-1:]), results[-1][1][-1:])
    finally:
        simd.select(before)
    for result in results[1:]:
        assert all(map(np.array_equal, result, results[0]))


def test_the_environment_forces_a_path():
    code = "import nbfast; nbfast.show_config()"
    printed = python("-c", code, env={**os.environ, "NBFAST_SIMD": "baseline"})
    assert re.search(r"SIMD path: baseline \((sse2|neon|scalar)\)", printed)
    with pytest.raises(ValueError, match="choose from"):
        simd.select("avx9")


def test_csc_has_the_same_bits_whether_or_not_it_is_converted():
    sparse = pytest.importorskip("scipy.sparse")
    rng = np.random.default_rng(0)
    X = rng.random((600, 9)) * (rng.random((600, 9)) < 0.3)
    for n_classes in (3, 20):
        model = nbfast.MultinomialNB().fit(X, np.arange(600) % n_classes)
        same(model.predict_proba(sparse.csc_array(X)), model.predict_proba(X))
