"""A fit on rows that come in pieces: one pass to draw a sample, and one to count them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol, Self, TypeVar

from .._backends.base import Sample
from .._input.labels import WeightSummary, is_categorical
from .._math.binning import Tails
from .._state.state import State
from .._support.typing import Array, Key
from .._terms.base import AnyTerm
from .._terms.table import Freezable
from .piece import Piece
from .sample import Draw
from .trainer import Trainer


class Total(Protocol):
    """What is known of some pieces, and can be added to."""

    def add(self, piece: Piece) -> Self:
        """Itself, with one more piece."""

    def joined(self, *others: Self) -> Self:
        """A new one, of all their pieces in this order."""


T = TypeVar("T", bound=Total)


class Pieces(ABC):
    """A `Source` of such rows. If there is an empty state to `start` from, it needs no sample.

    `n_apart` is the number of totals that a pass makes apart, and then joins.
    """

    origins: Array | None = None  # of the sample's rows: each one's piece, and its place there
    may_have_strings = True

    def __init__(self, n_apart: int = 1, start: State | None = None) -> None:
        self._n_apart = n_apart
        self._start = start and start.with_terms(start.terms, start.weights)  # with no tallies
        self._unit: float | None = None  # the weight that stands for one row, once it is known

    @abstractmethod
    def total(self, new: Callable[[], T]) -> T:
        """One pass, which adds every piece to a new total."""

    def sample(self, trainer: Trainer) -> Sample | None:
        if self._start is not None or not trainer.backend.needs_sample(
            trainer.settings, self.may_have_strings
        ):
            return None
        draw = self.total(partial(Draw, trainer, self._n_apart))
        found, self._unit = draw.sample(), draw.summary.unit()
        if found is None:
            raise _no_rows()
        sample, self.origins = found
        return sample

    def count(self, trainer: Trainer, sample: Sample | None, frozen: State | None) -> State:
        start = self._start
        if sample is not None and frozen is not None:
            if sample.rows.stands_for is None:  # it has all the rows
                return frozen
            start = frozen.emptied(partial(_for_pieces, sample.tails))
        total = self.total(partial(Counted, trainer, start, self._unit or 1.0))
        if self._unit is None and trainer.backend.scales_shares and total.summary.unit() != 1:
            total = self.total(partial(Counted, trainer, start, total.summary.unit()))
        if total.state is None or not total.state.class_counts.live:
            raise _no_rows()
        # Without what only the pieces needed.
        return total.state.copy().with_settings(trainer.settings)


def _no_rows() -> ValueError:
    return ValueError("X has no rows, or sample_weight is zero for every row")


def _for_pieces(tails: Mapping[Any, Tails], key: Key, term: AnyTerm) -> Any:
    return term.for_pieces(tails.get(key)) if isinstance(term, Freezable) else term.emptied()


class Counted:
    """The counts of some pieces, from an empty `start`. A weight of `unit` counts as one row."""

    def __init__(self, trainer: Trainer, start: State | None, unit: float) -> None:
        self._trainer, self._start, self._unit = trainer, start, unit
        self.state: State | None = None
        self.summary, self._has_declared_labels = WeightSummary.joined(), False

    def add(self, piece: Piece) -> Self:
        trainer, is_weightless = self._trainer, piece.is_weightless
        if not len(piece.y) or (is_weightless and not trainer.backend.admits_weightless_rows):
            return self
        weights = None if is_weightless or piece.weights is None else piece.weights / self._unit
        known = self.state or (self._start and self._start.copy())
        rows = trainer.examples(piece.X, piece.y, weights, is_part_of_a_fit=True)
        counted = trainer.count(rows, known)
        counted = counted.emptied() if is_weightless else counted
        with trainer.backend.row_format(trainer.settings, counted.schema).locating(piece.X):
            self.state, self._start = counted if known is None else known.add(counted, 1), None
        self._has_declared_labels |= is_categorical(piece.y)
        if trainer.backend.scales_shares:
            self.summary = WeightSummary.joined(self.summary, piece.summary())
        return self

    def joined(self, *others: "Counted") -> "Counted":
        total = Counted(self._trainer, None, self._unit)
        for part in (self, *others):
            total._has_declared_labels |= part._has_declared_labels
            total.summary = WeightSummary.joined(total.summary, part.summary)
            if total.state and part.state:
                merge = self._trainer.backend.merge
                total.state = merge(total.state, part.state, total._has_declared_labels)
            total.state = total.state or part.state
        return total
