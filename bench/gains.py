"""The headline speeds beside the last release. None may lose a quarter, nor their mean 5%."""

import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import nbfast

from . import data
from .harness import Result, agree, benchmark, race, race_rows
from .released import RELEASE, released


def _inputs() -> Iterator[tuple[str, str, dict[str, Any], Any, Any]]:
    """Yield each kind of input, the name of its class, that class's settings, X and y."""
    yield "floats", "NaiveBayes", {}, *data.floats(300_000, 48, 10)
    adult = data.public("adult_train", "income")
    yield (
        "a pandas frame",
        "NaiveBayes",
        {},
        *(pd.concat([x] * 15, ignore_index=True) for x in adult),
    )
    X, y = data.codes(500_000, 64, 17, 10)
    yield "uint8 codes", "CategoricalNB", {}, X, y
    yield "dense counts", "MultinomialNB", {}, X.astype(np.float64), y
    yield "Gaussians", "GaussianNB", {}, *data.normal(500_000, 64, 10)
    yield "sparse counts", "MultinomialNB", {}, *data.zipf(200_000, 100_000, 82, 20)
    messages, y = data.sms()
    yield "words", "NaiveBayes", {"kinds": "text"}, messages * 20, np.tile(y, 20)


@benchmark("gains", slow=True)
def headline() -> Iterator[Result]:
    results = []
    for work, cls, settings, X, y in _inputs():
        models = [getattr(library, cls)(**settings) for library in (nbfast, released())]
        for step, arguments in (("fit", (X, y)), ("predict", (X,))):
            times = race(*(partial(getattr(model, step), *arguments) for model in models))
            results.append(Result(f"{work}: {step}", *times, 0.75, RELEASE))
        agree(np.mean(models[0].predict(X) == models[1].predict(X)), 1, 1e-4)
        if isinstance(X, pd.DataFrame):
            rows = X[:2000].to_dict("records")
            times = race_rows(*((model.scorer().predict_one, rows) for model in models))
            results.append(Result("one row through the scorer", *times, 0.75, RELEASE))
    yield from results
    mean = statistics.geometric_mean(result.ratio for result in results)
    yield Result("the geometric mean", 1, mean, 0.95, RELEASE, "x")
