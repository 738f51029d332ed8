"""Benchmarks. Run `python -m bench --help` from the project's root."""

# Importing these registers their benchmarks.
from . import batches, ferns, gains, pairs, reading, rows, scaling, small, streams, sweep, text  # noqa: F401
