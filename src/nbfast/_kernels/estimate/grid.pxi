# The arithmetic of a `Grid`, which _table/binning.py describes.
#
# An edge's distance from the middle is a double with five bits of mantissa. So there are 32
# intervals each time that the distance doubles, and the edges are the same on every platform.
# Steps number those distances.

cdef enum:
    DROPPED_BITS = 47
    INFINITE_STEP = 0x7FF << 5


cdef inline int64_t step_below(double distance) noexcept:
    cdef int64_t bits = 0
    memcpy(&bits, &distance, sizeof(bits))
    return bits >> DROPPED_BITS


cdef inline double distance_at(int64_t step) noexcept:
    cdef int64_t bits = min(step, <int64_t>INFINITE_STEP) << DROPPED_BITS
    cdef double distance = 0
    memcpy(&distance, &bits, sizeof(bits))
    return distance


cdef inline double upper_edge(double middle, double radius, int64_t number) noexcept:
    if number < 0:
        return middle - distance_at(step_below(radius) - 1 - number)
    return middle + distance_at(step_below(radius) + number)


def next_distance(double distance):
    """Return the least distance of an edge that is larger than this one."""
    return distance_at(step_below(distance) + 1)


def upper_edges(double middle, double radius, const int64_t[:] numbers):
    """Return the high end of each of the intervals with these numbers."""
    cdef Float64Buffer edges = new_float64(numbers.shape[0])
    for i in range(numbers.shape[0]):
        edges.data[i] = upper_edge(middle, radius, numbers[i])
    return edges.array()


def interval_numbers(double middle, double radius, const double[:] values):
    """Return the number of each value's interval. No value may be NaN."""
    cdef int64_t[::1] numbers = empty(values.shape[0], np.int64)
    cdef int64_t number
    for i in range(values.shape[0]):
        number = max(step_below(fabs(values[i] - middle)) - step_below(radius) + 1, 0)
        number = -number if values[i] < middle else number
        # That may be one off, for a value that is on an edge or is rounded across it.
        is_too_low = values[i] > upper_edge(middle, radius, number)
        is_too_high = values[i] <= upper_edge(middle, radius, number - 1)
        numbers[i] = number + is_too_low - is_too_high
    return numbers.base
