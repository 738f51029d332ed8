"""Seeded synthetic inputs, and the public data sets in the folder NBFAST_DATA."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .harness import Skip


def labels(n_rows: int, n_classes: int) -> np.ndarray:
    return np.random.default_rng(1).permutation(n_rows) % n_classes


def codes(n_rows: int, n_columns: int, levels: int, n_classes: int) -> tuple[Any, Any]:
    """Every level is equally common, which is the worst case for caches."""
    rng, y = np.random.default_rng(0), labels(n_rows, n_classes)
    dtype = np.uint8 if levels <= 256 else np.uint16
    X = rng.integers(0, levels, (n_rows, n_columns), dtype=dtype)
    typical = rng.integers(0, levels, (n_classes, n_columns), dtype=dtype)
    return np.where(rng.integers(0, 10, X.shape, dtype=np.uint8) == 0, typical[y], X), y


def normal(n_rows: int, n_columns: int, n_classes: int) -> tuple[Any, Any]:
    rng, y = np.random.default_rng(0), labels(n_rows, n_classes)
    X = rng.standard_normal((n_rows, n_columns))
    X += rng.normal(0, 0.2, (n_classes, n_columns))[y]
    return X, y


def floats(n_rows: int, n_columns: int, n_classes: int) -> tuple[Any, Any]:
    """Every third column is log-normal."""
    X, y = normal(n_rows, n_columns, n_classes)
    X[:, ::3] = np.exp(X[:, ::3])
    return X, y


def zipf(n_rows: int, n_columns: int, per_row: int, n_classes: int) -> tuple[Any, Any]:
    """Word counts: a word's frequency is inverse to its rank, and ranks lie in no order."""
    rng = np.random.default_rng(0)
    ranks = (n_columns ** rng.random(n_rows * per_row)).astype(np.int32) - 1
    columns = rng.permutation(n_columns).astype(np.int32)[ranks]
    starts = np.arange(0, len(columns) + 1, per_row, dtype=np.int32)
    X = sparse.csr_matrix((np.ones(len(columns)), columns, starts), (n_rows, n_columns))
    X.sum_duplicates()
    return X.copy(), labels(n_rows, n_classes)


def path_of(name: str, suffix: str = "[ct]sv*") -> Path:
    folder = os.environ.get("NBFAST_DATA")
    found = sorted(Path(folder).rglob(f"{name}.{suffix}")) if folder else []
    if not found:
        raise Skip(f"needs {name} in the folder NBFAST_DATA")
    return found[0]


def public(name: str, target: str, **options: Any) -> tuple[pd.DataFrame, pd.Series]:
    frame = pd.read_csv(
        path_of(name), keep_default_na=False, **{"na_values": ["?", "NA"]} | options
    )
    return frame.drop(columns=target), frame[target]


def test_rows(n_rows: int) -> np.ndarray:
    """Which rows are held out, for a set that has no split of its own."""
    return np.random.RandomState(0).permutation(n_rows) % 3 == 0


def messages(name: str) -> tuple[list[str], np.ndarray]:
    frame, y = public(name, "label", sep="\t", quoting=3, dtype=str, na_values=[])
    return frame.iloc[:, 0].fillna("").tolist(), y.to_numpy(str)


def sms() -> tuple[list[str], np.ndarray]:
    return messages("sms_spam")


def large(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Return one of the six large tables, and its labels as numbers."""
    frame = pd.read_parquet(path_of(name, "parquet"))
    labels = frame.pop("label")
    return frame, pd.factorize(labels, sort=True)[0]
