"""A Gaussian column, which has a mean and a variance for each class."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._input.coders import FormCodes, coded_numbers, codes_of
from .._kernels.model import ROUNDING, GaussianColumn, Normal, RowColumn
from .._model.counting import count_moments
from .._model.counts import TermError
from .._model.formulas import log_density, mutual_information_of_normals, ratio
from .._model.moments import Moments, restore_moments
from .._model.terms import NO_LINES
from .._support.display import LevelTable
from .._support.typing import ClassOrder, Key, Scalar, Tree
from ..core._kernels.estimate.parameters import VARIANCE_FLOOR, class_moments, column_density
from ..core._types import Floats
from .batch import Batch, BatchColumn
from .lookup import Present
from .settings import TableSettings
from .terms import ColumnTerm, NumberTerm, TableContext, TableLocation


class Gaussian(NumberTerm):
    """The term of a Gaussian column of NaiveBayes. `counts` are its moments."""

    kind = "gaussian"
    saved_as = ("moments",)
    scorecard_note = NO_LINES
    counts: Moments

    @classmethod
    def count_numbers(cls, columns: Sequence[BatchColumn], batch: Batch) -> Sequence[Self]:
        data, sources, checker = batch.dense(columns)
        try:
            moments = count_moments(data, sources, batch.targets, checker)
        except TermError as error:
            raise error.named(columns[error.table_row].name) from None
        return [cls(moments.select([i])) for i in range(len(columns))]

    def for_rows(self, settings: TableSettings, weight: float) -> RowColumn:
        return RowColumn() if self.n_forms else GaussianColumn(self)

    def with_missing(
        self, missing_counts: Floats | None, class_order: ClassOrder
    ) -> Sequence[ColumnTerm]:
        forms = self.form_names()
        counts = self.counts.gather_totals(class_order)
        if forms:
            counts = np.vstack([counts, self.form_counts(class_order)[1]])
        return [
            self,
            Present(
                counts, missing_counts, lambda column: coded_numbers(column.parsed, forms), forms
            ),
        ]

    def summands(self, context: TableContext, name: Scalar) -> Sequence[ColumnTerm]:
        summands = super().summands(context, name)
        # Forms need the second summand even if missing values do not.
        if self.n_forms and len(summands) == 1:
            return self.with_missing(None, context.class_order)
        return summands

    def form_codes(self) -> FormCodes:
        return codes_of(self.form_names()) if self.n_forms else {}

    def estimate(self, context: TableContext, weight: float) -> Normal:
        return Normal(
            *column_density(self.counts.planes, context.class_order, weight, context.possible)
        )

    def table(self, name: str, classes: Sequence[Scalar], context: TableContext) -> LevelTable:
        values = np.vstack(class_moments(self.counts.planes, True)[:2])
        return LevelTable(f"{name} by class", ["mean", "variance"], classes, values)

    def information(self, context: TableContext) -> float:
        mean, variance, _, _ = class_moments(self.counts.planes, True)
        return mutual_information_of_normals(self.counts.weights[0], mean[0], variance[0])

    def leave_one_out(self, key: Key, held_out: Batch, context: TableContext) -> Floats:
        taken = held_out.taken.dense(held_out.targets.n_classes)
        mean, _, pooled_mean, pooled_variance = class_moments(self.counts.planes, False)
        if not pooled_variance.any():
            return np.zeros(taken.shape)
        x = held_out.column(key).floats()[:, None]
        weight, _, _, squares, _ = self.counts.planes

        # Welford's update, run backwards, takes each row out of the mean and the squares.
        weight_left = weight - taken
        has_values = weight_left > ROUNDING * weight
        distance = np.where(np.isnan(x), 0.0, x - mean)
        shift = distance * ratio(taken, np.where(has_values, weight_left, 0.0))
        variance = ratio(np.maximum(squares - shift * distance * weight, 0), weight_left)
        # A class that has no values left falls back on the moments of all the classes.
        variance = np.where(has_values, variance, pooled_variance)
        mean = np.where(has_values, mean - shift, pooled_mean)
        return log_density(x, mean, variance + VARIANCE_FLOOR * pooled_variance)

    def dump(self) -> Tree:
        return {"type": "moments", **super().dump()}

    @classmethod
    def restore(cls, tree: Tree, location: TableLocation) -> Self:
        return cls(restore_moments(tree, 1, location.n_classes))
