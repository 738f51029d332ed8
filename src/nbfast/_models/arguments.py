"""Tells whether a model's arguments are still those that were checked, without checking them."""

import copy
import operator
from typing import Any

_IMMUTABLE = {str, int, float, bool, tuple, type(None)}
MOST_COMPARED = 256
"""A longer dict, list or array is only seen to change with its length, or by `set_params`."""


class Arguments:
    """A model's arguments at one time. Users may assign others, or edit a dict or list in place."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self._values = values
        mutable = [value for value in values if type(value) not in _IMMUTABLE]
        self._long = [(x, len(x)) for x in mutable if operator.length_hint(x) > MOST_COMPARED]
        self._short = [x for x in mutable if operator.length_hint(x) <= MOST_COMPARED]
        self._comparable = all(isinstance(value, dict | list) for value in self._short)
        self._copies = copy.deepcopy(self._short) if self._comparable else None

    def are(self, values: tuple[Any, ...]) -> bool:
        if not (self._comparable and all(map(operator.is_, values, self._values))):
            return False
        if self._long and any(len(value) != length for value, length in self._long):
            return False
        try:
            return self._short == self._copies
        except ValueError:  # they hold an array
            return False
