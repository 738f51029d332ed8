"""A recipe's look-ups and pairs as the lines of one table, which the C and the ONNX both search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._encoding.coders import EXACT_INTEGERS
from .._support.typing import Scalar
from ..core._types import Array, Floats
from .recipe import Lookup, Recipe


class Lines(NamedTuple):
    """One table of scores. A look-up's lines begin at its start, and those of a missing value and
    of an unseen one follow them. The pairs' lines come last.
    """

    lookups: Sequence[Lookup]  # with their levels sorted: numbers, then strings by their bytes
    starts: Sequence[int]
    bins: Array  # the joint bin of each line of the look-ups, or -1
    # Two look-ups' places, a stride and a line. Their bins a and b have line + a * stride + b.
    pairs: Sequence[tuple[int, int, int, int]]
    table: Floats


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _sorted(lookup: Lookup, name: Scalar) -> Lookup:
    levels = lookup.levels
    if levels is None:
        return lookup
    if any(type(level) is int and abs(level) >= EXACT_INTEGERS for level in levels):
        raise ValueError(
            f"column {name!r} has integer levels from 2**53 on, which a double cannot hold; "
            "convert it to strings and fit again"
        )
    keys = [(1, utf8(x)) if isinstance(x, str) else (0, x) for x in levels]
    order = sorted(range(len(levels)), key=keys.__getitem__)
    bins = None if lookup.bins is None else lookup.bins[order]
    return lookup._replace(
        levels=[levels[i] for i in order], table_rows=lookup.table_rows[order], bins=bins
    )


def lines_of(recipe: Recipe) -> Lines:
    lookups = [_sorted(lookup, recipe.columns[lookup.column]) for lookup in recipe.lookups]
    parts, starts, pairs = [np.empty((0, len(recipe.start)))], [], []
    bins: list[int] = []
    for lookup in lookups:
        starts.append(len(bins))
        parts += [lookup.table_rows, lookup.missing, lookup.unseen]
        bins += [-1] * len(lookup.table_rows) if lookup.bins is None else lookup.bins.tolist()
        bins += [-1, -1]
    places, line = {lookup.column: i for i, lookup in enumerate(lookups)}, len(bins)
    for first, second, table in recipe.pairs:
        pairs.append((places[first], places[second], table.shape[1], line))
        parts.append(table.reshape(-1, table.shape[2]))
        line += len(parts[-1])
    return Lines(lookups, starts, np.array(bins, np.int64), pairs, np.vstack(parts))
