"""What is particular to ONNX. test_export.py has the cases that all the exports share."""

import json
import sys

import numpy as np
import pytest
from engines import check, onnx_session, run_onnx
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STAND_INS, close

import nbfast
from nbfast import NaiveBayes, export

pytest.importorskip("onnx")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TERMS = [{}, {"pairs": "fit"}, {"ferns": "fit"}]


def signature(values):
    return [(x.name, x.type, x.shape) for x in values]


@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**32 - 1),
    terms=st.sampled_from([*TERMS, {"ferns": "fit"}, {"alpha": 0}]),
    missing=st.sampled_from(["skip", "level"]),
    are_named=st.booleans(),
)
def test_columns_that_only_matter_together(seed, terms, missing, are_named):
    pytest.importorskip("scipy")
    rng, words = np.random.default_rng(seed), ["it's", 'a "b"', "é", "😍", "x\0y"]
    names = ["größe", "o'k", '"c"', "d"] if are_named else range(4)

    def draw(n, numbers, strings):
        a, b, c = (
            rng.choice(numbers, n),
            rng.integers(len(strings), size=n),
            rng.integers(3, size=n),
        )
        columns = a.tolist(), [strings[i] for i in b], c.tolist(), rng.normal(size=n).tolist()
        cells = [[None if rng.random() < 0.1 else x for x in column] for column in columns]
        return list(map(list, zip(*cells, strict=True))), ((a > 0) + b + c) % 3

    def as_given(rows):
        return [dict(zip(names, row, strict=True)) for row in rows] if are_named else rows

    rows, y = draw(500, rng.normal(size=300), words)
    kinds = {names[2]: "categorical", names[3]: "gaussian"}
    model = NaiveBayes(kinds=kinds, missing=missing, missing_values=[-9], **terms)
    model.fit(as_given(rows), y)
    assert "ferns" not in terms or model.ferns_
    cuts = [x[2] for fern in model.ferns_ for x in fern.tests if x[1] == "<="]
    cuts = [x for x in cuts if x < np.inf] + list(model.bin_edges_[names[0]])
    numbers = [*cuts, *np.nextafter(cuts, np.inf), -9, -0.0, 1e300]
    queries, _ = draw(300, numbers, [*words, "unseen", "-9"])
    check(model, as_given(queries), "onnx")


@pytest.mark.parametrize("terms", TERMS, ids=str)
@pytest.mark.parametrize(
    ("name", "target"),
    [("soybean", "class"), ("credit_g", "class"), ("penguins", "species"), ("sick", "class")],
)
def test_public_tables(public, name, target, terms):
    X, y = public(name, target)
    check(NaiveBayes(**terms).fit(X[::2], y[::2]), X.to_dict("records"), "onnx")


def test_inputs_and_outputs():
    rows = [
        {"s": "p", "n": 1, 7: True, "id": "a", "g": 1.0},
        {"s": "q", "n": 2, 7: False, "g": 1.0},
    ]
    session = onnx_session(
        NaiveBayes(kinds={"id": "ignore", "g": "gaussian"}).fit(rows, ["é", "b"])
    )
    assert signature(session.get_inputs()) == [
        (name, f"tensor({'string' if name == 's' else 'double'})", ["rows", 1]) for name in "sn7g"
    ]
    assert signature(session.get_outputs()) == [
        ("label", "tensor(string)", ["rows"]),
        ("probabilities", "tensor(double)", ["rows", 2]),
    ]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["b", "é"]


@pytest.mark.parametrize("cls", [NaiveBayes, *STAND_INS])
def test_an_array_is_one_input_of_any_number_of_rows(cls):
    model = cls().fit(np.eye(3), [0, 1, 2])
    session = onnx_session(model)
    assert signature(session.get_inputs()) == [("X", "tensor(double)", ["rows", 3])]
    assert [x.shape for x in session.run(None, {"X": np.empty((0, 3))})] == [(0,), (0, 3)]
    close(session.run(None, {"X": np.zeros((1, 3))})[1], model.predict_proba(np.zeros((1, 3))))


def test_columns_named_as_the_graphs_own_values():
    rows = [dict.fromkeys(["label", "label_", "probabilities", "_0", "_1", "X"], x) for x in (1, 2)]
    model = NaiveBayes().fit(rows, [0, 1])
    assert [x.name for x in onnx_session(model).get_outputs()] == ["label__", "probabilities_"]
    check(model, rows, "onnx")


def test_impossible_and_certain_classes():
    rows = [{"a": a, "b": b} for a in "pq" for b in "pq"]
    check(NaiveBayes(alpha=0).fit([rows[0], rows[3], rows[3]], [0, 1, 1]), rows, "onnx")
    model = nbfast.ComplementNB(alpha=0).fit([[1, 0, 0], [0, 1, 0], [0, 1, 1]], [0, 1, 2])
    check(model, [[1, 1, 0], [1, 0, 1], [0, 0, 0]], "onnx")


def test_a_column_of_strings_and_numbers():
    model = NaiveBayes(kinds="categorical").fit([{"a": x} for x in ("p", 1, 2.5)], [0, 1, 2])
    check(model, [{"a": x} for x in ("p", 1, 1.0, 2.5, 3, None)], "onnx")


def test_a_model_that_reads_no_column():
    check(NaiveBayes(kinds="ignore").fit([{"a": 1}] * 3, [0, 1, 1]), [{"a": 2}] * 2, "onnx")


def test_a_sparse_model_of_many_classes():
    sparse = pytest.importorskip("scipy.sparse")
    X = sparse.random(64, 65_536, 0.0005, "csr", random_state=np.random.default_rng(0))
    check(nbfast.MultinomialNB().fit(X, range(64)), X[:3].toarray(), "onnx")


@pytest.mark.parametrize(
    ("model", "cell", "reason"),
    [
        (NaiveBayes(), np.inf, "has infinity"),
        (nbfast.MultinomialNB(), np.nan, "has a missing value"),
        (nbfast.CategoricalNB(), -1, "has a negative number"),
        (nbfast.BernoulliNB(binarize=None), 2, "other than 0 and 1"),
        (nbfast.GaussianNB(), 1e200, "overflows"),
    ],
    ids=range(5),
)
def test_a_row_that_the_model_refuses_stops_the_run(model, cell, reason):
    model.fit([[1, 0], [0, 1]], [0, 1])
    with pytest.raises(ValueError):
        model.predict([[cell, 0]])
    session = onnx_session(model)
    for output in ("label", "probabilities"):
        with pytest.raises(Exception, match=reason):
            session.run([output], {"X": np.array([[0, 1], [cell, 0]], float)})


def test_a_number_among_strings_is_never_misread():
    model = NaiveBayes().fit([["a", 1], ["b", 1200]], [0, 1])
    assert run_onnx(model, [["", "1.2e3"], ["", "-.5"], ["b", "nan"]])[0] == [1, 0, 1]
    with pytest.raises(Exception, match="no plain number"):
        run_onnx(model, [["a", "1,200"]])


@pytest.mark.parametrize(
    ("rows", "kinds", "message"),
    [
        ([{"t": "aa"}], "text", "'t' is text"),
        ([{"a": 2**60}], "categorical", "from 2\\*\\*53 on"),
        ([{"a": 1}, {"a": "1"}, {"a": "x"}], "categorical", "as a string and as a number"),
        ([{"": 1}], None, "a name of its own"),
    ],
    ids=range(4),
)
def test_refusals(rows, kinds, message):
    with pytest.raises(ValueError, match=message):
        export.to_onnx(NaiveBayes(kinds=kinds).fit(rows, range(len(rows))))


def test_a_model_past_the_limit():
    with pytest.raises(ValueError, match="2\\*\\*22 numbers"):
        export.to_onnx(nbfast.MultinomialNB().fit(np.ones((2, 2**21 + 1)), [0, 1]))


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="pip install onnx"):
        export.to_onnx(NaiveBayes().fit([[1]], [0]))
