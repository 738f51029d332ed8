"""An explanation, and its three looks: text, HTML and a bar chart."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from .._support.display import Grid, cell_text
from .._support.typing import PACKAGE, Scalar

_SHOWN = 20


class Explanation:
    """Why a row got its label. Get one from ``model.explain(row)``.

    ``prior + sum(contributions.values())`` is the log-odds of `label` against `against`.

    Attributes
    ----------
    label : str, bool, int or float
        The most probable label.
    against : str, bool, int, float or None
        The runner-up; None if the model has one class.
    prior : float
        The log-odds before any column is seen.
    contributions : dict
        Each column's share of the log-odds, the largest in size first. A pair of columns has a
        share of its own, under the tuple of their names.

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

    __module__ = PACKAGE

    def __init__(
        self,
        label: Scalar,
        against: Scalar | None,
        prior: float,
        contributions: Mapping[Scalar, float],
        values: Mapping[Scalar, str],
        tokens: Mapping[Scalar, Sequence[tuple[str, float]]],
    ) -> None:
        self.label, self.against, self.prior = label, against, prior
        self.contributions = dict(sorted(contributions.items(), key=lambda item: -abs(item[1])))
        self._values, self._tokens = values, tokens

    def _title(self) -> str:
        if self.against is None:
            return f"{cell_text(self.label)}: the only class"
        odds = self.prior + sum(self.contributions.values())
        return f"{cell_text(self.label)} against {cell_text(self.against)}: log-odds {odds:+.3f}"

    def _lines(self) -> list[tuple[str, str, float]]:
        """A text column's heaviest tokens follow it, with no column name."""
        shares = list(self.contributions.items())
        lines = []
        for column, share in shares[:_SHOWN]:
            lines.append((cell_text(column), self._values.get(column, "0"), share))
            lines += [("", f"  {token}", part) for token, part in self._tokens.get(column, ())]
        if rest := shares[_SHOWN:]:
            lines.append((f"({len(rest)} more)", "", sum(share for _, share in rest)))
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
        """
        lines = self._lines()
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError("plot needs matplotlib; run: pip install matplotlib") from error
            _, ax = pyplot.subplots(figsize=(8, 1.3 + 0.3 * len(lines)), layout="constrained")
        shares = [share for _, _, share in lines]
        longest = max((abs(share) for share in shares if math.isfinite(share)), default=0) or 1
        bars = ax.barh(
            range(len(lines)),
            [max(-1.2 * longest, min(share, 1.2 * longest)) for share in shares],
            color=[
                ("#0072b2" if share >= 0 else "#d55e00") + ("ff" if column else "70")
                for column, _, share in lines
            ],
        )
        ax.bar_label(bars, [f"{share:+.2f}" for share in shares], padding=3)
        names = [" = ".join(filter(None, (column, value.strip()))) for column, value, _ in lines]
        literal = {"parse_math": False, "usetex": False}
        ax.set_yticks(range(len(lines)), names, **literal)
        ax.set_ylim(len(lines) - 0.4, -0.6)
        ax.axvline(0, color="black", linewidth=0.8)
        ax.use_sticky_edges = False
        ax.margins(x=0.18)
        ax.set_title(self._title(), **literal)
        ax.set_xlabel(f"log-odds for {cell_text(self.label)}", **literal)
        return ax
