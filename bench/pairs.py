"""What terms for pairs of columns cost. `bench.accuracy` has what they gain."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from nbfast import NaiveBayes

from . import data, peers
from .harness import Result, agree, benchmark, peak_bytes, race, race_rows


def _chained(n_rows: int, n_columns: int, n_classes: int) -> tuple[Any, Any]:
    """Each column follows the one before by an amount that depends on the class."""
    X, y = data.normal(n_rows, n_columns, n_classes)
    slopes = np.random.default_rng(2).uniform(-0.8, 0.8, (n_classes, n_columns))
    for j in range(1, n_columns):
        X[:, j] += slopes[y, j] * X[:, j - 1]
    return X, y


def _scoring(work: str, X: Any, y: Any, rows: list[Any]) -> Iterator[Result]:
    paired, plain = NaiveBayes(pairs="fit").fit(X, y), NaiveBayes().fit(X, y)
    agree(np.mean(paired.predict(X) == paired.classes_[paired.predict_proba(X).argmax(axis=1)]), 1)
    agree(np.mean(paired.predict(rows) == paired.predict(X)[: len(rows)]), 1)
    batch = race(lambda: paired.predict(X), lambda: plain.predict(X))
    one = race_rows(*((model.scorer().predict_one, rows) for model in (paired, plain)))
    for step, times in (("predict", batch), ("one row", one)):
        note = f"{len(paired.pairs_)} pairs"
        yield Result(f"pairs, {work}: {step}", *times, 3, "no pairs", note=note, at_most=True)


@benchmark("pairs-scoring")
def scoring() -> Iterator[Result]:
    for n_classes in (2, 10):
        X, y = _chained(100_000, 48, n_classes)
        yield from _scoring(f"floats 100k x 48, {n_classes} classes", X, y, list(X[:300]))
    X, y = data.public("adult_train", "income")
    yield from _scoring("adult", X, y, X[:300].to_dict("records"))
    for name, target in (("optdigits_train", "digit"), ("letter", "class")):
        X, y = (part.to_numpy() for part in data.public(name, target))
        X = np.ascontiguousarray(X, np.uint8)
        yield from _scoring(f"{name.removesuffix('_train')} as uint8", X, y, list(X[:300]))


@benchmark("pairs-wide")
def wide() -> Iterator[Result]:
    X, y = _chained(7000, 300, 2)
    X = pd.DataFrame(X).add_prefix("x")
    models = NaiveBayes(pairs="fit"), peers.boosting(X, y)
    times = race(*(lambda m=m: m.fit(X[:5000], y[:5000]) for m in models), rounds=2)
    agree(*(model.score(X[5000:], y[5000:]) for model in models), 0.05)
    yield Result("pairs, floats 5,000 x 300: fit", *times, 3, "gradient boosting")
    X, y = _chained(2000, 10_000, 2)
    models = NaiveBayes(pairs="fit"), NaiveBayes()
    times = race(*(lambda m=m: m.fit(X, y) for m in models), rounds=1)
    agree(*(model.score(X, y) for model in models), 0.05)
    note = f"peak {peak_bytes(lambda: models[0].fit(X, y))[0] / 1e6:.0f} MB"
    yield Result(
        "pairs, floats 2,000 x 10,000: fit", *times, None, "no pairs", note=note, at_most=True
    )
