"""from_sklearn and to_sklearn."""

import numpy as np
import pytest
from support import STAND_INS, close, same, small

import nbfast

naive_bayes = pytest.importorskip("sklearn.naive_bayes")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X, codes = small(90)
y = np.array(["a", "b", "c"])[codes]
ARGUMENTS = {
    "CategoricalNB": {"alpha": 0.5, "min_categories": 6},
    "GaussianNB": {"priors": [0.2, 0.3, 0.5]},
    "MultinomialNB": {"alpha": np.arange(1.0, 5)},
    "ComplementNB": {"norm": True},
    "BernoulliNB": {"binarize": 1.5, "class_prior": [0.2, 0.3, 0.5]},
}


@pytest.mark.parametrize("name", ARGUMENTS)
@pytest.mark.parametrize("named", [False, True])
def test_there_and_back(name, named):
    rows = pytest.importorskip("pandas").DataFrame(X, columns=list("pqrs")) if named else X
    alone, weights = getattr(naive_bayes, name)(**ARGUMENTS[name]), np.arange(30) / 7
    ours = nbfast.from_sklearn(alone.fit(rows[:30], y[:30], weights))
    assert type(ours) is getattr(nbfast, name)
    close(ours.predict_joint_log_proba(rows), alone.predict_joint_log_proba(rows))
    back = ours.partial_fit(rows[30:60], y[30:60]).to_sklearn()
    assert type(back) is type(alone)
    assert vars(back).keys() == vars(alone).keys()
    close(
        back.predict_proba(rows), alone.partial_fit(rows[30:60], y[30:60]).predict_proba(rows), 1e-8
    )
    for model in (back, alone):
        model.partial_fit(rows[60:], y[60:])
    close(back.predict_proba(rows), alone.predict_proba(rows), 1e-8)
    same(back.predict(rows), alone.predict(rows))
    assert ours.class_count_.sum() == pytest.approx(weights.sum() + 30)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_gaussian_with_a_large_floor_a_constant_and_a_class_without_rows(dtype):
    rows = np.column_stack([X, np.ones(90)]).astype(dtype)
    theirs = naive_bayes.GaussianNB(var_smoothing=0.1).partial_fit(rows, y, list("abcd"))
    ours = nbfast.from_sklearn(theirs)
    close(ours.var_, theirs.var_, 1e-6)
    assert ours.var_.dtype == theirs.var_.dtype


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scales", [(1, 1), (1, 30), (30, 1), (1, 30, 0.1)], ids=str)
def test_a_gaussian_whose_floor_came_from_one_batch_keeps_its_answers(scales, dtype):
    theirs = naive_bayes.GaussianNB()
    for scale in scales:
        rows = np.column_stack([X * scale, y == "a"]).astype(dtype)
        theirs.partial_fit(rows, y, list("abcd"))
    ours = nbfast.from_sklearn(theirs)
    np.testing.assert_allclose(ours.var_[:3], theirs.var_[:3], 1e-5)
    assert ours.var_smoothing <= theirs.var_smoothing


def test_what_does_not_convert():
    with pytest.raises(TypeError, match=r"nbfast\.GaussianNB; give one of the five"):
        nbfast.from_sklearn(nbfast.GaussianNB().fit(X, y))
    with pytest.raises(ValueError, match="not fitted"):
        nbfast.from_sklearn(naive_bayes.GaussianNB())
    with pytest.raises(TypeError, match=r"nbfast\.export"):
        nbfast.NaiveBayes().fit(X, y).to_sklearn()
    with pytest.raises(ValueError, match="feature_log_prob_ does not follow"):
        nbfast.from_sklearn(naive_bayes.MultinomialNB().fit(X, y).set_params(alpha=9))


def test_the_arguments_in_force_go_to_scikit_learn():
    assert nbfast.MultinomialNB().fit(X, y).set_params(alpha=9).to_sklearn().alpha == 1


@pytest.mark.parametrize("cls", STAND_INS)
def test_onnx(cls):
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    rows = X.astype(np.int64 if cls is nbfast.CategoricalNB else np.float32)
    model = cls().fit(rows, y)
    graph = skl2onnx.to_onnx(
        model.to_sklearn(), rows[:1], options={"zipmap": False}, target_opset=17
    )
    labels, shares = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})
    same(labels, model.predict(rows))
    close(shares, model.predict_proba(rows), 1e-5)
