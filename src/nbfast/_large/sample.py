"""A fair sample of rows that come in pieces, drawn in one pass and in bounded memory.

Each row gets a seeded random number, its key, and is in the sample while that is at most a
threshold. Thresholds only fall, so two samples join into one of both. A rare class has a higher
threshold, and a column that has few values in the sample keeps some more.

The same pass gathers what a sample cannot show: each column's census, which is its distinct
values with their counts, and its tails, which are its lowest and highest numbers. A notation is the
way in which a column's strings write numbers or dates, such as with a decimal comma.
"""

import contextlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._input.cells import CellError, shown
from .._input.columns import Coded, Column, Numbers, as_coded, has_values
from .._input.labels import Labels, WeightSummary, read_labels, read_weights
from .._input.matrices import Columns
from .._input.notation import PLAIN_NUMBERS, Notation
from .._input.schema import Schema
from .._input.table import Table
from .._model.counting import copies_of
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
from .stacking import Rows, has_any_value, stacked

NO_ROWS = "X has no rows, or sample_weight is zero for every row"
SAMPLE_ROWS = 200_000
_MOST_CELLS = 1 << 25  # in the sample of a wide table, which is 256 MB of doubles
_LEAST_SAMPLE_ROWS = 16_384  # however wide the table is
_LEAST_OF_A_CLASS = 256  # the rows that are kept of a rare class
_LEAST_OF_A_COLUMN = 64  # the values that are kept of a column that is mostly missing
_LEAST_OF_A_PIECE = 0.1  # as a share of the sample's rows, where the pieces are drawn apart
_TAILS_AT_ONCE = 128  # the columns in one call of `find_tails`, which numbers them in a byte
_MOST_UNSORTED = 8192  # the extreme values that a column gathers before its tails are joined
_MOST_PARTS = 32  # the censuses that a column gathers before they are joined
_FIRST_ROWS = 1024  # the values that are looked at to tell whether a column has fractions


class Piece(NamedTuple):
    """Some of the rows of a fit: a batch, or one of Dask's partitions.

    `weights` is None if none were given.
    """

    number: int
    X: Any
    y: Any
    weights: Floats | None

    @classmethod
    def read(cls, number: int, X: Any, y: Any, sample_weight: Any) -> "Piece":
        """Return a piece with checked weights. Unlike those of a whole fit, they may all be 0."""
        if sample_weight is None or not np.any(np.asarray(sample_weight)):
            return cls(number, X, y, None if sample_weight is None else np.zeros(len(y)))
        return cls(number, X, y, read_weights(sample_weight, len(y)))

    @property
    def is_weightless(self) -> bool:
        """Whether the piece has no row with a weight above 0."""
        return not len(self.y) or (self.weights is not None and not self.weights.any())

    def summary(self) -> WeightSummary:
        """Return a summary of the weights. The piece must not be weightless."""
        if self.weights is None:  # so there are no shares, for which the labels would be needed
            return WeightSummary(float(len(self.y)), len(self.y), 1.0, frozenset())
        return WeightSummary.of(read_labels(self.y, None, "fit"), self.weights)


class Censuses:
    """A census, over all the pieces, of each column that has strings or an identifier's name.

    The sample would not do: it has fewer repeats than the whole, and may lack the value that shows
    a notation.
    """

    def __init__(self, settings: TableSettings) -> None:
        self._settings = settings
        self._parts: dict[Scalar, list[Census]] = {}
        # The columns that some piece had as numbers, and whether those had fractions.
        self._has_fractions: dict[Scalar, bool] = {}

    def add(
        self, table: Table, names: Mapping[int, Scalar], labels: Labels, weights: Floats | None
    ) -> dict[int, tuple[Column, Notation | None]]:
        """Add a piece, given the names of its columns by their positions.

        Return the columns that were read whole, each with the notation of its strings in this
        piece.
        """
        copies = copies_of(Targets(labels.codes, weights, len(labels.found), threads=1))
        rare = table.rare_columns()
        clear = self._settings.missing_rule.clear_column
        found = {}
        for i, name in names.items():
            if not goes_by_values(self._settings, name):
                continue
            rows = rare.get(i, slice(None))
            with contextlib.suppress(CellError):  # counting refuses any fault in the column
                if type(table.matrix) is np.ndarray:
                    column = clear(Numbers(table.matrix[:, i]))
                else:
                    column = (table.take(rare[i]) if i in rare else table).column(i, clear)
                classes = Coded(labels.codes[rows], labels.found)
                census = self._add(name, column, classes, None if copies is None else copies[rows])
                if table.dicts is None:
                    found[i] = column, census and infer_notation(census, is_asked_for=True)
        return found

    def _add(
        self, name: Scalar, column: Column, labels: Coded, copies: Floats | None
    ) -> Census | None:
        """Add one column of a piece, and return its own census if it has strings."""
        has_strings = isinstance(column, Coded) and str in map(type, column.levels)
        if not (has_strings or (has_an_identifiers_name(name) and _may_be_whole(column))):
            if not self._has_fractions.get(name) and has_any_value(column):
                self._has_fractions[name] = not _may_be_whole(column)
            return None
        parts = self._parts.setdefault(name, [])
        share = parts[0].share if parts else 1.0
        blanks = self._settings.missing_rule.spellings
        census = Census.of(as_coded(column), labels, copies, blanks, share).summed()
        parts.append(census)
        if len(parts) > _MOST_PARTS or sum(len(part.values) for part in parts) > 1.25 * MOST_VALUES:
            parts[:] = [Census.joined(parts)]
        return census if has_strings else None

    def joined(self, others: "Iterable[Censuses]") -> "Censuses":
        """Return the censuses of all the pieces that these have."""
        total = Censuses(self._settings)
        for censuses in (self, *others):
            for name, parts in censuses._parts.items():
                total._parts[name] = total._parts.get(name, []) + parts
            for name, has_fractions in censuses._has_fractions.items():
                total._has_fractions[name] = has_fractions or total._has_fractions.get(name, False)
        total._parts = {name: [Census.joined(parts)] for name, parts in total._parts.items()}
        return total

    def whole(self) -> dict[Scalar, Census]:
        """Return the censuses of the columns that no piece had as numbers.

        Raise ValueError for a column with decimal commas in some pieces and fractions in others.
        """
        censuses = {name: Census.joined(parts) for name, parts in self._parts.items()}
        for name in [name for name in censuses if name in self._has_fractions]:
            census = censuses.pop(name)
            try:
                notation = infer_notation(census, is_asked_for=False)
            except CellError:
                continue
            if notation and notation.decimal == "," and self._has_fractions[name]:
                raise ValueError(
                    f"column {name!r} has strings such as {shown(census.values[0])} in some "
                    "batches and fractions in others, so its reader may have taken a dot between "
                    "thousands for a decimal point; have that column read as strings"
                )
        return censuses


def _may_be_whole(column: Column) -> bool:
    """Return whether a column without strings starts with no fraction."""
    if isinstance(column, Coded):
        return float not in map(type, column.levels[:_FIRST_ROWS])
    first = column.values[:_FIRST_ROWS]
    return first.dtype.kind != "f" or not (first > np.floor(first)).any()


class Sample(NamedTuple):
    """The rows on which a fit chooses kinds, intervals, joint terms and weights."""

    rows: Examples
    tails: dict[int, Tails]  # each column's extreme values among all the rows
    origins: Array  # each row's piece, and its position in that


class _Drawn(NamedTuple):
    """Rows in the sample. `origins` has the number of each one's piece, and its row in that."""

    rows: Rows
    labels: Labels
    weights: Floats
    keys: Floats
    origins: Array

    def take(self, rows: Array) -> "_Drawn":
        """Return the rows at these indices."""
        labels = self.labels._replace(codes=self.labels.codes[rows])
        return _Drawn(
            self.rows.take(rows), labels, self.weights[rows], self.keys[rows], self.origins[rows]
        )


class Sampler:
    """The sample of the pieces that have been added, and their columns' tails.

    A row is fair if it was drawn by its key alone, and not for its value in a rare column, which is
    one that is mostly missing.

    If it is to be joined with those of other pieces, `n_pieces` says how many like it make up all.
    """

    def __init__(self, trainer: Trainer, n_pieces: float = 1) -> None:
        self._trainer = trainer
        self._n_pieces = n_pieces
        self._missing_rule = trainer.backend.row_format(trainer.settings, schema=None).missing_rule
        self._schema: Schema | None = None
        self._parts: list[_Drawn] = []
        self._threshold = 1.0
        self._class_thresholds: dict[Scalar, float] = {}
        self._class_sizes = Counter[Scalar]()  # in rows, sampled or not
        self._rare_columns: list[int] = []
        self._tails: dict[int, list[Tails]] = {}  # the first of each has the ends so far
        self._notations: dict[int, set[Notation]] = {}  # in which the tails were read from strings
        self._censuses = Censuses(trainer.settings)  # type: ignore[arg-type]
        self._has_weights = False
        self.summary = WeightSummary.joined()

    @property
    def _sample_size(self) -> int:
        """The number of rows that the finished sample aims at."""
        n_columns = self._schema.size if self._schema else 1
        return min(SAMPLE_ROWS, max(_MOST_CELLS // n_columns, _LEAST_SAMPLE_ROWS))

    @property
    def _quota(self) -> int:
        """The number of rows to keep for now: four times a fair share of the sample."""
        return int(min(1, max(4 / self._n_pieces, _LEAST_OF_A_PIECE)) * self._sample_size)

    def add(self, piece: Piece) -> "Sampler":
        """Sample the rows of one piece, and return this same object."""
        if piece.is_weightless:
            return self
        backend = self._trainer.backend
        table = backend.row_format(self._trainer.settings, None).read_table(piece.X, backend.owner)
        labels = read_labels(piece.y, table.n_rows, backend.owner)
        positions = self._positions_in(table)
        weights = np.ones(table.n_rows) if piece.weights is None else piece.weights

        # Sizes, censuses and tails are of all the rows.
        counted = labels.codes if weights.all() else labels.codes[weights > 0]
        sizes = np.bincount(counted, minlength=len(labels.found)).tolist()
        self._class_sizes.update(dict(zip(labels.found, sizes, strict=True)))
        self._has_weights |= piece.weights is not None
        self.summary = WeightSummary.joined(self.summary, piece.summary())
        if self._schema is None or table.dicts is not None:
            names = dict(enumerate(table.names or range(table.n_columns)))
        else:
            names = dict(zip(positions, self._schema.keys, strict=True))
        read = self._censuses.add(table, names, labels, piece.weights)
        self._add_tails(table, positions, read, None if weights.all() else weights == 0)

        # Keep the rows whose keys pass, and some that have a value in each rare column.
        keys = np.random.RandomState(piece.number).random_sample(table.n_rows)
        is_kept = self._passes(labels, keys) & (weights > 0)
        clear = self._missing_rule.clear_column
        if self._rare_columns:
            rows = np.flatnonzero(weights)
            rare = Rows.of(table, [positions[j] for j in self._rare_columns], rows, clear)
            for column in rare.as_columns():
                is_kept[_lowest(keys, rows[has_values(column)])] = True
        rows = np.flatnonzero(is_kept)
        if len(rows):
            self._parts.append(
                _Drawn(
                    rows=Rows.of(table, positions, rows, clear),
                    labels=labels._replace(codes=labels.codes[rows]),
                    weights=weights[rows],
                    keys=keys[rows],
                    origins=np.column_stack([np.full(len(rows), piece.number), rows]),
                )
            )
        # Thinning copies the whole sample, so it waits until that has grown by half.
        if sum(len(part.keys) for part in self._parts) > 1.5 * self._quota:
            self._thin(self._quota)
        return self

    def _positions_in(self, table: Table) -> Sequence[int]:
        """Return the position in a table of each of the first piece's columns.

        The result is empty for dicts, whose keys have no order.
        """
        if table.dicts is not None:
            return ()
        schema = self._schema = self._schema or Schema(table.n_columns, table.names)
        found = schema.match(schema.respelt_table(table), self._trainer.backend.owner)
        return range(schema.size) if found is None else [found[j] for j in range(schema.size)]

    def _passes(self, labels: Labels, keys: Floats) -> Array:
        """Return for each row whether its key is within the threshold of its class."""
        limits = [
            max(self._threshold, self._class_thresholds.get(label, 1.0)) for label in labels.found
        ]
        return keys <= np.array(limits)[labels.codes]

    def _thin(self, most: int) -> _Drawn:
        """Lower the thresholds until about `most` rows are left, and return those as one part."""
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

        # A class that would have fewer than `least` rows gets the key of its `least`th row as its
        # threshold, if it has that many. The other classes get the common threshold.
        least = max(min(_LEAST_OF_A_CLASS, self._sample_size // (4 * len(self._class_sizes))), 1)
        sizes = np.bincount(codes[keys <= self._threshold], minlength=len(drawn.labels.found))
        rare = np.flatnonzero((sizes < least)[codes])
        rare = rare[np.lexsort((keys[rare], codes[rare]))]
        is_last = np.arange(len(rare)) - codes[rare].searchsorted(codes[rare]) == least - 1
        lowered = dict.fromkeys(np.flatnonzero(sizes >= least).tolist(), self._threshold)
        lowered.update(zip(codes[rare[is_last]].tolist(), keys[rare[is_last]], strict=True))
        for code, threshold in lowered.items():
            self._lower_threshold(drawn.labels.found[code], threshold)
        is_kept = self._passes(drawn.labels, keys)

        # A column with too few values among the fair rows keeps more. Its first rows usually show
        # that it has enough.
        self._rare_columns = []
        is_fair = keys <= self._threshold
        first = drawn.rows.take(np.flatnonzero(is_fair)[: 16 * _LEAST_OF_A_COLUMN]).as_columns()
        for j, column in enumerate(drawn.rows.as_columns()):
            if np.count_nonzero(has_values(first[j])) >= _LEAST_OF_A_COLUMN:
                continue
            has_value = has_values(column)
            if np.count_nonzero(is_fair & has_value) < _LEAST_OF_A_COLUMN:
                is_kept[_lowest(keys, np.flatnonzero(has_value))] = True
                self._rare_columns.append(j)
        self._parts = [drawn.take(np.flatnonzero(is_kept))]
        return self._parts[0]

    def _lower_threshold(self, label: Scalar, threshold: float) -> None:
        """Give a class this threshold, unless it has a lower one."""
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
        positions: Sequence[int],
        read: Mapping[int, tuple[Column, Notation | None]],
        skipped: Array | None,
    ) -> None:
        """Add a piece's extreme values to the tails of its columns of numbers.

        A column's first piece gives its tails two ends, and later ones add the values beyond those.
        `read` has the columns that were read whole, each with its notation, by their positions in
        the table. `skipped` marks the rows to leave out.
        """
        data: Dense
        if table.matrix is not None and list(positions) == list(range(table.n_columns)):
            data, columns = self._missing_rule.clear_matrix(table.matrix), list(positions)
        else:
            found = {j: self._as_numbers(j, *read[i]) for j, i in enumerate(positions) if i in read}
            columns = [j for j, numbers in found.items() if numbers is not None]
            if not columns:
                return
            data = Columns([found[j] for j in columns], table.n_rows)
        known = np.array([i for i, j in enumerate(columns) if j in self._tails], np.intp)
        for i, j in enumerate(columns):
            if j not in self._tails:
                tails = Tails.of(data.column(i)[slice(None) if skipped is None else ~skipped])
                if len(tails.low):
                    self._tails[j] = [tails]
        for part in slices(len(known), _TAILS_AT_ONCE):
            lists = [self._tails[columns[i]] for i in known[part]]
            ends = np.array([(gathered[0].low[-1], gathered[0].high[0]) for gathered in lists])
            beyond = find_tails(data, known[part], ends, skipped, threads=1)
            for gathered, (low, high), tails in zip(lists, ends, beyond, strict=True):
                if low >= high:  # so all the column's values are in both tails
                    tails = Tails(np.append(*tails), np.append(*tails))
                if len(tails.low) or len(tails.high):
                    gathered.append(tails)
                # Each item counts as 64 values more, so that many small ones are joined too.
                if sum(len(t.low) + len(t.high) + 64 for t in gathered[1:]) > _MOST_UNSORTED:
                    gathered[:] = [Tails.joined(gathered)]

    def joined(self, *others: "Sampler") -> "Sampler":
        """Return a new sample of the pieces of this one and the others."""
        share_of_pieces = sum(1 / sampler._n_pieces for sampler in (self, *others))
        total = Sampler(self._trainer, n_pieces=1 / share_of_pieces)
        for sampler in (self, *others):
            total._schema = total._schema or sampler._schema
            total._parts += sampler._parts
            total._threshold = min(total._threshold, sampler._threshold)
            for label, threshold in sampler._class_thresholds.items():
                total._lower_threshold(label, threshold)
            for j, tails in sampler._tails.items():
                total._tails[j] = [Tails.joined(total._tails.get(j, []) + tails)]
            for j, notations in sampler._notations.items():
                total._notations[j] = total._notations.get(j, set()) | notations
            total._class_sizes.update(sampler._class_sizes)
            total._has_weights |= sampler._has_weights
            total.summary = WeightSummary.joined(total.summary, sampler.summary)
        total._censuses = self._censuses.joined(sampler._censuses for sampler in others)
        if total._parts:
            total._thin(total._quota)
        return total

    def sample(self) -> Sample:
        """Return the finished sample, or raise ValueError if there is no row."""
        if not self._parts:
            raise ValueError(NO_ROWS)
        drawn = self._thin(self._sample_size)
        X = drawn.rows.as_X(len(drawn.keys))
        labels = drawn.labels
        censuses = self._censuses.whole()
        if self._threshold == 1:  # so the sample has all the rows
            weights = drawn.weights if self._has_weights else None
            rows = self._trainer.examples(X, labels, weights, Purpose.FIT)
            return Sample(rows, {}, drawn.origins)
        # A row that is only there for a rare column stands for itself. The fair rows of a class
        # stand for equal shares of all its other rows.
        is_fair = self._passes(labels, drawn.keys)
        n_fair = np.bincount(labels.codes, is_fair)
        n_drawn = np.bincount(labels.codes)
        sizes = np.array([self._class_sizes[label] for label in labels.found])[: len(n_drawn)]
        shares = (sizes - (n_drawn - n_fair)) / np.maximum(n_fair, 1)
        rows = self._trainer.examples(
            X,
            labels,
            drawn.weights / self.summary.unit(),
            Purpose.FIT,
            stands_for=np.where(is_fair, shares[labels.codes], 1),
            censuses=censuses,
        )
        # A column's tails are of no use if its pieces were read in notations that disagree.
        tails = {
            j: Tails.joined(gathered)
            for j, gathered in self._tails.items()
            if all(a.reads_like(b) for a, b in combinations(self._notations.get(j, ()), 2))
        }
        return Sample(rows, tails, drawn.origins)


def _lowest(keys: Floats, rows: Array) -> Array:
    """Return those of a rare column's rows that have the lowest keys, which the sample keeps."""
    return rows[keys[rows].argsort()[:_LEAST_OF_A_COLUMN]]
