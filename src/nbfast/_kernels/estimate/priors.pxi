# The estimate of P(class).


@cython.final
cdef class Prior:
    """The rule that gives log P(class) from the weight of each class's rows.

    The logs are `given`, or else they are Laplace's estimate over the classes that have rows, or
    over all if none has. If it `is_uniform`, each class that has rows counts as one.
    """

    cdef Float64Buffer given
    cdef double alpha
    cdef bint is_uniform

    def __cinit__(self, given=None, double alpha=0, bint is_uniform=False):
        self.given = None if given is None else hold_float64(given, len(given))
        self.alpha = alpha
        self.is_uniform = is_uniform

    cdef int write(self, const double* totals, Py_ssize_t n, double* logs) except -1:
        cdef Py_ssize_t k, n_with_rows = 0
        cdef double total = 0
        if self.given is not None:
            require(self.given.view.len == n * <Py_ssize_t>sizeof(double))
            memcpy(logs, self.given.data, n * sizeof(double))
            return 0
        for k in range(n):
            total += totals[k]
            n_with_rows += totals[k] > 0
        for k in range(n):
            if not totals[k] > 0:
                logs[k] = -INFINITY if n_with_rows else -log(<double>n)
            elif self.is_uniform:
                logs[k] = log_laplace(1, n_with_rows, 0, 0)
            else:
                logs[k] = log_laplace(totals[k], total, n_with_rows, self.alpha)
        return 0

    def logs(self, totals):
        """Return log P(class), given the weight of each class's rows."""
        cdef Float64Buffer given = hold_float64(totals, len(totals)), out = new_float64(len(totals))
        self.write(given.data, len(totals), out.data)
        return out.array()
