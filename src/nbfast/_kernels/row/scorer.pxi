# Scores one raw row against a compiled model, holding the GIL and calling nothing of NumPy's.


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
        add_messages(model, summands, request.scores)
    return flags | conclude(model, &row, request)


cdef class RowScorer(RowAnswerer):
    """The scorer of single rows against a compiled model.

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
    cdef tuple estimates
    cdef double unseen_form
    cdef bint reads_arrays, needs_whole_rows

    def __cinit__(self, compiled, score_declined, *args):
        self._compiled = compiled
        self.score_declined = score_declined
        self.labels = compiled.classes.labels
        self.estimates = compiled.estimates
        self.reader = compiled.format.row_reader(compiled.format.keys.check)
        self.unseen_form = compiled.format.unseen_form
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
            self.served.markers = &self.markers[0]
            self.served.n_markers = self.markers.shape[0]
        self.api = nbfast_scorer(
            NBFAST_API_VERSION, self.model.n_columns, self.model.n_classes, &self.served,
            serve_class, serve_joint,
        )

    cdef inline int read_term(self, const Cell* cell, Summand* summand, list held) except -1:
        """Fill in what one cell adds, which is nothing if its size stays 0. Return the flags."""
        cdef Estimate estimate = <Estimate>self.estimates[cell.position]
        cdef int flags = 0
        summand.size = 0
        summand.value = NAN
        if estimate is None:
            return 0
        value = self.reader.value_of(<object>cell.value)
        if value is not None and estimate.reader is None:
            if self.reader.must_parse(cell.position, value):
                value = self.parse(estimate, cell.position, value)
                flags = HAS_UNSEEN if value == self.unseen_form else 0
        if value is None:
            return 0
        return flags | read_summand(estimate, value, summand, held)

    cdef object parse(self, Estimate estimate, Py_ssize_t position, value):
        """Return the number or the code of a value in a column of numbers, or None if missing."""
        # A strict scorer shares its estimates with others, and reads some strings otherwise.
        if type(value) is not str or self.reader.strict:
            return self.reader.parse(position, value)
        number = self.reader.parse_usual(position, value)
        if number is None:
            number = estimate.recent.get(value)
        if number is None:
            number = remembered(estimate.recent, value, self.reader.as_number(position, value))
        return number

    cdef int score_terms(self, Cells cells, const Request* request, double* values) except -1:
        """Write the answer of NaiveBayes for a row.

        Unless `values` is NULL it gets the row as a batch would encode it, and the model's tables
        score that.
        """
        cdef list held = [] if self.model.n_text_columns else None
        cdef Doubles room
        cdef Py_ssize_t i
        cdef int flags = 0
        if not claim(&room, cells.count * sizeof(Summand) // sizeof(double) + 1):
            raise MemoryError
        cdef Summands summands = Summands(<Summand*>room.start, 0)
        cdef Summand* summand
        try:
            for i in range(cells.count):
                summand = &summands.items[summands.count]
                flags |= self.read_term(&cells.items[i], summand, held)
                summands.count += summand.size > 0
                if values != NULL:
                    values[cells.items[i].position] = summand.value
            if flags & DECLINED:
                return DECLINED
            if values != NULL:
                return flags | conclude_whole_row(self.model, values, summands, request)
            return flags | conclude_summands(self.model, summands, request)
        finally:
            release(&room)

    cdef int score_whole_row(self, Cells cells, const Request* request, double* values) except -1:
        """Encode a row as `values`, which has room for all the columns, and write its answer."""
        cdef Py_ssize_t i
        for i in range(self.model.n_columns):
            values[i] = NAN
        if self.estimates is not None:
            return self.score_terms(cells, request, values)
        if not self.reader.read_numbers(cells):
            return DECLINED
        for i in range(cells.count):
            values[cells.items[i].position] = cells.items[i].number
        cdef ArrayView matrix = row_of(values, self.model.n_columns)
        return score_array(self.model, &matrix, request)

    cdef int score_counts(self, Cells cells, double* scores) except -1:
        """Sum the scores of a row of counts, in which a column that it lacks is 0."""
        cdef Totals totals = Totals(0, 0)
        cdef Py_ssize_t i
        cdef double count
        cdef int flags = 0
        if not self.reader.read_numbers(cells):
            return DECLINED
        memcpy(scores, self.model.bias, self.model.width * sizeof(double))
        for i in range(cells.count):
            count = cells.items[i].number
            flags |= check_values(&count, 1, &self.model.rules, &count, 0)
            add_count(self.model, cells.items[i].position, count, scores, &totals)
        add_totals(self.model, totals, scores)
        return flags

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
        cdef Doubles values
        cdef int flags = DECLINED
        if self.reads_arrays and not self.served.n_markers and open_row(row, &buffer, &matrix):
            if matrix.columns == model.n_columns:
                flags = score_array(model, &matrix, request)
            PyBuffer_Release(&buffer)
            return flags
        if model.linear.size and type(row) is not dict and is_csr(row):
            flags = self.score_csr(row, request.scores)
            return DECLINED if flags & DECLINED else flags | conclude(model, NULL, request)
        cdef Cells cells = self.reader.read_to_score(row)
        if cells is None:
            return DECLINED
        if model.linear.size and cells.count < model.n_columns:
            flags = self.score_counts(cells, request.scores)
            return DECLINED if flags & DECLINED else flags | conclude(model, NULL, request)
        if self.estimates is not None and not self.needs_whole_rows:
            return self.score_terms(cells, request, NULL)
        if not claim(&values, model.n_columns):
            raise MemoryError
        try:
            return self.score_whole_row(cells, request, values.start)
        finally:
            release(&values)

    cdef int answer(self, row, int want, void* out) except -1:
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
            self.reader.check_keys(row, True)
        return DECLINED

    cdef object answer_as_batch(self, row, int want):
        return self.score_declined(self._compiled, row, want)

    def _decide(self, row):
        """Return what an explanation of a row starts from, or None if the row is declined.

        That is the row as a batch would encode it, its cells by position, the index of its class,
        its log-probabilities and its joint log-probabilities.
        """
        cdef Py_ssize_t i, best = 0, n = self.model.n_classes
        cdef Cells cells = None
        cdef Doubles room
        cdef int flags = 0
        if not (self.model.linear.size and (type(row) is ndarray or is_csr(row))):
            cells = self.reader.read_to_score(row)
        if cells is None or (self.model.linear.size and cells.count < self.model.n_columns):
            return None
        cdef Float64Buffer values = new_float64((1, self.model.n_columns))
        if not claim(&room, self.model.width + 2 * n):
            raise MemoryError
        cdef double* logs = room.start + self.model.width
        cdef Request[3] requests = [
            Request(WANT_CLASS, &best, room.start), Request(WANT_LOG_PROBA, logs, room.start),
            Request(WANT_JOINT, logs + n, room.start),
        ]
        try:
            for i in range(3):
                flags |= self.score_whole_row(cells, &requests[i], values.data)
                if is_refused(self.model, flags) or flags & HAS_FRACTION:
                    return None
            given = {cell.position: <object>cell.value for cell in cells.items[:cells.count]}
            posterior = [logs[i] for i in range(n)]
            return values.array(), given, best, posterior, [logs[n + i] for i in range(n)]
        finally:
            release(&room)

    def _refuse_unknown_keys(self):
        self.reader.strict = True

    def _capsule(self):
        """Return the capsule of the C interface, or None unless the model reads arrays."""
        return new_capsule(&self.api, self) if self.reads_arrays else None
