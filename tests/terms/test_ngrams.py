"""kinds="ngrams"."""

import pickle
from collections import Counter

import numpy as np
import pytest
import tokenisers
from support import close, empirical, held_out, refused, same

import nbfast
from nbfast import NaiveBayes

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


def family_terms(X, y, w, query, alpha=1.0):
    """By family and class, already divided by the root; and the number of known items."""
    classes, sums, n = np.unique(y), np.zeros((3, len(set(y)))), 0
    for family, items in enumerate(tokenisers.ngrams(tokenisers.folded(query))):
        counts = {k: Counter() for k in classes}
        for message, k, weight in zip(X, y, w, strict=True):
            for item in tokenisers.ngrams(tokenisers.folded(message))[family] if weight else ():
                counts[k][item] += weight
        known = set().union(*counts.values())
        for item in filter(known.__contains__, items):
            n, added = n + 1, 0.3 * alpha
            shares = [(c[item] + added) / (c.total() + len(known) * added) for c in counts.values()]
            with np.errstate(divide="ignore"):
                sums[family] += np.log(shares)
    return sums / np.sqrt(max(n, 1)), n


@pytest.mark.parametrize(("alpha", "n_classes"), [(1, 2), (0.1, 7), (0, 3)])
def test_the_oracle(simd_path, alpha, n_classes):
    (texts, labels), w = messages(42, n_classes), np.arange(42) % 5 / 2
    model = NaiveBayes(
        kinds="ngrams", smoothing="laplace", alpha=alpha, priors="uniform", feature_weights={0: 2}
    )
    model.fit(texts, labels, w)
    terms = [family_terms(texts, labels, w, query, alpha)[0] for query in QUERIES]
    expected = 2 * np.einsum("f,qfk->qk", [1.2, 1.2, 0.5], terms) - np.log(n_classes)
    close(model.predict_joint_log_proba(QUERIES), expected)
    alone = [list(model.scorer().predict_proba_one(query).values()) for query in QUERIES]
    same(alone, model.predict_proba(QUERIES))


def own_evidence(model, texts, labels, w):
    logs, rows = np.zeros((3, len(model.classes_), len(texts))), held_out(model, texts, labels, w)
    has_offset = model._state.terms[0].leave_one_out_by_weight(0, *rows, logs)
    return logs.transpose(0, 2, 1), has_offset


def test_leaving_a_row_out_equals_counting_without_it():
    pytest.importorskip("scipy")
    texts, labels, w = [*X[:23], "qqq"], y[:24], np.arange(24) % 4 + 0.5
    evidence, has_offset = own_evidence(
        NaiveBayes(kinds="ngrams", smoothing="laplace").fit(texts, labels, w), texts, labels, w
    )
    for i, message in enumerate(texts):
        expected, n = family_terms(texts, labels, w * (np.arange(24) != i), message)
        close(evidence[:, i], expected)
        assert has_offset[i] == (n > 0)


def test_fitted_weights_and_offsets_minimise_their_loss():
    minimize = pytest.importorskip("scipy.optimize").minimize
    # Without copies, which would be left out together.
    X, y = map(list, zip(*dict(zip(*messages(60), strict=True)).items(), strict=True))
    model = NaiveBayes(kinds="ngrams", smoothing="laplace", feature_weights="fit").fit(X, y)
    ones, y = np.ones(len(y)), np.array(y)
    evidence, has_offset = own_evidence(model, X, y, ones)

    def loss(point):
        scores = np.einsum("f,fnk->nk", point[:3], evidence) + has_offset[:, None] * point[3:]
        scores += np.log(np.bincount(y))
        losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(y)), y]
        return losses.sum() + point @ point / 2

    log_prior = np.log((np.bincount(y) + 1) / (len(y) + 3))
    best = minimize(loss, np.ones(6), bounds=[(0, None)] * 3 + [(None, None)] * 3).x
    for query, joint in zip(QUERIES, model.predict_joint_log_proba(QUERIES), strict=True):
        terms, n = family_terms(X, y, ones, query)
        close(joint, best[:3] @ terms + best[3:] * (n > 0) + log_prior, 0.01)


@pytest.fixture(params=[None, "fit"])
def model(request):
    if request.param:
        pytest.importorskip("scipy")
    return NaiveBayes(kinds="ngrams", smoothing="laplace", feature_weights=request.param).fit(X, y)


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


def test_a_late_class_moves_no_offset(model):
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
