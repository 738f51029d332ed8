from .._support.typing import Array
from .tables import KernelModel

WANT_CLASS: int
WANT_JOINT: int
WANT_LOG_PROBA: int
WANT_PROBA: int

def score_rows(
    X: Array, token_starts: Array, tokens: Array, tables: KernelModel, want: int, out: Array
) -> int: ...
def score_entries(
    starts: Array, indices: Array, values: Array, tables: KernelModel, want: int, out: Array
) -> int: ...
def add_columns(
    starts: Array, indices: Array, values: Array, first: int, tables: KernelModel, sums: Array
) -> int: ...
def score_sums(sums: Array, tables: KernelModel, want: int, out: Array) -> int: ...
