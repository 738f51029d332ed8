"""How each SQL engine spells values and names. Users' strings only ever stand inside these."""

import math
from typing import Any, ClassVar

from .._input.cells import shown
from .._input.notation import ASCII_SPACE
from .._support.typing import Scalar


class Dialect:
    """The way in which one SQL engine writes values and names.

    DuckDB's spelling, from which the other two differ in a few places.
    """

    name: ClassVar[str] = "duckdb"
    greatest: ClassVar[str] = "GREATEST"
    trim: ClassVar[str] = "trim"
    fence: ClassVar[str] = ""  # keeps the engine from copying a step's expressions into the next
    mixes_types: ClassVar[bool] = False  # a column may hold both strings and numbers

    def identity(self, name: Scalar) -> Any:
        """What is equal for two names that the engine takes for one."""
        return str(name).encode("utf-8", "replace").lower()

    def identifier(self, name: Scalar) -> str:
        text = str(name)
        if not text or "\0" in text or not self.can_hold(text):
            raise ValueError(f"{self.name} cannot have the name {shown(name)}; rename it")
        return '"' + text.replace('"', '""') + '"'

    def can_hold(self, value: Scalar) -> bool:
        if isinstance(value, str):
            return not any("\ud800" <= c <= "\udfff" for c in value)
        return isinstance(value, float) or abs(value) < 2**127

    def number(self, x: float) -> str:
        return f"CAST('{float(x)!r}' AS FLOAT8)"

    def key(self, x: float) -> str:
        """A number that cells are compared with, and so must be read to the last bit."""
        return self.number(x)

    def spelt_in_digits(self, text: str) -> str:
        return f"decode(from_hex('{text.encode().hex()}'))"

    def string(self, text: str) -> str:
        if text.isprintable() and "\\" not in text:
            return "'" + text.replace("'", "''") + "'"
        return self.spelt_in_digits(text)

    def value(self, value: Scalar) -> str:
        if not self.can_hold(value):
            raise ValueError(f"{self.name} cannot hold the value {shown(value)}")
        if isinstance(value, str):
            return self.string(value)
        return self.key(value) if isinstance(value, float) else str(value).upper()

    def as_number(self, cell: str, may_be_boolean: bool = False) -> str:
        """With NULL for NaN."""
        return f"NULLIF(CAST({cell} AS FLOAT8), {self.number(math.nan)})"

    def uncast(self, cell: str) -> str:
        """In the column's own type, which keeps huge integers apart; with NULL for NaN."""
        return f"CASE WHEN {self.as_number(cell)} IS NOT NULL THEN {cell} END"

    def as_text(self, cell: str) -> str:
        return f'CAST({cell} AS TEXT) COLLATE "C"'

    def trimmed(self, text: str) -> str:
        """Return an expression for a string without the ASCII white space around it."""
        return f"{self.trim}({text}, {self.string(ASCII_SPACE)})"

    def has_final_period(self, text: str) -> str:
        """Return a test of whether a string ends with an ASCII letter and a period."""
        return f"{text} GLOB '*[A-Za-z].'"

    def joinable(self, column: str) -> str:
        """A column, as it must be written for a join on it to use an index."""
        return column

    def truncated(self, number: str) -> str:
        return f"CAST(FLOOR({number}) AS INTEGER)"

    def is_string(self, cell: str) -> str:
        return f"(typeof({cell}) = 'VARCHAR' OR typeof({cell}) LIKE 'ENUM%')"

    def is_float32(self, cell: str) -> str:
        return f"typeof({cell}) = 'FLOAT'"


class PostgreSQL(Dialect):
    """PostgreSQL's dialect. Its names keep their case, but only their first 63 bytes."""

    name, trim, fence = "postgresql", "btrim", " OFFSET 0"

    def identity(self, name: Scalar) -> Any:
        return str(name).encode("utf-8", "replace")[:63].decode("utf-8", "ignore")

    def can_hold(self, value: Scalar) -> bool:
        return super().can_hold(value) and "\0" not in str(value)

    def spelt_in_digits(self, text: str) -> str:
        return f"convert_from(decode('{text.encode().hex()}', 'hex'), 'UTF8')"

    def as_number(self, cell: str, may_be_boolean: bool = False) -> str:
        if may_be_boolean:  # which casts to no float
            text = f"CAST({cell} AS TEXT)"
            cell = f"CASE {text} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {text} END"
        return super().as_number(cell)

    def as_text(self, cell: str) -> str:
        """A cast would strip the padding of a char(n), which drivers keep."""
        return f'(CASE WHEN {cell} IS NOT NULL THEN concat({cell}) END) COLLATE "C"'

    def has_final_period(self, text: str) -> str:
        return f"{text} ~ '[A-Za-z][.]$'"

    def is_string(self, cell: str) -> str:
        others = "'smallint', 'integer', 'bigint', 'real', 'double precision', 'numeric', 'boolean'"
        return f"{self._type_of(cell)} NOT IN ({others})"

    def is_float32(self, cell: str) -> str:
        return f"{self._type_of(cell)} = 'real'"

    def _type_of(self, cell: str) -> str:
        """Beside a NULL, a domain gives way to the type that it is over."""
        return f"CAST(pg_typeof(COALESCE({cell}, NULL)) AS TEXT)"


class SQLite(Dialect):
    """SQLite's dialect. It has no NaN, and a column has no one type."""

    name, greatest, fence, mixes_types = "sqlite", "MAX", " LIMIT -1 OFFSET 0", True

    def can_hold(self, value: Scalar) -> bool:
        if type(value) is int and not -(2**63) <= value < 2**63:
            return super().can_hold(value) and float(value) == value
        return super().can_hold(value)

    def value(self, value: Scalar) -> str:
        is_real = type(value) is int and abs(value) >= 2**63 and self.can_hold(value)
        return super().value(float(value) if is_real else value)

    def number(self, x: float) -> str:
        return f"({repr(float(x)).replace('inf', '9e999')})"

    def key(self, x: float) -> str:
        """Its parser can miss by a bit, so a fraction is a whole number over powers of two."""
        top, bottom = float(x).as_integer_ratio()
        shift = max(abs(top).bit_length() - 53, 0)
        if bottom <= 1024 and abs(x) < 2**32:
            return self.number(x)
        sign, bits = ("*", shift) if shift else ("/", bottom.bit_length() - 1)
        factors = [2**62] * (bits // 62) + [2 ** (bits % 62)]
        steps = "".join(f" {sign} {factor}" for factor in factors)
        return f"(CAST({top >> shift} AS REAL){steps})"

    def spelt_in_digits(self, text: str) -> str:
        """By code point, since bytes would be read in the database's own encoding."""
        if len(text) <= 100:  # a function takes at most 127 arguments
            return f"char({', '.join(str(ord(character)) for character in text)})"
        halves = text[: len(text) // 2], text[len(text) // 2 :]
        return f"({' || '.join(map(self.spelt_in_digits, halves))})"

    def uncast(self, cell: str) -> str:
        """The plus takes the column's affinity away, so that 1 is not '1'."""
        return f"+{cell} COLLATE BINARY"

    def as_number(self, cell: str, may_be_boolean: bool = False) -> str:
        return f"CAST({cell} AS REAL)"

    def as_text(self, cell: str) -> str:
        return f"CAST({cell} AS TEXT) COLLATE BINARY"

    def joinable(self, column: str) -> str:
        return f"+{column}"  # which drops its affinity

    def truncated(self, number: str) -> str:
        return f"CAST({number} AS INTEGER)"

    def is_string(self, cell: str) -> str:
        return f"typeof({cell}) = 'text'"


DIALECTS = {dialect.name: dialect for dialect in (SQLite(), Dialect(), PostgreSQL())}
