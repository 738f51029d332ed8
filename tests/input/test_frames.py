"""One table, from each frame library and in each dtype."""

import datetime
import warnings

import numpy as np
import pytest
from support import STAND_INS, close, refused, same, small

from nbfast import NaiveBayes

pd, pl, pa = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))

rng = np.random.default_rng(0)
N = 90
y = np.array(["no", "yes", "maybe"])[np.arange(N) % 3]


def gappy(values):
    return [None if rng.random() < 0.15 else value for value in values.tolist()]


COLUMNS = {
    "colour": gappy(
        np.array(["red", "green", "blue", "é"])[(np.arange(N) + rng.integers(0, 2, N)) % 3]
    ),
    "count": gappy(rng.integers(0, 5, N)),
    "size": gappy(rng.normal(np.arange(N) % 3, 0.5)),
    "flag": gappy(rng.random(N) < 0.5),
    "empty": [None] * N,
}
DICTS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
FRAME, ARROW = pd.DataFrame(COLUMNS), pa.table(COLUMNS)


def chunked_dictionaries():
    halves = [ARROW[:7], ARROW[7:]]
    return pa.concat_tables(
        h.set_column(0, "colour", h["colour"].dictionary_encode()) for h in halves
    )


FORMS = {
    "pandas": FRAME,
    "object": FRAME.astype(object),
    "python strings": FRAME.astype({"colour": "string[python]"}),
    "categorical": FRAME.astype({"colour": pd.CategoricalDtype(["x", "red", "green", "blue"])}),
    "nullable": FRAME.convert_dtypes(),
    "arrow-backed": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "reordered": FRAME.iloc[:, ::-1].set_axis(np.arange(N)[::-1] * 2),
    "polars": pl.DataFrame(COLUMNS),
    "polars categorical": pl.DataFrame(COLUMNS).cast({"colour": pl.Categorical, "count": pl.UInt8}),
    "pyarrow": ARROW,
    "record batch": ARROW.to_batches()[0],
    "chunked": pa.concat_tables([ARROW[:7], ARROW[7:]]),
    "dictionary": chunked_dictionaries(),
    "absent keys": [
        {k: v for k, v in row.items() if v is not None or k == "empty"} for row in DICTS
    ],
    "numpy cells": [
        {k: v if v is None else np.array(v)[()] for k, v in row.items()} for row in DICTS
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(form):
    clean, model = NaiveBayes().fit(DICTS, y), NaiveBayes().fit(FORMS[form], y)
    kinds = {"count": "binned", "size": "binned"}
    assert model.kinds_ == dict.fromkeys(COLUMNS, "categorical") | kinds
    close(model.predict_joint_log_proba(DICTS), clean.predict_joint_log_proba(DICTS), 1e-13)
    same(clean.predict_joint_log_proba(FORMS[form]), clean.predict_joint_log_proba(DICTS))
    assert str(model.table("colour")) == str(clean.table("colour"))
    assert model.table("flag").levels == [False, True]


@pytest.mark.parametrize("make", [pd.Series, pd.Categorical, pl.Series, pa.array, list, tuple])
def test_labels_from_every_library(make):
    model = NaiveBayes().fit(FRAME, make(y.tolist()))
    same(model.predict(FRAME), NaiveBayes().fit(FRAME, y).predict(FRAME))
    with pytest.raises(ValueError, match="label is missing"):
        model.fit(FRAME, make([None, *y[1:].tolist()]))


def test_rows_of_a_frame():
    model = NaiveBayes().fit(FRAME, y)
    for i in range(9):
        for row in (FRAME.iloc[i], FRAME.iloc[i, ::-1], FORMS["nullable"].iloc[i].to_dict()):
            assert model.predict_proba_one(row) == model.predict_proba_one(DICTS[i])


@pytest.mark.parametrize("cls", [NaiveBayes, *STAND_INS])
@pytest.mark.parametrize("names", [list("abcd"), [7, 3, 1, 0]])
def test_columns_match_by_name(cls, names):
    X, labels = small()
    frame = pd.DataFrame(X, columns=names)
    model, shuffled = cls().fit(frame, labels), frame.iloc[:, [2, 0, 3, 1]]
    same(model.predict_proba(shuffled.assign(extra="x")), model.predict_proba(X))
    assert model.predict_proba_one(shuffled.iloc[0].to_dict()) == model.predict_proba_one(X[0])
    twice = cls().fit(X, labels, np.full(len(X), 2)).predict_proba(X)
    close(model.merge(cls().fit(shuffled, labels)).predict_proba(frame), twice)
    assert hasattr(model, "feature_names_in_") == (names[0] == "a")
    with refused(model, f"lacks the column {names[0]!r}"):
        model.partial_fit(frame.iloc[:, 1:], labels)
    with refused(model, "duplicate columns"):
        model.fit(frame.iloc[:, [0, 0, 1]], labels)
    with pytest.raises(ValueError, match="shares no column name"):
        model.predict_one({"other": 1})


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_ambiguous_columns_are_named(make):
    model = NaiveBayes().fit(make({"age": [1, 2], "city": ["a", "b"], "on": [True, False]}), [0, 1])
    good = {"age": [1], "city": ["a"], "on": [True]}
    for change, message in (
        ({"age": ["39?"]}, "column 'age' holds '39.', which is not a number"),
        ({"on": ["yes"]}, "column 'on' holds (the string )?'yes'"),
        ({"city": [3]}, "column 'city' holds the number 3, but was fitted on strings"),
        ({"age": [np.inf]}, "infinity: column 'age'"),
        (
            {"age": [datetime.datetime(2020, 1, 1)]},
            "column 'age' holds dates, but was fitted on numbers",
        ),
    ):
        for call in (model.predict, lambda X: model.partial_fit(X, [0])):
            with refused(model, message):
                call(make(good | change))
    dated = make({"day": [datetime.date(2020, 1, 1)] * 2, "x": [1, 2]})
    ignoring = NaiveBayes(kinds={"day": "ignore"}).fit(dated, [0, 1])
    same(ignoring.predict(make({"x": [2]})), [1])


def test_levels_go_by_value():
    model = NaiveBayes(kinds="categorical").fit([[1], [1.0], [True], ["one"]], list("AAAB"))
    assert model.table(0).levels == [1, "one"]
    close(model.table(0)[1]["A"], 4 / 5)


def test_mostly_unseen_cells_warn_and_clean_data_does_not():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = NaiveBayes().fit(FRAME, y)
        model.predict(FRAME.assign(colour=None))
        NaiveBayes(kinds="categorical").fit([["12"], ["13"]], [0, 1])
    with pytest.warns(UserWarning, match=r"unseen.*column 'colour' \(100%\)"):
        model.predict(FRAME.assign(colour="mauve"))


def test_gaps_do_not_hide_unseen_levels():
    with pytest.warns(UserWarning, match="unseen"):
        NaiveBayes().fit([["p"], ["q"]], [0, 1]).predict([["z"]] * 6 + [[None]] * 10)


def test_named_tuples_match_by_name_and_a_series_may_hold_tokens():
    model = NaiveBayes().fit(FRAME, y)
    for i, row in enumerate(FRAME.iloc[:9, ::-1].itertuples()):
        assert model.predict_proba_one(row) == model.predict_proba_one(DICTS[i])
    text, tokens = NaiveBayes(kinds="text").fit(["aa", "bb"], [0, 1]), ["aa", "bb", "bb"]
    assert text.predict_proba_one(pd.Series(tokens)) == text.predict_proba_one(tokens)


def test_a_null_inside_arrow_dictionaries():
    halves = (ARROW["colour"][:30], ARROW["colour"][30:])
    column = pa.chunked_array(
        [half.combine_chunks().dictionary_encode("encode") for half in halves]
    )
    model = NaiveBayes().fit(FRAME, y)
    same(model.predict_proba(ARROW.set_column(0, "colour", column)), model.predict_proba(FRAME))
