"""Accuracy with no cleaning, on raw tables and on text with rare classes: python -m bench.raw"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nbfast import NaiveBayes

from . import accuracy, data
from .harness import Skip

TABLES = "titanic telco birdstrikes movies flights salaries midwest lending"
MORE_TABLES = (
    "rent_br cars_in flats_tr flats_cn bikes_de kidney tweets playstore car_claims payments"
)
MANY_CLASSES = "banking77 clinc150 langid"


def raw_tables(names: str = TABLES) -> Iterator[accuracy.Split]:
    for name in names.split():
        frame = pd.read_csv(data.path_of(name))
        yield accuracy.split(name, frame.drop(columns="label"), frame["label"])


def more_raw_tables() -> Iterator[accuracy.Split]:
    return raw_tables(MORE_TABLES)


def with_rare_classes() -> Iterator[accuracy.Split]:
    """In the order of their labels, the classes keep from all to 3% of their training rows."""
    for name in MANY_CLASSES.split():
        texts, y = data.messages(name)
        _, X, y, X_test, y_test = accuracy.split(name, np.array(texts, object), y)
        labels, kept = np.unique(y), np.zeros(len(y), bool)
        for label, share in zip(labels, np.geomspace(1, 0.03, len(labels)), strict=True):
            rows = np.flatnonzero(y == label)
            kept[rows[: int(np.ceil(share * len(rows)))]] = True
        yield name, X[kept], y[kept], X_test, y_test


def table_models(X: Any, y: Any) -> dict[str, Any]:
    return {
        "`NaiveBayes()`": NaiveBayes(),
        '`pairs="fit"`': NaiveBayes(pairs="fit"),
        '`ferns="fit"`': NaiveBayes(ferns="fit"),
    }


def text_models(X: Any, y: Any) -> dict[str, Any]:
    return {
        "words, Laplace": NaiveBayes(kinds="text", smoothing="laplace"),
        "words": NaiveBayes(kinds="text"),
        "n-grams, Laplace": NaiveBayes(kinds="ngrams", smoothing="laplace"),
        "n-grams": NaiveBayes(kinds="ngrams"),
        "n-grams, fitted weights": NaiveBayes(kinds="ngrams", feature_weights="fit"),
    }


def tables() -> list[str]:
    raw = {
        group: accuracy.compare(raw_tables(names), table_models, 1)
        for group, names in (("mean of eight", TABLES), ("mean of ten more", MORE_TABLES))
    }
    text = {"mean": accuracy.compare(with_rare_classes(), text_models, 1)}
    return [accuracy.table(raw), accuracy.table(text)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        with threadpool_limits(1):
            print(*tables(), sep="\n\n")
    except Skip as reason:
        raise SystemExit(f"This {reason}.") from None
