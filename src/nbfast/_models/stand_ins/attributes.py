"""The fitted attributes that several stand-ins have."""

from ..._support.typing import Floats
from ..._terms.base import ALL_COLUMNS
from ..._training.state import State
from ..base import Model, compiled_of
from ..fitted import fitted


@fitted
def class_log_prior_(model: Model, state: State) -> Floats:
    """log P(class)."""
    return state.log_prior()


@fitted
def feature_count_(model: Model, state: State) -> Floats:
    """Each column's weighted sum, by class and column."""
    return state.terms[ALL_COLUMNS].counts.array.T


@fitted
def feature_log_prob_(model: Model, state: State) -> Floats:
    """The log of each column's probability (for ComplementNB, its weight) by class."""
    tables = compiled_of(model).tables
    table = tables.linear if tables.presence is None else tables.presence.present
    assert table is not None
    return table[:, : len(state.classes)].T
