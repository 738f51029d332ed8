# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Cuts messages into items, numbers those, and scores them. No item becomes a Python object."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.unicode cimport PyUnicode_GetLength, PyUnicode_Substring
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uintptr_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memmove, memset

from collections.abc import Mapping
from numbers import Real

import numpy as np

from ...core._kernels.common cimport allow_interrupt, require, scratch, start_of
from ...core._kernels.score.row_terms cimport odds_of
from ...core._kernels.vector cimport NBF_PREFETCH, NBF_TEXT_STEP, simd, use_simd
from ..packages cimport in_core
from .items cimport Items, amount_of

use_simd(in_core(__package__, "score"))
cdef tuple AMOUNT = (int, float, Real, np.bool_)  # the types of a bag's counts

include "../../core/_kernels/float64_buffer.pxi"
include "../short_strings.pxi"
include "utf8.pxi"
include "vocabulary.pxi"
include "unicode.pxi"
include "tokenisers.pxi"
include "spelling.pxi"
include "packed.pxi"
include "scoring.pxi"
include "words.pxi"


cdef int check_vocabularies(int rule, tuple vocabularies) except -1:
    require(len(vocabularies) == (NGRAM_TYPES if takes_ngrams(rule) else 1))
    for vocabulary in vocabularies:
        require(type(vocabulary) is Vocabulary)
    return 0


cdef object array_of(const Bytes* buffer, dtype):
    """Return a copy of a buffer's contents as a read-only array."""
    return np.frombuffer(bytes_of(buffer), dtype)


def encode(messages, int rule, tuple vocabularies not None, bint grow, skip):
    """Return each n-gram type's items, and whether a script needs n-grams to be cut well.

    Those are (starts, numbers, amounts): where each message starts among the numbers, and
    how much each number counts, or None for once. Unless `grow`, unknown items are left out.
    `skip(cell)` is called for a cell that is no message, and raises unless it is missing.
    """
    cdef tuple cells = tuple(messages)
    cdef Py_ssize_t i, ngram_type, n_types = len(vocabularies)
    cdef Work work
    check_vocabularies(rule, vocabularies)
    starts = np.zeros((n_types, len(cells) + 1), np.intp)
    cdef Py_ssize_t[:, ::1] ends = starts
    open_work(&work, grow)
    try:
        for i in range(len(cells)):
            if not cut(cells[i], rule, vocabularies, &work):
                skip(cells[i])
            for ngram_type in range(n_types):
                ends[ngram_type, i + 1] = n_found(&work, ngram_type)
            allow_interrupt(i, 1 << 10)
        amounts = [None] * n_types
        if work.amounts.size:
            fill_amounts(&work, 1)
            amounts[0] = array_of(&work.amounts, np.float64)
        numbers = [array_of(&work.found[ngram_type], np.int32) for ngram_type in range(n_types)]
        return list(zip(starts, numbers, amounts)), work.met_unspaced
    finally:
        close_work(&work)


cdef inline bytes bytes_of(const Bytes* buffer):
    return buffer.start[:buffer.size] if buffer.size else b""


def items_of(message, int rule, tuple vocabularies not None, bint grow):
    """Return one message's items without arrays, which would cost more than cutting it does.

    The result has the bytes of the tokens' amounts, or None, and then those of each type's
    numbers. It is None for what `encode` would skip, or would warn of when it may `grow`.
    """
    cdef Work work
    check_vocabularies(rule, vocabularies)
    open_work(&work, grow)
    try:
        if not cut(message, rule, vocabularies, &work) or (grow and work.met_unspaced):
            return None
        numbers = [bytes_of(&work.found[ngram_type]) for ngram_type in range(len(vocabularies))]
        return (bytes_of(&work.amounts) or None, *numbers)
    finally:
        close_work(&work)


def fold(text):
    """Return a string in the case and normal form that the current tokenising rules use."""
    cdef Bytes spare = Bytes(NULL, 0, 0), out = Bytes(NULL, 0, 0)
    if isascii(text):
        return str.lower(text)
    try:
        normalise(text, True, PY_SSIZE_T_MAX, &spare, &out)
        return (<bytes>out.start[:out.size]).decode("utf-8", "surrogatepass")
    finally:
        free(spare.start)
        free(out.start)
