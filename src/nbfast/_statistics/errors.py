"""Why statistics cannot be combined, or cannot be read from a file."""

import numpy as np

from .._support.typing import Floats, Scalar, Tree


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


def floats(tree: Tree, name: str, shape: tuple[int | None, ...]) -> Floats:
    """An array of a model file, with None in `shape` for any length."""
    array = tree[name]
    expect(isinstance(array, np.ndarray) and array.dtype == np.float64, f"{name} is not float64")
    expect(
        array.ndim == len(shape)
        and all(size in (None, found) for size, found in zip(shape, array.shape, strict=True)),
        f"{name} has shape {array.shape}",
    )
    expect(np.isfinite(array).all(), f"{name} is not finite")
    return array
