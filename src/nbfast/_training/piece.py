"""Some of the rows of a fit: a batch, or one of Dask's partitions."""

from typing import Any, NamedTuple

import numpy as np

from .._input.labels import WeightSummary, read_labels, read_weights
from ..core._types import Floats


class Piece(NamedTuple):
    """Rows with their labels. `weights` is None if none were given."""

    number: int
    X: Any
    y: Any
    weights: Floats | None

    @classmethod
    def read(cls, number: int, X: Any, y: Any, sample_weight: Any) -> "Piece":
        if sample_weight is None or not np.any(np.asarray(sample_weight)):
            return cls(number, X, y, None if sample_weight is None else np.zeros(len(y)))
        return cls(number, X, y, read_weights(sample_weight, len(y)))

    @property
    def is_weightless(self) -> bool:
        return not len(self.y) or (self.weights is not None and not self.weights.any())

    def summary(self) -> WeightSummary:
        """Of a piece that is not weightless.

        Without weights it has no shares to need its labels.
        """
        if self.weights is None:
            return WeightSummary(float(len(self.y)), len(self.y), 1.0, frozenset())
        return WeightSummary.of(read_labels(self.y, None, "fit"), self.weights)
