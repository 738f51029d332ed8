"""Benchmarks. Run `python -m bench --help` from the project's root."""

# Importing these registers their benchmarks.
from . import (  # noqa: F401
    batches,
    ferns,
    gains,
    large,
    pairs,
    reading,
    rows,
    scaling,
    small,
    streams,
    sweep,
    text,
)
