"""`predict` makes a first pass in low precision, and must give the float64 joint's argmax."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import COUNT_MODELS, same

import nbfast
from nbfast._kernels.score.first_pass import settle_rows

pytestmark = pytest.mark.filterwarnings("ignore")
seeds = st.integers(0, 2**32 - 1)
class_counts = st.sampled_from([6, 8, 10, 16, 18, 34, 70])
column_counts = st.sampled_from([1, 3, 8, 22, 65, 131, 2100])
# How far apart the two classes of a pair are: an exact tie, near ties, and no tie.
nudges = st.sampled_from([0, 1e-15, 1e-9, 1e-7, 1e-5, 1e-3, 1])


def costs_of(model, queries, sparse=False):
    """Make the tables now, however few cells have been scored."""
    model._compiled().cells_scored = 10**12
    model.predict(queries)
    return model._compiled().costs[sparse]


def wrong_labels(model, queries):
    joint = model.predict_joint_log_proba(queries)
    possible = np.isfinite(joint).any(axis=1)
    return np.count_nonzero((model.predict(queries) != joint.argmax(axis=1))[possible])


def twins(rng, n_classes, nudge, rows):
    """Classes 2k and 2k + 1 get the same rows, `rows[k]`, with nearly the same weights."""
    X = np.concatenate(rows[: n_classes // 2].repeat(2, axis=0))
    y = np.arange(n_classes).repeat(rows.shape[1])
    return X, y, 1 + nudge * rng.random(len(y))


def look_up_problem(seed, n_classes, n_columns, nudge, alpha=1):
    rng = np.random.default_rng(seed)
    X, y, w = twins(rng, n_classes, nudge, rng.integers(0, 4, (n_classes, 6, n_columns)))
    queries = np.concatenate([X[rng.integers(0, len(X), 90)], rng.integers(0, 5, (93, n_columns))])
    return nbfast.NaiveBayes(kinds="categorical", alpha=alpha).fit(X, y, w), queries


def linear_problem(seed, n_classes, n_columns, nudge, cls=nbfast.MultinomialNB):
    rng = np.random.default_rng(seed)
    X, y, w = twins(rng, n_classes, nudge, rng.integers(0, 3, (n_classes, 6, n_columns)))
    return cls().fit(X, y, w), rng.integers(0, 3, (183, n_columns)) * rng.random((183, n_columns))


def gaussian_problem(seed, n_classes, n_columns, nudge, scale=1, offset=0):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_classes, 6, n_columns)) * rng.lognormal(0, 1, (n_classes, 1, 1))
    rows += offset * rng.normal(size=(n_classes, 1, n_columns))
    X, y, w = twins(rng, n_classes, nudge, rows * scale)
    queries = X[rng.integers(0, len(X), 183)] + scale * rng.normal(size=(183, n_columns))
    return nbfast.GaussianNB().fit(X, y, w), queries


@given(seeds, class_counts, column_counts, nudges, st.sampled_from([0, 1e-300, 1e-9, 1, 1e9]))
def test_look_ups(simd_path, seed, n_classes, n_columns, nudge, alpha):
    """An alpha of 0 gives -inf entries, and so sums that saturate."""
    model, queries = look_up_problem(seed, n_classes, n_columns, nudge, alpha)
    assert costs_of(model, queries).usable
    assert not wrong_labels(model, queries)
    assert not wrong_labels(model, np.asfortranarray(queries.astype(np.uint8)))


@given(
    *(seeds, class_counts, column_counts, nudges, st.sampled_from(COUNT_MODELS)),
    st.sampled_from([1e-300, 1e-42, 1e-6, 1, 1e6, 1e37, 1e200]),
)
def test_linear_tables(simd_path, seed, n_classes, n_columns, nudge, cls, scale):
    sparse = pytest.importorskip("scipy.sparse")
    model, queries = linear_problem(seed, n_classes, n_columns, nudge, cls)
    for X in (queries * scale, sparse.csr_array(queries * scale)):
        assert costs_of(model, X, sparse.issparse(X)).usable
        assert not wrong_labels(model, X)


@given(
    *(seeds, class_counts, column_counts, nudges),
    *(st.sampled_from([1e-40, 1e-9, 1, 1e12, 1e60]), st.sampled_from([0, 3, 1e4, 1e9])),
)
def test_gaussians(simd_path, seed, n_classes, n_columns, nudge, scale, offset):
    model, queries = gaussian_problem(seed, n_classes, n_columns, nudge, scale, offset)
    assert costs_of(model, queries).usable or scale != 1
    assert not wrong_labels(model, queries)
    assert not wrong_labels(model, queries * 1e25)


@given(seeds, class_counts, nudges)
def test_gaussians_beside_look_ups_with_gaps(simd_path, seed, n_classes, nudge):
    rng = np.random.default_rng(seed)
    X, y, w = twins(rng, n_classes, nudge, rng.integers(0, 9, (n_classes, 9, 5)) / 2)
    model = nbfast.NaiveBayes(kinds={0: "gaussian", 3: "gaussian", 4: "categorical"}).fit(X, y, w)
    queries = np.where(rng.random((200, 5)) < 0.02, np.nan, rng.integers(0, 10, (200, 5)) / 2)
    assert costs_of(model, queries).usable
    assert not wrong_labels(model, queries)


PROBLEMS = {"look-up": look_up_problem, "linear": linear_problem, "Gaussian": gaussian_problem}


@pytest.mark.parametrize(
    ("form", "nudge"), [("look-up", 1e-3), ("linear", 3e-7), ("Gaussian", 3e-7), ("sparse", 1e-2)]
)
def test_a_bound_that_is_too_tight_changes_labels(simd_path, form, nudge):
    model, queries = PROBLEMS.get(form, linear_problem)(0, 10, 131, nudge)
    if form == "sparse":  # a column that most classes lack makes the table's unit coarse
        X = np.column_stack([model.feature_count_, np.eye(10, 1)])
        model = nbfast.MultinomialNB(alpha=1e-200).fit(X, np.arange(10))
        queries = np.column_stack([queries, np.zeros(len(queries))])
        queries = pytest.importorskip("scipy.sparse").csr_array(queries)
    costs = costs_of(model, queries, form == "sparse")
    assert not wrong_labels(model, queries)
    costs.relative = costs.error = costs.dropped = 0
    assert wrong_labels(model, queries)


@pytest.mark.parametrize("form", PROBLEMS)
def test_it_settles_clear_rows_and_gives_up_on_ties(simd_path, form):
    done = {}
    for nudge in (0, 1):
        model, queries = PROBLEMS[form](0, 10, 22, nudge)
        queries = np.tile(queries, (8, 1))
        best = np.empty(len(queries), np.intp)
        done[nudge] = settle_rows(queries, costs_of(model, queries), best)[0]
    assert done[1] == len(queries) and done[0] < 100


def test_a_small_batch_after_an_update_makes_no_tables():
    model, queries = look_up_problem(0, 10, 131, 1)
    model.predict(np.tile(queries, (20, 1)))
    assert model._compiled().costs
    model.partial_fit(queries[:2], [0, 1]).predict(queries)
    assert not model._compiled().costs


@pytest.mark.parametrize("cls", [*COUNT_MODELS, nbfast.GaussianNB])
def test_bad_cells_are_refused_as_without_it(cls):
    model, queries = linear_problem(0, 10, 22, 1, cls)
    costs_of(model, queries)
    takes_negatives = cls in (nbfast.BernoulliNB, nbfast.GaussianNB)
    for bad in [np.nan, np.inf] + [-1e-300] * (not takes_negatives):
        queries[100, 7] = bad
        with pytest.raises(ValueError, match="column 7 holds"):
            model.predict(queries)


def test_threads_and_labels_of_any_type():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 5, (70_000, 64), np.uint8), rng.choice(list("abcdefg"), 70_000)
    model = nbfast.CategoricalNB(n_jobs=2).fit(X, y)
    same(model.predict(X), model.classes_[model.predict_joint_log_proba(X).argmax(axis=1)])
    assert model._compiled().costs[False].usable
