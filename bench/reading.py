"""What it costs to read a decision, beside making it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import nbfast

from . import data
from .harness import Result, agree, benchmark, race, race_rows


@benchmark("top")
def top() -> Iterator[Result]:
    X, y = data.codes(20_000, 64, 17, 2000)
    scorer, rows = nbfast.CategoricalNB().fit(X, y).scorer(), list(X[:100])
    agree(
        *zip(
            *((next(iter(scorer.predict_proba_one(x, 5))), scorer.predict_one(x)) for x in rows),
            strict=True,
        )
    )
    times = race_rows(
        (lambda row: scorer.predict_proba_one(row, 5), rows), (scorer.predict_one, rows)
    )
    yield Result("top=5 of 2,000 classes, 64 codes", *times, 2, "predict_one", at_most=True)


@benchmark("contributions")
def contributions() -> Iterator[Result]:
    def measure(work: str, model: Any, X: Any, y: Any) -> Result:
        label, against = model.fit(X, y).classes_[:2]
        logs = model.predict_log_proba(X)
        agree(model.contributions(X, label, against).sum(axis=1), logs[:, 0] - logs[:, 1])
        times = race(lambda: model.contributions(X, label, against), lambda: model.predict_proba(X))
        return Result(f"contributions, {work}", *times, 5, "predict_proba", at_most=True)

    for n_classes in (2, 10):
        X, y = data.codes(100_000, 64, 17, n_classes)
        yield measure(f"uint8 100k x 64, {n_classes} classes", nbfast.CategoricalNB(), X, y)
    X, y = data.normal(100_000, 64, 10)
    for cls in (nbfast.NaiveBayes, nbfast.GaussianNB, nbfast.BernoulliNB, nbfast.MultinomialNB):
        yield measure(
            f"{cls.__name__}, floats 100k x 64", cls(), np.abs(X) - (cls is nbfast.BernoulliNB), y
        )
    yield measure(
        "adult with pairs", nbfast.NaiveBayes(pairs="fit"), *data.public("adult_train", "income")
    )
