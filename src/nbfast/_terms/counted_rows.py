"""Rows that a model has counted, read again to choose its joint terms and to fit its weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._math.multinomial import Entries
from .._settings.naive_bayes import TableSettings
from .._statistics.counting import weights_are_copies
from .._support.lazy import lazy
from .._support.typing import Key
from ..core._types import Array, Floats
from .base import Context
from .batch import Batch
from .repeats import Copies, Repeats, find_repeats

_LEAST_OF_A_CLASS = 256


class CountedRows:
    """A batch whose rows are all in the counts of its `known` terms.

    `importance` is how much each row's loss weighs, and `weights` is how much it counts. Of the
    copies of a row that `repeats` has, the first stands for all, and the others have neither.
    """

    def __init__(
        self,
        batch: Batch,
        importance: Floats,
        context: Context[TableSettings],
        repeats: Repeats | None = None,
    ) -> None:
        self.batch, self.context, self.repeats = batch, context, repeats
        self.targets, self.given_importance = batch.targets, importance
        self.importance, self.weights = importance, batch.targets.weights
        if repeats:
            self.weights = repeats.folded(batch.targets.row_weights())
            # Copies are no new evidence, so they must not outweigh the penalties either.
            self.importance = repeats.folded(importance) * self.share_of_observations

    def against(self, known: Mapping[Key, Any]) -> "CountedRows":
        """The same rows, for a model that has these terms."""
        return CountedRows(
            self.batch.against(known), self.given_importance, self.context, self.repeats
        )

    def with_repeats(self, copies: Copies | None = None) -> "CountedRows":
        """Return these rows with their repeats found. `copies` is as in `find_repeats`."""
        weights = self.targets.row_weights()
        alone = np.ones(len(weights)) if self.weights_are_copies else weights
        n_rows = self.context.class_counts.sum() / alone[weights > 0].mean()
        repeats = find_repeats(self.batch, alone, n_rows, copies)
        return CountedRows(self.batch, self.given_importance, self.context, repeats)

    def sample(self, most: int) -> tuple[Array, Floats]:
        """A seeded choice among the rows that have a weight, and their importance."""
        rows, shares = sample_rows(np.flatnonzero(self.importance), self.targets.class_ids, most, 0)
        return rows, self.importance[rows] * shares

    @lazy
    def weights_are_copies(self) -> bool:
        """Whether leaving a row out alone takes one copy of it, and not its whole weight."""
        return weights_are_copies(self.targets)

    @lazy
    def _copies(self) -> Floats:
        weights = self.targets.row_weights()
        return weights if self.weights_are_copies else np.sign(weights)

    @lazy
    def observations(self) -> Floats:
        """The number of independent observations that each row is. Repeats are one in all."""
        if self.repeats is None:
            return self._copies
        is_first = self.repeats.firsts == np.arange(len(self._copies))
        return np.where(self.repeats.groups < 0, self._copies, is_first)

    @lazy
    def share_of_observations(self) -> float:
        return float(self.observations.sum() / self._copies.sum())

    def held_out(self, rows: Array) -> Batch:
        """Return these rows, with what leaving each out takes from the counts.

        That is its `taken`, and for its own class alone, its weight.
        """
        batch = self.batch.take(rows)
        if self.weights_are_copies:
            batch.targets = batch.targets._replace(weights=None)
        if self.repeats and self.weights is not None:
            groups, of_groups = self.repeats.groups[rows], self.repeats.weights
            items = np.where(groups < 0, of_groups.size + np.arange(len(rows)), groups)
            batch.taken = Entries.joined([of_groups, batch.taken]).take(items)
            weights = np.where(groups < 0, batch.targets.row_weights(), self.weights[rows])
            batch.targets = batch.targets._replace(weights=weights)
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
