# cython: language_level=3, wraparound=False, cdivision=True
# Declares the vector inner loops and their arguments. simd/loops.h describes the arguments, and
# each loop is described where it is defined, in one of simd/loops_*.h.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t


cdef extern from "simd/loops.h" nogil:
    enum:
        NBF_U8, NBF_I8, NBF_U16, NBF_I16, NBF_I32, NBF_I64, NBF_F32, NBF_F64, NBF_U32, NBF_U64
        NBF_NOT_INT32, NBF_SIGN, NBF_LOOKAHEAD, NBF_UNIT_ROWS, NBF_COMPARED, NBF_TEXT_STEP
        NBF_CROWDED, NBF_FRACTION_BITS, NBF_FRACTION_MASK
        NBF_MOST_LANES, NBF_MOST_BYTE_LANES, NBF_CACHE_LINE, NBF_PANEL_VECTORS
        NBF_ROW_GROUP, NBF_RUN_LEVELS, NBF_RUN_GROUP, NBF_BYTE_COLUMNS, NBF_DEEPEST_TREE
        NBF_PANEL_CLASSES, NBF_NAN_BYTE, NBF_DOUBT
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
    ctypedef struct nbf_values:
        const float* cells
        Py_ssize_t rows, columns, step
        uintptr_t ahead, ahead_step
    ctypedef struct nbf_unit_strip:
        nbf_tile tile
        const void* table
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
        bint (*add_scaled)(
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
        void (*binarise)(const double*, Py_ssize_t, double, double*, uintptr_t) noexcept nogil
        void (*exponentiate)(double*, Py_ssize_t) noexcept nogil
        double (*largest)(const double*, Py_ssize_t) noexcept nogil
        Py_ssize_t (*find)(const double*, Py_ssize_t, double) noexcept nogil
        int (*clamp)(const nbf_lines*, const nbf_ranges*, uint32_t*) noexcept nogil
        int (*extremes)(const nbf_lines*, int32_t*, int32_t*) noexcept nogil
        void (*count_equal)(
            const uint8_t*, Py_ssize_t, const uint16_t*, Py_ssize_t, int, uint8_t*, uintptr_t,
            uintptr_t,
        ) noexcept nogil
        bint has_lookup
        bint (*to_bytes)(int, const char*, Py_ssize_t, uint8_t*) noexcept nogil
        void (*transpose_bytes)(
            const uint8_t*, Py_ssize_t, Py_ssize_t, uint8_t*, Py_ssize_t
        ) noexcept nogil
        bint (*transpose_doubles)(const nbf_tile*, const double*, float*, Py_ssize_t) noexcept nogil
        bint (*narrow)(const double*, double, Py_ssize_t, float*) noexcept nogil
        bint (*find_bins)(const float*, int, const float*, Py_ssize_t, int, uint8_t*) noexcept nogil
        void (*translate)(const uint8_t*, Py_ssize_t, const uint8_t*, int, uint8_t*) noexcept nogil
        void (*pair_levels)(
            const uint8_t*, const uint8_t*, Py_ssize_t, int, uint8_t*
        ) noexcept nogil
        void (*split_runs)(uint8_t*, Py_ssize_t, int, Py_ssize_t) noexcept nogil
        void (*add_runs)(
            const uint8_t*, Py_ssize_t, Py_ssize_t, const uint8_t*, float, Py_ssize_t, float*,
            uintptr_t, uintptr_t,
        ) noexcept nogil
        void (*add_values)(const nbf_values*, bint, int, const float*, float*) noexcept nogil
        Py_ssize_t (*find_least)(
            const float*, Py_ssize_t, Py_ssize_t, Py_ssize_t, float, float, Py_ssize_t*, uint16_t*
        ) noexcept nogil
        void (*add_unit_lookups)(
            const nbf_unit_strip*, Py_ssize_t, Py_ssize_t, float*
        ) noexcept nogil
        float (*add_unit_entries)(
            const nbf_unit_strip*, const uint32_t*, const float*, Py_ssize_t, float*, uintptr_t
        ) noexcept nogil
        float (*add_differences)(
            const float*, const uint32_t*, const float*, Py_ssize_t, float*, uintptr_t
        ) noexcept nogil
        float (*least)(const float*, Py_ssize_t) noexcept nogil
        Py_ssize_t (*only_within)(const float*, Py_ssize_t, float) noexcept nogil
        void (*fold_ascii)(uint8_t*, Py_ssize_t) noexcept nogil
        Py_ssize_t (*find_edges)(const uint8_t*, Py_ssize_t, bint, uint16_t*) noexcept nogil
        void (*add_multiple)(const double*, Py_ssize_t, double, double*) noexcept nogil
    ctypedef struct nbf_dispatch:
        const nbf_loops* wide
        const nbf_loops* narrow


cdef extern from * nogil:
    """
    static const nbf_dispatch *nbf_simd;
    """
    const nbf_dispatch* simd "nbf_simd"


cdef inline object extension_of(str package, str extension):
    """Import an extension of `package` by name.

    An import statement would go by the name that is compiled in, and so could find the extension of
    another copy of nbfast, whose structs may differ.
    """
    return __import__(f"{package}.{extension}", fromlist=["capsule"])


cdef inline void* struct_of(str package, str extension, const char* name) except NULL:
    """Return the pointer that another extension exports as its `capsule`."""
    return PyCapsule_GetPointer(extension_of(package, extension).capsule, name)


cdef inline int use_simd(str package) except -1:
    """Point this extension's `simd` at the shared table of loops.

    An extension that runs vector loops calls this once, with the package of its stage.
    """
    kernels = package.rpartition(".")[0]
    (&simd)[0] = <const nbf_dispatch*>struct_of(kernels, "simd", "nbfast.dispatch")
    return 0
