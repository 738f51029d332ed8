"""Work that could grow with the square of its input: ten times the input, for the same model."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import nbfast
from nbfast import export

from .harness import Result, benchmark, race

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


@benchmark("scaling")
def scaling() -> Iterator[Result]:
    for name, make, n, most in (
        ("learn_one of 5,000 new classes", _new_classes, 5000, 13),
        ("every row of a table of 20,000 levels", _table_rows, 20_000, 13),
        ("a level of 50,000 combining marks", _combining_marks, 50_000, 13),
        ("SQLite, 30,000 levels and 1,000 rows", _sqlite, 30_000, 13),
        ("two rows, 1M columns with an alpha each", _update_under_alphas, 10**6, 1.5),
    ):
        yield Result(name, *race(make(n), make(n // 10)), most, "a tenth", at_most=True)
