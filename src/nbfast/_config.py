"""What a bug report or a benchmark should say about this installation."""

import sys

import numpy as np

from ._version import __version__
from .core._kernels import simd
from .core._threads import usable_cpus


def show_config() -> None:
    """Print the versions, and which vector instructions are in use.

    Set the environment variable ``NBFAST_SIMD`` to ``baseline`` before the import to force
    the portable path. Every path gives the same bits.

    Examples
    --------
    >>> import nbfast
    >>> nbfast.show_config()  # doctest: +ELLIPSIS
    nbfast: ...
    """
    path = simd.current()
    gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    print(f"nbfast: {__version__}")
    print(f"Python: {sys.version.split()[0]} on {sys.platform}, GIL {'on' if gil else 'off'}")
    print(f"NumPy: {np.__version__}")
    print(f"SIMD path: {path} ({simd.BASELINE})" if path == "baseline" else f"SIMD path: {path}")
    print(f"CPUs: {usable_cpus()}")
