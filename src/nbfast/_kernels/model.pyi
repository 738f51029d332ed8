from collections.abc import Callable
from typing import Any

from .._support.typing import ClassOrder, Scalar
from ..core._types import Array, Floats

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
def mdl(counts: CountsCore, class_order: ClassOrder, cuts: Floats) -> tuple[Floats, Floats]: ...

class Estimate:
    table: Any
    reader: Any

class Lookup(Estimate):
    coder: Any
    can_be_unseen: bool
    missing: Floats | None
    unseen: Floats | None
    def __init__(
        self,
        coder: Any,
        table: Floats,
        reader: Any = ...,
        can_be_unseen: bool = ...,
        missing: Floats | None = ...,
        unseen: Floats | None = ...,
    ) -> None: ...

class Normal(Estimate):
    shared: bool
    def __init__(self, table: bytes, shared: bool) -> None: ...

class Tokens(Estimate):
    def __init__(self, reader: Any) -> None: ...

class RowReader:
    def __init__(self, row_format: Any, plain: Callable[[Any], Any]) -> None: ...
    def cells(self, row: Any, check_keys: Any) -> list[tuple[int, Any]] | None: ...

class RowScorer:
    _compiled: Any
    def __init__(self, compiled: Any, score_declined: Callable[[Any, Any, int], Any]) -> None: ...
    def predict_one(self, row: Any) -> Any: ...
    def predict_proba_one(self, row: Any, top: int | None = ...) -> dict[Any, float]: ...
    def _score_rows(self, rows: Any, want: int) -> tuple[Array, int] | None: ...
    def _refuse_unknown_keys(self) -> None: ...
    def _capsule(self) -> Any: ...

def score_cells(
    cells: list[tuple[int, Any]],
    estimates: list[Estimate | None],
    log_prior: Floats,
    bounded: bool,
    labels: tuple[Scalar, ...],
    want: int,
) -> Any: ...
def check_top(top: Any) -> int: ...
