"""The recipe of docs/CONTRIBUTING.md: a kind that scores by look-up is one class."""

import pickle

import numpy as np
import pytest
from support import close, same

import nbfast
from nbfast._input.coders import by_code
from nbfast._input.columns import Numbers, as_coded
from nbfast._model.counts import Counts, restore_counts
from nbfast._table.kinds import KINDS
from nbfast._table.lookup import LookupTerm, Plan, count_plans


class LengthReader:
    def read(self, column):
        coded = as_coded(column)
        lengths = [None if level is None else min(len(str(level)), 5) for level in coded.levels]
        return Numbers(np.array([*lengths, None], np.float64)[coded.codes])


class Length(LookupTerm):
    """A column of which only the length counts: 0 to 4 characters, or more."""

    kind = "length"
    saved_as = ("lengths",)

    @classmethod
    def count(cls, keys, batch):
        columns = list(map(batch.column, keys))
        plans = [
            Plan(by_code(6), lambda counts: cls(Counts(counts)), column.read(LengthReader()))
            for column in columns
        ]
        return count_plans(columns, plans, batch)

    def tabulate(self, class_order):
        return by_code(6), self.counts.gather(class_order), LengthReader()

    def named_counts(self):
        return [0, 1, 2, 3, 4, "more"], self.counts.array

    def dump(self):
        return {"type": "lengths", **super().dump()}

    @classmethod
    def restore(cls, tree, location):
        return cls(restore_counts(tree, 6, location.n_classes))


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(KINDS, "length", Length)


rng = np.random.default_rng(0)
y = np.arange(90) % 3
LENGTHS = rng.integers(0, 5, 90) + y
ROWS = [{"word": "x" * n, "other": "pq"[n % 2]} for n in LENGTHS]
AS_NUMBERS = [{"word": n, "other": "pq"[n % 2]} for n in LENGTHS]


def pair(**params):
    """A model with the new kind, and one that gets the same levels from binning."""
    cuts = {"word": [0, 1, 2, 3, 4]}
    return (
        nbfast.NaiveBayes(kinds={"word": "length"}, **params).fit(ROWS, y),
        nbfast.NaiveBayes(binning=cuts, **params).fit(AS_NUMBERS, y),
    )


def test_it_scores_and_shows_itself():
    model, binned = pair()
    same(model.predict_proba(ROWS), binned.predict_proba(AS_NUMBERS))
    assert model.scorer().predict_proba_one(ROWS[0]) == binned.predict_proba_one(AS_NUMBERS[0])
    assert model.explain(ROWS[0]).contributions == binned.explain(AS_NUMBERS[0]).contributions
    assert model.kinds_["word"] == "length"
    same(model.table("word").values, binned.table("word").values)
    same(model.feature_importances_, binned.feature_importances_)


def test_it_learns_forgets_merges_and_saves(tmp_path):
    model, binned = pair()
    for each, rows in ((model, ROWS), (binned, AS_NUMBERS)):
        each.learn_one(rows[0], -1).forget(rows[:9], y[:9]).predict_one(rows[0])
    model.merge(model.empty()).save(tmp_path / "model")
    for twin in (nbfast.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        same(twin.predict_proba(ROWS), binned.predict_proba(AS_NUMBERS))


def test_it_gets_a_fitted_weight():
    pytest.importorskip("scipy")
    model, binned = pair(feature_weights="fit")
    close(model.feature_weights_["word"], binned.feature_weights_["word"])


def test_it_fits_on_dask():
    dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    parts = (dd.from_pandas(part, npartitions=3) for part in (pd.DataFrame(ROWS), pd.Series(y)))
    model = nbfast.dask.fit(nbfast.NaiveBayes(kinds={"word": "length"}), *parts)
    same(model.predict_proba(ROWS), pair()[0].predict_proba(ROWS))
