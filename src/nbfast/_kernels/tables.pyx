# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Holds what the kernels read: how values find their slots, and the tables of log-probabilities."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, NAN, ceil, fabs, floor

import numpy as np

include "guards.pxi"
include "structs.pxi"


cdef int plan_range(Column* column, int32_t* low, int32_t* high) except -1:
    """Find the whole numbers outside which the slot no longer changes, if they are few."""
    cdef Py_ssize_t n = column.size - (column.mode == BY_CUT)
    cdef double least = 0, most = 0
    if column.mode == BY_CODE:
        require(column.origin == floor(column.origin))
        least, most = column.origin - 1, column.origin + column.size
    elif n and column.mode == BY_CUT:
        least, most = floor(column.keys[0]), floor(column.keys[n - 1]) + 1
    elif n:
        least, most = ceil(column.keys[0]) - 1, floor(column.keys[n - 1]) + 1
    column.direct = most - least <= 256 + 8 * n and fabs(least) < 2e9 and fabs(most) < 2e9
    low[0] = <int32_t>least if column.direct else 0
    high[0] = <int32_t>most if column.direct else 0
    return 0


cdef void list_offsets(
    const Column* column, int32_t low, Py_ssize_t count, Py_ssize_t step, uint32_t* out
) noexcept:
    """The offsets of the whole numbers from `low` on. They are in order, so one walk will do."""
    cdef Py_ssize_t i, slot, below = 0, n = column.size - (column.mode == BY_CUT)
    for i in range(count):
        while below < n and column.keys[below] < low + i:
            below += 1
        slot = column.first + 1 + below
        if column.mode == BY_VALUE and below < n and column.keys[below] != low + i:
            slot = column.first
        out[i] = <uint32_t>(slot * step)


cdef bint counts_up(const Column* column, int32_t low, int32_t high) noexcept:
    """Whether each whole number from `low` to `high` has the slot after the last one's."""
    cdef Py_ssize_t i, n = column.size - (column.mode == BY_CUT)
    if column.mode == BY_CODE or low == high:
        return True
    for i in range(n):
        if column.mode == BY_CUT and floor(column.keys[i]) != low + i:
            return False
        if column.mode == BY_VALUE and column.keys[i] != low + i + 1:
            return False
    return True


cdef class Encoder:
    """Finds the slots of some columns' values, in a table with `step` doubles to a slot.

    Column j has sizes[j] levels. It takes its keys in turn from `keys`: an origin, sizes[j]
    sorted values, or sizes[j] - 1 cut points, by its mode. Only this class and the kernels know
    how slots are numbered.
    """

    cdef Encoding encoding
    cdef list held
    cdef object first
    cdef readonly object capsule, sources, sizes
    cdef readonly Py_ssize_t slots

    def __cinit__(self, sources, modes, sizes, keys, Py_ssize_t step):
        self.sources, self.sizes = np.array(sources, np.intp), np.array(sizes, np.intp)
        cdef const Py_ssize_t[::1] source_view = self.sources, size_view = self.sizes
        cdef const int[::1] mode_view = np.asarray(modes, np.intc)
        cdef const double[::1] key_view = np.append(keys, 0.0)
        cdef Py_ssize_t j, n = source_view.shape[0], used = 0
        require(n > 0 and mode_view.shape[0] == n and size_view.shape[0] == n and step > 0)
        self.first, self.slots = np.empty(n, np.intp), 1
        cdef Py_ssize_t[::1] first = self.first
        cdef Memory memory = Memory(n * sizeof(Column))
        cdef Column* columns = <Column*>memory.start
        for j in range(n):
            require(size_view[j] >= (mode_view[j] == BY_CUT) and used < key_view.shape[0])
            columns[j] = Column(
                mode_view[j], False, False, self.slots, size_view[j], key_view[used],
                &key_view[used],
            )
            first[j] = self.slots
            self.slots += size_view[j] + 2
            used += 1 if mode_view[j] == BY_CODE else size_view[j] - (mode_view[j] == BY_CUT)
        require(used == key_view.shape[0] - 1 and <double>self.slots * step < 2e9)
        self.held = [memory, key_view]
        self.encoding.count, self.encoding.slots, self.encoding.step = n, self.slots, step
        self.encoding.sources, self.encoding.columns = &source_view[0], columns
        self.plan_ranges(columns)
        self.capsule = PyCapsule_New(&self.encoding, "nbfast.encoding", NULL)

    def split(self, table):
        """Each column's lines of a table that has a line for each slot: one for each level."""
        places = zip(self.first.tolist(), self.sizes.tolist())
        return [table[first + 1:first + 1 + size] for first, size in places]

    def level_slots(self):
        """The slots of all the levels, column after column."""
        before = np.cumsum(self.sizes) - self.sizes
        return np.arange(self.sizes.sum()) + np.repeat(self.first + 1 - before, self.sizes)

    def other_slots(self):
        """The slots for missing cells and unseen values."""
        return np.concatenate(([0], self.first, self.first + self.sizes + 1))

    def levels_of(self, slots):
        """Turn rows of slots, one for each column, into levels: MISSING or UNSEEN for the rest."""
        levels = slots - self.first - 1
        levels[(levels < 0) | (levels >= self.sizes)] = UNSEEN
        levels[slots == 0] = MISSING
        return levels

    def locate(self, Py_ssize_t slot):
        """The column and the level that a slot stands for."""
        column = int(self.first.searchsorted(slot)) - 1
        return column, slot - int(self.first[column]) - 1

    cdef int plan_ranges(self, Column* columns) except -1:
        cdef Py_ssize_t j, n = self.encoding.count, step = self.encoding.step, mapped = 0
        cdef Memory memory = Memory(16 * n)
        cdef int32_t* low = <int32_t*>memory.start
        cdef int32_t* high = low + n
        cdef uint32_t* scale = <uint32_t*>(high + n)
        cdef uint32_t* base = scale + n
        for j in range(n):
            plan_range(&columns[j], &low[j], &high[j])
            columns[j].mapped = not counts_up(&columns[j], low[j], high[j])
            if columns[j].mapped:
                scale[j], base[j] = 1, <uint32_t>(mapped - low[j])
                mapped += high[j] - low[j] + 1
            else:
                scale[j] = <uint32_t>step
                base[j] = <uint32_t>(slot_of(&columns[j], low[j]) - low[j]) * scale[j]
        require(mapped < 2e9)
        cdef Memory map_memory = Memory(4 * mapped)
        cdef uint32_t* map = <uint32_t*>map_memory.start
        self.encoding.ranges, self.encoding.map = nbf_ranges(low, high, scale, base), map
        self.held += [memory, map_memory]
        for j in range(n):
            if columns[j].mapped:
                list_offsets(&columns[j], low[j], high[j] - low[j] + 1, step, map)
                map += high[j] - low[j] + 1
        return 0


cpdef Py_ssize_t width_for(Py_ssize_t lanes) noexcept:
    """Doubles in a line of a table: whole vectors, and never a stride that crowds cache sets."""
    cdef Py_ssize_t width = 2 if lanes <= 2 else (lanes + 3) & ~3
    return width + 4 * (width % 64 == 0)


def new_table(Py_ssize_t lines, Py_ssize_t lanes):
    """A table of zeros that starts on a cache line."""
    cdef Py_ssize_t width = width_for(lanes)
    memory = np.zeros(lines * width + 8)
    cdef double[::1] view = memory
    cdef Py_ssize_t skip = (64 - <size_t>&view[0] % 64) // 8
    return memory[skip:skip + lines * width].reshape(lines, width)


def find_level(int mode, const double[::1] keys, double value):
    """The level of one value, for a column of sorted values or of cut points; -1 if it has none."""
    require(mode != BY_CODE)
    cdef Column column = column_of(mode, keys.shape[0] + (mode == BY_CUT), keys)
    return level_of(&column, value)


cdef class KernelModel:
    """A compiled model's `Tables` as the struct that the scoring kernels read."""

    cdef Model model
    cdef list held
    cdef readonly object capsule, bias

    def __cinit__(self, tables, Py_ssize_t n_columns, int refused, threshold):
        cdef Py_ssize_t t, n = len(tables.log_prior), n_texts = len(tables.texts)
        start = tables.log_prior if tables.bias is None else tables.bias
        cdef Py_ssize_t width = width_for(len(start))
        cdef Memory memory = Memory(n_texts * sizeof(Linear))
        require(n > 0 and n_columns > 0 and len(start) in (n, 2 * n))
        lines = np.full((2, width), -INFINITY)
        lines[0, :n], lines[1, :len(start)] = tables.log_prior, start
        self.held, self.bias = [memory], lines[1]
        self.model.n_classes, self.model.n_columns, self.model.width = n, n_columns, width
        self.model.rules = Rules(refused, NAN if threshold is None else threshold)
        self.model.bounded, self.model.vetoes = tables.bounded, len(start) > n
        self.model.log_prior = self.hold(lines, 2, width)
        self.model.bias = self.model.log_prior + width
        if tables.lookups is not None:
            self.set_lookups(tables.lookups.encoder, tables.lookups.table)
        if tables.gaussians is not None:
            self.set_gaussians(tables.gaussians)
        if tables.linear is not None:
            self.model.linear = Linear(n_columns, self.hold(tables.linear, n_columns, width))
        self.model.n_texts, self.model.texts = n_texts, <Linear*>memory.start
        for t, table in enumerate(tables.texts):
            (<Linear*>memory.start)[t] = Linear(len(table), self.hold(table, len(table), width))
        self.capsule = PyCapsule_New(&self.model, "nbfast.model", NULL)

    cdef const double* hold(
        self, const double[:, ::1] table, Py_ssize_t lines, Py_ssize_t width
    ) except? NULL:
        require(table.shape[0] == lines and table.shape[1] == width)
        self.held.append(table.base)
        return &table[0, 0] if lines else NULL

    cdef int set_lookups(self, Encoder encoder, table) except -1:
        require(encoder is not None and encoder.encoding.step == self.model.width)
        check_sources(encoder.sources, self.model.n_columns)
        self.model.lookup = self.hold(table, encoder.slots, self.model.width)
        self.held.append(encoder)
        self.model.encoding = &encoder.encoding
        return 0

    cdef int set_gaussians(self, gaussians) except -1:
        cdef const Py_ssize_t[::1] sources = gaussians.sources
        cdef const double[:, ::1] shared = gaussians.shared
        cdef Py_ssize_t j, k, n = sources.shape[0], width = self.model.width
        cdef double[::1] bias = self.bias
        check_sources(sources, self.model.n_columns)
        for j in range(shared.shape[0]):
            require(shared.shape[1] == 4 and 0 <= shared[j, 0] < self.model.n_columns)
        self.held.append(gaussians.sources)
        self.model.gaussians = Gaussians(
            n, &sources[0], self.hold(gaussians.mean, n, width),
            self.hold(gaussians.scale, n, width), self.hold(gaussians.log_norm, n, width),
            shared.shape[0], self.hold(shared, shared.shape[0], 4),
        )
        for j in range(n):
            for k in range(self.model.n_classes):
                bias[k] += self.model.gaussians.log_norm[j * width + k]
        return 0
