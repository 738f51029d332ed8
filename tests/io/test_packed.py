"""Levels and tokens are stored packed, and a model of many scores without unpacking them."""

import io
import pickle
import sys
import tracemalloc

import numpy as np
import pytest
from engines import run_c
from hypothesis import given
from hypothesis import strategies as st
from support import close, same

import nbfast
from nbfast import NaiveBayes
from nbfast._input.spelling import plain_spelling
from nbfast._kernels.text.messages import PackedLevels, pack, vocabulary_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
strings = st.lists(st.text("aAb.ß é\u00a0\t\x1f\0\ud800İ😍", max_size=4) | st.text(), unique=True)


def reloaded(model):
    model.save(file := io.BytesIO())
    return nbfast.load(io.BytesIO(file.getvalue()))


@given(strings, strings)
def test_packed_levels_are_a_dict_with_an_index_of_spellings(levels, others):
    packed, numbers = (
        PackedLevels(*pack(levels)),
        dict(zip(levels, range(len(levels)), strict=True)),
    )
    assert list(packed) == list(vocabulary_of(*packed.packed())) == levels
    for value in (*levels, *others, 7, None):
        assert packed.get(value) == numbers.get(value)
    for plain in map(plain_spelling, levels + others):
        assert sorted(packed.spelt(plain)) == [
            i for x, i in numbers.items() if plain_spelling(x) == plain
        ]


@pytest.mark.parametrize("make", [PackedLevels, vocabulary_of])
@pytest.mark.parametrize(
    ("text", "sizes"),
    [(b"ab", [1]), (b"ab", [3]), (b"\xff", [1]), ("é".encode(), [1, 1]), (b"a", [2**64 - 1, 2])],
)
def test_damaged_strings_are_refused(make, text, sizes):
    with pytest.raises(ValueError, match=r"string|decode"):
        make(np.frombuffer(text, np.uint8), np.array(sizes, np.uint64))


def test_a_level_that_stands_twice_is_refused():
    with pytest.raises(ValueError, match="twice"):
        PackedLevels(*pack(["a", "A", "a"]))


@pytest.mark.parametrize(
    "params",
    [{}, {"missing": "level"}, {"kinds": "categorical"}, {"pairs": [(0, 1)]}, {"ferns": "fit"}],
    ids=str,
)
def test_a_loaded_model_of_many_levels_is_the_same(params):
    pytest.importorskip("scipy")
    rng = np.random.default_rng(0)
    rows = [[f"Größe {x % 2000}", f"User{x // 9}"] for x in rng.permutation(12_000)]
    rows[:3] = [["GRÖSSE 7", " user7"], [None, ""], ["größe 8", "7"]]
    y = [len(str(row)) % 3 for row in rows]
    model = NaiveBayes(**params).fit(rows, y)
    loaded, queries = reloaded(model), [*rows[:40], ["größe 9", "USER9 "], ["new", "?"]]
    assert loaded._state.terms[1].counts.keys.packed
    for each in (loaded, reloaded(loaded), pickle.loads(pickle.dumps(loaded.scorer()))._model):
        same(each.predict_proba(queries), model.predict_proba(queries))
        same(
            [list(each.predict_proba_one(x).values()) for x in queries],
            model.predict_proba(queries),
        )
    assert nbfast.export.to_c(loaded) == nbfast.export.to_c(model)
    close(
        run_c(loaded, [dict(enumerate(x)) for x in rows[:9]])[1],
        model.predict_joint_log_proba(rows[:9]),
    )
    scorer, before = loaded.scorer(), loaded.predict_proba_one(rows[5])
    for each in (model, loaded):
        each.partial_fit(queries, [0] * 42).forget(rows[9:20], y[9:20]).learn_one(rows[5], 1)
    close(loaded.predict_proba(queries), model.predict_proba(queries))
    assert pickle.loads(pickle.dumps(scorer)).predict_proba_one(rows[5]) == before


def test_very_many_spellings_of_one_word():
    rows = [[f"{x:011b}".replace("0", "a").replace("1", "A")] for x in range(2048)]
    model = NaiveBayes(kinds="categorical").fit(rows, np.arange(2048) % 3)
    same(reloaded(model).predict_proba(rows), model.predict_proba(rows))


@pytest.mark.parametrize("kind", ["categorical", "text"])
def test_starting_makes_no_object_for_each_level_and_no_copy_for_the_scorer(kind):
    rows = [f"word{i}" if kind == "text" else [f"word{i}"] for i in range(50_000)]
    model = NaiveBayes(kinds=kind).fit(rows, np.arange(50_000) % 4)
    reloaded(model).scorer()
    before = sys.getallocatedblocks()
    loaded = reloaded(model)
    tracemalloc.start()
    scorer = loaded.scorer()
    answers = [
        scorer.predict_one(x)
        for x in (rows[5], np.char.upper(rows[6]).tolist(), np.char.add(rows[7], "x").tolist())
    ]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert answers == [1, 2, 0] and sys.getallocatedblocks() - before < 2000 and peak < 100_000
