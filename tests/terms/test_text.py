"""kinds="text", and what kinds="ngrams" shares with it."""

import pickle
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, empirical, refused, same
from tokenisers import folded, words

import nbfast
from nbfast import NaiveBayes, good_turing

KINDS = pytest.mark.parametrize("kind", ["text", "ngrams"])


def test_sms_equals_count_vectorizer(public):
    text = pytest.importorskip("sklearn.feature_extraction.text")
    peer = pytest.importorskip("sklearn.naive_bayes").MultinomialNB()
    frame, y = public("sms_spam", "label", sep="\t", quoting=3)
    messages, vectorizer = frame.iloc[:, 0], text.CountVectorizer()
    peer.fit(vectorizer.fit_transform(messages[:4000]), y[:4000])
    model = empirical(kinds="text").fit(messages[:4000], y[:4000])
    expected = peer.predict_joint_log_proba(vectorizer.transform(messages))
    close(model.predict_joint_log_proba(messages), expected)
    close(model.predict_joint_log_proba(frame), expected)


MESSAGES, LABELS = ["Cheap cheap pills!", "lunch today", "lunch plans"], ["spam", "ham", "ham"]


def test_every_form_of_a_message():
    model = empirical(kinds="text").fit(MESSAGES, LABELS)
    lists = [words(folded(message)) for message in MESSAGES]
    for X in (
        lists,
        np.array(MESSAGES),
        np.array(MESSAGES, object)[:, None],
        [{0: m} for m in MESSAGES],
    ):
        same(empirical(kinds="text").fit(X, LABELS).predict_proba(X), model.predict_proba(MESSAGES))
        assert model.predict_proba_one(X[0]) == model.predict_proba_one(MESSAGES[0])
    for nothing in ("", "zebra", [], None, np.nan):
        close(model.predict_proba([nothing]), [[2 / 3, 1 / 3]])
        close(model.predict_proba_one(nothing)["ham"], 2 / 3)
    for bad in (7, b"lunch", ["lunch", 7]):
        for call in (model.predict_one, lambda row: model.learn_one(row, "ham")):
            with refused(model, "column 0 is a text column"):
                call(bad)


def test_rows_of_messages_are_not_silently_taken_as_tokens():
    with pytest.warns(UserWarning, match="look like rows"):
        empirical(kinds="text").fit([[message] for message in MESSAGES], LABELS)
    with pytest.warns(UserWarning, match="look like rows"):
        empirical(kinds="text").fit(MESSAGES, LABELS).predict_one(MESSAGES[:1])
    rows = np.column_stack([MESSAGES, MESSAGES])
    model = empirical(kinds="text").fit(rows, LABELS)
    same(model.predict_proba(rows.tolist()), model.predict_proba(rows))


def test_text_beside_other_kinds():
    rows = [{"a": m, "n": i, "b": m[::-1]} for i, m in enumerate(MESSAGES)]
    model = empirical(kinds={"a": "text", "b": "text"}).fit(rows, LABELS)
    alone = [
        empirical(kinds=kind).fit([{key: row[key]} for row in rows], LABELS)
        for key, kind in model.kinds_.items()
    ]
    expected = sum(part.predict_joint_log_proba(rows) for part in alone) - 2 * np.log(
        [2 / 3, 1 / 3]
    )
    close(model.predict_joint_log_proba(rows), expected)


def test_good_turing_gives_the_same_bits_in_any_order_if_a_class_has_every_word():
    rng = np.random.default_rng(0)
    words = ["red", "green", "blue", "fast", "slow"]
    X = np.array(
        [" ".join(rng.choice(words, 3, p=[0.4, 0.3, 0.15, 0.1, 0.05])) for _ in range(200)]
    )
    y = np.arange(200) % 3
    model = nbfast.NaiveBayes(kinds="text", smoothing="good-turing")
    expected = model.fit(X, y).predict_joint_log_proba(X)
    for order in (rng.permutation(200) for _ in range(5)):
        same(model.fit(X[order], y[order]).predict_joint_log_proba(X), expected)


def test_good_turing_on_text():
    model = empirical(kinds="text", smoothing="good-turing").fit(MESSAGES, LABELS)
    spam = good_turing([2, 1, 0, 0, 0])
    close(np.exp(model.predict_joint_log_proba(["cheap lunch"]))[0, 1], spam[0] * spam[2] / 3)


@pytest.mark.parametrize(
    ("first", "second", "query", "expected"),
    [
        ("खाना बुरा था", "खाना अच्छा था", "बुरा", 1 / 3),
        ("உணவு மோசம்", "உணவு அருமை", "அருமை", 2 / 3),
        ("كَتَبَ هنا", "قَرَأَ هنا", "قَرَأَ", 2 / 3),
        *(
            ("lunch", "free", f"f{hidden}ree", 2 / 3)
            for hidden in "\u2062\xad\u200b\u200d\ufeff\u202e"
        ),
        ("lunch", "free", "\uff46\uff52\uff45\uff45", 2 / 3),
        ("lunch", "free", "\U0001d41f\U0001d42b\U0001d41e\U0001d41e", 2 / 3),
        ("lunch", "istanbul", "\u0130stanbul", 2 / 3),
        ("lunch", "caf\xe9", "CAFE\u0301", 2 / 3),
        ("这部电影很差", "这部电影很好", "很好", 2 / 3),
        ("ひどい", "ガイド", "\uff76\uff9e\uff72", 2 / 3),
        ("差", "好", "abc好!", 2 / 3),
        ("film 😡", "film 😍", "😍", 2 / 3),
        ("film 😡", "film ❤\ufe0f", "ok❤\ufe0f", 2 / 3),
    ],
    ids=lambda value: "",
)
def test_cases_20_to_23(first, second, query, expected):
    model = empirical(kinds="text").fit([first, second], ["A", "B"])
    close([model.predict_proba([query])[0, 1], model.predict_proba_one(query)["B"]], expected)
    ngrams = empirical(kinds="ngrams").fit([first, second], ["A", "B"])
    assert ngrams.predict_one(query) == "AB"[expected > 0.5]


def test_case_24_a_bag_is_a_message():
    bags = [{"dull": 1}, Counter(good=1)]
    named = empirical(kinds={"t": "text"}).fit([{"t": bag} for bag in bags], ["A", "B"])
    close(named.predict_proba_one({"t": {"good": True}})["B"], 2 / 3)
    close(named.predict_proba([{"t": {"good": np.True_, "dull": 0}}])[0, 1], 2 / 3)
    for rows in (bags, [{"t": bag} for bag in bags]):
        model = empirical(kinds="text").fit(rows, ["A", "B"])
        close(model.predict_proba_one({"good": True})["B"], 2 / 3)
        close(model.predict_proba([{"good": 0.5}, {}])[:, 1], [2**0.5 / (1 + 2**0.5), 1 / 2])


def test_bags_lists_and_strings_mix():
    model = empirical(kinds="text").fit(MESSAGES, LABELS)
    mixed = [Counter(cheap=2, pills=1), "lunch today", ["lunch", "plans"]]
    streamed = empirical(kinds="text")
    for message, label in zip(mixed[::-1], LABELS[::-1], strict=True):
        streamed.learn_one(message, label)
    for twin in (empirical(kinds="text").fit(mixed, LABELS), streamed):
        close(twin.predict_joint_log_proba(mixed), model.predict_joint_log_proba(MESSAGES))


@KINDS
@pytest.mark.parametrize("count", [-1, np.nan, np.inf, 10**400, None, "2", 1j], ids=range(7))
def test_a_bag_with_a_count_that_is_none(kind, count):
    model = empirical(kinds=kind).fit([{"t": m} for m in MESSAGES], LABELS)
    for call in (model.predict_one, lambda row: model.learn_one(row, "ham")):
        with refused(model, "column 't' is a text column"):
            call({"t": {"new": 1, "lunch": count}})


@pytest.mark.parametrize("priors", [None, "empirical", "uniform"])
def test_case_25_a_class_with_no_rows(priors):
    messages, query = (
        ["lunch lunch lunch today", "cash cash cash prize"],
        "today prize today prize lunch cash",
    )
    model = NaiveBayes(kinds="text", smoothing="laplace", priors=priors).fit(
        messages, ["ham", "spam"]
    )
    joint = model.predict_joint_log_proba([query])[0]
    model.learn_one("lunch", "spma").forget(["lunch"], ["spma"])
    declared = NaiveBayes(**model.get_params()).partial_fit(messages, ["ham", "spam"], ["spma"])
    for each in (model, declared):
        close(list(each.predict_proba_one(query).values()), [1 / 2, 1 / 2, 0])
        close(each.predict_joint_log_proba([query])[0], [*joint, -np.inf])


def test_a_mapping_gives_a_class_with_no_rows_its_prior():
    model = NaiveBayes(priors={0: 0.5, 1: 0.25, 2: 0.25}).partial_fit([[1], [2]], [0, 1], [0, 1, 2])
    close(model.predict_proba([[None]]), [[0.5, 0.25, 0.25]])


@pytest.mark.filterwarnings("ignore:Each key")
def test_case_26_nothing_known_in_a_row():
    rows, labels = [{"dull": 1}, {"dull": 1}, {"good": 1}], list("AAB")
    blank = partial(empirical, missing="skip")  # or else the absent keys would count
    streamed = blank()
    for row, label in zip(rows, labels, strict=True):
        streamed.learn_one(row, label)
    fitted, merged = blank().fit(rows, labels), blank().fit(rows[:2], labels[:2])
    merged = merged.merge(blank().fit(rows[2:], labels[2:]))
    counts = nbfast.MultinomialNB().fit(rows, labels)
    for model in (streamed, fitted, merged, pickle.loads(pickle.dumps(fitted)), counts):
        close(model.predict_proba_one({"zebra": 1})["A"], 2 / 3)
        close(model.predict_proba([rows[0], {"zebra": 1}])[1, 0], 2 / 3)
        assert model.explain({"zebra": 1}).label == "A"


def test_a_row_with_no_known_key_is_refused_until_keys_differ():
    model = empirical().fit([{"a": 1, "b": None}, {"a": None, "b": 1}] * 10, [0, 1] * 10)
    with refused(model.learn_one({"a": 1, "b": None}, 0), "shares no column"):
        model.predict_one({"z": 1})
    assert model.learn_one({"a": 1}, 0).predict_one({"z": 1}) == 0


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"kinds": "text"}, ["อาหารอร่อย", "ok"], "Thai.*ngrams"),
    ],
)
def test_warnings(params, X, message):
    with pytest.warns(UserWarning, match=message):
        NaiveBayes(**params).fit(X, [0, 1])


@pytest.mark.filterwarnings("error")
def test_no_warning_where_the_choice_is_sound():
    NaiveBayes(missing="level").fit([{"good": True}, {"dull": True}], [0, 1])
    NaiveBayes(kinds="categorical").fit([["a good film"], ["a very dull film"]], [0, 1])
    NaiveBayes().fit([["no checking account"], ["in good standing"]] * 9, [0, 1] * 9)
    NaiveBayes(kinds="ngrams").fit(["อาหารอร่อย", "ok"], [0, 1])


def test_a_model_of_format_1_keeps_its_tokens(tmp_path):
    old = nbfast.load(Path(__file__).parents[1] / "saved/v1/text.nbf")
    old.learn_one("很好吃", 1).partial_fit(["很难吃"], [0]).save(tmp_path / "model")
    old = nbfast.load(tmp_path / "model")
    for model, token in (
        (old, "真好吃"),
        (pickle.loads(pickle.dumps(old)).empty(), "真好吃"),
        (old.merge(old), "真好吃"),
        (old.empty().fit(["aa"], [0]), "真好"),
    ):
        assert {"真好吃", "真好"} & set(model.learn_one("真好吃", 1).table(0)) == {token}


@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([0, 1e-9, 1, 30]),
    st.sampled_from([1, 2, 3, 40]),
)
def test_any_updates_equal_the_oracle(seed, alpha, n_classes):
    """Classes come late and out of order, and there are enough tokens to score a row alone."""
    rng = np.random.default_rng(seed)
    X = rng.poisson(8 / np.arange(1, 901) ** 0.7, (70, 900))
    y, w = rng.permutation(n_classes)[np.arange(70) % n_classes], rng.integers(1, 9, 70) / 4
    bags = [{f"t{j}": int(row[j]) for j in np.flatnonzero(row)} for row in X]
    model = empirical(kinds="text", alpha=alpha)
    for part in np.array_split(np.arange(70), 5):
        model.partial_fit([bags[i] for i in part], y[part], sample_weight=w[part])
    model.learn_one(bags[69], y[69]).forget(bags[60:], y[60:], w[60:] + (np.arange(10) == 9))
    alone = [list(model.predict_proba_one(bag).values()) for bag in bags[55:65]]
    seen = X[:60].any(axis=0)
    expected = oracle.multinomial(X[:60, seen], y[:60], w[:60], X[55:65, seen], alpha)
    close(model.predict_joint_log_proba(bags[55:65]), expected)
    same(alone, model.predict_proba(bags[55:65]))
    assert len(model.table(0)) == seen.sum()


@KINDS
def test_forgetting_what_was_not_learnt(kind):
    model = empirical(kinds=kind).fit(MESSAGES, LABELS)
    for message in ("lunch zebra", "lunch cheap", "lunch today today"):
        with refused(model, "column 0 at .* below zero"):
            model.forget([message], ["ham"])


@KINDS
def test_pruning(kind):
    model = empirical(kinds=kind).fit(MESSAGES, LABELS)
    pruned = model.prune(2)
    assert (pruned.table(0).levels, len(model.table(0)) > 2) == (["cheap", "lunch"], True)
    alpha = 1 if kind == "text" else 0.3
    close(pruned.table(0)["cheap"]["spam"], (2 + alpha) / (2 + 2 * alpha))
    same(model.prune(0).predict_proba(MESSAGES), model.predict_proba(MESSAGES))
    close(model.prune(99).predict_proba(MESSAGES), [[2 / 3, 1 / 3]] * 3)
    assert pruned.learn_one("pills", "spam").predict_one("pills") == "spam"
    with pytest.raises(ValueError, match="min_count"):
        model.prune(-1)


def test_a_pruned_level_is_unseen_and_no_gap():
    X, y = [["p"], ["p"], ["rare"], [None], ["q"], ["q"]], list("AAAABB")
    pruned = pickle.loads(pickle.dumps(empirical(missing="level").fit(X, y).prune(2)))
    for model in (pruned, pruned.empty().merge(pruned).prune(1)):
        assert model.table(0).levels == ["p", "q", None]
        close(model.table(0).values[:, 0], [3 / 6, 1 / 6, 2 / 6])
        close(model.predict_proba([["rare"]])[0, 0], 2 / 3)


def test_the_limit_is_on_counts_that_are_not_zero(monkeypatch):
    messages, labels = [f"a{i} b{i} c{i} d{i}" for i in range(6000)], np.arange(6000)
    model = NaiveBayes(kinds="text").fit(messages, labels)  # 144 million cells, were it dense
    same(pickle.loads(pickle.dumps(model)).predict(messages[:9]), labels[:9])
    monkeypatch.setattr("nbfast._model.multinomial.MAX_ENTRIES", 24_001)
    for call in (
        lambda: model.learn_one("new words", 0),
        lambda: model.fit([*messages, "aa bb"], [*labels, 0]),
    ):
        with refused(model, "column 0 would have 24,002 counts that are not zero"):
            call()


@KINDS
def test_the_importance_of_text_is_what_a_word_says_of_the_class(kind):
    y = np.arange(4000) % 2
    rows = [{"telling": ["good", "bad"][label], "idle": "the same words"} for label in y]
    close(NaiveBayes(kinds=kind).fit(rows, y).feature_importances_, [np.log(2), 0], 1e-3)
