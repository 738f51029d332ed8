"""A multinomial over many items, from counts that are stored by their entries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.count.update import ROUNDING
from .._kernels.estimate.parameters import laplace, log_gains
from .._support.typing import Array, Floats
from .good_turing import simple_good_turing
from .smoothing import PseudoCount, log_laplace


class Entries(NamedTuple):
    """A sparse table of counts.

    Items by classes, without the zeros. Item i has those from starts[i] to starts[i + 1].
    """

    starts: Array
    classes: Array
    values: Floats

    @classmethod
    def zeros(cls, size: int) -> "Entries":
        return cls(np.zeros(size + 1, np.intp), np.empty(0, np.int32), np.empty(0))

    @classmethod
    def of(cls, table: Floats) -> "Entries":
        items, classes = table.nonzero()
        starts = items.searchsorted(np.arange(len(table) + 1))
        return cls(starts, classes.astype(np.int32), table[items, classes])

    @classmethod
    def joined(cls, parts: "Sequence[Entries]") -> "Entries":
        """Their items, one part's after another's."""
        starts, classes, values = zip(cls.zeros(0), *parts, strict=True)
        ends = np.cumsum(list(map(len, values)))
        shifted = [own[1:] + end for own, end in zip(starts[1:], ends, strict=False)]
        return cls(*map(np.concatenate, ([starts[0], *shifted], classes, values)))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def items(self) -> Array:
        """Each entry's item."""
        return np.repeat(np.arange(self.size), np.diff(self.starts))

    def sums(self) -> Array:
        """By item."""
        return np.bincount(self.items(), self.values, self.size)

    def take(self, items: Array) -> "Entries":
        lengths = self.starts[items + 1] - self.starts[items]
        starts = np.append(0, lengths.cumsum())
        chosen = np.arange(starts[-1]) + np.repeat(self.starts[items] - starts[:-1], lengths)
        return Entries(starts, self.classes[chosen], self.values[chosen])

    def split(self, size: int) -> "list[Entries]":
        """In parts of so many items, which share its memory."""
        bounds = (self.starts[first : first + size + 1] for first in range(0, self.size, size))
        return [
            Entries(own - own[0], self.classes[own[0] : own[-1]], self.values[own[0] : own[-1]])
            for own in bounds
        ]

    def live(self) -> "tuple[Array, Entries]":
        """The items that have entries, and a table of those alone."""
        items = np.flatnonzero(self.starts[1:] != self.starts[:-1])
        if len(items) == self.size:
            return items, self
        return items, self._replace(starts=np.append(self.starts[items], len(self.values)))

    def spread(self, items: Array, size: int) -> "Entries":
        """The reverse of `live`."""
        starts = np.zeros(size + 1, np.intp)
        starts[items + 1] = np.diff(self.starts)
        return self._replace(starts=starts.cumsum())

    def dense(self, n_classes: int) -> Floats:
        table = np.zeros((self.size, n_classes))
        table[self.items(), self.classes] = self.values
        return table


def log_conditional(
    counts: Entries, totals: Floats, levels: int, alpha: PseudoCount | None, weight: float
) -> tuple[Entries, Floats]:
    """weight * log P(item | class), as entries to add to a base, which is that of a count of 0.

    Where the base is -inf, the entries stand in its place. Under Laplace `counts` may be any of the
    `levels` items. An `alpha` of None means Good-Turing, which needs them all.
    """
    if not (weight and levels):
        return counts._replace(values=np.zeros(len(counts.values))), np.zeros(len(totals))
    if alpha is None:
        return _good_turing(counts, len(totals), weight)
    base = laplace(np.zeros((1, len(totals))), totals, levels, alpha, weight)[0]
    if not isinstance(alpha, float):
        values = log_gains(counts.values, counts.classes, alpha, weight)
    elif alpha:
        values = log_gains(counts.values, counts.classes, np.full(len(totals), alpha), weight)
    else:
        values = laplace(counts.values[None], totals[counts.classes], levels, 0, weight)
    return counts._replace(values=values.ravel()), base


def _good_turing(counts: Entries, n_classes: int, weight: float) -> tuple[Entries, Floats]:
    values, base = np.empty(len(counts.values)), np.empty(n_classes)
    order, ends = counts.classes.argsort(), np.bincount(counts.classes, None, n_classes).cumsum()
    for k, own in enumerate(np.split(order, ends[:-1])):
        column = np.append(counts.values[own], np.zeros(counts.size - len(own)))
        logs = weight * np.log(simple_good_turing(column))
        values[own], base[k] = logs[: len(own)] - logs[-1], logs[-1]
    return counts._replace(values=values), base


def mutual_information(counts: Entries) -> float:
    """Of an item with the class, in nats."""
    if not len(counts.values):
        return 0.0
    by_class, total = np.bincount(counts.classes, counts.values), counts.values.sum()
    logs = np.log(counts.values) - np.log(counts.sums()[counts.items()])
    logs -= np.log(by_class[counts.classes]) - np.log(total)
    return max(0.0, float(counts.values / total @ logs))


def left_out(
    counts: Entries,
    totals: Floats,
    alpha: PseudoCount,
    messages: tuple[Array, Array, Floats | None],
    classes: Array,
    weights: Floats,
) -> tuple[Floats, Floats]:
    """log P(message | class) by message and class, each with its own weight taken out of its class.

    An item that only that message has is unseen. The second result is how many items are known.
    `messages` is one n-gram type, as the tokeniser gives it. This needs SciPy, as fitting weights
    does.
    """
    from scipy.sparse import csr_array

    starts, numbers, amounts = messages
    n_rows, shape = len(classes), (counts.size, len(totals))
    if not len(numbers):
        return np.zeros((n_rows, len(totals))), np.zeros(n_rows)
    given = np.ones(len(numbers)) if amounts is None else amounts
    X = csr_array((given, numbers, starts), (n_rows, counts.size), copy=True)
    X.sum_duplicates()
    rows = np.repeat(np.arange(n_rows), np.diff(X.indptr))
    by_item, taken = counts.sums(), X.data * weights[rows]
    is_kept = by_item[X.indices] - taken > ROUNDING * by_item[X.indices]
    table = csr_array((counts.values, counts.classes, counts.starts), shape, copy=True)
    table.sort_indices()
    own = np.maximum(np.ravel(table[X.indices, classes[rows]]) - taken, 0)
    # Each count enters by how far its log lies above that of a count of 0.
    alphas = np.full(len(totals), alpha)
    table.data = np.log(table.data + alphas[table.indices]) - np.log(alphas)[table.indices]
    logs, kept = (X @ table).toarray(), X.data * is_kept
    own_logs = kept * (np.log(own + alphas[classes[rows]]) - np.log(alphas)[classes[rows]])
    logs[np.arange(n_rows), classes] = np.bincount(rows, own_logs, n_rows)
    left = np.tile(totals, (n_rows, 1))
    left[np.arange(n_rows), classes] -= np.bincount(rows, taken, n_rows)
    levels = np.maximum(np.count_nonzero(by_item) - np.bincount(rows[~is_kept], None, n_rows), 1)
    known = np.bincount(rows, kept, n_rows).astype(np.float64)
    return logs + known[:, None] * log_laplace(np.zeros(1), left, levels[:, None], alpha), known
