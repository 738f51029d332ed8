"""All the benchmarks, by name."""

# Importing these registers their benchmarks.
from . import (  # noqa: F401
    batches,
    breadth,
    ferns,
    gains,
    large,
    one_row,
    pairs,
    reading,
    rows,
    scaling,
    small,
    streams,
    sweep,
    text,
)
from .harness import BENCHMARKS, SLOW

__all__ = ["BENCHMARKS", "SLOW"]
