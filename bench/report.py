"""Results as Markdown and as JSON."""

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


def _processor() -> str:
    """With its family and model, since a virtual machine's name may only give the brand."""
    cpuinfo = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(.+?)\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else ""))
    if "cpu family" not in fields:
        return platform.processor()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def machine() -> dict[str, str]:
    config = io.StringIO()
    with contextlib.redirect_stdout(config):
        nbfast.show_config()
    found = {"CPU": _processor()}
    found |= dict(line.split(": ", 1) for line in config.getvalue().splitlines())
    for package in (
        "scikit-learn",
        "scipy",
        "pandas",
        "polars",
        "onnxruntime",
        "scikit-learn-intelex",
        "lightgbm",
        "nltk",
        "river",
        "fasttext",
    ):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def amount(value: float, unit: str) -> str:
    if unit == "%":
        return f"{value:.1f}%"
    if unit in ("", "x"):
        return f"{figure(value)}{unit}"
    if unit == "B":
        return f"{value / 1e6:.1f} MB"
    scale, name = (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{figure(value * scale)} {name}"


def markdown(header: list[str], lines: list[list[str]]) -> str:
    """A table whose columns of figures are set to the right."""
    columns = zip(*lines, strict=True)
    rule = ["--:" if all(cell[0].isdigit() for cell in cells) else "---" for cells in columns]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in (header, rule, *lines))


def line(result: Result) -> str:
    target = "" if result.target is None else f"{'≤' if result.at_most else '≥'} {result.target:g}"
    cells = [
        result.work,
        amount(result.ours, result.unit),
        amount(result.peer, result.unit),
        result.against,
        figure(result.ratio),
        target + ("" if result.holds else " **missed**"),
        result.note,
    ]
    return "| " + " | ".join(cells) + " |"


def write_json(path: str, results: list[Result]) -> None:
    rows = [dataclasses.asdict(r) | {"ratio": r.ratio, "holds": r.holds} for r in results]
    Path(path).write_text(json.dumps({"machine": machine(), "results": rows}, indent=1))
