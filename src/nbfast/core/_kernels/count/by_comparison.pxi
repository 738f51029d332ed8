# Counts columns that have few levels by comparison. The rows of a block are grouped by class, and
# each level is then compared with a whole vector of columns at once, into byte counters.

cdef enum:
    COMPARED_BYTES = 1 << 17  # of a block, which should stay in the L2 cache
    MOST_COMPARED_ROWS = 4096
    MOST_COMPARED_LEVELS = 36
    MOST_COMPARED_CLASSES = 64
    MOST_GROUPED = 255  # rows, which a byte can count
    LARGEST_BYTE = 127  # that int8 and uint8 read alike. No level is as large
    NARROWED_ROWS = 8  # that are clamped at once
    PREFETCHED_ROWS = 16  # how far ahead of those the rows are fetched


# The whole numbers from `low` on that the columns' levels are among, and a block's shape.
cdef struct Comparison:
    Py_ssize_t low, levels, rows, row_bytes


cdef bint plan_comparison(
    const ArrayView* X, const Encoding* encoding, Comparison* plan
) noexcept nogil:
    """Fill in `plan`, and return whether to count by comparison.

    The answer is False if counting one cell at a time is quicker, or if the levels are not small
    bytes.
    """
    cdef Block whole = Block(0, X.rows, 0, encoding.count, encoding.sources)
    cdef double low = LARGEST_BYTE, high = 0
    cdef Py_ssize_t j
    for j in range(encoding.count):
        if encoding.coders[j].mode != BY_CODE:
            return False
        low = min(low, encoding.coders[j].origin)
        high = max(high, encoding.coders[j].origin + encoding.coders[j].size)
    if not 0 <= low < high <= <double>LARGEST_BYTE:
        return False
    if not (X.type <= NBF_F64 and lies_in_rows(X, &whole)):
        return False
    plan.low = <Py_ssize_t>low
    plan.levels = <Py_ssize_t>(high - low)
    plan.row_bytes = round_up(encoding.count, NBF_MOST_BYTE_LANES)
    plan.rows = min(COMPARED_BYTES // plan.row_bytes, <Py_ssize_t>MOST_COMPARED_ROWS)
    return (
        plan.levels <= MOST_COMPARED_LEVELS and encoding.step <= MOST_COMPARED_CLASSES
        and encoding.count >= max(plan.levels // 2, <Py_ssize_t>INT_LANES)
        and 4 * encoding.step * plan.levels <= min(plan.rows, X.rows)  # or the counters cost more
    )


cdef bint narrow_to_bytes(
    const ArrayView* X, Block* block, Py_ssize_t row_bytes, uint32_t* room, uint8_t* out
) noexcept nogil:
    """Copy a block to `out` as bytes, or return False if a cell is not a whole int32.

    A cell that is not a small byte is clamped to a byte that matches no level.
    """
    cdef int32_t low[TILE_COLUMNS]
    cdef int32_t high[TILE_COLUMNS]
    cdef uint32_t scale[TILE_COLUMNS]
    cdef uint32_t base[TILE_COLUMNS]
    cdef nbf_ranges ranges = nbf_ranges(&low[0], &high[0], &scale[0], &base[0])
    cdef Py_ssize_t down, across, row, r, c, n, first
    cdef nbf_lines lines
    cdef uintptr_t ahead
    for c in range(TILE_COLUMNS):
        low[c] = -1
        high[c] = LARGEST_BYTE
        scale[c] = 1
        base[c] = 0
    for down in range(tiles(block.rows, NARROWED_ROWS)):
        row = down * NARROWED_ROWS
        for across in range(tiles(block.columns, TILE_COLUMNS)):
            first = across * TILE_COLUMNS
            n = min(block.columns - first, <Py_ssize_t>TILE_COLUMNS)
            lines = nbf_lines(
                address(X, block.row + row, source(block, first)), X.type, True,
                min(block.rows - row, <Py_ssize_t>NARROWED_ROWS), n, X.row_step,
            )
            if int_loops(n).clamp(&lines, &ranges, room) & NBF_NOT_INT32:
                return False
            for r in range(lines.count):
                ahead = <uintptr_t>lines.cells + <uintptr_t>((r + PREFETCHED_ROWS) * X.row_step)
                c = 0
                while c < n * X.size:
                    NBF_PREFETCH(ahead + c)
                    c += NBF_CACHE_LINE
                for c in range(n):
                    out[(row + r) * row_bytes + first + c] = <uint8_t>room[r * n + c]
    return True


cdef inline void group_rows(
    const int32_t[::1] class_ids, Py_ssize_t n_classes, Py_ssize_t* starts, uint16_t* rows
) noexcept nogil:
    """Sort the rows' numbers by class into `rows`, and write where each class `starts`.

    This is a counting sort. Two halves go side by side, so that few stores wait for each other.
    """
    cdef Py_ssize_t places[2][MOST_COMPARED_CLASSES]
    cdef Py_ssize_t i, k, side, n_rows, half = class_ids.shape[0] >> 1, total = 0
    memset(places, 0, sizeof(places))
    for i in range(half):
        places[0][class_ids[i]] += 1
        places[1][class_ids[half + i]] += 1
    places[1][class_ids[class_ids.shape[0] - 1]] += class_ids.shape[0] & 1
    for k in range(n_classes):
        starts[k] = total
        for side in range(2):
            n_rows = places[side][k]
            places[side][k] = total
            total += n_rows
    starts[n_classes] = total
    for i in range(half):
        rows[places[0][class_ids[i]]] = <uint16_t>i
        places[0][class_ids[i]] += 1
        rows[places[1][class_ids[half + i]]] = <uint16_t>(half + i)
        places[1][class_ids[half + i]] += 1
    if class_ids.shape[0] & 1:
        rows[places[1][class_ids[2 * half]]] = <uint16_t>(2 * half)


# Some rows of one class, by their numbers in a block of bytes, and as many to prefetch at `ahead`.
cdef struct Group:
    const uint8_t* cells
    Py_ssize_t row_step
    const uint16_t* rows
    Py_ssize_t count
    uintptr_t ahead


cdef inline void compare_group(
    Group group, Py_ssize_t k, const Comparison* plan, uint32_t[:, :, ::1] totals
) noexcept nogil:
    """Add a group of class k to totals[k, level, column], a vector of columns at a time."""
    cdef uint8_t found[NBF_COMPARED * NBF_MOST_BYTE_LANES]
    cdef Py_ssize_t across, turn, first, v, c, byte_lanes = simd.wide.byte_lanes
    cdef Py_ssize_t turns = tiles(plan.levels, NBF_COMPARED)
    cdef Py_ssize_t passes = plan.row_bytes // byte_lanes * turns
    for across in range(plan.row_bytes // byte_lanes):
        for turn in range(turns):
            first = turn * NBF_COMPARED
            simd.wide.count_equal(
                group.cells + across * byte_lanes, group.row_step, group.rows, group.count,
                <int>(plan.low + first), found, group.ahead, tiles(group.row_step, passes),
            )
            group.ahead += group.count * group.row_step // passes
            for v in range(min(plan.levels - first, <Py_ssize_t>NBF_COMPARED)):
                for c in range(byte_lanes):
                    totals[k, first + v, across * byte_lanes + c] += found[v * byte_lanes + c]


cdef Py_ssize_t compare_blocks(
    const ArrayView* X, const Encoding* encoding, const Comparison* plan,
    const int32_t[::1] class_ids, uint32_t* room, uint8_t* narrowed, uint32_t[:, :, ::1] totals,
) noexcept nogil:
    """Count into totals[class, level, column], and return how many of the first rows are done."""
    cdef Py_ssize_t starts[MOST_COMPARED_CLASSES + 1]
    cdef uint16_t rows[MOST_COMPARED_ROWS]
    cdef Block block = Block(0, 0, 0, encoding.count, encoding.sources)
    cdef Py_ssize_t k, begin, below
    cdef Group group
    while block.row < X.rows:
        block.rows = min(plan.rows, X.rows - block.row)
        # A vector may reach past a row's last column, which is safe while rows follow.
        if X.size == 1 and X.row_step > 0 and X.rows - block.row > NBF_MOST_BYTE_LANES:
            block.rows = min(block.rows, X.rows - block.row - NBF_MOST_BYTE_LANES)
            group.cells = <const uint8_t*>address(X, block.row, source(&block, 0))
            group.row_step = X.row_step
            below = block.rows
        elif narrow_to_bytes(X, &block, plan.row_bytes, room, narrowed):
            group.cells = narrowed
            group.row_step = plan.row_bytes
            below = 0
        else:
            break
        group_rows(class_ids[block.row:block.row + block.rows], totals.shape[0], starts, rows)
        for k in range(totals.shape[0]):
            begin = starts[k]
            while begin < starts[k + 1]:
                group.rows = &rows[begin]
                group.count = min(starts[k + 1] - begin, <Py_ssize_t>MOST_GROUPED)
                group.ahead = <uintptr_t>group.cells + (below + begin) * group.row_step
                compare_group(group, k, plan, totals)
                begin += MOST_GROUPED
        block.row += block.rows
    return block.row


cdef Py_ssize_t count_by_comparison(
    const ArrayView* X, const Encoding* encoding, const int32_t[::1] class_ids, uint32_t* room,
    double[:, ::1] counts,
) except -1:
    """Count as many of the first rows as this way suits, and return their number."""
    cdef Comparison plan
    if X.rows >= 1 << 31 or not plan_comparison(X, encoding, &plan):
        return 0
    cdef uint32_t[:, :, ::1] totals = np.zeros((encoding.step, plan.levels, plan.row_bytes), "u4")
    cdef bytes memory = scratch(plan.rows * plan.row_bytes)
    cdef uint8_t* narrowed = <uint8_t*>start_of(memory)
    cdef const Coder* coder
    cdef Py_ssize_t j, level, k, done
    with nogil:
        done = compare_blocks(X, encoding, &plan, class_ids, room, narrowed, totals)
        for j in range(encoding.count):
            coder = &encoding.coders[j]
            for level in range(coder.size):
                for k in range(counts.shape[1]):
                    counts[slot_of(coder, coder.origin + level), k] += (
                        totals[k, <Py_ssize_t>coder.origin + level - plan.low, j]
                    )
    return done
