"""The textbook's formulas in plain NumPy. Each function gives joint log-probabilities."""

import math

import numpy as np


def log(x):
    with np.errstate(divide="ignore"):
        return np.log(x)


def laplace(counts, alpha):
    """(N_l + alpha) / (N + S alpha) along the last axis, and 0/0 is 1/S."""
    top = counts + alpha
    top = np.where(top.sum(axis=-1, keepdims=True) == 0, 1.0, top)
    return top / top.sum(axis=-1, keepdims=True)


def membership(y, w):
    """Classes by rows: each row's weight, in its own class."""
    return (np.unique(y)[:, None] == y) * (np.ones(len(y)) if w is None else w)


def categorical(X, y, w, queries, alpha, prior_alpha):
    Y = membership(y, w)
    joint = np.tile(log(laplace(Y.sum(axis=1), prior_alpha)), (len(queries), 1))
    for column, asked in zip(X.T, queries.T, strict=True):
        levels = np.unique(column[(column == column) & Y.any(axis=0)])
        conditional = laplace(Y @ (column[:, None] == levels), alpha) if len(levels) else None
        for i, level in enumerate(levels):
            joint[asked == level] += log(conditional[:, i])
    return joint


def multinomial(X, y, w, queries, alpha):
    Y = membership(y, w)
    logs = log(laplace(Y @ X, alpha))
    terms = queries[:, None] * np.where(queries[:, None] == 0, 0, logs)
    return log(laplace(Y.sum(axis=1), 0)) + terms.sum(axis=2)


def bernoulli(X, y, w, queries, alpha):
    Y = membership(y, w)
    p = laplace(np.stack([Y @ (X <= 0), Y @ (X > 0)], axis=-1), alpha)
    terms = log(np.where(queries[:, None] > 0, p[..., 1], p[..., 0]))
    return log(laplace(Y.sum(axis=1), 0)) + terms.sum(axis=2)


def moments(x, w):
    mean = np.average(x, weights=w)
    return mean, np.average((x - mean) ** 2, weights=w)


def gaussian(X, y, w, queries):
    """NaiveBayes's Gaussian columns, with the empirical prior."""
    Y = membership(y, w)
    joint = np.tile(log(laplace(Y.sum(axis=1), 0)), (len(queries), 1))
    for column, asked in zip(X.T, queries.T, strict=True):
        x, weights = column[column == column], Y[:, column == column]
        if len(set(x[weights.any(axis=0)])) < 2:
            continue
        pooled = moments(x, weights.sum(axis=0))
        for k, own in enumerate(weights):
            mean, variance = moments(x, own) if own.any() else pooled
            variance += 1e-9 * pooled[1]
            terms = -0.5 * (np.log(2 * np.pi * variance) + (asked - mean) ** 2 / variance)
            joint[:, k] += np.nan_to_num(terms)
    return joint


def pair(a, b, y, w, n_classes):
    """I by first cell, second cell and class, for cells from 0 to 15. Negative ones are none."""
    both, counted = np.zeros((16, 16, n_classes)), (a >= 0) & (b >= 0)
    np.add.at(both, (a[counted], b[counted], y[counted]), w[counted])
    expected = both.sum(axis=1, keepdims=True) * both.sum(axis=0) / both.sum(axis=(0, 1)).clip(1)
    return np.log((both + 1) / (expected + 1))


def posterior(joint):
    odds = np.exp(joint - joint.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def entropy(y):
    shares = np.unique(y, return_counts=True)[1] / len(y)
    return -(shares * np.log2(shares)).sum()


def mdl(x, y):
    """Fayyad and Irani's cut points, from the rows themselves."""
    values, n = np.unique(x), len(x)
    cuts = (values[:-1] + values[1:]) / 2
    if not len(cuts):
        return []
    after = [sum(s.sum() * entropy(y[s]) for s in (x <= c, x > c)) / n for c in cuts]
    i = next(i for i, e in enumerate(after) if e <= min(after) + 1e-12)
    left, right = x <= cuts[i], x > cuts[i]
    k, k1, k2 = len(set(y)), len(set(y[left])), len(set(y[right]))
    delta = math.log2(3**k - 2) - k * entropy(y) + k1 * entropy(y[left]) + k2 * entropy(y[right])
    if entropy(y) - after[i] <= max(1e-12, (math.log2(n - 1) + delta) / n):
        return []
    return [*mdl(x[left], y[left]), cuts[i], *mdl(x[right], y[right])]
