"""The tables of the three count models. `alpha` is a number, or one for each column."""

import numpy as np

from .._kernels.tables import laplace, new_table
from .._statistics.counts import Counts
from .._support.typing import Floats
from .smoothing import DEFERRED_CELLS, log_conditional, made, multinomial
from .terms import Presence, Terms

Alpha = float | tuple[float, ...]


def _log_conditional(counts: Floats, alpha: Alpha, weight: float = 1.0) -> Floats:
    if isinstance(alpha, tuple):
        counts, alpha = counts + np.array(alpha)[:, None], 0.0
    return log_conditional(counts, alpha, new_table(*counts.shape), weight)


def _is_bounded(table: Floats, alpha: Alpha) -> bool:
    return bool(np.min(alpha) > 0 or np.isfinite(table).all())


def multinomial_terms(counts: Counts, alpha: Alpha, log_prior: Floats, borrow: bool) -> Terms:
    if isinstance(alpha, tuple) or alpha == 0:
        table = _log_conditional(counts.array, alpha)
        return Terms(log_prior, _is_bounded(table, alpha), counts=table)
    term = multinomial(counts, counts.size, alpha, 1.0)
    deferred = borrow and term.counts.size > DEFERRED_CELLS
    return Terms(log_prior, counts=term if deferred else made(term))


def complement_terms(counts: Counts, alpha: Alpha, norm: bool, log_prior: Floats) -> Terms:
    """Rennie and others' weights: minus the log of a column's share in all the other classes."""
    own = counts.array
    table = _log_conditional(own.sum(axis=1, keepdims=True) - own, alpha, -1.0)
    if norm:
        weights = table[:, : own.shape[1]]
        # Where the sum is infinite or 0, the limit as alpha falls to 0 shares it equally.
        infinite = np.isinf(weights)
        weights[:] = np.where(infinite.any(axis=0), infinite, weights)
        weights[:, ~weights.any(axis=0)] = 1
        weights /= weights.sum(axis=0)
    prior = log_prior if len(log_prior) == 1 else np.zeros(len(log_prior))
    return Terms(prior, _is_bounded(table, alpha), counts=table)


def _presence(counts: Floats, class_counts: Floats, alpha: Alpha) -> Presence:
    absent = class_counts - counts
    if np.min(alpha) < 1e-6:  # where the rounding of fractional weights would show
        absent[absent <= 1e-12 * class_counts] = 0
    np.maximum(absent, 0, out=absent)
    if isinstance(alpha, tuple):
        both = np.stack([counts, absent]) + np.array(alpha)[:, None]
        flat = both.reshape(2, -1)
        return Presence(*log_conditional(flat, 0.0, np.empty(flat.shape)).reshape(both.shape))
    present = np.empty(counts.shape)
    laplace(counts, class_counts, 2, alpha, 1.0, present)
    laplace(absent, class_counts, 2, alpha, 1.0, absent)
    return Presence(present, absent)


def bernoulli_terms(counts: Counts, class_counts: Floats, alpha: Alpha, log_prior: Floats) -> Terms:
    """The bias has every column absent, and a present one swaps its term, so zeros cost nothing.

    log 0 cannot be swapped out again. So a class that always had some columns gets a second
    lane, which counts up to 0 as they are found, and vetoes the class if it stays below.
    """
    presence = _presence(counts.array, class_counts, alpha)
    n_columns, n_classes = presence.present.shape
    if _is_bounded(presence.absent, alpha):
        table = new_table(n_columns, n_classes)
        np.subtract(presence.present, presence.absent, out=table[:, :n_classes])
        bias = log_prior + np.einsum("jk->k", presence.absent)
        return Terms(log_prior, _is_bounded(table, alpha), bias, counts=table, presence=presence)
    required = np.isinf(presence.absent)
    absent = np.where(required, 0.0, presence.absent)
    table = new_table(n_columns, 2 * n_classes)
    table[:, : 2 * n_classes] = np.hstack([presence.present - absent, required])
    bias = np.append(log_prior + absent.sum(axis=0), -required.sum(axis=0))
    return Terms(log_prior, False, bias, counts=table, presence=presence)
