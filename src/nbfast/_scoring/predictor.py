"""A fitted model's frozen half: its tables, and the way from raw rows to answers."""

from functools import cached_property
from typing import Any

import numpy as np

from .._estimates.terms import Terms
from .._input import advice
from .._input.cells import CellError
from .._input.columns import check_message
from .._input.dense import Dense
from .._input.faults import Checker
from .._input.labels import Classes
from .._input.readers import Batch, NumberReader, TableReader, as_batch
from .._input.sparse import Sparse
from .._kernels.scan import find_slots
from .._kernels.score import WANT_CLASS, add_columns, score_entries, score_rows, score_sums
from .._kernels.tables import SAW_NEGATIVE, SAW_NOT_BINARY, Tables
from .._support.threads import for_slices
from .._support.typing import Array, Floats
from .screen import SCREENED_CELLS, Screen, pays

_NO_STARTS, _NO_TOKENS = np.empty((0, 1), np.int64), np.empty(0, np.int32)
_MESSAGES_IN_A_SLICE = 8192
_UNSEEN_SAMPLE, _UNSEEN_LEAST = 64, 5


def _compiled(terms: Terms, n_columns: int, refused: int, threshold: float | None) -> Tables:
    vetoes = terms.bias is not None and len(terms.bias) > len(terms.log_prior)
    tables = Tables(
        terms.log_prior, n_columns, refused, threshold, terms.bounded, vetoes, len(terms.texts)
    )
    if terms.bias is not None:
        tables.set_bias(terms.bias)
    if terms.lookup is not None:
        tables.set_lookup(terms.lookup.encoder, terms.lookup.table)
    if terms.gaussians is not None:
        tables.set_gaussians(*terms.gaussians)
    if terms.counts is not None:
        tables.set_counts(terms.counts)
    for text in terms.texts:
        tables.add_text(text)
    return tables


class Predictor:
    def __init__(
        self,
        terms: Terms,
        classes: Classes,
        reader: NumberReader | TableReader,
        refused: int,
        threshold: float | None = None,
        dtype: Any = None,
    ) -> None:
        """`dtype`, if given, joins X's to make the dtype of the probabilities."""
        self.terms, self.classes, self.reader = terms, classes, reader
        self.threshold, self._dtype = threshold, dtype
        self.labels = classes.labels
        self.tables = _compiled(terms, reader.schema.size, refused, threshold)
        self.checker = Checker(reader.owner, reader.schema.keys, refused)
        self.row_plan = reader.row_plan()

    def few_rows(self, X: Any) -> Any:
        """The rows of a batch so small that the one-row scorer is quicker, or None."""
        if type(X) is np.ndarray:
            few = X.ndim == 2 and 0 < len(X) <= 4 and not self.reader.text
            return X if few else None
        if self.reader.counts and getattr(X, "format", None) == "csr":
            return (X,) if X.shape[:-1] == (1,) else None
        return None

    def _dtype_for(self, X: Any) -> Any:
        if self._dtype is None or X.dtype.kind not in "biuf" or X.dtype.itemsize > 4:
            return np.float64
        return np.result_type(self._dtype, X.dtype)

    def published(self, raw: Array, X: Any) -> Array:
        """Class indices as labels, and float64 lines in the dtype that the user gets."""
        if raw.ndim == 1:
            return self.classes.array.take(raw)
        if self._dtype is None:
            return raw
        with np.errstate(over="ignore"):
            return raw.astype(self._dtype_for(X))

    def _tokens(self, batch: Batch, part: slice) -> tuple[Array, Array]:
        if not batch.texts:
            return _NO_STARTS, _NO_TOKENS
        starts, tokens, offset = [], [], 0
        for (j, vocabulary, messages), term in zip(batch.texts, self.terms.texts, strict=True):
            limit = len(term.counts if isinstance(term, tuple) else term)
            try:
                own_starts, own = vocabulary.encode(messages[part], False, limit, check_message)
            except CellError as error:
                raise error.named(self.checker.keys[j]) from None
            starts.append(own_starts + offset)
            tokens.append(own)
            offset += len(own)
        return np.array(starts), np.concatenate(tokens)

    def _score_slice(self, batch: Batch, part: slice, want: int, out: Array) -> int:
        data = batch.values
        if isinstance(data, Sparse):
            starts = data.starts[part.start : part.stop + 1]
            return score_entries(starts, data.indices, data.values[None], self.tables, want, out)
        values = data.rows(part)
        if not self._screens(want, len(out)):
            return score_rows(values, *self._tokens(batch, part), self.tables, want, out)
        left = self._screen.settle(values, out)
        best = np.empty(len(left), np.intp)
        saw = score_rows(values[left], _NO_STARTS, _NO_TOKENS, self.tables, want, best)
        out[left] = best
        return saw

    def _screens(self, want: int, n_rows: int) -> bool:
        unchecked = self.checker.refused & SAW_NOT_BINARY
        return want == WANT_CLASS and not unchecked and pays(self.terms, n_rows)

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.terms, self.threshold)

    def _sum_by_column(self, data: Sparse) -> tuple[Floats, int]:
        sums = self.tables.starts(data.n_rows)

        def add(part: slice) -> int:
            starts = data.starts[part.start : part.stop + 1]
            return add_columns(
                starts, data.indices, data.values[None], part.start, self.tables, sums
            )

        return sums, for_slices(add, data.n_columns, data.step(len(self.labels)), 1)

    def score(self, batch: Batch, want: int, threads: int, public: bool = False) -> Array:
        """Class indices or float64 lines; if `public`, labels or lines in the user's dtype."""
        data, sums, saw = batch.values, None, 0
        if isinstance(data, Sparse):
            if self.threshold is not None or self.checker.refused & SAW_NOT_BINARY:
                data = data.summed()
            # CSC is scored as it lies if the classes are so few that all the scores stay near.
            few = len(self.labels) <= 8 and data.n_rows <= len(data.values) // 8 + (1 << 17)
            if data.by_column and few:
                sums, saw = self._sum_by_column(data)
            else:
                data = data.by_rows()
            batch = Batch(data)
        n_classes = len(self.labels)
        raw_dtype: Any = np.intp if want == WANT_CLASS else np.float64
        dtype = self.classes.array.dtype if want == WANT_CLASS else self._dtype_for(data)
        convert = public and (want == WANT_CLASS or dtype != raw_dtype)
        shape = (data.n_rows,) if want == WANT_CLASS else (data.n_rows, n_classes)
        out = np.empty(shape, dtype if convert else raw_dtype)

        def task(part: slice) -> int:
            raw = np.empty(out[part].shape, raw_dtype) if convert else out[part]
            if sums is None:
                saw = self._score_slice(batch, part, want, raw)
            else:
                saw = score_sums(sums[part], self.tables, want, raw)
            if want == WANT_CLASS and convert:
                self.classes.array.take(raw, out=out[part], mode="clip")
            elif convert:
                out[part] = self.published(raw, data)
            return saw

        step = data.step(n_classes) if sums is None else max(1, (1 << 20) // n_classes)
        if isinstance(data, Dense) and self._screens(want, data.n_rows):
            step = max(1, SCREENED_CELLS // max(data.n_columns, 2 * n_classes))
        step = min(step, _MESSAGES_IN_A_SLICE) if batch.texts else step
        saw |= for_slices(task, data.n_rows, step, threads)
        negative = saw & self.checker.refused & SAW_NEGATIVE
        if negative and isinstance(data, Sparse) and (summed := data.summed()) is not data:
            return self.score(Batch(summed), want, threads, public)
        self.checker.check(saw, data, self._sources())
        if isinstance(data, Dense) and data.n_rows >= _UNSEEN_LEAST:
            self._warn_of_unseen(data)
        return out

    def _sources(self) -> Array | None:
        if isinstance(self.reader, NumberReader) or len(self.reader.used) == len(self.checker.keys):
            return None
        return np.array(sorted(self.reader.used), np.intp)

    def slots(self, values: Array) -> tuple[Array, Array]:
        """The slot of each of the lookup's cells, and which are unseen levels."""
        assert self.terms.lookup is not None
        encoder = self.terms.lookup.encoder
        slots = np.empty((len(values), len(encoder.sizes)), np.int32)
        find_slots(values, encoder, slots)
        first = encoder.first.astype(np.int32)
        return slots, (slots == first) | (slots > first + encoder.sizes.astype(np.int32))

    def _warn_of_unseen(self, data: Dense) -> None:
        lookup = self.terms.lookup
        if lookup is None or not len(lookup.categorical):
            return
        n = min(data.n_rows, _UNSEEN_SAMPLE)
        slots, unseen = self.slots(data.rows(np.arange(n, dtype=np.intp) * data.n_rows // n))
        if unseen.any():
            present = (slots > 0).sum(axis=0)
            shares = unseen.sum(axis=0) / np.maximum(present, 1) * (present >= _UNSEEN_LEAST)
            most = [i for i in lookup.categorical if shares[i] > 0.5]
            if most:
                keys, sources = self.checker.keys, lookup.encoder.sources
                advice.about_unseen({keys[sources[i]]: shares[i] for i in most})

    def batch_of(self, row: Any) -> Any:
        return as_batch(row, self.reader.schema, self.reader.counts, self.reader.text)

    def score_row(self, row: Any, want: int) -> Any:
        """For a row that the compiled scorer declined."""
        return self.score(self.reader.read(self.batch_of(row)), want, 1)[0]
