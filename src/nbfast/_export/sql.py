"""Writes a model as one SELECT, in the dialect of each engine."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from .._input.cells import shown
from .._input.coders import EXACT_INTEGERS
from .._input.notation import ASCII_SPACE
from .._support.typing import Scalar
from ..core._types import Floats
from .recipe import Gaussian, Lookup, Recipe

# How each SQL engine spells values and names. Users' strings only ever stand inside these.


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


# Writes a recipe as one SELECT. Its steps find the levels, sum the scores, and decide.

MOST_COLUMNS = 1600
"""Of one step: what is kept, read and scored. PostgreSQL allows 1,664."""
_TERMS_IN_A_STEP, _ARGUMENTS = 100, 100  # the engines limit an expression's depth, and a call
_MISSING, _UNSEEN = -1, -2
_MOST_IN_A_CASE = 512
"""More levels than this are joined as a table, since SQLite is slow to prepare a long CASE."""


class _Step(NamedTuple):
    """The names of a step's columns and what they are, and what it joins to the step before."""

    columns: dict[str, str]
    join: str = ""


def _case(subject: str, branches: Iterable[tuple[Any, Any]], otherwise: Any = "NULL") -> str:
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in branches)
    return (
        f"CASE {subject}{' ' * bool(subject)}{whens} ELSE {otherwise} END"
        if whens
        else str(otherwise)
    )


def _passed(step: _Step) -> dict[str, str]:
    return {name: name for name in step.columns}


def _join(rows: Iterable[Iterable[Any]], on: str) -> str:
    """With a table v, whose columns are v0, v1, ..."""
    listed = [list(map(str, row)) for row in rows]
    names = ", ".join(f"v{i}" for i in range(len(listed[0])))
    values = ",\n    ".join(f"({', '.join(row)})" for row in listed)
    return f" LEFT JOIN (WITH w({names}) AS (VALUES {values}) SELECT * FROM w) AS v ON {on}"


class _Writer:
    """The writer of a query's steps.

    Column j is xj once it is read, its level ij and its pair bin cj. Class k's score is sk.
    """

    def __init__(self, recipe: Recipe, dialect: Dialect) -> None:
        self.recipe, self.sql = recipe, dialect
        self.lookups = {lookup.column: lookup for lookup in recipe.lookups}

    def _read(self, j: int) -> str:
        """With NULL for a missing value, and in a scikit-learn class for any value that it would
        refuse.
        """
        recipe, sql, lookup = self.recipe, self.sql, self.lookups.get(j)
        cell, levels = f"t.{sql.identifier(recipe.columns[j])}", (lookup and lookup.levels) or ()
        strings = [isinstance(level, str) for level in levels]
        if any(strings) and not all(strings) and not sql.mixes_types:
            raise ValueError(
                f"column {recipe.columns[j]!r} has both strings and numbers, which a column of "
                f"{sql.name} cannot; convert it to strings and fit again"
            )
        is_text = bool(levels) and all(strings)
        has_no_levels = lookup is not None and lookup.levels == []
        if is_text or has_no_levels:
            value = self._without_padding(sql.as_text(cell), levels)
        elif any(strings) or any(type(x) is int and abs(x) >= EXACT_INTEGERS for x in levels):
            value = sql.uncast(cell)
        else:
            value = sql.as_number(cell, bool(levels) and set(levels) <= {0, 1})
        if spelt := recipe.numbers_as_strings.get(j):
            value = self._number_of_spelling(cell, spelt, value)
        bad = self._is_marked(cell, None if is_text or has_no_levels else value, is_text)
        markers = recipe.markers_among_numbers or [""] * sql.mixes_types
        if markers and not any(strings):
            # This test comes first, since an engine may stop at a string that it reads as a number.
            listed = ", ".join(sql.string(x) for x in markers if sql.can_hold(x))
            plain = f"lower({sql.trimmed(sql.as_text(cell))})"
            bad.insert(0, f"{sql.is_string(cell)} AND {plain} IN ({listed})")
        if not recipe.takes_negatives:
            bad.append(f"{value} < 0")
        if recipe.only_binary:
            bad.append(f"{value} NOT IN (0, 1)")
        return _case("", ((test, "NULL") for test in bad), value)

    def _without_padding(self, text: str, levels: Sequence[Any]) -> str:
        """Return an expression for a string without its padding, unless it is a level with that."""
        sql, trimmed = self.sql, self.sql.trimmed(text)
        padded = [x for x in levels if x != x.strip(ASCII_SPACE).rstrip(".") and sql.can_hold(x)]
        branches = [(sql.has_final_period(trimmed), f"rtrim({trimmed}, '.')")]
        if padded:
            branches.insert(0, (f"{text} IN ({', '.join(map(sql.string, padded))})", text))
        return _case("", branches, trimmed)

    def _number_of_spelling(self, cell: str, numbers: Mapping[str, float], otherwise: str) -> str:
        """Return an expression for the number that a cell's string stands for, if it has one."""
        sql = self.sql
        branches = [
            (sql.string(text), sql.key(number) if number == number else "NULL")
            for text, number in numbers.items()
            if sql.can_hold(text)
        ]
        return _case(self._without_padding(sql.as_text(cell), list(numbers)), branches, otherwise)

    def _is_no_number(self, j: int) -> list[str]:
        """A test for a string that the model would refuse, where the engine would read it as 0."""
        lookup, sql = self.lookups.get(j), self.sql
        levels = () if lookup is None or lookup.levels is None else lookup.levels or [""]
        if not sql.mixes_types or any(isinstance(level, str) for level in levels):
            return []
        cell = f"t.{sql.identifier(self.recipe.columns[j])}"
        is_unread = f"CAST({cell} AS NUMERIC) <> {cell} AND {self._read(j)} IS NOT NULL"
        if spelt := self.recipe.numbers_as_strings.get(j):
            is_unread += f" AND {self._number_of_spelling(cell, spelt, 'NULL')} IS NULL"
        return [f"({is_unread})"]

    def _is_marked(self, cell: str, number: str | None, is_text: bool) -> list[str]:
        """Tests for the markers of a missing value.

        `number` is the cell as one, if it is read as one.
        """
        sql, tests = self.sql, []
        markers = [x for x in self.recipe.markers if sql.can_hold(x)]
        texts = [sql.string(x) for x in markers if isinstance(x, str)]
        numbers = [
            sql.value(int(x) if isinstance(x, bool) else x)
            for x in markers
            if not isinstance(x, str)
        ]
        if texts:
            is_marker = f"{sql.as_text(cell)} IN ({', '.join(texts)})"
            tests.append(is_marker if is_text else f"{sql.is_string(cell)} AND {is_marker}")
        if numbers and (number or sql.mixes_types):
            tests.append(f"{number or sql.uncast(cell)} IN ({', '.join(numbers)})")
        if number and not sql.mixes_types and self.recipe.float32_markers:
            rounded = ", ".join(map(sql.value, self.recipe.float32_markers))
            tests.append(f"{sql.is_float32(cell)} AND {number} IN ({rounded})")
        return tests

    def _keys(self, lookup: Lookup) -> list[tuple[str, int]]:
        """The levels that a cell of the engine can be equal to, each with its number."""
        return [
            (self.sql.value(int(level) if isinstance(level, bool) else level), i)
            for i, level in enumerate(lookup.levels or ())
            if self.sql.can_hold(level)
        ]

    def _level(self, lookup: Lookup) -> _Step:
        """A step of one column, the level."""
        x, sql, n = f"x{lookup.column}", self.sql, len(lookup.table_rows)
        missing, name = (f"{x} IS NULL", _MISSING), f"i{lookup.column}"
        if lookup.levels is not None:
            if len(keys := self._keys(lookup)) <= _MOST_IN_A_CASE:
                return _Step({name: _case("", [missing], _case(x, keys, _UNSEEN))})
            return _Step(
                {name: _case("", [missing], f"COALESCE(v1, {_UNSEEN})")},
                _join(keys, f"{sql.joinable(x)} = v0"),
            )
        if lookup.cuts is None:  # the level is the code, truncated
            code = sql.truncated(x)
            return _Step({name: _case("", [missing, (f"{x} < {n}", code)], _UNSEEN)})
        ends = list(map(sql.key, lookup.cuts))
        if n <= _MOST_IN_A_CASE:
            return _Step(
                {
                    name: _case(
                        "", [missing, *((f"{x} <= {end}", i) for i, end in enumerate(ends))], n - 1
                    )
                }
            )
        rows = zip(ends, [*ends[1:], sql.number(math.inf)], range(1, n), strict=True)
        return _Step(
            {name: _case("", [missing], "COALESCE(v2, 0)")}, _join(rows, f"{x} > v0 AND {x} <= v1")
        )

    def _table_rows(self, subject: str, table_rows: Iterable[tuple[int, float]]) -> str:
        return _case(subject, ((i, self.sql.number(x)) for i, x in table_rows if x), 0)

    def _square(self, part: Gaussian, k: int) -> str:
        distance, scale = f"(x{part.column} - {self.sql.key(part.mean[k])})", float(part.scale[k])
        z = f"({distance} * {self.sql.number(scale)})"
        # PostgreSQL stops the whole query at an underflow or an overflow.
        least, most = (self.sql.number(x / max(scale, 1e-300)) for x in (1e-150, 1.34e154))
        sizes = [(most, self.sql.number(math.inf)), (least, f"{z} * {z}")]
        return _case("", ((f"ABS({distance}) > {size}", square) for size, square in sizes), 0)

    def _log_norm(self, part: Gaussian, k: int) -> str:
        return _case("", [(f"x{part.column} IS NULL", 0)], self.sql.number(part.log_norm[k]))

    def _product(self, j: int, table_row: Floats, k: int) -> str:
        threshold, factor = self.recipe.threshold, self.sql.number(table_row[k])
        if threshold is not None:
            return _case("", [(f"x{j} > {self.sql.key(threshold)}", factor)], 0)
        least = self.sql.number(1e-320 / max(abs(float(table_row[k])), 1e-300))  # as in `_square`
        return _case("", [(f"ABS(x{j}) > {least}", f"x{j} * {factor}")], 0)

    def _terms(self) -> Iterator[tuple[list[str], str]]:
        """Each term's text, with its sign, for each class; and what it joins."""
        recipe, classes = self.recipe, range(len(self.recipe.start))
        for part in recipe.gaussians:
            yield [f"+ {self._log_norm(part, k)}" for k in classes], ""
        for part in recipe.gaussians:
            yield [f"- {self._square(part, k)}" for k in classes], ""
        for lookup in recipe.lookups:
            level, table_rows = (
                f"i{lookup.column}",
                [
                    (_UNSEEN, lookup.unseen),
                    (_MISSING, lookup.missing),
                    *enumerate(lookup.table_rows),
                ],
            )
            if len(table_rows) <= _MOST_IN_A_CASE + 1:
                yield (
                    [
                        f"+ {self._table_rows(level, ((i, x[k]) for i, x in table_rows))}"
                        for k in classes
                    ],
                    "",
                )
            else:
                rows = ([i, *map(self.sql.number, table_row)] for i, table_row in table_rows)
                yield [f"+ COALESCE(v{k + 1}, 0)" for k in classes], _join(rows, f"{level} = v0")
        for first, second, table in recipe.pairs:
            bins = f"c{first} * {table.shape[1]} + c{second}"
            yield (
                [f"+ {self._table_rows(bins, enumerate(table[..., k].ravel()))}" for k in classes],
                "",
            )
        for j, table_row in enumerate(recipe.linear):
            yield [f"+ {self._product(j, table_row, k)}" for k in classes], ""

    def _sums(self) -> Iterator[_Step]:
        """Steps of the scores alone, each of which adds some terms and joins at most one table."""
        groups: list[list[tuple[list[str], str]]] = []
        for term in self._terms():
            if not groups or term[1] or len(groups[-1]) == _TERMS_IN_A_STEP:
                groups.append([])
            groups[-1].append(term)
        for group in groups:
            by_class = enumerate(zip(*(texts for texts, _ in group), strict=True))
            yield _Step(
                {f"s{k}": "\n      ".join([f"s{k}", *own]) for k, own in by_class}, group[0][1]
            )

    def _nested(self, items: list[str], join: Callable[[list[str]], str]) -> str:
        while len(items) > 1:
            groups = (items[i : i + _ARGUMENTS] for i in range(0, len(items), _ARGUMENTS))
            items = [join(group) if len(group) > 1 else group[0] for group in groups]
        return items[0]

    def steps(self, kept: Sequence[str]) -> list[_Step]:
        """`kept` are columns of the table t."""
        recipe, sql, n = self.recipe, self.sql, len(self.recipe.labels)
        used, passed = recipe.used_columns(), {f"k{i}": f"k{i}" for i in range(len(kept))}

        def any_of(tests: list[str]) -> str:
            return self._nested(tests or ["1 = 0"], lambda group: f"({' OR '.join(group)})")

        first = dict(zip(passed, kept, strict=True)) | {f"x{j}": self._read(j) for j in used}
        steps = [
            _Step(first | {"no_number": any_of([x for j in used for x in self._is_no_number(j)])})
        ]
        levels = list(map(self._level, recipe.lookups))
        for level in levels:
            if level.join:
                steps.append(_Step(_passed(steps[-1]) | level.columns, level.join))
        numeric = {part.column for part in recipe.gaussians} | set(range(len(recipe.linear)))
        refused = any_of(
            ["no_number", *(f"x{j} IS NULL" for j in used if not recipe.takes_missing)]
        )
        shared = [f"({self._log_norm(x, 0)} - {self._square(x, 0)})" for x in recipe.shared]
        columns = passed | {f"x{j}": f"x{j}" for j in sorted(numeric)}
        for level in levels:
            columns |= _passed(level) if level.join else level.columns
        columns["start"] = _case("", [(refused, "NULL")], 0)
        columns["common"] = self._nested(shared or ["0"], lambda group: f"({' + '.join(group)})")
        steps.append(_Step(columns))
        bins = {
            f"c{j}": _case(
                f"i{j}", ((i, c) for i, c in enumerate(x.bins) if c >= 0), "CAST(NULL AS INTEGER)"
            )
            for j, x in self.lookups.items()
            if x.bins is not None
        }
        starts = {f"s{k}": f"start + {sql.number(x)}" for k, x in enumerate(recipe.start)}
        steps.append(_Step(_passed(steps[-1]) | bins | starts))
        for sums in self._sums():
            steps.append(_Step(_passed(steps[-1]) | sums.columns, sums.join))
        scores = {f"s{k}": f"s{k}" for k in range(n)}
        if len(recipe.start) > n:
            impossible = sql.number(-math.inf)
            scores = {
                f"s{k}": _case("", [(f"s{n + k} < 0", impossible)], f"s{k}") for k in range(n)
            }
        best = self._nested(list(scores.values()), lambda x: f"{sql.greatest}({', '.join(x)})")
        return [*steps, _Step(passed | scores | {"common": "common", "best": best})]

    def label(self) -> str:
        recipe, sql = self.recipe, self.sql
        scores, labels = (
            [f"s{k}" for k in range(len(recipe.labels))],
            list(map(sql.value, recipe.labels)),
        )
        if recipe.bounded:  # so an infinite score is an overflow
            infinite = [(sql.number(x), "NULL") for x in (-math.inf, math.inf)]
        else:
            infinite = [(sql.number(-math.inf), labels[recipe.fallback])]
        return _case("best", [*infinite, *zip(scores, labels, strict=True)])


def _check_distinct(names: Iterable[Scalar], dialect: Dialect) -> None:
    first: dict[Any, Scalar] = {}
    for name in names:
        if (twin := first.setdefault(dialect.identity(name), name)) != name:
            raise ValueError(f"{dialect.name} takes {twin!r} and {name!r} for one name; rename one")


def _select(columns: dict[str, str], source: str) -> str:
    listed = (name if name == value else f"{value} AS {name}" for name, value in columns.items())
    return "  SELECT\n    " + ",\n    ".join(listed) + f"\n  FROM {source}"


def write_sql(
    recipe: Recipe, table: Sequence[str], keep: Sequence[Scalar], dialect: Dialect
) -> str:
    """`table` is the parts of its name."""
    writer, n = _Writer(recipe, dialect), len(recipe.labels)
    outputs = ["predicted_label", *(f"log_joint_{k}" for k in range(n))]
    taken = set(map(dialect.identity, outputs))
    if len(taken | set(map(dialect.identity, keep))) < len(taken) + len(keep):
        raise ValueError("keep names a column twice, or one that is named as the query's own are")
    used = [recipe.columns[j] for j in recipe.used_columns()]
    _check_distinct(used, dialect)
    joins = any(len(lookup.table_rows) > _MOST_IN_A_CASE for lookup in recipe.lookups)
    per_column = 2 if joins or recipe.pairs or (recipe.gaussians and recipe.lookups) else 1
    if len(keep) + per_column * len(used) + len(recipe.start) >= MOST_COLUMNS:
        raise ValueError(f"the query would need more than {MOST_COLUMNS:,} columns; use to_c")
    prefix = "nbfast_"
    while table[-1].lower().startswith(prefix):  # or a step would hide the table
        prefix += "_"
    source, parts = ".".join(map(dialect.identifier, table)) + " AS t", []
    for i, step in enumerate(writer.steps([f"t.{dialect.identifier(name)}" for name in keep])):
        parts.append(
            f"{prefix}{i} AS (\n{_select(step.columns, source)}{step.join}{dialect.fence}\n)"
        )
        source = f"{prefix}{i}"
    values = [writer.label(), *(f"s{k} + common" for k in range(n))]
    kept = {dialect.identifier(name): f"{source}.k{i}" for i, name in enumerate(keep)}
    return (
        "WITH "
        + ", ".join(parts)
        + "\n"
        + _select(kept | dict(zip(outputs, values, strict=True)), source)
    )
