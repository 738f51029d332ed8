"""The kernel's items against those of plain Python."""

import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import same
from tokenisers import check_bytes, expected, found

from nbfast import NaiveBayes
from nbfast._kernels.text.messages import NGRAMS, WORDS

pytestmark = pytest.mark.filterwarnings("ignore:Column .* Thai")
AWKWARD = (
    "aZ_9 .\n\0\x1c\xa0\xad\xdf\xe9\u0130\u03a3\u0301\u0316\u0928\u093e\u0e01\u0e31\u0e33"
    "\u1100\u1161\u200d\u2603\u3042\u3099\u30fb\u4e2d\u6587\ufdfa\ufe0f\uff76\uff9e"
    "\U0001f60d\U00020000\U0001f1f8\U0001f1ea\u034f\u0640\u0131i\u0307\u0345\u1fb3\ufe71\u3164"
)
valid = st.text(st.characters(codec="utf-8") | st.sampled_from(AWKWARD), max_size=60)
characters = st.characters() | st.sampled_from(AWKWARD + "\ud800\udc00")


def check(message):
    for rule, items in expected(message).items():
        assert found(message, rule) == items


@settings(max_examples=300)
@given(st.lists(characters, max_size=60).map("".join) | st.text(st.characters(codec="ascii")))
def test_any_text(simd_path, message):
    check(message)


def test_every_two_awkward_characters(simd_path):
    for a in AWKWARD:
        for b in AWKWARD:
            check(f"{a}{b}")
            check(f"x{a}{b}{a}y")


@pytest.mark.parametrize("word", ["a", "é", "Ab", "@[`{/:", "x" * 16, "Y" * 17, "中文", "z" * 2100])
def test_a_word_at_each_place_in_a_vector_and_across_pieces(simd_path, word):
    for before in [*range(66), *range(990, 1030)]:
        for message in (" " * before + word, "q" * before + f" {word} {word}."):
            check(message)


@pytest.mark.parametrize("first", range(0, sys.maxunicode, 1 << 17))
def test_every_code_point(first):
    """Only ASCII has a vector path, and `test_any_text` tries each of those."""
    points = range(first, min(first + (1 << 17), sys.maxunicode + 1))
    check("".join(f"a{chr(point)} {chr(point)}" for point in points))


def test_every_character_that_decomposes():
    """Taken apart, each must come together again, also before a mark that sorts into it."""
    characters = map(chr, range(sys.maxunicode + 1))
    apart = [x for c in characters if (x := unicodedata.normalize("NFD", c)) != c]
    check(" ".join(f"{x} {x}\u094d {x[0]}\u094d{x[1:]} {x[::-1]}" for x in apart))


def test_tokens_with_a_long_common_part_stay_distinct():
    crafted = [f"{'x' * 40}{i}{'y' * 40}" for i in range(50_000)] + ["", "\0", "\0\0", "A b"]
    assert found(crafted, WORDS) == [crafted]


def test_items_whose_hashes_collide_stay_distinct():
    """Among half a million, some thirty pairs share their 32 bits."""
    tokens = [f"{i:x}" for i in range(16, 500_000)]
    assert found(" ".join(tokens), NGRAMS)[0] == tokens


def test_a_million_marks_that_normalising_would_sort():
    """In one piece they would take hours."""
    marks = "\u0301\u0316" * 500_000
    for rule in (WORDS, NGRAMS):
        (token,) = found("q" + marks, rule)[0]
        assert sorted(token) == sorted("q" + marks)
    check("q" + marks[:256])


@given(st.lists(valid | st.none(), min_size=2, max_size=9), st.sampled_from(["text", "ngrams"]))
def test_arrow_gives_the_same_model(simd_path, messages, kind):
    pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    y = np.arange(len(messages)) % 2
    model = NaiveBayes(kinds=kind).fit(messages, y)
    for X in (
        pa.array(["sliced away", *messages], pa.string())[1:],
        pa.chunked_array([messages[:1], messages[1:]], pa.large_string()),
        pa.array(messages, pa.string()).dictionary_encode(),
        pl.Series(messages, dtype=pl.String),
    ):
        assert NaiveBayes(kinds=kind).fit(X, y).__getstate__() == model.__getstate__()
        same(model.predict_proba(X), model.predict_proba(messages))


@pytest.mark.parametrize("bad", [b"\xff", b"ab\xf0\x9f", b"\xed\xa0\x80", b"\xf7\xbf\xbf\xbf"])
@pytest.mark.parametrize("kind", ["text", "ngrams"])
def test_invalid_utf_8_in_arrow(kind, bad):
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    array = pa.array([b"good", bad]).view(pa.string())
    model = NaiveBayes(kinds=kind).fit([{"t": "aa"}, {"t": "bb"}], [0, 1])
    for X in (
        array,
        pa.table({"t": array}),
        pd.DataFrame({"t": pd.arrays.ArrowExtensionArray(array)}),
    ):
        for call in (model.predict, lambda X: model.partial_fit(X, [0, 1])):
            with pytest.raises(ValueError, match=r"^column \S+ holds .* UTF-8; decode it first$"):
                call(X)


@given(st.binary(max_size=12) | valid.map(str.encode))
@settings(max_examples=400)
def test_bytes_in_arrow_are_valid_exactly_if_python_says_so(data):
    check_bytes(data)


@pytest.mark.parametrize("second", [0x00, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0])
def test_every_first_byte_of_utf_8(second):
    for first in range(0x80, 0x100):
        for rest in (b"", b"\x80", b"\x80\xbf", b"\x80a", b"\xc0\x80"):
            check_bytes(bytes([first, second]) + rest)


def test_items_of_every_size_around_that_of_a_key():
    """They differ only in their last byte, or only in their size."""
    tokens = [f"{'x' * size}{last}" for size in range(70) for last in ("\0", "\x7f", "é", "\0\0")]
    assert found(tokens * 2, WORDS) == [tokens * 2]


@pytest.mark.parametrize("kind", ["text", "ngrams"])
@pytest.mark.parametrize("weights", [None, "whole", "fractions", "huge", "bags"])
def test_any_number_of_threads_gives_the_same_bits(kind, weights):
    rng = np.random.default_rng(0)
    words = [*(f"w{i}" for i in range(300)), "बुरा", "क़ि", "很好", "e\u0301", "…", "Σ"]
    messages = [" ".join(rng.choice(words, rng.integers(0, 9))) for _ in range(5000)]
    messages[7::100] = [None] * 50
    messages[8::100] = [["w1", "w2"]] * 50
    if weights == "bags":
        messages[9::10] = [{"w1": amount} for amount in rng.random(500)]
    y = np.minimum(rng.integers(0, 30, 5000), 20)
    scale = {"whole": 1, "fractions": 1.1, "huge": 3.0**32}.get(weights)
    w = scale and rng.integers(0, 4, 5000) * scale
    one = NaiveBayes(kinds=kind).fit(messages, y, w)
    for n_jobs in (2, 7):
        many = NaiveBayes(kinds=kind, n_jobs=n_jobs).fit(messages, y, w)
        same(many.predict_joint_log_proba(messages), one.predict_joint_log_proba(messages))
        same(many.feature_importances_, one.feature_importances_)
        assert many.set_params(n_jobs=None).__getstate__() == one.__getstate__()
        many.forget(messages[:3000], y[:3000], None if w is None else w[:3000])
