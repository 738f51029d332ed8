"""Accuracy and log-loss on ten public data sets: python -m bench.accuracy"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from nbfast import NaiveBayes

from . import data, peers
from .harness import Skip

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


def splits() -> Iterator[tuple[str, Any, Any, Any, Any]]:
    for name, target in OWN_SPLIT.items():
        yield name, *data.public(f"{name}_train", target), *data.public(f"{name}_test", target)
    for name, target in SPLIT_HERE.items():
        X, y = data.public(name, target)
        X = X.drop(columns="Instance_name", errors="ignore")
        test = np.random.RandomState(0).permutation(len(X)) % 3 == 0
        yield name, X[~test], y[~test], X[test], y[test]


def models(X: pd.DataFrame) -> dict[str, Any]:
    strings, numeric = peers.split_columns(X)
    one_hot = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), strings),
        (make_pipeline(SimpleImputer(), StandardScaler()), numeric),
    )
    ordinal = make_column_transformer(
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan), strings),
        remainder="passthrough",
    )
    boosting = HistGradientBoostingClassifier(
        categorical_features=list(range(len(strings))) or None,
        early_stopping=False,
        random_state=0,
    )
    return {
        "`NaiveBayes()`": NaiveBayes(),
        '`feature_weights="fit"`': NaiveBayes(feature_weights="fit"),
        "logistic regression": make_pipeline(one_hot, LogisticRegression(max_iter=1000)),
        "gradient boosting": make_pipeline(ordinal, boosting),
    }


def measure(model: Any, X: Any, y: Any) -> tuple[float, float]:
    """Percent right, and log-loss with probabilities clipped at 1e-15."""
    truth = np.asarray(y)[:, None] == model.classes_
    likelihood = (model.predict_proba(X) * truth).sum(axis=1)
    return 100 * model.score(X, y), -np.log(np.maximum(likelihood, 1e-15)).mean()


def main() -> None:
    def line(name: str, figures: Any) -> None:
        print(
            f"| {name} | " + " | ".join(f"{a:.1f} / {b:.3f}" for a, b in figures) + " |", flush=True
        )

    warnings.simplefilter("ignore")
    table = []
    for name, X, y, X_test, y_test in splits():
        entrants = models(X)
        if not table:
            print("| data | " + " | ".join(entrants) + " |\n|---" + "|--:" * len(entrants) + "|")
        table.append([measure(model.fit(X, y), X_test, y_test) for model in entrants.values()])
        line(name, table[-1])
    line("**mean**", np.mean(table, axis=0))


if __name__ == "__main__":
    try:
        main()
    except Skip as reason:
        raise SystemExit(f"This {reason}.") from None
