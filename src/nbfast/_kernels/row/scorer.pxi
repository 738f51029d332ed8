# Scores one raw row against a compiled model, holding the GIL and calling nothing of NumPy's.
#
# This takes only rows that are plainly good. It declines any other, which then goes through the
# batch code as a batch of one, so the two cannot differ in a check or an error.


cdef bint open_row(array, Py_buffer* buffer, ArrayView* row) except -1:
    """View a one-dimensional array of native numbers. If True, the caller releases `buffer`."""
    if type(array) is not ndarray:
        return False
    try:
        PyObject_GetBuffer(array, buffer, PyBUF_RECORDS_RO)
    except ValueError:  # a dtype that has no buffer format
        return False
    if buffer.ndim == 1 and fill_view(buffer, row):
        return True
    PyBuffer_Release(buffer)
    return False


cdef int conclude_summands(
    const Compiled* model, Summands summands, const Request* request
) noexcept nogil:
    """Add up a row's summands and write its answer, with no use of the model's tables."""
    cdef double shared = add_summands(model, summands, request.scores)
    cdef int flags = conclude(model, NULL, request)
    cdef Py_ssize_t k
    if request.want == WANT_JOINT:
        for k in range(model.n_classes):
            (<double*>request.out)[k] += shared
    return flags


cdef int conclude_whole_row(
    const Compiled* model, const double* values, Summands summands, const Request* request
) noexcept nogil:
    """Score a row's `values` by the model's tables, as a batch would, and write its answer.

    Only text columns are read from the summands.
    """
    cdef ArrayView row = row_of(values, model.n_columns)
    cdef int flags = row_functions.score_dense(model, &row, request.scores)
    if model.n_text_columns:
        sort_summands(summands)
        add_messages(model, summands, request.scores)
    return flags | conclude(model, &row, request)


cdef inline object as_answer(tuple labels, int want, const double* out):
    """Return a label for WANT_CLASS, and otherwise a dict from label to number."""
    cdef Py_ssize_t k
    if want == WANT_CLASS:
        return labels[(<const Py_ssize_t*>out)[0]]
    return {labels[k]: out[k] for k in range(len(labels))}


def score_cells(
    list cells, list estimates, log_prior, bint bounded, tuple labels, int want
):
    """Score `RowReader.cells` from an estimate, or None, for each, with no compiled model.

    Returns a label or a dict of probabilities, or None if the row is declined.
    """
    cdef Py_ssize_t i, n = len(labels), width = round_up(n, NBF_MOST_LANES)
    cdef Estimate estimate
    cdef Compiled model
    cdef Doubles room
    cdef list held = []
    cdef Float64Buffer given_prior = hold_float64(log_prior, n)
    require(len(cells) == len(estimates))
    memset(&model, 0, sizeof(Compiled))
    # The room holds the scores, the answer and the prior, and then the summands.
    if not claim(&room, 3 * width + len(cells) * sizeof(Summand) // sizeof(double) + 1):
        raise MemoryError
    cdef double* prior = room.start + 2 * width
    cdef Request request = Request(want, out=room.start + width, scores=room.start)
    cdef Summands summands = Summands(<Summand*>(room.start + 3 * width), 0)
    cdef Summand* summand
    model.n_classes = n
    model.width = width
    model.bounded = bounded
    model.log_prior = prior
    try:
        for i in range(width):
            prior[i] = given_prior.data[i] if i < n else -INFINITY
        for i in range(len(cells)):
            estimate = estimates[i]
            if estimate is not None:
                require(estimate.n_classes == n)
                summand = &summands.items[summands.count]
                summand.position, value = cells[i]
                if read_summand(estimate, value, summand, held) & DECLINED:
                    return None
                summands.count += summand.size > 0
        if conclude_summands(&model, summands, &request):
            return None
        return as_answer(labels, want, <double*>request.out)
    finally:
        release(&room)


# A column of a dict of counts and its count; or a class and its probability.
cdef struct Indexed:
    Py_ssize_t position
    double value


cpdef Py_ssize_t check_top(top) except -1:
    """Check the argument `top`, and return it as a C integer."""
    if not isinstance(top, (int, np.integer)) or isinstance(top, bool) or top < 1:
        raise ValueError(f"top is {reprlib.repr(top)}; give a number of at least 1, or None")
    return min(top, 1 << 30)


cdef int compare_ranks(const void* a, const void* b) noexcept nogil:
    """Order two entries for `qsort`: the larger value first, and then the earlier position."""
    cdef double first = (<const Indexed*>a).value, second = (<const Indexed*>b).value
    return (first < second) - (first > second) or compare_positions(a, b)


cdef void rank(const double* values, Py_ssize_t n, Py_ssize_t top, Indexed* best) noexcept nogil:
    """Write the `top` largest of n values in order, the earlier of two equals first.

    `best` has room for 2 * top. Whenever that is full, the worse half goes.
    """
    cdef Py_ssize_t k, count = 0
    cdef double least = NAN  # until the first sort, any value is taken
    for k in range(n):
        if not values[k] <= least:
            best[count], count = Indexed(k, values[k]), count + 1
            if count == 2 * top:
                qsort(best, count, sizeof(Indexed), compare_ranks)
                count = top
                least = best[top - 1].value
    qsort(best, count, sizeof(Indexed), compare_ranks)


cdef class RowScorer:
    """Scores single rows against a compiled model.

    `score_declined(model, row, want)` is called for a row that this code declines. The methods
    named `score_...` return HAS_ flags, which include DECLINED for such a row.

    Arrays and sparse rows read the model's tables, as a batch does. A dict or a list for
    NaiveBayes reads the estimates of its own cells, so it costs what the row does, unless the
    model `needs_whole_rows`.
    """

    cdef Served served
    cdef const Compiled* model
    cdef nbfast_scorer api
    cdef readonly object _compiled
    cdef object score_declined
    cdef const double[::1] markers
    cdef RowReader reader
    cdef tuple labels, estimates
    cdef bint reads_arrays, needs_whole_rows

    def __cinit__(self, compiled, score_declined, *args):
        self._compiled = compiled
        self.score_declined = score_declined
        self.labels = compiled.classes.labels
        self.estimates = compiled.estimates
        self.reader = compiled.format.row_reader()
        self.reads_arrays = compiled.reads_arrays
        self.needs_whole_rows = compiled.needs_whole_rows
        self.model = self.served.model = model_of(compiled.kernel)
        require(self.reader.n_columns == self.model.n_columns)
        require(len(self.labels) == self.model.n_classes)
        require(self.estimates is None or len(self.estimates) == self.model.n_columns)
        for estimate in self.estimates or ():
            require(estimate is None or (<Estimate?>estimate).n_classes == len(self.labels))
        self.markers = compiled.format.missing_rule.numbers
        if self.markers.shape[0]:
            self.served.markers, self.served.n_markers = &self.markers[0], self.markers.shape[0]
        self.api = nbfast_scorer(
            NBFAST_API_VERSION, self.model.n_columns, self.model.n_classes, &self.served,
            serve_class, serve_joint,
        )

    cdef inline int read_term(
        self, Py_ssize_t position, cell, Summands* summands, double* values, list held
    ) except -1:
        """Append what one value adds to the summands, if it adds anything, and return the flags."""
        cdef Estimate estimate = <Estimate>self.estimates[position]
        if estimate is None:
            return 0
        value = self.reader.value_of(cell)
        if value is None:
            return 0
        cdef int flags = 0
        if estimate.reader is None and self.reader.must_parse(position, value):
            value = self.reader.as_number(position, value)
            if value is None:
                return 0
            if <double>value == self.reader.unseen_form:
                flags = HAS_UNSEEN
        cdef Summand* summand = &summands.items[summands.count]
        flags |= read_summand(estimate, value, summand, held)
        summand.position = position
        if self.needs_whole_rows:
            values[position] = summand.value
        summands.count += summand.size > 0
        return flags

    cdef int score_terms(self, row, const Request* request) except -1:
        """Write the answer of NaiveBayes for a row that `RowReader.shaped` gave."""
        cdef Py_ssize_t position, known = 0, most = len(row)
        cdef list held = [] if self.model.n_text_columns else None
        cdef Doubles room
        cdef int flags = 0
        cdef Py_ssize_t n_values = self.model.n_columns if self.needs_whole_rows else 0
        if not claim(&room, n_values + most * sizeof(Summand) // sizeof(double) + 1):
            raise MemoryError
        cdef double* values = room.start
        cdef Summands summands = Summands(<Summand*>(values + n_values), 0)
        for position in range(n_values):
            values[position] = NAN
        try:
            if type(row) is tuple:
                for position in range(most):
                    cell = (<tuple>row)[position]
                    flags |= self.read_term(position, cell, &summands, values, held)
            else:
                for key, cell in (<dict>row).items():
                    position = self.reader.position_of(key)
                    if position >= 0 and known < most:
                        known += 1
                        flags |= self.read_term(position, cell, &summands, values, held)
                if self.reader.messages and most and not known:  # it may be a bag
                    return DECLINED
                respelt = self.reader.check_keys(row, known)
                if respelt is not None:
                    return self.score_terms(respelt, request)
            if flags & DECLINED:
                return DECLINED
            if n_values:
                return flags | conclude_whole_row(self.model, values, summands, request)
            return flags | conclude_summands(self.model, summands, request)
        finally:
            release(&room)

    cdef inline bint read_number(self, cell, double* out) except -1:
        """Write a cell to `out` as a double, or return False unless it is a finite number."""
        value = self.reader.value_of(cell)
        return is_builtin(value) and type(value) is not str and to_double(value, out)

    cdef int score_numbers(self, row, const Request* request) except -1:
        """Write the answer of a scikit-learn class for a row that `RowReader.shaped` gave.

        The row must have every column.
        """
        cdef Py_ssize_t position, known = 0, n = self.model.n_columns
        cdef Doubles values
        cdef ArrayView matrix
        if not claim(&values, n):
            raise MemoryError
        try:
            if type(row) is tuple:
                for position in range(n):
                    if not self.read_number((<tuple>row)[position], values.start + position):
                        return DECLINED
            else:
                for position in range(n):
                    values.start[position] = NAN
                for key, cell in (<dict>row).items():
                    position = self.reader.position_of(key)
                    if position >= 0 and not self.read_number(cell, values.start + position):
                        return DECLINED
                    known += position >= 0
                self.reader.check_keys(row, known)
            matrix = row_of(values.start, n)
            return score_array(self.model, &matrix, request)
        finally:
            release(&values)

    cdef int score_counts(self, dict row, double* scores) except -1:
        """Score a dict from column to count, in the order of the columns, as a dense row is."""
        cdef Py_ssize_t i, position, n = 0, most = len(row)
        cdef Totals totals = Totals(0, 0)
        cdef Doubles room
        cdef int flags = 0
        if not claim(&room, most * sizeof(Indexed) // sizeof(double)):
            raise MemoryError
        cdef Indexed* entries = <Indexed*>room.start
        try:
            for key, cell in row.items():
                position = self.reader.position_of(key)
                if position < 0 and self.reader.positions is not None:
                    continue
                if position < 0 or n == most or not self.read_number(cell, &entries[n].value):
                    return DECLINED
                entries[n].position = position
                n += 1
            if self.reader.strict or not n:  # no column is required, as an absent key is 0
                self.reader.check_keys(row, n)
            qsort(entries, n, sizeof(Indexed), compare_positions)
            memcpy(scores, self.model.bias, self.model.width * sizeof(double))
            for i in range(n):
                flags |= check_values(&entries[i].value, 1, &self.model.rules, &entries[i].value, 0)
                add_count(self.model, entries[i].position, entries[i].value, scores, &totals)
            add_totals(self.model, totals, scores)
            return flags
        finally:
            release(&room)

    cdef int score_csr(self, row, double* scores) except -1:
        """Sum the scores of a CSR matrix of one row. One that is at all irregular is declined."""
        cdef Py_buffer buffers[3]
        cdef ArrayView parts[3]
        cdef SparseView entries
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
            if self.model.rules.refused & HAS_NOT_BINARY or self.model.rules.threshold >= 0:
                for i in range(1, parts[1].columns):  # duplicates must be summed first
                    if value_at(&parts[1], 0, i) <= value_at(&parts[1], 0, i - 1):
                        return DECLINED
            entries = sparse_from(
                parts[0].cells, parts[1].cells, parts[0].size, parts[1].size,
                parts[1].columns, self.model.n_columns, parts[2],
            )
            return row_functions.score_sparse(self.model, &entries, 0, scores)
        finally:
            for i in range(opened):
                PyBuffer_Release(&buffers[i])

    cdef int score_row(self, row, const Request* request) except -1:
        """Score a row in whichever way suits its type and the model, and write its answer."""
        cdef const Compiled* model = self.model
        cdef Py_buffer buffer
        cdef ArrayView matrix
        cdef int flags = DECLINED
        if self.reads_arrays and not self.served.n_markers and open_row(row, &buffer, &matrix):
            if matrix.columns == model.n_columns:
                flags = score_array(model, &matrix, request)
            PyBuffer_Release(&buffer)
            return flags
        cells = self.reader.shaped(row)
        if cells is not None and self.estimates is not None:
            return self.score_terms(cells, request)
        if model.linear.size and type(cells) is dict:
            flags = self.score_counts(<dict>cells, request.scores)
        elif cells is not None:
            return self.score_numbers(cells, request)
        elif model.linear.size and getattr(row, "format", None) == "csr":
            flags = self.score_csr(row, request.scores)
        if flags & DECLINED:
            return DECLINED
        return flags | conclude(model, NULL, request)

    cdef int answer(self, row, int want, void* out) except -1:
        """Write a row's answer to `out`, and return DECLINED, HAS_UNSEEN or 0."""
        cdef Doubles scores
        cdef int flags
        if not claim(&scores, self.model.width):
            raise MemoryError
        cdef Request request = Request(want, out, scores.start)
        try:
            flags = self.score_row(row, &request)
        finally:
            release(&scores)
        # A fractional code deserves the warning that the batch code gives.
        if not (is_refused(self.model, flags) or flags & HAS_FRACTION):
            return flags & HAS_UNSEEN
        if self.reader.strict:  # which a batch is not
            self.reader.keys.check(row, True)
        return DECLINED

    cdef int write_scores(self, row, int want, double* out) except -1:
        """Write a number for each class to `out`, by the batch code if the row is declined."""
        cdef Py_ssize_t k
        if self.answer(row, want, out) == DECLINED:
            by_class = self.score_declined(self._compiled, row, want).tolist()
            for k in range(self.model.n_classes):
                out[k] = by_class[k]
        return 0

    def predict_one(self, row):
        """Return the most probable label of one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix

        Returns
        -------
        label : str, bool, int or float

        Raises
        ------
        CellError
            If a cell holds what its column cannot take, such as a string among numbers.
        ValueError
            If the row does not fit the columns, or a strict scorer meets an unknown key.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.scorer().predict_one({"sky": "rain"})
        'in'
        """
        cdef Py_ssize_t best = 0
        if self.answer(row, WANT_CLASS, &best) == DECLINED:
            best = self.score_declined(self._compiled, row, WANT_CLASS)
        return self.labels[best]

    def predict_proba_one(self, row, top=None):
        """Return the probability of each label for one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix
        top : int, optional
            Give only this many of the likeliest labels, the best first.

        Returns
        -------
        probabilities : dict from label to float

        Raises
        ------
        CellError, ValueError
            As in `predict_one`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> list(model.scorer().predict_proba_one({"sky": "sun"}, top=1))
        ['out']
        """
        cdef Py_ssize_t i, n = self.model.n_classes
        cdef Py_ssize_t kept = 0 if top is None else min(check_top(top), n)
        cdef Doubles out
        # With `top`: the probabilities, their logs, and 2 * kept entries of two doubles each.
        if not claim(&out, 2 * n + 4 * kept if kept else n):
            raise MemoryError
        cdef double* shares = out.start
        cdef Indexed* best = <Indexed*>(shares + 2 * n) if kept else NULL
        try:
            self.write_scores(row, WANT_PROBA, shares)
            if not kept:
                return as_answer(self.labels, WANT_PROBA, shares)
            rank(shares, n, kept, best)
            if best[kept - 1].value == 0:  # only their logs tell the unlikeliest apart
                self.write_scores(row, WANT_LOG_PROBA, shares + n)
                rank(shares + n, n, kept, best)
            return {self.labels[best[i].position]: shares[best[i].position] for i in range(kept)}
        finally:
            release(&out)

    @cython.boundscheck(True)
    def _score_rows(self, rows, int want):
        """Return the rows' answers, as a batch would, and how many had an unseen level.

        Returns None if any row is declined.
        """
        cdef Py_ssize_t i, n = len(rows), unseen = 0
        cdef Py_ssize_t[::1] classes
        cdef double[:, ::1] numbers
        cdef void* place
        cdef int flags
        cdef bint dicts = n > 0 and isinstance(rows, (list, tuple)) and isinstance(rows[0], dict)
        if want == WANT_CLASS:
            classes = out = np.empty(n, np.intp)
        else:
            numbers = out = np.empty((n, self.model.n_classes))
        for i in range(n):
            row = rows[i]
            place = <void*>&classes[i] if want == WANT_CLASS else <void*>&numbers[i, 0]
            if dicts and not isinstance(row, dict):
                return None
            flags = self.answer(row, want, place)
            if flags == DECLINED:
                return None
            unseen += flags != 0
            PyErr_CheckSignals()
        return out, unseen

    def _refuse_unknown_keys(self):
        self.reader.strict = True

    def _capsule(self):
        """Return the capsule of the C interface, or None unless the model reads arrays."""
        return new_capsule(&self.api, self) if self.reads_arrays else None
