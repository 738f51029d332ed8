"""The terms of NaiveBayes: of one column or of several, and what only some of them can do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from .._input.columns import as_coded
from .._input.schema import Schema
from .._kernels.count.update import Journal
from .._kernels.score.row import Estimate
from .._settings.naive_bayes import TableSettings
from .._statistics.counts import Counts, shortfall
from .._statistics.errors import TermError
from .._support.display import LevelTable
from .._support.typing import ClassOrder, JointKey, Key, Scalar, Tree
from ..core._kernels.estimate.parameters import m_estimate
from ..core._types import Array, Floats
from .base import Context, Place, Term
from .batch import Batch, BatchColumn
from .counted_rows import CountedRows
from .repeats import hashes_of_levels

TableContext: TypeAlias = Context[TableSettings]
TablePlace: TypeAlias = Place[TableSettings]


class Penalty(NamedTuple):
    """The penalty on one weight: curvature * (weight - centre)^2 / 2."""

    centre: float
    curvature: float


class TableTerm(Term[TableSettings, Batch]):
    """A term of NaiveBayes. Its weight can be fitted, under its `penalty`."""

    penalty: ClassVar[Penalty]

    @property
    def is_empty(self) -> bool:
        return not self.counts.live

    @property
    def has_one_value(self) -> bool:
        """Whether it is a column in which all rows had the same value, as a tick box's do."""
        return False

    def summands(self, context: TableContext, name: Any) -> Sequence["TableTerm"]:
        return [self]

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

    def pseudo_count(self, context: TableContext, counts: Floats, share: float = 1.0) -> Any:
        """What is added to each count, for counts, or their totals, by class. None is Good-Turing.

        The estimate takes this `share` of lambda.
        """
        alpha, smoothing = context.settings.conditional_alpha, context.settings.smoothing
        if not alpha or (self.auto_smoothing if smoothing == "auto" else smoothing) == "laplace":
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
        return (
            super()
            .copy(class_order)
            .changed(unlisted=self.unlisted and self.unlisted.copy(class_order))
        )

    def emptied(self) -> Self:
        return super().emptied().changed(unlisted=self.unlisted and self.unlisted.emptied())

    def scaled(self, factor: float) -> Self:
        unlisted = self.unlisted and self.unlisted.scaled(factor)
        return super().scaled(factor).changed(unlisted=unlisted)

    def pruned(self, min_count: float) -> Self:
        """Return it without the levels that were seen less often. This term may be modified."""
        return self

    def with_settings(self, settings: TableSettings, name: Scalar) -> Self:
        if (kind := settings.kind_of(name)) not in (None, self.kind):
            raise TermError(f"was learnt as {self.kind}, so it cannot become {kind}; call fit")
        return self

    def summands(self, context: TableContext, name: Scalar) -> Sequence["ColumnTerm"]:
        if not context.settings.counts_missing(name, self.has_one_value):
            return [self]
        missing_counts = shortfall(
            context.class_counts, self.rows_present(context.class_order), context.peak
        )
        return (
            self.with_missing(missing_counts, context.class_order)
            if missing_counts.any()
            else [self]
        )

    @abstractmethod
    def with_missing(
        self, missing_counts: Floats, class_order: ClassOrder
    ) -> Sequence["ColumnTerm"]:
        """Its summands, if missing values of this weight count. The last has a level for them."""

    def estimate_for(self, value: Any, context: TableContext, weight: float) -> Estimate | None:
        """An estimate that is only good for this value, if that is much less work."""
        return None

    @abstractmethod
    def estimate(self, context: TableContext, weight: float) -> Estimate: ...

    @abstractmethod
    def table(self, name: str, classes: Sequence[Scalar], context: TableContext) -> LevelTable:
        """What `NaiveBayes.table` shows."""

    @abstractmethod
    def information(self, context: TableContext) -> float:
        """The column's mutual information with the class, beyond what chance would give."""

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
    """A term of any number of columns, beside their own. `fit` chooses it, and updates keep it."""

    penalty = Penalty(0, 3)
    saved_as: ClassVar[str]  # the name of their list in the model file
    schedule: Schedule | None = None  # if it was chosen while the weights were being fitted

    @classmethod
    @abstractmethod
    def is_asked_for(cls, settings: TableSettings) -> bool: ...

    @classmethod
    @abstractmethod
    def choose(cls, rows: CountedRows) -> Mapping[JointKey, Self]:
        """The terms that a new model is to have, with no counts yet."""

    def after_pruning(self, columns: Sequence[ColumnTerm | None]) -> Self:
        """Without the counts of levels that its columns' terms have lost."""
        return self


class HasInnerWeights(ABC):
    """A term with several weights of its own to fit, and an offset for each class."""

    inner_penalty: ClassVar[Penalty] = Penalty(0, 1)

    @property
    @abstractmethod
    def n_inner_weights(self) -> int: ...

    def leave_one_out(self, key: Key, held_out: Batch, context: TableContext) -> Floats:
        """The term's own weight multiplies nothing."""
        return np.zeros((held_out.table.n_rows, held_out.targets.n_classes))

    @abstractmethod
    def leave_one_out_by_weight(
        self, key: Key, held_out: Batch, context: TableContext, out: Array
    ) -> Array:
        """Write `leave_one_out` to zeros by weight, class and row. Return who gets the offsets."""

    @abstractmethod
    def with_inner_weights(self, weights: Floats, offsets: Floats) -> Self: ...


def offsets_in(offsets: Floats | None, class_order: ClassOrder) -> Floats:
    """Offsets by class id, in this order. A class that came after they were fitted has none."""
    known = () if offsets is None else offsets.tolist()
    return np.array([known[k] if 0 <= k < len(known) else 0.0 for k in class_order])
