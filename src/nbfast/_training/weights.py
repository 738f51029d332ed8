"""Fitted weights, which make up for columns that are not independent.

They minimise the rows' summed log-loss, plus a penalty that draws a column's weight to 1 and a
pair's to 0. Each row's evidence is computed with that row taken out of the counts, or a column that
only memorises its rows, such as an identifier, would earn a large weight.
"""

from typing import Any

import numpy as np

from .._math.smoothing import log_prior
from .._settings import TableSettings
from .._statistics.refusals import expect
from .._support.typing import Array, Floats
from .._terms.pair import CellFinder, cells_of
from .counted import CountedRows, are_repeats
from .state import State

MAX_ROWS, MAX_ROWS_WITH_PAIRS = 50_000, 8000
MAX_EVIDENCE = 1 << 24
"""The most rows, and the most rows times terms times classes, that the optimiser is given."""
_PAIR_CURVATURE = 3.0  # the penalty's second derivative, which is 1 for a column


def minimiser(settings: TableSettings) -> Any:
    try:
        from scipy.optimize import minimize
    except ImportError as error:
        raise ImportError(
            f"{settings.fitted_argument} needs SciPy for training; run: pip install scipy"
        ) from error
    return minimize


def leave_one_out(state: State, counted: CountedRows, rows: Array) -> Floats:
    """What each column, and then each pair, says of some rows, by term, class and row."""
    (batch, columns), context = counted.read(rows), state.context()
    own = batch.targets
    if state.settings.pairs is not None and are_repeats(own.row_weights()):
        own = own._replace(weights=None)
    evidence = np.zeros((len(state.terms), own.n_classes, len(rows)))
    for out, j in zip(evidence, state.columns(), strict=False):
        for summand in state.summands((j,)):
            out += summand.evidence(columns[j], own, context).T
    if pairs := state.pair_terms():
        finder = CellFinder(batch, columns, cells_of(pairs))
        cells = dict(zip(finder.places, finder.find().T, strict=True))
        for out, ((i, j), pair) in zip(evidence[-len(pairs) :], pairs.items(), strict=True):
            out[:] = pair.evidence(cells[i], cells[j], own, context.lanes).T
    return evidence


def loss_and_gradient(
    weights: Floats, evidence: Floats, log_prior: Floats, labels: Array, importance: Floats
) -> tuple[float, Floats]:
    """Without the penalty."""
    flat, rows = evidence.reshape(len(weights), -1), np.arange(len(labels))
    scores = (weights @ flat).reshape(evidence.shape[1:]) + log_prior[:, None]
    scores -= scores.max(axis=0)
    residual = np.exp(scores)
    total = residual.sum(axis=0)
    loss = importance @ (np.log(total) - scores[labels, rows])
    residual *= importance / total
    residual[labels, rows] -= importance
    return loss, flat @ residual.ravel()


def with_fitted_weights(state: State, counted: CountedRows) -> State:
    """`state` is given up. Pairs that get a weight of 0 are dropped."""
    keys = [*((j,) for j in state.columns()), *state.pairs]
    if not keys:
        return state
    most = MAX_ROWS if state.settings.pairs is None else MAX_ROWS_WITH_PAIRS
    rows = counted.sample(max(16, min(most, MAX_EVIDENCE // (len(keys) * len(state.classes)))))
    evidence = leave_one_out(state, counted, rows)
    with np.errstate(over="ignore", invalid="ignore"):
        found = _minimise(state, evidence, counted.targets.lanes[rows], counted.importance[rows])
    expect(np.isfinite(found).all(), "sample_weight is too large to fit weights")
    weights = {key: x for key, x in zip(keys, found.tolist(), strict=True) if x or len(key) == 1}
    return state.with_terms({key: state.terms[key] for key in weights}, weights)


def _minimise(state: State, evidence: Floats, labels: Array, importance: Floats) -> Floats:
    """`evidence` is given up."""
    # Under the user's priors, the weights would bend to undo them.
    prior = log_prior(state.class_totals(), 0)
    is_pair = np.arange(len(evidence)) >= len(evidence) - len(state.pairs)
    centre, curvature = np.where(is_pair, 0.0, 1.0), np.where(is_pair, _PAIR_CURVATURE, 1.0)
    unit = max(1.0, importance.sum() / MAX_ROWS)  # or huge sample weights stall the first step
    importance, curvature = importance / unit, curvature / unit
    # The optimiser works on weights that are scaled by an estimate of the loss's curvature. Even
    # evidence in the billions, as a narrow Gaussian gives, then leaves its steps in proportion.
    scale, rows = np.empty(len(evidence)), np.arange(len(labels))
    for t, term in enumerate(evidence):
        np.maximum(term, -1e100, out=term)
        term -= term[labels, rows]
        against = np.maximum(term, -10)  # a class that is far behind adds no curvature
        scale[t] = np.einsum("kn,kn->n", against, against) @ importance
    scale = np.sqrt(curvature + 0.05 * scale / len(prior))

    def scaled(point: Floats) -> tuple[float, Floats]:
        weights = point / scale
        loss, gradient = loss_and_gradient(weights, evidence, prior, labels, importance)
        pull = curvature * (weights - centre)
        return loss + float(pull @ (weights - centre)) / 2, (gradient + pull) / scale

    result = minimiser(state.settings)(
        scaled,
        centre * np.minimum(scale, np.sqrt(importance.sum()) / 4),
        method="L-BFGS-B",
        jac=True,
        bounds=[(0, None)] * len(scale),
        options={"ftol": 1e-5 if state.pairs else 1e-13, "gtol": 1e-6, "maxiter": 500},
    )
    return result.x / scale
