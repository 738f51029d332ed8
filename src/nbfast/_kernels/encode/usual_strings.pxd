# cython: language_level=3, wraparound=False, cdivision=True
# Parses numbers and dates that are written as programs write them, for batches and single rows.
# Any other string gives NaN, and is left to `Notation.parse`, which reads these in the same way.

from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN, isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memchr

# What a column's usual strings are. _input/notation.py has the same four names.
cdef enum:
    NO_STRINGS = 0
    WHOLE_NUMBERS = 1
    DECIMAL_NUMBERS = 2
    ISO_DATES = 3


cdef inline Py_ssize_t skip_digits(const char* text, Py_ssize_t at, uint64_t* number) noexcept:
    """Append the digits from `at` on to `number`, and return the index after them."""
    while b"0" <= text[at] <= b"9":
        number[0] = 10 * number[0] + (text[at] - 48)
        at += 1
    return at


cdef inline double bare_number(const char* text, Py_ssize_t size) except? -1:
    """Parse a number such as -12.5e3, or return NaN for any other form or for a leading zero.

    `text` must end with a zero byte.
    """
    cdef uint64_t digits = 0, exponent = 0
    cdef Py_ssize_t first = text[0] == b"-", point = skip_digits(text, first, &digits)
    cdef Py_ssize_t end = skip_digits(text, point + 1, &digits) if text[point] == b"." else point
    cdef double number, scale = 1
    if point == first or (text[first] == b"0" and point > first + 1):
        return NAN
    if end == size <= 15:  # both numbers are exact, so their quotient is rounded once
        for _ in range(end - point - 1):
            scale *= 10
        return -(digits / scale) if first else digits / scale
    if text[end] == b"e" and end + 1 < size:
        first = end + 1 + (text[end + 1] == b"-" or text[end + 1] == b"+")
        end = skip_digits(text, first, &exponent) if first < size else 0
    number = PyOS_string_to_double(text, NULL, NULL) if end == size else NAN
    return number if isfinite(number) else NAN


cdef inline int two_digits(const char* text, int low, int high) noexcept:
    """Return the number that two digits spell, or -1 unless it is from `low` to `high`."""
    cdef int number = 10 * (text[0] - 48) + (text[1] - 48)
    cdef bint are_digits = b"0" <= text[0] <= b"9" and b"0" <= text[1] <= b"9"
    return number if are_digits and low <= number <= high else -1


cdef inline int64_t days_to_month(int year, int month) noexcept:
    """Return the days from 1970 to the first of a month, which may be the 13th of its year."""
    if month <= 2:  # A year that begins in March has its leap day last.
        year -= 1
        month += 12
    cdef int leap_days = year // 4 - year // 100 + year // 400
    return 365 * year + leap_days + (153 * (month - 3) + 2) // 5 - 719468


cdef inline double iso_date(const char* text, Py_ssize_t size) noexcept:
    """Parse a date such as 2024-05-17, or 2024-05-17T09:30:00.250Z, as seconds since 1970."""
    if size < 10 or text[4] != b"-" or text[7] != b"-":
        return NAN
    cdef int century = two_digits(text, 1, 99), year = two_digits(text + 2, 0, 99)
    cdef int month = two_digits(text + 5, 1, 12), hour = 0, minute = 0, second = 0
    if min(century, year, month) < 0:
        return NAN
    cdef int64_t first_day = days_to_month(100 * century + year, month)
    cdef int n_days = <int>(days_to_month(100 * century + year, month + 1) - first_day)
    cdef int day = two_digits(text + 8, 1, n_days)
    cdef Py_ssize_t end = 10
    cdef uint64_t microseconds = 0
    if size >= 19 and text[10] in b" T" and text[13] == text[16] == b":":
        hour = two_digits(text + 11, 0, 23)
        minute = two_digits(text + 14, 0, 59)
        second = two_digits(text + 17, 0, 59)
        end = skip_digits(text, 20, &microseconds) if text[19] == b"." else 19
        if end == 20 or end > 26:  # no decimals, or finer ones than microseconds
            return NAN
        for _ in range(end, 26):
            microseconds *= 10
        end += text[end] == b"Z"
    if end != size or min(day, hour, minute, second) < 0:
        return NAN
    cdef int64_t seconds = (((first_day + day - 1) * 24 + hour) * 60 + minute) * 60 + second
    return (seconds * 1000000 + <int64_t>microseconds) / 1e6


cdef inline double parse_usual(cell, int usual) except? -1:
    """Return the number or the seconds that a cell spells, or NaN unless it is a usual string."""
    cdef Py_ssize_t size
    if usual == NO_STRINGS or type(cell) is not str or not (<str>cell).isascii():
        return NAN
    cdef const char* text = PyUnicode_AsUTF8AndSize(cell, &size)
    if usual == ISO_DATES:
        return iso_date(text, size)
    if usual == WHOLE_NUMBERS and memchr(text, c".", size) != NULL:
        return NAN
    return bare_number(text, size)
