"""Scores a batch against a compiled model: encode it, then run the kernels over slices of rows."""

from typing import Any

import numpy as np

from .._encoding.rows import Encoded
from .._input.dense import Dense
from .._input.faults import Checker
from .._input.sparse import Sparse
from .._input.table import has_no_rows
from .._kernels.score.row import RowScorer
from ..core._kernels.common import HAS_NEGATIVE, HAS_NOT_BINARY, WANT_CLASS
from ..core._kernels.score.batch import add_columns, score_entries, score_rows, score_sums
from ..core._kernels.score.first_pass import Costs, settle_entries, settle_rows
from ..core._threads import for_slices, read_n_jobs
from ..core._types import Array, Floats
from .compiled import CompiledModel
from .unseen import LEAST_UNSEEN, sampled, warn_of_unseen

_MESSAGES_IN_A_SLICE, _CELLS_IN_A_SLICE = 8192, 1 << 18
_FLOAT64 = np.dtype(np.float64)
_LEAST_ROWS = 64
_LEAST_WORK = 250_000
"""Cells times (classes + 8). With less, the first pass saves less than it takes to start."""
_CLASSES = range(2, 1 << 15)
_CELLS_FOR_A_TABLE_ROW = 30
"""To make one row of the first pass's tables takes about as long as to score this many cells."""


def answer(scorer: RowScorer, X: Any, want: int, n_jobs: int | None) -> Array:
    """What `predict` and its like return: labels, or a number for each row and class."""
    model: CompiledModel = scorer._compiled
    threads, rows = read_n_jobs(n_jobs), _rows_for_the_scorer(model, X)
    scored = None if rows is None else scorer._score_rows(rows, want)
    if scored is None:
        if model.accepts_empty_X and has_no_rows(X):
            return no_answers(model, want == WANT_CLASS, _FLOAT64)
        with model.format.locating(X):
            return score(model, model.encode(X), want, threads, public=True)
    raw, rows_with_unseen = scored
    if rows_with_unseen >= LEAST_UNSEEN:
        warn_of_unseen(model, model.encode([rows[i] for i in sampled(len(rows))]).values)
    return _published(model, raw, getattr(X, "dtype", _FLOAT64))


def _rows_for_the_scorer(model: CompiledModel, X: Any) -> Any:
    """The rows of a batch for which the one-row scorer is quicker, or None."""
    if type(X) is np.ndarray:
        few = X.ndim == 2 and 0 < len(X) <= 4 and not model.format.messages
        return X if few else None
    if type(X) is list:
        return X if X and isinstance(X[0], dict) else None
    if model.format.takes_counts and getattr(X, "format", None) == "csr":
        return (X,) if X.shape[:-1] == (1,) else None
    return None


def score_declined(model: CompiledModel, row: Any, want: int) -> Any:
    """For a row that the one-row scorer declined."""
    X = model.format.as_batch(row)
    with model.format.locating(X):
        return score(model, model.encode(X), want, 1)[0]


def _dtype_for(model: CompiledModel, given: "np.dtype[Any]") -> "np.dtype[Any]":
    """As scikit-learn's does, a GaussianNB that was fitted on float32 answers narrow X in it."""
    narrow = model.format.schema.is_float32 and model.tables.gaussians is not None
    if narrow and given.kind in "biuf" and given.itemsize <= 4:
        return np.result_type(np.float32, given)
    return _FLOAT64


def _published(model: CompiledModel, raw: Array, given: "np.dtype[Any]") -> Array:
    """Class indices as labels, and float64 scores in the dtype that the user gets."""
    if raw.ndim == 1:
        return model.classes.array.take(raw)
    dtype = _dtype_for(model, given)
    if dtype == raw.dtype:
        return raw
    with np.errstate(over="ignore"):
        return raw.astype(dtype)


def no_answers(model: CompiledModel, labels: bool, given: "np.dtype[Any]") -> Array:
    """An empty array like the labels, or the probabilities, of an X of this dtype."""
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
    """Class indices or float64 scores; if `public`, labels or scores in the user's dtype.

    The scores have the classes at the places in `only`, or all.
    """
    data, n_classes = batch.values, len(model.classes)
    if isinstance(data, Sparse):
        score_slice, data, step = _sparse_scorer(model, data, want)
    else:
        score_slice, step = _dense_scorer(model, data, batch, want)
    raw_dtype = np.dtype(np.intp) if want == WANT_CLASS else _FLOAT64
    dtype = model.classes.array.dtype if want == WANT_CLASS else _dtype_for(model, data.dtype)
    is_final = model.classes.are_indices if want == WANT_CLASS else dtype == raw_dtype
    converts = public and not is_final
    table_row = () if want == WANT_CLASS else (n_classes,)
    out = np.empty(
        (data.n_rows, *((len(only),) if only else table_row)), dtype if converts else raw_dtype
    )
    step = min(step, max(8, _CELLS_IN_A_SLICE // n_classes)) if only else step

    def task(part: slice) -> int:
        raw: Array = (
            np.empty((len(out[part]), *table_row), raw_dtype) if converts or only else out[part]
        )
        flags = score_slice(part, raw)
        if only:
            out[part] = raw[:, only]
        elif converts and want == WANT_CLASS:
            model.classes.array.take(raw, out=out[part], mode="clip")
        elif converts:
            out[part] = _published(model, raw, data.dtype)
        return flags

    flags = for_slices(task, data.n_rows, step, threads)
    negative = flags & model.refused & HAS_NEGATIVE
    if negative and isinstance(data, Sparse) and (summed := data.summed()) is not data:
        return score(model, Encoded(summed), want, threads, public, only)
    if flags:
        sources = np.array(list(model.readers), np.intp) if model.readers else None
        Checker(model.owner, model.format.schema.name, model.refused).check(flags, data, sources)
    warn_of_unseen(model, data)
    return out


def _dense_scorer(model: CompiledModel, data: Dense, batch: Encoded, want: int) -> tuple[Any, int]:
    """A function that scores a slice into an array and returns its flags, and a slice's rows."""
    n_cells = data.n_rows * data.n_columns
    costs = costs_for(model, data.n_rows, n_cells, False) if want == WANT_CLASS else None

    def score_slice(part: slice, out: Array) -> int:
        done, flags = (0, 0) if costs is None else settle_rows(data.as_they_lie(part), costs, out)
        if done < len(out):
            rest = slice(part.start + done, part.stop)
            computed = computed_scores(model, batch, rest)
            flags |= score_rows(data.rows(rest), computed, model.kernel, want, out[done:])
        return flags

    group = 8 if costs is None else _LEAST_ROWS
    step = max(1, data.step(len(model.classes)) // group) * group
    if batch.computed:
        most = 4 * _CELLS_IN_A_SLICE // (len(batch.computed) * len(model.classes))
        step = min(step, _MESSAGES_IN_A_SLICE, max(8, most))
    return score_slice, step


def computed_scores(model: CompiledModel, batch: Encoded, part: slice) -> Floats | None:
    """What the terms that work out their own scores add, by term, row and class."""
    if not batch.computed:
        return None
    scores = np.empty((len(batch.computed), part.stop - part.start, len(model.classes)))
    for out, write in zip(scores, batch.computed.values(), strict=True):
        write(part, out)
    return scores


def _sparse_scorer(model: CompiledModel, data: Sparse, want: int) -> tuple[Any, Sparse, int]:
    """As `_dense_scorer`, and the matrix in the form that is scored."""
    n_classes = len(model.classes)
    if model.threshold is not None or model.refused & HAS_NOT_BINARY:
        data = data.summed()
    # CSC is scored as it lies if the classes are so few that all the scores stay near.
    are_few = n_classes <= 8 and model.tables.sparse is None
    if data.by_column and are_few and data.n_rows <= len(data.values) // 8 + (1 << 17):
        sums, flags = _sum_by_column(model, data)

        def from_sums(part: slice, out: Array) -> int:
            return flags | score_sums(sums[part], model.kernel, want, out)

        return from_sums, data, max(1, (1 << 20) // n_classes)
    rows = data.by_rows()
    costs = costs_for(model, rows.n_rows, len(rows.values), True) if want == WANT_CLASS else None

    def from_rows(part: slice, out: Array) -> int:
        done, flags = (
            (0, 0) if costs is None else settle_entries(*rows.compressed(part), costs, out)
        )
        if done < len(out):
            rest = rows.compressed(slice(part.start + done, part.stop))
            flags |= score_entries(*rest, model.kernel, want, out[done:])
        return flags

    return from_rows, rows, rows.step(n_classes if model.tables.sparse is None else n_classes // 8)


def _sum_by_column(model: CompiledModel, data: Sparse) -> tuple[Floats, int]:
    sums = np.tile(model.kernel.bias, (data.n_rows, 1))

    def add(part: slice) -> int:
        return add_columns(*data.compressed(part), part.start, model.kernel, sums)

    return sums, for_slices(add, data.n_columns, data.step(len(model.classes)), 1)


def costs_for(model: CompiledModel, n_rows: int, n_cells: int, sparse: bool) -> Costs | None:
    """The tables of a first pass in low precision, if one pays. See `_kernels/score/costs.pxi`."""
    tables, n_classes = model.tables, len(model.classes)
    if n_rows < _LEAST_ROWS or n_cells * (n_classes + 8) < _LEAST_WORK or n_classes not in _CLASSES:
        return None
    if tables.n_computed or tables.ferns or tables.sparse:
        return None
    if tables.linear is not None and not tables.bounded:
        return None
    if sparse not in model.costs:
        encoder = None if tables.lookups is None else tables.lookups.encoder
        table_rows = model.format.schema.size if encoder is None else encoder.slots
        model.cells_scored += n_cells
        if model.cells_scored < _CELLS_FOR_A_TABLE_ROW * table_rows + 20_000:
            return None
        model.costs[sparse] = Costs(model.kernel, encoder, sparse)
    return model.costs[sparse] if model.costs[sparse].usable else None
