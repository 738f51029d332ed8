# One column's estimate, in each of the three forms that a term can take, and their sum for one row.
# The terms are added in the order of core/_kernels/score/terms.pxi, so a row has the bits of a
# batch.

cdef enum:
    LOOKUP, NORMAL, SHARED_NORMAL, TOKENS

# A column remembers how it read this many strings, if they have no more than so many characters.
cdef enum:
    MOST_REMEMBERED = 1024
    LONGEST_REMEMBERED = 64


cdef inline object remembered(dict memory, str text, result):
    """Note the result for a string, which took Python to find, and return it."""
    if len(memory) >= MOST_REMEMBERED:
        memory.clear()
    if len(text) <= LONGEST_REMEMBERED:
        memory[text] = result
    return result


cdef class Estimate:
    """What one column adds to the log-posterior of each class. That never changes."""

    cdef int form
    cdef Py_ssize_t n_classes
    cdef Py_ssize_t size, step  # `size` table rows, `step` doubles apart
    cdef const double* table_rows
    cdef readonly object table, reader
    cdef dict recent  # the level or the number of some recent strings

    def __cinit__(self, *arguments, **options):
        self.recent = {}


cdef class Lookup(Estimate):
    """An estimate with a row of `table` for each level. `coder` finds the level of a number.

    A `reader`, if there is one, first turns the cell into a number. `can_be_unseen` says that a
    value may have no level, which deserves a warning if it is the rule. `missing` is the table row
    of a missing cell, if that adds anything. Only a compiled model's tables have that table row.
    `unseen` is the same for a value that has no level.
    """

    cdef Coder rule
    cdef Py_buffer view  # of `table`, which may be a strided part of a compiled model's
    cdef Float64Buffer keys, unseen_row
    cdef object numbers
    cdef readonly object coder, missing, unseen
    cdef readonly bint can_be_unseen

    def __cinit__(
        self, coder, table, reader=None, bint can_be_unseen=False, missing=None, unseen=None
    ):
        cdef int mode = coder.mode
        self.hold(table)
        self.coder = coder
        self.reader = reader
        self.can_be_unseen = can_be_unseen
        self.missing = missing
        self.unseen = unseen
        if unseen is not None:
            self.unseen_row = hold_float64(unseen, self.n_classes)
        cdef Py_ssize_t n_keys = 1 if mode == BY_CODE else self.size - (mode == BY_CUT)
        self.keys = hold_float64(coder.keys, n_keys)
        self.rule = coder_of(mode, self.size, self.keys.data)
        # A LevelReader's mapping can be read without calling it.
        if reader is not None and hasattr(reader, "numbers"):
            self.numbers = reader.numbers

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef int hold(self, table) except -1:
        cdef Py_buffer* view = &self.view
        PyObject_GetBuffer(table, view, PyBUF_RECORDS_RO)
        require(view.ndim == 2 and holds_float64(view) and view.shape[1] > 0)
        self.form = LOOKUP
        self.table = table
        self.table_rows = <const double*>view.buf
        self.size = view.shape[0]
        self.n_classes = view.shape[1]
        self.step = view.strides[0] // <Py_ssize_t>sizeof(double)
        return require(view.strides[1] == sizeof(double) or self.n_classes == 1 or self.size == 0)


cdef class Normal(Estimate):
    """A Gaussian column's estimate.

    `table` has the bytes of each class's mean, scale and log_norm, as `column_density` gives them
    in core/_kernels/estimate/parameters.pyx. `shared` says that they are the same for all classes.
    """

    cdef readonly bint shared

    def __cinit__(self, bytes table not None, bint shared):
        self.form = SHARED_NORMAL if shared else NORMAL
        self.shared = shared
        self.table = table
        self.n_classes = self.step = len(table) // (N_PARAMETERS * sizeof(double))
        self.size = N_PARAMETERS
        self.table_rows = <const double*><const char*>table


cdef class Tokens(Estimate):
    """A text column's estimate, whose `reader` is a MessageScorer."""

    def __cinit__(self, reader):
        self.form = TOKENS
        self.reader = reader
        self.n_classes = reader.n_classes


# What one cell adds: `size` table rows from `table_rows` on, `step` doubles apart. `value` is the
# cell as a batch would encode it.
cdef struct Summand:
    Py_ssize_t step, size
    int form
    double value
    const double* table_rows


# The summands of one row, in the order of their columns.
cdef struct Summands:
    Summand* items
    Py_ssize_t count


cdef inline int find_table_row(Lookup lookup, value, Summand* summand) except -1:
    """Point the summand at a value's row of the table, and return 0, HAS_UNSEEN or DECLINED.

    The summand's size stays 0 if the value adds nothing.
    """
    cdef Py_ssize_t level = UNSEEN
    if lookup.numbers is not None:
        if type(lookup.numbers) is dict:
            found = (<dict>lookup.numbers).get(value)
        else:
            found = lookup.numbers.get(value)
        if found is None and type(value) is str:
            found = lookup.recent.get(value)
            if found is None:
                found = remembered(lookup.recent, value, lookup.reader.search(value))
        elif found is None and to_double(value, &summand.value):
            found = lookup.reader.search(value)
        if found is None:
            return DECLINED
        level = found
        summand.value = NAN if level == MISSING else level
        if level == MISSING:
            return 0 if lookup.missing is None else DECLINED
    elif lookup.reader is not None or not to_double(value, &summand.value):
        return DECLINED
    else:
        level = level_of(&lookup.rule, summand.value)
    if not 0 <= level < lookup.rule.size:
        if lookup.unseen_row is not None:
            summand.table_rows = lookup.unseen_row.data
            summand.size = 1
        return HAS_UNSEEN
    summand.table_rows = lookup.table_rows + level * lookup.step
    summand.size = 1
    return 0


cdef inline int read_summand(Estimate estimate, value, Summand* summand, list held) except -1:
    """Fill in what a cell that is not missing adds, and return 0, HAS_UNSEEN or DECLINED.

    `held` keeps a message's scores alive.
    """
    summand.form = estimate.form
    summand.size = 0
    summand.value = 0
    summand.table_rows = estimate.table_rows
    summand.step = estimate.step
    if estimate.form == TOKENS:
        by_class = estimate.reader.score_one(value)
        if by_class is None:
            return DECLINED
        require(len(<bytes?>by_class) >= estimate.n_classes * <Py_ssize_t>sizeof(double))
        held.append(by_class)
        summand.table_rows = <const double*><const char*><bytes>by_class
        summand.size = 1
    elif not is_builtin(value):
        return DECLINED
    elif estimate.form == LOOKUP:
        return find_table_row(<Lookup>estimate, value, summand)
    elif not to_double(value, &summand.value):
        return DECLINED
    else:
        summand.size = N_PARAMETERS
    return 0


cdef inline const double* parameter(const Summand* normal, int which) noexcept nogil:
    """Return the MEAN, SCALE or LOG_NORM of each class."""
    return normal.table_rows + which * normal.step


cdef inline void add_messages(
    const Compiled* model, Summands summands, double* scores
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(summands.count):
        if summands.items[i].form == TOKENS:
            add_scores(summands.items[i].table_rows, model.n_classes, scores)


cdef double add_summands(const Compiled* model, Summands summands, double* scores) noexcept nogil:
    """Write the row's scores, and return the part of the joint that all classes share."""
    cdef Py_ssize_t i, n = model.n_classes
    cdef const Summand* each
    cdef double shared = 0
    for i in range(model.width):
        scores[i] = model.log_prior[i] if i < n else -INFINITY
    for i in range(summands.count):
        each = &summands.items[i]
        if each.form == NORMAL:
            add_scores(parameter(each, LOG_NORM), n, scores)
        elif each.form == SHARED_NORMAL:
            shared += log_density(
                each.value, parameter(each, MEAN)[0], parameter(each, SCALE)[0],
                parameter(each, LOG_NORM)[0],
            )
    for i in range(summands.count):
        each = &summands.items[i]
        if each.form == NORMAL:
            subtract_squares(each.value, parameter(each, MEAN), parameter(each, SCALE), n, scores)
    for i in range(summands.count):
        if summands.items[i].form == LOOKUP:
            add_scores(summands.items[i].table_rows, n, scores)
    add_messages(model, summands, scores)
    return shared
