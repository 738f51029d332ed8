"""Why statistics cannot be combined, or cannot be read from a file."""

import numpy as np

from .._support.typing import Array, Floats, Scalar, Tree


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


def _array(tree: Tree, name: str, shape: tuple[int | None, ...]) -> Array:
    array = tree[name]
    expect(isinstance(array, np.ndarray), f"{name} is no array")
    expect(
        array.ndim == len(shape)
        and all(size in (None, found) for size, found in zip(shape, array.shape, strict=True)),
        f"{name} has shape {array.shape}",
    )
    return array


def floats(tree: Tree, name: str, shape: tuple[int | None, ...]) -> Floats:
    """An array of a model file, with None in `shape` for any length."""
    array = _array(tree, name, shape)
    expect(array.dtype == np.float64, f"{name} is not float64")
    expect(np.isfinite(array).all(), f"{name} is not finite")
    return array


def wholes(tree: Tree, name: str, shape: tuple[int | None, ...], most: int) -> Array:
    """The same for an array of whole numbers, from 0 to `most`."""
    array = _array(tree, name, shape)
    expect(array.dtype.kind == "u", f"{name} is not of whole numbers")
    expect(not array.size or int(array.max()) <= most, f"{name} is out of range")
    return array


def narrowest(numbers: Array) -> Array:
    """Whole numbers that are not negative, as a model file holds them."""
    return numbers.astype(np.min_scalar_type(int(numbers.max(initial=0))))


def dump_strings(text: Array, sizes: Array) -> Tree:
    """Packed strings, as a model file holds them."""
    return {"text": text, "sizes": narrowest(sizes)}


def restore_strings(tree: Tree) -> tuple[Array, Array]:
    text = wholes(tree, "text", (None,), 255).astype(np.uint8, copy=False)
    return text, wholes(tree, "sizes", (None,), len(text))
