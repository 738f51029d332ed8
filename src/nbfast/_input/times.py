"""Dates and durations, from objects, arrays and strings, as seconds. Dates count from 1970, UTC."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._support.display import interval_names, intervals_between
from .._support.typing import Array, Floats

NUMBER, DATE, DURATION = "number", "date", "duration"
"""What a column of numbers measures. A time of day is the duration since midnight."""
DAY_FIRST, MONTH_FIRST = "day first", "month first"

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_NO_VALUES = np.empty(0)
_MICROSECOND = datetime.timedelta(microseconds=1)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
} | {"sept": 9}
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?"
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"{_PART}([-/., ]{{1,2}}){_PART}([-/., ]{{1,2}})(\d{{1,4}})"
    rf"(?:(?:t|,? | at ){_CLOCK} ?([ap]m)? ?(?:z|utc|gmt|([-+])(\d\d):?([0-5]\d)?)?)?"
)
_ISO = re.compile(r"\d{4}-w\d\d-\d|\d{8}t\d|\d{4}-\d\d-\d\d([t ]\d\d(:\d\d(:\d\d)?)?z?)?$")
_DURATION = re.compile(rf"(?:(-?\d{{1,9}}) days?,? \+?)?{_CLOCK}")


def seconds_of_array(values: Array) -> tuple[Floats, str]:
    """And what they measure, for datetime64 or timedelta64. NaT is NaN."""
    microseconds = values.astype(f"{values.dtype.kind}8[us]").view(np.int64)
    seconds = np.where(np.isnat(values), np.nan, microseconds / 1e6)
    return seconds, DATE if values.dtype.kind == "M" else DURATION


def seconds_of(value: Any) -> tuple[float, str] | None:
    """The same for one object, or None if it is no date, time or duration."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        seconds, measure = seconds_of_array(np.array([value]))
        return float(seconds[0]), measure
    if type(value).__name__ == "Period":  # of pandas
        value = value.start_time
    if isinstance(value, datetime.datetime):
        return _since_1970(value), DATE
    if isinstance(value, datetime.date):
        return (value.toordinal() - _EPOCH.toordinal()) * 86400.0, DATE
    if isinstance(value, datetime.time):
        return seconds_of(
            datetime.datetime.combine(_EPOCH, value)
            - _EPOCH.replace(tzinfo=value.tzinfo and datetime.UTC)
        )
    return (
        (value // _MICROSECOND / 1e6, DURATION) if isinstance(value, datetime.timedelta) else None
    )


def _since_1970(moment: datetime.datetime) -> float:
    epoch = _EPOCH.replace(tzinfo=None) if moment.utcoffset() is None else _EPOCH
    return datetime.datetime.__sub__(moment, epoch) // _MICROSECOND / 1e6  # pandas' would overflow


def time_text(seconds: float, measure: str) -> str:
    """As a person writes it, and as `parse_date` or `parse_duration` reads it back."""
    microseconds = round(max(-9e12, min(seconds, 9e12)) * 1e6)
    if measure == DURATION:
        return str(microseconds * _MICROSECOND)
    text = str(np.datetime64(microseconds, "us")).replace("T", " ")
    return text.removesuffix(".000000").removesuffix(" 00:00:00")


def bin_names(cuts: Floats, measure: str, values: Floats = _NO_VALUES) -> list[str]:
    """`interval_names`, with dates and durations as such. A cut is a whole day where it can be."""
    if measure == NUMBER:
        return interval_names(cuts, values)
    days = cuts // 86400 * 86400
    if len(values):
        cuts = np.where(
            values.searchsorted(days, "right") == values.searchsorted(cuts, "right"), days, cuts
        )
    return intervals_between([time_text(cut, measure) for cut in cuts.tolist()])


def parse_duration(text: str) -> float | None:
    """From a plain spelling such as "10:15" or "2 days, 3:00:00"; None if it is none."""
    found = _DURATION.fullmatch(text)
    if not found:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups()[:4])
    whole = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return (whole * 10**6 + _microseconds(found[5])) / 1e6 if max(minutes, seconds) < 60 else None


def parse_date(text: str, order: str) -> float | None:
    """From a plain spelling; None if it is no date.

    `order` says how to read one such as 01/02/2031. Without one, that is no date.
    """
    is_iso = _ISO.match(text)
    if not (order or is_iso):
        readings = {parse_date(text, x) for x in (DAY_FIRST, MONTH_FIRST)} - {None}
        return readings.pop() if len(readings) == 1 else None
    try:
        if is_iso:
            moment = datetime.datetime.fromisoformat(text.upper())
        elif found := _DATE.fullmatch(" ".join(text.split())):
            parts = found.groups()
            moment = datetime.datetime.combine(_day(parts[:5], order), _time(parts[5:]))
        else:
            return None
    except (ValueError, KeyError):
        return None
    return _since_1970(moment)


def _day(parts: Sequence[str], order: str) -> datetime.date:
    """From the first groups of `_DATE`. Raises ValueError or KeyError if they spell no day."""
    first, mark, second, next_mark, last = parts
    is_named = first.isalpha() or second.isalpha()
    if not is_named and (mark != next_mark or mark not in ("-", "/", ".", ". ")):
        raise ValueError
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, last
    elif first.isalpha() or (order == MONTH_FIRST and not is_named):
        month, day, year = first, second, last
    else:
        day, month, year = first, second, last
    is_version = mark == "." and len(year) == 2 and not is_named and len(day + month) < 4
    if (
        len(year) not in (2, 4)
        or len(day) > 2
        or (month.isdigit() and len(month) > 2)
        or is_version
    ):
        raise ValueError
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    return datetime.date(
        century + int(year), int(month) if month.isdigit() else _MONTHS[month], int(day)
    )


def _time(parts: Sequence[str | None]) -> datetime.time:
    """From the last groups of `_DATE`."""
    hour, minute, second = (int(part or 0) for part in parts[:3])
    fraction, half, sign, zone_hours, zone_minutes = parts[3:]
    if half:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (half == "pm")
    ahead = datetime.timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
    zone = datetime.timezone(-ahead if sign == "-" else ahead)
    return datetime.time(hour, minute, second, _microseconds(fraction), zone)


def _microseconds(fraction: str | None) -> int:
    return int((fraction or "")[:6].ljust(6, "0"))
