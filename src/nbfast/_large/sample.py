"""A fair sample of rows that come in pieces, and the censuses of their columns."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._input.cells import CellError, shown
from .._input.columns import Coded, Column, Numbers, as_coded, has_values, is_present
from .._input.labels import Labels, WeightSummary, read_labels, read_weights
from .._input.matrices import Columns
from .._input.missing import MissingRule
from .._input.notation import PLAIN_NUMBERS, Notation
from .._input.schema import Schema
from .._input.table import Table
from .._model.counting import weights_are_copies
from .._model.training import Examples, Purpose, Trainer
from .._support.typing import Scalar
from .._table.binning import Tails, find_tails
from .._table.inference import MOST_VALUES, Census, infer_notation
from .._table.kinds import goes_by_values, has_an_identifiers_name
from .._table.settings import TableSettings
from ..core._batch_counting import Targets
from ..core._dense import Dense
from ..core._threads import slices
from ..core._types import Array, Floats
from .stacking import Rows, stacked

# Some of the rows of a fit: a batch, or one of Dask's partitions.


class Piece(NamedTuple):
    """Rows with their labels. `weights` is None if none were given."""

    number: int
    X: Any
    y: Any
    weights: Floats | None

    @classmethod
    def read(cls, number: int, X: Any, y: Any, sample_weight: Any) -> "Piece":
        if sample_weight is None or not np.any(np.asarray(sample_weight)):
            return cls(number, X, y, None if sample_weight is None else np.zeros(len(y)))
        return cls(number, X, y, read_weights(sample_weight, len(y)))

    @property
    def is_weightless(self) -> bool:
        return not len(self.y) or (self.weights is not None and not self.weights.any())

    def summary(self) -> WeightSummary:
        """Of a piece that is not weightless.

        Without weights it has no shares to need its labels.
        """
        if self.weights is None:
            return WeightSummary(float(len(self.y)), len(self.y), 1.0, frozenset())
        return WeightSummary.of(read_labels(self.y, None, "fit"), self.weights)


# The censuses of a table's columns, taken over all its pieces while a sample of rows is drawn.
#
# A sample of rows has fewer repeats than the whole, and may lack the value that shows a notation.

_MOST_PARTS, _FIRST_ROWS = 32, 1024


class Censuses:
    """A census of each column that has strings or an identifier's name, by the column's name."""

    def __init__(self, settings: TableSettings) -> None:
        self._settings = settings
        self._parts: dict[Scalar, list[Census]] = {}
        # The columns that some piece had as numbers, and whether those had fractions.
        self._typed: dict[Scalar, bool] = {}

    def add(
        self, table: Table, names: Mapping[int, Scalar], labels: Labels, weights: Floats | None
    ) -> dict[int, tuple[Column, Notation | None]]:
        """Add a piece, given the names of its columns by their places.

        Return the columns that it read whole, each with the notation that its own strings have.
        """
        targets = Targets(labels.codes, weights, len(labels.found), 1)
        copies = weights if weights is None or weights_are_copies(targets) else np.sign(weights)
        rare, missing_rule, found = table.rare_columns(), self._settings.missing_rule, {}
        for i, name in names.items():
            if not goes_by_values(self._settings, name):
                continue
            rows = rare.get(i, slice(None))
            with contextlib.suppress(CellError):  # counting refuses any fault in the column
                if type(table.matrix) is np.ndarray:
                    column = missing_rule.clear_column(Numbers(table.matrix[:, i]))
                else:
                    part = table.take(rare[i]) if i in rare else table
                    column = part.column(i, missing_rule.clear_column)
                own_labels = Coded(labels.codes[rows], labels.found)
                census = self._add(
                    name, column, own_labels, None if copies is None else copies[rows]
                )
                if table.dicts is None:
                    found[i] = (
                        column,
                        census and infer_notation(census, True),
                    )
        return found

    def _add(
        self, name: Scalar, column: Column, labels: Coded, copies: Floats | None
    ) -> Census | None:
        """Add one column of a piece, and return its own census if it has strings."""
        has_strings = isinstance(column, Coded) and str in map(type, column.levels)
        if not (has_strings or (has_an_identifiers_name(name) and _may_be_whole(column))):
            if not self._typed.get(name) and _has_values(column):
                self._typed[name] = not _may_be_whole(column)
            return None
        parts = self._parts.setdefault(name, [])
        share = parts[0].share if parts else 1.0
        blanks = self._settings.missing_rule.spellings
        census = Census.of(as_coded(column), labels, copies, blanks, share).summed()
        parts.append(census)
        if len(parts) > _MOST_PARTS or sum(len(x.values) for x in parts) > 1.25 * MOST_VALUES:
            parts[:] = [Census.joined(parts)]
        return census if has_strings else None

    def joined(self, others: "Iterable[Censuses]") -> "Censuses":
        """Return the censuses of all the pieces that these have."""
        total = Censuses(self._settings)
        for censuses in (self, *others):
            for name, parts in censuses._parts.items():
                total._parts[name] = total._parts.get(name, []) + parts
            for name, has_fractions in censuses._typed.items():
                total._typed[name] = has_fractions or total._typed.get(name, False)
        total._parts = {name: [Census.joined(parts)] for name, parts in total._parts.items()}
        return total

    def whole(self) -> dict[Scalar, Census]:
        """Return the censuses of whole columns, which no piece had as numbers."""
        censuses = {name: Census.joined(parts) for name, parts in self._parts.items()}
        for name in [name for name in censuses if name in self._typed]:
            census, notation = censuses.pop(name), None
            with contextlib.suppress(CellError):
                notation = infer_notation(census, False)
            if notation and notation.decimal == "," and self._typed[name]:
                raise ValueError(
                    f"column {name!r} has strings such as {shown(census.values[0])} in some "
                    "batches and fractions in others, so its reader may have taken a dot between "
                    "thousands for a decimal point; have that column read as strings"
                )
        return censuses


def _has_values(column: Column) -> bool:
    if isinstance(column, Coded):
        return any(level is not None for level in column.levels)
    first = column._replace(
        values=column.values[:1], mask=None if column.mask is None else column.mask[:1]
    )
    return bool(is_present(first).any() or is_present(column).any())


def _may_be_whole(column: Column) -> bool:
    """Return whether a column without strings starts with no fraction."""
    if isinstance(column, Coded):
        return float not in map(type, column.levels[:_FIRST_ROWS])
    first = column.values[:_FIRST_ROWS]
    return first.dtype.kind != "f" or not (first > np.floor(first)).any()


# A fair sample of rows that come in pieces, drawn in one pass and in bounded memory.
#
# Each row gets a seeded random number, its key, and is in the sample while that is at most a
# threshold. Thresholds only fall, so two samples join into one of both. A rare class has a higher
# threshold of its own, and a column that has few values in the sample keeps some more.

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
