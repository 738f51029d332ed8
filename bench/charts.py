"""The two pictures of the figures page."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from .accuracy import Scores

BLUE, ORANGE, GREY = "#0072b2", "#e69f00", "#666666"


def draw_speed(path: Path, ratios: dict[str, tuple[float, float]]) -> None:
    """For each kind of input, how many times faster `fit` and `predict` are."""
    figure = Figure(figsize=(7, 1 + 0.4 * len(ratios)), layout="constrained")
    ax, places = figure.subplots(), np.arange(len(ratios))
    fits, predicts = np.array(list(ratios.values())).T
    for step, times, shift, colour in (
        ("fit", fits, -0.2, BLUE),
        ("predict", predicts, 0.2, ORANGE),
    ):
        bars = ax.barh(places + shift, times - 1, 0.38, left=1, color=colour, label=step)
        ax.bar_label(bars, [f"{x:.0f}x" if x >= 10 else f"{x:.1f}x" for x in times], padding=2)
    ax.set_xscale("log")
    ax.set_xlim(1, 2.5 * max(*fits, *predicts))
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.set_xlabel("times faster than scikit-learn")
    ax.set_yticks(places, list(ratios))
    ax.set_ylim(len(ratios) - 0.4, -0.6)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)


def draw_accuracy(path: Path, panels: dict[str, Scores]) -> None:
    """Each model's mean accuracy, against the time that it takes to fit all the sets."""
    figure = Figure(figsize=(7, 3.4 * len(panels)), layout="constrained")
    for ax, (title, scores) in zip(figure.subplots(len(panels)), panels.items(), strict=True):
        for model in next(iter(scores.values())):
            if "logistic" in model and "TF-IDF" in model:  # it would hide its neighbour's name
                continue
            right, _, seconds, _ = np.array([each[model] for each in scores.values()]).T
            place, colour = (seconds.sum(), right.mean()), BLUE if model.startswith("`") else GREY
            ax.plot(*place, "o", color=colour)
            name = model.replace("`", "")
            ax.annotate(name, place, (0, 6), textcoords="offset points", ha="center", color=colour)
        ax.set_xscale("log")
        ax.margins(0.15)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set(title=title, xlabel="seconds to fit all the sets", ylabel="mean percent right")
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
