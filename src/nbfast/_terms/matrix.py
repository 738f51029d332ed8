"""The term of a scikit-learn class: one for all its columns."""

from abc import abstractmethod
from typing import Any, Generic, NamedTuple, Self, TypeVar

from .._input.faults import Checker
from .._input.schema import Schema
from .._settings.sklearn import MatrixSettings
from .._statistics.errors import TermError
from .._support.typing import JointKey, Key, Tree
from ..core._batch_counting import Targets
from ..core._dense import Dense
from ..core._sparse import Sparse
from ..core._types import Array, Floats
from .base import Context, Term
from .estimates import Tables

MATRIX = JointKey((), "matrix")
"""The key of that term."""
M = TypeVar("M", bound=MatrixSettings)


class MatrixBatch(NamedTuple, Generic[M]):
    """Rows of numbers with their targets. `known` is the model's term, if it has one yet."""

    data: Dense | Sparse
    targets: Targets
    checker: Checker
    settings: M
    known: Any


class MatrixTerm(Term[M, MatrixBatch[M]]):
    """A term of all the columns.

    Only a fit brings it classes, so they are in order when it is read.
    A term that is only a small change to a large one may hold just some `table_rows` of it.
    """

    table_rows: Array | None = None

    def named_in_error(self, key: Key, schema: Schema, error: TermError) -> str:
        return f"column {schema.name(error.table_row)!r}"

    def check_forget(self, taken: Self | None, rows_left: Floats) -> None:
        """Its totals are sums of values, which say nothing of the rows that are left."""

    @abstractmethod
    def estimate(self, context: Context[M], weight: float) -> Tables: ...

    def estimate_for(self, row: Sparse, context: Context[M]) -> tuple[Sparse, Array, Tables] | None:
        """A row narrowed to its own columns, those columns and their tables, if that is quicker."""
        return None

    @classmethod
    def arguments_from_sklearn(cls, model: Any, settings: M) -> dict[str, Any]:
        """Those that must differ from a scikit-learn model's, for its answers to be kept."""
        return {}

    @classmethod
    @abstractmethod
    def tree_from_sklearn(cls, model: Any, settings: M) -> Tree:
        """What `restore` takes, from the fitted attributes of scikit-learn's class."""
