"""Log-odds as a bar chart. Labels are drawn literally, never parsed as TeX."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from .display import shortened

_LITERAL = {"parse_math": False, "usetex": False}


class Bar(NamedTuple):
    """A `minor` bar is a part of the one above, and is paler."""

    name: str
    log_odds: float
    minor: bool = False


def _name(name: str) -> str:
    """A long one has its column on one line and its value on the next."""
    if shortened(name, 50) == name:
        return name
    return "\n= ".join(shortened(part, 76) for part in name.split(" = ", 1))


def _names(bars: Sequence[Bar]) -> list[str]:
    """Those that `_name` would make look alike are wrapped instead."""
    short = {bar.name: _name(bar.name) for bar in bars}
    times = Counter(short.values())
    return [short[x.name] if times[short[x.name]] == 1 else textwrap.fill(x.name, 76) for x in bars]


def draw_bars(ax: Any, bars: Sequence[Bar], title: str, axis: str) -> Any:
    """On these axes, or on a new figure. An infinite bar is a little longer than the rest."""
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("plot needs matplotlib; run: pip install matplotlib") from error
        _, ax = pyplot.subplots(figsize=(9, 1.3 + 0.3 * len(bars)), layout="constrained")
    longest = (
        max((abs(bar.log_odds) for bar in bars if math.isfinite(bar.log_odds)), default=0) or 1
    )
    drawn = ax.barh(
        range(len(bars)),
        [max(-1.2 * longest, min(bar.log_odds, 1.2 * longest)) for bar in bars],
        color=[
            ("#0072b2" if x.log_odds >= 0 else "#d55e00") + ("70" if x.minor else "ff")
            for x in bars
        ],
    )
    ax.bar_label(drawn, [f"{bar.log_odds:+.2f}" for bar in bars], padding=3)
    ax.set_yticks(range(len(bars)), _names(bars), **_LITERAL)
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
