"""Inputs that once got a wrong answer, an unclear error or none, each standing for its kind."""

import datetime as dt
import io
import pickle
import uuid

import numpy as np
import pytest
from engines import ENGINES, check
from support import close, same

import nbfast
from nbfast import MultinomialNB, NaiveBayes


def test_case_96_a_missing_level_in_ferns(public):
    pytest.importorskip("scipy")
    X, y = public("kr_vs_kp", "class")
    test = np.random.RandomState(0).permutation(len(y)) % 3 == 0
    ferns, plain = (NaiveBayes(ferns=x).fit(X[~test], y[~test]) for x in ("fit", None))
    blank = X[test].assign(rimmx=None)
    assert ferns.score(blank, y[test]) >= plain.score(blank, y[test]) - 0.01


def test_ferns_average_over_a_value_that_they_cannot_test():
    pytest.importorskip("scipy")
    rng = np.random.default_rng(0)
    a, b = rng.permutation(800) % 4, rng.normal(size=800).round(2)
    rows = [{"a": "pqqq"[i], "b": x} for i, x in zip(a, b.tolist(), strict=True)]
    model = NaiveBayes(ferns="fit").fit(rows, (a == 0) ^ (b > 0))

    def of_ferns(*rows):
        return model.contributions(list(rows), True, False)[:, -1]

    mean = of_ferns({"a": "p", "b": 1}, {"a": "q", "b": 1}) @ [0.25, 0.75]
    close(of_ferns({"a": None, "b": 1}, {"a": "unseen", "b": 1}), [mean, mean])
    assert 0.3 < model.predict_proba_one({"a": "q"})[True] < 0.7
    blanked = [
        {"a": "p", "b": 1.0},
        {"a": None, "b": 1.0},
        {"a": "q", "b": None},
        {"a": "z", "b": None},
    ]
    expected = model.predict_proba([list(row.values()) for row in blanked])
    for each in (model.scorer(), pickle.loads(pickle.dumps(model))):
        same([list(each.predict_proba_one(row).values()) for row in blanked], expected)
    for engine in ("c", "onnx"):
        check(model, blanked, engine)
        check(model, blanked[:1], engine)


def test_case_97_noise_has_no_importance(data_folder):
    frame = pytest.importorskip("pandas").read_csv(next(data_folder.glob("raw/flights.*")))
    y = np.random.default_rng(0).permutation(frame.pop("label"))
    assert NaiveBayes().fit(frame, y).feature_importances_.max() < 0.01


@pytest.mark.parametrize("kinds", ["categorical", "text", "ngrams"])
@pytest.mark.parametrize("n_classes", [2, 30])
def test_many_rare_values_have_no_importance(kinds, n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(0, n_classes, 20_000)
    rows = [
        {"noise": f"w{x}", "sign": f"w{k}"} for x, k in zip(rng.zipf(1.2, 20_000), y, strict=True)
    ]
    close(NaiveBayes(kinds=kinds).fit(rows, y).feature_importances_, [0, np.log(n_classes)], 0.02)


@pytest.mark.parametrize("in_batches", [False, True])
def test_case_98_shares_in_an_update(in_batches, monkeypatch):
    X, y, shares = np.arange(900)[:, None] % 7, np.arange(900) % 2, np.full(900, 1 / 900)
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 99)
    model = (
        NaiveBayes().fit_batches([(X, y, shares)]) if in_batches else NaiveBayes().fit(X, y, shares)
    )
    model = pickle.loads(pickle.dumps(model))
    assert model.forget(X[:400], y[:400], shares[:400]).class_count_.sum() == 500
    assert model.partial_fit(X[:1], y[:1], sample_weight=shares[:1]).class_count_.sum() == 501
    assert model.forget(X[:1], y[:1], [1]).class_count_.sum() == 500
    assert model.empty().partial_fit(X, y, sample_weight=shares).class_count_.sum() == 900


@pytest.mark.parametrize("engine", ["c", "onnx"])
def test_case_99_offsets_without_ferns(engine):
    pytest.importorskip("scipy")
    y = np.repeat([0, 1, 2], [200, 60, 15])
    X = np.random.default_rng(0).normal(size=(275, 2)) + y[:, None]
    model = NaiveBayes(kinds="gaussian", ferns="fit").fit(X, y)
    check(model, [dict(enumerate(row)) for row in X[::9].tolist()], engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_case_100_a_pruned_spelling(engine):
    model = NaiveBayes().fit([{"x": x} for x in ("a", "a", "b", "b", "ZeD")], [0, 0, 1, 1, 0])
    model = model.prune(2)
    file = io.BytesIO()
    model.save(file)
    assert b"ZeD" not in file.getvalue()
    check(model.learn_one({"x": "zed"}, 1), [{"x": "ZeD"}, {"x": "zed"}], engine)


def test_case_101_the_same_bits_after_an_update():
    sparse, rng = pytest.importorskip("scipy.sparse"), np.random.default_rng(0)
    entries = np.arange(60_000) // 30, rng.zipf(1.3, 60_000) % 66_000
    X = sparse.csr_array((np.ones(60_000), entries), (2000, 66_000))
    model = MultinomialNB().fit(X, np.arange(2000) % 64).learn_one(X[[0]], 3)
    singly = [list(model.predict_proba_one(X[[i]]).values()) for i in range(9)]
    same(singly, model.predict_proba(X[:9]))


@pytest.mark.parametrize("missing", ["level", "auto", {"income": "level"}])
def test_case_102_an_empty_first_row(missing):
    model = NaiveBayes(missing=missing).learn_one({"income": None}, "bad")
    assert model.predict_one({"income": 3}) == "bad"
    model.learn_one({"income": 3}, "good").learn_one({"income": None, "age": None}, "bad")
    assert [model.predict_one({"income": x}) for x in (None, 3)] == ["bad", "good"]
    assert model.predict([{"income": None, "age": 4}]).tolist() == ["bad"]


@pytest.mark.parametrize("joint", ["ferns", "pairs"])
def test_case_103_markers_beside_a_joint_term(joint):
    pytest.importorskip("scipy")
    bits = (np.random.default_rng(0).random((300, 2)) < 0.5).tolist()
    rows = [{"a": a, "b": b, "late": ["?", "NA"][a]} for a, b in bits]
    model = NaiveBayes(**{joint: "fit"}).fit(rows, [a ^ b for a, b in bits])
    assert model.ferns_ or model.pairs_
    model.learn_one({"a": True, "b": True, "late": 1.5}, False)
    assert pickle.loads(pickle.dumps(model)).kinds_["late"] == "binned"


@pytest.mark.parametrize("labels", [[True, False], [1, 2]])
def test_case_104_labels_that_dask_made_strings(labels):
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame({"x": range(8), "y": pd.Series(labels * 4, dtype=object)})
    sources = [dd.from_pandas(frame, 2)]
    if labels[0] is True:
        sources.append(dd.from_map(lambda _: frame, [0, 1]))
    for source in sources:
        for X, y in ((source, "y"), (source[["x"]], source["y"])):
            with pytest.raises(ValueError, match="Dask seems to have made of an object"):
                nbfast.dask.fit(NaiveBayes(), X, y)
    model = nbfast.dask.fit(NaiveBayes(), dd.from_pandas(frame.infer_objects(), 2), "y")
    assert model.classes_.tolist() == sorted(labels)


@pytest.mark.parametrize("top", [None, 5])
def test_case_105_a_scorecard_that_is_too_large(top):
    sparse, i = pytest.importorskip("scipy.sparse"), np.arange(20_000)
    model = MultinomialNB().fit(
        sparse.csr_array((np.ones(20_000), (i, 50 * i)), (20_000, 10**6)), i
    )
    with pytest.raises(ValueError, match="scorecard of 1,000,000 lines and 20,000 classes"):
        model.scorecard(top=top)


def test_no_rows_get_labels_that_polars_takes_as_strings():
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    model = NaiveBayes().fit([{"x": 1}, {"x": 2}], pd.Series(["a", "b"]))
    assert pl.Series(model.predict(pl.DataFrame({"x": []}))).dtype == pl.String


@pytest.mark.parametrize("cls", [MultinomialNB, nbfast.GaussianNB])
def test_batches_that_keep_bringing_classes_give_the_whole(cls):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 5, (2000, 6)), np.arange(2000) // 4 + np.where(np.arange(2000) % 9, 1, 0)
    y[::50] = 0
    model = cls().fit_batches([(X[i : i + 20], y[i : i + 20]) for i in range(0, 2000, 20)])
    close(model.predict_proba(X[:50]), cls().fit(X, y).predict_proba(X[:50]), 1e-6)


def test_intervals_and_uuids_from_a_database():
    duckdb, pa = pytest.importorskip("duckdb"), pytest.importorskip("pyarrow")
    keys = [uuid.UUID(int=i + 1) for i in range(30)]
    rows = [{"wait": dt.timedelta(30 * (i % 2) + 1, 60), "key": key} for i, key in enumerate(keys)]
    intervals = [pa.MonthDayNano([i % 2, 1, 60 * 10**9]) for i in range(30)]
    columns = {"wait": pa.array(intervals), "key": pa.array(list(map(str, keys)))}
    if hasattr(pa, "uuid"):
        columns["key"] = pa.array([key.bytes for key in keys], pa.uuid())
    table, y = pa.table(columns), np.arange(30) % 2
    for X in (table, rows, duckdb.from_arrow(table).df()):
        model = NaiveBayes().fit(X, y)
        assert model.kinds_ == {"wait": "binned", "key": "ignore"}
        assert model.score(rows, y) == model.score(table, y) == 1


def test_a_sparse_column_of_dates():
    pd = pytest.importorskip("pandas")
    days = pd.to_datetime(["2031-01-01", None, "2031-05-01"]).to_numpy()
    model = NaiveBayes().fit(pd.DataFrame({"day": pd.arrays.SparseArray(days)}), [0, 0, 1])
    assert model.predict([{"day": "2030-01-01"}, {"day": "2032-01-01"}]).tolist() == [0, 1]
