"""GaussianNB's term: the moments of all its columns, which share one floor for their variances."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._input.dense import Dense
from .._kernels.estimate.parameters import class_moments, densities
from .._settings.sklearn import GaussianSettings
from .._statistics.counting import count_moments
from .._statistics.moments import Moments, restore_moments
from .._support.typing import Array, Floats, Key, Tree
from .base import Context, Place
from .estimates import Tables, gaussians_of, new_parameters
from .gaussian import NO_LINES
from .matrix import MatrixBatch, MatrixTerm


class Normals(MatrixTerm[GaussianSettings]):
    """`counts` are the moments of every column."""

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
        parameters = new_parameters(*mean.shape)
        is_shared = densities(mean, variance, context.possible, parameters)
        gaussians = gaussians_of(np.arange(len(mean), dtype=np.intp), parameters, is_shared)
        return Tables(context.log_prior, floor > 0, gaussians=gaussians)

    @classmethod
    def tree_from_sklearn(cls, model: Any, settings: GaussianSettings) -> Tree:
        """Its floor may have come from its last batch alone. So the floor that is taken off is the
        one that `parameters` will add again, and `var_` stays as it is.
        """
        planes = np.zeros((5, *model.theta_.T.shape))
        planes[0] = model.class_count_
        planes[1], planes[3] = model.theta_.T, planes[0] * model.var_.T
        share = settings.var_smoothing / (1 + settings.var_smoothing)
        floor = share * class_moments(planes, False)[3].max()
        variance = model.var_.T.astype(np.float64) - floor
        planes[3] = planes[0] * np.where(variance > 1e-6 * floor, variance, 0)
        return Moments(planes, 1.0).dump()

    @classmethod
    def restore(cls, tree: Tree, place: Place[GaussianSettings]) -> Self:
        return cls(restore_moments(tree, place.schema.size, place.n_classes))
