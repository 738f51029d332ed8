# The C interface of include/nbfast.h, through which a host scores rows of doubles without the GIL.

cdef extern from "../../include/nbfast.h" nogil:
    const char* NBFAST_CAPSULE_NAME
    enum:
        NBFAST_API_VERSION, NBFAST_OK, NBFAST_BAD_VALUE, NBFAST_BAD_ARGUMENT, NBFAST_NO_MEMORY
    ctypedef struct nbfast_scorer:
        int64_t version, n_columns, n_classes
        const void* model
        int (*predict)(const void*, const double*, int64_t*) noexcept nogil
        int (*joint_log_proba)(const void*, const double*, double*) noexcept nogil


# A model, and the numbers that mean "missing" to it.
cdef struct Served:
    const Compiled* model
    const double* markers
    Py_ssize_t n_markers


cdef inline double unmarked(const Served* served, double value) noexcept nogil:
    """Return NaN if the value is a marker for a missing value, and otherwise the value."""
    cdef Py_ssize_t i
    for i in range(served.n_markers):
        if value == served.markers[i]:
            return NAN
    return value


cdef int serve(const Served* served, const double* row, int want, void* out) noexcept nogil:
    """Score one row of `n_columns` doubles into `out`, and return an NBFAST_ status."""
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
    cdef Request request = Request(want, out, room.start)
    cdef int flags = score_array(model, &matrix, &request)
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
    """Return a capsule of `api` that keeps `owner`, in whose memory it lies, alive."""
    capsule = PyCapsule_New(api, NBFAST_CAPSULE_NAME, drop_owner)
    Py_INCREF(owner)
    PyCapsule_SetContext(capsule, <void*>owner)
    return capsule
