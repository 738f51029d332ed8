"""Dates, times of day and durations as seconds, from objects, arrays and strings.

Dates count from 1970, in UTC. The parsers of strings take plain spellings.
"""

import datetime
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._support.display import interval_names, intervals_between
from ..core._types import Array, Floats

NUMBER, DATE, DURATION = "number", "date", "duration"
"""What a column of numbers measures. A time of day is the duration since midnight."""

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_EPOCH_DAY = EPOCH.toordinal()
_MICROSECONDS_A_DAY = 86_400_000_000
_NO_VALUES = np.empty(0)
_MICROSECOND = datetime.timedelta(microseconds=1)


DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day first", "month first", "year first"
"""The orders in which a date such as 01/02/03 can be meant."""
ORDERS = (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)

POSIX_YEARS = (1969, 2068)
"""The years that two digits stand for, in a column whose training had none of two digits."""

Day: TypeAlias = tuple[int, int, int]
"""A year as it is written, a month and a day."""

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
} | {"sept": 9}
_LONGEST_DATE = 80  # in characters
# The patterns are compiled when they are first used, which keeps that out of the import.

_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? )?"
# The groups are the hours, the minutes, the seconds, their fraction, and the "a" or "p" of "pm".
_CLOCK = r"(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d{1,9}))?)? ?(?:([ap])\.?m)?"
# The groups are the sign, the hours and the minutes of an offset from UTC.
_ZONE = r" ?(?:z|(?:utc|gmt)?(?:([-+])(\d\d):?([0-5]\d)?)?)"
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_SEPARATOR = r"([^\da-z]{1,3})"
# The groups are three fields with two separators between them, then those of a clock and a zone.
_DATE = (
    rf"{_WEEKDAY}{_PART}{_SEPARATOR}{_PART}{_SEPARATOR}(\d{{1,4}})[^\da-z ,+-]?"
    rf"(?:(?:t|,? | at |(?<!\d)){_CLOCK}{_ZONE})?"
)
_YEAR = r"((?:1[89]|2[01])\d\d)"
_MONTH = r"(\d\d?|[a-z]{3,9})"
_YEAR_AND_MONTH = rf"{_YEAR}[^\da-z]{{1,3}}{_MONTH}[^\0-\x7f]?"
_MONTH_AND_YEAR = rf"{_MONTH}[-/., ]{{1,2}}{_YEAR}"
_ISO = r"\d{4}-w\d\d-\d|\d{8}t\d|\d{4}-\d\d-\d\d([t ]\d\d(:\d\d(:\d\d)?)?z?)?$"
_DURATION = rf"(?:(-?\d{{1,9}}) days?,? \+?)?(?=\d+:){_CLOCK}"


def as_seconds(microseconds: Any, nanoseconds: Any = 0) -> Any:
    """Return a time in seconds. Every source goes through here, so that all round alike."""
    return microseconds / 1e6 + nanoseconds / 1e9


def seconds_of_array(values: Array) -> tuple[Floats, str]:
    """Return datetime64 or timedelta64 as seconds, with NaN for NaT; and what they measure."""
    rounded = values.astype(f"{values.dtype.kind}8[us]")
    has_nanoseconds = np.datetime_data(values.dtype)[0] == "ns"
    nanoseconds = values.astype(np.int64) % 1000 if has_nanoseconds else 0
    seconds = np.where(np.isnat(values), np.nan, as_seconds(rounded.view(np.int64), nanoseconds))
    return seconds, DATE if values.dtype.kind == "M" else DURATION


def seconds_of(value: Any) -> tuple[float, str] | None:
    """Return an object as seconds, and what it measures; or None if it is no time of any sort."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        seconds, measure = seconds_of_array(np.array([value]))
        return float(seconds[0]), measure
    if type(value).__name__ == "Period":  # of pandas
        value = value.start_time
    if isinstance(value, datetime.datetime):
        return as_seconds(microseconds_since_1970(value), getattr(value, "nanosecond", 0)), DATE
    if isinstance(value, datetime.date):
        return (value.toordinal() - _EPOCH_DAY) * 86400.0, DATE
    if isinstance(value, datetime.time):
        midnight = EPOCH.replace(tzinfo=value.tzinfo and datetime.UTC)
        return seconds_of(datetime.datetime.combine(EPOCH, value) - midnight)
    if isinstance(value, datetime.timedelta):
        return as_seconds(value // _MICROSECOND, getattr(value, "nanoseconds", 0)), DURATION
    return None


def microseconds_since_1970(moment: datetime.datetime) -> int:
    """Return a moment as whole microseconds. One without a time zone is taken to be in UTC."""
    epoch = EPOCH.replace(tzinfo=None) if moment.utcoffset() is None else EPOCH
    return datetime.datetime.__sub__(moment, epoch) // _MICROSECOND  # pandas' would overflow


def time_text(seconds: float, measure: str) -> str:
    """Return a time as a person writes it, and as the parsers below read it back."""
    seconds = max(-9e12, min(seconds, 9e12))  # so that the microseconds fit in 64 bits
    microseconds = round(seconds * 1e6)
    if measure == DATE:
        text = str(np.datetime64(microseconds, "us")).replace("T", " ")
        return text.removesuffix(".000000").removesuffix(" 00:00:00")
    if as_seconds(microseconds) == seconds or abs(seconds) > 1e6:
        return str(microseconds * _MICROSECOND)
    whole, nanoseconds = divmod(round(seconds * 1e9), 10**9)
    return f"{datetime.timedelta(seconds=whole)}.{nanoseconds:09d}"


def bin_names(cuts: Floats, measure: str, values: Floats = _NO_VALUES) -> list[str]:
    """Return the `interval_names` of some bins, with dates and durations written as such.

    A cut is rounded down to a whole day if that parts the column's sorted `values` as the cut does.
    """
    if measure == NUMBER:
        return interval_names(cuts, values)
    if len(values):
        days = cuts // 86400 * 86400
        parts_alike = values.searchsorted(days, "right") == values.searchsorted(cuts, "right")
        cuts = np.where(parts_alike, days, cuts)
    return intervals_between([time_text(cut, measure) for cut in cuts.tolist()])


class WrittenDate(NamedTuple):
    """A date as it is written, which may stand for one day or another.

    `days` has the day that it is in each order in which it is valid.
    """

    days: dict[str, Day]
    microseconds: int = 0  # since that day's midnight in UTC
    nanoseconds: int = 0
    has_short_year: bool = False
    has_dots: bool = False

    def day(self, order: str) -> Day | None:
        """Return the day in this order. Without an order, return the one day that it can be."""
        if order:
            return self.days.get(order)
        day_first, month_first = self.days.get(DAY_FIRST), self.days.get(MONTH_FIRST)
        # A date with dots, such as 01.02.2003, is taken to have its day first.
        if day_first and month_first and day_first != month_first and not self.has_dots:
            return None
        return day_first or month_first

    def seconds(self, order: str, years: Sequence[int]) -> float | None:
        """Return the seconds since 1970, or None if it is no date in this order.

        A year of two digits is taken within fifty years of the middle of the two `years`.
        """
        day = self.day(order)
        if day is None:
            return None
        year = day[0]
        if self.has_short_year:
            first_year = (sum(years or POSIX_YEARS) + 1) // 2 - 50
            year = first_year + (year - first_year) % 100
        try:
            days = datetime.date(year, day[1], day[2]).toordinal() - _EPOCH_DAY
        except ValueError:  # 29 February, in a century that starts without one
            return None
        return as_seconds(days * _MICROSECONDS_A_DAY + self.microseconds, self.nanoseconds)


def parse_date(text: str) -> WrittenDate | None:
    """Return the date that a plain spelling is, or None."""
    if len(text) > _LONGEST_DATE:
        return None
    try:
        if re.match(_ISO, text):
            moment = datetime.datetime.fromisoformat(text.upper())
            return WrittenDate(_in_any_order(1970, 1, 1), microseconds_since_1970(moment))
        if found := re.fullmatch(_DATE, text):
            return _date_of(found.groups(""))
    except ValueError:
        return None
    if found := re.fullmatch(_YEAR_AND_MONTH, text):
        year, month = found.groups()
    elif found := re.fullmatch(_MONTH_AND_YEAR, text):
        month, year = found.groups()
    else:
        return None
    day = _valid_day(year, month, "1")
    return day and WrittenDate(_in_any_order(*day))


def _in_any_order(year: int, month: int, day: int) -> dict[str, Day]:
    """Return the `days` of a date that is the same day in every order."""
    return dict.fromkeys(ORDERS, (year, month, day))


def _valid_day(year: str, month: str, day: str) -> Day | None:
    """Return the day that three fields of a date spell, or None if the calendar lacks it."""
    if len(year) not in (2, 4) or len(day) > 2 or (month.isdigit() and len(month) > 2):
        return None
    try:
        numbers = int(year), _MONTHS.get(month) or int(month), int(day)
        datetime.date(numbers[0] + 2000 * (len(year) == 2), numbers[1], numbers[2])
    except ValueError:
        return None
    return numbers


def _date_of(groups: Sequence[str]) -> WrittenDate | None:
    """Return the date that the groups of `_DATE` spell. A bad time raises a ValueError."""
    first, mark, second, next_mark, last = groups[:5]
    has_long_year_first = len(first) == 4 and first.isdigit()
    # For each order, the fields that would be the year, the month and the day.
    if has_long_year_first:
        fields = dict.fromkeys(ORDERS, (first, second, last))
    elif first.isalpha():
        fields = dict.fromkeys(ORDERS, (last, first, second))
    elif second.isalpha():
        fields = dict.fromkeys(ORDERS, (last, second, first))
    else:
        is_version = mark == "." and len(last) == 2 and len(first + second) < 4  # as 1.10.12 is
        if is_version or mark != next_mark or mark not in ("-", "/", ".", ". "):
            return None
        fields = {DAY_FIRST: (last, second, first), MONTH_FIRST: (last, first, second)}
    has_short_year = not has_long_year_first and len(last) != 4
    if has_short_year and first.isdigit():
        fields[YEAR_FIRST] = first, second, last
    valid = {written: _valid_day(*written) for written in set(fields.values())}
    days = {order: day for order, written in fields.items() if (day := valid[written])}
    if not days:
        return None
    microseconds, nanoseconds = _clock_time(groups[5:10]) if groups[5] else (0, 0)
    sign, hours, minutes = groups[10:]
    if microseconds >= _MICROSECONDS_A_DAY or int(hours or 0) > 23:
        raise ValueError
    zone_offset = (int(hours or 0) * 60 + int(minutes or 0)) * 60_000_000
    microseconds += zone_offset if sign == "-" else -zone_offset
    return WrittenDate(days, microseconds, nanoseconds, has_short_year, mark.startswith("."))


def _clock_time(groups: Sequence[str]) -> tuple[int, int]:
    """Return the microseconds and the further nanoseconds that the groups of `_CLOCK` spell."""
    hours, minutes, seconds = (int(group or 0) for group in groups[:3])
    fraction, am_or_pm = groups[3:]
    if max(minutes, seconds) > 59 or (am_or_pm and not 1 <= hours <= 12):
        raise ValueError
    if am_or_pm:
        hours = hours % 12 + 12 * (am_or_pm == "p")
    microseconds, nanoseconds = divmod(int(fraction.ljust(9, "0")), 1000)
    return ((hours * 60 + minutes) * 60 + seconds) * 10**6 + microseconds, nanoseconds


def parse_duration(text: str) -> float | None:
    """Return the seconds in a plain spelling such as "10:15" or "2 days, 3:00:00", or None."""
    found = re.fullmatch(_DURATION, text)
    if not found:
        return None
    days, *clock = found.groups("")
    try:
        microseconds, nanoseconds = _clock_time(clock)
    except ValueError:
        return None
    return as_seconds(int(days or 0) * _MICROSECONDS_A_DAY + microseconds, nanoseconds)
