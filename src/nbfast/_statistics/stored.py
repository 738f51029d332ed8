"""The arrays of a model file: how they are stored, and their checks when they are read."""

import numpy as np

from .._support.typing import Tree
from ..core._types import Array, Floats
from .errors import expect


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
