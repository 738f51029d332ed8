"""Many shapes, dtypes and layouts against scikit-learn, to find where nbfast is weakest.

Each model starts from one shape, varies one thing at a time, then tries the corners.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import naive_bayes as sk

import nbfast

from . import data, peers
from .harness import Result, agree, benchmark, race

LOWEST = 1.3


class Shape(NamedTuple):
    rows: int = 30_000
    columns: int = 50
    classes: int = 7
    levels: int = 17
    dtype: str = "float64"
    layout: str = "C"
    weighted: bool = False

    def __str__(self) -> str:
        return (
            f"{self.rows} x {self.columns}, {self.classes} classes, {self.levels} levels, "
            f"{self.dtype}, {self.layout}{', weighted' * self.weighted}"
        )


def shapes(coded: bool, sparse: bool) -> Iterator[Shape]:
    base = Shape(dtype="int64" if coded else "float64")
    for classes in (2, 3, 7, 37, 300):
        yield base._replace(classes=classes)
    for dtype, layout in itertools.product(("uint8", "int32", "int64", "float32", "float64"), "CF"):
        yield base._replace(dtype=dtype, layout=layout, weighted=layout == "F")
    for levels in (2, 200, 5000) if coded else ():
        yield base._replace(levels=levels)
    yield base._replace(rows=5_000_000, columns=3, classes=2)
    yield base._replace(rows=100_000, columns=3, classes=300, weighted=True)
    for rows, columns, classes in itertools.product((100, 2000), (3, 2000), (2, 37, 300)):
        if classes <= rows:
            yield base._replace(rows=rows, columns=columns, classes=classes)
    yield base._replace(rows=2000, columns=2000, classes=300, dtype="float32", layout="F")
    for layout, classes, rows in itertools.product(("csr", "csc"), (2, 37, 300), (300, 30_000)):
        if sparse:
            yield Shape(rows, 2000, classes, dtype="int64", layout=layout, weighted=classes == 37)


def inputs(shape: Shape) -> tuple[Any, Any, Any]:
    if shape.layout in ("csr", "csc"):
        X, y = data.zipf(shape.rows, shape.columns, 40, shape.classes)
        X = X.astype(shape.dtype).asformat(shape.layout)
    else:
        X, y = data.codes(shape.rows, shape.columns, shape.levels, shape.classes)
        X = X.astype(shape.dtype, order=shape.layout)
    return X, y, np.random.default_rng(2).random(shape.rows) + 0.5 if shape.weighted else None


def measure(
    work: str, model: Any, peer: Any, X: Any, y: Any, weights: Any = None
) -> Iterator[Result]:
    weighted = {} if weights is None else {"sample_weight": weights}
    timing = {"rounds": 2, "least": 0.03}
    fits = race(*(lambda m=m: m.fit(X, y, **weighted) for m in (model, peer)), **timing)
    predicts = race(lambda: model.predict(X), lambda: peer.predict(X), **timing)
    # NaiveBayes counts only the levels that it saw, and scikit-learn's Gaussians drift in float32.
    if type(model).__name__ == type(peer).__name__ and X.dtype != "float32":
        agree(model.predict_proba(X[:100]), peer.predict_proba(X[:100]), 1e-6)
    agree(model.score(X, y), peer.score(X, y), 0.05)
    for step, times in (("fit", fits), ("predict", predicts)):
        yield Result(f"{work}: {step}", *times, LOWEST)


def raw_tables() -> Iterator[tuple[str, Any, Any, Any]]:
    """What NaiveBayes is for: a name, X, y, and the pipeline that scikit-learn needs."""
    sizes = [(30_000, 50, classes) for classes in (2, 7, 37)]
    sizes += [(300, 6, 2), (2000, 500, 7), (300_000, 6, 7)]
    for rows, columns, classes in sizes:
        X, y = data.floats(rows, columns, classes)
        X += 3 * np.random.default_rng(3).standard_normal((classes, columns))[y]  # a clear answer
        name = f"{rows} x {columns}, {classes} classes"
        yield f"floats, {name}", X, y, peers.binning_pipeline()
        yield f"floats, {name}, float32, F", X.astype("f4", order="F"), y, peers.binning_pipeline()
        frame = pd.DataFrame(X).add_prefix("x")
        for column in frame.columns[::2]:
            frame[column] = "level " + frame[column].clip(-9, 9).round().astype(str)
        yield f"a frame, half strings, {name}", frame, y, peers.table_pipeline(frame)


@benchmark("sweep-tables", slow=True)
def tables() -> Iterator[Result]:
    for name, X, y, peer in raw_tables():
        yield from measure(f"NaiveBayes, {name}", nbfast.NaiveBayes(), peer, X, y)


def _register(model: Any, peer: Any) -> None:
    @benchmark(f"sweep-{type(model).__name__}", slow=True)
    def sweep() -> Iterator[Result]:
        coded = isinstance(peer, sk.CategoricalNB)
        for shape in dict.fromkeys(shapes(coded, not coded and hasattr(peer, "alpha"))):
            yield from measure(f"{type(model).__name__}, {shape}", model, peer, *inputs(shape))


_register(nbfast.NaiveBayes(kinds="categorical"), sk.CategoricalNB())
for _name in ("CategoricalNB", "GaussianNB", "MultinomialNB", "ComplementNB", "BernoulliNB"):
    _register(getattr(nbfast, _name)(), getattr(sk, _name)())
