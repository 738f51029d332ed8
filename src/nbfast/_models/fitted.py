"""Fitted attributes: derived from the state when first read, and never writable."""

from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np

T = TypeVar("T")
_READ_ONLY = "fitted attributes are read-only, since changing one would not change the model"


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError(_READ_ONLY)


class _List(list[Any]):
    """A list that cannot be edited. Its copies are plain lists."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = extend = insert = pop = remove = clear = sort = reverse = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class _Dict(dict[Any, Any]):
    """The same for a dict."""

    __setitem__ = __delitem__ = __ior__ = _refuse
    pop = popitem = clear = update = setdefault = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = np.array(value, order="C")
        value.flags.writeable = False
    elif isinstance(value, list):
        return _List(map(_frozen, value))
    elif isinstance(value, dict):
        return _Dict({key: _frozen(item) for key, item in value.items()})
    return value


class fitted(Generic[T]):
    """A fitted attribute. It decorates a method of (model, state)."""

    def __init__(self, derive: Callable[[Any, Any], T]) -> None:
        self._derive, self._name, self.__doc__ = derive, derive.__name__, derive.__doc__

    def __get__(self, model: Any, owner: Any = None) -> T:
        if model is None:
            return self  # type: ignore[return-value]
        known = model._fitted().cache.attributes
        if self._name not in known:
            with model._lock():
                state = model._fitted().sort_classes()
                known = state.cache.attributes
                known[self._name] = _frozen(self._derive(model, state))
        return known[self._name]

    def __set__(self, model: Any, value: Any) -> None:
        raise AttributeError(
            f"cannot assign {self._name}: {_READ_ONLY}; use set_params and train again, "
            "or with_priors for a prior"
        )


class hideable(fitted[T]):
    """One that can be set to None or deleted, as shap does to the names of a model's columns.

    That only hides it: the model takes arrays anyway, and still matches a frame by name.
    """

    def __get__(self, model: Any, owner: Any = None) -> T:
        hidden = getattr(model, "_hidden", None)
        if hidden == "deleted":
            raise AttributeError(f"{self._name} was deleted")
        return None if hidden else super().__get__(model, owner)  # type: ignore[return-value]

    def __set__(self, model: Any, value: Any) -> None:
        if value is not None:
            super().__set__(model, value)
        model._hidden = "none"

    def __delete__(self, model: Any) -> None:
        self.__get__(model)
        model._hidden = "deleted"
