"""Rows that are copies of each other do not fool the fitted settings."""

import numpy as np
import pytest
from support import close, held_out

import nbfast
from nbfast import NaiveBayes
from nbfast._joint.weights import leave_one_out
from nbfast._table.counted_rows import CountedRows

pd = pytest.importorskip("pandas")
pytest.importorskip("scipy")

FITTED = [{"feature_weights": "fit"}, {"pairs": "fit"}, {"ferns": "fit"}]


def log_loss(model, X, y):
    shares = model.predict_proba(X)[model.classes_ == np.asarray(y)[:, None]]
    return -np.log(shares).mean()


def weak_table(n_rows, seed=0):
    """One column says a little, and the others only tell the rows apart."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n_rows)
    X = pd.DataFrame(rng.integers(0, 6, (n_rows, 8))).add_prefix("x")
    X["code"] = pd.Categorical(rng.integers(0, 300, n_rows))
    return X.assign(x0=X["x0"] + 2 * y), y


@pytest.mark.parametrize("params", FITTED[1:])
def test_case_95_every_row_twice(public, params):
    X, y = public("credit_g", "class")
    test = np.random.RandomState(0).permutation(len(y)) % 3 == 0
    once, twice = (
        log_loss(
            NaiveBayes(**params).fit(pd.concat([X[~test]] * n), np.tile(y[~test], n)),
            X[test],
            y[test],
        )
        for n in (1, 2)
    )
    assert twice < 1.15 * once


def test_case_95_every_message_twice(public):
    X, y = public("mr", "label", sep="\t", quoting=3)
    X, y = X.iloc[:6000, 0].to_numpy(), y.to_numpy()[:6000]
    model = NaiveBayes(kinds="ngrams", feature_weights="fit")
    once, twice = (
        log_loss(model.fit(np.tile(X[:4000], n), np.tile(y[:4000], n)), X[4000:], y[4000:])
        for n in (1, 2)
    )
    assert twice < 1.15 * once


@pytest.mark.parametrize("params", FITTED)
@pytest.mark.parametrize("way", ["bootstrap", "weights", "oversampled", "batches", "dask"])
def test_other_ways_to_repeat_rows(params, way, monkeypatch):
    (X, y), test = weak_table(900), weak_table(3000, 1)
    once = log_loss(NaiveBayes(**params).fit(X, y), *test)
    rows = np.random.default_rng(0).integers(0, 900, 2700)
    model, frame = NaiveBayes(**params, priors="uniform"), X.assign(y=y).iloc[rows]
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 700)
    if way == "weights":
        model.fit(X, y, np.bincount(rows, minlength=900))
    elif way == "batches":
        model.fit_batches([frame[:999], frame[999:]], "y")
    elif way == "dask":
        dd = pytest.importorskip("dask.dataframe")
        model = nbfast.dask.fit(model, dd.from_pandas(frame.reset_index(drop=True), 3), "y")
    else:
        rows = rows if way == "bootstrap" else np.repeat(np.arange(900), 1 + 2 * y)
        model.fit(X.iloc[rows], y[rows])
    assert log_loss(model, *test) < 1.15 * once


@pytest.mark.parametrize("params", FITTED[1:])
def test_rows_that_repeat_by_chance_still_teach(params):
    X = np.random.default_rng(0).random((400, 3)) < 0.5
    y = X[:, 0] ^ X[:, 1]
    assert log_loss(NaiveBayes(**params).fit(X, y), X, y) < 0.1


def test_a_row_with_several_labels_is_left_out_under_all_of_them():
    """The oracle is a model that has forgotten all the copies."""
    rng = np.random.default_rng(0)
    words = [" ".join(rng.choice(["aa", "bb", "cc", f"w{i}"], 4)) for i in range(40)]
    rows = [
        {"note": x, "a": "pq"[i % 2], "b": "rst"[i % 3], "g": rng.normal()}
        for i, x in enumerate(words)
    ]
    copies = rng.integers(0, 40, 120)
    X, y = [rows[i] for i in copies], rng.integers(0, 3, 120)
    kinds = {"note": "text", "g": "gaussian"}
    model = NaiveBayes(kinds=kinds, smoothing="laplace").fit(X, y)
    batch, context = held_out(model, X, y)
    together = CountedRows(batch, np.ones(120), context).with_repeats().held_out(np.arange(120))
    # The message, which is left out with its whole fold, only keeps chance from explaining copies.
    logs = sum(leave_one_out(j, together, context) for j in range(1, 4))
    for i in range(0, 120, 9):
        others = np.flatnonzero(copies != copies[i])
        rest = NaiveBayes(kinds=kinds, priors="uniform", feature_weights={"note": 0})
        joint = rest.fit([X[k] for k in others], y[others]).predict_joint_log_proba([X[i]])[0]
        close(logs[:, i], joint + np.log(3), 1e-6)
