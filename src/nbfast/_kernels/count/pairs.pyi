from typing import Any

from ...core._types import Array, Floats

def count_pairs(
    bins: Array, pairs: Array, class_ids: Array, weights: Floats, counts: Floats
) -> None: ...
def leave_out(
    counts: Floats,
    firsts: Floats,
    seconds: Floats,
    totals: Floats,
    table_rows: Array,
    taken: Any,
    out: Floats,
) -> None: ...
def pair_gains(
    bins: Array, starts: Array, weights: Floats, own: Floats, first: int, gains: Floats
) -> None: ...
