"""What a fern counts and is worth, and the choice of ferns by that."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._kernels.count.ferns import (
    CANDIDATES,
    Choosers,
    count_cells,
    fern_cells,
    grow_fern,
    leave_out,
)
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

# What a fern counts and what that is worth, for ferns.py and fern_choice.py alike.

NO_TEST = (0, 0, MOST_JOINT_BINS)
"""Every row passes it. It fills up a fern that has fewer tests than the others."""


def count_ferns(bins: Array, tests: Array, targets: Targets) -> list[Entries]:
    """Each fern's counts, from joint bins by column and row."""
    counts: list[Any] = [None] * len(tests)
    rows = targets.class_ids, targets.row_weights(), targets.n_classes

    def task(part: slice) -> int:
        for i in range(part.start, part.stop):
            counts[i] = Entries(
                *count_cells(fern_cells(bins, tests[i]), 1 << tests.shape[1], *rows)
            )
        return 0

    for_slices(task, len(tests), 1, targets.threads)
    return counts


def write_evidence(
    bins: Array,
    taken: Entries,
    class_counts: Array,
    tests: Array,
    counts: Entries,
    has_chosen: Array,
    out: Array,
) -> None:
    """One fern's evidence by class and row, with each row left out of its counts.

    It would flatter the rows that chose the fern, so they get none, and the others make up for it.
    """
    factors = (~has_chosen * (len(has_chosen) / np.count_nonzero(~has_chosen))).astype(np.float32)
    leave_out(fern_cells(bins, tests), taken, factors, counts, per_count(class_counts), out)


# Chooses ferns in rounds: fit the weights, then grow ferns where the posterior is wrong.
#
# docs/model.md has the method, and its bounds on time and memory.

SEED = 0
MAX_ROWS, MAX_CHOOSERS = 8000, 2000
MAX_EVIDENCE = 1 << 26
"""The most sampled rows times weights times classes."""
MAX_COUNTED, MAX_BINS_HELD = 1 << 17, 1 << 25
"""The most rows that are counted while ferns are chosen, and the most of those times columns."""
ROUNDS, MOST_IN_A_ROUND, LEAST_TESTS = 5, 20, 3
STEPS_IN_A_ROUND, LAST_STEPS = 5, 20
_COLUMN_PENALTY, _PENALTY_WITHOUT_SIGNAL = Penalty(0, 5), Penalty(0, 80)
_LEAST_RIVAL, _LEAST_RIVALS = 0.01, 0.02
_LEAST_LACKING = 0.01


class Choice(NamedTuple):
    """Ferns as `Ferns` holds them, and the schedule by which their weights are to be finished."""

    bins: dict[int, JointBins]
    tests: Array
    stand_ins: Array
    has_chosen: Array
    schedule: Schedule


def choose_ferns(counted: CountedRows, penalty: Penalty) -> Choice | None:
    """The last of the known terms is the one that they will join, each under this penalty."""
    columns, n_classes = column_keys_of(counted.batch.known), counted.targets.n_classes
    if not columns or not has_something_to_learn(counted):
        return None
    rng, in_round = np.random.RandomState(SEED), min(len(columns), MOST_IN_A_ROUND)
    most = MAX_EVIDENCE // ((len(columns) + ROUNDS * in_round) * n_classes)
    grower = Grower(counted, sample_by_turns(counted, min(max(most, 16), MAX_ROWS)), rng)
    schedule = Schedule(
        grower.rows,
        grower.importance,
        _COLUMN_PENALTY,
        min(0.3, 3 / (len(columns) + 1)),
        LAST_STEPS,
    )
    fit = WeightFit(counted, schedule, room=ROUNDS * in_round)
    for number in range(ROUNDS if grower.bins else 0):
        fit.run(STEPS_IN_A_ROUND)
        evidence = fit.spare[:in_round]
        has_chosen = grower.grow(fit.posterior(), evidence)
        if number == 0 and not _has_signal(evidence.sum(axis=0), grower, has_chosen):
            grower.tests, grower.has_chosen = [], []
            schedule = schedule._replace(column_penalty=_PENALTY_WITHOUT_SIGNAL)
            break
        fit.extend(in_round, penalty)
    schedule = schedule._replace(start=fit.weights)
    return Choice(*grower.ferns(), np.array(grower.has_chosen), schedule)


def sample_by_turns(counted: CountedRows, most: int) -> Array:
    """At most so many rows, in order. The classes take turns to give one, so a rare one is whole.

    A row that stands for several copies can be drawn as often.
    """
    class_ids, copies = counted.targets.class_ids, np.minimum(counted.observations, 2**24)
    sizes, rng = np.bincount(class_ids, copies), np.random.RandomState(SEED)
    in_order = np.sort(sizes)
    turns = (most - in_order.cumsum() + in_order) / np.arange(len(sizes), 0, -1)
    quotas = np.minimum(sizes, max(1, int(turns.max()))).astype(np.intp)
    # One copy is drawn from each of so many equal stretches of a class's.
    classes = np.repeat(np.arange(len(sizes)), quotas)
    stretch = np.arange(len(classes)) - (quotas.cumsum() - quotas)[classes]
    low, high = ((stretch + end) * sizes[classes] // quotas[classes] for end in (0, 1))
    drawn = (
        (sizes.cumsum() - sizes)[classes] + low + rng.random_sample(len(low)) * (high - low) // 1
    )
    order = class_ids.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")
    rows = order[copies[order].cumsum().searchsorted(drawn, "right")]
    return np.sort(rng.permutation(rows)[:most])


class Grower:
    """The sampled rows as joint bins, and the ferns that have grown on them.

    Their evidence comes from the counts of more rows, among which are the sampled ones.
    """

    def __init__(self, counted: CountedRows, rows: Array, rng: np.random.RandomState) -> None:
        known, self._rng = counted.batch.known, rng
        columns = [j for j in column_keys_of(known) if can_join(known[j])]
        most = min(MAX_COUNTED, MAX_BINS_HELD // max(len(columns), 1))
        more = np.union1d(counted.sample(max(most, 16))[0], rows)
        batch = counted.batch.take(more)
        if counted.weights is not None:
            batch.targets = batch.targets._replace(weights=counted.weights[more])
        copies = batch.targets.weights if counted.weights_are_copies else None
        self.bins: dict[int, JointBins] = {
            j: known[j].fern_bins(batch.column(j), copies) for j in columns
        }
        if self.bins:
            bins = BinFinder(batch, self.bins).find_bytes()
            varies = bins.min(axis=1) < bins.max(axis=1)
            self.bins = {j: self.bins[j] for j, keep in zip(columns, varies, strict=True) if keep}
            places = more.searchsorted(rows)
            places = places[_order_of(bins.take(places, axis=1), batch.targets.class_ids[places])]
            rows, self._counted_bins = more[places], bins[varies]
            self._sampled_bins = self._counted_bins.take(places, axis=1)
            both = zip(self._counted_bins, map(_n_intervals, self.bins.values()), strict=True)
            self._medians = np.array([_median_bin(*x, batch.targets.weights) for x in both])
        held_out = counted.held_out(rows)
        self.rows, self.targets, self._taken = rows, held_out.targets, held_out.taken
        # For each row, the first with its X, if the two are left out together.
        self._leaders = np.arange(len(rows))
        if counted.repeats:
            groups = counted.repeats.groups[rows]
            _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
            self._leaders = np.where(groups < 0, self._leaders, firsts[places])
        self._counted_targets = batch.targets
        self.importance = self.targets.row_weights() / self.targets.row_weights().mean()
        n_rows = counted.context.class_counts.sum()
        n_rows = (
            n_rows * counted.share_of_observations
            if counted.weights_are_copies
            else counted.observations.sum()
        )
        self._depth = min(max(round(math.log2(n_rows)), LEAST_TESTS), MOST_FERN_TESTS)
        self.tests: list[Array] = []
        self.has_chosen: list[Array] = []

    def grow(self, posterior: Floats, evidence: Array) -> Array:
        """A round: a fern for each item of `evidence`, which is written. Returns who chose them."""
        n_rows, counted = len(self.importance), self._counted_targets
        has_chosen = np.zeros(n_rows, bool)
        has_chosen[self._rng.permutation(n_rows)[: min(n_rows // 2, MAX_CHOOSERS)]] = True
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
                (counts,) = count_ferns(self._counted_bins, tests[i : i + 1], counted)
                fern = tests[i], counts, has_chosen, evidence[i]
                write_evidence(self._sampled_bins, self._taken, class_counts, *fern)
            return 0

        for_slices(task, len(tests), 1, counted.threads)
        self.tests += list(tests)
        self.has_chosen += [has_chosen] * len(tests)
        return has_chosen

    def _choosers(self, bins: Array, has_chosen: Array, posterior: Floats) -> Choosers:
        """`posterior` is by chooser and class, and is modified."""
        targets: Targets = self.targets
        class_ids = targets.class_ids[has_chosen]
        posterior[np.arange(len(class_ids)), class_ids] = 0
        posterior[posterior <= _LEAST_RIVAL] = 0
        posterior[posterior.sum(axis=1) <= _LEAST_RIVALS] = 0
        rivals = Entries.of(posterior * self.importance[has_chosen, None])
        counts = np.maximum(np.arange(-1, np.bincount(class_ids).max() + 1), 0)
        sizes = np.bincount(targets.class_ids, minlength=targets.n_classes).astype(np.float64)
        evidence = np.log1p(per_count(sizes)[:, None] * counts).astype(np.float32)
        return Choosers(
            bins, class_ids, rivals._replace(values=rivals.values.astype("f4")), evidence
        )

    def _candidates(self, bins: Array, n_ferns: int) -> Array:
        """Tests by fern: each is of a random column, and a random chooser's bin in it.

        A number's test is of the cut above that bin, and passes the side that lacks the median.
        So a missing number or a form, which passes neither side, gets the median's answer.
        """
        shape = n_ferns, self._depth * CANDIDATES
        places = self._rng.randint(bins.shape[1], size=shape)
        drawn = bins[self._rng.randint(len(bins), size=shape), places].astype(np.int32)
        n_intervals = np.array(list(map(_n_intervals, self.bins.values())))[places]
        tops = np.array([getattr(own, "above_every_cut", 0) for own in self.bins.values()])
        drawn[drawn == n_intervals] = 0  # no cut lies above the last interval
        has_cut = (drawn > 0) & (drawn < n_intervals)
        sides = [has_cut & (drawn < self._medians[places]), has_cut]
        lows = np.select(sides, [1, drawn + 1], drawn)
        highs = np.select(sides, [drawn, tops[places]], drawn)
        return np.stack([places, lows, highs - lows], axis=-1).astype(np.int32)

    def ferns(self) -> tuple[dict[int, JointBins], Array, Array]:
        """Return the bins, tests and stand-ins, with only the columns and cuts that are tested."""
        tests = np.array(self.tests, np.int32).reshape(-1, self._depth, 3)
        places, lows, spans = tests.transpose(2, 0, 1)
        is_test, offered = spans != NO_TEST[2], list(self.bins.items())
        kept: dict[int, JointBins] = {}
        stand_ins = np.zeros((len(np.unique(places[is_test])), STAND_INS), np.uint8)
        for place, own_tests in [(x, is_test & (places == x)) for x in np.unique(places[is_test])]:
            j, bins = offered[place]
            usual = self._stand_ins(self._counted_bins[place])
            if isinstance(bins, IntervalBins):
                below, of_forms = own_tests & (lows == 1), own_tests & (lows > bins.n_intervals)
                above = own_tests & (lows > 1) & ~of_forms
                used = np.union1d(spans[below], lows[above] - 2)
                n_intervals, n_dropped = bins.n_intervals, len(bins.cuts) - len(used)
                renumbered = used.searchsorted(usual - 1) + np.sign(usual)
                usual = np.where(usual > n_intervals, usual - n_dropped, renumbered)
                lows[of_forms] -= n_dropped
                bins = bins._replace(cuts=tuple(bins.cuts[i] for i in used))
                spans[below] = used.searchsorted(spans[below])
                lows[above] = used.searchsorted(lows[above] - 2) + 2
                spans[above] = bins.above_every_cut - lows[above]
            stand_ins[len(kept)] = usual
            places[own_tests], kept[j] = len(kept), bins
        return kept, tests, stand_ins

    def _stand_ins(self, bins: Array) -> Array:
        """Return bins that a column has in proportion to their shares, in a random order.

        They are all 0 if so many rows lack a bin that the ferns have learnt what that means.
        """
        rows = np.bincount(bins, self._counted_targets.weights)
        if rows[0] >= _LEAST_LACKING * rows.sum():
            return np.zeros(STAND_INS, np.intp)
        cumulative = rows[1:].cumsum()
        marks = (self._rng.permutation(STAND_INS) + 0.5) / STAND_INS * cumulative[-1]
        return 1 + cumulative.searchsorted(marks)


def _n_intervals(bins: JointBins) -> int:
    return bins.n_intervals if isinstance(bins, IntervalBins) else 0


def _median_bin(bins: Array, n_intervals: int, weights: Floats | None) -> int:
    """Return the median bin of the rows that have a number. The bins are numbered from 1."""
    cumulative = np.bincount(bins, weights, minlength=2)[1 : max(n_intervals, 1) + 1].cumsum()
    return 1 + int(cumulative.searchsorted(cumulative[-1] / 2))


def _order_of(bins: Array, class_ids: Array) -> Array:
    """By class and then by bins, so that no draw depends on the order of the user's rows."""
    order = np.ascontiguousarray(bins.T).view(f"V{len(bins)}")[:, 0].argsort(kind="stable")
    return order[class_ids[order].argsort(kind="stable")]


def _has_signal(evidence: Floats, grower: Grower, has_chosen: Array) -> bool:
    """Whether the ferns' summed evidence tells the classes of other rows better than chance."""
    class_ids, importance = grower.targets.class_ids, grower.importance
    shares = np.bincount(class_ids, importance, len(evidence)) / importance.sum()
    leads = importance * (evidence[class_ids, np.arange(len(class_ids))] - shares @ evidence)
    return beats_chance(leads[~has_chosen])
