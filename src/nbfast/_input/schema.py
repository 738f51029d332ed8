"""A model's columns, and how a table's columns and a dict's keys are matched to them."""

import copy
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from .._support.lazy import lazy
from .._support.typing import Key, Scalar
from .cells import as_name, shown
from .notation import PLAIN_NUMBERS, Notation
from .spelling import SpellingIndex, are_near, commonest, name_spelling, plain_spelling
from .table import DictTable, Table

ROWS_TO_REQUIRE_A_KEY = 20
"""Fewer training rows are no proof that a key is always there."""
# The attributes of a `Schema` that a copy keeps even if it is given other columns.
_KEPT_BY_COPIES = (
    "grows",
    "is_float32",
    "ragged",
    "positional",
    "notations",
    "identifiers",
    "is_stream",
    "shares",
)


class Schema:
    """A model's columns: their names, and how training settled that each is read.

    An array's columns have no names, and go by 0, 1, ... A column's notation says how its strings
    write numbers or dates. An identifier is a column that only tells the rows apart.
    """

    def __init__(
        self,
        size: int,
        names: Sequence[Scalar] | None = None,
        grows: bool = False,
        is_float32: bool = False,
        ragged: bool = False,
        positional: bool = False,
    ) -> None:
        self.size = size
        self.named = names is not None
        self.grows = grows  # it was learnt from dicts, so another model may have other keys
        self.is_float32 = is_float32  # as the X that it was learnt from
        self.ragged = ragged  # those dicts' keys differed, so a row may share none with the model
        self.positional = positional  # its columns may have had names, which are not known
        # The names of the last table that had every column, and what `match` returned for it.
        self._last_match: tuple[Any, dict[int, int]] = None, {}
        # How training settled that columns are read, by name. Neither is ever changed in place.
        self.notations: Mapping[Scalar, Notation] = {}
        self.identifiers: frozenset[Scalar] = frozenset()  # which are ignored
        self.is_stream = False  # it began with an update, so its numbers may yet come as strings
        # If `fit` was given shares as sample weights: that of one row, and the largest.
        self.shares: tuple[float, float] | None = None
        self._spellings = SpellingIndex(name_spelling)
        # Both may go on beyond `size`: see `extended`.
        self._names = list(names or ())
        self.positions = None if names is None else {name: j for j, name in enumerate(names)}

    @lazy
    def keys(self) -> Sequence[Scalar]:
        """The columns' names, or their positions if they have none."""
        return tuple(self._names[: self.size]) if self.named else range(self.size)

    @lazy
    def name_spellings(self) -> list[str]:
        """Each column's name as it is compared when a key does not match it exactly."""
        return list(map(name_spelling, self.keys))

    @lazy
    def _numbers(self) -> dict[Scalar, int]:
        """The positions of unnamed columns, in a dict so that 1.0 and True find column 1."""
        return {j: j for j in range(self.size)}

    def name(self, j: int) -> Scalar:
        """Return the name of column j, which is j itself if the columns have no names."""
        return self._names[j] if self.named else j

    def name_of_term(self, key: Key) -> Any:
        """Return a term's name: its column's, a joint term's own, or a tuple of its columns'."""
        if isinstance(key, int):
            return self.name(key)
        return key.name or tuple(map(self.name, key.columns))

    def position(self, key: Any) -> int | None:
        """Return the position of the column that a key names exactly, or None."""
        if self.positions is not None:
            j = self.positions.get(key)
        else:
            j = key if type(key) is int else self._numbers.get(key)
        if j is None and not isinstance(key, str | int | float):
            return self.position(as_name(key))
        return j if j is not None and 0 <= j < self.size else None

    def copy(self) -> "Schema":
        """Return a copy that shares nothing that `extended` changes."""
        return self._with_columns(self.size, self.keys if self.named else None)

    def _with_columns(self, size: int, names: Sequence[Scalar] | None) -> "Schema":
        """Return a copy that has these columns, which are this schema's and perhaps more."""
        result = Schema(size, names)
        for attribute in _KEPT_BY_COPIES:
            setattr(result, attribute, getattr(self, attribute))
        if size > self.size:  # only dicts add columns, and the earlier ones lacked those keys
            result.grows = result.ragged = True
            result.positional = False
        return result

    def settled(
        self,
        notations: Mapping[Scalar, Notation],
        identifiers: Collection[Scalar],
        dropped: Collection[Scalar] = (),
    ) -> "Schema":
        """Return a schema with more notations and identifiers.

        Those that this schema has for the `dropped` columns are left out.
        """
        if not (notations or identifiers or dropped):
            return self
        result = copy.copy(self)
        kept = {name: notation for name, notation in self.notations.items() if name not in dropped}
        result.notations = {**kept, **notations}
        result.identifiers = self.identifiers.difference(dropped).union(identifiers)
        return result

    def notation(self, j: int) -> Notation:
        """Return the way in which column j writes its numbers or dates."""
        return self.notations.get(self.name(j), PLAIN_NUMBERS)

    def parsed_columns(self) -> list[Scalar]:
        """Return the names of the columns in which even a bare number is not the one to score."""
        return [
            name
            for name, notation in self.notations.items()
            if not notation.takes_numbers_as_they_are
        ]

    def known_as(self, key: Any) -> Any:
        """Return a key as it is, unless it is unknown and one column's name is spelt like it."""
        if type(key) not in (str, int, bool) or self.position(key) is not None:
            return key
        found = self._spellings.find(key, self._names if self.named else self.keys, self.size)
        if len(found) > 1:  # so the punctuation must tell them apart
            found = [j for j in found if plain_spelling(self.name(j)) == plain_spelling(key)]
        return self.name(found[0]) if len(found) == 1 else key

    def respelt(self, keys: Collection[Any]) -> dict[Any, Scalar]:
        """Return the column's name for each key of one row that spells it otherwise."""
        key_of: dict[Any, Any] = {}
        for key in keys:
            name = self.known_as(key)
            if name is not key and name not in keys and key_of.setdefault(name, key) is not key:
                raise ValueError(
                    f"both {shown(key_of[name])} and {shown(key)} could be the column {name!r}; "
                    "spell one as the model does"
                )
        return {key: name for name, key in key_of.items()}

    def respelt_table(self, table: Table, learns: bool = False) -> Table:
        """Return the table under the model's names for its columns.

        If the model `learns` it, keys that are spelt alike and that no row has together are one.
        """
        names = table.names
        if names is None or names == self._last_match[0]:
            return table
        if not isinstance(table, DictTable):
            may_differ = self.named and names != self.keys
            if may_differ and (renamed := self.respelt(dict.fromkeys(names))):
                table = copy.copy(table)
                table.names = tuple(renamed.get(name, name) for name in names)
        elif learns:
            if renamed := self._joined_keys(table):
                return DictTable([_with_keys(row, renamed) for row in table.dicts])
        elif any(self.known_as(name) is not name for name in names):
            return DictTable([_with_keys(row, self.respelt(row)) for row in table.dicts])
        return table

    def _joined_keys(self, table: DictTable) -> dict[Any, Scalar]:
        """Return the name for each new key that is another spelling of a column or of a key.

        A known column keeps its name, and otherwise the commonest spelling wins. Spellings stay
        apart if any row has two of them.
        """
        groups: dict[str, dict[Scalar, float]] = {}
        for key, n_rows in table.n_holders.items():
            if type(key) in (str, int, bool) and self.position(key) is None:
                group = groups.setdefault(name_spelling(key), {})
                group[key] = n_rows
                if (name := self.known_as(key)) is not key:
                    group[name] = math.inf
        names = {
            key: commonest(group) for group in groups.values() if len(group) > 1 for key in group
        }
        if not names:
            return {}
        together: set[Scalar] = set()
        for row in table.dicts:
            held = Counter(names[key] for key in row if key in names)
            together.update(name for name, n_keys in held.items() if n_keys > 1)
        return {key: name for key, name in names.items() if key != name and name not in together}

    def after(self, rows: Iterable[Mapping[Any, Any]]) -> "Schema":
        """Return the schema after learning dicts of known keys. It is ragged if any lacks one."""
        if self.ragged or all(len(row) == self.size for row in rows):
            return self
        result = copy.copy(self)
        result.ragged = True
        return result

    def extended(self, keys: Iterable[Scalar]) -> "Schema":
        """Return this schema with a new column for each key that it lacks.

        The result shares this schema's list and dict, so that the cost depends on the new keys
        alone. So only the latest extension is valid.
        """
        new = [key for key in keys if self.position(key) is None]
        if not new:
            return self
        if self.positions is None:
            numbers = [key for key in new if type(key) is int and key > 0]
            if self.grows and numbers == new:  # so the columns still need no names
                return self._with_columns(max(numbers) + 1, None)
            return self._with_columns(self.size + len(new), [*self.keys, *new])
        for unused in self._names[self.size :]:  # which an earlier extension left behind
            self.positions.pop(unused, None)
        self._names[self.size :] = new
        self.positions.update((key, j) for j, key in enumerate(new, self.size))
        self._spellings.size = min(self._spellings.size, self.size)
        result = self._with_columns(self.size + len(new), ())
        result._names = self._names
        result.positions = self.positions
        result._spellings = self._spellings
        return result

    def check_width(self, n_columns: int, owner: str) -> None:
        """Refuse an X that has another number of columns than the model."""
        if n_columns != self.size:
            raise ValueError(
                f"X has {n_columns} features, but {owner} is expecting {self.size} features "
                "as input; give the columns that it was fitted on"
            )

    def match(
        self, table: Table, owner: str, is_optional: Callable[[Scalar], bool] = lambda name: False
    ) -> dict[int, int] | None:
        """Return a map from the model's columns to the table's, by position, for those it has.

        None means that they are the same columns in the same order. Unless its rows are dicts, the
        table must have every column but those that are optional.
        """
        names = table.names
        in_order = self.positional or (self.named and names == self.keys)
        if names is None or (table.dicts is None and in_order):
            self.check_width(table.n_columns, owner)
            return None
        last_names, in_table = self._last_match
        if names == last_names:
            return in_table
        found = {self.position(key): i for i, key in enumerate(names)}
        in_table = {j: i for j, i in found.items() if j is not None}
        if len(in_table) == self.size:
            self._last_match = names, in_table
        if table.dicts is not None:
            return in_table
        missing = [
            key for j, key in enumerate(self.keys) if j not in in_table and not is_optional(key)
        ]
        if missing and not self.named:  # so the table's names mean nothing to the model
            self.check_width(table.n_columns, owner)
            return None
        if missing:
            raise ValueError(
                f"X lacks the column {missing[0]!r}, which {owner} was fitted on"
                + (f", and {len(missing) - 1} more" if missing[1:] else "")
                + f"; it has {shown(list(names))}"
            )
        return in_table


def _with_keys(row: Mapping[Any, Any], names: Mapping[Any, Scalar]) -> dict[Any, Any]:
    """Return a row with the keys that are in `names` renamed."""
    return {names.get(key, key): row.get(key) for key in row}


class KeyRule(NamedTuple):
    """The rule for a dict's unknown keys. They are ignored, unless the dict looks misspelt.

    It does if it also lacks a `required` column, or a `watched` one whose name is near an unknown
    key, or if it has no known key.

    With `messages`, a dict may count one message's tokens, so no key with a number is unknown.
    """

    schema: Schema
    required: frozenset[Scalar] = frozenset()  # the columns that training always had
    needs_a_known_key: bool = False
    messages: bool = False
    by_spelling: bool = False  # a key that is no column's name may be its plain spelling
    watched: Mapping[int, str] = MappingProxyType({})  # their `name_spelling`, by position

    @classmethod
    def of(cls, schema: Schema, required: Iterable[Scalar], n_rows: float) -> "KeyRule":
        """Return the rule for a model that has learnt so many rows."""
        needs_a_known_key = not schema.ragged and (
            n_rows >= ROWS_TO_REQUIRE_A_KEY or not schema.grows
        )
        return cls(schema, frozenset(required), needs_a_known_key)

    def check(self, row: Any, strict: bool = False) -> dict[Any, Any] | None:
        """Refuse a dict that looks misspelt or, if `strict`, one that has any unknown key.

        Return the row under the columns' names if it spells any otherwise, and else None.
        """
        if not isinstance(row, Mapping):
            return None
        names = self.by_spelling and self.schema.respelt(row)
        respelt = _with_keys(row, names) if names else None
        self._check(respelt or row, strict, number=0)
        return respelt

    def _check(self, row: Mapping[Any, Any], strict: bool, number: int) -> None:
        """Apply the rule to a row whose keys are respelt already. Errors give its `number`."""
        has_enough = row.keys() >= self.required if self.required else not self.needs_a_known_key
        if has_enough and not strict and not self.watched:
            return
        unknown = [key for key in row if self.schema.position(key) is None]
        if self.messages:
            unknown = [key for key in unknown if not isinstance(row[key], Real | np.bool_)]
        if not unknown:
            return
        held = set(map(self.schema.position, row))
        lacking = sorted(
            (name for name in self.required if self.schema.position(name) not in held), key=str
        )
        if self.needs_a_known_key and len(unknown) == len(row) and not (strict or lacking):
            raise ValueError(
                f"row {number} shares no column name with the model: it has {shown(unknown)}, "
                f"and the model has {shown(list(self.schema.keys[:8]))}"
            )
        if lacking:
            shares = " shares no column name with the model: it" if len(unknown) == len(row) else ""
            raise ValueError(
                f"row {number}{shares} has the unknown {_listed('key', unknown)}, and lacks the "
                f"{_listed('column', lacking)} that training always had; spell each key as the "
                "model does, and send None for a value that is missing"
            )
        if strict:
            from difflib import get_close_matches

            absent = [str(name) for j, name in enumerate(self.schema.keys) if j not in held]
            meant = get_close_matches(str(unknown[0]).casefold(), absent, n=1, cutoff=0.8)
            hint = f"did you mean {meant[0]!r}?" if meant else "see the scorer's columns"
            raise ValueError(f"the row has the key {shown(unknown[0])}, which is no column; {hint}")
        self._check_near_misses(unknown, held, number)

    def _check_near_misses(self, unknown: list[Any], held: set[int | None], number: int) -> None:
        """Refuse an unknown key within two edits of a watched column that its row lacks.

        A name of three or four characters allows one edit, and a shorter one none. Names that
        differ only in their digits, as `week1` and `week2` do, are meant to differ.
        """
        lacking = {j: name for j, name in self.watched.items() if j not in held}
        for key in unknown:
            spelling = name_spelling(key) if isinstance(key, str) and lacking else ""
            for j, name in lacking.items():
                is_near = are_near(spelling, name, min(2, (len(name) - 1) // 2))
                if is_near and re.sub(r"[\d.]", "", spelling) != re.sub(r"[\d.]", "", name):
                    raise ValueError(
                        f"row {number} has the unknown key {shown(key)}, and lacks the column "
                        f"{self.schema.name(j)!r}; spell each key as the model does, and send "
                        "None for a value that is missing"
                    )

    def check_table(self, table: Table) -> None:
        """Apply the rule to each row of a table of dicts."""
        if table.dicts and any(self.schema.position(name) is None for name in table.names or ()):
            for number, row in enumerate(table.dicts):
                self._check(row, strict=False, number=number)


def _listed(what: str, names: list[Any]) -> str:
    """Return a phrase such as "keys 'a', 'b'", with at most five of the names."""
    more = f" and {len(names) - 5} more" if names[5:] else ""
    return f"{what}{'s' * (len(names) > 1)} {', '.join(map(shown, names[:5]))}{more}"
