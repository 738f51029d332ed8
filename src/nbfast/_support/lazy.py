"""Helpers that put work off: an attribute that waits to be read, and a package not yet imported."""

import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """An attribute that is computed when it is first read.

    It is `functools.cached_property` without Python 3.11's lock, which a fork could leave held.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


def loaded(module: str, name: str, default: Any = None) -> Any:
    """Return an attribute of a module, without importing the module.

    Return `default` if it is not imported, or if another thread is half way through importing it.
    """
    found = sys.modules.get(module)
    return default if found is None else getattr(found, name, default)
