"""What weights stand for (copies, shares, a class's importance), and what rounding does to them."""

import numpy as np
import pytest
from support import close, empirical, refused, same

from nbfast import GaussianNB, NaiveBayes

PQ = [["p"], ["p"], ["q"], ["q"]], list("AABB")
FITTED = [{"feature_weights": "fit"}, {"pairs": "fit"}, {"pairs": [(0, 1)]}]


def crossed(n_rows):
    X = np.random.default_rng(0).integers(0, 2, (n_rows, 3))
    return X, X[:, 0] ^ X[:, 1]


@pytest.mark.parametrize("settings", FITTED)
def test_fitted_settings_refuse_a_poor_first_batch(settings):
    pytest.importorskip("scipy")
    (X, y), model = crossed(400), NaiveBayes(**settings)
    for call, fault in [
        (lambda: model.learn_one(X[0], y[0]), "fewer than 100 rows"),
        (lambda: model.partial_fit(X[:99], y[:99]), "fewer than 100 rows"),
        (lambda: model.partial_fit(X[y == 0], y[y == 0], classes=[0, 1]), "only one class"),
    ]:
        with pytest.raises(ValueError, match=f"{fault}; call fit on a fair sample"):
            call()
        assert not hasattr(model, "classes_")
    assert model.partial_fit(X[:100], y[:100]).partial_fit(X[:1], y[:1]).class_count_.sum() == 101


@pytest.mark.parametrize("labels", [["A"], ["A", "B"], ["A", "A"]])
def test_a_fit_with_nothing_to_learn_from_keeps_the_unfitted_weights(labels):
    pytest.importorskip("scipy")
    first, later = ["lunch today", "cheap pills"][: len(labels)], ["lunch plans", "cheap offer"] * 9
    fitted, plain = (
        NaiveBayes(kinds="ngrams", feature_weights=weights)
        .fit(first, labels)
        .partial_fit(later, list("AB") * 9)
        for weights in ("fit", None)
    )
    close(fitted.predict_proba(later), plain.predict_proba(later))
    assert fitted.predict(later[:2]).tolist() == ["A", "B"]


def test_grouped_rows_give_the_model_of_all_their_copies():
    pytest.importorskip("scipy")
    X, y = np.array([["own"], ["own"], ["rent"], ["rent"]]), np.array(list("ABAB"))
    copies = [400, 100, 100, 400]
    grouped = NaiveBayes(feature_weights="fit").fit(X, y, copies).predict_proba_one(["rent"])["B"]
    whole = NaiveBayes(feature_weights="fit").fit(X.repeat(copies, axis=0), y.repeat(copies))
    close(grouped, whole.predict_proba_one(["rent"])["B"], 1e-6)
    assert round(grouped, 3) == 0.799


@pytest.mark.parametrize("weight", [1000, 999.5])
def test_class_weights_are_no_evidence_for_pairs(weight):
    pytest.importorskip("scipy")
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200_000, 10)), rng.random(200_000) < 0.001
    assert not NaiveBayes(pairs="fit").fit(X, y, np.where(y, weight, 1)).pairs_


def test_a_rare_class_still_gets_the_pair_that_it_lives_in():
    pytest.importorskip("scipy")
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 4, (200_000, 6)), rng.random(200_000) < 0.001
    X[y, 4] = X[y, 2]
    assert list(NaiveBayes(pairs="fit").fit(X, y, np.where(y, 1000, 1)).pairs_) == [(2, 4)]


@pytest.mark.parametrize("share", [0.25, 0.5, 1e-10])
def test_weights_that_are_shares_are_scaled_to_a_mean_of_one(share):
    model = empirical().fit(*PQ, [share] * 4)
    close(model.predict_proba_one(["p"])["A"], 3 / 4)
    same(model.class_count_, [2, 2])


def test_other_weights_are_counts():
    same(NaiveBayes().fit(*PQ, [0.75] * 4).class_count_, [1.5, 1.5])
    same(NaiveBayes().fit([["p"], ["q"]], list("AB"), [0.25] * 2).class_count_, [0.25, 0.25])
    same(NaiveBayes().fit(*PQ).partial_fit(*PQ, None, [0.25] * 4).class_count_, [2.5, 2.5])


def test_dask_scales_shares_over_all_its_partitions():
    da = pytest.importorskip("dask.array")
    from nbfast import dask

    X, y = crossed(300)
    weights = 1 / np.bincount(X[:, 2] | y)[X[:, 2] | y]
    parts = da.from_array(X, (70, 3)), da.from_array(X[:, 2] | y, 70), da.from_array(weights, 70)
    model = dask.fit(NaiveBayes(), *parts)
    close(model.class_count_, [150, 150])
    close(model.predict_proba(X), NaiveBayes().fit(X, X[:, 2] | y, weights).predict_proba(X))


def test_one_over_the_class_size_on_penguins(public):
    X, y = public("penguins", "species")
    weights = 1 / y.map(y.value_counts())
    assert NaiveBayes().fit(X, y, weights).score(X, y) > 0.95


def test_long_sums_make_no_level_for_missing_values():
    n = 40_000_000
    X, y = np.resize(np.int8([0, 1, 1, 1, 1, 1, 1]), n)[:, None], np.resize(np.int8([0, 0, 1]), n)
    weights = np.full(n, 0.7)
    model = NaiveBayes(missing="level").fit(X, y, weights)
    assert None not in model.table(0).levels
    assert not model.forget(X, y, weights).class_count_.any()


def test_decay_to_nothing_makes_no_level_for_missing_values():
    X, y = [["p"], ["q"], ["p"]] * 5 + [["r"]], list("AAB") * 5 + ["A"]
    model = NaiveBayes(missing="level").fit(X, y)
    for _ in range(260):
        assert None not in model.decay(0.1).table(0).levels


@pytest.mark.parametrize(
    "model", [NaiveBayes(kinds="gaussian", priors="uniform"), GaussianNB(priors=[0.5] * 2)]
)
def test_a_column_that_stops_varying(model):
    model.fit([[0], [2], [1], [5]], list("AABB"))
    for step in range(4000):
        model.decay(0.98).learn_one([3.0], "AB"[step % 2])
    first, second = model.predict_joint_log_proba([[3.0]])[0]
    assert abs(first - second) < 0.2


def test_forgetting_more_than_a_share_was_scaled_to_is_refused():
    model = NaiveBayes().fit(*PQ, [0.25] * 4)
    with refused(model, "not all learnt"):
        model.forget([["p"]], ["A"], [2.5])
