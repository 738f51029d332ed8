"""Scores a batch against a compiled model: encode it, have the core score it, and convert that."""

from typing import Any

import numpy as np

from .._encoding.rows import Encoded
from .._input.faults import Checker
from .._input.table import has_no_rows
from .._kernels.score.row import RowScorer
from ..core._kernels.common import WANT_CLASS
from ..core._sparse import Sparse
from ..core._threads import read_n_jobs
from ..core._types import Array
from .compiled import CompiledModel
from .unseen import LEAST_UNSEEN, sampled, warn_of_unseen

_FLOAT64 = np.dtype(np.float64)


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
    data = batch.values
    scorer = model.batch_scorer
    given = data.values.dtype if isinstance(data, Sparse) else data.dtype

    def convert(raw: Array, out: Array) -> None:
        if only:
            out[:] = raw[:, only]
        elif want == WANT_CLASS:
            model.classes.array.take(raw, out=out, mode="clip")
        else:
            out[:] = _published(model, raw, given)

    if want == WANT_CLASS:
        converts = public and not model.classes.are_indices
        out = np.empty(data.n_rows, model.classes.array.dtype if converts else np.intp)
    else:
        dtype = _dtype_for(model, given) if public else _FLOAT64
        converts = bool(only) or dtype != _FLOAT64
        out = np.empty((data.n_rows, len(only or model.classes)), dtype)
    computed = batch.computed.values()
    flags, data = scorer.score(data, want, threads, out, computed, convert if converts else None)
    if flags:
        sources = np.array(list(model.readers), np.intp) if model.readers else None
        Checker(model.owner, model.format.schema.name, model.refused).check(flags, data, sources)
    warn_of_unseen(model, data)
    return out
