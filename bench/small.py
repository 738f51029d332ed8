"""Small batches, where what a call costs before its first row matters most."""

from collections.abc import Iterator

import numpy as np

import nbfast

from . import data, peers
from .harness import Result, agree, benchmark, race


@benchmark("small-frames")
def small_frames() -> Iterator[Result]:
    import polars as pl

    X, y = data.public("credit_g", "class")
    model, peer = nbfast.NaiveBayes().fit(X, y), peers.table_pipeline(X).fit(X, y)
    agree(np.mean(model.predict(X) == peer.predict(X)), 1, 0.1)
    for work, frame, target in (
        ("a pandas frame of 1 row", X[:1], 12),
        ("a pandas frame of 100 rows", X[:100], 12),
        ("a polars frame of 100 rows", pl.from_pandas(X[:100]), 60),
    ):
        rows = X[: len(frame)]
        agree(model.predict_proba(frame), model.predict_proba(X)[: len(frame)])
        times = race(lambda f=frame: model.predict(f), lambda r=rows: peer.predict(r))
        yield Result(f"predict, {work}", *times, target)


@benchmark("dict-batches")
def dict_batches() -> Iterator[Result]:
    X, y = data.public("credit_g", "class")
    for model, frame in (
        (nbfast.NaiveBayes(), X),
        (nbfast.GaussianNB(), X.select_dtypes("number")),
    ):
        one = model.fit(frame, y).scorer().predict_one
        for n in (10, 50_000):
            rows = (frame.to_dict("records") * 50)[:n]
            agree(np.mean(model.predict(rows) == [one(row) for row in rows]), 1)
            times = race(
                lambda m=model, r=rows: m.predict(r), lambda f=one, r=rows: [f(row) for row in r]
            )
            work = f"{type(model).__name__}.predict, {n:,} dicts"
            yield Result(work, *times, 0.7, "a loop over predict_one")
