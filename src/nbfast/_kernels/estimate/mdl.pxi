# Fayyad and Irani's discretisation by minimum description length, from counts alone.
#
# The information in a set of n rows, n_k of them in class k, is n times its entropy in bits:
# n log n - sum(n_k log n_k). A cut's cost is the information on its left plus that on its right.
# A range of intervals is split at its cheapest cut if that pays, and then so are its two sides.
#
# A stream needs the cuts again after each row. A new row changes only the ranges that it falls in,
# and it never lowers any information. So an earlier cost is a lower bound on the present one, and a
# cut whose bound is too high need not be costed again.

cdef enum:
    TABULATED = 1 << 15  # x log x is looked up for the whole numbers below this
    KEPT_DEPTHS = 6  # ranges that lie deeper are short, and are always costed afresh

cdef double X_LOG_X[TABULATED]
cdef double TIE = 1e-12  # costs that differ by less than this for each row are equal
# A bound must be too high by this for each row, which is more than any chain of ties adds up to.
cdef double MARGIN = 1e-6


# The intervals from `begin` to before `end`. It `is_new` unless its bounds are valid.
cdef struct Range:
    Py_ssize_t begin, end, depth
    bint is_new


# The weight of a set of rows, their information, and the number of classes that they are in.
cdef struct Summary:
    double weight, information, n_classes


cdef void tabulate_x_log_x() noexcept:
    """Fill X_LOG_X, unless that has been done. Threads that race write the same values."""
    cdef Py_ssize_t x
    if X_LOG_X[TABULATED - 1] == 0:
        for x in range(1, TABULATED):
            X_LOG_X[x] = x * log2(<double>x)


cdef inline double x_log_x(double x) noexcept:
    if 0 <= x < TABULATED and <int>x == x:
        return X_LOG_X[<int>x]
    return x * log2(x) if x > 0 else 0


cdef inline double bits_for_classes(double n_classes) noexcept:
    """Return log2(3^k - 2). With very many classes the power could overflow, and the 2 is lost."""
    cdef double power = 1
    if n_classes >= 100:
        return n_classes * log2(3.0)
    for _ in range(<int>n_classes):
        power *= 3
    return log2(power - 2)


@cython.final
@cython.internal
cdef class Discretiser:
    """The bins into which MDL merges the `size` table rows of some counts.

    `is_cut[i]` says that a bin ends with interval i. The counts may gain rows between calls of
    `merge`, if `note_row` is told of each. After any other change they need a new discretiser.
    """

    cdef Py_ssize_t size, n_bins
    cdef Range changed  # covers the intervals that have gained rows
    cdef bytes memory
    cdef double* bounds  # by depth and cut; the last depth is room for any deeper range
    cdef int32_t* splits  # by depth, at a range's `begin`: where it was split, or 0
    cdef char* is_cut
    # These are set for one call of `merge`.
    cdef CountsCore counts
    cdef Py_ssize_t n_classes, width
    cdef Py_ssize_t* class_ids  # of the classes that the counts have, in sorted order
    cdef double unit, scale  # Huge weights are taken in this unit. `scale` is its inverse.
    cdef double* sums  # room for three sums by class id

    def __cinit__(self, Py_ssize_t size):
        cdef Py_ssize_t n_places = (KEPT_DEPTHS + 1) * size
        tabulate_x_log_x()
        self.size = size
        self.changed = Range(0, size, 0, is_new=True)
        self.memory = scratch(n_places * (sizeof(double) + sizeof(int32_t)) + size)
        self.bounds = <double*>start_of(self.memory)
        self.splits = <int32_t*>(self.bounds + n_places)
        self.is_cut = <char*>memset(self.splits + n_places, 0, size)

    cdef inline void note_row(self, Py_ssize_t interval) noexcept:
        self.changed.begin = min(self.changed.begin, interval)
        self.changed.end = max(self.changed.end, interval + 1)

    cdef inline void add_up(self, Py_ssize_t begin, Py_ssize_t end, double* sums) noexcept:
        """Add the counts of some intervals to `sums`, by class id."""
        cdef Py_ssize_t i, second_id, third_id, k = 0, step = self.counts.buffer.shape[1]
        cdef const double* counts = &self.counts.buffer[0, 0]
        cdef double first, second, third
        # Three classes go together, in registers, so that an addition seldom waits for another.
        # The last class stands in for any that the last three lack.
        while k < self.width:
            second_id = min(k + 1, self.width - 1)
            third_id = min(k + 2, self.width - 1)
            first, second, third = sums[k], sums[second_id], sums[third_id]
            for i in range(begin, end):
                first += counts[i * step + k]
                second += counts[i * step + second_id]
                third += counts[i * step + third_id]
            sums[k], sums[second_id], sums[third_id] = first, second, third
            k += 3

    cdef inline void clear(self, double* sums) noexcept:
        memset(sums, 0, self.width * sizeof(double))

    cdef inline Summary summary(self, const double* sums) noexcept:
        """Return the summary of some counts by class id."""
        cdef Summary found = Summary(0, 0, 0)
        cdef Py_ssize_t k
        for k in range(self.n_classes):
            found.weight += sums[self.class_ids[k]]
            found.information -= x_log_x(sums[self.class_ids[k]] * self.scale)
            found.n_classes += sums[self.class_ids[k]] > 0
        found.information = (found.information + x_log_x(found.weight * self.scale)) / self.scale
        return found

    cdef inline double cost(self, const double* left, const double* total) noexcept:
        """Return the cost of the cut that has the counts `left` on its left, out of `total`."""
        cdef double low, high, low_weight = 0, high_weight = 0, cost = 0
        cdef Py_ssize_t k
        for k in range(self.n_classes):
            low = left[self.class_ids[k]] * self.scale
            high = total[self.class_ids[k]] * self.scale - low
            low_weight += low
            high_weight += high
            cost -= x_log_x(low) + x_log_x(high)
        return (cost + x_log_x(low_weight) + x_log_x(high_weight)) * self.unit

    cdef Py_ssize_t best_split(self, Range part, Py_ssize_t old_split, double* bounds) noexcept:
        """Return the first interval after a range's cheapest cut, or 0 if that cut does not pay.

        `old_split` is what this returned before, or 0.
        """
        cdef Py_ssize_t i, width = self.width, split = 0
        cdef double* total = self.sums
        cdef double* left = total + width
        cdef double* right = left + width
        self.clear(left)
        self.add_up(part.begin, old_split, left)
        memcpy(total, left, width * sizeof(double))
        self.add_up(max(part.begin, old_split), part.end, total)
        self.unit = self.scale = 1
        cdef Summary whole = self.summary(total)
        if whole.weight > LARGEST_WHOLE:
            self.unit = whole.weight
            self.scale = 1 / whole.weight
            whole = self.summary(total)
        if whole.n_classes < 2:
            return 0

        # A cut pays if it saves more than `price` plus a part, never negative, that depends on it.
        cdef double price = (
            log2(max(whole.weight - 1, 1.0)) + bits_for_classes(whole.n_classes)
            - whole.n_classes * whole.information / whole.weight
        )
        cdef double least = INFINITY, limit = whole.information - price
        if old_split:
            limit = min(limit, self.cost(left, total))
        limit += MARGIN * whole.weight
        cdef Py_ssize_t summed = part.begin
        self.clear(left)
        for i in range(part.begin + 1, part.end):
            if bounds[i] <= limit:
                self.add_up(summed, i, left)
                summed = i
                bounds[i] = self.cost(left, total)
                if bounds[i] < least - TIE * whole.weight:  # a tie takes the lowest cut
                    least = bounds[i]
                    split = i
        if least > limit:
            return 0

        # Each side is summed by itself, since a difference could lose a class of tiny weight.
        self.clear(left)
        self.clear(right)
        self.add_up(part.begin, split, left)
        self.add_up(split, part.end, right)
        cdef Summary low = self.summary(left), high = self.summary(right)
        if not (low.weight > 0 and high.weight > 0):
            return 0
        price += low.n_classes * low.information / low.weight
        price += high.n_classes * high.information / high.weight
        return split if whole.information - least > max(1e-13 * whole.weight, price) else 0

    cdef int merge(self, CountsCore counts, Order classes) except -1:
        """Bring `is_cut` and `n_bins` up to date."""
        if self.changed.begin >= self.changed.end:
            return 0
        require(counts.n_table_rows == self.size > 0)
        cdef Py_ssize_t i, at, split, old_split, n_waiting = 1
        cdef Range part
        cdef bint has_other_cuts = self.changed.is_new
        self.counts = counts
        self.width = <Py_ssize_t>counts.n_columns
        cdef bytes room = scratch(
            3 * self.width * sizeof(double) + classes.count * sizeof(Py_ssize_t)
            + (self.size + 1) * sizeof(Range)
        )
        self.sums = <double*>start_of(room)
        self.class_ids = <Py_ssize_t*>(self.sums + 3 * self.width)
        self.n_classes = 0
        for i in range(classes.count):
            self.class_ids[self.n_classes] = classes.of_class[i]
            self.n_classes += 0 <= classes.of_class[i] < self.width
        # This is a stack of ranges that do not overlap.
        cdef Range* waiting = <Range*>(self.class_ids + classes.count)
        waiting[0] = Range(0, self.size, 0, self.changed.is_new)
        while n_waiting:
            n_waiting -= 1
            part = waiting[n_waiting]
            has_new_rows = part.begin < self.changed.end and self.changed.begin < part.end
            if part.end - part.begin < 2 or not (part.is_new or has_new_rows):
                continue
            at = min(part.depth, <Py_ssize_t>KEPT_DEPTHS) * self.size
            part.is_new |= part.depth >= KEPT_DEPTHS
            old_split = 0 if part.is_new else self.splits[at + part.begin]
            if part.is_new:
                for i in range(part.begin, part.end):
                    self.bounds[at + i] = -INFINITY
            split = self.best_split(part, old_split, self.bounds + at)
            self.splits[at + part.begin] = <int32_t>split
            part.is_new |= split != old_split
            if part.is_new:
                has_other_cuts = True
                memset(self.is_cut + part.begin, 0, part.end - 1 - part.begin)
            if split:
                self.is_cut[split - 1] = True
                waiting[n_waiting] = Range(part.begin, split, part.depth + 1, part.is_new)
                waiting[n_waiting + 1] = Range(split, part.end, part.depth + 1, part.is_new)
                n_waiting += 2
        self.is_cut[self.size - 1] = True
        if has_other_cuts:
            self.n_bins = (<bytes>self.is_cut[:self.size]).count(1)
        self.changed = Range(self.size, 0, 0, is_new=False)
        return 0

    cdef inline Py_ssize_t end_of_bin(self, Py_ssize_t interval) noexcept:
        """Return the first interval after the bin that an interval is in."""
        return <char*>memchr(self.is_cut + interval, 1, self.size - interval) - self.is_cut + 1


def mdl(CountsCore counts not None, tuple class_order not None, cuts):
    """Merge the intervals between `cuts` into bins, and return their cuts and counts by class."""
    cdef Py_ssize_t k, bin, end, begin = 0, n_classes = len(class_order)
    cdef Float64Buffer all_cuts = hold_float64(cuts, counts.size - 1)
    cdef bytes ordered = order_of(class_order, counts.width)
    cdef Order classes = Order(n_classes, <Py_ssize_t*>start_of(ordered))
    cdef Discretiser discretiser = Discretiser(counts.size)
    discretiser.merge(counts, classes)
    cdef Float64Buffer kept = new_float64(discretiser.n_bins - 1)
    cdef Float64Buffer bins = new_float64((discretiser.n_bins, n_classes))
    for bin in range(discretiser.n_bins):
        end = discretiser.end_of_bin(begin)
        if end < discretiser.size:
            kept.data[bin] = all_cuts.data[end - 1]
        for k in range(n_classes):
            bins.data[bin * n_classes + k] = counts.sum_of(begin, end, classes.of_class[k])
        begin = end
    return kept.array(), bins.array()
