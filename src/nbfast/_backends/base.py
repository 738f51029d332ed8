"""The interface of a family of models, and what its methods are given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from .._encoding.rows import RowFormat
from .._input.census import Census
from .._input.labels import Classes, Labels, read_labels, read_weights
from .._input.schema import Schema
from .._math.binning import Tails
from .._scoring.compiled import CompiledModel
from .._settings.base import Settings
from .._state.merge import merge
from .._state.state import State
from .._support.typing import Array, Floats, Scalar, Tree
from .._terms.counted_rows import CountedRows

S = TypeVar("S", bound=Settings)


class Examples(NamedTuple):
    """The arguments of a training call, as they came. `classes` is that of partial_fit."""

    X: Any
    y: Any
    sample_weight: Any = None
    classes: Any = None
    threads: int = 1
    may_be_shares: bool = False  # said of the weights, which are otherwise counts
    stands_for: Floats | None = None  # in a sample: how many rows of its weight each row is
    is_part_of_a_fit: bool = False  # a piece of the rows, of which a sample was frozen
    is_first_batch: bool = False  # of partial_fit, so more will come
    # In a piece of a fit: the sorted hashes of the sample's rows, whose copies are to be counted,
    # and the number of its classes.
    sampled: tuple[Array, int] | None = None
    is_forgotten: bool = False  # its counts are to be subtracted
    censuses: Mapping[Scalar, Census] = MappingProxyType({})  # in a sample: of all the rows

    def read_targets(self, n_rows: int, owner: str) -> tuple[Labels, Floats | None]:
        labels = read_labels(self.y, n_rows, owner)
        return labels, read_weights(self.sample_weight, n_rows)


class Sample(NamedTuple):
    """The rows on which a fit chooses kinds, intervals, joint terms and weights.

    Unless they are all the rows, `tails` has the extreme values of all.
    """

    rows: Examples
    tails: Mapping[int, Tails] = MappingProxyType({})


class Frozen(NamedTuple):
    """A sample's counts, with all that was chosen on it. `rows` is for fitting the weights."""

    state: State
    rows: CountedRows | None = None


@dataclass(frozen=True, kw_only=True)
class Backend(ABC, Generic[S]):
    """How one family of models, with settings of type S, reads, counts, compiles and saves."""

    owner: str = ""  # the model's class, for messages

    @abstractmethod
    def check_arguments(self, arguments: Mapping[str, Any]) -> S: ...

    # Reading rows.

    @abstractmethod
    def row_format(self, settings: S, schema: Schema | None) -> RowFormat:
        """Without a schema, that of the rows that a model will be fitted on. It takes any keys."""

    def check_pairing(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Refuse labels or weights that may not be in the order of X's rows."""

    # Training.

    scales_shares: ClassVar[bool] = False  # `fit` scales weights that are shares to a mean of 1
    admits_weightless_rows: ClassVar[bool] = False  # they still add classes and levels

    @abstractmethod
    def count(self, rows: Examples, settings: S, known: State | None) -> State:
        """A batch's counts, in the columns, intervals and classes of `known`, which stays as is."""

    def learn_row(self, state: State, row: Any, label: Any) -> bool:
        """Add a row without the fixed costs of a batch, or return False to have it counted."""
        return False

    def needs_sample(self, settings: S, may_have_strings: bool) -> bool:
        """Whether pieces of the rows can only be counted alike once a sample has been frozen."""
        return False

    def freeze(self, sample: Sample, settings: S) -> Frozen:
        """Count a sample, and choose on it whatever must stay fixed from then on."""
        return Frozen(self.count(sample.rows, settings, None))

    def finish(self, state: State, frozen: Frozen) -> State:
        """The model, from the counts of all the rows. `state` may be modified."""
        return state

    def merge(self, first: State, second: State, has_declared_labels: bool = False) -> State:
        """A new state, as if it were counted from the rows of both."""
        return merge(first, second)

    def known_labels(self, labels: Sequence[Scalar], classes: Classes) -> Sequence[Scalar]:
        """The labels that `score` was given, as the model spells them."""
        return labels

    def check_change(self, state: State, settings: S) -> None:
        """Refuse new settings that only `fit` could honour."""

    # Scoring.

    @abstractmethod
    def compile(self, state: State) -> CompiledModel: ...

    @abstractmethod
    def score_uncompiled(self, state: State, row: Any, want: int) -> Any:
        """A label or a dict of probabilities, from the estimates of the row's own values alone.

        To compile a model costs what the model does, and in a stream the next update would waste
        that. None means that the caller should compile it after all.
        """

    # Saving.

    @abstractmethod
    def dump_terms(self, state: State) -> Tree:
        """The model file's "columns" and "statistic". See docs/format.md."""

    @abstractmethod
    def restore_terms(self, tree: Tree, empty: State) -> State:
        """With the terms of a file, which may hold anything. `empty` has the rest of it."""
