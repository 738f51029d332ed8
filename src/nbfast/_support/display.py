"""Tables and bar charts as text, HTML and plots. Users' strings stay text in all of them."""

import math
import sys
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core._types import Floats
from .lazy import lazy
from .typing import Scalar

MAX_LINES = 40  # a `LevelTable` prints no more levels than this
_LITERAL = {"parse_math": False, "usetex": False}  # matplotlib must not parse a label as TeX


def _printable(text: str) -> str:
    """Return a text with each character that cannot be printed as its escape sequence."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def cell_text(value: Any, width: int = 40) -> str:
    """Return a value as one line of text, which loses its middle if it is longer than `width`."""
    if type(value) is tuple and len(value) == 2:  # of a pair of columns
        return " & ".join(cell_text(part, width) for part in value)
    text = number_text(value) if isinstance(value, float) else str(value)
    if len(text) <= width and len(whole := _printable(text)) <= width:
        return whole
    head, tail = (width - 2) // 2, (width - 3) // 2
    return f"{_printable(text[:head])[:head]}...{_printable(text[-tail:])[-tail:]}"


def distinct_texts(values: Sequence[Any], width: int = 40) -> list[str]:
    """Return the `cell_text` of each value, but uncut where two values would look alike."""
    texts = [cell_text(value, width) for value in values]
    values_by_text = defaultdict(set)
    for text, value in zip(texts, values, strict=True):
        values_by_text[text].add(value)
    return [
        text if len(values_by_text[text]) == 1 else cell_text(value, sys.maxsize)
        for text, value in zip(texts, values, strict=True)
    ]


def level_texts(levels: Sequence[Any]) -> list[str]:
    """Return a text for each level, wide enough for any interval. None is a missing value."""
    return distinct_texts(["(missing)" if level is None else level for level in levels], 60)


def _width(text: str) -> int:
    """Return the width of a text in a terminal's columns.

    East Asian characters take two, and combining marks none.
    """
    if text.isascii():
        return len(text)
    import unicodedata

    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.category(c) in ("Mn", "Me") for c in text)


def shortened(text: str, width: int) -> str:
    """Return a text cut to a width. It loses its middle, since names often differ at the end."""
    kept = len(text) // 2
    short = text
    while _width(short) > width:
        kept -= 1
        short = f"{text[:kept]}...{text[-kept:]}"
    return short


class Grid(NamedTuple):
    """A table of strings, ready to print."""

    title: str
    header: Sequence[str]
    lines: Sequence[Sequence[str]]
    words: int  # this many columns hold words and are aligned left; the rest hold numbers

    def text(self) -> str:
        """Return the title and the table as lines of text, with the columns aligned."""
        lines = [self.header, *self.lines]
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
        padded = (
            "  ".join(
                (cell.ljust if i < self.words else cell.rjust)(width + len(cell) - _width(cell))
                for i, (cell, width) in enumerate(zip(line, widths, strict=True))
            ).rstrip()
            for line in lines
        )
        return "\n".join([self.title, *padded])

    def html(self) -> str:
        """Return the title and the table as HTML, with every string escaped."""
        from html import escape

        def safe(text: str) -> str:
            return escape(text).replace("$", "<span>$</span>")  # or a notebook typesets it

        def row(tag: str, line: Sequence[str]) -> str:
            cells = (
                f'<{tag} style="text-align:{"left" if i < self.words else "right"};'
                f'white-space:pre;padding:0.2em 0.7em">{safe(cell)}</{tag}>'
                for i, cell in enumerate(line)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(row("td", line) for line in self.lines)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{safe(self.title)}</p><table>'
            f"<thead>{row('th', self.header)}</thead><tbody>{body}</tbody></table></div>"
        )


class Printable(ABC):
    """A result that prints as a table, in a terminal and in a notebook."""

    @abstractmethod
    def _grid(self) -> Grid: ...

    def __repr__(self) -> str:
        return self._grid().text()

    def _repr_html_(self) -> str:
        return self._grid().html()


def number_text(number: float) -> str:
    """Return the shortest text that reads back as the same number."""
    return repr(float(number)).removesuffix(".0")


def _cut_text(cut: float, values: Floats) -> str:
    """Return a cut, rounded to six digits or more so that it still parts the `values` alike."""
    n_below = int(values.searchsorted(cut, "right"))
    if 0 < n_below < len(values):
        whole_digits = len(f"{abs(cut):.0f}") if abs(cut) < 1e16 else 0
        for digits in range(max(6, whole_digits), 17):
            if values[n_below - 1] < (rounded := float(f"{cut:.{digits}g}")) < values[n_below]:
                return number_text(rounded)
    return number_text(cut)


def interval_names(cuts: Floats, values: Floats) -> list[str]:
    """Return the names of the bins between some cuts.

    The cuts are written exactly, unless all the column's sorted `values` are given.
    """
    names = [_cut_text(cut, values) for cut in cuts.tolist()]
    if len(set(names)) < len(names):
        names = list(map(number_text, cuts))
    return intervals_between(names)


def intervals_between(names: Sequence[str]) -> list[str]:
    """Return the names of the bins, such as "(1, 2]", given the texts of the cuts."""
    closed = [f"({low}, {high}]" for low, high in zip(["-inf", *names], names, strict=False)]
    return [*closed, f"({names[-1] if names else '-inf'}, inf)"]


def bounds_of(cuts: Sequence[float]) -> list[tuple[float, float]]:
    """Return the two ends of each bin."""
    return list(zip([-np.inf, *cuts], [*cuts, np.inf], strict=True))


class LevelTable(Printable):
    """One column's estimates, by level and class. Get one from ``model.table(column)``.

    It prints as a table, and ``table[level][label]`` is one entry.

    Attributes
    ----------
    levels : list
        The column's values, bins or tokens.
    classes : list
        The labels, sorted.
    values : ndarray of shape (n_levels, n_classes)

    Examples
    --------
    >>> from nbfast import NaiveBayes
    >>> table = NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"]).table(0)
    >>> table.levels, round(table["sun"]["out"], 2)
    (['rain', 'sun'], 0.75)
    """

    def __init__(
        self, title: str, levels: Sequence[Any], classes: Sequence[Scalar], values: Floats
    ) -> None:
        self._title = title
        self.levels = list(levels)
        self.classes = list(classes)
        self.values = values

    @lazy
    def _lines(self) -> dict[Any, int]:
        """The row of `values` for each level."""
        return {level: line for line, level in enumerate(self.levels)}

    def __getitem__(self, level: Any) -> dict[Scalar, float]:
        return dict(zip(self.classes, self.values[self._lines[level]].tolist(), strict=True))

    def __contains__(self, level: Any) -> bool:
        return level in self._lines

    def __iter__(self) -> Iterator[Any]:
        return iter(self.levels)

    def __len__(self) -> int:
        return len(self.levels)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype)

    def _grid(self) -> Grid:
        lines = [
            [level, *(f"{value:.4g}" for value in values)]
            for level, values in zip(
                level_texts(self.levels[:MAX_LINES]), self.values, strict=False
            )
        ]
        if len(self.levels) > MAX_LINES:
            lines.append([f"({len(self.levels) - MAX_LINES} more)", *[""] * len(self.classes)])
        return Grid(self._title, ["", *distinct_texts(self.classes)], lines, 1)


class Bar(NamedTuple):
    """One bar of a chart of log-odds. A `minor` bar is a part of the one above, and is paler."""

    name: str
    log_odds: float
    minor: bool = False


def _short_name(name: str) -> str:
    """Return a bar's name for the axis. A long one has its value on a line below its column."""
    if _width(name) <= 50:
        return name
    return "\n= ".join(shortened(part, 76) for part in name.split(" = ", 1))


def _axis_names(bars: Sequence[Bar]) -> list[str]:
    """Return the bars' short names. Those that would look alike are wrapped whole instead."""
    import textwrap

    short = {bar.name: _short_name(bar.name) for bar in bars}
    uses = Counter(short.values())
    return [
        short[bar.name] if uses[short[bar.name]] == 1 else textwrap.fill(bar.name, 76)
        for bar in bars
    ]


def draw_bars(ax: Any, bars: Sequence[Bar], title: str, axis: str) -> Any:
    """Draw a bar chart on the axes `ax`, or on a new figure if that is None; return the axes.

    An infinite bar is a little longer than the rest.
    """
    import textwrap

    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("plot needs matplotlib; run: pip install matplotlib") from error
        _, ax = pyplot.subplots(figsize=(9, 1.3 + 0.3 * len(bars)), layout="constrained")
    lengths = [abs(bar.log_odds) for bar in bars if math.isfinite(bar.log_odds)]
    limit = 1.2 * (max(lengths, default=0) or 1)
    drawn = ax.barh(
        range(len(bars)),
        [max(-limit, min(bar.log_odds, limit)) for bar in bars],
        # Blue for and vermilion against, followed by the opacity.
        color=[
            ("#0072b2" if bar.log_odds >= 0 else "#d55e00") + ("70" if bar.minor else "ff")
            for bar in bars
        ],
    )
    ax.bar_label(drawn, [f"{bar.log_odds:+.2f}" for bar in bars], padding=3)
    ax.set_yticks(range(len(bars)), _axis_names(bars), **_LITERAL)
    for name in ax.get_yticklabels():
        if "\n" in name.get_text():
            name.set(fontsize="x-small", linespacing=1)
    ax.set_ylim(len(bars) - 0.4, -0.6)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.18)
    ax.set_title(textwrap.fill(title, 44), **_LITERAL)
    ax.set_xlabel(textwrap.fill(axis, 44), **_LITERAL)
    return ax
