"""Results as a table, as JSON and as a chart."""

import contextlib
import dataclasses
import io
import json
import platform
import re
from importlib import metadata
from pathlib import Path

import nbfast

from .harness import Result

HEADER = "| work | nbfast | peer | against | ratio | target | note |\n|---|--:|--:|---|--:|--:|---|"


def machine() -> dict[str, str]:
    cpuinfo, config = Path("/proc/cpuinfo"), io.StringIO()
    names = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    with contextlib.redirect_stdout(config):
        nbfast.show_config()
    found = {"CPU": names[0] if names else platform.processor()}
    found |= dict(line.split(": ", 1) for line in config.getvalue().splitlines())
    for package in ("scikit-learn", "scipy", "pandas", "onnxruntime", "nltk", "river"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _amount(value: float, unit: str) -> str:
    if unit == "%":
        return f"{value:.1f}%"
    if unit == "B":
        return f"{value / 1e6:.1f} MB"
    scale, name = (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{_figure(value * scale)} {name}"


def line(result: Result) -> str:
    target = "" if result.target is None else f"{'≤' if result.at_most else '≥'} {result.target:g}"
    cells = [
        result.work,
        _amount(result.ours, result.unit),
        _amount(result.peer, result.unit),
        result.against,
        _figure(result.ratio),
        target + ("" if result.holds else " **missed**"),
        result.note,
    ]
    return "| " + " | ".join(cells) + " |"


def write_json(path: str, results: list[Result]) -> None:
    rows = [dataclasses.asdict(r) | {"ratio": r.ratio, "holds": r.holds} for r in results]
    Path(path).write_text(json.dumps({"machine": machine(), "results": rows}, indent=1))


def write_chart(path: str, results: list[Result]) -> None:
    from matplotlib.figure import Figure

    shown = [r for r in results if r.headline] or [r for r in results if not r.at_most]
    works = list(
        dict.fromkeys(r.work.removesuffix(": fit").removesuffix(": predict") for r in shown)
    )
    figure = Figure(figsize=(8, 1.2 + 0.36 * len(works)), layout="constrained")
    ax = figure.subplots()
    for suffix, shift, colour in (
        (": fit", -0.2, "#0072b2"),
        (": predict", 0.2, "#e69f00"),
        ("", 0, "#777777"),
    ):
        bars = [
            (works.index(work), r.ratio)
            for r in shown
            if r.work.endswith(suffix) and (work := r.work.removesuffix(suffix)) in works
        ]
        if bars:
            places, ratios = zip(*bars, strict=True)
            widths = [ratio - 1 for ratio in ratios]
            drawn = ax.barh(
                [p + shift for p in places], widths, 0.38, 1, color=colour, label=suffix[2:]
            )
            ax.bar_label(
                drawn,
                [f"{r:.0f}x" if r >= 10 else f"{r:.1f}x" for r in ratios],
                padding=2,
                fontsize=8,
            )
    ax.set_xscale("log")
    ax.set_xlim(1, 2 * max(r.ratio for r in shown))
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.set_yticks(range(len(works)), works)
    ax.invert_yaxis()
    ax.set_xlabel(f"times faster than {' or '.join(dict.fromkeys(r.against for r in shown))}")
    ax.spines[["top", "right"]].set_visible(False)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)
