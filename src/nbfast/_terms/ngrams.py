"""A text column by its n-grams: tokens, neighbouring tokens, and runs of four characters."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._kernels.count.update import Journal
from .._kernels.text.messages import NGRAMS, NGRAMS_OF_FORMAT_2
from .._settings.naive_bayes import TableSettings
from .._statistics.errors import TermError, expect
from .._statistics.stored import floats
from .._support.typing import ClassOrder, Key, Scalar, Tree
from ..core._types import Array, Floats
from .batch import Batch
from .table import HasInnerWeights, TableContext, TablePlace, offsets_in
from .text import Text

_DEFAULT_WEIGHTS = (1.2, 1.2, 0.5)


class Ngrams(HasInnerWeights, Text):
    """The term of a text column that is cut into n-grams.

    Each n-gram type is a multinomial. `weights` and `offsets`, by class id, are None until
    fitted.

    Fitted ones take the place of the column's weight, which is left with the column's missing
    values.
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
        defaults = [weight * share for share in _DEFAULT_WEIGHTS]
        return defaults if self.weights is None else self.weights.tolist(), offsets_in(
            self.offsets, class_order
        )

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        if other.weights is None:
            return super().plus(other, sign, journal)
        class_order = tuple(range(other.counts[0].width))
        if self.weights is None or not np.array_equal(
            np.append(*self._weights(1, class_order)), np.append(*other._weights(1, class_order))
        ):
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
        """Neighbours show the start and end as ^ and $, and characters stand in brackets."""
        if ngram_type == 1:
            first, _, second = item.partition(" ")
            return f"{first or '^'} {second or '$'}"
        return f"[{item}]" if ngram_type else item

    def leave_one_out_by_weight(
        self, key: Key, held_out: Batch, context: TableContext, out: Array
    ) -> Array:
        logs, known = map(np.array, zip(*self._left_out(key, held_out, context), strict=True))
        n_items = known.sum(axis=0)
        out[:] = (logs / np.sqrt(np.maximum(n_items, 1))[:, None]).transpose(0, 2, 1)
        return n_items > 0

    def with_inner_weights(self, weights: Floats, offsets: Floats) -> Self:
        return self.changed(weights=weights, offsets=offsets)

    def dump(self) -> Tree:
        return {**super().dump(), "weights": self.weights, "offsets": self.offsets}

    @classmethod
    def restore(cls, tree: Tree, place: TablePlace) -> Self:
        term = super().restore(tree, place)
        if tree["weights"] is None and tree["offsets"] is None:
            return term
        weights, offsets = (
            floats(tree, "weights", (3,)),
            floats(tree, "offsets", (place.n_classes,)),
        )
        sizes = abs(np.append(weights, offsets))
        expect(weights.min() >= 0 and sizes.max() <= 1e100, "a feature weight is not valid")
        return term.with_inner_weights(weights, offsets)
