from ..._types import Array
from ..encode.encoder import Encoder
from .batch import KernelModel

class Costs:
    relative: float
    error: float
    dropped: float
    usable: bool
    sparse: bool
    across_rows: bool
    across_classes: bool
    def __init__(self, kernel: KernelModel, encoder: Encoder | None, sparse: bool) -> None: ...

def settle_rows(X: Array | tuple[Array, ...], costs: Costs, best: Array) -> tuple[int, int]: ...
def settle_entries(
    starts: Array, indices: Array, values: Array, costs: Costs, best: Array
) -> tuple[int, int]: ...
