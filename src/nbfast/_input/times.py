"""Dates and durations, from objects and arrays, as seconds. Dates count from 1970, in UTC."""

import datetime
from typing import Any

import numpy as np

from .._support.display import interval_names, intervals_between
from ..core._types import Array, Floats

NUMBER, DATE, DURATION = "number", "date", "duration"
"""What a column of numbers measures. A time of day is the duration since midnight."""

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_NO_VALUES = np.empty(0)
_MICROSECOND = datetime.timedelta(microseconds=1)


def as_seconds(microseconds: Any, nanoseconds: Any = 0) -> Any:
    """Return a time in seconds. Every source goes through here, so that all round alike."""
    return microseconds / 1e6 + nanoseconds / 1e9


def seconds_of_array(values: Array) -> tuple[Floats, str]:
    """Return datetime64 or timedelta64 as seconds, with NaN for NaT; and what they measure."""
    rounded = values.astype(f"{values.dtype.kind}8[us]")
    nanoseconds: Any = 0
    if np.datetime_data(values.dtype)[0] == "ns":
        nanoseconds = values.astype(np.int64) % 1000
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
        return (value.toordinal() - EPOCH.toordinal()) * 86400.0, DATE
    if isinstance(value, datetime.time):
        midnight = EPOCH.replace(tzinfo=value.tzinfo and datetime.UTC)
        return seconds_of(datetime.datetime.combine(EPOCH, value) - midnight)
    if isinstance(value, datetime.timedelta):
        return as_seconds(value // _MICROSECOND, getattr(value, "nanoseconds", 0)), DURATION
    return None


def microseconds_since_1970(moment: datetime.datetime) -> int:
    epoch = EPOCH.replace(tzinfo=None) if moment.utcoffset() is None else EPOCH
    return datetime.datetime.__sub__(moment, epoch) // _MICROSECOND  # pandas' would overflow


def time_text(seconds: float, measure: str) -> str:
    """Return a time as a person writes it, and as the parsers of dates.py read it back."""
    seconds = max(-9e12, min(seconds, 9e12))
    microseconds = round(seconds * 1e6)
    if measure == DATE:
        text = str(np.datetime64(microseconds, "us")).replace("T", " ")
        return text.removesuffix(".000000").removesuffix(" 00:00:00")
    if as_seconds(microseconds) == seconds or abs(seconds) > 1e6:
        return str(microseconds * _MICROSECOND)
    whole, nanoseconds = divmod(round(seconds * 1e9), 10**9)
    return f"{datetime.timedelta(seconds=whole)}.{nanoseconds:09d}"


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
