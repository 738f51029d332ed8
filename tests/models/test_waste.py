"""Memory grows no faster than the job needs, and input past a limit is refused before it costs."""

import contextlib
import io
import tracemalloc

import numpy as np
import pytest
from support import COUNT_MODELS, MODELS, close, refused, small

import nbfast
from nbfast import GaussianNB, MultinomialNB, NaiveBayes


@contextlib.contextmanager
def within(megabytes):
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < megabytes * 1e6


def deep():
    value = [1]
    for _ in range(990):
        value = [value]
    return value


def doubled():
    value = [1]
    for _ in range(40):
        value = [value, value]
    return value


@pytest.mark.timeout(20)
@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize("cls", MODELS)
@pytest.mark.parametrize("make", [deep, doubled])
def test_a_nested_list_is_refused_at_once_wherever_it_stands(cls, make):
    (X, y), value = small(n_columns=2), make()
    model = cls().fit(X, y)
    calls = [
        lambda: model.predict(value),
        lambda: model.predict([[1, value]] * 9),
        lambda: model.predict_one([1, value]),
        lambda: model.predict_one({0: 1, 1: value}),
        lambda: model.learn_one([1, value], 0),
        lambda: model.learn_one([1, 1], value),
        lambda: model.partial_fit([[1, 1]] * len(value), value),
        lambda: model.partial_fit([[1, 1]] * len(value), [0] * len(value), sample_weight=value),
        lambda: model.partial_fit(X, y, classes=value),
        lambda: model.decay(value),
        lambda: model.with_priors(value),
        lambda: model.explain([1, 1], value),
        lambda: (
            model.save(io.BytesIO(), metadata=value) if make is doubled else model.fit(value, y)
        ),
        lambda: nbfast.good_turing(value),
    ]
    calls += [lambda name=name: cls(**{name: value}).fit(X, y) for name in model.get_params()]
    for call in calls:
        with refused(model, "."):
            call()
    for name in model.get_params():
        assert len(repr(cls(**{name: value}))) < 200


@pytest.mark.timeout(20)
@pytest.mark.parametrize("kind", ["text", "ngrams"])
@pytest.mark.parametrize("make", [deep, doubled])
def test_a_nested_list_as_a_message(kind, make):
    model = NaiveBayes(kinds=kind).fit(["lunch", "free"], [0, 1])
    for call in (
        model.predict_one,
        lambda x: model.predict([x] * 9),
        lambda x: model.learn_one(x, 0),
    ):
        with refused(model, "text column"):
            call(make())


@pytest.mark.parametrize("kind", ["text", "ngrams"])
def test_a_message_past_the_limit_is_refused(kind):
    model, message = NaiveBayes(kinds=kind).fit(["lunch", "free"], [0, 1]), "ab " * 6_000_000
    for call in (model.predict_one, lambda x: model.learn_one(x, 0)):
        with refused(model, "too long.*16,777,216"):
            call(message)


def test_contributions_among_many_classes():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 9, (200_000, 4)), rng.integers(0, 300, 200_000)
    model = NaiveBayes().fit(X, y)
    with within(30):
        shares = model.contributions(X, 7, 9)
    close(shares[:99].sum(axis=1), -np.diff(model.predict_joint_log_proba(X[:99])[:, [7, 9]])[:, 0])


def test_the_top_of_a_large_scorecard():
    words = np.random.default_rng(0).integers(0, 9000, (3000, 8))
    messages = [" ".join(f"w{word}" for word in row) for row in words]
    model = NaiveBayes(kinds="ngrams").fit(messages, np.arange(3000) % 150)
    model.predict(messages)
    with within(20):
        assert len(model.scorecard(label=0, top=20)) == 20


@pytest.mark.parametrize("cls", COUNT_MODELS)
def test_explaining_one_entry_among_a_million_columns(cls):
    sparse = pytest.importorskip("scipy.sparse")
    X = sparse.csr_array(([1.0, 2.0], ([0, 1], [5, 999_999])), (2, 10**6))
    model = cls().fit(X, [0, 1])
    model.predict(X)
    with within(90 if cls is nbfast.BernoulliNB else 1):
        explanation = model.explain(X[[1]])
        text = repr(explanation)
    assert "999999" in text
    odds = np.diff(model.predict_joint_log_proba(X[[1]]))[0, 0]
    close(explanation.prior + sum(explanation.contributions.values()), odds)


def test_a_small_update_under_an_array_of_alphas():
    sparse = pytest.importorskip("scipy.sparse")
    X = sparse.csr_array(([1.0, 2.0], ([0, 1], [5, 999_999])), (2, 10**6))
    model = MultinomialNB(alpha=np.ones(10**6)).fit(X, [0, 1]).partial_fit(X, [0, 1])
    with within(0.5):
        model.partial_fit(X, [0, 1])


@pytest.mark.parametrize("cls", COUNT_MODELS)
def test_a_sparse_frame_stays_sparse(cls):
    pd, sparse = pytest.importorskip("pandas"), pytest.importorskip("scipy.sparse")
    rows, y = np.arange(50_000), np.arange(50_000) % 3
    X = sparse.csc_matrix((rows % 4 + 1, (rows, rows % 300)))
    frame = pd.DataFrame.sparse.from_spmatrix(X).add_prefix("c")
    with within(20):
        found = cls().fit(frame, y).predict_proba(frame.iloc[:, ::-1])
    close(found, cls().fit(X, y).predict_proba(X))


def test_a_merge_past_the_limit_is_refused_before_it_is_made():
    levels = NaiveBayes(kinds="categorical").fit(
        np.arange(200_000)[:, None], np.arange(200_000) % 2
    )
    classes = NaiveBayes(kinds="categorical").fit(np.zeros((3000, 1)), np.arange(3000))
    with within(20), pytest.raises(ValueError, match=r"2\*\*27"):
        levels.merge(classes)


def test_a_long_string_among_lists_of_numbers():
    X = [[1.5, 2.5]] * 100_000 + [[1.5, "x" * 2000]]
    with within(20), pytest.raises(ValueError, match="xxx"):
        GaussianNB().fit(X, [0] * len(X))


@pytest.mark.timeout(20)
@pytest.mark.parametrize("cls", [NaiveBayes, MultinomialNB])
def test_too_many_declared_classes(cls):
    with pytest.raises(ValueError, match="classes has 100,000,000 labels"):
        cls().partial_fit([[1]], [0], classes=range(10**8))


def test_an_alpha_of_the_wrong_length_is_refused_before_counting():
    sparse = pytest.importorskip("scipy.sparse")
    X = sparse.csr_array(([1.0, 2.0], ([0, 1], [5, 9])), (2, 10**7))
    with within(1), pytest.raises(ValueError, match="Got 2 elements instead of 10000000"):
        MultinomialNB(alpha=[1, 2]).fit(X, [0, 1])


def test_too_many_cut_points():
    with pytest.raises(ValueError, match="at most 65,535 cut points"):
        NaiveBayes(binning={0: np.arange(10**7)}).fit([[1], [2]], [0, 1])
