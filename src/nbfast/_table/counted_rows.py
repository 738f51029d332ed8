"""Rows that a model has counted, read again to choose its joint terms and to fit its weights.

Both leave each row out of the counts in turn. That teaches nothing while a copy of the row stays
in, and oversampling, bootstraps and joins all make copies. So rows with the same X are left out
together, whatever their labels, unless chance explains that they are the same.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._input.columns import Coded, sum_by_cell
from .._kernels.text.messages import hash_spellings
from .._model.counting import copies_of, weights_are_copies
from .._model.multinomial import Entries
from .._model.terms import Context
from .._support.lazy import lazy
from .._support.typing import Key, column_keys_of
from ..core._types import Array, Floats
from .batch import Batch, BatchColumn
from .settings import TableSettings

# Chance explains a repeat if independent columns would give its row so many times on average.
_LEAST_EXPECTED = 0.01
_MOST_FOR_SHARES = 1 << 16  # the rows from which the share of each value is estimated
_LEAST_OF_A_CLASS = 256  # the rows that a sample keeps of a rare class, if it has room
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which mixes a hash


def hashes_of_levels(column: Coded) -> Floats:
    """Return a number for each row of a column that is equal where the values are, or NaN."""
    hashes = np.append(hash_spellings(column.levels), np.nan)
    hashes[[i for i, level in enumerate(column.levels) if level is None]] = np.nan
    return hashes[column.codes]


def _keys_by_column(batch: Batch) -> Iterator[tuple[BatchColumn, Array]]:
    """Yield each column that has a term, with 64 bits for each row that stand for its value."""
    for column in map(batch.column, column_keys_of(batch.known)):
        keys = column.known.value_keys(column) + 0.0  # which makes -0.0 the same as 0.0
        keys[np.isnan(keys)] = np.nan  # so that every NaN has the same bits
        yield column, keys.view(np.uint64)


def hash_rows(batch: Batch) -> Array:
    """Return a hash of each row's values, which is the same in any batch that has the row."""
    hashes = np.zeros(batch.table.n_rows, np.uint64)
    for _, keys in _keys_by_column(batch):
        hashes ^= keys
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
    return hashes


class Copies(NamedTuple):
    """The weight that some distinct rows have in each class.

    A cell is a row's index among them, times the number of classes, plus a class id.
    """

    cells: Array
    weights: Floats

    @classmethod
    def joined(cls, parts: "Sequence[Copies]") -> "Copies":
        """Return the sum of some parts, with each cell once and in order."""
        cells, weights = map(np.concatenate, zip(*parts, strict=True))
        return cls(*sum_by_cell(cells, weights))

    @classmethod
    def in_batch(cls, batch: Batch, wanted: Array, n_classes: int) -> "Copies":
        """Count the rows of a batch that have one of some sorted hashes."""
        hashes = hash_rows(batch)
        class_ids = batch.targets.class_ids
        indices = np.minimum(wanted.searchsorted(hashes), len(wanted) - 1)
        is_copy = (wanted[indices] == hashes) & (class_ids < n_classes)
        cells = indices.astype(np.int64) * n_classes + class_ids
        return cls(*sum_by_cell(cells[is_copy], batch.targets.row_weights()[is_copy]))


class Repeats(NamedTuple):
    """The groups of a batch's rows that have the same X, and that are left out together.

    `groups` has each row's group, or -1 if it is left out alone. `weights` has the weight of each
    group in each class. `firsts` has, for each row, the first with the same group and label.
    """

    groups: Array
    weights: Entries
    firsts: Array

    def folded(self, amounts: Floats) -> Floats:
        """Return each row's amount, after moving those of its copies to the first of them."""
        return np.bincount(self.firsts, amounts, len(amounts)).astype(np.float64)


def find_repeats(
    batch: Batch, alone: Floats, n_rows: float, copies: Copies | None = None
) -> Repeats | None:
    """Return a batch's repeated rows, or None if it has none that chance does not explain.

    `alone` is the weight that leaving out a row by itself would take, and `n_rows` is the size of
    the table. If the batch is a sample of that, `copies` counts its distinct rows in the whole.
    """
    n_classes = batch.targets.n_classes
    weights = batch.targets.row_weights()
    hashes, examples, groups = np.unique(hash_rows(batch), return_index=True, return_inverse=True)
    if copies is None and len(hashes) == len(groups) and (weights <= alone).all():
        return None
    cells = groups.astype(np.int64) * n_classes + batch.targets.class_ids
    copies = copies or Copies(*sum_by_cell(cells, weights))
    cell_groups, cell_classes = np.divmod(copies.cells, n_classes)
    totals = np.bincount(cell_groups, copies.weights, len(hashes))
    # A row is repeated if its group weighs more than it does alone, by more than rounding.
    is_repeated = (weights > 0) & (totals[groups] > alone * (1 + 1e-9))
    repeated = np.unique(groups[is_repeated])
    unexplained = repeated[~_are_by_chance(batch, examples[repeated], n_rows)]
    rows = np.flatnonzero(is_repeated & np.isin(groups, unexplained))
    if not len(rows):
        return None
    together = np.full(len(groups), -1)
    together[rows] = groups[rows]
    _, first_of_cell, cell_ids = np.unique(cells[rows], return_index=True, return_inverse=True)
    firsts = np.arange(len(groups))
    firsts[rows] = rows[first_of_cell][cell_ids]
    starts = cell_groups.searchsorted(np.arange(len(hashes) + 1))
    return Repeats(together, Entries(starts, cell_classes.astype(np.int32), copies.weights), firsts)


def _are_by_chance(batch: Batch, rows: Array, n_rows: float) -> Array:
    """Return whether chance explains that each of these rows repeats. For text it never does."""
    weights = batch.targets.row_weights()
    sample = np.arange(len(weights))
    if len(sample) > _MOST_FOR_SHARES:
        sample = np.random.RandomState(0).randint(len(weights), size=_MOST_FOR_SHARES)
    shares = weights[sample] / weights[sample].sum()
    # A row's expected number is the size of the table times the share of each of its values.
    expected = np.full(len(rows), float(n_rows))
    for column, keys in _keys_by_column(batch):
        if not (expected >= _LEAST_EXPECTED).any():
            break
        values, value_ids = np.unique(np.append(keys[rows], keys[sample]), return_inverse=True)
        by_value = np.bincount(value_ids[len(rows) :], shares, len(values))
        expected *= np.maximum(by_value[value_ids[: len(rows)]], 1 / n_rows)
        if not column.known.repeats_by_chance:
            expected[~np.isnan(keys[rows].view(np.float64))] = 0
    return expected >= _LEAST_EXPECTED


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
        self.batch = batch
        self.context = context
        self.repeats = repeats
        self.targets = batch.targets
        self.given_importance = self.importance = importance
        self.weights = batch.targets.weights
        if repeats:
            self.weights = repeats.folded(batch.targets.row_weights())
            # Copies are no new evidence, so they must not outweigh the penalties either.
            self.importance = repeats.folded(importance) * self.share_of_observations

    def against(self, known: Mapping[Key, Any]) -> "CountedRows":
        """Return the same rows for a model that has these terms."""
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
        """Return a seeded sample of the rows that have a weight, and their importance."""
        rows, shares = sample_rows(
            np.flatnonzero(self.importance), self.targets.class_ids, most, seed=0
        )
        return rows, self.importance[rows] * shares

    @lazy
    def weights_are_copies(self) -> bool:
        """Whether leaving a row out alone takes one copy of it, and not its whole weight."""
        return weights_are_copies(self.targets)

    @lazy
    def _copies(self) -> Floats:
        """The number of rows that each row stands for. It is 0 for a row of weight zero."""
        return self.targets._replace(weights=copies_of(self.targets)).row_weights()

    @lazy
    def observations(self) -> Floats:
        """The number of independent observations that each row is. Repeats are one in all."""
        if self.repeats is None:
            return self._copies
        is_first = self.repeats.firsts == np.arange(len(self._copies))
        return np.where(self.repeats.groups < 0, self._copies, is_first)

    @lazy
    def share_of_observations(self) -> float:
        """The number of independent observations, as a share of the number of rows."""
        return float(self.observations.sum() / self._copies.sum())

    def held_out(self, rows: Array) -> Batch:
        """Return a batch of these rows that says what leaving each out takes from the counts.

        The batch's `taken` has that for every class, and its weights have it for the row's own
        class.
        """
        batch = self.batch.take(rows)
        if self.weights_are_copies:
            batch.targets = batch.targets._replace(weights=None)
        if self.repeats and self.weights is not None:
            groups = self.repeats.groups[rows]
            of_groups = self.repeats.weights
            # A row in a group takes the group's entries. Any other takes its own, which follow.
            items = np.where(groups < 0, of_groups.size + np.arange(len(rows)), groups)
            batch.taken = Entries.joined([of_groups, batch.taken]).take(items)
            _, firsts, inverse = np.unique(items, return_index=True, return_inverse=True)
            batch.leaders = firsts[inverse]
            weights = np.where(groups < 0, batch.targets.row_weights(), self.weights[rows])
            batch.targets = batch.targets._replace(weights=weights)
        return batch


def sample_rows(rows: Array, class_ids: Array, most: int, seed: int) -> tuple[Array, Floats]:
    """Return a sorted sample of at most `most` rows, and the share that each stands for.

    The shares are 1 on average. The choice is uniform, but for classes that would then have only a
    handful. `class_ids` has the class of every row.
    """
    if len(rows) <= most:
        return rows, np.ones(len(rows))
    sizes = np.bincount(class_ids[rows])
    order = np.random.RandomState(seed).permutation(rows)
    least = min(_LEAST_OF_A_CLASS, most // (4 * int(np.count_nonzero(sizes))))
    is_rare = (sizes * (most / len(rows)) < least)[class_ids[order]]
    if not is_rare.any():
        return np.sort(order[:most]), np.ones(most)
    rare, common = order[is_rare], order[~is_rare]
    # Keep the first `least` rows of each rare class, and fill the sample with common ones.
    rare = rare[class_ids[rare].argsort(kind="stable")]
    rare = rare[np.arange(len(rare)) - class_ids[rare].searchsorted(class_ids[rare]) < least]
    chosen = np.append(rare, common[: most - len(rare)])
    stands_for = np.full(len(chosen), len(common) / (len(chosen) - len(rare)))
    stands_for[: len(rare)] = np.maximum(sizes[class_ids[rare]] / least, 1)
    in_order = chosen.argsort()
    return chosen[in_order], stands_for[in_order] / stands_for.mean()
