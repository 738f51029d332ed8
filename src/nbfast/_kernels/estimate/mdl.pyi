from ..._support.typing import ClassOrder
from ...core._types import Floats

def mdl(counts: Floats, class_order: ClassOrder, cuts: Floats) -> tuple[Floats, Floats]: ...
