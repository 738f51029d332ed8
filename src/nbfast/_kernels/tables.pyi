from typing import Any

from .._support.typing import Array, Floats

SAW_NAN: int
SAW_INFINITY: int
SAW_NEGATIVE: int
SAW_FRACTION: int
SAW_NOT_BINARY: int
SAW_BAD_INDEX: int
SAW_OVERFLOW: int
BY_CODE: int
BY_VALUE: int
BY_CUT: int

class Encoder:
    capsule: object
    sources: Array
    first: Array
    sizes: Array
    slots: int
    def __init__(self, sources: Any, modes: Any, sizes: Any, keys: Any, step: int) -> None: ...

class Tables:
    capsule: object
    borrowed: bool
    def __init__(
        self,
        log_prior: Floats,
        n_columns: int,
        refused: int,
        threshold: float | None,
        bounded: bool,
        vetoes: bool = ...,
        n_texts: int = ...,
    ) -> None: ...
    def starts(self, rows: int) -> Floats: ...
    def set_bias(self, bias: Floats) -> None: ...
    def set_lookup(self, encoder: Encoder, table: Floats) -> None: ...
    def set_gaussians(
        self, sources: Array, mean: Floats, scale: Floats, log_norm: Floats, common: Floats
    ) -> None: ...
    def set_counts(self, term: Floats | tuple[Any, ...]) -> None: ...
    def add_text(self, term: Floats | tuple[Any, ...]) -> None: ...

def width_for(lanes: int) -> int: ...
def new_table(lines: int, lanes: int) -> Floats: ...
def laplace(
    counts: Floats, totals: Floats | None, levels: int, alpha: float, weight: float, out: Floats
) -> None: ...
