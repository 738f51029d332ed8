"""Rows that a model has counted, read again to choose its joint terms and to fit its weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._settings.naive_bayes import TableSettings
from .._support.lazy import lazy
from .._support.typing import Array, Floats, Key
from .base import Context
from .batch import Batch

_LEAST_OF_A_CLASS = 256


class CountedRows:
    """A batch whose rows are all in the counts of its `known` terms.

    `importance` is how much each row's loss weighs.
    """

    def __init__(self, batch: Batch, importance: Floats, context: Context[TableSettings]) -> None:
        self.batch, self.importance, self.context = batch, importance, context
        self.targets = batch.targets

    def against(self, known: Mapping[Key, Any]) -> "CountedRows":
        """The same rows, for a model that has these terms."""
        return CountedRows(self.batch.against(known), self.importance, self.context)

    def sample(self, most: int) -> tuple[Array, Floats]:
        """A seeded choice among the rows that have a weight, and their importance."""
        rows, shares = sample_rows(np.flatnonzero(self.importance), self.targets.class_ids, most, 0)
        return rows, self.importance[rows] * shares

    @lazy
    def weights_are_copies(self) -> bool:
        """Whether leaving a row out takes one copy of it, and not its whole weight."""
        return self.targets.weights_are_copies()

    def held_out(self, rows: Array) -> Batch:
        """These rows, each with the weight that leaving it out takes from the counts."""
        batch = self.batch.take(rows)
        if self.weights_are_copies:
            batch.targets = batch.targets._replace(weights=None)
        return batch


def sample_rows(rows: Array, class_ids: Array, most: int, seed: int) -> tuple[Array, Floats]:
    """At most so many of these rows, in order, and the share that each stands for: 1 on average.

    The choice is uniform, but for classes that would then have only a handful. `class_ids` has the
    class of every row.
    """
    if len(rows) <= most:
        return rows, np.ones(len(rows))
    sizes, order = np.bincount(class_ids[rows]), np.random.RandomState(seed).permutation(rows)
    least = min(_LEAST_OF_A_CLASS, most // (4 * int(np.count_nonzero(sizes))))
    is_rare = (sizes * (most / len(rows)) < least)[class_ids[order]]
    if not is_rare.any():
        return np.sort(order[:most]), np.ones(most)
    rare, common = order[is_rare], order[~is_rare]
    rare = rare[class_ids[rare].argsort(kind="stable")]
    rare = rare[np.arange(len(rare)) - class_ids[rare].searchsorted(class_ids[rare]) < least]
    chosen = np.append(rare, common[: most - len(rare)])
    stands_for = np.full(len(chosen), len(common) / (len(chosen) - len(rare)))
    stands_for[: len(rare)] = np.maximum(sizes[class_ids[rare]] / least, 1)
    in_order = chosen.argsort()
    return chosen[in_order], stands_for[in_order] / stands_for.mean()
