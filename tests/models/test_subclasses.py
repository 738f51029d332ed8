"""Code that was written for scikit-learn's classes: subclasses, and shap."""

import copy

import numpy as np
import pytest
from support import METHODS, MODELS, STAND_INS, close, same, small

import nbfast

naive_bayes, pd = pytest.importorskip("sklearn.naive_bayes"), pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")
X, y = small()
FRAME = pd.DataFrame(X, columns=list("pqrs"))


class Tempered:
    def _joint_log_likelihood(self, X):
        return super()._joint_log_likelihood(X) / 3 + X @ np.eye(4, 3)[::-1]


class Reversed:
    def predict_log_proba(self, X):
        return super().predict_log_proba(X)[:, ::-1]


class Constant:
    def predict(self, X):
        return np.zeros(X.shape[0], int)


@pytest.mark.parametrize("cls", STAND_INS)
@pytest.mark.parametrize("mixin", [Tempered, Reversed, Constant])
def test_an_override_is_obeyed_as_scikit_learn_obeys_it(cls, mixin):
    params = {"binarize": 1.5} if cls is nbfast.BernoulliNB else {}
    takes_sparse = cls not in (nbfast.CategoricalNB, nbfast.GaussianNB)
    for rows in (X, FRAME, *[sparse.csc_array(X)] * takes_sparse):
        ours, theirs = (
            type("Own", (mixin, base), {})(**params).fit(rows, y)
            for base in (cls, getattr(naive_bayes, cls.__name__))
        )
        for method in METHODS:
            close(getattr(ours, method)(rows), getattr(theirs, method)(rows))
        assert ours.score(rows, y) == theirs.score(rows, y)


def test_naive_bayes_obeys_too():
    own, plain = (
        base().fit(X, y)
        for base in (type("Own", (Reversed, nbfast.NaiveBayes), {}), nbfast.NaiveBayes)
    )
    close(own.predict_proba(X), plain.predict_proba(X)[:, ::-1])


def test_a_private_training_hook_gets_a_warning():
    class Own(nbfast.MultinomialNB):
        def _update_feature_log_prob(self, alpha):
            raise AssertionError

    for train in (Own().fit, lambda X, y: Own().partial_fit(X, y, [0, 1, 2])):
        with pytest.warns(UserWarning, match="_update_feature_log_prob, which nbfast never calls"):
            train(X, y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cls", MODELS)
def test_the_names_can_be_hidden(cls):
    model = cls().fit(FRAME, y)
    hidden = copy.deepcopy(model)
    hidden.feature_names_in_ = None
    assert copy.copy(hidden).feature_names_in_ is None
    del hidden.feature_names_in_
    assert not hasattr(hidden, "feature_names_in_")
    same(hidden.predict_proba(X), model.predict_proba(FRAME))
    with pytest.raises(AttributeError, match="read-only"):
        model.feature_names_in_ = list("abcd")
    same(hidden.fit(FRAME, y).feature_names_in_, model.feature_names_in_)


@pytest.mark.parametrize("cls", [nbfast.NaiveBayes, nbfast.GaussianNB])
def test_shap(cls):
    shap = pytest.importorskip("shap")
    frame = FRAME.assign(s=FRAME["s"].map("level {}".format)) if cls is nbfast.NaiveBayes else FRAME
    model = cls().fit(frame, y)
    explainer = shap.KernelExplainer(model.predict_proba, frame[:10])
    values = explainer.shap_values(frame[10:13], silent=True)
    close(values.sum(axis=1) + explainer.expected_value, model.predict_proba(frame[10:13]))
