from collections.abc import Callable
from typing import Any

from ..._support.typing import Scalar
from ...core._types import Array, Floats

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
