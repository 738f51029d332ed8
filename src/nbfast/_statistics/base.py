"""The operations that every statistic has, and the rows from which one is counted."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._support.typing import Array, Floats, Tree

Writes: TypeAlias = list[tuple[Any, Any, Any]]
"""Assignments `target[key] = value`, put off until a whole update is known to be good."""


class Statistic:
    __slots__ = ()

    def plus(self, other: Any, sign: int, writes: Writes) -> "Statistic":
        """This plus or minus `other`, which has the same classes and is given up.

        So that it costs only what `other` does, the result may share memory with this one.
        Until `writes` are committed this one is unchanged; afterwards only the result is valid.
        """
        raise NotImplementedError

    def with_classes(self, places: Array, n_classes: int) -> "Statistic":
        """A copy that shares nothing, with class k moved to places[k]."""
        raise NotImplementedError

    def renumbered(self, places: list[int]) -> "Statistic":
        """With column j moved to places[j]. One column's statistic has no need of it."""
        raise NotImplementedError

    def emptied(self) -> "Statistic":
        """The same columns and cells, with no counts."""
        raise NotImplementedError

    def dump(self) -> Tree:
        """What the model file holds. It may share memory with this one."""
        raise NotImplementedError


class Rows(NamedTuple):
    """The labels and weights of a batch."""

    labels: Array
    weights: Floats | None
    n_classes: int
    threads: int

    def part(self, rows: slice) -> tuple[Array, Floats | None]:
        return self.labels[rows], None if self.weights is None else self.weights[rows]


class Refusal(ValueError):
    """Why two statistics cannot be combined, in words that follow a column's name."""

    def __init__(self, reason: str, line: int = 0) -> None:
        super().__init__(reason)
        self.line = line


def never_learnt(line: int = 0) -> Refusal:
    return Refusal("would have a count below zero: these rows were not all learnt", line)


def spread(array: Floats, places: Array, n_classes: int) -> Floats:
    """A copy whose last axis has class k at places[k]."""
    out = np.zeros((*array.shape[:-1], n_classes))
    out[..., places] = array
    return out


def expect(condition: Any, what: str) -> None:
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
