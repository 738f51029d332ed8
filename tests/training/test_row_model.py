"""The row model gives the bits of the batch code, whatever is done to a model in whatever order.

A twin gets every update through the batch code, and answers only as a compiled copy.
"""

import copy
import io
import math
import os
import warnings
import weakref

import numpy as np
import pytest
from support import close

import nbfast
from nbfast._model.learning import Learning
from nbfast._model.scoring import score_declined
from nbfast._sklearn import sums
from nbfast.core._kernels.common import WANT_PROBA

N_STEPS = int(os.environ.get("NBFAST_EXAMPLES", 60))
WORDS = ["red", "green", "blue", "fast", "slow", "cheap", "dear", "naïve", "old", "new"]
KINDS = {"size": "gaussian", "note": "text", "title": "ngrams"}
TABLE_SETTINGS = {
    "plain": {},
    "kinds": {"kinds": KINDS},
    "levels": {"kinds": KINDS, "missing": "level"},
    "m-estimate": {"kinds": KINDS, "smoothing": "m-estimate", "missing": "level", "alpha": 0.3},
    "laplace": {"kinds": KINDS, "smoothing": "laplace", "priors": "uniform"},
    "good-turing": {"smoothing": "good-turing"},
    "unsmoothed": {"alpha": 0, "priors": "empirical"},
    "quantiles": {"binning": {"size": "quantile", "count": [1, 3], "price": "uniform"}},
    "markers": {"missing_values": ["?", 0], "feature_weights": {"colour": 0.5, "count": 0}},
    "weights": {"kinds": KINDS, "feature_weights": "fit"},
    "pairs": {"pairs": [("colour", "size"), ("count", "colour"), ("tick", "price")]},
    "ferns": {"ferns": "fit", "missing": "level"},
}
MATRIX_MODELS = {
    "GaussianNB": nbfast.GaussianNB(),
    "CategoricalNB": nbfast.CategoricalNB(alpha=0.4),
    "MultinomialNB": nbfast.MultinomialNB(fit_prior=False),
    "ComplementNB": nbfast.ComplementNB(),
    "normalised": nbfast.ComplementNB(norm=True),
    "BernoulliNB": nbfast.BernoulliNB(binarize=1.5),
}


def pick(rng, options):
    return options[rng.integers(len(options))]


def table_row(rng, k, is_late):
    """Return a row of class k. A late one may have new levels, other spellings or a bad value."""
    colour = WORDS[(k + rng.integers(3)) % (10 if is_late else 5)]
    row = {
        "colour": pick(rng, [colour] * 6 + [colour.upper(), " ", None]) if is_late else colour,
        "size": float(rng.standard_t(2) + (k + (colour < "f")) % 3),
        "count": int(rng.poisson(1 + k)),
        "price": f"{rng.gamma(2 + k):.1f}" if rng.random() < 0.95 else pick(rng, ["n/a", "ask"]),
        "day": f"2024-0{1 + k % 9}-{rng.integers(10, 28)}",
        "tick": True if rng.random() < 0.2 + k % 3 / 4 else None,
        "note": " ".join(pick(rng, WORDS[k % 5 :]) for _ in range(rng.integers(4))),
        "title": " ".join(pick(rng, WORDS[: 4 + k]) for _ in range(3)),
        "id": f"row {rng.integers(1 << 40)}x",
    }
    for name in ("size", "count", "note"):
        if rng.random() < 0.1:
            del row[name]
    if is_late and rng.random() < 0.05:
        row[pick(rng, ["size", "colour", "tick", "day"])] = pick(rng, [math.inf, [1], 7, "x"])
    return row


def matrix_row(rng, k, is_late):
    row = rng.poisson(1 + (np.arange(6) + k) % 3 * (1 + is_late)).tolist()
    if is_late and rng.random() < 0.05:
        row[2] = pick(rng, [math.nan, -1, 0.5, "x"])
    return row


def outcome(call):
    """Return what a call returns, or the type of its error."""
    try:
        return call()
    except (ValueError, TypeError) as error:
        return type(error)


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


class Twins:
    """A model, and a twin that is kept from the row model."""

    def __init__(self, train, monkeypatch, is_exact):
        self.model = train()
        self.twin = train()
        self.is_exact = is_exact
        self.n_by_rows = 0
        by_rows = Learning._update_by_rows
        monkeypatch.setattr(
            Learning,
            "_update_by_rows",
            lambda model, *arguments: model is not self.twin and by_rows(model, *arguments),
        )

    def update(self, method, rows, labels):
        """Return whether the update was accepted, which it must be by both or by neither."""
        ours = getattr(self.model, method)
        theirs = self.twin.partial_fit if method == "learn_one" else getattr(self.twin, method)
        arguments = (rows[0], labels[0]) if method == "learn_one" else (rows, labels)
        result = outcome(lambda: ours(*arguments) and None)
        assert result == outcome(lambda: theirs(rows, labels) and None)
        return result is None

    def check_row(self, row):
        def by_batch(model):
            model = copy.deepcopy(model)
            scores = score_declined(model._compiled(), row, WANT_PROBA)
            return dict(zip(model.classes_.tolist(), scores.tolist(), strict=True))

        shares = outcome(lambda: self.model.predict_proba_one(row))
        self.n_by_rows += self.model._state.cache.scorer is None
        assert shares == outcome(lambda: by_batch(self.model))
        if isinstance(shares, dict):
            assert shares[self.model.predict_one(row)] == max(shares.values())
            of_twin = by_batch(self.twin)
            if self.is_exact:
                assert shares == of_twin
            close(list(shares.values()), list(of_twin.values()))

    def check_the_rest(self, rows):
        """Hold what needs a compiled model to a reloaded copy's."""
        reloaded = nbfast.load(io.BytesIO(saved(self.model)))
        for call in (
            lambda model: model.predict_proba(rows).tolist(),
            lambda model: model.explain(rows[0]).contributions,
            lambda model: repr(model.scorer().explain(rows[0])),
        ):
            assert outcome(lambda f=call: f(self.model)) == outcome(lambda f=call: f(reloaded))


def run_program(twins, rng, make_row, learnt, n_classes):
    for _ in range(N_STEPS):
        labels = rng.integers(n_classes, size=pick(rng, [1, 1, 3, 8])).tolist()
        rows = [make_row(rng, k, is_late=True) for k in labels]
        action = pick(rng, ["learn_one"] * 8 + ["partial_fit", "forget"] * 3 + ["other", "rest"])
        if action in ("learn_one", "partial_fit"):
            n = 1 if action == "learn_one" else len(rows)
            if twins.update(action, rows[:n], labels[:n]):
                learnt += zip(rows[:n], labels[:n], strict=True)
        elif action == "forget" and len(learnt) > 20:
            chosen = [learnt.pop(rng.integers(len(learnt))) for _ in rows]
            twins.update("forget", *map(list, zip(*chosen, strict=True)))
        elif action == "other":  # rows that were never learnt
            twins.update("forget", rows, labels)
        elif action == "rest":
            twins.check_the_rest(rows)
        twins.check_row(make_row(rng, labels[0], is_late=True))


@pytest.mark.parametrize("n_first", [120, 400])
@pytest.mark.parametrize("name", TABLE_SETTINGS)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_any_program_on_a_table(name, start, n_first, monkeypatch):
    settings = TABLE_SETTINGS[name]
    if name in ("weights", "pairs", "ferns"):
        pytest.importorskip("scipy")
    rng = np.random.default_rng([n_first, len(start), len(name)])
    labels = (1 + rng.integers(3, size=n_first)).tolist()
    rows = [table_row(rng, k, is_late=False) for k in labels]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Several rows go into a Gaussian's moments one by one, and in a batch all at once.
        twins = Twins(
            lambda: getattr(nbfast.NaiveBayes(**settings), start)(rows, labels),
            monkeypatch,
            is_exact="kinds" not in settings,
        )
        run_program(twins, rng, table_row, list(zip(rows, labels, strict=True)), n_classes=5)
    assert twins.n_by_rows > 10 or name in ("good-turing", "unsmoothed", "quantiles")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 11])
@pytest.mark.parametrize("name", MATRIX_MODELS)
def test_any_program_on_a_matrix(name, n_classes, weighted, monkeypatch):
    rng = np.random.default_rng([n_classes, len(name)])
    labels = np.resize(np.arange(n_classes), 60).tolist()
    rows = [matrix_row(rng, k, is_late=False) for k in labels]
    weights = 1 + rng.random(60) if weighted else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        twins = Twins(
            lambda: copy.deepcopy(MATRIX_MODELS[name]).fit(rows, labels, weights),
            monkeypatch,
            is_exact=name != "GaussianNB",
        )
        run_program(twins, rng, matrix_row, [], n_classes)
    assert twins.n_by_rows > 10 or name == "normalised"


def hard_streams(rng, n):
    """Yield columns with labels for which an earlier cost of a cut says least about the next."""
    x = rng.random(n)
    yield x, rng.integers(3, size=n)  # noise, so that every cut is nearly a tie
    yield np.sort(x), (np.arange(n) // 150 + (rng.random(n) < 0.1)) % 2  # sorted, in many runs
    yield rng.standard_cauchy(n), np.where(rng.random(n) < 0.01, 2, x < 0.5)  # tails, a rare class
    yield np.resize(np.arange(60.0), n), np.resize(np.arange(60) // 20 % 2, n)  # exact ties
    yield x, (x > np.linspace(0, 1, n)).astype(int)  # a cut that drifts


@pytest.mark.parametrize("weight", [None, 0.37, 400])
@pytest.mark.parametrize("case", range(5))
def test_a_stream_has_the_cuts_that_mdl_finds_afresh(case, weight):
    x, y = list(hard_streams(np.random.default_rng(case), 1500))[case]
    weights = None if weight is None else np.full(300, weight)
    model = nbfast.NaiveBayes().fit(x[:300, None], y[:300], weights)
    for value, label in zip(x[300:].tolist(), y[300:].tolist(), strict=True):
        shares = model.learn_one([value], label).predict_proba_one([value])
        assert model._state.cache.scorer is None
        afresh = score_declined(model._backend.compile(model._state), [value], WANT_PROBA)
        assert list(shares.values()) == afresh.tolist()


def test_sparse_counts_and_sparse_rows(monkeypatch):
    sparse = pytest.importorskip("scipy.sparse")
    monkeypatch.setattr(sums, "_entries_pay", lambda *_: True)
    X = sparse.random(200, 40, 0.2, "csr", random_state=0)
    X.indices[: X.indptr[1]] = X.indices[: X.indptr[1]][::-1].copy()  # one row is not sorted
    y = np.arange(200) % 9
    model, twin = (nbfast.MultinomialNB(alpha=0.2).fit(X[100:], y[100:]) for _ in range(2))
    for i in range(100):
        shares = model.learn_one(X[i], y[i]).predict_proba_one(X[0])
        assert model._state.cache.scorer is None
        twin.partial_fit(X[i], y[i : i + 1], sample_weight=[1])
        assert list(shares.values()) == twin.predict_proba(X[:9])[0].tolist()


def test_a_model_is_freed_without_the_collector():
    model = nbfast.NaiveBayes().fit([["a"], ["b"]], [0, 1]).learn_one(["a"], 1)
    model.predict_one(["b"])
    state = weakref.ref(model._state)
    del model
    assert state() is None
