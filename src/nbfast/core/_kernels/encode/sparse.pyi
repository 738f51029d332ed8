from ..._types import Array, Floats

def count_rows(rows: Array, sizes: Array) -> bool: ...
def scatter(
    rows: Array,
    columns: Array,
    compressed: bool,
    values: Floats,
    next_place: Array,
    out_columns: Array,
    out_values: Floats,
) -> bool: ...
def has_duplicates(starts: Array, indices: Array, limit: int) -> bool: ...
