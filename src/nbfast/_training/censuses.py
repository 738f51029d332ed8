"""The censuses of a table's columns, taken over all its pieces while a sample of rows is drawn.

A sample of rows has fewer repeats than the whole, and may lack the value that shows a notation.
"""

import contextlib
from collections.abc import Iterable, Mapping

import numpy as np

from .._input.cells import CellError, shown
from .._input.census import MOST_VALUES, Census
from .._input.columns import Coded, Column, Numbers, as_coded, is_present
from .._input.inference import infer_notation
from .._input.labels import Labels
from .._input.notation import Notation
from .._input.table import Table
from .._settings.naive_bayes import TableSettings
from .._statistics.counting import weights_are_copies
from .._support.typing import Scalar
from .._terms.kinds import goes_by_values, has_an_identifiers_name
from ..core._batch_counting import Targets
from ..core._types import Floats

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
