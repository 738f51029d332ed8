from typing import Any

from .._support.typing import Array

IGNORED: int
NUMBER: int
LEVEL: int
TEXT: int
TAKES_STRINGS: int
TAKES_NUMBERS: int

class RowScorer:
    _predictor: Any
    def __init__(self, predictor: Any) -> None: ...
    def predict_one(self, row: Any) -> Any: ...
    def predict_proba_one(self, row: Any) -> dict[Any, float]: ...
    def _score_few(self, rows: Any, want: int) -> Array | None: ...
    def _capsule(self) -> Any: ...
