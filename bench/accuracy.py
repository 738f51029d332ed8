"""Accuracy, log-loss and time on public tables: python -m bench.accuracy"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from nbfast import NaiveBayes

from . import data, peers, report
from .harness import Skip, race

OWN_SPLIT = {"adult": "income", "optdigits": "digit"}
SPLIT_HERE = {
    "mushroom": "class",
    "votes": "Class",
    "car": "class",
    "nursery": "class",
    "soybean": "class",
    "splice": "Class",
    "credit_g": "class",
    "penguins": "species",
}
FURTHER = (
    "letter spambase tic_tac_toe vehicle diabetes sick magic pendigits kr_vs_kp waveform credit_a "
    "cmc phoneme bank"
)
Split = tuple[str, Any, Any, Any, Any]
Scores = dict[str, dict[str, tuple[float, ...]]]
"""By set and by model: percent right, log-loss, seconds to fit and seconds to predict."""


def split(name: str, X: Any, y: Any) -> Split:
    test = data.test_rows(len(X))
    return name, X[~test], y[~test], X[test], y[test]


def first_ten() -> Iterator[Split]:
    for name, target in OWN_SPLIT.items():
        yield name, *data.public(f"{name}_train", target), *data.public(f"{name}_test", target)
    for name, target in SPLIT_HERE.items():
        X, y = data.public(name, target)
        yield split(name, X.drop(columns="Instance_name", errors="ignore"), y)


def further_fourteen() -> Iterator[Split]:
    for name in FURTHER.split():
        yield split(name, *data.public(name, "class"))


def shipped() -> Iterator[Split]:
    """Sets that need no folder, and that played no part in choosing the method."""
    for name in ("iris", "wine", "breast_cancer"):
        yield split(name, *getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True))
    for name, (X, y) in {
        "hastie": datasets.make_hastie_10_2(6000, random_state=0),
        "moons": datasets.make_moons(3000, noise=0.3, random_state=0),
        "clusters": datasets.make_classification(
            6000, 30, n_informative=10, n_classes=4, random_state=0
        ),
    }.items():
        yield split(name, pd.DataFrame(X).add_prefix("x"), y)


def table_models(X: pd.DataFrame, y: Any) -> dict[str, Any]:
    strings, numeric = peers.split_columns(X)
    one_hot = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), strings),
        (make_pipeline(SimpleImputer(), StandardScaler()), numeric),
    )
    return {
        "`NaiveBayes()`": NaiveBayes(),
        '`feature_weights="fit"`': NaiveBayes(feature_weights="fit"),
        '`pairs="fit"`': NaiveBayes(pairs="fit"),
        '`ferns="fit"`': NaiveBayes(ferns="fit"),
        "logistic regression": make_pipeline(one_hot, LogisticRegression(max_iter=1000)),
        "gradient boosting": peers.boosting(X, y),
    }


def measure(model: Any, X: Any, y: Any) -> tuple[float, float]:
    """Percent right, and log-loss with probabilities clipped at 1e-15, or NaN without any."""
    if not hasattr(model, "predict_proba"):
        return 100 * model.score(X, y), np.nan
    truth = np.asarray(y)[:, None] == model.classes_
    likelihood = (model.predict_proba(X) * truth).sum(axis=1)
    return 100 * model.score(X, y), -np.log(np.maximum(likelihood, 1e-15)).mean()


def compare(
    splits: Iterator[Split], models: Callable[[Any, Any], dict[str, Any]], rounds: int = 2
) -> Scores:
    scores = {}
    for name, *rows in splits:
        print(f"fitting {name}", file=sys.stderr, flush=True)
        entrants = models(*rows[:2])
        scores[name] = dict(zip(entrants, run(list(entrants.values()), rounds, *rows), strict=True))
    return scores


def table(groups: dict[str, Scores]) -> str:
    """A line for each set and each group's mean; then the times, summed over all the sets."""

    def line(name: str, figures: Any) -> list[str]:
        cells = (f"{right:.1f} / {loss:.3f}" for right, loss, *_ in figures)
        return [name, *(cell.removesuffix(" / nan") for cell in cells)]

    lines, everything = [], []
    for group, scores in groups.items():
        own = {name: list(by_model.values()) for name, by_model in scores.items()}
        lines += [line(name, figures) for name, figures in own.items()]
        if len(own) > 1:
            lines.append(line(f"**{group}**", np.mean(list(own.values()), axis=0)))
        everything += own.values()
    if len(groups) > 1:
        lines.append(line(f"**all {len(everything)}**", np.mean(everything, axis=0)))
    for step, times in zip(("fit", "predict"), np.sum(everything, axis=0).T[2:], strict=True):
        lines.append([f"seconds to {step} all", *map(report.figure, times)])
    return report.markdown(["data", *next(iter(scores.values()))], lines)


def run(
    entrants: list[Any], rounds: int, X: Any, y: Any, X_test: Any, y_test: Any
) -> list[tuple[float, ...]]:
    """Each model's accuracy, log-loss, time to fit and time to predict."""
    fits = race(*(lambda m=m: m.fit(X, y) for m in entrants), rounds=rounds, least=0.02)
    predicts = race(*(lambda m=m: m.predict(X_test) for m in entrants), rounds=rounds, least=0.02)
    return [
        (*measure(model, X_test, y_test), *times)
        for model, *times in zip(entrants, fits, predicts, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.accuracy", description=__doc__)
    parser.add_argument("--shipped", action="store_true", help="use scikit-learn's own sets")
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        if parser.parse_args().shipped:
            groups = {"mean": shipped()}
        else:
            groups = {"these ten": first_ten(), "these fourteen": further_fourteen()}
        print(table({name: compare(sets, table_models) for name, sets in groups.items()}))


if __name__ == "__main__":
    try:
        main()
    except Skip as reason:
        raise SystemExit(f"This {reason}.") from None
