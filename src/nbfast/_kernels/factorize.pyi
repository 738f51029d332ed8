from collections.abc import Iterable
from typing import Any

from .._support.typing import Array

def factorize_items(items: Array, codes: Array) -> list[bytes]: ...
def factorize_objects(cells: Iterable[Any], codes: Array) -> list[Any]: ...
