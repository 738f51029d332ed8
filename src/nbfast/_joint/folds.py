"""Evidence for the weights of a text column, from messages that are left out in five folds.

A fold is taken from the items' counts, but each class keeps its total. Otherwise a message's class
would be the smallest of several small ones, and the weights would learn to look for that.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from .._kernels.model import ROUNDING, shortfall
from .._model.multinomial import Entries
from .._table.batch import Batch
from .._table.item_counts import ItemCounts
from .._table.terms import TableContext
from ..core._types import Array, Floats

FOLDS = 5

Estimator: TypeAlias = Callable[[ItemCounts, Entries, TableContext, Floats], tuple[Entries, Floats]]
"""A function such as `Text.item_values`, which estimates a table of items from its counts."""


def deal(keys: Floats, held_out: Batch) -> Array:
    """Return each row's fold. Rows that are left out together share one.

    The rows of each class go to the folds in turn. They come in the order of their `keys`, which
    are the hashes of their messages, so the order of the user's rows does not matter.
    """
    leaders, groups = np.unique(held_out.leaders, return_inverse=True)
    classes = np.full(len(leaders), held_out.targets.n_classes)
    np.minimum.at(classes, groups, held_out.targets.class_ids)
    turns = np.lexsort((keys[leaders], classes)).argsort()
    return turns[groups] % FOLDS


def _as_matrix(entries: Entries, n_columns: int) -> Any:
    return csr_array((entries.values, entries.classes, entries.starts), (entries.size, n_columns))


def _without(counts: ItemCounts, messages: Entries, taken: Any) -> tuple[Any, Entries]:
    """Return some messages as a matrix by the items that they use, and those items' other counts.

    `messages` has each one's items in place of classes, and `taken` has its weight in each class.
    """
    used, numbers = np.unique(messages.classes, return_inverse=True)
    X = _as_matrix(messages._replace(classes=numbers), len(used))
    X.sum_duplicates()
    before = _as_matrix(counts.nonzero(table_rows=used.astype(np.intp)), counts.width)
    after = before - X.T @ taken
    after = after.multiply(after > ROUNDING * before).tocsr()
    after.eliminate_zeros()
    return X, Entries(after.indptr.astype(np.intp), after.indices.astype(np.int32), after.data)


def score_in_folds(
    by_type: Sequence[ItemCounts],
    found: Sequence[tuple[Array, Array, Floats | None]],
    estimator: Estimator,
    folds: Array,
    held_out: Batch,
    context: TableContext,
    out: Array,
) -> Floats:
    """Score each message from the counts without its fold, and return its number of known items.

    `found` is what the tokeniser gave for the messages. `out` holds zeros, by n-gram type, by
    estimate, by class and by message. A message keeps those if its fold has all of its class.
    """
    n_estimates, n_classes = out.shape[1:3]
    messages = [
        Entries(starts, numbers, np.ones(len(numbers)) if amounts is None else amounts)
        for starts, numbers, amounts in found
    ]
    # Each of some repeated rows says what they all take from the counts, so only the first does.
    is_first = held_out.leaders == np.arange(len(folds))
    taken = held_out.taken._replace(values=held_out.taken.values * is_first[held_out.taken.items()])
    n_known = np.zeros(len(folds))
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        of_fold = _as_matrix(taken.take(rows), n_classes)
        has_rows = shortfall(context.class_counts, np.ravel(of_fold.sum(axis=0)), 0) > 0
        is_scored = has_rows[held_out.targets.class_ids[rows]]
        for counts, of_type, scores in zip(by_type, messages, out, strict=True):
            X, left = _without(counts, of_type.take(rows), of_fold)
            known = X @ (np.diff(left.starts) > 0) * is_scored
            n_known[rows] += known
            for one_estimate, of_estimate in zip(np.eye(n_estimates), scores, strict=True):
                scratch = left._replace(values=left.values.copy())  # which the estimator overwrites
                values, base = estimator(counts, scratch, context, one_estimate)
                sums = (X @ _as_matrix(values, n_classes)).toarray() + np.outer(known, base)
                of_estimate[:, rows] = sums.T * is_scored
    return n_known
