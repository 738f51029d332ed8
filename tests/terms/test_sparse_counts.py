"""MultinomialNB gives the same answers whether its counts are dense or kept by their entries."""

import io
import pickle
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from engines import run_c
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support import close, refused, same

import nbfast
from nbfast import MultinomialNB

sparse = pytest.importorskip("scipy.sparse")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N_COLUMNS, CLASSES = 40, list("abcdefghi")
ALPHAS = [1.0, 1e-12, 0.0, np.linspace(0.1, 2, N_COLUMNS), np.arange(N_COLUMNS) % 3 / 2]
seeds = st.integers(0, 2**32 - 1)


@contextmanager
def by_entries():
    limits = {"LEAST_CLASSES": 1, "LEAST_CELLS": 1, "MOST_FILLED": 1e9}
    with mock.patch.multiple("nbfast._sklearn.sums", **limits):
        yield


def is_sparse(model):
    return model._compiled().tables.sparse is not None


def rows(seed, n_rows=12):
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 4, (n_rows, N_COLUMNS)) * (rng.random((n_rows, N_COLUMNS)) < 0.06)
    return (
        sparse.csr_array(X),
        rng.choice(CLASSES[:-1], n_rows),
        rng.integers(0, 4, n_rows) / 2 + (np.arange(n_rows) == 0),
    )


class DenseAndSparse(RuleBasedStateMachine):
    def both(self, change):
        self.dense = change(self.dense)
        with by_entries():
            self.sparse = change(self.sparse)
            assert is_sparse(self.sparse)

    @initialize(seed=seeds, alpha=st.sampled_from(ALPHAS), fit_prior=st.booleans())
    def begin(self, seed, alpha, fit_prior):
        self.dense, self.sparse = (MultinomialNB(alpha=alpha, fit_prior=fit_prior) for _ in "12")
        X, y, w = rows(seed)
        self.both(lambda model: model.partial_fit(X, y, CLASSES, w))
        self.learnt = []

    @rule(seed=seeds, form=st.sampled_from(["tocsr", "tocsc", "tocoo", "toarray"]))
    def partial_fit(self, seed, form):
        X, y, w = rows(seed)
        self.both(lambda model: model.partial_fit(getattr(X, form)(), y, sample_weight=w))
        self.learnt.append((X, y, w))

    @rule(column=st.integers(0, N_COLUMNS - 1), label=st.sampled_from(CLASSES))
    def learn_one(self, column, label):
        self.both(lambda model: model.learn_one({column: 2}, label))

    @precondition(lambda self: self.learnt)
    @rule()
    def forget(self):
        batch = self.learnt.pop()
        self.both(lambda model: model.forget(*batch))

    @rule(seed=seeds, is_first=st.booleans(), form=st.sampled_from(["tocsr", "toarray"]))
    def merge(self, seed, is_first, form):
        X, y, w = rows(seed, 3)

        def merged(model):
            other = model.__sklearn_clone__().fit(getattr(X, form)(), y, w)
            return other.merge(model) if is_first else model.merge(other)

        self.both(merged)

    @rule()
    def decay(self):
        self.both(lambda model: model.decay(0.5))
        self.learnt = [(X, y, w / 2) for X, y, w in self.learnt]

    @rule()
    def save(self):
        def saved(model):
            model.save(file := io.BytesIO())
            return nbfast.load(io.BytesIO(file.getvalue()))

        self.both(saved)

    @rule(seed=seeds, on_dask=st.booleans())
    def fit_in_pieces(self, seed, on_dask):
        (X, _, w), y, da = rows(seed, 18), np.repeat(CLASSES, 2), pytest.importorskip("dask.array")
        if on_dask:
            blocks = da.from_array(sparse.csr_matrix(X), (5, N_COLUMNS), asarray=False)
            self.both(lambda model: nbfast.dask.fit(model, blocks, y, w))
        else:
            batches = [(X[i : i + 5], y[i : i + 5], w[i : i + 5]) for i in range(0, 18, 5)]
            self.both(lambda model: model.fit_batches(batches))
        self.learnt = []

    @invariant()
    def answers_agree(self):
        X, (dense, ours) = rows(0, 20)[0], (self.dense, self.sparse)
        assert not is_sparse(dense)
        with by_entries():
            joint = ours.predict_joint_log_proba(X)
            close(joint, dense.predict_joint_log_proba(X))
            close(ours.predict_proba(X), dense.predict_proba(X))
            close(ours.feature_count_, dense.feature_count_)
            close(ours.feature_log_prob_, dense.feature_log_prob_)
            for other in (
                X.toarray(),
                X.tocsc(),
                [dict(enumerate(x)) for x in X.toarray().tolist()],
            ):
                same(ours.predict_joint_log_proba(other), joint)


TestDenseAndSparse = DenseAndSparse.TestCase
TestDenseAndSparse.settings = settings(max_examples=25, stateful_step_count=10)


@pytest.mark.parametrize("alpha", ALPHAS, ids=range(len(ALPHAS)))
def test_every_other_method(alpha):
    X, y, w = rows(1, 60)
    dense = MultinomialNB(alpha=alpha).fit(X, y, w)
    with by_entries(), np.errstate(invalid="ignore"):
        ours = pickle.loads(pickle.dumps(MultinomialNB(alpha=alpha).fit(X, y, w)))
        assert is_sparse(ours)
        for queries in (X, X.toarray()):
            close(ours.contributions(queries, "c", "a"), dense.contributions(queries, "c", "a"))
        found, wanted = (model.explain(X[[3]], "c", "a").contributions for model in (ours, dense))
        close([found[key] for key in wanted], list(wanted.values()))
        found, wanted = (model.scorecard("c", "a").to_dict() for model in (ours, dense))
        close(found.pop("points"), wanted.pop("points"))
        assert found == wanted
        close(
            ours.with_priors("uniform").predict_proba(X),
            dense.with_priors("uniform").predict_proba(X),
        )
        close(
            run_c(ours, [dict(enumerate(x)) for x in X.toarray().tolist()])[1],
            dense.predict_joint_log_proba(X),
        )
        assert ours.scorer().capsule() and not ours.empty().feature_count_.any()
        if np.min(alpha):
            pytest.importorskip("sklearn")
            close(ours.to_sklearn().predict_proba(X), dense.predict_proba(X))


def test_dicts_that_bring_new_keys():
    bags, labels = [{"a": 1, "b": 2}, {"c": 1}, {"d": 3, "a": 1}, {"e": 1, "c": 2}], [0, 1, 0, 1]
    whole = MultinomialNB().fit(bags, labels)
    with by_entries():
        grown = MultinomialNB().fit(bags[:2], labels[:2]).partial_fit(bags[2:], labels[2:])
        merged = (
            MultinomialNB()
            .fit(bags[2:], labels[2:])
            .merge(MultinomialNB().fit(bags[:2], labels[:2]))
        )
        for model in (grown, merged):
            assert is_sparse(model)
            close(model.predict_joint_log_proba(bags), whole.predict_joint_log_proba(bags))


@pytest.fixture(scope="module")
def taxa():
    """Too many classes for a dense table."""
    y = np.arange(6000) % 3000
    columns = np.random.default_rng(0).integers(0, 1 << 16, (3000, 20))[y]
    X = sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), np.arange(6001) * 20), (6000, 1 << 16)
    )
    return X, y, MultinomialNB(alpha=0.001).fit(X, y)


def test_more_cells_than_a_dense_table_may_have(taxa):
    X, y, model = taxa
    same(model.predict(X), y)
    assert model.scorer().predict_one(X[[7]]) == model.explain(X[[7]]).label == 7
    for name in ("feature_count_", "feature_log_prob_"):
        with pytest.raises(ValueError, match=r"2\*\*27; this model keeps only"):
            getattr(model, name)
    with pytest.raises(ValueError, match="too many to export"):
        nbfast.export.to_c(model)


def test_batches_whose_classes_outgrow_a_dense_table(taxa):
    X, y, whole = taxa
    order = y.argsort()
    batches = [(X[rows], y[rows]) for rows in np.split(order, [4, 3000])]
    model = MultinomialNB(alpha=0.001).fit_batches(batches)
    close(model.predict_proba(X[:9]), whole.predict_proba(X[:9]))
    model.learn_one(X[[1]], 2).forget(X[[1]].toarray(), [2])
    assert model.predict_one(X[[1]]) == 1


def test_bad_input_changes_nothing(taxa):
    X, y, model = taxa
    for value, message in ((-1, "Negative"), (np.nan, "NaN"), (np.inf, "infinity")):
        with refused(model, message):
            model.partial_fit(X[:3] * value, y[:3])
    with refused(model, "not all learnt"):
        model.forget(X[:1], y[1:2])
