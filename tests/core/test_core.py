"""The core against the oracle. It imports nothing else of nbfast, so it also tests a vendored core.

NBFAST_CORE names the package to test.
"""

import importlib
import os

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

core = importlib.import_module(os.environ.get("NBFAST_CORE", "nbfast.core"))
simd = importlib.import_module(f"{core.__name__}._kernels.simd")
SHAPES = pytest.mark.parametrize(
    ("n_rows", "n_features", "n_classes"), [(40, 1, 1), (300, 7, 2), (900, 70, 13), (9000, 12, 3)]
)
FORMS = {
    "uint8": lambda X: X.astype(np.uint8),
    "Fortran": lambda X: np.asfortranarray(X, np.float32),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "swapped": lambda X: X.astype(">i2"),
    "half": lambda X: X.astype(np.float16),
    "lists": lambda X: X.tolist(),
}
WEIGHTED = pytest.mark.parametrize("is_weighted", [False, True])


@pytest.fixture(params=simd.available())
def each_simd_path(request):
    before = simd.current()
    simd.select(request.param)
    yield
    simd.select(before)


def levels(n_rows, n_features, n_classes, is_weighted=False):
    """Return levels from 0 to 4 that depend on the class, the classes, and the weights."""
    rng = np.random.default_rng(n_rows)
    y = np.arange(n_rows) % n_classes
    X = rng.binomial(4, rng.uniform(0.2, 0.8, (n_classes, n_features))[y])
    X[:5] = np.arange(5)[:, None]
    return X, y, rng.uniform(0.1, 3, n_rows) if is_weighted else None


def with_gaps(X):
    is_missing = np.random.default_rng(1).random(X.shape) < 0.1
    is_missing[:5] = False
    return np.where(is_missing, np.nan, X)


def log_prior(y, weights):
    return core.log_maximum_likelihood(core.count_classes(y, y.max() + 1, sample_weight=weights))


def assert_agrees(model, X, joint):
    assert_allclose(model.predict_joint_log_proba(X), joint, rtol=1e-9)
    assert_allclose(model.predict_proba(X, n_jobs=2), oracle.posterior(joint), atol=1e-9)
    assert_array_equal(model.predict(X), model.predict_joint_log_proba(X).argmax(axis=1))


@SHAPES
@WEIGHTED
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_levels(each_simd_path, n_rows, n_features, n_classes, is_weighted, alpha):
    X, y, weights = levels(n_rows, n_features, n_classes, is_weighted)
    for rows in (X, with_gaps(X)):
        counts = core.count_levels(rows, y, n_classes, 5, sample_weight=weights, n_jobs=2)
        tables = [core.log_laplace(table, alpha) for table in counts]
        model = core.CategoricalModel(log_prior(y, weights), tables)
        assert_agrees(model, rows, oracle.categorical(rows, y, weights, rows, alpha, 0))


@SHAPES
@WEIGHTED
@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("layout", ["dense", "csr"])
def test_sums(each_simd_path, n_rows, n_features, n_classes, is_weighted, alpha, layout):
    X, y, weights = levels(n_rows, n_features, n_classes, is_weighted)
    X[y == 0, 0] = 0 if n_features > 1 else 1
    rows = X
    if layout != "dense":
        rows = pytest.importorskip("scipy.sparse").csr_array(X)
    sums = core.sum_features(rows, y, n_classes, sample_weight=weights)
    model = core.MultinomialModel(log_prior(y, weights), core.log_laplace(sums, alpha))
    assert_agrees(model, rows, oracle.multinomial(X, y, weights, X, alpha))


@SHAPES
@WEIGHTED
def test_moments(each_simd_path, n_rows, n_features, n_classes, is_weighted):
    X, y, weights = levels(n_rows, n_features, n_classes, is_weighted)
    X = with_gaps(X + 1000.5)
    counts, means, variances = core.compute_moments(X, y, n_classes, sample_weight=weights)
    assert_allclose(counts.T, oracle.membership(y, weights) @ ~np.isnan(X))
    _, overall, pooled = core.compute_moments(X, 0 * y, 1, sample_weight=weights)
    means, variances = np.where(counts, means, overall), np.where(counts, variances, pooled)
    model = core.GaussianModel(log_prior(y, weights), means, variances + 1e-9 * pooled)
    assert_agrees(model, X, oracle.gaussian(X, y, weights, X))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_dtype_and_layout_gives_the_same(form):
    X, y, _ = levels(300, 7, 3)
    cuts = [[0.5, 2]] * 7
    assert_array_equal(core.quantise(form(X), cuts), core.quantise(X, cuts))
    assert_array_equal(core.count_levels(form(X), y, 3, 5), core.count_levels(X, y, 3, 5))
    assert_array_equal(core.sum_features(form(X), y, 3), core.sum_features(X, y, 3))
    assert_array_equal(core.compute_moments(form(X), y, 3), core.compute_moments(X, y, 3))
    for model in (CATEGORICAL, MULTINOMIAL, GAUSSIAN):
        assert_array_equal(
            model.predict_proba(form(X[:, :2] % 2)), model.predict_proba(X[:, :2] % 2)
        )


def test_quantising_is_a_search_of_the_cuts(each_simd_path):
    rng = np.random.default_rng(0)
    cuts = [np.unique(rng.standard_cauchy(n).round(1)) for n in (0, 1, 5, 40, 3000)]
    X = rng.standard_cauchy((20_000, 5)).round(1)
    X[:2] = [[-np.inf], [np.inf]]
    expected = np.column_stack([np.searchsorted(*pair) for pair in zip(cuts, X.T, strict=True)])
    assert_array_equal(core.quantise(X, cuts), expected)
    gaps = np.isnan(with_gaps(X))
    for rows in (with_gaps(X), np.ma.array(X, mask=gaps)):
        assert_array_equal(core.quantise(rows, cuts), np.where(gaps, np.nan, expected))


def test_features_may_have_their_own_numbers_of_levels():
    first, second = core.count_levels([[0, 2], [0, np.nan]], [0, 1], 3, [1, 3])
    assert first.tolist() == [[1, 1, 0]]
    assert second.tolist() == [[0, 0, 0], [0, 0, 0], [1, 0, 0]]


def test_a_list_of_masked_rows_keeps_its_masks():
    rows = list(np.ma.array([[1], [999]], mask=[[0], [1]]))
    assert core.compute_moments(rows, [0, 0], 1)[1].tolist() == [[1]]
    assert_array_equal(core.quantise(rows, [[5]]), [[0], [np.nan]])


def test_good_turing_goes_by_class():
    counts = np.random.default_rng(0).zipf(2, (200, 3)) - 1
    logs = core.log_good_turing(counts)
    assert_allclose(np.exp(logs).sum(axis=0), 1)
    assert_array_equal(logs[:, 1], core.log_good_turing(counts[:, 1]))


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1, 1e30, 1e140])
def test_a_large_batch_has_the_exact_classes_at_any_scale(each_simd_path, scale):
    """The tables differ so little between the classes that the first pass meets near ties."""
    X, _, _ = levels(30_000, 12, 3)
    tables = -scale * (1 + 1e-7 * np.random.default_rng(0).random((12, 5, 3)))
    prior = np.zeros(3)
    models = [core.CategoricalModel(prior, tables), core.MultinomialModel(prior, tables[:, 0])]
    for model in [*models, core.GaussianModel(prior, tables[:, 0], np.ones((12, 3)))]:
        assert_array_equal(
            model.predict(X), np.concatenate([model.predict(part) for part in np.split(X, 600)])
        )


def test_a_model_keeps_no_array_of_its_callers():
    prior, table = np.log([0.5, 0.5]), np.log([[0.9, 0.2], [0.1, 0.8]])
    models = [
        core.CategoricalModel(prior, [table, table]),
        core.MultinomialModel(prior, table),
        core.GaussianModel(prior, table, -table),
    ]
    before = [model.predict_proba([[0, 1]]) for model in models]
    prior[:] = table[:] = 0
    assert_array_equal([model.predict_proba([[0, 1]]) for model in models], before)


PRIOR = np.log([0.4, 0.6])
TABLE = np.log([[0.9, 0.2], [0.1, 0.8]])
CATEGORICAL = core.CategoricalModel(PRIOR, [TABLE, TABLE])
MULTINOMIAL = core.MultinomialModel(PRIOR, TABLE)
GAUSSIAN = core.GaussianModel(PRIOR, TABLE, -TABLE)
ROWS = [[0, 1], [1, 1]]
REFUSED = {
    "X has shape": lambda: core.sum_features([0, 1], [0, 1], 2),
    "X is empty": lambda: GAUSSIAN.predict(np.empty((0, 2))),
    "X has dtype <U1": lambda: core.quantise([["1"]], [[0]]),
    "X has dtype complex": lambda: MULTINOMIAL.predict([[1j, 0]]),
    "X has 3 features": lambda: CATEGORICAL.predict([[0, 0, 0]]),
    r"X\[1, 0\] is -1": lambda: core.count_levels([[0], [-1]], [0, 1], 2, 2),
    r"X\[0, 1\] is 0.5": lambda: CATEGORICAL.predict([[0, 0.5]]),
    r"X\[0, 0\] is inf": lambda: core.compute_moments([[np.inf]], [0], 1),
    r"X\[0, 1\] is nan": lambda: MULTINOMIAL.predict([[0, np.nan]]),
    "feature 1 holds 2, but": lambda: CATEGORICAL.predict([[0, 2]]),
    "feature 0 holds 4294967296": lambda: core.count_levels([[2**32]], [0], 1, 2),
    "overflows": lambda: GAUSSIAN.predict([[1e300, 0]]),
    "sums of X overflow": lambda: core.sum_features([[1e308], [1e308]], [0, 0], 1),
    "squares of X overflow": lambda: core.compute_moments([[1e200], [0]], [0, 0], 1),
    "y holds 2": lambda: core.count_classes([0, 2], 2),
    "y holds -1": lambda: core.sum_features(ROWS, [0, -1], 2),
    "y holds 4294967296": lambda: core.count_classes([2**32], 2),
    "y has dtype float": lambda: core.count_classes([0.5], 2),
    "y has masked": lambda: core.count_classes(np.ma.array([0, 1], mask=[0, 1]), 2),
    "but y has 1": lambda: core.compute_moments(ROWS, [0], 2),
    "sample_weight holds -1": lambda: core.count_classes([0], 1, sample_weight=[-1]),
    "a weight for each": lambda: core.count_classes([0], 1, sample_weight=[1, 1]),
    "n_levels must": lambda: core.count_levels(ROWS, [0, 1], 2, [2, 2, 2]),
    "levels and 2 classes would need": lambda: core.count_levels(ROWS, [0, 1], 2, 2**62),
    "n_classes must": lambda: core.count_classes([0], 2**40),
    "n_jobs is 0": lambda: GAUSSIAN.predict(ROWS, n_jobs=0),
    "cuts for each": lambda: core.quantise(ROWS, [[0]]),
    "does not rise": lambda: core.quantise([[0]], [[1, 1]]),
    r"cuts\[0\] holds nan": lambda: core.quantise([[0]], [[np.nan]]),
    "counts holds -1": lambda: core.log_maximum_likelihood([1, -1]),
    "alpha holds nan": lambda: core.log_laplace([1], np.nan),
    "whole counts": lambda: core.log_good_turing([1.5]),
    "every class impossible": lambda: core.MultinomialModel([-np.inf] * 2, TABLE),
    "log_likelihoods holds nan": lambda: core.MultinomialModel(PRIOR, TABLE * np.nan),
    "for 3 classes": lambda: core.CategoricalModel([0, 0, 0], [TABLE]),
    "give a table for each": lambda: core.CategoricalModel(PRIOR, []),
    "variances holds 0": lambda: core.GaussianModel(PRIOR, TABLE, 0 * TABLE + 0.0),
    "logs of probabilities": lambda: core.CategoricalModel(PRIOR, [[[9, 1], [1, 9]]]),
    "log_prior holds 0.9": lambda: core.GaussianModel([0.9, 0.1], TABLE, -TABLE),
    "underflows": lambda: core.compute_moments([[1], [3]], [0, 0], 1, sample_weight=[1e-308] * 2),
    "means holds nan": lambda: core.GaussianModel(
        PRIOR, *core.compute_moments(ROWS, [0, 0], 2)[1:]
    ),
    "counts holds nan": lambda: core.log_laplace(np.ma.array([1, 2], mask=[0, 1])),
    "differ in shape": lambda: core.GaussianModel(PRIOR, TABLE, [[1, 1]]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_argument_is_refused(message):
    with pytest.raises((ValueError, TypeError), match=message):
        REFUSED[message]()


@pytest.mark.parametrize(
    ("part", "value"), [("indices", 2), ("indices", -1), ("indptr", 9), ("data", -1)]
)
def test_a_bad_sparse_matrix_is_refused(part, value):
    X = pytest.importorskip("scipy.sparse").csr_array(ROWS)
    with pytest.raises(ValueError, match="tocsr"):
        MULTINOMIAL.predict(X.tocsc())
    getattr(X, part)[1] = value
    for call in (MULTINOMIAL.predict, lambda X: core.sum_features(X, [0, 1], 2)):
        with pytest.raises(ValueError, match=r"malformed|is -1"):
            call(X)
    with pytest.raises(TypeError, match="dense array"):
        GAUSSIAN.predict(X)
