# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""The compiled parts of a model: its counts, their updates, and all that concerns one row.

They are one extension because they call each other's C methods. Each included file has one job.
"""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_New, PyCapsule_SetContext
from cpython.ref cimport Py_DECREF, Py_INCREF
from cpython.unicode cimport PyUnicode_FromObject
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs, floor, frexp, log, log2, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free, malloc, qsort, realloc
from libc.string cimport memchr, memcpy, memset

import copy
import operator
import reprlib
import weakref
from importlib import import_module

import numpy as np

from ..core._kernels.common cimport (
    BY_CODE, BY_CUT, HAS_BAD_INDEX, HAS_FRACTION, HAS_NOT_BINARY, HAS_OVERFLOW, HAS_UNSEEN,
    LOG_NORM, MEAN, MISSING, N_PARAMETERS, SCALE, STAND_INS, UNSEEN, WANT_CLASS, WANT_JOINT,
    WANT_LOG_PROBA, WANT_PROBA, ArrayView, Coder, Compiled, Rules, Test, allow_interrupt, model_of,
    require, round_up, scratch, start_of,
)
from ..core._kernels.count.layout cimport (
    OFFSET, ORIGIN, PLANES, SQUARES, WEIGHT, Moment, combined, moment_at, order_of,
)
from ..core._kernels.encode.chunks cimport SparseView, holds_indices, sparse_from
from ..core._kernels.encode.fern_cells cimport passes
from ..core._kernels.encode.slots cimport coder_of, keys_below, level_of
from ..core._kernels.encode.tiles cimport check_values, fill_view, value_at
from ..core._kernels.estimate.formulas cimport (
    Density, Normals, Order, describe_classes, log_laplace, midpoint, share_of_m, to_density,
)
from ..core._kernels.score.row_terms cimport (
    RowFunctions, Totals, add_count, add_scores, add_totals, log_density, subtract_squares,
)
from ..core._kernels.vector cimport NBF_F64, NBF_MOST_LANES, struct_of, use_simd
from .count.pair_ratio cimport pair_log_ratio
from .encode.usual_strings cimport DECIMAL_NUMBERS, parse_usual
from .packages cimport in_core
from .text.items cimport Items, amount_of
from .text.mixture cimport N_ESTIMATES, Mixture, mixed_value, mixture_of, sum_in_any_order

# Cython would resolve a relative import under the name that was compiled in, not this copy's own.
cdef object text_kernels = import_module(".text.messages", __package__)
cdef object items_of = text_kernels.items_of, digit_patterns = text_kernels.digit_patterns
cdef object number_integers = text_kernels.number_integers

use_simd(in_core(__package__, "score"))
cdef const RowFunctions* row_functions = <RowFunctions*>struct_of(
    in_core(__package__, "score"), "batch", "nbfast.rows"
)

include "../core/_kernels/float64_buffer.pxi"
include "arguments.pxi"
include "count/journal.pxi"
include "count/counts.pxi"
include "count/tallies.pxi"
include "estimate/grid.pxi"
include "estimate/mdl.pxi"
include "estimate/mixture.pxi"
include "estimate/priors.pxi"
include "row/requests.pxi"
include "row/c_api.pxi"
include "row/reader.pxi"
include "row/answerer.pxi"
include "row/estimates.pxi"
include "row/scorer.pxi"
include "row/model.pxi"
include "row/moments.pxi"
include "row/joint.pxi"
include "row/columns.pxi"
include "row/sparse.pxi"
include "row/table.pxi"
include "row/matrices.pxi"
