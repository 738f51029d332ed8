"""A column's distinct values and how often each occurs, from which its kind is inferred.

Of a column with very many values, a census keeps those whose hash is lowest. That choice does not
depend on the order of the rows or on how they are cut into batches, and a value that is kept has
all its rows. So `fit`, batches and streams judge a column on the same evidence.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from .._kernels.text.messages import hash_spellings
from .._support.typing import Scalar
from ..core._types import Array, Floats
from .columns import Coded, factorize, rows_by_level
from .spelling import MARKERS

MOST_VALUES = 1 << 13


class Census(NamedTuple):
    """A column's distinct values that are no markers, or a fair `share` of them.

    Entry i says that `rows[i]` rows had the value `value_ids[i]` and the label `label_ids[i]`.
    Two entries may be of the same value and label, and `rows` is None if each is one row.
    """

    values: list[Scalar]
    hashes: Floats  # of each value's plain spelling
    labels: Sequence[Scalar]
    value_ids: Array
    label_ids: Array
    rows: Floats | None
    n_rows: float  # that have any value or marker, whether it is among `values` or not
    share: float = 1.0

    @classmethod
    def of(
        cls,
        column: Coded,
        labels: Coded,
        rows: Floats | None,
        blanks: Iterable[str],
        share: float = 1.0,
    ) -> "Census":
        """Take the census of a column, each of whose rows stands for so many `rows`.

        `blanks` are the plain spellings of a missing value.
        """
        codes, levels = column.codes, column.levels
        by_level, hashes = rows_by_level(column, rows), hash_spellings(levels)
        is_kept = (by_level > 0) & ~_are_among(hashes, blanks)
        n_rows = float(by_level[is_kept].sum())
        is_kept &= ~_are_among(hashes, MARKERS)
        if np.count_nonzero(is_kept) > MOST_VALUES:
            lowest = np.unique(hashes[is_kept])[: MOST_VALUES + 1]
            share = min(share, lowest[-1]) if len(lowest) > MOST_VALUES else share
        is_kept &= hashes < share
        label_ids = labels.codes
        if not is_kept.all() or codes.min(initial=0) < 0:
            chosen = np.flatnonzero(np.append(is_kept, False)[codes])
            codes, label_ids = (is_kept.cumsum() - 1)[codes[chosen]], label_ids[chosen]
            rows = None if rows is None else rows[chosen]
        values = list(compress(levels, is_kept.tolist()))
        return cls(values, hashes[is_kept], labels.levels, codes, label_ids, rows, n_rows, share)

    @classmethod
    def joined(cls, parts: "Sequence[Census]") -> "Census":
        """Return the census of all the rows of some parts of a column."""
        parts = [part.summed() for part in parts]
        values = _joined([Coded(part.value_ids, part.values) for part in parts])
        labels = _joined([Coded(part.label_ids, list(part.labels)) for part in parts])
        rows = np.concatenate([np.asarray(part.rows) for part in parts])
        whole = cls.of(values, labels, rows, (), min(part.share for part in parts))
        return whole._replace(n_rows=sum(part.n_rows for part in parts)).summed()

    def summed(self) -> "Census":
        """Return this census with one entry for each value and label."""
        n_labels = len(self.labels)
        cells = self.value_ids.astype(np.int64) * n_labels + self.label_ids
        if len(self.values) * n_labels <= 4 * len(cells):
            rows = np.bincount(cells, self.rows)
            cells = rows.nonzero()[0]
            rows = rows[cells]
        else:
            cells, places = np.unique(cells, return_inverse=True)
            rows = np.bincount(places, self.rows)
        value_ids, label_ids = np.divmod(cells[rows > 0], n_labels)
        return self._replace(
            value_ids=value_ids, label_ids=label_ids, rows=rows[rows > 0].astype(np.float64)
        )

    def rows_by_value(self) -> Array:
        return np.bincount(self.value_ids, self.rows, len(self.values))

    def n_distinct(self) -> int:
        """Return the number of plain spellings among the `values`."""
        return len(np.unique(self.hashes))

    def n_unique(self) -> int:
        """Return the number of those that only one row has."""
        rows = np.bincount(np.unique(self.hashes, return_inverse=True)[1], self.rows_by_value())
        return int(np.count_nonzero(rows == 1))


def _are_among(hashes: Floats, spellings: Iterable[str]) -> Array:
    known = np.sort(hash_spellings(list(spellings)))
    return known.searchsorted(hashes, "right") > known.searchsorted(hashes)


def _joined(parts: Sequence[Coded]) -> Coded:
    """Return one column of the rows of some columns that have no missing values."""
    levels: list[Any] = list(chain.from_iterable(part.levels for part in parts))
    starts = np.cumsum([0, *(len(part.levels) for part in parts)])
    codes = [part.codes + start for part, start in zip(parts, starts, strict=False)]
    distinct = factorize(levels)
    return Coded(distinct.codes[np.concatenate(codes)], distinct.levels)
