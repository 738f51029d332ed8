"""Small tables as text and as HTML. Users' strings stay text in both."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .typing import Floats, Scalar

MAX_LINES = 40


def cell_text(value: Any, width: int = 40) -> str:
    """On one line, and no longer than `width`."""
    if type(value) is tuple and len(value) == 2:  # of a pair of columns
        return " & ".join(cell_text(part, width) for part in value)
    text = f"{value:.12g}" if isinstance(value, float) else str(value)
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: width + 1])
    return text if len(text) <= width else text[: width - 3] + "..."


def _width(text: str) -> int:
    """In a terminal's columns: East Asian characters take two, and combining marks none."""
    if text.isascii():
        return len(text)
    import unicodedata

    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.category(c) in ("Mn", "Me") for c in text)


def shortened(text: str, width: int) -> str:
    """Without its middle, if it is too wide, since a name's end often tells it from the next."""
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
    words: int  # this many columns hold words, and the rest numbers

    def text(self) -> str:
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


def interval_names(cuts: Floats) -> list[str]:
    """Names of the bins, with as few digits as tell the cut points apart."""
    for digits in range(6, 18):
        names = [f"{cut:.{digits}g}" for cut in cuts]
        if len(set(names)) == len(names):
            break
    closed = [f"({low}, {high}]" for low, high in zip(["-inf", *names], names, strict=False)]
    return [*closed, f"({names[-1] if names else '-inf'}, inf)"]


class LevelTable:
    """One column's estimates: `values` is `levels` by `classes`, and table[level][label] one."""

    def __init__(
        self, title: str, levels: Sequence[Any], classes: Sequence[Scalar], values: Floats
    ) -> None:
        self._title = title
        self.levels, self.classes, self.values = list(levels), list(classes), values

    def __getitem__(self, level: Any) -> dict[Scalar, float]:
        if level not in self.levels:
            raise KeyError(level)
        return dict(zip(self.classes, self.values[self.levels.index(level)].tolist(), strict=True))

    def __iter__(self) -> Any:
        return iter(self.levels)

    def __len__(self) -> int:
        return len(self.levels)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype)

    def _grid(self) -> Grid:
        lines = [
            [
                "(missing)" if level is None else cell_text(level, 60),
                *(f"{value:.4g}" for value in values),
            ]
            for level, values in zip(self.levels[:MAX_LINES], self.values, strict=False)
        ]
        if len(self.levels) > MAX_LINES:
            lines.append([f"({len(self.levels) - MAX_LINES} more)", *[""] * len(self.classes)])
        return Grid(self._title, ["", *map(cell_text, self.classes)], lines, 1)

    def __repr__(self) -> str:
        return self._grid().text()

    def _repr_html_(self) -> str:
        return self._grid().html()
