"""Writes a recipe as one SELECT. Its steps find the levels, sum the scores, and decide."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._encoding.coders import EXACT_INTEGERS
from .._support.typing import Floats, Scalar
from .dialects import Dialect
from .recipe import Gaussian, Lookup, Recipe

MOST_COLUMNS = 1600
"""Of one step: what is kept, read and scored. PostgreSQL allows 1,664."""
_TERMS_IN_A_STEP, _ARGUMENTS = 100, 100  # the engines limit an expression's depth, and a call
_GAP, _UNSEEN = -1, -2


def _case(subject: str, branches: Iterable[tuple[Any, Any]], otherwise: Any = "NULL") -> str:
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in branches)
    return (
        f"CASE {subject}{' ' * bool(subject)}{whens} ELSE {otherwise} END"
        if whens
        else str(otherwise)
    )


class _Writer:
    """Column j is xj once it is read, and its level ij and its cell cj. Class k's score is sk."""

    def __init__(self, recipe: Recipe, dialect: Dialect) -> None:
        self.recipe, self.sql = recipe, dialect
        self.lookups = {lookup.column: lookup for lookup in recipe.lookups}

    def _read(self, j: int) -> str:
        """With NULL for a gap, and in a stand-in for any value that it would refuse."""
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
            value = sql.as_text(cell)
        elif any(strings) or any(type(x) is int and abs(x) >= EXACT_INTEGERS for x in levels):
            value = sql.uncast(cell)
        else:
            value = sql.as_number(cell, bool(levels) and set(levels) <= {0, 1})
        bad = self._is_marked(cell, None if is_text or has_no_levels else value, is_text)
        if not recipe.takes_negatives:
            bad.append(f"{value} < 0")
        if recipe.only_binary:
            bad.append(f"{value} NOT IN (0, 1)")
        return _case("", ((test, "NULL") for test in bad), value)

    def _is_marked(self, cell: str, number: str | None, is_text: bool) -> list[str]:
        """Tests for the markers of a gap. `number` is the cell as one, if it is read as one."""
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
        return tests

    def _level(self, lookup: Lookup) -> str:
        x, sql, n = f"x{lookup.column}", self.sql, len(lookup.lines)
        gap = (f"{x} IS NULL", _GAP)
        if lookup.cuts is not None:
            return _case(
                "",
                [gap, *((f"{x} <= {sql.key(cut)}", i) for i, cut in enumerate(lookup.cuts))],
                n - 1,
            )
        if lookup.levels is None:
            return _case("", [gap, *((f"{x} < {i + 1}", i) for i in range(n))], _UNSEEN)
        levels = (
            (sql.value(int(level) if isinstance(level, bool) else level), i)
            for i, level in enumerate(lookup.levels)
            if sql.can_hold(level)
        )
        return _case("", [gap], _case(x, levels, _UNSEEN))

    def _lines(self, subject: str, lines: Iterable[tuple[int, float]]) -> str:
        return _case(subject, ((i, self.sql.number(x)) for i, x in lines if x), 0)

    def _square(self, part: Gaussian, k: int) -> str:
        gap, scale = f"(x{part.column} - {self.sql.key(part.mean[k])})", float(part.scale[k])
        z = f"({gap} * {self.sql.number(scale)})"
        # PostgreSQL stops the whole query at an underflow or an overflow.
        least, most = (self.sql.number(x / max(scale, 1e-300)) for x in (1e-150, 1.34e154))
        sizes = [(most, self.sql.number(math.inf)), (least, f"{z} * {z}")]
        return _case("", ((f"ABS({gap}) > {size}", square) for size, square in sizes), 0)

    def _log_norm(self, part: Gaussian, k: int) -> str:
        return _case("", [(f"x{part.column} IS NULL", 0)], self.sql.number(part.log_norm[k]))

    def _product(self, j: int, line: Floats, k: int) -> str:
        threshold, factor = self.recipe.threshold, self.sql.number(line[k])
        if threshold is not None:
            return _case("", [(f"x{j} > {self.sql.key(threshold)}", factor)], 0)
        least = self.sql.number(1e-320 / max(abs(float(line[k])), 1e-300))  # as in `_square`
        return _case("", [(f"ABS(x{j}) > {least}", f"x{j} * {factor}")], 0)

    def _terms(self, k: int) -> list[str]:
        """Each with its sign."""
        recipe = self.recipe
        terms = [f"+ {self._log_norm(part, k)}" for part in recipe.gaussians]
        terms += [f"- {self._square(part, k)}" for part in recipe.gaussians]
        for lookup in recipe.lookups:
            lines = [(_GAP, lookup.gap[k]), *enumerate(lookup.lines[:, k])]
            terms.append(f"+ {self._lines(f'i{lookup.column}', lines)}")
        for first, second, table in recipe.pairs:
            cells = f"c{first} * {table.shape[1]} + c{second}"
            terms.append(f"+ {self._lines(cells, enumerate(table[..., k].ravel()))}")
        return terms + [f"+ {self._product(j, line, k)}" for j, line in enumerate(recipe.linear)]

    def _nested(self, items: list[str], join: Callable[[list[str]], str]) -> str:
        while len(items) > 1:
            groups = (items[i : i + _ARGUMENTS] for i in range(0, len(items), _ARGUMENTS))
            items = [join(group) if len(group) > 1 else group[0] for group in groups]
        return items[0]

    def steps(self, kept: Sequence[str]) -> list[dict[str, str]]:
        """For each step, the names of its columns and what they are. `kept` are in the table t."""
        recipe, sql, n = self.recipe, self.sql, len(self.recipe.labels)
        steps = [{f"k{i}": cell for i, cell in enumerate(kept)} | {"one": "1"}]
        steps[0] |= {f"x{j}": self._read(j) for j in recipe.used_columns()}
        passed = {name: name for name in steps[0] if name[0] == "k"}
        numeric = {part.column for part in recipe.gaussians} | set(range(len(recipe.linear)))
        nulls = [f"x{j} IS NULL" for j in recipe.used_columns() if not recipe.takes_gaps]
        refused = self._nested(nulls or ["1 = 0"], lambda group: f"({' OR '.join(group)})")
        shared = [f"({self._log_norm(x, 0)} - {self._square(x, 0)})" for x in recipe.shared]
        common = self._nested(shared or ["0"], lambda group: f"({' + '.join(group)})")
        steps.append(
            passed
            | {f"x{j}": f"x{j}" for j in sorted(numeric)}
            | {f"i{j}": self._level(lookup) for j, lookup in self.lookups.items()}
            | {
                f"s{k}": _case("", [(refused, "NULL")], sql.number(x))
                for k, x in enumerate(recipe.start)
            }
            | {"common": common}
        )
        cells = {
            f"c{j}": _case(
                f"i{j}", ((i, c) for i, c in enumerate(x.cells) if c >= 0), "CAST(NULL AS INTEGER)"
            )
            for j, x in self.lookups.items()
            if x.cells is not None
        }
        if cells:
            steps.append({name: name for name in steps[-1]} | cells)
        terms = [self._terms(k) for k in range(len(recipe.start))]
        for first in range(0, len(terms[0]), _TERMS_IN_A_STEP):
            sums = (
                "\n      ".join([f"s{k}", *own[first : first + _TERMS_IN_A_STEP]])
                for k, own in enumerate(terms)
            )
            steps.append(
                {name: name for name in steps[-1]} | {f"s{k}": x for k, x in enumerate(sums)}
            )
        scores = {f"s{k}": f"s{k}" for k in range(n)}
        if len(recipe.start) > n:
            impossible = sql.number(-math.inf)
            scores = {
                f"s{k}": _case("", [(f"s{n + k} < 0", impossible)], f"s{k}") for k in range(n)
            }
        steps.append(passed | scores | {"common": "common"})
        return steps

    def label(self) -> str:
        recipe, sql = self.recipe, self.sql
        scores, labels = (
            [f"s{k}" for k in range(len(recipe.labels))],
            list(map(sql.value, recipe.labels)),
        )
        best = self._nested(scores, lambda group: f"{sql.greatest}({', '.join(group)})")
        if recipe.bounded:  # so an infinite score is an overflow
            infinite = [(sql.number(x), "NULL") for x in (-math.inf, math.inf)]
        else:
            infinite = [(sql.number(-math.inf), labels[recipe.fallback])]
        return _case(best, [*infinite, *zip(scores, labels, strict=True)])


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
    per_column = 2 if recipe.pairs or (recipe.gaussians and recipe.lookups) else 1
    if len(keep) + per_column * len(used) + len(recipe.start) >= MOST_COLUMNS:
        raise ValueError(f"the query would need more than {MOST_COLUMNS:,} columns; use to_c")
    prefix = "nbfast_"
    while table[-1].lower().startswith(prefix):  # or a step would hide the table
        prefix += "_"
    source, parts = ".".join(map(dialect.identifier, table)) + " AS t", []
    for i, step in enumerate(writer.steps([f"t.{dialect.identifier(name)}" for name in keep])):
        parts.append(f"{prefix}{i} AS (\n{_select(step, source)}{dialect.fence}\n)")
        source = f"{prefix}{i}"
    values = [writer.label(), *(f"s{k} + common" for k in range(n))]
    kept = {dialect.identifier(name): f"{source}.k{i}" for i, name in enumerate(keep)}
    return (
        "WITH "
        + ", ".join(parts)
        + "\n"
        + _select(kept | dict(zip(outputs, values, strict=True)), source)
    )
