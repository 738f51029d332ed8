"""Cestnik's m-estimate, and columns of one value, against plain Python."""

import io
import math
from collections import Counter

import numpy as np
import pytest
from support import close, left_out, same

import nbfast
from nbfast import NaiveBayes

KINDS = {"level": "categorical", "number": "binned", "note": "text", "tick": "categorical"}


def examples(n, seed):
    """Classes of very different sizes."""
    rng = np.random.default_rng(seed)
    y = np.append([0, 1, 2], rng.choice(3, n - 3, p=[0.8, 0.15, 0.05]))
    rows = [
        {
            "level": None if rng.random() < 0.2 else "pqrst"[k + rng.integers(3)],
            "number": int(k + rng.integers(3)),
            "note": " ".join(f"w{40 * k + i}" for i in rng.integers(0, 300, 6)),
            "tick": "x" if rng.random() < 0.3 + 0.2 * k else None,
        }
        for k in y
    ]
    return rows, y


def items(row, column):
    value = row[column]
    if column == "note":
        return value.split()
    return [value] if value is not None or column == "tick" else []


def oracle(rows, y, weights, query, smoothing, alpha, without=None):
    """log P(column | class), by column and class. The row `without` is left out of the counts."""
    logs = np.zeros((len(KINDS), 3))
    for out, column in zip(logs, KINDS, strict=True):
        counts = [Counter() for _ in range(3)]
        for row, k, weight in zip(rows, y, weights, strict=True):
            for item in items(row, column):
                counts[k][item] += weight
        added = [alpha] * 3
        if smoothing == "m-estimate" or column == "note":
            added = [alpha * 3 * own.total() / sum(map(Counter.total, counts)) for own in counts]
        if without is not None:
            counts[y[without]] -= Counter(items(rows[without], column))
        levels = set().union(*counts)
        for item in filter(levels.__contains__, items(query, column)):
            for k, (own, a) in enumerate(zip(counts, added, strict=True)):
                out[k] += math.log((own[item] + a) / (own.total() + len(levels) * a))
    return logs


@pytest.mark.parametrize("smoothing", ["auto", "m-estimate"])
def test_it_follows_every_update(smoothing):
    (rows, y), queries = examples(300, 0), examples(8, 1)[0]
    queries[0]["tick"] = "unseen"
    blank = NaiveBayes(kinds=KINDS, smoothing=smoothing, alpha=0.5, priors="uniform")
    model, weights = blank.fit(rows[:100], y[:100]), np.zeros(300)

    def check(model):
        singly = [list(model.predict_proba_one(row).values()) for row in queries]
        logs = np.array([oracle(*learnt(), row, smoothing, 0.5) for row in queries])
        close(model.predict_joint_log_proba(queries), logs.sum(axis=1) - math.log(3))
        same(singly, model.predict_proba(queries))
        close(model.contributions(queries, 2, 0)[:, 1:], logs[..., 2] - logs[..., 0])

    def learnt():
        kept = np.flatnonzero(weights)
        return [rows[i] for i in kept], y[kept], weights[kept]

    weights[:100] = 1
    check(model)
    weights[100:151] = 1
    check(model.partial_fit(rows[100:150], y[100:150]).learn_one(rows[150], y[150]))
    weights[20:60] = 0
    check(model.forget(rows[20:60], y[20:60]))
    weights *= 0.25
    check(model.decay(0.25))
    weights[200:] = 1
    model, file = model.merge(model.empty().partial_fit(rows[200:], y[200:])), io.BytesIO()
    model.save(file)
    check(nbfast.load(io.BytesIO(file.getvalue())))


def test_the_pseudo_counts_stay_when_a_row_is_left_out():
    pytest.importorskip("scipy")
    rows, y = examples(120, 2)
    model = NaiveBayes(kinds=KINDS, smoothing="m-estimate").fit(rows, y)
    found = left_out(model, rows, y)
    not_text = [kind != "text" for kind in KINDS.values()]  # a message is left out with its fold
    for i in range(10):
        expected = oracle(rows, y, [1] * 120, rows[i], "m-estimate", 1, without=i)
        close(found[not_text, :, i], expected[not_text])


def test_fitted_weights_multiply_its_logs():
    pytest.importorskip("scipy")
    rows, y = examples(200, 3)
    model = NaiveBayes(kinds=KINDS, smoothing="m-estimate", feature_weights="fit").fit(rows, y)
    logs, weights = oracle(rows, y, [1] * 200, rows[0], "m-estimate", 1), model.feature_weights_
    expected = {key: weights[key] * (x[1] - x[0]) for key, x in zip(KINDS, logs, strict=True)}
    assert model.explain(rows[0], 1, 0).contributions == pytest.approx(expected)


def test_case_78_a_small_class():
    model = NaiveBayes(smoothing="m-estimate", priors="empirical")
    close(model.fit([[x] for x in "ppqqq"], list("AAABB")).predict_proba([["p"]])[0, 0], 4 / 5)


def test_it_is_laplace_for_classes_of_one_size():
    X, y = [[x] for x in "ppqqqr"], list("AAABBB")
    models = (NaiveBayes(smoothing=x).fit(X, y) for x in ("m-estimate", "laplace"))
    close(*(model.predict_proba(X) for model in models))


def test_a_class_that_loses_its_rows_no_longer_counts():
    rows, y = examples(100, 4)
    blank = NaiveBayes(smoothing="m-estimate", priors={0: 0.5, 1: 0.25, 2: 0.25}, kinds=KINDS)
    model = blank.fit(rows, y).learn_one({"number": 1}, 2)
    model.forget([row for row, k in zip(rows, y, strict=True) if k == 2], y[y == 2]).predict(rows)
    model.forget([{"number": 1}], [2])
    same(model.predict_proba(rows), model.merge(model.empty()).predict_proba(rows))


@pytest.mark.parametrize("tick", ["x", True, 1.0])
@pytest.mark.parametrize("settings", [{}, {"alpha": 0}, {"smoothing": "good-turing"}])
def test_case_77_a_tick_box(tick, settings):
    X, y = [[tick], [tick], [None], [None]], list("AABB")
    model = NaiveBayes(**settings).fit(X[:3], y[:3]).learn_one(X[3], "B")
    level = NaiveBayes(missing="level", **settings).fit(X, y)
    assert model.predict_proba_one([None]) == level.predict_proba_one([None])
    assert settings or model.predict_proba_one([tick])["A"] == pytest.approx(3 / 4)
    assert NaiveBayes(missing="skip").fit(X, y).predict_proba_one([tick])["A"] == 0.5


def test_a_second_value_ends_a_tick_box():
    X, y = [["x"], ["x"], [None], [None], ["z"]], list("AABBB")
    model = NaiveBayes().fit(X[:4], y[:4])
    assert model.predict_one([None]) == "B"
    skipping = NaiveBayes(missing="skip").fit(X, y)
    assert model.learn_one(["z"], "B").predict_proba_one(["x"]) == skipping.predict_proba_one(["x"])
    close(model.forget(X[4:], ["B"]).predict_proba_one(["x"])["A"], 3 / 4)


def test_dicts_of_tags_give_the_bernoulli_model():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 40)) < 0.1, rng.integers(0, 3, 200)
    rows = [{f"tag{j}": True for j in np.flatnonzero(row)} for row in X]
    model = NaiveBayes(priors="empirical").fit(rows, y)
    close(model.predict_proba(rows), nbfast.BernoulliNB().fit(X, y).predict_proba(X))
