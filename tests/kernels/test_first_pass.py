"""`predict` makes a first pass in low precision, and must give the float64 joint's argmax."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import COUNT_MODELS, same

import nbfast
from nbfast.core._kernels.score.first_pass import settle_rows

pytestmark = pytest.mark.filterwarnings("ignore")
seeds = st.integers(0, 2**32 - 1)
class_counts = st.sampled_from([2, 4, 6, 8, 10, 16, 18, 34, 70])
column_counts = st.sampled_from([1, 3, 8, 22, 65, 131, 2100])
# How far apart the two classes of a pair are: an exact tie, near ties, and no tie.
nudges = st.sampled_from([0, 1e-15, 1e-9, 1e-7, 1e-5, 1e-3, 1])


@pytest.fixture(autouse=True)
def for_small_batches_too(monkeypatch):
    monkeypatch.setattr("nbfast.core._batch_scoring._FIRST_PASS_WORK", 0)


def costs_of(model, queries, sparse=False):
    """Make the tables now, however few cells have been scored."""
    model._compiled().batch_scorer.cells_scored = 10**12
    model.predict(queries)
    return model._compiled().batch_scorer.costs[sparse]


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
    assert costs_of(model, queries).usable or n_classes <= 4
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
        assert costs_of(model, X, sparse.issparse(X)).usable or n_classes == 4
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


def in_layout(X, layout):
    if layout == "columns":  # each with its own dtype, so that they stay apart
        return np.rec.fromarrays([*X.T[:-1], X[:, -1].astype(float)], names=NAMES[: X.shape[1]])
    if layout == "strided":
        return np.repeat(X, 2, axis=1)[::-1, ::2]
    return np.hstack([X, X])[:, : X.shape[1]] if layout == "narrowed" else X.copy(layout)


NAMES = [f"x{j}" for j in range(140)]
layouts = st.sampled_from(["C", "F", "strided", "narrowed", "columns"])
row_counts = st.sampled_from([64, 65, 127, 128, 255, 256, 257, 319, 320, 577])


def every_row_is_decided_by_the_first_pass(model, X):
    """Its labels, with no row scored again: so a wrong level cannot hide behind a doubt."""
    costs = costs_of(model, X)
    joint = model.predict_joint_log_proba(X)
    assert not wrong_labels(model, X)
    margin, costs.dropped = 4 * costs.dropped + 1e-3, 0
    found = joint[np.arange(len(joint)), model.predict(X)]
    return (found >= joint.max(axis=1) - margin).all()


@given(
    *(seeds, st.sampled_from([2, 3, 7]), st.sampled_from([1, 5, 17, 40, 140]), row_counts, layouts),
    *(st.sampled_from([2, 9, 16, 17, 33, 64, 65]), st.sampled_from(["f4", "f8"])),
    st.sampled_from([1e-50, 1, 3e5, 1e38]),
)
def test_values_on_and_beside_cuts(
    simd_path, seed, n_classes, n_columns, n_rows, layout, bins, dtype, scale
):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(400, n_columns)) * scale, rng.permutation(400) % n_classes
    model = nbfast.NaiveBayes(binning="quantile", bins=bins)
    model.fit(in_layout(X, "columns") if layout == "columns" else X, y)
    coders = model._compiled().tables.lookups.encoder.coders()
    cuts = np.column_stack([rng.choice(keys, n_rows) for _, keys, _ in coders]).astype(dtype)
    queries = np.nextafter(cuts, cuts * rng.choice([0, 1, 2], cuts.shape).astype(dtype))
    queries[~np.isfinite(queries) | (rng.random(cuts.shape) < 0.05)] = np.nan
    assert every_row_is_decided_by_the_first_pass(model, in_layout(queries, layout))


@given(
    *(seeds, st.sampled_from([2, 3, 7]), st.sampled_from([1, 5, 17, 40, 140]), row_counts, layouts),
    st.sampled_from([2, 15, 16, 17, 100, 252, 256, 300]),
    st.sampled_from(["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]),
    st.sampled_from([{"kinds": "categorical"}, {"binning": "quantile"}, {"missing": "level"}]),
)
def test_whole_numbers(simd_path, seed, n_classes, n_columns, n_rows, layout, top, dtype, settings):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, top, (400, n_columns)) / 1, rng.permutation(400) % n_classes
    X[:, ::7] -= 3 * (seed % 2)  # some columns have no byte for each level
    X[rng.random(X.shape) < 0.1] = np.nan
    model = nbfast.NaiveBayes(**settings)
    model.fit(in_layout(X, "columns") if layout == "columns" else X, y)
    queries = rng.integers(0, top + 2, (n_rows, n_columns)) / 1
    odd = rng.random(queries.shape) < 0.03 * (seed % 3)
    queries[odd] = rng.choice([-1, 0.5, 253, 254, 255, 256, 2**32 + 1, np.nan], odd.sum())
    with np.errstate(invalid="ignore"):
        queries = in_layout(queries.astype(dtype), layout)
    assert every_row_is_decided_by_the_first_pass(model, queries)


@given(seeds, st.sampled_from([2, 3, 10, 40]), row_counts, st.sampled_from(["C", "columns"]))
def test_pairs_beside_columns_of_every_size(simd_path, seed, n_classes, n_rows, layout):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [2, 3, 16, 16, 400, 5, 5], (900, 7)) + (np.arange(7) > 4) * rng.random(7)
    y, keys = rng.permutation(900) % n_classes, NAMES if layout == "columns" else range(7)
    pairs = [(keys[a], keys[b]) for a, b in [(0, 1), (2, 3), (1, 4), (0, 6), (4, 5)]]
    kinds = {keys[j]: "categorical" for j in range(6)}
    model = nbfast.NaiveBayes(pairs=pairs, kinds=kinds).fit(in_layout(X, layout), y)
    queries = np.where(rng.random((n_rows, 7)) < 0.05, np.nan, rng.permuted(X, axis=0)[:n_rows])
    assert every_row_is_decided_by_the_first_pass(model, in_layout(queries, layout))


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, -1e-300])
def test_bad_codes_are_refused_as_without_it(simd_path, layout, bad):
    X, y = np.random.default_rng(0).integers(0, 5, (300, 20)) / 1, np.arange(300) % 5
    models = nbfast.CategoricalNB().fit(X, y), nbfast.NaiveBayes().fit(X + 0.5, y)
    assert all(costs_of(model, X).usable for model in models)
    X[200, 7] = bad
    for model in models[: 1 + (bad == np.inf)]:
        with pytest.raises(ValueError, match="column 7 holds"):
            model.predict(X.copy(layout))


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


@pytest.mark.parametrize("form", ["look-up", "sparse"])
def test_the_bound_for_two_classes_is_needed_too(simd_path, form):
    if form == "sparse":
        model, queries = linear_problem(0, 2, 131, 1)
        difference = np.subtract(*model.feature_log_prob_)
        prior = np.subtract(*model.class_log_prior_)
        least = difference.argmin()  # which brings each row to within a rounding of a tie
        queries = np.where(difference < 0, 1e-9, queries + 0.1)
        queries[:, least] = -(queries @ difference + prior) / difference[least]
        queries = pytest.importorskip("scipy.sparse").csr_array(queries)
    else:  # one column's wide range makes the unit coarse
        rng = np.random.default_rng(0)
        X, y = rng.integers(0, 9, (20_000, 16)), np.arange(20_000) % 2
        X[:, 0] = y * (np.arange(20_000) < 20)
        model, queries = nbfast.CategoricalNB(alpha=1e-30).fit(X, y), X[20:]
    costs = costs_of(model, queries, form == "sparse")
    assert not wrong_labels(model, queries)
    costs.error = costs.dropped = 0
    costs.relative = -133 * 1.1 * 2**-24 if form == "sparse" else 0  # which each row adds
    assert wrong_labels(model, queries) or not costs.usable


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
    assert model._compiled().batch_scorer.costs
    model.partial_fit(queries[:2], [0, 1]).predict(queries)
    assert not model._compiled().batch_scorer.costs


@pytest.mark.parametrize("cls", [*COUNT_MODELS, nbfast.GaussianNB])
def test_bad_cells_are_refused_as_without_it(cls):
    model, queries = linear_problem(0, 10, 22, 1, cls)
    costs_of(model, queries)
    takes_negatives = cls in (nbfast.BernoulliNB, nbfast.GaussianNB)
    for bad in [np.nan, np.inf] + [-1e-300] * (not takes_negatives):
        queries[100, 7] = bad
        for X in (queries, np.asfortranarray(queries)):
            with pytest.raises(ValueError, match="column 7 holds"):
                model.predict(X)
        if cls is not nbfast.GaussianNB:
            X = pytest.importorskip("scipy.sparse").csr_array(queries)
            model._compiled().batch_scorer.cells_scored = 10**12
            with pytest.raises(ValueError, match="column 7 holds"):
                model.predict(X)


def test_threads_and_labels_of_any_type():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 5, (70_000, 64), np.uint8), rng.choice(list("abcdefg"), 70_000)
    model = nbfast.CategoricalNB(n_jobs=2).fit(X, y)
    same(model.predict(X), model.classes_[model.predict_joint_log_proba(X).argmax(axis=1)])
    assert model._compiled().batch_scorer.costs[False].usable
