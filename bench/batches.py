"""fit and predict on large batches. To add a row, add a function like those below."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import naive_bayes as sk
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import nbfast

from . import data, peers
from .harness import Result, agree, benchmark, peak_bytes, race, read_once


def _memory(work: str, model: Any, X: Any, y: Any) -> Result:
    """Beyond the model and the output, against 16 bytes a row and 16 MB."""
    calls = (lambda: model.__sklearn_clone__().fit(X, y), lambda: model.predict(X))
    extra = max(peak - kept for peak, kept in map(peak_bytes, calls))
    allowed = 16 * X.shape[0] + 16e6
    return Result(f"{work}: extra memory", extra, allowed, 1, "the limit", "B", at_most=True)


def duel(
    models: dict[str, Any],
    peer: Any,
    X: Any,
    y: Any,
    targets: tuple[float, float],
    arrays: list[np.ndarray] | None = None,
    same_model: bool = True,
) -> Iterator[Result]:
    """`arrays` are the input's memory, for the floor. Unlike models need only mostly agree."""
    everyone = [*models.values(), peer]
    floor = [read_once(*arrays)] if arrays else []
    fits = race(*(lambda m=m: m.fit(X, y) for m in everyone), *floor, rounds=3)
    predicts = race(*(lambda m=m: m.predict(X) for m in everyone), *floor, rounds=3)
    for i, (work, model) in enumerate(models.items()):
        if same_model:
            agree(model.predict_proba(X[:20_000]), peer.predict_proba(X[:20_000]))
        agree(np.mean(model.predict(X) == peer.predict(X)), 1, 1e-5 if same_model else 0.1)
        for step, times, target in zip(("fit", "predict"), (fits, predicts), targets, strict=True):
            note = f"floor {times[-1] * 1e3:.1f} ms" if floor else ""
            peer_time = times[len(models)]
            yield Result(f"{work}: {step}", times[i], peer_time, target, note=note, headline=not i)
        if arrays:
            yield _memory(work, model, X, y)


def extras(work: str, model: Any, X: Any, y: Any, threads: bool = True) -> Iterator[Result]:
    """What probabilities cost, what a second thread gains, and how time grows with the rows."""
    proba, labels = race(lambda: model.predict_proba(X), lambda: model.predict(X))
    yield Result(f"{work}: predict_proba", proba, labels, 2, "predict", at_most=True)
    two = model.__sklearn_clone__().set_params(n_jobs=2).fit(X, y)
    for step, call in (("fit", lambda m: m.fit(X, y)), ("predict", lambda m: m.predict(X))):
        times = race(lambda call=call: call(two), lambda call=call: call(model), rounds=6)
        yield Result(f"{work}: {step}, 2 threads", *times, 1.6 if threads else None, "1 thread")


def _categorical(work: str, X: Any, y: Any, targets: tuple[float, float]) -> Iterator[Result]:
    models = {
        f"CategoricalNB, {work}": nbfast.CategoricalNB(),
        f"NaiveBayes, {work}": nbfast.NaiveBayes(priors="empirical"),
    }
    yield from duel(models, sk.CategoricalNB(), X, y, targets, [X])


@benchmark("categorical")
def categorical() -> Iterator[Result]:
    X, y = data.codes(500_000, 64, 17, 10)
    yield from _categorical("uint8 500k x 64", X, y, (100, 25))
    yield from extras("CategoricalNB, uint8", nbfast.CategoricalNB().fit(X, y), X, y)


@benchmark("categorical-int64")
def categorical_int64() -> Iterator[Result]:
    X, y = data.codes(500_000, 64, 17, 10)
    yield from _categorical("int64 500k x 64", X.astype(np.int64), y, (50, 18))


@benchmark("categorical-narrow")
def categorical_narrow() -> Iterator[Result]:
    yield from _categorical("uint8 1M x 22, 2 classes", *data.codes(1_000_000, 22, 8, 2), (35, 30))


@benchmark("gaussian")
def gaussian() -> Iterator[Result]:
    (X, y), model = data.normal(500_000, 64, 10), nbfast.GaussianNB()
    yield from duel({"GaussianNB, 500k x 64": model}, sk.GaussianNB(), X, y, (12, 25), [X])
    yield from extras("GaussianNB", model, X, y)


@benchmark("bernoulli")
def bernoulli() -> Iterator[Result]:
    (X, y), model = data.normal(500_000, 64, 10), nbfast.BernoulliNB()
    yield from duel({"BernoulliNB, 500k x 64": model}, sk.BernoulliNB(), X, y, (12, 8), [X])
    yield from extras("BernoulliNB", model, X, y, threads=False)


@benchmark("multinomial")
def multinomial() -> Iterator[Result]:
    X, y = data.codes(500_000, 64, 17, 10)
    X, model, peer = X.astype(np.float64), nbfast.MultinomialNB(), sk.MultinomialNB()
    yield from duel({"MultinomialNB, dense 500k x 64": model}, peer, X, y, (6, 2.5), [X])
    single = X.astype(np.float32)
    onnx = peers.onnx_session(peer, single[:1])
    agree(np.mean(model.predict(X) == onnx(single)), 1, 1e-3)
    times = race(lambda: model.predict(X), lambda: onnx(single))
    yield Result("MultinomialNB, dense: predict", *times, 1, "onnxruntime, float32")
    yield from extras("MultinomialNB, dense", model, X, y, threads=False)


def _sparse(n_classes: int, targets: tuple[float, float]) -> Iterator[Result]:
    X, y = data.zipf(200_000, 100_000, 82, n_classes)
    models = {f"MultinomialNB, CSR, {n_classes} classes": nbfast.MultinomialNB()}
    yield from duel(models, sk.MultinomialNB(), X, y, targets, [X.data, X.indices])


@benchmark("sparse-2")
def sparse_2() -> Iterator[Result]:
    yield from _sparse(2, (2.5, 2.5))


@benchmark("sparse-20")
def sparse_20() -> Iterator[Result]:
    yield from _sparse(20, (6, 3))


@benchmark("frame")
def frame() -> Iterator[Result]:
    X, y = (
        pd.concat([part] * 15, ignore_index=True) for part in data.public("adult_train", "income")
    )
    model = nbfast.NaiveBayes()
    models = {"NaiveBayes, adult frame x 15": model}
    yield from duel(models, peers.table_pipeline(X), X, y, (12, 8), same_model=False)
    weighted = nbfast.NaiveBayes(feature_weights="fit")
    times = race(lambda: weighted.fit(X, y), lambda: model.fit(X, y))
    yield Result('feature_weights="fit": fit', *times, None, "no weights", at_most=True)
    times = race(lambda: weighted.predict(X), lambda: model.predict(X))
    yield Result('feature_weights="fit": predict', *times, None, "no weights", at_most=True)


@benchmark("text")
def text() -> Iterator[Result]:
    messages, y = data.sms()
    models = {"NaiveBayes, SMS text x 20": nbfast.NaiveBayes(kinds="text", priors="empirical")}
    peer = make_pipeline(CountVectorizer(), sk.MultinomialNB())
    yield from duel(models, peer, messages * 20, np.tile(y, 20), (10, 10))


@benchmark("scaling")
def scaling() -> Iterator[Result]:
    """Both sizes are too large for the caches, which would otherwise be what is measured."""
    for model, (X, y) in (
        (nbfast.CategoricalNB(), data.codes(8_000_000, 64, 17, 10)),
        (nbfast.GaussianNB(), data.normal(2_000_000, 64, 10)),
        (nbfast.NaiveBayes(), data.normal(5_000_000, 8, 10)),
    ):
        n = len(X) // 10
        for step, call in (("fit", model.fit), ("predict", lambda X, _, m=model: m.predict(X))):
            sizes = ((X, y), (X[:n], y[:n]))
            times = race(*(lambda c=call, rows=rows: c(*rows) for rows in sizes), rounds=3)
            work = f"{type(model).__name__}, {len(X):,} rows: {step}"
            yield Result(work, *times, 12, "a tenth of the rows", at_most=True)
        yield _memory(f"{type(model).__name__}, {len(X):,} rows", model, X, y)
