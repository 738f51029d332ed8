"""A text column: multinomial over its tokens, with a vocabulary that grows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._input.cells import CellError
from .._input.columns import check_message, presence_of
from .._kernels.count import count_classes, count_tokens
from .._kernels.row import Tokens
from .._kernels.score import new_table
from .._kernels.text import Vocabulary
from .._kernels.update import Journal
from .._math.information import mutual_information
from .._math.smoothing import log_laplace
from .._settings import TableSettings
from .._statistics.counting import Targets
from .._statistics.counts import Counts, is_gone, restore_counts
from .._statistics.keyed import KeyedCounts, restore_keyed
from .._statistics.refusals import Refusal, expect
from .._support.display import LevelTable
from .._support.limits import check_size
from .._support.typing import Array, Floats, Lanes, Scalar, Tree
from .base import ColumnTerm, Context
from .batch import Batch, BatchColumn
from .lookup import probability_table
from .present import Present


class Text(ColumnTerm):
    """The keys of `counts` are a Vocabulary.

    Tokens say nothing of rows, so under missing="level" `rows` counts those that had a message.
    """

    kind = "text"
    saved_as = ("tokens",)
    takes_messages = True
    counts: KeyedCounts

    def __init__(self, counts: KeyedCounts, rows: Counts | None = None) -> None:
        self.counts, self.rows = counts, rows

    @property
    def is_empty(self) -> bool:
        return not (self.counts.live or (self.rows and self.rows.live))

    @classmethod
    def count(cls, columns: Sequence[BatchColumn], batch: Batch) -> Sequence[Self]:
        terms, targets = [], batch.targets
        for column in columns:
            vocabulary, messages, rows = Vocabulary(), column.messages(), None
            try:
                starts, tokens = vocabulary.encode(messages, True, 0, check_message)
            except CellError as error:
                raise error.named(column.name) from None
            check_size(len(vocabulary), targets.n_classes, f"{len(vocabulary):,} tokens")
            counts = np.zeros((len(vocabulary), targets.n_classes))
            count_tokens(starts, tokens, targets.lanes, targets.weights, counts)
            if batch.settings.counts_gaps(column.name):
                weights = targets.row_weights() * (presence_of(messages).values == 0)
                rows = Counts(count_classes(targets.lanes, weights, targets.n_classes))
            terms.append(cls(KeyedCounts(vocabulary, counts), rows))
        return terms

    def learn_cell(self, value: Any, lane: int, journal: Journal) -> bool:
        own = Vocabulary()
        tokens = own.encode_one(value, True, 0)
        if tokens is None:
            return False
        change = np.zeros((len(own), lane + 1))
        change[:, lane] = np.bincount(np.frombuffer(tokens, np.int32))
        keys = self.counts.keys
        self.counts.add(change, 1, journal, keys.adopt(own, len(own)), len(keys))
        if self.rows:
            self.rows.add_one(0, lane, journal)
        return True

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        if self.rows:
            self.rows.plus(other.rows, sign, journal)
        return super().plus(other, sign, journal)

    def copy(self, lanes: Lanes) -> Self:
        return super().copy(lanes).changed(rows=self.rows and self.rows.copy(lanes))

    def emptied(self) -> Self:
        return super().emptied().changed(rows=self.rows and self.rows.emptied())

    def resettled(self, settings: TableSettings, name: Scalar) -> Self:
        if not settings.counts_gaps(name):
            return self.changed(rows=None)
        if not self.rows:
            raise Refusal("is text whose gaps were not counted, so missing='level' needs fit")
        return self

    def rows_present(self, lanes: Lanes) -> Floats:
        return self.rows.gather_totals(lanes) if self.rows else np.zeros(len(lanes))

    def with_gaps(self, gaps: Floats, lanes: Lanes) -> Sequence[ColumnTerm]:
        present = self.rows_present(lanes)
        return [self, Present(present, gaps, lambda column: presence_of(column.messages()))]

    def _estimate(self, lines: Array, context: Context, weight: float) -> Tokens:
        table = new_table(len(lines), len(context.lanes))
        self.counts.log_conditional(lines, context.lanes, context.alpha, weight, table)
        return Tokens(self.counts.keys.select(lines), table, len(context.lanes))

    def estimate(self, context: Context, weight: float) -> Tokens:
        return self._estimate(self.counts.live_lines(), context, weight)

    def estimate_for(self, value: Any, context: Context, weight: float) -> Tokens | None:
        tokens = self.counts.keys.encode_one(value, False, self.counts.size)
        if tokens is None or not self.counts.is_separable(context.alpha):
            return None
        lines = np.array(list(set(memoryview(tokens).cast("i"))), np.intp)
        return self._estimate(self.counts.existing(lines), context, weight)

    def table(self, name: str, classes: Sequence[Scalar], context: Context) -> LevelTable:
        return probability_table(name, classes, *self.counts.in_sorted_order(), context.alpha)

    def information(self, context: Context) -> float:
        return mutual_information(self.counts.array)

    def evidence(self, column: BatchColumn, own: Targets, context: Context) -> Floats:
        assert context.alpha is not None
        counts, n_rows, taken = self.counts, len(own.lanes), own.by_class()
        starts, tokens = counts.keys.encode(column.messages(), False, counts.size, check_message)
        lengths = np.diff(starts)
        pairs, times = np.unique(
            np.repeat(np.arange(n_rows, dtype=np.intp), lengths) * counts.size + tokens,
            return_counts=True,
        )
        rows, tokens = np.divmod(pairs, counts.size)
        lines = counts.array[tokens]
        left = lines - times[:, None] * taken[rows]
        kept = ~is_gone(left, lines)
        levels = np.maximum(counts.live - np.bincount(rows[~kept], minlength=n_rows), 1)
        totals = counts.totals - lengths[:, None] * taken
        logs = log_laplace(left, totals[rows], levels[rows, None], context.alpha)
        evidence = np.zeros(taken.shape)
        np.add.at(evidence, rows[kept], (times[:, None] * logs)[kept])
        return evidence

    def dump(self) -> Tree:
        return {"type": "tokens", **super().dump(), "rows": self.rows and self.rows.dump()}

    @classmethod
    def restore(cls, tree: Tree, n_classes: int, settings: TableSettings, name: Scalar) -> Self:
        expect(bool(tree["rows"]) == settings.counts_gaps(name), "a text's rows are amiss")
        return cls._from_tree(tree, n_classes)

    @classmethod
    def _from_tree(cls, tree: Tree, n_classes: int) -> Self:
        counts, vocabulary = restore_keyed(tree, n_classes), Vocabulary()
        tokens = counts.keys.values
        vocabulary.encode([tokens], True, 0, lambda _: expect(False, "a token is not a string"))
        counts.keys = vocabulary
        return cls(counts, restore_counts(tree["rows"], 1, n_classes) if tree["rows"] else None)

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers: the compiled vocabulary does not pickle."""
        return Text._from_tree, (self.dump(), self.counts.width)
