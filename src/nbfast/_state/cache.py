"""What is derived from a model's counts, and kept until an update makes it stale."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from .._kernels.score.row import Estimate, RowReader, RowScorer
from .._support.typing import Key
from .._terms.base import AnyTerm
from ..core._types import Array, Floats


class PresenceIndex:
    """The weight of the rows that had a value, by class id and column, for the columns `listed`.

    To ask every term would cost what the model does. Here only the `stale` ones are asked again.
    """

    def __init__(self, keys: Iterable[Key]) -> None:
        self.stale = set(keys)
        self.listed: Array = np.zeros(0, bool)
        self.present: Floats = np.zeros((0, 0))

    def refresh(self, terms: Mapping[Key, AnyTerm], n_classes: int, chosen: Iterable[int]) -> None:
        """Of the stale columns, those that are `chosen` are listed, and the others are not."""
        if len(self.listed):
            dropped = [j for j in self.stale if isinstance(j, int) and j < len(self.listed)]
            self.listed[dropped], self.present[:, dropped] = False, 0
        self._make_room(n_classes, 0)
        class_order = tuple(range(n_classes))
        for j in chosen:
            self._make_room(n_classes, j + 1)
            self.listed[j], self.present[:n_classes, j] = True, terms[j].rows_present(class_order)
        self.stale = set()

    def _make_room(self, n_classes: int, n_columns: int) -> None:
        height, width = self.present.shape
        if n_classes > height or n_columns > width:
            more = 2 * n_classes * (n_classes > height), 2 * n_columns * (n_columns > width)
            present = np.pad(self.present, [(0, more[0]), (0, more[1])])
            vars(self).update(present=present, listed=np.pad(self.listed, (0, more[1])))


class Cache:
    """What has been worked out from one `State`. Any of it can be dropped at any time.

    `scorer` and `attributes` share no memory with the terms, so they are read without a lock.
    """

    def __init__(self) -> None:
        self.scorer: RowScorer | None = None
        self.attributes: dict[str, Any] = {}  # the model's fitted attributes
        self.rows_scored = 0  # since the last update
        self.estimates: dict[int, Estimate] = {}  # of the columns
        self.estimated_under = b"", 0  # their `Context.possible` and `n_with_rows`
        self.row_reader: RowReader | None = None
        self.presence: PresenceIndex | None = None  # of all the columns
        self.tick_boxes: PresenceIndex | None = None
        self.never_missing: list[int] | None = None  # and perhaps some that have been since

    def drop(self, touched: Collection[Any]) -> None:
        """Before an update of the terms with these keys."""
        self.scorer, self.attributes, self.rows_scored = None, {}, 0
        for key in touched:
            self.estimates.pop(key, None)
        if self.presence is not None:
            self.presence.stale.update(touched)
        if self.tick_boxes is not None:
            self.tick_boxes.stale.update(touched)
