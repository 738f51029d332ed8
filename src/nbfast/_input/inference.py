"""Infers from a column's census whether it holds numbers or dates, and in which notation."""

import re
from calendar import monthrange
from collections import Counter
from collections.abc import Sequence

from .._kernels.text.messages import digit_patterns
from .._support.typing import Scalar
from .cells import CellError, shown
from .census import Census
from .dates import (
    DAY_FIRST,
    MONTH_FIRST,
    ORDERS,
    YEAR_FIRST,
    WrittenDate,
    parse_date,
    parse_duration,
)
from .forms import BARE, CURRENCY, Split, folded, split_number
from .notation import COUNTED, Notation
from .times import DATE, DURATION

_NEARLY_ALL, _HALF = 0.9, 0.5
_MOST_FORMS, _LONGEST_AFFIX, _MOST_DIGITS, _LEAST_DIALLED = 3, 6, 15, 7


class AmbiguousDates(CellError):
    """The error for a column whose dates fit the day first and the month first equally well."""


def infer_notation(census: Census, is_asked_for: bool) -> Notation | None:
    """Return the notation of a column that has strings, or None unless it holds numbers or dates.

    If a kind of numbers `is_asked_for`, it is enough that half of the values are.
    """
    strings = [str(value) for value in census.values if isinstance(value, str | bool)]
    n_bare = len(census.values) - len(strings)
    if not (n_bare or re.search(r"\d", "".join(strings))):
        return None
    typed = (
        "111" if type(x) is int and 100 <= abs(x) < 1000 else "1"
        for x in census.values
        if not isinstance(x, str | bool)
    )
    patterns = Counter(digit_patterns(strings)) + Counter(typed)
    return (
        _number_notation(patterns, is_strict=True)
        or _time_notation(census.values, _HALF if is_asked_for else _NEARLY_ALL)
        or (_number_notation(patterns, is_strict=False) if is_asked_for else None)
    )


def _number_notation(patterns: Counter[str], is_strict: bool) -> Notation | None:
    """Return the notation of numbers, given how many values have each pattern of digits."""
    n_values = patterns.total()
    if is_strict and _has_too_many_forms(patterns):
        return None
    # Only the column's own form can show that it goes into the hundreds, so find that first.
    splits = {x: split_number(folded(x), ".") for x in patterns}
    notation = Notation(form=_commonest_form(splits, patterns), others=COUNTED).with_mark(patterns)
    if notation.decimal == ",":
        splits = {x: split_number(folded(x), ",") for x in patterns}
    form, forms = _commonest_form(splits, patterns), Counter[str]()
    for pattern, split in splits.items():
        forms[split.form] += patterns[pattern]
    n_numbers = sum(patterns[pattern] for pattern, split in splits.items() if split.digits)
    if not n_numbers:
        return None
    if is_strict:
        covered = sum(n for _, n in forms.most_common(_MOST_FORMS))
        is_commonest = forms[form] == max(forms.values()) and (forms[form] > 1 or len(forms) == 1)
        is_short = max(map(len, form.split(BARE))) <= _LONGEST_AFFIX
        if not (covered >= _NEARLY_ALL * n_values and is_commonest and is_short):
            return None
        if _are_codes({x: split for x, split in splits.items() if split.form == form}, patterns):
            return None
    elif n_numbers < _HALF * n_values:
        return None
    reads_bare = form == BARE or BARE not in forms
    return notation._replace(form=form, reads_bare=reads_bare)


def _commonest_form(splits: dict[str, Split], patterns: Counter[str]) -> str:
    """Return the commonest form that has one number. A tie goes to the shortest."""
    forms = Counter[str]()
    for pattern, split in splits.items():
        if split.digits:
            forms[split.form] += patterns[pattern]
    return max(forms, key=lambda form: (forms[form], -len(form), form), default=BARE)


def _has_too_many_forms(patterns: Counter[str]) -> bool:
    """Return whether no three forms can cover enough values, which is soon seen in text."""
    most = _MOST_FORMS + (1 - _NEARLY_ALL) * patterns.total()
    by_dot, by_comma = set(), set()
    for text in map(folded, patterns if len(patterns) > most else ()):
        by_dot.add(split_number(text, ".").form)
        by_comma.add(split_number(text, ",").form)
        if min(len(by_dot), len(by_comma)) > most + 1:
            return True
    return False


def _are_codes(splits: dict[str, Split], patterns: Counter[str]) -> bool:
    """Return whether the values of one form are codes, such as postcodes or telephone numbers."""
    widths, with_zero, too_long = set(), 0, 0
    are_whole = has_letters_first = True
    for pattern, split in splits.items():
        digits, n_values = split.digits, patterns[pattern]
        widths.add(len(digits))
        are_whole &= digits.isdigit()
        has_letters_first &= bool(re.match("[a-z]", split.form)) and not re.search(
            CURRENCY, folded(pattern)
        )
        with_zero += n_values * (len(digits) > 1 and digits.isdigit() and int(digits[0]) == 0)
        is_dialled = pattern.lstrip().startswith("+") and len(digits) >= _LEAST_DIALLED
        is_long = len(digits.replace(" ", "")) > _MOST_DIGITS
        too_long += n_values * (digits.replace(" ", "").isdigit() and (is_dialled or is_long))
    half = _HALF * sum(map(patterns.__getitem__, splits))
    if are_whole and (has_letters_first or (with_zero and len(widths) == 1)):
        return True
    return with_zero >= half or too_long >= half


def _time_notation(values: Sequence[Scalar], least_share: float) -> Notation | None:
    """Return the notation of dates or of durations, if this share of the values are either."""
    most_others, n_others = (1 - least_share) * len(values) * (1 + 1e-9), 0
    dates: dict[str, WrittenDate] = {}
    durations: dict[str, float] = {}
    for value in values:
        text = folded(value) if isinstance(value, str) else ""
        if date := parse_date(text):
            dates[str(value)] = date
        elif (seconds := parse_duration(text)) is not None:
            durations[str(value)] = seconds
        else:
            n_others += 1
            if n_others > most_others:
                return None
    if len(values) - len(durations) <= most_others:
        # Beside 1:02:03, a value such as 59:30 has minutes first, and so no clock reads them all.
        short = [seconds for text, seconds in durations.items() if text.count(":") == 1]
        is_mixed = len(short) < len(durations) and max(short, default=0) > 86_400
        return None if is_mixed else Notation(DURATION, others=COUNTED)
    n_read = {x: sum(x in date.days for date in dates.values()) for x in ORDERS}
    if len(values) - max(n_read.values()) > most_others:
        return None
    return _date_notation(dates, [x for x in ORDERS if n_read[x] == max(n_read.values())])


def _date_notation(dates: dict[str, WrittenDate], orders: list[str]) -> Notation:
    """Return the notation of some dates, given the orders that read the most of them."""
    if DAY_FIRST in orders and MONTH_FIRST in orders:
        differ = [x for x, date in dates.items() if date.day(DAY_FIRST) != date.day(MONTH_FIRST)]
        if ambiguous := [value for value in differ if not dates[value].has_dots]:
            raise AmbiguousDates(
                f"holds dates such as {shown(ambiguous[0])}, which could have the day or the month "
                "first; convert it before you fit, with pandas.to_datetime and its format",
                ambiguous[0],
            )
        orders = [DAY_FIRST if differ else ""] + [YEAR_FIRST] * (
            YEAR_FIRST in orders and not differ
        )
    if not any(date.has_short_year for date in dates.values()):
        return Notation(DATE, order=orders[0], others=COUNTED)
    if YEAR_FIRST in orders[1:] and _are_periodic(list(dates.values()), orders[0]):
        orders = orders[:1]
    centuries = {order: _shortest_span(list(dates.values()), order) for order in orders}
    order = min(orders, key=lambda order: centuries[order][0])
    return Notation(DATE, order=order, years=centuries[order][1], others=COUNTED)


def _are_periodic(dates: Sequence[WrittenDate], order: str) -> bool:
    """Return whether some dates, with their year last, fall on the 1st, the 15th or a month's end.

    Such a series would be shorter with the day taken for its year, which is not what it means. But
    if the last field runs through a whole month, it does hold days.
    """
    days = [day for date in dates if date.has_short_year and (day := date.day(order))]
    years = [year for year, _, _ in days]
    are_ends = all(day == monthrange(2000 + year, month)[1] for year, month, day in days)
    is_regular = are_ends or {day for _, _, day in days} in ({1}, {15})
    return is_regular and max(years, default=0) - min(years, default=0) < 27


def _shortest_span(dates: Sequence[WrittenDate], order: str) -> tuple[int, tuple[int, ...]]:
    """Choose the centuries that put some dates closest together, and then nearest to 2000.

    Return about how many days the dates then span, and the first and last of the years that have
    two digits.
    """
    short: dict[int, list[int]] = {}  # the days of each year, counted in months of 31
    long = []
    for date in dates:
        if (day := date.day(order)) and date.has_short_year:
            short.setdefault(day[0], []).append(31 * day[1] + day[2])
        elif day:
            long.append(372 * day[0] + 31 * day[1] + day[2])
    long_ends = [min(long), max(long)] if long else []
    ends = {year: (min(days), max(days)) for year, days in short.items()}
    choices = []
    for first_year in [century + year for year in short for century in (1800, 1900, 2000)]:
        years = {year: first_year + (year - first_year) % 100 for year in short}
        days = [372 * years[year] + day for year in short for day in ends[year]] + long_ends
        last_year = max(years.values())
        choices.append(
            (max(days) - min(days), abs(first_year + last_year - 4000), (first_year, last_year))
        )
    span, _, years_chosen = min(
        choices, default=(max(long, default=0) - min(long, default=0), 0, ())
    )
    return span, years_chosen
