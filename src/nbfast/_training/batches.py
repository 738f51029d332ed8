"""The rows of `fit_batches`, which are read a batch at a time in each pass."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .._input.cells import CellError, WrongType, shown
from .._input.frames import library_of
from .._input.schema import Schema
from .._input.sparse import is_sparse
from .._input.spelling import name_spelling
from .._state.state import State
from .piece import Piece
from .pieces import Pieces, Total
from .trainer import Trainer

_FUNCTION = "give a list, or a function that returns a fresh iterable each time"


class Batches(Pieces):
    """A user's batches. `y` and `sample_weight` are None, or name columns of each."""

    def __init__(self, trainer: Trainer, batches: Any, y: Any, sample_weight: Any) -> None:
        super().__init__(trainer)
        if y is None and sample_weight is not None:
            raise ValueError("sample_weight names a column, so y must name one too")
        for argument, name in (("y", y), ("sample_weight", sample_weight)):
            if not isinstance(name, str | int | np.integer | None):
                raise WrongType(f"{argument} is {shown(name)}; give the name of a column")
        self._batches, self._names = batches, {"y": y, "sample_weight": sample_weight}
        self._n_rows: int | None = None  # in the first pass
        self._columns: dict[str, Any] | None = None  # of the first frame, by plain spelling

    def fit(self) -> State:
        """Call `Pieces.fit`. An error about a row of the sample names where that came from."""
        try:
            state = super().fit()
        except CellError as error:
            if self._sample and error.row is not None and not _names_a_batch(error):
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
                f"an iterator that is spent would; {_FUNCTION}"
            )
        self._n_rows = n_rows

    def _fresh(self) -> Iterator[Any]:
        batches = self._batches() if callable(self._batches) else self._batches
        is_one = isinstance(batches, str | bytes | Mapping | np.ndarray) or is_sparse(batches)
        if is_one or library_of(batches, "frames") or not isinstance(batches, Iterable):
            raise WrongType(f"batches is a {type(batches).__name__}; {_FUNCTION}")
        return iter(batches)

    def _read(self, number: int, batch: Any) -> Piece:
        if self._names["y"] is not None:
            batch = self._split(batch)
        if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
            raise WrongType(
                f"it is a {type(batch).__name__} of the wrong form; give (X, y) or "
                "(X, y, sample_weight), or give frames and the name of their column as y"
            )
        X, y, sample_weight = batch[0], batch[1], batch[2] if batch[2:] else None
        n_rows = X.shape[0] if getattr(X, "shape", ()) else len(X)
        for name, beside in zip(("y", "sample_weight"), batch[1:], strict=False):
            if beside is not None and len(beside) != n_rows:
                raise ValueError(f"X has {n_rows} rows, but {name} has {len(beside)}")
        if y is None:
            raise ValueError("its y is None")
        if n_rows:
            self._check_columns(X)
        self._trainer.backend.check_pairing(X, y, sample_weight)
        return Piece.read(number, X, y, sample_weight)

    def _split(self, frame: Any) -> tuple[Any, ...]:
        """X and the columns that are named."""
        library = library_of(frame, "frames")
        if library is None:
            raise WrongType(
                f"it is a {type(frame).__name__}, but y names a column; give pandas or polars "
                "frames, or pyarrow tables or record batches"
            )
        if not len(frame):
            return [], []
        names, places = library.names(frame), []
        schema = Schema(len(names), names)
        for argument, name in self._names.items():
            name = schema.known_as(name)
            if name is not None and name not in names:
                raise ValueError(f"{argument} is {name!r}, but its columns are {shown(names)}")
            places += [] if name is None else [names.index(name)]
        others = [i for i in range(len(names)) if i not in places]
        return library.select(frame, others), *library.columns(library.select(frame, places))

    def _check_columns(self, X: Any) -> None:
        """An update would ignore a further column, and so depend on the order of the batches."""
        if library := library_of(X, "frames"):
            columns = {name_spelling(str(name)): name for name in library.names(X)}
            first = self._columns = self._columns or columns
            for key in first.keys() ^ columns.keys():
                if key in first:
                    raise ValueError(f"it lacks the column {first[key]!r}, which the first has")
                raise ValueError(f"it has the column {columns[key]!r}, which the first lacks")


def _names_a_batch(error: Exception) -> bool:
    return re.match(r"batch \d+: ", str(error)) is not None


def _name_batch(error: Exception, number: int) -> None:
    error.args = (f"batch {number}: {error}",)
