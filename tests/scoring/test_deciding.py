"""with_priors and decay."""

import io
import pickle

import numpy as np
import pytest
from support import MODELS, close, refused, same, small

import nbfast
from nbfast import NaiveBayes

X, y = small(61)
WITH_PRIORS = [cls for cls in MODELS if cls is not nbfast.ComplementNB]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cls", WITH_PRIORS)
@pytest.mark.parametrize("priors", [{2: 0.1, 0: 0.6, 1: 0.3}, [12, 6, 2]], ids=str)
def test_other_priors(cls, priors):
    model, stream = cls().fit(X, y), io.BytesIO()
    before, moved = model.predict_proba(X), model.with_priors(priors)
    expected = model.with_priors("uniform").predict_proba(X) * [0.6, 0.3, 0.1]
    close(moved.predict_proba(X), expected / expected.sum(axis=1, keepdims=True))
    moved.save(stream)
    refitted = cls(**moved.get_params()).fit(X, y)
    for twin in (nbfast.load(io.BytesIO(stream.getvalue())), refitted):
        close(twin.predict_proba(X), moved.predict_proba(X))
    same(moved.with_priors(None).predict_proba(X), before)
    moved.partial_fit(X, y)
    same(model.predict_proba(X), before)


@pytest.mark.parametrize("cls", WITH_PRIORS)
@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({0: 1, 1: 1}, "no probability for the class 2"),
        ([1, 1], "2 priors and 3 classes"),
        ([0, 0, 0], "probability of 0"),
        ([1, -1, 1], "from 0"),
        ("flat", "'uniform'"),
    ],
)
def test_bad_priors(cls, priors, message):
    with pytest.raises(ValueError, match=message):
        cls().fit(X, y).with_priors(priors)


def test_complement_has_no_prior_to_change():
    with pytest.raises(ValueError, match="ignores the prior"):
        nbfast.ComplementNB().fit(X, y).with_priors("uniform")


@pytest.mark.parametrize("cls", MODELS)
def test_decay_is_a_weight_on_the_earlier_rows(cls):
    model = cls().fit(X[:30], y[:30])
    scorer, before = model.scorer(), model.predict_proba_one(X[0])
    assert model.decay(0.5).decay(0.6).partial_fit(X[30:], y[30:]) is model
    weighted = cls().fit(X, y, np.where(np.arange(61) < 30, 0.3, 1))
    close(model.predict_joint_log_proba(X), weighted.predict_joint_log_proba(X))
    close(model.forget(X[:30], y[:30], 0.3).class_count_, np.bincount(y[30:]))
    assert scorer.predict_proba_one(X[0]) == before


def test_every_kind_decays_to_nothing_and_goes_on():
    pytest.importorskip("scipy")
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 2, (2, 300))
    rows = [
        {
            "a": "pq"[a[i]],
            "b": b[i],
            "real": i % 5 or None,
            "many": i / 7,
            "note": f"w{i % 9} x" if i % 4 else None,
        }
        for i in range(300)
    ]
    model = NaiveBayes(kinds={"real": "gaussian", "note": "ngrams"}, pairs="fit", missing="level")
    model.fit(rows, a ^ b)
    weighted = model.empty().partial_fit(rows, a ^ b, sample_weight=0.25)
    close(model.decay(0.25).predict_joint_log_proba(rows), weighted.predict_joint_log_proba(rows))
    for _ in range(40):
        close(pickle.loads(pickle.dumps(model.decay(1e-9))).predict_proba(rows).sum(axis=1), 1)
    same(model.class_count_, 0)
    assert model.partial_fit(rows, a ^ b).score(rows, a ^ b) == 1


def test_refusals():
    model = NaiveBayes().fit(X, y)
    for factor in (0, -1, 1.01, np.nan, "0.5", None):
        with refused(model, "factor is"):
            model.decay(factor)
    with refused(model.set_params(smoothing="good-turing"), "Good-Turing"):
        model.decay(0.5)


def stagger_accuracy(factor):
    """Schlimmer and Granger's three concepts, in turn. Each row is predicted, and then learnt."""
    concepts = (
        lambda size, colour, shape: size == 0 and colour == 0,
        lambda size, colour, shape: colour == 1 or shape == 0,
        lambda size, colour, shape: size > 0,
    )
    model, right = NaiveBayes(kinds="categorical").learn_one([0, 0, 0], True), 0
    for i, row in enumerate(np.random.default_rng(0).integers(0, 3, (1500, 3)).tolist()):
        label = concepts[i // 500](*row)
        right += model.predict_one(row) == label
        model.decay(factor).learn_one(row, label)
    return right / 1500


def test_a_concept_that_changes_twice():
    assert stagger_accuracy(1) < 0.75
    assert stagger_accuracy(0.98) >= 0.9


def test_a_row_can_be_forgotten_from_a_class_that_has_faded():
    model = nbfast.GaussianNB().fit([[1.0], [2], [5], [6]], [0, 0, 1, 1])
    for i in range(1500):
        model.decay(0.98).learn_one([5.0 + i % 3], 1)
    model.learn_one([2.0], 0)
    with pytest.raises(ValueError, match="not all learnt"):
        model.forget([[2.5]], [0])
    assert model.forget([[2.0]], [0]).class_count_[0] == 0


def test_copies_keep_the_metadata(tmp_path):
    nbfast.NaiveBayes().fit([["a"], ["b"]], [0, 1]).save(tmp_path / "m", metadata={"k": 1})
    model = nbfast.load(tmp_path / "m")
    assert model.with_priors("uniform").metadata_ == model.prune(1).metadata_ == {"k": 1}
