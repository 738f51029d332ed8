from collections.abc import Callable
from typing import Any, Self

from .._support.typing import ClassOrder, Scalar
from ..core._types import Array, Floats

ROUNDING: float
LEAST_COUNT: float
FERN_PRIOR_ROWS: float

class Arguments:
    def __init__(self, values: tuple[Any, ...]) -> None: ...
    def are(self, values: tuple[Any, ...]) -> bool: ...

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
    def continue_tally(self, later: SparseCore, table_rows: Array, size: int) -> None: ...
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

def shortfall(totals: Floats, parts: Floats, peak: float) -> Floats: ...

class TallyCore:
    counts: dict[Scalar, dict[Scalar, tuple[float, float]]]
    n_seen: float
    scale: float
    def count(self, value: Scalar, label: Scalar, rows: float, weight: float) -> bool: ...

def add_to_tally(tallies: dict[int, Any], j: int, entries: list[Any], sign: int) -> None: ...

class Prior:
    def __init__(
        self, given: Floats | None = ..., alpha: float = ..., is_uniform: bool = ...
    ) -> None: ...
    def logs(self, totals: Floats) -> Floats: ...

def next_distance(distance: float) -> float: ...
def upper_edges(middle: float, radius: float, numbers: Array) -> Floats: ...
def interval_numbers(middle: float, radius: float, values: Floats) -> Array: ...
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

class PlacedRow:
    def __init__(self, positions: tuple[int, ...], values: Any) -> None: ...

class RowReader:
    def __init__(self, row_format: Any, placer: Any, plain: Any, check_keys: Any) -> None: ...

def check_top(top: Any) -> int: ...

class RowAnswerer:
    _placer: Any
    def predict_one(self, row: Any) -> Any: ...
    def predict_proba_one(self, row: Any, top: int | None = ...) -> dict[Any, float]: ...
    def _score_rows(self, rows: Any, want: int) -> tuple[Array, int] | None: ...

class RowScorer(RowAnswerer):
    _compiled: Any
    def __init__(self, compiled: Any, score_declined: Callable[[Any, Any, int], Any]) -> None: ...
    def _decide(self, row: Any) -> tuple[Any, ...] | None: ...
    def _refuse_unknown_keys(self) -> None: ...
    def _capsule(self) -> Any: ...

class RowModel(RowAnswerer):
    def prepare(
        self, state: Any, reader: RowReader, compile_state: Callable[[Any], RowScorer], scores: bool
    ) -> Self: ...
    def update(self, rows: Any, labels: Any, sign: int) -> bool: ...

class RowColumn:
    def prepare(
        self, settings: Any, weight: float, counts_missing: bool, has_one_value: bool
    ) -> Self: ...

class IgnoredColumn(RowColumn): ...

class CategoricalColumn(RowColumn):
    def __init__(self, term: Any, numbers: dict[Scalar, int]) -> None: ...

class BinnedColumn(RowColumn):
    def __init__(self, term: Any, most_unmerged: int, most_merged: int) -> None: ...

class GaussianColumn(RowColumn):
    def __init__(self, term: Any) -> None: ...

class TextColumn(RowColumn):
    def __init__(
        self,
        term: Any,
        alpha: float,
        uses_m_estimate: bool,
        weights: list[float],
        offsets: list[float] | None,
    ) -> None: ...

class RowColumns:
    def drop(self, key: Any) -> None: ...

class RowJoint: ...

class RowPair(RowJoint):
    def __init__(self, term: Any, columns: tuple[int, ...], weight: float) -> None: ...
    def log_ratios(self, class_order: ClassOrder) -> Floats: ...

class RowFerns(RowJoint):
    def __init__(self, term: Any, columns: tuple[int, ...], n_columns: int) -> None: ...

class TableRowModel(RowModel):
    def __init__(
        self, source: Any, state: Any, joint_terms: list[RowJoint], joint_bins: Any, has_ferns: bool
    ) -> None: ...

class MatrixRowModel(RowModel):
    def __init__(self, term: Any, settings: Any, *more: Any) -> None: ...

class GaussianRowModel(MatrixRowModel): ...
class CodesRowModel(MatrixRowModel): ...
class SumsRowModel(MatrixRowModel): ...
class ComplementRowModel(SumsRowModel): ...
class BernoulliRowModel(SumsRowModel): ...

def mix_estimates(
    starts: Array,
    classes: Array,
    counts: Floats,
    class_totals: Floats,
    alpha: float,
    n_with_rows: int,
    weights: Floats,
) -> None: ...
