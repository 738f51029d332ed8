from typing import Any

from .._support.typing import Array, Floats

ROUNDING: float

def summarise(counts: Floats, totals: Floats) -> int: ...
def combine(
    counts: Floats,
    lines: Array | None,
    change: Floats,
    sign: int,
    peak: float,
    out: Floats,
    totals: Floats,
) -> tuple[int, float, int]: ...
def commit(writes: list[tuple[Any, Any, Any]]) -> None: ...
