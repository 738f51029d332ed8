"""A text column, which is a multinomial over its words or its n-grams.

A message is one cell of the column, and an item is one word or one n-gram.

The kernel `encode` cuts messages into items. If its fourth argument, `grow`, is true, it adds new
items to the vocabularies. Otherwise it leaves them out.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .._input.cells import CellError, in_column, shown, warn_about_unspaced
from .._input.columns import check_message, presence_of
from .._kernels.model import Journal, RowColumn, TextColumn, Tokens, mix_estimates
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
from .._model.counting import order_by_class
from .._model.counts import (
    Counts,
    TermError,
    check_whole,
    expect,
    floats,
)
from .._model.multinomial import Entries
from .._model.terms import Section
from .._support.display import LevelTable
from .._support.typing import ClassOrder, Key, Scalar, Tree
from ..core._batch_counting import Targets
from ..core._kernels.count.batch import count_classes
from ..core._limits import check_size
from ..core._threads import for_slices, slices
from ..core._types import Array, Floats
from .batch import Batch, BatchColumn
from .item_counts import ItemCounts, ItemsByType, restore_items
from .lookup import Present, probability_table
from .settings import TableSettings
from .terms import ColumnTerm, HasInnerWeights, Penalty, TableContext, TableLocation, offsets_in

_MESSAGES_AT_A_TIME = 1024  # so many are cut and counted in one step
_LEAST_MESSAGES_FOR_A_THREAD = 1024  # fewer would not repay the joining of the counts
_MET_MISSING, _MET_UNSPACED, _MET_FRACTION = 1, 2, 4  # the flags of `_count_items`
_CELLS_IN_A_SECTION = 1 << 16  # items times classes, in one part of a scorecard
# The weights of tokens, neighbouring tokens and runs of characters, until they are fitted: each
# with a single estimate, or with the four that docs/model.md lists.
_SINGLE_WEIGHTS = np.array([[1.2], [1.2], [0.5]])
_MIXTURE_WEIGHTS = np.array([[-1.1, 0.6, 2.1, -0.6], [0.9, -0.3, -0.3, 1.9], [0.1, 0.3, 0.4, -0.2]])


def _count_items(
    messages: Sequence[Any], rule: int, n_types: int, targets: Targets
) -> tuple[ItemsByType, int]:
    """Return the counts of some messages' items, and flags that say what was met among them.

    Each thread counts a share of the rows into vocabularies of its own. Only whole numbers below
    2^53 have the same sum however they are grouped, so any others are counted on one thread.
    """
    by_class = order_by_class(targets)  # the order that `tally` needs
    weights = targets.row_weights()
    threads = 1 if targets.threads == 1 or (weights % 1).any() else targets.threads
    share = max(math.ceil(len(messages) / threads), _LEAST_MESSAGES_FOR_A_THREAD)
    by_share = [ItemsByType.new(n_types, targets.n_classes) for _ in slices(len(messages), share)]

    def count_share(part: slice) -> int:
        counts = by_share[part.start // share]
        flags = 0

        def skip(cell: Any) -> None:
            nonlocal flags
            check_message(cell)
            flags |= _MET_MISSING

        for step in slices(part.stop, _MESSAGES_AT_A_TIME, part.start):
            rows = by_class[step]
            found, met_unspaced = encode(messages, rows, rule, counts.vocabularies, True, skip)
            counts.tally(found, targets.class_ids[rows], weights[rows])
            amounts = found[0][2]
            flags |= _MET_UNSPACED * met_unspaced
            flags |= _MET_FRACTION * bool(amounts is not None and (amounts % 1).any())
        return flags

    flags = for_slices(count_share, len(messages), share, threads)
    total = sum(of_type.totals.sum() for counts in by_share for of_type in counts)
    if len(by_share) > 1 and (flags & _MET_FRACTION or total >= 2**53):
        return _count_items(messages, rule, n_types, targets._replace(threads=1))
    for later in by_share[1:]:
        by_share[0].continue_tally(later, threads)
    return by_share[0], flags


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
    offsets: Floats | None = None  # only n-grams have any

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
        counts, flags = _count_items(messages, rule, cls.n_types, targets)
        term = cls(counts, rule)
        if flags & _MET_UNSPACED:
            warn_about_unspaced(column.name)
        if column.known is None or column.known.unlisted:
            # These are the rows' weights, with 0 for a row whose message is missing.
            present = targets.weights
            if flags & _MET_MISSING:
                present = targets.row_weights() * (presence_of(messages).values == 0)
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
        offsets = offsets_in(self.offsets, tuple(range(self.counts[0].width)))
        return TextColumn(
            self,
            settings.alpha * self.alpha_share,
            self.uses_m_estimate(settings),
            self._weights(settings, weight).tolist(),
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
        encode([message], np.zeros(1, np.intp), rule, vocabularies, True, check_message)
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

    def _weights(self, settings: TableSettings, weight: float) -> Floats:
        """Return the weights by type of n-gram and by estimate, given the column's weight."""
        return np.array([[weight]], np.float64)

    def item_values(
        self, of_type: ItemCounts, counts: Entries, context: TableContext, weights: Floats
    ) -> tuple[Entries, Floats]:
        """Return what some items add to each class, as entries and a base to which they are added.

        `counts` are those of some of a type's items, and their values may be overwritten.
        `weights` has one number for a single estimate, or four for the mixture.
        """
        totals = of_type.gather_totals(context.class_order)
        if len(weights) == 1:
            alpha = self._alpha(context, totals)
            weight = float(weights[0])
            return multinomial.log_conditional(counts, totals, of_type.live, alpha, weight)
        alpha = context.settings.alpha * self.alpha_share
        mix_estimates(*counts, totals, alpha, context.n_with_rows, weights)
        return counts, np.zeros(len(totals))

    def estimate(self, context: TableContext, weight: float) -> Tokens:
        by_type = self._weights(context.settings, weight)
        vocabularies = []
        tables = []
        for of_type, weights in zip(self.counts, by_type, strict=True):
            keys, counts = of_type.present(context.class_order)
            vocabularies.append(keys)
            tables.append(self.item_values(of_type, counts, context, weights))
        offsets = offsets_in(self.offsets, context.class_order)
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
        for ngram_type, weights in enumerate(self._weights(context.settings, weight)):
            of_type = self.counts[ngram_type]
            keys, counts = of_type.present()
            items = list(keys)
            # A single estimate has log-probabilities, which are weighted after classes are pooled.
            section_weight = 1.0
            if len(weights) == 1:
                section_weight = float(weights[0])
                weights = np.ones(1)
            scratch = counts._replace(values=counts.values.copy())
            logs, base = self.item_values(of_type, scratch, context, weights)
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
                    section_weight,
                )

    def _item_text(self, ngram_type: int, item: str) -> str:
        """Return an item as a scorecard shows it."""
        return item

    def information(self, context: TableContext) -> float:
        return multinomial.mutual_information(self.counts[0].nonzero())

    def _score_in_folds(
        self, key: Key, held_out: Batch, context: TableContext, out: Array
    ) -> Floats:
        """Do what `score_in_folds` does, for this column of rows that the model has counted."""
        from .._joint.folds import deal, score_in_folds

        column = held_out.column(key)
        folds = deal(self.value_keys(column), held_out)
        rows = np.arange(len(folds), dtype=np.intp)
        vocabularies = self.counts.vocabularies
        found, _ = encode(column.messages(), rows, self.rule, vocabularies, False, check_message)
        return score_in_folds(self.counts, found, self.item_values, folds, held_out, context, out)

    def leave_one_out(self, key: Key, held_out: Batch, context: TableContext) -> Floats:
        """Return the log-likelihood by row and class, with each row's fold out of the counts."""
        logs = np.zeros((held_out.targets.n_classes, held_out.table.n_rows))
        self._score_in_folds(key, held_out, context, logs[None, None])
        return logs.T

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

    The three types are tokens, neighbouring tokens, and runs of four characters. Under the default
    smoothing, an n-gram's value is a mixture of four estimates. Otherwise each type is a
    multinomial with a single estimate, as it always is if `may_mix` is false: in a model that was
    saved before format 4.

    `weights`, by type and then by estimate, and `offsets`, by class id, are None until they are
    fitted. They then replace the column's weight, which applies only to its missing values.
    """

    kind = "ngrams"
    saved_as = ("ngrams",)
    rules = (NGRAMS, NGRAMS_OF_FORMAT_2)
    n_types = 3
    alpha_share = 0.3
    scorecard_note = (
        "a message's n-gram points are summed and divided by the square root of how many there "
        "are, and a fitted offset may be added; ^ and $ are its start and end, and runs of "
        "characters stand in brackets"
    )
    weights: Floats | None = None
    may_mix = True

    def _default_weights(self, settings: TableSettings) -> Floats:
        mixes = self.may_mix and settings.smoothing == "auto" and settings.alpha > 0
        return _MIXTURE_WEIGHTS if mixes else _SINGLE_WEIGHTS

    def _weights(self, settings: TableSettings, weight: float) -> Floats:
        if self.weights is None:
            return weight * self._default_weights(settings)
        return self.weights.reshape(self.n_types, -1)

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        # Fitted weights and offsets cannot be summed, so if `other` has any, ours must equal them.
        if other.weights is not None:
            class_order = tuple(range(other.counts[0].width))
            ours, theirs = (offsets_in(term.offsets, class_order) for term in (self, other))
            has_same_weights = self.weights is not None and np.array_equal(
                self.weights, other.weights
            )
            if not (has_same_weights and np.array_equal(ours, theirs)):
                raise TermError(
                    "has different feature_weights in the two models; "
                    "start both from the same model's empty()"
                )
        return super().plus(other, sign, journal).changed(may_mix=self.may_mix and other.may_mix)

    def copy(self, class_order: ClassOrder) -> Self:
        offsets = None if self.offsets is None else offsets_in(self.offsets, class_order)
        return super().copy(class_order).changed(offsets=offsets)

    def with_settings(self, settings: TableSettings, name: Scalar) -> Self:
        term = super().with_settings(settings, name)
        if not settings.fits_weights:
            return term.changed(weights=None, offsets=None)
        if self.weights is not None and len(self.weights) > self._default_weights(settings).size:
            raise TermError(
                "has weights that were fitted for smoothing='auto'; for another, call fit"
            )
        return term

    def _item_text(self, ngram_type: int, item: str) -> str:
        """Return an item with ^ and $ for a message's start and end, and characters in brackets."""
        if ngram_type == 1:  # neighbouring tokens; type 0 is tokens, and 2 is runs of characters
            first, _, second = item.partition(" ")
            return f"{first or '^'} {second or '$'}"
        return f"[{item}]" if ngram_type else item

    def inner_penalties(self, settings: TableSettings) -> list[Penalty]:
        n_weights = self._default_weights(settings).size
        return [Penalty(0, 1, is_signed=n_weights > self.n_types)] * n_weights

    def leave_one_out_by_weight(
        self, key: Key, held_out: Batch, context: TableContext, out: Array
    ) -> Array:
        by_type = out.reshape(self.n_types, -1, *out.shape[1:])
        n_known = self._score_in_folds(key, held_out, context, by_type)
        # As in scoring, a message's sums are divided by the square root of its number of items.
        out /= np.sqrt(np.maximum(n_known, 1))
        return n_known > 0

    def with_inner_weights(self, weights: Floats, offsets: Floats) -> Self:
        return self.changed(weights=weights, offsets=offsets)

    def dump(self) -> Tree:
        own = {"may_mix": self.may_mix, "weights": self.weights, "offsets": self.offsets}
        return super().dump() | own

    @classmethod
    def restore(cls, tree: Tree, location: TableLocation) -> Self:
        expect(type(tree["may_mix"]) is bool, "a flag is not a boolean")
        term = super().restore(tree, location).changed(may_mix=tree["may_mix"])
        if tree["weights"] is None and tree["offsets"] is None:
            return term
        weights = floats(tree, "weights", (None,))
        offsets = floats(tree, "offsets", (location.n_classes,))
        if len(weights) == cls.n_types:
            expect(weights.min() >= 0, "a feature weight is not valid")
        else:
            n_expected = term._default_weights(location.settings).size
            expect(len(weights) == n_expected, "the n-grams' weights do not suit their estimate")
        # 1e100 is also the limit on a weight that the user gives. It keeps the scores finite.
        expect(abs(np.append(weights, offsets)).max() <= 1e100, "a feature weight is not valid")
        return term.with_inner_weights(weights, offsets)
