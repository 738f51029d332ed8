"""A string's form: its plain spelling, with `#` in place of each number.

Spaces, currency signs and the number's sign are no part of it, so `R$8,000` has the form `r#`, and
`<0.5` has `<#`. A string without digits is its own form.
"""

import functools
import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from .._kernels.text.messages import fold, trim

BARE = "#"
"""The form of a number that stands alone."""
CURRENCY = "[$¢£¤¥֏؋৳฿៛₠-₿]"

_DASH = "[-\u2010-\u2015\u2212]"
# Powers, fractions and circled numbers, which folding would turn into digits.
_NUMBER_SIGNS = "([²³¹¼-¾\u2070-\u2089\u2150-\u215f\u2460-\u249b]+)"
_LONGEST_CACHED = 24


class Split(NamedTuple):
    """A string's form and, if it has just one number, that number and the way it is written."""

    form: str
    number: float = math.nan
    digits: str = ""


def folded(value: str) -> str:
    """Return a string's plain spelling, but for signs that would become digits, as in `10³`."""
    if value.isascii():
        return trim(value.lower())
    parts = re.split(_NUMBER_SIGNS, value)
    parts[::2] = map(fold, parts[::2])
    return trim("".join(parts))


@functools.cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    """Return the pattern of one number without its sign, for a decimal mark."""
    separators = ("," if decimal == "." else r"\.", "'", " ")
    groups = [rf"\d{{1,3}}(?:{separator}\d{{3}})+" for separator in separators]
    if decimal == ".":
        groups.append(r"\d\d?(?:,\d\d){1,9},\d{3}")  # lakhs and crores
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
    if len(parts) != 3:
        return Split(BARE.join(map(_in_a_form, parts[::2])))
    before, digits, after = parts
    is_short = len(before) + len(after) <= _LONGEST_CACHED
    form, sign = (_cached_form_and_sign if is_short else _form_and_sign)(before, after)
    plain = digits
    if not digits.isdigit():
        plain = digits.replace("," if decimal == "." else ".", "").replace(decimal, ".")
        plain = plain.replace("'", "").replace(" ", "")
    try:
        number = float(plain)
    except ValueError:  # it has a dash in place of its decimals
        number = float(re.sub(rf"\.{_DASH}+", "", plain))
    if number == math.inf:
        return Split(_in_a_form(text))
    return Split(form, sign * number, digits)


def _in_a_form(text: str) -> str:
    """Return the text around a number as a form has it. Its own `#` becomes the wide one."""
    return re.sub(f" |{CURRENCY}", "", fold(text)).replace(BARE, "\uff03")


def _form_and_sign(before: str, after: str) -> tuple[str, int]:
    """Return the form of a number between these two strings, and the sign that they give it."""
    is_hyphen = before[-2:-1].isalpha()  # as in "id-7"
    is_before_unit = re.match(f"{_DASH}( |{CURRENCY})", after)  # as in "1.50- EUR"
    before, after = _in_a_form(before), _in_a_form(after)
    sign = -1
    if "(" in (before[:1], before[-1:]) and ")" in (after[:1], after[-1:]):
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
        before, sign = before.removeprefix("+"), 1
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

    `texts` has the number of values that each stands for. The mark is the one that reads more of
    them. If both read as many, a comma marks thousands, and a dot does so only beside hundreds.
    """
    lead_of_dot, differ = 0, set()
    for text, n_values in texts.items():
        if "." not in text and "," not in text:
            continue
        by_dot, by_comma = split_number(text, "."), split_number(text, ",")
        if by_dot.digits != by_comma.digits:  # the mark that does not fit cuts the number short
            lead_of_dot += n_values if len(by_dot.digits) > len(by_comma.digits) else -n_values
            differ.add("both")
        elif by_dot.digits and by_dot.number != by_comma.number:
            differ.add("," if "," in by_dot.digits else ".")
    if not differ:
        return ""
    if lead_of_dot:
        return "." if lead_of_dot > 0 else ","
    return "," if differ == {"."} and has_hundreds else "."
