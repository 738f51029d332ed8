"""The terms of a log-posterior. Every model is a choice among these, which the kernels sum."""

from collections.abc import Sequence
from typing import NamedTuple

from .._kernels.tables import Encoder
from .._support.typing import Array, Floats


class Lookup(NamedTuple):
    """One line of `table` for each column, chosen by the cell's level."""

    encoder: Encoder
    table: Floats
    categorical: Array  # the encoder's columns in which a level can be unseen


class Gaussians(NamedTuple):
    """log_norm - ((x - mean) * scale)^2 for each column. See Gaussians in structs.pxi."""

    sources: Array
    mean: Floats
    scale: Floats
    log_norm: Floats
    common: Floats


class Deferred(NamedTuple):
    """The arguments of `laplace`, in place of its table: the scorer takes the few logs that a
    row needs from the model's own counts, so it is ready at once after an update.
    """

    counts: Floats
    totals: Floats
    levels: int
    alpha: float
    weight: float


class Presence(NamedTuple):
    """Bernoulli's log P(present | class) and log P(absent | class), columns by classes."""

    present: Floats
    absent: Floats


class Terms(NamedTuple):
    log_prior: Floats
    bounded: bool = True  # no term is infinite
    bias: Floats | None = None  # the prior plus every constant, if there is one
    lookup: Lookup | None = None
    gaussians: Gaussians | None = None
    counts: Floats | Deferred | None = None  # each column's value times its line
    presence: Presence | None = None  # what `counts` and `bias` were made from
    texts: "Sequence[Floats | Deferred]" = ()  # a line for each token
