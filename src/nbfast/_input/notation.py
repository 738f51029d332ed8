"""How one column writes its numbers or dates, and the reading of values by that."""

import math
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .._kernels.encode.factorize import parse_bare_numbers
from .._kernels.text.messages import digit_patterns
from .._support.typing import Scalar
from ..core._types import Floats
from .cells import CellError, shown
from .columns import Coded, Column, Numbers, as_numbers, is_present
from .dates import DAY_FIRST, MONTH_FIRST, ORDERS, parse_date, parse_duration
from .dense import Columns
from .forms import BARE, decimal_mark, folded, is_in_the_hundreds, split_number
from .spelling import MARKERS
from .times import DATE, DURATION, NUMBER, seconds_of

PLAIN_NUMBER = r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?"
"""The pattern of a number that SQL, C and ONNX read as the model does."""
ASCII_SPACE = " \t\n\r"
"""The white space that they ignore around it."""

REFUSED, COUNTED, MISSING = "refused", "counted", "missing"
"""What becomes of a string that is none of a column's numbers or dates."""

STRAY = math.inf
"""Stands for a value that a column of numbers or dates cannot take."""

_MOST_SPELLINGS = 64
_BOOLEANS = {"true": 1.0, "false": 0.0}


class Parsed(NamedTuple):
    """A column's numbers, and the forms of its other values, whose `numbers` are NaN.

    `forms` has the codes of the column's cells, and None as the level of a number.
    """

    numbers: Numbers
    forms: Coded | None = None

    def coded(self, code_of: Callable[[str], float]) -> Numbers:
        """Return the numbers, with a code in place of each value that has a form."""
        if self.forms is None:
            return self.numbers
        codes = [math.nan if form is None else code_of(form) for form in self.forms.levels]
        by_row = np.array([*codes, math.nan])[self.forms.codes]
        numbers = Columns([self.numbers], len(by_row)).column(0)
        return Numbers(np.where(np.isnan(by_row), numbers, by_row), None, self.numbers.measure)


class Notation(NamedTuple):
    """The way in which one column writes its numbers or dates."""

    measure: str = NUMBER
    form: str = BARE  # of the values that are numbers
    reads_bare: bool = True  # so is a bare number, which is otherwise counted by its form
    decimal: str = ""  # the mark, once training has shown it
    is_guessed: bool = False  # the mark is a dot, but each dot so far could have marked thousands
    has_hundreds: bool = False  # training had a number of three digits and no mark
    order: str = ""  # of a date's fields, if training showed it
    years: tuple[int, ...] = ()  # the first and last that training wrote with two digits
    others: str = REFUSED  # COUNTED if training had strings; MISSING only in a model of format 3
    # Whether an export can read training's strings: each was a plain number, a marker, or one of a
    # few `spellings` that have a form.
    is_plain: bool = True
    spellings: tuple[str, ...] = ()

    @property
    def takes_numbers_as_they_are(self) -> bool:
        return self.measure == NUMBER and self.reads_bare

    def is_valid(self) -> bool:
        """Return whether the fields, which a model file may have set to anything, make sense."""
        has_types = list(map(type, self)) == list(map(type, PLAIN_NUMBERS))
        has_years = (
            not self.years or [type(x) is int and 0 < x < 9900 for x in self.years] == [True] * 2
        )
        return (
            has_types
            and has_years
            and all(type(spelling) is str for spelling in self.spellings)
            and self.measure in (NUMBER, DATE, DURATION)
            and self.decimal in ("", ".", ",")
            and self.order in ("", *ORDERS)
            and self.others in (REFUSED, COUNTED, MISSING)
        )

    def parse(self, value: Any, markers: Container[str] = MARKERS) -> float | str:
        """Return a value's number, or NaN if it is a marker, or else its form.

        The form of a date or a duration that the column does not measure is what it measures.
        """
        if type(value) is str:
            text = folded(value)
            return math.nan if text in markers else self._parse_text(text)
        if type(value) in (int, float, bool):
            return float(value) if self.takes_numbers_as_they_are and abs(value) < 1e308 else BARE
        seconds, measure = seconds_of(value) or (math.nan, type(value).__name__)
        return seconds if measure == self.measure else f"{measure} {BARE}"

    def _parse_text(self, text: str) -> float | str:
        if self.measure != NUMBER:
            seconds = self._seconds(text)
            return split_number(text, ".").form if seconds is None else seconds
        decimal = self.decimal
        if not decimal and self.others == COUNTED:  # so the value itself must show the mark
            decimal = decimal_mark({text: 1}, has_hundreds=False)
            if self.has_hundreds and decimal != decimal_mark({text: 1}, has_hundreds=True):
                return f"{BARE}.{BARE}"  # beside 950, a value like 1.250 could be either
        form, number, _ = split_number(text, decimal or ".")
        if form == self.form or (form == BARE and self.reads_bare):
            return number
        return _BOOLEANS.get(form, form) if self.reads_bare else form

    def _seconds(self, text: str) -> float | None:
        if self.measure != DATE:
            return parse_duration(text)
        date = parse_date(text)
        return date and date.seconds(self.order, self.years)

    def _bare_numbers(self, levels: list[Any]) -> Floats:
        """Return those of the levels that a kernel can read, and NaN for the others."""
        if not self.takes_numbers_as_they_are:
            return np.full(len(levels), np.nan)
        numbers = parse_bare_numbers(levels)
        if self.decimal == "," or (not self.decimal and self.has_hundreds):
            numbers[[type(level) is str and "." in level for level in levels]] = np.nan
        return numbers

    def read(self, column: Column, markers: Container[str]) -> Parsed:
        """Return a column's numbers and forms, as `parse` would give them."""
        if isinstance(column, Numbers):
            return self._read_numbers(column)
        if self.takes_numbers_as_they_are and str not in map(type, column.levels):
            return Parsed(as_numbers(column))
        numbers = self._bare_numbers(column.levels)
        places = np.isnan(numbers).nonzero()[0]
        levels = map(column.levels.__getitem__, places.tolist())
        found = [math.nan if level is None else self.parse(level, markers) for level in levels]
        forms: list[str | None] = []
        if str in map(type, found):
            forms = [None] * len(numbers)
            for i, (place, parsed) in enumerate(zip(places.tolist(), found, strict=True)):
                if isinstance(parsed, str):
                    forms[place], found[i] = parsed, math.nan
        numbers[places] = found
        values = Numbers(np.append(numbers, np.nan)[column.codes], None, self.measure)
        return Parsed(values, Coded(column.codes, forms) if forms else None)

    def _read_numbers(self, column: Numbers) -> Parsed:
        if column.measure == self.measure and self.reads_bare:
            return Parsed(column)
        has_value = is_present(column)
        if column.measure != self.measure and has_value.any():
            raise CellError(f"holds {column.measure}s, but was fitted on {self.measure}s")
        forms = Coded(has_value.astype(np.int32) - 1, [BARE]) if has_value.any() else None
        return Parsed(Numbers(np.full(len(has_value), np.nan), None, self.measure), forms)

    def refusal(self, value: Any) -> CellError:
        """Return the error for a value whose form the column does not take."""
        return CellError(
            f"holds {shown(value)}, which is not a {self.measure} as the column writes them; "
            "correct it, or send None if it is missing. If the column holds codes, fit it as "
            "categorical, with kinds",
            value,
        )

    def is_near(self, form: str) -> bool:
        """Return whether a form is that of one of the column's values, with other marks or none."""
        marks = "[.,]" if self.measure == NUMBER else "[-/.,:]"
        return re.sub(f"{marks}{BARE}", "", form) in (self.form, BARE)

    def cannot_order(self, value: Scalar) -> bool:
        """Return whether a value is a date whose order this notation does not know."""
        if self.measure != DATE or self.order or not isinstance(value, str):
            return False
        date = parse_date(folded(value))
        return date is not None and date.days.keys() >= {DAY_FIRST, MONTH_FIRST}

    def after(self, strings: Sequence[str], markers: Container[str]) -> "Notation":
        """Return this notation with what some more of training's strings show."""
        if self.measure != NUMBER:
            return self
        patterns = Counter(digit_patterns(strings))
        notation = self.with_mark(patterns) if self.others == COUNTED else self
        if not self.is_plain or all(_is_plain(pattern, markers) for pattern in patterns):
            return notation._with_spellings(())
        odd = list(islice((x for x in strings if not _is_plain(x, markers)), _MOST_SPELLINGS + 1))
        parsed = [notation.parse(x, markers) for x in odd]
        has_no_number = self.others == COUNTED and all(type(x) is str or x != x for x in parsed)
        return notation._replace(is_plain=has_no_number)._with_spellings(odd)

    def with_mark(self, patterns: Mapping[str, int]) -> "Notation":
        """Return this notation with what more values show of the mark, given their patterns."""
        texts = Counter[str]()
        for pattern, n_values in patterns.items():
            texts[folded(pattern)] += n_values
        has_hundreds = self.has_hundreds or any(
            is_in_the_hundreds(text, self.form) for text in texts
        )
        decimal = self.decimal or decimal_mark(texts, has_hundreds)
        may_be_guessed = decimal == "." and (self.is_guessed or not self.decimal)
        is_guessed = may_be_guessed and decimal_mark(texts, has_hundreds=True) != "."
        return self._replace(decimal=decimal, is_guessed=is_guessed, has_hundreds=has_hundreds)

    def _with_spellings(self, more: Iterable[str]) -> "Notation":
        spellings = tuple(sorted({*self.spellings, *more}))
        is_plain = self.is_plain and self.decimal != "," and len(spellings) <= _MOST_SPELLINGS
        return self._replace(is_plain=is_plain, spellings=spellings if is_plain else ())

    def reads_like(self, other: "Notation") -> bool:
        """Return whether what was counted under either notation means the same under the other."""
        if (self.measure, self.form, self.reads_bare) != (
            other.measure,
            other.form,
            other.reads_bare,
        ):
            return False
        if self.years and other.years:
            years = self.years + other.years
            if max(years) - min(years) >= 100 or abs(sum(self.years) - sum(other.years)) >= 100:
                return False
        for first, second in ((self, other), (other, self)):
            if first.is_guessed and second.has_hundreds and not second.decimal:
                return False  # together they would show that the dot marks thousands
        decimals, orders = {self.decimal, other.decimal}, {self.order, other.order}
        return len(decimals - {""}) < 2 and len(orders - {""}) < 2

    def merged(self, other: "Notation") -> "Notation":
        """Return a notation that has all that this one and one that `reads_like` it have learnt."""
        years = self.years + other.years
        return self._replace(
            decimal=self.decimal or other.decimal,
            is_guessed={x.is_guessed for x in (self, other) if x.decimal} == {True},
            has_hundreds=self.has_hundreds or other.has_hundreds,
            order=self.order or other.order,
            years=(min(years), max(years)) if years else (),
            others=min(self.others, other.others, key=(COUNTED, MISSING, REFUSED).index),
            is_plain=self.is_plain and other.is_plain,
        )._with_spellings(other.spellings)


PLAIN_NUMBERS = Notation()
"""The notation of a column that has only had numbers."""


def _is_plain(pattern: str, markers: Container[str]) -> bool:
    """Return whether the strings of a pattern of digits are plain numbers or markers."""
    text = pattern.strip(ASCII_SPACE)
    if re.fullmatch(PLAIN_NUMBER, text):
        return not re.search(r"[eE]\+?[0-9]{3}", text)  # which may be beyond any double
    return text.isascii() and text.lower() in markers
