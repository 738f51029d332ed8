"""Checks of constructor arguments. Each returns a plain copy that can be compared and saved."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sized
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from .._input.cells import WrongType, as_name, plain, shown
from .._input.columns import as_flat_array
from .._kernels.encode.factorize import are_numbers
from .._support.typing import Scalar
from ..core._limits import MAX_ENTRIES

T = TypeVar("T")
_LARGEST = 1e100  # keeps every product of a setting and a count finite


def invalid(name: str, value: Any, wanted: str) -> WrongType:
    """Return the error for an argument that is not as `wanted`, in scikit-learn's wording."""
    return WrongType(f"The {name!r} parameter must be {wanted}. Got {shown(value)} instead.")


def number(name: str, value: Any) -> float:
    """Check for a number from 0 to 1e100."""
    if not isinstance(value, Real) or not 0 <= value <= _LARGEST:  # type: ignore[operator]
        raise invalid(name, value, "a number from 0 to 1e100")
    return float(value)


def whole(name: str, value: Any, least: int, most: int) -> int:
    """Check for an integer from `least` to `most`, inclusive."""
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise invalid(name, value, f"an integer from {least} to {most:,}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    """Check for True or False."""
    if not isinstance(value, bool | np.bool_):
        raise invalid(name, value, "True or False")
    return bool(value)


def choice(name: str, value: Any, choices: tuple[str, ...], besides: str = "") -> str:
    """Check for one of the `choices`. In the error, `besides` follows the list of them."""
    if not isinstance(value, str) or value not in choices:
        raise invalid(name, value, "one of " + ", ".join(map(repr, choices)) + besides)
    return str(value)


def numbers(name: str, value: Any) -> "array[float]":
    """Check for a flat list of finite numbers, and return it as an `array.array`.

    That compares as a tuple does, and is as small and quick to make as a NumPy array.
    """
    if isinstance(value, Sized) and np.iterable(value) and len(value) > MAX_ENTRIES:
        raise invalid(name, value, "at most 2**27 numbers")
    try:
        given = as_flat_array(value)
        if given.ndim == 1 and (given.dtype.kind in "biuf" or are_numbers(given)):
            given = np.asarray(given, np.float64)
            if np.isfinite(given).all():
                return array("d", given.tobytes())
    except (TypeError, ValueError, OverflowError):
        pass
    raise invalid(name, value, "a list of finite numbers")


def scalars(name: str, values: Iterable[Any]) -> list[Scalar | None]:
    """Check for strings, booleans or numbers, and return them as plain Python values."""
    try:
        return [plain(value) for value in values]
    except TypeError:
        raise invalid(name, values, "made of strings, booleans or numbers") from None


def mapping(name: str, value: Mapping[Any, Any], read: Callable[[str, Any], T]) -> dict[Any, T]:
    """Check each value of a mapping with `read`, and return a dict with plain keys."""
    return {
        key: read(f"{name}[{key!r}]", item)
        for key, item in zip(map(as_name, value), value.values(), strict=True)
    }
