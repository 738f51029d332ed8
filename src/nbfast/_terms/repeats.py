"""Finds the rows that are copies of each other, as oversampling, bootstraps and joins make them.

Leaving one row out of the counts teaches nothing while its copy stays in. So rows with the same X
are left out together, whatever their labels, unless chance explains that they are the same.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._input.columns import Coded
from .._kernels.text.messages import hash_spellings
from .._math.multinomial import Entries
from .._support.typing import column_keys_of
from ..core._types import Array, Floats
from .batch import Batch, BatchColumn

_LEAST_EXPECTED = 0.01
"""Chance explains a repeat if independent columns would give its row so many times on average."""
_MOST_FOR_SHARES = 1 << 16
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hashes_of_levels(column: Coded) -> Floats:
    """Return a number for each row of a column that is equal where the values are; NaN for None."""
    hashes = np.append(hash_spellings(column.levels), np.nan)
    hashes[[i for i, level in enumerate(column.levels) if level is None]] = np.nan
    return hashes[column.codes]


def _keys_by_column(batch: Batch) -> Iterator[tuple[BatchColumn, Array]]:
    """Yield each column that has a term, with 64 bits for each row that stand for its value."""
    for column in map(batch.column, column_keys_of(batch.known)):
        keys = column.known.value_keys(column) + 0.0  # which makes -0.0 the same as 0.0
        keys[np.isnan(keys)] = np.nan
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

    A cell is a row's place among them, times the number of classes, plus a class id.
    """

    cells: Array
    weights: Floats

    @classmethod
    def joined(cls, parts: "Sequence[Copies]") -> "Copies":
        """Return the sum of some parts, with each cell once and in order."""
        cells, weights = map(np.concatenate, zip(*parts, strict=True))
        cells, places = np.unique(cells[weights > 0], return_inverse=True)
        return cls(cells, np.bincount(places, weights[weights > 0]).astype(np.float64))

    @classmethod
    def in_batch(cls, batch: Batch, wanted: Array, n_classes: int) -> "Copies":
        """Count the rows of a batch that have one of some sorted hashes."""
        hashes, class_ids = hash_rows(batch), batch.targets.class_ids
        places = np.minimum(wanted.searchsorted(hashes), len(wanted) - 1)
        is_copy = (wanted[places] == hashes) & (class_ids < n_classes)
        cells = places.astype(np.int64) * n_classes + class_ids
        return cls.joined([cls(cells[is_copy], batch.targets.row_weights()[is_copy])])


class Repeats(NamedTuple):
    """The groups of a batch's rows that have the same X, and that are left out together.

    `groups` has each row's group, or -1 if it is left out alone. `weights` has the weight of each
    group in each class. `firsts` has, for each row, the first with the same group and label.
    """

    groups: Array
    weights: Entries
    firsts: Array

    def folded(self, amounts: Floats) -> Floats:
        """Return an amount for each row, where a group's first row of a label has those of all."""
        return np.bincount(self.firsts, amounts, len(amounts)).astype(np.float64)


def find_repeats(
    batch: Batch, alone: Floats, n_rows: float, copies: Copies | None = None
) -> Repeats | None:
    """Return a batch's repeated rows, or None if it has none that chance does not explain.

    `alone` is the weight that leaving out a row by itself would take, and `n_rows` is the size of
    the table. If the batch is a sample of that, `copies` counts its distinct rows in the whole.
    """
    class_ids, n_classes = batch.targets.class_ids, batch.targets.n_classes
    weights = batch.targets.row_weights()
    hashes, examples, groups = np.unique(hash_rows(batch), return_index=True, return_inverse=True)
    if copies is None and len(hashes) == len(groups) and (weights <= alone).all():
        return None
    cells = groups.astype(np.int64) * n_classes + class_ids
    copies = copies or Copies.joined([Copies(cells, weights)])
    items, classes = np.divmod(copies.cells, n_classes)
    totals = np.bincount(items, copies.weights, len(hashes))
    is_repeated = (weights > 0) & (totals[groups] > alone * (1 + 1e-9))
    repeated = np.unique(groups[is_repeated])
    unexplained = repeated[~_are_by_chance(batch, examples[repeated], n_rows)]
    rows = np.flatnonzero(is_repeated & np.isin(groups, unexplained))
    if not len(rows):
        return None
    together, firsts = np.full(len(groups), -1), np.arange(len(groups))
    _, first_places, places = np.unique(cells[rows], return_index=True, return_inverse=True)
    together[rows], firsts[rows] = groups[rows], rows[first_places][places]
    starts = items.searchsorted(np.arange(len(hashes) + 1))
    return Repeats(together, Entries(starts, classes.astype(np.int32), copies.weights), firsts)


def _are_by_chance(batch: Batch, rows: Array, n_rows: float) -> Array:
    """Return whether chance explains that each of these rows repeats. For text it never does."""
    expected, weights = np.full(len(rows), float(n_rows)), batch.targets.row_weights()
    sample = np.arange(len(weights))
    if len(sample) > _MOST_FOR_SHARES:
        sample = np.random.RandomState(0).randint(len(weights), size=_MOST_FOR_SHARES)
    shares = weights[sample] / weights[sample].sum()
    for column, keys in _keys_by_column(batch):
        if not (expected >= _LEAST_EXPECTED).any():
            break
        values, places = np.unique(np.append(keys[rows], keys[sample]), return_inverse=True)
        by_value = np.bincount(places[len(rows) :], shares, len(values))
        expected *= np.maximum(by_value[places[: len(rows)]], 1 / n_rows)
        if not column.known.repeats_by_chance:
            expected[~np.isnan(keys[rows].view(np.float64))] = 0
    return expected >= _LEAST_EXPECTED
