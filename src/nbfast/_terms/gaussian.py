"""A Gaussian column of NaiveBayes: a mean and a variance for each class."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._encoding.coders import EXACT_INTEGERS
from .._kernels.count.update import ROUNDING, Journal, add_to_moments
from .._kernels.estimate.parameters import VARIANCE_FLOOR, class_moments, column_density
from .._kernels.score.row import Normal
from .._math.information import mutual_information_of_normals
from .._math.normal import log_density, ratio
from .._statistics.counting import count_moments
from .._statistics.moments import Moments, restore_moments
from .._statistics.refusals import Refusal
from .._support.display import LevelTable
from .._support.typing import Floats, Key, Lanes, Scalar, Tree
from .batch import Batch
from .lookup import Present
from .table import ColumnTerm, TableContext, TablePlace

NO_LINES = "Gaussian columns have no lines, since their points vary with the value"


class Gaussian(ColumnTerm):
    """`counts` are the moments of one column."""

    kind = "gaussian"
    saved_as = ("moments",)
    scorecard_note = NO_LINES
    counts: Moments

    @classmethod
    def count(cls, keys: Sequence[Key], batch: Batch) -> Sequence[Self]:
        columns = list(map(batch.column, keys))
        data, sources, checker = batch.dense(columns)
        try:
            moments = count_moments(data, sources, batch.targets, checker)
        except Refusal as refusal:
            raise refusal.named(columns[refusal.line].name) from None
        return [cls(moments.select([i])) for i in range(len(columns))]

    def learn_row(self, value: Any, lane: int, journal: Journal) -> bool:
        is_number = type(value) is float or (type(value) is int and abs(value) < EXACT_INTEGERS)
        moments = self.counts
        if not is_number or moments.least > 1:
            return False
        moments.make_room(lane + 1)
        return add_to_moments(moments.planes, value, lane, journal)

    def with_gaps(self, gaps: Floats, lanes: Lanes) -> Sequence[ColumnTerm]:
        return [self, Present(self.rows_present(lanes), gaps, lambda column: column.numbers)]

    def estimate(self, context: TableContext, weight: float) -> Normal:
        return Normal(*column_density(self.counts.planes, context.lanes, weight, context.possible))

    def table(self, name: str, classes: Sequence[Scalar], context: TableContext) -> LevelTable:
        values = np.vstack(class_moments(self.counts.planes, True)[:2])
        return LevelTable(f"{name} by class", ["mean", "variance"], classes, values)

    def information(self, context: TableContext) -> float:
        mean, variance, _, _ = class_moments(self.counts.planes, True)
        return mutual_information_of_normals(self.counts.weights[0], mean[0], variance[0])

    def leave_one_out(self, key: Key, held_out: Batch, context: TableContext) -> Floats:
        column, taken = held_out.column(key), held_out.targets.by_class()
        mean, _, pooled_mean, pooled_variance = class_moments(self.counts.planes, False)
        if not pooled_variance.any():
            return np.zeros(taken.shape)
        x, (weight, _, _, squares, _) = column.floats()[:, None], self.counts.planes
        left = weight - taken
        has_values = left > ROUNDING * weight
        gap = np.where(np.isnan(x), 0.0, x - mean)
        move = gap * ratio(taken, np.where(has_values, left, 0.0))
        variance = ratio(np.maximum(squares - move * gap * weight, 0), left)
        variance = np.where(has_values, variance, pooled_variance)
        mean = np.where(has_values, mean - move, pooled_mean)
        return log_density(x, mean, variance + VARIANCE_FLOOR * pooled_variance)

    def dump(self) -> Tree:
        return {"type": "moments", **super().dump()}

    @classmethod
    def restore(cls, tree: Tree, place: TablePlace) -> Self:
        return cls(restore_moments(tree, 1, place.n_classes))
