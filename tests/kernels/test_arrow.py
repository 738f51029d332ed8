"""Columns that are read in place through the Arrow C data interface."""

import decimal
import gc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import refused, same

from nbfast import GaussianNB, NaiveBayes
from nbfast._kernels.encode.arrow import ArrowColumn

pa = pytest.importorskip("pyarrow", "16")
pytestmark = pytest.mark.filterwarnings("ignore")

STRING_TYPES = [pa.string(), pa.large_string(), pa.string_view()]
NUMBER_TYPES = ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
# Around the sizes at which a view stops being inline, and a string stops being short.
ALIKE = [
    f"{'x' * a}{middle}{'x' * b}" for a in (0, 11, 31, 40) for middle in "yé\0" for b in (0, 9)
]
strings = st.lists(st.none() | st.sampled_from(["", *ALIKE]) | st.text(max_size=3), max_size=60)
places = st.lists(st.integers(0, 60), min_size=2, max_size=5).map(sorted)


def in_pieces(make, values, places):
    """Slices of separate arrays as the chunks of one, and the values that it holds."""
    chunks = [make(values[:stop])[start:] for start, stop in pairwise(places)]
    return pa.chunked_array(chunks), values[places[0] : places[-1]]


def decoded(source):
    codes, levels = ArrowColumn(source).coded()
    assert len(set(levels)) == len(levels)
    return [None if code < 0 else levels[code] for code in codes]


@given(strings, places, st.sampled_from(STRING_TYPES), st.sampled_from([None, "i1", "u2", "i8"]))
def test_strings(values, places, kind, index):
    def make(values):
        if index is None:
            return pa.array(values, kind)
        entries = ["unused", *dict.fromkeys(values)]  # so a null may be an entry, or an index
        codes = np.array([entries.index(value) - 1 for value in values], index)
        gaps = np.array([value is None and i % 2 == 0 for i, value in enumerate(values)], bool)
        return pa.DictionaryArray.from_arrays(
            pa.array(codes, mask=gaps), pa.array(entries, kind)[1:]
        )

    column, expected = in_pieces(make, values, places)
    assert decoded(column) == expected
    assert [value for chunk in column.chunks for value in decoded(chunk)] == expected


@pytest.mark.parametrize("kind", STRING_TYPES)
def test_more_strings_than_the_cache_holds(kind):
    numbers = np.random.default_rng(0).integers(0, 5000, 30_000)
    values = [f"{'p' * (n % 50)}{n}{'s' * (n % 3 * 8)}" for n in numbers]
    assert decoded(pa.array(values, kind)) == values


@pytest.mark.parametrize("entries", [[str(i) for i in range(5000)], list(range(5000))])
def test_unused_entries_of_a_dictionary_are_not_read(entries):
    column = pa.DictionaryArray.from_arrays([4000, None, 7, 4000], pa.array(entries)[1:])
    assert ArrowColumn(column).coded()[1] == [entries[8], entries[4001]]
    assert decoded(column) == [entries[4001], None, entries[8], entries[4001]]
    assert decoded(column[1:2]) == [None]


@given(st.lists(st.none() | st.integers(0, 99), max_size=60), places, st.sampled_from(NUMBER_TYPES))
def test_numbers(values, places, dtype):
    def make(values):
        gaps = np.array([value is None for value in values], bool)
        return pa.array(np.array([value or 0 for value in values]).astype(dtype), mask=gaps)

    column, expected = in_pieces(make, values, places)
    found, gaps = ArrowColumn(column).numbers()
    present = np.array([value is not None for value in expected], bool)
    assert found.dtype == dtype
    same(np.zeros(len(found), bool) if gaps is None else gaps, ~present)
    same(found[present], np.array([x for x in expected if x is not None]).astype(dtype))


@pytest.mark.parametrize(
    "column",
    [
        pa.array([10, 20, None, 10]).dictionary_encode(),
        pa.array([decimal.Decimal(x) if x else None for x in (10, 20, 0, 10)]).dictionary_encode(),
        pa.array(["[]", "{}", None, "[]"], pa.json_() if hasattr(pa, "json_") else pa.string()),
    ],
)
def test_other_types_are_levels(column):
    y = [0, 1, 1, 0]
    expected = NaiveBayes().fit([["a"], ["b"], [None], ["a"]], y)
    model = NaiveBayes().fit(pa.table({"x": column}), y)
    assert model.kinds_ == {"x": "categorical"}
    same(
        model.predict_proba(pa.table({"x": column})[:3]),
        expected.predict_proba([["a"], ["b"], [None]]),
    )


def test_polars_objects_and_wide_integers():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(
        {
            "o": pl.Series(["a", "b", "a"], dtype=pl.Object),
            "i": pl.Series([1, 2, 1], dtype=pl.Int128),
        }
    )
    model, expected = (NaiveBayes().fit(X, [0, 1, 0]) for X in (frame, frame.to_dicts()))
    same(model.predict_proba(frame), expected.predict_proba(frame.to_dicts()))


def unchecked(kind, *buffers):
    buffers = [pa.py_buffer(np.array(x, np.int32) if type(x) is list else x) for x in buffers]
    return pa.Array.from_buffers(kind, 2, [None, *buffers])


BAD = {
    "UTF-8": lambda: unchecked(pa.string(), [0, 1, 2], b"a\xff"),
    "offsets that fall": lambda: unchecked(pa.string(), [0, 9, 2], b"ab"),
    "a view of no buffer": lambda: unchecked(pa.string_view(), [0] * 4 + [20, 0, 7, 0], b"a" * 20),
    "a view past its buffer": lambda: unchecked(pa.string_view(), [20, 0, 0, 5] * 2, b"a" * 20),
    "an index": lambda: pa.DictionaryArray.from_arrays([0, 7], ["a"], safe=False),
    "a negative index": lambda: pa.DictionaryArray.from_arrays([0, -1], ["a"], safe=False),
    "bytes": lambda: pa.array([b"a", b"b"]),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_column_is_named_and_released(fault):
    model = NaiveBayes().fit([{"x": "a"}, {"x": "b"}], [0, 1])
    gc.collect()
    before = pa.total_allocated_bytes()
    good = pa.array(["a"] * 100).cast(BAD[fault]().type) if fault != "bytes" else BAD[fault]()
    table = pa.table({"x": pa.chunked_array([good, BAD[fault](), good])})
    assert pa.total_allocated_bytes() > before
    for call in (model.predict, lambda X: model.partial_fit(X, [0] * len(X))):
        with refused(model, "column 'x' .*(UTF-8|damaged|must be a string)"):
            call(table)
    del table, good
    gc.collect()
    assert pa.total_allocated_bytes() == before


@pytest.mark.parametrize("fault", [fault for fault in BAD if fault != "bytes"])
def test_a_bad_column_of_messages_is_named(fault):
    model = NaiveBayes(kinds={"x": "text"}).fit([{"x": "aa"}, {"x": "bb"}], [0, 1])
    with refused(model, "column 'x' .*" + ("not valid UTF-8" if fault == "UTF-8" else "damaged")):
        model.predict(pa.table({"x": BAD[fault]()}))


def test_a_model_keeps_nothing_of_a_table():
    gc.collect()
    before, y = pa.total_allocated_bytes(), np.arange(999) % 3
    table = pa.table({"n": pa.array(y.tolist()), "x": pa.array((y / 2).tolist())})
    models = [GaussianNB().fit(table, y)]
    table = table.append_column("s", pa.array(y.astype(str).tolist()))
    models.append(NaiveBayes().fit(table, y))
    for model in models:
        same(model.predict(table), y)
    del table
    assert pa.total_allocated_bytes() == before


def test_numbers_outlive_their_source():
    values, _ = ArrowColumn(pa.array(list(range(1000)))[5:]).numbers()
    others = [pa.array([0] * 1000) for _ in range(9)]
    assert others and not values.flags.writeable
    same(values, np.arange(5, 1000))


def test_a_stream_that_fails_releases_its_chunks():
    def batches():
        yield pa.record_batch({"x": ["a"] * 100})
        raise OSError("the disk is gone")

    before = pa.total_allocated_bytes()
    with pytest.raises(ValueError, match="the disk is gone"):
        ArrowColumn(pa.RecordBatchReader.from_batches(pa.schema({"x": pa.string()}), batches()))
    gc.collect()
    assert pa.total_allocated_bytes() == before


def test_a_dictionary_of_dictionaries():
    inner = pa.array(["q", "p", "q"]).dictionary_encode()
    X = pa.table({"x": pa.DictionaryArray.from_arrays(pa.array([1, 1, 0, 2]), inner)})
    model = NaiveBayes().fit(X, list("AABB"))
    assert model.table("x")["p"] == pytest.approx({"A": 3 / 4, "B": 1 / 4})


def test_a_period_is_no_number():
    pd = pytest.importorskip("pandas")
    X = pa.Table.from_pandas(pd.DataFrame({"x": pd.period_range("2031-01", periods=2, freq="M")}))
    with pytest.raises(ValueError, match="date"):
        GaussianNB().fit(X, [0, 1])


@pytest.mark.parametrize("cls", [NaiveBayes, GaussianNB])
def test_an_infinity_that_no_row_of_a_dictionary_uses(cls):
    def table(*codes):
        return pa.table(
            {"x": pa.DictionaryArray.from_arrays(pa.array(codes * 50), [1.0, 2.0, np.inf])}
        )

    model = cls().fit(table(0, 1), [0, 1] * 50)
    same(model.predict(table(1, 0)), [1, 0] * 50)
    with refused(model, "inf"):
        model.predict(table(0, 2))


@pytest.mark.parametrize("n_rows", [300, 3000])
@pytest.mark.parametrize("size", [0, 3, 7, 8, 15, 16, 31, 32, 40])
@pytest.mark.parametrize("layout", ["string", "large_string", "string_view"])
def test_strings_that_differ_only_in_one_byte_or_in_size(layout, size, n_rows):
    """A small frame and a large one are read by different code."""
    rng, base = np.random.default_rng(size), "x" * size
    known = [base + tail for tail in ("a", "b", "a\0", "ab", "é")]
    known += [base[:i] + "y" + base[i:] for i in range(size)]
    model = NaiveBayes(kinds="categorical").fit([{"s": x} for x in known], range(len(known)))
    cells = [[*known, base + "c", base, None][i] for i in rng.integers(0, len(known) + 3, n_rows)]
    table = pa.table({"s": pa.array(["unread", *cells], getattr(pa, layout)())}).slice(1)
    same(model.predict_proba(table), [model.predict_proba([{"s": x}])[0] for x in cells])


@pytest.mark.parametrize(
    "dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "?"]
)
def test_a_small_frame_in_chunks_with_nulls_and_other_columns(dtype):
    rng = np.random.default_rng(0)
    numbers, strings = rng.integers(0, 9, 90).astype(dtype), rng.choice(["a", "B ", ""], 90)
    table = pa.table(
        {"n": pa.array(numbers, mask=rng.random(90) < 0.2), "id": [[1]] * 90, "s": strings}
    )
    model = NaiveBayes(kinds={"id": "ignore"}).fit(table, rng.integers(0, 3, 90))
    chunked = pa.concat_tables([table.slice(0, 7), table.slice(7)]).select(["s", "id", "n"])
    rows = [
        {"n": None if n is None else float(n), "s": s}
        for n, s in zip(table["n"].to_pylist(), strings, strict=True)
    ]
    same(model.predict_proba(chunked), model.predict_proba(rows))
