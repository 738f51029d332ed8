"""The forms that an estimate can take, beside the kernels' own `Lookup`, `Normal` and `Tokens`.

`Tables` is all of a model's together, as the scoring kernels sum them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .._kernels.score.row import Estimate
from .._math.multinomial import Entries, SparseTable
from .._support.typing import JointKey
from ..core import _batch_scoring
from ..core._batch_scoring import WriteScores
from ..core._types import Array, Floats

if TYPE_CHECKING:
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


@dataclass(eq=False)
class Lookups(_batch_scoring.Lookups):
    """The core's look-ups, with what else a model knows of the encoder's columns and pairs."""

    can_be_unseen: Array  # for each of those columns
    pairs: Sequence[JointKey] = ()


class Presence(NamedTuple):
    """Bernoulli's log P(present | class) and log P(absent | class), columns by classes."""

    present: Floats
    absent: Floats


@dataclass(eq=False)
class Tables(_batch_scoring.Tables):
    """All of a model's estimates, with the parts that are made outside the core."""

    lookups: Lookups | None = None
    ferns: FernTable | None = None
    sparse: SparseTable | None = None  # in place of `linear`
    presence: Presence | None = None  # what `linear` and `bias` were made from

    def linear_rows(self, columns: Array | None = None, classes: Any = slice(None)) -> Floats:
        """Those of `linear` for some columns, or all, in whichever form it is kept."""
        if self.sparse is not None:
            return self.sparse.dense(columns, classes)
        assert self.linear is not None
        table = self.linear[:, : len(self.log_prior)]
        return (table if columns is None else table[columns])[:, classes]


AnyEstimate: TypeAlias = Estimate | PairTable | FernTable | Computed | Tables
