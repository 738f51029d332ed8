"""Small inputs that other libraries get wrong, with their exact answers."""

import math
import pickle
import warnings

import numpy as np
import pytest
from support import STAND_INS, M, T, close, empirical, refused, same

import nbfast
from nbfast import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB, good_turing

nan = math.nan


def check(model, row, probability):
    """The first class's probability, on every path that a row can take."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Most cells")
        for found in (
            model.predict_proba([row] * 9)[8, 0],
            next(iter(model.predict_proba_one(row).values())),
            next(iter(pickle.loads(pickle.dumps(model.scorer())).predict_proba_one(row).values())),
        ):
            close(found, probability)


def column(*cells):
    return [[cell] for cell in cells]


def test_unseen_level():
    check(empirical().fit(*T), ["z", "s"], 9 / 14)


def test_missing_cells():
    model = empirical().fit(column("p", "p", nan, None, "p", "q"), list("AAAABB"))
    check(model, ["p"], 3 / 4)
    for gap in ([None], [nan], {}, {0: None}):
        check(model, gap, 2 / 3)


def test_large_codes():
    model = empirical(kinds="categorical").fit(np.array(column(7, 7, 7, 10**6)), list("AAAB"))
    check(model, [10**6], 9 / 19)
    assert len(pickle.dumps(model)) < 4000


@pytest.mark.parametrize("make", [list, np.array])
def test_levels_beyond_a_doubles_reach(make):
    big = 2**60
    model = empirical(kinds="categorical").fit(
        make(column(big, big, big + 1, big + 1)), list("AABB")
    )
    check(model, make([big]), 3 / 4)
    check(model, make([big + 2]), 1 / 2)


def test_floats_as_levels():
    check(
        empirical(kinds="categorical").fit(column(0.2, 0.2, 0.7, 0.7), list("AABB")), [0.2], 3 / 4
    )


def test_zero_times_log_zero():
    model = MultinomialNB(alpha=0).fit(*M)
    check(model, [0, 1, 0], 2 / 5)
    check(model, {1: 1}, 2 / 5)
    sparse = pytest.importorskip("scipy.sparse")
    with_zeros = sparse.csr_array(([0.0, 1.0, 0.0], [0, 1, 2], [0, 3]))
    close(model.predict_proba(with_zeros)[0, 0], 2 / 5)


def test_zero_weight_times_log_zero():
    check(empirical(alpha=0, feature_weights={0: 0}).fit(*T), ["p", "s"], 2 / 3)


def test_every_class_impossible():
    model = empirical(alpha=0).fit([["p", "s"], ["q", "t"], ["q", "t"]], list("ABB"))
    check(model, ["p", "t"], 1 / 3)
    assert model.predict_one(["p", "t"]) == "B"
    same(model.predict_joint_log_proba([["p", "t"]]), [[-np.inf, -np.inf]])
    check(BernoulliNB(alpha=0).fit([[1, 0], [0, 1], [0, 1]], list("ABB")), [0, 0], 1 / 3)


@pytest.mark.parametrize("norm", [False, True])
def test_complement_without_smoothing(norm):
    model = ComplementNB(alpha=0, norm=norm).fit(*M)
    assert model.predict([[1, 0, 0], [0, 0, 1]]).tolist() == ["A", "B"]
    close(model.predict_proba([[1, 0, 1], [0, 0, 0], [0, 1, 0]]).sum(axis=1), 1)


def test_mixed_columns():
    X = [["p", 0], ["p", 2], ["p", 0], ["q", 2], ["q", 4], ["q", 6]]
    check(empirical(kinds={1: "gaussian"}).fit(X, list("AAAABB")), ["q", 3], 8 / 17)


def test_binning_with_a_gap():
    model = empirical(binning="quantile", bins=2).fit(column(1, 2, nan, 8, 9), list("AAABB"))
    for value, probability in ((3, 9 / 11), (-100, 9 / 11), (nan, 3 / 5)):
        check(model, [value], probability)


def test_no_variance():
    check(GaussianNB().fit(column(5, 5, 5), list("ABB")), [5], 1 / 3)
    spike = GaussianNB(var_smoothing=0).fit(column(5, 5, 4, 6), list("AABB"))
    assert spike.predict(column(5, 5.1)).tolist() == ["A", "B"]


def test_streams():
    X, y = column(1, 1, 3, 5), list("AABB")
    whole, stream = GaussianNB().fit(X, y), GaussianNB()
    for row, label in zip(X, y, strict=True):
        stream.partial_fit([row], [label], classes=["A", "B"])
    for name in ("theta_", "var_", "epsilon_"):
        np.testing.assert_allclose(getattr(stream, name), getattr(whole, name), 1e-12)
    assert stream.predict_one([4]) == "B"


def test_a_late_label():
    for cls in STAND_INS:
        model = cls().partial_fit(*M, classes=["A", "B"])
        with refused(model, r"\['C'\] in y do not exist"):
            model.partial_fit([[1, 1, 1]], ["C"])
        with refused(model, "do not exist"):
            model.learn_one([1, 1, 1], "C")
    model = empirical().partial_fit(*M, classes=["A", "B"]).partial_fit([[1, 1, 1]], ["C"])
    assert model.classes_.tolist() == ["A", "B", "C"]


def test_growing_and_shrinking():
    messages = ["cheap cheap pills", "lunch today", "lunch plans"]
    model = empirical(kinds="text").fit(messages, ["spam", "ham", "ham"])
    check(model, "cheap", 1 - 27 / 43)
    check(model.learn_one("zebra offer", "spam"), "cheap", 1 - 11 / 15)
    check(model.forget(["zebra offer"], ["spam"]), "cheap", 1 - 27 / 43)


def test_forgetting_too_much():
    model = MultinomialNB().fit(M[0] * 2, M[1] * 2)
    with refused(model, "column 0 would have a count below zero"):
        model.forget([[3, 0, 0]], ["B"])
    check(model, [1, 0, 0], 35 / 44)


def test_explaining_and_merging():
    X, y = T
    for model in (
        empirical().fit(X, y),
        empirical().fit(X[:2], y[:2]).merge(empirical().fit(X[2:], y[2:])),
    ):
        check(model, ["p", "s"], 108 / 133)
        why = model.explain(["p", "s"])
        assert (why.label, why.against, list(why.contributions)) == ("A", "B", [0, 1])
        close(np.exp([why.prior, *why.contributions.values()]), [3 / 2, 12 / 5, 6 / 5])


def test_good_turing_extremes():
    close(good_turing([1, 1, 1, 1, 0]) * 9, [2, 2, 2, 2, 1])
    close(good_turing([2, 3, 0]) * 35, [12, 18, 5])
    close(good_turing([0, 0]), [0.5, 0.5])


@pytest.mark.parametrize("far", [6, 1e12])
def test_a_huge_common_term(far):
    X, y = np.array([[0, 5], [2, 5], [1, 5], [4, 5]], np.float32), list("AABB")
    expected = GaussianNB().fit(X[:, :1], y).predict_proba([[1.5]])[0, 0]
    for model in (GaussianNB(), empirical(kinds="gaussian")):
        check(model.fit(X, y), np.array([1.5, far]), expected)
    assert GaussianNB().fit(X, y).predict_joint_log_proba([[1.5, far]]).max() < -1e8


def test_narrow_sums():
    y = np.arange(1_000_000) % 2
    X = np.random.default_rng(0).normal(1000 + 3 * y[:, None], 1, (len(y), 2)).astype(np.float32)
    model = GaussianNB().fit(X, y)
    assert model.score(X, y) == GaussianNB().fit(X.astype(float), y).score(X, y) > 0.98
    assert model.theta_.dtype == model.predict_proba(X[:9]).dtype == np.float32


def test_a_large_offset():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.integers(0, 64, (200, 2)) / 8
    stream = GaussianNB().fit(X[:2] + 1e9, y[:2])
    for row, label in zip(X[2:] + 1e9, y[2:], strict=True):
        stream.learn_one(row, label)
    close(stream.var_, GaussianNB().fit(X, y).var_, 1e-12)


def test_array_alpha():
    model = BernoulliNB(alpha=[1, 3]).fit([[1, 1], [1, 0], [0, 1]], list("AAB"))
    close(np.exp(model.feature_log_prob_), [[3 / 4, 4 / 8], [1 / 3, 4 / 7]])


@pytest.mark.parametrize(
    "model", [GaussianNB(), empirical(), empirical(kinds="gaussian")], ids=repr
)
def test_a_row_of_weight_zero_is_absent(model):
    X, y = column(1, 2, 4, 7), list("AABB")
    expected = model.fit(X, y).predict_joint_log_proba(column(3, 9))
    model.fit([[1e300], *X], ["A", *y], [0, 1, 1, 1, 1])
    close(model.predict_joint_log_proba(column(3, 9)), expected)


def test_tiny_weights():
    X, y = column(1, 2, 4, 7), list("AABB")
    close(GaussianNB().fit(X, y, [1e-10] * 4).var_, GaussianNB().fit(X, y).var_)


def test_a_tie_goes_to_the_first_class(simd_path):
    for n in (2, 3, 9, 40):
        model = nbfast.NaiveBayes().fit(np.zeros((n, 1)), np.arange(n)[::-1] + 5)
        same(model.predict(np.zeros((9, 1))), 5)


@pytest.mark.parametrize(
    "first, second, query",
    [
        ("lunch", "free", "fr\u034fee"),
        ("lunch", "free", "fr\ufe0fe\U000e0101e"),
        ("klein", "groß", "GROSS"),
        ("lunch", "fırsatı", "FIRSATI"),  # noqa: RUF001
        ("lunch", "οδός", "ΟΔΌΣ"),
        ("سيء", "جميل", "جمـــيل"),
        ("🇸🇪", "🇪🇸", "🇪🇸"),
    ],
)
def test_one_word_in_another_spelling(first, second, query):
    check(empirical(kinds="text").fit([first, second], ["A", "B"]), query, 1 / 3)
    ngrams = empirical(kinds="ngrams").fit([first, second], ["A", "B"])
    check(ngrams, query, ngrams.predict_proba([second])[0, 0])
    assert ngrams.predict_one(query) == "B"


def test_a_variation_selector_changes_no_ngram():
    model = empirical(kinds="ngrams").fit(["hate it", "love ❤"], ["A", "B"])
    check(model, "love ❤\ufe0f", model.predict_proba(["love ❤"])[0, 0])
