"""A row gives the same bits whatever its shape, and the usual shapes never need the batch code."""

import collections
import pickle
import sqlite3

import numpy as np
import pytest
from support import same

import nbfast
from nbfast._model import scoring

pd, pl, pa = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))

ROWS = [
    {"sky": sky, "wind": wind, "rain_mm": wind / 7, "note": f"{sky} all day long here"}
    for wind, sky in enumerate(["sun", "fog", "sun", "rain"] * 10)
]
LABELS = [row["sky"] == "sun" or row["wind"] > 30 for row in ROWS]
ROW = ROWS[5]
NamedRow = collections.namedtuple("NamedRow", list(ROW)[::-1])


def database_row():
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    query = "select " + ", ".join(f":{key} as {key}" for key in ROW)
    row = connection.execute(query, ROW).fetchone()
    connection.close()
    return row


SHAPES = {
    "list": list(ROW.values()),
    "named tuple": NamedRow(**ROW),
    "database": database_row(),
    "series": pd.Series(ROW)[::-1],
    "strings": {key: str(value) for key, value in ROW.items()},
    "series of strings": pd.Series({key: str(value) for key, value in ROW.items()}),
    "capitals": {key.upper().replace("_", " "): value for key, value in ROW.items()},
    "another spelling": ROW | {"sky": " FOG", "extra": 1},
    "NumPy scalars": {key: np.array(value)[()] for key, value in ROW.items()},
    "pandas": pd.DataFrame([ROW]),
    "polars": pl.DataFrame([ROW]),
    "pyarrow": pa.Table.from_pylist([ROW]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_is_scored_explained_and_learnt_by_rows(shape, monkeypatch):
    model, twin = (nbfast.NaiveBayes(kinds={"note": "ngrams"}).fit(ROWS, LABELS) for _ in range(2))
    expected = model.predict_proba(pd.DataFrame(ROWS * 5))[5]
    why = model.explain(ROW)
    after = twin.partial_fit([ROW], [True], sample_weight=[1]).predict_proba(ROWS)[0]
    monkeypatch.delattr(scoring, "score")
    monkeypatch.delattr(type(model._backend), "count")
    row = SHAPES[shape]
    same(list(model.scorer().predict_proba_one(row).values()), expected)
    found = model.scorer().explain(row)
    assert (found.contributions, found.tokens) == (why.contributions, why.tokens)
    if shape != "another spelling":  # whose extra key is a new column
        same(list(model.learn_one(row, True).predict_proba_one(ROWS[0]).values()), after)


def test_two_spellings_of_a_key_are_refused_each_time():
    scorer = nbfast.NaiveBayes().fit(ROWS, LABELS).scorer()
    for _ in range(2):
        with pytest.raises(ValueError, match="could be the column 'sky'"):
            scorer.predict_one({"SKY": "sun", "Sky": "fog", "wind": 1})


def test_a_remembered_string_does_not_pass_a_strict_scorer():
    model = nbfast.NaiveBayes().fit([{"price": f"${i}"} for i in range(40)], LABELS)
    model.scorer().predict_one({"price": "free"})
    for method in (model.scorer(strict=True).predict_one, model.scorer(strict=True).explain):
        with pytest.raises(nbfast.CellError):
            method({"price": "free"})
        with pytest.raises(ValueError, match="which is no column"):
            method({"price": "$3", "size": 1})


def test_a_small_frame_may_hold_anything_in_a_column_that_is_not_read():
    model = nbfast.NaiveBayes().fit(ROWS, LABELS)
    far = pl.Series("far", [10**8], pl.Int32).cast(pl.Date)
    assert far.dtype == pl.Date
    same(model.predict_proba(pl.DataFrame([ROW]).with_columns(far)), model.predict_proba([ROW]))


def test_an_explanation_is_pickled_without_its_model():
    why = nbfast.NaiveBayes().fit(ROWS, LABELS).scorer().explain(ROW | {"sky": "snow"})
    data = pickle.dumps(why)
    assert b"rain all day" not in data
    assert "snow (unseen)" in repr(why) == repr(pickle.loads(data))
