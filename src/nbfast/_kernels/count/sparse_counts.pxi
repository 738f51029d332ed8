# Counts that are stored by their entries, for text, where most items are in few classes.

# A line's entries are a list, from its head on. They are numbered from 1, and 0 ends a list.
cdef struct Entry:
    double count
    int32_t lane, next


cdef object with_room(array, Py_ssize_t size):
    """The array, or a copy with zeros after it, which has at least `size` items."""
    if len(array) >= size:
        return array
    grown = zeros(max(size, len(array) * 3 // 2), array.dtype)
    grown[:len(array)] = array
    return grown


cdef class SparseCore(Summed):
    """An entry whose count is 0 does not exist, so one can be linked in before a commit."""

    cdef object heads_memory, entries_memory
    cdef int32_t[::1] heads
    cdef Entry* entry
    cdef readonly Py_ssize_t n_entries  # with those of count 0

    def __cinit__(self):
        self.heads = self.heads_memory = zeros(0, np.int32)
        self.entries_memory = self.sums = self.sums_memory = zeros(0)

    def __init__(self, Py_ssize_t width):
        self.make_room(0, width, 0)
        self.n_lanes = width

    cdef int make_room(self, Py_ssize_t size, Py_ssize_t width, Py_ssize_t extra) except -1:
        require(self.n_entries + extra < 1 << 30)
        if size > self.heads.shape[0]:
            self.heads = self.heads_memory = with_room(self.heads_memory, size)
        if width > self.sums.shape[0]:
            self.sums = self.sums_memory = with_room(self.sums_memory, width)
        self.entries_memory = with_room(self.entries_memory, 2 * (self.n_entries + extra + 1))
        self.entry = <Entry*>doubles_of(self.entries_memory, len(self.entries_memory))
        return 0

    cdef inline int32_t link(self, Py_ssize_t line, int32_t lane) noexcept:
        self.n_entries += 1
        self.entry[self.n_entries] = Entry(0, lane, self.heads[line])
        self.heads[line] = <int32_t>self.n_entries
        return self.heads[line]

    cdef void summarise(self) noexcept:
        cdef Py_ssize_t line, e
        cdef bint seen
        self.sums[:] = 0
        self.n_live = 0
        for line in range(<Py_ssize_t>self.n_lines):
            e, seen = self.heads[line], False
            while e:
                self.sums[self.entry[e].lane] += self.entry[e].count
                seen |= self.entry[e].count != 0
                e = self.entry[e].next
            self.n_live += seen

    def tally(
        self, const Py_ssize_t[::1] starts, const int32_t[::1] items, const double[::1] amounts,
        const int32_t[::1] lanes, const double[::1] weights, Py_ssize_t size,
    ):
        """Add messages' items at once, to counts that no model holds yet.

        The messages of all calls must come in the order of their lanes, so that the entry to add
        to is always the head of its line.
        """
        cdef Py_ssize_t r, i, e, line
        cdef double count, total
        cdef int32_t lane
        require(starts.shape[0] - 1 == lanes.shape[0] == weights.shape[0] and size >= self.n_lines)
        require(amounts is None or amounts.shape[0] == items.shape[0])
        self.make_room(size, 0, min(items.shape[0], size * lanes.shape[0]))
        self.n_lines = size
        for r in range(lanes.shape[0]):
            lane, total = lanes[r], 0
            require(0 <= starts[r] <= starts[r + 1] <= items.shape[0] and 0 <= lane < self.n_lanes)
            for i in range(starts[r], starts[r + 1]):
                line, count = items[i], weights[r] if amounts is None else weights[r] * amounts[i]
                require(0 <= line < size)
                e = self.heads[line]
                if count > 0 and (not e or self.entry[e].lane != lane):
                    self.n_live += not e
                    e = self.link(line, lane)
                self.entry[e].count += count
                total += count
            self.sums[lane] += total
            check_total(self.sums[lane])

    def entries(self, tuple lanes not None, const Py_ssize_t[::1] lines=None):
        """Of some lines, or all: (starts, classes, counts), where class k has lane lanes[k]."""
        cdef Py_ssize_t i, k, e, line, lane, found = 0, size = <Py_ssize_t>self.n_lines
        cdef Py_ssize_t n = size if lines is None else lines.shape[0]
        cdef Py_ssize_t most = min(self.n_entries, n * self.sums.shape[0])
        cdef bytes memory = scratch(4 * self.sums.shape[0])
        cdef int32_t* class_of = <int32_t*>memset(start_of(memory), -1, 4 * self.sums.shape[0])
        for k, lane in enumerate(lanes):
            if 0 <= lane < self.sums.shape[0]:
                class_of[lane] = <int32_t>k
        arrays = zeros(n + 1, np.intp), empty(most, np.int32), empty(most)
        cdef Py_ssize_t[::1] starts = arrays[0]
        cdef int32_t[::1] classes = arrays[1]
        cdef double* counts = doubles_of(arrays[2], most)
        for i in range(n):
            line = i if lines is None else lines[i]
            e = self.heads[line] if 0 <= line < size else 0
            while e:
                if self.entry[e].count != 0:
                    require(found < most and class_of[self.entry[e].lane] >= 0)
                    classes[found] = class_of[self.entry[e].lane]
                    counts[found] = self.entry[e].count
                    found += 1
                e = self.entry[e].next
            starts[i + 1] = found
        return arrays[0], arrays[1][:found], arrays[2][:found]

    def stage(
        self, const Py_ssize_t[::1] starts, const int32_t[::1] lanes, const double[::1] counts,
        Py_ssize_t width, int sign, const Py_ssize_t[::1] lines, Py_ssize_t size,
        Journal journal not None,
    ):
        """Stage adding sign times `entries` of `width` lanes to distinct `lines` below `size`.

        Returns the first line in which a count would go below zero, or -1.
        """
        cdef Py_ssize_t i, j, k, e, line, filled, n = counts.shape[0]
        cdef double old, new, live = self.n_live, peak = self.peak
        require(starts.shape[0] == lines.shape[0] + 1 and lanes.shape[0] == n)
        size, width = max(size, <Py_ssize_t>self.n_lines), max(width, <Py_ssize_t>self.n_lanes)
        self.make_room(size, width, n)
        cdef bytes memory = scratch(4 * self.sums.shape[0])
        cdef int32_t* entry_of = <int32_t*>memset(start_of(memory), 0, 4 * self.sums.shape[0])
        journal.owners.append((self, self.entries_memory, self.sums_memory))
        journal.make_room(n + width + 2)
        journal.stage(&self.n_lines, size)
        journal.stage(&self.n_lanes, width)
        cdef Py_ssize_t totals = journal.count
        for k in range(width):
            journal.stage(&self.sums[k], self.sums[k])
        for i in range(lines.shape[0]):
            line = lines[i]
            require(0 <= line < size and 0 <= starts[i] <= starts[i + 1] <= n)
            for j in range(starts[i], starts[i + 1]):
                require(0 <= lanes[j] < width)
                entry_of[lanes[j]] = 0
            e, filled = self.heads[line], 0
            while e:
                entry_of[self.entry[e].lane] = <int32_t>e
                e, filled = self.entry[e].next, filled + (self.entry[e].count != 0)
            live -= filled > 0
            for j in range(starts[i], starts[i + 1]):
                e = entry_of[lanes[j]] or self.link(line, lanes[j])
                old = self.entry[e].count
                new = changed(old, sign * counts[j], &peak)
                if new < 0:
                    return line
                journal.stage(&self.entry[e].count, new)
                journal.writes[totals + lanes[j]].value += new - old
                filled += (new != 0) - (old != 0)
            live += filled > 0
        self.stage_summary(journal, totals, width, live, peak)
        return -1

    def resume(self, totals, double peak):
        """Take over the running totals and the peak of the counts that these are a copy of."""
        self.sums_memory[:self.width], self.peak = totals, peak
