"""GaussianNB's term: the moments of all its columns, which share one floor for their variances."""

from typing import Any, Self

import numpy as np

from .._input.dense import Dense
from .._input.faults import Checker
from .._kernels.estimate.parameters import class_moments, densities
from .._settings.stand_ins import GaussianSettings
from .._statistics.counting import Targets, count_moments
from .._statistics.moments import Moments, restore_moments
from .._support.typing import Array, Floats, Tree
from .base import RowTerm
from .gaussian import NO_LINES
from .tables import Tables, gaussians_of, new_parameters


class Normals(RowTerm):
    """`counts` are the moments of every column."""

    kind = "normals"
    scorecard_note = NO_LINES
    counts: Moments

    @classmethod
    def count(
        cls, data: Dense, targets: Targets, checker: Checker, settings: object, known: Self | None
    ) -> Self:
        return cls(count_moments(data, np.arange(data.n_columns, dtype=np.intp), targets, checker))

    def moved(self, places: Array, n_columns: int) -> Self:
        return type(self)(self.counts.select(places.argsort()))

    def parameters(self, settings: GaussianSettings) -> tuple[Floats, Floats, float]:
        """Means and variances by column and class, and the floor that the variances include."""
        mean, variance, _, pooled_variance = class_moments(self.counts.planes, False)
        floor = min(settings.var_smoothing * float(pooled_variance.max()), 1e307)
        variance += floor
        return mean, variance, floor

    def estimate(
        self, settings: GaussianSettings, class_counts: Floats, log_prior: Floats
    ) -> Tables:
        mean, variance, floor = self.parameters(settings)
        parameters = new_parameters(*mean.shape)
        is_shared = densities(mean, variance, (log_prior > -np.inf).tobytes(), parameters)
        gaussians = gaussians_of(np.arange(len(mean), dtype=np.intp), parameters, is_shared)
        return Tables(log_prior, floor > 0, gaussians=gaussians)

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
    def restore(cls, tree: Tree, n_columns: int, n_classes: int) -> Self:
        return cls(restore_moments(tree, n_columns, n_classes))
