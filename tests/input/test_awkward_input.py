"""Input that is legal but awkward gives the clean result, or a message that names the cause."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import nbfast
from nbfast import NaiveBayes

ROWS = [{"sky": "sun", "wind": 1}, {"sky": "rain", "wind": 2}] * 3
DAYS = ["dry", "wet"] * 3


class Form(dict):
    """As a web form: it stores lists, and gives the first item."""

    def __getitem__(self, key):
        return super().__getitem__(key)[0]

    def get(self, key, default=None):
        return self[key] if key in self else default  # noqa: SIM401 (this is get)


class Lowered(dict):
    """It stores valid cells, and gives others."""

    def __getitem__(self, key):
        cell = super().__getitem__(key)
        return cell.lower() if isinstance(cell, str) else cell

    def get(self, key, default=None):
        return self[key] if key in self else default  # noqa: SIM401 (this is get)


@pytest.mark.parametrize("row", [Form(sky=["rain"], wind=[2]), Lowered(sky="RAIN", wind=2)])
def test_a_dict_subclass_is_read_through_its_own_methods(row):
    model = NaiveBayes().fit(ROWS, DAYS)
    expected = model.predict_proba_one(ROWS[1])
    assert model.predict_proba_one(row) == expected
    assert model.scorer().predict_proba_one(row) == expected
    assert model.predict_proba([row])[0].tolist() == list(expected.values())
    assert model.predict_proba([row] * 5000)[0].tolist() == list(expected.values())
    model.learn_one(row, "wet")
    clean = NaiveBayes().fit(ROWS, DAYS)
    clean.learn_one(ROWS[1], "wet")
    assert model.predict_proba_one(ROWS[1]) == clean.predict_proba_one(ROWS[1])


@pytest.mark.parametrize("exact", [Decimal, Fraction])
def test_whole_numbers_of_an_exact_type_stay_apart(exact):
    values = [exact(2**60), exact(2**60 + 1)]
    model = NaiveBayes(kinds="categorical").fit([[x] for x in values], ["a", "b"])
    assert model.predict([[x] for x in values]).tolist() == ["a", "b"]
    assert model.predict_one([2**60 + 1]) == "b"
    assert NaiveBayes().fit([["a"], ["b"]], values).classes_.tolist() == [2**60, 2**60 + 1]


def test_a_decimal_with_a_huge_exponent_is_refused_as_infinite():
    with pytest.raises(nbfast.CellError, match="infinity"):
        NaiveBayes().fit([[Decimal("1e999999999")], [Decimal(1)]], ["a", "b"])


def test_arrow_decimals_stay_apart():
    pa = pytest.importorskip("pyarrow")
    column = pa.array([Decimal(2**60), Decimal(2**60 + 1)], pa.decimal128(38, 0))
    table = pa.table({"id": column})
    model = NaiveBayes(kinds="categorical").fit(table, column)
    assert model.predict(table).tolist() == [2**60, 2**60 + 1]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, object])
def test_a_huge_marker_marks_only_itself(dtype):
    top = 2**63 - 1
    X = np.array([[top], [top - 1], [5], [top - 2]], dtype)
    model = NaiveBayes(kinds="categorical", missing_values=[top]).fit(X, list("abcd"))
    assert model.predict(X[1:]).tolist() == list("bcd")
    assert [model.predict_one(row) for row in X[1:]] == list("bcd")
    assert model.predict_proba(X[:1])[0] == pytest.approx([0.25] * 4)


def test_a_duplicate_entry_is_summed_in_its_own_row():
    sparse = pytest.importorskip("scipy.sparse")
    width = 2**20
    starts = np.full(width + 1, 2, np.int32)
    starts[0] = 0
    X = sparse.csc_matrix((np.ones(2), np.int32([4097, 4097]), starts), (10_000, width))
    model = nbfast.BernoulliNB().fit(sparse.eye(2, width).tocsr()[::-1], [0, 1])
    assert np.flatnonzero(model.predict_proba(X)[:, 1] > 0.6).tolist() == [4097]


def test_intervals_are_levels_by_their_text():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"age": pd.cut([10, 20, 50, 60], [0, 30, 100])})
    model = NaiveBayes().fit(frame, list("yyoo"))
    assert model.predict(frame).tolist() == list("yyoo")
    assert model.predict_one({"age": "(30, 100]"}) == "o"
    assert model.predict_one(frame.iloc[0]) == "y"


def test_unused_categories_are_not_read():
    pd = pytest.importorskip("pandas")
    categories = ["a", "b", *(object() for _ in range(5000))]  # reading one would be refused
    frame = pd.DataFrame({"x": pd.Categorical.from_codes([0, 1, -1], categories)})
    assert NaiveBayes().fit(frame, [0, 1, 1]).predict(frame[:2]).tolist() == [0, 1]


def test_small_dictionaries_that_together_pass_their_index_type():
    pa = pytest.importorskip("pyarrow")
    words = [[f"w{i}" for i in range(start, start + 100)] for start in (0, 100)]
    chunks = [pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), x) for x in words]
    y = np.arange(200) % 3
    for kind in (pa.string(), pa.int64()):
        if kind == pa.int64():
            chunks = [
                pa.DictionaryArray.from_arrays(x.indices, pa.array(range(100 * i, 100 * i + 100)))
                for i, x in enumerate(chunks)
            ]
        table = pa.table({"x": pa.chunked_array(chunks)})
        assert (NaiveBayes(kinds="categorical").fit(table, y).predict(table) == y).all()


def test_a_dictionary_of_string_views_with_a_null():
    pa = pytest.importorskip("pyarrow", "17")
    column = pa.DictionaryArray.from_arrays([0, 1, 2], pa.array(["a", "b", None], pa.string_view()))
    table = pa.table({"x": column})
    assert NaiveBayes().fit(table, [0, 1, 1]).predict(table).tolist() == [0, 1, 1]


def test_a_record_batch():
    pa = pytest.importorskip("pyarrow")
    batch = pa.RecordBatch.from_pylist(ROWS)
    assert NaiveBayes().fit(batch, DAYS).predict(batch).tolist() == DAYS


def test_no_rows_get_no_answers():
    pd = pytest.importorskip("pandas")
    model = NaiveBayes().fit(ROWS, DAYS)
    for X in ([], pd.DataFrame(ROWS)[:0]):
        assert model.predict(X).shape == (0,)
        assert model.predict(X).dtype == model.classes_.dtype
        assert model.predict_proba(X).shape == (0, 2)


def test_a_dict_key_beyond_64_bits():
    rows = [{2**64: "a", 1: "c"}, {2**64: "b", 1: "d"}]
    assert NaiveBayes().fit(rows, [0, 1]).predict(rows).tolist() == [0, 1]
    for model in (nbfast.MultinomialNB(), nbfast.GaussianNB()):
        model.fit([[1, 2], [2, 1], [2, 2], [3, 1]], [0, 1, 0, 1])
        with pytest.raises(ValueError, match=str(2**64)):
            model.predict_one({2**64: 1})
        with pytest.raises(ValueError, match=str(2**64)):
            model.learn_one({2**64: 1}, 0)


def test_a_duplicate_among_many_names_is_found():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(np.zeros((1, 30_001)), columns=[*map(str, range(30_000)), "29999"])
    with pytest.raises(ValueError, match="duplicate columns named '29999'"):
        NaiveBayes().fit(frame, [0])


def test_too_many_bins_names_the_binning():
    X = np.random.default_rng(0).normal(size=(1000, 1536))
    with pytest.raises(ValueError, match="bins"):
        NaiveBayes().fit(X, np.arange(1000))


@pytest.mark.parametrize("y", [["a", "b", None], [0.0, 1.0, np.nan], np.array([0, 1, np.nan])])
def test_a_missing_label_names_its_row(y):
    with pytest.raises(ValueError, match="row 2"):
        NaiveBayes().fit([[0], [1], [2]], y)


@pytest.mark.parametrize("y", [np.eye(2, dtype=int), [["a"], ["a", "b"]], [{"a"}, {"a", "b"}]])
def test_several_labels_a_row_names_the_way_out(y):
    with pytest.raises(ValueError, match="stand once for each: see 'Give a document several tags"):
        NaiveBayes().fit([[0], [1]], y)


def test_merging_with_a_namesake_names_both_modules():
    theirs = pytest.importorskip("sklearn.naive_bayes").MultinomialNB().fit([[1], [2]], [0, 1])
    with pytest.raises((TypeError, ValueError), match=r"(?s)(?=.*sklearn\.)(?=.*nbfast\.)"):
        nbfast.MultinomialNB().fit([[1], [2]], [0, 1]).merge(theirs)


def test_a_label_that_is_a_marker_warns():
    with pytest.warns(UserWarning, match=r"label '\?'.*missing_values"):
        NaiveBayes(missing_values=["?"]).fit([[0], [1]], ["yes", "?"])
