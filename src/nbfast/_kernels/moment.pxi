# An array of moments is planes by columns by lanes.
cdef enum:
    WEIGHT, ORIGIN, OFFSET, SQUARES, PEAK, PLANES


# One class's values in one column. Their mean is origin + offset.
cdef struct Moment:
    double weight, origin, offset, squares


cdef inline Moment moment_at(
    const double[:, :, ::1] moments, Py_ssize_t j, Py_ssize_t lane
) noexcept nogil:
    if lane < 0:
        return Moment(0, 0, 0, 0)
    return Moment(
        moments[WEIGHT, j, lane], moments[ORIGIN, j, lane], moments[OFFSET, j, lane],
        moments[SQUARES, j, lane],
    )


cdef class Lanes:
    """For each class in order, the lane that holds its counts, or -1 if there is none yet."""

    cdef Py_ssize_t count
    cdef Py_ssize_t* of_class

    def __cinit__(self, tuple lanes not None, Py_ssize_t width):
        cdef Py_ssize_t k, lane
        self.count = len(lanes)
        self.of_class = <Py_ssize_t*>malloc(sizeof(Py_ssize_t) * (self.count + 1))
        if self.of_class == NULL:
            raise MemoryError
        for k, lane in enumerate(lanes):
            self.of_class[k] = lane if lane < width else -1

    def __dealloc__(self):
        free(self.of_class)
