"""CategoricalNB's term: every column's codes, from 0 to its largest, in one table."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._input.faults import Checker
from .._input.sparse import narrowed
from .._kernels.count.update import Journal
from .._settings.sklearn import CategoricalSettings
from .._statistics.counts import Counts, restore_counts, rows_with_counts
from .._statistics.errors import TermError, expect
from .._support.typing import Key, Tree
from ..core._batch_counting import Targets, count_slots, sum_columns
from ..core._dense import Dense
from ..core._estimate import log_conditional
from ..core._kernels.score.batch import new_table, width_for
from ..core._levels import code_encoder, scan, slots_of
from ..core._limits import check_size
from ..core._sparse import Sparse
from ..core._types import Array, Floats
from .base import Context, Place, Section
from .estimates import Lookups, Tables
from .matrix import MatrixBatch, MatrixTerm

_FIRST_ROWS, _MOST_GUESSED = 4096, 1 << 17


class Codes(MatrixTerm[CategoricalSettings]):
    """The term of CategoricalNB.

    Column j has sizes[j] codes. `counts` has a row for each slot of their encoder.
    """

    kind = "codes"
    counts: Counts

    def __init__(self, counts: Counts, sizes: Array, table_rows: Array | None = None) -> None:
        self.counts, self.sizes, self.table_rows = counts, sizes, table_rows

    @classmethod
    def count(cls, keys: Sequence[Key], batch: MatrixBatch[CategoricalSettings]) -> Sequence[Self]:
        data, targets, checker, settings, known = batch
        assert isinstance(data, Dense)
        least = np.array(1 if settings.min_categories is None else settings.min_categories)
        if least.shape not in ((), (1,), (data.n_columns,)):
            raise ValueError(
                f"'min_categories' should have shape ({data.n_columns},) when an array-like is "
                f"provided. Got {least.shape} instead."
            )
        least = least if known is None else np.maximum(least, known.sizes)
        if guessed := cls._count_by_guess(data, least, targets):
            return [guessed]
        sizes = _sizes_for(data, least, targets, checker)
        encoder = code_encoder(sizes, targets.n_classes)
        if known is None or 8 * data.n_rows * data.n_columns > encoder.slots:
            counts, flags = count_slots(data, encoder, targets)
            checker.check(flags & checker.refused, data)
            counts[encoder.other_slots()] = 0  # in case X changed while it was read
            return [cls(Counts(counts), sizes)]
        slots = slots_of(data.rows(slice(0, data.n_rows)), encoder).ravel()
        starts = np.arange(0, len(slots) + 1, data.n_columns, dtype=np.int32)
        ones, table_rows = narrowed(
            Sparse(starts, slots, np.ones(len(slots)), data.n_rows, encoder.slots)
        )
        return [cls(Counts(sum_columns(ones, targets, 0, None)[0]), sizes, table_rows)]

    @classmethod
    def _count_by_guess(cls, data: Dense, least: Array, targets: Targets) -> Self | None:
        """Count in one pass, if no code is much larger than those of the first rows.

        A cell outside the guess is not counted, so the total shows whether there was one.
        """
        if data.n_rows < 16 * _FIRST_ROWS or data.dtype.kind == "f" or targets.weights is not None:
            return None
        top = float(data.rows(slice(_FIRST_ROWS)).max()) + 1
        if not 0 < top * data.n_columns * targets.n_classes < _MOST_GUESSED:
            return None
        room = np.full(data.n_columns, int(top + max(1, top // 16)), np.intp)
        encoder = code_encoder(room, targets.n_classes)
        counts, _ = count_slots(data, encoder, targets)
        counts[encoder.other_slots()] = 0
        if counts.sum() != data.n_rows * data.n_columns:
            return None
        sizes = [rows_with_counts(table_rows)[-1] + 1 for table_rows in encoder.split(counts)]
        order = np.arange(data.n_columns)
        return cls(Counts(counts), room)._arranged(order, np.maximum(sizes, least, dtype=np.intp))

    def by_column(self, table: Floats) -> list[Floats]:
        """Each column's table rows of the counts, or of a table that is laid out like them."""
        return code_encoder(self.sizes).split(table)

    def _arranged(self, order: Array, sizes: Array) -> Self:
        """A copy with column order[j] as column j, and room for sizes[j] codes."""
        check_size(sizes.sum(), self.counts.width, f"{sizes.sum():,} codes", "renumber them from 0")
        encoder, old = code_encoder(sizes), self.by_column(self.counts.array)
        array = np.zeros((encoder.slots, self.counts.width))
        for table_rows, j in zip(encoder.split(array), order.tolist(), strict=True):
            table_rows[: len(old[j])] = old[j][: len(table_rows)]
        return type(self)(Counts(array, self.counts.totals, self.counts.peak), sizes)

    def _grown(self, sizes: Array) -> Self:
        same = np.array_equal(sizes, self.sizes)
        return self if same else self._arranged(np.arange(len(sizes)), sizes)

    def moved(self, places: Array, n_columns: int) -> Self:
        order = places.argsort()
        return self._arranged(order, self.sizes[order])

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        sizes = np.maximum(self.sizes, other.sizes)
        result = self._grown(sizes)
        try:
            result.counts.add(other._grown(sizes).counts.array, sign, journal, other.table_rows)
        except TermError as error:
            column, code = code_encoder(sizes).locate(error.table_row)
            raise TermError(f"at code {code} {error}", column) from None
        return result

    def estimate(self, context: Context[CategoricalSettings], weight: float) -> Tables:
        log_prior, alpha = context.log_prior, context.settings.used_alpha
        encoder = code_encoder(self.sizes, width_for(len(log_prior)))
        table = new_table(encoder.slots, len(log_prior))
        for counts, table_rows in zip(
            encoder.split(self.counts.array), encoder.split(table), strict=True
        ):
            log_conditional(counts, alpha, out=table_rows)
        return Tables(log_prior, alpha > 0, Lookups(encoder, table, np.ones(len(self.sizes), bool)))

    def sections(self, context: Context[CategoricalSettings], weight: float) -> Sequence[Section]:
        alpha = context.settings.used_alpha
        return [
            Section(
                range(len(counts)),
                counts,
                log_conditional(counts, alpha),
                columns=[j] * len(counts),
            )
            for j, counts in enumerate(self.by_column(self.counts.array))
        ]

    def dump(self) -> Tree:
        counts = self.counts.array[code_encoder(self.sizes).level_slots()]
        return {**super().dump(), "counts": counts, "sizes": self.sizes.tolist()}

    @classmethod
    def tree_from_sklearn(cls, model: Any, settings: CategoricalSettings) -> Tree:
        counts = Counts(np.array(np.hstack(model.category_count_).T, np.float64, order="C"))
        return counts.dump() | {"sizes": [x.shape[1] for x in model.category_count_]}

    @classmethod
    def restore(cls, tree: Tree, place: Place[CategoricalSettings]) -> Self:
        sizes = tree["sizes"]
        expect(len(sizes) == place.schema.size, "there is not one size for each column")
        expect(all(type(size) is int and size > 0 for size in sizes), "a size is not positive")
        counts = restore_counts(tree, sum(sizes), place.n_classes)
        encoder = code_encoder(np.array(sizes, np.intp))
        return cls(counts.moved(slice(None), encoder.level_slots(), encoder.slots), encoder.sizes)


def _sizes_for(data: Dense, least: Array, targets: Targets, checker: Checker) -> Array:
    _, high, flags = scan(data, np.arange(data.n_columns, dtype=np.intp), targets.threads)
    checker.check(int(np.bitwise_or.reduce(flags)), data)
    sizes = np.maximum(np.floor(high) + 1, least)
    widest = int(sizes.argmax())
    check_size(
        float(np.minimum(sizes, 1e30).sum()),
        targets.n_classes,
        f"codes up to {sizes[widest] - 1:.15g} (in column {checker.name_of(widest)!r})",
        "renumber the codes from 0 or use NaiveBayes(kinds='categorical'), which takes any values",
    )
    return sizes.astype(np.intp)
