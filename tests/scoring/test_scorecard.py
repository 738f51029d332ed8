"""The model as a table of points."""

import numpy as np
import pytest
from support import T, close, empirical, small

import nbfast
from nbfast import NaiveBayes


def lines_of(card):
    columns = card.to_dict()
    return [dict(zip(columns, line, strict=True)) for line in zip(*columns.values(), strict=True)]


def times(cell, level, low, high):
    """How often a line applies to a cell."""
    if level is None or cell is None:
        return level is None and cell is None
    if low is not None:
        return low < cell <= high
    if isinstance(cell, list) and level != "(present)":
        return cell.count(level)
    return {"(each)": cell, "(present)": cell != 0, "(absent)": cell == 0}.get(level, cell == level)


def adds_up(model, rows):
    card, logs = model.scorecard(), model.predict_log_proba(rows)
    for row, (against, label) in zip(rows, logs, strict=True):
        total = card.prior
        for line in lines_of(card):
            parts = [line[name] for name in ("column", "level", "low", "high")]
            parts = zip(*parts, strict=True) if isinstance(parts[0], tuple) else [parts]
            total += line["points"] * np.prod([times(row[name], *rest) for name, *rest in parts])
        close(total, label - against)


@pytest.mark.parametrize(
    "name", ["NaiveBayes", "CategoricalNB", "MultinomialNB", "ComplementNB", "BernoulliNB"]
)
def test_a_rows_lines_add_up(name):
    X, y = small(61, n_classes=2)
    adds_up(getattr(nbfast, name)().fit(X, y), X.tolist())


@pytest.mark.parametrize(
    "params", [{"pairs": "fit"}, {"feature_weights": {"a": 0, "b": 2}}], ids=str
)
def test_with_weights_pairs_gaps_and_text(params):
    pytest.importorskip("scipy")
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 2, 200), rng.random(200).round(2)
    rows = [
        {
            "a": "pq"[a[i]] if i % 9 else None,
            "b": b[i] if i % 7 else None,
            "t": ["x", f"w{i % 3}", "x"] if i % 5 else None,
        }
        for i in range(200)
    ]
    model = NaiveBayes(kinds={"t": "text"}, missing="level", **params).fit(rows, a ^ (b > 0.5))
    assert bool(model.pairs_) == ("pairs" in params)
    adds_up(model, rows[:40])


def test_the_others_are_pooled_by_their_priors():
    X, y = [["p"], ["p"], ["q"], ["q"], ["q"], ["p"]], list("AABBBC")
    card = empirical().fit(X, y).scorecard()
    assert (card.label, card.against, "against the others" in repr(card)) == ("C", None, True)
    close(card.prior, np.log(1 / 5))
    line = {"column": 0, "level": "p", "low": None, "high": None, "count_A": 2, "count_B": 0}
    points = pytest.approx(np.log(2 / 3 / (2 / 5 * 3 / 4 + 3 / 5 * 1 / 5)))
    assert lines_of(card)[0] == line | {"count_C": 1, "points": points}
    close(empirical().fit(X, y).scorecard(against="C").to_dict()["points"], np.log([0.3, 2.4]))


def test_top_keeps_each_columns_strongest():
    card = empirical().fit(*T).scorecard("A", "B", top=1)
    assert [line["level"] for line in lines_of(card)] == ["p", "t"]
    assert len(nbfast.MultinomialNB().fit(*small()).scorecard(top=2)) == 2
    ngrams = NaiveBayes(kinds="ngrams").fit(["abc", "x"], [0, 1]).scorecard()
    assert {"abc", "^ abc", "x $", "[ abc]"} < set(ngrams.to_dict()["level"])


def test_gaussian_terms_have_no_lines_and_it_says_so():
    for model, n in ((nbfast.GaussianNB(), 0), (NaiveBayes(kinds={0: "gaussian"}), 2)):
        card = model.fit([[1, 0], [2, 1]], [0, 1]).scorecard()
        assert len(card) == n
        assert "Gaussian columns have no lines" in repr(card)
        with pytest.raises(ValueError, match="no lines for 0; Gaussian"):
            card.plot(0)


def test_impossible_levels_one_class_and_no_rows():
    close(empirical(alpha=0).fit(*T).scorecard().to_dict()["points"][0], -np.inf)
    close(empirical().fit(T[0], [0] * 5).scorecard().to_dict()["points"], 0)
    assert len(empirical().fit(*T).empty().scorecard()) == 0


def test_users_text_stays_text():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    rows = [{"<b>$x^$": f"$\\{i}$<i>"} for i in range(300)]
    card = NaiveBayes(kinds="categorical").fit(rows, ["$\\a$", "<u>"] * 150).scorecard()
    assert not any(tag in card._repr_html_() for tag in ("<b>", "<i>", "<u>"))
    assert "100 more lines" in repr(card)
    for column in (None, "<b>$x^$"):
        ax = card.plot(column)
        ax.figure.canvas.draw()
        assert len(ax.patches) == 40
        pyplot.close(ax.figure)


@pytest.mark.parametrize(
    "low, high, text",
    [
        (1000150, 1000160, "1000155"),
        (0.1, 0.2, "0.15"),
        (1.0000001, 1.0000002, "1.00000015"),
        (-1700000000123, -1700000000121, "-1700000000122"),
    ],
)
def test_a_printed_cut_parts_the_rows_as_the_cut_does(low, high, text):
    model = NaiveBayes().fit([[low], [high]], ["A", "B"])
    for shown in (model.scorecard(), model.table(0)):
        assert f"(-inf, {text}]" in repr(shown)
        assert f"({text}, inf)" in shown._repr_html_()
    pyplot = pytest.importorskip("matplotlib.pyplot")
    axes = model.scorecard().plot(0)
    assert f"(-inf, {text}]" in [label.get_text() for label in axes.get_yticklabels()]
    pyplot.close(axes.figure)


def test_long_levels_that_are_nearly_alike_print_apart():
    levels = [f"https://example.org/{'a' * 40}/{middle}/{'b' * 40}" for middle in ("one", "two")]
    model = NaiveBayes().fit([[level] for level in levels], ["A", "B"])
    for shown in (model.scorecard(), model.table(0)):
        assert all(level in repr(shown) and level in shown._repr_html_() for level in levels)
