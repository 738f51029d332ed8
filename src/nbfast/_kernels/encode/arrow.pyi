from typing import Any

from ...core._types import Array

class ArrowColumn:
    format: str
    is_dictionary: bool
    holds_strings: bool
    holds_numbers: bool
    holds_times: bool
    def __init__(self, source: Any) -> None: ...
    def numbers(self) -> tuple[Array, Array | None]: ...
    def times(self) -> tuple[Array, Array | None]: ...
    def coded(self) -> tuple[Array, list[Any]]: ...

SMALL_FRAME: int

class StringLevels:
    def __init__(self, reader: Any) -> None: ...

def read_small_frame(
    frame: Any, levels: dict[int, StringLevels | None], places: dict[int, int] | None, out: Array
) -> bool: ...
