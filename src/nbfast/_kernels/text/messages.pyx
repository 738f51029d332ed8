# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Cuts messages into items, numbers those, and scores them. No item becomes a Python object."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.pythread cimport (
    NOWAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.unicode cimport PyUnicode_GetLength
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uintptr_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memmove, memset

from collections.abc import Mapping
from numbers import Real
from threading import current_thread

import numpy as np

from ...core._kernels.common cimport allow_interrupt, require, scratch, start_of
from ...core._kernels.score.row_terms cimport odds_of
from ...core._kernels.vector cimport NBF_PREFETCH, NBF_TEXT_STEP, simd, use_simd
from ..packages cimport in_core
from .items cimport Items, amount_of

use_simd(in_core(__package__, "score"))

include "../../core/_kernels/float64_buffer.pxi"
include "../short_strings.pxi"
include "utf8.pxi"
include "hashing.pxi"
include "vocabulary.pxi"
include "unicode.pxi"
include "normalise.pxi"
include "work.pxi"
include "tokenisers.pxi"
include "sources.pxi"
include "spelling.pxi"
include "packed.pxi"
include "scoring.pxi"
include "words.pxi"


cdef inline bytes bytes_of(const Bytes* buffer):
    return buffer.start[:buffer.size] if buffer.size else b""


cdef object array_of(const Bytes* buffer, dtype):
    """Return a copy of a buffer's contents as a read-only array."""
    return np.frombuffer(bytes_of(buffer), dtype)


# For each n-gram type, where each message's items start among those found, and where the last end.
cdef struct Starts:
    Py_ssize_t* by_type[NGRAM_TYPES]


cdef int note_ends(Work* work, Py_ssize_t i, void* starts) except -1 nogil:
    cdef Py_ssize_t ngram_type
    for ngram_type in range(work.n_types):
        (<Starts*>starts).by_type[ngram_type][i + 1] = n_found(work, ngram_type)
    return 0


def encode(
    cells, const Py_ssize_t[::1] rows not None, int rule, tuple vocabularies not None, bint grow,
    skip,
):
    """Return each n-gram type's items in some rows, and whether a script needs n-grams.

    Those are (starts, numbers, amounts): where each message starts among the numbers, and
    how much each number counts, or None for once. Unless `grow`, unknown items are left out.
    `skip(cell)` is called for a cell that is no message, and raises unless it is missing.
    """
    cdef Py_ssize_t ngram_type
    cdef Work work
    cdef Starts addresses
    starts = np.zeros((len(vocabularies), rows.shape[0] + 1), np.intp)
    cdef Py_ssize_t[:, ::1] view = starts
    open_work(&work, rule, vocabularies, grow)
    try:
        for ngram_type in range(work.n_types):
            addresses.by_type[ngram_type] = &view[ngram_type, 0]
        cut_all(cells, rows, skip, &work, note_ends, &addresses)
        amounts = [None] * work.n_types
        if work.amounts.size:
            fill_amounts(&work, 1)
            amounts[0] = array_of(&work.amounts, np.float64)
        numbers = [array_of(&work.found[ngram_type], np.int32) for ngram_type in range(len(starts))]
        return list(zip(starts, numbers, amounts)), work.met_unspaced
    finally:
        close_work(&work)


def items_of(message, int rule, tuple vocabularies not None, bint grow):
    """Return one message's items without arrays, which would cost more than cutting it does.

    The result has the bytes of the tokens' amounts, or None, and then those of each type's
    numbers. It is None for what `encode` would skip, or would warn of when it may `grow`.
    """
    cdef Work work
    open_work(&work, rule, vocabularies, grow)
    try:
        if not cut_one(message, &work) or (grow and work.met_unspaced):
            return None
        numbers = [bytes_of(&work.found[ngram_type]) for ngram_type in range(len(vocabularies))]
        return (bytes_of(&work.amounts) or None, *numbers)
    finally:
        close_work(&work)
