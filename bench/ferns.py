"""What ferns gain and cost, against regularised boosting. `bench.accuracy` has each table."""

import io
import time
from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from nbfast import NaiveBayes

from . import data, peers
from .harness import Result, agree, benchmark, race, race_rows
from .released import RELEASE, released

BOOSTING = "regularised boosting"


def _seconds_to_fit(model: Any, X: Any, y: Any) -> float:
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


@benchmark("ferns-tables", slow=True)
def tables() -> Iterator[Result]:
    """The mean of three seeds."""
    from . import accuracy  # here, because it can be run as a program

    ours, theirs = [], []
    for _, X, y, *held_out in (*accuracy.first_ten(), *accuracy.further_fourteen()):
        for seed in range(3):
            model = NaiveBayes(ferns="fit")
            with mock.patch("nbfast._joint.fern_choice.SEED", seed):
                ours.append((_seconds_to_fit(model, X, y), *accuracy.measure(model, *held_out)))
        peer = peers.boosting(X, y)
        theirs.append((_seconds_to_fit(peer, X, y), *accuracy.measure(peer, *held_out)))
    (seconds, right, loss), peer = np.mean(ours, axis=0), np.mean(theirs, axis=0)
    yield Result("ferns, 24 tables: fit", 24 * seconds, 24 * peer[0], 15, BOOSTING)
    for work, figure, limit, unit, note in (
        ("rows wrong", 100 - right, 100 - 89.7, "%", f"{100 - peer[1]:.1f}%"),
        ("log-loss", loss, 0.229, "", f"{peer[2]:.3f}"),
    ):
        work, note = f"ferns, 24 tables: {work}", f"{BOOSTING} {note}"
        yield Result(work, figure, limit, 1, "the target", unit, note, at_most=True)


@benchmark("ferns-large", slow=True)
def large() -> Iterator[Result]:
    """Measure ferns on the six large tables, as the mean of three seeds."""
    from . import accuracy, limits  # here, because they can be run as programs

    scores, fits, predicts = [], [], []
    for _, X, y, X_test, y_test in limits.large_tables():
        models = NaiveBayes(ferns="fit"), released().NaiveBayes(ferns="fit")
        for seed in range(3):
            with mock.patch("nbfast._joint.fern_choice.SEED", seed):
                fits.append([_seconds_to_fit(model, X, y) for model in models])
            scores.append(accuracy.measure(models[0], X_test, y_test))
            predicts.append(race(*(partial(model.predict, X_test) for model in models), rounds=2))
    right, loss = np.mean(scores, axis=0)
    for work, figure, limit, unit in (
        ("rows wrong", 100 - right, 100 - 78.3, "%"),
        ("log-loss", loss, 0.505, ""),
    ):
        yield Result(
            f"ferns, large tables: {work}", figure, limit, 1, "the target", unit, at_most=True
        )
    for step, times, limit in (("fit", fits, 3), ("predict", predicts, 2)):
        yield Result(
            f"ferns, large tables: {step}", *np.sum(times, axis=0) / 3, limit, RELEASE, at_most=True
        )


@benchmark("ferns-large-rows", slow=True)
def large_rows() -> Iterator[Result]:
    """Time one row of each large table, as a dict for the scorer and as codes for LightGBM."""
    from . import limits

    for name, X, y, X_test, _ in limits.large_tables():
        scorer = NaiveBayes(ferns="fit").fit(X, y).scorer()
        booster, coded = peers.lightgbm(X, y)
        times = race_rows(
            (scorer.predict_one, X_test[:300].to_dict("records")),
            (lambda row, b=booster: b.predict(row, num_threads=1), list(coded[:300, None])),
        )
        yield Result(f"ferns, {name}: one row", *times, None, "LightGBM, 100 rounds")


@benchmark("ferns-rows", slow=True)
def ten_times_the_rows() -> Iterator[Result]:
    X, y = data.floats(3_000_000, 12, 3)
    y = (y + (X[:, 1] * X[:, 2] > 0)) % 3  # which only columns together can tell
    for n_rows in (3000, 30_000, 300_000):
        sizes = 10 * n_rows, n_rows
        calls = [partial(NaiveBayes(ferns="fit").fit, X[:size], y[:size]) for size in sizes]
        work = f"ferns, fit on {10 * n_rows:,} rows"
        yield Result(work, *race(*calls, rounds=2), 10, "a tenth of them", at_most=True)


@benchmark("ferns-scoring")
def scoring() -> Iterator[Result]:
    for name, target, gain in (("adult_train", "income", 5), ("letter", "class", 20)):
        X, y = data.public(name, target)
        models = NaiveBayes(ferns="fit").fit(X, y), peers.boosting(X, y).fit(X, y)
        agree(*(model.score(X, y) for model in models), 0.03)
        times = race(*(lambda m=model, X=X: m.predict(X) for model in models), rounds=3)
        work = f"ferns, {name.removesuffix('_train')}"
        yield Result(f"{work}: predict", *times, gain, BOOSTING)
        booster, coded = peers.lightgbm(X, y)
        times = race_rows(
            (models[0].scorer().predict_one, X[:300].to_dict("records")),
            (lambda row, b=booster: b.predict(row, num_threads=1), list(coded[:300, None])),
        )
        yield Result(f"{work}: one row", *times, 10, "LightGBM, already encoded")
    file, training = io.BytesIO(), ~data.test_rows(len(X))
    NaiveBayes(ferns="fit").fit(X[training], y[training]).save(file)
    yield Result("ferns, letter: the file", file.tell(), 4e6, 1, "the target", "B", at_most=True)


@benchmark("ferns-hard")
def hard() -> Iterator[Result]:
    """Noise, and a rare class that depends on columns together."""
    losses = []
    for rng in map(np.random.default_rng, range(3)):
        X, y = rng.normal(size=(3300, 100)), rng.integers(0, 2, 3300)
        model = NaiveBayes(ferns="fit").fit(X[:300], y[:300])
        losses.append(log_loss(y[300:], model.predict_proba(X[300:])))
    yield Result("ferns, noise: log-loss", np.mean(losses), 0.7, 1, "the target", "", at_most=True)
    X = rng.normal(size=(1_000_000, 12))
    risk = X[:, 0] * X[:, 1] + 1.5 * (X[:, 2] > 0) * X[:, 3] * X[:, 4] + rng.logistic(size=len(X))
    (X, held_out), (y, truth) = np.split(X, 2), np.split(risk > np.quantile(risk, 0.999), 2)
    models = (NaiveBayes(**{name: "fit"}).fit(X, y) for name in ("ferns", "pairs"))
    areas = [1 - roc_auc_score(truth, model.predict_proba(held_out)[:, 1]) for model in models]
    yield Result("ferns, 0.1% in one class: 1 - AUC", *areas, 1, "pairs", "", at_most=True)
