"""The compiled model, and the scoring of a batch against it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from .._input.cells import warn_about_unseen
from .._input.coders import UNSEEN_FORM
from .._input.faults import Checker
from .._input.labels import Classes
from .._input.matrices import by_rows, summed
from .._input.rows import FEW_ARRAY_ROWS, FEW_FRAME_ROWS, Encoded, RowFormat
from .._input.table import has_no_rows
from .._kernels.model import Estimate, RowScorer
from .._kernels.text.messages import MessageScorer
from .._support.lazy import lazy
from .._support.typing import JointKey, Key
from ..core._batch_scoring import BatchScorer, ScoreSlice
from ..core._dense import Dense
from ..core._kernels.common import HAS_NEGATIVE, HAS_NOT_BINARY, MISSING, UNSEEN, WANT_CLASS
from ..core._kernels.encode.encoder import Encoder
from ..core._kernels.score.batch import add_columns, score_sums
from ..core._levels import levels_of
from ..core._sparse import Sparse
from ..core._threads import for_slices, read_n_jobs
from ..core._types import Array, Floats
from .terms import Tables

# The warning about unseen levels looks at no more than _SAMPLE_ROWS rows of a batch, and only at
# the columns that have a value in at least _LEAST_PRESENT of those.
_SAMPLE_ROWS = 64
_LEAST_PRESENT = 5
_LEAST_UNSEEN = _LEAST_PRESENT // 2 + 1
"""With fewer rows that have an unseen level, there can be no warning."""

# These bound the temporary memory that a slice of a batch takes.
_MESSAGES_IN_A_SLICE = 8192
_SCORES_IN_A_SLICE = 1 << 18

# Messages differ in length, so each thread gets several slices. Fewer messages than the least would
# not repay the start of a thread.
_SLICES_FOR_A_THREAD = 4
_LEAST_MESSAGES_FOR_A_THREAD = 256

_FLOAT64 = np.dtype(np.float64)


@dataclass(eq=False, repr=False)
class CompiledModel(ABC):
    """A model's estimates, joined into tables of plain data that later training leaves alone.

    Batches, the Scorer, the C interface, explanations and exports all read this. Each backend has a
    subclass that reads its X.
    """

    owner: str
    classes: Classes
    format: RowFormat
    tables: Tables
    refused: int  # the flags of the values that X may not hold
    threshold: float | None = None
    # Each column's own estimate, if columns have one. They share their memory with `tables`.
    estimates: tuple[Estimate | None, ...] | None = None
    needs_whole_rows: bool = False  # a row adds more than the estimates of the values that it has
    joint_keys: Sequence[JointKey] = ()
    # What `tables.log_prior` holds beside the true prior: each tick box's score if it is missing.
    tick_boxes: Mapping[int, Floats] = field(default_factory=dict)
    log_prior: Any = None
    accepts_empty_X: ClassVar[bool] = False  # an X without rows gets an empty answer

    def __post_init__(self) -> None:
        if self.log_prior is None:
            self.log_prior = self.tables.log_prior
        self.batch_scorer = BatchScorer(
            self.tables, self.format.schema.size, self.refused, self.threshold
        )
        self.kernel = self.batch_scorer.kernel
        # What turns a column's values into numbers, for the columns that add anything.
        self.readers = {
            j: estimate.reader
            for j, estimate in enumerate(self.estimates or ())
            if estimate is not None
        }
        self.text_scorers = {
            j: reader for j, reader in self.readers.items() if isinstance(reader, MessageScorer)
        }
        # Whether an array of numbers can be scored as it is.
        is_plain = not self.format.schema.parsed_columns()
        self.reads_arrays = is_plain and all(reader is None for reader in self.readers.values())

    @abstractmethod
    def encode(self, X: Any) -> Encoded:
        """Check X, and return it in the form that the kernels score."""

    @lazy
    def term_keys(self) -> Sequence[Key]:
        """The keys of an explanation's terms after the prior: columns, then joint terms."""
        schema = self.format.schema
        if self.estimates is None:  # so no column is ignored, and there may be millions
            return range(schema.size)
        kept = [j for j, name in enumerate(schema.keys) if not self.format.ignores(name)]
        return [*kept, *self.joint_keys]

    @lazy
    def term_names(self) -> Sequence[Any]:
        """The names of the terms in `term_keys`."""
        schema = self.format.schema
        if self.estimates is None:
            return schema.keys
        return list(map(schema.name_of_term, self.term_keys))

    @lazy
    def term_positions(self) -> Array:
        """Where each column, and then each joint term, goes in a row of contributions.

        The prior is at 0. An ignored column adds nothing, so its position does not matter.
        """
        columns = range(self.format.schema.size)
        if self.estimates is None:
            return np.arange(1, len(columns) + 1, dtype=np.intp)
        position_of = {key: position for position, key in enumerate(self.term_keys, 1)}
        return np.array([position_of.get(key, 0) for key in (*columns, *self.joint_keys)], np.intp)


# The warning about unseen levels.


def sampled(n_rows: int) -> Array:
    """Return the evenly spaced rows of a batch that are checked for unseen levels."""
    n = min(n_rows, _SAMPLE_ROWS)
    return np.arange(n, dtype=np.intp) * n_rows // n


def scored_levels(values: Array, encoder: Encoder) -> Array:
    """Return the level of each cell of the encoder's columns, with UNSEEN for an unseen form."""
    levels = levels_of(values, encoder)
    if values.dtype == np.float64:
        levels[values[:, encoder.sources] == UNSEEN_FORM] = UNSEEN
    return levels


def warn_of_unseen(model: CompiledModel, data: Dense | Sparse) -> None:
    """Warn if most of a batch's sampled cells in some column are levels that training never saw."""
    lookups = model.tables.lookups
    if lookups is None or data.n_rows < _LEAST_PRESENT or not lookups.can_be_unseen.any():
        return
    assert isinstance(data, Dense)
    levels = scored_levels(data.rows(sampled(data.n_rows)), lookups.encoder)
    if UNSEEN not in levels:
        return
    unseen = (levels == UNSEEN).sum(axis=0)
    present = (levels != MISSING).sum(axis=0)
    columns = np.flatnonzero(
        lookups.can_be_unseen & (present >= _LEAST_PRESENT) & (2 * unseen > present)
    )
    if len(columns):
        names = map(model.format.schema.name, lookups.encoder.sources[columns].tolist())
        warn_about_unseen(dict(zip(names, unseen[columns] / present[columns], strict=True)))


# Scoring a batch: encode it, have the core score it, and convert the result.


def answer(scorer: RowScorer, X: Any, want: int, n_jobs: int | None) -> Array:
    """Return what `predict` and its like do: labels, or a number for each row and class."""
    model: CompiledModel = scorer._compiled
    threads = read_n_jobs(n_jobs)
    rows = _rows_for_the_scorer(scorer, X)
    scored = None if rows is None else scorer._score_rows(rows, want)
    if scored is None:
        if model.accepts_empty_X and has_no_rows(X):
            return no_answers(model, want == WANT_CLASS, _FLOAT64)
        with model.format.locating(X):
            return score(model, model.encode(X), want, threads, public=True)
    raw, rows_with_unseen = scored
    if rows_with_unseen >= _LEAST_UNSEEN:
        sample = [X[i] for i in sampled(len(X))] if type(X) is list else X
        warn_of_unseen(model, model.encode(sample).values)
    return _published(model, raw, X.dtype if type(X) is np.ndarray else _FLOAT64)


def _rows_for_the_scorer(scorer: RowScorer, X: Any) -> Any:
    """Return a batch's rows if the one-row scorer is quicker for them, or else None."""
    model: CompiledModel = scorer._compiled
    # The dtype of a GaussianNB's answers may depend on that of the cells, which rows would hide.
    if model.format.schema.is_float32 and not isinstance(X, np.ndarray):
        return X if type(X) is list and set(map(type, X)) == {dict} else None
    most_in_frame = FEW_ARRAY_ROWS if model.reads_arrays else FEW_FRAME_ROWS
    return scorer._placer.rows_of(X, FEW_ARRAY_ROWS, most_in_frame)


def score_declined(model: CompiledModel, row: Any, want: int) -> Any:
    """Score a row that the one-row scorer declined, as a batch of one row."""
    X = model.format.as_batch(row)
    with model.format.locating(X):
        return score(model, model.encode(X), want, 1)[0]


def _dtype_for(model: CompiledModel, given: "np.dtype[Any]") -> "np.dtype[Any]":
    """Return the dtype of the scores that the user gets for an X of the `given` dtype.

    It is float64, except that a GaussianNB that was fitted on float32 answers narrow X in float32,
    as scikit-learn's does.
    """
    narrow = model.format.schema.is_float32 and model.tables.gaussians is not None
    if narrow and given.kind in "biuf" and given.itemsize <= 4:
        return np.result_type(np.float32, given)
    return _FLOAT64


def _published(model: CompiledModel, raw: Array, given: "np.dtype[Any]") -> Array:
    """Convert class indices to labels, or float64 scores to the dtype that the user gets."""
    if raw.ndim == 1:
        return model.classes.array.take(raw)
    dtype = _dtype_for(model, given)
    if dtype == raw.dtype:
        return raw
    with np.errstate(over="ignore"):
        return raw.astype(dtype)


def no_answers(model: CompiledModel, labels: bool, given: "np.dtype[Any]") -> Array:
    """Return an empty array like the labels, or the probabilities, of an X of this dtype."""
    raw = np.empty(0, np.intp) if labels else np.empty((0, len(model.classes)))
    answers = _published(model, raw, given)
    # Nothing in an empty array of objects would show that they are strings.
    return answers.astype(str) if labels and isinstance(model.classes.labels[0], str) else answers


def score(
    model: CompiledModel,
    batch: Encoded,
    want: int,
    threads: int,
    public: bool = False,
    only: list[int] | None = None,
) -> Array:
    """Score an encoded batch, and return class indices or float64 scores.

    If `public`, return labels, or scores in the user's dtype. If `only` is given, the scores are
    those of the classes at these indices.
    """
    data = batch.values
    if isinstance(data, Sparse):
        given = data.values.dtype
        if model.threshold is not None or model.refused & HAS_NOT_BINARY:
            data = summed(data)  # a cell must be whole before it is taken as 0 or 1
        score_slice, data, step = _sparse_slicing(model.batch_scorer, data, want)
    else:
        given = data.dtype
        score_slice, step = _dense_slicing(model.batch_scorer, batch, data, want, threads)
    if only:
        step = min(step, max(8, _SCORES_IN_A_SLICE // len(model.classes)))
    # Unless a slice's results must be converted, the kernel writes them straight into `out`.
    if want == WANT_CLASS:
        converts = public and not model.classes.are_indices
        out = np.empty(data.n_rows, model.classes.array.dtype if converts else np.intp)
    else:
        dtype = _dtype_for(model, given) if public else _FLOAT64
        converts = bool(only) or dtype != _FLOAT64
        out = np.empty((data.n_rows, len(only or model.classes)), dtype)

    def task(rows: slice) -> int:
        if not converts:
            return score_slice(rows, out[rows])
        raw = model.batch_scorer.new_output(rows.stop - rows.start, want)
        flags = score_slice(rows, raw)
        if want == WANT_CLASS:
            model.classes.array.take(raw, out=out[rows], mode="clip")
        else:
            out[rows] = raw[:, only] if only else _published(model, raw, given)
        return flags

    flags = for_slices(task, data.n_rows, step, threads)
    # A negative entry is no fault if a duplicate of it makes up for it.
    negative = flags & model.refused & HAS_NEGATIVE
    if negative and isinstance(data, Sparse) and (net := summed(data)) is not data:
        return score(model, Encoded(net), want, threads, public, only)
    if flags:
        sources = np.array(list(model.readers), np.intp) if model.readers else None
        Checker(model.owner, model.format.schema.name, model.refused).check(flags, data, sources)
    warn_of_unseen(model, data)
    return out


def _dense_slicing(
    scorer: BatchScorer, batch: Encoded, data: Dense, want: int, threads: int
) -> tuple[ScoreSlice, int]:
    """Return the function that scores a slice of dense rows, and the number of rows in a slice.

    The slices are shorter than the core's if there is text, whose scores take memory, and which is
    worth sharing among threads in far fewer rows.
    """
    if not batch.texts:
        return scorer.plan_dense(data, want)
    score_text = partial(batch.score_text, n_classes=scorer.n_classes)
    score_slice, step = scorer.plan_dense(data, want, score_text)
    most_rows = 4 * _SCORES_IN_A_SLICE // (len(batch.texts) * scorer.n_classes)
    if threads > 1:
        share = math.ceil(data.n_rows / (_SLICES_FOR_A_THREAD * threads))
        most_rows = min(most_rows, max(share, _LEAST_MESSAGES_FOR_A_THREAD))
    return score_slice, min(step, _MESSAGES_IN_A_SLICE, max(8, most_rows))


def _sparse_slicing(scorer: BatchScorer, data: Sparse, want: int) -> tuple[ScoreSlice, Sparse, int]:
    """Return the function that scores a slice, the matrix that it reads, and a slice's rows.

    CSC is scored as it lies if the classes are so few that all the scores stay in the cache.
    """
    has_few_classes = scorer.n_classes <= 8 and scorer.tables.sparse is None
    # The sums of all the rows are held at once, which must cost little beside the matrix.
    has_too_many_rows = data.n_rows > len(data.values) // 8 + (1 << 17)
    if not (data.by_column and has_few_classes) or has_too_many_rows:
        csr = by_rows(data)
        score_slice, step = scorer.plan_sparse(csr, want)
        return score_slice, csr, step
    sums = np.tile(scorer.kernel.bias, (data.n_rows, 1))

    def add(columns: slice) -> int:
        return add_columns(*data.compressed(columns), columns.start, scorer.kernel, sums)

    flags = for_slices(add, data.n_columns, data.step(scorer.n_classes), 1)

    def from_sums(rows: slice, out: Array) -> int:
        return flags | score_sums(sums[rows], scorer.kernel, want, out)

    return from_sums, data, max(1, (1 << 20) // scorer.n_classes)
