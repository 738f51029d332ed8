from typing import Any

from ...core._types import Array, Floats

CANDIDATES: int

class Choosers:
    def __init__(self, bins: Array, class_ids: Array, rivals: Any, evidence: Array) -> None: ...

def grow_fern(choosers: Choosers, candidates: Array, fern: Array) -> None: ...
def fern_cells(bins: Array, tests: Array) -> Array: ...
def count_cells(
    cells: Array, by_class: Array, class_ids: Array, weights: Floats
) -> tuple[Array, tuple[Array, Array, Floats]]: ...
def leave_out(
    cells: Array,
    taken: Any,
    factors: Array,
    filled: Array,
    entries: Any,
    per_count: Floats,
    out: Array,
) -> None: ...
