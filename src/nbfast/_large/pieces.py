"""A fit on rows that come in pieces: the batches of `fit_batches`, or Dask's partitions.

One pass over the pieces draws a sample, on which the terms are chosen. The next counts them all.
To freeze the terms is to fix each column's kind and intervals, and any pairs or ferns, so that the
counts of different pieces can be added.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, reduce
from typing import Any, Self, TypeVar

import numpy as np

from .._input.cells import CellError, WrongType, shown
from .._input.frames import library_of
from .._input.labels import WeightSummary, is_categorical, read_labels
from .._input.matrices import is_sparse
from .._input.schema import Schema
from .._input.spelling import name_spelling
from .._model.state import State
from .._model.terms import AnyTerm
from .._model.training import Purpose, Trainer
from .._support.typing import Key, Scalar
from .._table.binned import Binned
from .._table.binning import Tails
from .._table.counted_rows import Copies, hash_rows
from ..core._types import Array
from .sample import NO_ROWS, Piece, Sample, Sampler

_MANY_CLASSES = 256  # with fewer, it is cheap to add every piece to one state
_HOW_TO_GIVE_BATCHES = "give a list, or a function that returns a fresh iterable each time"

Total = TypeVar("Total", Sampler, "RunningCounts")
"""What a pass adds the pieces to: a sample that is being drawn, or counts."""


class Pieces(ABC):
    """The rows of a fit, in pieces. A subclass says how to make one pass over them.

    `n_apart` is the number of totals that a pass makes separately, and then joins. If there is an
    empty state to `start` from, no sample is drawn.
    """

    may_have_strings = True

    def __init__(self, trainer: Trainer, n_apart: int = 1, start: State | None = None) -> None:
        self._trainer = trainer
        self._n_apart = n_apart
        self._start = start and start.with_terms(start.terms, start.weights)  # with no tallies
        self._sample: Sample | None = None

    @abstractmethod
    def total(self, new: Callable[[], Total]) -> Total:
        """Make one pass, which adds every piece to a new total."""

    def fit(self) -> State:
        """Return a new state: draw a sample, freeze its terms, count all the rows, and finish."""
        trainer = self._trainer
        needs_sample = trainer.backend.needs_sample(trainer.settings, self.may_have_strings)
        if self._start is not None or not needs_sample:
            state = self._count(self._start)
            return trainer.finish(state, of_sample=state, counted_rows=None)
        sampler = self.total(partial(Sampler, trainer, self._n_apart))
        self._sample = sampler.sample()
        sample_state, counted_rows = trainer.freeze(self._sample.rows)
        if self._sample.rows.stands_for is None:  # The sample has all the rows.
            return trainer.finish(sample_state, sample_state, counted_rows)
        start = sample_state.emptied(partial(_for_pieces, self._sample.tails))
        sampled = None
        if counted_rows:  # The pass is also to count the copies of the sample's rows.
            sampled = np.unique(hash_rows(counted_rows.batch)), len(start.classes)
        state = self._count(start, sampler.summary.unit(), sampled)
        return trainer.finish(state, sample_state, counted_rows)

    def _count(
        self,
        start: State | None,
        unit: float | None = None,
        sampled: tuple[Array, int] | None = None,
    ) -> State:
        """Return the counts of all the rows. `RunningCounts` describes the arguments.

        Some models scale weights that are shares of a whole to a mean of 1. If the `unit` is not
        yet known and the weights turn out to be such shares, the rows are counted again.
        """
        trainer = self._trainer
        total = self.total(partial(RunningCounts, trainer, start, unit or 1.0, sampled))
        if unit is None and trainer.backend.scales_shares and total.summary.unit() != 1:
            total = self.total(partial(RunningCounts, trainer, start, total.summary.unit()))
        state = total.state
        if state is None or not state.class_counts.live:
            raise ValueError(NO_ROWS)
        # The copy drops what only the pieces needed.
        state = state.copy().with_settings(trainer.settings)
        state.copies = total.copies
        if trainer.backend.scales_shares:
            state.schema.shares = total.summary.shares()
        return state


def _for_pieces(tails: Mapping[Any, Tails], key: Key, term: AnyTerm) -> AnyTerm:
    """Return an empty copy of a term of the sample, into which all the rows can be counted."""
    return term.for_pieces(tails.get(key)) if isinstance(term, Binned) else term.emptied()


class RunningCounts:
    """The counts of the pieces that have been added.

    `start` is an empty state with the terms to count, or None if they follow from the pieces. A
    weight of `unit` counts as one row. `sampled` has the sorted hashes of the sample's rows and the
    number of its classes. If it is given, `copies` gathers the weight of the rows equal to those.
    """

    def __init__(
        self,
        trainer: Trainer,
        start: State | None,
        unit: float,
        sampled: tuple[Array, int] | None = None,
    ) -> None:
        self._trainer = trainer
        self._start = start  # until the first piece is added
        self._is_frozen = start is not None
        self._unit = unit
        self._sampled = sampled
        self._state: State | None = None
        self._earlier: list[State] = []  # each with at least twice the classes of the next
        self._has_declared_labels = False
        self.copies: Copies | None = None
        self.summary = WeightSummary.joined()

    def add(self, piece: Piece) -> Self:
        """Count one piece into this total, and return the total."""
        trainer = self._trainer
        is_weightless = piece.is_weightless
        if not len(piece.y) or (is_weightless and not trainer.backend.admits_weightless_rows):
            return self
        weights = None if is_weightless or piece.weights is None else piece.weights / self._unit
        self._set_aside_for(piece)
        known = self._state or (self._start and self._start.copy())
        rows = trainer.examples(
            piece.X, piece.y, weights, Purpose.PART_OF_A_FIT, sampled=self._sampled
        )
        counted = trainer.count(rows, known)
        self._add_copies(counted.copies)
        # Weightless rows bring their classes and levels, but no counts.
        counted = counted.emptied() if is_weightless else counted
        with trainer.backend.row_format(trainer.settings, counted.schema).locating(piece.X):
            self._state = counted if known is None else known.add(counted, sign=1)
        self._start = None
        self._has_declared_labels |= is_categorical(piece.y)
        if trainer.backend.scales_shares:
            self.summary = WeightSummary.joined(self.summary, piece.summary())
        return self

    def _set_aside_for(self, piece: Piece) -> None:
        """Set the counts so far aside, if a piece brings a few more classes to many.

        A piece costs more the more classes it is added to. So such pieces are counted apart, and
        merged like the runs of a merge sort.
        """
        state = self._state
        if state is None or self._is_frozen or len(state.classes) < _MANY_CLASSES:
            return
        labels = read_labels(piece.y, None, "fit").found
        held = [*self._earlier, state]
        has_new_class = any(all(label not in part.classes for part in held) for label in labels)
        # A piece that has over an eighth of the classes gains little by being counted apart.
        if has_new_class and 8 * len(labels) <= len(state.classes):
            while self._earlier and len(self._earlier[-1].classes) < 2 * len(state.classes):
                state = self._merged(self._earlier.pop(), state)
            self._earlier.append(state)
            self._state = None

    def _merged(self, first: State, second: State) -> State:
        """Return a new state with the counts of both."""
        return self._trainer.backend.merge(first, second, self._has_declared_labels)

    @property
    def state(self) -> State | None:
        """The counts of all the pieces, if there was any."""
        states = [*self._earlier, self._state] if self._state else self._earlier
        return reduce(lambda a, b: self._merged(b, a), reversed(states)) if states else None

    def _add_copies(self, copies: Copies | None) -> None:
        """Add the weights of more rows that are equal to rows of the sample."""
        if copies:
            self.copies = Copies.joined([self.copies, copies]) if self.copies else copies

    def joined(self, *others: "RunningCounts") -> "RunningCounts":
        """Return a new total with the counts of this one and the others."""
        total = RunningCounts(self._trainer, start=None, unit=self._unit)
        for part in (self, *others):
            total._has_declared_labels |= part._has_declared_labels
            total.summary = WeightSummary.joined(total.summary, part.summary)
            total._add_copies(part.copies)
            state = part.state
            if total._state and state:
                state = total._merged(total._state, state)
            total._state = state or total._state
        return total


class Batches(Pieces):
    """The rows of `fit_batches`, which each pass reads a batch at a time.

    `y` and `sample_weight` are None, or are the names of columns that every batch has.
    """

    def __init__(self, trainer: Trainer, batches: Any, y: Any, sample_weight: Any) -> None:
        super().__init__(trainer)
        if y is None and sample_weight is not None:
            raise ValueError("sample_weight names a column, so y must name one too")
        for argument, name in (("y", y), ("sample_weight", sample_weight)):
            if not isinstance(name, str | int | np.integer | None):
                raise WrongType(f"{argument} is {shown(name)}; give the name of a column")
        self._batches = batches
        self._names = {"y": y, "sample_weight": sample_weight}
        self._n_rows: int | None = None  # in the first pass
        self._columns: dict[str, Scalar] | None = None  # of the first frame, by plain spelling

    def fit(self) -> State:
        """Return a new state. An error about a sampled row names its batch, and its row in that."""
        try:
            state = super().fit()
        except CellError as error:
            if self._sample and error.row is not None and not re.match(r"batch \d+: ", str(error)):
                number, row = self._sample.origins[error.row].tolist()
                error.args = (re.sub(rf"\brow {error.row}\b", f"row {row}", str(error)),)
                error.row = row
                _name_batch(error, number)
            raise
        # Even a sample of all the rows has a second pass, so that no size hides a spent iterator.
        if self._sample and self._sample.rows.stands_for is None:
            self._for_each_batch(lambda _: None)
        return state

    def total(self, new: Callable[[], Total]) -> Total:
        total = new()
        self._for_each_batch(total.add)
        return total

    def _for_each_batch(self, take: Callable[[Piece], object]) -> None:
        """Make one pass over the batches, and check that it has as many rows as the first."""
        n_rows = 0
        for number, batch in enumerate(self._fresh()):
            try:
                piece = self._read(number, batch)
                take(piece)
            except (ValueError, TypeError) as error:
                _name_batch(error, number)
                raise
            n_rows += len(piece.y)
        if self._n_rows not in (None, n_rows):
            raise ValueError(
                f"batches gave {self._n_rows:,} rows in one pass and {n_rows:,} in the next, as "
                f"an iterator that is spent would; {_HOW_TO_GIVE_BATCHES}"
            )
        self._n_rows = n_rows

    def _fresh(self) -> Iterator[Any]:
        """Return a new iterator over the batches."""
        batches = self._batches() if callable(self._batches) else self._batches
        is_one_table = isinstance(batches, str | bytes | Mapping | np.ndarray) or is_sparse(batches)
        if is_one_table or library_of(batches, "frames") or not isinstance(batches, Iterable):
            raise WrongType(f"batches is a {type(batches).__name__}; {_HOW_TO_GIVE_BATCHES}")
        return iter(batches)

    def _read(self, number: int, batch: Any) -> Piece:
        """Check the form of one batch, and return it as a piece."""
        if self._names["y"] is not None:
            batch = self._split(batch)
        if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
            raise WrongType(
                f"it is a {type(batch).__name__} of the wrong form; give (X, y) or "
                "(X, y, sample_weight), or give frames and the name of their column as y"
            )
        X, y = batch[:2]
        sample_weight = batch[2] if len(batch) == 3 else None
        n_rows = X.shape[0] if getattr(X, "shape", ()) else len(X)
        for name, values in (("y", y), ("sample_weight", sample_weight)):
            if values is not None and len(values) != n_rows:
                raise ValueError(f"X has {n_rows} rows, but {name} has {len(values)}")
        if y is None:
            raise ValueError("its y is None")
        if n_rows:
            self._check_columns(X)
        self._trainer.backend.check_pairing(X, y, sample_weight)
        return Piece.read(number, X, y, sample_weight)

    def _split(self, frame: Any) -> tuple[Any, ...]:
        """Split a frame into X, y, and the weights if a column was named for them."""
        library = library_of(frame, "frames")
        if library is None:
            raise WrongType(
                f"it is a {type(frame).__name__}, but y names a column; give pandas or polars "
                "frames, or pyarrow tables or record batches"
            )
        if not len(frame):
            return [], []
        names = library.names(frame)
        schema = Schema(len(names), names)
        named = []
        for argument, name in self._names.items():
            if (name := schema.known_as(name)) is not None:
                if name not in names:
                    raise ValueError(f"{argument} is {name!r}, but its columns are {shown(names)}")
                named.append(names.index(name))
        features = [i for i in range(len(names)) if i not in named]
        return library.select(frame, features), *library.columns(library.select(frame, named))

    def _check_columns(self, X: Any) -> None:
        """Refuse a frame whose columns are not those of the first.

        An update would ignore a further column, and so depend on the order of the batches.
        """
        if library := library_of(X, "frames"):
            columns = {name_spelling(str(name)): name for name in library.names(X)}
            first = self._columns = self._columns or columns
            for key in first.keys() ^ columns.keys():
                if key in first:
                    raise ValueError(f"it lacks the column {first[key]!r}, which the first has")
                raise ValueError(f"it has the column {columns[key]!r}, which the first lacks")


def _name_batch(error: Exception, number: int) -> None:
    """Put the number of a batch at the start of an error's message."""
    error.args = (f"batch {number}: {error}",)
