"""Writes a recipe as one SELECT, in the dialect of each engine.

The query is a chain of steps, which find the levels, sum the scores, and decide. A user's strings
enter it only through a `Dialect`, as quoted names and values.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._input.cells import shown
from .._input.coders import EXACT_INTEGERS
from .._input.notation import ASCII_SPACE
from .._support.typing import Scalar
from ..core._types import Floats
from .recipe import Gaussian, Lookup, Recipe

# The most columns in one step: those kept, read and scored. PostgreSQL allows 1,664.
MOST_COLUMNS = 1600
_TERMS_IN_A_STEP = 100  # the engines limit the depth of an expression
_MOST_ARGUMENTS = 100  # the engines limit the number of a function's arguments
# More levels than this are joined as a table, since SQLite is slow to prepare a long CASE.
_MOST_IN_A_CASE = 512
_MISSING, _UNSEEN = -1, -2  # these stand for a level's number


class Dialect:
    """The way in which one SQL engine writes values and names.

    This class is DuckDB's dialect, from which the other two differ in a few places. A cell is one
    value of the table that is scored.
    """

    name = "duckdb"
    greatest = "GREATEST"
    trim = "trim"
    fence = ""  # keeps the engine from copying a step's expressions into the next
    mixes_types = False  # whether a column may hold both strings and numbers

    # These are templates for `str.format`, in which {0} is an expression.
    as_text = 'CAST({0} AS TEXT) COLLATE "C"'  # a string that is compared byte by byte
    # A cell in its column's type, with NULL for NaN. Unlike a double, it keeps huge integers apart.
    uncast = "CASE WHEN NULLIF(CAST({0} AS FLOAT8), CAST('nan' AS FLOAT8)) IS NOT NULL THEN {0} END"
    truncated = "CAST(FLOOR({0}) AS INTEGER)"  # the whole part of a number that is not negative
    joinable = "{0}"  # a column as it must be written for a join on it to use an index
    has_final_period = "{0} GLOB '*[A-Za-z].'"
    is_string = "(typeof({0}) = 'VARCHAR' OR typeof({0}) LIKE 'ENUM%')"
    is_float32 = "typeof({0}) = 'FLOAT'"

    def identity(self, name: Scalar) -> str | bytes:
        """Return a key that is equal for two names that the engine takes for one."""
        return str(name).encode("utf-8", "replace").lower()

    def identifier(self, name: Scalar) -> str:
        """Return a name in quotes, or raise ValueError if the engine cannot have it."""
        text = str(name)
        if not text or "\0" in text or not self.can_hold(text):
            raise ValueError(f"{self.name} cannot have the name {shown(name)}; rename it")
        return '"' + text.replace('"', '""') + '"'

    def can_hold(self, value: Scalar) -> bool:
        """Return whether the engine has a type that holds this value."""
        if isinstance(value, str):
            return not any("\ud800" <= c <= "\udfff" for c in value)
        return isinstance(value, float) or abs(value) < 2**127

    def number(self, x: float) -> str:
        """Return an expression for a double, which the engine may read a bit off."""
        return f"CAST('{float(x)!r}' AS FLOAT8)"

    def key(self, x: float) -> str:
        """Return an expression for exactly this double, since cells are compared with it."""
        return self.number(x)

    def spelt_in_digits(self, text: str) -> str:
        """Return an expression that gives a string by the codes of its characters."""
        return f"decode(from_hex('{text.encode().hex()}'))"

    def string(self, text: str) -> str:
        """Return an expression for any string: a literal, if only its quotes need escapes."""
        if text.isprintable() and "\\" not in text:
            return "'" + text.replace("'", "''") + "'"
        return self.spelt_in_digits(text)

    def value(self, value: Scalar) -> str:
        """Return an expression for a level or a label, or raise ValueError if there is none."""
        if not self.can_hold(value):
            raise ValueError(f"{self.name} cannot hold the value {shown(value)}")
        if isinstance(value, str):
            return self.string(value)
        return self.key(value) if isinstance(value, float) else str(value).upper()

    def as_number(self, cell: str, *, may_be_boolean: bool = False) -> str:
        """Return an expression for a cell as a double, with NULL for NaN."""
        return f"NULLIF(CAST({cell} AS FLOAT8), {self.number(math.nan)})"

    def trimmed(self, text: str) -> str:
        """Return an expression for a string without the ASCII white space around it."""
        return f"{self.trim}({text}, {self.string(ASCII_SPACE)})"


class PostgreSQL(Dialect):
    """PostgreSQL's dialect. Its names keep their case, but only their first 63 bytes."""

    name = "postgresql"
    trim = "btrim"
    fence = " OFFSET 0"

    # A cast would strip the padding of a char(n), which drivers keep, so this uses concat.
    as_text = '(CASE WHEN {0} IS NOT NULL THEN concat({0}) END) COLLATE "C"'
    has_final_period = "{0} ~ '[A-Za-z][.]$'"
    # The COALESCE with NULL turns a domain into the type that it is over.
    is_string = (
        "CAST(pg_typeof(COALESCE({0}, NULL)) AS TEXT) NOT IN "
        "('smallint', 'integer', 'bigint', 'real', 'double precision', 'numeric', 'boolean')"
    )
    is_float32 = "CAST(pg_typeof(COALESCE({0}, NULL)) AS TEXT) = 'real'"

    def identity(self, name: Scalar) -> str | bytes:
        return str(name).encode("utf-8", "replace")[:63].decode("utf-8", "ignore")

    def can_hold(self, value: Scalar) -> bool:
        return super().can_hold(value) and "\0" not in str(value)

    def spelt_in_digits(self, text: str) -> str:
        return f"convert_from(decode('{text.encode().hex()}', 'hex'), 'UTF8')"

    def as_number(self, cell: str, *, may_be_boolean: bool = False) -> str:
        if may_be_boolean:  # PostgreSQL cannot cast a boolean to a float
            text = f"CAST({cell} AS TEXT)"
            cell = f"CASE {text} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {text} END"
        return super().as_number(cell)


class SQLite(Dialect):
    """SQLite's dialect. It has no NaN, and a column has no one type."""

    name = "sqlite"
    greatest = "MAX"
    fence = " LIMIT -1 OFFSET 0"
    mixes_types = True

    as_text = "CAST({0} AS TEXT) COLLATE BINARY"
    # A plus takes away a column's affinity, under which 1 would be equal to '1'.
    uncast = "+{0} COLLATE BINARY"
    joinable = "+{0}"
    truncated = "CAST({0} AS INTEGER)"
    is_string = "typeof({0}) = 'text'"

    def can_hold(self, value: Scalar) -> bool:
        if type(value) is int and not -(2**63) <= value < 2**63:  # only a REAL can hold it
            return super().can_hold(value) and float(value) == value
        return super().can_hold(value)

    def value(self, value: Scalar) -> str:
        is_real = type(value) is int and abs(value) >= 2**63 and self.can_hold(value)
        return super().value(float(value) if is_real else value)

    def number(self, x: float) -> str:
        return f"({repr(float(x)).replace('inf', '9e999')})"

    def key(self, x: float) -> str:
        """Write a double as a whole number and powers of two, as the parser can miss by a bit."""
        numerator, denominator = float(x).as_integer_ratio()
        shift = max(abs(numerator).bit_length() - 53, 0)
        if denominator <= 1024 and abs(x) < 2**32:  # so its decimal form is short
            return self.number(x)
        operator, bits = ("*", shift) if shift else ("/", denominator.bit_length() - 1)
        factors = [2**62] * (bits // 62) + [2 ** (bits % 62)]
        steps = "".join(f" {operator} {factor}" for factor in factors)
        return f"(CAST({numerator >> shift} AS REAL){steps})"

    def spelt_in_digits(self, text: str) -> str:
        """Use code points, since bytes would be read in the database's own encoding."""
        if len(text) <= 100:  # a function takes at most 127 arguments
            return f"char({', '.join(str(ord(character)) for character in text)})"
        halves = text[: len(text) // 2], text[len(text) // 2 :]
        return f"({' || '.join(map(self.spelt_in_digits, halves))})"

    def as_number(self, cell: str, *, may_be_boolean: bool = False) -> str:
        return f"CAST({cell} AS REAL)"


DIALECTS = {dialect.name: dialect for dialect in (SQLite(), Dialect(), PostgreSQL())}


class _Step(NamedTuple):
    """One SELECT of the chain: the expression of each column by its name, and any JOIN clause."""

    columns: dict[str, str]
    join: str = ""


def _case(
    branches: Iterable[tuple[object, object]], otherwise: object = "NULL", *, of: str = ""
) -> str:
    """Return a CASE with a WHEN and a THEN for each branch, or `otherwise` if there is no branch.

    If `of` is given, each WHEN is a value to compare with that expression, and not a test.
    """
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in branches)
    head = f"CASE {of}" if of else "CASE"
    return f"{head} {whens} ELSE {otherwise} END" if whens else str(otherwise)


def _passed(step: _Step) -> dict[str, str]:
    """Return the columns that pass all those of a step on to the next, unchanged."""
    return {name: name for name in step.columns}


def _join(rows: Iterable[Iterable[object]], on: str) -> str:
    """Return a LEFT JOIN with these rows, as a table v whose columns are v0, v1, and so on."""
    listed = [list(map(str, row)) for row in rows]
    names = ", ".join(f"v{i}" for i in range(len(listed[0])))
    values = ",\n    ".join(f"({', '.join(row)})" for row in listed)
    return f" LEFT JOIN (WITH w({names}) AS (VALUES {values}) SELECT * FROM w) AS v ON {on}"


def _nested(items: list[str], opening: str, separator: str) -> str:
    """Return the items joined by `separator` in brackets, which nest if there are too many.

    `opening` is the opening bracket, with the name of any function before it.
    """
    while len(items) > 1:
        groups = (items[i : i + _MOST_ARGUMENTS] for i in range(0, len(items), _MOST_ARGUMENTS))
        items = [
            f"{opening}{separator.join(group)})" if len(group) > 1 else group[0] for group in groups
        ]
    return items[0]


class _Writer:
    """The writer of a query's steps.

    In the query, column j is xj once it is read, its level is ij, and its joint bin is cj. The
    score of class k is sk, and the columns that are kept are k0, k1, and so on.
    """

    def __init__(self, recipe: Recipe, dialect: Dialect) -> None:
        self.recipe = recipe
        self.sql = dialect
        self.lookups = {lookup.column: lookup for lookup in recipe.lookups}

    def _read(self, j: int) -> str:
        """Return an expression for the value of column j.

        It is NULL for a missing value, and for any value that a scikit-learn class would refuse.
        """
        recipe, sql = self.recipe, self.sql
        lookup = self.lookups.get(j)
        levels = (lookup and lookup.levels) or ()
        cell = f"t.{sql.identifier(recipe.columns[j])}"
        has_strings = lookup is not None and lookup.has_strings
        has_numbers = any(not isinstance(level, str) for level in levels)
        if has_strings and has_numbers and not sql.mixes_types:
            raise ValueError(
                f"column {recipe.columns[j]!r} has both strings and numbers, which a column of "
                f"{sql.name} cannot; convert it to strings and fit again"
            )
        is_read_as_text = lookup is not None and lookup.takes_strings and not has_numbers
        if is_read_as_text:
            value = self._without_padding(sql.as_text.format(cell), levels)
        elif has_strings or any(type(x) is int and abs(x) >= EXACT_INTEGERS for x in levels):
            value = sql.uncast.format(cell)
        else:
            value = sql.as_number(cell, may_be_boolean=bool(levels) and set(levels) <= {0, 1})
        if spellings := recipe.numbers_as_strings.get(j):
            value = self._number_of_spelling(cell, spellings, value)
        null_tests = self._is_marked(
            cell, None if is_read_as_text else value, is_text=has_strings and not has_numbers
        )
        markers = recipe.markers_among_numbers or ([""] if sql.mixes_types else [])
        if markers and not has_strings:
            # This test comes first, since an engine may stop at a string that it reads as a number.
            listed = ", ".join(sql.string(x) for x in markers if sql.can_hold(x))
            plain = f"lower({sql.trimmed(sql.as_text.format(cell))})"
            null_tests.insert(0, f"{sql.is_string.format(cell)} AND {plain} IN ({listed})")
        if not recipe.takes_negatives:
            null_tests.append(f"{value} < 0")
        if recipe.only_binary:
            null_tests.append(f"{value} NOT IN (0, 1)")
        return _case(((test, "NULL") for test in null_tests), value)

    def _without_padding(self, text: str, levels: Sequence[Any]) -> str:
        """Return an expression for a string without white space around it or a final period.

        A string that is one of the `levels` as it stands is left alone.
        """
        trimmed = self.sql.trimmed(text)
        branches = [(self.sql.has_final_period.format(trimmed), f"rtrim({trimmed}, '.')")]
        padded = [
            self.sql.string(level)
            for level in levels
            if level != level.strip(ASCII_SPACE).rstrip(".") and self.sql.can_hold(level)
        ]
        if padded:
            branches.insert(0, (f"{text} IN ({', '.join(padded)})", text))
        return _case(branches, trimmed)

    def _number_of_spelling(self, cell: str, numbers: Mapping[str, float], otherwise: str) -> str:
        """Return an expression for the number that a cell's string stands for, if it has one."""
        branches = [
            (self.sql.string(text), "NULL" if math.isnan(number) else self.sql.key(number))
            for text, number in numbers.items()
            if self.sql.can_hold(text)
        ]
        text = self._without_padding(self.sql.as_text.format(cell), list(numbers))
        return _case(branches, otherwise, of=text)

    def _is_no_number(self, j: int) -> list[str]:
        """Return a test, if column j needs one, for a string that the engine would read as 0.

        The model would refuse such a string.
        """
        if not self.sql.mixes_types or (j in self.lookups and self.lookups[j].takes_strings):
            return []
        cell = f"t.{self.sql.identifier(self.recipe.columns[j])}"
        is_unread = f"CAST({cell} AS NUMERIC) <> {cell} AND {self._read(j)} IS NOT NULL"
        if spellings := self.recipe.numbers_as_strings.get(j):
            is_unread += f" AND {self._number_of_spelling(cell, spellings, 'NULL')} IS NULL"
        return [f"({is_unread})"]

    def _is_marked(self, cell: str, number: str | None, *, is_text: bool) -> list[str]:
        """Return the tests of whether a cell is a marker of a missing value.

        `number` is the expression for the cell as a number, or None if it is not read as one.
        `is_text` says that the column was trained on strings alone.
        """
        sql = self.sql
        tests = []
        markers = [x for x in self.recipe.markers if sql.can_hold(x)]
        texts = [sql.string(x) for x in markers if isinstance(x, str)]
        numbers = [
            sql.value(int(x) if isinstance(x, bool) else x)
            for x in markers
            if not isinstance(x, str)
        ]
        if texts:
            is_marker = f"{sql.as_text.format(cell)} IN ({', '.join(texts)})"
            tests.append(is_marker if is_text else f"{sql.is_string.format(cell)} AND {is_marker}")
        if numbers and (number or sql.mixes_types):
            tests.append(f"{number or sql.uncast.format(cell)} IN ({', '.join(numbers)})")
        if number and not sql.mixes_types and self.recipe.float32_markers:
            rounded = ", ".join(map(sql.value, self.recipe.float32_markers))
            tests.append(f"{sql.is_float32.format(cell)} AND {number} IN ({rounded})")
        return tests

    def _level(self, lookup: Lookup) -> _Step:
        """Return a step whose one column is the number of a cell's level in a look-up."""
        sql = self.sql
        value = f"x{lookup.column}"
        n_levels = len(lookup.table_rows)
        name = f"i{lookup.column}"
        missing = (f"{value} IS NULL", _MISSING)
        if lookup.levels is not None:
            # No cell is equal to a level that the engine cannot hold.
            keys = [
                (sql.value(int(level) if isinstance(level, bool) else level), i)
                for i, level in enumerate(lookup.levels)
                if sql.can_hold(level)
            ]
            if len(keys) <= _MOST_IN_A_CASE:
                return _Step({name: _case([missing], _case(keys, _UNSEEN, of=value))})
            join = _join(keys, f"{sql.joinable.format(value)} = v0")
            return _Step({name: _case([missing], f"COALESCE(v1, {_UNSEEN})")}, join)
        if lookup.cuts is None:  # the level is the code, truncated
            seen = (f"{value} < {n_levels}", sql.truncated.format(value))
            return _Step({name: _case([missing, seen], _UNSEEN)})
        edges = list(map(sql.key, lookup.cuts))
        if n_levels <= _MOST_IN_A_CASE:
            below = ((f"{value} <= {edge}", i) for i, edge in enumerate(edges))
            return _Step({name: _case([missing, *below], n_levels - 1)})
        # The table has the two edges and the number of each bin but the first.
        bins = zip(edges, [*edges[1:], sql.number(math.inf)], range(1, n_levels), strict=True)
        join = _join(bins, f"{value} > v0 AND {value} <= v1")
        return _Step({name: _case([missing], "COALESCE(v2, 0)")}, join)

    def _score_of(self, index: str, scores: Iterable[tuple[int, float]]) -> str:
        """Return an expression for the score that is paired with the value of `index`, or 0."""
        return _case(((i, self.sql.number(score)) for i, score in scores if score), 0, of=index)

    def _square(self, gaussian: Gaussian, k: int) -> str:
        """Return an expression for ((x - mean) * scale)^2 in class k, or 0 if x is missing."""
        distance = f"(x{gaussian.column} - {self.sql.key(gaussian.mean[k])})"
        scale = float(gaussian.scale[k])
        z = f"({distance} * {self.sql.number(scale)})"
        # PostgreSQL stops the whole query at an underflow or an overflow, so z is only squared
        # if it lies between the square roots of about the least and the greatest double.
        least, most = (self.sql.number(x / max(scale, 1e-300)) for x in (1e-150, 1.34e154))
        sizes = [(most, self.sql.number(math.inf)), (least, f"{z} * {z}")]
        return _case(((f"ABS({distance}) > {size}", square) for size, square in sizes), 0)

    def _log_norm(self, gaussian: Gaussian, k: int) -> str:
        """Return an expression for the log_norm of class k, or 0 if the value is missing."""
        return _case([(f"x{gaussian.column} IS NULL", 0)], self.sql.number(gaussian.log_norm[k]))

    def _product(self, j: int, table_row: Floats, k: int) -> str:
        """Return an expression for what column j adds to class k in a linear model."""
        factor = self.sql.number(table_row[k])
        if (threshold := self.recipe.threshold) is not None:
            return _case([(f"x{j} > {self.sql.key(threshold)}", factor)], 0)
        # A product that would underflow is 0, since PostgreSQL would stop the query at it.
        least = self.sql.number(1e-320 / max(abs(float(table_row[k])), 1e-300))
        return _case([(f"ABS(x{j}) > {least}", f"x{j} * {factor}")], 0)

    def _terms(self) -> Iterator[tuple[list[str], str]]:
        """Yield each term's signed expressions, one for each class, and any JOIN that they need."""
        classes = range(len(self.recipe.start))
        for gaussian in self.recipe.gaussians:
            yield [f"+ {self._log_norm(gaussian, k)}" for k in classes], ""
        for gaussian in self.recipe.gaussians:
            yield [f"- {self._square(gaussian, k)}" for k in classes], ""
        for lookup in self.recipe.lookups:
            level = f"i{lookup.column}"
            rows = [
                (_UNSEEN, lookup.unseen),
                (_MISSING, lookup.missing),
                *enumerate(lookup.table_rows),
            ]
            if len(rows) <= _MOST_IN_A_CASE + 1:
                by_class = ([(i, row[k]) for i, row in rows] for k in classes)
                yield [f"+ {self._score_of(level, scores)}" for scores in by_class], ""
            else:
                join = _join(([i, *map(self.sql.number, row)] for i, row in rows), f"{level} = v0")
                yield [f"+ COALESCE(v{k + 1}, 0)" for k in classes], join
        for first, second, table in self.recipe.pairs:
            cell = f"c{first} * {table.shape[1]} + c{second}"
            yield [f"+ {self._score_of(cell, enumerate(table[..., k].flat))}" for k in classes], ""
        for j, table_row in enumerate(self.recipe.linear):
            yield [f"+ {self._product(j, table_row, k)}" for k in classes], ""

    def _sums(self) -> Iterator[_Step]:
        """Yield the steps that update the scores. Each adds some terms, with at most one join."""
        groups: list[tuple[str, list[list[str]]]] = []  # each has its join, and its terms
        for texts, join in self._terms():
            if not groups or join or len(groups[-1][1]) == _TERMS_IN_A_STEP:
                groups.append((join, []))
            groups[-1][1].append(texts)
        for join, terms in groups:
            by_class = enumerate(zip(*terms, strict=True))
            yield _Step(
                {f"s{k}": "\n      ".join([f"s{k}", *added]) for k, added in by_class}, join
            )

    def steps(self, kept: Sequence[str]) -> list[_Step]:
        """Return all the steps. `kept` has the columns of the table t that they pass through."""
        recipe, sql = self.recipe, self.sql
        used = recipe.used_columns()
        passed = {f"k{i}": f"k{i}" for i in range(len(kept))}

        # Read the cells.
        first = dict(zip(passed, kept, strict=True)) | {f"x{j}": self._read(j) for j in used}
        no_number = [test for j in used for test in self._is_no_number(j)]
        steps = [_Step(first | {"no_number": _nested(no_number or ["1 = 0"], "(", " OR ")})]

        # Find the levels. Each that needs a join has a step to itself, and the rest share one.
        numeric = {term.column for term in recipe.gaussians} | set(range(len(recipe.linear)))
        columns = passed | {f"x{j}": f"x{j}" for j in sorted(numeric)}
        for level in map(self._level, recipe.lookups):
            if level.join:
                steps.append(_Step(_passed(steps[-1]) | level.columns, level.join))
            columns |= _passed(level) if level.join else level.columns
        # A refused row starts from NULL, which makes all its scores NULL.
        refusals = ["no_number", *([] if recipe.takes_missing else [f"x{j} IS NULL" for j in used])]
        columns["start"] = _case([(_nested(refusals, "(", " OR "), "NULL")], 0)
        shared = [
            f"({self._log_norm(term, 0)} - {self._square(term, 0)})" for term in recipe.shared
        ]
        columns["common"] = _nested(shared or ["0"], "(", " + ")
        steps.append(_Step(columns))

        # Find the joint bins, and add up the scores.
        bins = {
            f"c{j}": _case(
                ((i, joint_bin) for i, joint_bin in enumerate(lookup.bins) if joint_bin >= 0),
                "CAST(NULL AS INTEGER)",
                of=f"i{j}",
            )
            for j, lookup in self.lookups.items()
            if lookup.bins is not None
        }
        starts = {f"s{k}": f"start + {sql.number(start)}" for k, start in enumerate(recipe.start)}
        steps.append(_Step(_passed(steps[-1]) | bins | starts))
        for sums in self._sums():
            steps.append(_Step(_passed(steps[-1]) | sums.columns, sums.join))

        # Find the best score. A class's second score, if it has one, can make it impossible.
        n = len(recipe.labels)
        scores = {f"s{k}": f"s{k}" for k in range(n)}
        if len(recipe.start) > n:
            impossible = sql.number(-math.inf)
            scores = {f"s{k}": _case([(f"s{n + k} < 0", impossible)], f"s{k}") for k in range(n)}
        best = _nested(list(scores.values()), f"{sql.greatest}(", ", ")
        return [*steps, _Step(passed | scores | {"common": "common", "best": best})]

    def label(self) -> str:
        """Return an expression for the label of the first class that has the best score."""
        labels = list(map(self.sql.value, self.recipe.labels))
        if self.recipe.bounded:  # so an infinite score is an overflow
            branches = [(self.sql.number(score), "NULL") for score in (-math.inf, math.inf)]
        else:
            branches = [(self.sql.number(-math.inf), labels[self.recipe.fallback])]
        return _case(branches + [(f"s{k}", label) for k, label in enumerate(labels)], of="best")


def _check_distinct(names: Iterable[Scalar], dialect: Dialect) -> None:
    """Raise ValueError if the engine would take two of these names for one."""
    first: dict[str | bytes, Scalar] = {}
    for name in names:
        if (twin := first.setdefault(dialect.identity(name), name)) != name:
            raise ValueError(f"{dialect.name} takes {twin!r} and {name!r} for one name; rename one")


def _select(columns: dict[str, str], source: str) -> str:
    """Return a SELECT of these expressions, each under its name."""
    listed = (name if name == value else f"{value} AS {name}" for name, value in columns.items())
    return "  SELECT\n    " + ",\n    ".join(listed) + f"\n  FROM {source}"


def write_sql(
    recipe: Recipe, table: Sequence[str], keep: Sequence[Scalar], dialect: Dialect
) -> str:
    """Return the query that scores a table. `table` has the parts of its qualified name."""
    joints = {f"log_joint_{k}": f"s{k} + common" for k in range(len(recipe.labels))}
    taken = set(map(dialect.identity, ["predicted_label", *joints]))
    if len(taken | set(map(dialect.identity, keep))) < len(taken) + len(keep):
        raise ValueError("keep names a column twice, or one that is named as the query's own are")
    used = [recipe.columns[j] for j in recipe.used_columns()]
    _check_distinct(used, dialect)
    # Some steps hold two values for a column, such as its cell and its level.
    joins = any(len(lookup.table_rows) > _MOST_IN_A_CASE for lookup in recipe.lookups)
    per_column = 2 if joins or recipe.pairs or (recipe.gaussians and recipe.lookups) else 1
    if len(keep) + per_column * len(used) + len(recipe.start) >= MOST_COLUMNS:
        raise ValueError(f"the query would need more than {MOST_COLUMNS:,} columns; use to_c")
    prefix = "nbfast_"
    while table[-1].lower().startswith(prefix):  # or a step would hide the table
        prefix += "_"
    writer = _Writer(recipe, dialect)
    source = ".".join(map(dialect.identifier, table)) + " AS t"
    clauses = []
    for i, step in enumerate(writer.steps([f"t.{dialect.identifier(name)}" for name in keep])):
        select = _select(step.columns, source) + step.join + dialect.fence
        source = f"{prefix}{i}"
        clauses.append(f"{source} AS (\n{select}\n)")
    kept = {dialect.identifier(name): f"{source}.k{i}" for i, name in enumerate(keep)}
    results = kept | {"predicted_label": writer.label()} | joints
    return f"WITH {', '.join(clauses)}\n{_select(results, source)}"
