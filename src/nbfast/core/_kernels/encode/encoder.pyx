# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Numbers the slots of a table, and finds the slot of each cell of a batch."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport ceil, fabs, floor
from libc.stdint cimport int32_t, uint8_t, uint32_t

import numpy as np

from ..common cimport (
    BY_CODE, BY_CUT, BY_VALUE, MISSING, MOST_JOINT_BINS, MOST_PAIR_BINS, MOST_JOINT_COLUMNS, UNSEEN,
    ArrayView, Coder, Encoding, Pair, encoding_of, require, scratch, start_of,
)
from ..vector cimport (
    NBF_CROWDED, NBF_FRACTION_BITS, NBF_FRACTION_MASK, nbf_grid, nbf_place, nbf_ranges, nbf_tile,
    use_simd,
)
from .slots cimport count_keys, keys_below, slot_of
from .tiles cimport (
    TILE_COLUMNS, TILE_ROWS, Block, block_at, check_sources, offsets_room, read_offsets, tiles,
    view_of,
)

use_simd(__package__)
# A grid leaves out the keys from here on, such as the codes that follow a column's last cut.
cdef double HUGE_KEY = 1e290

cdef enum:
    INT32_LIMIT = 2_000_000_000  # offsets and clamped values stay below this, so they fit int32
    EXTRA_SLOTS = 3  # of each column: missing, unseen below its levels, and unseen above them
    # A column is mapped if it spans at most so many whole numbers, and so many more for each key.
    MAPPED_SPAN = 256
    MAPPED_PER_KEY = 8
    # A grid has so many squares for each key, and at least LEAST_SQUARES.
    SQUARES_PER_KEY = 8
    LEAST_SQUARES = 128
    # Of more than MANY_KEYS, it leaves out those that are FAR_OUT spans from their middle third.
    MANY_KEYS = 100
    FAR_OUT = 5
    GRID_KEY_LIMIT = 4000  # so that the place of a value in the last square fits int32


# The whole numbers from `low` to `high`, both included.
cdef struct Range:
    int32_t low, high


cdef Range plan_range(Coder* coder) except *:
    """Return the range of whole numbers outside which the slot no longer changes.

    This also sets `coder.direct`. If the range is too wide for a map, that is False and the result
    is (0, 0).
    """
    cdef Py_ssize_t n = count_keys(coder)
    cdef double least = 0, most = 0
    if coder.mode == BY_CODE:
        require(coder.origin == floor(coder.origin))
        least = coder.origin - 1
        most = coder.origin + coder.size
    elif n and coder.mode == BY_CUT:
        least = floor(coder.keys[0])
        most = floor(coder.keys[n - 1]) + 1
    elif n:
        least = ceil(coder.keys[0]) - 1
        most = floor(coder.keys[n - 1]) + 1
    coder.direct = (
        most - least <= MAPPED_SPAN + MAPPED_PER_KEY * n
        and fabs(least) < <double>INT32_LIMIT and fabs(most) < <double>INT32_LIMIT
    )
    return Range(<int32_t>least, <int32_t>most) if coder.direct else Range(0, 0)


cdef void list_offsets(
    const Coder* coder, int32_t low, Py_ssize_t count, Py_ssize_t step, uint32_t* out
) noexcept:
    """Write the offsets of the `count` whole numbers from `low` on.

    They are in order, so one walk over the keys will do.
    """
    cdef Py_ssize_t i, slot, below = 0, n = count_keys(coder)
    for i in range(count):
        while below < n and coder.keys[below] < low + i:
            below += 1
        slot = coder.first + 1 + below
        if coder.mode == BY_VALUE and below < n and coder.keys[below] != low + i:
            slot = coder.first
        out[i] = <uint32_t>(slot * step)


cdef bint counts_up(const Coder* coder, Range whole) noexcept:
    """Return whether the range's whole numbers have consecutive slots, and so need no map."""
    cdef Py_ssize_t i, n = count_keys(coder)
    if coder.mode == BY_CODE or whole.low == whole.high:
        return True
    for i in range(n):
        if coder.mode == BY_CUT and floor(coder.keys[i]) != whole.low + i:
            return False
        if coder.mode == BY_VALUE and coder.keys[i] != whole.low + i + 1:
            return False
    return True


cdef class Encoder:
    """Finds the slots of some columns' values, in a table with `step` doubles to a slot.

    Coder j has sizes[j] levels. It takes its keys in turn from `keys`: an origin, sizes[j]
    sorted values, or sizes[j] - 1 cut points, by its mode. Only this class and the kernels know
    how slots are numbered.

    `pairs` are pairs of the columns, each by its j. `bins[j]` is how many joint bins a column has,
    and an array of each level's bin, with -1 for none.
    """

    cdef Encoding encoding
    cdef list held
    cdef object first, recipe
    cdef list pair_shapes
    cdef readonly object capsule, sources, sizes, joint_sizes
    cdef readonly Py_ssize_t slots

    def __cinit__(self, sources, modes, sizes, keys, Py_ssize_t step, pairs=(), bins=None):
        self.sources = np.array(sources, np.intp)
        self.sizes = np.array(sizes, np.intp)
        cdef const Py_ssize_t[::1] source_view = self.sources, size_view = self.sizes
        cdef const int[::1] mode_view = np.asarray(modes, np.intc)
        # The extra key gives an address to a last coder that has no keys.
        cdef const double[::1] key_view = np.append(keys, 0.0)
        cdef Py_ssize_t j, n = source_view.shape[0], used = 0
        require(n > 0 and mode_view.shape[0] == n and size_view.shape[0] == n and step > 0)
        self.first = np.empty(n, np.intp)
        self.slots = 0
        cdef Py_ssize_t[::1] first = self.first
        cdef bytes memory = scratch(n * sizeof(Coder))
        cdef Coder* coders = <Coder*>start_of(memory)
        for j in range(n):
            require(size_view[j] >= (mode_view[j] == BY_CUT) and used < key_view.shape[0])
            coders[j] = Coder(
                mode_view[j], False, False, self.slots + 1, size_view[j], key_view[used],
                &key_view[used], nbf_grid(NULL, 0, 0, 0), 0,
            )
            first[j] = coders[j].first
            self.slots += size_view[j] + EXTRA_SLOTS
            used += 1 if mode_view[j] == BY_CODE else size_view[j] - (mode_view[j] == BY_CUT)
        self.held = [memory, key_view]
        self.pair_shapes = []
        self.encoding.count = n
        self.encoding.step = step
        self.encoding.sources = &source_view[0]
        self.encoding.coders = coders
        self.encoding.mean_table_rows = self.slots // n - 1  # missing values are rare
        self.joint_sizes = [size for size, _ in bins.values()] if bins else []
        if bins:
            self.plan_joint_terms(pairs, bins)
        self.encoding.slots = self.slots
        require(used == key_view.shape[0] - 1 and <double>self.slots * step < <double>INT32_LIMIT)
        self.plan_ranges(coders)
        for j in range(n):
            self.plan_grid(&coders[j])
        self.recipe = modes, key_view.base[:used], pairs, bins
        self.capsule = PyCapsule_New(&self.encoding, "nbfast.encoding", NULL)

    def with_step(self, Py_ssize_t step):
        """Return an encoder with the same slots, for a table whose rows have `step` items."""
        modes, keys, pairs, bins = self.recipe
        return Encoder(self.sources, modes, self.sizes, keys, step, pairs, bins)

    def coders(self):
        """Return each column's mode, its keys, and its levels' joint bins or None."""
        modes, keys, _, bins = self.recipe
        modes = np.asarray(modes)
        ends = np.cumsum(np.where(modes == BY_CODE, 1, self.sizes - (modes == BY_CUT)))
        paired = [bins[j][1] if bins and j in bins else None for j in range(len(modes))]
        return list(zip(modes.tolist(), np.split(keys, ends)[:len(modes)], paired))

    def split(self, table):
        """Split a table that has a row for each slot into a view of each column's levels."""
        places = zip(self.first.tolist(), self.sizes.tolist())
        return [table[first + 1:first + 1 + size] for first, size in places]

    def split_pairs(self, table):
        """Return a view of each pair's part of a table of slots, indexed by its two bins."""
        return [
            table[start:start + rows * columns].reshape(rows, columns, -1)[1:, 1:]
            for start, rows, columns in self.pair_shapes
        ]

    def level_slots(self):
        """Return the slots of all the levels, column after column."""
        before = np.cumsum(self.sizes) - self.sizes
        return np.arange(self.sizes.sum()) + np.repeat(self.first + 1 - before, self.sizes)

    def missing_slots(self):
        """Return each column's slot for a missing value."""
        return self.first - 1

    def unseen_slots(self, Py_ssize_t j):
        """Return the two slots for column j's unseen values."""
        return [self.first[j], self.first[j] + self.sizes[j] + 1]

    def other_slots(self):
        """Return the slots of all the columns for missing values and unseen values."""
        return np.concatenate((self.missing_slots(), self.first, self.first + self.sizes + 1))

    def to_levels(self, int32_t[:, ::1] slots):
        """Turn rows of slots, one for each column, into levels: MISSING or UNSEEN for the rest."""
        cdef const Coder* coders = self.encoding.coders
        cdef Py_ssize_t r, j, level
        require(slots.shape[1] == self.encoding.count)
        for r in range(slots.shape[0]):
            for j in range(slots.shape[1]):
                level = slots[r, j] - coders[j].first - 1
                slots[r, j] = <int32_t>(
                    MISSING if level < -1 else level if level < coders[j].size else UNSEEN
                )

    def locate(self, Py_ssize_t slot):
        """Return the column and the level that a slot stands for."""
        column = int(self.first.searchsorted(slot)) - 1
        return column, slot - int(self.first[column]) - 1

    cdef int plan_joint_terms(self, pairs, bins) except -1:
        """Record each level's joint bin, and give the pairs their slots after the columns'."""
        cdef Py_ssize_t i, j, first, second, step = self.encoding.step
        cdef bytes memory = scratch(len(pairs) * sizeof(Pair))
        cdef Pair* planned = <Pair*>start_of(memory)
        cdef int[::1] places = np.full(self.encoding.count, -1, np.intc)
        by_offset = np.zeros((self.slots, step), np.uint8)
        cdef const uint8_t[:, ::1] bin_view = by_offset
        require(len(bins) <= MOST_JOINT_COLUMNS)
        by_column = self.split(by_offset[:, 0])
        for i, (j, (size, of_level)) in enumerate(bins.items()):
            require(0 <= j < places.shape[0] and 0 <= size <= MOST_JOINT_BINS)
            require(-1 <= of_level.min(initial=0) and of_level.max(initial=0) < size)
            places[j] = <int>i
            by_column[j][:] = of_level + 1
        for i, (first, second) in enumerate(pairs):
            rows = bins[first][0] + 1
            columns = bins[second][0] + 1
            require(max(rows, columns) <= MOST_PAIR_BINS + 1)
            planned[i] = Pair(places[first], places[second], columns, <uint32_t>(self.slots * step))
            self.pair_shapes.append((self.slots, rows, columns))
            self.slots += rows * columns
        self.held += [memory, places, bin_view]
        self.encoding.n_pairs = len(pairs)
        self.encoding.n_joint_columns = len(bins)
        self.encoding.pairs = planned
        self.encoding.places = &places[0]
        self.encoding.bins = &bin_view[0, 0]
        return 0

    cdef int plan_grid(self, Coder* coder) except -1:
        """Lay an `nbf_grid` over a coder's keys, if that speeds its search."""
        cdef Py_ssize_t square, fraction, end, begin = 0, n = count_keys(coder)
        cdef bint is_direct = coder.mode == BY_CODE or (coder.mode == BY_VALUE and coder.direct)
        if is_direct or n >= GRID_KEY_LIMIT:
            return 0
        cdef Py_ssize_t first = keys_below(coder.keys, n, -HUGE_KEY)
        cdef Py_ssize_t last = keys_below(coder.keys, n, HUGE_KEY) - 1
        if last - first < 3:
            return 0
        cdef Py_ssize_t n_squares = max(SQUARES_PER_KEY * (last - first), <Py_ssize_t>LEAST_SQUARES)
        cdef double low = coder.keys[first + (last - first) // 3]
        cdef double high = coder.keys[last - (last - first) // 3]
        if n > MANY_KEYS:  # those far out in a tail would make the squares too coarse for the rest
            first = max(first, keys_below(coder.keys, n, low - FAR_OUT * (high - low)))
            last = min(last, keys_below(coder.keys, n, high + FAR_OUT * (high - low)) - 1)
        # The keys cover all the squares but a margin at each end, since the outer two also take
        # every value beyond the grid.
        cdef double side = (coder.keys[last] - coder.keys[first]) / (n_squares - 4)
        if not 1e-290 < side < 1e290:
            return 0
        cdef bytes memory = scratch(n_squares * sizeof(uint32_t))
        cdef uint32_t* squares = <uint32_t*>start_of(memory)
        cdef nbf_grid grid = nbf_grid(
            squares, coder.keys[first] - 1.5 * side, <double>(1 << NBF_FRACTION_BITS) / side,
            (n_squares - 1) << NBF_FRACTION_BITS,
        )
        # Keys `begin` to `end` fall in this square. simd/loops.h has the format of a square.
        for square in range(n_squares):
            end = begin
            while end < n and nbf_place(&grid, coder.keys[end]) >> NBF_FRACTION_BITS == square:
                end += 1
            squares[square] = <uint32_t>begin << NBF_FRACTION_BITS
            if end - begin == 1:
                fraction = nbf_place(&grid, coder.keys[begin]) & NBF_FRACTION_MASK
                squares[square] += NBF_FRACTION_MASK - fraction
            elif end - begin > 1:
                squares[square] += <uint32_t>NBF_CROWDED
            coder.reach = max(coder.reach, end - begin)
            begin = end
        self.held.append(memory)
        coder.grid = grid
        return 0

    cdef int plan_ranges(self, Coder* coders) except -1:
        """Build the `nbf_ranges` and the map by which whole numbers find their offsets.

        A value is clamped to its column's range. If the slots count up with the values, a
        multiplication and an addition then give the offset. Otherwise they give an index into the
        map, which holds it.
        """
        cdef Py_ssize_t j, n = self.encoding.count, step = self.encoding.step, mapped = 0
        cdef bytes memory = scratch(4 * n * sizeof(uint32_t))
        cdef int32_t* low = <int32_t*>start_of(memory)
        cdef int32_t* high = low + n
        cdef uint32_t* scale = <uint32_t*>(high + n)
        cdef uint32_t* base = scale + n
        cdef Range whole
        for j in range(n):
            whole = plan_range(&coders[j])
            low[j], high[j] = whole.low, whole.high
            coders[j].mapped = not counts_up(&coders[j], whole)
            if coders[j].mapped:
                scale[j] = 1
                base[j] = <uint32_t>(mapped - low[j])
                mapped += high[j] - low[j] + 1
            else:
                scale[j] = <uint32_t>step
                base[j] = <uint32_t>(slot_of(&coders[j], low[j]) - low[j]) * scale[j]
        require(mapped < INT32_LIMIT)
        cdef bytes map_memory = scratch(mapped * sizeof(uint32_t))
        cdef uint32_t* map = <uint32_t*>start_of(map_memory)
        self.encoding.ranges = nbf_ranges(low, high, scale, base)
        self.encoding.map = map
        self.held += [memory, map_memory]
        for j in range(n):
            if coders[j].mapped:
                list_offsets(&coders[j], low[j], high[j] - low[j] + 1, step, map)
                map += high[j] - low[j] + 1
        return 0


cdef int copy_slots(
    ArrayView X, const Encoding* encoding, uint32_t* offsets, int32_t[:, ::1] slots
) noexcept nogil:
    """Encode X tile by tile into `slots`, and return the flags. `offsets` is room for a tile."""
    cdef Py_ssize_t row, down, across, r, c
    cdef nbf_tile tile
    cdef Block block
    cdef int flags = 0
    for down in range(tiles(X.rows, TILE_ROWS)):
        row = down * TILE_ROWS
        for across in range(tiles(encoding.count, TILE_COLUMNS)):
            block = block_at(
                row, min(<Py_ssize_t>TILE_ROWS, X.rows - row), across, TILE_COLUMNS,
                encoding.count, encoding.sources,
            )
            flags |= read_offsets(&X, &block, encoding, offsets, &tile)
            for r in range(tile.rows):
                for c in range(tile.columns):
                    slots[row + r, block.first + c] = (
                        offsets[r * tile.row_step + c * tile.column_step] // <uint32_t>encoding.step
                    )
    return flags


def find_slots(X, encoder, int32_t[:, ::1] slots):
    """Write the slot of each cell of the encoder's columns, and return the HAS_ flags."""
    cdef const Encoding* encoding = encoding_of(encoder)
    cdef ArrayView view = view_of(X)
    cdef bytes memory = scratch(
        offsets_room(min(view.rows, <Py_ssize_t>TILE_ROWS)) * sizeof(int32_t)
    )
    cdef uint32_t* offsets = <uint32_t*>start_of(memory)
    cdef int flags
    check_sources(encoder.sources, view.columns)
    require(slots.shape[0] == view.rows and slots.shape[1] == encoding.count)
    with nogil:
        flags = copy_slots(view, encoding, offsets, slots)
    return flags
