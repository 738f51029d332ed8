"""A model's columns, and how a table's columns are matched to them."""

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from .._support.typing import Scalar
from .cells import shown
from .table import Table


class Schema:
    def __init__(
        self,
        size: int,
        names: tuple[Scalar, ...] | None = None,
        grows: bool = False,
        single: bool = False,
    ) -> None:
        self.size = size
        self.names = names  # None for an array's columns, which go by 0, 1, ...
        self.grows = grows  # it was learnt from dicts, so another model may have other keys
        self.single = single  # it was learnt from float32

    @property
    def keys(self) -> Sequence[Scalar]:
        return range(self.size) if self.names is None else self.names

    @cached_property
    def positions(self) -> dict[Scalar, int]:
        return {key: j for j, key in enumerate(self.keys)}

    def position(self, key: Any) -> int | None:
        if self.names is None and type(key) is int:
            return key if 0 <= key < self.size else None
        return self.positions.get(key)

    def with_keys(self, keys: Iterable[Scalar]) -> "Schema":
        new = [key for key in keys if self.position(key) is None]
        return Schema(self.size + len(new), (*self.keys, *new), True, self.single) if new else self

    def check_width(self, n_columns: int, owner: str) -> None:
        if n_columns != self.size:
            raise ValueError(
                f"X has {n_columns} features, but {owner} is expecting {self.size} features "
                "as input; give the columns that it was fitted on"
            )

    def check_shared(self, rows: Iterable[Mapping[Any, Any]]) -> None:
        for i, row in enumerate(rows):
            if row and all(self.position(key) is None for key in row):
                raise ValueError(
                    f"row {i} shares no column name with the model: it has {shown(list(row))}, "
                    f"and the model has {shown(list(self.keys[:8]))}"
                )

    def match(
        self, table: Table, owner: str, optional: Container[int] = ()
    ) -> dict[int, int] | None:
        """For each of the model's columns that the table has, where it has it.

        None means that they are the same columns in the same order.
        """
        names = table.names
        if names is None or names == self.names:
            self.check_width(table.n_columns, owner)
            return None
        found = {self.position(key): i for i, key in enumerate(names)}
        places = {j: i for j, i in found.items() if j is not None}
        if table.dicts is not None:
            return places
        missing = [j for j in range(self.size) if j not in places and j not in optional]
        if missing and self.names is None:
            self.check_width(table.n_columns, owner)
            return None
        if missing:
            raise ValueError(
                f"X lacks the column {self.keys[missing[0]]!r}, which {owner} was fitted on"
                + (f", and {len(missing) - 1} more" if missing[1:] else "")
                + f"; it has {shown(list(names))}"
            )
        return places
