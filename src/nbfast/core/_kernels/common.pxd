# cython: language_level=3, wraparound=False, cdivision=True
# The constants and structs that the extensions share, and the checks that they make of callers.

from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from .vector cimport NBF_CACHE_LINE, nbf_grid, nbf_ranges


# What a kernel found in its input. Kernels return a set of these, and Python words the error.
cpdef enum:
    HAS_NAN = 1
    HAS_INFINITY = 2
    HAS_NEGATIVE = 4
    HAS_FRACTION = 8
    HAS_NOT_BINARY = 16
    HAS_BAD_INDEX = 32
    HAS_OVERFLOW = 64
    HAS_UNSEEN = 128


# How a column's values are mapped to levels. This is the `mode` of a `Coder`.
cpdef enum:
    BY_CODE = 0   # the level is the value less an origin, truncated
    BY_VALUE = 1  # the level is the value's place among sorted keys
    BY_CUT = 2    # the level is the number of cut points below the value


# What a scoring kernel writes: the best class, or one of three numbers for each class.
cpdef enum:
    WANT_CLASS = 0
    WANT_JOINT = 1
    WANT_LOG_PROBA = 2
    WANT_PROBA = 3


# Limits on the joint terms, which are pairs and ferns. They read a column through its joint bins,
# which are separate from its levels.
cpdef enum:
    MOST_JOINT_BINS = 255
    MOST_PAIR_BINS = 16
    MOST_FERNS = 128
    MOST_FERN_TESTS = 16
    STAND_INS = 16  # bins, over which ferns average a value that they cannot test
    MOST_JOINT_COLUMNS = 2048


# The codes that stand in for a level where a value has none.
cpdef enum:
    UNSEEN = -1
    MISSING = -2


# The parameters of a normal density, in the order in which they are stored.
cdef enum:
    MEAN, SCALE, LOG_NORM, N_PARAMETERS


# A typed memoryview with its type as a tag, so that one compiled loop serves every dtype,
# and the one-row scorer's raw buffers too.
cdef struct ArrayView:
    const char* cells
    int type
    Py_ssize_t size, rows, columns, row_step, column_step


# What a model accepts. `refused` is the set of HAS_ flags that are errors. Values are binarised
# unless the threshold is NaN.
cdef struct Rules:
    int refused
    double threshold


# How one column's values are mapped to slots. A slot is a row of a table. A column's levels are
# slots first + 1 to first + size; first and first + size + 1 are for unseen values, and first - 1
# is for a missing value.
cdef struct Coder:
    int mode
    bint direct  # whole numbers find their slot by the encoder's ranges, without a search
    bint mapped  # the ranges give an index into the encoder's map, which holds the offset
    Py_ssize_t first, size
    double origin
    const double* keys
    nbf_grid grid  # its `squares` may be NULL
    Py_ssize_t reach  # no square has more keys


# Two columns, by their places among the joint columns. A column's bins are numbered from 1,
# and 0 is any other value. Cells a and b have the offset base + (a * stride + b) * step.
cdef struct Pair:
    int first, second, stride
    uint32_t base


# The coders of all the columns and pairs that share a table, as an `Encoder` builds them. An offset
# is a slot times `step`, the length of a table row. The pairs' slots follow those of the columns.
cdef struct Encoding:
    Py_ssize_t count, slots, step
    const Py_ssize_t* sources  # ascending columns of X
    const Coder* coders
    nbf_ranges ranges
    const uint32_t* map
    Py_ssize_t mean_table_rows   # in a column's part of a table
    Py_ssize_t n_pairs, n_joint_columns
    const Pair* pairs
    const int* places       # of each column among the joint ones, or -1
    const uint8_t* bins    # by offset


# A Gaussian column that is the same for all classes, and so enters only the joint probability.
cdef struct SharedGaussian:
    double source, mean, scale, log_norm


# The Gaussian terms, log_norm - ((x - mean) * scale)^2, with a table row for each of `sources`.
cdef struct Gaussians:
    Py_ssize_t count
    const Py_ssize_t* sources
    const double* mean
    const double* scale
    const double* log_norm  # already in the bias; a row with missing values adds these one by one
    Py_ssize_t n_shared
    const SharedGaussian* shared
    double last_number  # the values between this and the largest double are codes, and are skipped


# A table whose table row j is multiplied by a count of j. Where `table_rows` is NULL, the table is
# kept by its entries, as `SparseTable` describes.
cdef struct Linear:
    Py_ssize_t size
    const double* table_rows
    const Py_ssize_t* starts
    const int32_t* classes
    const double* gains
    const double* by_class
    const double* by_column
    const double* without_entry


# A row passes a test if its joint bin in a column is from `low` to low + span.
cdef struct Test:
    int32_t column, low, span


# What a fern's cell adds to one class. `next` is the number of the cell's next entry, or 0.
cdef struct FernEntry:
    double value
    int32_t class_index, next


# Of 32 neighbouring cells, a bit for each that has rows; and how many earlier cells have any.
cdef struct CellGroup:
    uint32_t bits, n_before


# A fern is `depth` tests, whose results are the bits of a cell's number. Cells are numbered through
# all the ferns. Those that have rows have places from 1 on, and place 0 stands for all the others.
cdef struct Ferns:
    Py_ssize_t count, depth, n_classes
    const Test* tests
    const CellGroup* groups
    const double* dense  # by place and class, if there are few classes; otherwise NULL
    const FernEntry* entries  # otherwise, by place, a cell's first entry; the others follow
    const double* offsets  # by class
    # Column unknowable[i] takes each of the STAND_INS bins from stand_ins[i * STAND_INS] on, in
    # place of bin 0.
    Py_ssize_t n_unknowable
    const int32_t* unknowable
    const uint8_t* stand_ins
    # bits[(firsts[j] + b) * count + i] has the bits that bin b of column j sets in fern i's cell.
    const uint16_t* bits
    const Py_ssize_t* firsts


# A compiled model. Its tables have `width` doubles in a table row.
cdef struct Compiled:
    Py_ssize_t n_classes, n_columns, width
    Rules rules
    bint bounded  # no term is infinite, so an infinite score is an overflow
    bint vetoes   # a negative score at n_classes + k makes class k impossible
    const double* log_prior
    const double* bias
    const Encoding* encoding
    const double* lookup
    Gaussians gaussians
    Linear linear
    const Ferns* ferns  # or NULL
    Py_ssize_t n_text_columns  # which bring their own scores


cdef inline const Compiled* model_of(kernel) except NULL:
    """Return the struct of a `KernelModel`. It is valid for as long as `kernel` lives."""
    return <const Compiled*>PyCapsule_GetPointer(kernel.capsule, "nbfast.model")


cdef inline const Encoding* encoding_of(encoder) except NULL:
    """Return the struct of an `Encoder`. It is valid for as long as `encoder` lives."""
    return <const Encoding*>PyCapsule_GetPointer(encoder.capsule, "nbfast.encoding")


cdef inline int require(bint condition) except -1:
    """Guard a kernel against its Python caller, which has checked the user's input."""
    if not condition:
        raise ValueError("internal error: a kernel was given arrays that do not fit each other")
    return 0


cdef inline int allow_interrupt(Py_ssize_t turn, Py_ssize_t every) except -1:
    """Let Ctrl-C stop a loop once in `every` turns, which is a power of two."""
    if turn & (every - 1) == 0:
        PyErr_CheckSignals()
    return 0


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t power_of_two) noexcept nogil:
    return (n + power_of_two - 1) & -power_of_two


cdef inline bytes scratch(Py_ssize_t size):
    """Allocate `size` uninitialised bytes that start on a cache line. `start_of` finds them.

    It costs a fraction of what an array and its memoryview do, which small batches would feel.
    """
    return PyBytes_FromStringAndSize(NULL, size + NBF_CACHE_LINE)


cdef inline void* start_of(bytes memory) noexcept:
    """Return the aligned start of memory from `scratch`. The caller keeps `memory` alive."""
    cdef char* start = PyBytes_AsString(memory)
    return start + (NBF_CACHE_LINE - <size_t>start % NBF_CACHE_LINE)


cdef inline bint has_threshold(const Rules* rules) noexcept nogil:
    """Return whether values are binarised. Only NaN differs from itself."""
    return rules.threshold == rules.threshold
