import re
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, empirical, refused, same

from nbfast import good_turing
from nbfast._kernels.text import Vocabulary


def tokens(message):
    vocabulary = Vocabulary()
    return [vocabulary[i] for i in vocabulary.encode([message], True, 0, None)[1]]


def expected_tokens(message):
    return re.findall(r"\b\w\w+\b", message.lower())


@given(st.text(st.characters() | st.sampled_from("aZ_9 İΣßé\0\ud800\u0301中"), max_size=60))
def test_the_tokeniser_on_any_text(simd_path, message):
    assert tokens(message) == expected_tokens(message)


@pytest.mark.parametrize("word", ["a", "é", "Ab", "@[`{/:", "x" * 16, "Y" * 17, "中文", "z" * 2100])
def test_a_word_at_each_place_in_a_vector_and_across_pieces(simd_path, word):
    for before in [*range(66), *range(990, 1030)]:
        for message in (" " * before + word, "q" * before + f" {word} {word}."):
            assert tokens(message) == expected_tokens(message)


def test_the_tokeniser_on_every_code_point(simd_path):
    message = " ".join(f"a{chr(point)}" for point in range(sys.maxunicode + 1))
    assert tokens(message) == expected_tokens(message)


def test_tokens_with_a_long_common_part_stay_distinct():
    crafted = [f"{'x' * 40}{i}{'y' * 40}" for i in range(50_000)] + ["", "\0", "\0\0", "A b"]
    assert tokens(crafted) == crafted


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
    lists = [expected_tokens(message) for message in MESSAGES]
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


def test_good_turing_on_text():
    model = empirical(kinds="text", smoothing="good-turing").fit(MESSAGES, LABELS)
    spam = good_turing([2, 1, 0, 0, 0])
    close(np.exp(model.predict_joint_log_proba(["cheap lunch"]))[0, 1], spam[0] * spam[2] / 3)
