"""The rule for a dict's keys that are none of the model's columns. They may be misspelt."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._support.typing import Scalar
from .cells import shown
from .schema import Schema
from .table import Table

LEAST_ROWS = 20
"""Fewer training rows are no proof that a key is always there."""


class KeyRule(NamedTuple):
    """An unknown key is ignored, unless its row lacks a `required` column or has no known key.

    Where a row is one message, a key with a number is a bag's token.
    """

    schema: Schema
    required: frozenset[Scalar] = frozenset()
    needs_a_known_key: bool = False
    messages: bool = False

    @classmethod
    def of(cls, schema: Schema, required: Iterable[Scalar], n_rows: float) -> "KeyRule":
        """For a model that has learnt so many rows."""
        needs_a_known_key = not schema.ragged and (n_rows >= LEAST_ROWS or not schema.grows)
        return cls(schema, frozenset(required), needs_a_known_key)

    def check(self, row: Any, strict: bool = False, number: int = 0) -> None:
        """If `strict`, every unknown key is refused. `number` is the row's in its batch."""
        if not isinstance(row, Mapping):
            return
        if not strict and (
            row.keys() >= self.required if self.required else not self.needs_a_known_key
        ):
            return
        unknown = [key for key in row if self.schema.position(key) is None]
        if self.messages:
            unknown = [key for key in unknown if not isinstance(row[key], Real | np.bool_)]
        if not unknown:
            return
        held = set(map(self.schema.position, row))
        lacking = sorted((x for x in self.required if self.schema.position(x) not in held), key=str)
        if self.needs_a_known_key and len(unknown) == len(row) and not (strict or lacking):
            raise ValueError(
                f"row {number} shares no column name with the model: it has {shown(unknown)}, "
                f"and the model has {shown(list(self.schema.keys[:8]))}"
            )
        if lacking:
            shares = " shares no column name with the model: it" * (len(unknown) == len(row))
            raise ValueError(
                f"row {number}{shares} has the unknown {_listed('key', unknown)}, and lacks the "
                f"{_listed('column', lacking)} that training always had; spell each key as the "
                "model does, and send None for a value that is missing"
            )
        if strict:
            from difflib import get_close_matches

            absent = [str(name) for j, name in enumerate(self.schema.keys) if j not in held]
            meant = get_close_matches(str(unknown[0]).casefold(), absent, 1, 0.8)
            hint = f"did you mean {meant[0]!r}?" if meant else "see the scorer's columns"
            raise ValueError(f"the row has the key {shown(unknown[0])}, which is no column; {hint}")

    def check_table(self, table: Table) -> None:
        if table.dicts and any(self.schema.position(name) is None for name in table.names or ()):
            for number, row in enumerate(table.dicts):
                self.check(row, False, number)


def _listed(what: str, names: list[Any]) -> str:
    more = f" and {len(names) - 5} more" if names[5:] else ""
    return f"{what}{'s' * (len(names) > 1)} {', '.join(map(shown, names[:5]))}{more}"
