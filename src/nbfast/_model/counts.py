"""What a model remembers: statistics that add and subtract, their errors, and their stored form."""

from typing import Any, Protocol

import numpy as np

from .._kernels.model import LEAST_COUNT, ROUNDING, CountsCore, Journal
from .._support.typing import ClassOrder, Scalar, Tree
from ..core._limits import check_size
from ..core._types import Array, Floats


class TermError(ValueError):
    """The reason why a term cannot be counted or updated, in words that follow a column's name.

    `table_row` is the row of the term's statistic where the fault lies.
    """

    def __init__(self, reason: str, table_row: int = 0) -> None:
        super().__init__(reason)
        self.table_row = table_row

    def named(self, column: Scalar) -> ValueError:
        """Return the error for the user, which begins with the column's name."""
        return ValueError(f"column {column!r} {self}")


def never_learnt(table_row: int = 0) -> TermError:
    """Return the error for forgetting rows that were never learnt."""
    return TermError("would have a count below zero: these rows were not all learnt", table_row)


def check_whole(counts: Floats) -> None:
    """Refuse counts that are not whole numbers, which Good-Turing cannot use."""
    if not ((counts == np.floor(counts)) & (counts < 1e150)).all():
        raise TermError(
            "has fractional counts, and Good-Turing needs whole ones; give whole numbers as "
            "sample_weight, or use smoothing='laplace'"
        )


def expect(condition: object, what: str) -> None:
    """Raise a ValueError that says `what` is wrong with a model file, unless `condition` holds."""
    if not condition:
        raise ValueError(what)


# The arrays of a model file: how they are stored, and their checks when they are read.


def _saved_array(tree: Tree, name: str, shape: tuple[int | None, ...]) -> Array:
    """Return an array of a model file, after checking its shape. None stands for any length."""
    array = tree[name]
    expect(isinstance(array, np.ndarray), f"{name} is no array")
    expect(
        array.ndim == len(shape)
        and all(size in (None, found) for size, found in zip(shape, array.shape, strict=True)),
        f"{name} has shape {array.shape}",
    )
    return array


def floats(tree: Tree, name: str, shape: tuple[int | None, ...]) -> Floats:
    """Return a model file's array of finite floats. None in `shape` stands for any length."""
    array = _saved_array(tree, name, shape)
    expect(array.dtype == np.float64, f"{name} is not float64")
    expect(np.isfinite(array).all(), f"{name} is not finite")
    return array


def wholes(tree: Tree, name: str, shape: tuple[int | None, ...], most: int) -> Array:
    """Return a model file's array of integers from 0 to `most`. `shape` is as in `floats`."""
    array = _saved_array(tree, name, shape)
    expect(array.dtype.kind == "u", f"{name} is not of whole numbers")
    expect(not array.size or int(array.max()) <= most, f"{name} is out of range")
    return array


def narrowest(numbers: Array) -> Array:
    """Return whole numbers, none of them negative, in the narrowest unsigned dtype, for saving."""
    return numbers.astype(np.min_scalar_type(int(numbers.max(initial=0))))


def dump_strings(text: Array, sizes: Array) -> Tree:
    """Return packed strings as a model file holds them."""
    return {"text": text, "sizes": narrowest(sizes)}


def restore_strings(tree: Tree) -> tuple[Array, Array]:
    """Check what `dump_strings` gave, and return the strings' bytes and their sizes."""
    text = wholes(tree, "text", (None,), 255).astype(np.uint8, copy=False)
    return text, wholes(tree, "sizes", (None,), len(text))


# Statistics.


def rows_with_counts(array: Floats) -> Array:
    """Return the indices of the rows of a table of counts that are not all zero."""
    return np.einsum("lk->l", array).nonzero()[0]


class Statistic(Protocol):
    """Numbers by level and class, from which a term is estimated."""

    @property
    def size(self) -> int:
        """The number of levels that have a count for every class."""

    @property
    def live(self) -> int:
        """The number of levels that are not empty."""

    def plus(self, other: Any, sign: int, journal: Journal) -> "Statistic":
        """Stage a change in place and return this statistic, or return a new one.

        Either way this one is unchanged until the journal is committed.
        """

    def copy(self, class_order: ClassOrder) -> "Statistic":
        """Return a copy that shares nothing, with the classes in this order."""

    def gather_totals(self, class_order: ClassOrder) -> Floats:
        """Return the total weight of each class, in this order."""

    def emptied(self) -> "Statistic":
        """Return a statistic of the same shape, with no counts."""

    def scaled(self, factor: float) -> "Statistic":
        """Return a copy with every count multiplied. A count that would underflow becomes 0."""

    def dump(self) -> Tree:
        """Return what the model file holds of this statistic."""


def times(counts: Floats, factor: float) -> Floats:
    """Return counts * factor, with 0 in place of any product below LEAST_COUNT."""
    product = counts * factor
    product[product < LEAST_COUNT] = 0
    return product


class Counts(CountsCore):
    """A dense `Statistic` of weighted counts, table rows by classes.

    Each table row has a fixed meaning: a bin, a code or a column. The arithmetic is in
    `_kernels/count/counts.pxi`.
    """

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Counts, (np.array(self.array), self.totals, self.peak)

    def live_rows(self) -> Array:
        """Return the indices of the table rows that are not empty."""
        if self.live == self.size:
            return np.arange(self.size, dtype=np.intp)
        return rows_with_counts(self.array)

    def add(
        self,
        change: Floats,
        sign: int,
        journal: Journal,
        table_rows: Array | None = None,
        size: int = 0,
    ) -> None:
        """Stage adding `sign * change` to the distinct `table_rows`, or by default to all.

        The table first grows to `size` rows, if it has fewer.
        """
        if size > self.size:
            check_size(size, max(self.width, change.shape[1]), f"{size:,} levels")
        failed = self.stage(change, sign, table_rows, max(size, self.size), journal)
        if failed >= 0:
            raise never_learnt(failed)

    def added(self, change: Floats, sign: int, table_rows: Array | None = None) -> "Counts":
        """Add `sign * change` at once, and return these counts. No model may hold them yet."""
        journal = Journal()
        self.add(change, sign, journal, table_rows)
        journal.commit()
        return self

    def plus(self, other: Any, sign: int, journal: Journal) -> "Counts":
        self.add(other.array, sign, journal)
        return self

    def moved(self, old: Array | slice, new: Array | slice, size: int) -> "Counts":
        """Return a copy of `size` table rows, in which the rows `old` have moved to `new`.

        `old` must include every row that is not empty.
        """
        array = np.zeros((size, self.width))
        array[new] = self.array[old]
        return Counts(array, self.totals, self.peak)

    def copy(self, class_order: ClassOrder) -> "Counts":
        check_size(self.size, len(class_order), f"{self.size:,} levels")
        return Counts(self.gather(class_order), self.gather_totals(class_order), self.peak)

    def scaled(self, factor: float) -> "Counts":
        return Counts(times(self.array, factor), None, self.peak * factor)

    def emptied(self) -> "Counts":
        return Counts(np.zeros((self.size, self.width)))

    def dump(self) -> Tree:
        return {"counts": self.array, "totals": self.totals, "peak": self.peak}


def restore_counts(tree: Tree, size: int | None, n_classes: int) -> Counts:
    """Check what `Counts.dump` gave, and return the counts. A `size` of None allows any."""
    array = floats(tree, "counts", (size, n_classes))
    expect(not (array < 0).any(), "a count is negative")
    return Counts(array, *restore_totals(tree, Counts(array).totals))


def restore_totals(tree: Tree, sums: Floats) -> tuple[Floats, float]:
    """Return the saved totals and peak. The totals may differ from `sums` only by rounding."""
    totals = floats(tree, "totals", sums.shape)
    peak = tree["peak"]
    expect(not (totals < 0).any(), "a count is negative")
    expect(type(peak) is float and 0 <= peak < 1e300, "a peak is out of range")
    expect((abs(totals - sums) <= 1e-6 * (sums + peak)).all(), "totals do not match their counts")
    return totals, peak


def is_gone(left: Floats, table_rows: Floats) -> Array:
    """Return for each of these table rows of counts whether only rounding is `left` of it."""
    return left.sum(axis=1) <= ROUNDING * table_rows.sum(axis=1)
