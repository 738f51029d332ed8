"""Work that could grow with the square of its input: ten times the input, for the same model."""

import contextlib
import signal
import sqlite3
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import nbfast
from nbfast import export

from . import data
from .harness import Result, Skip, benchmark, race

Work = Callable[[], Any]


def _of_levels(n: int) -> Any:
    levels = [[f"level {i}"] for i in range(n)]
    return nbfast.NaiveBayes(kinds="categorical").fit(levels, np.arange(n) % 2)


def _new_classes(n: int) -> Work:
    def work() -> None:
        model = nbfast.NaiveBayes()
        for label in range(n):
            model.learn_one({"colour": "red", "size": 1.5}, f"class {label}")

    return work


def _table_rows(n: int) -> Work:
    model = _of_levels(n)

    def work() -> None:
        table = model.table(0)
        for level in table:
            table[level]

    return work


def _combining_marks(n: int) -> Work:
    rows = [["q" + "\u0301\u0316" * (n // 2)], ["p"]]
    return lambda: nbfast.NaiveBayes().fit(rows, [0, 1])


def _sqlite(n: int) -> Work:
    model = _of_levels(n)

    def work() -> None:
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            database.execute('CREATE TABLE t ("0" TEXT)')
            database.executemany(
                "INSERT INTO t VALUES (?)", [[f"level {i}"] for i in range(n // 30)]
            )
            database.execute(export.to_sql(model, "t", "sqlite")).fetchall()

    return work


def _update_under_alphas(n_columns: int) -> Work:
    from scipy import sparse

    X = sparse.csr_array(([1.0, 2.0], ([0, 1], [5, n_columns - 1])), (2, n_columns))
    model = nbfast.MultinomialNB(alpha=np.ones(n_columns)).fit(X, [0, 1])
    return lambda: model.partial_fit(X, [0, 1])


def _symbols(n: int) -> Work:
    symbols = str.maketrans("0123456789", "!$%&()*+/:")
    rows = [[str(i).translate(symbols)] for i in range(n)] * 2
    return lambda: nbfast.NaiveBayes().fit(rows, np.arange(2 * n) % 2)


def _newlines(n: int) -> Work:
    return lambda: nbfast.NaiveBayes().fit([["\n" * n + "a"], ["b"]], [0, 1])


def _batches_of_new_classes(n: int) -> Work:
    X, _ = data.zipf(200, 100_000, 30, 2)
    batches = [(X, 20 * i + np.arange(200) % 20) for i in range(n)]
    return lambda: nbfast.MultinomialNB().fit_batches(batches)


def _number_among_strings(n: int) -> Work:
    rows = [[f"level {i}"] for i in range(n)] + [["7"]]
    model = nbfast.NaiveBayes(kinds="categorical").fit(rows, np.arange(n + 1) % 2)
    return lambda: model.learn_one([7], 0)


@benchmark("interrupts", slow=True)
def interrupts() -> Iterator[Result]:
    """The longest time for which a fit does not look for a signal, such as Ctrl-C."""
    if not hasattr(signal, "setitimer"):
        raise Skip("needs POSIX's timers")
    X, y = data.zipf(500_000, 10**6, 40, 50_000)
    ticks = [time.perf_counter()]
    before = signal.signal(signal.SIGALRM, lambda *_: ticks.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    nbfast.MultinomialNB().fit(X, y)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)
    longest = float(np.diff([*ticks, time.perf_counter()]).max())
    yield Result(
        "Ctrl-C in a sparse fit of 50,000 classes", longest, 1.0, 1, "a second", at_most=True
    )


@benchmark("scaling")
def scaling() -> Iterator[Result]:
    for name, make, n, most in (
        ("learn_one of 5,000 new classes", _new_classes, 5000, 13),
        ("every row of a table of 20,000 levels", _table_rows, 20_000, 13),
        ("a level of 50,000 combining marks", _combining_marks, 50_000, 13),
        ("SQLite, 30,000 levels and 1,000 rows", _sqlite, 30_000, 13),
        ("fit on 30,000 strings of symbols", _symbols, 30_000, 13),
        ("a cell of 300,000 newlines", _newlines, 300_000, 13),
        ("300 sparse batches that each bring classes", _batches_of_new_classes, 300, 15),
        ("learn_one of a number among 200,000 strings", _number_among_strings, 200_000, 1.5),
        ("two rows, 1M columns with an alpha each", _update_under_alphas, 10**6, 1.5),
    ):
        yield Result(name, *race(make(n), make(n // 10)), most, "a tenth", at_most=True)
