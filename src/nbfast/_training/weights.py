"""feature_weights="fit": weights that make up for columns that are not independent.

They minimise the rows' summed log-loss plus half the squared distance from 1. Each row's
evidence is computed with that row taken out of the counts, or a column that only memorises
its rows, such as an identifier, would earn a large weight.
"""

import math
from typing import Any

import numpy as np

from .._statistics.counting import Targets
from .._statistics.refusals import expect
from .._support.typing import Array, Floats, Key
from .._terms.batch import Batch, BatchColumn
from .count_table import positions_in
from .state import State, format_of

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


def leave_one_out(state: State, X: Any, targets: Targets, rows: Array, owner: str) -> Floats:
    """log P(cell | class) for some of the rows that were counted, by term, class and row."""
    table, _ = format_of(state.settings, state.schema).match(X, owner)
    batch, context = Batch(table, targets, state.settings, owner, rows), state.context()
    index_of = {j: i for i, j in positions_in(table, state.schema, state.settings, owner).items()}
    evidence = np.zeros((len(state.terms), targets.n_classes, len(rows)))
    for out, ((j,), term) in zip(evidence, sorted(state.terms.items()), strict=True):
        column = BatchColumn(batch, index_of[j], state.schema.name(j), term)
        for summand in state.summands((j,)):
            out += summand.evidence(column, batch.targets, context).T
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


def learn_weights(
    state: State, X: Any, targets: Targets, importance: Floats | None, owner: str
) -> dict[Key, float]:
    """The weight of each term, from rows that the state holds. `importance` weighs their losses."""
    labels, log_prior, n_terms = targets.lanes, state.log_prior(), len(state.terms)
    importance = np.ones(len(labels)) if importance is None else importance
    rows = np.flatnonzero((importance > 0) & (log_prior > -np.inf)[labels])
    if not n_terms or not len(rows):
        return {}
    most = max(16, min(MAX_ROWS, MAX_EVIDENCE // (n_terms * len(log_prior))))
    if len(rows) > most:
        rows = np.sort(np.random.RandomState(0).choice(rows, most, replace=False))
    evidence = leave_one_out(state, X, targets, rows, owner)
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
        np.ones(n_terms),
        method="L-BFGS-B",
        jac=True,
        bounds=[(0, None)] * n_terms,
        options={"ftol": 1e-13, "gtol": 1e-6, "maxiter": 500},
    )
    weights = (result.x / scale).tolist()
    expect(all(map(math.isfinite, weights)), "sample_weight is too large to fit weights")
    return dict(zip(sorted(state.terms), weights, strict=True))
