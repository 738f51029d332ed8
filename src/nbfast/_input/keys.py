"""Looks at the keys of a dict that are none of the model's columns. They may be misspelt."""

from collections.abc import Collection
from typing import Any

from .._support.lazy import lazy
from .._support.typing import Scalar
from .cells import shown, warn
from .schema import Schema

_MOST_REMEMBERED, _MOST_WARNINGS = 4096, 16
_SEPARATORS = str.maketrans("", "", "_- ")


def _bare(name: Any) -> str:
    return str(name).casefold().translate(_SEPARATORS)


class KeyWatch:
    """Warns once of each key that nearly matches a column which its row lacks.

    `settled` are keys that need no second look, so that a row's harmless extras cost little.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema, self._warnings = schema, 0
        self.settled: set[Any] = set()

    @lazy
    def _columns(self) -> dict[str, list[Scalar]]:
        columns: dict[str, list[Scalar]] = {}
        if self._schema.named:
            for name in self._schema.keys:
                columns.setdefault(_bare(name), []).append(name)
        return columns

    def see(self, key: Any, row: Collection[Any], strict: bool) -> None:
        """For a key of the row that is no column. If `strict`, it is refused."""
        near = self._columns.get(_bare(key), ())
        meant = [name for name in near if name not in row]
        if meant and key not in self.settled and self._warnings < _MOST_WARNINGS:
            warn(
                f"The key {shown(key)} is no column of the model, and the column {meant[0]!r} is "
                "missing from its row. If they are one, spell it as the model does"
            )
            self._warnings += 1
            self.settled.add(key)
        elif not near and len(self.settled) < _MOST_REMEMBERED:
            self.settled.add(key)
        if strict:
            hint = f"did you mean {meant[0]!r}?" if meant else "see the scorer's columns"
            raise ValueError(f"the row has the key {shown(key)}, which is no column; {hint}")
