# cython: language_level=3, wraparound=False, cdivision=True
# Finds the cell of a fern that each row of a tile falls in, from its columns' joint bins.

from libc.stdint cimport int32_t, uint8_t, uint16_t

from ..common cimport MOST_FERN_TESTS, Test, require
from .tiles cimport TILE_ROWS


cdef inline const Test* checked_tests(
    const int32_t[:, ::1] tests, Py_ssize_t n_columns
) except NULL:
    """Return rows of (column, low, span) as `Test` structs, after checking their columns."""
    cdef Py_ssize_t i
    require(tests.shape[0] > 0 and tests.shape[1] * sizeof(int32_t) == sizeof(Test))
    for i in range(tests.shape[0]):
        require(0 <= tests[i, 0] < n_columns)
    return <const Test*>&tests[0, 0]


cdef inline bint passes(uint8_t bin, uint8_t low, uint8_t span) noexcept nogil:
    """Return whether low <= bin <= low + span. A lower bin wraps around to a large byte."""
    return <uint8_t>(bin - low) <= span


cdef inline void find_cells(
    const Test* tests, Py_ssize_t depth, const uint8_t* bins, Py_ssize_t step, Py_ssize_t rows,
    uint16_t* cells,
) noexcept nogil:
    """Write the cell of one fern that each row falls in.

    The first test is a cell's highest bit. A cell's two bytes are made separately, since a vector
    holds twice as many bytes as uint16.

    `bins` has a column every `step`. There are at most TILE_ROWS rows and MOST_FERN_TESTS tests.
    """
    cdef uint8_t halves[2][TILE_ROWS]
    cdef const uint8_t* column
    cdef Py_ssize_t i, r, half
    cdef uint8_t low, span
    for r in range(rows):
        halves[0][r] = halves[1][r] = 0
    for i in range(min(depth, <Py_ssize_t>MOST_FERN_TESTS)):
        column = bins + tests[i].column * step
        half = i < depth - 8
        low = <uint8_t>tests[i].low
        span = <uint8_t>tests[i].span
        for r in range(rows):
            # Shift the byte left by one bit, and append this test's result.
            halves[half][r] += halves[half][r] + passes(column[r], low, span)
    for r in range(rows):
        cells[r] = halves[1][r] << 8 | halves[0][r]
