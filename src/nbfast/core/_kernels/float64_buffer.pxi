# Gives cheap access to a small float64 array, for the paths that a stream runs for each column of
# each row. There a typed memoryview, which takes about 150 ns to acquire, would cost more than the
# loop. The file that includes this one must have `np` and `require`.

cimport cython
from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)

cdef object empty = np.empty


@cython.final
@cython.internal
@cython.freelist(8)
cdef class Float64Buffer:
    """The buffer of a contiguous float64 array, which is held for as long as this object lives."""

    cdef Py_buffer view
    cdef double* data

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef inline object array(self):
        return <object>self.view.obj


cdef inline bint holds_float64(const Py_buffer* view) noexcept:
    return view.format[0] == b"d" and view.format[1] == 0


cdef inline Float64Buffer hold_float64(array, Py_ssize_t size):
    """Hold the caller's array, which must be of float64 and have this size."""
    cdef Float64Buffer held = Float64Buffer.__new__(Float64Buffer)
    PyObject_GetBuffer(array, &held.view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    require(holds_float64(&held.view) and held.view.len == size * <Py_ssize_t>sizeof(double))
    held.data = <double*>held.view.buf
    return held


cdef inline Float64Buffer new_float64(shape):
    """Make an uninitialised array, and hold it."""
    cdef Float64Buffer held = Float64Buffer.__new__(Float64Buffer)
    PyObject_GetBuffer(empty(shape), &held.view, PyBUF_WRITABLE)
    held.data = <double*>held.view.buf
    return held
