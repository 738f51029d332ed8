"""Row-by-row learning: what is scored and kept between updates is what a fresh model would give."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, refused, same

from nbfast import NaiveBayes
from nbfast._table.gaussian import Gaussian
from nbfast.core import _limits

pytestmark = pytest.mark.filterwarnings("ignore:Most cells")
KINDS = {"real": "gaussian", "same": "gaussian", "note": "text"}


def stream(seed, n):
    """Classes arrive out of order, and keys come and go."""
    rng = np.random.default_rng(seed)
    for i in range(n):
        label = int(rng.integers(0, 2 + i // 60)) * 7 % 11
        row = {
            "real": rng.normal(label),
            "same": 1.0,
            "bin": rng.normal(label, 3),
            "few": int(rng.integers(0, 4)),
            "level": f"v{rng.integers(0, 300)}",
            "note": " ".join(f"w{j}" for j in rng.integers(0, 200, 5)),
            f"key{rng.integers(0, 1 + i // 20)}": bool(label % 2),
        }
        keys = rng.permutation(list(row))[: rng.integers(1, 8)].tolist()
        yield {key: row[key] for key in keys}, label


@pytest.mark.parametrize(
    "params", [{}, {"alpha": 0}, {"priors": "empirical", "binning": "quantile"}], ids=repr
)
def test_each_step_has_the_bits_of_a_saved_copy(params):
    examples = list(stream(0, 450))
    model = NaiveBayes(kinds=KINDS, **params).learn_one(dict.fromkeys(KINDS) | {"real": 0.0}, 7)
    model.forget([{"real": 0.0}], [7])
    for i, (row, label) in enumerate(examples):
        model.learn_one(row, label)
        if i % 7 == 6:
            model.forget([examples[i - 3][0]], [examples[i - 3][1]])
        at_once = model.predict_proba_one(row)
        if i % 50 == 49:  # saving puts the lanes in order, so not at every step
            same(list(at_once.values()), copy.copy(model).predict_proba([row] * 5)[0])
    close(model.class_count_.sum(), 450 - 450 // 7)


def test_a_step_of_a_stream_estimates_no_whole_term(monkeypatch):
    rows = [{"a": i, "b": i * i, "c": -i} for i in range(6)]
    model = NaiveBayes(kinds="gaussian").fit(rows, [0, 1] * 3)
    monkeypatch.delattr(Gaussian, "estimate")
    monkeypatch.delattr(Gaussian, "count_numbers")
    model.learn_one(rows[3], 1).partial_fit(rows[:2], [0, 1])
    assert model.predict(rows[:1]).tolist() == [model.predict_one(rows[0])]


@given(st.integers(0, 999))
def test_rare_keys_count_as_if_the_other_rows_had_gaps(seed):
    X, y = zip(*stream(seed, 400), strict=True)
    X = [row | {f"rare{i % 90}": [i, "s", 0.5][i % 90 % 3]} for i, row in enumerate(X)]
    weights = np.random.default_rng(seed).integers(0, 3, 400)
    keys = list(dict.fromkeys(key for row in X for key in row))
    full = [{key: row.get(key) for key in keys} for row in X]
    sparse, dense = (NaiveBayes(kinds=KINDS).fit(rows, y, weights) for rows in (X, full))
    assert sparse.kinds_ == dense.kinds_
    close(sparse.predict_joint_log_proba(X), dense.predict_joint_log_proba(full))


def test_a_rare_key_names_its_own_row():
    rows = [{"a": 1}] * 999 + [{"a": 1, "b": np.inf}]
    with pytest.raises(ValueError, match="column 'b' holds inf in row 999"):
        NaiveBayes().fit(rows, np.arange(1000) % 2)


def test_forgetting_a_row_without_a_key_that_every_row_had():
    model = NaiveBayes().fit([{"a": "p", "b": "q"}] * 3 + [{"a": "p"}], [0, 0, 1, 1])
    model.forget([{"a": "p"}], [1]).learn_one({"a": "p", "c": 1}, 2)
    for label, column in ((0, "'b'"), (1, "'b'"), (2, "'c'")):
        with refused(model, f"column {column} would have a count below zero"):
            model.forget([{"a": "p"}], [label])


def test_a_refused_key_leaves_no_trace():
    model = NaiveBayes().fit([{"a": 1}, {"a": 2}], [0, 1])
    scorer = model.scorer()
    with refused(model, "infinity"):
        model.learn_one({"bad": np.inf}, 0)
    model.learn_one({"good": "x"}, 0).learn_one({"bad": 1}, 1)
    assert list(model.kinds_) == ["a", "good", "bad"]
    assert scorer.predict_one({"a": 2, "good": 5}) == 1


@pytest.mark.parametrize("size", [3, 300])
def test_a_mapping_that_is_edited_in_place(size):
    weights = dict.fromkeys(range(size), 1.0)
    row = dict.fromkeys(range(size), "p")
    model = NaiveBayes(feature_weights=weights).fit([row], [0]).learn_one(row, 0)
    weights[0] = 2.0
    if size > 256:
        model.set_params(feature_weights=weights)
    assert model.learn_one(row, 0).feature_weights_[0] == 2
    weights["new"] = 3.0
    assert model.learn_one({"new": "p"}, 0).feature_weights_["new"] == 3


def test_an_update_may_not_take_the_sum_of_the_tables_past_the_limit(monkeypatch):
    model = NaiveBayes(kinds="categorical")
    model.fit([[f"a{i}", f"b{i}"] for i in range(24)], np.arange(24) % 2)
    monkeypatch.setattr(_limits, "MAX_ENTRIES", 100)
    model.learn_one(["x", "y"], 0)
    for row, label in ((["z", "y"], 0), (["x", "y"], 2)):
        with refused(model, "the limit is"):
            model.learn_one(row, label)
    with refused(model, "the limit is"):
        model.partial_fit([["z", "y"]], [0])


def learnt_from_a_stream(n_rows):
    """Return a model whose last call was an update, and the rows that it has learnt."""
    model, examples = NaiveBayes(kinds=KINDS), list(stream(0, n_rows))
    for row, label in examples:
        model.learn_one(row, label)
    return model, [row for row, _ in examples]


def test_a_stream_that_pauses_is_compiled_and_keeps_its_answers():
    model, rows = learnt_from_a_stream(250)
    answers = [model.predict_proba_one(row) for row in rows[:200]]
    assert model._state.cache.scorer is None
    answers += [model.predict_proba_one(row) for row in rows[200:]]
    assert model._state.cache.scorer is not None
    same([list(answer.values()) for answer in answers], model.predict_proba(rows))


@pytest.mark.parametrize("top", [1, 2, 99])
def test_the_likeliest_labels_just_after_an_update(top):
    model, rows = learnt_from_a_stream(250)
    answers = [list(model.predict_proba_one(row, top=top).items()) for row in rows[:40]]
    assert model._state.cache.scorer is None
    scorer = model.scorer()
    assert answers == [list(scorer.predict_proba_one(row, top).items()) for row in rows[:40]]
