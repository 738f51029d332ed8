"""How a column writes its numbers or dates, and the forms of the strings that are neither.

A string's form is its plain spelling, with `#` in place of each number. Spaces, currency signs and
the number's sign are no part of it, so `R$8,000` has the form `r#`, and `<0.5` has `<#`. A string
without digits is its own form.

- A plain spelling is a string without its letter case, padding and Unicode form. See `spelling`.
- A bare number has nothing around it that shows in its form, which is therefore just `#`.
- A plain number is narrower: it matches `PLAIN_NUMBER`, so an exported model can read it too.
- A marker is a string that stands for a missing value, such as `n/a`.
- The mark is the decimal mark: a dot or a comma.
- A pattern of digits is a string with its digits replaced by 1, as `$1,111` stands for `$4,750`.
  Strings of one pattern have one form, so it is enough to examine the pattern.
"""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .._kernels.encode.factorize import parse_usual_strings
from .._kernels.text.messages import digit_patterns, fold, trim
from .._support.typing import Scalar
from .cells import CellError, shown
from .columns import Coded, Column, Numbers, as_numbers, is_present
from .matrices import Columns
from .spelling import MARKERS
from .times import (
    DATE,
    DAY_FIRST,
    DURATION,
    MONTH_FIRST,
    NUMBER,
    ORDERS,
    parse_date,
    parse_duration,
    seconds_of,
)

BARE = "#"
"""The form of a number that stands alone."""
CURRENCY = "[$¢£¤¥֏؋৳฿៛₠-₿]"

PLAIN_NUMBER = r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?"
"""The pattern of a number that SQL, C and ONNX read as the model does."""
ASCII_SPACE = " \t\n\r"
"""The white space that they ignore around it."""

REFUSED, COUNTED, MISSING = "refused", "counted", "missing"
"""What becomes of a string that is none of a column's numbers or dates.

It is an error, or is counted by its form as a category would be, or is taken as a missing value.
"""

NO_STRINGS, WHOLE_NUMBERS, DECIMAL_NUMBERS, ISO_DATES, DAY_FIRST_DATES, MONTH_FIRST_DATES = range(6)
"""The strings that `_kernels/encode/usual_strings.pxd` can parse for a column."""
UNREADABLE = math.inf
"""Stands for a value that a column of numbers or dates cannot take."""

_DASH = "[-\u2010-\u2015\u2212]"
# Powers, fractions and circled numbers, which folding would turn into digits.
_NUMBER_SIGNS = "([²³¹¼-¾\u2070-\u2089\u2150-\u215f\u2460-\u249b]+)"
# `_form_and_sign` is cached only for a number that has at most so many characters around it.
_LONGEST_CACHED = 24
_MOST_SPELLINGS = 64  # the limit on `Notation.spellings`
_BOOLEANS = {"true": 1.0, "false": 0.0}


class Split(NamedTuple):
    """A string's form and, if it has just one number, that number and the way it is written."""

    form: str
    number: float = math.nan
    digits: str = ""


def folded(value: str) -> str:
    """Return a string's plain spelling, except that signs like `³` are not turned into digits.

    Otherwise `10³` would be read as 103.
    """
    if value.isascii():
        return trim(value.lower())
    parts = re.split(_NUMBER_SIGNS, value)
    parts[::2] = map(fold, parts[::2])
    return trim("".join(parts))


@functools.cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    """Return the pattern of one number without its sign, for a decimal mark."""
    # Thousands may be set off by the other mark, an apostrophe or a space.
    separators = ("," if decimal == "." else r"\.", "'", " ")
    groups = [rf"\d{{1,3}}(?:{separator}\d{{3}})+" for separator in separators]
    if decimal == ".":
        groups.append(r"\d\d?(?:,\d\d){1,9},\d{3}")  # Indian grouping, as in 12,34,567
    whole = rf"(?!0)(?:{'|'.join(groups)})(?!\d)|\d++"
    decimals = rf"[{decimal}](?:\d++|{_DASH}++(?!\d))?"  # a price such as "12.-" has no cents
    only_decimals = rf"(?<![\w.,])[{decimal}]\d++"  # but "Rs.500" is 500
    return re.compile(
        rf"(?=[\d{decimal}])((?:(?:{whole})(?:{decimals})?|{only_decimals})(?:e[-+]?\d++)?)"
    )


def split_number(text: str, decimal: str) -> Split:
    """Split a `folded` string into its form and its number, under a decimal mark."""
    parts = _number_pattern(decimal).split(text)  # every second part is a number
    if len(parts) == 5 and parts[3] in ("2", "3") and parts[2][-1:].isalpha() and not parts[4]:
        parts[2:] = [parts[2] + parts[3]]  # a unit such as m2
    # Three parts are one number and the text on each side. Any other string has only a form.
    if len(parts) != 3:
        return Split(BARE.join(map(_in_a_form, parts[::2])))
    before, digits, after = parts
    is_short = len(before) + len(after) <= _LONGEST_CACHED
    form, sign = (_cached_form_and_sign if is_short else _form_and_sign)(before, after)
    literal = digits
    if not digits.isdigit():  # drop the separators of thousands, and make the decimal mark a dot
        literal = digits.replace("," if decimal == "." else ".", "").replace(decimal, ".")
        literal = literal.replace("'", "").replace(" ", "")
    try:
        number = float(literal)
    except ValueError:  # it has a dash in place of its decimals
        number = float(re.sub(rf"\.{_DASH}+", "", literal))
    if number == math.inf:
        return Split(_in_a_form(text))
    return Split(form, sign * number, digits)


def _in_a_form(text: str) -> str:
    """Return the text around a number as a form has it: folded, without spaces or currency signs.

    A `#` in the text becomes the full-width sign, so that it is not taken for a number.
    """
    return re.sub(f" |{CURRENCY}", "", fold(text)).replace(BARE, "\uff03")


def _form_and_sign(before: str, after: str) -> tuple[str, int]:
    """Return the form of a number between these two strings, and the sign that they give it."""
    is_hyphen = before[-2:-1].isalpha()  # as in "id-7"
    is_before_unit = re.match(f"{_DASH}( |{CURRENCY})", after)  # as in "1.50- EUR"
    before, after = _in_a_form(before), _in_a_form(after)
    # Each branch but the last finds one way to write a negative number, and drops it from the form.
    sign = -1
    if "(" in (before[:1], before[-1:]) and ")" in (after[:1], after[-1:]):  # "(5)" means -5
        before, after = before.replace("(", "", 1), after.replace(")", "", 1)
    elif re.match(_DASH, before):
        before = before[1:]
    elif re.match(_DASH, before[-1:]) and not is_hyphen:
        before = before[:-1]
    elif re.match(_DASH, after[-1:]) and after[-2:-1] != "/":  # "500/-" is a price
        after = after[:-1]
    elif is_before_unit:
        after = after[1:]
    else:
        before = before.removeprefix("+")
        sign = 1
    return before + BARE + after, sign


_cached_form_and_sign = functools.lru_cache(maxsize=256)(_form_and_sign)


def has_digits(form: str) -> bool:
    """Return whether the values of a form have any digit."""
    return BARE in form or any(map(str.isdigit, form))


def is_in_the_hundreds(text: str, form: str) -> bool:
    """Return whether a `folded` string has this form, and a number like 950: three bare digits."""
    split = split_number(text, ".")
    return split.form == form and len(split.digits) == 3 and split.digits.isdigit()


def decimal_mark(texts: Mapping[str, int], has_hundreds: bool) -> str:
    """Return the decimal mark of some `folded` strings, or "" if they read alike under both.

    `texts` maps each string to the number of values that it stands for. The mark is the one under
    which more values are read whole. In a tie, `1,250` is taken as 1250. `1.250` is taken as 1.25,
    unless `has_hundreds`: the column also has a number like 950, which makes 1250 likelier.
    """
    lead_of_dot = 0  # how many more values a dot reads whole than a comma does
    # The marks in values that read whole, but differently, under either mark; and "both" if some
    # value reads whole under only one.
    disputed_marks = set()
    for text, n_values in texts.items():
        if "." not in text and "," not in text:
            continue
        by_dot, by_comma = split_number(text, "."), split_number(text, ",")
        if by_dot.digits != by_comma.digits:  # the mark that does not fit cuts the number short
            lead_of_dot += n_values if len(by_dot.digits) > len(by_comma.digits) else -n_values
            disputed_marks.add("both")
        elif by_dot.digits and by_dot.number != by_comma.number:
            disputed_marks.add("," if "," in by_dot.digits else ".")
    if not disputed_marks:
        return ""
    if lead_of_dot:
        return "." if lead_of_dot > 0 else ","
    return "," if disputed_marks == {"."} and has_hundreds else "."


class Parsed(NamedTuple):
    """A column's numbers, and the forms of its other values, whose `numbers` are NaN.

    `forms.levels[forms.codes[i]]` is the form of row i, or None if the row holds a number or a
    marker. A code of -1 is a missing cell. `forms` is None if no value has a form.
    """

    numbers: Numbers
    forms: Coded | None = None

    def coded(self, code_of: Callable[[str], float]) -> Numbers:
        """Return the numbers, with a code in place of each value that has a form."""
        if self.forms is None:
            return self.numbers
        codes = [math.nan if form is None else code_of(form) for form in self.forms.levels]
        # The last entry is for the code -1.
        by_row = np.array([*codes, math.nan])[self.forms.codes]
        numbers = Columns([self.numbers], len(by_row)).column(0)
        return Numbers(np.where(np.isnan(by_row), numbers, by_row), None, self.numbers.measure)


class Notation(NamedTuple):
    """The way in which one column writes its numbers or dates."""

    measure: str = NUMBER  # or DATE or DURATION, which are read as seconds
    form: str = BARE  # the form of the values that are read as numbers
    reads_bare: bool = True  # a bare number is read as one too; otherwise it is counted by its form
    decimal: str = ""  # the mark, once training has shown it
    is_guessed: bool = False  # the mark is a dot, but each dot so far could have marked thousands
    has_hundreds: bool = False  # training had a number of three digits and no mark
    order: str = ""  # of a date's fields, if training showed it
    # The first and last of the years that training wrote with two digits. Any such year is taken
    # within fifty years of their middle.
    years: tuple[int, ...] = ()
    # What becomes of a string that is none of the column's numbers or dates. It is COUNTED if
    # training had strings, and MISSING only in a model from a file of format 3.
    others: str = REFUSED
    # Whether an export can read training's strings: each was a plain number, a marker, or one of a
    # few `spellings` that have a form.
    is_plain: bool = True
    spellings: tuple[str, ...] = ()

    @property
    def takes_numbers_as_they_are(self) -> bool:
        """Whether a bare number in the column is the number to count or score."""
        return self.measure == NUMBER and self.reads_bare

    @property
    def usual_strings(self) -> int:
        """The strings that a kernel reads as this notation does."""
        if self.measure == DATE:
            by_order = {DAY_FIRST: DAY_FIRST_DATES, MONTH_FIRST: MONTH_FIRST_DATES}
            return by_order.get(self.order, ISO_DATES)
        if not self.takes_numbers_as_they_are:
            return NO_STRINGS
        # The kernel takes a dot as the decimal mark, but here it may mark thousands.
        may_mark_thousands = self.decimal == "," or (not self.decimal and self.has_hundreds)
        return WHOLE_NUMBERS if may_mark_thousands else DECIMAL_NUMBERS

    def is_valid(self) -> bool:
        """Return whether the fields, which a model file may have set to anything, make sense."""
        has_types = list(map(type, self)) == list(map(type, PLAIN_NUMBERS))
        # There are none, or two that leave room for a century below `datetime`'s last year, 9999.
        has_years = not self.years or (
            [type(year) is int and 0 < year < 9900 for year in self.years] == [True, True]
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

        A date or duration object in a column of another measure gets the name of its own measure
        as its form, followed by ` #`.
        """
        if type(value) is str:
            text = folded(value)
            return math.nan if text in markers else self._parse_text(text)
        if type(value) in (int, float, bool):
            return float(value) if self.takes_numbers_as_they_are and abs(value) < 1e308 else BARE
        seconds, measure = seconds_of(value) or (math.nan, type(value).__name__)
        return seconds if measure == self.measure else f"{measure} {BARE}"

    def _parse_text(self, text: str) -> float | str:
        """Return the number or the seconds that a `folded` string spells, or else its form."""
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
        """Return the seconds of a `folded` string in a column of dates or durations, or None."""
        if self.measure != DATE:
            return parse_duration(text)
        date = parse_date(text)
        return date and date.seconds(self.order, self.years)

    def read(self, column: Column, markers: Container[str]) -> Parsed:
        """Return a column's numbers and forms, as `parse` would give them."""
        if isinstance(column, Numbers):
            return self._read_numbers(column)
        if self.takes_numbers_as_they_are and str not in map(type, column.levels):
            return Parsed(as_numbers(column))
        numbers = parse_usual_strings(column.levels, self.usual_strings)
        # The levels that the kernel could not read are parsed one by one.
        unread = np.isnan(numbers).nonzero()[0]
        levels = map(column.levels.__getitem__, unread.tolist())
        found = [math.nan if level is None else self.parse(level, markers) for level in levels]
        forms: list[str | None] = []
        if str in map(type, found):
            forms = [None] * len(numbers)
            for i, (code, parsed) in enumerate(zip(unread.tolist(), found, strict=True)):
                if isinstance(parsed, str):
                    forms[code] = parsed
                    found[i] = math.nan
        numbers[unread] = found
        # The appended NaN is for the code -1, of a missing cell.
        values = Numbers(np.append(numbers, np.nan)[column.codes], None, self.measure)
        return Parsed(values, Coded(column.codes, forms) if forms else None)

    def _read_numbers(self, column: Numbers) -> Parsed:
        """Return the numbers and forms of a column that came as numbers or times, not strings."""
        if column.measure == self.measure and self.reads_bare:
            return Parsed(column)
        has_value = is_present(column)
        if column.measure != self.measure and has_value.any():
            raise CellError(f"holds {column.measure}s, but was fitted on {self.measure}s")
        # Any value that is left is a bare number, which this column counts by its form.
        forms = Coded(has_value.astype(np.int32) - 1, [BARE]) if has_value.any() else None
        return Parsed(Numbers(np.full(len(has_value), np.nan), None, self.measure), forms)

    def refusal(self, value: Any) -> CellError:
        """Return the error for a value whose form the column does not take."""
        way = ""
        if self.measure == NUMBER and (self.form != BARE or self.decimal == ","):
            example = self.form.replace(BARE, " 12,5 " if self.decimal == "," else " 12.5 ")
            way = f", such as {example.strip()!r}"
        return CellError(
            f"holds {shown(value)}, which is not a {self.measure} as the column writes them{way}; "
            "correct it, or send None if it is missing. If the column holds codes, fit it as "
            "categorical, with kinds",
            value,
        )

    def is_near(self, form: str) -> bool:
        """Return whether a form looks like a miswritten value of this column, as `#.#.#` does.

        It does if it is the column's own form, or `#`, once numbers that are joined by punctuation
        are taken as one.
        """
        marks = "[.,]" if self.measure == NUMBER else "[-/.,:]"
        return re.sub(f"{marks}{BARE}", "", form) in (self.form, BARE)

    def cannot_order(self, value: Scalar) -> bool:
        """Return whether a value is a date like `03/04/2020`, and the column's order is unknown."""
        if self.measure != DATE or self.order or not isinstance(value, str):
            return False
        date = parse_date(folded(value))
        return date is not None and date.days.keys() >= {DAY_FIRST, MONTH_FIRST}

    def after(self, strings: Sequence[str], markers: Container[str]) -> "Notation":
        """Return this notation as it is after training has also seen these strings.

        They may settle the decimal mark, add to `spellings`, or end `is_plain`.
        """
        if self.measure != NUMBER:
            return self
        patterns = Counter(digit_patterns(strings))
        notation = self.with_mark(patterns) if self.others == COUNTED else self
        if not self.is_plain or all(_is_plain(pattern, markers) for pattern in patterns):
            return notation._with_spellings(())
        not_plain = (string for string in strings if not _is_plain(string, markers))
        spellings = list(islice(not_plain, _MOST_SPELLINGS + 1))
        parsed = [notation.parse(spelling, markers) for spelling in spellings]
        # An export can list strings that are forms or markers (NaN), but cannot read a number
        # that is not plain.
        has_no_number = self.others == COUNTED and all(
            type(value) is str or value != value for value in parsed
        )
        return notation._replace(is_plain=has_no_number)._with_spellings(spellings)

    def with_mark(self, patterns: Mapping[str, int]) -> "Notation":
        """Return this notation with what some more values show about the decimal mark.

        `patterns` maps each pattern of digits to the number of values that have it.
        """
        texts = Counter[str]()
        for pattern, n_values in patterns.items():
            texts[folded(pattern)] += n_values
        has_hundreds = self.has_hundreds or any(
            is_in_the_hundreds(text, self.form) for text in texts
        )
        decimal = self.decimal or decimal_mark(texts, has_hundreds)
        # A dot stays a guess until some values show that it is the mark even beside a 950.
        may_be_guessed = decimal == "." and (self.is_guessed or not self.decimal)
        is_guessed = may_be_guessed and decimal_mark(texts, has_hundreds=True) != "."
        return self._replace(decimal=decimal, is_guessed=is_guessed, has_hundreds=has_hundreds)

    def _with_spellings(self, more: Iterable[str]) -> "Notation":
        """Return this notation with more `spellings`, or with none once it is not `is_plain`."""
        spellings = tuple(sorted({*self.spellings, *more}))
        is_plain = self.is_plain and self.decimal != "," and len(spellings) <= _MOST_SPELLINGS
        return self._replace(is_plain=is_plain, spellings=spellings if is_plain else ())

    def reads_like(self, other: "Notation") -> bool:
        """Return whether what was counted under either notation means the same under the other."""
        if (
            self.measure != other.measure
            or self.form != other.form
            or self.reads_bare != other.reads_bare
        ):
            return False
        # `years` decide the century of a year of two digits. Together they must span less than a
        # century, and their middles must be under fifty years apart.
        if self.years and other.years:
            years = self.years + other.years
            if max(years) - min(years) >= 100 or abs(sum(self.years) - sum(other.years)) >= 100:
                return False
        for first, second in ((self, other), (other, self)):
            if first.is_guessed and second.has_hundreds and not second.decimal:
                return False  # together they would show that the dot marks thousands
        decimals = {self.decimal, other.decimal}
        orders = {self.order, other.order}
        return len(decimals - {""}) < 2 and len(orders - {""}) < 2

    def merged(self, other: "Notation") -> "Notation":
        """Return a notation with all that both have learnt. `reads_like(other)` must hold."""
        years = self.years + other.years
        return self._replace(
            decimal=self.decimal or other.decimal,
            is_guessed={side.is_guessed for side in (self, other) if side.decimal} == {True},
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
