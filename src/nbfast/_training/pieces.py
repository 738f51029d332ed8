"""A fit on rows that come in pieces: each piece is sampled and counted, and the results joined.

No task changes its arguments, so any may run again, and on any machine.
"""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._backends.base import Sample
from .._encoding.missing import MissingRule
from .._input.cells import CellError
from .._input.columns import Numbers
from .._input.dense import Columns
from .._input.labels import WeightSummary, is_categorical, read_labels, read_weights
from .._input.notation import infer_notation
from .._input.table import Table, read_table
from .._math.binning import Tails
from .._state.state import State
from .._support.typing import Array, Floats, Key
from .._terms.base import AnyTerm
from .._terms.counted_rows import sample_rows
from .._terms.table import Freezable
from .trainer import Trainer

T = TypeVar("T")
SAMPLE_ROWS = 200_000


class Piece(NamedTuple):
    """Some of the rows. `weights` is None if none were given."""

    number: int
    X: Any
    y: Any
    weights: Floats | None

    @classmethod
    def read(cls, number: int, X: Any, y: Any, sample_weight: Any) -> "Piece":
        if sample_weight is None or not np.any(np.asarray(sample_weight)):
            return cls(number, X, y, None if sample_weight is None else np.zeros(len(y)))
        return cls(number, X, y, read_weights(sample_weight, len(y)))

    def row_weights(self, unit: float = 1.0) -> Floats:
        """Of which `unit` stands for one row."""
        return np.ones(len(self.y)) if self.weights is None else self.weights / unit


class Pieces(ABC):
    """A `Source` of such rows. If there is an empty state to `start` from, it needs no sample."""

    def __init__(self, n_pieces: int, has_weights: bool, start: State | None) -> None:
        self._n_pieces, self._has_weights, self._start = n_pieces, has_weights, start
        self._unit = 1.0  # the weight that stands for one row

    @abstractmethod
    def reduce(self, task: Callable[[Piece], T], join: Callable[..., T]) -> T:
        """Run a task on each piece, and join the results, in their order."""

    def sample(self, trainer: Trainer) -> Sample | None:
        if self._has_weights and trainer.backend.scales_shares:
            self._unit = self.reduce(_summary, _join_summaries).unit()
        if self._start is not None or not trainer.backend.needs_sample(trainer.settings):
            return None
        missing_rule = trainer.backend.row_format(trainer.settings, None).missing_rule
        quota = -(-SAMPLE_ROWS // self._n_pieces)
        drawn = self.reduce(partial(_draw, quota, missing_rule, self._unit), _join_drawn)
        if not drawn.parts:
            raise _no_rows()
        X, y, weights, stands_for = map(_stacked, zip(*drawn.parts, strict=True))
        tails = drawn.tails if stands_for.max() > 1 else {}
        return Sample(trainer.examples(X, y, weights, stands_for=stands_for), tails)

    def count(self, trainer: Trainer, sample: Sample | None, frozen: State | None) -> State:
        start = self._start
        if sample is not None and frozen is not None:
            start = frozen.emptied(partial(_for_pieces, sample.tails))
        total = self.reduce(partial(_count, trainer, start, self._unit), partial(_merge, trainer))
        if total is None or not total.state.class_counts.live:
            raise _no_rows()
        # Without what only the pieces needed.
        return total.state.copy().with_settings(trainer.settings)


def _no_rows() -> ValueError:
    return ValueError("X has no rows, or sample_weight is zero for every row")


# Weights that are shares.


def _summary(piece: Piece) -> WeightSummary:
    if not piece.row_weights().any():
        return WeightSummary(0.0, 0, 0.0, frozenset())
    return WeightSummary.of(read_labels(piece.y, None, "fit"), piece.row_weights())


def _join_summaries(*parts: WeightSummary) -> WeightSummary:
    totals, n_rows, largest, labels = zip(*parts, strict=True)
    return WeightSummary(sum(totals), sum(n_rows), max(largest), frozenset().union(*labels))


# Sampling.


class _Drawn(NamedTuple):
    """Some pieces' samples, as X, y, weights and `stands_for`; and their columns' tails."""

    parts: list[tuple[Any, Any, Floats, Floats]]
    tails: dict[int, Tails]


def _rows_with_a_value(X: Any, j: int, rows: Array, missing_rule: MissingRule) -> Iterator[int]:
    """Those of the `rows` whose cell in column j is not missing."""
    cells = X.iloc[rows, j].to_numpy() if hasattr(X, "iloc") else X[rows, j]
    if cells.dtype.kind in "biuf":
        return iter(rows[np.ma.filled((cells == cells) & ~missing_rule.is_marked(cells), False)])
    return (
        row
        for row, cell in zip(rows, cells, strict=True)
        if missing_rule.clear_cell(cell) is not None
    )


def _rows_of_missed_columns(
    X: Any, drawn: Array, others: Array, quota: int, missing_rule: MissingRule
) -> Array:
    """Some of the `others` that have a value in a column where the drawn rows have none."""
    columns = range(X.shape[1] if X.ndim == 2 else 0)
    missed = [
        j for j in columns if next(_rows_with_a_value(X, j, drawn, missing_rule), None) is None
    ]
    found = [others[:0]]
    for j in missed:
        rows = np.fromiter(_rows_with_a_value(X, j, others, missing_rule), np.intp)
        found.append(rows[:: 1 + len(rows) // max(2, quota // len(missed))])
    return np.unique(np.concatenate(found))


def _draw(quota: int, missing_rule: MissingRule, unit: float, piece: Piece) -> _Drawn:
    (seed, X, y, _), weights = piece, piece.row_weights(unit)
    rows = counted = np.flatnonzero(weights)
    if not len(rows):
        return _Drawn([], {})
    stands_for, tails = np.ones(len(rows)), _tails(X, weights, missing_rule)
    if len(rows) > quota:
        drawn, shares = sample_rows(rows, read_labels(y, None, "fit").codes, quota, seed)
        rare = _rows_of_missed_columns(X, drawn, counted, quota, missing_rule)
        rows = np.append(drawn, rare)
        stands_for = np.append(shares * (len(counted) - len(rare)) / len(drawn), np.ones(len(rare)))
    X, y = (part.iloc[rows] if hasattr(part, "iloc") else part[rows] for part in (X, y))
    return _Drawn([(X, y, weights[rows], stands_for)], tails)


def _tails(X: Any, weights: Floats, missing_rule: MissingRule) -> dict[int, Tails]:
    """Of a piece's columns of numbers, by position."""
    if X.ndim != 2:
        return {}
    table, tails = read_table(X, "fit"), {}
    for j in range(table.n_columns):
        if (numbers := _as_numbers(table, j, missing_rule)) is not None:
            values = Columns([numbers], table.n_rows).column(0)
            tails[j] = Tails.of(values if weights.all() else values[weights > 0])
    return tails


def _as_numbers(table: Table, j: int, missing_rule: MissingRule) -> Numbers | None:
    """A column, if most of it is numbers or dates. Counting refuses any fault in it."""
    with contextlib.suppress(CellError):
        column = table.column(j, missing_rule.clear_column)
        if isinstance(column, Numbers):
            return column
        if found := infer_notation(column, None, missing_rule.among_numbers, True):
            return missing_rule.clear_numbers(found[1])
    return None


def _join_drawn(*drawn: _Drawn) -> _Drawn:
    columns = {j for x in drawn for j in x.tails}
    tails = {j: Tails.joined([x.tails[j] for x in drawn if j in x.tails]) for j in columns}
    return _Drawn([part for x in drawn for part in x.parts], tails)


def _stacked(parts: tuple[Any, ...]) -> Any:
    if hasattr(parts[0], "iloc"):
        from dask.dataframe.dispatch import concat  # keeps categorical columns categorical

        return concat(list(parts), ignore_index=True)
    return (np.ma if any(hasattr(part, "mask") for part in parts) else np).concatenate(parts)


# Counting.


class _Counted(NamedTuple):
    """Some pieces' counts, and whether their labels had a categorical dtype."""

    state: State
    has_declared_labels: bool


def _for_pieces(tails: Mapping[Any, Tails], key: Key, term: AnyTerm) -> Any:
    return term.for_pieces(tails.get(key)) if isinstance(term, Freezable) else term.emptied()


def _count(trainer: Trainer, start: State | None, unit: float, piece: Piece) -> _Counted | None:
    weightless = piece.weights is not None and not piece.weights.any()
    if not len(piece.y) or (weightless and not trainer.backend.admits_weightless_rows):
        return None
    weights = None if weightless or piece.weights is None else piece.row_weights(unit)
    total = None if start is None else start.copy()
    counted = trainer.count(
        trainer.examples(piece.X, piece.y, weights, is_part_of_a_fit=True), total
    )
    if weightless:
        counted = counted.emptied()
    state = counted if total is None else total.add(counted, 1)
    return _Counted(state, is_categorical(piece.y))


def _merge(trainer: Trainer, *parts: _Counted | None) -> _Counted | None:
    def merged(first: _Counted, second: _Counted) -> _Counted:
        declared = first.has_declared_labels or second.has_declared_labels
        return _Counted(trainer.backend.merge(first.state, second.state, declared), declared)

    counted = [part for part in parts if part is not None]
    return functools.reduce(merged, counted) if counted else None
