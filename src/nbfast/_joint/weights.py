"""Fitted weights, which make up for columns that are not independent."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._model.counts import expect
from .._model.formulas import log_prior
from .._support.typing import Key, column_keys_of, joint_keys_of, sorted_keys
from .._table.batch import Batch
from .._table.counted_rows import CountedRows
from .._table.settings import TableSettings
from .._table.terms import HasInnerWeights, Penalty, Schedule, TableContext, TableTerm
from ..core._types import Array, Floats

# Finds the terms' weights, and offsets by class, that minimise a penalised log-loss.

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


# Fitted weights, which make up for columns that are not independent.
#
# They minimise the rows' summed log-loss, plus a penalty that draws a column's weight to 1 and any
# other to 0. Each row's log-likelihood is computed with that row left out of the counts, or a
# column that only memorises its rows, such as an identifier, would earn a large weight. Its copies
# are left out with it: see counted_rows.py.

LEAST_ROWS = 100
"""For fitted weights to be trusted."""
MAX_ROWS, MAX_ROWS_WITH_PAIRS = 50_000, 8000
MAX_LOG_LIKELIHOODS = 1 << 24
"""The most rows, and the most rows times weights times classes, that the optimiser is given."""
_FARTHEST_BEHIND = 1e4
"""In float32 a log-likelihood is cut off so far below its row's best."""


def minimiser(settings: TableSettings) -> Any:
    """SciPy's `minimize`."""
    try:
        from scipy.optimize import minimize
    except ImportError as error:
        raise ImportError(
            f"{settings.fitted_argument} needs SciPy for training; run: pip install scipy"
        ) from error
    return minimize


def leave_one_out(key: Key, held_out: Batch, context: TableContext) -> Floats:
    """A term's leave-one-out log-likelihoods of some rows, by class and row."""
    summands = held_out.known[key].summands(context, held_out.schema.name_of_term(key))
    logs = np.zeros((held_out.targets.n_classes, held_out.table.n_rows))
    for summand in summands:
        logs += summand.leave_one_out(key, held_out, context).T
    return logs


def has_something_to_learn(counted: CountedRows) -> bool:
    """Whether there are two classes, and a row whose class is still there once it is left out."""
    observations = np.bincount(counted.targets.class_ids, counted.observations)
    return bool(np.count_nonzero(observations) > 1 and observations.max() > 1)


class WeightFit:
    """The weights of all the terms of some counted rows, while they are fitted on a sample.

    The terms' own weights come first, and then the inner ones, of which the last term may get
    `room` more. Without a schedule they are fitted to the end. With one there are many weights and
    few steps, so float32 will do, and the prior is that of the sample.
    """

    def __init__(self, counted: CountedRows, schedule: Schedule | None, room: int = 0) -> None:
        known, context, n_classes = counted.batch.known, counted.context, counted.targets.n_classes
        self.keys, self._schedule, self._settings = sorted_keys(known), schedule, context.settings
        self.with_inner = [key for key in self.keys if isinstance(known[key], HasInnerWeights)]
        self._penalties = [
            schedule.column_penalty if schedule and isinstance(key, int) else known[key].penalty
            for key in self.keys
        ]
        for key in self.with_inner:
            self._penalties += [known[key].inner_penalty] * known[key].n_inner_weights
        n = len(self._penalties)
        rows, importance = schedule[:2] if schedule else _sample(counted, n)
        held_out = counted.held_out(rows)
        logs = np.zeros((n + room, n_classes, len(rows)), np.float32 if schedule else np.float64)
        for out, key in zip(logs, self.keys, strict=False):
            out[:] = self._narrowed(leave_one_out(key, held_out, context))
        has_offset, filled = np.zeros((len(self.with_inner), len(rows)), logs.dtype), len(self.keys)
        for has, key in zip(has_offset, self.with_inner, strict=True):
            own = logs[filled : filled + known[key].n_inner_weights]
            has[:] = known[key].leave_one_out_by_weight(key, held_out, context, own)
            filled += len(own)
        labels = held_out.targets.class_ids
        # Not the user's priors, which the weights would undo.
        totals: Array = context.class_counts
        if schedule:
            totals = np.bincount(labels, importance, n_classes)
        self.problem = Problem(logs[:n], has_offset, log_prior(totals, 0), labels, importance)
        self._logs, self._curvatures = logs, list[float]()
        self.weights = np.array([penalty.centre for penalty in self._penalties], np.float64)
        self.offsets = np.zeros((len(has_offset), n_classes))
        if schedule:
            n_given = len(column_keys_of(known)) if isinstance(schedule.start, float) else n
            self.weights[:n_given] = schedule.start

    def _narrowed(self, logs: Floats) -> Floats:
        return np.maximum(logs - logs.max(axis=0), -_FARTHEST_BEHIND) if self._schedule else logs

    @property
    def spare(self) -> Array:
        """Zeros, where the log-likelihoods of the next weights are to be written."""
        return self._logs[len(self.weights) :]

    def extend(self, count: int, penalty: Penalty) -> None:
        """Take on so many of the `spare` ones, each with a weight of 0."""
        self._penalties += [penalty] * count
        self.weights = np.append(self.weights, np.zeros(count))
        self.problem = self.problem._replace(log_likelihoods=self._logs[: len(self.weights)])

    def _search(self, steps: int | None) -> Search:
        if steps is None:  # more weights take more steps
            has_joint = bool(joint_keys_of(self.keys))
            return Search(1e-5 if has_joint else 1e-8 if self.with_inner else 1e-13)
        (_, n_classes, n_rows), known = self._logs.shape, len(self._curvatures)
        self._curvatures += map(_variance, self.problem.log_likelihoods[known:])
        of_offsets = np.full(self.offsets.size, (n_classes - 1) / n_classes**2)
        curvatures = 0.06 * n_rows * np.append(self._curvatures, of_offsets)
        return Search(1e-9, steps, np.append(self.weights, self.offsets), curvatures)

    def run(self, steps: int | None) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            self.weights, self.offsets = fit_weights(
                self.problem, self._penalties, self._search(steps), minimiser(self._settings)
            )
        is_finite = np.isfinite(np.append(self.weights, self.offsets)).all()
        expect(is_finite, "sample_weight is too large to fit weights")

    def posterior(self) -> Floats:
        """Of the sample, by class and row."""
        odds = np.exp(self.problem.scores(self.weights, self.offsets))
        return odds / odds.sum(axis=0)


def _sample(counted: CountedRows, n_weights: int) -> tuple[Array, Floats]:
    most = MAX_ROWS if counted.context.settings.pairs is None else MAX_ROWS_WITH_PAIRS
    most = min(most, MAX_LOG_LIKELIHOODS // (n_weights * counted.targets.n_classes))
    return counted.sample(max(16, most))


def _variance(logs: Array) -> float:
    """Of log-likelihoods by class and row, about each row's mean."""
    means = logs.mean(axis=0)
    return max(float(np.vdot(logs, logs)) / logs.size - float(means @ means) / len(means), 0.0)


def fit_term_weights(counted: CountedRows) -> tuple[dict[Key, TableTerm], dict[Key, float]]:
    """The terms that are kept, and their weights. A joint term of weight 0 is dropped."""
    known, columns = counted.batch.known, column_keys_of(counted.batch.known)
    if not columns or not has_something_to_learn(counted):
        return {j: known[j] for j in columns}, dict.fromkeys(columns, 1.0)
    schedule = next(filter(None, (known[key].schedule for key in joint_keys_of(known))), None)
    fit = WeightFit(counted, schedule)
    fit.run(schedule.steps if schedule else None)
    listed = zip(fit.keys, fit.weights.tolist(), strict=False)
    weights = {key: weight for key, weight in listed if weight or isinstance(key, int)}
    terms, rest = {key: known[key] for key in weights}, fit.weights[len(fit.keys) :]
    for key, offset, has in zip(fit.with_inner, fit.offsets, fit.problem.has_offset, strict=True):
        own, rest = np.split(rest, [known[key].n_inner_weights])
        # Weights of 0 would silence a column for good, which a few rows are no reason for.
        if own.any() or np.count_nonzero(has) >= LEAST_ROWS or not isinstance(key, int):
            terms[key] = known[key].with_inner_weights(own, offset)
    return terms, weights
