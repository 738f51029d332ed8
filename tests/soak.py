"""Checks that take too long for every run: pytest tests/soak.py"""

import contextlib
import gc
import sys

import numpy as np
import psutil
import pytest
from scipy import sparse
from support import MODELS, same, small

import nbfast


def test_ten_million_calls_leak_nothing():
    X, y = small(60, 600)
    level, message = "".join(["r", "ed"]), "cheap pills é"
    table = nbfast.NaiveBayes(kinds={"note": "text"})
    table.fit([{"level": level, "n": 1, "note": message}, {"level": "b", "n": 2}], ["yes", "no"])
    counts, gaussian = nbfast.MultinomialNB().fit(X, y), nbfast.GaussianNB().fit(X[:, :4], y)
    bad_sparse = sparse.csr_array(X[:1])
    bad_sparse.indices[0] = -1
    good = [
        (table, {"level": level, "n": 1.5, "note": message}),
        (table, [np.str_(level), None, [level]]),
        (counts, sparse.csr_array(X[:1])),
        (counts, {3: 1, 1: 2.5}),
        (gaussian, X[0, :4]),
    ]
    odd = [(counts, X[0].tolist()), (table, {"level": 1}), (table, {"note": 1}), (table, [level])]
    odd += [(counts, bad_sparse), (counts, {700: 1}), (gaussian, np.full(4, np.nan))]
    good, odd = ([(model.scorer(), row) for model, row in rows] for rows in (good, odd))
    watched = [level, message, bad_sparse.indices, *(item for pair in good + odd for item in pair)]

    def run(rounds):
        for i in range(rounds):
            for scorer, row in good:
                scorer.predict_one(row), scorer.predict_proba_one(row)
            if i % 20 == 0:
                good[4][0].capsule()
                for scorer, row in odd:
                    with contextlib.suppress(ValueError):
                        scorer.predict_one(row)
        gc.collect()
        return [sys.getrefcount(item) for item in watched], psutil.Process().memory_info().rss

    references, memory = run(20_000)
    references_after, memory_after = run(1_000_000)
    assert references_after == references
    assert memory_after - memory < 300_000


@pytest.mark.parametrize("cls", MODELS)
def test_more_than_two_billion_cells(cls):
    block, labels = small(1000, 1024)
    X, y = np.tile(block.astype(np.uint8), (2200, 1)), np.tile(labels, 2200)
    assert X.size > 2**31
    expected = cls().fit(block, labels, np.full(1000, 2200)).predict(block)
    same(cls(n_jobs=2).fit(X, y).predict(X), np.tile(expected, 2200))
