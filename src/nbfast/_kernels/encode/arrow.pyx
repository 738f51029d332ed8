# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Reads a column in place through the Arrow C data interface, and turns its strings into codes."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memset

import numpy as np

from ...core._kernels.common cimport allow_interrupt

cdef object frombuffer = np.frombuffer
cdef object INT32 = np.dtype(np.int32)
# NumPy's type for each of Arrow's formats of numbers.
cdef dict NUMBERS = dict(zip(
    "bcCsSiIlLefg", map(np.dtype, "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split())
))
# Dates, times of day, timestamps and durations, by the first three letters of their format: the
# format of the integers that they are stored as, and NumPy's type for them.
cdef dict TIMES = {
    "tdD": ("i", "M8[D]"), "tdm": ("l", "M8[ms]"),
    "tts": ("i", "m8[s]"), "ttm": ("i", "m8[ms]"), "ttu": ("l", "m8[us]"), "ttn": ("l", "m8[ns]"),
    "tss": ("l", "M8[s]"), "tsm": ("l", "M8[ms]"), "tsu": ("l", "M8[us]"), "tsn": ("l", "M8[ns]"),
    "tDs": ("l", "m8[s]"), "tDm": ("l", "m8[ms]"), "tDu": ("l", "m8[us]"), "tDn": ("l", "m8[ns]"),
}

include "../short_strings.pxi"
include "arrow_interface.pxi"
include "distinct_values.pxi"


cdef int damaged() except -1:
    raise ValueError("is a damaged Arrow array: it points outside its own data")


cdef object read_bits(Chunk chunk, const ArrowArray* array, int buffer):
    """Return one of an array's bitmaps as bools: buffer 0 is validity, and 1 is the values."""
    cdef Py_ssize_t skipped = array.offset & 7, end = skipped + array.length
    packed = view_bytes(chunk, array.buffers[buffer] + (array.offset >> 3), (end + 7) >> 3, "u1")
    return np.unpackbits(packed, bitorder="little")[skipped:end].view(bool)


cdef object read_numbers(Chunk chunk, const ArrowArray* array, str format):
    """Return an array's values, which are arbitrary where it has a null."""
    if format == "b":
        return read_bits(chunk, array, 1)
    dtype = NUMBERS[format]
    cdef Py_ssize_t size = dtype.itemsize
    return view_bytes(chunk, array.buffers[1] + array.offset * size, array.length * size, dtype)


cdef object read_mask(Chunk chunk, const ArrowArray* array):
    """Return a mask that is True at the array's nulls."""
    return ~read_bits(chunk, array, 0) if has_nulls(array) else np.zeros(array.length, bool)


cdef object joined(list parts):
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


include "arrow_strings.pxi"


@cython.final
cdef class ArrowColumn:
    """A column that `source` exports. `format` is Arrow's name for the type of its values.

    `numbers` reads a column that `holds_numbers`; `coded`, one that `holds_strings`, and a
    dictionary of either. An extension type holds neither, nor does a dictionary of dictionaries.
    """

    cdef list chunks
    cdef str index_format
    cdef readonly str format
    cdef readonly bint is_dictionary, holds_strings, holds_numbers, holds_times

    def __cinit__(self, source):
        cdef ExportedType schema = ExportedType()
        self.chunks = take_export(source, schema)
        self.is_dictionary = schema.own.dictionary != NULL
        cdef const ArrowSchema* values = (
            schema.own.dictionary if self.is_dictionary else &schema.own
        )
        self.format = values.format.decode("utf-8")
        self.index_format = schema.own.format.decode("utf-8")
        if not (is_extension(&schema.own) or is_extension(values) or values.dictionary != NULL):
            self.holds_strings = self.format in STRINGS
            self.holds_numbers = self.format in NUMBERS
            self.holds_times = self.format[:3] in TIMES and not self.is_dictionary

    def numbers(self):
        """Return the values, and a mask of the nulls or None if there are none.

        The values are a view of the column if it is one chunk, unless they are bools.
        """
        if self.is_dictionary or not self.holds_numbers:
            raise TypeError("not a column of numbers")
        return self.read_as(self.format)

    def times(self):
        """Return the values as datetime64 or timedelta64, and a mask of the nulls or None."""
        if not self.holds_times:
            raise TypeError("not a column of times")
        stored_as, dtype = TIMES[self.format[:3]]
        values, nulls = self.read_as(stored_as)
        return values.astype(np.int64).view(dtype), nulls

    cdef tuple read_as(self, str format):
        cdef Chunk chunk
        cdef bint nulls = False
        parts = []
        for chunk in self.chunks:
            parts.append(read_numbers(chunk, &chunk.own, format))
            nulls |= has_nulls(&chunk.own)
        values = joined(parts or [np.empty(0, NUMBERS[format])])
        if not nulls:
            return values, None
        return values, joined([read_mask(chunk, &chunk.own) for chunk in self.chunks])

    def coded(self):
        """Return a code for each row, with -1 for a null, and the list of distinct values."""
        cdef Py_ssize_t done = 0, n_rows = 0
        cdef Chunk chunk
        if not (self.holds_strings or self.holds_numbers and self.is_dictionary):
            raise TypeError("not a column of strings, nor a dictionary")
        for chunk in self.chunks:
            n_rows += chunk.own.length
        cdef Numbering numbering = Numbering(
            RECENT_BITS if n_rows > SHORT_COLUMN else SHORT_COLUMN_BITS
        )
        codes = np.empty(n_rows, INT32)
        cdef int32_t[::1] all_codes = codes
        for chunk in self.chunks:
            if self.is_dictionary:
                codes[done:done + chunk.own.length] = self.look_up(chunk, numbering)
            else:
                numbering.code_strings(&chunk.own, STRINGS[self.format], &all_codes[done])
            done += chunk.own.length
        return codes, numbering.known.values

    def spans(self):
        """Return the address and the size of each string, or zeros for a null, as an array.

        The addresses are valid for as long as this object lives.
        """
        cdef Py_ssize_t i, end, row = 0
        cdef const ArrowArray* array
        cdef Chunk chunk
        cdef Text text
        if self.is_dictionary or not self.holds_strings:
            raise TypeError("not a column of strings")
        cdef Layout layout = STRINGS[self.format]
        spans = np.zeros((sum([chunk.own.length for chunk in self.chunks]), 2), np.intp)
        cdef Py_ssize_t[:, ::1] out = spans
        for chunk in self.chunks:
            array = &chunk.own
            end = end_of(array, layout)
            for i in range(array.offset, array.offset + array.length):
                if not is_null(array, i):
                    text = text_at(array, layout, end, i)
                    if text.size > text.readable:
                        damaged()
                    out[row, 0] = <Py_ssize_t>text.start
                    out[row, 1] = text.size
                row += 1
        return spans

    cdef object look_up(self, Chunk chunk, Numbering numbering):
        """Return the codes of one chunk of a dictionary column."""
        cdef const ArrowArray* entries = chunk.own.dictionary
        cdef Py_ssize_t i
        cdef Layout layout
        indices = read_numbers(chunk, &chunk.own, self.index_format).astype(np.intp)
        mask = read_mask(chunk, &chunk.own)
        if ((indices.view(np.uintp) >= entries.length) & ~mask).any():
            damaged()
        if entries.length > chunk.own.length:  # so the cost follows the rows
            used = np.unique(indices[~mask])
            indices = used.searchsorted(indices)
        else:
            used = np.arange(entries.length, dtype=np.intp)
        indices[mask] = -1
        codes = np.full(len(used) + 1, -1, INT32)  # the last is for a null
        cdef int32_t[::1] code = codes
        cdef const Py_ssize_t[::1] chosen = used
        if self.holds_strings:
            layout = STRINGS[self.format]
            for i in range(chosen.shape[0]):
                code[i] = numbering.code_at(entries, layout, chosen[i])
                allow_interrupt(i, 1 << 16)
        elif len(used):
            for i, value in enumerate(read_numbers(chunk, entries, self.format)[used].tolist()):
                if not is_null(entries, entries.offset + chosen[i]):
                    code[i] = numbering.code_of(value)
        return codes.take(indices)
