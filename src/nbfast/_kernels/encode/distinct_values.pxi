# The distinct values of a column, as a dict would find them, in a third of its time when they are
# many. Strings have Python's own seeded hash, so crafted ones cannot slow it.

from cpython.object cimport Py_EQ, PyObject_RichCompareBool
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

cdef enum:
    FIRST_BITS = 6


cdef struct Bucket:
    uint32_t digest
    int32_t code_plus_one  # 0 if the bucket is empty


@cython.final
@cython.internal
cdef class DistinctValues:
    """A hash table that numbers `values` in the order in which they come."""

    cdef list values
    cdef Bucket* buckets
    cdef int bits

    def __cinit__(self):
        self.values = []
        self.resize(FIRST_BITS)

    def __dealloc__(self):
        free(self.buckets)

    cdef inline int32_t code_of(self, value) except -1:
        """Return a value's number, and give it the next one if it is new."""
        # Multiplying by 2^64 over the golden ratio spreads the hashes of small integers.
        cdef uint32_t digest = <uint64_t>hash(value) * 0x9E3779B97F4A7C15ULL >> 32
        cdef size_t at = digest >> 32 - self.bits, last = (<size_t>1 << self.bits) - 1
        cdef int32_t code
        while self.buckets[at].code_plus_one:
            code = self.buckets[at].code_plus_one - 1
            if self.buckets[at].digest == digest and PyObject_RichCompareBool(
                self.values[code], value, Py_EQ
            ):
                return code
            at = at + 1 & last
        code = <int32_t>len(self.values)
        self.values.append(value)
        self.buckets[at] = Bucket(digest, code + 1)
        if 2 * <size_t>code > last:
            self.resize(self.bits + 1)
        return code

    cdef int resize(self, int bits) except -1:
        cdef size_t i, at, size = <size_t>1 << bits
        cdef Bucket* buckets = <Bucket*>calloc(size, sizeof(Bucket)) if bits < 32 else NULL
        if buckets == NULL:
            raise MemoryError
        if self.buckets != NULL:
            for i in range(<size_t>1 << self.bits):
                if self.buckets[i].code_plus_one:
                    at = self.buckets[i].digest >> 32 - bits
                    while buckets[at].code_plus_one:
                        at = at + 1 & size - 1
                    buckets[at] = self.buckets[i]
        free(self.buckets)
        self.buckets = buckets
        self.bits = bits
        return 0
