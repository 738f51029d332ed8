"""Plain spelling: what is left of a value without its letter case, padding and Unicode form.

Padding is the white space around it, and a final period after a letter.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from .._kernels.text.messages import fold, trim
from .._support.typing import Scalar

MARKERS = frozenset({"", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none"})
"""The plain spellings that stand for a missing value among numbers or dates."""


def plain_spelling(value: Scalar) -> str:
    """A string folded as text is, and trimmed; a whole number's digits; "true" or "false"."""
    if isinstance(value, str):
        return trim(fold(value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return hex(value) if type(value) is int and value.bit_length() > 9999 else str(value).lower()


def with_its_case(label: str) -> str:
    """The plain spelling, but for its letter case."""
    if not label.isascii():
        import unicodedata

        label = "".join(c for c in unicodedata.normalize("NFKC", label) if fold(c))
    return trim(label)


def commonest(weights: Mapping[Any, Any]) -> Any:
    """Of some spellings. A tie goes to the one without padding, then to the one that sorts last."""
    return max(weights, key=lambda x: (weights[x], -len(str(x)), str(x), isinstance(x, str)))


class SpellingRule(NamedTuple):
    """Which spellings of a categorical column's values count as one level.

    Those with one plain spelling do, if the column `joins` them and that is not among `apart`.
    """

    joins: bool = False
    apart: frozenset[str] = frozenset()

    def identity(self, level: Scalar) -> Hashable:
        """What is equal for two values that are one level."""
        if self.joins and (plain := plain_spelling(level)) not in self.apart:
            return plain
        return (level,)


class SpellingIndex:
    """The places of some names by their plain spelling. It is made as far as it is needed."""

    def __init__(self) -> None:
        self._places: dict[str, list[int]] = {}
        self.size = 0  # the number of names that it has seen

    def find(self, value: Scalar, names: Sequence[Scalar], n_names: int) -> list[int]:
        """Among the first `n_names`. The list may have grown since the last call."""
        for place in range(self.size, n_names):
            self._places.setdefault(plain_spelling(names[place]), []).append(place)
        self.size = max(self.size, n_names)
        plain = plain_spelling(value)
        # An update that failed may have left places that other names have taken since.
        places = (x for x in self._places.get(plain, ()) if x < n_names)
        return sorted({x for x in places if plain_spelling(names[x]) == plain})
