# What every way of scoring one row shares: room for its scores, and their turning into an answer.

cdef object ndarray = np.ndarray
cdef int DECLINED = HAS_BAD_INDEX  # so a kernel that meets one declines the row too


cdef enum:
    STACK_DOUBLES = 512


# Doubles on the caller's stack if they fit, so that threads share nothing.
cdef struct Doubles:
    double* start
    double stack[STACK_DOUBLES]


cdef inline bint claim(Doubles* doubles, Py_ssize_t n) noexcept nogil:
    """Point `doubles.start` at n doubles, or return False if there is no memory.

    After True, the caller must `release` them.
    """
    doubles.start = &doubles.stack[0] if n <= STACK_DOUBLES else <double*>malloc(n * sizeof(double))
    return doubles.start != NULL


cdef inline void release(Doubles* doubles) noexcept nogil:
    if doubles.start != &doubles.stack[0]:
        free(doubles.start)


cdef inline int compare(Py_ssize_t first, Py_ssize_t second) noexcept nogil:
    return (first > second) - (first < second)


cdef inline ArrayView row_of(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t size = sizeof(double)
    return ArrayView(
        <const char*>values, NBF_F64, size, rows=1, columns=n, row_step=n * size, column_step=size
    )


# What is asked about one row: one of the WANT_ constants, where the answer goes (a Py_ssize_t or
# n_classes doubles), and `model.width` doubles in which to sum the scores.
cdef struct Request:
    int want
    void* out
    double* scores


cdef inline int conclude(
    const Compiled* model, const ArrayView* row, const Request* request
) noexcept nogil:
    """Turn the summed scores into the answer."""
    return row_functions.conclude(model, row, request.scores, request.want, request.out)


cdef inline int score_array(
    const Compiled* model, const ArrayView* row, const Request* request
) noexcept nogil:
    cdef int flags = row_functions.score_dense(model, row, request.scores)
    return flags | conclude(model, row, request)


cdef inline bint is_refused(const Compiled* model, int flags) noexcept nogil:
    """Return whether the flags show an error, or that the row was declined."""
    return flags & (model.rules.refused | HAS_BAD_INDEX | HAS_OVERFLOW) != 0
