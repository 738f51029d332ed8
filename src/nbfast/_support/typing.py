"""Names for types, by their role, and the name of the package."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, TypeAlias

Scalar: TypeAlias = str | bool | int | float
"""A label, a level or a column's name."""


class JointKey(NamedTuple):
    """The key of a term of several columns. A `name` tells apart terms of the same columns."""

    columns: tuple[int, ...]
    name: str = ""


Key: TypeAlias = int | JointKey
"""What a model finds a term by. A column's own term has the column's position."""
ClassOrder: TypeAlias = tuple[int, ...]
"""For each class in sorted order, where its counts are kept. See `Classes`."""
Tree: TypeAlias = dict[str, Any]
"""Plain values and arrays, as the model file holds them."""

PACKAGE = __name__.removesuffix("._support.typing")
"""It differs in a vendored copy."""


def column_keys_of(keys: Iterable[Key]) -> list[int]:
    """Those that are a column's own, in order."""
    return sorted(key for key in keys if isinstance(key, int))


def joint_keys_of(keys: Iterable[Key]) -> list[JointKey]:
    """The others, in order."""
    return sorted(key for key in keys if isinstance(key, JointKey))


def sorted_keys(keys: Collection[Key]) -> list[Key]:
    """The columns' own, and then the others."""
    return [*column_keys_of(keys), *joint_keys_of(keys)]
