"""The way from rows to a state: the interface of a family of models, and its trainer."""

from __future__ import annotations

import copy
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from .._input.labels import Classes, Labels, read_labels, read_weights
from .._input.rows import RowFormat
from .._input.schema import KeyRule, Schema
from .._kernels.model import RowModel, RowReader, RowScorer
from .._support.typing import Scalar, Tree
from ..core._threads import read_n_jobs
from ..core._types import Array, Floats
from .scoring import CompiledModel, score_declined
from .settings import Settings
from .state import State, merge

if TYPE_CHECKING:
    from .._table.counted_rows import CountedRows
    from .._table.inference import Census


S = TypeVar("S", bound=Settings)


class Purpose(Enum):
    """The reason why some rows are counted."""

    FIT = auto()  # They are all the rows of a fit, or a sample of those.
    PART_OF_A_FIT = auto()  # They are one of its batches or partitions.
    FIRST_BATCH = auto()  # They start a model in `partial_fit`, so more will come.
    UPDATE = auto()
    FORGET = auto()


class Examples(NamedTuple):
    """The arguments of a training call, as they came. `classes` is that of partial_fit."""

    X: Any
    y: Any
    sample_weight: Any
    purpose: Purpose
    classes: Any = None
    threads: int = 1
    stands_for: Floats | None = None  # in a sample: how many rows of its weight each row is
    censuses: Mapping[Scalar, Census] = MappingProxyType({})  # in a sample: of all the rows
    # In a batch or partition of a fit: the sorted hashes of the sample's rows, whose copies are to
    # be counted, and the number of the sample's classes.
    sampled: tuple[Array, int] | None = None

    def read_targets(self, n_rows: int, owner: str) -> tuple[Labels, Floats | None]:
        """Return the checked labels and sample weights. `owner` names the model in errors."""
        return read_labels(self.y, n_rows, owner), read_weights(self.sample_weight, n_rows)


def reader_of_row_model(
    state: State, row_format: RowFormat, key_rule: Callable[[Any], KeyRule]
) -> RowReader:
    """Return a reader that checks a dict by `key_rule(state)`, which changes as the state learns.

    It holds the state weakly, since the state holds the row model.
    """
    held = weakref.ref(state)
    return row_format.row_reader(lambda row, strict: key_rule(held()).check(row, strict))


class Backend(ABC, Generic[S]):
    """How one family of models, with settings of type S, reads, counts, compiles and saves."""

    owner = ""  # the name of the model's class, for messages

    def for_class(self, name: str) -> Self:
        """Return a copy of this backend for the class of that name."""
        backend = copy.copy(self)
        backend.owner = name
        return backend

    @abstractmethod
    def check_arguments(self, arguments: Mapping[str, Any]) -> S:
        """Return a model's constructor arguments as settings, or refuse one of them."""

    # Reading rows.

    @abstractmethod
    def row_format(self, settings: S, schema: Schema | None) -> RowFormat:
        """Return the format of the rows that a model with this schema takes.

        Without a schema, it is that of the rows that a model will be fitted on, and takes any keys.
        """

    def check_pairing(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Refuse labels or weights that may not be in the order of X's rows."""

    # Training.

    scales_shares: ClassVar[bool] = False  # `fit` scales weights that are shares to a mean of 1
    admits_weightless_rows: ClassVar[bool] = False  # they still add classes and levels

    @abstractmethod
    def count(self, rows: Examples, settings: S, known: State | None) -> State:
        """Return a batch's counts in the columns, intervals and classes of `known`.

        `known` is not changed.
        """

    def needs_sample(self, settings: S, may_have_strings: bool) -> bool:
        """Return whether batches can only be counted alike once a sample has been frozen."""
        return False

    def freeze(self, rows: Examples, settings: S) -> tuple[State, CountedRows | None]:
        """Count a sample, and choose on it whatever must stay fixed from then on.

        The second result has the sample's rows, if weights are to be fitted on them.
        """
        return self.count(rows, settings, None), None

    def fit_weights(self, state: State, of_sample: State, rows: CountedRows) -> State:
        """Return the counts of all the rows, with weights fitted on what `freeze` returned."""
        raise NotImplementedError

    def merge(self, first: State, second: State, has_declared_labels: bool = False) -> State:
        """Return a new state, as if it were counted from the rows of both."""
        return merge(first, second)

    def known_labels(self, labels: Sequence[Scalar], classes: Classes) -> Sequence[Scalar]:
        """Return the labels that `score` was given, as the model spells them."""
        return labels

    def check_change(self, state: State, settings: S) -> None:
        """Refuse new settings that only `fit` could honour."""

    # Scoring.

    @abstractmethod
    def compile(self, state: State) -> CompiledModel:
        """Estimate every term, and join the estimates into the tables that scoring reads."""

    def compile_scorer(self, state: State) -> RowScorer:
        """Compile a state, and return its one-row scorer, which is also put in its cache."""
        state.cache.scorer = RowScorer(self.compile(state), score_declined)
        return state.cache.scorer

    @abstractmethod
    def row_model(self, state: State) -> RowModel:
        """Return the compiled object that learns, forgets and scores single rows in a state."""

    # Saving.

    @abstractmethod
    def dump_terms(self, state: State) -> Tree:
        """Return the model file's "columns" and "statistic". See docs/format.md."""

    @abstractmethod
    def restore_terms(self, tree: Tree, empty: State) -> State:
        """Return a state with the terms of a file, which may hold anything.

        `empty` has the rest of the file's state.
        """


@dataclass(eq=False, repr=False)
class Trainer:
    """A backend with one model's settings, which trains that model.

    This is the one way from rows to a state, for `fit`, `partial_fit`, `forget` and Dask. A batch
    is counted and checked apart from the model, and then added to it in one step. So a call that
    fails or is interrupted changes nothing.
    """

    backend: Backend[Any]
    settings: Settings
    n_jobs: int | None

    def examples(
        self, X: Any, y: Any, sample_weight: Any, purpose: Purpose, **more: Any
    ) -> Examples:
        """Return the arguments of a training call, with this trainer's number of threads."""
        return Examples(X, y, sample_weight, purpose, threads=read_n_jobs(self.n_jobs), **more)

    def fit(self, rows: Examples) -> State:
        """Return a new state from rows that are all in memory, and so are their own sample."""
        state, counted_rows = self.freeze(rows)
        return self.finish(state, state, counted_rows)

    def freeze(self, sample: Examples) -> tuple[State, CountedRows | None]:
        """Count a sample, and fix the terms on it. An error about a value names its row."""
        with self.backend.row_format(self.settings, None).locating(sample.X):
            return self.backend.freeze(sample, self.settings)

    def finish(self, state: State, of_sample: State, counted_rows: CountedRows | None) -> State:
        """Check the counts of all the rows, and fit the weights on the sample if there are any."""
        state.check()
        if counted_rows is None:
            return state
        return self.backend.fit_weights(state, of_sample, counted_rows)

    def count(self, rows: Examples, known: State | None) -> State:
        """Count a batch apart from the model. An error about a value names its row."""
        schema = known.schema if known else None
        with self.backend.row_format(self.settings, schema).locating(rows.X):
            return self.backend.count(rows, self.settings, known)

    def update(self, state: State, rows: Examples) -> State:
        """Add or subtract rows. The result is `state` itself, unless the settings have changed."""
        state = self.under_settings(state)
        change = self.count(rows, state)
        change.check()
        with self.backend.row_format(self.settings, state.schema).locating(rows.X):
            return state.add(change, -1 if rows.purpose is Purpose.FORGET else 1)

    def under_settings(self, state: State) -> State:
        """Return the state under this trainer's settings: itself, or a copy if its own differ."""
        if state.settings is self.settings or state.settings == self.settings:
            state.settings = self.settings
            return state
        self.backend.check_change(state, self.settings)
        result = state.copy().with_settings(self.settings)
        result.check()
        return result
