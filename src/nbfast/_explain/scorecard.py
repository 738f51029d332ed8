"""A scorecard: how it is made of a model's terms, and shown as text, HTML, a dict or a chart."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._model.scoring import CompiledModel
from .._model.state import State
from .._model.terms import Section
from .._support.display import Bar, Grid, cell_text, distinct_texts, draw_bars, level_texts
from .._support.typing import Scalar, sorted_keys
from ..core._limits import MAX_ENTRIES
from ..core._types import Floats
from .contributions import log_odds

_MOST_PRINTED, _MOST_DRAWN, _MOST_CLASSES = 200, 40, 6
_MOST_RANKED = 1 << 30


class Line(NamedTuple):
    """One line of a scorecard. For a pair, column, level, low and high are tuples of two."""

    column: Any
    level: Any
    low: Any
    high: Any
    counts: Floats
    points: float


def _texts(lines: Sequence[Line]) -> Iterator[tuple[str, str, Line]]:
    """Each line, after its column and its level as they are printed."""
    columns = distinct_texts([line.column for line in lines])
    return zip(columns, level_texts([line.level for line in lines]), lines, strict=True)


class Scorecard:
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
        self.label, self.against, self.prior = label, against, prior
        self._classes, self._lines, self._notes = classes, lines, notes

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
        against = "the others" if self.against is None else cell_text(self.against)
        return f"{cell_text(self.label)} against {against}: prior {self.prior:+.3f}"

    def _grid(self) -> Grid:
        few = len(self._classes) <= _MOST_CLASSES
        shown = [k for k, x in enumerate(self._classes) if few or x in (self.label, self.against)]
        header = ["column", "level", *distinct_texts([self._classes[k] for k in shown]), "points"]
        lines = [
            [
                column,
                level,
                *(f"{line.counts[k]:.{7 if line.counts[k] % 1 else 16}g}" for k in shown),
                f"{line.points:+.3f}",
            ]
            for column, level, line in _texts(self._lines[:_MOST_PRINTED])
        ]
        rest = len(self) - _MOST_PRINTED
        notes = list(self._notes)
        if rest > 0:
            notes.append(f"{rest:,} more lines are left out; use top or to_dict")
        return Grid("\n".join([self._title(), *(f"({note})" for note in notes)]), header, lines, 2)

    def __repr__(self) -> str:
        return self._grid().text()

    def _repr_html_(self) -> str:
        return self._grid().html()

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
        bars = []
        for name, level, line in _texts([lines[i] for i in sorted(strongest)]):
            bars.append(Bar(f"{name} = {level}" if column is None else level, line.points))
        title = self._title() if column is None else cell_text(column)
        if len(bars) < len(lines):
            title += f" ({len(bars)} of {len(lines):,} lines)"
        return draw_bars(ax, bars, title, f"points for {cell_text(self.label)}")


def _sections(state: State) -> Iterator[tuple[Any, Iterable[Section]]]:
    """Each term's name and its sections, among which `top` chooses."""
    context = state.context()
    for key in sorted_keys(state.terms):
        weight, summands = state.weight_of(key), state.summands(key, context)
        sections = (summand.sections(context, weight) for summand in summands)
        yield state.schema.name_of_term(key), chain(*sections)


def _points(section: Section, label: int, others: list[int], log_shares: Floats) -> Floats:
    """Each level's weighted log-odds of `label` against `others`, pooled by their priors."""
    if not section.weight:
        return np.zeros(len(section.levels))
    held = np.isfinite(log_shares)
    pooled = np.logaddexp.reduce(section.logs[:, others][:, held] + log_shares[held], axis=1)
    return section.weight * log_odds(np.column_stack([section.logs[:, label], pooled]))


def scorecard(
    state: State, model: CompiledModel, label: int, against: int | None, top: int | None
) -> Scorecard:
    labels, log_prior = model.classes.labels, model.log_prior
    n_lines = sum(term.n_scorecard_lines for term in state.terms.values())
    if n_lines * len(labels) > (MAX_ENTRIES if top is None else _MOST_RANKED):
        raise ValueError(
            f"a scorecard of {n_lines:,} lines and {len(labels):,} classes would need more counts "
            "than its limit of 2**27, or 2**30 with top; use explain on the rows that matter"
        )
    others = [k for k in range(len(labels)) if k != label] if against is None else [against]
    others = others or [label]
    total = np.logaddexp.reduce(log_prior[others])
    log_shares = (
        log_prior[others] - total if total > -np.inf else np.full(len(others), -np.log(len(others)))
    )
    lines = []
    for column, sections in _sections(state):
        kept: list[Line] = []
        for section in sections:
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
        labels[label],
        labels[others[0]] if len(others) == 1 and len(labels) > 1 else None,
        float(log_odds(np.array([log_prior[label], total]))),
        labels,
        lines,
        list(notes),
    )
