"""More rows than memory, more classes than a dense table, and the start of a large model."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import naive_bayes as sk

import nbfast

from . import data
from .harness import Result, Skip, agree, benchmark, peak_bytes, race


def _at_most(work: str, size: float, limit: float) -> Result:
    return Result(work, size, limit, 1, "the target", "B", at_most=True)


@benchmark("large-batches", slow=True)
def batches() -> Iterator[Result]:
    X, y = data.normal(10_000_000, 20, 2)
    parts = list(zip(np.split(X, 200), np.split(y, 200), strict=True))
    models = nbfast.NaiveBayes(), nbfast.NaiveBayes()
    times = race(lambda: models[0].fit_batches(parts), lambda: models[1].fit(X, y), rounds=3)
    agree(*(model.score(*parts[0]) for model in models), 0.003)
    yield Result("fit_batches, 10M x 20", *times, 1.5, "fit", at_most=True)
    copies = lambda: ((X.copy(), y.copy()) for X, y in parts)  # noqa: E731
    yield _at_most(
        "fit_batches, 10M x 20", peak_bytes(lambda: models[0].fit_batches(copies))[0], 200e6
    )


def _k_mers(n_rows: int, n_columns: int, per_row: int, n_classes: int) -> tuple[Any, Any]:
    """As hashed pieces of genes are: a class's rows share half their columns."""
    rng, y = np.random.default_rng(0), data.labels(n_rows, n_classes)
    columns = rng.integers(0, n_columns, (n_rows, per_row), np.int32)
    columns[:, ::2] = rng.integers(0, n_columns, (n_classes, per_row // 2), np.int32)[y]
    starts = np.arange(0, columns.size + 1, per_row, dtype=np.int32)
    shape = n_rows, n_columns
    return sparse.csr_matrix((np.ones(columns.size), columns.ravel(), starts), shape), y


@benchmark("large-classes", slow=True)
def classes() -> Iterator[Result]:
    def run() -> None:
        X, y = _k_mers(60_000, 65_536, 200, 20_000)
        agree(nbfast.MultinomialNB(alpha=0.001).fit(X, y).score(X[:999], y[:999]), 1)

    yield _at_most(
        "MultinomialNB, 20,000 classes: fit and predict, with X", peak_bytes(run)[0], 1e9
    )
    for name, (X, y), target in (
        ("even columns", _k_mers(9000, 16_384, 100, 3000), 10),
        ("columns as common as words are", data.zipf(9000, 16_384, 100, 3000), None),
    ):
        models = nbfast.MultinomialNB().fit(X, y), sk.MultinomialNB().fit(X, y)
        agree(*(model.predict_proba(X[:99]) for model in models))
        times = race(*(lambda m=m, X=X: m.predict(X) for m in models), rounds=3)
        yield Result(f"MultinomialNB, 3,000 classes, {name}: predict", *times, target)


_START = """
import json, os, sys, time
import nbfast
from nbfast import NaiveBayes

def memory(file, *names):
    lines = (line.split() for line in open(f"/proc/self/{file}"))
    return sum(1024 * int(line[1]) for line in lines if line[0][:-1] in names)

path, rows = sys.argv[1], json.load(sys.stdin)
start = time.perf_counter()
scorer = nbfast.load(path).scorer()
scorer.predict_one(rows[0])
seconds, peak = time.perf_counter() - start, memory("status", "VmHWM")
if not os.fork():
    private = memory("smaps_rollup", "Private_Dirty")
    for _ in range(100_000 // len(rows)):
        for row in rows:
            scorer.predict_one(row)
    print(memory("smaps_rollup", "Private_Dirty") - private, flush=True)
    os._exit(0)
os.wait()
print(seconds, peak)
"""
_READ = """
import sys, timeit, zlib

print(timeit.timeit(lambda: zlib.crc32(open(sys.argv[1], "rb").read()), number=1))
"""


def _start(work: str, model: Any, rows: list[Any]) -> Iterator[Result]:
    """In new processes, the best of three."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.nbf"))
        size = path.stat().st_size

        def run(code: str) -> list[str]:
            command = [sys.executable, "-c", code, path]
            return subprocess.check_output(command, input=json.dumps(rows), text=True).split()

        runs = [run(_START) + run(_READ) for _ in range(3)]
    private, seconds, peak, reading = np.array(runs, float).min(axis=0)
    work = f"{work} of {size / 1e6:.0f} MB"
    against = "reading it and its CRC"
    yield Result(f"{work}: load, scorer and one row", seconds, reading, 5, against, at_most=True)
    yield _at_most(f"{work}: peak memory of the process", peak, 600e6)
    yield _at_most(f"{work}: what a forked worker adds", private, size / 10)


@benchmark("large-start", slow=True)
def start() -> Iterator[Result]:
    if sys.platform != "linux":
        raise Skip("needs Linux, to read a process's memory")
    # Both would be files of about 205 MB in format 2.
    rng, y = np.random.default_rng(0), data.labels(300_000, 10)
    X = np.char.add(
        "User", np.column_stack([rng.permutation(300_000) for _ in range(8)]).astype(str)
    )
    rows = [*X[:4000].tolist(), *np.char.lower(X[:500]).tolist(), *[["unseen"] * 8] * 500]
    yield from _start("a table", nbfast.NaiveBayes(kinds="categorical").fit(X, y), rows)
    words = np.char.add("w", rng.integers(0, 2_500_000, (300_000, 40)).astype(str))
    messages = list(map(" ".join, words.tolist()))
    model = nbfast.NaiveBayes(kinds="text").fit(messages, y)
    yield from _start("a text model", model, messages[:5000])


@benchmark("fit-threads")
def fit_threads() -> Iterator[Result]:
    for work, cls, (X, y) in (
        ("NaiveBayes, floats 4M x 12", nbfast.NaiveBayes, data.floats(4_000_000, 12, 10)),
        (
            "MultinomialNB, CSR, 20 classes",
            nbfast.MultinomialNB,
            data.zipf(200_000, 100_000, 82, 20),
        ),
    ):
        models = cls(n_jobs=2), cls()
        times = race(*(partial(model.fit, X, y) for model in models))
        agree(*(model.predict_proba(X[:1000]) for model in models), 0)
        yield Result(f"{work}: fit, 2 threads", *times, 1.6, "1 thread")
