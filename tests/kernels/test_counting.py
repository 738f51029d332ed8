"""The quick ways in which a large batch is counted give what the plain ways do."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, same

import nbfast
from nbfast._table.batch import MOST_UNSAMPLED

pytestmark = pytest.mark.filterwarnings("ignore:Most cells")
seeds = st.integers(0, 2**32 - 1)


@given(
    seeds,
    st.sampled_from([33, 700, 4097, 9001]),
    st.sampled_from([8, 22, 33, 64, 150]),
    st.sampled_from([1, 2, 7, 17, 36]),
    st.sampled_from([1, 2, 10, 64]),
    st.sampled_from(["u1", "i1", "i2", "i8", "f4", "f8"]),
    st.sampled_from([1, 2, -1]),
)
def test_few_levels(simd_path, seed, n_rows, n_columns, levels, n_classes, dtype, step):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, levels, (n_rows, n_columns)).astype(dtype)[::step]
    X[:, 0] = levels - 1  # one level in every row would overflow a byte counter
    classes, y = np.unique(rng.integers(0, n_classes, len(X)), return_inverse=True)
    model = nbfast.CategoricalNB(min_categories=levels).fit(X, y)
    for column, found in zip(X.T.astype(np.intp), model.category_count_, strict=True):
        same(found.ravel(), np.bincount(y * levels + column, minlength=len(classes) * levels))


@pytest.mark.parametrize("odd", [np.nan, 0.5, -1, 200])
def test_a_late_cell_that_is_no_small_code(simd_path, odd):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, 8, (9000, 20)).astype(float), rng.integers(0, 3, 9000)
    X[8000, 5] = odd
    compared, one_by_one = (
        nbfast.NaiveBayes(kinds="categorical").fit(X.copy(order), y) for order in "CF"
    )
    same(compared.predict_joint_log_proba(X), one_by_one.predict_joint_log_proba(X))


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "i4", "u8", "i8", ">i8"])
@pytest.mark.parametrize("values", [(0, 1, 2), (1, 9, 127), (-1, 0, 1), (0, 5, 2**40 + 5)])
def test_integer_labels(dtype, values):
    y = np.random.default_rng(0).choice(np.array(values).astype(dtype), 150_000)[::-1]
    model = nbfast.MultinomialNB(n_jobs=2).fit(np.arange(len(y))[:, None], y)
    classes, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    same(model.classes_, classes)
    same(model.class_count_, sizes)
    same(model.feature_count_[:, 0], np.bincount(codes, np.arange(len(y))))


@given(seeds, st.sampled_from([1, 3, 4, 9, 200, 5000]), st.sampled_from([0.01, 1, 30, 200]))
def test_each_value_finds_its_interval(simd_path, seed, n_cuts, spread):
    """The cuts may crowd into one square of the grid, or span all of float64."""
    rng = np.random.default_rng(seed)
    cuts = np.unique(rng.choice([-1, 1], n_cuts) * np.exp(rng.uniform(-3, 3, n_cuts) * spread))
    around = [cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), [-1e308, 0, 1e308]]
    x = rng.choice(np.concatenate(around), 600)
    cells, y = cuts.searchsorted(x), rng.integers(0, 2, 600)
    model = nbfast.NaiveBayes(binning={0: cuts.tolist()}, priors="empirical").fit(x[:, None], y)
    counts = np.ones((len(cuts) + 1, 2))
    np.add.at(counts, (cells, y), 1)
    joint = np.log(counts / counts.sum(axis=0))[cells] + np.log(np.bincount(y) / 600)
    np.testing.assert_allclose(model.predict_joint_log_proba(x[:, None]), joint)
    one_by_one = [list(model.scorer().predict_proba_one([value]).values()) for value in x[:50]]
    same(one_by_one, model.predict_proba(x[:50, None]))


def test_a_large_batch_has_its_cuts_from_a_sample_and_its_counts_from_all_rows():
    n = MOST_UNSAMPLED + 1
    x, y = np.sort(np.random.default_rng(0).lognormal(size=n)), np.arange(n) % 2
    fits = [nbfast.NaiveBayes(binning="quantile", bins=10).fit(x[:, None], y) for _ in range(2)]
    cuts = fits[0].bin_edges_[0]
    same(fits[1].bin_edges_[0], cuts)
    np.testing.assert_allclose(x.searchsorted(cuts) / n, np.arange(1, 10) / 10, atol=0.001)
    given_cuts = nbfast.NaiveBayes(binning={0: cuts.tolist()}).fit(x[:, None], y)
    same(fits[0].predict_proba(x[::99, None]), given_cuts.predict_proba(x[::99, None]))
    uniform = nbfast.NaiveBayes(binning="uniform", bins=4).fit(x[:, None], y)
    np.testing.assert_allclose(uniform.bin_edges_[0], np.linspace(x[0], x[-1], 5)[1:-1])


def test_rare_values_that_a_sample_would_miss_are_counted_exactly():
    n = MOST_UNSAMPLED + 1
    x, y = np.zeros(n), np.arange(n) % 2
    x[np.arange(200) * 601] = np.arange(200) + 0.5
    whole, in_halves = nbfast.NaiveBayes().fit(x[:, None], y), nbfast.NaiveBayes()
    for half in (slice(n // 2), slice(n // 2, None)):
        in_halves.partial_fit(x[half, None], y[half])
    in_halves._state.schema.is_stream = False  # which is all that may tell the two apart
    assert whole.__getstate__()["model"] == in_halves.__getstate__()["model"]


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
@pytest.mark.parametrize("rows", [slice(None, None, 2), slice(70_000, 70_001)])
def test_a_sampled_column_is_checked_for_infinity(infinity, rows):
    X = np.random.default_rng(0).random((MOST_UNSAMPLED + 1, 18))
    X[rows, 17] = infinity
    with pytest.raises(ValueError, match=r"column 17 holds -?inf"):
        nbfast.NaiveBayes().fit(X, np.arange(len(X)) % 2)


@pytest.mark.parametrize("late", [0, 9, 10, 11, 300, 2**17])
@pytest.mark.parametrize("least", [None, 40])
def test_a_code_that_is_larger_than_those_of_the_first_rows(late, least):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, np.arange(1, 11), (70_000, 10)), rng.integers(0, 3, 70_000)
    X[-1, 2] = late
    guessed, scanned = (nbfast.CategoricalNB(min_categories=least).fit(x, y) for x in (X, X * 1.0))
    assert guessed.__getstate__()["model"] == scanned.__getstate__()["model"]
    X[-2, 3] = -1
    with pytest.raises(ValueError, match="Negative values"):
        guessed.fit(X, y)


@pytest.mark.parametrize("layout", ["plain", "weights", "float32 and int64"])
def test_a_wide_sparse_matrix_is_summed_class_by_class(simd_path, layout):
    """One row is longer than a chunk, some are empty, and one class has only those."""
    sparse = pytest.importorskip("scipy.sparse")
    rng = np.random.default_rng(0)
    lengths = np.append([5000, 0, 0], rng.integers(0, 300, 3000))
    starts = np.append(0, lengths.cumsum())
    columns = (30_000 ** rng.random(starts[-1])).astype(np.int32)  # unsorted, with duplicates
    X = sparse.csr_array((rng.random(starts[-1]), columns, starts), (len(lengths), 30_000))
    if layout == "float32 and int64":
        X.data, X.indices, X.indptr = X.data.astype("f4"), columns.astype("i8"), starts.astype("i8")
    y = np.append([0, 10, 10], rng.integers(0, 10, 3000))
    w = rng.random(len(y)) if layout == "weights" else None
    member = (y[:, None] == np.arange(11)) * (np.ones(len(y)) if w is None else w)[:, None]
    models = [nbfast.MultinomialNB(n_jobs=n_jobs).fit(X, y, w) for n_jobs in (1, 3)]
    close(models[0].feature_count_, member.T @ X)
    same(models[0].feature_count_, models[1].feature_count_)
    for part, value, fault in (("data", -1e6, "Negative"), ("indices", 30_000, "malformed")):
        bad = X.copy()
        getattr(bad, part)[-1] = value
        with pytest.raises(ValueError, match=fault):
            models[1].fit(bad, y, w)


def test_threads_with_counts_of_their_own_give_the_same_model():
    """The counts are too large for the copies that one thread makes."""
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 250, (1_200_000, 10), np.uint8), rng.integers(0, 200, 1_200_000)
    one, many = (nbfast.CategoricalNB(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    same(one.category_count_, many.category_count_)
    same(one.category_count_[9].ravel(), np.bincount(y * 250 + X[:, 9]))
