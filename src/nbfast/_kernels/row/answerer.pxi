# The methods that answer for one row, which the compiled scorer and the row model share.


# A class and its probability.
cdef struct Ranked:
    Py_ssize_t position
    double value


cpdef Py_ssize_t check_top(top) except -1:
    """Check the argument `top`, and return it as a C integer."""
    if not isinstance(top, (int, np.integer)) or isinstance(top, bool) or top < 1:
        raise ValueError(f"top is {reprlib.repr(top)}; give an integer from 1 up, or None")
    return min(top, 1 << 30)


cdef int compare_ranks(const void* a, const void* b) noexcept nogil:
    """Order two entries for `qsort`: the larger value first, and then the earlier position."""
    cdef Ranked first = (<const Ranked*>a)[0], second = (<const Ranked*>b)[0]
    cdef int by_value = (first.value < second.value) - (first.value > second.value)
    return by_value or compare(first.position, second.position)


cdef void rank(const double* values, Py_ssize_t n, Py_ssize_t top, Ranked* best) noexcept nogil:
    """Write the `top` largest of n values in order, the earlier of two equals first.

    `best` has room for 2 * top. Whenever that is full, the worse half goes.
    """
    cdef Py_ssize_t k, count = 0
    cdef double least = NAN  # until the first sort, any value is taken
    for k in range(n):
        if not values[k] <= least:
            best[count] = Ranked(k, values[k])
            count += 1
            if count == 2 * top:
                qsort(best, count, sizeof(Ranked), compare_ranks)
                count = top
                least = best[top - 1].value
    qsort(best, count, sizeof(Ranked), compare_ranks)


cdef class RowAnswerer:
    """The base of what answers for single rows. A subclass says how it scores one."""

    cdef tuple labels
    cdef RowReader reader

    cdef int answer(self, row, int want, void* out) except -1:
        """Write a row's answer to `out`, and return DECLINED, HAS_UNSEEN or 0."""
        return DECLINED

    cdef object answer_as_batch(self, row, int want):
        """Return the class index or the scores of a row that `answer` has declined."""
        raise NotImplementedError

    @property
    def _placer(self):
        return self.reader.placer

    cdef int write_scores(self, row, int want, double* out) except -1:
        """Write a number for each class to `out`, by the batch code if the row is declined."""
        cdef Py_ssize_t k
        if self.answer(row, want, out) == DECLINED:
            by_class = self.answer_as_batch(row, want).tolist()
            for k in range(len(self.labels)):
                out[k] = by_class[k]
        return 0

    def predict_one(self, row):
        """Return the most probable label of one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix

        Returns
        -------
        label : str, bool, int or float

        Raises
        ------
        CellError
            If a cell holds what its column cannot take, such as a string among numbers.
        ValueError
            If the row does not fit the columns, or a strict scorer meets an unknown key.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.scorer().predict_one({"sky": "rain"})
        'in'
        """
        cdef Py_ssize_t best = 0
        if self.answer(row, WANT_CLASS, &best) == DECLINED:
            best = self.answer_as_batch(row, WANT_CLASS)
        return self.labels[best]

    def predict_proba_one(self, row, top=None):
        """Return the probability of each label for one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix
        top : int, optional
            Give only this many of the likeliest labels, the best first.

        Returns
        -------
        probabilities : dict from label to float

        Raises
        ------
        CellError, ValueError
            As in `predict_one`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> list(model.scorer().predict_proba_one({"sky": "sun"}, top=1))
        ['out']
        """
        cdef Py_ssize_t i, n = len(self.labels)
        cdef Py_ssize_t kept = 0 if top is None else min(check_top(top), n)
        cdef Doubles out
        # With `top`: the probabilities, their logs, and 2 * kept entries of two doubles each.
        if not claim(&out, 2 * n + 4 * kept if kept else n):
            raise MemoryError
        cdef double* shares = out.start
        cdef Ranked* best = <Ranked*>(shares + 2 * n) if kept else NULL
        try:
            self.write_scores(row, WANT_PROBA, shares)
            if not kept:
                return {self.labels[i]: shares[i] for i in range(n)}
            rank(shares, n, kept, best)
            if best[kept - 1].value == 0:  # only their logs tell the unlikeliest apart
                self.write_scores(row, WANT_LOG_PROBA, shares + n)
                rank(shares + n, n, kept, best)
            return {self.labels[best[i].position]: shares[best[i].position] for i in range(kept)}
        finally:
            release(&out)

    @cython.boundscheck(True)
    def _score_rows(self, rows, int want):
        """Return the rows' answers, as a batch would, and how many had an unseen level.

        Returns None if any row is declined.
        """
        cdef Py_ssize_t i, n = len(rows), unseen = 0
        cdef Py_ssize_t[::1] classes
        cdef double[:, ::1] numbers
        cdef void* place
        cdef int flags
        if want == WANT_CLASS:
            classes = out = np.empty(n, np.intp)
        else:
            numbers = out = np.empty((n, len(self.labels)))
        for i in range(n):
            place = <void*>&classes[i] if want == WANT_CLASS else <void*>&numbers[i, 0]
            try:
                flags = self.answer(rows[i], want, place)
            except ValueError:  # The batch code knows the row's number for the message.
                return None
            if flags == DECLINED:
                return None
            unseen += flags != 0
            PyErr_CheckSignals()
        return out, unseen
