"""The explanation of one row: how it is made, and shown as text, HTML or a bar chart."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from .._input.matrices import Matrix, by_rows, dense_rows
from .._input.rows import Encoded, Messages
from .._kernels.model import RowScorer
from .._kernels.text.messages import word_scores
from .._model.scoring import CompiledModel, score, scored_levels
from .._support.display import Bar, Grid, Printable, cell_text, distinct_texts, draw_bars
from .._support.lazy import lazy
from .._support.typing import Scalar, column_keys_of
from ..core._kernels.common import UNSEEN, WANT_CLASS, WANT_JOINT, WANT_LOG_PROBA
from ..core._sparse import Sparse
from ..core._types import Array, Floats
from .contributions import ClassPair, Splitter, contributions_of_entries, odds_of

_SHOWN = 20
"""The most terms that are printed or drawn."""
_WORDS_SHOWN = 8
"""The most words that are printed or drawn for a text column."""


def _largest_first(shares: Mapping[Any, float]) -> dict[Any, float]:
    return dict(sorted(shares.items(), key=lambda item: -abs(item[1])))


class Explanation(Printable):
    """Why a row got its label. Get one from ``explain(row)``, of a model or a scorer.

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
        labels: tuple[Scalar, Scalar | None],
        prior: float,
        terms: Sequence[Any],
        places: Array | None,
        shares: Floats,
        describe: Callable[[], Mapping[Scalar, str]],
        words: Mapping[Scalar, Mapping[str, tuple[float, float]]],
    ) -> None:
        """Keep the `shares` of all the `terms`, or of those at the ascending indices `places`.

        `describe` gives the text of each term's value. For each text column, `words` has how often
        each word occurs, and its share.
        """
        self.label, self.against = labels
        self.prior = prior
        self._terms = terms
        self._places = places
        self._shares = shares
        self._describe = describe
        self._words = words
        self.tokens = {
            column: _largest_first({word: share for word, (_, share) in column_words.items()})
            for column, column_words in words.items()
        }

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the texts of the values, and not the model that describes them."""
        return vars(self) | {"_describe": partial(dict, self._describe())}

    @lazy
    def contributions(self) -> dict[Any, float]:
        """Each term's share. It is made on first use, as a model may have millions of columns."""
        return self._ranked(len(self._terms))

    def _ranked(self, count: int) -> dict[Any, float]:
        """Return up to `count` terms with their shares, the largest in size first."""
        order = (-abs(self._shares)).argsort(kind="stable")[:count]
        shares = self._shares[order].tolist()
        if self._places is None:
            return dict(zip(map(self._terms.__getitem__, order.tolist()), shares, strict=True))
        places = self._places[order].tolist()
        ranked = {i: share for i, share in zip(places, shares, strict=True) if share}
        without_share = (i for i in range(len(self._terms)) if i not in ranked)
        ranked |= dict.fromkeys(islice(without_share, count - len(ranked)), 0.0)
        return {self._terms[i]: share for i, share in ranked.items()}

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
        values = self._describe()
        for name, (column, share) in zip(distinct_texts(list(shares)), shares.items(), strict=True):
            lines.append((name, values.get(column, "0"), share))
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


def explain(scorer: RowScorer, row: Any, label: Any, against: Any) -> Explanation:
    """Return one row's contributions, with the values and the words that they came from."""
    model: CompiledModel = scorer._compiled
    batch, cells, best, posterior, joint = _decide(scorer, row)
    pair = _class_pair(model, best, posterior, label, against)
    # The terms have no say if both classes are impossible, or both are certain.
    has_say = math.isfinite(joint[pair[0]]) or joint[pair[0]] != joint[pair[1]]
    labels = model.classes.labels
    chosen = labels[pair[0]], labels[pair[1]] if len(labels) > 1 else None
    prior = odds_of(model.log_prior.item(pair[0]), model.log_prior.item(pair[1]))

    data = batch.values
    if isinstance(data, Sparse) and model.tables.presence is None:
        # A zero adds nothing, so the row need not be made dense.
        columns, values, shares = contributions_of_entries(model, data, pair)
        shares = shares if has_say else np.zeros(len(shares))
        describe = partial(_describe_numbers, model, columns, values)
        return Explanation(chosen, prior, model.term_names, columns, shares, describe, {})

    first = slice(0, 1)
    values = dense_rows(by_rows(data), first) if isinstance(data, Sparse) else data.rows(first)
    shares = np.zeros((1, len(model.term_names) + 1))
    if has_say:
        Splitter(model, pair).split(batch, first, values, shares)
    words = {}
    for name, text_scorer, (message,) in batch.texts.values():
        found = word_scores(text_scorer, message, pair)
        words[name] = found if has_say else {word: (found[word][0], 0.0) for word in found}
    describe = partial(_describe, model, values.astype(np.float64), cells, words)
    return Explanation(chosen, prior, model.term_names, None, shares[0, 1:], describe, words)


def _decide(scorer: RowScorer, row: Any) -> tuple[Any, ...]:
    """Return what `RowScorer._decide` does, but with a batch, and for any row."""
    model: CompiledModel = scorer._compiled
    row_format = model.format
    if decided := scorer._decide(row):
        values, cells, *scores = decided
        clear = row_format.missing_rule.clear_cells
        texts = {
            j: Messages(row_format.schema.name(j), reader, clear([cells.get(j)]))
            for j, reader in model.text_scorers.items()
        }
        return Encoded(Matrix(values), texts), cells, *scores
    if row_format.strict:
        row_format.keys.check(row, strict=True)
    X = row_format.as_batch(row)
    with row_format.locating(X):
        batch = model.encode(X)
        wanted = WANT_CLASS, WANT_LOG_PROBA, WANT_JOINT
        best, posterior, joint = (score(model, batch, want, 1)[0].tolist() for want in wanted)
    cells = {}
    if model.estimates is not None:
        table, indices = row_format.match(X, model.owner)
        indices = dict(enumerate(range(table.n_columns))) if indices is None else indices
        cells = {j: table.cells(indices[j])[0] for j in model.term_keys if j in indices}
    return batch, cells, best, posterior, joint


def _class_pair(
    model: CompiledModel, best: int, posterior: list[float], label: Any, against: Any
) -> ClassPair:
    """Return the indices of `label` and `against`. For None, take the likeliest class left."""
    ranked = [best, *sorted(range(len(posterior)), key=posterior.__getitem__, reverse=True)[:2]]
    second = None if against is None else model.classes.index(against, "against")
    if label is None:
        first = next((k for k in ranked if k != second), best)
    else:
        first = model.classes.index(label, "label")
    if second is None:
        second = next((k for k in ranked if k != first), first)
    return first, second


def _describe_numbers(model: CompiledModel, columns: Array, values: Floats) -> dict[Scalar, str]:
    """Return the text of each of a row's values, by the name of its column."""
    names = map(model.format.schema.name, columns.tolist())
    return dict(zip(names, map(cell_text, values.tolist()), strict=True))


def _describe(
    model: CompiledModel, encoded: Floats, cells: dict[int, Any], words: Mapping[Scalar, Any]
) -> dict[Scalar, str]:
    """Return the text of each term's value, given a row as it was encoded and as it came."""
    schema = model.format.schema
    unseen = set()
    if model.tables.lookups is not None:
        encoder = model.tables.lookups.encoder
        unseen.update(encoder.sources[scored_levels(encoded, encoder)[0] == UNSEEN].tolist())
    if model.estimates is None:
        given = {j: encoded.item(j) for j in np.flatnonzero(encoded).tolist()}
    else:
        clear = model.format.missing_rule.clear_cell
        given = {j: clear(cells.get(j)) for j in column_keys_of(model.term_keys)}
        # Any value is unseen in a column without an estimate, and so is text without a known word.
        unseen.update(j for j in given if not (model.estimates[j] and words.get(schema.name(j), 1)))

    texts = {j: _value_text(cell, j in unseen) for j, cell in given.items()}
    shown = {schema.name(j): text for j, text in texts.items()}
    for key in model.joint_keys:
        # A pair shows its columns' values. A term with a name, such as the ferns, shows none.
        shown[schema.name_of_term(key)] = (
            "" if key.name else " & ".join(map(texts.__getitem__, key.columns))
        )
    return shown


def _value_text(cell: Any, is_unseen: bool) -> str:
    if cell is None:
        return "(missing)"
    return f"{cell_text(cell)} (unseen)" if is_unseen else cell_text(cell)
