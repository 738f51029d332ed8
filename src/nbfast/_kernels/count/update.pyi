from collections.abc import Callable
from typing import Any

from ..._support.typing import ClassOrder
from ...core._types import Array, Floats

ROUNDING: float

class Journal:
    new_table_rows: int
    def defer(self, function: Callable[..., Any], *arguments: Any) -> None: ...
    def commit(self) -> None: ...

class Summed:
    size: int
    width: int
    live: int
    peak: float
    totals: Floats
    def gather_totals(self, class_order: ClassOrder) -> Floats: ...

class CountsCore(Summed):
    array: Floats
    def __init__(self, array: Floats, totals: Floats | None = ..., peak: float = ...) -> None: ...
    def gather(self, class_order: ClassOrder, table_rows: Array | None = ...) -> Floats: ...
    def add_one(self, table_row: int, class_id: int, journal: Journal) -> None: ...
    def insert_one(self, table_row: int, class_id: int, journal: Journal) -> None: ...
    def stage(
        self, change: Floats, sign: int, table_rows: Array | None, size: int, journal: Journal
    ) -> int: ...

class SparseCore(Summed):
    n_entries: int
    def __init__(self, width: int) -> None: ...
    def tally(
        self,
        starts: Array,
        items: Array,
        amounts: Floats | None,
        class_ids: Array,
        weights: Floats,
        size: int,
    ) -> None: ...
    def fill(self, starts: Array, class_ids: Array, counts: Floats) -> None: ...
    def entries(
        self, class_order: ClassOrder, table_rows: Array | None = ...
    ) -> tuple[Array, Array, Floats]: ...
    def stage(
        self,
        starts: Array,
        class_ids: Array,
        counts: Floats,
        width: int,
        sign: int,
        table_rows: Array,
        size: int,
        journal: Journal,
    ) -> int: ...
    def resume(self, totals: Floats, peak: float) -> None: ...

def add_to_moments(array: Floats, value: float, class_id: int, journal: Journal) -> bool: ...
