"""A bad cell's error has its column, its row and its value."""

import datetime
import pickle

import numpy as np
import pytest
from support import MODELS, STAND_INS

import nbfast
from nbfast import CellError, NaiveBayes

GOOD = [{"level": "p", "number": 1.5, "note": "aa"}, {"level": "q", "number": 2, "note": "bb"}]
BAD = [
    ("number", "forty"),
    ("number", np.inf),
    ("number", 10**400),
    ("number", datetime.date(2020, 1, 1)),
    ("level", 7),
    ("level", b"p"),
    ("level", ["p"]),
    ("note", 7),
    ("note", {"aa": -1}),
]


def raised(call):
    with pytest.raises(CellError) as caught:
        call()
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, ValueError) and isinstance(error, TypeError)
    assert f"row {error.row}" in str(error)
    return error.column, error.row, error.value


@pytest.mark.parametrize(("column", "value"), BAD, ids=range(len(BAD)))
def test_in_every_call_and_form(column, value):
    model = NaiveBayes(kinds={"note": "text"}).fit(GOOD, [0, 1])
    rows = [*GOOD, GOOD[0] | {column: value}, GOOD[1] | {column: value}]
    frame = pytest.importorskip("pandas").DataFrame(rows, dtype=object)
    for X in (rows, [list(row.values()) for row in rows], frame[frame.columns[::-1]]):
        for call in (model.predict, lambda X: model.partial_fit(X, [0] * 4)):
            assert raised(lambda call=call, X=X: call(X)) == (column, 2, value)
    for call in (model.scorer().predict_one, model.explain, lambda row: model.learn_one(row, 0)):
        assert raised(lambda call=call: call(rows[2])) == (column, 0, value)


@pytest.mark.parametrize("cls", MODELS)
def test_in_an_array(cls):
    X = np.ones((9, 3))
    X[7, 2] = -np.inf
    assert raised(lambda: cls().fit(X, np.arange(9) % 2)) == (2, 7, -np.inf)


@pytest.mark.parametrize("cls", STAND_INS)
def test_in_a_stand_in(cls):
    model = cls().fit([[1, 0], [0, 1]], [0, 1])
    assert raised(lambda: model.predict([[1, 0], [1, "0"]])) == (1, 1, "0")
    assert raised(lambda: model.predict([{0: 1, 1: 0}, {0: "x", 1: 0}])) == (0, 1, "x")


def test_a_column_of_dates():
    frame = pytest.importorskip("pandas").DataFrame({"day": np.array(["NaT", "2020"], "M8[s]")})
    assert raised(lambda: nbfast.GaussianNB().fit(frame, [0, 1])) == ("day", 1, frame["day"][1])


def test_other_faults_are_not_about_a_cell():
    for call in (NaiveBayes(alpha="1").fit, lambda X, y: nbfast.GaussianNB().fit(X, [b"a"])):
        with pytest.raises(TypeError) as caught:
            call([[1]], [0])
        assert not isinstance(caught.value, CellError)
