"""Any sequence of updates equals one fit on the rows that remain."""

import pickle
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support import COUNT_MODELS, STAND_INS, T, close, empirical, refused, same, small

import nbfast
from nbfast import GaussianNB, NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore:Most cells")
CLASSES = ["a", "b", "c"]
number_rows = st.lists(st.integers(0, 5), min_size=3, max_size=3)
table_rows = st.fixed_dictionaries(
    {},
    optional={
        "level": st.sampled_from(["p", "q", "r", None]),
        "bin": st.integers(0, 9) | st.sampled_from([0.5, None]),
        "real": st.integers(-20, 20).map(lambda x: x / 4),
        "text": st.lists(st.sampled_from(["aa", "bb", "cc", "dd"]), max_size=4).map(" ".join),
    },
).map(lambda row: row | {"always": True})


def machine(make, rows, queries):
    weights = st.sampled_from([1, 2, 0.1, 0.7])
    batches = st.lists(st.tuples(rows, st.sampled_from(CLASSES), weights), min_size=1, max_size=4)

    def fitted(examples):
        X, y, w = map(list, zip(*examples, strict=True))
        return make().partial_fit(X, y, CLASSES, w)

    class Updates(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.examples = [(row, label, 1) for row, label in zip(queries, CLASSES, strict=True)]
            self.model = fitted(self.examples)

        @rule(batch=batches)
        def partial_fit(self, batch):
            X, y, w = map(list, zip(*batch, strict=True))
            self.model.partial_fit(X, y, sample_weight=w)
            self.examples += batch

        @rule(row=rows, label=st.sampled_from(CLASSES))
        def learn_one(self, row, label):
            self.model.learn_one(row, label)
            self.examples.append((row, label, 1))

        @rule(data=st.data())
        def forget(self, data):
            if len(self.examples) > 1:
                row, label, w = self.examples.pop(data.draw(st.integers(0, len(self.examples) - 1)))
                self.model.forget([row], [label], [w])

        @rule(batch=batches, first=st.booleans())
        def merge(self, batch, first):
            self.model = (
                self.model.merge(fitted(batch)) if first else fitted(batch).merge(self.model)
            )
            self.examples += batch

        @rule()
        def save_and_load(self):
            with tempfile.TemporaryDirectory() as folder:
                self.model.save(Path(folder, "model"))
                self.model = nbfast.load(Path(folder, "model"))

        @invariant()
        def equals_one_fit(self):
            expected = fitted(self.examples)
            close(self.model.class_count_, expected.class_count_)
            # A class without variance has only the floor, which magnifies rounding a billion times.
            close(self.model.predict_proba(queries), expected.predict_proba(queries), 1e-5)

    return Updates


@pytest.mark.parametrize("cls", STAND_INS)
def test_stand_ins(cls):
    params = {"min_categories": 6} if cls is nbfast.CategoricalNB else {}  # shapes never shrink
    updates = machine(lambda: cls(**params), number_rows, [[0, 1, 5], [2, 2, 0], [4, 0, 1]])
    run_state_machine_as_test(updates, settings=settings(stateful_step_count=15))


@pytest.mark.parametrize("params", [{}, {"alpha": 0}, {"binning": "quantile"}], ids=repr)
def test_naive_bayes(params):
    queries = [
        {"level": level, "bin": i * 3, "real": i - 1.0, "text": text, "always": True}
        for i, (level, text) in enumerate(zip("pqr", ["aa bb", "cc", "dd dd"], strict=True))
    ]
    kinds = {"real": "gaussian", "text": "text"}
    updates = machine(lambda: NaiveBayes(kinds=kinds, bins=3, **params), table_rows, queries)
    run_state_machine_as_test(updates, settings=settings(stateful_step_count=15))


def test_new_classes_levels_and_keys_arrive_at_any_time():
    rows = [{"f": "p"}, {"g": None}, {"f": "q", "g": 2}, {"h": True, "g": 3}]
    stream = NaiveBayes()
    for row, label in zip(rows, "BBCA", strict=True):
        stream.learn_one(row, label)
    assert stream.kinds_ == {"f": "categorical", "g": "binned", "h": "categorical"}
    close(stream.predict_proba(rows), NaiveBayes().fit(rows, list("BBCA")).predict_proba(rows))


def test_forgetting_what_was_never_learnt():
    model = empirical().fit(*T)
    for X, y, message in (
        ([["p", "s"]], ["B"], "column 0 at 'p' would have a count below zero"),
        ([["p", "z"]], ["A"], "column 1 at 'z'"),
        ([["p", "s"]], ["C"], "class 'C'"),
        ([[None, "s"]], ["A"], "column 0"),
        ([{0: "p", 1: "s", "new": 1}], ["A"], "column 'new'"),
    ):
        with refused(model, message):
            model.forget(X, y)
    for model, row in (
        (nbfast.BernoulliNB().fit([[1, 1], [1, 0]], [0, 0]), [0, 1]),
        (nbfast.CategoricalNB().fit([[1, 1], [1, 0]], [0, 0]), [70, 1]),
        (GaussianNB().fit([[1, 1], [2, 0], [1, 2]], [0, 0, 0]), [50, 1]),
    ):
        with refused(model, "column 0 .*below zero"):
            model.forget([row], [0])


@pytest.mark.parametrize("rest", [[1, 2, 3], [1e9 + 1, 1e9 + 2], [1e-12, 2e-12]])
def test_cancellation_is_refused(rest):
    outlier = 1e12 if rest[0] >= 1 else 1
    model = GaussianNB().fit(np.array([*rest, outlier])[:, None], [0] * (len(rest) + 1))
    with refused(model, "column 0 would lose a class's variance"):
        model.forget([[outlier]], [0])


def test_forgetting_half_of_the_digits():
    X, y = pytest.importorskip("sklearn.datasets").load_digits(return_X_y=True)
    model, expected = (
        GaussianNB().fit(X, y).forget(X[300:], y[300:]),
        GaussianNB().fit(X[:300], y[:300]),
    )
    close(model.var_, expected.var_)
    same(model.predict(X), expected.predict(X))


def test_models_that_disagree_do_not_merge():
    model = NaiveBayes().fit([{"f": "p"}], ["A"])
    for other, message in (
        (NaiveBayes(alpha=2).fit([{"f": "p"}], ["A"]), "setting 'alpha'"),
        (NaiveBayes().fit([{"f": 1}], ["A"]), "column 'f' is categorical in one model and binned"),
        (NaiveBayes().fit([{"f": True}], ["A"]), "column 'f' holds the boolean True"),
        (NaiveBayes().fit([{"f": "p"}], [1]), "mix strings and numbers"),
    ):
        with refused(model, message):
            model.merge(other)
    with pytest.raises(ValueError, match="column 1 is in only one"):
        GaussianNB().fit([[1]], [0]).merge(GaussianNB().fit([[1, 2]], [0]))
    with pytest.raises(TypeError, match=r"cannot merge with a nbfast\.GaussianNB"):
        model.merge(GaussianNB().fit([[1]], [0]))


def test_a_kind_cannot_change_in_an_update():
    model = NaiveBayes().fit(*small()).set_params(kinds="gaussian")
    with refused(model, "column 0 was learnt as binned"):
        model.partial_fit(*small())


def large_models():
    words = [f"w{i}" for i in range(200_000)]
    yield empirical(kinds="text").fit([words, words[:9]], [0, 1]), "w1 w7 new"
    yield (
        NaiveBayes(kinds="categorical").fit(np.array(words)[:, None], np.arange(200_000) % 2),
        ["new"],
    )
    yield nbfast.CategoricalNB().fit([[0, 0], [199_999, 5]], [0, 1]), [7, 2]
    for cls in COUNT_MODELS:
        yield cls().fit(np.ones((2, 200_000)), [0, 1]), {7: 1, 199_999: 2}


def test_an_update_allocates_for_the_row_and_not_for_the_model():
    for model, row in large_models():
        model.learn_one(row, 1)  # may grow the spare room
        tracemalloc.start()
        model.learn_one(row, 0)
        if type(model) is nbfast.MultinomialNB or isinstance(row, str):
            model.predict_one(row)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 100_000, model


def test_scoring_right_after_an_update_has_the_bits_of_a_batch():
    for model, row in large_models():
        frozen, before = model.scorer(), model.predict_proba_one(row)
        model.learn_one(row, 1).learn_one(row, 0).forget([row], [0])
        at_once = list(model.predict_proba_one(row).values())
        same(at_once, model.predict_proba([row])[0])
        same(at_once, pickle.loads(pickle.dumps(model)).predict_proba([row])[0])
        assert frozen.predict_proba_one(row) == before


def test_forgotten_tokens_do_not_pile_up():
    model = empirical(kinds="text").fit(["aa", "bb"], [0, 1])
    for i in range(50):
        message = [f"w{i}x{j}" for j in range(200)]
        model.learn_one(message, 0).forget([message], [0])
    assert len(model._state.terms[0].counts[0].keys) < 2000
    assert model.table(0).levels == ["aa", "bb"]


def test_forgetting_part_of_a_weight():
    X, y = [[0], [10], [8], [9]], list("aabb")
    model = GaussianNB().fit(X, y, [5] * 4).forget(X[:2], y[:2], [3, 3])
    close(model.var_, GaussianNB().fit(X, y, [2, 2, 5, 5]).var_)


def test_a_large_count_does_not_erase_a_small_one():
    model = nbfast.MultinomialNB().fit([[2e10, 0.5]], ["a"], [1]).partial_fit([[1, 1]], ["a"])
    same(model.forget([[1, 1]], ["a"]).feature_count_, [[2e10, 0.5]])
    with refused(model, "column 1 would have a count below zero"):
        model.forget([[1, 2]], ["a"])


def test_keys_that_are_probably_mistakes():
    model = NaiveBayes(kinds="text").fit(["aa", "bb"], [0, 1])
    with refused(model, "shares no column name"):
        model.learn_one({"text": "aa"}, 0)
    with pytest.warns(UserWarning, match="'txt'.*did you mean 'text'"):
        NaiveBayes(kinds={"txt": "text"}).fit([{"text": "aa"}], [0])
    model = nbfast.MultinomialNB().fit(pytest.importorskip("pandas").DataFrame({"aa": [1]}), [0])
    with refused(model, "cannot learn the keys .'new'."):
        model.learn_one({"aa": 1, "new": 2}, 0)
