"""How a fitted model reads the rows that it is given, in a batch and one at a time."""

import contextlib
import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from .._kernels.model import RowReader
from .._kernels.text.messages import MessageScorer
from .._support.typing import Scalar
from ..core._dense import Dense
from ..core._sparse import Sparse
from ..core._types import Floats
from .cells import CellError, WrongType, in_column, plain, shown
from .coders import UNSEEN_FORM, FormCodes
from .columns import Column, Numbers, check_message, first_value
from .faults import set_row
from .frames import library_of
from .matrices import by_rows, dense_rows, is_sparse, read_sparse
from .missing import MissingRule
from .notation import BARE, COUNTED, MISSING, UNREADABLE, has_digits
from .schema import KeyRule, Schema
from .table import Table, fields_of, read_table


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
        for out, (name, scorer, cells) in zip(scores, self.texts.values(), strict=True):
            try:
                scorer.score(cells[rows], check_message, out)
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

    def row_reader(self) -> RowReader:
        """Return the compiled reader of single rows in this format."""
        return RowReader(self, plain)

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
