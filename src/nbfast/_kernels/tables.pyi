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
UNSEEN: int
MISSING: int

class Encoder:
    capsule: object
    sources: Array
    sizes: Array
    slots: int
    def __init__(self, sources: Any, modes: Any, sizes: Any, keys: Any, step: int) -> None: ...
    def split(self, table: Floats) -> list[Floats]: ...
    def level_slots(self) -> Array: ...
    def other_slots(self) -> Array: ...
    def levels_of(self, slots: Array) -> Array: ...
    def locate(self, slot: int) -> tuple[int, int]: ...

class KernelModel:
    capsule: object
    bias: Floats
    def __init__(
        self, tables: Any, n_columns: int, refused: int, threshold: float | None
    ) -> None: ...

def width_for(lanes: int) -> int: ...
def new_table(lines: int, lanes: int) -> Floats: ...
def find_level(mode: int, keys: Floats, value: float) -> int: ...
