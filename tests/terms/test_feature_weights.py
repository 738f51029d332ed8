import sys

import numpy as np
import pytest
from support import T, close, empirical, left_out, refused

from nbfast import NaiveBayes
from nbfast._joint.weights import Problem

pytestmark = pytest.mark.filterwarnings("ignore:Most cells")


def rows(n, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    words = np.array(["aa", "bb", "cc", "dd", "ee"])
    X = [
        {
            "level": str(words[(k + rng.integers(0, 3)) % 5]),
            "bin": float(rng.normal(k)),
            "real": None if i == 4 else float(rng.normal(k)),
            "text": " ".join(words[(k + rng.integers(0, 3, 3)) % 5]) + f" only{i}",
            "id": f"row{i}",
        }
        for i, k in enumerate(y)
    ]
    return X, y


SETTINGS = {
    "kinds": {"real": "gaussian", "text": "text", "id": "categorical"},
    "binning": {"bin": [0.5, 1.5]},
}


def test_given_weights_scale_the_evidence():
    why = empirical(feature_weights={0: 2.5}).fit(*T).explain(["p", "s"])
    close(np.exp([why.prior, *why.contributions.values()]), [3 / 2, (12 / 5) ** 2.5, 6 / 5])


@pytest.mark.parametrize("missing", ["skip", "level"])
def test_evidence_is_that_of_a_model_without_the_row(missing):
    pytest.importorskip("scipy")
    X, y = rows(30)
    for i, key in [(1, "level"), (2, "bin"), (20, "bin"), (3, "text"), (21, "text")]:
        X[i][key] = None
    w = np.random.default_rng(0).random(30) + 0.5
    model = NaiveBayes(priors="uniform", smoothing="laplace", missing=missing, **SETTINGS).fit(
        X, y, w
    )
    evidence = left_out(model, X, y, w)
    for i in range(8):
        without = model.empty().partial_fit(
            X[:i] + X[i + 1 :], np.delete(y, i), None, np.delete(w, i)
        )
        for own, key in zip(evidence[:, :, i], X[i], strict=True):
            if key == "text" and X[i][key] is not None:  # a message is left out with its fold
                continue
            without.set_params(feature_weights={other: other == key for other in X[i]})
            alone = without.partial_fit(X[:1], y[:1]).forget(X[:1], y[:1])
            close(own, alone.predict_joint_log_proba(X[i : i + 1])[0] + np.log(3), 1e-7)


def test_the_loss_and_its_gradient():
    rng = np.random.default_rng(0)
    evidence, prior, y = (
        rng.normal(size=(4, 3, 20)),
        np.log([0.2, 0.3, 0.5]),
        rng.integers(0, 3, 20),
    )
    importance, weights = rng.random(20), rng.random(4)

    has_offset, point = rng.integers(0, 2, (2, 20)) * 1.0, np.append(weights, rng.normal(size=6))

    def plain(point):
        scores = prior + np.einsum("j,jkn->nk", point[:4], evidence)
        scores += np.einsum("sn,sk->nk", has_offset, point[4:].reshape(2, 3))
        return importance @ (np.logaddexp.reduce(scores, axis=1) - scores[np.arange(20), y])

    problem = Problem(evidence, has_offset, prior, y, importance)
    loss, gradient = problem.loss(point[:4], point[4:].reshape(2, 3))
    close(loss, plain(point))
    close(gradient, [(plain(point + h) - plain(point - h)) / 2e-6 for h in np.eye(10) * 1e-6], 1e-6)


def test_the_weights_minimise_the_penalised_loss():
    pytest.importorskip("scipy")
    (X, y), ones = rows(90), np.ones(90)
    model = NaiveBayes(feature_weights="fit", **SETTINGS).fit(X, y)
    evidence = left_out(model, X, y)
    weights = np.array(list(model.feature_weights_.values()))
    _, gradient = Problem(evidence, np.empty((0, 90)), np.zeros(3), y, ones).loss(weights, ())
    close(gradient + weights - 1, 0, 1e-4)


@pytest.mark.parametrize("priors", ["uniform", {0: 0.01, 1: 0.99}, {0: 0, 1: 1}])
def test_priors_are_applied_after_the_weights_are_fitted(priors):
    pytest.importorskip("scipy")
    X, y = rows(300)
    own, given = (
        NaiveBayes(feature_weights="fit", priors=each, **SETTINGS).fit(X, np.minimum(y, 1))
        for each in (None, priors)
    )
    assert given.feature_weights_ == own.feature_weights_


def test_a_uniform_prior_balances_adult(public):
    pytest.importorskip("scipy")
    model = NaiveBayes(feature_weights="fit", priors="uniform").fit(
        *public("adult_train", "income")
    )
    X, y = public("adult_test", "income")
    assert np.mean([model.score(X[y == label], y[y == label]) for label in model.classes_]) > 0.835


def test_a_copy_or_an_identifier_barely_matters():
    pytest.importorskip("scipy")
    (X, y), (queries, _) = rows(1500), rows(300, seed=1)

    def probabilities(change):
        model = NaiveBayes(feature_weights="fit", **SETTINGS).fit([change(row) for row in X], y)
        return model.predict_proba([change(row | {"id": "new"}) for row in queries])

    plain = probabilities(lambda row: row | {"id": None})
    close(probabilities(lambda row: row), plain, 1e-4)
    close(probabilities(lambda row: row | {"copy": row["level"]}), plain, 0.03)


def test_weights_are_kept_by_updates_and_must_agree_to_merge():
    pytest.importorskip("scipy")
    X, y = rows(90)
    model = NaiveBayes(feature_weights="fit", **SETTINGS).fit(X[:60], y[:60])
    learnt = model.feature_weights_
    assert learnt["text"] != 1
    assert model.partial_fit(X[60:], y[60:]).merge(model.empty()).feature_weights_ == learnt
    with refused(model, "different feature_weights for column"):
        model.merge(NaiveBayes(feature_weights="fit", **SETTINGS).fit(X, y))


def test_gaussians_without_variance_do_not_stall_the_optimiser():
    X, y = pytest.importorskip("sklearn.datasets").load_digits(return_X_y=True)
    plain, weighted = (
        NaiveBayes(kinds="gaussian", feature_weights=weights).fit(X[::2], y[::2])
        for weights in (None, "fit")
    )
    assert weighted.score(X[1::2], y[1::2]) > plain.score(X[1::2], y[1::2]) + 0.03


def test_without_scipy_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.optimize", None)
    with pytest.raises(ImportError, match="pip install scipy"):
        NaiveBayes(feature_weights="fit").fit(*T)
