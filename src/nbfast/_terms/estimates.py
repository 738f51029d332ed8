"""The forms that an estimate can take, beside the kernels' own `Lookup`, `Normal` and `Tokens`.

`Tables` is all of a model's together, as the scoring kernels sum them.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._encoding.rows import WriteScores
from .._kernels.score.row import Estimate
from .._math.multinomial import Entries, SparseTable
from .._support.typing import JointKey
from ..core._kernels.encode.encoder import Encoder
from ..core._kernels.score.batch import new_table
from ..core._types import Array, Floats
from .batch import Features
from .joint_bins import JointBins


class PairTable(NamedTuple):
    """A pair's estimate: `table` goes by the first column's bin, the second's, and the class."""

    bins: tuple[JointBins, JointBins]
    table: Floats


class FernTable(NamedTuple):
    """The ferns' estimate: what each fern's each cell adds to some classes. See `Ferns`."""

    bins: Sequence[JointBins]
    tests: Array
    entries: Entries
    offsets: Floats
    stand_ins: Array


class Computed(NamedTuple):
    """An estimate that works out its own scores, which the kernels only add.

    `scores_for` takes the `Features` of a batch, and gives a function that writes their scores.
    """

    scores_for: Callable[[Features], WriteScores]


class Lookups(NamedTuple):
    """One row of `table` for each of the encoder's columns, chosen by the cell's level.

    And one for each of its pairs, whose keys are `pairs`.
    """

    encoder: Encoder
    table: Floats
    can_be_unseen: Array  # for each of those columns
    pairs: Sequence[JointKey] = ()


class Gaussians(NamedTuple):
    """The estimates of all of a model's Gaussian columns.

    log_norm - ((x - mean) * scale)^2 for each of the columns `sources`.

    A column that is the same for all classes has zeros there, so that it cannot drown the others.
    It enters only the joint probability, as a row of `shared`: source, mean, scale, log_norm.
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
    """All of a model's estimates, as the scoring kernels sum them. It has some of these parts."""

    log_prior: Floats
    bounded: bool  # no term is infinite
    lookups: Lookups | None = None
    gaussians: Gaussians | None = None
    linear: Floats | None = None  # each column's value times its table row
    n_computed: int = 0  # text columns and `Computed` terms, which bring their own scores
    bias: Floats | None = None  # where the scores start, if not from the prior
    presence: Presence | None = None  # what `linear` and `bias` were made from
    ferns: FernTable | None = None
    sparse: SparseTable | None = None  # in place of `linear`

    def linear_rows(self, columns: Array | None = None, classes: Any = slice(None)) -> Floats:
        """Those of `linear` for some columns, or all, in whichever form it is kept."""
        if self.sparse is not None:
            return self.sparse.dense(columns, classes)
        assert self.linear is not None
        table = self.linear[:, : len(self.log_prior)]
        return (table if columns is None else table[columns])[:, classes]


AnyEstimate: TypeAlias = Estimate | PairTable | FernTable | Computed | Tables


def new_parameters(n_columns: int, n_classes: int) -> Floats:
    """Room for three tables: the mean, scale and log_norm of `densities`."""
    return new_table(3 * n_columns, n_classes).reshape(3, n_columns, -1)


def gaussians_of(sources: Array, parameters: Floats, is_shared: Array) -> Gaussians:
    """From `new_parameters`, once they are filled. They may be modified."""
    shared = np.column_stack([sources[is_shared], *parameters[:, is_shared, 0]])
    parameters[:, is_shared] = 0
    mean, scale, log_norm = parameters
    return Gaussians(sources, mean, scale, log_norm, shared)
