"""Estimates in the form that the scoring kernels sum: tables with a padded line for each level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.encode import Encoder
from .._kernels.score import new_table
from .._support.typing import Array, Floats


class Lookups(NamedTuple):
    """One line of `table` for each of the encoder's columns, chosen by the cell's level."""

    encoder: Encoder
    table: Floats
    can_be_unseen: Array  # for each of those columns


class Gaussians(NamedTuple):
    """log_norm - ((x - mean) * scale)^2 for each of the columns `sources`.

    A column that is the same for all classes has zeros there, so that it cannot drown the others.
    It enters only the joint probability, as a line of `shared`: source, mean, scale, log_norm.
    """

    sources: Array
    mean: Floats
    scale: Floats
    log_norm: Floats
    shared: Floats


class Presence(NamedTuple):
    """Bernoulli's log P(present | class) and log P(absent | class), columns by classes."""

    present: Floats
    absent: Floats


class Tables(NamedTuple):
    """Every model is a choice among these parts."""

    log_prior: Floats
    bounded: bool  # no term is infinite
    lookups: Lookups | None = None
    gaussians: Gaussians | None = None
    linear: Floats | None = None  # each column's value times its line
    texts: Sequence[Floats] = ()  # for each text column, a line for each token
    bias: Floats | None = None  # where the scores start, if not from the prior
    presence: Presence | None = None  # what `linear` and `bias` were made from


def gaussians_of(sources: Array, parameters: Floats, is_shared: Array) -> Gaussians:
    """From the results of `densities`."""
    _, n_columns, n_classes = parameters.shape
    mean, scale, log_norm = tables = [new_table(n_columns, n_classes) for _ in parameters]
    for table, values in zip(tables, parameters, strict=True):
        table[:, :n_classes] = values
        table[is_shared] = 0
    shared = np.column_stack([sources[is_shared], *parameters[:, is_shared, 0]])
    return Gaussians(sources, mean, scale, log_norm, shared)
