"""A batch of rows, as the terms of NaiveBayes see it."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np

from .._input.cells import CellError, in_column
from .._input.columns import Coded, Column, Numbers, first_value, without
from .._input.faults import Checker
from .._input.matrices import Columns, Matrix
from .._input.missing import MissingRule
from .._input.notation import COUNTED, MISSING, PLAIN_NUMBERS, REFUSED, Notation, Parsed
from .._input.schema import Schema
from .._input.table import Table
from .._input.times import NUMBER
from .._model.counting import copies_of
from .._model.multinomial import Entries
from .._support.lazy import lazy
from .._support.typing import Key, Scalar
from ..core._batch_counting import Targets
from ..core._dense import Dense
from ..core._kernels.common import HAS_INFINITY
from ..core._levels import scan
from ..core._types import Array, Floats
from .binning import Span, Tails, find_tails
from .inference import Census
from .levels import Reader
from .settings import TableSettings

MOST_UNSAMPLED = 1 << 17  # a batch of more rows has a `sample`
SAMPLE_ROWS = 1 << 14  # the size of that sample
_HANDFUL = 32  # a class with fewer rows in the sample is rare
_SAMPLED_TOGETHER = 16  # columns of an array, which share their cache lines
# The attributes that do not depend on the rows, and that `Batch.take` therefore hands on.
_SHARED_WITH_PARTS = (
    "places",
    "schema",
    "settings",
    "missing_rule",
    "_owner",
    "known",
    "notations",
    "is_part_of_a_fit",
    "all_places",
    "censuses",
)


class Batch:
    """A table of training rows with their targets, read by the positions of a model's columns.

    `known` has the terms that the model has so far.
    """

    weightless: Array | None = None  # the rows of weight zero
    is_part_of_a_fit = False  # so its columns may have other types of value than the sample's
    censuses: Mapping[Scalar, Census] = MappingProxyType({})  # of all the rows, if it is a sample

    def __init__(
        self,
        table: Table,
        schema: Schema,
        settings: TableSettings,
        owner: str,
        targets: Targets,
        known: Mapping[Key, Any],
    ) -> None:
        ignores = partial(settings.ignores, schema)
        indices = schema.match(table, owner, ignores)
        # These map a column's position in the model to its index in the table, in the table's
        # order. `places` leaves out the columns that the model ignores.
        self.all_places = {j: j for j in range(schema.size)} if indices is None else indices
        self.places = {j: i for j, i in self.all_places.items() if not ignores(schema.name(j))}
        self.table = table
        self.schema = schema
        self.settings = settings
        self.missing_rule: MissingRule = settings.missing_rule
        self.targets = targets
        self.known = known
        self.notations: dict[Scalar, Notation] = {}  # those that these rows have settled
        # What the rows weigh themselves, if `targets` has them stand for more.
        self.unscaled_weights = targets.weights
        if targets.weights is not None and not targets.weights.all():
            self.weightless = targets.weights == 0
        if table.matrix is not None and schema.parsed_columns():
            # Read it column by column, so that a notation can refuse plain numbers.
            self.table = copy.copy(table)
            self.table.matrix = None
        self._owner = owner
        self._row_numbers: Any = range(table.n_rows)
        self._columns: dict[int, BatchColumn] = {}
        self._sampled: tuple[int, Matrix] | None = None  # see `sample_of`

    def column(self, j: Key) -> "BatchColumn":
        """Return the model's column j. If the table lacks it, all its values are missing."""
        assert isinstance(j, int)
        if j not in self._columns:
            self._columns[j] = BatchColumn(
                self, self.all_places.get(j, -1), self.schema.name(j), self.known.get(j)
            )
        return self._columns[j]

    def dense(
        self, columns: Sequence["BatchColumn"], values: Sequence[Numbers] | None = None
    ) -> tuple[Dense, Array, Checker]:
        """Return some columns for a kernel: the data, their indices in it, and a checker of it.

        The columns hold their numbers, unless `values` stand in for those.
        """
        if values is None and self.table.matrix is not None:
            data: Dense = self.missing_rule.clear_matrix(self.table.matrix)
            sources: Sequence[int] = [column.index for column in columns]
        else:
            data = Columns(values or [column.numbers for column in columns], self.table.n_rows)
            sources = range(len(columns))

        def name_of(source: int) -> Scalar:
            return columns[sources.index(source)].name

        checker = Checker(self._owner, name_of, HAS_INFINITY, self._row_numbers)
        return data, np.array(sources, np.intp), checker

    def against(self, known: Mapping[Key, Any]) -> "Batch":
        """Return the same rows as a batch for a model that has these terms."""
        return Batch(self.table, self.schema, self.settings, self._owner, self.targets, known)

    def take(self, rows: Array) -> "Batch":
        """Return a batch of these rows, which shares its `notations` with this one."""
        part = object.__new__(Batch)
        vars(part).update({name: getattr(self, name) for name in _SHARED_WITH_PARTS})
        part.table = self.table.take(rows)
        part.targets = self.targets.take(rows)
        part.unscaled_weights = (
            None if self.unscaled_weights is None else self.unscaled_weights[rows]
        )
        if self.weightless is not None and self.weightless[rows].any():
            part.weightless = self.weightless[rows]
        part._row_numbers = rows
        part._columns = {}
        part._sampled = None
        return part

    @lazy
    def taken(self) -> Entries:
        """What leaving each row out takes from the counts of each class: by default, its weight."""
        starts = np.arange(self.table.n_rows + 1, dtype=np.intp)
        return Entries(starts, self.targets.class_ids, self.targets.row_weights())

    @lazy
    def leaders(self) -> Array:
        """For each row, the first of those that are left out with it: by default, itself."""
        return np.arange(self.table.n_rows)

    @lazy
    def copies(self) -> Floats | None:
        """The number of rows that each row stands for, or None if that is 1 for all."""
        return copies_of(self.targets._replace(weights=self.unscaled_weights))

    @property
    def share_at_hand(self) -> float:
        """The share of the counts that the rows weigh themselves: below 1 if they are a sample."""
        if self.unscaled_weights is None or self.targets.weights is None:
            return 1.0
        return float(self.unscaled_weights.sum() / self.targets.weights.sum())

    @lazy
    def sample(self) -> Array | None:
        """The indices of a seeded sample of the rows, or None if the batch is small.

        It has one row from each of SAMPLE_ROWS equal stretches.
        """
        if self.table.n_rows <= MOST_UNSAMPLED:
            return None
        ends = (np.arange(SAMPLE_ROWS + 1) * (self.table.n_rows / SAMPLE_ROWS)).astype(np.intp)
        shares = np.random.RandomState(0).random_sample(SAMPLE_ROWS)
        return ends[:-1] + (shares * np.diff(ends)).astype(np.intp)

    @lazy
    def rows_of_rare_classes(self) -> Array:
        """The rows of the classes that have only a handful in `sample`.

        If there are very many such rows, this has an evenly spaced share of them.
        """
        class_ids = self.targets.class_ids
        is_rare = np.bincount(class_ids[self.sample], minlength=self.targets.n_classes) < _HANDFUL
        rows = np.flatnonzero(is_rare[class_ids] if is_rare.any() else ())
        return rows[:: 1 + 4 * len(rows) // SAMPLE_ROWS]

    @lazy
    def sample_share(self) -> float:
        """What a sampled row is worth, as a share of one: uneven weights make it less."""
        weights = self.targets.weights
        if weights is None:
            return 1.0
        # This is Kish's effective sample size, over the number of rows that have a weight.
        shares = weights / weights.max()
        return float(shares.sum() ** 2 / (shares @ shares) / np.count_nonzero(weights))

    def sample_of(self, column: "BatchColumn") -> Floats:
        """Return a column's numbers in the rows of the batch's sample."""
        assert self.sample is not None
        if self.table.matrix is None:
            return column.floats(self.sample)
        # Neighbouring columns are gathered in one block, which is kept for the next call.
        first = column.index - column.index % _SAMPLED_TOGETHER
        if self._sampled is None or self._sampled[0] != first:
            block = self.table.matrix[self.sample, first : first + _SAMPLED_TOGETHER]
            self._sampled = first, self.missing_rule.clear_matrix(block)
        return self._sampled[1].column(column.index - first)

    def spans(self, columns: Sequence["BatchColumn"]) -> dict["BatchColumn", Span]:
        """Return the `Span` of some numeric columns, all from one pass, and refuse infinity."""
        if not columns:
            return {}
        data, sources, checker = self.dense(columns)
        low, high, flags = scan(data, sources, self.targets.threads)
        checker.check(int(np.bitwise_or.reduce(flags)) & HAS_INFINITY, data, sources)
        spans = map(Span, low.tolist(), high.tolist(), flags.tolist())
        return dict(zip(columns, spans, strict=True))

    def tails(self, ends: Mapping["BatchColumn", Floats]) -> list[Tails]:
        """Return each column's values beyond its two ends, without the rows of weight zero."""
        if not ends:
            return []
        data, sources, checker = self.dense(list(ends))
        limits = np.array(list(ends.values()))
        found = find_tails(data, sources, limits, self.weightless, self.targets.threads)
        if any(np.isinf(tail).any() for tails in found for tail in tails):
            checker.check(HAS_INFINITY, data, sources)
        return found


class BatchColumn:
    """One column of a batch.

    `index` is its index in the table, or -1 if the table lacks it. `known` is its term, if it has
    one yet.
    """

    def __init__(self, batch: Batch, index: int, name: Scalar, known: Any) -> None:
        self.index = index
        self.name = name
        self.known = known
        self.is_part_of_a_fit = batch.is_part_of_a_fit
        self._table = batch.table
        self._weightless = batch.weightless
        self._missing_rule: MissingRule = batch.missing_rule
        self._settled = batch.notations
        self.notation = batch.schema.notations.get(name, PLAIN_NUMBERS)
        # Whether strings may still show that a column of numbers also holds other values.
        self._takes_forms = known is None or batch.is_part_of_a_fit or batch.schema.is_stream
        self.pair_bins: Array | None = None  # once a pair has found them

    @lazy
    def cells(self) -> Column:
        """The column's values, with the markers read as missing.

        A level that only rows of weight zero have is left out.
        """
        if self.index < 0:
            return Numbers(np.full(self._table.n_rows, np.nan))
        try:
            column = self._table.column(self.index, self._missing_rule.clear_column)
        except CellError as error:
            raise in_column(error, self.name) from None
        if isinstance(column, Coded) and self._weightless is not None:
            return without(column, self._weightless)
        return column

    @lazy
    def strings(self) -> list[str]:
        """The distinct strings among the cells."""
        if self.dtype is not None or isinstance(self.cells, Numbers):
            return []
        return [level for level in self.cells.levels if type(level) is str]

    @lazy
    def parsed(self) -> Parsed:
        """The cells as numbers and forms. The notation first learns from them."""
        if self.strings:
            notation = self.notation
            if self._takes_forms and notation.others == REFUSED:
                notation = notation._replace(others=COUNTED)
            notation = notation.after(self.strings, self._missing_rule.among_numbers)
            is_contradicted = (
                notation.is_guessed and notation.has_hundreds > self.notation.has_hundreds
            )
            is_committed = self.known and self.notation.decimal and not self.is_part_of_a_fit
            if is_contradicted and is_committed:
                raise ValueError(
                    f"column {self.name!r} has so far read the dot in values such as '1.250' as a "
                    "decimal point, but a value of three digits now shows that it may mark "
                    "thousands; fit again on all the rows, or convert the column to numbers"
                )
            if notation != self.notation:
                self.settle(notation)
        cells = self.cells
        try:
            return self._countable(self._missing_rule.parse(cells, self.notation))
        except CellError as error:
            raise in_column(error, self.name) from None

    def _countable(self, parsed: Parsed) -> Parsed:
        """Return the parsed cells as training counts them, or refuse a form that it may not."""
        notation = self.notation
        if parsed.forms is None or notation.others == MISSING:
            return Parsed(parsed.numbers)
        is_refused = [form is not None for form in parsed.forms.levels]
        if notation.others == COUNTED:
            levels = self.cells.levels if isinstance(self.cells, Coded) else [0]
            is_refused = [
                has_form and notation.cannot_order(level)
                for has_form, level in zip(is_refused, levels, strict=True)
            ]
        if any(is_refused) and (rows := parsed.forms.has_level(is_refused)).any():
            raise notation.refusal(first_value(self.cells, rows))
        return parsed

    @property
    def numbers(self) -> Numbers:
        """The cells as numbers, with NaN for a value that has a form."""
        return self.parsed.numbers

    def settle(self, notation: Notation) -> None:
        """Have the column read in this notation, here and by the model from now on."""
        self.notation = self._settled[self.name] = notation

    @property
    def dtype(self) -> "np.dtype[Any] | None":
        """The dtype of a column that came as plain numbers, and None for any other."""
        if self._table.matrix is not None:
            return self._table.matrix.dtype
        cells = self.cells
        return (
            cells.values.dtype if isinstance(cells, Numbers) and cells.measure == NUMBER else None
        )

    def read(self, reader: Reader | None) -> Numbers:
        """Return the numbers that a reader makes of the cells, or `numbers` if there is none."""
        if reader is None:
            return self.numbers
        cells = self.cells
        try:
            return reader.read(cells)
        except CellError as error:
            raise in_column(error, self.name) from None

    def floats(self, rows: slice | Array = slice(None)) -> Floats:
        """Return a copy of the numbers, with NaN for a missing value. The caller may sort it."""
        if self._table.matrix is not None:
            return self._missing_rule.clear_matrix(self._table.matrix).column(self.index, rows)
        return Columns([self.numbers], self._table.n_rows).column(0, rows)

    def messages(self) -> Sequence[Any]:
        """Return the cells as they were given, with None for a marker."""
        return self._missing_rule.clear_cells(self._table.cells(self.index))
