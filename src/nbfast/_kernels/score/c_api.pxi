# The C interface of include/nbfast.h, and the room in which any one row is scored.

cdef extern from "../include/nbfast.h" nogil:
    const char* NBFAST_CAPSULE_NAME
    enum:
        NBFAST_API_VERSION, NBFAST_OK, NBFAST_BAD_VALUE, NBFAST_BAD_ARGUMENT, NBFAST_NO_MEMORY
    ctypedef struct nbfast_scorer:
        int64_t version, n_columns, n_classes
        const void* model
        int (*predict)(const void*, const double*, int64_t*) noexcept nogil
        int (*joint_log_proba)(const void*, const double*, double*) noexcept nogil


cdef enum:
    STACK_DOUBLES = 512


# Doubles on the caller's stack if they fit, so that threads share nothing.
cdef struct Doubles:
    double* start
    double stack[STACK_DOUBLES]


cdef inline bint claim(Doubles* doubles, Py_ssize_t n) noexcept nogil:
    doubles.start = &doubles.stack[0] if n <= STACK_DOUBLES else <double*>malloc(8 * n)
    return doubles.start != NULL


cdef inline void release(Doubles* doubles) noexcept nogil:
    if doubles.start != &doubles.stack[0]:
        free(doubles.start)


cdef inline ArrayView row_of(const double* values, Py_ssize_t n) noexcept nogil:
    return ArrayView(<const char*>values, NBF_F64, 8, 1, n, 8 * n, 8)


cdef inline int score_array(
    const Compiled* model, const ArrayView* row, double* scores, int want, void* out
) noexcept nogil:
    cdef int flags = score_pyx.score_dense(model, row, scores)
    return flags | score_pyx.conclude(model, row, scores, want, out)


cdef inline bint is_refused(const Compiled* model, int flags) noexcept nogil:
    return flags & (model.rules.refused | HAS_BAD_INDEX | HAS_OVERFLOW) != 0


# A model, and the numbers that mean "missing" to it.
cdef struct Served:
    const Compiled* model
    const double* markers
    Py_ssize_t n_markers


cdef inline double unmarked(const Served* served, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(served.n_markers):
        if value == served.markers[i]:
            return NAN
    return value


cdef int serve(const Served* served, const double* row, int want, void* out) noexcept nogil:
    cdef Doubles room
    cdef Py_ssize_t j
    if served == NULL or row == NULL or out == NULL:
        return NBFAST_BAD_ARGUMENT
    cdef const Compiled* model = served.model
    if not claim(&room, model.width + (model.n_columns if served.n_markers else 0)):
        return NBFAST_NO_MEMORY
    if served.n_markers:
        for j in range(model.n_columns):
            room.start[model.width + j] = unmarked(served, row[j])
        row = room.start + model.width
    cdef ArrayView matrix = row_of(row, model.n_columns)
    cdef int flags = score_array(model, &matrix, room.start, want, out)
    release(&room)
    return NBFAST_BAD_VALUE if is_refused(model, flags) else NBFAST_OK


cdef int serve_class(const void* served, const double* row, int64_t* out) noexcept nogil:
    cdef Py_ssize_t best = 0
    cdef int status = serve(<const Served*>served, row, WANT_CLASS, &best if out != NULL else NULL)
    if status == NBFAST_OK:
        out[0] = best
    return status


cdef int serve_joint(const void* served, const double* row, double* out) noexcept nogil:
    return serve(<const Served*>served, row, WANT_JOINT, out)


cdef void drop_owner(object capsule) noexcept:
    Py_DECREF(<object>PyCapsule_GetContext(capsule))


cdef object new_capsule(nbfast_scorer* api, owner):
    capsule = PyCapsule_New(api, NBFAST_CAPSULE_NAME, drop_owner)
    Py_INCREF(owner)
    PyCapsule_SetContext(capsule, <void*>owner)
    return capsule
