"""What a term shows in a scorecard."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._support.typing import Floats


class Section(NamedTuple):
    """Some levels, with their counts and their log-probabilities by class, before the `weight`."""

    levels: Sequence[Any]  # None is a gap
    counts: Floats
    logs: Floats
    weight: float = 1.0
    bounds: Sequence[Any] = ()  # (low, high) for each of the first levels, if they are bins
    columns: Sequence[int] = ()  # each level's own, in a stand-in's term


def bounds_of(cuts: Sequence[float]) -> list[tuple[float, float]]:
    return list(zip([-float("inf"), *cuts], [*cuts, float("inf")], strict=True))
