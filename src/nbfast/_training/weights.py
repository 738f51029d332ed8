"""Fitted weights, which make up for columns that are not independent.

They minimise the rows' summed log-loss, plus a penalty that draws a column's weight to 1 and any
other to 0. Each row's evidence is computed with that row taken out of the counts, or a column that
only memorises its rows, such as an identifier, would earn a large weight.
"""

from typing import Any

import numpy as np

from .._math.log_loss import Penalty, Problem, fit_weights
from .._math.smoothing import log_prior
from .._settings import TableSettings
from .._statistics.counting import Targets
from .._statistics.refusals import expect
from .._support.typing import Array, Floats, Key
from .._terms.pair import CellFinder, cells_of
from .counted import CountedRows
from .state import State
from .trainer import LEAST_ROWS

MAX_ROWS, MAX_ROWS_WITH_PAIRS = 50_000, 8000
MAX_EVIDENCE = 1 << 24
"""The most rows, and the most rows times terms times classes, that the optimiser is given."""
_COLUMN, _PAIR, _OWN = Penalty(1, 1), Penalty(0, 3), Penalty(0, 1)


def minimiser(settings: TableSettings) -> Any:
    try:
        from scipy.optimize import minimize
    except ImportError as error:
        raise ImportError(
            f"{settings.fitted_argument} needs SciPy for training; run: pip install scipy"
        ) from error
    return minimize


def _taken_out(counted: CountedRows, targets: Targets) -> Targets:
    """How much of each row is left out."""
    return targets._replace(weights=None) if counted.weights_are_copies else targets


def leave_one_out(state: State, counted: CountedRows, rows: Array) -> Floats:
    """What each column, and then each pair, says of some rows, by term, class and row."""
    (batch, columns), context = counted.read(rows), state.context()
    own = _taken_out(counted, batch.targets)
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


def _own_evidence(
    state: State, counted: CountedRows, rows: Array
) -> dict[Key, tuple[Floats, Array]]:
    """`ColumnTerm.own_evidence`, of the columns that have any."""
    (batch, columns), context = counted.read(rows), state.context()
    found = {
        (j,): term.own_evidence(columns[j], _taken_out(counted, batch.targets), context)
        for j, term in state.columns().items()
    }
    return {key: own for key, own in found.items() if own is not None}


def _has_something_to_learn(counted: CountedRows) -> bool:
    """Whether there are two classes, and a row whose class is still there once it is left out."""
    taken = _taken_out(counted, counted.targets).row_weights()
    lanes, weights = counted.targets.lanes, counted.targets.row_weights()
    totals = np.bincount(lanes, weights)
    return bool(np.count_nonzero(totals) > 1 and (totals[lanes] > taken)[weights > 0].any())


def with_fitted_weights(state: State, counted: CountedRows) -> State:
    """`state` is given up. Pairs that get a weight of 0 are dropped."""
    keys = [*((j,) for j in state.columns()), *state.pairs]
    if not keys or not _has_something_to_learn(counted):
        columns: dict[Key, Any] = {(j,): term for j, term in state.columns().items()}
        return state.with_terms(columns, dict.fromkeys(columns, 1.0))
    most = MAX_ROWS if state.settings.pairs is None else MAX_ROWS_WITH_PAIRS
    planes = len(keys) + sum(term.n_own_weights for term in state.columns().values())
    most = max(16, min(most, MAX_EVIDENCE // (planes * len(state.classes))))
    rows, importance = counted.sample(most)
    evidence, own = leave_one_out(state, counted, rows), _own_evidence(state, counted, rows)
    if own:
        evidence = np.concatenate([evidence, *(x.transpose(0, 2, 1) for x, _ in own.values())])
    penalties = [_COLUMN if len(key) == 1 else _PAIR for key in keys]
    problem = Problem(
        evidence,
        np.array([has_offset for _, has_offset in own.values()], float).reshape(-1, len(rows)),
        log_prior(state.class_totals(), 0),  # under the user's priors, weights would undo them
        counted.targets.lanes[rows],
        importance,
    )
    penalties += [_OWN] * (planes - len(keys))
    tolerance = 1e-5 if state.pairs else 1e-8 if own else 1e-13  # more weights take more steps
    with np.errstate(over="ignore", invalid="ignore"):
        found, offsets = fit_weights(problem, penalties, tolerance, minimiser(state.settings))
    expect(
        np.isfinite(np.append(found, offsets)).all(), "sample_weight is too large to fit weights"
    )
    listed = zip(keys, found.tolist(), strict=False)
    weights = {key: weight for key, weight in listed if weight or len(key) == 1}
    terms, rest = {key: state.terms[key] for key in weights}, found[len(keys) :]
    for key, offset in zip(own, offsets, strict=True):
        parts, rest = np.split(rest, [terms[key].n_own_weights])
        # Weights of 0 would silence the column for good, which a few rows are no reason for.
        if parts.any() or np.count_nonzero(own[key][1]) >= LEAST_ROWS:
            terms[key] = terms[key].with_own_weights(parts, offset)
    return state.with_terms(terms, weights)
