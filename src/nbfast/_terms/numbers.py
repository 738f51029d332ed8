"""What the kinds for numbers share: a value that is none of the numbers is counted by its form."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import compress
from typing import Self

import numpy as np

from .._encoding.forms import FormCodes
from .._encoding.levels import Levels
from .._input.columns import factorize
from .._input.forms import has_digits
from .._input.notation import COUNTED
from .._kernels.count.update import Journal
from .._statistics.errors import check_whole, expect, never_learnt
from .._statistics.keyed import KeyedCounts, restore_keyed
from .._support.typing import ClassOrder, Key, Tree
from ..core._batch_counting import Targets
from ..core._limits import check_size
from ..core._types import Floats
from .batch import Batch, BatchColumn
from .repeats import hashes_of_levels
from .table import ColumnTerm, TablePlace

_LEAST_RARE_FORMS, _RARE_SHARE = 2, 0.01


class NumberTerm(ColumnTerm):
    """The term of a column of numbers or dates.

    `counts` are those of its numbers. `forms` counts its other values, and is None unless training
    had strings in the column.
    """

    forms: KeyedCounts | None = None

    @classmethod
    @abstractmethod
    def count_numbers(cls, columns: Sequence[BatchColumn], batch: Batch) -> Sequence[Self]:
        """Return a term for each column, without its forms."""

    @classmethod
    def count(cls, keys: Sequence[Key], batch: Batch) -> Sequence[Self]:
        columns = list(map(batch.column, keys))
        terms = cls.count_numbers(columns, batch)
        for term, column in zip(terms, columns, strict=True):
            if column.notation.others == COUNTED:
                term.forms = _count_forms(column, batch.targets)
        return terms

    @property
    def n_forms(self) -> int:
        return self.forms.live if self.forms else 0

    @property
    def is_empty(self) -> bool:
        return not (self.counts.live or self.n_forms)

    @property
    def n_dense_rows(self) -> int:
        return self.counts.size + (self.forms.size if self.forms else 0)

    def form_counts(self, class_order: ClassOrder | None = None) -> tuple[list[str], Floats]:
        """Return the forms in sorted order, and their counts. By default classes are as stored."""
        assert self.forms
        names, table_rows = self.forms.present()
        order = np.array(sorted(range(len(names)), key=names.__getitem__), np.intp)
        class_order = class_order or tuple(range(self.forms.width))
        return sorted(names), self.forms.gather(class_order, table_rows[order])

    def form_names(self) -> list[str]:
        return sorted(self.forms.present()[0]) if self.forms else []

    @property
    def is_irregular(self) -> bool:
        """Whether the column has several rare forms with digits, as what people type freely does.

        New rows are then bound to bring others, so one is no sign that a request is at fault.
        """
        if self.n_forms < _LEAST_RARE_FORMS:
            return False
        forms, counts = self.form_counts()
        n_rows = self.rows_present(tuple(range(counts.shape[1]))).sum()
        rare = compress(forms, (counts.sum(axis=1) < _RARE_SHARE * n_rows).tolist())
        return sum(map(has_digits, rare)) >= _LEAST_RARE_FORMS

    @abstractmethod
    def form_codes(self) -> FormCodes:
        """Return the number that the kernels are to get for each form."""

    def value_keys(self, column: BatchColumn) -> Floats:
        keys = column.floats()
        if self.forms and (forms := column.parsed.forms):
            keys = np.where(np.isnan(keys), hashes_of_levels(forms), keys)
        return keys

    def rows_present(self, class_order: ClassOrder) -> Floats:
        rows = self.counts.gather_totals(class_order)
        return rows + self.forms.gather_totals(class_order) if self.forms else rows

    def plus_numbers(self, other: Self, sign: int, journal: Journal) -> Self:
        """Do what `plus` does, for the counts of the numbers alone."""
        return ColumnTerm.plus(self, other, sign, journal)

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        total, forms = self.plus_numbers(other, sign, journal), self.forms
        if forms and other.forms and other.n_forms:
            forms = forms.plus(other.forms, sign, journal)
        elif sign < 0 and other.n_forms:
            raise never_learnt()
        elif sign > 0:
            forms = forms or other.forms
        return total if total.forms is forms else total.changed(forms=forms)

    def check_whole(self) -> None:
        super().check_whole()
        if self.forms:
            check_whole(self.forms.array)

    def copy(self, class_order: ClassOrder) -> Self:
        return super().copy(class_order).changed(forms=self.forms and self.forms.copy(class_order))

    def scaled(self, factor: float) -> Self:
        return super().scaled(factor).changed(forms=self.forms and self.forms.scaled(factor))

    def emptied(self) -> Self:
        return super().emptied().changed(forms=self.forms and self.forms.emptied())

    def dump(self) -> Tree:
        forms = None
        if self.forms:
            names, counts = self.form_counts()
            forms = KeyedCounts(Levels(names), counts, self.forms.totals, self.forms.peak).dump()
        return {**super().dump(), "forms": forms}

    def restore_forms(self, tree: Tree, place: TablePlace) -> None:
        if tree["forms"] is not None:
            self.forms = restore_keyed(tree["forms"], place.n_classes)
            expect(set(map(type, self.forms.keys.values)) <= {str}, "a form is not a string")
            notation = place.schema.notations.get(place.name)
            expect(notation and notation.others == COUNTED, "a column's forms have no notation")


def _count_forms(column: BatchColumn, targets: Targets) -> KeyedCounts:
    forms = column.parsed.forms
    if forms is None:
        return KeyedCounts(Levels(), np.zeros((0, targets.n_classes)))
    rows = np.flatnonzero(np.array([*(x is not None for x in forms.levels), False])[forms.codes])
    codes, names, _ = factorize([forms.levels[code] for code in forms.codes[rows].tolist()])
    check_size(len(names), targets.n_classes, f"{len(names):,} levels")
    counts, targets = np.zeros((len(names), targets.n_classes)), targets.take(rows)
    np.add.at(counts, (codes, targets.class_ids), targets.row_weights())
    return KeyedCounts(Levels(names), counts)
