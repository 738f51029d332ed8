"""An explanation, and its three looks: text, HTML and a bar chart."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from .._support.bars import Bar, draw_bars
from .._support.display import Grid, cell_text, distinct_texts
from .._support.lazy import lazy
from .._support.typing import Scalar
from ..core._types import Array, Floats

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
