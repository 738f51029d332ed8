"""The bins that a column has in its pairs or its ferns. `fit` freezes them."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from .._input.cells import as_level
from .._input.coders import (
    EXACT_INTEGERS,
    Coder,
    by_code,
    by_cut,
    by_cut_and_form,
    by_value,
    coded_numbers,
    encoder_of,
)
from .._input.columns import Numbers
from .._input.schema import Schema
from .._input.spelling import SpellingRule
from .._input.times import NUMBER, bin_names
from .._kernels.model import Lookup
from .._model.counts import expect, floats
from .._support.display import bounds_of
from .._support.typing import JointKey, Key, Scalar, Tree
from ..core._kernels.common import MOST_JOINT_BINS
from ..core._levels import levels_of
from ..core._threads import slices
from ..core._types import Array, Floats
from .batch import Batch, BatchColumn
from .levels import Levels

# A binned column has at most this many intervals in a pair, cut at its quantiles.
QUANTILES = 8


class IntervalBins(NamedTuple):
    """The joint bins of a binned column: the intervals between `cuts`, and then some `forms`.

    The cuts differ from those of the column's single term.
    """

    cuts: tuple[float, ...]
    measure: str = NUMBER
    forms: tuple[str, ...] = ()

    @property
    def n_intervals(self) -> int:
        return len(self.cuts) + 1

    @property
    def size(self) -> int:
        return self.n_intervals + len(self.forms)

    @property
    def above_every_cut(self) -> int:
        """The bin, numbered from 1, at which a fern's test for numbers above a cut ends."""
        return self.n_intervals if self.forms else MOST_JOINT_BINS

    def names(self) -> Sequence[Scalar]:
        """Return the bins as a person should see them."""
        return [*bin_names(np.array(self.cuts), self.measure), *self.forms]

    def bounds(self) -> Sequence[tuple[Any, Any]]:
        """Return each bin's low and high end. A form has neither."""
        return [*bounds_of(self.cuts), *[(None, None)] * len(self.forms)]

    def plan(self, column: BatchColumn) -> tuple[Coder, Numbers | None]:
        """Return a coder from values to bins, and recoded values (None to use the column's)."""
        coder = by_cut_and_form(np.array(self.cuts), self.forms)
        return coder, coded_numbers(column.parsed, self.forms) if self.forms else None

    def align_lookup(self, lookup: Lookup) -> tuple[Lookup, Array]:
        """Split the lookup's intervals at these cuts. Return it, and each interval's joint bin."""
        coder = by_cut(np.union1d(lookup.coder.keys, self.cuts))
        coder.forms = lookup.coder.forms
        ends = np.append(coder.keys, np.inf)
        bins = np.searchsorted(self.cuts, ends)
        bin_of_form = {form: number for number, form in enumerate(self.forms, self.n_intervals)}
        for form, code in coder.forms.items():
            bins[ends.searchsorted(code)] = bin_of_form.get(form or "", -1)
        table = lookup.table[lookup.coder.keys.searchsorted(ends)]
        return Lookup(coder, table, None, lookup.can_be_unseen, lookup.missing), bins

    def dump(self) -> Tree:
        return {"cuts": np.array(self.cuts), "forms": list(self.forms)}


class LevelBins(NamedTuple):
    """The joint bins of a categorical column: its commonest `levels`, numbers before strings."""

    levels: tuple[Scalar, ...]
    rule: SpellingRule = SpellingRule()

    @property
    def size(self) -> int:
        return len(self.levels)

    def names(self) -> Sequence[Scalar]:
        return self.levels

    def bounds(self) -> Sequence[tuple[Any, Any]]:
        """Return a pair of None for each bin, since a level has no low or high end."""
        return [(None, None)] * self.size

    def bin_of(self, value: Scalar) -> int | None:
        """Return the bin of a value, in any spelling that the rule joins, or None."""
        return _index_of(self).find(value)

    def plan(self, column: BatchColumn) -> tuple[Coder, Numbers | None]:
        """Return a coder from values to bins, and recoded values (None to use the column's)."""
        if column.dtype is not None and all(map(_fits_a_double, self.levels)):
            return by_value(np.array(self.levels, np.float64)), None
        coded = column.known.read_levels(column)
        bins = [None if level is None else self.bin_of(level) for level in coded.levels]
        return by_code(self.size), Numbers(np.array([*bins, None], np.float32)[coded.codes])

    def align_lookup(self, lookup: Lookup) -> tuple[Lookup, Array]:
        """Return the lookup as it is, and the joint bin of each of its levels, or -1."""
        bins = np.full(lookup.coder.size, -1)
        for joint_bin, level in enumerate(self.levels):
            if lookup.reader is not None:
                number = lookup.reader.numbers.get(level)
                if number is None and self.rule.identity(level) != (level,):
                    number = lookup.reader.search(level)  # it may be spelt otherwise there
                if number is not None and number >= 0:
                    bins[number] = joint_bin
            elif _fits_a_double(level):
                bins[lookup.coder.keys == level] = joint_bin
        return lookup, bins

    def completed(self, lookup: Lookup) -> Lookup:
        """Return the lookup, extended by those of these levels that have no counts.

        Such a level adds to a score what an unseen value does.
        """
        found = set(self.align_lookup(lookup)[1].tolist())
        lacking = [
            level
            for joint_bin, level in enumerate(self.levels)
            if joint_bin not in found and (lookup.reader or _fits_a_double(level))
        ]
        if not lacking:
            return lookup
        table = np.pad(lookup.table, [(0, len(lacking)), (0, 0)])
        table[lookup.coder.size :] = 0 if lookup.unseen is None else lookup.unseen
        reader = lookup.reader and lookup.reader.extended(lacking)
        if reader:
            coder = by_code(len(table))
        else:
            keys = np.append(lookup.coder.keys, np.array(lacking, np.float64))
            coder = by_value(np.sort(keys))
            table = table[keys.argsort()]
        return Lookup(coder, table, reader, lookup.can_be_unseen, lookup.missing, lookup.unseen)

    def dump(self) -> Tree:
        return {"levels": list(self.levels)}


@functools.lru_cache(maxsize=1024)
def _index_of(bins: LevelBins) -> Levels:
    return Levels(bins.levels, rule=bins.rule)


JointBins: TypeAlias = IntervalBins | LevelBins


class Joinable(ABC):
    """The term of a column that can be in a pair, or be tested by a fern."""

    bins_type: ClassVar[type[JointBins]]

    @abstractmethod
    def pair_bins(self, column: BatchColumn, weights: Floats | None) -> JointBins:
        """Return the bins that the column is to have in pairs. `column` is a sample of its rows."""

    @abstractmethod
    def fern_bins(self, column: BatchColumn, weights: Floats | None) -> JointBins:
        """Return the bins that ferns may test. `column` is a sample of the column's rows."""

    def pruned_bins(self, bins: JointBins) -> list[bool]:
        """Return, for each pair bin, whether pruning removed its level from this column."""
        return [False] * bins.size


def can_join(term: object) -> bool:
    """Return whether a column can be in a joint term. One of markers alone may yet be binned."""
    return isinstance(term, Joinable) and not getattr(term, "is_undecided", False)


class BinFinder:
    """An encoder of some of a batch's columns into their joint bins, given by position."""

    def __init__(self, batch: Batch, bins: Mapping[int, JointBins]) -> None:
        columns = {j: batch.column(j) for j in bins}
        order = sorted(bins, key=lambda j: columns[j].index)
        # For each column, its index in what `find` returns.
        self.places = {j: index for index, j in enumerate(order)}
        self._given_order = [self.places[j] for j in bins]
        plans = [bins[j].plan(columns[j]) for j in order]
        values = None
        if any(recoded is not None for _, recoded in plans):
            values = [
                recoded or columns[j].numbers for j, (_, recoded) in zip(order, plans, strict=True)
            ]
        self.data, sources, _ = batch.dense([columns[j] for j in order], values)
        self._encoder = encoder_of(sources.tolist(), [coder for coder, _ in plans], 1)

    def find(self, rows: slice = slice(None)) -> Array:
        """Return the bins by row and column, with a negative number for a value that is in none."""
        return levels_of(self.data.rows(rows), self._encoder)

    def find_bytes(self, rows: slice | None = None) -> Array:
        """Return the bins as bytes, by column and row, with the columns in the order given.

        The bins are numbered from 1, and 0 is any other value.
        """
        rows = rows or slice(0, self.data.n_rows)
        out = np.empty((len(self.places), rows.stop - rows.start), np.uint8)
        for part in slices(rows.stop, max(256, self.data.step() // 8), rows.start):
            found = np.maximum(self.find(part) + 1, 0).astype(np.uint8)[:, self._given_order]
            out[:, part.start - rows.start : part.stop - rows.start] = found.T
        return out


def bins_of(terms: Mapping[JointKey, Sequence[JointBins]]) -> dict[int, JointBins]:
    """Return each column's bins, by position. They must be the same in all its joint terms."""
    found: dict[int, JointBins] = {}
    for key, term_bins in terms.items():
        for j, bins in zip(key.columns, term_bins, strict=True):
            expect(found.setdefault(j, bins) == bins, "a column has other bins in another pair")
    return found


def _fits_a_double(level: Scalar) -> bool:
    """Return whether a level is a number that a double holds exactly."""
    return not isinstance(level, str) and abs(level) < EXACT_INTEGERS


def restore_bins(tree: Tree, j: int, terms: Mapping[Key, Any], schema: Schema) -> JointBins:
    """Check and return the joint bins that were saved for column j."""
    bins: JointBins
    term = terms[j]
    wanted = IntervalBins if "cuts" in tree else LevelBins
    expect(getattr(term, "bins_type", None) is wanted, "joint bins do not suit their column")
    if "cuts" in tree:
        cuts = floats(tree, "cuts", (None,)).tolist()
        forms = tree["forms"]
        expect(forms == sorted(set(map(str, forms))), "a joint bin's forms are not valid")
        bins = IntervalBins(tuple(cuts), schema.notation(j).measure, tuple(forms))
    else:
        bins = LevelBins(tuple(tree["levels"]), term.counts.keys.rule)
        expect(None not in map(as_level, bins.levels), "a joint bin's level is missing")
    # The first field is the cuts, or the levels.
    in_order = sorted(set(bins[0]), key=lambda key: (isinstance(key, str), key)) == list(bins[0])
    expect(in_order and 0 < bins.size <= MOST_JOINT_BINS, "joint bins are unsorted or too many")
    return bins
