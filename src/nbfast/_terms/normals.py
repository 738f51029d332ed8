"""The term of GaussianNB."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._settings.sklearn import GaussianSettings
from .._statistics.counting import count_moments
from .._statistics.moments import Moments, restore_moments
from .._support.typing import Key, Tree
from ..core._batch_scoring import Gaussians
from ..core._dense import Dense
from ..core._kernels.estimate.parameters import (
    class_moments,
)
from ..core._types import Array, Floats
from .base import NO_LINES, Context, Place
from .estimates import Tables
from .matrix import MatrixBatch, MatrixTerm


class Normals(MatrixTerm[GaussianSettings]):
    """The term of GaussianNB: the moments of all its columns, whose variances share one floor."""

    kind = "normals"
    scorecard_note = NO_LINES
    counts: Moments

    @classmethod
    def count(cls, keys: Sequence[Key], batch: MatrixBatch[GaussianSettings]) -> Sequence[Self]:
        assert isinstance(batch.data, Dense)
        columns = np.arange(batch.data.n_columns, dtype=np.intp)
        return [cls(count_moments(batch.data, columns, batch.targets, batch.checker))]

    def moved(self, places: Array, n_columns: int) -> Self:
        return type(self)(self.counts.select(places.argsort()))

    def parameters(self, settings: GaussianSettings) -> tuple[Floats, Floats, float]:
        """Means and variances by column and class, and the floor that the variances include."""
        mean, variance, _, pooled_variance = class_moments(self.counts.planes, False)
        floor = min(settings.var_smoothing * float(pooled_variance.max()), 1e307)
        variance += floor
        return mean, variance, floor

    def estimate(self, context: Context[GaussianSettings], weight: float) -> Tables:
        mean, variance, floor = self.parameters(context.settings)
        gaussians = Gaussians.of_moments(mean, variance, context.log_prior)
        return Tables(context.log_prior, floor > 0, gaussians=gaussians)

    @classmethod
    def arguments_from_sklearn(cls, model: Any, settings: GaussianSettings) -> dict[str, Any]:
        """Its floor may have come from one batch alone, and lie below the one that all rows give.

        Then a lower `var_smoothing` keeps its variances.
        """
        widest, least = _with_their_floor(model)[1], float(model.var_.min())
        is_below = least * (1 + 1e-6) < (widest - least) * settings.var_smoothing
        return {"var_smoothing": max(least, 0) / (widest - least)} if is_below else {}

    @classmethod
    def tree_from_sklearn(cls, model: Any, settings: GaussianSettings) -> Tree:
        """The floor that is taken off is the one that `parameters` will add again."""
        planes, widest = _with_their_floor(model)
        floor = widest * settings.var_smoothing / (1 + settings.var_smoothing)
        variance = model.var_.T.astype(np.float64) - floor
        planes[3] = planes[0] * np.where(variance > 1e-6 * floor, variance, 0)
        return Moments(planes, 1.0).dump()

    @classmethod
    def restore(cls, tree: Tree, place: Place[GaussianSettings]) -> Self:
        return cls(restore_moments(tree, place.schema.size, place.n_classes))


def _with_their_floor(model: Any) -> tuple[Floats, float]:
    """The moments of a scikit-learn model, and its widest column's variance."""
    planes = np.zeros((5, *model.theta_.T.shape))
    planes[0] = model.class_count_
    planes[1], planes[3] = model.theta_.T, planes[0] * model.var_.T
    return planes, float(class_moments(planes, False)[3].max())
