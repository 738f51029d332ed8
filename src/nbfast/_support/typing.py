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
"""What a model finds a term by. The key of a single column's term is the column's position."""
ClassOrder: TypeAlias = tuple[int, ...]
"""For each class in sorted order, where its counts are kept. See `Classes`."""
Tree: TypeAlias = dict[str, Any]
"""Plain values and arrays, as the model file holds them."""

PACKAGE = __name__.removesuffix("._support.typing")
"""The name under which the package was imported, which differs in a vendored copy."""


def column_keys_of(keys: Iterable[Key]) -> list[int]:
    """Return the keys of the terms of single columns, sorted."""
    return sorted(key for key in keys if isinstance(key, int))


def joint_keys_of(keys: Iterable[Key]) -> list[JointKey]:
    """Return the keys of the joint terms, sorted."""
    return sorted(key for key in keys if isinstance(key, JointKey))


def sorted_keys(keys: Collection[Key]) -> list[Key]:
    """Return the keys in order: those of single columns, and then those of joint terms."""
    return [*column_keys_of(keys), *joint_keys_of(keys)]
