"""The recipe of docs/CONTRIBUTING.md: a term of several columns is one class."""

import io

import numpy as np
import pytest
from support import close, same

import nbfast
from nbfast._joint import JOINT_KINDS
from nbfast._model.counts import Counts, restore_counts
from nbfast._model.terms import Computed
from nbfast._support.typing import JointKey
from nbfast._table.terms import JointTerm

pytest.importorskip("scipy")
RULES = {
    "parity": lambda bits: bits.sum(axis=0) % 2,
    "all alike": lambda bits: np.ptp(bits, axis=0),
}


def answers(key, features):
    """0 or 1 for each row, by the rule that the key names."""
    bits = np.array([features.column(j).floats() for j in key.columns]) > 0
    return RULES[key.name](bits.astype(int))


def log_ratio(counts, class_counts):
    """It depends on the class shares."""
    return np.log(1 + counts * (class_counts.sum() + 1) / (class_counts + 1))


class Triple(JointTerm):
    """Counts the rows by a yes-or-no rule on the signs of the first three columns."""

    kind, saved_as = "triple", "triples"

    def __init__(self, counts, key):
        self.counts, self.key = counts, key

    @classmethod
    def is_asked_for(cls, settings):
        return settings.fits_weights

    @classmethod
    def choose(cls, rows):
        keys = [JointKey((0, 1, 2), name) for name in RULES]
        return {key: cls(Counts(np.zeros((2, rows.targets.n_classes))), key) for key in keys}

    @classmethod
    def count(cls, keys, batch):
        weights = batch.taken.dense(batch.targets.n_classes)
        return [cls(Counts(np.eye(2)[answers(key, batch)].T @ weights), key) for key in keys]

    def leave_one_out(self, key, held_out, context):
        counts = self.counts.array[answers(key, held_out)] - held_out.taken.dense(
            held_out.targets.n_classes
        )
        return log_ratio(counts, context.class_counts)

    def estimate(self, context, weight):
        table = weight * log_ratio(self.counts.gather(context.class_order), context.class_counts)

        def scores_for(features):
            scores = table[answers(self.key, features)]
            return lambda rows, out: np.copyto(out, scores[rows])

        return Computed(scores_for)

    @classmethod
    def restore(cls, tree, location):
        return cls(restore_counts(tree, 2, location.n_classes), location.key)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(JOINT_KINDS, "triple", Triple)


rng = np.random.default_rng(0)
X = rng.choice([-1, 1], (600, 4))
ANSWERS = {name: rule((X[:, :3].T > 0) * 1) for name, rule in RULES.items()}
y = np.where(rng.random(600) < 0.9, ANSWERS["parity"] + 2 * ANSWERS["all alike"], 0)


def fit(rows=slice(None)):
    return nbfast.NaiveBayes(feature_weights="fit").fit(X[rows], y[rows])


def check_against_the_formula(model, rows):
    """The model has learnt these rows."""
    shares = model.contributions(X, 3, 0)
    for name, answer in ANSWERS.items():
        counts = np.eye(2)[answer[rows]].T @ (y[rows, None] == model.classes_)
        logs = log_ratio(counts, counts.sum(axis=0))[answer]
        weight = model._state.weights[JointKey((0, 1, 2), name)]
        assert weight > 0.1
        close(shares[:, model.terms_.index(name)], weight * (logs[:, 3] - logs[:, 0]))
    joint = model.predict_joint_log_proba(X)
    close(shares.sum(axis=1), joint[:, 3] - joint[:, 0])


def test_they_are_fitted_weighed_and_explained():
    model = fit()
    check_against_the_formula(model, slice(None))
    assert model.score(X, y) > 0.85  # no column says anything alone
    assert set(list(model.explain(X[0]).contributions)[:2]) == set(RULES)
    same(list(model.scorer().predict_proba_one(X[0]).values()), model.predict_proba(X[:1])[0])


def test_they_follow_updates_and_merges():
    model = fit(slice(300)).partial_fit(X[300:400], y[300:400])
    model.learn_one(X[400], y[400]).forget(X[:50], y[:50]).predict_one(X[0])
    check_against_the_formula(model, slice(50, 401))
    rest = model.empty().partial_fit(X[401:], y[401:])
    check_against_the_formula(model.merge(rest), slice(50, None))


def test_they_are_saved():
    model, file = fit(), io.BytesIO()
    model.save(file)
    same(nbfast.load(io.BytesIO(file.getvalue())).predict_proba(X), model.predict_proba(X))


def test_they_are_fitted_on_dask():
    da = pytest.importorskip("dask.array")
    rows = da.from_array(X, (100, 4))
    model = nbfast.dask.fit(nbfast.NaiveBayes(feature_weights="fit"), rows, y)
    close(model.predict_proba(X), fit().predict_proba(X), 1e-6)
