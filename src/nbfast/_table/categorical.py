"""A categorical column: a probability for each value that training saw."""

import contextlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from .._input.cells import NUMBERS, STRINGS, as_level, value_types_of, wrong_value_type
from .._input.coders import EXACT_INTEGERS, Coder, by_code, by_value
from .._input.columns import Coded, Numbers, as_coded, spelt_out
from .._input.missing import MissingRule
from .._input.spelling import MARKERS, SpellingRule, commonest, plain_spelling
from .._kernels.encode.factorize import all_strings
from .._kernels.model import CategoricalColumn, Journal, RowColumn
from .._model.counts import Counts, expect
from .._model.formulas import saving_of_split
from .._support.typing import ClassOrder, Key, Scalar, Tree
from ..core._kernels.common import MISSING, MOST_JOINT_BINS, MOST_PAIR_BINS, UNSEEN
from ..core._types import Array, Floats
from .batch import Batch, BatchColumn
from .binning import Span, distinct
from .joint_bins import Joinable, JointBins, LevelBins
from .levels import KeyedCounts, LevelReader, Levels, as_number_level, restore_keyed, usual_variants
from .lookup import LookupTerm, Plan, count_plans, is_short_range, whole_range, without_empty
from .settings import TableSettings
from .terms import TableLocation


class Categorical(LookupTerm, Joinable):
    """The term of a column whose values are its levels.

    `value_types` says whether the levels are strings, numbers or both. `spellings` are the other
    strings that training took for one of them, or for a missing value.
    """

    kind = "categorical"
    saved_as = ("levels",)
    can_be_unseen = True
    bins_type = LevelBins
    counts: KeyedCounts
    # Whether it counts one part of a fit, whose other parts may hold strings, or numbers.
    is_part_of_a_fit = False

    def __init__(
        self,
        counts: KeyedCounts,
        missing_rule: MissingRule,
        value_types: int | None = None,
        spellings: Iterable[str] = (),
    ) -> None:
        self.counts = counts
        self.missing_rule = missing_rule
        self.spellings = set(spellings)
        levels: Any = []
        if value_types is None:
            levels, value_types = _levels_and_types(counts)
        self._value_types = value_types
        self.is_undecided = counts.keys.rule.joins and bool(levels) and all(map(_is_marker, levels))

    @property
    def value_types(self) -> int:
        """The flags STRINGS and NUMBERS for the types of the levels, or 0 if there are none."""
        return self._value_types if self.counts.live else 0

    @property
    def has_one_value(self) -> bool:
        return self.counts.live == 1 and not (self.unlisted and self.unlisted.live)

    @property
    def has_variant_spellings(self) -> bool:
        """Whether training saw a level spelt in more than one way."""
        return bool(self.spellings or self.counts.keys.rule.apart)

    @classmethod
    def count(cls, keys: Sequence[Key], batch: Batch) -> Sequence[Self]:
        columns = list(map(batch.column, keys))
        spans = batch.spans([column for column in columns if column.dtype is not None])
        plans = [_plan(column, spans.get(column), batch) for column in columns]
        terms = count_plans(columns, plans, batch)
        if batch.is_part_of_a_fit:
            return [term.changed(is_part_of_a_fit=True) for term in terms]
        return terms

    def read_levels(self, column: BatchColumn) -> Coded:
        """Return the column of a later batch, with its levels converted to this term's type."""
        coded = as_coded(column.cells)
        keys = self.counts.keys
        wanted = self.value_types
        if wanted not in (STRINGS, NUMBERS) or not value_types_of(coded.levels) & ~wanted:
            return coded
        if wanted == NUMBERS and not column.is_part_of_a_fit:
            levels = [
                as_number_level(level, self.missing_rule) if isinstance(level, str) else level
                for level in coded.levels
            ]
            return coded._replace(levels=levels)
        if wanted == STRINGS and (column.is_part_of_a_fit or keys.numerals.are_among(keys.values)):
            return coded._replace(levels=spelt_out(coded.levels, keys.values, keys.numerals))
        return coded

    def _has(self, level: Scalar) -> bool:
        """Return whether a level has counts. It may be a key without, since keys outlive them."""
        table_row = self.counts.keys.find(level)
        return (
            table_row is not None
            and table_row < self.counts.size
            and self.counts.array[table_row].any()
        )

    def for_rows(self, settings: TableSettings, weight: float) -> RowColumn:
        return CategoricalColumn(self, self.counts.keys.numbers())

    def _takes(self, value: Any) -> bool:
        """Return whether a value is of a type that the levels have, and is a level as it stands."""
        if type(value) is str:
            return bool(self.value_types & STRINGS)
        is_number = type(value) in (int, float, bool) and abs(value) < EXACT_INTEGERS
        return is_number and bool(self.value_types & NUMBERS)

    def learn_level(self, value: Any, sign: int, journal: Journal) -> int | None:
        """Return the table row in which the row model is to count a value that is no level yet.

        The result is MISSING for a blank, and None if the value needs the checks of a batch.
        """
        keys = self.counts.keys
        # A new number among booleans may show that the column holds numbers.
        if (
            not self._takes(value)
            or self.is_undecided
            or (keys.rule.joins and type(value) is not str)
        ):
            return None
        level: Any = as_level(value)
        if (plain := plain_spelling(level)) in self.missing_rule.spellings:
            is_blank = keys.find_exactly(level) is None and (keys.rule.joins or not plain)
            return MISSING if is_blank else None
        number = keys.add(level) if sign > 0 else keys.find(level)
        if sign > 0 and number is not None and type(level) is str and keys[number] != level:
            journal.defer(self.spellings.add, level)
        keys.numbers()  # which then has the new key
        return number

    def search_level(self, value: Any, tested: Sequence[Scalar]) -> tuple[int, Any] | None:
        """Return the table row and the level that a value stands for, as a compiled model finds it.

        The table row may be UNSEEN or MISSING. The level may be one of those that ferns have
        `tested`, even if it has no counts. The result is None if the value needs a compiled model.
        """
        if not self._takes(value) or self.value_types == STRINGS | NUMBERS:
            return None
        keys = self.counts.keys
        # The reader needs only the levels that the value may stand for.
        alike = [keys.find_exactly(value), *keys.spelt_like(value)]
        if type(value) is str and value.strip().isdigit():
            alike += keys.numerals.find(value, keys.values, len(keys))
        counted = {keys[i]: i for i in alike if i is not None and self._has(keys[i])}
        levels = [*counted, *(level for level in tested if level not in counted)]
        reader = LevelReader(levels, self.value_types, self.missing_rule)
        found = reader.numbers.get(value, reader.search(value))
        if found is None:
            return None
        if found in (UNSEEN, MISSING):
            return found, None
        return counted.get(levels[found], UNSEEN), levels[found]

    def _as_strings(self, strings: Levels) -> Self:
        """Return a copy with its numbers spelt out, since other parts of the fit have strings."""
        levels, table_rows = self.counts.present()
        keys = Levels(
            spelt_out(levels, strings.values, strings.numerals), rule=self.counts.keys.rule
        )
        counts = KeyedCounts(keys, self.counts.array[table_rows])
        return self.changed(counts=counts, _value_types=STRINGS)

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        if other.is_part_of_a_fit and self.value_types == NUMBERS and other.value_types & STRINGS:
            return self._as_strings(other.counts.keys).plus(other, sign, journal)
        if other.is_part_of_a_fit and self.value_types == STRINGS and other.value_types == NUMBERS:
            other = other._as_strings(self.counts.keys)
        if self.value_types in (STRINGS, NUMBERS) and other.value_types & ~self.value_types:
            levels = other.counts.present()[0]
            raise wrong_value_type(
                next(level for level in levels if value_types_of([level]) != self.value_types)
            )
        ours, theirs = self.counts.keys.rule, other.counts.keys.rule
        term = self
        if ours != theirs:  # as in a merge of models that were fitted apart
            term = self.copy(tuple(range(self.counts.width)))
            term.counts.keys.rule = SpellingRule(
                ours.joins and theirs.joins, ours.apart | theirs.apart
            )
        result = LookupTerm.plus(term, other, sign, journal)
        if sign > 0:
            # These are the other term's levels that the sum has under another spelling.
            levels = other.counts.keys.values if ours.joins else []
            respelt = [
                level
                for level in levels
                if type(level) is str and result.counts.keys.find_exactly(level) is None
            ]
            journal.defer(result.spellings.update, other.spellings, respelt)
            is_undecided = other.is_undecided and (self.is_undecided or not self.counts.live)
            changes = {
                "_value_types": self.value_types | other.value_types,
                "is_undecided": is_undecided,
                "is_part_of_a_fit": other.is_part_of_a_fit,
            }
            journal.defer(vars(result).update, changes)
        return result

    def copy(self, class_order: ClassOrder) -> Self:
        return super().copy(class_order).changed(spellings=set(self.spellings))

    def emptied(self) -> Self:
        return super().emptied().changed(spellings=set(), is_undecided=False)

    def with_settings(self, settings: TableSettings, name: Scalar) -> Self:
        is_undecided = self.is_undecided and settings.kind_of(name) is None
        term = super().with_settings(settings, name)
        return term.changed(
            missing_rule=settings.missing_rule, is_undecided=is_undecided, is_part_of_a_fit=False
        )

    def pruned(self, min_count: float) -> Self:
        """Return a copy without the rare levels, whose rows still count as present."""
        counts = self.counts
        is_rare = counts.array.sum(axis=1) < min_count
        gone = counts.array[is_rare].sum(axis=0, keepdims=True)
        kept = np.flatnonzero(~is_rare)
        left = KeyedCounts(counts.keys.select(kept), counts.array[kept], None, counts.peak)
        # Should such a level come back in its usual spelling, an export must know this one too.
        rare = counts.keys.select(np.flatnonzero(is_rare)).values if counts.keys.rule.joins else []
        unusual = [
            level
            for level in rare
            if type(level) is str and level not in usual_variants(plain_spelling(level))
        ]
        term = type(self)(left, self.missing_rule, None, [*self.spellings, *unusual])
        return term.changed(
            unlisted=self.unlisted.added(gone, 1) if self.unlisted else Counts(gone)
        )

    def pruned_bins(self, bins: JointBins) -> list[bool]:
        return [not self._has(level) for level in bins.names()]

    def pair_bins(self, column: BatchColumn, weights: Floats | None) -> LevelBins:
        return LevelBins(self.counts.commonest(MOST_PAIR_BINS), self.counts.keys.rule)

    def fern_bins(self, column: BatchColumn, weights: Floats | None) -> LevelBins:
        return LevelBins(self.counts.commonest(MOST_JOINT_BINS), self.counts.keys.rule)

    def _table_rows(self) -> tuple[Coder, Array, LevelReader | None]:
        """Return the coder, the table row of each of its levels, and the reader.

        Numbers need no reader.
        """
        counts = self.counts
        keys = counts.keys
        if keys.array is not None and counts.live == len(keys) > 0:
            return by_value(keys.array), counts.live_rows(), None
        if packed := counts.packed_keys():
            reader = LevelReader(packed, STRINGS, self.missing_rule, self.spellings)
            return by_code(len(packed)), counts.live_rows(), reader
        levels, table_rows = counts.present()
        # Scan the levels only if they may not all be strings.
        value_types = STRINGS if self.value_types == STRINGS else value_types_of(levels)
        if value_types == NUMBERS:
            with contextlib.suppress(OverflowError):
                values = np.array(levels, np.float64)
                if abs(values).max() < EXACT_INTEGERS:
                    order = values.argsort()
                    return by_value(values[order]), table_rows[order], None
        reader = LevelReader(levels, value_types, self.missing_rule, self.spellings)
        return by_code(len(levels)), table_rows, reader

    def tabulate(self, class_order: ClassOrder) -> tuple[Coder, Floats, LevelReader | None]:
        coder, table_rows, reader = self._table_rows()
        return coder, self.counts.gather(class_order, table_rows), reader

    def named_counts(self) -> tuple[Sequence[Scalar], Floats]:
        return self.counts.in_sorted_order()

    def dump(self) -> Tree:
        """Return what the model file holds, without the spellings of forgotten or pruned levels."""
        rule = self.counts.keys.rule
        missing = self.missing_rule.spellings
        kept = [
            text for text in self.spellings if self._has(text) or plain_spelling(text) in missing
        ]
        spelling = {"joins": rule.joins, "apart": sorted(rule.apart), "spellings": sorted(kept)}
        return {"type": "levels", **super().dump(), **spelling}

    @classmethod
    def restore(cls, tree: Tree, location: TableLocation) -> Self:
        counts = restore_keyed(tree, location.n_classes)
        strings = tree["apart"] + tree["spellings"]
        expect(type(tree["joins"]) is bool, "joins is not a boolean")
        expect(type(strings) is list and all_strings(strings), "a spelling is not a string")
        counts.keys.rule = SpellingRule(tree["joins"], frozenset(tree["apart"]))
        return cls(counts, location.settings.missing_rule, None, tree["spellings"])


def _levels_and_types(counts: KeyedCounts) -> tuple[Any, int]:
    """Return the levels, still packed if they are, and the flags of their types.

    Levels that are an array of numbers are left out.
    """
    if packed := counts.packed_keys():
        return packed, STRINGS
    if counts.keys.array is not None:
        return [], NUMBERS
    levels = counts.present()[0]
    return levels, value_types_of(levels)


def _is_marker(level: Scalar) -> bool:
    return isinstance(level, str) and plain_spelling(level) in MARKERS


def _plan(column: BatchColumn, span: Span | None, batch: Batch) -> Plan:
    """Return how to count a categorical column. `span` is None unless it came as plain numbers."""
    known: Categorical | None = column.known
    if known is not None:
        rule = known.counts.keys.rule
    else:
        is_declared = column.dtype is None and getattr(column.cells, "declared", False)
        rule = SpellingRule(joins=not (is_declared or batch.settings.kind_of(column.name)))
    has_strings = known is not None and known.value_types == STRINGS
    if span is None or has_strings or max(-span.low, span.high) >= EXACT_INTEGERS:
        coded = as_coded(column.cells) if known is None else known.read_levels(column)
        of_levels = partial(_of_levels, coded.levels, rule, known, batch)
        return Plan(by_code(len(coded.levels)), of_levels, Numbers(coded.codes))
    if is_short_range(span, batch) or _fills_its_range(column, span, batch):
        coder, values = whole_range(span)
    else:
        values = distinct(column.floats(), batch.targets.weights)[0].copy()
        coder = by_value(values)

    def finish(counts: Floats) -> Categorical:
        found, kept = without_empty(values, counts)
        keys = Levels(found.astype(bool).tolist()) if column.dtype == bool else Levels(array=found)
        keys.rule = rule
        return Categorical(KeyedCounts(keys, kept), batch.missing_rule, NUMBERS)

    return Plan(coder, finish)


def _fills_its_range(column: BatchColumn, span: Span, batch: Batch) -> bool:
    """Return whether the first rows alone hold a third of the integers that a column spans."""
    size = span.whole_numbers()
    if size is None or size > batch.table.n_rows:
        return False
    # fmax gives a missing value the offset 0.
    offsets = np.fmax(column.floats(slice(size)) - span.low, 0).astype(np.intp)
    return 3 * len(np.bincount(offsets).nonzero()[0]) > size


def _of_levels(
    levels: list[Any],
    rule: SpellingRule,
    known: Categorical | None,
    batch: Batch,
    counts: Floats,
) -> Categorical:
    """Return the term of a batch's counts, with the spellings of each new level joined.

    A level that the model has already is taken as it is.
    """
    missing_rule = batch.missing_rule
    missing = missing_rule.spellings if rule.joins else {""}
    known_keys = known.counts.keys if known else None
    # Only the levels that are new to the model get a plain spelling.
    plain = {
        level: plain_spelling(level)
        for level in levels
        if level is not None and (known_keys is None or known_keys.find_exactly(level) is None)
    }
    plain_spellings = set(plain.values())
    are_distinct = len(set(levels) - {None}) == len(levels)
    if are_distinct and len(plain_spellings) == len(plain) and plain_spellings.isdisjoint(missing):
        return Categorical(KeyedCounts(Levels(levels, rule=rule), counts), missing_rule)

    # Group the counts of the spellings that may be one level.
    groups: dict[Hashable, dict[Scalar, Floats]] = {}
    spellings = []
    for level, by_class in zip(levels, counts, strict=True):
        if level is None or not by_class.any():
            continue
        if plain.get(level) in missing:
            spellings.append(level)
        else:
            group = groups.setdefault(rule.identity(level) if level in plain else (level,), {})
            group[level] = group.get(level, 0) + by_class
    if known is None:
        rule = rule._replace(apart=_telling_spellings(groups, batch.share_at_hand))

    # A group becomes one level under its commonest spelling, unless the rule keeps it apart.
    summed = {}
    for identity, group in groups.items():
        if identity in rule.apart:
            summed.update(group)
        else:
            name = commonest({level: by_class.sum() for level, by_class in group.items()})
            summed[name] = np.sum(list(group.values()), axis=0)
            spellings += [level for level in group if level not in summed]
    array = np.array(list(summed.values())).reshape(-1, counts.shape[1])
    strings = [spelling for spelling in spellings if isinstance(spelling, str)]
    return Categorical(KeyedCounts(Levels(summed, rule=rule), array), missing_rule, None, strings)


def _telling_spellings(
    groups: Mapping[Any, Mapping[Scalar, Floats]], share: float
) -> frozenset[str]:
    """Return the plain spellings whose variants tell the classes apart, by the MDL criterion.

    Among many a few would by chance, so the column's variants must also pay for themselves
    together. Only the `share` of the counts that are rows at hand is evidence.
    """
    savings = {
        plain: saving_of_split(share * np.array(list(group.values())))
        for plain, group in groups.items()
        if len(group) > 1
    }
    if sum(savings.values()) <= 0:
        return frozenset()
    return frozenset(plain for plain, saving in savings.items() if saving > 0)
