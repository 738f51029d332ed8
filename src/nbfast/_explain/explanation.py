"""The explanation of one row: how it is made, and shown as text, HTML or a bar chart."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from .._input.columns import check_message
from .._input.matrices import dense_rows
from .._input.rows import Messages
from .._kernels.text.messages import MessageScorer, Vocabulary, encode
from .._model.scoring import CompiledModel, score, scored_levels
from .._support.display import Bar, Grid, cell_text, distinct_texts, draw_bars
from .._support.lazy import lazy
from .._support.typing import Scalar, column_keys_of, joint_keys_of
from ..core._kernels.common import UNSEEN, WANT_CLASS, WANT_LOG_PROBA
from ..core._sparse import Sparse
from ..core._types import Array, Floats
from .contributions import contributions, contributions_of_entries, log_odds

# An explanation, and its three looks: text, HTML and a bar chart.

_SHOWN, _WORDS_SHOWN = 20, 8


def _largest_first(shares: Mapping[Any, float]) -> dict[Any, float]:
    return dict(sorted(shares.items(), key=lambda item: -abs(item[1])))


class Explanation:
    """Why a row got its label. Get one from ``model.explain(row)``.

    ``prior + sum(contributions.values())`` is the log-odds of `label` against `against`.

    Attributes
    ----------
    label : str, bool, int or float
        By default, the most probable label.
    against : str, bool, int, float or None
        By default, the runner-up; None if the model has one class.
    prior : float
        The log-odds before any column is seen.
    contributions : dict
        Each column's share of the log-odds, the largest in size first. A pair of columns has a
        share of its own, under the tuple of their names.
    tokens : dict
        For each text column, a dict from its words to their shares, the largest in size first.
        What an n-gram says is divided among the words that it came from. Under
        ``missing="level"`` the column's share also holds what its being present says.

    Examples
    --------
    >>> from nbfast import NaiveBayes
    >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
    >>> print(NaiveBayes().fit(rows, ["out", "out", "in"]).explain({"sky": "rain"}))
    in against out: log-odds +0.575
    column   value  log-odds
    sky      rain     +0.981
    (prior)           -0.405
    """

    def __init__(
        self,
        label: Scalar,
        against: Scalar | None,
        prior: float,
        terms: Sequence[Any],
        places: Array,
        shares: Floats,
        values: Mapping[Scalar, str],
        words: Mapping[Scalar, Mapping[str, tuple[float, float]]],
    ) -> None:
        """The `terms` at these ascending `places` have these `shares`, and the others have none.

        `words` has how often each word occurs, and its share.
        """
        self.label, self.against, self.prior = label, against, prior
        self._terms, self._places, self._shares = terms, places[shares != 0], shares[shares != 0]
        self.tokens = {
            column: _largest_first({word: share for word, (_, share) in own.items()})
            for column, own in words.items()
        }
        self._values, self._words = values, words

    @lazy
    def contributions(self) -> dict[Any, float]:
        """It is made when it is first read, since a sparse model may have millions of columns."""
        return dict(self._ranked(len(self._terms)))

    def _ranked(self, count: int) -> list[tuple[Any, float]]:
        order = np.argsort(-abs(self._shares), kind="stable")[:count]
        ranked = dict(zip(self._places[order].tolist(), self._shares[order].tolist(), strict=True))
        others = (place for place in range(len(self._terms)) if place not in ranked)
        ranked |= dict.fromkeys(islice(others, count - len(ranked)), 0.0)
        return [(self._terms[place], share) for place, share in ranked.items()]

    def _title(self) -> str:
        if self.against is None:
            return f"{cell_text(self.label)}: the only class"
        log_odds = self.prior + float(self._shares.sum())
        return (
            f"{cell_text(self.label)} against {cell_text(self.against)}: log-odds {log_odds:+.3f}"
        )

    def _lines(self) -> list[tuple[str, str, float]]:
        """A text column's heaviest tokens follow it, with no column name."""
        shares, lines = self._ranked(_SHOWN), []
        names = distinct_texts([column for column, _ in shares])
        for name, (column, share) in zip(names, shares, strict=True):
            lines.append((name, self._values.get(column, "0"), share))
            for word, part in list(self.tokens.get(column, {}).items())[:_WORDS_SHOWN]:
                times = self._words[column][word][0]
                repeats = "" if times == 1 else f" x{times:g}"
                lines.append(("", f"  {cell_text(word)}{repeats}", part))
        if len(self._terms) > _SHOWN:
            rest = self._shares[np.argsort(-abs(self._shares), kind="stable")[_SHOWN:]]
            lines.append((f"({len(self._terms) - _SHOWN} more)", "", float(rest.sum())))
        return [*lines, ("(prior)", "", self.prior)]

    def _grid(self) -> Grid:
        lines = [(column, value, f"{share:+.3f}") for column, value, share in self._lines()]
        return Grid(self._title(), ("column", "value", "log-odds"), lines, 2)

    def __repr__(self) -> str:
        return self._grid().text()

    def _repr_html_(self) -> str:
        return self._grid().html()

    def plot(self, ax: Any = None) -> Any:
        """Draw the contributions as a bar chart. This needs matplotlib.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default, a new figure.

        Returns
        -------
        ax : matplotlib.axes.Axes

        Raises
        ------
        ImportError
            If matplotlib is not installed.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.explain({"sky": "rain"}).plot().figure.savefig("why.png")
        """
        bars = [
            Bar(" = ".join(filter(None, (column, value.strip()))), share, not column)
            for column, value, share in self._lines()
        ]
        return draw_bars(ax, bars, self._title(), f"log-odds for {cell_text(self.label)}")


# Explains one row: its contributions, with the cells and the words that they came from.


def _unseen(model: CompiledModel, x: Floats, cells: dict[int, Any]) -> set[int]:
    unseen = {j for j in cells if model.estimates and model.estimates[j] is None}
    if model.tables.lookups is not None:
        encoder = model.tables.lookups.encoder
        unseen.update(encoder.sources[scored_levels(x[None], encoder)[0] == UNSEEN].tolist())
    return unseen


def _pair(model: CompiledModel, batch: Any, label: Any, against: Any) -> list[int]:
    """The classes' places. One that is not given is the likeliest that is left."""
    best, posterior = (score(model, batch, want, 1)[0] for want in (WANT_CLASS, WANT_LOG_PROBA))
    ranked = [int(best), *np.argsort(-posterior, kind="stable").tolist()]
    second = None if against is None else model.classes.index(against, "against")
    if label is None:
        first = next((k for k in ranked if k != second), ranked[0])
    else:
        first = model.classes.index(label, "label")
    return [first, next((k for k in ranked if k != first), first) if second is None else second]


def _value_text(cell: Any, is_unseen: bool) -> str:
    if cell is None:
        return "(missing)"
    return f"{cell_text(cell)} (unseen)" if is_unseen else cell_text(cell)


def explain(model: CompiledModel, row: Any, label: Any, against: Any) -> Explanation:
    X = model.format.as_batch(row)
    with model.format.locating(X):
        batch = model.encode(X)
        pair = _pair(model, batch, label, against)
    labels, prior = model.classes.labels, float(log_odds(model.log_prior[pair]))
    head = labels[pair[0]], labels[pair[1]] if len(labels) > 1 else None, prior, model.term_names()
    data, first = batch.values, slice(0, 1)
    if isinstance(data, Sparse) and model.tables.presence is None:
        columns, values, shares = contributions_of_entries(model, data, pair)
        names = map(model.format.schema.name, columns.tolist())
        return Explanation(
            *head,
            columns,
            shares,
            dict(zip(names, map(cell_text, values.tolist()), strict=True)),
            {},
        )
    shares = contributions(model, batch, pair, 1)[0, 1:]
    rows = dense_rows(data.by_rows(), first) if isinstance(data, Sparse) else data.rows(first)
    x = rows[0].astype(np.float64, copy=False)
    cells, words = model.given_values(X, x), {}
    unseen = _unseen(model, x, cells)
    for j in column_keys_of(batch.computed):
        text = batch.computed[j]
        if not isinstance(text, Messages):
            continue
        logs = word_scores(text.scorer, text.cells[0], pair)
        counts = shares.any() or all(np.isfinite(by_class).all() for _, by_class in logs.values())
        words[text.name] = {
            word: (times, float(log_odds(by_class)) if counts else 0.0)
            for word, (times, by_class) in logs.items()
        }
        if not logs:
            unseen.add(j)
    texts = {j: _value_text(cell, j in unseen) for j, cell in cells.items()}
    shown = {model.format.schema.name(j): text for j, text in texts.items()}
    for key in joint_keys_of(model.term_keys()):
        shown[model.format.schema.name_of_term(key)] = " & ".join(
            texts[j] for j in key.columns if not key.name
        )
    return Explanation(*head, shares.nonzero()[0], shares[shares != 0], shown, words)


def _item_scores(
    scorer: MessageScorer, ngram_type: int, items: Vocabulary, pair: list[int]
) -> Floats:
    """What each item adds to two classes, with NaN for one that training never saw."""
    (table, base), known = scorer.tables[ngram_type], scorer.vocabularies[ngram_type]
    logs = np.full((len(items), 2), np.nan)
    for by_class, number in zip(logs, known.find(items).tolist(), strict=True):
        if number >= 0:
            own, whole = slice(*table.starts[number : number + 2]), base.copy()
            seen = table.classes[own]
            whole[seen] = table.values[own] + np.where(np.isinf(base[seen]), 0, base[seen])
            by_class[:] = whole[pair]
    return logs


def _owners(ngram_type: int, tokens: list[str], items: list[str]) -> Iterator[list[int]]:
    """For each item in turn, the tokens that share it: a character counts once, a space not."""
    if ngram_type == 0:
        yield from ([i] for i in range(len(tokens)))
    elif ngram_type == 1:
        yield from ([j for j in (i - 1, i) if 0 <= j < len(tokens)] for i in range(len(items)))
    else:
        of_character, start = [i for i, token in enumerate(tokens) for _ in token], 0
        for item in items:
            yield of_character[start : start + len(item) - item.count(" ")]
            start += item[0] != " "


def word_scores(
    scorer: MessageScorer, message: Any, pair: list[int]
) -> dict[str, tuple[float, Array]]:
    """Each word that has a known item: how often it occurs, and what it adds to two classes.

    An offset for the message is spread evenly over its items, so the words add up to its scores.
    """
    own = tuple(Vocabulary() for _ in scorer.vocabularies)
    found, _ = encode([message], scorer.rule, own, True, check_message)
    tokens = [own[0][number] for number in found[0][1].tolist()]
    sums, known = np.zeros((len(own[0]), 2)), np.zeros(len(own[0]))
    for ngram_type, (_, numbers, amounts) in enumerate(found):
        logs = _item_scores(scorer, ngram_type, own[ngram_type], pair)[numbers]
        owners = _owners(
            ngram_type, tokens, [own[ngram_type][number] for number in numbers.tolist()]
        )
        counts = np.ones(len(numbers)) if amounts is None else amounts
        for by_class, count, sharers in zip(logs, counts, owners, strict=False):
            for word in () if np.isnan(by_class[0]) else found[0][1][sharers]:
                sums[word] += count / len(sharers) * by_class
                known[word] += count / len(sharers)
    if len(own) > 1 and known.any():
        sums /= math.sqrt(max(known.sum(), 1))
        sums += np.outer(known / known.sum(), scorer.offsets[pair])
    times = np.bincount(found[0][1], found[0][2], len(known))
    return {
        own[0][word]: (float(times[word]), sums[word]) for word in np.flatnonzero(known).tolist()
    }
