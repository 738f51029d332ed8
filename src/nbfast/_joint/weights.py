"""Fitted weights, which make up for columns that are not independent.

The terms' weights, and some offsets by class, minimise the rows' summed log-loss plus a penalty
that draws a column's weight to 1 and any other to 0. Each row's log-likelihood is computed with
that row left out of the counts. Otherwise a column that only memorises its rows, such as an
identifier, would earn a large weight. A row's copies are left out with it: see
`_table/counted_rows.py`.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._kernels.model import Prior
from .._model.counts import expect
from .._support.typing import Key, column_keys_of, joint_keys_of, sorted_keys
from .._table.batch import Batch
from .._table.counted_rows import CountedRows
from .._table.settings import TableSettings
from .._table.terms import HasInnerWeights, Penalty, Schedule, TableContext, TableTerm
from ..core._types import Array, Floats

LEAST_ROWS_FOR_WEIGHTS = 100
"""Weights that were fitted on fewer rows than this are not trusted."""

# Bounds on the sample that the optimiser is given.
MAX_ROWS = 50_000
MAX_ROWS_FOR_MANY_WEIGHTS = 8000  # as pairs and n-grams have
MAX_LOG_LIKELIHOODS = 1 << 24  # rows times weights times classes

_LARGEST_TOTAL = 50_000
"""The loss is scaled down if the rows' importance sums to more, or the first step would stall."""
_TYPICAL_VARIANCE = 0.05
"""The variance p (1 - p) of a row's class under a good posterior, for estimates of curvature."""
_FARTHEST_BEHIND = 1e4
"""In float32, a log-likelihood is cut off this far below its row's best."""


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
        """Return the scores by class and row, shifted so that each row's best is 0."""
        flat = self.log_likelihoods.reshape(len(weights), -1)
        summed = weights.astype(flat.dtype, copy=False) @ flat
        scores: Floats = summed.reshape(self.log_likelihoods.shape[1:])
        scores += self.log_prior.astype(flat.dtype, copy=False)[:, None]
        if len(offsets):
            scores += np.dot(offsets.T.astype(flat.dtype, copy=False), self.has_offset)
        scores -= scores.max(axis=0)
        return scores

    def loss(self, weights: Floats, offsets: Floats) -> tuple[float, Floats]:
        """Return the summed log-loss, and its gradient by the weights and then the offsets."""
        flat = self.log_likelihoods.reshape(len(weights), -1)
        rows = np.arange(len(self.labels))
        scores = self.scores(weights, offsets)
        residual = np.exp(scores)
        total = residual.sum(axis=0)
        loss = float(self.importance @ (np.log(total) - scores[self.labels, rows]))
        residual *= (self.importance / total).astype(flat.dtype, copy=False)
        residual[self.labels, rows] -= self.importance
        return loss, np.append(flat @ residual.ravel(), self.has_offset @ residual.T)

    def whitening(self, chosen: Array, penalties: Floats) -> Floats:
        """Return a matrix that turns variables of about equal curvature into the chosen weights.

        Weights whose log-likelihoods are nearly the same would otherwise take hundreds of steps.
        `penalties` are the curvatures of the weights' penalties.
        """
        n_classes, n_rows = self.log_likelihoods.shape[1:]
        centred = self.log_likelihoods[chosen]
        centred -= centred.mean(axis=1, keepdims=True)
        centred *= np.sqrt(self.importance / n_classes)
        flat = centred.reshape(len(chosen), n_classes * n_rows).astype(np.float64, copy=False)
        values, vectors = np.linalg.eigh(_TYPICAL_VARIANCE * (flat @ flat.T) + np.diag(penalties))
        return vectors / np.sqrt(np.maximum(values, penalties.min(initial=1)))

    def curvatures(self) -> Floats:
        """Return an approximate second derivative of the loss by each weight and offset.

        This centres `log_likelihoods` in place, on each row's true class.
        """
        n_classes = len(self.log_prior)
        rows = np.arange(len(self.labels))
        by_weight = []
        for logs in self.log_likelihoods:
            np.maximum(logs, -1e100, out=logs)
            logs -= logs[self.labels, rows]
            against = np.maximum(logs, -10)  # a class that is far behind adds no curvature
            by_weight.append(np.einsum("kn,kn->n", against, against) @ self.importance / n_classes)
        by_class = np.bincount(self.labels, self.importance, n_classes)
        return _TYPICAL_VARIANCE * np.append(by_weight, np.tile(by_class, len(self.has_offset)))


class Search(NamedTuple):
    """The optimiser's settings: when it stops, and optionally where it starts and how it scales.

    `curvatures` stands in for `Problem.curvatures`. It and `start` have the weights and then the
    offsets.
    """

    tolerance: float
    steps: int = 500
    start: Floats | None = None
    curvatures: Floats | None = None


def fit_weights(
    problem: Problem, penalties: Sequence[Penalty], search: Search, minimize: Any
) -> tuple[Floats, Floats]:
    """Return the best weights and the best offsets. `problem` may be modified.

    `penalties` are those of the weights, and each offset has Penalty(0, 1). `minimize` is SciPy's.
    It works on variables that are scaled by their curvature, so that even log-likelihoods in the
    billions, as a narrow Gaussian gives, leave its steps in proportion. The signed weights have no
    bounds, so they can be whitened too.
    """
    n_weights = len(penalties)
    n_sets, n_classes = len(problem.has_offset), len(problem.log_prior)  # the offsets' shape
    of_offsets = [Penalty(0, 1, is_signed=True)] * (n_sets * n_classes)
    centre, curvature, is_signed = np.array([*penalties, *of_offsets], float).T
    signed = np.flatnonzero(is_signed[:n_weights])
    unit = max(1.0, problem.importance.sum() / _LARGEST_TOTAL)
    problem = problem._replace(importance=problem.importance / unit)
    curvature = curvature / unit
    whitening = problem.whitening(signed, curvature[signed])
    scale = np.sqrt(
        curvature + (problem.curvatures() if search.curvatures is None else search.curvatures)
    )
    scale[signed] = 1

    def values_at(point: Floats) -> Floats:
        values = point / scale
        values[signed] = whitening @ point[signed]
        return values

    def objective(point: Floats) -> tuple[float, Floats]:
        """Return the penalised loss at a scaled point, and its gradient there."""
        values = values_at(point)
        loss, gradient = problem.loss(
            values[:n_weights], values[n_weights:].reshape(n_sets, n_classes)
        )
        pull = curvature * (values - centre)
        gradient = (gradient + pull) / scale
        gradient[signed] = gradient[signed] @ whitening
        return loss + float(pull @ (values - centre)) / 2, gradient

    near_centre = centre * np.minimum(scale, np.sqrt(problem.importance.sum()) / 4)
    start = near_centre if search.start is None else search.start * scale
    start[signed] = np.linalg.solve(whitening, start[signed])
    result = minimize(
        objective,
        start,
        method="L-BFGS-B",
        jac=True,
        bounds=[(None if sign else 0, None) for sign in is_signed],
        options={"ftol": search.tolerance, "gtol": 1e-6, "maxiter": search.steps},
    )
    best = values_at(result.x)
    return best[:n_weights], best[n_weights:].reshape(n_sets, n_classes)


def minimiser(settings: TableSettings) -> Any:
    """Return SciPy's `minimize`, or raise an ImportError that names the argument that needs it."""
    try:
        from scipy.optimize import minimize
    except ImportError as error:
        raise ImportError(
            f"{settings.fitted_argument} needs SciPy for training; run: pip install scipy"
        ) from error
    return minimize


def leave_one_out(key: Key, held_out: Batch, context: TableContext) -> Floats:
    """Return a term's leave-one-out log-likelihoods of some rows, by class and row."""
    summands = held_out.known[key].summands(context, held_out.schema.name_of_term(key))
    logs = np.zeros((held_out.targets.n_classes, held_out.table.n_rows))
    for summand in summands:
        logs += summand.leave_one_out(key, held_out, context).T
    return logs


def has_something_to_learn(counted: CountedRows) -> bool:
    """Return whether there are two classes, and a row whose class remains once it is left out."""
    observations = np.bincount(counted.targets.class_ids, counted.observations)
    return bool(np.count_nonzero(observations) > 1 and observations.max() > 1)


class WeightFit:
    """The weights of all the terms of some counted rows, while they are fitted on a sample.

    `weights` has one for each of the terms' `keys`, and then the inner weights, whose penalties
    are in `inner` by term. The last of those terms may get up to `room` more, through `spare` and
    `extend`.

    Without a schedule, the weights are fitted until they converge. With one, there are many weights
    and few steps, so float32 will do, and the prior is that of the sample.
    """

    def __init__(self, counted: CountedRows, schedule: Schedule | None, room: int = 0) -> None:
        known = counted.batch.known
        context = counted.context
        n_classes = counted.targets.n_classes
        self._settings = context.settings
        self.keys = sorted_keys(known)
        self.inner = {
            key: known[key].inner_penalties(context.settings)
            for key in self.keys
            if isinstance(known[key], HasInnerWeights)
        }
        self._penalties = [
            schedule.column_penalty if schedule and isinstance(key, int) else known[key].penalty
            for key in self.keys
        ]
        self._penalties += chain(*self.inner.values())
        n_weights = len(self._penalties)

        # Compute the leave-one-out log-likelihoods that each weight multiplies.
        rows, importance = schedule[:2] if schedule else self._sample(counted)
        held_out = counted.held_out(rows)
        dtype = np.float32 if schedule else np.float64
        self._logs = np.zeros((n_weights + room, n_classes, len(rows)), dtype)
        for out, key in zip(self._logs, self.keys, strict=False):
            logs = leave_one_out(key, held_out, context)
            out[:] = np.maximum(logs - logs.max(axis=0), -_FARTHEST_BEHIND) if schedule else logs
        has_offset = np.zeros((len(self.inner), len(rows)), dtype)
        filled = len(self.keys)
        for i, (key, penalties) in enumerate(self.inner.items()):
            out = self._logs[filled : filled + len(penalties)]
            has_offset[i] = known[key].leave_one_out_by_weight(key, held_out, context, out)
            filled += len(out)

        # The prior comes from the rows. The weights would only undo the user's priors.
        labels = held_out.targets.class_ids
        totals: Array = (
            np.bincount(labels, importance, n_classes) if schedule else context.class_counts
        )
        self.problem = Problem(
            self._logs[:n_weights], has_offset, Prior().logs(totals), labels, importance
        )
        self._variances: list[float] = []  # of each weight's log-likelihoods, as far as known
        self.weights = np.array([penalty.centre for penalty in self._penalties], np.float64)
        self.offsets = np.zeros((len(has_offset), n_classes))
        if schedule:
            n_given = len(column_keys_of(known)) if isinstance(schedule.start, float) else n_weights
            self.weights[:n_given] = schedule.start

    def _sample(self, counted: CountedRows) -> tuple[Array, Floats]:
        """Return the rows on which the weights are fitted, and each row's importance."""
        most = (
            MAX_ROWS_FOR_MANY_WEIGHTS
            if self.inner or self._settings.pairs is not None
            else MAX_ROWS
        )
        most = min(most, MAX_LOG_LIKELIHOODS // (len(self._penalties) * counted.targets.n_classes))
        return counted.sample(max(16, most))

    @property
    def spare(self) -> Array:
        """The unused log-likelihoods: zeros, in which those of the next weights are written."""
        return self._logs[len(self.weights) :]

    def extend(self, count: int, penalty: Penalty) -> None:
        """Add weights, which start at 0, for the first `count` items of `spare`."""
        self._penalties += [penalty] * count
        self.weights = np.append(self.weights, np.zeros(count))
        self.problem = self.problem._replace(log_likelihoods=self._logs[: len(self.weights)])

    def _search(self, steps: int | None) -> Search:
        """Return the optimiser's settings for `run`."""
        if steps is None:
            # More weights take more steps, so they get a looser tolerance.
            if joint_keys_of(self.keys):
                return Search(tolerance=1e-5)
            return Search(tolerance=1e-8 if self.inner else 1e-13)
        _, n_classes, n_rows = self._logs.shape
        self._variances += map(_variance, self.problem.log_likelihoods[len(self._variances) :])
        of_offsets = np.full(self.offsets.size, (n_classes - 1) / n_classes**2)
        curvatures = 0.06 * n_rows * np.append(self._variances, of_offsets)
        return Search(1e-9, steps, np.append(self.weights, self.offsets), curvatures)

    def run(self, steps: int | None) -> None:
        """Improve the weights and offsets by at most `steps` steps, or fit them afresh if None."""
        with np.errstate(over="ignore", invalid="ignore"):
            self.weights, self.offsets = fit_weights(
                self.problem, self._penalties, self._search(steps), minimiser(self._settings)
            )
        is_finite = np.isfinite(np.append(self.weights, self.offsets)).all()
        expect(is_finite, "sample_weight is too large to fit weights")

    def posterior(self) -> Floats:
        """Return the sample's posterior under the present weights, by class and row."""
        odds = np.exp(self.problem.scores(self.weights, self.offsets))
        return odds / odds.sum(axis=0)


def _variance(logs: Array) -> float:
    """Return the variance of log-likelihoods by class and row, about each row's mean."""
    means = logs.mean(axis=0)
    return max(float(np.vdot(logs, logs)) / logs.size - float(means @ means) / len(means), 0.0)


def fit_term_weights(counted: CountedRows) -> tuple[dict[Key, TableTerm], dict[Key, float]]:
    """Return the terms that are kept, and their weights. A joint term of weight 0 is dropped."""
    known = counted.batch.known
    columns = column_keys_of(known)
    if not columns or not has_something_to_learn(counted):
        return {j: known[j] for j in columns}, dict.fromkeys(columns, 1.0)
    schedule = next(filter(None, (known[key].schedule for key in joint_keys_of(known))), None)
    fit = WeightFit(counted, schedule)
    fit.run(schedule.steps if schedule else None)
    weights = {
        key: weight
        for key, weight in zip(fit.keys, fit.weights.tolist(), strict=False)
        if weight or isinstance(key, int)
    }
    terms = {key: known[key] for key in weights}
    rest = fit.weights[len(fit.keys) :]
    for key, offsets, has_offset in zip(
        fit.inner, fit.offsets, fit.problem.has_offset, strict=True
    ):
        inner, rest = np.split(rest, [len(fit.inner[key])])
        # Weights of 0 would silence a column for good, which a few rows are no reason for.
        if (
            inner.any()
            or np.count_nonzero(has_offset) >= LEAST_ROWS_FOR_WEIGHTS
            or not isinstance(key, int)
        ):
            terms[key] = known[key].with_inner_weights(inner, offsets)
    return terms, weights
