"""Keys that the model does not know, and the likeliest few classes."""

import pickle
from types import MappingProxyType

import numpy as np
import pytest
from support import MODELS, small

import nbfast
from nbfast import NaiveBayes

pytestmark = pytest.mark.filterwarnings("error")
ROWS = [{"age": 2, "hours-per-week": 4}, {"age": 5, "hours-per-week": 1}]


@pytest.mark.parametrize("form", [dict, MappingProxyType])
def test_an_unknown_key_is_only_refused_beside_an_absent_column(form):
    for call in (
        lambda model: model.predict_one,
        lambda model: model.learn_one(ROWS[0], 0).predict_proba_one,
        lambda model: model.scorer().predict_one,
        lambda model: model.explain,
        lambda model: lambda row: model.predict((ROWS[0], row)),
    ):
        score = call(NaiveBayes().fit(ROWS * 10, [0, 1] * 10))
        score(form(ROWS[0] | {"hours_per_week": 1, "request": 7}))
        score(form({"age": 2}))
        with pytest.raises(ValueError, match=r"'weekly_hours'.*'hours-per-week'"):
            score(form({"age": 2, "weekly_hours": 4}))


@pytest.mark.parametrize("cls", MODELS)
def test_a_strict_scorer(cls):
    model = cls().fit(ROWS, [0, 1])
    for scorer in (model.scorer(strict=True), pickle.loads(pickle.dumps(model.scorer(True)))):
        assert scorer.columns == ("age", "hours-per-week")
        assert scorer.predict_proba_one(ROWS[0]) == model.predict_proba_one([2, 4])
        for form in (dict, MappingProxyType):
            with pytest.raises(ValueError, match="key 'request', which is no column"):
                scorer.predict_one(form(ROWS[0] | {"request": 7}))
        with pytest.raises(ValueError, match=r"'agee'.*'age'"):
            scorer.predict_proba_one({"agee": 2, "hours-per-week": 4})
    assert model.predict_one(ROWS[0] | {"request": 7}) == model.predict_one(ROWS[0])


def test_ignored_columns_and_bags_are_known_to_a_strict_scorer():
    assert NaiveBayes(kinds={"age": "ignore"}).fit(ROWS, [0, 1]).scorer(True).predict_one(ROWS[1])
    text = NaiveBayes(kinds="text").fit(["aa", "bb"], [0, 1]).scorer(True)
    assert text.predict_one({"bb": 1}) == text.predict_one({"bb": 0.5}) == 1


@pytest.mark.parametrize("cls", MODELS)
@pytest.mark.parametrize("top", [1, 2, 7, 40, 10**30])
def test_top(cls, top):
    X, y = small(400, n_classes=40)
    model = cls().fit(X, y)
    for row in X[:20]:
        ranked = sorted(model.predict_proba_one(row).items(), key=lambda item: -item[1])[:top]
        for form in (row, MappingProxyType(dict(enumerate(row)))):
            assert list(model.scorer().predict_proba_one(form, top).items()) == ranked
        assert list(model.predict_proba_one(row, top=top).items()) == ranked


def test_top_among_probabilities_that_underflow():
    model = NaiveBayes(kinds="gaussian").fit([[0], [1], [200], [201], [100], [101]], list("aabbcc"))
    assert list(model.predict_proba_one([0], 2).items()) == [("a", 1), ("c", 0)]
    assert list(model.learn_one([0], "a").predict_proba_one([0], 2)) == ["a", "c"]


@pytest.mark.parametrize("top", [0, -1, 1.5, True, "2", np.nan])
def test_a_bad_top(top):
    with pytest.raises(ValueError, match="top is"):
        nbfast.GaussianNB().fit([[0], [1]], [0, 1]).predict_proba_one([0], top)
