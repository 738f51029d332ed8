"""Counts and moments: what a model remembers. They add and subtract."""

from typing import Any, Protocol

from .._kernels.count.update import Journal
from .._support.typing import ClassOrder, Tree
from ..core._types import Floats


class Statistic(Protocol):
    """Numbers by level and class, that a term is estimated from."""

    @property
    def size(self) -> int:
        """The number of levels that have a count for every class."""

    @property
    def live(self) -> int:
        """The number of levels that are not empty."""

    def plus(self, other: Any, sign: int, journal: Journal) -> "Statistic":
        """Stage a change in place and return this statistic, or return a new one.

        Either way this one is unchanged until the journal is committed.
        """

    def copy(self, class_order: ClassOrder) -> "Statistic":
        """One that shares nothing, with the classes in this order."""

    def gather_totals(self, class_order: ClassOrder) -> Floats:
        """The total weight of each class."""

    def emptied(self) -> "Statistic":
        """One of the same shape, with no counts."""

    def scaled(self, factor: float) -> "Statistic":
        """A copy with every count multiplied. One that would underflow becomes 0."""

    def dump(self) -> Tree:
        """What the model file holds."""
