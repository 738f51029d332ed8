"""explain between any two classes, and contributions for a batch."""

import itertools

import numpy as np
import pytest
from support import COUNT_MODELS, MODELS, close, empirical, same, small

import nbfast
from nbfast import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore:Most cells")


def adds_up(model, X, rows):
    logs = model.predict_log_proba(X)
    for (a, label), (b, against) in itertools.product(enumerate(model.classes_), repeat=2):
        shares = model.contributions(X, label, against)
        assert shares.shape == (len(logs), len(model.terms_))
        close(shares.sum(axis=1), logs[:, a] - logs[:, b])
        for row, line in zip(rows, shares, strict=False):
            why = model.explain(row, label, against)
            assert (why.label, why.against) == (label, against)
            assert why.contributions | {"(prior)": why.prior} == dict(
                zip(model.terms_, line, strict=True)
            )


@pytest.mark.parametrize("cls", MODELS)
@pytest.mark.parametrize(("n_columns", "dtype", "order"), [(3, "u1", "C"), (150, "f4", "F")])
def test_contributions_add_up(simd_path, cls, n_columns, dtype, order):
    X, y = small(2100, n_columns)
    adds_up(cls(n_jobs=2).fit(X, y), X.astype(dtype, order=order), X[:2])


@pytest.mark.parametrize("cls", COUNT_MODELS)
def test_sparse_rows(cls):
    sparse, (X, y) = pytest.importorskip("scipy.sparse"), small()
    model = cls().fit(X, y)
    for form in (sparse.csr_array, sparse.csc_matrix, sparse.coo_array):
        same(model.contributions(form(X), 2, 0), model.contributions(X, 2, 0))
    wide = sparse.eye(20_000).tocsr()
    with pytest.raises(ValueError, match="fewer rows at a time"):
        cls().fit(wide, np.arange(20_000) % 2).contributions(wide, 0, 1)


def test_every_kind_with_pairs_and_gaps():
    pytest.importorskip("scipy")
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 3, (2, 300))
    full = [
        {"skip": 0, "a": "pqr"[a[i]], "real": i % 5, "b": b[i], "t": f"w{a[i]}", "n": f"w{i % 9} x"}
        for i in range(300)
    ]
    rows = [{key: cell for key, cell in row.items() if rng.random() < 0.9} for row in full]
    kinds = {"skip": "ignore", "real": "gaussian", "t": "text", "n": "ngrams"}
    model = NaiveBayes(kinds=kinds, pairs=[("a", "b")], missing="level")
    model.fit([full[0], *rows[1:]], (a + b) % 3)
    assert model.terms_ == ["(prior)", "a", "real", "b", "t", "n", ("a", "b")]
    adds_up(model, rows, rows[:9])


def test_impossible_classes():
    model = empirical(alpha=0).fit([["p", "s"], ["q", "t"], ["q", "t"]], list("ABB"))
    shares = model.contributions([["p", "s"], ["p", "t"], ["q", None]], "A", "B")
    close(shares, np.array([[0, np.inf, np.inf], [0, 0, 0], [0, -np.inf, 0]]) + np.log([0.5, 1, 1]))


def test_the_class_that_is_not_given_is_the_likeliest_of_the_rest():
    model = nbfast.GaussianNB().fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    for given, pair in (
        ({}, "ab"),
        ({"label": "c"}, "ca"),
        ({"label": "a"}, "ab"),
        ({"against": "a"}, "ba"),
        ({"against": "c"}, "ac"),
    ):
        why = model.explain([1], **given)
        assert why.label + why.against == pair
    for call in (lambda: model.explain([1], "d"), lambda: model.contributions([[1]], "a", 0)):
        with pytest.raises(ValueError, match=r"but the classes are \['a', 'b', 'c'\]"):
            call()


def test_the_words_behind_a_text_decision():
    model = empirical(kinds="text").fit(["cheap cheap pills", "lunch today now"], ["spam", "ham"])
    tokens = model.explain("lunch Cheap zebra cheap").tokens
    assert list(tokens[0]) == ["cheap", "lunch"]
    close(list(tokens[0].values()), np.log([9, 1 / 2]))


def test_words_say_nothing_where_no_class_is_possible():
    model = NaiveBayes(kinds="text", alpha=0).fit(["aa cc", "bb cc cc"], [0, 1])
    assert set(model.explain("aa bb cc").tokens[0].values()) == {0}
