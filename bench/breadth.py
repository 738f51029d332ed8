"""Every public method through every kind of input, each beside the quickest way to do its job.

No target is set. The largest ratios show where a user loses most by an innocent choice.
"""

import copy
import io
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import nbfast

from . import data
from .harness import Result, benchmark, race
from .released import RELEASE, released

SIZES = (1, 100, 100_000)


def tables() -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    for name in ("flights", "weather"):
        X, y = data.large(name)
        yield name, X[: SIZES[-1]], y[: SIZES[-1]]


def inputs(frame: pd.DataFrame) -> dict[str, Any]:
    import polars as pl
    import pyarrow as pa

    as_polars = pl.from_pandas(frame)
    return {
        "pandas": frame,
        "polars": as_polars,
        "pyarrow": pa.Table.from_pandas(frame, preserve_index=False),
        "dicts": as_polars.to_dicts(),
        "lists": list(map(list, as_polars.rows())),
        "named tuples": list(frame.itertuples(index=False)),
        "an array of objects": frame.to_numpy(object),
        "pandas of strings": frame.astype(str).where(frame.notna()),
    }


def jobs(model: Any, y: np.ndarray) -> dict[str, Callable[[Any], Any]]:
    learner = copy.copy(model)
    first, second = model.classes_[:2]
    return {
        "fit": lambda X: nbfast.NaiveBayes().fit(X, y),
        "fit_batches": lambda X: nbfast.NaiveBayes().fit_batches([(X, y)]),
        "partial_fit and forget": lambda X: learner.partial_fit(X, y).forget(X, y),
        "predict": model.predict,
        "predict_proba": model.predict_proba,
        "predict_log_proba": model.predict_log_proba,
        "predict_joint_log_proba": model.predict_joint_log_proba,
        "score": lambda X: model.score(X, y),
        "contributions": lambda X: model.contributions(X, first, second),
    }


@benchmark("breadth-inputs", slow=True)
def by_input() -> Iterator[Result]:
    for name, X, y in tables():
        model = nbfast.NaiveBayes().fit(X, y)
        for size in SIZES:
            given = inputs(X[:size])
            for method, job in jobs(model, y[:size]).items():
                calls = [partial(job, rows) for rows in given.values()]
                times = dict(zip(given, race(*calls, rounds=2, least=0.005), strict=True))
                quickest = min(times, key=times.__getitem__)
                for kind, seconds in times.items():
                    if kind != quickest:
                        work = f"{name}, {size:,} rows: {method} of {kind}"
                        yield Result(work, seconds, times[quickest], None, quickest, at_most=True)


@benchmark("breadth-dates", slow=True)
def dates() -> Iterator[Result]:
    """Times to the second, which hardly repeat, beside the same column as datetime64."""
    rng = np.random.default_rng(0)
    times = pd.Series(pd.to_datetime(rng.integers(16e8, 17e8, SIZES[-1]), unit="s"))
    y = (times.dt.year + rng.integers(2, size=len(times))).to_numpy() % 2
    clean = pd.DataFrame({"when": times})
    for written in ("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%d/%m/%Y", "%d/%m/%Y %H:%M"):
        frames = [pd.DataFrame({"when": times.dt.strftime(written)}), clean]
        models = [nbfast.NaiveBayes().fit(X, y) for X in frames]
        for method, more in (("fit", (y,)), ("predict", ())):
            calls = [
                partial(getattr(model, method), X, *more)
                for model, X in zip(models, frames, strict=True)
            ]
            work = f"dates as `{written}`: {method}"
            yield Result(work, *race(*calls, rounds=2), None, "datetime64", at_most=True)


def whole_model_jobs(library: Any, X: pd.DataFrame, y: np.ndarray) -> dict[str, Callable[[], Any]]:
    model = library.NaiveBayes().fit(X, y)
    file = io.BytesIO()
    model.save(file)
    pickled = pickle.dumps(model)
    return {
        "fit of 100 rows": lambda: library.NaiveBayes().fit(X[:100], y[:100]),
        "save": lambda: model.save(io.BytesIO()),
        "load": lambda: library.load(io.BytesIO(file.getvalue())),
        "unpickle": lambda: pickle.loads(pickled),
        "merge": lambda: model.merge(model),
        "empty": model.empty,
        "decay": lambda: model.decay(0.999),
        "with_priors": lambda: model.with_priors("uniform"),
        "prune": lambda: model.prune(5),
        "scorer": model.scorer,
        "scorecard": model.scorecard,
        "table": lambda: model.table(X.columns[0]),
        "to_sql": lambda: library.export.to_sql(model, "rows"),
        "to_c": lambda: library.export.to_c(model),
    }


@benchmark("breadth-models", slow=True)
def whole_models() -> Iterator[Result]:
    """The methods that take no rows have no other way in, so they stand beside the last release."""
    for name, X, y in tables():
        ours, theirs = (whole_model_jobs(library, X, y) for library in (nbfast, released()))
        for method in ours:
            times = race(ours[method], theirs[method], rounds=3, least=0.03)
            yield Result(f"{name}: {method}", *times, None, RELEASE)
