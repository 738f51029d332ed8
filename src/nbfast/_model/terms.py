"""The interface of a term, one summand of the log-posterior, and the forms of its estimate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

from .._input.notation import Notation
from .._input.schema import Schema
from .._kernels.model import Estimate, Journal
from .._support.typing import ClassOrder, JointKey, Key, Scalar, Tree
from ..core import _batch_scoring
from ..core._kernels.encode.encoder import Encoder
from ..core._types import Array, Floats
from .counts import Statistic, TermError, never_learnt
from .multinomial import Entries, SparseTable
from .settings import Settings

if TYPE_CHECKING:
    from .._table.joint_bins import JointBins


NO_LINES = "Gaussian columns have no lines, since their points vary with the value"
S = TypeVar("S", bound=Settings)
B = TypeVar("B")

# The forms that an estimate can take, beside the kernels' `Lookup`, `Normal` and `Tokens`.


class PairTable(NamedTuple):
    """A pair's estimate: `table` goes by the first column's bin, the second's, and the class."""

    bins: tuple[JointBins, JointBins]
    table: Floats


class FernTable(NamedTuple):
    """The ferns' estimate: what each of the ascending `cells` adds to some classes. See `Ferns`."""

    bins: Sequence[JointBins]
    tests: Array
    cells: Array
    entries: Entries
    offsets: Floats
    stand_ins: Array


class Lookups(NamedTuple):
    """The core's look-ups, with what else a model knows of the encoder's columns and pairs."""

    encoder: Encoder
    table: Floats
    can_be_unseen: Array  # for each of those columns
    pairs: Sequence[JointKey] = ()


class Presence(NamedTuple):
    """Bernoulli's log P(present | class) and log P(absent | class), columns by classes."""

    present: Floats
    absent: Floats


@dataclass(eq=False, repr=False)
class Tables(_batch_scoring.Tables):
    """All of a model's estimates together, as the scoring kernels sum them.

    This adds to the core's tables the parts that are made outside the core.
    """

    lookups: Lookups | None = None  # type: ignore[assignment]
    ferns: FernTable | None = None
    sparse: SparseTable | None = None  # in place of `linear`
    presence: Presence | None = None  # what `linear` and `bias` were made from

    def linear_rows(self, columns: Array | None = None, classes: Any = slice(None)) -> Floats:
        """Return the rows of `linear` for some columns, or all, even if it is kept as `sparse`."""
        if self.sparse is not None:
            return self.sparse.dense(columns, classes)
        assert self.linear is not None
        table = self.linear[:, : len(self.log_prior)]
        return (table if columns is None else table[columns])[:, classes]


AnyEstimate: TypeAlias = Estimate | PairTable | FernTable | Tables


# The interface by which every term is counted, updated, estimated, shown and saved.


class Context(NamedTuple, Generic[S]):
    """What a term's estimate may depend on, besides its own counts and its weight."""

    settings: S
    class_counts: Floats
    n_with_rows: int  # the number of classes whose count is above 0
    peak: float  # the largest class count that was ever subtracted from
    log_prior: Floats
    possible: bytes  # for each class, whether its prior is above 0
    class_order: ClassOrder
    notations: Mapping[Scalar, Notation]


class TermLocation(NamedTuple, Generic[S]):
    """What a term is told of its model as it is restored. `terms` are those that come before it."""

    key: Key
    settings: S
    schema: Schema
    n_classes: int
    terms: Mapping[Key, Term[S, Any]]

    @property
    def name(self) -> Any:
        return self.schema.name_of_term(self.key)


class Section(NamedTuple):
    """A part of a scorecard: levels, with their counts and unweighted logs by class."""

    levels: Sequence[Any]  # None stands for missing values
    counts: Floats
    logs: Floats
    weight: float = 1.0
    bounds: Sequence[Any] = ()  # (low, high) for each of the first levels, if they are bins
    columns: Sequence[int] = ()  # each level's column, if the term has many


class Term(ABC, Generic[S, B]):
    """One summand of the log-posterior, for settings of type S and batches of type B.

    It holds one statistic, `counts`, and leaves adding, copying and saving to that. Classes that
    came late are stored last. Only the methods that update, estimate or take an order meet them
    so; before any other is called, the classes have been sorted.
    """

    kind: ClassVar[str]
    scorecard_note: ClassVar[str | None] = None  # if its points are not simply added up

    is_undecided = False  # it has only seen markers, so that numbers may yet take its place

    def __init__(self, counts: Statistic) -> None:
        self.counts = counts

    @property
    def n_dense_rows(self) -> int:
        """The number of table rows that hold a count for every class. Size limits apply to this."""
        return self.counts.size

    @property
    def n_scorecard_lines(self) -> int:
        """The approximate number of lines that this term has in a scorecard."""
        return max(self.counts.size, self.counts.live)

    def changed(self, **attributes: Any) -> Self:
        """Return a shallow copy of this term, with these attributes replaced."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **attributes)
        return twin

    def named_in_error(self, key: Key, schema: Schema, error: TermError) -> str:
        """Return the words that name this term at the start of an error's message."""
        return f"the {self.kind} {schema.name_of_term(key)!r}"

    # Counting.

    @classmethod
    @abstractmethod
    def count(cls, keys: Sequence[Key], batch: B) -> Sequence[Self]:
        """Return a term for each key, with only the batch's counts, to be added to the model's."""

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        """Stage adding or subtracting `other`, which may be modified.

        Return the term that holds the sum once the journal is committed.
        """
        counts = self.counts.plus(other.counts, sign, journal)
        return self if counts is self.counts else self.changed(counts=counts)

    def rows_present(self, class_order: ClassOrder) -> Floats:
        """Return the weight of the rows that this term has counted, by class."""
        return self.counts.gather_totals(class_order)

    def check_forget(self, taken: Self | None, rows_left: Floats) -> None:
        """Refuse to forget `taken` if this term would keep more of a class than `rows_left`."""
        class_order = tuple(range(len(rows_left)))
        present = self.rows_present(class_order)
        if taken is not None:
            present = present - taken.rows_present(class_order)
        if (present > rows_left).any():
            raise never_learnt()

    def check_whole(self) -> None:
        """Refuse counts from which Good-Turing can estimate nothing, if it is used on them."""

    # Copies.

    def copy(self, class_order: ClassOrder) -> Self:
        """Return a copy whose counts share nothing, with the classes in this order."""
        return self.changed(counts=self.counts.copy(class_order))

    def scaled(self, factor: float) -> Self:
        """Return a copy with every count multiplied by `factor`."""
        return self.changed(counts=self.counts.scaled(factor))

    def emptied(self) -> Self:
        """Return a copy without counts. Any two terms that start from it can be merged."""
        return self.changed(counts=self.counts.emptied())

    def with_settings(self, settings: S, name: Any) -> Self:
        """Return this term as it is under other settings. `name` is its name in the model."""
        return self

    def moved(self, places: Array, n_columns: int) -> Self:
        """Return this term for a model whose column j has become column places[j]."""
        return self

    # Estimating and showing.

    def summands(self, context: Context[S], name: Any) -> Sequence[Term[S, B]]:
        """Return what stands for this term in a score: itself, unless missing values count too."""
        return [self]

    @abstractmethod
    def estimate(self, context: Context[S], weight: float) -> AnyEstimate:
        """Return weight * log P(values | class), in a form that shares no memory with the term."""

    def sections(self, context: Context[S], weight: float) -> Iterable[Section]:
        """Return this term's part of a scorecard."""
        return []

    # Saving.

    def dump(self) -> Tree:
        """Return what the model file holds of this term, which may share memory with it."""
        return self.counts.dump()

    @classmethod
    @abstractmethod
    def restore(cls, tree: Tree, location: TermLocation[S]) -> Self:
        """Return the term that `dump` saved. The file may hold anything, so check it."""


AnyTerm: TypeAlias = Term[Any, Any]
