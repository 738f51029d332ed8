"""Learning as the rows come: against river, and against the same work on a smaller model."""

import copy
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import nbfast

from . import data
from .harness import Result, agree, benchmark, race, race_rows

ROWS = 500


def _step(model: Any) -> Callable[[tuple[str, str]], None]:
    def step(example: tuple[str, str]) -> None:
        model.learn_one(*example)
        model.predict_one(example[0])

    return step


@benchmark("learn-one")
def learn_one() -> Iterator[Result]:
    from river import feature_extraction, naive_bayes

    messages, y = data.sms()
    examples = list(zip(messages, y.tolist(), strict=True))

    def ours() -> Any:
        return nbfast.NaiveBayes(kinds="text", priors="empirical", smoothing="laplace")

    def theirs() -> Any:
        return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()

    # Each message is new to the model, so its new words are paid for.
    calls = [lambda make=make: _prequential(make, examples) for make in (ours, theirs)]
    agree(np.mean(np.equal(*(call() for call in calls))), 1, 0.02)
    times = [seconds / len(examples) for seconds in race(*calls)]
    yield Result("predict_one + learn_one, SMS", *times, 3, "river")
    sized = [
        nbfast.NaiveBayes(kinds="text").fit([f"w{i}" for i in range(n)], np.resize(y, n))
        for n in (100_000, 10_000)
    ]
    times = race_rows(*((_step(model), examples[:ROWS]) for model in sized))
    yield Result("learn_one + predict_one, 100k tokens", *times, 2, "10k tokens", at_most=True)


def _prequential(make: Callable[[], Any], examples: list[tuple[Any, int]]) -> list[Any]:
    """Predict each row, then learn it."""
    model = make()
    model.learn_one(*examples[0])
    guesses = []
    for row, label in examples[1:]:
        guesses.append(model.predict_one(row))
        model.learn_one(row, label)
    return guesses


@benchmark("stream-missing")
def stream_with_missing_values() -> Iterator[Result]:
    """Dicts of six strings and four numbers. Three of the keys are absent from a fifth of them."""
    (X, y), rng = data.normal(1500, 10, 3), np.random.default_rng(0)
    rows = [
        {
            f"x{j}": value if j > 5 else f"level {round(2 * value)}"
            for j, value in enumerate(row)
            if j not in (0, 1, 9) or rng.random() > 0.2
        }
        for row in (X + 0.5 * y[:, None]).tolist()
    ]
    examples = list(zip(rows, y.tolist(), strict=True))
    calls = [
        lambda way=way: _prequential(lambda: nbfast.NaiveBayes(missing=way), examples)
        for way in ("level", "skip")
    ]
    agree(*(np.mean(np.array(call()) == y[1:]) for call in calls), 0.03)
    times = (seconds / len(rows) for seconds in race(*calls, rounds=7))
    yield Result('predict_one + learn_one, missing="level"', *times, 0.5, 'missing="skip"')


def _best_step(model: Any, step: Callable[[Any, int], Any], rows_added: int) -> float:
    """The mean time of 200 steps on a fresh copy of a model, with any growing that they cause."""
    model = copy.copy(model)
    step(model, 0)
    before, start = model.class_count_.sum(), time.perf_counter()
    for i in range(1, 201):
        step(model, i)
    seconds = time.perf_counter() - start
    agree(model.class_count_.sum(), before + 200 * rows_added)
    return seconds / 200


def _learn_and_forget(model: Any, i: int) -> None:
    model.learn_one({f"k{i}": "a"}, 0).forget([{f"k{i}": "a"}], [0])


@benchmark("stream-wide")
def wide() -> Iterator[Result]:
    def fitted(n: int, mapping: bool) -> Any:
        keys = [f"k{j}" for j in range(n)]
        model = nbfast.NaiveBayes(kinds=dict.fromkeys(keys, "categorical") if mapping else None)
        return model.fit([dict.fromkeys(keys, "a"), dict.fromkeys(keys, "b")], [0, 1])

    for work, mapping, rows_added, step in (
        ("learn_one, a known key", False, 1, lambda model, i: model.learn_one({f"k{i}": "a"}, 0)),
        ("learn_one, a new key", False, 1, lambda model, i: model.learn_one({f"n{i}": "a"}, 0)),
        ("learn_one, a kinds mapping", True, 1, lambda model, i: model.learn_one({"k1": "a"}, 0)),
        ("learn_one, a new class", False, 1, lambda model, i: model.learn_one({"k1": "a"}, -1 - i)),
        ("learn_one + forget", False, 0, _learn_and_forget),
    ):
        models = [fitted(n, mapping) for n in (10_000, 1000)]
        times = np.min(
            [[_best_step(m, step, rows_added) for m in models] for _ in range(5)], axis=0
        ).tolist()
        yield Result(f"{work}, 10,000 columns", *times, 2, "1,000 columns", at_most=True)


@benchmark("sparse-dicts")
def sparse_dicts() -> Iterator[Result]:
    """n dicts of five keys each, out of n keys."""

    def rows_of(n: int) -> tuple[list[dict[str, float]], np.ndarray]:
        keys = np.random.default_rng(0).integers(0, n, (n, 5)).tolist()
        y = data.labels(n, 2)
        return [{f"k{j}": k + 0.5 for j in row} for row, k in zip(keys, y, strict=True)], y

    sizes = [(nbfast.NaiveBayes(), *rows_of(n)) for n in (10_000, 1000)]
    for step, call in (
        ("fit", lambda m, X, y: m.fit(X, y)),
        ("predict", lambda m, X, y: m.predict(X)),
    ):
        times = race(*(lambda size=size, call=call: call(*size) for size in sizes), rounds=3)
        yield Result(f"10,000 dicts of 5 keys: {step}", *times, 20, "1,000 dicts", at_most=True)
    for model, X, y in sizes:
        agree(model.score(X, y), 1, 0.01)
