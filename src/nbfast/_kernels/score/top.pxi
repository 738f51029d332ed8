# The likeliest few of many classes.

# A column of a dict of counts and its count; or a class and its probability.
cdef struct Entry:
    Py_ssize_t position
    double value


cpdef Py_ssize_t check_top(top) except -1:
    if not isinstance(top, (int, np.integer)) or isinstance(top, bool) or top < 1:
        raise ValueError(f"top is {reprlib.repr(top)}; give a number of at least 1, or None")
    return min(top, 1 << 30)


cdef int compare_ranks(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const Entry*>a).value, second = (<const Entry*>b).value
    return (first < second) - (first > second) or compare_positions(a, b)


cdef void rank(const double* values, Py_ssize_t n, Py_ssize_t top, Entry* best) noexcept nogil:
    """Write the `top` largest of n values in order, the earlier of two equals first.

    `best` has room for 2 * top. Whenever that is full, the worse half goes.
    """
    cdef Py_ssize_t k, count = 0
    cdef double least = NAN  # until the first sort, any value is taken
    for k in range(n):
        if not values[k] <= least:
            best[count], count = Entry(k, values[k]), count + 1
            if count == 2 * top:
                qsort(best, count, sizeof(Entry), compare_ranks)
                count, least = top, best[top - 1].value
    qsort(best, count, sizeof(Entry), compare_ranks)
