"""The compiled model: all that scoring reads, as plain data that later training leaves alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from .._encoding.rows import Encoded, RowFormat
from .._input.labels import Classes
from .._kernels.score.row import Estimate
from .._support.typing import JointKey, Key
from .._terms.estimates import Computed, Tables
from ..core._batch_scoring import BatchScorer
from ..core._types import Array, Floats


@dataclass(eq=False)
class CompiledModel(ABC):
    """A model's estimates, joined into tables. Each backend has a subclass that reads its X.

    Batches, the Scorer, the C interface, explanations and exports all read this.
    """

    owner: str
    classes: Classes
    format: RowFormat
    tables: Tables
    refused: int  # the flags of the values that X may not hold
    threshold: float | None = None
    # Each column's own estimate, if columns have one. They share their memory with `tables`.
    estimates: tuple[Estimate | None, ...] | None = None
    needs_whole_rows: bool = False  # a row adds more than the estimates of the values that it has
    in_tables: Sequence[JointKey] = ()  # the joint terms that are not `computed`
    computed: Mapping[Key, Computed] = field(default_factory=dict)
    # Columns whose scores, by class and column, `tables.log_prior` holds beside the true prior.
    in_start: tuple[Array, Floats] | None = None
    log_prior: Any = None
    accepts_empty_X: ClassVar[bool] = False  # an X without rows gets an empty answer

    def __post_init__(self) -> None:
        if self.log_prior is None:
            self.log_prior = self.tables.log_prior
        self.batch_scorer = BatchScorer(
            self.tables, self.format.schema.size, self.refused, self.threshold
        )
        self.kernel = self.batch_scorer.kernel
        # What turns a column's values into numbers, for the columns that add anything.
        self.readers = {j: x.reader for j, x in enumerate(self.estimates or ()) if x is not None}
        # An array of numbers can be scored as it is.
        is_plain = not (self.computed or self.format.schema.parsed_columns())
        self.reads_arrays = is_plain and all(x is None for x in self.readers.values())

    @abstractmethod
    def encode(self, X: Any) -> Encoded:
        """X, checked and in the form that the kernels score."""

    @abstractmethod
    def term_keys(self) -> Sequence[Key]:
        """The terms of an explanation, after the prior: the columns, and then the joint terms."""

    @abstractmethod
    def term_names(self) -> Sequence[Any]:
        """The names of those."""

    @abstractmethod
    def given_values(self, X: Any, encoded: Floats) -> dict[int, Any]:
        """The values of X's one row that an explanation shows, with None for a missing one."""
