"""The base classes of NaiveBayes's terms: of one column, of a column of numbers, or of several."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from .._input.coders import FormCodes
from .._input.columns import as_coded, factorize
from .._input.notation import COUNTED, has_digits
from .._input.schema import Schema
from .._kernels.model import Estimate, Journal, RowColumn, RowJoint, shortfall
from .._model.counts import Counts, TermError, check_whole, expect, never_learnt
from .._model.state import State
from .._model.terms import Context, Term, TermLocation
from .._support.display import LevelTable
from .._support.typing import ClassOrder, JointKey, Key, Scalar, Tree
from ..core._batch_counting import Targets
from ..core._kernels.estimate.parameters import m_estimate
from ..core._limits import check_size
from ..core._types import Array, Floats
from .batch import Batch, BatchColumn
from .counted_rows import CountedRows, hashes_of_levels
from .levels import KeyedCounts, Levels, restore_keyed
from .settings import TableSettings

TableContext: TypeAlias = Context[TableSettings]
TableLocation: TypeAlias = TermLocation[TableSettings]

# A column is irregular if at least this many forms with digits each have under this share of rows.
_LEAST_RARE_FORMS = 2
_RARE_SHARE = 0.01


class Penalty(NamedTuple):
    """The penalty on one weight: curvature * (weight - centre)^2 / 2.

    Only a weight that `is_signed` may fall below 0.
    """

    centre: float
    curvature: float
    is_signed: bool = False


class TableTerm(Term[TableSettings, Batch]):
    """A term of NaiveBayes. Its weight can be fitted, under its `penalty`."""

    penalty: ClassVar[Penalty]

    @property
    def is_empty(self) -> bool:
        """Whether the term has counted nothing."""
        return not self.counts.live

    @property
    def has_one_value(self) -> bool:
        """Whether this is a column in which all rows had the same value, as a tick box's do."""
        return False

    @abstractmethod
    def leave_one_out(self, key: Key, held_out: Batch, context: TableContext) -> Floats:
        """Return the log-likelihood by row and class, with each row's `taken` out of the counts."""


class ColumnTerm(TableTerm):
    """The term of one column.

    `unlisted` is the weight of the rows that had a value but are not in the counts, if known.
    """

    penalty = Penalty(1, 1)
    saved_as: ClassVar[tuple[str, ...]]  # the values of "type" in what `dump` gives
    auto_smoothing: ClassVar[str] = "laplace"  # what smoothing="auto" stands for
    repeats_by_chance: ClassVar[bool] = True  # two rows may have one value without being copies
    unlisted: Counts | None = None

    def named_in_error(self, key: Key, schema: Schema, error: TermError) -> str:
        return f"column {schema.name_of_term(key)!r}"

    def uses_m_estimate(self, settings: TableSettings) -> bool:
        smoothing = self.auto_smoothing if settings.smoothing == "auto" else settings.smoothing
        return smoothing == "m-estimate"

    def pseudo_count(self, context: TableContext, counts: Floats, share: float = 1.0) -> Any:
        """Return what smoothing adds to each count, or None for Good-Turing.

        That is one number under Laplace smoothing, and one for each class under the m-estimate.
        `counts` are by level and class, or are their totals by class. The estimate takes this
        `share` of lambda.
        """
        alpha = context.settings.conditional_alpha
        if not (alpha and self.uses_m_estimate(context.settings)):
            return alpha and alpha * share
        totals = counts if counts.ndim == 1 else counts.sum(axis=0)
        return m_estimate(totals, alpha * share * max(context.n_with_rows, 1))

    def value_keys(self, column: BatchColumn) -> Floats:
        """Return a number for each row that is equal where the values are, and NaN if missing."""
        return hashes_of_levels(as_coded(column.cells))

    def rows_present(self, class_order: ClassOrder) -> Floats:
        listed = self.counts.gather_totals(class_order)
        return listed + self.unlisted.gather_totals(class_order) if self.unlisted else listed

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        result = super().plus(other, sign, journal)
        if self.unlisted and other.unlisted:
            self.unlisted.plus(other.unlisted, sign, journal)
        elif other.unlisted:
            return result.changed(unlisted=other.unlisted)
        return result

    def copy(self, class_order: ClassOrder) -> Self:
        unlisted = self.unlisted and self.unlisted.copy(class_order)
        return super().copy(class_order).changed(unlisted=unlisted)

    def emptied(self) -> Self:
        return super().emptied().changed(unlisted=self.unlisted and self.unlisted.emptied())

    def scaled(self, factor: float) -> Self:
        unlisted = self.unlisted and self.unlisted.scaled(factor)
        return super().scaled(factor).changed(unlisted=unlisted)

    def pruned(self, min_count: float) -> Self:
        """Return the term without the levels seen under `min_count` times. It may be modified."""
        return self

    def with_settings(self, settings: TableSettings, name: Scalar) -> Self:
        if (kind := settings.kind_of(name)) not in (None, self.kind):
            raise TermError(f"was learnt as {self.kind}, so it cannot become {kind}; call fit")
        return self

    def summands(self, context: TableContext, name: Scalar) -> Sequence["ColumnTerm"]:
        if context.settings.counts_missing(name, self.has_one_value):
            present = self.rows_present(context.class_order)
            missing_counts = shortfall(context.class_counts, present, context.peak)
            if missing_counts.any():
                return self.with_missing(missing_counts, context.class_order)
        return [self]

    @abstractmethod
    def with_missing(
        self, missing_counts: Floats, class_order: ClassOrder
    ) -> Sequence["ColumnTerm"]:
        """Return the term's summands, given the weight of its missing values by class.

        The last summand has a level for those values.
        """

    def for_rows(self, settings: TableSettings, weight: float) -> RowColumn:
        """Return the term as the row model sees it. By default its rows go by the batch code."""
        return RowColumn()

    @abstractmethod
    def estimate(self, context: TableContext, weight: float) -> Estimate: ...

    @abstractmethod
    def table(self, name: str, classes: Sequence[Scalar], context: TableContext) -> LevelTable:
        """Return the table that `NaiveBayes.table` shows for the column."""

    @abstractmethod
    def information(self, context: TableContext) -> float:
        """Return the column's mutual information with the class, beyond what chance would give."""

    def dump(self) -> Tree:
        return {**super().dump(), "unlisted": self.unlisted and self.unlisted.dump()}


class Schedule(NamedTuple):
    """How all of a model's weights are fitted: on which rows, from where, and in how many steps.

    `start` is where every column's weight starts, or else an array of all the weights.
    """

    rows: Array
    importance: Floats
    column_penalty: Penalty
    start: float | Floats
    steps: int


class JointTerm(TableTerm):
    """A term of any number of columns, which keep their single terms too.

    `fit` chooses it, and updates keep it.
    """

    penalty = Penalty(0, 3)
    saved_as: ClassVar[str]  # the name of their list in the model file
    schedule: Schedule | None = None  # if it was chosen while the weights were being fitted

    @classmethod
    @abstractmethod
    def is_asked_for(cls, settings: TableSettings) -> bool: ...

    @classmethod
    @abstractmethod
    def choose(cls, rows: CountedRows) -> Mapping[JointKey, Self]:
        """Return the terms that a new model is to have, with no counts yet."""

    @abstractmethod
    def for_rows(self, key: JointKey, state: State) -> RowJoint:
        """Return the term as the row model sees it."""

    def after_pruning(self, columns: Sequence[ColumnTerm | None]) -> Self:
        """Return the term without the counts of the levels that its columns have lost."""
        return self


class HasInnerWeights(ABC):
    """A term that has several weights to fit inside it, and an offset for each class."""

    @abstractmethod
    def inner_penalties(self, settings: TableSettings) -> list[Penalty]:
        """Return the penalty on each of the weights."""

    def leave_one_out(self, key: Key, held_out: Batch, context: TableContext) -> Floats:
        """Return zeros, since the weight of the term as a whole multiplies nothing."""
        return np.zeros((held_out.table.n_rows, held_out.targets.n_classes))

    @abstractmethod
    def leave_one_out_by_weight(
        self, key: Key, held_out: Batch, context: TableContext, out: Array
    ) -> Array:
        """Write the leave-one-out log-likelihoods that each inner weight multiplies.

        `out` holds zeros, by weight, class and row. The result marks the rows that get the offsets.
        """

    @abstractmethod
    def with_inner_weights(self, weights: Floats, offsets: Floats) -> Self:
        """Return a copy of the term that uses these fitted weights and offsets."""


def offsets_in(offsets: Floats | None, class_order: ClassOrder) -> Floats:
    """Return offsets that are stored by class id in the given order of classes.

    A class that came after they were fitted gets 0.
    """
    known = () if offsets is None else offsets.tolist()
    return np.array([known[k] if 0 <= k < len(known) else 0.0 for k in class_order])


class NumberTerm(ColumnTerm):
    """The term of a column of numbers or dates.

    A value that is none of those is counted by its form. `counts` are those of the numbers. `forms`
    counts the other values, and is None unless training had strings in the column.
    """

    forms: KeyedCounts | None = None

    @classmethod
    @abstractmethod
    def count_numbers(cls, columns: Sequence[BatchColumn], batch: Batch) -> Sequence[Self]:
        """Return a term for each column, without its forms."""

    @classmethod
    def count(cls, keys: Sequence[Key], batch: Batch) -> Sequence[Self]:
        columns = [batch.column(key) for key in keys]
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
        """Return the forms that have counts, in sorted order."""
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
        """Stage adding or subtracting the counts of the numbers alone, and return the sum to be."""
        return ColumnTerm.plus(self, other, sign, journal)

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        total = self.plus_numbers(other, sign, journal)
        forms = self.forms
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

    def restore_forms(self, tree: Tree, location: TableLocation) -> None:
        """Check the counts of the forms that `dump` saved, and set `forms` to them."""
        if tree["forms"] is not None:
            self.forms = restore_keyed(tree["forms"], location.n_classes)
            expect(set(map(type, self.forms.keys.values)) <= {str}, "a form is not a string")
            notation = location.schema.notations.get(location.name)
            expect(notation and notation.others == COUNTED, "a column's forms have no notation")


def _count_forms(column: BatchColumn, targets: Targets) -> KeyedCounts:
    """Count by form and class those of a column's values that are not numbers."""
    forms = column.parsed.forms
    if forms is None:
        return KeyedCounts(Levels(), np.zeros((0, targets.n_classes)))
    rows = np.flatnonzero(forms.has_level([level is not None for level in forms.levels]))
    codes, names, _ = factorize([forms.levels[code] for code in forms.codes[rows].tolist()])
    check_size(len(names), targets.n_classes, f"{len(names):,} levels")
    counts = np.zeros((len(names), targets.n_classes))
    targets = targets.take(rows)
    np.add.at(counts, (codes, targets.class_ids), targets.row_weights())
    return KeyedCounts(Levels(names), counts)
