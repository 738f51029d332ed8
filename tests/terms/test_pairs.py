"""Terms for pairs of columns."""

import itertools
import pickle

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import close, held_out, left_out, refused, same

import nbfast
from nbfast import NaiveBayes
from nbfast._joint import pairs as choosing
from nbfast._joint.pairs import spanning_forests
from nbfast._joint.weights import Problem
from nbfast.core._batch_counting import Targets

minimize = pytest.importorskip("scipy.optimize").minimize
pytestmark = pytest.mark.filterwarnings("ignore:Most cells")
KINDS = {"real": "gaussian", "text": "text", "skipped": "ignore"}


def rows(n, seed=0):
    """The class depends on how word goes with number, and code with flag."""
    rng = np.random.default_rng(seed)
    word, number, code, flag = rng.integers(0, 3, n), rng.random(n), *rng.integers(0, 2, (2, n))
    y = (word + (number > 0.5) + (code ^ flag) * (rng.random(n) < 0.3)) % 3
    X = [
        {
            "word": "pqr"[word[i]],
            "real": float(rng.normal(y[i] / 9)),
            "number": None if i % 11 == 5 else float(number[i]),
            "text": ["aa", "bb cc"][i % 2],
            "code": 2**60 + int(code[i]) if i % 13 != 7 else None,
            "flag": bool(flag[i]),
            "skipped": "x",
        }
        for i in range(n)
    ]
    return X, y


X, y = rows(900)
QUERIES = [*rows(40, 1)[0], {"word": "unseen", "number": 0.1}, {"flag": True}, {}]


def fitted(**params):
    params = {"kinds": KINDS | {"code": "categorical"}, "pairs": "fit"} | params
    return NaiveBayes(**params).fit(X, y)


def alike(first, second):
    close(first.predict_joint_log_proba(QUERIES), second.predict_joint_log_proba(QUERIES))


def chained(rng, n_rows, n_columns, levels, n_classes):
    """Codes that follow their neighbours by an amount that depends on the class."""
    labels = np.arange(n_rows) % n_classes
    steps = labels[:, None] + (rng.random((n_rows, n_columns)) < 0.3)
    start = rng.integers(0, levels, (n_rows, 1))
    return (start + steps.cumsum(axis=1)) % levels * 1.0, labels


def cells_of(column, weights, kind):
    """Each row's cell, by the manual's rule."""
    values, place = np.unique(column[column == column], return_inverse=True)
    counts = np.bincount(place, weights[column == column])
    if kind == "categorical":
        kept = values[np.argsort(-counts, kind="stable")[:16]]
        return np.where(np.isin(column, kept), (column[:, None] > kept).sum(axis=1), -1)
    shares = counts.cumsum() / counts.sum()
    ends = values if len(values) <= 8 else values[shares.searchsorted(np.arange(1, 8) / 8 - 1e-12)]
    return np.where(column == column, np.unique(ends).searchsorted(column), -1)


@settings(max_examples=12)
@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([2, 5, 40]),
    st.sampled_from([3, 8, 20]),
    st.sampled_from([2, 3, 7, 20]),
    st.sampled_from(["categorical", "binned"]),
    st.sampled_from("CF"),
)
def test_the_oracle(simd_path, seed, n_columns, levels, n_classes, kind, order):
    rng = np.random.default_rng(seed)
    table, labels = chained(rng, 1500, n_columns, levels, n_classes)
    table[rng.random(table.shape) < 0.05] = np.nan
    table, weights = table.copy(order), rng.random(1500) + 0.5
    model = NaiveBayes(kinds=kind, pairs="fit").fit(table, labels, weights)
    plain = NaiveBayes(kinds=kind, feature_weights=model.feature_weights_)
    expected = plain.fit(table, labels, weights).predict_joint_log_proba(table)
    assert model.pairs_
    for (i, j), weight in model.pairs_.items():
        a, b = (cells_of(table[:, c], weights, kind) for c in (i, j))
        term = oracle.pair(a, b, labels, weights, n_classes)[a, b]
        expected += weight * term * ((a >= 0) & (b >= 0))[:, None]
    joint = model.predict_joint_log_proba(table)
    close(joint, expected)
    for _ in range(8):  # the first pass begins once enough cells have been scored
        same(model.predict(np.tile(table, (8, 1)))[-1500:], joint.argmax(axis=1))
    assert n_classes < 5 or model._row_scorer()._compiled.batch_scorer.costs[False].usable
    for row, probabilities in zip(table[:9], model.predict_proba(table), strict=False):
        for form in (row, row.tolist(), dict(enumerate(row))):
            same(list(model.predict_proba_one(form).values()), probabilities)


@pytest.mark.parametrize("weights", [np.ones(60), np.arange(60) % 3 + 1.0, np.arange(1, 61) / 25])
def test_leaving_a_row_out_equals_counting_without_it(weights):
    table, labels = chained(np.random.default_rng(0), 60, 2, 3, 2)
    table[3, 0] = np.nan
    model = NaiveBayes(pairs=[(1, 0)]).fit(table, labels, weights)
    evidence = left_out(model, table, labels, weights)[2]
    b, a = np.nan_to_num(table, nan=-1).astype(int).T
    for i in range(60):
        rest = weights.copy()
        rest[i] = 0 if (weights % 1).any() else rest[i] - 1
        close(evidence[:, i], oracle.pair(a, b, labels, rest, 2)[a[i], b[i]] * (b[i] >= 0))


def test_a_gain_is_the_sum_of_the_rows_evidence():
    rng = np.random.default_rng(0)
    cells, labels = rng.integers(-1, [3, 16, 5], (80, 3)), rng.integers(0, 2, 80)
    gains = choosing._gains(cells, Targets(labels.astype("i4"), None, 2, 2), np.ones(80), True)
    for i, j in itertools.combinations(range(3), 2):
        a, b = cells[:, i], cells[:, j]
        own = [
            oracle.pair(a, b, labels, np.arange(80) != r, 2)[a[r], b[r], labels[r]]
            for r in np.flatnonzero((a >= 0) & (b >= 0))
        ]
        close(gains[j, i], sum(own))


def test_two_forests():
    gains = np.zeros((5, 5))
    for gain, (i, j) in enumerate(itertools.combinations(range(5), 2)):
        gains[j, i] = gain
    first, second = {(3, 4), (2, 4), (1, 4), (0, 4)}, {(2, 3), (1, 3)}
    assert set(spanning_forests(gains, 2, 1)) == first
    assert set(spanning_forests(gains, 2, 2)) == first | second


def test_the_weights_minimise_the_penalised_loss():
    model, ones = fitted(), np.ones(len(y))
    evidence = left_out(model, X, y)
    w = np.array([x for name, x in model.feature_weights_.items() if name != "skipped"])
    v = np.array(list(model.pairs_.values()))

    problem = Problem(evidence, np.empty((0, len(y))), np.log(np.bincount(y)), y, ones)

    def loss(w, v):
        plain, _ = problem.loss(np.append(w, v), ())
        return plain + 0.5 * ((w - 1) ** 2).sum() + 1.5 * (v**2).sum()

    best = minimize(
        lambda x: loss(x[:6], x[6:]), np.append(w, v), bounds=[(0, None)] * len(evidence)
    )
    assert loss(w, v) < best.fun + 0.1
    assert v.min() > 0


@pytest.mark.parametrize("seed", range(3))
def test_xor_among_noise(seed):
    table = np.random.default_rng(seed).integers(0, 2, (2400, 22))
    labels = table[:, 3] ^ table[:, 17]
    model = NaiveBayes(pairs="fit").fit(table[:400], labels[:400])
    assert max(model.pairs_, key=model.pairs_.get) == (3, 17)
    assert model.score(table[400:], labels[400:]) > 0.95


def log_loss(model, table, labels):
    return -model.predict_log_proba(table)[np.arange(len(labels)), labels].mean()


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise(seed):
    rng = np.random.default_rng(seed)
    table, labels = rng.normal(size=(3300, 100)), rng.integers(0, 2, 3300)
    model = NaiveBayes(pairs="fit").fit(table[:300], labels[:300])
    assert log_loss(model, table[300:], labels[300:]) < 0.71


@pytest.mark.parametrize("identifier", ["row {}".format, int])
def test_an_identifier_does_no_harm(identifier):
    table, labels = rows(3000, 2)
    marked = [row | {"id": identifier(i)} for i, row in enumerate(X + table)]
    model = NaiveBayes(**fitted().get_params()).fit(marked[: len(X)], y)
    assert log_loss(model, marked[len(X) :], labels) < log_loss(fitted(), table, labels) + 0.002
    assert not any("id" in pair for pair in model.pairs_)


@pytest.mark.parametrize("missing", ["skip", "level"])
def test_pieces_streams_and_forgetting_equal_one_count(missing):
    whole = fitted(missing=missing)
    assert ("word", "number") in whole.pairs_
    by_class = [np.flatnonzero(y == k) for k in (2, 0, 1)]
    pieces = [whole.empty().partial_fit([X[i] for i in part], y[part]) for part in by_class]
    alike(pieces[0].merge(pieces[1]).merge(pieces[2]), whole)
    streamed = whole.empty()
    for i, (row, label) in enumerate(zip(X, y, strict=True)):
        streamed.learn_one(row, label)
        if i % 100 == 0:
            same(list(streamed.predict_proba_one(row).values()), streamed.predict_proba([row])[0])
    alike(streamed, whole)
    alike(streamed.forget(X[300:], y[300:]), whole.empty().partial_fit(X[:300], y[:300]))
    assert streamed.pairs_ == whole.pairs_


def test_a_late_class_and_a_level_that_is_gone():
    whole = fitted()
    late = fitted().partial_fit(X[:50], [-1] * 50).learn_one(X[50], -1)
    alike(late, whole.empty().partial_fit(X[:51] + X, [*[-1] * 51, *y]))
    p = [i for i, row in enumerate(X) if row["word"] == "p"]
    whole.forget([X[i] for i in p], y[p])
    assert whole.explain({"word": "p", "number": 0.1}).contributions["word", "number"] == 0


def test_forgetting_cells_that_never_stood_together():
    table = [["p", "s"], ["q", "t"]] * 20 + [["p", "t"], ["q", "s"]] * 20
    model = NaiveBayes(pairs=[[0, 1]]).fit(table, [0] * 40 + [1] * 40)
    with refused(model, r"the pair \(0, 1\) would have a count below zero"):
        model.forget([["p", "t"]], [0])


def test_whole_weights_are_repeats():
    times = np.arange(len(y)) % 3
    repeated = [row for row, n in zip(X, times, strict=True) for _ in range(n)]
    weighted = fitted().fit(X, y, times)
    close(
        weighted.predict_proba(QUERIES),
        fitted().fit(repeated, y.repeat(times)).predict_proba(QUERIES),
        1e-6,
    )


@pytest.mark.parametrize("weight", [1e9, 1e100, 1e290])
def test_huge_weights(weight):
    table = np.random.default_rng(0).integers(0, 2, (200, 4))
    labels = table[:, 0] ^ table[:, 1]
    model = NaiveBayes(pairs="fit").fit(table, labels, np.full(200, weight))
    assert model.score(table, labels) == 1


def test_threads_change_no_bit():
    rng = np.random.default_rng(0)
    table, labels = chained(rng, 40_000, 20, 5, 3)
    weights = rng.random(len(labels))
    one, two = (NaiveBayes(pairs="fit", n_jobs=n).fit(table, labels, weights) for n in (1, 2))
    same(one.predict_proba(table), two.predict_proba(table))


def test_frames_scorers_and_files_agree(tmp_path):
    model = fitted(missing="level")
    expected = model.predict_proba(QUERIES)
    frame = pytest.importorskip("pandas").DataFrame(QUERIES, dtype=object)
    same(model.predict_proba(frame[frame.columns[::-1]]), expected)
    scorer = pickle.loads(pickle.dumps(model.scorer()))
    same([list(scorer.predict_proba_one(row).values()) for row in QUERIES], expected)
    model.save(tmp_path / "model")
    loaded = nbfast.load(tmp_path / "model")
    same(loaded.predict_proba(QUERIES), expected)
    assert loaded.pairs_ == model.pairs_


def test_explanations_and_tables():
    model = fitted(pairs=[("number", "word"), ("code", "flag")])
    for row, joint in zip(QUERIES, model.predict_joint_log_proba(QUERIES), strict=True):
        why = model.explain(row)
        close(why.prior + sum(why.contributions.values()), joint[why.label] - joint[why.against])
    why, table = model.explain({"word": "q", "number": -1}), model.table(("number", "word"))
    line = table[table.levels[1]]
    share = model.pairs_["number", "word"] * (line[why.label] - line[why.against])
    close(why.contributions["number", "word"], share)
    assert "number & word  -1 & q" in repr(why)
    assert model.table(("word", "number"))[table.levels[1][::-1]] == line
    assert "] & q" in repr(table)
    with pytest.raises(ValueError, match="not one of the pairs"):
        model.table(("word", "flag"))


def test_dask_chooses_on_its_sample_and_counts_all_rows(monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 900)
    table, labels = chained(np.random.default_rng(0), 5000, 6, 5, 3)
    parts = da.from_array(table, (700, 6)), da.from_array(labels, 700)
    model = nbfast.dask.fit(NaiveBayes(pairs="fit"), *parts)
    assert model.score(table, labels) > 0.95
    counted = model.empty().partial_fit(table, labels)
    close(model.predict_joint_log_proba(table), counted.predict_joint_log_proba(table))
    again = nbfast.dask.fit(model.empty(), *parts)
    close(nbfast.dask.predict(again, parts[0], "predict_proba"), model.predict_proba(table))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"pairs": [("word", "wrod")]}, "'wrod', which X does not have"),
        ({"pairs": [("word", "real")]}, "'real', whose kind is 'gaussian'"),
        ({"pairs": [("text", "word")]}, "'text', whose kind is 'text'"),
        ({"pairs": [("skipped", "word")]}, "'skipped', whose kind is 'ignore'"),
        ({"pairs": [("word", "word")]}, "'word' with itself"),
        ({"pairs": [("word", "flag"), ("flag", "word")]}, "twice"),
        ({"pairs": ("word", "flag")}, "a list of pairs"),
        ({"pairs": [("word", "flag", "code")]}, "a list of pairs"),
        ({"pairs": "all"}, "'fit', None"),
        ({"pairs": True}, "'fit', None"),
        ({"pairs": [(0, j) for j in range(1, 1026)]}, "at most 1,024"),
        ({"feature_weights": {"word": 2}}, "cannot be a mapping"),
        ({"alpha": 0}, "pairs needs smoothing='laplace' or 'm-estimate', and alpha > 0"),
    ],
)
def test_refusals(params, message):
    with pytest.raises(ValueError, match=message):
        fitted(**params)


def test_an_update_cannot_change_the_pairs():
    model = fitted()
    other = NaiveBayes(**model.get_params()).fit(X[:30], y[:30])
    with refused(model, "different pairs"):
        model.merge(other)
    with refused(model.set_params(pairs=None), "call fit"):
        model.learn_one(X[0], y[0])


@pytest.mark.filterwarnings("ignore:The pair .* is left out")
def test_columns_with_one_cell_or_none_join_no_pair():
    table = [{"a": i % 2, "one": 1, "none": None} for i in range(9)]
    for pairs in ("fit", [("a", "one"), ("none", "a")], []):
        assert NaiveBayes(pairs=pairs).fit(table, np.arange(9) % 2).pairs_ == {}


def test_ten_thousand_columns_are_narrowed_to_the_most_informative():
    rng = np.random.default_rng(0)
    table, labels = rng.integers(0, 3, (300, 10_000), np.uint8), np.arange(300) % 2
    table[:, 9000] = rng.integers(0, 2, 300) + labels
    table[:, 9999] = (table[:, 9000] + labels) % 2 + labels
    model = NaiveBayes(pairs="fit").fit(table, labels)
    assert (9000, 9999) in model.pairs_
    batch, context = held_out(model, table, labels)
    counted = choosing.CountedRows(batch, np.ones(300), context)
    assert len(choosing._candidates(counted)) == choosing.MAX_COLUMNS


def test_a_named_pair_that_is_left_out_warns():
    with pytest.warns(UserWarning, match=r"pair \('u', 'd'\) is left out"):
        NaiveBayes(pairs=[("u", "d")]).fit([{"u": "a", "d": "b"}], [0])


def test_pruning_clears_the_pair_cells_of_a_level():
    common = [{"u": u, "d": d} for u in "ab" for d in "ab"] * 20
    y, rare = [row["u"] == row["d"] for row in common], [{"u": "rare", "d": d} for d in "ab"]
    pruned = NaiveBayes(pairs=[("u", "d")]).fit(common + rare, [*y, True, False]).prune(5)
    table = pruned.table(("u", "d"))
    without = NaiveBayes(pairs=[("u", "d")]).fit(common, y).table(("u", "d"))
    assert table.values.tolist() == [*without.values.tolist(), [0, 0], [0, 0]]
