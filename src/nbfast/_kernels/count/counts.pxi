# Weighted counts by table row and class, dense or sparse, which change through a journal.
# A table row is usually one level's. Classes are stored in the order of their arrival.

# What subtraction may leave of a fractional count that should be zero, relative to the
# largest count ever subtracted from: sums of a million weights differ so much by their order.
# A count that has kept a millionth of itself is real, however large the others are.
ROUNDING = 1e-10
# Decay sets a smaller count to 0, before underflow can take its digits.
LEAST_COUNT = 1e-250
cdef double rounding = ROUNDING, least_count = LEAST_COUNT
cdef double LARGEST_WHOLE = 9e15  # just under 2 ** 53, beyond which every double is whole
cdef double LARGEST_TOTAL = 1e300  # leaves room to sum over classes

cdef enum:
    MOST_UNUSED_KEYS = 1024  # beyond as many as have counts; fewer are not worth shedding


cdef inline bint is_whole(double count) noexcept:
    return count == floor(count) and count < LARGEST_WHOLE


cdef int check_total(double total) except -1:
    if not total < LARGEST_TOTAL:
        raise ValueError(
            "X or sample_weight holds values so large that their sums overflow; scale them down"
        )
    return 0


cdef inline double changed(double old, double change, double* peak) noexcept:
    """Return old + change, or 0 if only rounding is left of a fractional count.

    A subtraction also raises `peak` to at least `old`.
    """
    cdef double new = old + change
    if new < old:
        peak[0] = max(peak[0], old)
        if not (is_whole(old) and is_whole(new)):
            return 0 if fabs(new) <= min(rounding * peak[0], 1e-6 * old) else new
    return new


cdef inline double shortfall_of(double total, double part, double peak) noexcept:
    """Return total - part, or 0 if that is only rounding, or counts that have decayed to 0."""
    cdef double rest = max(total - part, 0.0)
    if is_whole(total) and is_whole(part):  # which subtract without rounding
        return rest
    return rest if rest > rounding * max(total, peak) + least_count / rounding else 0


def shortfall(const double[::1] totals, const double[::1] parts, double peak):
    """Return the weight of each class's rows that are not among its `parts`."""
    cdef Float64Buffer out = new_float64(totals.shape[0])
    require(parts.shape[0] == totals.shape[0])
    for k in range(totals.shape[0]):
        out.data[k] = shortfall_of(totals[k], parts[k], peak)
    return out.array()


cdef class Summed:
    """The base class of dense and sparse counts, which have `size` table rows by `width` classes.

    `totals` are the running sums by class id, `live` is the number of table rows that are not all
    zero, and `peak` is the largest count ever subtracted from, which bounds the rounding.
    """

    cdef object sums_memory
    cdef double[::1] sums
    cdef double n_table_rows, n_columns, n_live  # doubles, so that a journal can write them
    cdef readonly double peak

    cdef void summarise(self) noexcept:
        """Find `totals` and `live` afresh."""

    cdef int open(
        self, Py_ssize_t size, Py_ssize_t width, Py_ssize_t n_changes, Journal journal
    ) except -1:
        """Begin an update of so many counts, which needs `size` table rows and `width` classes.

        The buffers may grow at once, since their spare room is not visible until the commit.
        """
        raise NotImplementedError

    cdef double* place_of(self, Py_ssize_t table_row, Py_ssize_t class_id) noexcept:
        """Return the address of a count, which an update that is open must have room for."""
        return NULL

    cdef Py_ssize_t n_filled(self, Py_ssize_t table_row) noexcept:
        """Return the number of classes that have a count in a table row."""
        return 0

    cdef inline double total_of(self, Py_ssize_t class_id) noexcept:
        return self.sums[class_id] if 0 <= class_id < self.n_columns else 0

    @property
    def size(self):
        return <Py_ssize_t>self.n_table_rows

    @property
    def width(self):
        return <Py_ssize_t>self.n_columns

    @property
    def live(self):
        return <Py_ssize_t>self.n_live

    @property
    def totals(self):
        return self.sums_memory[:<Py_ssize_t>self.n_columns]

    cpdef bint is_mostly_gone(self, Py_ssize_t n_keys, Py_ssize_t n_changes=0) noexcept:
        """Return whether most of a statistic's `n_keys` levels or items have no counts.

        That must still hold if `n_changes` more of them gain some. The statistic is then worth a
        copy, which sheds the unused keys.
        """
        return n_keys > 2 * (self.n_live + n_changes) + MOST_UNUSED_KEYS

    def gather_totals(self, tuple class_order not None):
        """Return the totals of these class ids, with zero for an id that has no counts."""
        cdef Py_ssize_t k, class_id
        cdef Float64Buffer out = new_float64(len(class_order))
        for k, class_id in enumerate(class_order):
            out.data[k] = self.total_of(class_id)
        return out.array()

    cdef Py_ssize_t stage_totals(self, Py_ssize_t width, Journal journal) except -1:
        """Stage the first `width` totals as they are, and return the number of the first write."""
        cdef Py_ssize_t k
        journal.make_room(width)
        for k in range(width):
            journal.stage(&self.sums[k], self.sums[k])
        return journal.count - width

    cdef int stage_summary(
        self, Journal journal, Py_ssize_t totals, Py_ssize_t width, double live, double peak
    ) except -1:
        """End an update whose first `width` totals are staged from write number `totals` on."""
        cdef Py_ssize_t k
        cdef double old, new
        cdef bint drifts = False
        for k in range(width):
            old = self.sums[k]
            new = journal.writes[totals + k].value
            check_total(new)
            drifts |= new < 0 or (new < 1e-3 * old and not (is_whole(old) and is_whole(new)))
        if drifts:  # what is left of a running total would be mostly rounding
            journal.to_resum.append(self)
        journal.make_room(2)
        journal.stage(&self.n_live, live)
        journal.stage(&self.peak, peak)
        return 0


cdef class CountsCore(Summed):
    """Weighted counts, in a buffer with spare room for table rows and for classes."""

    cdef object memory
    cdef double[:, ::1] buffer

    def __init__(self, array, totals=None, double peak=0):
        """Take the array over, uncopied. Running `totals` may differ from its sums by rounding."""
        self.buffer = self.memory = array
        self.n_table_rows = self.buffer.shape[0]
        self.n_columns = self.buffer.shape[1]
        self.peak = peak
        self.sums = self.sums_memory = empty(self.buffer.shape[1])
        self.summarise()
        for k in range(self.buffer.shape[1]):
            check_total(self.sums[k])
        if totals is not None:
            self.sums_memory[:] = totals

    cdef void summarise(self) noexcept:
        cdef double[:, ::1] counts = self.buffer
        cdef double[::1] sums = self.sums
        cdef Py_ssize_t table_row, k, live = 0, width = <Py_ssize_t>self.n_columns
        cdef bint seen
        sums[:] = 0
        for table_row in range(<Py_ssize_t>self.n_table_rows):
            seen = False
            for k in range(width):
                sums[k] += counts[table_row, k]
                seen |= counts[table_row, k] != 0
            live += seen
        self.n_live = live

    @property
    def array(self):
        if self.n_table_rows == self.buffer.shape[0] and self.n_columns == self.buffer.shape[1]:
            return self.memory
        return self.memory[:self.size, :self.width]

    cdef inline double count_at(self, Py_ssize_t table_row, Py_ssize_t class_id) noexcept:
        return self.buffer[table_row, class_id] if 0 <= class_id < self.n_columns else 0

    cdef inline double sum_of(self, Py_ssize_t begin, Py_ssize_t end, Py_ssize_t class_id) noexcept:
        """Return one class's count in the table rows from `begin` to before `end`."""
        cdef double total = 0
        cdef Py_ssize_t table_row
        if 0 <= class_id < self.n_columns:
            for table_row in range(begin, end):
                total += self.buffer[table_row, class_id]
        return total

    def gather(self, tuple class_order not None, const Py_ssize_t[::1] table_rows=None):
        """Return a copy of some table rows, or of all, with the classes in the given order.

        Column k is class class_order[k], and is zero if there is no such class.
        """
        cdef Py_ssize_t i, k, table_row, n = <Py_ssize_t>self.n_table_rows
        cdef const double[:, ::1] counts = self.buffer
        cdef bytes memory = order_of(class_order, <Py_ssize_t>self.n_columns)
        cdef const Py_ssize_t* order = <Py_ssize_t*>start_of(memory)
        cdef Py_ssize_t n_classes = len(class_order)
        cdef Py_ssize_t n_chosen = n if table_rows is None else table_rows.shape[0]
        cdef Float64Buffer out = new_float64((n_chosen, n_classes))
        for i in range(n_chosen):
            table_row = i if table_rows is None else table_rows[i]
            require(0 <= table_row < n)
            for k in range(n_classes):
                out.data[i * n_classes + k] = counts[table_row, order[k]] if order[k] >= 0 else 0
        return out.array()

    cdef int open(
        self, Py_ssize_t size, Py_ssize_t width, Py_ssize_t n_changes, Journal journal
    ) except -1:
        cdef Py_ssize_t table_rows = self.buffer.shape[0], columns = self.buffer.shape[1]
        cdef double[:, ::1] buffer
        cdef double[::1] sums
        if size > table_rows or width > columns:
            table_rows = size + size // 2 if size > table_rows else table_rows
            columns = width + width // 2 if width > columns else columns
            buffer = memory = zeros((table_rows, columns))
            sums = sums_memory = zeros(columns)
            memory[:self.size, :self.width] = self.array
            sums_memory[:self.width] = self.totals
            self.memory = memory
            self.sums_memory = sums_memory
            self.buffer = buffer
            self.sums = sums
        journal.owners.append((self, self.memory, self.sums_memory))
        journal.make_room(6)
        journal.stage(&self.n_columns, max(self.n_columns, width))
        if size > self.n_table_rows:
            journal.stage(&self.n_table_rows, size)
            journal.new_table_rows += size - <Py_ssize_t>self.n_table_rows
        return 0

    cdef double* place_of(self, Py_ssize_t table_row, Py_ssize_t class_id) noexcept:
        return &self.buffer[table_row, class_id]

    cdef Py_ssize_t n_filled(self, Py_ssize_t table_row) noexcept:
        cdef Py_ssize_t k, filled = 0
        if table_row < self.n_table_rows:
            for k in range(<Py_ssize_t>self.n_columns):
                filled += self.buffer[table_row, k] != 0
        return filled

    cdef int insert_one(self, Py_ssize_t table_row, Py_ssize_t class_id, Journal journal) except -1:
        """Stage a new table row with a count of 1, and move the table rows from there on down."""
        cdef Py_ssize_t i, k, size = <Py_ssize_t>self.n_table_rows
        cdef Py_ssize_t width = max(<Py_ssize_t>self.n_columns, class_id + 1)
        require(0 <= table_row <= size and class_id >= 0)
        self.open(size + 1, width, 0, journal)
        journal.make_room((size + 1 - table_row) * width + 2)
        for k in range(width):
            journal.stage(&self.buffer[table_row, k], k == class_id)
        for i in range(table_row, size):
            for k in range(width):
                journal.stage(&self.buffer[i + 1, k], self.buffer[i, k])
        journal.stage(&self.sums[class_id], self.sums[class_id] + 1)
        journal.stage(&self.n_live, self.n_live + 1)
        return 0

    def stage(
        self, const double[:, :] change, int sign, const Py_ssize_t[::1] table_rows,
        Py_ssize_t size, Journal journal not None,
    ):
        """Stage counts[table_rows[i]] += sign * change[i], for distinct table rows below `size`.

        Returns the first table row in which a count would go below zero, or -1.
        """
        cdef Py_ssize_t i, k, table_row, width = change.shape[1]
        cdef double old, new, live = self.n_live, peak = self.peak
        cdef bint was_seen, is_seen
        require(table_rows is None or table_rows.shape[0] == change.shape[0])
        self.open(size, width, 0, journal)
        cdef double[:, ::1] counts = self.buffer
        cdef Py_ssize_t totals = self.stage_totals(width, journal)
        for i in range(change.shape[0]):
            table_row = i if table_rows is None else table_rows[i]
            require(0 <= table_row < size)
            journal.make_room(width + 2)
            was_seen = is_seen = False
            for k in range(max(width, <Py_ssize_t>self.n_columns)):
                new = old = counts[table_row, k]
                if k < width and change[i, k] != 0:
                    new = changed(old, sign * change[i, k], &peak)
                    if new < 0:
                        return table_row
                    journal.stage(&counts[table_row, k], new)
                    journal.writes[totals + k].value += new - old
                was_seen |= old != 0
                is_seen |= new != 0
            live += is_seen - was_seen
        self.stage_summary(journal, totals, width, live, peak)
        return -1


# A table row's entries are a list, from its head on. They are numbered from 1, and 0 ends a list.
cdef struct Entry:
    double count
    int32_t class_id, next


cdef object with_room(array, Py_ssize_t size):
    """Return the array if it has `size` items, and otherwise a longer copy padded with zeros."""
    if len(array) >= size:
        return array
    grown = zeros(max(size, len(array) * 3 // 2), array.dtype)
    grown[:len(array)] = array
    return grown


cdef class SparseCore(Summed):
    """Weighted counts as a linked list of entries for each table row.

    An entry whose count is 0 is treated as absent, so one can be linked in before a commit.
    """

    cdef object heads_memory
    cdef Float64Buffer entries_memory  # two doubles' worth for each entry
    cdef int32_t[::1] heads
    cdef Entry* entry
    cdef readonly Py_ssize_t n_entries  # with those of count 0

    def __cinit__(self):
        self.heads = self.heads_memory = zeros(0, np.int32)
        self.sums = self.sums_memory = zeros(0)
        self.entries_memory = new_float64(0)

    def __init__(self, Py_ssize_t width):
        self.make_room(0, width, 0)
        self.n_columns = width

    cdef int make_room(self, Py_ssize_t size, Py_ssize_t width, Py_ssize_t extra) except -1:
        """Grow the buffers to hold `size` table rows, `width` classes and `extra` more entries."""
        require(self.n_entries + extra < 1 << 30)
        if size > self.heads.shape[0]:
            self.heads = self.heads_memory = with_room(self.heads_memory, size)
        if width > self.sums.shape[0]:
            self.sums = self.sums_memory = with_room(self.sums_memory, width)
        cdef Py_ssize_t needed = (self.n_entries + extra + 1) * sizeof(Entry)
        if needed > self.entries_memory.view.len:
            grown = with_room(self.entries_memory.array(), needed // sizeof(double))
            self.entries_memory = hold_float64(grown, len(grown))
            self.entry = <Entry*>self.entries_memory.data
        return 0

    cdef inline int32_t link(self, Py_ssize_t table_row, int32_t class_id) noexcept nogil:
        """Put an entry of count 0 at the head of a table row, and return its number.

        The caller must have made room for it.
        """
        self.n_entries += 1
        self.entry[self.n_entries] = Entry(0, class_id, self.heads[table_row])
        self.heads[table_row] = <int32_t>self.n_entries
        return self.heads[table_row]

    cdef int open(
        self, Py_ssize_t size, Py_ssize_t width, Py_ssize_t n_changes, Journal journal
    ) except -1:
        self.make_room(size, width, n_changes)
        journal.owners.append((self, self.entries_memory, self.sums_memory))
        journal.make_room(2)
        journal.stage(&self.n_table_rows, max(self.n_table_rows, size))
        journal.stage(&self.n_columns, max(self.n_columns, width))
        return 0

    cdef inline Py_ssize_t first_entry(self, Py_ssize_t table_row) noexcept:
        return self.heads[table_row] if 0 <= table_row < self.n_table_rows else 0

    cdef double* place_of(self, Py_ssize_t table_row, Py_ssize_t class_id) noexcept:
        cdef Py_ssize_t e = self.heads[table_row]
        while e and self.entry[e].class_id != class_id:
            e = self.entry[e].next
        return &self.entry[e or self.link(table_row, <int32_t>class_id)].count

    cdef Py_ssize_t n_filled(self, Py_ssize_t table_row) noexcept:
        cdef Py_ssize_t e = self.first_entry(table_row), filled = 0
        while e:
            filled += self.entry[e].count != 0
            e = self.entry[e].next
        return filled

    cdef void summarise(self) noexcept:
        cdef Py_ssize_t table_row, e
        cdef bint seen
        self.sums[:] = 0
        self.n_live = 0
        for table_row in range(<Py_ssize_t>self.n_table_rows):
            e = self.heads[table_row]
            seen = False
            while e:
                self.sums[self.entry[e].class_id] += self.entry[e].count
                seen |= self.entry[e].count != 0
                e = self.entry[e].next
            self.n_live += seen

    def tally(
        self, const Py_ssize_t[::1] starts, const int32_t[::1] items, const double[::1] amounts,
        const int32_t[::1] class_ids, const double[::1] weights, Py_ssize_t size,
    ):
        """Add messages' items at once, to counts that no model holds yet.

        The messages of all calls must come in the order of their class_ids, so that the entry to
        add to is always the head of its table row.
        """
        cdef Py_ssize_t r
        cdef Items of_message
        cdef bint are_known = True
        require(starts.shape[0] - 1 == class_ids.shape[0] == weights.shape[0])
        require(size >= self.n_table_rows)
        require(amounts is None or amounts.shape[0] == items.shape[0])
        for r in range(class_ids.shape[0]):
            require(0 <= starts[r] <= starts[r + 1] <= items.shape[0])
            require(0 <= class_ids[r] < self.n_columns)
        self.make_room(size, 0, min(items.shape[0], size * class_ids.shape[0]))
        self.n_table_rows = size
        with nogil:
            for r in range(class_ids.shape[0]):
                if starts[r] < starts[r + 1]:
                    of_message = Items(&items[starts[r]], NULL, starts[r + 1] - starts[r])
                    if amounts is not None:
                        of_message.amounts = &amounts[starts[r]]
                    are_known &= self.tally_message(of_message, class_ids[r], weights[r])
        require(are_known)
        for r in range(class_ids.shape[0]):
            check_total(self.sums[class_ids[r]])

    cdef inline bint tally_message(
        self, Items items, int32_t class_id, double weight
    ) noexcept nogil:
        """Add one message for `tally`. Return False if an item has no table row."""
        cdef Py_ssize_t i, e, table_row, size = <Py_ssize_t>self.n_table_rows
        cdef double count, total = 0
        for i in range(items.count):
            table_row = items.numbers[i]
            count = weight * amount_of(items, i)
            if not 0 <= table_row < size:
                return False
            e = self.heads[table_row]
            if count > 0 and (not e or self.entry[e].class_id != class_id):
                self.n_live += not e
                e = self.link(table_row, class_id)
            self.entry[e].count += count
            total += count
        self.sums[class_id] += total
        return True

    def continue_tally(self, SparseCore later not None, const Py_ssize_t[::1] table_rows, size):
        """Add counts that `tally` made of the messages that follow, as if it had gone on here.

        Their table rows go to the distinct `table_rows`, which are below `size`.
        """
        cdef Py_ssize_t i, k
        cdef int32_t e, last, old_head, shift = <int32_t>self.n_entries
        require(table_rows.shape[0] == later.n_table_rows and size >= self.n_table_rows)
        require(later.n_columns == self.n_columns and later is not self)
        self.make_room(size, 0, later.n_entries)
        self.n_table_rows = size
        for i in range(table_rows.shape[0]):
            require(0 <= table_rows[i] < self.n_table_rows)
        with nogil:
            for i in range(table_rows.shape[0]):
                # Copy the later list, and then join its last entry to the earlier list.
                e = later.heads[i]
                if not e:
                    continue
                old_head = self.heads[table_rows[i]]
                self.heads[table_rows[i]] = e + shift
                while e:
                    last = e + shift
                    self.entry[last] = later.entry[e]
                    self.entry[last].next += shift
                    e = later.entry[e].next
                self.entry[last].next = old_head
                self.n_live += not old_head
                if old_head and self.entry[old_head].class_id == self.entry[last].class_id:
                    self.entry[last].count += self.entry[old_head].count
                    self.entry[last].next = self.entry[old_head].next
        self.n_entries += later.n_entries
        for k in range(<Py_ssize_t>self.n_columns):
            self.sums[k] += later.sums[k]

    def fill(
        self, const Py_ssize_t[::1] starts, const int32_t[::1] class_ids, const double[::1] counts
    ):
        """Fill empty counts from arrays such as `entries` gives. No row may have a class twice."""
        cdef Py_ssize_t table_row, j, k, n = counts.shape[0], size = starts.shape[0] - 1
        require(not self.n_entries and class_ids.shape[0] == n and size >= 0)
        self.make_room(size, 0, n)
        for table_row in range(size):
            require(self.n_entries <= starts[table_row] <= starts[table_row + 1] <= n)
            for j in range(starts[table_row], starts[table_row + 1]):
                require(0 <= class_ids[j] < self.n_columns)
                self.entry[self.link(table_row, class_ids[j])].count = counts[j]
        self.n_table_rows = size
        self.summarise()
        for k in range(<Py_ssize_t>self.n_columns):
            check_total(self.sums[k])

    def entries(self, tuple class_order not None, const Py_ssize_t[::1] table_rows=None):
        """Return the counts that are not 0, in some table rows or all, as compressed rows.

        The result is (starts, classes, counts), where class k has the id class_order[k].
        """
        cdef Py_ssize_t i, k, e, table_row, class_id, found = 0, unchecked = 1 << 16
        cdef Py_ssize_t n = self.size if table_rows is None else table_rows.shape[0]
        cdef Py_ssize_t most = min(self.n_entries, n * self.sums.shape[0])
        cdef Py_ssize_t n_bytes = self.sums.shape[0] * sizeof(int32_t)
        cdef bytes memory = scratch(n_bytes)
        cdef int32_t* class_of = <int32_t*>memset(start_of(memory), -1, n_bytes)
        for k, class_id in enumerate(class_order):
            if 0 <= class_id < self.sums.shape[0]:
                class_of[class_id] = <int32_t>k
        arrays = zeros(n + 1, np.intp), empty(most, np.int32)
        cdef Py_ssize_t[::1] starts = arrays[0]
        cdef int32_t[::1] classes = arrays[1]
        cdef Float64Buffer counts = new_float64(most)
        for i in range(n):
            table_row = i if table_rows is None else table_rows[i]
            e = self.first_entry(table_row)
            while e:
                if self.entry[e].count != 0:
                    require(found < most and class_of[self.entry[e].class_id] >= 0)
                    classes[found] = class_of[self.entry[e].class_id]
                    counts.data[found] = self.entry[e].count
                    found += 1
                e = self.entry[e].next
            starts[i + 1] = found
            if found > unchecked:
                unchecked = found + (1 << 16)
                allow_interrupt(0, 1)
        return arrays[0], arrays[1][:found], counts.array()[:found]

    def stage(
        self, const Py_ssize_t[::1] starts, const int32_t[::1] class_ids, const double[::1] counts,
        Py_ssize_t width, int sign, const Py_ssize_t[::1] table_rows, Py_ssize_t size,
        Journal journal not None,
    ):
        """Stage the addition of `sign` times some compressed rows, such as `entries` gives.

        They have `width` classes, and go to the distinct `table_rows`, which are below `size`.

        Returns the first table row in which a count would go below zero, or -1.
        """
        cdef Py_ssize_t i, j, e, table_row, filled, n = counts.shape[0]
        cdef double old, new, live = self.n_live, peak = self.peak
        require(starts.shape[0] == table_rows.shape[0] + 1 and class_ids.shape[0] == n)
        size = max(size, <Py_ssize_t>self.n_table_rows)
        width = max(width, <Py_ssize_t>self.n_columns)
        self.open(size, width, n, journal)
        cdef Py_ssize_t n_bytes = self.sums.shape[0] * sizeof(int32_t)
        cdef bytes memory = scratch(n_bytes)
        cdef int32_t* entry_of = <int32_t*>memset(start_of(memory), 0, n_bytes)
        cdef Py_ssize_t totals = self.stage_totals(width, journal)
        journal.make_room(n)
        for i in range(table_rows.shape[0]):
            table_row = table_rows[i]
            require(0 <= table_row < size and 0 <= starts[i] <= starts[i + 1] <= n)
            # Index this table row's entries by class, after clearing what earlier rows left for the
            # classes that change.
            for j in range(starts[i], starts[i + 1]):
                require(0 <= class_ids[j] < width)
                entry_of[class_ids[j]] = 0
            e = self.heads[table_row]
            filled = 0
            while e:
                entry_of[self.entry[e].class_id] = <int32_t>e
                filled += self.entry[e].count != 0
                e = self.entry[e].next
            live -= filled > 0
            for j in range(starts[i], starts[i + 1]):
                e = entry_of[class_ids[j]] or self.link(table_row, class_ids[j])
                old = self.entry[e].count
                new = changed(old, sign * counts[j], &peak)
                if new < 0:
                    return table_row
                journal.stage(&self.entry[e].count, new)
                journal.writes[totals + class_ids[j]].value += new - old
                filled += (new != 0) - (old != 0)
            live += filled > 0
        self.stage_summary(journal, totals, width, live, peak)
        return -1

    def resume(self, totals, double peak):
        """Take over the running totals and the peak of the counts that these are a copy of."""
        self.sums_memory[:self.width] = totals
        self.peak = peak
