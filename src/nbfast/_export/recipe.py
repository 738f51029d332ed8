"""A compiled model as plain numbers and levels, for generating code in another language.

The SQL is written from a `Recipe`, with the levels in the model's order. The C and the ONNX search
sorted arrays, so they read its look-ups and pairs as `Lines`. Code that adds the terms in the
recipe's order, as the kernels do, breaks ties as they do.

A pair or a fern scores several columns at once. It sees each value only as its joint bin: one of a
few groups into which the column's levels are divided.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from .._input.coders import EXACT_INTEGERS, LAST_NUMBER
from .._input.notation import COUNTED, UNREADABLE
from .._input.rows import RowFormat
from .._input.times import NUMBER
from .._kernels.model import Normal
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

MOST_NUMBERS = 1 << 22  # in an exported model, since every one is written out in full


class Gaussian(NamedTuple):
    """A Gaussian column: log_norm - ((x - mean) * scale)^2, by class."""

    column: int
    mean: Floats
    scale: Floats
    log_norm: Floats


class Lookup(NamedTuple):
    """A column's table of scores, and the scores of a missing value and of an unseen one.

    The table has a row for each bin between `cuts`, or for each of `levels`. If both are None, the
    column holds codes, which are the numbers of the rows.
    """

    column: int
    cuts: Sequence[float] | None
    levels: Sequence[Scalar] | None
    table_rows: Floats
    missing: Floats
    unseen: Floats
    bins: Array | None  # each row's joint bin, or -1; None if the column has no joint bins

    @property
    def has_strings(self) -> bool:
        """Whether any level is a string."""
        return any(isinstance(level, str) for level in self.levels or ())

    @property
    def takes_strings(self) -> bool:
        """Whether a cell may be a string. It may also be in a column that has no level yet."""
        return self.has_strings or self.levels == []


class Pair(NamedTuple):
    """A pair of columns, with a `table` by the joint bin of each, and then by the class."""

    first: int
    second: int
    table: Floats


class Ferns(NamedTuple):
    """All the ferns, and the `offsets` that are added before them.

    A fern is a few yes-or-no tests, whose answers are the bits of the number of a cell.

    `tests` is indexed by fern and test. Each has the index of a look-up, and the lowest and the
    highest joint bin that pass, where bin -1 is any other value. A fern's first test gives the
    highest bit of its cell. The cells are numbered through all the ferns: `entries` has what each
    of those in `cells` adds, and the others add nothing.

    `stand_ins` has some bins for each look-up, or only -1. If a row has bin -1 in a look-up that
    has stand-ins, the ferns are scored with the first stand-in, with the second, and so on, and the
    row gets the mean.
    """

    offsets: Floats
    tests: Array
    cells: Array
    entries: Entries
    stand_ins: Array


class Recipe(NamedTuple):
    """Everything that an export needs to read a row and to score it.

    A row's scores are `start`, plus each present Gaussian's log_norm, less each one's square, plus
    the look-ups, the pairs, the ferns, and each column times its row of `linear`, in which 0 times
    infinity is 0. The joint probability also has the `shared` Gaussians, the same for all classes.

    If there are two scores for each class, a negative score in its second makes it impossible.
    """

    columns: Sequence[Scalar]
    labels: Sequence[Scalar]
    log_prior: Floats  # which decides a row for which all classes are impossible
    bounded: bool  # no term is infinite, so an infinite score is an overflow
    markers: Sequence[Scalar]  # the values that stand for a missing one
    float32_markers: Sequence[float]  # the markers as a float32 column would round them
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
        """Return the columns that can change a row's label, in order."""
        used = {term.column for term in self.gaussians} | {term.column for term in self.lookups}
        return sorted(used | set(range(len(self.linear))))


def _with_huge_floats(levels: Iterable[Scalar]) -> list[Scalar]:
    """Return the levels, with floats for the whole numbers that no 64-bit integer holds.

    A model keeps a level that is a whole float as a Python integer.
    """
    return [
        float(level)
        if type(level) is int and 2**64 <= abs(level) < 2**1023 and float(level) == level
        else level
        for level in levels
    ]


def _lookups(model: CompiledModel) -> tuple[list[Lookup], list[Pair]]:
    """Return the model's look-up tables: those of single columns, and those of pairs."""
    if model.tables.lookups is None:
        return [], []
    encoder = model.tables.lookups.encoder
    table = model.tables.lookups.table
    n_classes = len(model.classes)
    lookups = []
    for position, (j, (mode, keys, bins), table_rows, missing) in enumerate(
        zip(
            encoder.sources.tolist(),
            encoder.coders(),
            encoder.split(table[:, :n_classes]),
            table[encoder.missing_slots(), :n_classes],
            strict=True,
        )
    ):
        unseen = table[encoder.unseen_slots(position)[0], :n_classes]
        levels = as_levels(keys) if mode == BY_VALUE else None
        # Each spelling of a level is a level of the export, as is each of a missing value.
        if reader := model.readers.get(j):
            numbers = reader.for_export(takes_blanks=bool(missing.any()))
            levels = _with_huge_floats(numbers)
            # A missing value has a negative number, and -1 picks the row that is appended for it.
            chosen = np.maximum(list(numbers.values()), -1).astype(np.intp)
            table_rows = np.vstack([table_rows, missing])[chosen]
            bins = None if bins is None else np.append(bins, -1)[chosen]
        elif len(model.format.forms.get(j, ())) == 1:  # only the level of an unseen form follows
            keys = keys[keys < LAST_NUMBER]
            table_rows = table_rows[: len(keys) + 1]
            bins = None if bins is None else bins[: len(keys) + 1]
        cuts = keys.tolist() if mode == BY_CUT else None
        lookups.append(Lookup(j, cuts, levels, table_rows, missing, unseen, bins))
    pair_tables = zip(model.tables.lookups.pairs, encoder.split_pairs(table), strict=True)
    return lookups, [
        Pair(key.columns[0], key.columns[1], scores[..., :n_classes]) for key, scores in pair_tables
    ]


def _ferns(model: CompiledModel, lookups: Sequence[Lookup]) -> Ferns | None:
    """Return the model's ferns, if it has any, with tests that refer to these look-ups."""
    table = model.tables.ferns
    if table is None:
        return None
    positions, lows, spans = table.tests.transpose(2, 0, 1)
    lookup_of = {lookup.column: i for i, lookup in enumerate(lookups)}
    tested = np.array([lookup_of.get(j, -1) for j in model.joint_keys[0].columns], np.intp)
    # The kernels number the joint bins from 1, and the exports from 0.
    tests = np.stack([tested[positions], lows - 1, lows - 1 + spans], axis=-1)
    stand_ins = np.full((len(lookups), STAND_INS), -1)
    if len(tests):
        stand_ins[tested] += table.stand_ins
    return Ferns(table.offsets, tests, table.cells, table.entries.in_order(), stand_ins)


def _numbers_of_spellings(rows: RowFormat, j: int) -> dict[str, float]:
    """Return what the model scores for each string in column j that was no plain number."""
    spellings = chain.from_iterable(map(usual_variants, rows.schema.notation(j).spellings))
    numbers = {spelling: rows.as_number(j, spelling) for spelling in spellings}
    return {text: math.nan if x is None else x for text, x in numbers.items() if x != UNREADABLE}


def _check_size(n_numbers: int) -> None:
    """Raise ValueError if a model of this many numbers is too large to export."""
    if n_numbers > MOST_NUMBERS:
        raise ValueError("the model has more than 2**22 numbers, too many to export; prune it")


def _check_exportable(model: CompiledModel) -> None:
    """Raise ValueError if the model has a column or a term that no export can score."""
    schema = model.format.schema
    for j, reader in model.readers.items():
        if not isinstance(reader, LevelReader | None):
            raise ValueError(
                f"column {schema.keys[j]!r} is text, which cannot be exported; "
                "ignore it in training"
            )
    notations = schema.notations.items()
    times = [name for name, notation in notations if notation.measure != NUMBER]
    written = [name for name, notation in notations if not (notation.is_plain or name in times)]
    faults = [
        f"column {name!r} holds dates or durations, which each engine writes in its own way"
        for name in times
    ]
    faults += [
        f"column {name!r} has units, currency signs, separators or a decimal comma"
        for name in written
    ]
    if faults:
        raise ValueError(
            f"the model cannot be exported, since {'; '.join(faults)}. For each, convert it to "
            "numbers before you fit, such as days since 1970: the manual's recipes show how"
        )
    for j, codes in model.format.forms.items():
        if codes and model.estimates and isinstance(model.estimates[j], Normal):
            raise ValueError(
                f"column {schema.keys[j]!r} is Gaussian and also holds words, which an export "
                "cannot score; give it the kind 'binned', or list the words in missing_values"
            )


def recipe_of(model: CompiledModel) -> Recipe:
    """Return the recipe of a model, or raise ValueError if it cannot be exported."""
    _check_exportable(model)
    tables = model.tables
    schema = model.format.schema
    n_classes = len(model.classes)
    start = tables.log_prior if tables.bias is None else tables.bias

    gaussians, shared = [], []
    if (normals := tables.gaussians) is not None:
        planes = (plane[:, :n_classes] for plane in (normals.mean, normals.scale, normals.log_norm))
        gaussians = list(map(Gaussian, normals.sources.tolist(), *planes))
        shared = [Gaussian(int(row[0]), row[1:2], row[2:3], row[3:]) for row in normals.shared]

    # The size is checked as it grows, so that a huge table is refused before it is built.
    linear = np.empty((0, len(start))) if tables.linear is None else tables.linear[:, : len(start)]
    if tables.sparse is not None:
        _check_size(len(schema.keys) * n_classes)
        linear = tables.linear_rows()
    n_levels = 0 if tables.lookups is None else int(tables.lookups.encoder.sizes.sum())
    size = linear.size + n_classes * n_levels
    _check_size(size)
    lookups, pairs = _lookups(model)
    size += sum(pair.table.size for pair in pairs)
    ferns = _ferns(model, lookups)
    size += 2 * (len(ferns.cells) + len(ferns.entries.values)) if ferns else 0
    _check_size(size + 3 * n_classes * len(gaussians))

    missing_rule = model.format.missing_rule
    takes_missing = not model.refused & HAS_NAN
    return Recipe(
        columns=schema.keys,
        labels=model.classes.labels,
        log_prior=tables.log_prior,
        bounded=tables.bounded,
        markers=_with_huge_floats(sorted(missing_rule.markers, key=repr)),
        float32_markers=missing_rule.only_in_float32,
        markers_among_numbers=(
            sorted(filter(str.isascii, missing_rule.among_numbers)) if takes_missing else []
        ),
        numbers_as_strings={
            j: _numbers_of_spellings(model.format, j)
            for j in model.readers
            if schema.notation(j).others == COUNTED
        },
        takes_missing=takes_missing,
        takes_negatives=not model.refused & HAS_NEGATIVE,
        only_binary=bool(model.refused & HAS_NOT_BINARY),
        threshold=model.threshold,
        start=start,
        gaussians=gaussians,
        shared=shared,
        lookups=lookups,
        pairs=pairs,
        ferns=ferns,
        linear=linear,
    )


class Lines(NamedTuple):
    """A recipe's look-ups and pairs as the lines of one table of scores.

    A line is a row of that table, with a score for each class. A look-up's lines begin at its
    start, and those of a missing value and of an unseen one follow them. The pairs' lines come
    last.
    """

    lookups: Sequence[Lookup]  # with their levels sorted: numbers, then strings by their bytes
    starts: Sequence[int]
    bins: Array  # the joint bin of each line of the look-ups, or -1
    # Two indices in `lookups`, a stride and a line. Bins a and b have line + a * stride + b.
    pairs: Sequence[tuple[int, int, int, int]]
    table: Floats


def utf8(text: str) -> bytes:
    """Return the bytes of any string, even one with a lone surrogate."""
    return text.encode("utf-8", "surrogatepass")


def _sorted(lookup: Lookup, name: Scalar) -> Lookup:
    """Return a look-up with its levels in the order of a binary search. `name` is its column's."""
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
    """Return the look-ups and the pairs of a recipe as one table."""
    lookups = [_sorted(lookup, recipe.columns[lookup.column]) for lookup in recipe.lookups]
    starts = []
    bins: list[int] = []
    blocks = [np.empty((0, len(recipe.start)))]
    for lookup in lookups:
        starts.append(len(bins))
        blocks += [lookup.table_rows, lookup.missing, lookup.unseen]
        bins += [-1] * len(lookup.table_rows) if lookup.bins is None else lookup.bins.tolist()
        bins += [-1, -1]
    lookup_of = {lookup.column: i for i, lookup in enumerate(lookups)}
    pairs = []
    line = len(bins)
    for first, second, table in recipe.pairs:
        pairs.append((lookup_of[first], lookup_of[second], table.shape[1], line))
        blocks.append(table.reshape(-1, table.shape[2]))
        line += len(blocks[-1])
    return Lines(lookups, starts, np.array(bins, np.int64), pairs, np.vstack(blocks))
