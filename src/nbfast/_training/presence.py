"""Finds the columns that `forget` would leave with more rows than their class has."""

from collections.abc import Mapping

import numpy as np

from .._support.typing import Floats, Key
from .._terms.base import TableTerm


class PresenceIndex:
    """The weight of the rows that had a value, by lane and term.

    To forget a row that lacks a column is wrong if all the class's rows had it. Asking every term
    would cost what the model does. Here only the `stale` ones are asked, and NumPy scans the rest.
    """

    def __init__(self, terms: Mapping[Key, TableTerm]) -> None:
        self.stale = set(terms)
        self._keys: list[Key] = []
        self._places: dict[Key, int] = {}
        self._present: Floats = np.zeros((0, 0))

    def _refresh(self, n_lanes: int, terms: Mapping[Key, TableTerm]) -> None:
        old, needed = self._present, (n_lanes, len(terms))
        if n_lanes > old.shape[0] or len(terms) > old.shape[1]:
            room = np.where(np.greater(needed, old.shape), np.multiply(needed, 2), old.shape)
            grown = np.zeros(room)
            grown[: old.shape[0], : old.shape[1]] = old
            self._present = grown
        lanes = tuple(range(n_lanes))
        for key in self.stale & terms.keys():
            place = self._places.setdefault(key, len(self._places))
            self._keys[place : place + 1] = [key]
            self._present[:n_lanes, place] = terms[key].rows_present(lanes)
        self.stale = set()

    def exceeding(self, rows_left: Floats, terms: Mapping[Key, TableTerm]) -> set[Key]:
        """The keys of the terms that now have more rows, in some lane, than will be left."""
        self._refresh(len(rows_left), terms)
        present = self._present[: len(rows_left), : len(self._keys)]
        lanes = np.flatnonzero(present.max(axis=1) > rows_left)
        return {self._keys[i] for k in lanes for i in np.flatnonzero(present[k] > rows_left[k])}
