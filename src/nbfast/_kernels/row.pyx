# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Scores one raw row, holding the GIL and calling nothing of NumPy's.

This reader only takes rows that are plainly good. It declines any other, which then goes
through the batch code as a batch of one, so the two cannot differ in a check or an error.
"""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport qsort

import numpy as np

include "capsule.pxi"

cdef object ndarray = np.ndarray
cdef object ABSENT = object()
cdef int DECLINED = SAW_BAD_INDEX


cpdef enum:
    IGNORED = 0
    NUMBER = 1
    LEVEL = 2  # with the bits of the sorts of level that it accepts
    TEXT = 3
    TAKES_STRINGS = 4
    TAKES_NUMBERS = 8


cdef bint open_row(array, Py_buffer* buffer, Matrix* row) except -1:
    """View a one-dimensional array of native numbers. If True, the caller releases `buffer`."""
    cdef char code = 0
    if type(array) is not ndarray:
        return False
    try:
        PyObject_GetBuffer(array, buffer, PyBUF_RECORDS_RO)
    except ValueError:  # a dtype that has no buffer format
        return False
    if buffer.ndim == 1 and buffer.format[0] and not buffer.format[1]:
        code = buffer.format[0]
    if code not in b"fdbhilqBHILQ?":
        PyBuffer_Release(buffer)
        return False
    row[0] = Matrix(
        <const char*>buffer.buf, type_of(code in b"fd", code in b"bhilq", buffer.itemsize),
        buffer.itemsize, 1, buffer.shape[0], 0, buffer.strides[0],
    )
    return True


cdef inline bint holds_indices(const Matrix* row) noexcept:
    return (row.type == NBF_I32 or row.type == NBF_I64) and row.column_step == row.size


cdef int compare_columns(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const double*>a)[0], second = (<const double*>b)[0]
    return (first > second) - (first < second)


cdef class RowScorer:
    """`predictor` has the tables, and the plan by which to read a row."""

    cdef Served served
    cdef const Model* model
    cdef nbfast_scorer api
    cdef readonly object _predictor
    cdef tuple labels, names, readers
    cdef dict positions
    cdef bytes roles
    cdef frozenset string_markers
    cdef object tables, markers, plain
    cdef bint numeric, whole_row_is_text

    def __cinit__(self, predictor, *args):
        cdef const double[::1] markers
        plan = predictor.row_plan
        self._predictor, self.labels, self.tables = predictor, predictor.labels, predictor.tables
        self.model = self.served.model = model_of(self.tables)
        (
            self.names, self.positions, self.roles, self.readers, self.string_markers,
            self.markers, self.plain, self.numeric, self.whole_row_is_text,
        ) = plan
        if len(self.markers):
            markers = self.markers
            self.served.markers, self.served.n_markers = &markers[0], markers.shape[0]
        self.api = nbfast_scorer(
            NBFAST_API_VERSION, self.model.n_columns, self.model.n_classes, &self.served,
            serve_class, serve_joint,
        )

    cdef bint read_cell(self, cell, Py_ssize_t j, int role, double* out) except -1:
        """Write what the tables know a cell by: its number, or its level's. False to decline."""
        cdef bint is_string = type(cell) is str
        if not (is_string or type(cell) is float or type(cell) is int or type(cell) is bool):
            try:
                cell = self.plain(cell)
            except (TypeError, ValueError):
                return False
            is_string = type(cell) is str
        out[0] = NAN
        if role != NUMBER:
            level = (<dict>self.readers[j]).get(cell)
            if level is not None:
                out[0] = <Py_ssize_t>level
                return True
        if cell is None:
            return True
        if is_string:
            return role & TAKES_STRINGS != 0 or cell in self.string_markers
        try:
            out[0] = unmarked(&self.served, cell)
        except OverflowError:
            return False
        if role == NUMBER or out[0] != out[0]:
            return True
        if fabs(out[0]) > DBL_MAX:
            return False
        out[0] = NAN  # an unseen level
        return role & TAKES_NUMBERS != 0

    cdef int add_text(self, cell, Py_ssize_t j, const Linear* linear, double* scores) except -1:
        cdef int64_t starts[2]
        cdef Sparse tokens
        if cell is None or cell is ABSENT:
            return 0
        if isinstance(cell, str) and cell in self.string_markers:
            return 0
        numbers = self.readers[j].encode_one(cell, False, linear.size)
        if numbers is None:
            return 0 if type(cell) is float and cell != cell else DECLINED
        starts[0], starts[1] = 0, len(<bytes>numbers) // 4
        tokens = tokens_of(
            starts, <const int32_t*><const char*><bytes>numbers, <Py_ssize_t>starts[1], linear.size
        )
        return add_sparse(self.model, linear, &tokens, 0, 1, scores)

    cdef int score_cells(self, row, bint by_name, double* scores, int want, void* out) except -1:
        """Score a dict, or a tuple of the right length."""
        cdef Py_ssize_t j, t = 0, n = self.model.n_columns, shared = 0
        cdef const char* roles = NULL
        cdef int role, saw
        cdef Doubles values
        cdef Matrix matrix
        if self.roles is not None:
            roles = self.roles
        if not claim(&values, n):
            raise MemoryError
        try:
            for j in range(n):
                cell = self.cell_of(row, j, by_name)
                shared += cell is not ABSENT
                role = NUMBER if roles == NULL else roles[j]
                if cell is ABSENT or role == IGNORED or role == TEXT:
                    values.start[j] = NAN
                elif not self.read_cell(cell, j, role, values.start + j):
                    return DECLINED
            if not shared and len(row):
                return DECLINED
            matrix = row_of(values.start, n)
            saw = score_one(self.model, &matrix, scores)
            for j in range(n if self.model.n_texts else 0):
                if roles[j] == TEXT:
                    saw |= self.add_text(
                        self.cell_of(row, j, by_name), j, &self.model.texts[t], scores
                    )
                    t += 1
            return saw | conclude(self.model, &matrix, 0, 1, scores, want, out)
        finally:
            release(&values)

    cdef inline cell_of(self, row, Py_ssize_t j, bint by_name):
        if not by_name:
            return (<tuple>row)[j]
        return (<dict>row).get(j if self.names is None else self.names[j], ABSENT)

    cdef int score_counts(self, dict row, double* scores) except -1:
        """Score a dict from column to count, in the order of the columns, as a dense row is."""
        cdef Py_ssize_t i, n = 0, room = len(row)
        cdef Doubles pairs
        cdef double* pair
        cdef int saw = 0
        if not claim(&pairs, 2 * room):
            raise MemoryError
        try:
            for key, cell in row.items():
                if self.names is not None:
                    key = self.positions.get(key)
                    if key is None:
                        continue
                elif type(key) is not int or not 0 <= key < self.model.n_columns:
                    return DECLINED
                if n == room or not self.read_cell(cell, 0, NUMBER, pairs.start + 2 * n + 1):
                    return DECLINED
                pairs.start[2 * n] = <Py_ssize_t>key
                n += 1
            if room and not n:
                return DECLINED
            qsort(pairs.start, n, 16, compare_columns)
            start_scores(self.model, 1, scores)
            for i in range(n):
                pair = pairs.start + 2 * i
                saw |= check_values(pair + 1, 1, &self.model.rules, pair + 1, 0)
                add_entry(self.model, &self.model.counts, <Py_ssize_t>pair[0], pair[1], scores)
            return saw
        finally:
            release(&pairs)

    cdef int score_csr(self, row, double* scores) except -1:
        cdef Py_buffer buffers[3]
        cdef Matrix parts[3]
        cdef Sparse entries
        cdef Py_ssize_t i, opened = 0
        shape = row.shape
        if shape != (1, self.model.n_columns) and shape != (self.model.n_columns,):
            return DECLINED
        try:
            for array in (row.indptr, row.indices, row.data):
                if not open_row(array, &buffers[opened], &parts[opened]):
                    return DECLINED
                opened += 1
            if not (
                holds_indices(&parts[0]) and holds_indices(&parts[1]) and parts[0].columns == 2
                and value_at(&parts[0], 0, 0) == 0
                and value_at(&parts[0], 0, 1) == parts[1].columns == parts[2].columns
            ):
                return DECLINED
            if self.model.rules.refused & SAW_NOT_BINARY or self.model.rules.threshold >= 0:
                for i in range(1, parts[1].columns):  # duplicates must be summed first
                    if value_at(&parts[1], 0, i) <= value_at(&parts[1], 0, i - 1):
                        return DECLINED
            entries = sparse_from(
                parts[0].cells, parts[1].cells, parts[0].size, parts[1].size,
                parts[1].columns, self.model.n_columns, parts[2],
            )
            start_scores(self.model, 1, scores)
            return add_sparse(self.model, &self.model.counts, &entries, 0, 1, scores)
        finally:
            for i in range(opened):
                PyBuffer_Release(&buffers[i])

    cdef int score_row(self, row, double* scores, int want, void* out) except -1:
        cdef const Model* model = self.model
        cdef Py_buffer buffer
        cdef Matrix matrix
        cdef int saw = DECLINED
        if type(row) is ndarray:
            if self.numeric and not self.served.n_markers and open_row(row, &buffer, &matrix):
                if matrix.columns == model.n_columns:
                    saw = score_one(model, &matrix, scores)
                    saw |= conclude(model, &matrix, 0, 1, scores, want, out)
                PyBuffer_Release(&buffer)
                return saw
            if self.whole_row_is_text or row.ndim != 1 or row.dtype.kind not in "biufOU":
                return DECLINED
            row = row.tolist()
        if isinstance(row, dict):
            if not model.counts.size:
                return self.score_cells(row, True, scores, want, out)
            saw = self.score_counts(<dict>row, scores)
        elif self.whole_row_is_text:
            if isinstance(row, (list, tuple)) and len(row) == 1:  # a token, or a row?
                return DECLINED
            return self.score_cells((row,), False, scores, want, out)
        elif type(row) is list or type(row) is tuple:
            row = tuple(row)
            if len(<tuple>row) == model.n_columns:
                return self.score_cells(row, False, scores, want, out)
        elif model.counts.size and getattr(row, "format", None) == "csr":
            saw = self.score_csr(row, scores)
        if saw & DECLINED:
            return DECLINED
        return saw | conclude(model, NULL, 0, 1, scores, want, out)

    cdef bint answer(self, row, int want, void* out) except -1:
        cdef Doubles scores
        cdef int saw
        if not claim(&scores, self.model.width):
            raise MemoryError
        try:
            saw = self.score_row(row, scores.start, want, out)
        finally:
            release(&scores)
        # A fractional code deserves the warning that the batch code gives.
        return not (is_refused(self.model, saw) or saw & SAW_FRACTION)

    def predict_one(self, row):
        """Return the most probable label of one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix

        Returns
        -------
        label : str, bool, int or float
        """
        cdef Py_ssize_t best = 0
        if not self.answer(row, WANT_CLASS, &best):
            best = self._predictor.score_row(row, WANT_CLASS)
        return self.labels[best]

    def predict_proba_one(self, row):
        """Return the probability of each label for one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix

        Returns
        -------
        probabilities : dict from label to float
        """
        cdef Doubles out
        cdef Py_ssize_t k, n = self.model.n_classes
        if not claim(&out, n):
            raise MemoryError
        try:
            if self.answer(row, WANT_PROBA, out.start):
                return {self.labels[k]: out.start[k] for k in range(n)}
        finally:
            release(&out)
        return dict(zip(self.labels, self._predictor.score_row(row, WANT_PROBA).tolist()))

    @cython.boundscheck(True)
    def _score_few(self, rows, int want):
        """Score some rows as a batch would, or return None if one is declined."""
        cdef Py_ssize_t i, n = len(rows)
        cdef Py_ssize_t[::1] classes
        cdef double[:, ::1] numbers
        cdef void* place
        if want == WANT_CLASS:
            classes = out = np.empty(n, np.intp)
        else:
            numbers = out = np.empty((n, self.model.n_classes))
        for i in range(n):
            place = <void*>&classes[i] if want == WANT_CLASS else <void*>&numbers[i, 0]
            if not self.answer(rows[i], want, place):
                return None
        return out

    def _capsule(self):
        return new_capsule(&self.api, self) if self.numeric else None
