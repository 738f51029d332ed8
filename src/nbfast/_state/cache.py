"""What is derived from a model's counts, and kept until an update makes it stale."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .._kernels.score.row import Estimate, RowReader, RowScorer
from .._support.typing import Floats, Key
from .._terms.base import AnyTerm


class PresenceIndex:
    """The weight of the rows that each term has counted, by class, in one array.

    To ask every term would cost what the model does. Here only the `stale` ones are asked again.
    """

    def __init__(self, terms: Mapping[Key, AnyTerm]) -> None:
        self.stale = set(terms)
        self.keys: list[Key] = []
        self._places: dict[Key, int] = {}
        self._present: Floats = np.zeros((0, 0))

    def rows_present(self, n_classes: int, terms: Mapping[Key, AnyTerm]) -> Floats:
        """By class, in the order of arrival, and by term, in the order of `keys`."""
        old, needed = self._present, (n_classes, len(terms))
        if n_classes > old.shape[0] or len(terms) > old.shape[1]:
            shape = np.where(np.greater(needed, old.shape), np.multiply(needed, 2), old.shape)
            grown = np.zeros(shape)
            grown[: old.shape[0], : old.shape[1]] = old
            self._present = grown
        class_order = tuple(range(n_classes))
        for key in self.stale & terms.keys():
            place = self._places.setdefault(key, len(self._places))
            self.keys[place : place + 1] = [key]
            self._present[:n_classes, place] = terms[key].rows_present(class_order)
        self.stale = set()
        return self._present[:n_classes, : len(self.keys)]


class Cache:
    """What has been worked out from one `State`. Any of it can be dropped at any time.

    `scorer` and `attributes` share no memory with the terms, so they are read without a lock.
    """

    def __init__(self) -> None:
        self.scorer: RowScorer | None = None
        self.attributes: dict[str, Any] = {}  # the model's fitted attributes
        self.rows_scored = 0  # since the last update
        self.estimates: dict[int, Estimate] = {}  # of the columns
        self.possible = b""  # `Context.possible` of those estimates
        self.row_reader: RowReader | None = None
        self.presence: PresenceIndex | None = None
        self.never_missing: list[int] | None = None  # and perhaps some that have been since

    def drop(self, touched: Collection[Any]) -> None:
        """Before an update of the terms with these keys."""
        self.scorer, self.attributes, self.rows_scored = None, {}, 0
        for key in touched:
            self.estimates.pop(key, None)
        if self.presence is not None:
            self.presence.stale.update(touched)
