"""A model's ferns. Each counts the rows by their answers to a few yes-or-no tests."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.model import FERN_PRIOR_ROWS, Journal, RowFerns, RowJoint
from .._model.counts import TermError, expect, floats, narrowest, wholes
from .._model.multinomial import Entries
from .._model.state import State
from .._model.terms import FernTable
from .._support.typing import ClassOrder, JointKey, Key, Scalar, Tree
from .._table.batch import Batch
from .._table.counted_rows import CountedRows
from .._table.joint_bins import BinFinder, JointBins, LevelBins, restore_bins
from .._table.settings import TableSettings
from .._table.terms import (
    HasInnerWeights,
    JointTerm,
    Penalty,
    TableContext,
    TableLocation,
    offsets_in,
)
from ..core._kernels.common import (
    MOST_FERN_TESTS,
    MOST_FERNS,
    MOST_JOINT_BINS,
    MOST_JOINT_COLUMNS,
    STAND_INS,
)
from ..core._kernels.estimate.parameters import log_gains, m_estimate
from ..core._threads import for_slices, slices
from ..core._types import Array, Floats
from .fern_choice import NO_TEST, CellCounter, FilledCells, choose_ferns, write_evidence
from .fern_counts import CellCounts, restore_cells

NAME = "(ferns)"
"""The name of the ferns' term."""
# A batch is counted in slices of at most this many rows, and this many rows times columns.
_ROWS_IN_A_SLICE = 1 << 18
_BINS_IN_A_SLICE = 1 << 24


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

    `bins` are the joint bins of its key's columns. `tests` has three numbers for each test of each
    fern: an index into those columns, the lowest bin that passes (low), and how many more bins pass
    (span). There, bins are numbered from 1, and 0 is any other value. A row's answers to a fern's
    tests name a cell, and `counts` has a row for each cell that has had any rows.

    `stand_ins` has a row of bins for each column, over which a value in bin 0 is averaged; or a row
    of zeros, if training had enough such values for the ferns to know them.

    Until the weights are fitted, `has_chosen` says which of the schedule's rows chose each fern.
    """

    kind = saved_as = "ferns"
    scorecard_note = "the ferns are left out, so the points do not add up to the log-odds"
    penalty = Penalty(1, 1)  # on a weight that multiplies nothing
    inner_penalty = Penalty(0, 80)
    n_dense_rows = n_scorecard_lines = 0
    counts: CellCounts
    has_chosen: Array | None = None

    def __init__(
        self, bins: Sequence[JointBins], tests: Array, stand_ins: Array, n_classes: int
    ) -> None:
        self.bins = tuple(bins)
        self.tests = tests
        self.stand_ins = stand_ins
        self.counts = CellCounts.of(np.empty(0), Entries.zeros(0), n_classes)
        self.weights = np.zeros(len(tests))
        self.offsets = np.zeros(n_classes)

    @property
    def depth(self) -> int:
        return self.tests.shape[1]

    def inner_penalties(self, settings: TableSettings) -> list[Penalty]:
        return [self.inner_penalty] * len(self.tests)

    @classmethod
    def is_asked_for(cls, settings: TableSettings) -> bool:
        return settings.ferns is not None

    @classmethod
    def choose(cls, rows: CountedRows) -> Mapping[JointKey, Self]:
        n_classes = rows.targets.n_classes
        # While the ferns grow, a term without any holds the offsets that are fitted with them.
        only_offsets: dict[Key, Self] = {
            JointKey((), NAME): cls((), np.empty((0, 1, 3), np.int32), np.empty(0), n_classes)
        }
        found = choose_ferns(rows.against({**rows.batch.known, **only_offsets}), cls.inner_penalty)
        if found is None:
            return {}
        ferns = cls(list(found.bins.values()), found.tests, found.stand_ins, n_classes)
        key = JointKey(tuple(found.bins), NAME)
        return {key: ferns.changed(has_chosen=found.has_chosen, schedule=found.schedule)}

    @classmethod
    def count(cls, keys: Sequence[Any], batch: Batch) -> Sequence[Self]:
        (key,) = keys
        known: Self = batch.known[key]
        if not len(known.tests):
            return [known]
        counts = None
        finder = BinFinder(batch, dict(zip(key.columns, known.bins, strict=True)))
        step = min(_ROWS_IN_A_SLICE, _BINS_IN_A_SLICE // len(key.columns))
        for part in slices(batch.table.n_rows, step):
            found = known._count(CellCounter(finder.find_bytes(part), batch.targets.take(part)))
            journal = Journal()
            counts = counts.plus(found, 1, journal) if counts else found
            journal.commit()
        return [known.changed(counts=counts)]

    def _count(self, counter: CellCounter) -> CellCounts:
        """Return the counts of some rows in all the ferns."""
        by_fern: list[Any] = [None] * len(self.tests)

        def count_one(ferns: slice) -> int:
            cells, counts = counter.count(self.tests[ferns.start])
            by_fern[ferns.start] = cells.astype(np.int32) + (ferns.start << self.depth), counts
            return 0

        for_slices(count_one, len(self.tests), 1, counter.targets.threads)
        cells, counts = zip(*by_fern, strict=True)
        return CellCounts.of(
            np.concatenate(cells), Entries.joined(counts), counter.targets.n_classes
        )

    def for_rows(self, key: JointKey, state: State) -> RowJoint:
        return RowFerns(self, key.columns, state.schema.size)

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        class_order = tuple(range(max(len(self.offsets), len(other.offsets))))
        ours, theirs = (
            (term.tests, term.stand_ins, term.weights, offsets_in(term.offsets, class_order))
            for term in (self, other)
        )
        if self.bins != other.bins or not all(map(np.array_equal, ours, theirs)):
            raise TermError("differ in the two models; start both from the same model's empty()")
        return super().plus(other, sign, journal)

    def named_in_error(self, key: Any, schema: Any, error: TermError) -> str:
        return "the ferns"

    def rows_present(self, class_order: ClassOrder) -> Floats:
        # Every fern counts every row.
        return super().rows_present(class_order) / max(len(self.tests), 1)

    def copy(self, class_order: ClassOrder) -> Self:
        return super().copy(class_order).changed(offsets=offsets_in(self.offsets, class_order))

    def estimate(self, context: TableContext, weight: float) -> FernTable:
        cells, counts = self.counts.filled(context.class_order)
        alphas = m_estimate(context.class_counts, FERN_PRIOR_ROWS)
        evidence = log_gains(counts.values, counts.classes, alphas, 1.0)
        evidence *= np.repeat(self.weights[cells >> self.depth], np.diff(counts.starts))
        offsets = offsets_in(self.offsets, context.class_order)
        return FernTable(
            self.bins, self.tests, cells, counts._replace(values=evidence), offsets, self.stand_ins
        )

    def leave_one_out_by_weight(
        self, key: Any, held_out: Batch, context: TableContext, out: Array
    ) -> Array:
        if len(self.tests):
            has_chosen: Any = self.has_chosen
            bins = BinFinder(held_out, dict(zip(key.columns, self.bins, strict=True))).find_bytes()
            cells, counts = self.counts.filled(context.class_order)
            ends = cells.searchsorted(np.arange(len(self.tests) + 1) << self.depth)

            def write_one(ferns: slice) -> int:
                i = ferns.start
                own = np.arange(ends[i], ends[i + 1])
                filled = FilledCells(cells[own] - (i << self.depth), counts.take(own))
                fern = self.tests[i], filled, has_chosen[i], out[i]
                write_evidence(bins, held_out.taken, context.class_counts, *fern)
                return 0

            for_slices(write_one, len(self.tests), 1, held_out.targets.threads)
        return np.ones(held_out.table.n_rows, bool)

    def with_inner_weights(self, weights: Floats, offsets: Floats) -> Self:
        """Return a term with these weights and offsets, and without the ferns of weight 0."""
        kept = np.flatnonzero(weights)
        cells, entries = self.counts.filled()
        chosen = np.flatnonzero(weights[cells >> self.depth])
        old_ferns, cells = np.divmod(cells[chosen], 1 << self.depth)
        cells += kept.searchsorted(old_ferns) << self.depth
        counts = CellCounts.of(cells, entries.take(chosen), len(offsets))
        ferns = type(self)(self.bins, self.tests[kept], self.stand_ins, len(offsets))
        return ferns.changed(counts=counts, weights=weights[kept], offsets=offsets)

    def described(self, names: Sequence[Scalar]) -> list[Fern]:
        """Return the ferns as `NaiveBayes.ferns_` shows them, given the names of their columns."""
        return [
            Fern(
                tuple(
                    self._describe_test(names, *test) for test in tests if tuple(test) != NO_TEST
                ),
                weight,
            )
            for tests, weight in zip(self.tests.tolist(), self.weights.tolist(), strict=True)
        ]

    def _describe_test(self, names: Sequence[Scalar], column: int, low: int, span: int) -> Test:
        """Return one test in terms of its column's name and values."""
        bins = self.bins[column]
        name = names[column]
        # Bin 0 holds the missing values, and any others that have no bin.
        if isinstance(bins, LevelBins):
            if low == 0:
                return Test(name, "not in", bins.levels)
            return Test(name, "==", bins.levels[low - 1])
        if low == 0:
            return Test(name, "is", None)
        if low == 1:
            return Test(name, "<=", bins.cuts[span])
        if low <= bins.n_intervals:
            return Test(name, ">", bins.cuts[low - 2])
        return Test(name, "==", bins.forms[low - 1 - bins.n_intervals])

    def dump(self) -> Tree:
        return {
            **super().dump(),
            "cells": [bins.dump() for bins in self.bins],
            "depth": self.depth,
            "tests": narrowest(self.tests.reshape(-1, 3)),
            "stand_ins": self.stand_ins,
            "weights": self.weights,
            "offsets": self.offsets,
        }

    @classmethod
    def restore(cls, tree: Tree, location: TableLocation) -> Self:
        columns = tree["columns"]
        depth = tree["depth"]
        weights = floats(tree, "weights", (None,))
        offsets = floats(tree, "offsets", (location.n_classes,))
        is_alone = all(isinstance(key, int) for key in location.terms)
        expect(is_alone and tree["name"] == NAME, "its ferns stand twice, or under another name")
        expect(len(set(columns)) == len(columns), "its ferns have a column twice")
        expect(type(depth) is int and 0 < depth <= MOST_FERN_TESTS, "a fern has too many tests")
        expect(len(weights) <= MOST_FERNS, "it has too many ferns")
        sizes = abs(np.append(weights, offsets))
        expect((weights >= 0).all() and sizes.max() <= 1e100, "a fern's weight is not valid")
        bins = [
            restore_bins(saved, j, location.terms, location.schema)
            for j, saved in zip(columns, tree["cells"], strict=True)
        ]
        tests = wholes(tree, "tests", (len(weights) * depth, 3), MOST_JOINT_COLUMNS)
        expect((tests[:, 0] < len(bins)).all(), "a test's column is not known")
        stand_ins = wholes(tree, "stand_ins", (len(bins), STAND_INS), MOST_JOINT_BINS).astype(
            np.uint8
        )
        expect(
            (stand_ins.max(axis=1) <= [column_bins.size for column_bins in bins]).all(),
            "a stand-in is no bin",
        )
        ferns = cls(
            bins, tests.astype(np.int32).reshape(-1, depth, 3), stand_ins, location.n_classes
        )
        for column, low, span in set(map(tuple, tests.tolist())) - {NO_TEST}:
            expect(_is_test_of(bins[column], low, span), "a test is not valid")
        counts = restore_cells(tree, len(weights) << depth, location.n_classes)
        return ferns.changed(counts=counts, weights=weights, offsets=offsets)


def _is_test_of(bins: JointBins, low: int, span: int) -> bool:
    """Return whether a test passes one level or form, any other value, or one side of a cut."""
    if low > bins.size:
        return False
    if isinstance(bins, LevelBins) or not 0 < low <= bins.n_intervals:
        return span == 0
    return span < len(bins.cuts) if low == 1 else low + span == bins.above_every_cut
