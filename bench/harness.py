"""Timing, and the registry of benchmarks. A speed is only ever a ratio within one run."""

import gc
import math
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Result:
    """`ratio` is `peer / ours`, unless the figure is `at_most` its target: then `ours / peer`."""

    work: str
    ours: float
    peer: float
    target: float | None = None
    against: str = "scikit-learn"
    unit: str = "s"
    note: str = ""
    at_most: bool = False

    @property
    def ratio(self) -> float:
        return self.ours / self.peer if self.at_most else self.peer / self.ours

    @property
    def holds(self) -> bool:
        if self.target is None:
            return True
        return self.ratio <= self.target if self.at_most else self.ratio >= self.target


class Skip(Exception):
    """A benchmark cannot run here."""


Benchmark = Callable[[], Iterator[Result]]
BENCHMARKS: dict[str, Benchmark] = {}
SLOW: set[str] = set()


def benchmark(name: str, slow: bool = False) -> Callable[[Benchmark], Benchmark]:
    """Register a generator of results. A slow one only runs when it is named."""

    def register(function: Benchmark) -> Benchmark:
        BENCHMARKS[name] = function
        if slow:
            SLOW.add(name)
        return function

    return register


def race(*calls: Callable[[], Any], rounds: int = 4, least: float = 0.1) -> list[float]:
    """Each call's best time. They take turns, and each turn lasts at least `least` seconds."""
    best = [math.inf] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            end = time.perf_counter() + least
            while (start := time.perf_counter()) < end:
                call()
                best[i] = min(best[i], time.perf_counter() - start)
    return best


def race_rows(*pairs: tuple[Callable[[Any], Any], list[Any]], rounds: int = 7) -> list[float]:
    """Each function's best mean time for a row, over passes through its rows."""

    def sweep(function: Callable[[Any], Any], rows: list[Any]) -> Callable[[], None]:
        def call() -> None:
            for row in rows:
                function(row)

        return call

    times = race(*(sweep(*pair) for pair in pairs), rounds=rounds, least=0.03)
    return [seconds / len(rows) for seconds, (_, rows) in zip(times, pairs, strict=True)]


def percentiles(function: Callable[[Any], Any], rows: list[Any]) -> str:
    """Of single calls, with the cost of reading the clock left in."""
    times, clock = [], time.perf_counter_ns
    gc.disable()
    for row in rows * (50_000 // len(rows)):
        start = clock()
        function(row)
        times.append(clock() - start)
    gc.enable()
    return "p50 {:.0f} ns, p99 {:.0f} ns".format(*np.percentile(times, [50, 99]))


def read_once(*arrays: np.ndarray) -> Callable[[], Any]:
    """The floor: one pass over the input's bytes."""
    flat = [array.ravel(order="K").view(np.uint8) for array in arrays]
    return lambda: [array[: len(array) & ~7].view(np.uint32).max() for array in flat]


def peak_bytes(call: Callable[[], Any]) -> tuple[int, int]:
    """What a call allocates through Python and NumPy: at its peak, and to keep."""
    tracemalloc.start()
    result = call()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return peak, kept


def agree(ours: Any, theirs: Any, tolerance: float = 1e-9) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg="the answers differ")
