"""A compiled model as plain numbers and levels, for generating code in another language."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from .._input.coders import EXACT_INTEGERS, LAST_NUMBER
from .._input.notation import COUNTED, STRAY
from .._input.rows import RowFormat
from .._input.times import NUMBER
from .._model.multinomial import Entries
from .._model.scoring import CompiledModel
from .._support.typing import Scalar
from .._table.levels import LevelReader, as_levels, usual_variants
from ..core._kernels.common import (
    BY_CUT,
    BY_VALUE,
    HAS_NAN,
    HAS_NEGATIVE,
    HAS_NOT_BINARY,
    STAND_INS,
)
from ..core._types import Array, Floats

# A compiled model as plain numbers and levels, for generating code in another language.
#
# Code that adds the parts in their order here, as the kernels do, breaks ties as they do.

MOST_NUMBERS = 1 << 22


class Gaussian(NamedTuple):
    """A Gaussian column: log_norm - ((x - mean) * scale)^2, by class."""

    column: int
    mean: Floats
    scale: Floats
    log_norm: Floats


class Lookup(NamedTuple):
    """A column's table, with a row for each bin between `cuts`, each of `levels`, or each code."""

    column: int
    cuts: Sequence[float] | None
    levels: Sequence[Scalar] | None
    table_rows: Floats
    missing: Floats
    unseen: Floats
    bins: Array | None  # each table row's, among the column's joint bins, or -1


class Pair(NamedTuple):
    """A pair of columns, with a `table` by the first's bin, the second's, and the class."""

    first: int
    second: int
    table: Floats


class Ferns(NamedTuple):
    """All the ferns, and the `offsets` that come before them.

    `tests` has a row for each fern's each test: a look-up's place, and the lowest and the highest
    joint bin that pass, of which -1 is any other value. The first test is a cell's highest bit.
    `entries` has what each of the `cells` adds, which are numbered through all the ferns. Others
    add nothing. `stand_ins` has some bins for each look-up, or only -1. A row that has bin -1 where
    there are others gets the mean of the ferns: with the first of them, with the second, and so on.
    """

    offsets: Floats
    tests: Array
    cells: Array
    entries: Entries
    stand_ins: Array


class Recipe(NamedTuple):
    """A row's scores are `start`, plus each present Gaussian's log_norm, less each one's square,
    plus the look-ups, the pairs, the ferns, and each column times its row of `linear`, in which 0
    times infinity is 0. The joint probability also has the `shared` Gaussians, the same for all
    classes.

    If there are two scores for each class, a negative score in its second makes it impossible.
    """

    columns: Sequence[Scalar]
    labels: Sequence[Scalar]
    log_prior: Floats  # which decides a row for which all classes are impossible
    bounded: bool  # no term is infinite, so an infinite score is an overflow
    markers: Sequence[Scalar]
    float32_markers: Sequence[float]  # more of them, for a column of that type
    # What else is missing in a column of numbers, once it is trimmed and in lower case.
    markers_among_numbers: Sequence[str]
    # The columns of numbers that were trained on strings. Each has the number to look up, or NaN,
    # for the few of those strings that are neither plain numbers nor such markers.
    numbers_as_strings: Mapping[int, Mapping[str, float]]
    takes_missing: bool
    takes_negatives: bool
    only_binary: bool
    threshold: float | None  # if there is one, `linear` takes 1 above it, and otherwise 0
    start: Floats
    gaussians: Sequence[Gaussian]
    shared: Sequence[Gaussian]
    lookups: Sequence[Lookup]
    pairs: Sequence[Pair]
    ferns: Ferns | None
    linear: Floats  # with no table rows, if the model has none

    @property
    def fallback(self) -> int:
        """The class that the prior favours."""
        return int(self.log_prior.argmax())

    def used_columns(self) -> list[int]:
        used = {x.column for x in self.gaussians} | {x.column for x in self.lookups}
        return sorted(used | set(range(len(self.linear))))


def _spelt(levels: Iterable[Scalar]) -> list[Scalar]:
    """A whole float is held as an integer. One that no integer type holds is a float again."""
    return [
        float(x) if type(x) is int and 2**64 <= abs(x) < 2**1023 and float(x) == x else x
        for x in levels
    ]


def _lookups(model: CompiledModel) -> tuple[list[Lookup], list[Pair]]:
    if model.tables.lookups is None:
        return [], []
    encoder = model.tables.lookups.encoder
    table = model.tables.lookups.table
    n = len(model.classes)
    lookups = []
    for place, (j, (mode, keys, bins), table_rows, missing) in enumerate(
        zip(
            encoder.sources.tolist(),
            encoder.coders(),
            encoder.split(table[:, :n]),
            table[encoder.missing_slots(), :n],
            strict=True,
        )
    ):
        unseen = table[encoder.unseen_slots(place)[0], :n]
        reader = model.readers.get(j)
        levels = as_levels(keys) if mode == BY_VALUE else None
        # Each spelling of a level is a level of the export, as is each of a missing value.
        if reader:
            numbers = reader.for_export(takes_blanks=bool(missing.any()))
            levels, chosen = _spelt(numbers), np.maximum(list(numbers.values()), -1).astype(np.intp)
            table_rows = np.vstack([table_rows, missing])[chosen]
            bins = None if bins is None else np.append(bins, -1)[chosen]
        elif len(model.format.forms.get(j, ())) == 1:  # only the level of an unseen form follows
            keys = keys[keys < LAST_NUMBER]
            table_rows = table_rows[: len(keys) + 1]
            bins = None if bins is None else bins[: len(keys) + 1]
        lookups.append(
            Lookup(
                j,
                keys.tolist() if mode == BY_CUT else None,
                levels,
                table_rows,
                missing,
                unseen,
                bins,
            )
        )
    tables = encoder.split_pairs(table)
    return lookups, [
        Pair(key.columns[0], key.columns[1], x[..., :n])
        for key, x in zip(model.tables.lookups.pairs, tables, strict=True)
    ]


def _ferns(model: CompiledModel, lookups: Sequence[Lookup]) -> Ferns | None:
    table = model.tables.ferns
    if table is None:
        return None
    places, lows, spans = table.tests.transpose(2, 0, 1)
    place_of = {lookup.column: i for i, lookup in enumerate(lookups)}
    tested = np.array([place_of.get(j, -1) for j in model.in_tables[0].columns], np.intp)
    tests = np.stack([tested[places], lows - 1, lows - 1 + spans], axis=-1)
    stand_ins = np.full((len(lookups), STAND_INS), -1)
    if len(tests):
        stand_ins[tested] += table.stand_ins
    return Ferns(table.offsets, tests, *table.entries.in_order().live(), stand_ins)


def _numbers_of_spellings(rows: RowFormat, j: int) -> dict[str, float]:
    """Return what the model scores for each of the odd strings that column j had in training."""
    spellings = chain.from_iterable(map(usual_variants, rows.schema.notation(j).spellings))
    numbers = {spelling: rows.as_number(j, spelling) for spelling in spellings}
    return {text: math.nan if x is None else x for text, x in numbers.items() if x != STRAY}


def _check_size(n_numbers: int) -> None:
    if n_numbers > MOST_NUMBERS:
        raise ValueError("the model has more than 2**22 numbers, too many to export; prune it")


def recipe_of(model: CompiledModel) -> Recipe:
    tables, n, names = model.tables, len(model.classes), model.format.schema.keys
    for j, reader in model.readers.items():
        if not isinstance(reader, LevelReader | None):
            raise ValueError(
                f"column {names[j]!r} is text, which cannot be exported; ignore it in training"
            )
    for name, notation in model.format.schema.notations.items():
        if notation.measure != NUMBER:
            raise ValueError(
                f"column {name!r} holds dates or durations, which each engine writes in its own "
                "way, so it cannot be exported; fit on it as a number, such as days since 1970"
            )
        if not notation.is_plain:
            raise ValueError(
                f"column {name!r} was trained on strings that are no plain numbers, such as those "
                "with a unit, a currency sign or a decimal comma, which an export cannot read; "
                "convert it to numbers before you fit, or give kinds 'categorical' for it"
            )
    for key in model.computed:
        name = model.format.schema.name_of_term(key)
        if isinstance(key, int):
            raise ValueError(
                f"column {name!r} is Gaussian and also holds words, which an export cannot score; "
                "give it the kind 'binned', or list the words in missing_values"
            )
        raise ValueError(f"the term {name!r} cannot be exported")
    start, normals = tables.log_prior if tables.bias is None else tables.bias, tables.gaussians
    gaussians, shared = [], []
    if normals is not None:
        planes = (plane[:, :n] for plane in (normals.mean, normals.scale, normals.log_norm))
        gaussians = list(map(Gaussian, normals.sources.tolist(), *planes))
        shared = [
            Gaussian(int(table_row[0]), table_row[1:2], table_row[2:3], table_row[3:])
            for table_row in normals.shared
        ]
    linear = np.empty((0, len(start))) if tables.linear is None else tables.linear[:, : len(start)]
    if tables.sparse is not None:
        _check_size(len(names) * n)
        linear = tables.linear_rows()
    size = linear.size + (
        0 if tables.lookups is None else n * int(tables.lookups.encoder.sizes.sum())
    )
    _check_size(size)
    lookups, pairs = _lookups(model)
    size += sum(x.table.size for x in pairs)
    ferns = _ferns(model, lookups)
    size += 2 * (len(ferns.cells) + len(ferns.entries.values)) if ferns else 0
    _check_size(size + 3 * n * len(gaussians))
    missing_rule = model.format.missing_rule
    return Recipe(
        names,
        model.classes.labels,
        tables.log_prior,
        tables.bounded,
        _spelt(sorted(model.format.missing_rule.markers, key=repr)),
        model.format.missing_rule.only_in_float32,
        [] if model.refused & HAS_NAN else sorted(filter(str.isascii, missing_rule.among_numbers)),
        {
            j: _numbers_of_spellings(model.format, j)
            for j in model.readers
            if model.format.schema.notation(j).others == COUNTED
        },
        not model.refused & HAS_NAN,
        not model.refused & HAS_NEGATIVE,
        bool(model.refused & HAS_NOT_BINARY),
        model.threshold,
        start,
        gaussians,
        shared,
        lookups,
        pairs,
        ferns,
        linear,
    )


# A recipe's look-ups and pairs as the lines of one table, which the C and the ONNX both search.


class Lines(NamedTuple):
    """One table of scores. A look-up's lines begin at its start, and those of a missing value and
    of an unseen one follow them. The pairs' lines come last.
    """

    lookups: Sequence[Lookup]  # with their levels sorted: numbers, then strings by their bytes
    starts: Sequence[int]
    bins: Array  # the joint bin of each line of the look-ups, or -1
    # Two look-ups' places, a stride and a line. Their bins a and b have line + a * stride + b.
    pairs: Sequence[tuple[int, int, int, int]]
    table: Floats


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _sorted(lookup: Lookup, name: Scalar) -> Lookup:
    levels = lookup.levels
    if levels is None:
        return lookup
    if any(type(level) is int and abs(level) >= EXACT_INTEGERS for level in levels):
        raise ValueError(
            f"column {name!r} has integer levels from 2**53 on, which a double cannot hold; "
            "convert it to strings and fit again"
        )
    keys = [(1, utf8(x)) if isinstance(x, str) else (0, x) for x in levels]
    order = sorted(range(len(levels)), key=keys.__getitem__)
    bins = None if lookup.bins is None else lookup.bins[order]
    return lookup._replace(
        levels=[levels[i] for i in order], table_rows=lookup.table_rows[order], bins=bins
    )


def lines_of(recipe: Recipe) -> Lines:
    lookups = [_sorted(lookup, recipe.columns[lookup.column]) for lookup in recipe.lookups]
    parts, starts, pairs = [np.empty((0, len(recipe.start)))], [], []
    bins: list[int] = []
    for lookup in lookups:
        starts.append(len(bins))
        parts += [lookup.table_rows, lookup.missing, lookup.unseen]
        bins += [-1] * len(lookup.table_rows) if lookup.bins is None else lookup.bins.tolist()
        bins += [-1, -1]
    places, line = {lookup.column: i for i, lookup in enumerate(lookups)}, len(bins)
    for first, second, table in recipe.pairs:
        pairs.append((places[first], places[second], table.shape[1], line))
        parts.append(table.reshape(-1, table.shape[2]))
        line += len(parts[-1])
    return Lines(lookups, starts, np.array(bins, np.int64), pairs, np.vstack(parts))
