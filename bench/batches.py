"""fit and predict on large batches. To add a row, add a function like those below."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import naive_bayes as sk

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
    may_differ: float = 0,
) -> Iterator[Result]:
    """`arrays` are the input's memory, for the floor. A peer that is another model may differ
    on a share of the labels.
    """
    everyone = [*models.values(), peer]
    floor = [read_once(*arrays)] if arrays else []
    fits = race(*(lambda m=m: m.fit(X, y) for m in everyone), *floor, rounds=3)
    predicts = race(*(lambda m=m: m.predict(X) for m in everyone), *floor, rounds=3)
    for i, (work, model) in enumerate(models.items()):
        if not may_differ:
            agree(model.predict_proba(X[:20_000]), peer.predict_proba(X[:20_000]))
        agree(np.mean(model.predict(X) == peer.predict(X)), 1, may_differ or 1e-5)
        for step, times, target in zip(("fit", "predict"), (fits, predicts), targets, strict=True):
            note = f"floor {times[-1] * 1e3:.1f} ms" if floor else ""
            peer_time = times[len(models)]
            yield Result(f"{work}: {step}", times[i], peer_time, target, note=note)
        if arrays:
            yield _memory(work, model, X, y)


def extras(work: str, model: Any, X: Any, y: Any, threads: bool = True) -> Iterator[Result]:
    """What probabilities cost, what a second thread gains, and how time grows with the rows."""
    proba, labels = race(lambda: model.predict_proba(X), lambda: model.predict(X))
    yield Result(f"{work}: predict_proba", proba, labels, None, "predict", at_most=True)
    two = model.__sklearn_clone__().set_params(n_jobs=2).fit(X, y)
    agree(two.predict(X), model.predict_proba(X).argmax(axis=1))
    for step, call in (("fit", lambda m: m.fit(X, y)), ("predict", lambda m: m.predict(X))):
        times = race(lambda call=call: call(two), lambda call=call: call(model), rounds=6)
        yield Result(f"{work}: {step}, 2 threads", *times, 1.6 if threads else None, "1 thread")


def _categorical(work: str, X: Any, y: Any, targets: tuple[float, float]) -> Iterator[Result]:
    models = {
        f"CategoricalNB, {work}": nbfast.CategoricalNB(),
        f"NaiveBayes, {work}": nbfast.NaiveBayes(priors="empirical"),
    }
    yield from duel(models, sk.CategoricalNB(), X, y, targets, [X])


@benchmark("floats")
def floats() -> Iterator[Result]:
    X, y = data.floats(350_000, 48, 10)
    (X, held_out), (y, truth) = np.split(X, [300_000]), np.split(y, [300_000])
    model, peer = nbfast.NaiveBayes(), peers.binning_pipeline()
    models = {"NaiveBayes, floats 300k x 48": model}
    yield from duel(models, peer, X, y, (20, 15), [X], may_differ=0.2)
    wrong = [100 - 100 * each.score(held_out, truth) for each in (model, peer)]
    yield Result(
        "NaiveBayes, floats 300k x 48: held-out rows wrong", *wrong, 1, unit="%", at_most=True
    )


@benchmark("categorical")
def categorical() -> Iterator[Result]:
    X, y = data.codes(500_000, 64, 17, 10)
    yield from _categorical("uint8 500k x 64", X, y, (250, 80))
    yield from extras("CategoricalNB, uint8", nbfast.CategoricalNB().fit(X, y), X, y)


@benchmark("categorical-int64")
def categorical_int64() -> Iterator[Result]:
    X, y = data.codes(500_000, 64, 17, 10)
    yield from _categorical("int64 500k x 64", X.astype(np.int64), y, (80, 35))


@benchmark("categorical-narrow")
def categorical_narrow() -> Iterator[Result]:
    yield from _categorical("uint8 1M x 22, 2 classes", *data.codes(1_000_000, 22, 8, 2), (80, 50))


@benchmark("gaussian")
def gaussian() -> Iterator[Result]:
    (X, y), model = data.normal(500_000, 64, 10), nbfast.GaussianNB()
    yield from duel({"GaussianNB, 500k x 64": model}, sk.GaussianNB(), X, y, (12, 45), [X])
    yield from extras("GaussianNB", model, X, y)


@benchmark("bernoulli")
def bernoulli() -> Iterator[Result]:
    (X, y), model = data.normal(500_000, 64, 10), nbfast.BernoulliNB()
    yield from duel({"BernoulliNB, 500k x 64": model}, sk.BernoulliNB(), X, y, (12, 18), [X])
    yield from extras("BernoulliNB", model, X, y, threads=False)


@benchmark("multinomial")
def multinomial() -> Iterator[Result]:
    X, y = data.codes(500_000, 64, 17, 10)
    X, model, peer = X.astype(np.float64), nbfast.MultinomialNB(), sk.MultinomialNB()
    yield from duel({"MultinomialNB, dense 500k x 64": model}, peer, X, y, (6, 4), [X])
    single = X.astype(np.float32)
    onnx = peers.onnx_session(peer, single[:1])
    agree(np.mean(model.predict(X) == onnx(single)), 1, 1e-3)
    times = race(lambda: model.predict(X), lambda: onnx(single))
    yield Result("MultinomialNB, dense: predict", *times, 1, "onnxruntime, float32")
    yield from extras("MultinomialNB, dense", model, X, y, threads=False)


@benchmark("daal4py")
def beside_daal4py() -> Iterator[Result]:
    for shape in ((500_000, 64, 17, 10), (8000, 2000, 17, 120)):
        X, y = data.codes(*shape)
        X, ours, peer = X.astype(np.float64), nbfast.MultinomialNB(), peers.Daal4pyMultinomial()
        work = "MultinomialNB, dense {:,} x {:,}, {:,} classes".format(*X.shape, shape[-1])
        for step, call in (("fit", lambda m, X=X, y=y: m.fit(X, y)), ("predict", None)):
            call = call or (lambda m, X=X: m.predict(X))
            times = race(lambda call=call, m=ours: call(m), lambda call=call, m=peer: call(m))
            yield Result(f"{work}: {step}", *times, None, "daal4py")
        agree(np.mean(ours.predict(X) == peer.predict(X)), 1, 1e-3)


def _sparse(n_classes: int, targets: tuple[float, float]) -> Iterator[Result]:
    X, y = data.zipf(200_000, 100_000, 82, n_classes)
    models = {f"MultinomialNB, CSR, {n_classes} classes": nbfast.MultinomialNB()}
    yield from duel(models, sk.MultinomialNB(), X, y, targets, [X.data, X.indices])


@benchmark("sparse-2")
def sparse_2() -> Iterator[Result]:
    yield from _sparse(2, (2.5, 5))


@benchmark("sparse-20")
def sparse_20() -> Iterator[Result]:
    yield from _sparse(20, (6, 5))


@benchmark("frame")
def frame() -> Iterator[Result]:
    X, y = (
        pd.concat([part] * 15, ignore_index=True) for part in data.public("adult_train", "income")
    )
    model = nbfast.NaiveBayes()
    models = {"NaiveBayes, adult frame x 15": model}
    yield from duel(models, peers.table_pipeline(X), X, y, (45, 25), may_differ=0.1)
    weighted = nbfast.NaiveBayes(feature_weights="fit")
    times = race(lambda: weighted.fit(X, y), lambda: model.fit(X, y))
    agree(weighted.score(X, y), model.score(X, y), 0.05)
    yield Result('feature_weights="fit": fit', *times, None, "no weights", at_most=True)
    times = race(lambda: weighted.predict(X), lambda: model.predict(X))
    yield Result('feature_weights="fit": predict', *times, None, "no weights", at_most=True)


@benchmark("ties")
def ties() -> Iterator[Result]:
    """Each class has a twin, so the first pass of `predict` can settle no row."""
    X, y = data.codes(100_000, 64, 17, 5)
    X, y = np.tile(X, (2, 1)), np.concatenate([y, y + 5])
    for cls in (nbfast.CategoricalNB, nbfast.GaussianNB, nbfast.MultinomialNB):
        model = cls().fit(X, y)
        agree(model.predict(X), model.predict_joint_log_proba(X).argmax(axis=1))
        times = race(lambda m=model: m.predict(X), lambda m=model: m.predict_joint_log_proba(X))
        work = f"{cls.__name__}, every row a tie: predict"
        yield Result(work, *times, 1.5, "the float64 joint", at_most=True)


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
        agree(model.predict(X[:n]), model.predict_proba(X[:n]).argmax(axis=1))
        yield _memory(f"{type(model).__name__}, {len(X):,} rows", model, X, y)


@benchmark("strings")
def numbers_as_strings() -> Iterator[Result]:
    X, y = data.normal(1_000_000, 1, 2)
    strings = pd.Series(X[:, 0].round(6)).astype(str)
    strings[::1000] = "?"
    for dtype in ("str", object):
        frame = strings.astype(dtype).to_frame("x")

        def converted(frame: Any = frame) -> Any:
            return nbfast.NaiveBayes().fit(frame.apply(pd.to_numeric, errors="coerce"), y)

        def as_it_is(frame: Any = frame) -> Any:
            return nbfast.NaiveBayes().fit(frame, y)

        agree(as_it_is().predict_proba(frame[:999]), converted().predict_proba(frame[:999]))
        work = f"fit, a million numbers as strings ({frame['x'].dtype})"
        yield Result(work, *race(as_it_is, converted), 2, "to_numeric and fit", at_most=True)
