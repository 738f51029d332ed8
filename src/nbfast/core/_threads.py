"""Runs kernels over slices of rows, on threads that are made for the call.

A lasting pool would hang after fork. Slices are short, so Ctrl-C is answered between them.
"""

import functools
import operator
import os
import reprlib
import threading
from collections import deque
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ._types import Floats

_BYTES_OF_ALL_GROUPS = 4 << 20


def read_n_jobs(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ValueError(
            f"n_jobs is {reprlib.repr(n_jobs)}; use None, a number of threads, "
            "or -1 for all the CPUs"
        )
    return int(n_jobs) if int(n_jobs) > 0 else max(1, usable_cpus() + 1 + int(n_jobs))


def usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def slices(n_rows: int, step: int, first: int = 0) -> list[slice]:
    return [slice(start, min(start + step, n_rows)) for start in range(first, n_rows, step)]


def _run(task: Callable[[int, slice], int], groups: Sequence[list[slice]], threads: int) -> int:
    """Call task(group's number, rows) for each group's slices in order, and join their flags."""
    threads = min(threads, len(groups))
    # No lock guards the queue: Ctrl-C could leave one held, and the helpers waiting for ever.
    queue = deque([*enumerate(groups), *[None] * threads])  # Each None stops one thread.
    flags: list[int] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            for number, group in iter(queue.popleft, None):
                for rows in group:
                    if errors:
                        return
                    flags.append(task(number, rows))
        except BaseException as error:
            errors.append(error)

    helpers = [threading.Thread(target=work) for _ in range(threads - 1)]
    try:
        for helper in helpers:
            vars(helper)["errors_of_call"] = errors  # A kernel whose slices are long watches this.
            helper.start()
        work()
        for helper in helpers:
            helper.join()
    except BaseException as error:
        errors.append(error)
    if errors:
        errors.append(InterruptedError())  # A helper that still runs must go on finding an error.
        raise errors.pop(0)
    return functools.reduce(operator.or_, flags, 0)


def for_slices(task: Callable[[slice], int], n_rows: int, step: int, threads: int) -> int:
    """Run a task whose slices are independent."""
    if n_rows <= step:
        return task(slice(0, n_rows))
    return _run(lambda _, rows: task(rows), [[rows] for rows in slices(n_rows, step)], threads)


def accumulate(
    task: Callable[[slice, Floats], int],
    shape: tuple[int, ...],
    rows: slice,
    step: int,
    threads: int,
    least_groups: int,
) -> tuple[list[Floats], int]:
    """Run a task that adds into an array, with an array for each group of slices. Return those.

    Unless `least_groups` asks for more, the data alone set the groups, and so the sums' bits.
    """
    first = np.zeros(shape)
    n_rows = rows.stop - rows.start
    most_groups = max(1, min(16, n_rows // step, _BYTES_OF_ALL_GROUPS // max(1, first.nbytes)))
    n_groups = max(least_groups, 1 << (most_groups.bit_length() - 1))  # A power of 2 splits evenly.
    group_size = -(-n_rows // (n_groups * step))
    parts = slices(rows.stop, -(-n_rows // (n_groups * group_size)), rows.start)
    groups = [parts[i : i + group_size] for i in range(0, len(parts), group_size)]
    arrays = [first, *(np.zeros(shape) for _ in groups[1:])]
    return arrays, _run(lambda number, part: task(part, arrays[number]), groups, threads)
