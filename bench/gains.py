"""Batches beside release 0.2.0, which is built from this clone's history and vendored."""

import functools
import importlib
import statistics
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

import nbfast

from . import data, sweep
from .harness import Result, Skip, agree, benchmark, race, read_once

COMMIT, AGAINST = "c660b19", "nbfast 0.2.0"
ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "build" / COMMIT


@functools.cache
def earlier() -> ModuleType:
    vendored = FOLDER / "vendor" / "nbfast_0_2"
    if not vendored.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        archive = FOLDER / "source.tar"
        if subprocess.run(["git", "archive", "-o", archive, COMMIT], cwd=ROOT).returncode:
            raise Skip(f"needs a clone that has commit {COMMIT}")
        with tarfile.open(archive) as source:
            source.extractall(FOLDER, filter="data")
        build = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
        subprocess.run(build, cwd=FOLDER, check=True, capture_output=True)
        vendored.parent.mkdir(exist_ok=True)
        (FOLDER / "src" / "nbfast").rename(vendored)
    sys.path.append(str(vendored.parent))
    return importlib.import_module(vendored.name)


def gain(
    work: str,
    cls: str,
    X: Any,
    y: Any,
    target: float | None,
    step: str = "predict",
    **settings: Any,
) -> Result:
    """The note has the floor, for an array."""
    models = [getattr(library, cls)(**settings).fit(X, y) for library in (nbfast, earlier())]
    arguments = (X, y) if step == "fit" else (X,)
    calls = [functools.partial(getattr(model, step), *arguments) for model in models]
    if isinstance(X, np.ndarray) or hasattr(X, "indices"):
        calls.append(read_once(X) if isinstance(X, np.ndarray) else read_once(X.data, X.indices))
    ours, theirs, *floor = race(*calls, least=0.05)
    chosen = models[0].classes_[models[0].predict_joint_log_proba(X).argmax(axis=1)]
    agree(np.mean(models[0].predict(X) == chosen), 1, 0)
    note = f"floor {floor[0] * 1e3:.1f} ms" if floor else ""
    return Result(f"{work}: {step}", ours, theirs, target, AGAINST, note=note)


@benchmark("gains-codes", slow=True)
def codes() -> Iterator[Result]:
    yield gain("floats 300k x 48", "NaiveBayes", *data.floats(300_000, 48, 10), 3.5)
    for work, shape, target in (
        ("uint8 1M x 22, 2 classes", (1_000_000, 22, 8, 2), 3.5),
        ("uint8 500k x 64, 12 levels", (500_000, 64, 12, 10), 2.5),
    ):
        yield gain(work, "CategoricalNB", *data.codes(*shape), target)
    X, y = data.codes(500_000, 64, 17, 10)
    yield gain("uint8 500k x 64, 17 levels", "CategoricalNB", X, y, 1.7)
    yield gain("the same in Fortran order", "CategoricalNB", np.asfortranarray(X), y, 2.2)
    yield gain("the same as int64", "CategoricalNB", X.astype(np.int64), y, 1.8)
    yield gain("uint8 500k x 64, 17 levels", "CategoricalNB", X, y, 1.2, "predict_proba")


@benchmark("gains-products", slow=True)
def products() -> Iterator[Result]:
    yield gain("Gaussian, 500k x 64", "GaussianNB", *data.normal(500_000, 64, 10), 1.6)
    for work, shape, target, step in (
        ("counts, 500k x 64", (500_000, 64, 17, 10), 1.5, "predict"),
        ("counts, 2,000 x 2,000, 300 classes", (2000, 2000, 17, 300), 1.5, "predict"),
        ("counts, 8,000 x 2,000, 120 classes", (8000, 2000, 17, 120), 2, "fit"),
    ):
        X, y = data.codes(*shape)
        yield gain(work, "MultinomialNB", X.astype(np.float64), y, target, step)
    yield gain("CSR, 2 classes", "MultinomialNB", *data.zipf(200_000, 100_000, 82, 2), 1.6)


@benchmark("gains-frames", slow=True)
def frames() -> Iterator[Result]:
    import polars as pl

    X, y = (pd.concat([x] * 15, ignore_index=True) for x in data.public("adult_train", "income"))
    yield gain("adult x 15, pandas", "NaiveBayes", X, y, 2.5)
    yield gain("adult x 15, polars", "NaiveBayes", pl.from_pandas(X), y, 2.2)
    X, y = (part[:100] for part in data.public("credit_g", "class"))
    yield gain("100 rows of credit_g, polars", "NaiveBayes", pl.from_pandas(X), y, 4)
    yield gain("100 rows of credit_g, pandas", "NaiveBayes", X, y, 1.5)


@benchmark("gains-tables", slow=True)
def tables() -> Iterator[Result]:
    """Each model is fitted on its table, and predicts its rows over and over to 4 million cells."""
    from . import accuracy  # here, because it can be run as a program

    results = []
    for name, X, y, *_ in (*accuracy.first_ten(), *accuracy.further_fourteen()):
        tiled = pd.concat([X] * -(-4_000_000 // X.size), ignore_index=True)
        models = [library.NaiveBayes().fit(X, y) for library in (nbfast, earlier())]
        times = race(*(functools.partial(model.predict, tiled) for model in models), least=0.03)
        results.append(Result(f"{name}, tiled: predict", *times, None, AGAINST))
        yield results[-1]
    median = statistics.median(result.ratio for result in results)
    yield Result("the median of the 24 tables", 1, median, 2, AGAINST, "x")


@benchmark("gains-sweep", slow=True)
def swept() -> Iterator[Result]:
    """The shapes of sweep.py, and the smallest and the widest. None may be 5% slower."""
    for name, X, y, _ in sweep.raw_tables():
        yield gain(f"NaiveBayes, {name}", "NaiveBayes", X, y, 0.95)
    corners = [
        sweep.Shape(rows, columns, classes)
        for rows, columns, classes in (
            (64, 20, 2), (64, 20, 7), (300, 20, 2), (300, 20, 7), (100_000, 1, 2), (100_000, 1, 7),
            (10_000, 1, 2000), (10_000, 50, 2000),
        )
    ]  # fmt: skip
    for cls in ("CategoricalNB", "GaussianNB", "MultinomialNB", "BernoulliNB"):
        shapes = sweep.shapes(cls == "CategoricalNB", cls in ("MultinomialNB", "BernoulliNB"))
        for shape in dict.fromkeys([*shapes, *corners]):
            yield gain(f"{cls}, {shape}", cls, *sweep.inputs(shape)[:2], 0.95)
