"""What a column's distinct values show: whether it holds text, numbers or dates, and how.

The evidence is a `Census` of those values. Of a column with very many, a census keeps those whose
hash is lowest. That choice does not depend on the order of the rows or on how they are cut into
batches, and a value that is kept has all its rows. So `fit`, batches and streams judge a column on
the same evidence.

A value's plain spelling disregards its padding, letter case and Unicode form. A marker is a value
that stands for a missing one. A string's form has `#` in place of its number, and its pattern has 1
in place of its digits: `25kg` has the form `#kg` and the pattern `11kg`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from .._input.cells import CellError, shown
from .._input.columns import Coded, factorize, rows_by_level, sum_by_cell
from .._input.notation import BARE, COUNTED, CURRENCY, Notation, Split, folded, split_number
from .._input.spelling import MARKERS, plain_spelling
from .._input.times import (
    DATE,
    DAY_FIRST,
    DURATION,
    MONTH_FIRST,
    ORDERS,
    YEAR_FIRST,
    WrittenDate,
    parse_date,
    parse_duration,
)
from .._kernels.text.messages import digit_patterns, hash_spellings
from .._model.formulas import beats_chance, per_count
from .._support.typing import Scalar
from ..core._types import Array, Floats

MOST_VALUES = 1 << 13  # the distinct values that a census keeps, which bounds the cost of judging

_MOST_MEASURED = 1024  # the values whose words are counted
_LEAST_IN_A_SENTENCE = 5  # words, on average
_LEAST_IN_A_PHRASE = 2
_LEAST_RECURRING = 0.8  # the share of the phrases' words that must also be in another phrase
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, of which two characters count as a word.
_UNSPACED = "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"

_NEARLY_ALL, _HALF = 0.9, 0.5  # shares of a column's distinct values
_MOST_FORMS = 3  # so many forms must cover nearly all the values of a column of numbers
_LONGEST_AFFIX = 6  # characters before or after a number, such as a unit
_MOST_DIGITS = 15  # a longer whole number is a code
_LEAST_DIALLED = 7  # so many digits after a plus sign are a telephone number


class Census(NamedTuple):
    """A column's distinct values that are no markers, or a fair `share` of them.

    Entry i says that `rows[i]` rows had the value `value_ids[i]` and the label `label_ids[i]`.
    Two entries may be of the same value and label, and `rows` is None if each is one row.
    """

    values: list[Scalar]
    hashes: Floats  # of each value's plain spelling
    labels: Sequence[Scalar]
    value_ids: Array
    label_ids: Array
    rows: Floats | None
    n_rows: float  # that have any value or marker, whether it is among `values` or not
    share: float = 1.0

    @classmethod
    def of(
        cls,
        column: Coded,
        labels: Coded,
        rows: Floats | None,
        blanks: Iterable[str],
        share: float = 1.0,
    ) -> "Census":
        """Take the census of a column, each of whose rows stands for so many `rows`.

        `blanks` are the plain spellings of a missing value.
        """
        codes, levels = column.codes, column.levels
        by_level = rows_by_level(column, rows)
        hashes = hash_spellings(levels)
        is_kept = (by_level > 0) & ~_are_among(hashes, blanks)
        n_rows = float(by_level[is_kept].sum())
        is_kept &= ~_are_among(hashes, MARKERS)
        if np.count_nonzero(is_kept) > MOST_VALUES:
            lowest = np.unique(hashes[is_kept])[: MOST_VALUES + 1]
            share = min(share, lowest[-1]) if len(lowest) > MOST_VALUES else share
        is_kept &= hashes < share  # the hashes are uniform between 0 and 1
        label_ids = labels.codes
        if not is_kept.all() or codes.min(initial=0) < 0:
            chosen = np.flatnonzero(column.has_level(is_kept))
            codes = (is_kept.cumsum() - 1)[codes[chosen]]
            label_ids = label_ids[chosen]
            rows = None if rows is None else rows[chosen]
        values = list(compress(levels, is_kept.tolist()))
        return cls(values, hashes[is_kept], labels.levels, codes, label_ids, rows, n_rows, share)

    @classmethod
    def joined(cls, parts: "Sequence[Census]") -> "Census":
        """Return the census of all the rows of some parts of a column."""
        parts = [part.summed() for part in parts]
        values = _joined([Coded(part.value_ids, part.values) for part in parts])
        labels = _joined([Coded(part.label_ids, list(part.labels)) for part in parts])
        rows = np.concatenate([np.asarray(part.rows) for part in parts])
        whole = cls.of(values, labels, rows, blanks=(), share=min(part.share for part in parts))
        return whole._replace(n_rows=sum(part.n_rows for part in parts)).summed()

    def summed(self) -> "Census":
        """Return this census with one entry for each value and label."""
        n_labels = len(self.labels)
        cells = self.value_ids.astype(np.int64) * n_labels + self.label_ids
        cells, rows = sum_by_cell(cells, self.rows)
        value_ids, label_ids = np.divmod(cells, n_labels)
        return self._replace(value_ids=value_ids, label_ids=label_ids, rows=rows)

    def rows_by_value(self) -> Array:
        """Return the number of rows that have each of the `values`."""
        return np.bincount(self.value_ids, self.rows, len(self.values))

    def n_distinct(self) -> int:
        """Return the number of plain spellings among the `values`."""
        return len(np.unique(self.hashes))

    def n_unique(self) -> int:
        """Return the number of plain spellings that only one row has."""
        rows = np.bincount(np.unique(self.hashes, return_inverse=True)[1], self.rows_by_value())
        return int(np.count_nonzero(rows == 1))


def _are_among(hashes: Floats, spellings: Iterable[str]) -> Array:
    """Return whether each hash is that of one of these spellings."""
    known = np.sort(hash_spellings(list(spellings)))
    return known.searchsorted(hashes, "right") > known.searchsorted(hashes)


def _joined(parts: Sequence[Coded]) -> Coded:
    """Return one column of the rows of some columns that have no missing values."""
    levels: list[Any] = list(chain.from_iterable(part.levels for part in parts))
    starts = np.cumsum([0, *(len(part.levels) for part in parts)])
    codes = [part.codes + start for part, start in zip(parts, starts, strict=False)]
    distinct = factorize(levels)
    return Coded(distinct.codes[np.concatenate(codes)], distinct.levels)


# Text.


def _some_values(census: Census) -> list[str]:
    """Return the plain spellings of a fair sample of the values, which is enough for a mean."""
    return [plain_spelling(census.values[i]) for i in census.hashes.argsort()[:_MOST_MEASURED]]


def are_sentences(census: Census) -> bool:
    """Return whether the distinct values have five words on average."""
    texts = _some_values(census)
    spaced, n_unspaced = re.subn(_UNSPACED, " ", " ".join(texts))
    return len(spaced.split()) + n_unspaced / 2 >= _LEAST_IN_A_SENTENCE * len(texts)


def _words_of(text: str) -> list[str]:
    """Return a phrase's words, but for those that have a digit."""
    return re.findall(r"(?<![^ |,;])[^ |,;\d]++(?![^ |,;])", text)


def are_phrases(census: Census) -> bool:
    """Return whether the values are made of a few words that recur, and that tell the classes."""
    texts = _some_values(census)
    if len(_words_of(" ".join(texts))) < _LEAST_IN_A_PHRASE * len(texts):
        return False
    phrases = factorize(list(map(plain_spelling, census.values)))
    words_by_phrase = [list(dict.fromkeys(_words_of(text))) for text in phrases.levels]
    word_ids = factorize(list(chain.from_iterable(words_by_phrase))).codes
    if np.mean(np.bincount(word_ids)[word_ids] > 1) < _LEAST_RECURRING:
        return False
    census = census._replace(value_ids=phrases.codes[census.value_ids]).summed()
    lengths = list(map(len, words_by_phrase))
    return _words_tell_labels(word_ids, lengths, census.value_ids, census.label_ids)


def _words_tell_labels(
    word_ids: Array, lengths: Sequence[int], phrase_ids: Array, label_ids: Array
) -> bool:
    """Return whether words predict the label of a phrase that is left out of their counts.

    The phrases' words stand end to end in `word_ids`. A phrase counts once for each of its labels,
    so that its copies cannot vouch for it. A word's evidence for a label is
    log(1 + factor * count), with the factor of `per_count`.
    """
    # An example is a phrase with one of its labels. List every word of every example.
    sizes = np.array(lengths)[phrase_ids]
    examples = np.repeat(np.arange(len(sizes)), sizes)
    shifts = (np.cumsum(lengths)[phrase_ids] - sizes.cumsum())[examples]
    words = word_ids[np.arange(len(examples)) + shifts]
    labels = label_ids[examples]

    # Find each word's evidence for its example's label, with that example and without it.
    class_counts = np.bincount(label_ids).astype(np.float64)
    shares = class_counts / class_counts.sum()
    factors = per_count(class_counts)[labels]
    cells = words.astype(np.int64) * len(shares) + labels
    _, inverse, counts = np.unique(cells, return_inverse=True, return_counts=True)
    counts = counts[inverse]
    evidence = np.log1p(counts * factors)
    left_out = np.log1p((counts - 1) * factors)

    # An example's lead is how far its words favour its label over the mean of all the classes.
    mean_evidence = np.bincount(words, shares[labels] * evidence / counts)[words]
    mean_left_out = mean_evidence - shares[labels] * (evidence - left_out)
    leads = np.bincount(examples, left_out - mean_left_out).astype(np.float64)
    return beats_chance(leads.round(9))  # with one class, they are only rounding


# Numbers, dates and durations.


class AmbiguousDates(CellError):
    """The error for a column whose dates fit the day first and the month first equally well."""


def infer_notation(census: Census, is_asked_for: bool) -> Notation | None:
    """Return the notation of a column that has strings, or None unless it holds numbers or dates.

    If a kind of numbers `is_asked_for`, it is enough that half of the values are.
    """
    strings = [str(value) for value in census.values if isinstance(value, str | bool)]
    if len(strings) == len(census.values) and not re.search(r"\d", "".join(strings)):
        return None
    # A value that is already a number has a pattern too, which shows only if it has three digits.
    typed = (
        "111" if type(value) is int and 100 <= abs(value) < 1000 else "1"
        for value in census.values
        if not isinstance(value, str | bool)
    )
    patterns = Counter(digit_patterns(strings)) + Counter(typed)
    return (
        _number_notation(patterns, is_strict=True)
        or _time_notation(census.values, _HALF if is_asked_for else _NEARLY_ALL)
        or (_number_notation(patterns, is_strict=False) if is_asked_for else None)
    )


def _number_notation(patterns: Counter[str], is_strict: bool) -> Notation | None:
    """Return the notation of numbers, given how many values have each pattern of digits."""
    if is_strict and _has_too_many_forms(patterns):
        return None
    # Only the column's own form can show that it goes into the hundreds, so find that first.
    splits = {pattern: split_number(folded(pattern), ".") for pattern in patterns}
    notation = Notation(form=_commonest_form(splits, patterns), others=COUNTED).with_mark(patterns)
    if notation.decimal == ",":
        splits = {pattern: split_number(folded(pattern), ",") for pattern in patterns}
    form = _commonest_form(splits, patterns)
    forms = _count_forms(splits, patterns)
    n_numbers = sum(patterns[pattern] for pattern, split in splits.items() if split.digits)
    if not n_numbers:
        return None
    if is_strict:
        covered = sum(n for _, n in forms.most_common(_MOST_FORMS))
        is_commonest = forms[form] == max(forms.values()) and (forms[form] > 1 or len(forms) == 1)
        is_short = max(map(len, form.split(BARE))) <= _LONGEST_AFFIX
        if not (covered >= _NEARLY_ALL * patterns.total() and is_commonest and is_short):
            return None
        of_form = {pattern: split for pattern, split in splits.items() if split.form == form}
        if _are_codes(of_form, patterns):
            return None
    elif n_numbers < _HALF * patterns.total():
        return None
    return notation._replace(form=form, reads_bare=form == BARE or BARE not in forms)


def _count_forms(splits: dict[str, Split], patterns: Counter[str]) -> Counter[str]:
    """Return how many values have each form, among those whose patterns are in `splits`."""
    forms = Counter[str]()
    for pattern, split in splits.items():
        forms[split.form] += patterns[pattern]
    return forms


def _commonest_form(splits: dict[str, Split], patterns: Counter[str]) -> str:
    """Return the commonest form that has one number. A tie goes to the shortest."""
    numbers = {pattern: split for pattern, split in splits.items() if split.digits}
    forms = _count_forms(numbers, patterns)
    return max(forms, key=lambda form: (forms[form], -len(form), form), default=BARE)


def _has_too_many_forms(patterns: Counter[str]) -> bool:
    """Return whether no three forms can cover enough values, which is soon seen in text."""
    most = _MOST_FORMS + (1 - _NEARLY_ALL) * patterns.total()
    if len(patterns) <= most:
        return False
    by_dot, by_comma = set(), set()
    for text in map(folded, patterns):
        by_dot.add(split_number(text, ".").form)
        by_comma.add(split_number(text, ",").form)
        if min(len(by_dot), len(by_comma)) > most + 1:
            return True
    return False


def _are_codes(splits: dict[str, Split], patterns: Counter[str]) -> bool:
    """Return whether the values of one form are codes, such as postcodes or telephone numbers."""
    n_with_zero = n_too_long = 0
    for pattern, split in splits.items():
        digits = split.digits
        if len(digits) > 1 and digits.isdigit() and int(digits[0]) == 0:
            n_with_zero += patterns[pattern]
        unspaced = digits.replace(" ", "")
        is_dialled = pattern.lstrip().startswith("+") and len(digits) >= _LEAST_DIALLED
        if unspaced.isdigit() and (is_dialled or len(unspaced) > _MOST_DIGITS):
            n_too_long += patterns[pattern]
    are_whole = all(split.digits.isdigit() for split in splits.values())
    have_letters_first = all(
        re.match("[a-z]", split.form) and not re.search(CURRENCY, folded(pattern))
        for pattern, split in splits.items()
    )
    are_padded = n_with_zero > 0 and len({len(split.digits) for split in splits.values()}) == 1
    if are_whole and (have_letters_first or are_padded):
        return True
    return max(n_with_zero, n_too_long) >= _HALF * sum(patterns[pattern] for pattern in splits)


def _time_notation(values: Sequence[Scalar], least_share: float) -> Notation | None:
    """Return the notation of dates or of durations, if this share of the values are either."""
    most_others = (1 - least_share) * len(values) * (1 + 1e-9)
    n_others = 0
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
    n_read = {order: sum(order in date.days for date in dates.values()) for order in ORDERS}
    if len(values) - max(n_read.values()) > most_others:
        return None
    return _date_notation(
        dates, [order for order in ORDERS if n_read[order] == max(n_read.values())]
    )


def _date_notation(dates: dict[str, WrittenDate], orders: list[str]) -> Notation:
    """Return the notation of some dates, given the orders that read the most of them."""
    if DAY_FIRST in orders and MONTH_FIRST in orders:
        differ = [
            text for text, date in dates.items() if date.day(DAY_FIRST) != date.day(MONTH_FIRST)
        ]
        if ambiguous := [value for value in differ if not dates[value].has_dots]:
            raise AmbiguousDates(
                f"holds dates such as {shown(ambiguous[0])}, which could have the day or the month "
                "first; convert it before you fit, with pandas.to_datetime and its format",
                ambiguous[0],
            )
        if differ:  # they all have dots, which means that the day is first
            orders = [DAY_FIRST]
        elif YEAR_FIRST in orders:  # "" leaves the order of day and month open
            orders = ["", YEAR_FIRST]
        else:
            orders = [""]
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
    from calendar import monthrange  # It loads `locale`, which most programs never need.

    days = [day for date in dates if date.has_short_year and (day := date.day(order))]
    years = [year for year, _, _ in days]
    are_ends = all(day == monthrange(2000 + year, month)[1] for year, month, day in days)
    is_regular = are_ends or {day for _, _, day in days} in ({1}, {15})
    # A last field that spans 1 to 28 runs through a whole month.
    return is_regular and max(years, default=0) - min(years, default=0) < 27


def _shortest_span(dates: Sequence[WrittenDate], order: str) -> tuple[int, tuple[int, ...]]:
    """Choose the centuries that put some dates closest together, and then nearest to 2000.

    Return about how many days the dates then span, and the first and last of the years that have
    two digits.
    """
    # Days are counted roughly, in months of 31 and years of 372.
    short: dict[int, list[int]] = {}  # the days within each year of two digits
    long = []  # the days of the other dates, since the year 0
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
    if not choices:
        return max(long, default=0) - min(long, default=0), ()
    span, _, years_chosen = min(choices)
    return span, years_chosen
