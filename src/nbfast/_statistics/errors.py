"""Why statistics cannot be combined, or cannot be read from a file."""

import numpy as np

from .._support.typing import Scalar
from ..core._types import Floats


class TermError(ValueError):
    """A reason in words that follow a column's name. `table_row` is where the fault lies."""

    def __init__(self, reason: str, table_row: int = 0) -> None:
        super().__init__(reason)
        self.table_row = table_row

    def named(self, column: Scalar) -> ValueError:
        return ValueError(f"column {column!r} {self}")


def never_learnt(table_row: int = 0) -> TermError:
    return TermError("would have a count below zero: these rows were not all learnt", table_row)


def check_whole(counts: Floats) -> None:
    if not ((counts == np.floor(counts)) & (counts < 1e150)).all():
        raise TermError(
            "has fractional counts, and Good-Turing needs whole ones; give whole numbers as "
            "sample_weight, or use smoothing='laplace'"
        )


def expect(condition: object, what: str) -> None:
    """A check of a model file's contents."""
    if not condition:
        raise ValueError(what)
