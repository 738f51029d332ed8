"""Warns when most of a batch's cells in some column are levels that training never saw."""

import numpy as np

from .._encoding.forms import UNSEEN_FORM
from .._input.advice import warn_about_unseen
from ..core._dense import Dense
from ..core._kernels.common import MISSING, UNSEEN
from ..core._kernels.encode.encoder import Encoder
from ..core._levels import levels_of
from ..core._sparse import Sparse
from ..core._types import Array
from .compiled import CompiledModel

_SAMPLE, _LEAST_PRESENT = 64, 5
LEAST_UNSEEN = _LEAST_PRESENT // 2 + 1
"""With fewer rows that have an unseen level, there can be no warning."""


def sampled(n_rows: int) -> Array:
    """The rows that are looked at."""
    n = min(n_rows, _SAMPLE)
    return np.arange(n, dtype=np.intp) * n_rows // n


def scored_levels(values: Array, encoder: Encoder) -> Array:
    """Return the level of each cell of the encoder's columns, with UNSEEN for an unseen form."""
    levels = levels_of(values, encoder)
    if values.dtype == np.float64:
        levels[values[:, encoder.sources] == UNSEEN_FORM] = UNSEEN
    return levels


def warn_of_unseen(model: CompiledModel, data: Dense | Sparse) -> None:
    lookups = model.tables.lookups
    if lookups is None or data.n_rows < _LEAST_PRESENT or not lookups.can_be_unseen.any():
        return
    assert isinstance(data, Dense)
    levels = scored_levels(data.rows(sampled(data.n_rows)), lookups.encoder)
    if UNSEEN not in levels:
        return
    unseen, present = (levels == UNSEEN).sum(axis=0), (levels != MISSING).sum(axis=0)
    most = np.flatnonzero(
        lookups.can_be_unseen & (present >= _LEAST_PRESENT) & (2 * unseen > present)
    )
    if len(most):
        names = map(model.format.schema.name, lookups.encoder.sources[most].tolist())
        warn_about_unseen(dict(zip(names, unseen[most] / present[most], strict=True)))
