# Scratch memory, and the checks that every kernel makes of its caller.

from libc.stdlib cimport free, malloc


cdef class Memory:
    """Uninitialised bytes that start on a cache line, and go when this object does."""

    cdef void* block
    cdef char* start

    def __cinit__(self, Py_ssize_t size):
        self.block = malloc(size + 64)
        if self.block == NULL:
            raise MemoryError(f"could not allocate {size} bytes")
        self.start = <char*>self.block + (64 - <size_t>self.block % 64)

    def __dealloc__(self):
        free(self.block)


cdef inline int require(bint condition) except -1:
    """Guards a kernel against its Python caller, which has checked the user's input."""
    if not condition:
        raise ValueError("internal error: a kernel was given arrays that do not fit each other")
    return 0


cdef inline int check_sources(const Py_ssize_t[::1] sources, Py_ssize_t n_columns) except -1:
    cdef Py_ssize_t j
    require(sources.shape[0] > 0)
    for j in range(sources.shape[0]):
        require((sources[j - 1] if j else -1) < sources[j] < n_columns)
    return 0
