"""missing="level": a gap is evidence."""

import pickle
from pathlib import Path

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, empirical, refused, same

import nbfast
from nbfast import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore:Most cells")
X, y = [["p"], ["p"], [np.nan], [None], ["p"], ["q"]], list("AAAABB")
KINDS = {"real": "gaussian", "text": "text"}


def rows(n, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 3, n)
    full = [
        {
            "level": "pqr"[(k + rng.integers(0, 2)) % 3],
            "bin": int(k + rng.integers(0, 4)),
            "real": float(rng.normal(k)),
            "text": ["", "aa bb", "bb cc", "cc"][k + rng.integers(0, 2)],
        }
        for k in labels
    ]
    kept = [
        {key: cell for key, cell in row.items() if rng.random() > 0.1 + 0.2 * k}
        for row, k in zip(full, labels, strict=True)
    ]
    return [full[0], *kept[1:]], labels


def test_case_27():
    model = empirical(missing="level").fit(X, y)
    close(model.predict_proba([[None], ["p"], ["z"]])[:, 0], [30 / 37, 15 / 22, 2 / 3])
    close(model.predict_proba_one({})["A"], 30 / 37)
    close(model.explain([None]).contributions[0], np.log(15 / 7))
    close(model.table(0)[None]["A"], 3 / 7)
    assert "(missing)" in repr(model.table(0))
    assert model.feature_importances_ > empirical().fit(X, y).feature_importances_


@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 0.5, 1]), st.sampled_from([2, 3, 9]))
def test_a_gap_is_one_more_level(simd_path, seed, alpha, n_classes):
    rng = np.random.default_rng(seed)
    codes, labels = rng.integers(0, 4, (3000, 9)) * 1.0, np.arange(3000) % n_classes
    weights, gaps = rng.random(3000), np.where(codes == 3, np.nan, codes)
    model = NaiveBayes(alpha=alpha, kinds="categorical", missing="level")
    model.fit(gaps[:60], labels[:60], weights[:60])
    expected = oracle.categorical(codes[:60], labels[:60], weights[:60], codes, alpha, alpha)
    close(model.predict_joint_log_proba(gaps), expected)
    same(model.predict(gaps), model.predict_proba(gaps).argmax(axis=1))


@pytest.mark.parametrize(("kind", "value"), [("gaussian", 1.0), ("text", ""), ("binned", 1.0)])
def test_other_kinds_get_a_factor_for_presence(kind, value):
    cells = [{"x": cell} for cell in (value, value, None, "?", value, value)]
    model = empirical(kinds=kind, missing="level", missing_values=["?"]).fit(cells, y)
    queries = [{"x": None}, {"x": "?"}, {"x": value}]
    close(model.predict_proba(queries)[:, 0], [4 / 5, 4 / 5, 4 / 7])
    close([model.predict_proba_one(row)["A"] for row in queries], [4 / 5, 4 / 5, 4 / 7])
    close([model.explain(row).contributions["x"] for row in queries], np.log([2, 2, 2 / 3]))


def test_only_named_columns_in_which_training_saw_a_gap():
    table = [[*row, *row, "s"] for row in X]
    model = empirical(missing={0: "level", 2: "level"}).fit(table, y)
    close(model.predict_proba([[None] * 3])[0, 0], 30 / 37)
    weights = np.random.default_rng(0).random(5000)
    full, labels = np.arange(5000)[:, None] % 7, np.arange(5000) % 3
    rounded = NaiveBayes(missing="level").fit(full, labels, weights)
    assert None not in rounded.table(0).levels


def test_rows_updates_merges_and_files_agree():
    (table, labels), queries = rows(200), rows(50, 1)[0]

    def new():
        return NaiveBayes(kinds=KINDS, missing="level")

    whole = new().fit(table, labels)
    streamed = new()
    for row, label in zip(table, labels, strict=True):
        streamed.learn_one(row, label).predict_one(row)
    merged = new().fit(table[:70], labels[:70]).merge(new().fit(table[70:], labels[70:]))
    forgetful = new().fit(table + queries, [*labels, *[1] * 50]).forget(queries, [1] * 50)
    for model in (streamed, merged, forgetful, pickle.loads(pickle.dumps(whole))):
        close(model.predict_joint_log_proba(queries), whole.predict_joint_log_proba(queries))
    frame = pytest.importorskip("pandas").DataFrame(queries)
    one_by_one = [list(whole.scorer().predict_proba_one(row).values()) for row in queries]
    same(one_by_one, whole.predict_proba(frame))


def test_forgetting_the_last_gap_removes_its_level():
    model = empirical(missing="level").fit(X, y).forget(X[2:4], y[2:4])
    assert model.table(0).levels == ["p", "q"]


def test_turning_it_on_later():
    model = empirical().fit(X[:5], y[:5]).set_params(missing="level").learn_one(X[5], y[5])
    close(model.predict_proba([[None]])[0, 0], 30 / 37)
    text = NaiveBayes(kinds="text").fit(["aa", None], [0, 1]).set_params(missing="level")
    whole = NaiveBayes(kinds="text", missing="level").fit(["aa", None, "aa"], [0, 1, 0])
    close(text.learn_one("aa", 0).predict_proba([None, "aa"]), whole.predict_proba([None, "aa"]))
    old = nbfast.load(Path(__file__).parents[1] / "saved/v2/ngrams.nbf")
    with refused(old.set_params(missing="level"), "missing values were not counted"):
        old.learn_one("aa", True)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"missing": "drop"}, "'skip', 'level'"),
        ({"missing": {0: True}}, r"missing\[0\]"),
        ({"missing": {"z": "level"}}, "names the column 'z'"),
        ({"missing": "level", "smoothing": "good-turing"}, "whole counts"),
    ],
)
def test_refusals(params, message):
    with pytest.raises(ValueError, match=message):
        NaiveBayes(**params).fit(X, y, [1, 1, 0.5, 1, 1, 1])


@pytest.mark.parametrize("kind", ["binned", "gaussian", "categorical"])
@pytest.mark.parametrize("marker", [np.finfo(float).min, np.finfo(float).max])
def test_the_largest_double_can_be_a_marker(kind, marker):
    """Raster files mark their gaps so."""
    X, y = np.array([[1], [2], [marker], [8], [9], [marker]]), [0, 0, 0, 1, 1, 1]
    cleaned = np.where(marker == X, np.nan, X)
    expected = NaiveBayes(kinds=kind).fit(cleaned, y).predict_proba(cleaned)
    model = pickle.loads(pickle.dumps(NaiveBayes(kinds=kind, missing_values=[marker]).fit(X, y)))
    same(model.predict_proba(X), expected)
    same([list(model.predict_proba_one(row).values()) for row in X.tolist()], expected)
