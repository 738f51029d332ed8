"""Accuracy where other models are well ahead: on large tables, and on text of many small classes.

Run it with: python -m bench.limits
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from nbfast import NaiveBayes

from . import accuracy, data, report
from .harness import Skip

LARGE = "covertype flights connect4 weather movielens diamonds"


def large_tables() -> Iterator[accuracy.Split]:
    for name in LARGE.split():
        frame = pd.read_parquet(data.path_of(name, "parquet"))
        yield accuracy.split(name, frame.drop(columns="label"), frame["label"])


def large_models(X: Any, y: Any) -> dict[str, Any]:
    from lightgbm import LGBMClassifier

    return {
        "`NaiveBayes()`": NaiveBayes(),
        '`pairs="fit"`': NaiveBayes(pairs="fit"),
        '`ferns="fit"`': NaiveBayes(ferns="fit"),
        "LightGBM, 100 rounds": LGBMClassifier(n_jobs=1, verbose=-1),
        "LightGBM, 500 rounds": LGBMClassifier(n_estimators=500, n_jobs=1, verbose=-1),
    }


def many_classes() -> str:
    """Return a table of the accuracy on offers for 952 products. The peer has no probabilities."""
    texts, y = data.messages("products")
    _, X, y, X_test, y_test = accuracy.split("products", np.array(texts, object), y)
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    models = {
        "n-grams": NaiveBayes(kinds="ngrams"),
        "n-grams, fitted": NaiveBayes(kinds="ngrams", feature_weights="fit"),
        "TF-IDF and `LinearSVC`": make_pipeline(make_union(words, characters), LinearSVC()),
    }
    right = [f"{100 * model.fit(X, y).score(X_test, y_test):.1f}" for model in models.values()]
    return report.markdown(["data", *models], [["products", *right]])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        with threadpool_limits(1):
            print(accuracy.table({"mean": accuracy.compare(large_tables(), large_models, 1)}))
            print(f"\n{many_classes()}")
    except Skip as reason:
        raise SystemExit(f"This {reason}.") from None
