"""A fair sample of rows that come in pieces, drawn in one pass and in bounded memory.

Each row gets a seeded random number, its key, and is in the sample while that is at most a
threshold. Thresholds only fall, so two samples join into one of both. A rare class has a higher
threshold of its own, and a column that has few values in the sample keeps some more.
"""

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._backends.base import Examples, Purpose
from .._encoding.distinct import find_tails
from .._encoding.missing import MissingRule
from .._input.cells import CellError
from .._input.columns import Column, Numbers
from .._input.dense import Columns
from .._input.labels import Labels, WeightSummary, read_labels
from .._input.notation import PLAIN_NUMBERS, Notation
from .._input.schema import Schema
from .._input.stacking import Rows, has_values, stacked
from .._input.table import Table
from .._math.binning import Tails
from .._support.typing import Scalar
from ..core._dense import Dense
from ..core._threads import slices
from ..core._types import Array, Floats
from .censuses import Censuses
from .piece import Piece
from .trainer import Trainer

SAMPLE_ROWS, _LEAST_ROWS, _MOST_CELLS = 200_000, 16_384, 1 << 25
_LEAST_OF_A_CLASS, _LEAST_OF_A_COLUMN = 256, 64
_LEAST_OF_A_PIECE = 0.1  # as a share of the sample's rows, where the pieces are drawn apart
_TAILS_AT_ONCE, _MOST_UNSORTED = 128, 8192


class Sample(NamedTuple):
    """The rows on which a fit chooses kinds, intervals, joint terms and weights."""

    rows: Examples
    tails: dict[int, Tails]  # each column's extreme values among all the rows
    origins: Array  # each row's piece, and its position in that


class _Drawn(NamedTuple):
    """Rows in the sample. `origins` has each one's piece and its place there."""

    rows: Rows
    labels: Labels
    weights: Floats
    keys: Floats
    origins: Array

    def take(self, rows: Array) -> "_Drawn":
        labels = self.labels._replace(codes=self.labels.codes[rows])
        return _Drawn(self.rows.take(rows), labels, *(x[rows] for x in self[2:]))


class Draw:
    """The sample of the pieces that have been added, and their columns' tails.

    If it is to be joined with those of other pieces, `n_pieces` says how many like it make up all.
    """

    def __init__(self, trainer: Trainer, n_pieces: float = 1) -> None:
        self._trainer, self._n_pieces = trainer, n_pieces
        self._schema: Schema | None = None
        self._parts: list[_Drawn] = []
        self._threshold, self._class_thresholds = 1.0, dict[Scalar, float]()
        self._sizes = Counter[Scalar]()  # of the classes, in rows
        self._rare_columns: list[int] = []
        self._tails: dict[int, list[Tails]] = {}  # the first of each has the ends so far
        self._notations: dict[int, set[Notation]] = {}  # in which the tails were read from strings
        self._censuses = Censuses(trainer.settings)  # type: ignore[arg-type]
        self._has_weights, self.summary = False, WeightSummary.joined()

    @property
    def _missing_rule(self) -> MissingRule:
        return self._trainer.backend.row_format(self._trainer.settings, None).missing_rule

    @property
    def _most(self) -> int:
        n_columns = self._schema.size if self._schema else 1
        return min(SAMPLE_ROWS, max(_MOST_CELLS // n_columns, _LEAST_ROWS))

    @property
    def _quota(self) -> int:
        """The rows that it keeps: four times its fair share of the sample."""
        return int(min(1, max(4 / self._n_pieces, _LEAST_OF_A_PIECE)) * self._most)

    def add(self, piece: Piece) -> "Draw":
        if piece.is_weightless:
            return self
        backend = self._trainer.backend
        table = backend.row_format(self._trainer.settings, None).read_table(piece.X, backend.owner)
        labels, places = read_labels(piece.y, table.n_rows, backend.owner), self._places_in(table)
        weights = np.ones(table.n_rows) if piece.weights is None else piece.weights
        counted = labels.codes if weights.all() else labels.codes[weights > 0]
        sizes = np.bincount(counted, minlength=len(labels.found)).tolist()
        self._sizes.update(dict(zip(labels.found, sizes, strict=True)))
        self._has_weights |= piece.weights is not None
        self.summary = WeightSummary.joined(self.summary, piece.summary())
        if self._schema is None or table.dicts is not None:
            names = dict(enumerate(table.names or range(table.n_columns)))
        else:
            names = dict(zip(places, self._schema.keys, strict=True))
        read = self._censuses.add(table, names, labels, piece.weights)
        self._add_tails(table, places, read, None if weights.all() else weights == 0)

        keys = np.random.RandomState(piece.number).random_sample(table.n_rows)
        is_kept, clear = self._passes(labels, keys) & (weights > 0), self._missing_rule.clear_column
        if self._rare_columns:
            rare, rows = [places[j] for j in self._rare_columns], np.flatnonzero(weights)
            for column in Rows.of(table, rare, rows, clear).as_columns():
                is_kept[_lowest(keys, rows[has_values(column)])] = True
        rows = np.flatnonzero(is_kept)
        if len(rows):
            labels = labels._replace(codes=labels.codes[rows])
            origins = np.column_stack([np.full(len(rows), piece.number), rows])
            drawn = Rows.of(table, places, rows, clear), labels, weights[rows], keys[rows], origins
            self._parts.append(_Drawn(*drawn))
        if sum(len(part.keys) for part in self._parts) > 1.5 * self._quota:
            self._thin(self._quota)
        return self

    def _places_in(self, table: Table) -> Sequence[int]:
        """Where a table has the first piece's columns. The keys of dicts have no order."""
        if table.dicts is not None:
            return ()
        schema = self._schema = self._schema or Schema(table.n_columns, table.names)
        places = schema.match(schema.respelt_table(table), self._trainer.backend.owner)
        return range(schema.size) if places is None else [places[j] for j in range(schema.size)]

    def _passes(self, labels: Labels, keys: Floats) -> Array:
        own = [max(self._threshold, self._class_thresholds.get(x, 1.0)) for x in labels.found]
        return keys <= np.array(own)[labels.codes]

    def _thin(self, most: int) -> _Drawn:
        """Lower the thresholds until about so many rows are left, and make them one part."""
        rows, labels, *others = zip(*self._parts, strict=True)
        drawn = _Drawn(
            stacked(rows, self._missing_rule.clear_column),
            Labels.joined(labels),
            *map(np.concatenate, others),
        )
        keys, codes = drawn.keys, drawn.labels.codes
        self._parts = [drawn]
        del rows  # so that no third copy is held
        if len(keys) > most:
            self._threshold = min(self._threshold, np.partition(keys, most - 1)[most - 1])
        if self._threshold == 1:
            return drawn
        least = max(min(_LEAST_OF_A_CLASS, self._most // (4 * len(self._sizes))), 1)
        sizes = np.bincount(codes[keys <= self._threshold], minlength=len(drawn.labels.found))
        rare = np.flatnonzero((sizes < least)[codes])
        rare = rare[np.lexsort((keys[rare], codes[rare]))]
        is_last = np.arange(len(rare)) - codes[rare].searchsorted(codes[rare]) == least - 1
        lowered = dict.fromkeys(np.flatnonzero(sizes >= least).tolist(), self._threshold)
        lowered.update(zip(codes[rare[is_last]].tolist(), keys[rare[is_last]], strict=True))
        for code, threshold in lowered.items():
            self._lower(drawn.labels.found[code], threshold)
        is_kept, self._rare_columns = self._passes(drawn.labels, keys), []
        is_fair = keys <= self._threshold
        some = drawn.rows.take(np.flatnonzero(is_fair)[: 16 * _LEAST_OF_A_COLUMN]).as_columns()
        for j, column in enumerate(drawn.rows.as_columns()):
            if np.count_nonzero(has_values(some[j])) >= _LEAST_OF_A_COLUMN:
                continue
            if np.count_nonzero(is_fair & (has_value := has_values(column))) < _LEAST_OF_A_COLUMN:
                is_kept[_lowest(keys, np.flatnonzero(has_value))] = True
                self._rare_columns.append(j)
        self._parts = [drawn.take(np.flatnonzero(is_kept))]
        return self._parts[0]

    def _lower(self, label: Scalar, threshold: float) -> None:
        self._class_thresholds[label] = min(self._class_thresholds.get(label, 1.0), threshold)

    def _as_numbers(self, j: int, column: Column, notation: Notation | None) -> Numbers | None:
        """Return a column of a piece as numbers, if most of it is numbers or dates."""
        if isinstance(column, Numbers):
            return column
        if notation:
            self._notations.setdefault(j, set()).add(notation)
        elif str in map(type, column.levels):
            return None
        with contextlib.suppress(CellError):  # counting refuses any fault in the column
            return self._missing_rule.parse(column, notation or PLAIN_NUMBERS).numbers
        return None

    def _add_tails(
        self,
        table: Table,
        places: Sequence[int],
        read: Mapping[int, tuple[Column, Notation | None]],
        skipped: Array | None,
    ) -> None:
        """A column's first piece gives its tails two ends, and later ones the values beyond."""
        data: Dense
        if table.matrix is not None and list(places) == list(range(table.n_columns)):
            data, columns = self._missing_rule.clear_matrix(table.matrix), list(places)
        else:
            found = {j: self._as_numbers(j, *read[i]) for j, i in enumerate(places) if i in read}
            columns = [j for j, numbers in found.items() if numbers is not None]
            if not columns:
                return
            data = Columns([found[j] for j in columns], table.n_rows)
        known = np.array([i for i, j in enumerate(columns) if j in self._tails], np.intp)
        for i, j in enumerate(columns):
            if j not in self._tails:
                tails = Tails.of(data.column(i)[slice(None) if skipped is None else ~skipped])
                self._tails |= {j: [tails]} if len(tails.low) else {}
        for part in slices(len(known), _TAILS_AT_ONCE):
            lists = [self._tails[columns[i]] for i in known[part]]
            ends = np.array([(own[0].low[-1], own[0].high[0]) for own in lists])
            beyond = find_tails(data, known[part], ends, skipped, 1)
            for own, (low, high), tails in zip(lists, ends, beyond, strict=True):
                if low >= high:  # so all the column's values are in both tails
                    tails = Tails(np.append(*tails), np.append(*tails))
                own += [tails] if len(tails.low) or len(tails.high) else []
                if sum(len(x.low) + len(x.high) + 64 for x in own[1:]) > _MOST_UNSORTED:
                    own[:] = [Tails.joined(own)]

    def joined(self, *others: "Draw") -> "Draw":
        """A new one, of all their pieces."""
        total = Draw(self._trainer, 1 / sum(1 / draw._n_pieces for draw in (self, *others)))
        for draw in (self, *others):
            total._schema, total._parts = total._schema or draw._schema, total._parts + draw._parts
            total._threshold = min(total._threshold, draw._threshold)
            for label, threshold in draw._class_thresholds.items():
                total._lower(label, threshold)
            for j, tails in draw._tails.items():
                total._tails[j] = [Tails.joined(total._tails.get(j, []) + tails)]
            for j, notations in draw._notations.items():
                total._notations[j] = total._notations.get(j, set()) | notations
            total._sizes.update(draw._sizes)
            total._has_weights |= draw._has_weights
            total.summary = WeightSummary.joined(total.summary, draw.summary)
        total._censuses = self._censuses.joined(draw._censuses for draw in others)
        if total._parts:
            total._thin(total._quota)
        return total

    def sample(self) -> Sample | None:
        """Return the sample, or None if there is no row."""
        if not self._parts:
            return None
        drawn, examples = self._thin(self._most), self._trainer.examples
        X, labels = drawn.rows.as_X(len(drawn.keys)), drawn.labels
        censuses = self._censuses.whole()
        if self._threshold == 1:
            weights = drawn.weights if self._has_weights else None
            return Sample(examples(X, labels, weights, Purpose.FIT), {}, drawn.origins)
        # A row that is only there for a rare column stands for itself.
        is_fair, codes = self._passes(labels, drawn.keys), labels.codes
        n_fair, n_drawn = np.bincount(codes, is_fair), np.bincount(codes)
        sizes = np.array([self._sizes[label] for label in labels.found])[: len(n_drawn)]
        each = (sizes - (n_drawn - n_fair)) / np.maximum(n_fair, 1)
        weights, stands_for = drawn.weights / self.summary.unit(), np.where(is_fair, each[codes], 1)
        tails = {
            j: Tails.joined(own)
            for j, own in self._tails.items()
            if all(a.reads_like(b) for a, b in combinations(self._notations.get(j, ()), 2))
        }
        rows = examples(X, labels, weights, Purpose.FIT, stands_for=stands_for, censuses=censuses)
        return Sample(rows, tails, drawn.origins)


def _lowest(keys: Floats, rows: Array) -> Array:
    """Those of these rows that a rare column keeps."""
    return rows[keys[rows].argsort()[:_LEAST_OF_A_COLUMN]]
