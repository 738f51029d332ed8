# Declarations of nbfast.h, which describes them.

from libc.stdint cimport int64_t


cdef extern from "nbfast.h" nogil:
    const char* NBFAST_CAPSULE_NAME

    enum:
        NBFAST_API_VERSION
        NBFAST_OK
        NBFAST_BAD_VALUE
        NBFAST_BAD_ARGUMENT
        NBFAST_NO_MEMORY

    ctypedef struct nbfast_scorer:
        int64_t version
        int64_t n_columns
        int64_t n_classes
        const void* model
        int (*predict)(const void* model, const double* row, int64_t* class_index) noexcept nogil
        int (*joint_log_proba)(const void* model, const double* row, double* out) noexcept nogil
