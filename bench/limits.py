"""Accuracy and time on large tables, beside LightGBM: python -m bench.limits"""

import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from nbfast import NaiveBayes

from . import accuracy, data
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


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        with threadpool_limits(1):
            print(accuracy.table({"mean": accuracy.compare(large_tables(), large_models, 1)}))
    except Skip as reason:
        raise SystemExit(f"This {reason}.") from None
