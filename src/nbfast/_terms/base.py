"""What training, scoring and saving ask of a term. None of them asks for its kind."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from .._input.dense import Dense
from .._input.faults import Checker
from .._input.sparse import Sparse
from .._kernels.count.update import Journal
from .._kernels.score.row import Estimate
from .._math.binning import Tails
from .._settings import TableSettings
from .._statistics.counting import Targets
from .._statistics.counts import Counts
from .._statistics.refusals import check_whole, never_learnt
from .._support.display import LevelTable
from .._support.typing import Array, Floats, Key, Lanes, Scalar, Tree
from .batch import Batch, BatchColumn
from .cells import Cells
from .section import Section
from .tables import Tables

KINDS: dict[str, type["ColumnTerm"]] = {}
"""The kinds of column by name. A subclass of ColumnTerm that sets `kind` enters itself."""
ALL_COLUMNS: Key = ()
"""The key of a stand-in's one term."""


class Context(NamedTuple):
    """What every column's estimate depends on, besides its own counts and its weight."""

    alpha: float | None  # None means Good-Turing
    lanes: Lanes
    possible: bytes  # for each class, whether its prior is above 0


class Term:
    """Holds one statistic, `counts`, and leaves adding, copying and saving to it."""

    kind: ClassVar[str]
    scorecard_note: ClassVar[str | None] = None  # if its points are not simply added up

    def __init__(self, counts: Any) -> None:
        self.counts = counts

    @property
    def is_empty(self) -> bool:
        return not self.counts.live

    def changed(self, **attributes: Any) -> Self:
        """A term like this one, with which it shares all but these attributes."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **attributes)
        return twin

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        """Stage adding or subtracting `other`, which is given up. Returns this or a new term."""
        counts = self.counts.plus(other.counts, sign, journal)
        return self if counts is self.counts else self.changed(counts=counts)

    def check_forget(self, taken: Self | None, rows_left: Floats) -> None:
        """Refuse to keep more rows of a class than the model will have. Both go by lane."""

    def copy(self, lanes: Lanes) -> Self:
        return self.changed(counts=self.counts.copy(lanes))

    def scaled(self, factor: float) -> Self:
        return self.changed(counts=self.counts.scaled(factor))

    def emptied(self) -> Self:
        """With no counts, and such that any two terms that start from it can be merged."""
        return self.changed(counts=self.counts.emptied())

    def dump(self) -> Tree:
        """What the model file holds. It may share memory with this term."""
        return self.counts.dump()


class TableTerm(Term):
    """A term of NaiveBayes: a column, or a pair of them."""

    @property
    def has_one_level(self) -> bool:
        """Whether it has seen just one value, and so tells no classes apart."""
        return False

    def rows_present(self, lanes: Lanes) -> Floats:
        """The weight of the rows that had a value, by class."""
        return self.counts.gather_totals(lanes)

    def check_forget(self, taken: Self | None, rows_left: Floats) -> None:
        lanes = tuple(range(len(rows_left)))
        present = self.rows_present(lanes) - (0 if taken is None else taken.rows_present(lanes))
        if (present > rows_left).any():
            raise never_learnt()

    def sections(self, context: Context, weight: float) -> Iterable[Section]:
        """Its lines in a scorecard."""
        raise NotImplementedError

    def for_workers(self, tails: Tails | None) -> Self:
        """What each of Dask's workers starts from, if this term was counted on a sample.

        `tails` are those of all the rows, for a column of numbers that the sample is a part of.
        """
        return self.emptied()


class ColumnTerm(TableTerm):
    """One column of NaiveBayes.

    Only `learn_cell`, `plus` and the two estimates meet counts whose lanes are out of order.
    `unlisted` is the weight of the rows that had a value but are not in the counts, if known.
    """

    saved_as: ClassVar[tuple[str, ...]]  # the values of "type" in what `dump` gives
    takes_messages: ClassVar[bool] = False  # as the kind of all columns, X is a list of messages
    needs_sample: ClassVar[bool] = False  # workers must agree on something before they count
    cells_type: ClassVar[type[Cells] | None] = None  # None if it cannot join a pair
    n_own_weights: ClassVar[int] = 0  # see `own_evidence`
    unlisted: Counts | None = None

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @classmethod
    def count(cls, columns: Sequence[BatchColumn], batch: Batch) -> Sequence[Self]:
        """A term for each of a batch's columns of this kind, with the batch's counts alone."""
        raise NotImplementedError

    def learn_cell(self, value: Any, lane: int, journal: Journal) -> bool:
        """Stage one value, which is not missing, without the fixed costs of a batch.

        False sends the whole row through `count`, which has every check and warning.
        """
        return False

    def rows_present(self, lanes: Lanes) -> Floats:
        listed = super().rows_present(lanes)
        return listed + self.unlisted.gather_totals(lanes) if self.unlisted else listed

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        result = super().plus(other, sign, journal)
        if self.unlisted and other.unlisted:
            self.unlisted.plus(other.unlisted, sign, journal)
        elif other.unlisted:
            return result.changed(unlisted=other.unlisted)
        return result

    def copy(self, lanes: Lanes) -> Self:
        return super().copy(lanes).changed(unlisted=self.unlisted and self.unlisted.copy(lanes))

    def emptied(self) -> Self:
        return super().emptied().changed(unlisted=self.unlisted and self.unlisted.emptied())

    def scaled(self, factor: float) -> Self:
        unlisted = self.unlisted and self.unlisted.scaled(factor)
        return super().scaled(factor).changed(unlisted=unlisted)

    def pruned(self, min_count: float) -> Self:
        """Without the levels or tokens that were seen less often. This term is given up."""
        return self

    def lacks(self, cells: Cells) -> set[Scalar]:
        """Those of its cells in pairs that it has no rows in, since it was pruned."""
        return set()

    def dump(self) -> Tree:
        return {**super().dump(), "unlisted": self.unlisted and self.unlisted.dump()}

    def check_whole(self) -> None:
        """Refuse counts from which Good-Turing can estimate nothing."""
        check_whole(self.counts.array)

    def resettled(self, settings: TableSettings, name: Scalar) -> Self:
        """The term under changed settings."""
        return self

    def pair_cells(self, column: BatchColumn, weights: Floats | None) -> Cells:
        """Its cells in pairs, if it has a `cells_type`. `column` has a sample of its rows."""
        raise NotImplementedError

    def with_gaps(self, gaps: Floats, lanes: Lanes) -> Sequence["ColumnTerm"]:
        """What stands for this term, for reading only, if gaps of this weight are evidence."""
        raise NotImplementedError

    def estimate(self, context: Context, weight: float) -> Estimate:
        """weight * log P(value | class), sharing no memory with the term."""
        raise NotImplementedError

    def estimate_for(self, value: Any, context: Context, weight: float) -> Estimate | None:
        """An estimate that is only good for this value, if that is much less work."""
        return None

    def table(self, name: str, classes: Sequence[Scalar], context: Context) -> LevelTable:
        """What `NaiveBayes.table` shows."""
        raise NotImplementedError

    def information(self, context: Context) -> float:
        """The column's mutual information with the class."""
        raise NotImplementedError

    def evidence(self, column: BatchColumn, own: Targets, context: Context) -> Floats:
        """log P(cell | class) by row and class, with each row's `own` weight taken out."""
        raise NotImplementedError

    def own_evidence(
        self, column: BatchColumn, own: Targets, context: Context
    ) -> tuple[Floats, Array] | None:
        """For a kind that has weights of its own to fit, and an offset for each class.

        The evidence by weight, row and class; and which rows get the offsets.
        """
        return None

    def with_own_weights(self, weights: Floats, offsets: Floats) -> Self:
        raise NotImplementedError

    @classmethod
    def restore(cls, tree: Tree, n_classes: int, settings: TableSettings, name: Scalar) -> Self:
        """The term that `dump` gave. The file may hold anything, so check it."""
        raise NotImplementedError


class RowTerm(Term):
    """All the columns of a stand-in. Its lanes are always in order.

    A term that is only a small change to a large one may hold just some `lines` of it.
    """

    lines: Array | None = None

    @classmethod
    def count(
        cls, data: Any, targets: Targets, checker: Checker, settings: Any, known: Self | None
    ) -> Self:
        """A term with the counts of `data`, which is Dense or Sparse, to be added to `known`."""
        raise NotImplementedError

    def moved(self, places: Array, n_columns: int) -> Self:
        """With column j as column places[j]. Only a model of dicts can have more than these."""
        raise NotImplementedError

    def estimate(self, settings: Any, class_counts: Floats, log_prior: Floats) -> Tables:
        raise NotImplementedError

    def sections(self, tables: Tables, class_counts: Floats) -> Sequence[Section]:
        """Its lines in a scorecard, given its `estimate`."""
        return []

    def estimate_for(
        self, row: Dense | Sparse, settings: Any, log_prior: Floats
    ) -> tuple[Sparse, Array, Tables] | None:
        """A row narrowed to its own columns, those columns and their tables, if that is quicker."""
        return None

    @classmethod
    def tree_from_sklearn(cls, model: Any, settings: Any) -> Tree:
        """What `restore` takes, from the fitted attributes of scikit-learn's class."""
        raise NotImplementedError

    @classmethod
    def restore(cls, tree: Tree, n_columns: int, n_classes: int) -> Self:
        raise NotImplementedError
