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
