"""Measures every published figure, and writes docs/performance.md and its two pictures.

The page's words are in page.md, beside this file.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import Any

from threadpoolctl import threadpool_limits

from . import accuracy, charts, limits, raw, report, routing, text_accuracy
from .catalogue import BENCHMARKS
from .harness import Result, Skip
from .report import amount, figure, markdown

DOCS = Path(__file__).parents[1] / "docs"

# What the page calls each kind of input; its benchmark; and the work's name there.
INPUTS = {
    "floats: `NaiveBayes`": ("floats", "NaiveBayes, floats"),
    "a pandas frame: `NaiveBayes`": ("frame", "NaiveBayes, adult"),
    "text, by words: `NaiveBayes`": ("text", "NaiveBayes, SMS"),
    "text, by n-grams: `NaiveBayes`": ("ngrams", "n-grams, sms_spam"),
    "uint8 codes: `CategoricalNB`": ("categorical", "CategoricalNB, uint8 500k"),
    "int64 codes: `CategoricalNB`": ("categorical-int64", "CategoricalNB"),
    "uint8 codes, 2 classes: `CategoricalNB`": ("categorical-narrow", "CategoricalNB"),
    "floats: `GaussianNB`": ("gaussian", "GaussianNB, 500k"),
    "floats: `BernoulliNB`": ("bernoulli", "BernoulliNB, 500k"),
    "dense counts: `MultinomialNB`": ("multinomial", "MultinomialNB, dense 500k"),
    "sparse, 20 classes: `MultinomialNB`": ("sparse-20", "MultinomialNB"),
    "sparse, 2 classes: `MultinomialNB`": ("sparse-2", "MultinomialNB"),
}
ROWS = ("row-categorical", "row-gaussian", "row-dict", "row-sparse")


class Measurements:
    """Runs each measurement once, and keeps its result in a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def of(self, name: str, measure: Callable[[], Any]) -> Any:
        path = self._folder / f"{name}.json"
        if not path.exists():
            print(f"measuring {name}", file=sys.stderr, flush=True)
            path.write_text(json.dumps(measure()))
        return json.loads(path.read_text())

    def results(self, *benchmarks: str, having: str = "") -> list[Result]:
        """Those results of the benchmarks whose work has these words in its name."""
        found = []
        for name in benchmarks:
            saved = self.of(name, lambda name=name: [asdict(r) for r in BENCHMARKS[name]()])
            found += [Result(**fields) for fields in saved if having in fields["work"]]
        return found

    def scores(self, sets: Any, models: Any, rounds: int = 2) -> accuracy.Scores:
        return self.of(sets.__name__, lambda: accuracy.compare(sets(), models, rounds))


def _ratio(result: Result) -> str:
    return f"{figure(result.ratio)}x {'as long' if result.at_most else 'as fast'}"


def ratios(results: list[Result]) -> str:
    """For work whose time stands in another table."""
    lines = [[result.work, result.against, _ratio(result)] for result in results]
    return markdown(["work", "compared with", "ratio"], lines)


def compared(results: list[Result]) -> str:
    """Both times of each piece of work, and how they compare."""
    lines = []
    for result in results:
        ours, theirs = (amount(time, result.unit) for time in (result.ours, result.peer))
        lines.append([result.work, ours, result.against, theirs, _ratio(result)])
    return markdown(["work", "time", "compared with", "its time", "ratio"], lines)


def speed(measured: Measurements) -> dict[str, str]:
    lines, gains = [], {}
    for kind, (benchmark, work) in INPUTS.items():
        fit, predict = measured.results(benchmark, having=work)[:2]
        gains[kind.replace("`", "")] = fit.ratio, predict.ratio
        lines.append(
            [kind, *(f"{figure(r.ratio)}x ({amount(r.ours, 's')})" for r in (fit, predict))]
        )
    charts.draw_speed(DOCS / "speed.png", gains)

    sweeps = [name for name in BENCHMARKS if name.startswith("sweep-")]
    swept = sorted(measured.results(*sweeps), key=lambda result: result.ratio)
    weakest = [[result.work, f"{figure(result.ratio)}x"] for result in swept[:5]]
    batches = [benchmark for benchmark, _ in INPUTS.values()]
    memory = measured.results(*batches, having="extra memory")
    ngrams = [result.ratio for result in measured.results("ngrams")]
    return {
        "batches": markdown(["input and class", "`fit`", "`predict`"], lines),
        "swept": str(len(swept)),
        "median": f"{statistics.median(result.ratio for result in swept):.1f}",
        "weakest": markdown(["work", "ratio"], weakest),
        "ngrams": f"{min(ngrams):.0f} to {max(ngrams):.0f}",
        "memory": amount(max(result.ours for result in memory), "B"),
        "threads": ratios(
            measured.results("categorical", "gaussian", having="2 threads")
            + measured.results("fit-threads", "text-threads")
            + measured.results("categorical", "gaussian", having="_proba")
        ),
        "specialists": ratios(
            measured.results("daal4py")
            + [r for r in measured.results("multinomial") if "onnx" in r.against]
        ),
    }


def small_work(measured: Measurements) -> dict[str, str]:
    return {
        "rows": compared(measured.results(*ROWS, having="Scorer")),
        "small": compared(
            measured.results(*ROWS, having="X[:1]") + measured.results("small-frames")
        ),
        "streams": compared(
            [r for r in measured.results("steps-synthetic", "steps-public") if r.against == "river"]
        ),
        "shapes": markdown(
            ["work", "time"],
            [[r.work, amount(r.ours, "s")] for r in measured.results("row-shapes")],
        ),
        "pairs": ratios(measured.results("pairs-scoring", having="adult")),
        "ferns": compared([r for r in measured.results("ferns-scoring") if r.unit == "s"]),
        "large_rows": compared(measured.results("ferns-large-rows")),
        "start_up": amount(measured.results("import")[0].ours, "s"),
        "file": amount(measured.results("ngrams-size")[0].ours, "B"),
    }


def large_work(measured: Measurements) -> dict[str, str]:
    results = measured.results("large-batches", "large-classes", "large-start")
    sizes = [[r.work, amount(r.ours, "B")] for r in results if r.unit == "B"]
    return {
        "large_times": compared([r for r in results if r.unit == "s"]),
        "large_sizes": markdown(["work", "memory"], sizes),
    }


def accuracies(measured: Measurements) -> dict[str, str]:
    ten, fourteen, shipped = (
        measured.scores(sets, accuracy.table_models)
        for sets in (accuracy.first_ten, accuracy.further_fourteen, accuracy.shipped)
    )
    text, shipped_text = (
        measured.scores(sets, text_accuracy.text_models, rounds=1)
        for sets in (text_accuracy.public_sets, text_accuracy.shipped_sets)
    )
    charts.draw_accuracy(DOCS / "accuracy.png", {"24 tables": ten | fourteen, "10 text sets": text})
    recipes = (routing.corrections, routing.several_tags)
    return {recipe.__name__: measured.of(recipe.__name__, recipe) for recipe in recipes} | {
        name: accuracy.table({"mean": scores})
        for name, scores in {
            "tables": ten | fourteen,
            "other_tables": shipped,
            "text": text,
            "other_text": shipped_text,
            "large_tables": measured.scores(limits.large_tables, limits.large_models, rounds=1),
            "more_raw_tables": measured.scores(raw.more_raw_tables, raw.table_models, rounds=1),
            "raw_tables": measured.scores(raw.raw_tables, raw.table_models, rounds=1),
            "many_classes": measured.scores(routing.many_classes, routing.routing_models, rounds=1),
            "rare_classes": measured.scores(raw.with_rare_classes, raw.text_models, rounds=1),
        }.items()
    }


def on_a_cluster() -> str:
    """In its own process, since each worker imports the main module, and this one is large."""
    command = [sys.executable, "-m", f"{__package__}.cluster"]
    return subprocess.check_output(command, cwd=DOCS.parent, text=True).strip()


def write_page(measured: Measurements) -> None:
    machine = measured.of("machine", report.machine)
    parts = {"machine": "; ".join(f"{name}: {value}" for name, value in machine.items())}
    with threadpool_limits(1):
        parts |= speed(measured) | small_work(measured) | large_work(measured)
        parts |= accuracies(measured)
    parts["dask"] = measured.of("dask", on_a_cluster)
    words = Template(Path(__file__).with_suffix(".md").read_text(encoding="utf-8"))
    note = "<!-- Written by python -m bench.page, from bench/page.md. -->\n"
    (DOCS / "performance.md").write_text(note + words.substitute(parts), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.page", description=__doc__)
    parser.add_argument(
        "--keep", metavar="FOLDER", help="keep the measurements here, and reuse those it has"
    )
    kept = parser.parse_args().keep
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(kept or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        write_page(Measurements(folder))


if __name__ == "__main__":
    try:
        main()
    except Skip as reason:
        raise SystemExit(f"This {reason}.") from None
