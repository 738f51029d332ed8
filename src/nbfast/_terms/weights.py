"""Fitted weights, which make up for columns that are not independent.

They minimise the rows' summed log-loss, plus a penalty that draws a column's weight to 1 and any
other to 0. Each row's log-likelihood is computed with that row left out of the counts, or a column
that only memorises its rows, such as an identifier, would earn a large weight.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._math.log_loss import Penalty, Problem, fit_weights
from .._math.smoothing import log_prior
from .._settings.naive_bayes import TableSettings
from .._statistics.errors import expect
from .._support.typing import Floats, Key, column_keys_of, joint_keys_of
from .batch import Batch
from .counted_rows import CountedRows
from .table import HasInnerWeights, TableContext, TableTerm

LEAST_ROWS = 100
"""For fitted weights to be trusted."""
MAX_ROWS, MAX_ROWS_WITH_PAIRS = 50_000, 8000
MAX_LOG_LIKELIHOODS = 1 << 24
"""The most rows, and the most rows times weights times classes, that the optimiser is given."""
_INNER_PENALTY = Penalty(0, 1)


def minimiser(settings: TableSettings) -> Any:
    """SciPy's `minimize`."""
    try:
        from scipy.optimize import minimize
    except ImportError as error:
        raise ImportError(
            f"{settings.fitted_argument} needs SciPy for training; run: pip install scipy"
        ) from error
    return minimize


def leave_one_out(keys: Sequence[Key], held_out: Batch, context: TableContext) -> Floats:
    """The leave-one-out log-likelihoods of some rows, by term, class and row."""
    logs = np.zeros((len(keys), held_out.targets.n_classes, held_out.table.n_rows))
    for out, key in zip(logs, keys, strict=True):
        for summand in held_out.known[key].summands(context, held_out.schema.name_of_term(key)):
            out += summand.leave_one_out(key, held_out, context).T
    return logs


def _has_something_to_learn(counted: CountedRows) -> bool:
    """Whether there are two classes, and a row whose class is still there once it is left out."""
    class_ids, weights = counted.targets.class_ids, counted.targets.row_weights()
    totals, taken = np.bincount(class_ids, weights), 1 if counted.weights_are_copies else weights
    return bool(np.count_nonzero(totals) > 1 and (totals[class_ids] > taken)[weights > 0].any())


def fit_term_weights(counted: CountedRows) -> tuple[dict[Key, TableTerm], dict[Key, float]]:
    """The terms that are kept, and their weights. A joint term of weight 0 is dropped."""
    known, context = counted.batch.known, counted.context
    columns, joint = column_keys_of(known), joint_keys_of(known)
    if not columns or not _has_something_to_learn(counted):
        return {j: known[j] for j in columns}, dict.fromkeys(columns, 1.0)
    keys: list[Key] = [*columns, *joint]
    with_inner = [key for key in keys if isinstance(known[key], HasInnerWeights)]
    penalties = [known[key].penalty for key in keys]
    penalties += [_INNER_PENALTY] * sum(known[key].n_inner_weights for key in with_inner)
    most = MAX_ROWS if context.settings.pairs is None else MAX_ROWS_WITH_PAIRS
    most = min(most, MAX_LOG_LIKELIHOODS // (len(penalties) * counted.targets.n_classes))
    rows, importance = counted.sample(max(16, most))
    held_out = counted.held_out(rows)
    logs = leave_one_out(keys, held_out, context)
    inner = [known[key].leave_one_out_by_weight(key, held_out, context) for key in with_inner]
    if inner:
        logs = np.concatenate([logs, *(own.transpose(0, 2, 1) for own, _ in inner)])
    has_offset = np.array([has for _, has in inner], float).reshape(-1, len(rows))
    shares = log_prior(context.class_counts, 0)  # under the user's priors, weights would undo them
    problem = Problem(logs, has_offset, shares, held_out.targets.class_ids, importance)
    tolerance = 1e-5 if joint else 1e-8 if inner else 1e-13  # more weights take more steps
    with np.errstate(over="ignore", invalid="ignore"):
        found, offsets = fit_weights(problem, penalties, tolerance, minimiser(context.settings))
    expect(
        np.isfinite(np.append(found, offsets)).all(), "sample_weight is too large to fit weights"
    )
    listed = zip(keys, found.tolist(), strict=False)
    weights = {key: weight for key, weight in listed if weight or isinstance(key, int)}
    terms, rest = {key: known[key] for key in weights}, found[len(keys) :]
    for key, offset, has in zip(with_inner, offsets, has_offset, strict=True):
        own, rest = np.split(rest, [known[key].n_inner_weights])
        # Weights of 0 would silence the column for good, which a few rows are no reason for.
        if own.any() or np.count_nonzero(has) >= LEAST_ROWS:
            terms[key] = known[key].with_inner_weights(own, offset)
    return terms, weights
