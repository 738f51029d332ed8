"""A text column: multinomial over its tokens, with a vocabulary that grows."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .._input.advice import warn_about_unspaced
from .._input.cells import CellError, in_column, shown
from .._input.columns import check_message, presence_of
from .._kernels.count.update import Journal
from .._kernels.score.row import Tokens
from .._kernels.text.messages import (
    WORDS,
    WORDS_OF_FORMAT_1,
    WORDS_OF_FORMAT_2,
    MessageScorer,
    Vocabulary,
    encode,
    hash_spellings,
)
from .._math import multinomial
from .._settings.naive_bayes import TableSettings
from .._statistics.counts import Counts
from .._statistics.errors import TermError, check_whole, expect
from .._statistics.items import ItemsByType, restore_items
from .._support.display import LevelTable
from .._support.typing import ClassOrder, Key, Scalar, Tree
from ..core._kernels.count.batch import count_classes
from ..core._limits import check_size
from ..core._threads import slices
from ..core._types import Array, Floats
from .base import Section
from .batch import Batch, BatchColumn
from .lookup import Present, probability_table
from .table import ColumnTerm, TableContext, TablePlace

_MESSAGES_AT_A_TIME, _CELLS_IN_A_SECTION = 1024, 1 << 16
_LARGE = 256
"""From this many items on, it is quicker to estimate a message's own than all of them."""


class Text(ColumnTerm):
    """The term of a text column that is cut into words.

    `rule` says how a message is cut. Its rows are `unlisted`, which old models may not know.
    """

    kind = "text"
    saved_as = ("tokens",)
    scorecard_note = "a token's points count each time that it occurs"
    rules: ClassVar[tuple[int, ...]] = (WORDS, WORDS_OF_FORMAT_2, WORDS_OF_FORMAT_1)  # newest first
    n_types: ClassVar[int] = 1
    auto_smoothing = "m-estimate"
    repeats_by_chance = False
    alpha_share: ClassVar[float] = 1.0  # of lambda, in the pseudo-count
    counts: ItemsByType

    def __init__(self, counts: ItemsByType, rule: int) -> None:
        self.counts, self.rule = counts, rule

    @classmethod
    def count(cls, keys: Sequence[Key], batch: Batch) -> Sequence[Self]:
        columns = list(map(batch.column, keys))
        terms = []
        for column in columns:
            try:
                terms.append(cls._count_column(column, batch))
            except CellError as error:
                raise in_column(error, column.name) from None
            except TermError as error:
                raise error.named(column.name) from None
        return terms

    @classmethod
    def _count_column(cls, column: BatchColumn, batch: Batch) -> Self:
        targets, messages = batch.targets, column.messages()
        rule = column.known.rule if column.known else cls.rules[0]
        term = cls(ItemsByType.new(cls.n_types, targets.n_classes), rule)
        by_class, weights = targets.class_ids.argsort(kind="stable"), targets.row_weights()
        is_badly_cut, missing = False, []

        def skip(cell: Any) -> None:
            check_message(cell)
            missing.append(cell)

        for part in slices(len(messages), _MESSAGES_AT_A_TIME):
            rows = by_class[part]
            chosen = map(messages.__getitem__, rows.tolist())
            found, unspaced = encode(chosen, rule, term.counts.vocabularies, True, skip)
            term.counts.tally(found, targets.class_ids[rows], weights[rows])
            is_badly_cut |= unspaced
        if is_badly_cut:
            warn_about_unspaced(column.name)
        if column.known is None or column.known.unlisted:
            present = weights * (presence_of(messages).values == 0) if missing else targets.weights
            term.unlisted = Counts(count_classes(targets.class_ids, present, targets.n_classes))
        return term

    @property
    def is_empty(self) -> bool:
        return not (self.counts.live or (self.unlisted and self.unlisted.live))

    def value_keys(self, column: BatchColumn) -> Floats:
        if column.index < 0:
            return super().value_keys(column)
        messages = column.messages()
        texts = [
            x if isinstance(x, str) else repr(x.tolist() if hasattr(x, "tolist") else x)
            for x in messages
        ]
        return hash_spellings(texts) + presence_of(messages).values

    def learn_row(self, value: Any, class_id: int, journal: Journal) -> bool:
        try:
            vocabularies = tuple(of_type.keys_to_add_to() for of_type in self.counts)
            found, unspaced = encode([value], self.rule, vocabularies, True, check_message)
            if unspaced:
                return False
            for of_type, (_, numbers, amounts) in zip(self.counts, found, strict=True):
                if amounts is not None and (amounts % 1).any():  # Good-Turing would refuse them
                    return False
                of_type.add_message(numbers, amounts, class_id, journal)
        except (CellError, TermError):
            return False
        if self.unlisted:
            self.unlisted.add_one(0, class_id, journal)
        return True

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        rule = max(self.rule, other.rule)
        for term in (self, other) if self.rule != other.rule else ():
            if (item := term._cut_differently(self.rule, other.rule)) is not None:
                raise TermError(
                    f"was cut by another rule in each model, and they differ on {shown(item)}; one "
                    "comes from an older nbfast, so fit that again on its messages"
                )
        total = super().plus(other, sign, journal)
        knows_its_rows = self.unlisted and other.unlisted
        return total.changed(rule=rule, unlisted=total.unlisted if knows_its_rows else None)

    def _cut_differently(self, first: int, second: int) -> str | None:
        """An item of this column's on which two rules disagree. On ASCII none do."""
        for of_type in self.counts:
            for item in of_type.present()[0]:
                if not item.isascii() and self._cut(item, first) != self._cut(item, second):
                    return item
        return None

    def _cut(self, message: str, rule: int) -> list[list[str]]:
        own = tuple(Vocabulary() for _ in self.counts)
        encode([message], rule, own, True, check_message)
        return [list(items) for items in own]

    def pruned(self, min_count: float) -> Self:
        return self.changed(
            counts=ItemsByType(of_type.pruned(min_count) for of_type in self.counts)
        )

    def check_whole(self) -> None:
        for of_type in self.counts:
            check_whole(of_type.nonzero().values)

    def with_settings(self, settings: TableSettings, name: Scalar) -> Self:
        if settings.counts_missing(name) and not self.unlisted:
            raise TermError(
                "is text whose missing values were not counted, so missing='level' needs fit"
            )
        return super().with_settings(settings, name)

    def with_missing(self, missing_counts: Floats, class_order: ClassOrder) -> Sequence[ColumnTerm]:
        present = self.rows_present(class_order)
        return [
            self,
            Present(present, missing_counts, lambda column: presence_of(column.messages())),
        ]

    def _alpha(self, context: TableContext, totals: Floats) -> Any:
        return self.pseudo_count(context, totals, self.alpha_share)

    def _weights(self, weight: float, class_order: ClassOrder) -> tuple[Sequence[float], Floats]:
        """Each n-gram type's weight, and each class's offset, given the column's weight."""
        return [weight], np.zeros(len(class_order))

    def _estimate(
        self, table_rows: Sequence[Array | None], context: TableContext, weight: float
    ) -> Tokens:
        weights, offsets = self._weights(weight, context.class_order)
        vocabularies, tables = [], []
        for of_type, chosen, share in zip(self.counts, table_rows, weights, strict=True):
            keys, counts = of_type.present(context.class_order, chosen)
            totals = of_type.gather_totals(context.class_order)
            alpha = self._alpha(context, totals)
            vocabularies.append(keys)
            tables.append(multinomial.log_conditional(counts, totals, of_type.live, alpha, share))
        return Tokens(MessageScorer(self.rule, tuple(vocabularies), tuple(tables), offsets))

    def estimate(self, context: TableContext, weight: float) -> Tokens:
        return self._estimate([None] * self.n_types, context, weight)

    def estimate_for(self, value: Any, context: TableContext, weight: float) -> Tokens | None:
        if context.settings.conditional_alpha is None or self.counts.live < _LARGE:
            return None
        try:
            found, _ = encode([value], self.rule, self.counts.vocabularies, False, check_message)
        except CellError:
            return None
        table_rows = [np.fromiter(set(numbers.tolist()), np.intp) for _, numbers, _ in found]
        return self._estimate(table_rows, context, weight)

    def table(self, name: str, classes: Sequence[Scalar], context: TableContext) -> LevelTable:
        keys, entries = self.counts[0].present()
        check_size(len(keys), len(classes), f"{len(keys):,} tokens", "prune the model first")
        order = sorted(range(len(keys)), key=keys.__getitem__)
        tokens, counts = [keys[i] for i in order], entries.dense(len(classes))[order]
        return probability_table(
            name, classes, tokens, counts, self._alpha(context, self.counts[0].totals)
        )

    def sections(self, context: TableContext, weight: float) -> Iterator[Section]:
        """A few items at a time, since a dense table of them all may be very large."""
        n_classes = len(context.class_counts)
        for number, share in enumerate(self._weights(weight, context.class_order)[0]):
            of_type = self.counts[number]
            keys, counts = of_type.present()
            totals, items = of_type.totals, list(keys)
            alpha = self._alpha(context, totals)
            logs = counts._replace(values=counts.values.copy())
            logs, base = multinomial.log_conditional(logs, totals, of_type.live, alpha, 1.0)
            order = np.array(sorted(range(len(items)), key=items.__getitem__), np.intp)
            for part in slices(len(items), max(1, _CELLS_IN_A_SECTION // n_classes)):
                shown_counts = counts.take(order[part]).dense(n_classes)
                added = logs.take(order[part]).dense(n_classes)
                yield Section(
                    [self._item_text(number, items[i]) for i in order[part].tolist()],
                    shown_counts,
                    added + np.where(np.isinf(base) & (shown_counts > 0), 0, base),
                    share,
                )

    def _item_text(self, ngram_type: int, item: str) -> str:
        return item

    def information(self, context: TableContext) -> float:
        return multinomial.mutual_information(self.counts[0].nonzero())

    def _left_out(
        self, key: Key, held_out: Batch, context: TableContext
    ) -> list[tuple[Floats, Floats]]:
        """For each n-gram type, `multinomial.left_out`."""
        vocabularies = self.counts.vocabularies
        column = held_out.column(key)
        found, _ = encode(column.messages(), self.rule, vocabularies, False, check_message)
        return [
            multinomial.left_out(
                of_type.nonzero(),
                of_type.totals,
                self._alpha(context, of_type.totals),
                messages,
                held_out.taken,
            )
            for of_type, messages in zip(self.counts, found, strict=True)
        ]

    def leave_one_out(self, key: Key, held_out: Batch, context: TableContext) -> Floats:
        return self._left_out(key, held_out, context)[0][0]

    def dump(self) -> Tree:
        return {"type": self.saved_as[0], "rule": self.rule, **super().dump()}

    @classmethod
    def restore(cls, tree: Tree, place: TablePlace) -> Self:
        expect(
            type(tree["rule"]) is int and tree["rule"] in cls.rules, "a text's rule is not known"
        )
        expect(len(tree["families"]) == cls.n_types, "a text has other types of n-gram")
        return cls(
            ItemsByType(restore_items(x, place.n_classes) for x in tree["families"]), tree["rule"]
        )
