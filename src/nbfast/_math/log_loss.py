"""Finds the terms' weights, and offsets by class, that minimise a penalised log-loss."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._terms.table import Penalty
from ..core._types import Array, Floats

_LARGEST_TOTAL = 50_000


class Problem(NamedTuple):
    """The rows that weights are fitted on.

    Their scores are log_prior + weights @ log_likelihoods + offsets.T @ has_offset.
    """

    log_likelihoods: Array  # by weight, class and row: float64 or float32
    has_offset: Array  # 0 or 1, by set of offsets and row
    log_prior: Floats
    labels: Array
    importance: Floats  # of each row's loss

    def scores(self, weights: Floats, offsets: Floats) -> Floats:
        """By class and row, with 0 for each row's best."""
        flat = self.log_likelihoods.reshape(len(weights), -1)
        summed = weights.astype(flat.dtype, copy=False) @ flat
        scores: Floats = summed.reshape(self.log_likelihoods.shape[1:])
        scores += self.log_prior.astype(flat.dtype, copy=False)[:, None]
        if len(offsets):
            scores += np.dot(offsets.T.astype(flat.dtype, copy=False), self.has_offset)
        scores -= scores.max(axis=0)
        return scores

    def loss(self, weights: Floats, offsets: Floats) -> tuple[float, Floats]:
        """The summed log-loss, and its gradient by the weights and then the offsets."""
        flat, rows = self.log_likelihoods.reshape(len(weights), -1), np.arange(len(self.labels))
        scores = self.scores(weights, offsets)
        residual = np.exp(scores)
        total = residual.sum(axis=0)
        loss = float(self.importance @ (np.log(total) - scores[self.labels, rows]))
        residual *= (self.importance / total).astype(flat.dtype, copy=False)
        residual[self.labels, rows] -= self.importance
        return loss, np.append(flat @ residual.ravel(), self.has_offset @ residual.T)

    def curvatures(self) -> Floats:
        """An approximate second derivative by each weight and offset.

        It centres `log_likelihoods` in place.
        """
        found, rows, n_classes = [], np.arange(len(self.labels)), len(self.log_prior)
        for term in self.log_likelihoods:
            np.maximum(term, -1e100, out=term)
            term -= term[self.labels, rows]
            against = np.maximum(term, -10)  # a class that is far behind adds no curvature
            found.append(np.einsum("kn,kn->n", against, against) @ self.importance / n_classes)
        by_class = np.bincount(self.labels, self.importance, n_classes)
        return 0.05 * np.append(found, np.tile(by_class, len(self.has_offset)))


class Search(NamedTuple):
    """When the optimiser stops; and, if they are known, where it starts and `Problem.curvatures`.

    Those have the weights and then the offsets.
    """

    tolerance: float
    steps: int = 500
    start: Floats | None = None
    curvatures: Floats | None = None


def fit_weights(
    problem: Problem, penalties: Sequence[Penalty], search: Search, minimize: Any
) -> tuple[Floats, Floats]:
    """Weights that are not negative, and offsets under Penalty(0, 1). `problem` may be modified.

    `minimize` is SciPy's. It works on variables that are scaled by their curvature, so that even
    log-likelihoods in the billions, as a narrow Gaussian gives, leave its steps in proportion.
    """
    n, shape = len(penalties), (len(problem.has_offset), len(problem.log_prior))
    centre, curvature = np.array([*penalties, *[Penalty(0, 1)] * (shape[0] * shape[1])], float).T
    unit = max(1.0, problem.importance.sum() / _LARGEST_TOTAL)  # or the first step would stall
    problem, curvature = problem._replace(importance=problem.importance / unit), curvature / unit
    scale = np.sqrt(
        curvature + (problem.curvatures() if search.curvatures is None else search.curvatures)
    )

    def scaled(point: Floats) -> tuple[float, Floats]:
        found = point / scale
        loss, gradient = problem.loss(found[:n], found[n:].reshape(shape))
        pull = curvature * (found - centre)
        return loss + float(pull @ (found - centre)) / 2, (gradient + pull) / scale

    near_centre = centre * np.minimum(scale, np.sqrt(problem.importance.sum()) / 4)
    result = minimize(
        scaled,
        near_centre if search.start is None else search.start * scale,
        method="L-BFGS-B",
        jac=True,
        bounds=[(0, None)] * n + [(None, None)] * (len(scale) - n),
        options={"ftol": search.tolerance, "gtol": 1e-6, "maxiter": search.steps},
    )
    found = result.x / scale
    return found[:n], found[n:].reshape(shape)
