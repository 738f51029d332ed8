"""Columns are found by name wherever they have one, and rows stay with their labels."""

import pickle
import sqlite3
from collections import namedtuple

import numpy as np
import pytest
from support import COUNT_MODELS, MODELS, close, empirical, refused, same

import nbfast
from nbfast import GaussianNB, MultinomialNB, NaiveBayes

pd = pytest.importorskip("pandas")
LOANS, AABB = {"age": [20, 20, 60, 60], "debt": [70, 70, 10, 10]}, list("AABB")
Loan, Swapped = namedtuple("Loan", "age debt"), namedtuple("Swapped", "debt age")


def database_rows():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    rows = database.execute("SELECT 10 AS debt, 60 AS age").fetchall()
    database.close()
    return rows


def test_a_converted_model_reads_integer_names_as_scikit_learn_does():
    datasets = pytest.importorskip("sklearn.datasets")
    from sklearn.naive_bayes import GaussianNB as Theirs

    X, y = datasets.load_iris(return_X_y=True)
    frame = pd.DataFrame(X)[[3, 2, 0, 1]]
    theirs = Theirs().fit(frame, y)
    ours = nbfast.from_sklearn(theirs)
    for model in (ours, pickle.loads(pickle.dumps(ours))):
        same(model.predict(frame), theirs.predict(frame))
    assert ours.score(frame, y) == 0.96


@pytest.mark.parametrize("cls", MODELS)
@pytest.mark.parametrize("library", ["dask", "lazy polars", "duckdb", "narwhals"])
def test_other_frames_are_refused_with_the_way_out(cls, library):
    swapped = pd.DataFrame(LOANS)[["debt", "age"]]
    if library == "dask":
        X, way = pytest.importorskip("dask.dataframe").from_pandas(swapped, 2), "compute"
    elif library == "duckdb":
        X, way = pytest.importorskip("duckdb").from_df(swapped), "df"
    elif library == "narwhals":
        X, way = pytest.importorskip("narwhals").from_native(swapped), "to_pandas"
    else:
        X, way = pytest.importorskip("polars").LazyFrame(swapped.to_dict("list")), "collect"
    model = cls().fit(pd.DataFrame(LOANS), AABB)
    for call in (model.predict, lambda X: model.partial_fit(X, AABB), lambda X: cls().fit(X, AABB)):
        with refused(model, rf"such as X\.{way}\(\)"):
            call(X)


@pytest.mark.parametrize(
    "rows",
    [
        [Swapped(10, 60)],
        [Loan(60, 10), Swapped(10, 60)],
        list(np.array([(10, 60)], [("debt", int), ("age", int)])),
        database_rows(),
    ],
)
def test_rows_with_fields_are_read_by_name(rows):
    frame = pd.DataFrame(LOANS)
    for X in (frame, list(frame.itertuples(index=False))):
        model = empirical().fit(X, AABB)
        close(model.predict_proba(rows * 9)[:, 1], 9 / 10)
        close(model.predict_proba(rows)[:, 1], 9 / 10)
        close(model.scorer().predict_proba_one(rows[-1])["B"], 9 / 10)
    for cls in MODELS:
        model, twin = cls().fit(frame, AABB), cls().fit(frame, AABB)
        model.partial_fit(rows, ["B"] * len(rows)).learn_one(rows[-1], "B")
        twin.partial_fit(frame.iloc[[3] * (len(rows) + 1)], ["B"] * (len(rows) + 1))
        close(model.predict_joint_log_proba(frame), twin.predict_joint_log_proba(frame))


def test_rows_with_other_fields_are_refused():
    model = empirical().fit(pd.DataFrame(LOANS), AABB)
    with refused(model, "row 1 has none"):
        model.predict([Loan(60, 10), (10, 60)] * 9)


@pytest.mark.parametrize("cls", MODELS)
@pytest.mark.parametrize(
    "names",
    [
        pd.MultiIndex.from_tuples([("person", "age"), ("bank", "debt")]),
        pd.to_datetime(["2031-01-13", "2031-01-14"]),
        pd.period_range("2031-01", periods=2, freq="M"),
        pd.interval_range(0, 2),
    ],
)
def test_names_that_are_not_scalars(cls, names):
    frame = pd.DataFrame(LOANS).set_axis(names, axis=1)
    model = empirical() if cls is NaiveBayes else cls()
    model = pickle.loads(pickle.dumps(model.fit(frame, AABB)))
    expected = model.predict_proba(frame.to_numpy())
    same(model.predict_proba(frame.iloc[:, ::-1]), expected)
    close(model.predict_proba(frame.iloc[:, ::-1].to_dict("records")), expected)
    close(list(model.predict_proba_one(frame.iloc[3, ::-1]).values()), expected[3])
    assert cls is not NaiveBayes or expected[3, 1] == pytest.approx(9 / 10)


def test_arguments_and_tables_take_such_names():
    names = pd.MultiIndex.from_tuples([("person", "age"), ("bank", "debt")])
    frame = pd.DataFrame(LOANS).set_axis(names, axis=1)
    model = empirical(kinds={names[0]: "ignore", names[1]: "categorical"}).fit(frame, AABB)
    assert pickle.loads(pickle.dumps(model)).table(names[1]).levels == [10, 70]


@pytest.mark.parametrize("gap_in_training", [False, True])
def test_equal_intervals_are_one_level(gap_in_training):
    edges, extra = [0, 10, 20], [np.nan] * gap_in_training
    frame = pd.DataFrame({"x": pd.cut([1, 2, 15, 16, *extra], edges)})
    model = empirical().fit(frame.to_dict("records")[:4], AABB)
    other = pd.DataFrame({"x": pd.cut([15] + [np.nan] * (not gap_in_training), edges)})
    row = other.to_dict("records")[0]
    close(model.predict_proba([row] * 9)[:, 1], 3 / 4)
    close(model.predict_proba(other)[0, 1], 3 / 4)
    close(model.predict_proba_one(row)["B"], 3 / 4)
    close(model.scorer().predict_proba_one(row)["B"], 3 / 4)
    assert len(model.learn_one(row, "B").partial_fit([row] * 9, ["B"] * 9).table("x")) == 2


def test_rows_that_were_sorted_without_their_labels_are_refused():
    X, y = pd.DataFrame({"c": list("ppqq")}), pd.Series(AABB)
    model, turned, weights = NaiveBayes().fit(X, y), X.iloc[::-1], pd.Series([1.0, 1, 2, 2])
    for call in (model.fit, model.partial_fit, model.forget, model.score):
        with refused(model, r"y\.loc\[X\.index\].*y\.to_numpy\(\)"):
            call(turned, y)
        with refused(model, r"sample_weight\.loc"):
            call(turned, y.loc[turned.index], sample_weight=weights)
    assert model.score(turned, y.loc[turned.index]) == 1
    assert model.score(turned, y.to_numpy()) == 0
    assert model.score(X.set_axis([7, 8, 9, 10]), y) == 1


@pytest.mark.parametrize("gap", [pd.NaT, np.datetime64("NaT", "s"), np.timedelta64("NaT", "s")])
def test_a_column_of_nat_is_missing(gap):
    model = empirical().fit(pd.DataFrame({"c": list("ppqq"), "n": [1, 1, 9, 9]}), AABB)
    close(model.predict_proba(pd.DataFrame({"c": ["q"], "n": [gap]}))[0, 1], 3 / 4)
    close(model.predict_proba_one({"c": "q", "n": gap})["B"], 3 / 4)


def test_one_dict_is_no_proof_that_keys_never_differ():
    model = NaiveBayes().learn_one({"a": 1}, "A")
    assert model.predict_one({"b": 1}) == "A"
    assert model.scorer().predict_one({"b": 1}) == model.predict([{"b": 1}] * 9)[0] == "A"
    assert model.learn_one({"b": 1}, "B").n_features_in_ == 2


def test_a_count_model_of_dicts_grows():
    model = MultinomialNB().fit([{"a": 1}, {"b": 1}], [0, 1]).learn_one({"a": 1, "new": 5}, 1)
    close(model.predict_proba_one({"new": 1})[1], 24 / 29)
    close(model.predict_proba([{"new": 1}] * 9)[:, 1], 24 / 29)


@pytest.mark.parametrize("cls", COUNT_MODELS)
@pytest.mark.parametrize("keys", ["abc", [0, 1, 4]])
def test_growing_gives_the_model_of_all_the_dicts(cls, keys):
    a, b, c = keys
    X, y = [{a: 1}, {b: 2}, {a: 1, c: 5}], [0, 1, 1]
    expected = cls().fit(X, y).predict_proba(X)
    close(cls().fit(X[:2], y[:2]).partial_fit(X[2:], y[2:]).predict_proba(X), expected)
    close(cls().fit(X[:2], y[:2]).merge(cls().fit(X[2:], y[2:])).predict_proba(X), expected)
    model = cls().fit(X[:2], y[:2])
    with refused(model, "not all learnt"):
        model.forget([{c: 1}], [1])


@pytest.mark.parametrize("cls", [NaiveBayes, GaussianNB, nbfast.CategoricalNB])
def test_a_misspelt_key_is_refused(cls):
    rows = [{"home_town": i % 2, "k": i % 3} for i in range(20)]
    model, row = cls().fit(rows, list("AB") * 10), {"hometwon": 1, "k": 1}
    for call in (
        model.predict_one,
        model.scorer().predict_one,
        model.explain,
        lambda row: model.predict([row]),
        lambda row: model.predict([*rows, row]),
        lambda row: model.contributions([row], "A", "B"),
        lambda row: model.learn_one(row, "A"),
        lambda row: model.forget([row], ["A"]),
    ):
        with refused(model, r"'hometwon'.*'home_town'.*send None"):
            call(row)
    model.learn_one(rows[0], "A")
    with refused(model, "'hometwon'"):
        model.predict_one(row)


def test_extra_keys_alone_and_absent_keys_alone_are_fine():
    rows = [{"home_town": "pq"[i % 2], "k": "z", "note": "x" if i else None} for i in range(20)]
    model = NaiveBayes().fit(rows, list("AB") * 10)
    expected = model.predict_proba_one({"home_town": None, "k": "z", "note": None})
    assert model.predict_proba_one({"k": "z"}) == expected
    assert model.predict_proba_one({"home_town": None, "k": "z", "id": 7}) == expected
    few = NaiveBayes().fit(rows[:19], list("AB" * 10)[:19])
    assert few.predict_one({"birthplace": "p", "k": "z"}) == "A"


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_marker_in_a_narrow_float_is_missing(dtype):
    marker = {np.float32: 99999999, np.float16: 9999}[dtype]
    X, y = np.array([[1], [2], [marker], [8], [9]], dtype), list("AAABB")
    expected = empirical().fit(np.where(X > 99, np.nan, X), y)
    for data in (X, pd.DataFrame(X), [list(row) for row in X]):
        model = empirical(missing_values=[marker]).fit(data, y)
        same(model.table(0).values, expected.table(0).values)
        close(model.predict_proba(data)[2, 0], 3 / 5)
        for row in (X[2], list(X[2]), {0: X[2, 0]}):
            close(model.scorer().predict_proba_one(row)["A"], 3 / 5)
