"""One row: the scorer, the C interface and the explanation agree with the batch."""

import gc
import importlib
import math
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import COUNT_MODELS, MODELS, T, close, empirical, python, same, small

import nbfast
from nbfast import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore:Most cells")
sizes = st.tuples(st.sampled_from([1, 5, 9, 140, 600]), st.sampled_from([1, 2, 3, 11, 530]))
NUMERIC = [
    *MODELS,
    lambda: NaiveBayes(kinds={0: "gaussian"}, missing_values=[2]),
    lambda: NaiveBayes(alpha=0, kinds="categorical"),
    lambda: nbfast.BernoulliNB(alpha=0),
    lambda: nbfast.ComplementNB(alpha=0),
]


def trained(make, size):
    n_columns, n_classes = size
    X, y = small(2 * n_classes + 9, n_columns, n_classes)
    return make().fit(X, y), small(9, n_columns, seed=1)[0]


@given(st.sampled_from(NUMERIC), sizes)
def test_the_scorer_has_the_bits_of_a_batch(simd_path, make, size):
    model, X = trained(make, size)
    scorer = model.scorer()
    same(scorer.classes, model.classes_)
    for row, label, line in zip(X, model.predict(X), model.predict_proba(X), strict=True):
        as_dict = dict(reversed(list(enumerate(row.tolist()))))
        for form in (row, row.astype("f4"), row.tolist(), tuple(row), as_dict):
            assert scorer.predict_one(form) == label
            assert list(scorer.predict_proba_one(form).values()) == line.tolist()


@pytest.mark.parametrize("cls", COUNT_MODELS)
def test_sparse_rows_have_the_bits_of_a_batch(cls):
    sparse = pytest.importorskip("scipy.sparse")
    model, X = trained(cls, (140, 11))
    for i, line in enumerate(model.predict_proba(sparse.csr_array(X))):
        for form in (sparse.csr_matrix, sparse.csc_array, sparse.coo_array):
            assert list(model.predict_proba_one(form(X[i : i + 1])).values()) == line.tolist()
    with pytest.raises(ValueError, match="one row"):
        model.predict_one(sparse.csr_array(X))
    with pytest.raises(ValueError, match="key 140, but the columns are 0 to 139"):
        model.predict_one({0: 1, 140: 1})


def outcome(call):
    try:
        return call()
    except (TypeError, ValueError) as error:
        return type(error), str(error)


cells = st.sampled_from(
    [
        *(
            0,
            1,
            2.0,
            True,
            -1,
            10**400,
            1e308,
            math.nan,
            math.inf,
            None,
            "p",
            "?",
            "aa bb",
            b"p",
            1j,
        ),
        *(np.int8(1), np.float32(2), np.str_("p"), ["aa"], {}, np.datetime64("2020")),
    ]
)
MIXED = NaiveBayes(smoothing="laplace", kinds={1: "gaussian", 2: "text"}, missing_values=["?"]).fit(
    [["p", 1, "aa", 1, True], ["q", 2, "bb", 5, False], ["q", 4, "bb", 5, False]], [0, 1, 1]
)


@pytest.mark.parametrize("model", [MIXED, *(cls().fit(*small(20, 5)) for cls in MODELS)], ids=repr)
@given(st.integers(0, 4), cells, st.sampled_from([5, 5, 5, 4, 6]))
def test_a_row_gets_the_answer_or_the_error_of_a_batch(model, place, cell, length):
    row = (["p", 1, "aa", 1, True, 1] if model is MIXED else [1] * 6)[:length]
    row[place % length] = cell
    for form in (row, dict(enumerate(row))):
        alone = outcome(lambda form=form: list(model.predict_proba_one(form).values()))
        assert alone == outcome(lambda form=form: model.predict_proba([form])[0].tolist())


@pytest.mark.parametrize("row", [None, 3, "ps", {"p"}, np.zeros((2, 2)), np.array(1)], ids=repr)
def test_what_is_not_a_row(row):
    with pytest.raises(TypeError, match="give a dict, list"):
        empirical().fit(*T).predict_one(row)


def test_a_scorer_is_frozen():
    model = empirical().fit(*T)
    scorer, before = model.scorer(), model.predict_proba_one(["p", "s"])
    model.learn_one(["p", "s"], "B").learn_one(["z", "s"], "C")
    for frozen in (scorer, pickle.loads(pickle.dumps(scorer))):
        assert type(frozen) is nbfast.Scorer
        assert frozen.predict_proba_one(["p", "s"]) == before


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    pytest.importorskip("Cython")
    pytest.importorskip("setuptools")
    folder = tmp_path_factory.mktemp("examples") / "extension"
    shutil.copytree(Path(__file__).parents[2] / "docs/examples/extension", folder)
    python("setup.py", "build_ext", "--inplace", cwd=folder)
    sys.path.insert(0, str(folder))
    yield importlib.import_module("in_c"), importlib.import_module("in_cython")
    sys.path.remove(str(folder))


@given(st.sampled_from(NUMERIC), sizes)
def test_the_c_interface_has_the_bits_of_a_batch(examples, make, size):
    in_c, in_cython = examples
    model, X = trained(make, size)
    labels, joint, capsule = (
        model.predict(X),
        model.predict_joint_log_proba(X),
        model.scorer().capsule(),
    )
    del model
    gc.collect(0)
    same([in_c.predict(capsule, row) for row in X.astype(float)], labels)
    same([in_cython.joint(capsule, row) for row in X.astype(float)], joint)
    for call in (in_c.predict, in_cython.joint):
        with pytest.raises(ValueError, match="nbfast error 1"):
            call(capsule, np.full(size[0], np.inf))


@pytest.mark.parametrize("terms", ["pairs", "ferns"])
def test_the_c_interface_with_joint_terms_and_gaps(examples, terms):
    pytest.importorskip("scipy")
    X = np.random.default_rng(0).integers(0, 4, (500, 5)) * 1.0
    y = (X[:, 0] + X[:, 4]) % 3
    X[::7, 2:] = np.nan
    model = nbfast.NaiveBayes(**{terms: "fit"}, missing="level", kinds={2: "gaussian"}).fit(X, y)
    capsule = model.scorer().capsule()
    assert (0, 4) in model.pairs_ or model.ferns_
    same([examples[1].joint(capsule, row) for row in X], model.predict_joint_log_proba(X))


def test_string_levels_have_no_capsule():
    with pytest.raises(ValueError, match="no capsule"):
        MIXED.scorer().capsule()


@given(st.sampled_from(NUMERIC), sizes)
def test_an_explanation_adds_up_to_the_log_odds(make, size):
    model, X = trained(make, size)
    for row, logs in zip(X[:3], model.predict_log_proba(X), strict=False):
        why = model.explain(row)
        assert why.label == model.predict_one(row)
        assert (why.against is None) == (size[1] == 1)
        odds = 0 if why.against is None else logs.max() - np.sort(logs)[-2]
        close(why.prior + sum(why.contributions.values()), odds, 1e-7)
        assert (np.diff(np.minimum(np.abs(list(why.contributions.values())), 1e300)) <= 0).all()


def test_an_explanation_marks_cells_and_shows_tokens():
    why = MIXED.explain({0: "z", 1: "?", 2: "bb aa bb zz", 3: 5})
    lines = [line.split() for line in str(why).splitlines()]
    assert ["0", "z", "(unseen)", "+0.000"] in lines
    assert ["1", "(missing)", "+0.000"] in lines
    assert ["bb", "x2", f"{2 * math.log(9 / 4):+.3f}"] in lines
    close(why.contributions[2], math.log((9 / 4) ** 2 * 3 / 8))


def test_users_text_stays_text():
    model = NaiveBayes().fit(
        [{"<i>": "<b>", "$a$": r"$\x$"}, {"<i>": "b", "$a$": "y"}], ["<u>", r"$\z$"]
    )
    why = model.explain({"<i>": "<b>", "$a$": r"$\x$"})
    for html in (why._repr_html_(), model.table("<i>")._repr_html_()):
        assert "&lt;b&gt;" in html
        assert not any(text in html for text in ("<b>", "<i>", "<u>", r"$\z$"))
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = why.plot(figure.subplots())
    figure.draw_without_rendering()  # would fail on \x, were it read as mathematics
    assert r"$a$ = $\x$" in [label.get_text() for label in ax.get_yticklabels()]
