"""All that concerns one row, beside the last release and beside river."""

import time
from collections import namedtuple
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import nbfast

from . import data
from .harness import Result, agree, benchmark, race, race_rows
from .released import RELEASE, released

N_LEARNT, N_TIMED = 1000, 2000  # rows of a stream


def time_steps(
    starts: list[Callable[[], Any]], examples: list[tuple[Any, Any]], tolerance: float = 0.01
) -> list[float]:
    """Return each model's best time to predict a row that it has not seen, and then learn it."""
    best = [np.inf] * len(starts)
    for _ in range(3):
        accuracies = []
        for i, start in enumerate(starts):
            model = start()
            n_right = 0
            began = time.perf_counter()
            for row, label in examples:
                n_right += model.predict_one(row) == label
                model.learn_one(row, label)
            best[i] = min(best[i], (time.perf_counter() - began) / len(examples))
            accuracies.append(n_right / len(examples))
        agree(accuracies, accuracies[0], tolerance)
    return best


def streamed(model: Any, examples: list[tuple[Any, Any]]) -> Any:
    for row, label in examples:
        model.learn_one(row, label)
    return model


def steps(
    work: str,
    start: Callable[[Any, list[Any]], Any],
    examples: list[Any],
    target: float,
    river: Any,
) -> Iterator[Result]:
    """Time a stream whose first rows `start(library, examples)` learns, and river's as well."""
    first, rest = examples[:N_LEARNT], examples[N_LEARNT : N_LEARNT + N_TIMED]
    starts = [lambda library=library: start(library, first) for library in (nbfast, released())]
    yield Result(f"a step: {work}", *time_steps(starts, rest), target, RELEASE)
    if river is not None:
        make, convert = river
        converted = [(convert(row), label) for row, label in examples[: N_LEARNT + N_TIMED]]
        (ours,) = time_steps(starts[:1], rest)
        (theirs,) = time_steps(
            [lambda: streamed(make(), converted[:N_LEARNT])], converted[N_LEARNT:]
        )
        yield Result(f"a step: {work}", ours, theirs, 2, "river")


def from_nothing(**settings: Any) -> Callable[[Any, list[Any]], Any]:
    return lambda library, examples: streamed(library.NaiveBayes(**settings), examples)


def fitted(cls: str = "NaiveBayes", **settings: Any) -> Callable[[Any, list[Any]], Any]:
    def start(library: Any, examples: list[Any]) -> Any:
        return getattr(library, cls)(**settings).fit(*map(list, zip(*examples, strict=True)))

    return start


def as_examples(X: Any, y: Any) -> list[tuple[Any, Any]]:
    rows = [{f"x{j}": value for j, value in enumerate(row)} for row in X.tolist()]
    return list(zip(rows, y.tolist(), strict=True))


def as_tokens(row: dict[str, Any]) -> dict[str, int]:
    """Return a row as river's MultinomialNB takes categories."""
    return {f"{key}={value}": 1 for key, value in row.items()}


@benchmark("steps-synthetic")
def synthetic_steps() -> Iterator[Result]:
    from river.naive_bayes import GaussianNB, MultinomialNB

    X, y = data.normal(N_LEARNT + N_TIMED, 10, 3)
    X += 0.5 * y[:, None]
    numbers = as_examples(X, y)
    counts = as_examples(np.clip(np.round(X + 2), 0, 5).astype(int), y)
    levels = as_examples(np.array(list("abcdef"))[np.clip(np.round(X + 2), 0, 5).astype(int)], y)
    gaussian, multinomial = (GaussianNB, dict), (MultinomialNB, dict)
    for work, start, examples, target, river in (
        ("10 categorical columns", from_nothing(), levels, 10, (MultinomialNB, as_tokens)),
        ("10 Gaussian columns", from_nothing(kinds="gaussian"), numbers, 8, gaussian),
        ("10 binned columns", from_nothing(), numbers, 2.5, gaussian),
        ("`GaussianNB`, 10 columns", fitted("GaussianNB"), numbers, 20, gaussian),
        ("`MultinomialNB`, 10 columns", fitted("MultinomialNB"), counts, 20, multinomial),
    ):
        yield from steps(work, start, examples, target, river)
    for work, examples in (("categorical", levels), ("binned", numbers)):
        starts = [
            lambda library=library, first=examples[:1]: streamed(library.NaiveBayes(), first)
            for library in (nbfast, released())
        ]
        times = time_steps(starts, examples[1:N_LEARNT], 0.02)
        yield Result(f"a step: the first 1,000 rows of 10 {work} columns", *times, None, RELEASE)


def adult() -> tuple[Any, list[tuple[Any, Any]]]:
    X, y = data.public("adult_train", "income")
    return X, list(zip(X.to_dict("records"), y.tolist(), strict=True))


@benchmark("steps-public")
def public_steps() -> Iterator[Result]:
    from river import feature_extraction, naive_bayes

    messages, y = data.sms()
    sms = list(zip(messages, y.tolist(), strict=True))
    words = lambda: feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(), str
    yield from steps("SMS by words", from_nothing(kinds="text"), sms, 5, words)
    yield from steps("SMS by n-grams", from_nothing(kinds="ngrams"), sms, 3, words)
    _, examples = adult()
    tokens = naive_bayes.MultinomialNB, as_tokens
    yield from steps("adult", fitted(), examples, 4, tokens)
    yield from steps("adult with pairs", fitted(pairs="fit"), examples, 10, None)
    yield from steps("adult with ferns", fitted(ferns="fit"), examples, 10, None)


def gain(
    work: str, models: list[Any], call: Callable[[Any], Any], rows: list[Any], target: float
) -> Result:
    """Time `call(model)` on each row, for a model of today's code and one of the release."""
    return Result(work, *race_rows(*((call(model), rows) for model in models)), target, RELEASE)


@benchmark("row-shapes")
def row_shapes() -> Iterator[Result]:
    import polars as pl

    X, examples = adult()
    X = X.rename(columns=lambda name: name.replace("-", "_"))
    y = [label for _, label in examples]
    models = [library.NaiveBayes().fit(X, y) for library in (nbfast, released())]
    complete = X.dropna()[:300]
    rows = complete.to_dict("records")
    Row = namedtuple("Row", X.columns)  # type: ignore[misc]
    expected = models[0].predict(complete)
    for work, shaped, target in (
        ("a pandas `Series`", [row for _, row in complete.iterrows()], 10),
        ("a named tuple", [Row(**row) for row in rows], 30),
        (
            "a dict with numbers as strings",
            [{k: str(v) for k, v in row.items()} for row in rows],
            5,
        ),
        (
            "a dict with keys in capitals",
            [{k.upper(): v for k, v in row.items()} for row in rows],
            10,
        ),
        (
            "a dict of NumPy scalars",
            [{k: np.array(v)[()] for k, v in row.items()} for row in rows],
            4,
        ),
        ("a dict", rows, 0.75),
    ):
        assert list(map(models[0].scorer().predict_one, shaped)) == list(expected)
        yield gain(f"the scorer: {work}", models, lambda m: m.scorer().predict_one, shaped, target)
    frames = [complete[i : i + 1] for i in range(50)]
    for library, batches in (("pandas", frames), ("polars", list(map(pl.from_pandas, frames)))):
        agree(*(model.predict_proba(batches[0]) for model in models))
        work = f"`predict_proba` of a {library} frame of one row"
        yield gain(work, models, lambda model: model.predict_proba, batches, 3)
    lists = X[:5000].to_numpy().tolist()
    times = race(*(lambda model=model: model.predict(lists) for model in models))
    yield Result("`predict` of a list of lists, for each row", *np.divide(times, 5000), 2, RELEASE)

    def explaining(model: Any) -> Callable[[Any], Any]:
        return lambda row: model.explain(row).contributions

    yield gain("`explain` a row of adult", models, explaining, rows, 10)
    messages, y_of_sms = data.sms()
    by_ngrams = [
        lib.NaiveBayes(kinds="ngrams").fit(messages, y_of_sms) for lib in (nbfast, released())
    ]
    yield gain("`explain` an SMS by n-grams", by_ngrams, explaining, list(messages[:50]), 30)

    def updating(model: Any) -> Callable[[Any], Any]:
        return lambda batch: model.partial_fit(*batch).forget(*batch)

    half = len(X) // 2
    models = [library.NaiveBayes().fit(X[:half], y[:half]) for library in (nbfast, released())]
    starts = range(half, half + 400, 8)
    batches = [(X[i : i + 8].to_dict("records"), y[i : i + 8]) for i in starts]
    yield gain("`partial_fit` and then `forget` of 8 dicts", models, updating, batches, 10)
