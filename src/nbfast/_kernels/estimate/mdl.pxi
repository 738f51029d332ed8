# Fayyad and Irani's discretisation by minimum description length, from counts alone.
#
# The information in a set of n rows, n_k of them in class k, is n times its entropy in bits:
# n log n - sum(n_k log n_k). A stream runs this for each binned column after each row.

cdef enum:
    TABULATED = 1 << 15

cdef double TWO_TO_52 = 2.0 ** 52
cdef uint64_t TWO_TO_52_BITS = 0x4330000000000000ULL
cdef double X_LOG_X[TABULATED]
cdef int32_t _n
for _n in range(1, TABULATED):
    X_LOG_X[_n] = _n * log2(<double>_n)


# Whole counts that total less than TABULATED are int32, and look up their terms in X_LOG_X. Any
# others are doubles, and are taken as shares of their total.
ctypedef fused count:
    int32_t
    double


# For each interval, the weight and the information of the rows from it to one end of the range that
# it is in, itself included.
cdef struct Sweep:
    double* weight
    double* information


cdef struct Work:
    Py_ssize_t size, n_classes
    double unit  # the weight that a count of 1 stands for
    Sweep left, right
    char* is_cut  # [i]: a bin ends with interval i


cdef inline double x_log_x(count x) noexcept nogil:
    if count is int32_t:
        return X_LOG_X[x]
    else:
        return x * log2(x) if x > 0 else 0


cdef inline void sweep(
    const count* counts, const Work* work, Py_ssize_t first, Py_ssize_t n, Py_ssize_t step,
    Sweep out,
) noexcept nogil:
    """Accumulate the weight and information of n intervals, from `first` on by `step`, in `out`.

    `counts` has a run of `work.size` intervals for each class, and then a run of their sums.
    """
    cdef const count* run = counts + work.n_classes * work.size
    cdef const count* next_run
    cdef Py_ssize_t i = first, k = 0, _turn
    cdef count total = 0, next_total
    cdef double term
    for _turn in range(n):
        total += run[i]
        out.weight[i], out.information[i] = total, x_log_x(total)
        i += step
    if count is int32_t:  # two classes a pass, since the passes cost more than the look-ups
        while k + 1 < work.n_classes:
            run = counts + k * work.size
            next_run = counts + (k + 1) * work.size
            i = first
            total = 0
            next_total = 0
            k = k + 2
            for _turn in range(n):
                total = total + run[i]
                next_total = next_total + next_run[i]
                out.information[i] -= x_log_x(total) + x_log_x(next_total)
                i += step
    for k in range(k, work.n_classes):
        run = counts + k * work.size
        i = first
        total = 0
        term = 0
        for _turn in range(n):
            if count is int32_t or run[i] > 0:
                total += run[i]
                term = x_log_x(total)
            out.information[i] -= term
            i += step


cdef inline double classes_in(
    const count* counts, const Work* work, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    """Return how many classes have any count in the intervals from `begin` to before `end`."""
    cdef Py_ssize_t i, k, found = 0
    for k in range(work.n_classes):
        for i in range(begin, end):
            if counts[k * work.size + i] > 0:
                found += 1
                break
    return found


cdef inline Py_ssize_t best_split(
    const count* counts, const Work* work, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    """Return the first interval right of the best cut, or 0 if no cut pays for its description.

    Both sweeps must be up to date for the range from `begin` to before `end`.
    """
    cdef const double* left = work.left.information
    cdef const double* right = work.right.information
    cdef double n = work.left.weight[end - 1], tie = 1e-12 * n
    cdef double least = left[begin] + right[begin + 1]
    cdef Py_ssize_t i, split = begin + 1
    for i in range(begin + 2, end):
        if left[i - 1] + right[i] < least - tie:  # a tie takes the lowest cut
            least = left[i - 1] + right[i]
            split = i
    if not (work.left.weight[split - 1] > 0 and work.right.weight[split] > 0):
        return 0
    cdef double entropy = left[end - 1] / n, k = classes_in(counts, work, begin, end)
    # A cut pays if gain > (log2(rows - 1) + delta) / rows. With very many classes the power of 3
    # could overflow, and the 2 no longer matters.
    cdef double delta = (
        (log2(pow(3, k) - 2) if k < 100 else k * log2(3.0)) - k * entropy
        + classes_in(counts, work, begin, split) * left[split - 1] / work.left.weight[split - 1]
        + classes_in(counts, work, split, end) * right[split] / work.right.weight[split]
    )
    cdef double gain = entropy - least / n, rows = n * work.unit
    return split if k > 1 and gain > max(1e-13, (log2(max(rows - 1, 1.0)) + delta) / rows) else 0


cdef inline Py_ssize_t split_all(const count* counts, Work* work) noexcept nogil:
    """Mark the cuts, and return their number. The leftmost range is always split first."""
    cdef Py_ssize_t begin = 0, end = work.size, split, n_cuts = 0
    sweep(counts, work, 0, end, 1, work.left)
    sweep(counts, work, end - 1, end, -1, work.right)
    while begin < work.size:
        split = best_split(counts, work, begin, end) if end - begin > 1 else 0
        if split:  # each side keeps the sweep that starts at its outer end
            work.is_cut[split - 1] = True
            sweep(counts, work, split - 1, split - begin, -1, work.right)
            sweep(counts, work, split, end - split, 1, work.left)
            end = split
            n_cuts = n_cuts + 1
        else:
            begin = end
            end = end + 1
            while end < work.size and not work.is_cut[end - 1]:
                end += 1
    return n_cuts


cdef inline bint as_whole(
    const double[:, :] counts, const Py_ssize_t* order, const Work* work, int32_t* out
) noexcept nogil:
    """Write the counts as int32, laid out as `sweep` takes them, and return whether that worked.

    It works only if they are whole, and total less than TABULATED.
    """
    cdef Py_ssize_t i, k, class_id, n = work.size, total = 0
    cdef int32_t* sums = out + work.n_classes * n
    cdef double shifted
    cdef uint64_t bits, seen = 0
    cdef bint fractional = False
    memset(out, 0, (work.n_classes + 1) * n * sizeof(int32_t))
    for k in range(work.n_classes):
        class_id = order[k]
        if class_id < 0:
            continue
        for i in range(n):
            # Rounds, and leaves the integer in the low bits.
            shifted = counts[i, class_id] + TWO_TO_52
            memcpy(&bits, &shifted, sizeof(bits))
            bits -= TWO_TO_52_BITS
            fractional |= shifted - TWO_TO_52 < counts[i, class_id]
            fractional |= shifted - TWO_TO_52 > counts[i, class_id]
            seen |= bits
            out[k * n + i] = <int32_t>(bits & (TABULATED - 1))
        for i in range(n):
            sums[i] += out[k * n + i]
            total += out[k * n + i]
        if fractional or seen >= TABULATED or total >= TABULATED:
            return False
    return True


cdef void as_shares(
    const double[:, :] counts, const Py_ssize_t* order, Work* work, double* out
) noexcept nogil:
    """Write the counts as shares of their total, laid out as `sweep` takes them.

    The total becomes `work.unit`.
    """
    cdef Py_ssize_t i, k, n = work.size
    cdef double* sums = out + work.n_classes * n
    memset(out, 0, (work.n_classes + 1) * n * sizeof(double))
    work.unit = 0
    for k in range(work.n_classes):
        if order[k] < 0:
            continue
        for i in range(n):
            out[k * n + i] = counts[i, order[k]]
            sums[i] += out[k * n + i]
            work.unit += out[k * n + i]
    for i in range((work.n_classes + 1) * n):
        out[i] /= work.unit


cdef inline int32_t sum_whole(const int32_t* run, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    cdef int32_t total = 0
    cdef Py_ssize_t i
    for i in range(begin, end):
        total += run[i]
    return total


cdef inline double sum_of_class(
    const double[:, :] counts, Py_ssize_t class_id, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    if class_id >= 0:
        for i in range(begin, end):
            total += counts[i, class_id]
    return total


def mdl(const double[:, :] counts, tuple class_order not None, cuts):
    """Merge the intervals between `cuts` into bins, and return their cuts and counts by class.

    `counts` goes by interval and class id.
    """
    cdef Py_ssize_t k, n_cuts, bin, end, begin = 0, n = counts.shape[0]
    cdef Py_ssize_t n_classes = len(class_order)
    cdef bytes ordered = order_of(class_order, counts.shape[1])
    # Runs of n doubles: four for the sweeps, one for the cuts, and the counts with their sums.
    cdef bytes memory = scratch((4 + 1 + n_classes + 1) * n * sizeof(double))
    cdef const Py_ssize_t* order = <Py_ssize_t*>start_of(ordered)
    cdef double* room = <double*>start_of(memory)
    cdef Work work = Work(
        n, n_classes, 1, Sweep(room, room + n), Sweep(room + 2 * n, room + 3 * n),
        <char*>(room + 4 * n),
    )
    cdef Float64Buffer all_cuts = hold_float64(cuts, n - 1)
    memset(work.is_cut, 0, n)
    cdef int32_t* whole = <int32_t*>(room + 5 * n)
    cdef bint is_whole = as_whole(counts, order, &work, whole)
    if is_whole:
        n_cuts = split_all(whole, &work)
    else:
        as_shares(counts, order, &work, room + 5 * n)
        n_cuts = split_all(room + 5 * n, &work)
    cdef Float64Buffer kept = new_float64(n_cuts), bins = new_float64((n_cuts + 1, n_classes))
    for bin in range(n_cuts + 1):
        end = n
        if bin < n_cuts:
            end = <char*>memchr(work.is_cut + begin, 1, n - begin) - work.is_cut + 1
            kept.data[bin] = all_cuts.data[end - 1]
        for k in range(n_classes):
            bins.data[bin * n_classes + k] = (
                sum_whole(whole + k * n, begin, end) if is_whole
                else sum_of_class(counts, order[k], begin, end)
            )
        begin = end
    return kept.array(), bins.array()
