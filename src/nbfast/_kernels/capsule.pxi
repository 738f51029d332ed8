# The C interface of include/nbfast.h, and the room in which any one row is scored.

from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_New, PyCapsule_SetContext
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport NAN
from libc.stdlib cimport free, malloc

include "posterior.pxi"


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


cdef inline Matrix row_of(const double* values, Py_ssize_t n) noexcept nogil:
    return Matrix(<const char*>values, NBF_F64, 8, 1, n, 8 * n, 8)


cdef int score_one(const Model* model, const Matrix* row, double* scores) noexcept nogil:
    cdef double values[TILE_COLUMNS]
    cdef uint32_t offsets[TILE_COLUMNS]
    cdef Room room = Room(scores, &values[0], &offsets[0])
    return score_dense(model, row, 0, 1, &room)


cdef inline bint is_refused(const Model* model, int saw) noexcept nogil:
    return saw & (model.rules.refused | SAW_BAD_INDEX | SAW_OVERFLOW) != 0


# A model, and the numbers that mean "missing" to it.
cdef struct Served:
    const Model* model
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
    cdef const Model* model = served.model
    if not claim(&room, model.width + (model.n_columns if served.n_markers else 0)):
        return NBFAST_NO_MEMORY
    if served.n_markers:
        for j in range(model.n_columns):
            room.start[model.width + j] = unmarked(served, row[j])
        row = room.start + model.width
    cdef Matrix matrix = row_of(row, model.n_columns)
    cdef int saw = score_one(model, &matrix, room.start)
    saw |= conclude(model, &matrix, 0, 1, room.start, want, out)
    release(&room)
    return NBFAST_BAD_VALUE if is_refused(model, saw) else NBFAST_OK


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
