"""How a column of numbers or dates is read from strings, and how that is inferred."""

import functools
import math
import re
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._kernels.encode.factorize import parse_bare_numbers
from .._support.threads import slices
from .._support.typing import Floats, Scalar
from .cells import CellError, shown
from .columns import Coded, Column, Numbers, as_numbers, is_present, rows_by_level
from .spelling import MARKERS, commonest, plain_spelling
from .times import DATE, DAY_FIRST, MONTH_FIRST, NUMBER, parse_date, parse_duration, seconds_of

_CURRENCY = "[$¢£¤¥֏؋৳฿៛₠-₿]?"
_LEADING_ZERO = r"\n[^\S\n]*+0\d++[^\S\n]*+\n"
_MAY_BEGIN_ONE = r"(?i)\n(\W*+\d|\W*+(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec))"
_BOOLEANS = {"true": 1.0, "false": 0.0}
_BLOCK, _TRIED_FOR_A_UNIT = 8192, 2000
STRAY = math.inf
"""Stands for a value that is neither what its column holds, nor a marker."""


@functools.cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    """For a decimal mark. Its groups: two places for a sign, digits, decimals, exponent, unit."""
    thousands, lakhs = (",", r"[1-9]\d?(?:,\d\d)+,\d{3}|") if decimal == "." else (".", "")
    return re.compile(
        rf"([-+\u2212]?) ?{_CURRENCY} ?([-+\u2212]?)"
        rf"([1-9]\d{{0,2}}(?:[{thousands}'\u2019 ]\d{{3}})+|{lakhs}\d*+)(?:[{decimal}](\d*+))?"
        rf"(e[-+]?\d++)? ?{_CURRENCY} ?([^\d\s.,+-]\D*+[23]?)?"
    )


def _match_number(text: str, decimal: str) -> re.Match[str] | None:
    """Parentheses stand for a minus sign, as in accounts."""
    is_enclosed = text.startswith("(") and text.endswith(")")
    return _number_pattern(decimal).fullmatch(f"-{text[1:-1]}" if is_enclosed else text)


class Notation(NamedTuple):
    """How one column writes its numbers or dates.

    If training met other strings there, it `skips_strays`: they are missing values.
    """

    measure: str = NUMBER
    decimal: str = "."
    unit: str = ""
    order: str = ""  # DAY_FIRST or MONTH_FIRST, if training showed which
    skips_strays: bool = False

    def parse(self, value: Scalar, markers: Container[str] = MARKERS) -> float:
        """One value as a number: NaN for a marker, and STRAY for what it cannot read."""
        if not isinstance(value, str):
            return float(value) if self.measure == NUMBER and abs(value) < 1e308 else STRAY
        text = plain_spelling(value)
        if text in markers:
            return math.nan
        if self.measure == NUMBER:
            number = self._number(text)
        else:
            number = parse_date(text, self.order) if self.measure == DATE else parse_duration(text)
        return STRAY if number is None or math.isinf(number) else number

    def _number(self, text: str) -> float | None:
        found = _match_number(text, self.decimal)
        if not found:
            return None
        sign, late_sign, whole, decimals, exponent, unit = found.groups("")
        if (sign and late_sign) or not (whole or decimals) or unit not in ("", self.unit):
            return None
        digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
        number = float(f"{digits}.{decimals}{exponent}")
        return number if sign + late_sign in ("", "+") else -number

    def parse_all(self, levels: list[Any], markers: Container[str]) -> Floats:
        """`parse` of each, with NaN for None. A marker that is a number may be left as that."""
        is_plain = self.measure == NUMBER and self.decimal == "."
        numbers = parse_bare_numbers(levels) if is_plain else np.full(len(levels), np.nan)
        others = np.isnan(numbers).nonzero()[0]
        chosen = map(levels.__getitem__, others.tolist())
        numbers[others] = [math.nan if x is None else self.parse(x, markers) for x in chosen]
        return numbers

    def read_value(self, value: Any, markers: Container[str]) -> float:
        """One value, which may be a date or a duration, as `read` would have it; or STRAY."""
        if type(value) not in (str, int, float, bool):
            seconds, measure = seconds_of(value) or (STRAY, "")
            return seconds if measure == self.measure else STRAY
        number = self.parse(value, markers)
        if number != STRAY or not isinstance(value, str):
            return number
        if self.measure == NUMBER and (spelling := plain_spelling(value)) in _BOOLEANS:
            return _BOOLEANS[spelling]
        return math.nan if self.skips_strays else STRAY

    def read(self, column: Column, markers: Container[str]) -> Numbers:
        """The column as numbers. A value that it cannot read is a CellError."""
        if isinstance(column, Numbers):
            if column.measure != self.measure and is_present(column).any():
                raise CellError(f"holds {column.measure}s, but was fitted on {self.measure}s")
            return column
        if self.measure == NUMBER and str not in map(type, column.levels):
            return as_numbers(column)
        numbers = self.parse_all(column.levels, markers)
        for i in np.flatnonzero(numbers == STRAY).tolist():
            numbers[i] = self.read_value(column.levels[i], markers)
        values = np.append(numbers, np.nan)[column.codes]
        if STRAY in numbers and STRAY in values:
            value = column.levels[column.codes[(values == STRAY).argmax()]]
            raise CellError(
                f"holds {shown(value)}, which is not a {self.measure} as the column writes them; "
                "correct it, or send None if it is missing. If the column holds codes, fit it as "
                "categorical, with kinds",
                value,
            )
        return Numbers(values, None, self.measure)

    def merged(self, other: "Notation") -> "Notation | None":
        """One that reads what both do, or None if they contradict each other."""
        unsettled, fields = Notation(self.measure), []
        for own, theirs, default in zip(self, other, unsettled, strict=True):
            if own != theirs and default not in (own, theirs):
                return None
            fields.append(theirs if own == default else own)
        return Notation._make(fields) if self.measure == other.measure else None


PLAIN_NUMBERS = Notation()


class _Fit(NamedTuple):
    """The levels of a column as one notation reads them, and the rows that it can and cannot."""

    notation: Notation
    numbers: Floats
    n_read: float
    n_strays: float


def infer_notation(
    column: Coded, copies: Floats | None, markers: Container[str], is_asked_for: bool
) -> tuple[Notation, Numbers] | None:
    """The notation that reads most of the rows, if that is enough; and what it makes of them.

    Markers do not count. Enough is 90% of the rows, with no leading zeros; or half, if a kind of
    numbers `is_asked_for`. `copies` says how many rows each stands for.
    """
    levels, least_share = column.levels, 0.5 if is_asked_for else 0.9
    others = [levels[i] for i in np.isnan(parse_bare_numbers(levels)).nonzero()[0].tolist()]
    text = "\n".join(["", *(x for x in others if isinstance(x, str)), ""])
    has_numbers = len(others) < len(levels) or not {int, float}.isdisjoint(map(type, others))
    if not (has_numbers or re.search(_MAY_BEGIN_ONE, text)):
        return None
    if not is_asked_for and re.search(_LEADING_ZERO, text):
        return None
    weights = rows_by_level(column, copies)

    def fits(notations: Iterable[Notation]) -> list[_Fit]:
        """The best first. A tie goes to the earlier."""
        found = (_fit(notation, levels, weights, markers, least_share) for notation in notations)
        return sorted(filter(None, found), key=lambda fit: -fit.n_read)

    decimals = ".," if "," in text else "."
    found = fits(Notation(NUMBER, x, _commonest_unit(levels, weights, x)) for x in decimals)
    if not found:
        found = fits(Notation(DATE, order=x) for x in (DAY_FIRST, MONTH_FIRST))
        if len(found) == 2 and found[0].n_read == found[1].n_read:
            _check_unambiguous(levels, *found)
            found = [found[0]._replace(notation=Notation(DATE))]
    if not found:
        return None
    notation, numbers = (
        found[0].notation._replace(skips_strays=found[0].n_strays > 0),
        found[0].numbers,
    )
    for i in np.flatnonzero(numbers == STRAY).tolist():
        numbers[i] = notation.read_value(levels[i], markers)
    numbers[numbers == STRAY] = np.nan
    return notation, Numbers(np.append(numbers, np.nan)[column.codes], None, notation.measure)


def _fit(
    notation: Notation,
    levels: list[Any],
    weights: Floats,
    markers: Container[str],
    least: float,
) -> _Fit | None:
    """None as soon as too many rows are strays."""
    numbers, n_strays, most_strays = np.empty(len(levels)), 0.0, (1 - least) * weights.sum()
    for part in slices(len(levels), _BLOCK):
        numbers[part] = notation.parse_all(levels[part], markers)
        n_strays += float(weights[part][numbers[part] == STRAY].sum())
        if n_strays > most_strays * (1 + 1e-9):
            return None
    n_read = float(weights[np.isfinite(numbers)].sum())
    is_enough = n_read > 0 and n_read >= least * (n_read + n_strays) * (1 - 1e-9)
    return _Fit(notation, numbers, n_read, n_strays) if is_enough else None


def _commonest_unit(levels: list[Any], weights: Floats, decimal: str) -> str:
    """That of most rows, which may be none, among levels from all over the column."""
    step, units = 1 + len(levels) // _TRIED_FOR_A_UNIT, dict[str, float]()
    for level, weight in zip(levels[::step], weights[::step].tolist(), strict=True):
        found = isinstance(level, str) and _match_number(plain_spelling(level), decimal)
        if found and (found[3] or found[4]):
            units[found[6] or ""] = units.get(found[6] or "", 0) + weight
    return commonest(units) if units else ""


def _check_unambiguous(levels: list[Any], first: _Fit, second: _Fit) -> None:
    differ = (first.numbers != second.numbers) & ~np.isnan(first.numbers)
    if differ.any():
        value = levels[differ.argmax()]
        raise CellError(
            f"holds dates such as {shown(value)}, which could have the day or the month first; "
            "convert it before you fit, with pandas.to_datetime and its format",
            value,
        )
