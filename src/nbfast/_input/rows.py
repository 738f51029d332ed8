"""How a fitted model reads the rows that it is given, in a batch and one at a time."""

import contextlib
import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from .._kernels.model import PlacedRow, RowReader
from .._kernels.text.messages import MessageScorer
from .._support.typing import Scalar
from ..core._dense import Dense
from ..core._sparse import Sparse
from ..core._types import Floats
from .cells import CellError, WrongType, in_column, plain, shown
from .coders import UNSEEN_FORM, FormCodes
from .columns import Column, Numbers, check_message, first_value
from .faults import set_row
from .frames import Library, library_of
from .matrices import by_rows, dense_rows, is_sparse, read_sparse
from .missing import MissingRule
from .notation import BARE, COUNTED, MISSING, UNREADABLE, has_digits
from .schema import KeyRule, Schema
from .table import Table, fields_of, read_table

# Up to so many rows are quicker to read one by one: of numbers alone, and of any other frame.
FEW_ARRAY_ROWS = 4
FEW_FRAME_ROWS = 100

_MOST_REMEMBERED = 256  # lists of names, whose columns a `RowPlacer` need not find again


class Messages(NamedTuple):
    """A text column of a batch, with the scorer of its cells."""

    name: Scalar
    scorer: MessageScorer
    cells: Sequence[Any]


class Encoded(NamedTuple):
    """A batch for the scoring kernels: numbers in the order of the model's columns, and text."""

    values: Dense | Sparse
    texts: Mapping[int, Messages] = MappingProxyType({})  # by position

    def score_text(self, rows: slice, n_classes: int) -> Floats:
        """Return what the text columns add to some rows, by column, row and class."""
        scores = np.empty((len(self.texts), rows.stop - rows.start, n_classes))
        row_numbers = np.arange(rows.start, rows.stop, dtype=np.intp)
        for out, (name, scorer, cells) in zip(scores, self.texts.values(), strict=True):
            try:
                scorer.score(cells, row_numbers, check_message, out)
            except CellError as error:
                raise in_column(error, name) from None
        return scores


class RowFormat(NamedTuple):
    """The format of a model's rows: their columns, and the rules for reading keys and values."""

    schema: Schema
    missing_rule: MissingRule
    ignores: Callable[[Scalar], bool]  # whether a column may be absent, and hold anything
    messages: bool  # a row is one message, so a list is its tokens
    takes_counts: bool  # a sparse row stays sparse, and a key that a dict lacks is 0
    keys: KeyRule
    forms: Mapping[int, FormCodes] = MappingProxyType({})  # by column
    irregular: Container[int] = ()  # the columns that take unseen forms with digits too
    strict: bool = False  # a form that training never saw is refused, even without digits
    unseen_form: float = UNSEEN_FORM  # for the compiled reader

    def row_reader(self, check_keys: Callable[[Any, bool], Any]) -> RowReader:
        """Return the compiled reader of single rows, given what stands for `KeyRule.check`."""
        return RowReader(self, RowPlacer(self), plain, check_keys)

    def as_number(self, j: int, value: Any) -> float | None:
        """Return a value of a column of numbers or dates as the number or code that is scored.

        That is None if it is missing, and UNREADABLE if the column cannot take it.
        """
        parsed = self.missing_rule.parse_one(value, self.schema.notation(j))
        if isinstance(parsed, str):
            parsed = (
                self._code_of(j, parsed) if isinstance(value, str | int | float) else UNREADABLE
            )
        return parsed if parsed == parsed else None

    def as_numbers(self, j: int, column: Column) -> Numbers:
        """Return `as_number` of each cell of column j, with NaN in place of None.

        A value that the column cannot take raises a `CellError`.
        """
        notation = self.schema.notation(j)
        parsed = self.missing_rule.parse(column, notation)
        numbers = parsed.coded(partial(self._code_of, j))
        if parsed.forms and UNREADABLE in numbers.values:
            raise notation.refusal(first_value(column, numbers.values == UNREADABLE))
        return numbers

    def _code_of(self, j: int, form: str) -> float:
        """Return the code of a value's form in column j, or else NaN or UNREADABLE."""
        codes = self.forms.get(j, {})
        notation = self.schema.notation(j)
        if form in codes:
            return codes[form]
        if notation.others == MISSING and form != BARE:
            return math.nan
        is_harmless = not has_digits(form) or (j in self.irregular and not notation.is_near(form))
        if notation.others == COUNTED and is_harmless and not self.strict:
            return codes.get(None, math.nan)
        return UNREADABLE

    def read_table(self, X: Any, owner: str) -> Table:
        """Return X as a table, under the model's names for its columns."""
        table = read_table(X, owner, self.messages, self.schema.position)
        return self.schema.respelt_table(table) if self.keys.by_spelling else table

    def as_batch(self, row: Any) -> Any:
        """Return one row as a batch of one row."""
        if is_sparse(row):
            sparse = read_sparse(row, one_row=True)
            if sparse.n_rows != 1:
                raise ValueError(f"expected one row, but the sparse matrix has {sparse.n_rows}")
            if self.takes_counts:
                return sparse
            sparse.check_indices()
            return dense_rows(by_rows(sparse), slice(0, 1))
        if isinstance(row, np.ndarray) and row.ndim == 1 and (len(row) == 1 or not self.messages):
            return row[None]
        if series := library_of(row, "series"):
            is_tokens = self.messages and len(row) != 1 and not self.schema.named
            by_name = hasattr(row, "iloc") and not is_tokens  # pandas' index names the columns
            return row.to_frame().T if by_name else [series.to_list(row)]
        is_table = (isinstance(row, np.ndarray) and row.ndim == 2) or library_of(row, "frames")
        if is_table and len(row) == 1:
            return row
        if isinstance(row, Mapping | list | tuple) or self.messages or fields_of(row):
            return [row]
        raise WrongType(
            f"the row is {shown(row)}; give a dict, list, tuple, 1-D array or one-row sparse matrix"
        )

    def match(self, X: Any, owner: str) -> tuple[Table, dict[int, int] | None]:
        """Return X as a table, and where that has the model's columns: see `Schema.match`."""
        table = self.read_table(X, owner)
        self.keys.check_table(table)
        return table, self.schema.match(table, owner, self.ignores)

    @contextlib.contextmanager
    def locating(self, X: Any) -> Iterator[None]:
        """Return a context that gives any `CellError` raised in it its row of X.

        The checks cannot, since they only see a column's distinct values.
        """
        try:
            yield
        except CellError as error:
            if error.row is None and error.column is not None:
                with contextlib.suppress(ValueError):
                    table = self.read_table(X, "")
                    set_row(error, table, self.schema.position(error.column))
            raise


class RowPlacer:
    """The finder of each value's column for the compiled reader, by the rules of a batch.

    Each method returns None for what it leaves to the batch code, which also words any error.
    """

    def __init__(self, row_format: RowFormat) -> None:
        self._format = row_format
        remembering = lru_cache(_MOST_REMEMBERED, typed=True)
        self.positions_of_keys = remembering(partial(_positions_of_keys, row_format))
        self._positions_of_names = remembering(partial(_positions_of_names, row_format))

    def placed(self, row: Any) -> PlacedRow | None:
        """Return a named tuple, a record, a series, or a frame or sparse matrix of one row."""
        if not isinstance(row, tuple):
            if is_sparse(row):
                return self._of_sparse(row)
            if series := library_of(row, "series"):
                return self._of_series(row, series) if hasattr(row, "iloc") else None
            if library_of(row, "frames"):
                rows = self.rows_of(row, 1, 1)
                return rows[0] if rows else None
        names = fields_of(row)
        positions = names and self._positions_of_names(*names)
        return PlacedRow(positions, row) if positions and len(positions) == len(row) else None

    def _of_series(self, series: Any, library: Library) -> PlacedRow | None:
        positions = self._positions_of_names(*library.to_list(series.index))
        # An array keeps the type of narrow floats, on which their markers depend.
        values = series.values if isinstance(series.dtype, np.dtype) else library.to_list(series)
        return PlacedRow(positions, values) if positions else None

    def _of_sparse(self, row: Any) -> PlacedRow | None:
        if not (self._format.takes_counts and row.format == "csr"):
            return None
        sparse = read_sparse(row, one_row=True)
        sparse.check_indices()
        positions = tuple(sparse.indices.tolist())
        has_shape = (sparse.n_rows, sparse.n_columns) == (1, self._format.schema.size)
        if has_shape and len(set(positions)) == len(positions):
            return PlacedRow(positions, sparse.values.tolist())
        return None

    def rows_of(self, X: Any, most_in_array: int, most_in_frame: int) -> Any:
        """Return the rows of a list, or of an array or a frame that has no more than so many."""
        row_format = self._format
        if type(X) is np.ndarray:
            return X if X.ndim == 2 and 0 < len(X) <= most_in_array else None
        if type(X) is list:
            types = set(map(type, X))
            if row_format.messages:  # The other shapes of a message are told apart by the batch.
                return (
                    X if types == {dict} or (types == {str} and len(X) <= most_in_array) else None
                )
            if len(types) != 1 or not isinstance(X[0], dict | list | tuple):
                return None
            # Named tuples of one type have the same fields, so those are matched once.
            names = getattr(type(X[0]), "_fields", None)
            positions = type(names) is tuple and self._positions_of_names(*names)
            return list(map(partial(PlacedRow, positions), X)) if positions else X
        library = library_of(X, "frames")
        if library is None:
            return (X,) if is_sparse(X) and X.shape[:-1] == (1,) else None
        # As Python's objects, times would lose their nanoseconds and narrow floats their markers.
        may_differ = row_format.schema.parsed_columns() or len(row_format.missing_rule.numbers)
        if (
            may_differ
            or row_format.messages
            or not 0 < len(X) <= min(most_in_frame, library.most_rows)
        ):
            return None
        positions = self._positions_of_names(*library.names(X))
        if not positions or positions.count(-1) > row_format.schema.size:
            return None
        try:
            return [PlacedRow(positions, row) for row in library.rows(X)] or None
        except (ValueError, ArithmeticError):  # as from a damaged column, or a date out of range
            return None


def _positions_of_keys(row_format: RowFormat, *keys: Any) -> tuple[int, ...] | None:
    """Return the position of the column that each key of a dict means, or -1 if there is none."""
    schema = row_format.schema
    try:
        names = schema.respelt(dict.fromkeys(keys)) if row_format.keys.by_spelling else {}
    except ValueError:
        return None
    positions = (schema.position(names.get(key, key)) for key in keys)
    return tuple(-1 if j is None else j for j in positions)


def _positions_of_names(row_format: RowFormat, *names: Any) -> tuple[int, ...] | None:
    """Return the position in the model of each of a table's columns, or -1 if it has none."""
    try:
        _, indices = row_format.match(Table((1, len(names)), lambda _: (), names=names), "")
    except ValueError:
        return None
    if indices is None:
        return tuple(range(len(names)))
    position_of = {i: j for j, i in indices.items()}
    return tuple(position_of.get(i, -1) for i in range(len(names)))
