# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Reads a column in place through the Arrow C data interface, and turns its strings into codes."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memset

import numpy as np

from ..common cimport allow_interrupt

cdef object frombuffer = np.frombuffer
cdef object INT32 = np.dtype(np.int32)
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
cdef tuple STRINGS = ("u", "U", "vu")  # 32-bit offsets, 64-bit offsets, views

include "../short_strings.pxi"
include "arrow_interface.pxi"
include "distinct_values.pxi"


cdef int damaged() except -1:
    raise ValueError("is a damaged Arrow array: it points outside its own data")


cdef object read_bits(Chunk chunk, const ArrowArray* array, int buffer):
    cdef Py_ssize_t skipped = array.offset & 7, end = skipped + array.length
    packed = view_bytes(chunk, array.buffers[buffer] + (array.offset >> 3), (end + 7) >> 3, "u1")
    return np.unpackbits(packed, bitorder="little")[skipped:end].view(bool)


cdef object read_numbers(Chunk chunk, const ArrowArray* array, str format):
    """The values, whatever they are where the array has a null."""
    if format == "b":
        return read_bits(chunk, array, 1)
    dtype = NUMBERS[format]
    cdef Py_ssize_t size = dtype.itemsize
    return view_bytes(chunk, array.buffers[1] + array.offset * size, array.length * size, dtype)


cdef object read_mask(Chunk chunk, const ArrowArray* array):
    return ~read_bits(chunk, array, 0) if has_nulls(array) else np.zeros(array.length, bool)


cdef object joined(list parts):
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


# The cache of recent strings has 2 ** bits places: few for a short column, since it must be zeroed.
cdef enum:
    RECENT_BITS = 11
    SHORT_COLUMN_BITS = 5
    SHORT_COLUMN = 1024


# One string of an array of views. A short one lies in the view itself, from `prefix` on.
cdef struct StringView:
    int32_t size, prefix, buffer, start


cdef enum:
    LONGEST_INLINE = 12  # bytes


# A string that was seen lately.
cdef struct Recent:
    uint64_t words[SHORT_WORDS]
    const uint8_t* text
    int32_t size, code_plus_one


@cython.final
cdef class Numbering:
    """Numbers values in the order in which they come.

    A small cache answers before `known`, which would need a Python string.
    """

    cdef DistinctValues known
    cdef Recent* cache
    cdef int shift

    def __cinit__(self, Py_ssize_t n_rows):
        cdef int bits = RECENT_BITS if n_rows > SHORT_COLUMN else SHORT_COLUMN_BITS
        self.known, self.shift = DistinctValues(), 64 - bits
        self.cache = <Recent*>calloc(1 << bits, sizeof(Recent))
        if self.cache == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.cache)

    cdef inline int32_t code_of(self, value) except -1:
        return self.known.code_of(value)

    cdef inline int32_t code_of_text(
        self, const uint8_t* text, Py_ssize_t size, Py_ssize_t readable
    ) except -1:
        cdef uint8_t padded[SHORT]
        cdef const uint8_t* head = text
        cdef Py_ssize_t probe, short_size = min(size, <Py_ssize_t>SHORT)
        cdef uint64_t a, b, c, d, tail = 0
        cdef Recent* recent
        if readable < SHORT:
            head = <const uint8_t*>memcpy(memset(padded, 0, SHORT), text, size)
        if size > SHORT:
            memcpy(&tail, text + size - 8, 8)
        a, b = word_of(head, short_size, 0), word_of(head, short_size, 1)
        c, d = word_of(head, short_size, 2), word_of(head, short_size, 3)
        cdef uint64_t digest = a + 3 * b + 5 * c + 9 * d + tail
        cdef Py_ssize_t at = (digest ^ digest >> 29) * 0x9E3779B97F4A7C15ULL >> self.shift
        for probe in range(2):
            recent = self.cache + (at ^ probe)
            if recent.code_plus_one and not (
                recent.words[0] ^ a | recent.words[1] ^ b | recent.words[2] ^ c
                | recent.words[3] ^ d | <uint64_t>(recent.size ^ size)
            ) and (size <= SHORT or memcmp(recent.text, text, size) == 0):
                return recent.code_plus_one - 1
        cdef int32_t code = self.code_of((<const char*>text)[:size].decode("utf-8"))
        self.cache[at ^ 1] = self.cache[at]
        recent = self.cache + at
        recent.words[0], recent.words[1], recent.words[2], recent.words[3] = a, b, c, d
        recent.text, recent.size, recent.code_plus_one = text, <int32_t>size, code + 1
        return code

    cdef int code_strings(
        self, const ArrowArray* array, str format, const Py_ssize_t[::1] chosen, int32_t[::1] codes
    ) except -1:
        """Write the codes of the strings at the `chosen` places, or of all if that is None."""
        cdef bint takes_all = chosen is None
        cdef Py_ssize_t count = array.length if takes_all else chosen.shape[0]
        cdef Py_ssize_t i, at, start, size, end = 0, last = array.offset + array.length
        cdef bint views = format == "vu", wide = format == "U"
        cdef const uint8_t* data = NULL
        cdef StringView view
        if array.length and not views:
            data, end = array.buffers[2], offset_at(array, wide, last)
            data = data if data != NULL else <const uint8_t*>MASKS  # all the strings are empty
        for i in range(count):
            at = array.offset + (i if takes_all else chosen[i])
            allow_interrupt(i, 1 << 16)
            if is_null(array, at):
                codes[i] = -1
                continue
            if not views:
                start = offset_at(array, wide, at)
                size = offset_at(array, wide, at + 1) - start
            else:
                memcpy(&view, array.buffers[1] + at * sizeof(StringView), sizeof(StringView))
                data, size, end = array.buffers[1], view.size, last * sizeof(StringView)
                start = at * sizeof(StringView) + sizeof(view.size)
                if size > LONGEST_INLINE:
                    # The buffers are the nulls, the views, those of the strings, and their sizes.
                    if not 0 <= view.buffer < array.n_buffers - 3:
                        damaged()
                    data, start = array.buffers[2 + view.buffer], view.start
                    end = (<const int64_t*>array.buffers[array.n_buffers - 1])[view.buffer]
            if not (0 <= start <= end and 0 <= size <= end - start):
                damaged()
            codes[i] = self.code_of_text(data + start, size, end - start)
        return 0


cdef inline Py_ssize_t offset_at(const ArrowArray* array, bint wide, Py_ssize_t at) noexcept:
    cdef int64_t large
    cdef int32_t small
    if wide:
        memcpy(&large, array.buffers[1] + at * sizeof(large), sizeof(large))
        return large
    memcpy(&small, array.buffers[1] + at * sizeof(small), sizeof(small))
    return small


@cython.final
cdef class ArrowColumn:
    """What `source` exports. `format` is Arrow's name for the type of its values.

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
            self.holds_strings, self.holds_numbers = self.format in STRINGS, self.format in NUMBERS
            self.holds_times = self.format[:3] in TIMES and not self.is_dictionary

    def numbers(self):
        """The values, which view the column if it is one chunk; and the nulls, if it has any."""
        if self.is_dictionary or not self.holds_numbers:
            raise TypeError("not a column of numbers")
        return self.read_as(self.format)

    def times(self):
        """The same for a column that `holds_times`, as datetime64 or timedelta64."""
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
        """A code for each row, or -1 for a null; and the distinct values."""
        cdef Py_ssize_t done = 0, n_rows = 0
        cdef Chunk chunk
        if not (self.holds_strings or self.holds_numbers and self.is_dictionary):
            raise TypeError("not a column of strings, nor a dictionary")
        for chunk in self.chunks:
            n_rows += chunk.own.length
        cdef Numbering numbering = Numbering(n_rows)
        codes = np.empty(n_rows, INT32)
        cdef int32_t[::1] all_codes = codes
        for chunk in self.chunks:
            if self.is_dictionary:
                codes[done:done + chunk.own.length] = self.look_up(chunk, numbering)
            else:
                numbering.code_strings(&chunk.own, self.format, None, all_codes[done:])
            done += chunk.own.length
        return codes, numbering.known.values

    cdef object look_up(self, Chunk chunk, Numbering numbering):
        """The codes of one chunk of a dictionary column."""
        cdef const ArrowArray* entries = chunk.own.dictionary
        cdef Py_ssize_t i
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
            numbering.code_strings(entries, self.format, chosen, code)
        elif len(used):
            for i, value in enumerate(read_numbers(chunk, entries, self.format)[used].tolist()):
                if not is_null(entries, entries.offset + chosen[i]):
                    code[i] = numbering.code_of(value)
        return codes.take(indices)
