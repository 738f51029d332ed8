"""The explanation of one row: how it is made, and shown as text, HTML or a bar chart."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from .._input.columns import check_message
from .._input.matrices import by_rows, dense_rows
from .._input.rows import Encoded
from .._kernels.text.messages import MessageScorer, Vocabulary, encode
from .._model.scoring import CompiledModel, score, scored_levels
from .._support.display import Bar, Grid, Printable, cell_text, distinct_texts, draw_bars
from .._support.lazy import lazy
from .._support.typing import Scalar
from ..core._kernels.common import UNSEEN, WANT_CLASS, WANT_LOG_PROBA
from ..core._sparse import Sparse
from ..core._types import Array, Floats
from .contributions import contributions, contributions_of_entries, log_odds

_SHOWN = 20
"""The most terms that are printed or drawn."""
_WORDS_SHOWN = 8
"""The most words that are printed or drawn for a text column."""


def _largest_first(shares: Mapping[Any, float]) -> dict[Any, float]:
    return dict(sorted(shares.items(), key=lambda item: -abs(item[1])))


class Explanation(Printable):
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
        """Keep the `shares` of the `terms` at the ascending indices `places`. The others have 0.

        `values` has the text of each term's value. For each text column, `words` has how often each
        word occurs, and its share.
        """
        self.label = label
        self.against = against
        self.prior = prior
        self._terms = terms
        self._places, self._shares = places[shares != 0], shares[shares != 0]
        self.tokens = {
            column: _largest_first({word: share for word, (_, share) in column_words.items()})
            for column, column_words in words.items()
        }
        self._values = values
        self._words = words

    @lazy
    def contributions(self) -> dict[Any, float]:
        """Each term's share. It is made on first use, as a model may have millions of columns."""
        return dict(self._ranked(len(self._terms)))

    def _ranked(self, count: int) -> list[tuple[Any, float]]:
        """Return up to `count` terms with their shares, the largest in size first."""
        order = np.argsort(-abs(self._shares), kind="stable")[:count]
        ranked = dict(zip(self._places[order].tolist(), self._shares[order].tolist(), strict=True))
        without_share = (i for i in range(len(self._terms)) if i not in ranked)
        ranked |= dict.fromkeys(islice(without_share, count - len(ranked)), 0.0)
        return [(self._terms[i], share) for i, share in ranked.items()]

    def _title(self) -> str:
        if self.against is None:
            return f"{cell_text(self.label)}: the only class"
        total = self.prior + float(self._shares.sum())
        return f"{cell_text(self.label)} against {cell_text(self.against)}: log-odds {total:+.3f}"

    def _lines(self) -> list[tuple[str, str, float]]:
        """Return the lines to show, each a term's name, its value and its share.

        A text column is followed by its heaviest words, on lines with no name.
        """
        lines = []
        shares = self._ranked(_SHOWN)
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


def _unseen_columns(model: CompiledModel, encoded: Floats, cells: dict[int, Any]) -> set[int]:
    """Return the columns in which one encoded row has a level that training never saw.

    In a column that has no estimate, any value is unseen.
    """
    unseen = {j for j in cells if model.estimates and model.estimates[j] is None}
    if model.tables.lookups is not None:
        encoder = model.tables.lookups.encoder
        unseen.update(encoder.sources[scored_levels(encoded[None], encoder)[0] == UNSEEN].tolist())
    return unseen


def _class_pair(model: CompiledModel, batch: Encoded, label: Any, against: Any) -> list[int]:
    """Return the indices of `label` and `against`. For None, take the likeliest class left."""
    best, posterior = (score(model, batch, want, 1)[0] for want in (WANT_CLASS, WANT_LOG_PROBA))
    ranked = [int(best), *np.argsort(-posterior, kind="stable").tolist()]
    second = None if against is None else model.classes.index(against, "against")
    if label is None:
        first = next((k for k in ranked if k != second), ranked[0])
    else:
        first = model.classes.index(label, "label")
    if second is None:
        second = next((k for k in ranked if k != first), first)
    return [first, second]


def _value_text(cell: Any, is_unseen: bool) -> str:
    if cell is None:
        return "(missing)"
    return f"{cell_text(cell)} (unseen)" if is_unseen else cell_text(cell)


def explain(model: CompiledModel, row: Any, label: Any, against: Any) -> Explanation:
    """Return one row's contributions, with the values and the words that they came from."""
    X = model.format.as_batch(row)
    with model.format.locating(X):
        batch = model.encode(X)
        pair = _class_pair(model, batch, label, against)
    labels = model.classes.labels
    common = (
        labels[pair[0]],
        labels[pair[1]] if len(labels) > 1 else None,
        float(log_odds(model.log_prior[pair])),
        model.term_names(),
    )
    data = batch.values
    if isinstance(data, Sparse) and model.tables.presence is None:
        # A zero adds nothing, so the row need not be made dense.
        columns, values, shares = contributions_of_entries(model, data, pair)
        shown = {
            model.format.schema.name(j): cell_text(value)
            for j, value in zip(columns.tolist(), values.tolist(), strict=True)
        }
        return Explanation(*common, columns, shares, shown, {})

    shares = contributions(model, batch, pair, 1)[0, 1:]
    first = slice(0, 1)
    rows = dense_rows(by_rows(data), first) if isinstance(data, Sparse) else data.rows(first)
    encoded = rows[0].astype(np.float64, copy=False)
    cells = model.given_values(X, encoded)
    unseen = _unseen_columns(model, encoded, cells)
    words = {}
    for j, text in batch.texts.items():
        logs = word_scores(text.scorer, text.cells[0], pair)
        # If both classes are impossible, every share was cleared, and so must the words' be.
        had_a_say = shares.any() or all(
            np.isfinite(by_class).all() for _, by_class in logs.values()
        )
        words[text.name] = {
            word: (times, float(log_odds(by_class)) if had_a_say else 0.0)
            for word, (times, by_class) in logs.items()
        }
        if not logs:
            unseen.add(j)

    texts = {j: _value_text(cell, j in unseen) for j, cell in cells.items()}
    shown = {model.format.schema.name(j): text for j, text in texts.items()}
    for key in model.joint_keys:
        # A pair shows its columns' values. A term with a name, such as the ferns, shows none.
        shown[model.format.schema.name_of_term(key)] = (
            "" if key.name else " & ".join(texts[j] for j in key.columns)
        )
    return Explanation(*common, np.arange(len(shares)), shares, shown, words)


def _item_scores(
    scorer: MessageScorer, ngram_type: int, items: Vocabulary, pair: list[int]
) -> Floats:
    """Return what each item adds to two classes, with NaN for one that training never saw."""
    table, base = scorer.tables[ngram_type]
    logs = np.full((len(items), 2), np.nan)
    for i, number in enumerate(scorer.vocabularies[ngram_type].find(items).tolist()):
        if number >= 0:
            # A class that never had the item gets `base`. The table has what the others add to
            # that, or their whole score where the base is infinite.
            entries = slice(*table.starts[number : number + 2])
            seen = table.classes[entries]
            scores = base.copy()
            scores[seen] = table.values[entries] + np.where(np.isinf(base[seen]), 0, base[seen])
            logs[i] = scores[pair]
    return logs


def _source_tokens(ngram_type: int, tokens: list[str], items: list[str]) -> Iterator[list[int]]:
    """Yield, for each item of a message in turn, the indices of the tokens that it came from.

    An n-gram of characters lists a token once for each character from it, and nothing for a space.
    """
    if ngram_type == 0:  # words
        yield from ([i] for i in range(len(tokens)))
    elif ngram_type == 1:  # pairs of words, in which an end of the message stands for one
        yield from ([j for j in (i - 1, i) if 0 <= j < len(tokens)] for i in range(len(items)))
    else:
        token_of_character = [i for i, token in enumerate(tokens) for _ in token]
        start = 0
        for item in items:
            yield token_of_character[start : start + len(item) - item.count(" ")]
            start += item[0] != " "


def word_scores(
    scorer: MessageScorer, message: Any, pair: list[int]
) -> dict[str, tuple[float, Array]]:
    """Return how often each word of a message occurs, and what it adds to two classes.

    A word is left out if training saw none of its items. The message's offset is spread evenly over
    its items, so the words add up to its scores.
    """
    vocabularies = tuple(Vocabulary() for _ in scorer.vocabularies)  # of this message alone
    found, _ = encode([message], scorer.rule, vocabularies, True, check_message)
    words = vocabularies[0]
    _, word_numbers, word_amounts = found[0]
    tokens = [words[number] for number in word_numbers.tolist()]
    sums = np.zeros((len(words), 2))
    n_known = np.zeros(len(words))  # each word's part of the items that training saw
    for ngram_type, (_, numbers, amounts) in enumerate(found):
        items = vocabularies[ngram_type]
        logs = _item_scores(scorer, ngram_type, items, pair)[numbers]
        sources = _source_tokens(ngram_type, tokens, [items[number] for number in numbers.tolist()])
        counts = np.ones(len(numbers)) if amounts is None else amounts
        for by_class, count, source in zip(logs, counts, sources, strict=False):
            if not np.isnan(by_class[0]):
                for word in word_numbers[source]:
                    sums[word] += count / len(source) * by_class
                    n_known[word] += count / len(source)
    if len(vocabularies) > 1 and n_known.any():
        # With n-grams, a message's score is divided by the root of its number of known items.
        sums /= math.sqrt(max(n_known.sum(), 1))
        sums += np.outer(n_known / n_known.sum(), scorer.offsets[pair])
    times = np.bincount(word_numbers, word_amounts, len(words))
    return {
        words[word]: (float(times[word]), sums[word]) for word in np.flatnonzero(n_known).tolist()
    }
