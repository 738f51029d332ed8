# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Adds and subtracts counts and moments, through a journal that commits in one step."""

from libc.math cimport fabs, floor
from libc.stdint cimport int32_t
from libc.stdlib cimport free, realloc
from libc.string cimport memset

import numpy as np

from ..common cimport doubles_of, require, scratch, start_of
from .moments cimport OFFSET, ORIGIN, PLANES, SQUARES, WEIGHT, Moment, moment_at, order_of

cdef object empty = np.empty
cdef object zeros = np.zeros

# What subtraction may leave of a fractional count that should be zero, relative to the
# largest count ever subtracted from: sums of a million weights differ so much by their order.
# A count that has kept a millionth of itself is real, however large the others are.
ROUNDING = 1e-10
cdef double rounding = ROUNDING


cdef struct Write:
    double* place
    double value


cdef class Journal:
    """The changes of one update, put off until all of it is known to be good.

    Nothing is visible before `commit`, so an update may change each statistic only once.
    `new_lines` is the number of lines that the model's statistics will gain.
    """

    cdef Write* writes
    cdef Py_ssize_t count, room
    cdef list owners, calls, to_resum
    cdef public Py_ssize_t new_lines

    def __cinit__(self):
        self.owners, self.calls, self.to_resum = [], [], []

    def __dealloc__(self):
        free(self.writes)

    cdef inline int make_room(self, Py_ssize_t extra) except -1:
        cdef Py_ssize_t room = max(self.count + extra, 2 * self.room, 60)
        cdef void* writes
        if self.count + extra > self.room:
            writes = realloc(self.writes, room * sizeof(Write))
            if writes == NULL:
                raise MemoryError(f"could not allocate {room * sizeof(Write)} bytes")
            self.writes, self.room = <Write*>writes, room
        return 0

    cdef inline void stage(self, double* place, double value) noexcept:
        """The caller has made room, and has put the owner of `place` in `owners`."""
        self.writes[self.count] = Write(place, value)
        self.count += 1

    def defer(self, function, *arguments):
        """Call a built-in, such as `setattr`, on commit. Python code could be interrupted."""
        self.calls.append((function, arguments))

    def commit(self):
        """No bytecode runs here, so neither Ctrl-C nor a fork can come between two changes."""
        cdef Py_ssize_t i
        for function, arguments in self.calls:
            function(*arguments)
        for i in range(self.count):
            self.writes[i].place[0] = self.writes[i].value
        for counts in self.to_resum:
            (<Summed>counts).summarise()
        self.count = 0


cdef inline bint is_whole(double count) noexcept:
    return count == floor(count) and count < 9e15


cdef int check_total(double total) except -1:
    if not total < 1e300:  # leaves room to sum over classes
        raise ValueError(
            "X or sample_weight holds values so large that their sums overflow; scale them down"
        )
    return 0


cdef inline double changed(double old, double change, double* peak) noexcept:
    """old + change, or 0 if only rounding is left of a fractional count."""
    cdef double new = old + change
    if new < old:
        peak[0] = max(peak[0], old)
        if not (is_whole(old) and is_whole(new)):
            return 0 if fabs(new) <= min(rounding * peak[0], 1e-6 * old) else new
    return new


cdef class Summed:
    """What dense and sparse counts share. Both have `size` lines by `width` lanes.

    `totals` are the running sums by lane, `live` is the number of lines that are not all zero,
    and `peak` is the largest count ever subtracted from, which bounds the rounding.
    """

    cdef object sums_memory
    cdef double[::1] sums
    cdef double n_lines, n_lanes, n_live  # doubles, so that a journal can write them
    cdef readonly double peak

    cdef void summarise(self) noexcept:
        """Find `totals` and `live` afresh."""

    @property
    def size(self):
        return <Py_ssize_t>self.n_lines

    @property
    def width(self):
        return <Py_ssize_t>self.n_lanes

    @property
    def live(self):
        return <Py_ssize_t>self.n_live

    @property
    def totals(self):
        return self.sums_memory[:<Py_ssize_t>self.n_lanes]

    def gather_totals(self, tuple lanes not None):
        """The totals of these lanes, with zero for one that there is not."""
        cdef Py_ssize_t k, lane
        array = empty(len(lanes))
        cdef double* out = doubles_of(array, len(lanes))
        for k, lane in enumerate(lanes):
            out[k] = self.sums[lane] if 0 <= lane < self.n_lanes else 0
        return array

    cdef int stage_summary(
        self, Journal journal, Py_ssize_t totals, Py_ssize_t width, double live, double peak
    ) except -1:
        """End an update whose first `width` totals are staged from write number `totals` on."""
        cdef Py_ssize_t k
        cdef double old, new
        cdef bint drifts = False
        for k in range(width):
            old, new = self.sums[k], journal.writes[totals + k].value
            check_total(new)
            drifts |= new < 0 or (new < 1e-3 * old and not (is_whole(old) and is_whole(new)))
        if drifts:  # what is left of a running total would be mostly rounding
            journal.to_resum.append(self)
        journal.make_room(2)
        journal.stage(&self.n_live, live)
        journal.stage(&self.peak, peak)
        return 0


cdef class CountsCore(Summed):
    """Weighted counts, in a buffer with spare room for lines and for lanes."""

    cdef object memory
    cdef double[:, ::1] buffer

    def __init__(self, array, totals=None, double peak=0):
        """Takes the array over. Running `totals` may differ from its sums by rounding."""
        self.buffer = self.memory = array
        self.n_lines, self.n_lanes, self.peak = self.buffer.shape[0], self.buffer.shape[1], peak
        self.sums = self.sums_memory = empty(self.buffer.shape[1])
        self.summarise()
        for k in range(self.buffer.shape[1]):
            check_total(self.sums[k])
        if totals is not None:
            self.sums_memory[:] = totals

    cdef void summarise(self) noexcept:
        cdef double[:, ::1] counts = self.buffer
        cdef double[::1] sums = self.sums
        cdef Py_ssize_t line, k, live = 0, width = <Py_ssize_t>self.n_lanes
        cdef bint seen
        sums[:] = 0
        for line in range(<Py_ssize_t>self.n_lines):
            seen = False
            for k in range(width):
                sums[k] += counts[line, k]
                seen |= counts[line, k] != 0
            live += seen
        self.n_live = live

    @property
    def array(self):
        if self.n_lines == self.buffer.shape[0] and self.n_lanes == self.buffer.shape[1]:
            return self.memory
        return self.memory[:self.size, :self.width]

    def gather(self, tuple lanes not None, const Py_ssize_t[::1] lines=None):
        """A copy of some lines, or all, whose column k is lane lanes[k]: zero if there is none."""
        cdef Py_ssize_t i, k, line, n = <Py_ssize_t>self.n_lines
        cdef const double[:, ::1] counts = self.buffer
        cdef bytes memory = order_of(lanes, <Py_ssize_t>self.n_lanes)
        cdef const Py_ssize_t* order = <Py_ssize_t*>start_of(memory)
        cdef Py_ssize_t n_classes = len(lanes), rows = n if lines is None else lines.shape[0]
        array = empty((rows, n_classes))
        cdef double* out = doubles_of(array, rows * n_classes)
        for i in range(rows):
            line = i if lines is None else lines[i]
            require(0 <= line < n)
            for k in range(n_classes):
                out[i * n_classes + k] = counts[line, order[k]] if order[k] >= 0 else 0
        return array

    cdef int open(self, Py_ssize_t size, Py_ssize_t width, Journal journal) except -1:
        """Begin an update that needs this many lines and lanes. Spare room shows to no one."""
        cdef Py_ssize_t lines = self.buffer.shape[0], lanes = self.buffer.shape[1]
        cdef double[:, ::1] buffer
        cdef double[::1] sums
        if size > lines or width > lanes:
            lines = size + size // 2 if size > lines else lines
            lanes = width + width // 2 if width > lanes else lanes
            buffer = memory = zeros((lines, lanes))
            sums = sums_memory = zeros(lanes)
            memory[:self.size, :self.width], sums_memory[:self.width] = self.array, self.totals
            self.memory, self.sums_memory = memory, sums_memory
            self.buffer, self.sums = buffer, sums
        journal.owners.append((self, self.memory, self.sums_memory))
        journal.make_room(6)
        journal.stage(&self.n_lanes, max(self.n_lanes, width))
        if size > self.n_lines:
            journal.stage(&self.n_lines, size)
            journal.new_lines += size - <Py_ssize_t>self.n_lines
        return 0

    def add_one(self, Py_ssize_t line, Py_ssize_t lane, Journal journal not None):
        """Stage a count of 1, in a line that may be new."""
        cdef Py_ssize_t k = 0
        require(line >= 0 and lane >= 0)
        self.open(line + 1, lane + 1, journal)
        while k < self.n_lanes and self.buffer[line, k] == 0:
            k += 1
        journal.stage(&self.buffer[line, lane], self.buffer[line, lane] + 1)
        journal.stage(&self.sums[lane], self.sums[lane] + 1)
        journal.stage(&self.n_live, self.n_live + (k == self.n_lanes))

    def insert_one(self, Py_ssize_t line, Py_ssize_t lane, Journal journal not None):
        """Stage a new line with a count of 1, and move the lines from there on down."""
        cdef Py_ssize_t i, k, size = <Py_ssize_t>self.n_lines
        cdef Py_ssize_t width = max(<Py_ssize_t>self.n_lanes, lane + 1)
        require(0 <= line <= size and lane >= 0)
        self.open(size + 1, width, journal)
        journal.make_room((size + 1 - line) * width + 2)
        cdef double[:, ::1] counts = self.buffer
        for k in range(width):
            journal.stage(&counts[line, k], k == lane)
        for i in range(line, size):
            for k in range(width):
                journal.stage(&counts[i + 1, k], counts[i, k])
        journal.stage(&self.sums[lane], self.sums[lane] + 1)
        journal.stage(&self.n_live, self.n_live + 1)

    def stage(
        self, const double[:, :] change, int sign, const Py_ssize_t[::1] lines, Py_ssize_t size,
        Journal journal not None,
    ):
        """Stage counts[lines[i]] += sign * change[i], for distinct lines below `size`.

        Returns the first line in which a count would go below zero, or -1.
        """
        cdef Py_ssize_t i, k, line, width = change.shape[1]
        cdef double old, new, live = self.n_live, peak = self.peak
        cdef bint was_seen, is_seen
        require(lines is None or lines.shape[0] == change.shape[0])
        self.open(size, width, journal)
        journal.make_room(width)
        cdef double[:, ::1] counts = self.buffer
        cdef Py_ssize_t totals = journal.count  # where they are staged
        for k in range(width):
            journal.stage(&self.sums[k], self.sums[k])
        for i in range(change.shape[0]):
            line = i if lines is None else lines[i]
            require(0 <= line < size)
            journal.make_room(width + 2)
            was_seen = is_seen = False
            for k in range(max(width, <Py_ssize_t>self.n_lanes)):
                new = old = counts[line, k]
                if k < width and change[i, k] != 0:
                    new = changed(old, sign * change[i, k], &peak)
                    if new < 0:
                        return line
                    journal.stage(&counts[line, k], new)
                    journal.writes[totals + k].value += new - old
                was_seen |= old != 0
                is_seen |= new != 0
            live += is_seen - was_seen
        self.stage_summary(journal, totals, width, live, peak)
        return -1


include "sparse_counts.pxi"


cdef inline Moment centred(Moment moment) noexcept:
    """With the mean as the origin, and what rounding took from it as the offset (TwoSum)."""
    cdef double mean = moment.origin + moment.offset
    cdef double moved = mean - moment.origin
    cdef double rest = (moment.origin - (mean - moved)) + (moment.offset - moved)
    return Moment(moment.weight, mean, rest, moment.squares)


def centre_moments(double[:, :, ::1] moments):
    cdef Py_ssize_t j, k
    cdef Moment moment
    require(moments.shape[0] == PLANES)
    for j in range(moments.shape[1]):
        for k in range(moments.shape[2]):
            moment = centred(moment_at(moments, j, k))
            moments[ORIGIN, j, k], moments[OFFSET, j, k] = moment.origin, moment.offset


cdef inline Moment combined(Moment own, Moment other, int sign, double weight) noexcept:
    """Chan, Golub and LeVeque's pairwise update, or its inverse. `weight` is the result's."""
    cdef double origin = own.origin if own.weight > 0 else other.origin
    cdef double gap = other.origin - origin + other.offset - own.offset
    cdef double move = sign * gap * (other.weight / weight if weight > 0 else 0)
    cdef double squares = own.squares + sign * other.squares + move * gap * own.weight
    return centred(Moment(weight, origin, own.offset + move, squares))


def combine_moments(double[:, :, ::1] own, const double[:, :, ::1] other, int sign, weights):
    """own += sign * other, but for the peaks. `weights` are the result's."""
    cdef const double[:, :] weight = weights
    cdef Py_ssize_t j, k
    cdef Moment result
    require(own.shape[0] == PLANES and other.shape[0] == PLANES)
    require(own.shape[1] == other.shape[1] == weight.shape[0])
    require(own.shape[2] == other.shape[2] == weight.shape[1])
    for j in range(own.shape[1]):
        for k in range(own.shape[2]):
            result = combined(moment_at(own, j, k), moment_at(other, j, k), sign, weight[j, k])
            own[WEIGHT, j, k], own[ORIGIN, j, k] = result.weight, result.origin
            own[OFFSET, j, k], own[SQUARES, j, k] = result.offset, result.squares


def add_to_moments(array, double value, Py_ssize_t lane, Journal journal not None):
    """Stage one value of one column. False if the sums grow too large."""
    cdef double[:, :, ::1] moments = array
    require(moments.shape[0] == PLANES and moments.shape[1] == 1 and 0 <= lane < moments.shape[2])
    cdef Moment own = moment_at(moments, 0, lane)
    cdef Moment result = combined(own, Moment(1, value, 0, 0), 1, own.weight + 1)
    if not (result.squares < 1e300 and fabs(result.origin) + fabs(result.offset) < 1e150):
        return False
    journal.owners.append(array)
    journal.make_room(4)
    journal.stage(&moments[WEIGHT, 0, lane], result.weight)
    journal.stage(&moments[ORIGIN, 0, lane], result.origin)
    journal.stage(&moments[OFFSET, 0, lane], result.offset)
    journal.stage(&moments[SQUARES, 0, lane], result.squares)
    return True
