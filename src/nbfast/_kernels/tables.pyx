# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Holds what the kernels read: how values find their slots, and the tables of log-probabilities."""

from cpython.exc cimport PyErr_CheckSignals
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
    sorted values, or sizes[j] - 1 cut points, by its mode. `first` holds each column's
    first slot, which is for unseen values; its levels follow.
    """

    cdef Encoding encoding
    cdef list held
    cdef readonly object capsule, sources, first, sizes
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


def laplace(
    const double[:, :] counts, const double[::1] totals, Py_ssize_t levels, double alpha,
    double weight, double[:, :] out,
):
    """out[l, k] = weight * log((counts[l, k] + alpha) / (totals[k] + levels * alpha)).

    Totals of None are the sums of the counts. 0 / 0 is 1 / levels. `weight` must not be 0.
    """
    cdef Py_ssize_t line, k, i, n = counts.shape[1]
    cdef Memory memory = Memory(8 * n)
    cdef double* log_denominators = <double*>memory.start
    cdef double small_logs[64]
    cdef Py_ssize_t n_small = 64 if counts.shape[0] * n > 256 else 0
    cdef double count
    require(out.shape[0] == counts.shape[0] and out.shape[1] >= n)
    require(totals is None or totals.shape[0] == n)
    for k in range(n):
        log_denominators[k] = 0 if totals is None else totals[k]
    for line in range(counts.shape[0] if totals is None else 0):
        for k in range(n):
            log_denominators[k] += counts[line, k]
    for k in range(n):
        log_denominators[k] = log(log_denominators[k] + levels * alpha)
    for i in range(n_small):  # most counts of a large table are small whole numbers
        small_logs[i] = log(i + alpha)
    for line in range(counts.shape[0]):
        if line & 0x3FF == 0x3FF:
            PyErr_CheckSignals()
        for k in range(n):
            count = counts[line, k]
            if log_denominators[k] == -INFINITY:
                out[line, k] = -log(<double>levels) * weight
            elif 0 <= count < n_small and <int>count == count:
                out[line, k] = (small_logs[<int>count] - log_denominators[k]) * weight
            else:
                out[line, k] = laplace_term(count, alpha, log_denominators[k], weight)


cdef class Tables:
    """Everything that scoring reads. Terms are added by the `set_` and `add_` methods, once,
    before the tables are shared; their arrays come from `new_table`.
    """

    cdef Model model
    cdef list held
    cdef double* bias
    cdef Linear* texts
    cdef Py_ssize_t text_room
    cdef readonly object capsule
    cdef readonly bint borrowed  # whether they read counts that the next update will change

    def __cinit__(
        self, const double[::1] log_prior, Py_ssize_t n_columns, int refused, threshold,
        bint bounded, bint vetoes=False, Py_ssize_t n_texts=0,
    ):
        cdef Py_ssize_t k, n = log_prior.shape[0], width = width_for(n << vetoes)
        cdef Memory memory = Memory(16 * width + n_texts * sizeof(Linear))
        cdef double* prior = <double*>memory.start
        require(n > 0 and n_columns > 0 and n_texts >= 0)
        self.held, self.bias, self.text_room = [memory], prior + width, n_texts
        self.texts = <Linear*>(self.bias + width)
        for k in range(width):
            prior[k] = self.bias[k] = log_prior[k] if k < n else -INFINITY
        self.model.n_classes, self.model.n_columns, self.model.width = n, n_columns, width
        self.model.rules = Rules(refused, NAN if threshold is None else threshold)
        self.model.bounded, self.model.vetoes = bounded, vetoes
        self.model.log_prior, self.model.bias, self.model.texts = prior, self.bias, self.texts
        self.capsule = PyCapsule_New(&self.model, "nbfast.model", NULL)

    cdef const double* hold(
        self, const double[:, ::1] table, Py_ssize_t lines, Py_ssize_t width
    ) except? NULL:
        require(table.shape[0] == lines and table.shape[1] == width)
        self.held.append(table.base)
        return &table[0, 0] if lines else NULL

    def starts(self, Py_ssize_t rows):
        """Lines of scores to which nothing has been added yet."""
        line = [self.bias[k] for k in range(self.model.width)]
        return np.tile(line, (rows, 1))

    def set_bias(self, const double[::1] bias):
        """Start each row's scores from `bias`, and not from the log prior."""
        cdef Py_ssize_t k
        require(bias.shape[0] == self.model.n_classes << self.model.vetoes)
        for k in range(bias.shape[0]):
            self.bias[k] = bias[k]

    def set_lookup(self, Encoder encoder not None, table):
        require(encoder.encoding.step == self.model.width)
        check_sources(encoder.sources, self.model.n_columns)
        self.model.lookup = self.hold(table, encoder.slots, self.model.width)
        self.held.append(encoder)
        self.model.encoding = &encoder.encoding

    def set_gaussians(
        self, const Py_ssize_t[::1] sources, mean, scale, log_norm, const double[:, ::1] common
    ):
        cdef Py_ssize_t j, n = sources.shape[0], width = self.model.width
        require(common.shape[1] == 4)
        check_sources(sources, self.model.n_columns)
        for j in range(common.shape[0]):
            require(0 <= common[j, 0] < self.model.n_columns)
        self.held.append(sources.base)
        self.model.gaussians = Gaussians(
            n, &sources[0], self.hold(mean, n, width), self.hold(scale, n, width),
            self.hold(log_norm, n, width), common.shape[0], self.hold(common, common.shape[0], 4),
        )

    cdef Linear linear_of(self, term, bint skips_unseen) except *:
        """`term` is a table, or the arguments of `laplace` that would make one, with alpha > 0."""
        cdef Linear linear = Linear(0, NULL, not self.model.bounded, NULL, 0, 1, skips_unseen)
        cdef Py_ssize_t k, levels, n = self.model.n_classes
        cdef const double[::1] totals
        cdef Memory memory
        if not isinstance(term, tuple):
            linear.size = len(term)
            linear.lines = self.hold(term, linear.size, self.model.width)
            return linear
        counts, totals, levels, linear.alpha, linear.weight = term
        require(totals.shape[0] == n and linear.alpha > 0 and not self.model.vetoes)
        memory = Memory(8 * n)
        for k in range(n):
            (<double*>memory.start)[k] = log(totals[k] + levels * linear.alpha)
        self.held.append(memory)
        linear.size, linear.log_denominators = len(counts), <double*>memory.start
        linear.lines = self.hold(counts, linear.size, n)
        self.borrowed = True
        return linear

    def set_counts(self, term):
        """Each column's value times its line."""
        cdef Linear linear = self.linear_of(term, False)
        require(linear.size == self.model.n_columns)
        self.model.counts = linear

    def add_text(self, term):
        """Each token's line."""
        require(self.model.n_texts < self.text_room)
        self.texts[self.model.n_texts] = self.linear_of(term, True)
        self.model.n_texts += 1
