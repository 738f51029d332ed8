"""Published figures."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, empirical

from nbfast import BernoulliNB, MultinomialNB, NaiveBayes, good_turing


def reference(folder, name):
    with open(folder / "reference" / f"{name}.csv") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("alpha", "joint"), [(0, [1 / 15, 1 / 45]), (1, [28 / 459, 5 / 153])])
def test_li_hang_examples_4_1_and_4_2(alpha, joint):
    """Li Hang, Statistical Learning Methods, table 4.1."""
    X = list(zip([1] * 5 + [2] * 5 + [3] * 5, "SMMSSSMMLLLMMLL", strict=True))
    y = [-1, -1, 1, 1, -1, -1, -1, 1, 1, 1, 1, 1, 1, 1, -1]
    model = NaiveBayes(alpha=alpha).fit(X, y)
    close(np.exp(model.predict_joint_log_proba([[2, "S"]])), [joint], 1e-15)
    assert model.predict_one([2, "S"]) == -1


def test_manning_examples_13_1_and_13_2():
    """Manning, Raghavan and Schütze, Introduction to Information Retrieval, table 13.1."""
    texts = [
        "Chinese Beijing Chinese",
        "Chinese Chinese Shanghai",
        "Chinese Macao",
        "Tokyo Japan Chinese",
        "Chinese Chinese Chinese Tokyo Japan",
    ]
    y = ["yes", "yes", "yes", "no"]
    words = sorted({word for text in texts for word in text.split()})
    X = [[text.split().count(word) for word in words] for text in texts]
    for model, data, joint in (
        (MultinomialNB(), X, [0.00013548070, 0.00030121378]),
        (empirical(kinds="text"), texts, [0.00013548070, 0.00030121378]),
        (BernoulliNB(), X, [0.0219478738, 0.005184]),
    ):
        close(np.exp(model.fit(data[:4], y).predict_joint_log_proba(data[4:])), [joint], 1e-10)


@pytest.mark.parametrize(
    ("name", "z", "column", "unseen"),
    [
        ("prosody", 1.96, "r_star", 0.003883244),
        ("chinese_plurals", 1.65, "r_star", 0.04090978),
        ("chinese_plurals", 1.96, "r_star_nltk", 0.04090978),
    ],
)
def test_gale_and_sampson(data_folder, name, z, column, unseen):
    rows = reference(data_folder, f"gale_sampson_{name}")
    r, n_r, r_star = (np.array([float(row[key]) for row in rows]) for key in ("r", "n_r", column))
    p = good_turing(np.append(np.repeat(r, n_r.astype(int)), np.zeros(1000)), z=z)
    np.testing.assert_allclose(p[:-1000] * (r @ n_r), np.repeat(r_star, n_r.astype(int)), 1e-6)
    close(p[-1000:].sum(), unseen, 1e-8)


# The worked example of Gale and Sampson (1995), "Good-Turing frequency estimation without tears":
# r:n means that n strings of sounds occurred r times.
PROSODY = """
1:120 2:40 3:24 4:13 5:15 6:5 7:11 8:2 9:2 10:1 12:3 14:2 15:1 16:1 17:3 19:1 20:3 21:2 23:3
24:3 25:3 26:2 27:2 28:1 31:2 32:2 33:1 34:2 36:2 41:3 43:1 45:3 46:1 47:1 50:1 71:1 84:1 101:1
105:1 121:1 124:1 146:1 162:1 193:1 199:1 224:1 226:1 254:1 257:1 339:1 421:1 456:1 481:1 483:1
1140:1 1256:1 1322:1 1530:1 2131:1 2395:1 6925:1 7846:1
"""


def test_gale_and_sampsons_worked_example():
    r, n_r = np.array([item.split(":") for item in PROSODY.split()], int).T
    p = good_turing(np.append(np.repeat(r, n_r), np.zeros(1000)))
    close(p[n_r.cumsum()[:4] - 1] * 30902, [0.7628, 1.7064, 2.6798, 3.664], 1e-4)
    close(p[-1000:].sum(), 120 / 30902)


@given(st.lists(st.integers(0, 6) | st.integers(0, 1000), min_size=1, max_size=200))
def test_good_turing_is_a_distribution_that_rises_with_the_count(counts):
    p = good_turing(counts)
    assert p.min() > 0
    close(p.sum(), 1)
    assert (np.diff(p[np.unique(counts, return_index=True)[1]]) > 0).all()


@pytest.mark.parametrize("counts", [[1.5], [-1], [np.nan], [], [[1]], ["1"]])
def test_good_turing_refuses(counts):
    with pytest.raises(ValueError, match="counts"):
        good_turing(counts)


def test_good_turing_in_the_model():
    X, y = [["p"]] * 2 + [["q"]] * 3 + [["r"]], list("AAAAAB")
    model = NaiveBayes(smoothing="good-turing").fit(X, y)
    close(model.table(0).values[:, 0], np.array([12, 18, 5]) / 35)
    close(np.exp(model.predict_joint_log_proba([["r"]]))[0, 0], 6 / 8 * 5 / 35)
    with pytest.raises(ValueError, match="column 0 has fractional counts"):
        model.partial_fit([["p"]], ["A"], sample_weight=[0.5])


@pytest.mark.parametrize(
    ("name", "target", "least"), [("optdigits", "digit", 0.895), ("adult", "income", 0.84)]
)
def test_accuracy_with_defaults(public, name, target, least):
    model = NaiveBayes().fit(*public(f"{name}_train", target))
    assert model.score(*public(f"{name}_test", target)) >= least


@pytest.mark.parametrize(("name", "target"), [("mushroom", "class"), ("votes", "Class")])
def test_frames_with_gaps(public, name, target):
    X, y = public(name, target)
    assert X.isna().any(axis=None)
    assert NaiveBayes().fit(X, y).score(X, y) > 0.9
