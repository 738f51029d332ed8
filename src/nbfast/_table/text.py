"""A text column, which is a multinomial over its words or its n-grams.

A message is one cell of the column, and an item is one word or one n-gram.

The kernel `encode` cuts messages into items. If its fourth argument, `grow`, is true, it adds new
items to the vocabularies. Otherwise it leaves them out.
"""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .._input.cells import CellError, in_column, shown, warn_about_unspaced
from .._input.columns import check_message, presence_of
from .._kernels.model import Journal, RowColumn, TextColumn, Tokens
from .._kernels.text.messages import (
    NGRAMS,
    NGRAMS_OF_FORMAT_2,
    WORDS,
    WORDS_OF_FORMAT_1,
    WORDS_OF_FORMAT_2,
    MessageScorer,
    Vocabulary,
    encode,
    hash_spellings,
)
from .._model import multinomial
from .._model.counts import (
    Counts,
    TermError,
    check_whole,
    expect,
    floats,
)
from .._model.terms import Section
from .._support.display import LevelTable
from .._support.typing import ClassOrder, Key, Scalar, Tree
from ..core._kernels.count.batch import count_classes
from ..core._limits import check_size
from ..core._threads import slices
from ..core._types import Array, Floats
from .batch import Batch, BatchColumn
from .item_counts import ItemsByType, restore_items
from .lookup import Present, probability_table
from .settings import TableSettings
from .terms import ColumnTerm, HasInnerWeights, TableContext, TableLocation, offsets_in

_MESSAGES_AT_A_TIME = 1024  # so many are cut and counted in one step
_CELLS_IN_A_SECTION = 1 << 16  # items times classes, in one part of a scorecard
# The weights of tokens, neighbouring tokens and runs of characters, until they are fitted.
_DEFAULT_WEIGHTS = (1.2, 1.2, 0.5)


class Text(ColumnTerm):
    """The term of a text column that is cut into words.

    `rule` is the number of the tokenising rule that cuts a message into items. A model from an old
    file keeps the rule that it was trained with.

    `unlisted` counts, by class, the rows that had a message, which the counts of items cannot tell.
    It may be None in a model from an old file.
    """

    kind = "text"
    saved_as = ("tokens",)
    scorecard_note = "a token's points count each time that it occurs"
    rules: ClassVar[tuple[int, ...]] = (WORDS, WORDS_OF_FORMAT_2, WORDS_OF_FORMAT_1)  # newest first
    n_types: ClassVar[int] = 1
    auto_smoothing = "m-estimate"
    repeats_by_chance = False
    alpha_share: ClassVar[float] = 1.0  # multiplies the model's `alpha` in this column's smoothing
    counts: ItemsByType

    def __init__(self, counts: ItemsByType, rule: int) -> None:
        self.counts = counts
        self.rule = rule

    @classmethod
    def count(cls, keys: Sequence[Key], batch: Batch) -> Sequence[Self]:
        terms = []
        for column in map(batch.column, keys):
            try:
                terms.append(cls._count_column(column, batch))
            except CellError as error:
                raise in_column(error, column.name) from None
            except TermError as error:
                raise error.named(column.name) from None
        return terms

    @classmethod
    def _count_column(cls, column: BatchColumn, batch: Batch) -> Self:
        """Return the term of one column's messages in a batch."""
        targets = batch.targets
        messages = column.messages()
        # `column.known` is the term that the model already has for this column, if any.
        rule = column.known.rule if column.known else cls.rules[0]
        term = cls(ItemsByType.new(cls.n_types, targets.n_classes), rule)
        by_class = targets.class_ids.argsort(kind="stable")  # the order that `tally` needs
        weights = targets.row_weights()
        is_badly_cut = False
        missing_cells = []

        def skip(cell: Any) -> None:
            check_message(cell)
            missing_cells.append(cell)

        for part in slices(len(messages), _MESSAGES_AT_A_TIME):
            rows = by_class[part]
            chosen = map(messages.__getitem__, rows.tolist())
            found, unspaced = encode(chosen, rule, term.counts.vocabularies, True, skip)
            term.counts.tally(found, targets.class_ids[rows], weights[rows])
            is_badly_cut |= unspaced
        if is_badly_cut:
            warn_about_unspaced(column.name)
        if column.known is None or column.known.unlisted:
            # These are the rows' weights, with 0 for a row whose message is missing.
            present = (
                weights * (presence_of(messages).values == 0) if missing_cells else targets.weights
            )
            term.unlisted = Counts(count_classes(targets.class_ids, present, targets.n_classes))
        return term

    @property
    def is_empty(self) -> bool:
        return not (self.counts.live or (self.unlisted and self.unlisted.live))

    def value_keys(self, column: BatchColumn) -> Floats:
        if column.index < 0:  # the batch lacks this column
            return super().value_keys(column)
        messages = column.messages()
        texts = [
            cell
            if isinstance(cell, str)
            else repr(cell.tolist() if hasattr(cell, "tolist") else cell)
            for cell in messages
        ]
        # The second summand is NaN for a missing message, and otherwise 0.
        return hash_spellings(texts) + presence_of(messages).values

    def for_rows(self, settings: TableSettings, weight: float) -> RowColumn:
        n_classes = self.counts[0].width
        weights, offsets = self._weights(weight, tuple(range(n_classes)))
        return TextColumn(
            self,
            settings.alpha * self.alpha_share,
            self.uses_m_estimate(settings),
            list(weights),
            offsets.tolist() if self.n_types > 1 else None,
        )

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        rule = max(self.rule, other.rule)  # the newer one
        if self.rule != other.rule:
            for term in (self, other):
                if (item := term._cut_differently(self.rule, other.rule)) is not None:
                    raise TermError(
                        f"was cut by another rule in each model, and they differ on {shown(item)}; "
                        "one comes from an older nbfast, so fit that again on its messages"
                    )
        total = super().plus(other, sign, journal)
        knows_its_rows = self.unlisted and other.unlisted
        return total.changed(rule=rule, unlisted=total.unlisted if knows_its_rows else None)

    def _cut_differently(self, first: int, second: int) -> str | None:
        """Return an item of this column that two tokenising rules cut differently, or None.

        All the rules agree on ASCII, so only the other items are tried.
        """
        for of_type in self.counts:
            for item in of_type.present()[0]:
                if not item.isascii() and self._cut(item, first) != self._cut(item, second):
                    return item
        return None

    def _cut(self, message: str, rule: int) -> list[list[str]]:
        """Return the distinct items of each type that a rule cuts a message into."""
        vocabularies = tuple(Vocabulary() for _ in self.counts)
        encode([message], rule, vocabularies, True, check_message)
        return [list(items) for items in vocabularies]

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
        """Return the pseudo-count for a type of n-gram that has these totals by class."""
        return self.pseudo_count(context, totals, self.alpha_share)

    def _weights(self, weight: float, class_order: ClassOrder) -> tuple[Sequence[float], Floats]:
        """Return each n-gram type's weight and each class's offset, given the column's weight."""
        return [weight], np.zeros(len(class_order))

    def estimate(self, context: TableContext, weight: float) -> Tokens:
        weights, offsets = self._weights(weight, context.class_order)
        vocabularies = []
        tables = []
        for of_type, type_weight in zip(self.counts, weights, strict=True):
            keys, counts = of_type.present(context.class_order)
            totals = of_type.gather_totals(context.class_order)
            alpha = self._alpha(context, totals)
            vocabularies.append(keys)
            tables.append(
                multinomial.log_conditional(counts, totals, of_type.live, alpha, type_weight)
            )
        return Tokens(MessageScorer(self.rule, tuple(vocabularies), tuple(tables), offsets))

    def table(self, name: str, classes: Sequence[Scalar], context: TableContext) -> LevelTable:
        keys, entries = self.counts[0].present()
        check_size(len(keys), len(classes), f"{len(keys):,} tokens", "prune the model first")
        order = sorted(range(len(keys)), key=keys.__getitem__)
        tokens = [keys[i] for i in order]
        counts = entries.dense(len(classes))[order]
        return probability_table(
            name, classes, tokens, counts, self._alpha(context, self.counts[0].totals)
        )

    def sections(self, context: TableContext, weight: float) -> Iterator[Section]:
        """Yield the scorecard a few items at a time, since a dense table may be very large."""
        n_classes = len(context.class_counts)
        for ngram_type, type_weight in enumerate(self._weights(weight, context.class_order)[0]):
            of_type = self.counts[ngram_type]
            keys, counts = of_type.present()
            totals = of_type.totals
            items = list(keys)
            alpha = self._alpha(context, totals)
            # `log_conditional` may overwrite the counts that it is given, so it gets a copy.
            scratch = counts._replace(values=counts.values.copy())
            logs, base = multinomial.log_conditional(scratch, totals, of_type.live, alpha, 1.0)
            order = np.array(sorted(range(len(items)), key=items.__getitem__), np.intp)
            for part in slices(len(items), max(1, _CELLS_IN_A_SECTION // n_classes)):
                shown_counts = counts.take(order[part]).dense(n_classes)
                added = logs.take(order[part]).dense(n_classes)
                # A log is `base`, the log for a count of 0, plus what the item's count adds.
                # Without smoothing `base` is -inf, and a counted item has its whole log in `added`.
                yield Section(
                    [self._item_text(ngram_type, items[i]) for i in order[part].tolist()],
                    shown_counts,
                    added + np.where(np.isinf(base) & (shown_counts > 0), 0, base),
                    type_weight,
                )

    def _item_text(self, ngram_type: int, item: str) -> str:
        """Return an item as a scorecard shows it."""
        return item

    def information(self, context: TableContext) -> float:
        return multinomial.mutual_information(self.counts[0].nonzero())

    def _left_out(
        self, key: Key, held_out: Batch, context: TableContext
    ) -> list[tuple[Floats, Floats]]:
        """Score each held-out message as if the model had not counted it.

        For each type of n-gram, return log P(message | class) by message and class, and the number
        of each message's items that are still known without it.
        """
        texts = held_out.column(key).messages()
        found, _ = encode(texts, self.rule, self.counts.vocabularies, False, check_message)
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
    def restore(cls, tree: Tree, location: TableLocation) -> Self:
        expect(
            type(tree["rule"]) is int and tree["rule"] in cls.rules, "a text's rule is not known"
        )
        expect(len(tree["families"]) == cls.n_types, "a text has other types of n-gram")
        counts = ItemsByType(restore_items(saved, location.n_classes) for saved in tree["families"])
        return cls(counts, tree["rule"])


class Ngrams(HasInnerWeights, Text):
    """The term of a text column that is cut into n-grams.

    The three types are tokens, neighbouring tokens, and runs of four characters. Each is a
    multinomial.

    `weights`, by type, and `offsets`, by class id, are None until they are fitted. They then
    replace the column's weight, which applies only to the column's missing values.
    """

    kind = "ngrams"
    saved_as = ("ngrams",)
    rules = (NGRAMS, NGRAMS_OF_FORMAT_2)
    n_types = n_inner_weights = 3
    alpha_share = 0.3
    scorecard_note = (
        "a message's n-gram points are summed and divided by the square root of how many there "
        "are, and a fitted offset may be added; ^ and $ are its start and end, and runs of "
        "characters stand in brackets"
    )
    weights: Floats | None = None
    offsets: Floats | None = None

    def _weights(self, weight: float, class_order: ClassOrder) -> tuple[Sequence[float], Floats]:
        offsets = offsets_in(self.offsets, class_order)
        if self.weights is None:
            return [weight * default for default in _DEFAULT_WEIGHTS], offsets
        return self.weights.tolist(), offsets

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        # Fitted weights and offsets cannot be summed, so if `other` has any, ours must equal them.
        if other.weights is not None:
            class_order = tuple(range(other.counts[0].width))
            ours, theirs = (np.append(*term._weights(1, class_order)) for term in (self, other))
            if self.weights is None or not np.array_equal(ours, theirs):
                raise TermError(
                    "has different feature_weights in the two models; "
                    "start both from the same model's empty()"
                )
        return super().plus(other, sign, journal)

    def copy(self, class_order: ClassOrder) -> Self:
        offsets = None if self.offsets is None else offsets_in(self.offsets, class_order)
        return super().copy(class_order).changed(offsets=offsets)

    def with_settings(self, settings: TableSettings, name: Scalar) -> Self:
        term = super().with_settings(settings, name)
        return term if settings.fits_weights else term.changed(weights=None, offsets=None)

    def _item_text(self, ngram_type: int, item: str) -> str:
        """Return an item with ^ and $ for a message's start and end, and characters in brackets."""
        if ngram_type == 1:  # neighbouring tokens; type 0 is tokens, and 2 is runs of characters
            first, _, second = item.partition(" ")
            return f"{first or '^'} {second or '$'}"
        return f"[{item}]" if ngram_type else item

    def leave_one_out_by_weight(
        self, key: Key, held_out: Batch, context: TableContext, out: Array
    ) -> Array:
        logs, n_known_by_type = map(
            np.array, zip(*self._left_out(key, held_out, context), strict=True)
        )
        n_items = n_known_by_type.sum(axis=0)
        # As in scoring, a message's logs are divided by the square root of its number of items.
        out[:] = (logs / np.sqrt(np.maximum(n_items, 1))[:, None]).transpose(0, 2, 1)
        return n_items > 0

    def with_inner_weights(self, weights: Floats, offsets: Floats) -> Self:
        return self.changed(weights=weights, offsets=offsets)

    def dump(self) -> Tree:
        return {**super().dump(), "weights": self.weights, "offsets": self.offsets}

    @classmethod
    def restore(cls, tree: Tree, location: TableLocation) -> Self:
        term = super().restore(tree, location)
        if tree["weights"] is None and tree["offsets"] is None:
            return term
        weights = floats(tree, "weights", (cls.n_types,))
        offsets = floats(tree, "offsets", (location.n_classes,))
        sizes = abs(np.append(weights, offsets))
        # 1e100 is also the limit on a weight that the user gives. It keeps the scores finite.
        expect(weights.min() >= 0 and sizes.max() <= 1e100, "a feature weight is not valid")
        return term.with_inner_weights(weights, offsets)
