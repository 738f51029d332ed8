"""Ferns: a plain oracle, their counts under updates, and how they are chosen."""

import io
import pickle

import numpy as np
import pytest
from engines import run_c
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import close, refused, same, small

import nbfast
from nbfast import NaiveBayes
from nbfast._joint import fern_choice
from nbfast._kernels.count.ferns import CANDIDATES, Choosers, grow_fern
from nbfast._model.multinomial import Entries

pytest.importorskip("scipy")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KINDS = {"code": "categorical", "real": "gaussian"}


def table(n_rows, seed=0, n_classes=3):
    """Dicts whose label depends on three columns at once, and on whether a value is missing."""
    rng = np.random.default_rng(seed)
    columns = {
        "x": rng.normal(size=n_rows).round(2),
        "size": rng.integers(0, 5, n_rows),
        "colour": rng.choice(["red", "green", "blue", "it's"], n_rows),
        "code": rng.choice([-1, 0.5, 7], n_rows),
        "town": np.char.add("t", (300 ** rng.random(n_rows)).astype(int).astype(str)),
        "real": rng.normal(size=n_rows),
    }
    rows = [
        {name: None if rng.random() < 0.1 else x[i].item() for name, x in columns.items()}
        for i in range(n_rows)
    ]
    for row in rows:
        row["tick"] = "yes" if rng.random() < 0.3 else None
    sums = [((x["x"] or 0) > 0.3) + (x["colour"] == "red") + (x["size"] is None) for x in rows]
    return rows, np.where(rng.random(n_rows) < 0.9, sums, rng.integers(0, 9, n_rows)) % n_classes


def passes(row, column, operator, value):
    cell = row[column]
    if operator == "<=":
        return cell is not None and cell <= value
    if operator == ">":
        return cell is not None and cell > value
    if operator == "not in":
        return cell not in value
    return cell is None if operator == "is" else cell == value


def oracle(model, rows, y, weights, queries):
    """The ferns' part of the scores, from `ferns_` and the rows that the model has learnt."""
    member = (np.asarray(y)[:, None] == model.classes_) * np.asarray(weights, float)[:, None]
    shares, scores = member.sum(axis=0) / member.sum(), np.zeros((len(queries), member.shape[1]))
    for tests, weight in model.ferns_:
        cells = {}
        for row, by_class in zip(rows, member, strict=True):
            cell = tuple(passes(row, *test) for test in tests)
            cells[cell] = cells.get(cell, 0) + by_class
        for out, row in zip(scores, queries, strict=True):
            counts = cells.get(tuple(passes(row, *test) for test in tests), 0)
            out += weight * np.log1p(counts / np.maximum(0.25 * shares, 1e-300))
    return scores


def check_against_the_oracle(model, rows, y, weights=None):
    queries, (first, *others) = table(40, seed=99)[0], model.classes_.tolist()
    wanted = oracle(model, rows, y, np.ones(len(y)) if weights is None else weights, queries)
    joint, place = model.predict_joint_log_proba(queries), model.terms_.index("(ferns)")
    for k, label in enumerate(others, 1):
        shares = model.contributions(queries, label, first)
        offsets = shares[:, place] - (wanted[:, k] - wanted[:, 0])
        close(offsets, np.full(len(queries), offsets[0]))
        close(shares.sum(axis=1), joint[:, k] - joint[:, 0])
    scorer = model.scorer()
    by_row = [list(scorer.predict_proba_one(row).values()) for row in queries]
    same(by_row, model.predict_proba(tuple(queries)))  # a tuple of rows is scored as a batch


def fit(rows, y, weights=None, **params):
    return NaiveBayes(**{"ferns": "fit", "kinds": KINDS} | params).fit(rows, y, weights)


ROWS, Y = table(900)


@settings(max_examples=8)
@given(
    *(st.integers(0, 2**32 - 1), st.sampled_from([2, 3, 9])),
    *(st.sampled_from(["auto", "skip", "level"]), st.sampled_from([None, "copies", "fractions"])),
)
def test_the_oracle_and_the_c_export(simd_path, seed, n_classes, missing, weighed):
    (rows, y), rng = table(500, seed, n_classes), np.random.default_rng(seed)
    weights = {"copies": rng.integers(0, 4, 500), "fractions": rng.random(500) * 2}.get(weighed)
    model = fit(rows, y, weights, missing=missing)
    assume(model.ferns_)
    assert all(fern.weight > 0 for fern in model.ferns_)
    check_against_the_oracle(model, rows, y, weights)
    queries = table(60, seed=1)[0]
    labels, joint = run_c(model, queries)
    assert labels == model.predict(queries).tolist()
    close(joint, model.predict_joint_log_proba(queries))


def test_the_columns_add_what_they_do_without_ferns():
    model = fit(ROWS, Y)
    plain = NaiveBayes(kinds=KINDS, feature_weights=model.feature_weights_).fit(ROWS, Y)
    close(model.contributions(ROWS, 1, 0)[:, :-1], plain.contributions(ROWS, 1, 0))


def test_they_find_what_pairs_cannot():
    X = np.random.default_rng(0).normal(size=(4000, 6))
    y = (X[:, :3] > 0).sum(axis=1) % 2
    scores = [
        NaiveBayes(**{name: "fit"}).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:])
        for name in ("ferns", "pairs")
    ]
    assert scores[0] > 0.9 and scores[1] < 0.6


@pytest.mark.parametrize("sign", [1, -1])
def test_a_number_that_training_always_had_is_not_extreme_when_it_is_missing(sign):
    """Only the far end of a long tail has the rare class, and only with the other column's help."""
    X = np.random.default_rng(0).lognormal(size=(3001, 2)) * [sign, 1]
    y = (abs(X[:, 0]) > 4) & (X[:, 1] > 0.5)
    model = NaiveBayes(ferns="fit").fit(X, y)
    lacking, typical = (
        np.column_stack([np.full(len(X), value), X[:, 1]]) for value in (np.nan, np.median(X[:, 0]))
    )
    assert model.score(X, y) > 0.99 and model.predict_proba(lacking)[:, 1].max() < 0.05
    for tests, _ in model.ferns_:
        for test in (x for x in tests if x.operator != "is"):
            assert not passes(np.median(X, axis=0), *test)
    same(model.predict(lacking), model.predict(typical))


@pytest.mark.parametrize("missing", ["auto", "level"])
def test_updates_keep_the_tests_and_follow_the_oracle(missing):
    model = fit(ROWS[:500], Y[:500], missing=missing)
    before, ferns = model.predict_joint_log_proba(ROWS), model.ferns_
    model.partial_fit(ROWS[500:800], Y[500:800])
    for row, label in zip(ROWS[800:], Y[800:].tolist(), strict=True):
        model.learn_one(row, label)
    check_against_the_oracle(model, ROWS, Y)
    close(model.forget(ROWS[500:], Y[500:]).predict_joint_log_proba(ROWS), before)
    late = [*Y[:500], -1, -1]
    model.learn_one(ROWS[500], -1).partial_fit(ROWS[501:502], [-1])
    check_against_the_oracle(model, ROWS[:502], late)
    check_against_the_oracle(model.decay(0.3), ROWS[:502], late, np.full(502, 0.3))
    assert model.ferns_ == ferns
    with refused(model, "the ferns would have a count below zero"):
        model.forget([{**row, "town": None, "x": None} for row in ROWS[:20]], Y[:20], [0.01] * 20)


@pytest.mark.parametrize("missing", ["auto", "level"])
def test_a_test_finds_a_level_that_its_column_has_lost(missing):
    model = fit(ROWS, Y, missing=missing)
    is_kept = np.array([row["colour"] != "red" and row["code"] != 0.5 for row in ROWS])
    kept = [row for row, keep in zip(ROWS, is_kept, strict=True) if keep]
    check_against_the_oracle(model.empty().partial_fit(kept, Y[is_kept]), kept, Y[is_kept])
    check_against_the_oracle(model.prune(300), ROWS, Y)


def test_merged_pieces_equal_the_whole():
    whole = fit(ROWS, Y)
    order = Y.argsort()  # so that a piece lacks classes
    pieces = [
        whole.empty().partial_fit([ROWS[i] for i in rows], Y[rows])
        for rows in np.array_split(order, 3)
    ]
    merged = pieces[2].merge(pieces[0]).merge(pickle.loads(pickle.dumps(pieces[1])))
    close(merged.predict_joint_log_proba(ROWS), whole.predict_joint_log_proba(ROWS))
    with pytest.raises(ValueError, match="same model's empty"):
        whole.merge(fit(ROWS[1:], Y[1:]))


def test_a_saved_model_is_the_same_and_goes_on_learning():
    model, file = fit(ROWS[:600], Y[:600]).learn_one(ROWS[600], -5), io.BytesIO()
    model.save(file)
    loaded = nbfast.load(io.BytesIO(file.getvalue()))
    assert loaded.ferns_ == model.ferns_
    for each in (model, loaded):
        each.partial_fit(ROWS[601:], Y[601:])
    same(loaded.predict_proba(ROWS), model.predict_proba(ROWS))


def test_the_order_of_the_rows_does_not_matter_and_copies_are_rows():
    X, y = small(300)
    copies = np.arange(300) % 4
    repeated = NaiveBayes(ferns="fit").fit(X.repeat(copies, axis=0)[::-1], y.repeat(copies)[::-1])
    assert repeated.ferns_
    close(NaiveBayes(ferns="fit").fit(X, y, copies).predict_proba(X), repeated.predict_proba(X))


def test_any_number_of_threads_gives_the_same_bits():
    same(fit(ROWS, Y, n_jobs=3).predict_proba(ROWS), fit(ROWS, Y).predict_proba(ROWS))


def test_other_priors_replace_only_the_first_term():
    model = fit(ROWS, Y)
    other = model.with_priors([0.7, 0.2, 0.1]).predict_joint_log_proba(ROWS)
    prior = (model.class_count_ + 1) / (len(Y) + 3)
    close(other - np.log([0.7, 0.2, 0.1]), model.predict_joint_log_proba(ROWS) - np.log(prior))
    close(fit(ROWS, Y, priors={0: 0.7, 1: 0.2, 2: 0.1}).predict_joint_log_proba(ROWS), other)


def test_on_dask():
    dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    frame = pd.DataFrame(ROWS).assign(y=Y).sort_values("y", ignore_index=True)
    model = nbfast.dask.fit(NaiveBayes(ferns="fit", kinds=KINDS), dd.from_pandas(frame, 4), "y")
    check_against_the_oracle(model, ROWS, Y)
    assert model.score(*table(500, seed=1)) > 0.8


def test_beside_text():
    notes = [f"{'good' if label == 1 else 'plain'} day number {i % 7}" for i, label in enumerate(Y)]
    rows = [{**row, "note": note} for row, note in zip(ROWS, notes, strict=True)]
    model = fit(rows[:600], Y[:600], kinds=KINDS | {"note": "ngrams"})
    assert model.score(rows[600:], Y[600:]) > fit(ROWS[:600], Y[:600]).score(ROWS[600:], Y[600:])
    assert all(test.column != "note" for fern in model.ferns_ for test in fern.tests)


def test_they_are_one_line_of_an_explanation_and_none_of_a_scorecard():
    model = fit(ROWS, Y)
    explanation = model.explain(ROWS[0])
    assert "(ferns)" in explanation.contributions and "(ferns)" in str(explanation)
    assert "ferns are left out" in str(model.scorecard())
    with pytest.raises(ValueError, match="ferns"):
        nbfast.export.to_sql(model, "rows")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"pairs": "fit"}, "pairs or ferns"),
        ({"feature_weights": {"x": 2}}, "with ferns"),
        ({"smoothing": "good-turing"}, "ferns needs"),
        ({"alpha": 0}, "ferns needs"),
        ({"ferns": True}, "ferns.*True"),
    ],
)
def test_settings_that_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        fit(ROWS, Y, **params)


def test_only_fit_can_add_or_drop_them():
    with pytest.raises(ValueError, match="ferns are learnt from all"):
        fit(ROWS, Y).set_params(ferns=None).partial_fit(ROWS, Y)
    with pytest.raises(ValueError, match="fair sample"):
        NaiveBayes(ferns="fit").partial_fit(ROWS[:50], Y[:50])


def awkward_tables():
    rng = np.random.default_rng(0)
    yield "two rows", [[0], [1]], [0, 1]
    yield "three rows", [[0], [1], [1]], [0, 1, 1]
    yield "one class", small()[0], [0] * 60
    yield "one column", np.arange(200)[:, None] % 7, np.arange(200) % 7 % 2
    yield "only missing values", np.full((200, 3), np.nan), np.arange(200) % 2
    yield "one value", np.ones((200, 3)), np.arange(200) % 2
    yield "an identifier", [[f"row {i}", 1] for i in range(200)], np.arange(200) % 2
    y = np.arange(3000) % 1000
    yield "1,000 classes", np.column_stack([y // 32, y % 32]), y
    X = rng.normal(size=(200, 5000))
    yield "5,000 columns", X + 4 * np.outer(np.arange(200) % 2, X[0] > 3), np.arange(200) % 2


@pytest.mark.parametrize(
    ("X", "y"), [pytest.param(X, y, id=name) for name, X, y in awkward_tables()]
)
def test_awkward_tables(X, y):
    model = pickle.loads(pickle.dumps(NaiveBayes(ferns="fit").fit(X, y)))
    close(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) >= NaiveBayes().fit(X, y).score(X, y) - 0.34 * (len(y) < 9) - 0.02
    close(model.partial_fit(X, y).forget(X, y).predict_proba(X[:2]).sum(axis=1), 1)
    model.learn_one(X[0], int(y[0])).explain(X[0])


def test_columns_that_cannot_be_tested():
    X, y = small(300)
    model = NaiveBayes(ferns="fit", kinds="gaussian").fit(X * [1e-100, 1, 1, 1e100], y)
    assert not model.ferns_ and model.score(X * [1e-100, 1, 1, 1e100], y) > 0.5


def test_noise_gets_no_ferns_and_little_confidence():
    X, y = np.random.default_rng(0).normal(size=(1300, 100)), np.arange(1300) % 2
    model = NaiveBayes(ferns="fit").fit(X[:300], y[:300])
    assert not model.ferns_
    assert -model.predict_log_proba(X[300:])[np.arange(1000), y[300:]].mean() <= 0.70


def test_a_sample_of_sorted_rows_keeps_a_rare_class_whole(monkeypatch):
    """Against the fit on all the rows, where only the two columns together tell that class."""
    metrics = pytest.importorskip("sklearn.metrics")
    X = np.random.default_rng(0).normal(size=(12_000, 4))
    y = (abs(X[:, 0] - X[:, 1]) < 0.2) & (X[:, 2] * X[:, 3] > 1.2)
    order, areas = y[:8000].argsort(), []
    for most in (8000, 500):
        monkeypatch.setattr(fern_choice, "MAX_ROWS", most)
        monkeypatch.setattr(fern_choice, "MAX_COUNTED", most)
        model = NaiveBayes(ferns="fit").fit(X[order], y[order])
        areas.append(metrics.roc_auc_score(y[8000:], model.predict_proba(X[8000:])[:, 1]))
    assert areas[1] > areas[0] - 0.02 > 0.93


@given(st.integers(0, 2**32 - 1), st.sampled_from([2, 5, 40]), st.sampled_from([1, 9, 200]))
def test_each_test_has_the_largest_gain(seed, n_classes, n_rows):
    rng = np.random.default_rng(seed)
    bins, y = (
        rng.integers(0, 6, (n_rows, 7), np.uint8),
        rng.integers(0, n_classes, n_rows, np.int32),
    )
    rivals = rng.random((n_rows, n_classes)) * (rng.random((n_rows, n_classes)) < 0.3)
    rivals[np.arange(n_rows), y] = 0
    scale = 1 + 9 * rng.random(n_classes)
    evidence = np.log1p(scale[:, None] * np.arange(-1, n_rows + 1).clip(0)).astype(np.float32)
    candidates = rng.integers(0, [7, 6, 3], (5 * CANDIDATES, 3)).astype(np.int32)
    entries, fern = Entries.of(rivals.astype(np.float32)), np.zeros((5, 3), np.int32)
    grow_fern(Choosers(bins, y, entries, evidence), candidates, fern)

    def gain(tests):
        answers = np.array([bins[:, j] - np.uint8(low) <= span for j, low, span in tests]).T
        together = (answers[:, None] == answers).all(axis=2) & ~np.eye(n_rows, dtype=bool)
        logs = np.log1p(together @ np.eye(n_classes)[y] * scale)
        return (rivals * (logs[np.arange(n_rows), y, None] - logs)).sum()

    for level, drawn in enumerate(candidates.reshape(5, CANDIDATES, 3).tolist()):
        *before, taken = fern[: level + 1].tolist()
        gains = [gain([*before, test]) for test in drawn if test not in before]
        assert taken in drawn and taken not in before
        close(gain([*before, taken]), max(gains), 1e-4)


@pytest.mark.parametrize("n_classes", [2, 12])
def test_deep_ferns(n_classes, tmp_path):
    """They have 65,536 cells each, and few and many classes are scored from different tables."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_100, 4)).round(1)
    y = (np.sin(3 * X[:, 0] * X[:, 1]) * 6 + X[:, 2] + rng.random(len(X)) + 99).astype(
        int
    ) % n_classes
    model = NaiveBayes(ferns="fit").fit(X[:50_000], y[:50_000])
    assert max(len(fern.tests) for fern in model.ferns_) == 16
    before = model.predict_joint_log_proba(X[-200:])
    for row, label in zip(X[50_000:50_050], y[50_000:50_050].tolist(), strict=True):
        model.learn_one(row, label)
    model.partial_fit(X[50_050:], y[50_050:])

    evidence, shares, n_filled = np.zeros((200, n_classes)), np.bincount(y) / len(y), 0
    for tests, weight in model.ferns_:
        cells = np.zeros(len(X), int)
        for column, operator, cut in tests:
            passed = {"<=": np.less_equal, ">": np.greater}.get(operator)
            cells = 2 * cells + (passed(X[:, column], cut) if passed else 0)
        counts = np.bincount(cells * n_classes + y, None, n_classes << 16).reshape(-1, n_classes)
        evidence += weight * np.log1p(counts[cells[-200:]] / (0.25 * shares))
        n_filled += np.count_nonzero(counts)
    last = n_classes - 1
    offsets = model.contributions(X[-200:], last, 0)[:, -1] - (evidence[:, last] - evidence[:, 0])
    close(offsets, np.full(200, offsets[0]))

    queries = np.vstack([X[-20:], [[np.nan, 9, -9, 9]]])
    alone = [list(model.scorer().predict_proba_one(row).values()) for row in queries]
    same(alone, model.predict_proba(queries))
    close(run_c(model, queries.tolist())[1], model.predict_joint_log_proba(queries))
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 14 * n_filled + 100_000
    loaded = nbfast.load(tmp_path / "model")
    same(loaded.predict_proba(queries), model.predict_proba(queries))
    close(loaded.forget(X[50_000:], y[50_000:]).predict_joint_log_proba(X[-200:]), before)
