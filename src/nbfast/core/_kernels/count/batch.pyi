from ..._types import Array, Floats
from ..encode.encoder import Encoder

def count_levels(
    X: Array, class_ids: Array, weights: Floats | None, encoder: Encoder, counts: Floats
) -> int: ...
def add_values(
    X: Array,
    class_ids: Array,
    weights: Floats | None,
    sources: Array,
    refused: int,
    threshold: float | None,
    out: Floats,
) -> int: ...
def add_entries(
    starts: Array,
    indices: Array,
    values: Array,
    by_column: bool,
    class_ids: Array,
    weights: Floats | None,
    refused: int,
    threshold: float | None,
    sums: Floats,
) -> int: ...
def add_listed_rows(
    starts: Array,
    indices: Array,
    values: Array,
    rows: Array,
    weights: Floats | None,
    refused: int,
    threshold: float | None,
    sums: Floats,
) -> int: ...
def count_classes(class_ids: Array, weights: Floats | None, n: int) -> Floats: ...
def centre_moments(moments: Floats) -> None: ...
def combine_moments(own: Floats, other: Floats, sign: int, weights: Floats) -> None: ...
