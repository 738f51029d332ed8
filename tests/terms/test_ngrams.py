"""kinds="ngrams"."""

import pickle
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import tokenisers
from support import close, empirical, held_out, left_out, refused, same

import nbfast
from nbfast import NaiveBayes
from nbfast._table.counted_rows import CountedRows

WORDS = ["Cheap", "pills!", "lunch", "today", "很好", "😍", "बुरा", "a", "อร่อย", "x_1"]


def messages(n, n_classes=3, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % n_classes
    texts = [
        " ".join(WORDS[(k + i) % 10] for i in rng.integers(0, 6, rng.integers(0, 6)))
        + f" n{seed}{number}" * (number % 2)
        for number, k in enumerate(y)
    ]
    return texts, y


X, y = messages(120)
QUERIES = [*messages(12, seed=1)[0], "", "zzz", "LUNCH\t\n to"]


SINGLE = [[1.2], [1.2], [0.5]]
MIXTURE = [[-1.1, 0.6, 2.1, -0.6], [0.9, -0.3, -0.3, 1.9], [0.1, 0.3, 0.4, -0.2]]


def counted(X, y, w):
    """By type of n-gram and by class, a Counter of the items."""
    counts = [{k: Counter() for k in np.unique(y)} for _ in range(3)]
    for message, k, weight in zip(X, y, w, strict=True):
        for of_type, items in zip(
            counts, tokenisers.ngrams(tokenisers.folded(message)), strict=True
        ):
            for item in items if weight else ():
                of_type[k][item] += weight
    return [list(of_type.values()) for of_type in counts]


def laplace(c, totals, n_items, n_classes, a):
    with np.errstate(divide="ignore"):
        return [np.log((c + a) / (totals + n_items * a))]


def four_estimates(c, totals, n_items, n_classes, a):
    scaled = np.divide(c * totals.sum(), totals, out=np.zeros(len(c)), where=c > 0)
    ratios = c / a, scaled / (a * n_classes), scaled / c.sum()
    return [*np.log1p(ratios), c / (c.sum() + 1)]


def terms(estimates, X, y, w, query, alpha=1.0, kept=True):
    """A query's sums by type, estimate and class, over the root; and its number of known items.

    The items' counts are those of the `kept` rows, and the totals those of all.
    """
    n_classes, n, sums = np.count_nonzero(np.bincount(y, w)), 0, []
    for whole, part, items in zip(
        counted(X, y, w),
        counted(X, y, w * kept),
        tokenisers.ngrams(tokenisers.folded(query)),
        strict=True,
    ):
        totals, n_items = np.array([c.total() for c in whole], float), len(set().union(*whole))
        counts = [np.array([c[item] for c in part], float) for item in items]
        values = [estimates(c, totals, n_items, n_classes, 0.3 * alpha) for c in counts if c.any()]
        n += len(values)
        sums.append(
            sum(map(np.array, values), np.zeros((4 - 3 * (estimates is laplace), len(part))))
        )
    return np.array(sums) / np.sqrt(max(n, 1)), n


@pytest.mark.parametrize(
    ("smoothing", "alpha", "n_classes"),
    [("laplace", 1, 2), ("laplace", 0.1, 7), ("laplace", 0, 3), ("auto", 0, 3)]
    + [("auto", alpha, n_classes) for alpha, n_classes in ((1, 2), (0.1, 7), (3, 21), (1, 1))],
)
def test_the_oracle(simd_path, smoothing, alpha, n_classes):
    (texts, labels), w = messages(42, n_classes), np.arange(42) % 5 / 3
    model = NaiveBayes(
        kinds="ngrams", smoothing=smoothing, alpha=alpha, priors="uniform", feature_weights={0: 2}
    )
    model.fit(texts, labels, w)
    mixes = smoothing == "auto" and alpha
    estimates, weights = (four_estimates, MIXTURE) if mixes else (laplace, SINGLE)
    sums = [terms(estimates, texts, labels, w, query, alpha)[0] for query in QUERIES]
    expected = 2 * np.einsum("fe,qfek->qk", weights, sums) - np.log(n_classes)
    close(model.predict_joint_log_proba(QUERIES), expected)
    alone = [list(model.scorer().predict_proba_one(query).values()) for query in QUERIES]
    same(alone, model.predict_proba(QUERIES))


def own_evidence(model, texts, labels, w):
    """The evidence by weight, row and class; which rows get the offsets; and each row's fold."""
    from nbfast._joint.folds import deal

    batch, context = held_out(model, texts, labels, w)
    batch = CountedRows(batch, w, context).with_repeats().held_out(np.arange(len(w)))
    term = model._state.terms[0]
    logs = np.zeros((len(term.inner_penalties(context.settings)), len(model.classes_), len(w)))
    has_offset = term.leave_one_out_by_weight(0, batch, context, logs)
    return logs.transpose(0, 2, 1), has_offset, deal(term.value_keys(batch.column(0)), batch)


ESTIMATES = pytest.mark.parametrize(
    ("smoothing", "estimates"), [("laplace", laplace), ("auto", four_estimates)]
)


@ESTIMATES
def test_a_message_is_scored_from_the_counts_without_its_fold(smoothing, estimates):
    """Some messages stand twice, under two labels, and the last is alone in its class."""
    pytest.importorskip("scipy")
    texts = [*X[:23], "qqq", *X[1:6], "lunch"]
    labels, w = np.append(y[:29], 3), np.arange(30) % 4 + 0.5
    model = NaiveBayes(kinds="ngrams", smoothing=smoothing).fit(texts, labels, w)
    evidence, has_offset, folds = own_evidence(model, texts, labels, w)
    same(folds[24:29], folds[1:6])
    assert set(folds) == set(range(5))
    for i, message in enumerate(texts[:-1]):
        expected, n = terms(estimates, texts, labels, w, message, kept=folds != folds[i])
        close(evidence[:, i], expected.reshape(-1, 4))
        assert has_offset[i] == (n > 0)
    assert not evidence[:, -1].any() and not has_offset[-1]


def test_words_are_scored_in_folds_too():
    pytest.importorskip("scipy")
    texts, labels = [f"aa{i % 2} only{i}" for i in range(10)], np.arange(10) % 2
    model = NaiveBayes(kinds="text", smoothing="laplace").fit(texts, labels)
    # A fold takes one row of each class. The totals stay 10, and there are 12 words.
    close(np.exp(left_out(model, texts, labels)[0, :, :2]), np.array([[5, 1], [1, 5]]) / 22)


@ESTIMATES
def test_fitted_weights_and_offsets_minimise_their_loss(smoothing, estimates):
    minimize = pytest.importorskip("scipy.optimize").minimize
    # Without copies, which would be left out together.
    X, y = map(list, zip(*dict(zip(*messages(60), strict=True)).items(), strict=True))
    model = NaiveBayes(kinds="ngrams", smoothing=smoothing, feature_weights="fit").fit(X, y)
    ones, y = np.ones(len(y)), np.array(y)
    evidence, has_offset, _ = own_evidence(model, X, y, ones)
    m = len(evidence)

    def loss(point):
        scores = np.einsum("f,fnk->nk", point[:m], evidence) + has_offset[:, None] * point[m:]
        scores += np.log(np.bincount(y))
        losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(y)), y]
        return losses.sum() + point @ point / 2

    log_prior = np.log((np.bincount(y) + 1) / (len(y) + 3))
    bounds = [(0 if m == 3 else None, None)] * m + [(None, None)] * 3
    best = minimize(loss, np.ones(m + 3), bounds=bounds, tol=1e-12).x
    for query, joint in zip(QUERIES, model.predict_joint_log_proba(QUERIES), strict=True):
        sums, n = terms(estimates, X, y, ones, query)
        close(joint, best[:m] @ sums.reshape(m, -1) + best[m:] * (n > 0) + log_prior, 0.01)
    shuffled = np.random.default_rng(0).permutation(len(y))
    again = NaiveBayes(**model.get_params()).fit([X[i] for i in shuffled], y[shuffled])
    close(again.predict_proba(QUERIES), model.predict_proba(QUERIES), 1e-6)


@pytest.mark.parametrize("feature_weights", [None, "fit"])
@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (X, np.append(y[:-1], 3)),
        (X[:9], np.arange(9)),
        (X, y * 0),
        ([""] * 120, y),
        ([None, " "] * 60, y),
        (["same"] * 120, y),
    ],
    ids=["a lone row", "only lone rows", "one class", "empty", "missing", "one message"],
)
def test_awkward_training_sets(texts, labels, feature_weights):
    pytest.importorskip("scipy")
    model = NaiveBayes(kinds="ngrams", feature_weights=feature_weights).fit(texts, labels)
    shares = model.predict_proba([*QUERIES, "same"])
    close(shares.sum(axis=1), 1)
    assert shares.min() > 0
    for _ in range(5):
        model.learn_one("utterly new words", 0)
    assert model.predict_proba_one("utterly new words")[0] >= shares[-2, 0]


def test_five_thousand_classes_of_two_rows():
    """Fitting must not learn that the true class is the one from which its fold took a row."""
    pytest.importorskip("scipy")
    rng = np.random.default_rng(0)
    topics = rng.integers(0, 4000, (5000, 6))

    def about(labels):
        picks = np.take_along_axis(topics[labels], rng.integers(0, 6, (len(labels), 4)), axis=1)
        return [" ".join(map("w{}".format, row)) for row in picks]

    labels, asked = np.arange(10_000) // 2, np.arange(0, 5000, 10)
    texts, queries = about(labels), about(asked)
    plain, fitted = (
        NaiveBayes(kinds="ngrams", feature_weights=weights).fit(texts, labels).score(queries, asked)
        for weights in (None, "fit")
    )
    assert plain > 0.6 and fitted > plain - 0.03


@pytest.mark.parametrize("weight", [1e-200, 1e200])
def test_extreme_counts_give_finite_scores(weight):
    model = NaiveBayes(kinds="ngrams", alpha=1e-200).fit(X, y)
    model.partial_fit(X[:5], [7] * 5, sample_weight=[weight] * 5)
    assert np.isfinite(model.predict_joint_log_proba(QUERIES)).all()


def test_fractional_counts_give_the_same_bits_in_any_order():
    """An item's classes are listed in the order of their arrival, which saving does not keep."""
    texts, labels = messages(200, 9)
    model = NaiveBayes(kinds="ngrams")
    for message, label in zip(texts, np.random.default_rng(0).permutation(labels), strict=True):
        model.learn_one(message, label).decay(0.97)
    alone = [list(model.predict_proba_one(query).values()) for query in QUERIES]
    same(alone, pickle.loads(pickle.dumps(model)).predict_proba(QUERIES))


def test_a_stored_model_keeps_its_single_estimate():
    stored = nbfast.load(Path(__file__).parents[1] / "saved" / "v3" / "ngrams.nbf")
    stored.set_params(feature_weights=None)
    labels = stored.classes_[y % 2]
    old = stored.empty().partial_fit(X[:60], labels[:60])
    named = NaiveBayes(kinds="ngrams", smoothing="m-estimate")
    alike(pickle.loads(pickle.dumps(old)), named.fit(X[:60], labels[:60]))
    alike(NaiveBayes(kinds="ngrams").fit(X[60:], labels[60:]).merge(old), named.fit(X, labels))
    alike(stored.fit(X, labels), NaiveBayes(kinds="ngrams").fit(X, labels))


def test_smoothing_may_change_unless_the_mixture_was_fitted():
    pytest.importorskip("scipy")
    model = NaiveBayes(kinds="ngrams", smoothing="laplace").fit(X[:60], y[:60])
    model.set_params(smoothing="auto").partial_fit(X[60:], y[60:])
    alike(model, NaiveBayes(kinds="ngrams").fit(X, y))
    model.set_params(feature_weights="fit").fit(X, y).set_params(smoothing="laplace")
    with pytest.raises(ValueError, match="fitted for smoothing='auto'"):
        model.partial_fit(X, y)


@pytest.fixture(params=product(["auto", "laplace"], [None, "fit"]), ids=str)
def model(request):
    smoothing, weights = request.param
    if weights:
        pytest.importorskip("scipy")
    return NaiveBayes(kinds="ngrams", smoothing=smoothing, feature_weights=weights).fit(X, y)


def alike(first, second):
    close(first.predict_joint_log_proba(QUERIES), second.predict_joint_log_proba(QUERIES))


def test_streams_pieces_and_forgetting(model):
    streamed = model.empty()
    for message, label in zip(X, y, strict=True):
        streamed.learn_one(message, label)
    alone = [list(streamed.predict_proba_one(query).values()) for query in QUERIES]
    same(alone, streamed.predict_proba(QUERIES))
    alike(streamed, model)
    first, second = (model.empty().partial_fit(X[part], y[part]) for part in np.s_[:50, 50:])
    alike(first.merge(second), model)
    alike(streamed.forget(X[50:], y[50:]), first)


def test_a_late_class_moves_no_offset():
    pytest.importorskip("scipy")
    model = NaiveBayes(kinds="ngrams", smoothing="laplace", feature_weights="fit").fit(X, y)
    before = model.predict_joint_log_proba(QUERIES)
    model.learn_one("", -1)
    for each in (model, pickle.loads(pickle.dumps(model))):
        close(each.predict_joint_log_proba(QUERIES)[:, 1:], before + np.log(123 / 125))


def test_files_and_explanations(model, tmp_path):
    model.save(tmp_path / "model")
    same(nbfast.load(tmp_path / "model").predict_proba(QUERIES), model.predict_proba(QUERIES))
    for query, joint in zip(QUERIES, model.predict_joint_log_proba(QUERIES), strict=True):
        why = model.explain(query)
        close(why.prior + why.contributions[0], joint[why.label] - joint[why.against])
        close(sum(why.tokens[0].values()), why.contributions[0])


def test_n_grams_are_summed_back_to_their_words():
    model = empirical(kinds="ngrams").fit(["abc de", "xyz"], [0, 1])
    odds = [
        np.log((1.3 / (n + 0.3 * size)) / (0.3 / (m + 0.3 * size)))
        for n, m, size in ((2, 1, 3), (3, 2, 5), (5, 2, 7))
    ]
    token, neighbours, characters = np.multiply([1.2, 1.2, 0.5], odds) / np.sqrt(10)
    expected = {
        "abc": token + 1.5 * neighbours + (2 + 2 / 3 + 1 / 3) * characters,
        "de": token + 1.5 * neighbours + (1 / 3 + 2 / 3 + 1) * characters,
    }
    assert model.explain("ABC  de").tokens[0] == pytest.approx(expected)
    assert list(model.explain("qq abcq").tokens[0]) == ["abcq"]


def test_models_with_other_fitted_weights_do_not_merge():
    pytest.importorskip("scipy")
    first, second = (
        NaiveBayes(kinds="ngrams", smoothing="laplace", feature_weights="fit").fit(X[part], y[part])
        for part in np.s_[:50, 50:]
    )
    with refused(first, "different feature_weights"):
        first.merge(second)
    unfitted = first.set_params(feature_weights=None).partial_fit(X[50:], y[50:])
    alike(unfitted, NaiveBayes(kinds="ngrams", smoothing="laplace").fit(X, y))


def test_beside_other_columns_and_pairs():
    pytest.importorskip("scipy")
    texts, labels = messages(600, 2)
    rows = [
        {"a": i // 2 % 2, "note": None if i % 7 == 0 else m, "b": (i // 2 + i) % 2, "also": m[:5]}
        for i, m in enumerate(texts)
    ]
    model = NaiveBayes(kinds={"note": "ngrams", "also": "ngrams"}, pairs="fit", missing="level")
    assert model.fit(rows, labels).score(rows, labels) == 1
    frame = pytest.importorskip("pandas").DataFrame(rows)
    same(model.predict_proba(rows), model.predict_proba(frame))


def test_a_list_is_its_tokens_joined():
    model = empirical(kinds="ngrams").fit([message.split() for message in X], y)
    alike(model, empirical(kinds="ngrams").fit(X, y))


def test_dask(model):
    dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    parts = (dd.from_pandas(pd.Series(part), npartitions=4) for part in (X, y))
    found = nbfast.dask.fit(model, *parts)
    close(found.predict_proba(QUERIES), model.predict_proba(QUERIES), 1e-6)
    state = pickle.loads(pickle.dumps(found._state))
    assert state.terms[0].counts.live == model._state.terms[0].counts.live
