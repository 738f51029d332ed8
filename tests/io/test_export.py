"""Exported SQL, C and ONNX give the model's own answers."""

import contextlib
import re

import numpy as np
import pytest
from engines import ENGINES, SQL, check, connect, run, run_c, run_sql
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STAND_INS, close, small

import nbfast
from nbfast import NaiveBayes, export

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
AWKWARD = [
    "'",
    '"',
    "''",
    "\\",
    "\\'",
    "--",
    "/*",
    "*/",
    "'); DROP TABLE rows; --",
    "%s",
    "?",
    "$1",
]
AWKWARD += ["??/", "\n", "\r\t\x7f", "a ", "a", "é", "😍", "NAME", "DATA", "@", "{}", "1", "\u2028"]
NUMBERS = [0, 1, 2, -1, 0.1, 0.1 + 2e-17, 1 / 3, 1e-40, 1e22, -7e30, 2.0**53 - 1]


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32 - 1),
    alpha=st.sampled_from([0, 1, 1]),
    n_rows=st.sampled_from([4, 9, 150]),
    missing=st.sampled_from(["skip", "level"]),
    labels=st.sampled_from(
        [AWKWARD[:3], AWKWARD[7:9], [False, True], [-1, 5, 2**60], [1.0, 2.0], ["a"]]
    ),
)
def test_every_kind(engine, seed, alpha, n_rows, missing, labels):
    pytest.importorskip("scipy")
    rng = np.random.default_rng(seed)
    names = [AWKWARD[i] for i in rng.permutation(len(AWKWARD))[:8]]
    strings = [*AWKWARD, "", "A", *["a\0b"] * (engine != "postgresql")]
    values = [strings, NUMBERS, NUMBERS, NUMBERS[:7], [False, True], [0, 1, 2, 3], [1.0], strings]
    values = {
        name: [float(x) for x in pool]
        if pool[-1] != 3 and pool[0] is not False and pool is not strings
        else pool
        for name, pool in zip(names, values, strict=True)
    }

    def draw(n, pools):
        return [
            {
                name: None if i and rng.random() < 0.15 else pool[rng.integers(len(pool))]
                for name, pool in pools.items()
            }
            for i in range(n)
        ]

    rows = draw(n_rows, values)
    y = [labels[((row[names[4]] or 0) + (row[names[5]] or 0)) % len(labels)] for row in rows]
    kinds = [
        "categorical",
        "binned",
        "categorical",
        "gaussian",
        "categorical",
        "binned",
        "gaussian",
        "ignore",
    ]
    model = NaiveBayes(
        alpha=alpha,
        kinds=dict(zip(names, kinds, strict=True)),
        missing_values=["?", -1],
        missing=missing,
        pairs=[names[4:6], names[:2]] if alpha else None,
    ).fit(rows, y)
    # An export knows only the spellings that training saw.
    values[names[0]] = [*(row[names[0]] for row in rows), "unseen"]
    cuts = model.bin_edges_[names[1]].tolist()
    values[names[1]] += [*cuts, *np.nextafter(cuts, np.inf).tolist()]
    check(model, draw(60, values), engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("cls", STAND_INS)
@pytest.mark.parametrize("alpha", [0, 1])
def test_the_stand_ins(engine, cls, alpha):
    X, y = small(12, 130 if alpha else 3)
    params = {} if cls is nbfast.GaussianNB else {"alpha": alpha}
    model = cls(**params | ({"binarize": 1} if cls is nbfast.BernoulliNB else {})).fit(X, y)
    queries = np.vstack([X, small(40, X.shape[1], seed=1)[0] * 1.5, 0 * X])
    check(model, [dict(enumerate(row)) for row in queries.tolist()], engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_spellings_that_training_saw(engine):
    rows = [{"a": a} for a in ("red", "RED", " red", "blue", "Blue", " ", "")]
    check(NaiveBayes(missing="level").fit(rows, list("AAABBBB")), rows, engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_m_estimate_and_a_tick_box(engine):
    rows = [
        {"a": a, "tick": tick}
        for a, tick in zip("ppqqq", ["x", None, "x", None, None], strict=True)
    ]
    model = NaiveBayes(smoothing="m-estimate").fit(rows, list("AAABB"))
    check(model, [*rows, {"a": None, "tick": "unseen"}], engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_ties_go_to_the_first_class(engine):
    X = [[0, 1, 2], [1, 2, 0], [2, 0, 1], [0, 1, 2]]
    rows = [dict(enumerate(row)) for row in np.indices((3, 3, 3)).reshape(3, -1).T.tolist()]
    for model in (NaiveBayes(), nbfast.MultinomialNB(), nbfast.BernoulliNB(), nbfast.GaussianNB()):
        check(model.fit(X, list("bcda")), rows, engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "params", [{}, {"pairs": "fit", "missing": "level", "kinds": {"age": "gaussian"}}], ids=len
)
def test_adult(public, engine, params):
    model, (frame, _) = (
        NaiveBayes(**params).fit(*public("adult_train", "income")),
        public("adult_test", "income"),
    )
    frame = frame[:2000].astype(object)
    check(model, frame.where(frame.notna(), None).to_dict("records"), engine)


@pytest.mark.parametrize("engine", [*SQL, "c"])
def test_a_row_that_a_stand_in_refuses_has_no_label(engine):
    rows = [{0: 1.0, 1: 0.0}, {0: None, 1: 0.0}, {0: 1.0, 1: -1.0}]
    for model in (
        nbfast.MultinomialNB(),
        nbfast.CategoricalNB(),
        nbfast.BernoulliNB(binarize=None),
    ):
        assert run(model.fit([[1, 0], [0, 1]], [0, 1]), rows, engine)[0] == [0, None, None]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_model_without_rows(engine):
    rows = [{"a": "p", "b": 1.5}, {"a": "q", "b": float("nan")}]
    check(NaiveBayes(missing="level").fit(rows, [0, 1]), rows, engine)
    queries = [row | {"a": 1.0} for row in rows] if engine == "onnx" else rows  # which has types
    check(NaiveBayes().fit(rows, [0, 1]).empty(), queries, engine)


@pytest.mark.parametrize("dialect", SQL)
def test_large_integers_many_classes_and_an_odd_table(dialect):
    rows = [{"id": 2**60 + i} for i in range(150)]
    model = NaiveBayes(kinds="categorical").fit(rows, range(150))
    for table in ("nbfast_0", 'a"; --'):
        assert run_sql(model, rows, dialect, table)[0] == list(range(150))


def test_c_refuses_what_the_model_does():
    model = NaiveBayes().fit(
        [{"a": "p", "b": 1, "c": "\ud800"}, {"a": "q", "b": 2, "c": 1}], [0, 1]
    )
    good = {"a": None, "b": None, "c": 1}
    rows = [good, good | {"c": "\ud800"}, good | {"a": 1}, good | {"b": "1"}, good | {"b": np.inf}]
    assert run_c(model, rows)[0] == [1, 0, None, None, None]


@pytest.mark.parametrize(
    ("rows", "call", "message"),
    [
        ([{"t": "aa"}], lambda model: export.to_sql(model, "t"), "'t' is text"),
        ([{"t": "aa"}], export.to_c, "'t' is text"),
        ([{"a": 1, "A": 2}], lambda model: export.to_sql(model, "t"), "for one name"),
        ([{"a\0": 1}], lambda model: export.to_sql(model, "t"), "cannot have the name"),
        ([{"a": 1}, {"a": "x"}], lambda model: export.to_sql(model, "t", "duckdb"), "both strings"),
        ([{"a": 1}], lambda model: export.to_sql(model, "t", "oracle"), "'sqlite', 'duckdb'"),
        ([{"a": 1}], lambda model: export.to_sql(model, "t", keep="log_joint_0"), "keep names"),
        ([{"a": 1}], lambda model: export.to_c(model, "a*/b"), "a letter followed"),
        ([{"id": 2**60}], export.to_c, "from 2\\*\\*53 on"),
        ([dict.fromkeys(range(1600), 1)], lambda model: export.to_sql(model, "t"), "1,600 columns"),
    ],
    ids=range(10),
)
def test_refusals(rows, call, message):
    kinds = {key: kind for key, kind in (("t", "text"), ("id", "categorical")) if key in rows[0]}
    with pytest.raises(ValueError, match=message):
        call(NaiveBayes(kinds=kinds).fit(rows, range(len(rows))))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_string_marker_is_not_a_number(engine):
    rows = [{"a": x} for x in (5, 0, 0, 5, 5)]
    check(NaiveBayes(missing_values=["0"]).fit(rows, [0, 1, 1, 0, 0]), rows, engine)


def test_a_number_marks_a_gap_among_sqlites_strings():
    rows = [{"a": x} for x in ("a", -1, -1, "a", "a")]
    model = NaiveBayes(missing_values=[-1], missing="level").fit(rows, [0, 1, 1, 0, 0])
    check(model, rows, "sqlite")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_square_that_underflows(engine):
    model = nbfast.GaussianNB().fit([[-1], [4], [5], [1], [0]], [0, 1, 1, 0, 0])
    check(model, [{0: 1e-200}, {0: 5e-324}], engine)


@pytest.mark.skipif("postgresql" not in SQL, reason="NBFAST_POSTGRES names no server")
def test_padded_strings_in_postgresql():
    engine = "postgresql"
    model = NaiveBayes().fit([{"a": "ab  "}, {"a": "c   "}], [0, 1])
    query = "WITH t AS (SELECT CAST('c' AS char(4)) AS a) SELECT predicted_label FROM ({}) AS q"
    with connect(engine) as database:
        found = database.execute(query.format(export.to_sql(model, "t", engine))).fetchall()
    assert found == [(1,)]


@pytest.mark.parametrize("dialect", SQL)
def test_a_row_that_overflows_has_no_label(dialect):
    rows = [{"c": x} for x in (0.0, 1.0, 8.0, 12.0)]
    model = nbfast.GaussianNB().fit(rows, list("ppqq"))
    assert run_sql(model, [{"c": 1e200}, {"c": 1e100}], dialect)[0] == [None, "q"]


@pytest.mark.parametrize("dialect", SQL)
def test_a_product_that_underflows(dialect):
    model = nbfast.MultinomialNB().fit([{"a": 9, "b": 0}, {"a": 0, "b": 9}], ["p", "q"])
    assert run_sql(model, [{"a": 5e-324, "b": 1.0}], dialect)[0] == ["q"]


@pytest.mark.parametrize("dialect", SQL)
def test_nan_is_a_gap_beside_huge_levels(dialect):
    rows = [{"c": 1e16}, {"c": 1e16}, {"c": None}]
    model = NaiveBayes(kinds="categorical", missing="level").fit(rows, list("ppq"))
    with contextlib.closing(connect(dialect)) as database:
        nan = "NULL" if dialect == "sqlite" else "CAST('nan' AS FLOAT8)"
        database.execute(f"CREATE TEMP TABLE t AS SELECT {nan} AS c")
        assert database.execute(nbfast.export.to_sql(model, "t", dialect)).fetchone()[0] == "q"


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le"])
def test_sqlites_encoding_and_collation_do_not_matter(encoding):
    levels, labels = ["A", "a", 1, "A\\B", "\t😀" * 60_000], ["p", "q", "r", "y\\es", "long"]
    model = NaiveBayes(kinds="categorical").fit([{"c": x} for x in levels], labels)
    with contextlib.closing(connect("sqlite")) as database:
        database.execute(f"PRAGMA encoding='{encoding}'")
        database.execute("CREATE TABLE t (c COLLATE NOCASE)")
        database.executemany("INSERT INTO t VALUES (?)", [(x,) for x in levels])
        assert [line[0] for line in database.execute(nbfast.export.to_sql(model, "t"))] == labels


@pytest.mark.parametrize("kind", ["binned", "gaussian", "categorical"])
def test_a_blank_in_sqlite_is_missing_and_a_word_is_no_number(kind):
    model = NaiveBayes(kinds=kind).fit([{"x": x} for x in (20, 22, 60, 62, 64)], list("AABBB"))
    labels, joint = run_sql(model, [{"x": ""}, {"x": " "}, {"x": "old"}, {"x": 20}], "sqlite")
    assert labels == ["B", "B", None, "A"]
    close(np.exp(joint[:2, 1]), 4 / 7)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind", ["strings", "numbers", "cuts", "codes"])
def test_columns_of_many_levels(engine, kind):
    values = [f"v{i}" if kind == "strings" else i * 3 for i in range(700)]
    rows, y = [{"x": x, "z": i % 2} for i, x in enumerate(values)], np.arange(700) % 3
    if kind == "codes":
        model, others = nbfast.CategoricalNB().fit(rows, y), [1, 5000]
    else:
        binning = {"x": values} if kind == "cuts" else "mdl"
        kinds = None if kind == "cuts" else "categorical"
        model = NaiveBayes(kinds=kinds, binning=binning, missing="level")
        model.fit([*rows, {"x": None, "z": 0}], [*y, 1])
        others = [None, "new"] if kind == "strings" else [None, -1, 4, 5000]
    check(model, [*rows[::50], rows[-1], *({"x": x, "z": 1} for x in others)], engine)


@pytest.mark.parametrize("dialect", [name for name in SQL if name != "sqlite"])
def test_a_marker_in_a_column_of_float32(dialect):
    model = NaiveBayes(missing_values=[99999999]).fit([{"x": 1}, {"x": 1}, {"x": 9}], list("AAB"))
    with contextlib.closing(connect(dialect)) as database:
        database.execute("CREATE TEMP TABLE t AS SELECT CAST(99999999 AS REAL) AS x")
        _, *joint = database.execute(export.to_sql(model, "t", dialect)).fetchone()
    close(joint, model.predict_joint_log_proba([{"x": None}])[0])


@pytest.mark.skipif("postgresql" not in SQL, reason="NBFAST_POSTGRES is not set")
def test_a_domain_over_integers_is_a_number():
    model = NaiveBayes(missing_values=[-1, "?"]).fit([{"x": 1}, {"x": 1}, {"x": 9}], list("AAB"))
    with contextlib.closing(connect("postgresql")) as database:
        database.execute(
            "CREATE DOMAIN pg_temp.age AS INTEGER; CREATE TEMP TABLE t (x pg_temp.age)"
        )
        database.execute("INSERT INTO t VALUES (9), (-1)")
        found = database.execute(export.to_sql(model, "t", "postgresql")).fetchall()
    close([line[1:] for line in found], model.predict_joint_log_proba([{"x": 9}, {"x": -1}]))


def test_the_c_source_has_no_nan_in_an_initialiser():
    """MSVC's NAN need not be a constant."""
    for cls in (NaiveBayes, *STAND_INS):
        assert not re.search(r"static const [^;(]*\bNAN\b", export.to_c(cls().fit(*small()), "m"))
