# cython: language_level=3, wraparound=False, cdivision=True
# The vector inner loops of simd/loops.h, which describes them.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t


cdef extern from "simd/loops.h" nogil:
    enum:
        NBF_U8, NBF_I8, NBF_U16, NBF_I16, NBF_I32, NBF_I64, NBF_F32, NBF_F64, NBF_U32, NBF_U64
        NBF_NOT_INT32, NBF_SIGN, NBF_LOOKAHEAD, NBF_ROUGH_ROWS, NBF_COMPARED, NBF_TEXT_STEP
        NBF_CROWDED, NBF_FRACTION_BITS, NBF_FRACTION_MASK
        NBF_MOST_LANES, NBF_MOST_BYTE_LANES, NBF_CACHE_LINE, NBF_PANEL_VECTORS
        NBF_LOOKUP, NBF_WIDE_LOOKUP, NBF_PRODUCT, NBF_GAUSSIAN
    void NBF_PREFETCH(uintptr_t)
    int NBF_PANEL_ROWS(int term, Py_ssize_t vectors)
    ctypedef struct nbf_tile:
        const void* cells
        Py_ssize_t rows, columns, row_step, column_step
        uintptr_t ahead, ahead_step
    ctypedef struct nbf_strip:
        nbf_tile tile
        const double* table
        const double* scale
        Py_ssize_t width
    ctypedef struct nbf_rough:
        nbf_tile tile
        const void* table
        const float* shift
        Py_ssize_t width, line_step, classes
        float unit
        bint saturates
    ctypedef struct nbf_lines:
        const char* cells
        int type, across
        Py_ssize_t count, length, step
    ctypedef struct nbf_ranges:
        const int32_t* low
        const int32_t* high
        const uint32_t* scale
        const uint32_t* base
    ctypedef struct nbf_grid:
        const uint32_t* squares
        double origin, scale, last
    int32_t nbf_place(const nbf_grid*, double)
    ctypedef void (*nbf_panel)(const nbf_strip*, Py_ssize_t, double*) noexcept nogil
    ctypedef struct nbf_loops:
        Py_ssize_t lanes, byte_lanes, float_lanes
        nbf_panel panels[4][3][2]
        void (*add_entries)(
            const uint32_t*, const double*, Py_ssize_t, const double*, Py_ssize_t, double*,
            uintptr_t,
        ) noexcept nogil
        void (*add_scaled)(
            const double*, Py_ssize_t, double, double*, uintptr_t, uintptr_t
        ) noexcept nogil
        void (*add_moments[2])(
            const double*, Py_ssize_t, double, double*, Py_ssize_t, uintptr_t, uintptr_t
        ) noexcept nogil
        int (*within)(const double*, Py_ssize_t, double, uintptr_t) noexcept nogil
        int (*any_beyond)(
            const double*, Py_ssize_t, const double*, const double*, Py_ssize_t
        ) noexcept nogil
        int (*find_intervals)(
            const nbf_grid*, const double*, Py_ssize_t, uint32_t, uint32_t, uint32_t*, uint8_t*,
            uintptr_t, uintptr_t,
        ) noexcept nogil
        void (*binarise)(const double*, Py_ssize_t, double, double*) noexcept nogil
        void (*exponentiate)(double*, Py_ssize_t) noexcept nogil
        double (*largest)(const double*, Py_ssize_t) noexcept nogil
        Py_ssize_t (*find)(const double*, Py_ssize_t, double) noexcept nogil
        int (*clamp)(const nbf_lines*, const nbf_ranges*, uint32_t*) noexcept nogil
        int (*extremes)(const nbf_lines*, int32_t*, int32_t*) noexcept nogil
        void (*count_equal)(
            const uint8_t*, Py_ssize_t, const uint16_t*, Py_ssize_t, int, uint8_t*, uintptr_t,
            uintptr_t,
        ) noexcept nogil
        void (*narrow)(const double*, const double*, double, Py_ssize_t, float*) noexcept nogil
        void (*rough_values)(const nbf_rough*, Py_ssize_t, Py_ssize_t, float*) noexcept nogil
        void (*rough_lookups)(const nbf_rough*, Py_ssize_t, Py_ssize_t, float*) noexcept nogil
        float (*rough_entries)(
            const nbf_rough*, const uint32_t*, const float*, Py_ssize_t, float*, uintptr_t
        ) noexcept nogil
        float (*least)(const float*, Py_ssize_t) noexcept nogil
        Py_ssize_t (*only_within)(const float*, Py_ssize_t, float) noexcept nogil
        void (*fold_ascii)(uint8_t*, Py_ssize_t) noexcept nogil
        Py_ssize_t (*find_edges)(const uint8_t*, Py_ssize_t, bint, uint16_t*) noexcept nogil
    ctypedef struct nbf_dispatch:
        const nbf_loops* wide
        const nbf_loops* narrow


cdef extern from * nogil:
    """
    static const nbf_dispatch *nbf_simd;
    """
    const nbf_dispatch* simd "nbf_simd"


cdef inline void* struct_of(str package, str extension, const char* name) except NULL:
    """What another extension lends in its `capsule`.

    An import statement would go by the name that is compiled in, and so could find the extension
    of another copy of nbfast, whose structs may differ.
    """
    module = __import__(f"{package}.{extension}", fromlist=["capsule"])
    return PyCapsule_GetPointer(module.capsule, name)


cdef inline int use_simd(str package) except -1:
    """An extension that runs vector loops calls this once, with the package of its stage."""
    kernels = package.rpartition(".")[0]
    (&simd)[0] = <const nbf_dispatch*>struct_of(kernels, "simd", "nbfast.dispatch")
    return 0
