"""CategoricalNB's counts: every column's codes, from 0 to its largest, in one table."""

import numpy as np

from .._input.dense import Dense
from .._input.faults import Checker
from .._input.sparse import Sparse
from .._kernels.scan import find_slots
from .._kernels.tables import BY_CODE, Encoder
from .._support.limits import check_cells
from .._support.typing import Array, Floats, Tree
from .base import Refusal, Rows, Statistic, Writes, expect
from .counts import Counts
from .features import narrowed, sum_sparse
from .slots import count_slots, scan


def code_encoder(sizes: Array, step: int) -> Encoder:
    n = len(sizes)
    return Encoder(np.arange(n, dtype=np.intp), np.full(n, BY_CODE), sizes, np.zeros(n), step)


def _starts(sizes: Array) -> Array:
    """The line of each column's code 0. Lines are the encoder's slots."""
    return np.cumsum(sizes + 2) - sizes


def _lines(starts: Array, sizes: Array) -> Array:
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def _n_slots(sizes: Array) -> int:
    return int(sizes.sum()) + 2 * len(sizes) + 1


class CodeCounts(Statistic):
    """A small batch for a large model holds only the `lines` that it touches."""

    def __init__(self, sizes: Array, counts: Counts, lines: Array | None = None) -> None:
        self.sizes, self.counts, self.lines = sizes, counts, lines

    def by_column(self, table: Floats) -> list[Floats]:
        """Views of each column's lines of the counts, or of a table laid out like them."""
        places = zip(_starts(self.sizes).tolist(), self.sizes.tolist(), strict=True)
        return [table[start : start + size] for start, size in places]

    def _arranged(self, order: Array | slice, sizes: Array) -> "CodeCounts":
        n_classes = len(self.counts.totals)
        check_cells(sizes.sum(), n_classes, f"{sizes.sum():,} codes", "renumber them from 0")
        old = _lines(_starts(self.sizes)[order], self.sizes[order])
        new = _lines(_starts(sizes), self.sizes[order])
        return CodeCounts(sizes, self.counts.moved(old, new, _n_slots(sizes)))

    def _grown(self, sizes: Array) -> "CodeCounts":
        return self if np.array_equal(sizes, self.sizes) else self._arranged(slice(None), sizes)

    def renumbered(self, places: list[int]) -> "CodeCounts":
        order = np.argsort(places)
        return self._arranged(order, self.sizes[order])

    def plus(self, other: "CodeCounts", sign: int, writes: Writes) -> "CodeCounts":
        sizes = np.maximum(self.sizes, other.sizes)
        change = other._grown(sizes).counts.array
        try:
            counts = self._grown(sizes).counts.plus(change, sign, writes, other.lines)
        except Refusal as refusal:
            column = int(_starts(sizes).searchsorted(refusal.line, "right")) - 1
            code = refusal.line - _starts(sizes)[column]
            raise Refusal(f"at code {code} {refusal}", column) from None
        return CodeCounts(sizes, counts)

    def with_classes(self, places: Array, n_classes: int) -> "CodeCounts":
        return CodeCounts(self.sizes, self.counts.with_classes(places, n_classes))

    def emptied(self) -> "CodeCounts":
        return CodeCounts(self.sizes, self.counts.emptied(), self.lines)

    def dump(self) -> Tree:
        counts = self.counts.array[_lines(_starts(self.sizes), self.sizes)]
        return {**self.counts.dump(), "counts": counts, "sizes": self.sizes.tolist()}

    @staticmethod
    def restore(tree: Tree, n_columns: int, n_classes: int) -> "CodeCounts":
        given = tree["sizes"]
        expect(len(given) == n_columns, "there is not one size for each column")
        expect(all(type(size) is int and size > 0 for size in given), "a size is not positive")
        counts = Counts.restore(tree, sum(given), n_classes)
        sizes = np.array(given, np.intp)
        lines = _lines(_starts(sizes), sizes)
        return CodeCounts(sizes, counts.moved(np.arange(counts.size), lines, _n_slots(sizes)))


def count_codes(
    data: Dense, rows: Rows, checker: Checker, least: Array, known: CodeCounts | None
) -> CodeCounts:
    spans, flags = scan(data, np.arange(data.n_columns, dtype=np.intp), rows.threads)
    checker.check(int(np.bitwise_or.reduce(flags)), data)
    needed = np.maximum(np.floor(spans[:, 1]) + 1, least)
    needed = needed if known is None else np.maximum(needed, known.sizes)
    widest = int(needed.argmax())
    check_cells(
        float(np.minimum(needed, 1e30).sum()),
        rows.n_classes,
        f"codes up to {needed[widest] - 1:.15g} (in column {checker.keys[widest]!r})",
        "renumber the codes from 0 or use NaiveBayes(kinds='categorical'), which takes any values",
    )
    sizes = needed.astype(np.intp)
    encoder = code_encoder(sizes, rows.n_classes)
    if known is None or 8 * data.n_rows * data.n_columns > encoder.slots:
        counts, saw = count_slots(data, encoder, rows)
        checker.check(saw & checker.refused, data)
        counts[np.concatenate(([0], encoder.first, encoder.first + sizes + 1))] = 0  # if X changed
        return CodeCounts(sizes, Counts.of(counts))
    slots = np.empty((data.n_rows, data.n_columns), np.int32)
    find_slots(data.rows(slice(0, data.n_rows)), encoder, slots)
    starts = np.arange(0, slots.size + 1, data.n_columns, dtype=np.int32)
    ones = Sparse(starts, slots.ravel(), np.ones(slots.size), data.n_rows, encoder.slots)
    ones, lines = narrowed(ones)
    return CodeCounts(sizes, Counts.of(sum_sparse(ones, rows, 0, None)[0]), lines)
