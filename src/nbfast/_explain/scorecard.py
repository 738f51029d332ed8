"""A scorecard: how it is made of a model's terms, and shown as text, HTML, a dict or a chart."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._model.scoring import CompiledModel
from .._model.state import State
from .._model.terms import Section
from .._support.display import (
    Bar,
    Grid,
    Printable,
    cell_text,
    distinct_texts,
    draw_bars,
    level_texts,
)
from .._support.typing import Scalar, sorted_keys
from ..core._limits import MAX_ENTRIES
from ..core._types import Floats
from .contributions import log_odds

_MOST_PRINTED = 200  # lines, so that a large card does not flood a terminal
_MOST_DRAWN = 40  # bars, so that a chart's labels stay legible
_MOST_CLASSES = 6  # with more, only the counts of `label` and `against` are printed
_MOST_RANKED = 1 << 30  # lines times classes with `top`, which bounds time and not memory


class Line(NamedTuple):
    """One line of a scorecard. For a pair, column, level, low and high are tuples of two."""

    column: Any
    level: Any
    low: Any
    high: Any
    counts: Floats
    points: float


def _texts(lines: Sequence[Line]) -> Iterator[tuple[str, str, Line]]:
    """Yield each line's column and level as they are printed, and the line itself."""
    columns = distinct_texts([line.column for line in lines])
    return zip(columns, level_texts([line.level for line in lines]), lines, strict=True)


class Scorecard(Printable):
    """The points that each level, bin, token and pair of bins gives. See ``model.scorecard()``.

    Points are weighted log-odds. Between two classes, `prior` plus the points of a row's lines is
    the row's log-odds of `label` against `against`.

    Attributes
    ----------
    label : str, bool, int or float
        The class for which positive points speak.
    against : str, bool, int, float or None
        None stands for all the other classes, if there are several.
    prior : float
        The log-odds before any column is seen.

    Examples
    --------
    >>> from nbfast import NaiveBayes
    >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
    >>> NaiveBayes().fit(rows, ["out", "out", "in"]).scorecard()
    out against in: prior +0.405
    column  level  in  out  points
    sky     rain    1    0  -0.981
    sky     sun     0    2  +0.811
    """

    def __init__(
        self,
        label: Scalar,
        against: Scalar | None,
        prior: float,
        classes: Sequence[Scalar],
        lines: Sequence[Line],
        notes: Sequence[str],
    ) -> None:
        self.label = label
        self.against = against
        self.prior = prior
        self._classes = classes
        self._lines = lines
        self._notes = notes

    def __len__(self) -> int:
        return len(self._lines)

    def to_dict(self) -> dict[str, list[Any]]:
        """Return all the lines, as lists that ``pandas.DataFrame`` takes.

        Returns
        -------
        columns : dict of lists
            "column" and "level", which is None for a missing value; "low" and "high", between which
            a bin has the values above the one and up to the other; ``"count_"`` and each label; and
            "points". For a pair of columns, the first four hold tuples of two.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.scorecard().to_dict()["level"]
        ['rain', 'sun']
        """
        lines = self._lines
        names = {name: [getattr(line, name) for line in lines] for name in Line._fields[:4]}
        counts = {
            f"count_{label}": [float(line.counts[k]) for line in lines]
            for k, label in enumerate(self._classes)
        }
        return names | counts | {"points": [line.points for line in lines]}

    def _title(self) -> str:
        """Return the heading, which names both sides and gives the prior."""
        against = "the others" if self.against is None else cell_text(self.against)
        return f"{cell_text(self.label)} against {against}: prior {self.prior:+.3f}"

    def _grid(self) -> Grid:
        """Return the first lines as a table of strings, for printing as text or as HTML."""
        shown = [
            k
            for k, label in enumerate(self._classes)
            if len(self._classes) <= _MOST_CLASSES or label in (self.label, self.against)
        ]
        header = ["column", "level", *distinct_texts([self._classes[k] for k in shown]), "points"]
        lines = [
            [
                column,
                level,
                # A whole count is printed in full, and any other to 7 digits.
                *(f"{line.counts[k]:.{7 if line.counts[k] % 1 else 16}g}" for k in shown),
                f"{line.points:+.3f}",
            ]
            for column, level, line in _texts(self._lines[:_MOST_PRINTED])
        ]
        notes = list(self._notes)
        if len(self) > _MOST_PRINTED:
            notes.append(
                f"{len(self) - _MOST_PRINTED:,} more lines are left out; use top or to_dict"
            )
        return Grid(
            "\n".join([self._title(), *(f"({note})" for note in notes)]), header, lines, words=2
        )

    def plot(self, column: Any = None, ax: Any = None) -> Any:
        """Draw the points as a bar chart, of at most the 40 strongest. This needs matplotlib.

        Parameters
        ----------
        column : str, int or tuple, optional
            One column or pair; by default, all.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default, a new figure.

        Returns
        -------
        ax : matplotlib.axes.Axes

        Raises
        ------
        ImportError
            If matplotlib is not installed.
        ValueError
            If the scorecard has no lines for the column.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.scorecard().plot().figure.savefig("points.png")
        """
        lines = [line for line in self._lines if column is None or line.column == column]
        if not lines:
            which = "" if column is None else f" for {column!r}"
            raise ValueError("; ".join([f"the scorecard has no lines{which}", *self._notes]))
        strongest = sorted(range(len(lines)), key=lambda i: -abs(lines[i].points))[:_MOST_DRAWN]
        bars = [
            Bar(f"{name} = {level}" if column is None else level, line.points)
            for name, level, line in _texts([lines[i] for i in sorted(strongest)])
        ]
        title = self._title() if column is None else cell_text(column)
        if len(bars) < len(lines):
            title += f" ({len(bars)} of {len(lines):,} lines)"
        return draw_bars(ax, bars, title, f"points for {cell_text(self.label)}")


def _points(section: Section, label: int, others: list[int], log_shares: Floats) -> Floats:
    """Return the weighted log-odds of `label` against `others`, for each level of a section.

    A section is some of a term's levels, with their counts and log-probabilities by class.
    The other classes are pooled by their shares of the prior, whose logs are `log_shares`.
    """
    if not section.weight:
        return np.zeros(len(section.levels))
    possible = np.isfinite(log_shares)
    pooled = np.logaddexp.reduce(
        section.logs[:, others][:, possible] + log_shares[possible], axis=1
    )
    return section.weight * log_odds(np.column_stack([section.logs[:, label], pooled]))


def scorecard(
    state: State, model: CompiledModel, label: int, against: int | None, top: int | None
) -> Scorecard:
    """Return the scorecard of the class at index `label` against the one at index `against`.

    If `against` is None, it stands for all the other classes. `top` keeps only that many of each
    term's strongest lines.
    """
    labels = model.classes.labels
    log_prior = model.log_prior
    n_lines = sum(term.n_scorecard_lines for term in state.terms.values())
    if n_lines * len(labels) > (MAX_ENTRIES if top is None else _MOST_RANKED):
        raise ValueError(
            f"a scorecard of {n_lines:,} lines and {len(labels):,} classes would need more counts "
            "than its limit of 2**27, or 2**30 with top; use explain on the rows that matter"
        )
    others = [k for k in range(len(labels)) if k != label] if against is None else [against]
    others = others or [label]  # the only class is compared with itself
    total = np.logaddexp.reduce(log_prior[others])
    # If all the others have a prior of 0, they get equal shares.
    log_shares = (
        log_prior[others] - total if total > -np.inf else np.full(len(others), -np.log(len(others)))
    )
    lines = []
    context = state.context()
    for key in sorted_keys(state.terms):
        column = state.schema.name_of_term(key)
        weight = state.weight_of(key)
        sections = (summand.sections(context, weight) for summand in state.summands(key, context))
        kept: list[Line] = []
        for section in chain(*sections):
            points = _points(section, label, others, log_shares)
            order = range(len(points)) if top is None else np.argsort(-abs(points), kind="stable")
            for i in order[:top]:
                low, high = section.bounds[i] if i < len(section.bounds) else (None, None)
                name = state.schema.name(section.columns[i]) if section.columns else column
                counts = section.counts[i].copy()
                kept.append(Line(name, section.levels[i], low, high, counts, float(points[i])))
            if top is not None:
                kept = sorted(kept, key=lambda line: -abs(line.points))[:top]
        lines += kept
    notes = {term.scorecard_note: None for term in state.terms.values() if term.scorecard_note}
    return Scorecard(
        label=labels[label],
        against=labels[others[0]] if len(others) == 1 and len(labels) > 1 else None,
        prior=float(log_odds(np.array([log_prior[label], total]))),
        classes=labels,
        lines=lines,
        notes=list(notes),
    )
