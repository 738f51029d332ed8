"""Counts ferns, computes their evidence, and chooses them.

Ferns are chosen in rounds. Each round fits the weights a little further, and then grows ferns on
some of the sampled rows, its choosers, where the posterior is still wrong. docs/model.md has the
method, and its bounds on time and memory. `Ferns` describes the arrays of tests and stand-ins.
"""

import math
from typing import NamedTuple

import numpy as np

from .._kernels.count.ferns import (
    CANDIDATES,
    Choosers,
    count_cells,
    fern_cells,
    grow_fern,
    leave_out,
)
from .._model.counting import order_by_class
from .._model.formulas import beats_chance, per_count
from .._model.multinomial import Entries
from .._support.typing import column_keys_of
from .._table.counted_rows import CountedRows
from .._table.joint_bins import BinFinder, IntervalBins, JointBins, can_join
from .._table.terms import Penalty, Schedule
from ..core._batch_counting import Targets
from ..core._kernels.common import MOST_FERN_TESTS, MOST_JOINT_BINS, STAND_INS
from ..core._threads import for_slices
from ..core._types import Array, Floats
from .weights import WeightFit, has_something_to_learn

NO_TEST = (0, 0, MOST_JOINT_BINS)
"""The test that every row passes. It fills up a fern that has fewer tests than the others."""
SEED = 0

# Bounds on time and memory.
MAX_ROWS = 32_000  # in the sample
LEAST_CHOOSERS = 2000  # in one round, unless that is more than half the sample
ROWS_FOR_A_CHOOSER = 4  # in a larger sample
MAX_EVIDENCE = 1 << 26  # sampled rows times weights times classes
MAX_COUNTED = 1 << 17  # rows that are counted, beside the sample, while ferns are chosen
MAX_BINS_HELD = 1 << 25  # those rows times columns

ROUNDS = 5
MOST_IN_A_ROUND = 20  # ferns
LEAST_DEPTH = 3  # every fern has room for this many tests
STEPS_IN_A_ROUND = 3  # of the optimiser
LAST_STEPS = 12  # of the optimiser, after the last round

_COLUMN_PENALTY = Penalty(0, 5)
_PENALTY_WITHOUT_SIGNAL = Penalty(0, 80)
"""The penalty on a column's weight if the first round's ferns do no better than chance."""
_LEAST_RIVAL = 0.01
"""A wrong class is a row's rival if its posterior is above this."""
_LEAST_SUM_OF_RIVALS = 0.02
"""A row only helps to choose a test if its rivals' posteriors sum to more than this."""
_LEAST_SHARE_MISSING = 0.01
"""A column needs no stand-ins if at least this share of its rows are in no bin."""


class FilledCells(NamedTuple):
    """The cells that have rows, and the counts of each by class."""

    cells: Array
    counts: Entries


class CellCounter:
    """Some rows, which it counts in the cells of any fern. `bins` is by column and row."""

    def __init__(self, bins: Array, targets: Targets) -> None:
        self.bins = bins
        self.targets = targets
        self._weights = targets.row_weights()
        by_class = order_by_class(targets)
        self._by_class = by_class[self._weights[by_class] > 0]

    def count(self, tests: Array) -> FilledCells:
        cells = fern_cells(self.bins, tests)
        filled, counts = count_cells(cells, self._by_class, self.targets.class_ids, self._weights)
        return FilledCells(filled, Entries(*counts))


def write_evidence(
    bins: Array,
    taken: Entries,
    class_counts: Array,
    tests: Array,
    filled: FilledCells,
    has_chosen: Array,
    out: Array,
) -> None:
    """Write one fern's evidence to `out`, by class and row, with each row left out of its counts.

    `taken` is what leaving each row out takes from the counts. The evidence would flatter the rows
    that chose the fern, so they get none, and that of the other rows is scaled up to make up for
    it.
    """
    factors = (~has_chosen * (len(has_chosen) / np.count_nonzero(~has_chosen))).astype(np.float32)
    leave_out(fern_cells(bins, tests), taken, factors, *filled, per_count(class_counts), out)


class Choice(NamedTuple):
    """Ferns as `Ferns` holds them, and the schedule by which their weights are to be finished."""

    bins: dict[int, JointBins]
    tests: Array
    stand_ins: Array
    has_chosen: Array
    schedule: Schedule


def choose_ferns(counted: CountedRows, penalty: Penalty) -> Choice | None:
    """Grow ferns on the counted rows, or return None if there is nothing to learn.

    The ferns' weights join those of the last known term, and each is fitted under `penalty`.
    """
    n_columns = len(column_keys_of(counted.batch.known))
    if not n_columns or not has_something_to_learn(counted):
        return None
    per_round = min(n_columns, MOST_IN_A_ROUND)
    most_rows = MAX_EVIDENCE // ((n_columns + ROUNDS * per_round) * counted.targets.n_classes)
    grower = Grower(counted, sample_by_turns(counted, min(max(most_rows, 16), MAX_ROWS)))
    schedule = Schedule(
        grower.rows,
        grower.importance,
        _COLUMN_PENALTY,
        start=min(0.3, 3 / (n_columns + 1)),
        steps=LAST_STEPS,
    )
    fit = WeightFit(counted, schedule, room=ROUNDS * per_round)
    if grower.bins:
        for round_number in range(ROUNDS):
            fit.run(STEPS_IN_A_ROUND)
            evidence = fit.spare[:per_round]
            has_chosen = grower.grow(fit.posterior(), evidence)
            if round_number == 0 and not _has_signal(evidence.sum(axis=0), grower, has_chosen):
                grower.tests, grower.has_chosen = [], []
                schedule = schedule._replace(column_penalty=_PENALTY_WITHOUT_SIGNAL)
                break
            fit.extend(per_round, penalty)
    schedule = schedule._replace(start=fit.weights)
    return Choice(*grower.ferns(), np.array(grower.has_chosen), schedule)


def sample_by_turns(counted: CountedRows, most: int) -> Array:
    """Return a sample of at most `most` rows, in ascending order.

    The classes take turns to give a row, so a rare class is kept whole. A row that stands for
    several copies can be drawn that many times.
    """
    rng = np.random.RandomState(SEED)
    class_ids = counted.targets.class_ids
    copies = np.minimum(counted.observations, 2**24)
    sizes = np.bincount(class_ids, copies)
    # If the smaller classes give all they have, the others share the rest of the sample equally.
    ascending = np.sort(sizes)
    turns = (most - ascending.cumsum() + ascending) / np.arange(len(sizes), 0, -1)
    quotas = np.minimum(sizes, max(1, int(turns.max()))).astype(np.intp)
    # Cut each class's copies into as many equal strata as its quota, and draw one from each.
    classes = np.repeat(np.arange(len(sizes)), quotas)
    stratum = np.arange(len(classes)) - (quotas.cumsum() - quotas)[classes]
    low, high = ((stratum + end) * sizes[classes] // quotas[classes] for end in (0, 1))
    drawn = (
        (sizes.cumsum() - sizes)[classes] + low + rng.random_sample(len(low)) * (high - low) // 1
    )
    # `drawn` numbers the copies class by class. Find the row that each belongs to.
    order = order_by_class(counted.targets)
    rows = order[copies[order].cumsum().searchsorted(drawn, "right")]
    return np.sort(rng.permutation(rows)[:most])


class Grower:
    """The sampled rows as joint bins, and the ferns that have grown on them.

    The ferns' evidence comes from the counts of a larger set of rows, which includes the sampled
    ones. `bins` has the joint bins of the columns that can be tested, by position. `tests` and
    `has_chosen` have an item for each fern.
    """

    def __init__(self, counted: CountedRows, rows: Array) -> None:
        self._rng = np.random.RandomState(SEED)
        known = counted.batch.known
        columns = [j for j in column_keys_of(known) if can_join(known[j])]
        most = min(MAX_COUNTED, MAX_BINS_HELD // max(len(columns), 1))
        counted_rows = np.union1d(counted.sample(max(most, 16))[0], rows)
        batch = counted.batch.take(counted_rows)
        if counted.weights is not None:
            batch.targets = batch.targets._replace(weights=counted.weights[counted_rows])

        # Bin the rows, and keep only the columns in which they are not all in the same bin.
        copies = batch.targets.weights if counted.weights_are_copies else None
        self.bins: dict[int, JointBins] = {
            j: known[j].fern_bins(batch.column(j), copies) for j in columns
        }
        if self.bins:
            bins = BinFinder(batch, self.bins).find_bytes()
            varies = bins.min(axis=1) < bins.max(axis=1)
            self.bins = {j: self.bins[j] for j, keep in zip(columns, varies, strict=True) if keep}
            sample = counted_rows.searchsorted(rows)
            sample = sample[_order_of(bins.take(sample, axis=1), batch.targets.class_ids[sample])]
            rows = counted_rows[sample]
            self._counter = CellCounter(bins[varies], batch.targets)
            self._sampled_bins = self._counter.bins.take(sample, axis=1)
            self._medians = np.array(
                [
                    _median_bin(column, _n_intervals(column_bins), batch.targets.weights)
                    for column, column_bins in zip(
                        self._counter.bins, self.bins.values(), strict=True
                    )
                ]
            )

        held_out = counted.held_out(rows)
        self.rows = rows
        self.targets = held_out.targets
        self._taken = held_out.taken
        self.importance = self.targets.row_weights() / self.targets.row_weights().mean()
        self._leaders = held_out.leaders

        # A fern has about as many cells as there are independent observations.
        n_observations = (
            counted.context.class_counts.sum() * counted.share_of_observations
            if counted.weights_are_copies
            else counted.observations.sum()
        )
        self._depth = min(max(round(math.log2(n_observations)), LEAST_DEPTH), MOST_FERN_TESTS)
        self.tests: list[Array] = []
        self.has_chosen: list[Array] = []

    def grow(self, posterior: Floats, evidence: Array) -> Array:
        """Grow one round of ferns, and return for each sampled row whether it was a chooser.

        `posterior` is by class and row. One fern is grown for each item of `evidence`, and its
        evidence is written there.
        """
        n_rows = len(self.rows)
        counted = self._counter.targets
        has_chosen = np.zeros(n_rows, bool)
        n_choosers = min(max(n_rows // ROWS_FOR_A_CHOOSER, LEAST_CHOOSERS), n_rows // 2)
        has_chosen[self._rng.permutation(n_rows)[:n_choosers]] = True
        # Repeated rows choose together, unless that leaves no choosers or no other rows.
        if 0 < np.count_nonzero(has_chosen[self._leaders]) < n_rows:
            has_chosen = has_chosen[self._leaders]
        bins = np.ascontiguousarray(self._sampled_bins[:, has_chosen].T)
        choosers = self._choosers(bins, has_chosen, posterior[:, has_chosen].T)
        candidates = self._candidates(bins, len(evidence))
        tests = np.tile(np.array(NO_TEST, np.int32), (len(evidence), self._depth, 1))
        class_counts = np.bincount(counted.class_ids, counted.weights, counted.n_classes)

        def task(part: slice) -> int:
            for i in range(part.start, part.stop):
                grow_fern(choosers, candidates[i], tests[i])
                write_evidence(
                    self._sampled_bins,
                    self._taken,
                    class_counts,
                    tests[i],
                    self._counter.count(tests[i]),
                    has_chosen,
                    evidence[i],
                )
            return 0

        for_slices(task, len(tests), 1, counted.threads)
        self.tests += list(tests)
        self.has_chosen += [has_chosen] * len(tests)
        return has_chosen

    def _choosers(self, bins: Array, has_chosen: Array, posterior: Floats) -> Choosers:
        """Return the choosers with their rivals, as the kernel that grows a fern takes them.

        `bins` is by chooser and column. `posterior` is by chooser and class, and is modified.
        """
        class_ids = self.targets.class_ids[has_chosen]
        posterior[np.arange(len(class_ids)), class_ids] = 0
        posterior[posterior <= _LEAST_RIVAL] = 0
        posterior[posterior.sum(axis=1) <= _LEAST_SUM_OF_RIVALS] = 0
        rivals = Entries.of(posterior * self.importance[has_chosen, None])
        # evidence[k, n + 1] is the evidence of n rows of class k, and evidence[k, 0] is 0.
        counts = np.maximum(np.arange(-1, np.bincount(class_ids).max() + 1), 0)
        sizes = np.bincount(self.targets.class_ids, minlength=self.targets.n_classes)
        evidence = np.log1p(per_count(sizes.astype(np.float64))[:, None] * counts).astype(
            np.float32
        )
        return Choosers(
            bins, class_ids, rivals._replace(values=rivals.values.astype(np.float32)), evidence
        )

    def _candidates(self, bins: Array, n_ferns: int) -> Array:
        """Return each fern's candidate tests, each of a random column and a random chooser's bin.

        A number's test is of the cut above that bin, and passes the side that lacks the median.
        So a missing number or a form, which passes neither side, gets the median's answer.
        """
        shape = n_ferns, self._depth * CANDIDATES
        columns = self._rng.randint(bins.shape[1], size=shape)
        # The more choosers there are, the more it says that a column was chosen in earlier rounds.
        if self.tests and len(bins) > LEAST_CHOOSERS:
            earlier = np.concatenate(self.tests)
            earlier = earlier[earlier[:, 2] != NO_TEST[2], 0]
            is_drawn_again = self._rng.random_sample(shape) > LEAST_CHOOSERS / len(bins)
            columns[is_drawn_again] = self._rng.choice(earlier, np.count_nonzero(is_drawn_again))
        drawn = bins[self._rng.randint(len(bins), size=shape), columns].astype(np.int32)
        n_intervals = np.array(list(map(_n_intervals, self.bins.values())))[columns]
        tops = np.array(
            [getattr(column_bins, "above_every_cut", 0) for column_bins in self.bins.values()]
        )
        drawn[drawn == n_intervals] = 0  # no cut lies above the last interval
        has_cut = (drawn > 0) & (drawn < n_intervals)
        # A test passes the bins below its cut, or those above it, or else the drawn bin alone.
        sides = [has_cut & (drawn < self._medians[columns]), has_cut]
        lows = np.select(sides, [1, drawn + 1], drawn)
        highs = np.select(sides, [drawn, tops[columns]], drawn)
        return np.stack([columns, lows, highs - lows], axis=-1).astype(np.int32)

    def ferns(self) -> tuple[dict[int, JointBins], Array, Array]:
        """Return the bins, tests and stand-ins, with only the columns and cuts that are tested."""
        tests = np.array(self.tests, np.int32).reshape(-1, self._depth, 3)
        columns, lows, spans = tests.transpose(2, 0, 1)  # views, which renumber `tests` in place
        is_test = spans != NO_TEST[2]
        tested = np.unique(columns[is_test])
        offered = list(self.bins.items())
        kept: dict[int, JointBins] = {}
        stand_ins = np.zeros((len(tested), STAND_INS), np.uint8)
        # A column's number can only fall, so it is never mistaken for a later column's.
        for new_column, column in enumerate(tested):
            j, bins = offered[column]
            of_column = is_test & (columns == column)
            typical = self._stand_ins(self._counter.bins[column])
            if isinstance(bins, IntervalBins):
                # Drop the cuts that no test uses, and renumber the bins that are left.
                below = of_column & (lows == 1)
                of_forms = of_column & (lows > bins.n_intervals)
                above = of_column & (lows > 1) & ~of_forms
                used = np.union1d(spans[below], lows[above] - 2)
                n_dropped = len(bins.cuts) - len(used)
                renumbered = used.searchsorted(typical - 1) + np.sign(typical)
                typical = np.where(typical > bins.n_intervals, typical - n_dropped, renumbered)
                lows[of_forms] -= n_dropped
                bins = bins._replace(cuts=tuple(bins.cuts[i] for i in used))
                spans[below] = used.searchsorted(spans[below])
                lows[above] = used.searchsorted(lows[above] - 2) + 2
                spans[above] = bins.above_every_cut - lows[above]
            stand_ins[new_column] = typical
            columns[of_column] = new_column
            kept[j] = bins
        return kept, tests, stand_ins

    def _stand_ins(self, bins: Array) -> Array:
        """Return bins that a column has in proportion to their shares, in a random order.

        They are all 0 if so many rows lack a bin that the ferns have learnt what that means.
        """
        rows = np.bincount(bins, self._counter.targets.weights)
        if rows[0] >= _LEAST_SHARE_MISSING * rows.sum():
            return np.zeros(STAND_INS, np.intp)
        cumulative = rows[1:].cumsum()
        marks = (self._rng.permutation(STAND_INS) + 0.5) / STAND_INS * cumulative[-1]
        return 1 + cumulative.searchsorted(marks)


def _n_intervals(bins: JointBins) -> int:
    """Return a column's number of intervals, which is 0 for a categorical column."""
    return bins.n_intervals if isinstance(bins, IntervalBins) else 0


def _median_bin(bins: Array, n_intervals: int, weights: Floats | None) -> int:
    """Return the median bin of the rows that have a number. The bins are numbered from 1."""
    cumulative = np.bincount(bins, weights, minlength=2)[1 : max(n_intervals, 1) + 1].cumsum()
    return 1 + int(cumulative.searchsorted(cumulative[-1] / 2))


def _order_of(bins: Array, class_ids: Array) -> Array:
    """Return the order that sorts rows by class, and then by their bins.

    In that order, no random choice depends on the order of the user's rows.
    """
    order = np.ascontiguousarray(bins.T).view(f"V{len(bins)}")[:, 0].argsort(kind="stable")
    return order[class_ids[order].argsort(kind="stable")]


def _has_signal(evidence: Floats, grower: Grower, has_chosen: Array) -> bool:
    """Return whether the ferns' summed evidence beats chance on the rows that were no choosers."""
    class_ids = grower.targets.class_ids
    importance = grower.importance
    shares = np.bincount(class_ids, importance, len(evidence)) / importance.sum()
    leads = importance * (evidence[class_ids, np.arange(len(class_ids))] - shares @ evidence)
    return beats_chance(leads[~has_chosen])
