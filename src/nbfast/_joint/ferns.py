"""A model's ferns. Each counts the rows by their answers to a few yes-or-no tests."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.count.update import Journal
from .._model.counts import TermError, expect, floats, narrowest, wholes
from .._model.formulas import per_count
from .._model.multinomial import Entries, SparseCounts, restore_sparse
from .._model.terms import FernTable
from .._support.typing import ClassOrder, JointKey, Key, Scalar, Tree
from .._table.batch import Batch
from .._table.counted_rows import CountedRows
from .._table.joint_bins import BinFinder, JointBins, LevelBins, restore_bins
from .._table.settings import TableSettings
from .._table.terms import HasInnerWeights, JointTerm, Penalty, TableContext, TablePlace, offsets_in
from ..core._kernels.common import (
    MOST_FERN_TESTS,
    MOST_FERNS,
    MOST_JOINT_BINS,
    MOST_JOINT_COLUMNS,
    STAND_INS,
)
from ..core._threads import slices
from ..core._types import Array, Floats
from .fern_choice import NO_TEST, choose_ferns, count_ferns, write_evidence

NAME = "(ferns)"
_BINS_IN_A_SLICE, _ROWS_IN_A_SLICE = 1 << 24, 1 << 18


class Test(NamedTuple):
    """One test of a fern, in the user's words."""

    column: Scalar
    operator: str
    value: Any


class Fern(NamedTuple):
    """One of `NaiveBayes.ferns_`."""

    tests: tuple[Test, ...]
    weight: float


class Ferns(HasInnerWeights, JointTerm):
    """The term of all the ferns, with an offset for each class.

    `bins` are the joint bins of its key's columns. `tests` has a row for each fern's each test:
    a place among those columns, the lowest bin that passes, and how many more do. There bins are
    numbered from 1, and 0 is any other value. `counts` has a row for each fern's each cell.

    `stand_ins` has a row of bins for each column, over which a value in bin 0 is averaged; or a row
    of zeros, if training had enough such values for the ferns to know them.
    Until the weights are fitted, `has_chosen` says which of the schedule's rows chose each fern.
    """

    kind = saved_as = "ferns"
    scorecard_note = "the ferns are left out, so the points do not add up to the log-odds"
    penalty = Penalty(1, 1)  # on a weight that multiplies nothing
    inner_penalty = Penalty(0, 80)
    n_dense_rows = n_scorecard_lines = 0
    counts: SparseCounts
    has_chosen: Array | None = None

    def __init__(
        self, bins: Sequence[JointBins], tests: Array, stand_ins: Array, n_classes: int
    ) -> None:
        self.bins, self.tests, self.stand_ins = tuple(bins), tests, stand_ins
        self.counts = SparseCounts(n_classes).holding(Entries.zeros(len(tests) * self.n_cells))
        self.weights, self.offsets = np.zeros(len(tests)), np.zeros(n_classes)

    @property
    def n_cells(self) -> int:
        """Of one fern."""
        return 1 << self.tests.shape[1]

    @property
    def n_inner_weights(self) -> int:
        return len(self.tests)

    @classmethod
    def is_asked_for(cls, settings: TableSettings) -> bool:
        return settings.ferns is not None

    @classmethod
    def choose(cls, rows: CountedRows) -> Mapping[JointKey, Self]:
        n_classes = rows.targets.n_classes
        only_offsets: dict[Key, Self] = {
            JointKey((), NAME): cls((), np.empty((0, 1, 3), np.int32), np.empty(0), n_classes)
        }
        found = choose_ferns(rows.against({**rows.batch.known, **only_offsets}), cls.inner_penalty)
        if found is None:
            return {}
        ferns = cls(list(found.bins.values()), found.tests, found.stand_ins, n_classes)
        ferns.has_chosen, ferns.schedule = found.has_chosen, found.schedule
        return {JointKey(tuple(found.bins), NAME): ferns}

    @classmethod
    def count(cls, keys: Sequence[Any], batch: Batch) -> Sequence[Self]:
        (key,) = keys
        known: Self = batch.known[key]
        counts, n_rows = known.counts.emptied(), batch.table.n_rows
        if not len(known.tests):
            return [known]
        finder = BinFinder(batch, dict(zip(key.columns, known.bins, strict=True)))
        for part in slices(n_rows, min(_ROWS_IN_A_SLICE, _BINS_IN_A_SLICE // len(key.columns))):
            found = count_ferns(finder.find_bytes(part), known.tests, batch.targets.take(part))
            table_rows, change = Entries.joined(found).live()
            journal = Journal()
            counts.add(change, batch.targets.n_classes, 1, table_rows, counts.size, journal)
            journal.commit()
        return [known.changed(counts=counts)]

    def learn_row(self, values: tuple[Any, ...], class_id: int, journal: Journal) -> bool:
        found = (
            x if x is None else own.bin_of(x) for own, x in zip(self.bins, values, strict=True)
        )
        bins = np.array([0 if bin is None else bin + 1 for bin in found], np.uint8)
        places, lows, spans = self.tests.transpose(2, 0, 1)
        passes = (bins[places] - lows).astype(np.uint8) <= spans
        cells = passes @ (1 << np.arange(self.tests.shape[1]))[::-1]
        table_rows = np.arange(len(cells)) * self.n_cells + cells
        self.counts.add_row(table_rows, np.ones(len(cells)), class_id, self.counts.size, journal)
        return True

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        class_order = tuple(range(max(len(self.offsets), len(other.offsets))))
        own, theirs = (
            (x.tests, x.stand_ins, x.weights, offsets_in(x.offsets, class_order))
            for x in (self, other)
        )
        if self.bins != other.bins or not all(map(np.array_equal, own, theirs)):
            raise TermError("differ in the two models; start both from the same model's empty()")
        return super().plus(other, sign, journal)

    def named_in_error(self, key: Any, schema: Any, error: TermError) -> str:
        return "the ferns"

    def rows_present(self, class_order: ClassOrder) -> Floats:
        return super().rows_present(class_order) / max(len(self.tests), 1)

    def copy(self, class_order: ClassOrder) -> Self:
        return super().copy(class_order).changed(offsets=offsets_in(self.offsets, class_order))

    def estimate(self, context: TableContext, weight: float) -> FernTable:
        counts = self.counts.nonzero(context.class_order)
        evidence = np.log1p(counts.values * per_count(context.class_counts)[counts.classes])
        evidence *= np.repeat(self.weights, np.diff(counts.starts[:: self.n_cells]))
        offsets = offsets_in(self.offsets, context.class_order)
        return FernTable(
            self.bins, self.tests, counts._replace(values=evidence), offsets, self.stand_ins
        )

    def leave_one_out_by_weight(
        self, key: Any, held_out: Batch, context: TableContext, out: Array
    ) -> Array:
        if len(self.tests):
            assert self.has_chosen is not None
            bins = BinFinder(held_out, dict(zip(key.columns, self.bins, strict=True))).find_bytes()
            counts = self.counts.nonzero(context.class_order).split(self.n_cells)
            for fern in zip(self.tests, counts, self.has_chosen, out, strict=True):
                write_evidence(bins, held_out.taken, context.class_counts, *fern)
        return np.ones(held_out.table.n_rows, bool)

    def with_inner_weights(self, weights: Floats, offsets: Floats) -> Self:
        """Ferns of weight 0 are dropped."""
        kept, by_fern = np.flatnonzero(weights), self.counts.nonzero().split(self.n_cells)
        counts = SparseCounts(len(offsets)).holding(Entries.joined([by_fern[i] for i in kept]))
        ferns = type(self)(self.bins, self.tests[kept], self.stand_ins, len(offsets))
        return ferns.changed(counts=counts, weights=weights[kept], offsets=offsets)

    def described(self, names: Sequence[Scalar]) -> list[Fern]:
        """`names` are those of its key's columns."""
        return [
            Fern(tuple(self._described(names, *x) for x in tests if tuple(x) != NO_TEST), weight)
            for tests, weight in zip(self.tests.tolist(), self.weights.tolist(), strict=True)
        ]

    def _described(self, names: Sequence[Scalar], place: int, low: int, span: int) -> Test:
        bins, name = self.bins[place], names[place]
        if isinstance(bins, LevelBins):
            levels = bins.levels
            return Test(name, "==", levels[low - 1]) if low else Test(name, "not in", levels)
        if low > bins.n_intervals:
            return Test(name, "==", bins.forms[low - 1 - bins.n_intervals])
        if low > 1:
            return Test(name, ">", bins.cuts[low - 2])
        return Test(name, "<=", bins.cuts[span]) if low else Test(name, "is", None)

    def dump(self) -> Tree:
        return {
            **super().dump(),
            "cells": [bins.dump() for bins in self.bins],
            "depth": self.tests.shape[1],
            "tests": narrowest(self.tests.reshape(-1, 3)),
            "stand_ins": self.stand_ins,
            "weights": self.weights,
            "offsets": self.offsets,
        }

    @classmethod
    def restore(cls, tree: Tree, place: TablePlace) -> Self:
        columns, depth = tree["columns"], tree["depth"]
        weights, offsets = (
            floats(tree, "weights", (None,)),
            floats(tree, "offsets", (place.n_classes,)),
        )
        is_alone = all(isinstance(key, int) for key in place.terms)
        expect(is_alone and tree["name"] == NAME, "its ferns stand twice, or under another name")
        expect(len(set(columns)) == len(columns), "its ferns have a column twice")
        expect(type(depth) is int and 0 < depth <= MOST_FERN_TESTS, "a fern has too many tests")
        expect(len(weights) <= MOST_FERNS, "it has too many ferns")
        sizes = abs(np.append(weights, offsets))
        expect((weights >= 0).all() and sizes.max() <= 1e100, "a fern's weight is not valid")
        bins = [
            restore_bins(own, j, place.terms, place.schema)
            for j, own in zip(columns, tree["cells"], strict=True)
        ]
        tests = wholes(tree, "tests", (len(weights) * depth, 3), MOST_JOINT_COLUMNS)
        expect((tests[:, 0] < len(bins)).all(), "a test's column is not known")
        stand_ins = wholes(tree, "stand_ins", (len(bins), STAND_INS), MOST_JOINT_BINS).astype(
            np.uint8
        )
        expect((stand_ins.max(axis=1) <= [own.size for own in bins]).all(), "a stand-in is no bin")
        ferns = cls(bins, tests.astype(np.int32).reshape(-1, depth, 3), stand_ins, place.n_classes)
        for at, low, span in set(map(tuple, tests.tolist())) - {NO_TEST}:
            expect(_is_test_of(bins[at], low, span), "a test is not valid")
        counts = restore_sparse(tree, ferns.counts.size, place.n_classes)
        return ferns.changed(counts=counts, weights=weights, offsets=offsets)


def _is_test_of(bins: JointBins, low: int, span: int) -> bool:
    """Return whether a test passes one level or form, any other value, or one side of a cut."""
    if low > bins.size:
        return False
    if isinstance(bins, LevelBins) or not 0 < low <= bins.n_intervals:
        return span == 0
    return span < len(bins.cuts) if low == 1 else low + span == bins.above_every_cut
