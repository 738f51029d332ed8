"""Cells that follow a long column's tails, and go on beyond the range that they froze with."""

import copy
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, refused, same

from nbfast import NaiveBayes
from nbfast._table import batch
from nbfast._table.binning import Grid

SHAPES = {
    "lognormal": lambda rng, n: rng.lognormal(3, 1.2, n).round(2),
    "pareto": lambda rng, n: rng.pareto(1.1, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "mostly zeros": lambda rng, n: rng.exponential(50, n).round(1) * (rng.random(n) < 0.1),
    "large counts": lambda rng, n: np.floor(rng.lognormal(4, 2.5, n)),
    "sorted": lambda rng, n: np.sort(rng.lognormal(0, 2, n)).astype(np.float32),
}


def recall(model, x, y):
    return model.predict(x[y, None]).mean()


def test_a_rare_class_in_the_tail_of_many_rows():
    x = np.random.default_rng(0).lognormal(3, 1.2, 1_000_000).round(2)
    y = x > 1000
    assert y.sum() == 568
    assert recall(NaiveBayes().fit(x[:, None], y), x, y) > 0.95


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("seed, shape", list(enumerate(SHAPES)))
def test_the_outer_rows_are_found_as_well_as_from_all_the_rows(seed, shape, side, monkeypatch):
    rng = np.random.default_rng([seed, side + 1])
    x = SHAPES[shape](rng, 1_000_000)
    y = x > np.quantile(x, 1 - rng.uniform(0.0002, 0.0005))
    sampled = recall(NaiveBayes().fit(side * x[:, None], y), side * x, y)
    monkeypatch.setattr(batch, "MOST_UNSAMPLED", math.inf)
    exact = recall(NaiveBayes().fit(side * x[:, None], y), side * x, y)
    assert sampled >= max(exact - 0.05, 0.9)


@pytest.mark.parametrize("way", ["weights", "frame", "fortran", "threads", "dask"])
def test_the_tail_on_other_paths(way):
    rng = np.random.default_rng(1)
    X = rng.lognormal(3, 1.2, (600_000, 3)) * [1, -1, 1]
    y, model = X[:, 1] < -1000, NaiveBayes(n_jobs=2 if way == "threads" else None)
    if way == "dask":
        da = pytest.importorskip("dask.array")
        from nbfast import dask

        model = dask.fit(model, da.from_array(X, (50_000, 3)), da.from_array(y, 50_000))
    elif way == "frame":
        model.fit(pytest.importorskip("pandas").DataFrame(X), y)
    else:
        weights = rng.integers(0, 3, len(y)) if way == "weights" else None
        model.fit(np.asfortranarray(X) if way == "fortran" else X, y, weights)
    assert model.predict(X[y]).mean() > 0.9
    assert model.predict(X[~y]).sum() < y.sum() / 5


@pytest.mark.parametrize("row", [0, 77_777, 199_999])
@pytest.mark.parametrize("binning", ["mdl", "quantile"])
def test_an_infinity_among_many_rows_is_refused(row, binning):
    X = np.random.default_rng(0).random((200_000, 2))
    for rows in (row, slice(row % 2, None, 2)):
        X[rows, 1] = -np.inf
        with pytest.raises(ValueError, match="olumn 1 holds -inf"):
            NaiveBayes(binning=binning).fit(X, X[:, 0] > 0.5)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("step", [100, 1])
def test_a_stream_that_moves_on(side, step):
    x, model = side * np.arange(2000.0)[:, None], NaiveBayes()
    y = abs(x[:, 0]) >= 1000
    for first in range(0, 2000, step):
        if step == 1:
            model.learn_one(x[first].tolist(), bool(y[first]))
        else:
            model.partial_fit(x[first : first + step], y[first : first + step])
    assert model.score(x, y) >= 0.97
    same(pickle.loads(pickle.dumps(model)).predict_proba(x), model.predict_proba(x))


def frozen():
    x = np.random.default_rng(0).normal(size=(1000, 1))
    return NaiveBayes().fit(x, x[:, 0] > 0)


far = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-9, 9) | st.floats(90, 99)
pieces = st.lists(st.lists(st.tuples(far, st.booleans()), min_size=1), min_size=2, max_size=4)


def split(rows):
    return [[x] for x, _ in rows], [label for _, label in rows]


@given(pieces)
def test_pieces_that_met_far_values_merge_into_the_whole(simd_path, pieces):
    start, rows = frozen().empty(), [row for piece in pieces for row in piece]
    whole, one_by_one = copy.deepcopy(start).partial_fit(*split(rows)), copy.deepcopy(start)
    for x, label in rows:
        one_by_one.learn_one([x], label)
    merged, *others = (copy.deepcopy(start).partial_fit(*split(piece)) for piece in pieces)
    for other in reversed(others):
        merged = other.merge(merged)
    for model in (merged, one_by_one):
        assert model.__getstate__()["model"] == whole.__getstate__()["model"]


@given(pieces)
def test_far_values_that_are_forgotten_leave_no_cell(pieces):
    model, before = frozen(), frozen()
    for piece in pieces:
        model.partial_fit(*split(piece))
    for piece in pieces:
        model.forget(*split(piece))
    same(model.bin_edges_[0], before.bin_edges_[0])
    close(model.predict_proba(split(pieces[0])[0]), before.predict_proba(split(pieces[0])[0]))
    assert len(model.__getstate__()["model"]) <= len(before.__getstate__()["model"]) + 16


def test_a_far_value_that_was_never_learnt_cannot_be_forgotten():
    model = frozen().partial_fit([[1e3]], [True])
    with refused(model, "not all learnt"):
        model.forget([[1e6]], [True])


@given(far, far, st.lists(far, min_size=1))
def test_each_value_lies_in_its_cell_of_the_grid_and_outer_cells_are_narrow(a, b, values):
    grid, values = Grid.over(min(a, b), max(a, b)), np.array(values)
    cells = grid.numbers_of(values)
    lows, highs = grid.upper_edges(cells - 1), grid.upper_edges(cells)
    assert ((lows < values) & (values <= highs)).all()
    outer = (cells != 0) & (abs(values) < 1e300) & (abs(grid.middle) < 1e300)
    assert ((highs[outer] - lows[outer]) <= abs(values[outer] - grid.middle) / 20).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_on_a_cut_or_beside_it_are_counted_in_their_bin(simd_path, shape, dtype):
    rng = np.random.default_rng(0)
    cuts = np.unique(SHAPES[shape](rng, 3000).astype(dtype))[::3]
    x = np.concatenate([cuts, *(np.nextafter(cuts, dtype(end)) for end in (-np.inf, np.inf))])
    x = rng.permutation(np.tile(np.append(x, np.full(9, np.nan, dtype)), 30))
    y = rng.integers(0, 2, len(x))
    model = NaiveBayes(binning={0: cuts.tolist()}, priors="uniform").fit(x[:, None], y)
    present = ~np.isnan(x)
    counts, bins = np.ones((len(cuts) + 1, 2)), cuts.searchsorted(x[present])
    np.add.at(counts, (bins, y[present]), 1)
    close(model.table(0).values, counts / counts.sum(axis=0))
    joint = np.log(counts / counts.sum(axis=0) / 2)[bins]
    close(model.predict_joint_log_proba(x[present, None]), joint)
