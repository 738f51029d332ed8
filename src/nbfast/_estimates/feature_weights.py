"""feature_weights="fit": weights that make up for columns that are not independent.

They minimise the rows' summed log-loss plus half the squared distance from 1. Each row's
evidence is computed with that row taken out of the counts, or a column that only memorises
its rows, such as an identifier, would earn a large weight.
"""

from typing import Any

import numpy as np

from .._input.columns import check_message
from .._input.dense import Dense
from .._input.readers import Batch
from .._kernels.scan import find_slots
from .._kernels.update import ROUNDING
from .._statistics.levels import LevelCounts, TokenCounts
from .._statistics.moments import Moments, ratio
from .._statistics.slots import encoder_of
from .._statistics.table import TableCounts
from .._support.typing import Array, Floats
from .gaussian import VARIANCE_FLOOR, class_moments, density_terms, log_density
from .table import discrete

MAX_ROWS = 50_000
MAX_EVIDENCE = 1 << 24
"""The most rows, and the most rows times columns times classes, that the optimiser is given."""


def minimiser() -> Any:
    try:
        from scipy.optimize import minimize
    except ImportError as error:
        raise ImportError(
            "feature_weights='fit' needs SciPy for training; run: pip install scipy"
        ) from error
    return minimize


def _log_laplace(counts: Floats, totals: Floats, levels: Array | int, alpha: float) -> Floats:
    return np.log(np.maximum(counts, 0) + alpha) - np.log(np.maximum(totals, 0) + levels * alpha)


def _is_gone(left: Floats, counts: Floats) -> Array:
    return left.sum(axis=1) <= ROUNDING * counts.sum(axis=1)


def _discrete_evidence(column: Any, values: Floats, own: Floats, alpha: float) -> Floats:
    slots, counts, _ = discrete(column)
    found = np.empty((len(values), 1), np.int32)
    find_slots(values[:, None], encoder_of([0], [slots], 1), found)
    level = found[:, 0] - 2
    present = (level >= 0) & (level < slots.size)
    lines = counts[np.where(present, level, 0)]
    left = lines - own
    if isinstance(column, LevelCounts):
        present &= ~_is_gone(left, lines)
    evidence = _log_laplace(left, counts.sum(axis=0) - own, slots.size, alpha)
    return np.where(present[:, None], evidence, 0.0)


def _gaussian_evidence(column: Moments, values: Floats, own: Floats) -> Floats:
    mean, _, pooled_mean, pooled_variance = class_moments(column)
    x, weight = values[:, None], column.counts.array
    left = weight - own
    has_values = left > ROUNDING * weight
    gap = np.where(np.isnan(x), 0.0, x - mean)
    move = gap * ratio(own, np.where(has_values, left, 0.0))
    variance = ratio(np.maximum(column.squares - move * gap * weight, 0), left)
    variance = np.where(has_values, variance, pooled_variance) + VARIANCE_FLOOR * pooled_variance
    if not pooled_variance.any():
        return np.zeros(left.shape)
    return log_density(x, np.where(has_values, mean - move, pooled_mean), *density_terms(variance))


def _text_evidence(column: TokenCounts, messages: list[Any], own: Floats, alpha: float) -> Floats:
    counts, n_rows = column.counts, len(messages)
    starts, tokens = column.keys.encode(messages, False, counts.size, check_message)
    lengths = np.diff(starts)
    pairs, times = np.unique(
        np.repeat(np.arange(n_rows, dtype=np.intp), lengths) * counts.size + tokens,
        return_counts=True,
    )
    rows, tokens = np.divmod(pairs, counts.size)
    lines = counts.array[tokens]
    left = lines - times[:, None] * own[rows]
    kept = ~_is_gone(left, lines)
    levels = np.maximum(counts.live - np.bincount(rows[~kept], minlength=n_rows), 1)
    totals = counts.totals - lengths[:, None] * own
    terms = _log_laplace(left, totals[rows], levels[rows, None], alpha)
    evidence = np.zeros(own.shape)
    np.add.at(evidence, rows[kept], (times[:, None] * terms)[kept])
    return evidence


def leave_one_out(
    statistic: TableCounts, batch: Batch, rows: Array, own: Floats, alpha: float
) -> Floats:
    """log P(cell | class) by column, class and row. `own` is what each row added to each class."""
    assert isinstance(batch.values, Dense)
    values = batch.values.rows(rows).astype(np.float64)
    messages = {j: cells for j, _, cells in batch.texts}
    evidence = np.empty((len(statistic.columns), *own.T.shape))
    for out, (j, column) in zip(evidence, sorted(statistic.columns.items()), strict=True):
        if isinstance(column, TokenCounts):
            terms = _text_evidence(column, [messages[j][i] for i in rows], own, alpha)
        elif isinstance(column, Moments):
            terms = _gaussian_evidence(column, values[:, j], own)
        else:
            terms = _discrete_evidence(column, values[:, j], own, alpha)
        out[:] = terms.T
    return evidence


def loss_and_gradient(
    weights: Floats, evidence: Floats, log_prior: Floats, labels: Array, importance: Floats
) -> tuple[float, Floats]:
    flat, rows = evidence.reshape(len(weights), -1), np.arange(len(labels))
    scores = (weights @ flat).reshape(evidence.shape[1:]) + log_prior[:, None]
    scores -= scores.max(axis=0)
    residual = np.exp(scores)
    total = residual.sum(axis=0)
    loss = importance @ (np.log(total) - scores[labels, rows])
    residual *= importance / total
    residual[labels, rows] -= importance
    return loss + 0.5 * ((weights - 1) ** 2).sum(), flat @ residual.ravel() + weights - 1


def fit_weights(
    statistic: TableCounts,
    batch: Batch,
    labels: Array,
    weights: Floats,
    importance: Floats,
    log_prior: Floats,
    alpha: float,
) -> dict[int, float]:
    """`weights` are what the rows added to the counts, and `importance` weighs their losses."""
    n_columns, n_classes = len(statistic.columns), len(log_prior)
    rows = np.flatnonzero((importance > 0) & (log_prior > -np.inf)[labels])
    if not n_columns or not len(rows):
        return {}
    most = max(16, min(MAX_ROWS, MAX_EVIDENCE // (n_columns * n_classes)))
    if len(rows) > most:
        rows = np.sort(np.random.RandomState(0).choice(rows, most, replace=False))
    own = np.zeros((len(rows), n_classes))
    own[np.arange(len(rows)), labels[rows]] = weights[rows]
    evidence = leave_one_out(statistic, batch, rows, own, alpha)
    np.maximum(evidence, -1e100, out=evidence)
    evidence -= evidence.max(axis=1, keepdims=True)
    # A Gaussian that is far from a row's own class gives evidence in the billions. The optimiser
    # works on weights scaled by that, or its first step would be absurd for the other columns.
    scale = 1 + np.sqrt((evidence[:, labels[rows], np.arange(len(rows))] ** 2).mean(axis=1))

    def scaled(point: Floats) -> tuple[float, Floats]:
        loss, gradient = loss_and_gradient(
            point / scale, evidence, log_prior, labels[rows], importance[rows]
        )
        return loss, gradient / scale

    result = minimiser()(
        scaled,
        np.ones(n_columns),
        method="L-BFGS-B",
        jac=True,
        bounds=[(0, None)] * n_columns,
        options={"ftol": 1e-13, "gtol": 1e-6, "maxiter": 500},
    )
    return dict(zip(sorted(statistic.columns), (result.x / scale).tolist(), strict=True))
