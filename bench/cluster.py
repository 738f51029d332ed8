"""Fits Parquet files that are several times larger than the workers' memory limit.

python -m bench.cluster
"""

import argparse
import logging
import sys
import tempfile
import threading
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

import nbfast

from . import report

FILES = 120
ROWS_IN_A_FILE = 200_000
WORKER_LIMIT = 600e6


def write_files(folder: Path, count: int) -> int:
    """Sorted by one column, which would spoil bins chosen from the first file."""
    for i in range(count):
        rng = np.random.default_rng(i)
        y = rng.integers(0, 3, ROWS_IN_A_FILE)
        columns = {f"x{j}": rng.standard_normal(ROWS_IN_A_FILE) + 0.1 * j * y for j in range(12)}
        columns["time"] = i + np.sort(rng.random(ROWS_IN_A_FILE))
        columns["shop"] = np.array([f"s{k}" for k in range(50)])[rng.integers(0, 48, len(y)) + y]
        pd.DataFrame({**columns, "y": y}).to_parquet(folder / f"{i:04}.parquet", compression=None)
        print(f"\rwriting file {i + 1} of {count}", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return sum(path.stat().st_size for path in folder.iterdir())


def fit(folder: Path, workers: int) -> tuple[nbfast.NaiveBayes, float, float]:
    """The model, the seconds, and the largest resident size that any worker reached."""
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=WORKER_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster),
    ):
        processes = [psutil.Process(worker.pid) for worker in cluster.workers.values()]
        sizes, done = [], threading.Event()

        def watch() -> None:
            while not done.wait(0.02):
                sizes.extend(process.memory_info().rss for process in processes)

        threading.Thread(target=watch, daemon=True).start()
        start, frame = time.perf_counter(), dd.read_parquet(folder)
        model = nbfast.dask.fit(nbfast.NaiveBayes(), frame.drop(columns="y"), frame["y"])
        done.set()
        return model, time.perf_counter() - start, max(sizes)


def measure(files: int = FILES) -> str:
    """What was fitted, and a table of the speed and the memory."""
    with tempfile.TemporaryDirectory() as name:
        size, rows = write_files(Path(name), files), files * ROWS_IN_A_FILE
        lines, tables = [], []
        for workers in (1, 2):
            model, seconds, peak = fit(Path(name), workers)
            np.testing.assert_equal(model.class_count_.sum(), rows)
            tables.append(model.table("x5").values)
            lines.append(
                [str(workers), f"{round(rows / seconds, -4):,.0f}", f"{peak / 1e6:.0f} MB"]
            )
        np.testing.assert_array_equal(*tables)
    return (
        f"`NaiveBayes()` is fitted on {rows:,} rows of 14 columns, in {size / 1e9:.1f} GB of "
        f"Parquet files. Each worker may use {WORKER_LIMIT / 1e6:.0f} MB. The time includes "
        "the pass that draws a sample.\n\n"
    ) + report.markdown(["workers", "rows a second", "a worker's peak memory"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=FILES, help="each is about 24 MB")
    print(measure(parser.parse_args().files))


if __name__ == "__main__":
    main()
