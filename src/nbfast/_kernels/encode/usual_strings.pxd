# cython: language_level=3, wraparound=False, cdivision=True
# Parses numbers and dates that are written as programs write them, for batches and single rows.
# Any other string gives NaN, and is left to `Notation.parse`, which reads these in the same way.

from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN, isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memchr, strcmp

# What a column's usual strings are. _input/notation.py has the same names.
cdef enum:
    NO_STRINGS = 0
    WHOLE_NUMBERS = 1
    DECIMAL_NUMBERS = 2
    ISO_DATES = 3
    DAY_FIRST_DATES = 4  # and ISO dates
    MONTH_FIRST_DATES = 5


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


cdef inline int read_field(const char** text, int fewest, int most, int highest) noexcept:
    """Move past some digits, and return their number, or -1 if it is not within these limits."""
    cdef uint64_t number = 0
    cdef Py_ssize_t n_digits = skip_digits(text[0], 0, &number)
    text[0] += n_digits
    return <int>number if fewest <= n_digits <= most and number <= <uint64_t>highest else -1


cdef inline bint skip(const char** text, char wanted) noexcept:
    """Move past a character if it comes next, and return whether it did."""
    cdef bint is_next = text[0][0] == wanted
    text[0] += is_next
    return is_next


cdef inline int64_t days_to_month(int year, int month) noexcept:
    """Return the days from 1970 to the first of a month, which may be the 13th of its year."""
    if month <= 2:  # A year that begins in March has its leap day last.
        year -= 1
        month += 12
    cdef int leap_days = year // 4 - year // 100 + year // 400
    return 365 * year + leap_days + (153 * (month - 3) + 2) // 5 - 719468


cdef inline int64_t read_clock(const char** text) noexcept:
    """Read a time such as 9:30, 09:30:00.250Z or 9:30 PM as microseconds, or return -1."""
    cdef int hour = read_field(text, 1, 2, 23), second = 0, microseconds = 0
    cdef int minute = read_field(text, 2, 2, 59) if skip(text, c":") else -1
    cdef const char* decimals
    if skip(text, c":"):
        second = read_field(text, 2, 2, 59)
        if skip(text, c"."):
            decimals = text[0]
            microseconds = read_field(text, 1, 6, 999999)
            for _ in range(text[0] - decimals, 6):
                microseconds *= 10
    if min(hour, minute, second, microseconds) < 0:
        return -1
    if strcmp(text[0], b" AM") == 0 or strcmp(text[0], b" PM") == 0:
        if not 1 <= hour <= 12:
            return -1
        hour = hour % 12 + 12 * (text[0][1] == b"P")
        text[0] += 3
    else:
        skip(text, c"Z")
    return ((hour * 60 + minute) * 60 + second) * <int64_t>1000000 + microseconds


cdef inline double usual_date(const char* text, Py_ssize_t size, int usual) noexcept:
    """Parse a date, and any time after it, as seconds since 1970. `text` must end with a zero byte.

    The date is as 2024-05-17 is, or as 17/5/2024 is if `usual` says which field is first.
    """
    cdef const char* end = text + size
    cdef int year, month, day
    cdef char mark
    if size >= 10 and text[4] == text[7] == b"-":
        year = read_field(&text, 4, 4, 9999)
        month = read_field(&text, 2, 2, 12) if skip(&text, c"-") else -1
        day = read_field(&text, 2, 2, 31) if skip(&text, c"-") else -1
    else:
        day = read_field(&text, 1, 2, 31)
        mark = text[0]
        if usual == ISO_DATES or mark not in b"/.-":
            return NAN
        text += 1
        month = read_field(&text, 1, 2, 31)
        year = read_field(&text, 4, 4, 9999) if skip(&text, mark) else -1
        if usual == MONTH_FIRST_DATES:
            day, month = month, day
    if year < 100 or day < 1 or not 1 <= month <= 12:
        return NAN
    cdef int64_t days = days_to_month(year, month) + day - 1
    cdef int64_t microseconds = read_clock(&text) if skip(&text, c" ") or skip(&text, c"T") else 0
    if text != end or microseconds < 0 or days >= days_to_month(year, month + 1):
        return NAN
    return (days * 86400 * 1000000 + microseconds) / 1e6


cdef inline double parse_usual(cell, int usual) except? -1:
    """Return the number or the seconds that a cell spells, or NaN unless it is a usual string."""
    cdef Py_ssize_t size
    if usual == NO_STRINGS or type(cell) is not str or not (<str>cell).isascii():
        return NAN
    cdef const char* text = PyUnicode_AsUTF8AndSize(cell, &size)
    if usual >= ISO_DATES:
        return usual_date(text, size, usual)
    if usual == WHOLE_NUMBERS and memchr(text, c".", size) != NULL:
        return NAN
    return bare_number(text, size)
