"""Plain spelling: what is left of a value without its letter case, padding and Unicode form.

Padding is the white space around it, and a final period after a letter. Inner white space becomes
one space, and curly quotes become straight.
"""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from .._kernels.text.messages import fold, trim
from .._support.typing import Scalar

MARKERS = frozenset({"", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none"})
"""The plain spellings that stand for a missing value among numbers or dates."""


def plain_spelling(value: Scalar) -> str:
    """Return a value's plain spelling.

    A string is folded as text is, and trimmed. A whole number gives its digits, and a boolean gives
    "true" or "false".
    """
    if isinstance(value, str):
        return trim(fold(value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # Python limits the number of decimal digits that it will write.
    return hex(value) if type(value) is int and value.bit_length() > 9999 else str(value).lower()


def with_its_case(label: str) -> str:
    """Return a label's plain spelling, except that its letter case is kept."""
    if not label.isascii():
        import unicodedata

        label = "".join(c for c in unicodedata.normalize("NFKC", label) if fold(c))
    return trim(label)


def commonest(weights: Mapping[Any, Any]) -> Any:
    """Return the spelling with the greatest weight.

    A tie goes to the shortest, which is the one without padding, and then to the one that sorts
    last.
    """
    return max(
        weights,
        key=lambda value: (weights[value], -len(str(value)), str(value), isinstance(value, str)),
    )


class SpellingRule(NamedTuple):
    """The rule for which spellings of a categorical column's values count as one level.

    Values with the same plain spelling do, if the column `joins` them and that spelling is not
    among `apart`.
    """

    joins: bool = False
    apart: frozenset[str] = frozenset()

    def identity(self, level: Scalar) -> Hashable:
        """Return a key that is equal for any two values that are one level."""
        if self.joins and (plain := plain_spelling(level)) not in self.apart:
            return plain
        return (level,)


def name_spelling(name: Scalar) -> str:
    """Return the plain spelling of a column's name, without its spaces and punctuation.

    What would change the name's meaning stays: a mark between two digits, a minus sign, a percent
    sign, and the sign in `C#`.
    """
    plain = plain_spelling(name)
    if plain.isalnum():
        return plain
    import unicodedata

    def kept(found: re.Match[str]) -> str:
        """Return what stays of a run of spaces and punctuation."""
        before = plain[found.start() - 1 : found.start()]
        after = plain[found.end() : found.end() + 1]
        if before.isdigit() and after.isdigit():
            return "."
        may_start_number = not before or found[0][-2:-1] in ("[", "(", "=")
        if found[0].endswith("-") and after.isdigit() and may_start_number:
            return "-"
        if found[0] == "#" and before.isalpha():
            return "#"
        return "".join(c for c in found[0] if c == "%" or unicodedata.category(c)[0] not in "PZ")

    return re.sub(r"[\W_]+", kept, plain) or plain


def are_near(first: str, second: str, edits: int) -> bool:
    """Return whether so many insertions, deletions, changes or swaps turn one into the other."""
    if first == second or abs(len(first) - len(second)) > edits or not edits:
        return first == second
    # Skip what they share at the start, and try each edit on the first character that differs.
    start = 0
    while first[start : start + 1] == second[start : start + 1]:
        start += 1
    first, second = first[start:], second[start:]
    rests = [(first[1:], second), (first, second[1:]), (first[1:], second[1:])]
    if first[:2] == second[1::-1]:
        rests.append((first[2:], second[2:]))
    return any(are_near(*rest, edits - 1) for rest in rests)


class SpellingIndex:
    """An index of some names by a `key`, such as their plain spelling.

    It is made as far as it is needed. A name whose key is None is left out.
    """

    def __init__(self, key: Callable[[Scalar], Hashable] = plain_spelling) -> None:
        self._key = key
        self._positions: dict[Hashable, list[int]] = {}
        self.size = 0  # the number of names that it has seen

    def _catch_up(self, names: Sequence[Scalar], n_names: int) -> None:
        """Index those of the first `n_names` that have not been seen yet."""
        for i in range(self.size, n_names):
            if (key := self._key(names[i])) is not None:
                self._positions.setdefault(key, []).append(i)
        self.size = max(self.size, n_names)

    def find(self, value: Scalar, names: Sequence[Scalar], n_names: int) -> list[int]:
        """Return the positions of the names with this value's key, among the first `n_names`.

        The list of names may have grown since the last call.
        """
        self._catch_up(names, n_names)
        key = self._key(value)
        # An update that failed may have left positions that other names have taken since.
        positions = self._positions.get(key, ())
        return sorted({i for i in positions if i < n_names and self._key(names[i]) == key})


def _number_spelt(value: Scalar) -> Scalar | None:
    """Return the number that a value spells, or "true" or "false"; or None for any other value."""
    if not isinstance(value, str | bool):
        return value
    plain = plain_spelling(value)
    if re.fullmatch(r"[-+]?[0-9]{1,999}(\.[0-9]+)?", plain):
        return float(plain) if "." in plain else int(plain)
    return plain if plain in ("true", "false") else None


class Numerals(SpellingIndex):
    """An index of a column's levels by the number that each spells, so that 1002 finds `01002`."""

    def __init__(self) -> None:
        super().__init__(_number_spelt)

    def are_among(self, levels: Sequence[Scalar]) -> bool:
        """Return whether any level spells a number or a boolean, so that others may come as one."""
        self._catch_up(levels, len(levels))
        return bool(self._positions)

    def spell(self, value: Scalar, levels: Sequence[Scalar]) -> str:
        """Return a number as the one level that spells it, or else in its own plain spelling."""
        twins = [levels[i] for i in self.find(value, levels, len(levels))]
        strings = {plain_spelling(twin): twin for twin in twins if isinstance(twin, str)}
        return strings.popitem()[1] if len(strings) == 1 else plain_spelling(value)
