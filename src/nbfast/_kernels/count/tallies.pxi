# The counts of a stream's raw values by label, from which a column's reading is judged again.


cdef class TallyCore:
    """The arithmetic of a `Tally`, which _table/streams.py describes."""

    cdef public dict counts
    cdef public double n_seen, scale

    def __cinit__(self):
        self.counts = {}
        self.scale = 1

    cpdef bint count(self, value, label, double rows, double weight) except -1:
        """Add rows and their weight, which may be negative. Return False if too few were there."""
        cdef dict by_label = self.counts.get(value)
        cdef double old_rows = 0, old_weight = 0
        if by_label is None:
            by_label = self.counts[value] = {}
        elif (old := by_label.get(label)) is not None:
            old_rows, old_weight = old
        weight = old_weight + weight / self.scale
        self.n_seen += max(rows, 0.0)
        if weight > rounding * old_weight:
            by_label[label] = max(old_rows + rows, 1.0), weight
            return True
        by_label.pop(label, None)
        if not by_label:
            del self.counts[value]
        return weight >= -rounding * old_weight


cpdef add_to_tally(dict tallies, j, list entries, int sign):
    """Add entries of (value, label, rows, weight) to column j's tally, or subtract them.

    The tally ends if it lacks rows that are subtracted. No bytecode runs, so commits may call it.
    """
    cdef TallyCore tally = tallies[j]
    for value, label, rows, weight in entries:
        if not tally.count(value, label, sign * <double>rows, sign * <double>weight):
            del tallies[j]
            return
