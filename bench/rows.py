"""One row at a time: scoring, and the import that comes before it."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn import naive_bayes as sk

import nbfast

from . import data, peers
from .harness import Result, agree, benchmark, percentiles, race_rows

ROWS = 500


def one_row(
    work: str,
    model: Any,
    rows: list[Any],
    peer: Callable[[Any], Any],
    peer_rows: list[Any],
    against: str,
    target: float,
) -> Iterator[Result]:
    score = model.scorer().predict_one
    ours, through_model, theirs = race_rows(
        (score, rows), (model.predict_one, rows), (peer, peer_rows)
    )
    yield Result(f"Scorer, {work}", ours, theirs, target, against, note=percentiles(score, rows))
    yield Result(f"model.predict_one, {work}", through_model, ours, 1.5, "Scorer", at_most=True)


def small_batch(work: str, model: Any, peer: Any, batches: list[Any]) -> Result:
    agree([model.predict(X) for X in batches[:50]], [peer.predict(X) for X in batches[:50]])
    times = race_rows((model.predict, batches), (peer.predict, batches[:50]))
    return Result(f"predict(X[:1]), {work}", *times, 15)


def _array_row(
    work: str, model: Any, peer: Any, X: Any, y: Any, dtype: Any, target: float
) -> Iterator[Result]:
    model.fit(X, y)
    batches = [X[i : i + 1] for i in range(ROWS)]
    converted = [batch.astype(dtype) for batch in batches]
    onnx = peers.onnx_session(peer.fit(X, y), converted[0])
    agree([model.predict_one(row) for row in X[:ROWS]], [onnx(row)[0] for row in converted])
    yield from one_row(work, model, list(X[:ROWS]), onnx, converted, "onnxruntime", target)
    yield small_batch(work, model, peer, batches)


@benchmark("row-categorical")
def row_categorical() -> Iterator[Result]:
    X, y = data.codes(20_000, 64, 17, 10)
    models = nbfast.CategoricalNB(), sk.CategoricalNB()
    yield from _array_row("64 codes", *models, X.astype(np.int64), y, np.int64, 150)


@benchmark("row-gaussian")
def row_gaussian() -> Iterator[Result]:
    models = nbfast.GaussianNB(), sk.GaussianNB()
    yield from _array_row("64 floats", *models, *data.normal(20_000, 64, 10), np.float32, 25)


@benchmark("row-dict")
def row_dict() -> Iterator[Result]:
    from nltk import NaiveBayesClassifier

    X, y = data.public("adult_train", "income")
    model = nbfast.NaiveBayes().fit(X, y)
    bins = {name: np.searchsorted(cuts, X[name]) for name, cuts in model.bin_edges_.items()}
    binned = X.assign(**bins).fillna("?").to_dict("records")
    peer = NaiveBayesClassifier.train(list(zip(binned, y, strict=True)))
    rows = X[:ROWS].to_dict("records")
    same = [model.predict_one(a) == peer.classify(b) for a, b in zip(rows, binned, strict=False)]
    agree(np.mean(same), 1, 0.03)
    yield from one_row("adult dict", model, rows, peer.classify, binned[:ROWS], "nltk", 20)


@benchmark("row-sparse")
def row_sparse() -> Iterator[Result]:
    X, y = data.zipf(20_000, 100_000, 82, 20)
    model, peer = nbfast.MultinomialNB().fit(X, y), sk.MultinomialNB().fit(X, y)
    # In its own order, scikit-learn would copy this whole table for each row.
    peer.feature_log_prob_ = np.asfortranarray(peer.feature_log_prob_)
    rows = [X[i] for i in range(ROWS)]
    agree([model.predict_one(row) for row in rows], peer.predict(X[:ROWS]))
    yield from one_row("sparse row", model, rows, peer.predict, rows[:100], "scikit-learn", 100)
    yield small_batch("sparse row", model, peer, rows)


@benchmark("import")
def start_up() -> Iterator[Result]:
    code = (
        "from timeit import timeit; "
        "print(timeit('import numpy', number=1), timeit('from nbfast import NaiveBayes', number=1))"
    )
    with tempfile.TemporaryDirectory() as cache:  # with bytecode, as an installed package has
        command = [sys.executable, "-E", "-X", f"pycache_prefix={cache}", "-c", code]
        runs = [subprocess.check_output(command).split() for _ in range(12)]
    theirs, ours = np.array(runs, float).min(axis=0).tolist()
    yield Result("from nbfast import NaiveBayes", ours, theirs, 0.5, "import numpy", at_most=True)
