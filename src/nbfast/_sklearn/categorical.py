"""CategoricalNB and its term."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .._input.faults import Checker
from .._input.matrices import narrowed
from .._kernels.model import CodesRowModel, Journal, RowModel
from .._model.base import fitted
from .._model.counts import Counts, TermError, expect, restore_counts, rows_with_counts
from .._model.state import State
from .._model.terms import Context, Lookups, Section, Tables, TermLocation
from .._support.typing import Key, Tree
from ..core._batch_counting import Targets, count_slots, sum_columns
from ..core._dense import Dense
from ..core._estimate import log_conditional
from ..core._kernels.score.batch import new_table, width_for
from ..core._levels import code_encoder, scan, slots_of
from ..core._limits import check_size
from ..core._sparse import Sparse
from ..core._types import Array, Floats
from .base import MATRIX, MatrixBackend, MatrixBatch, MatrixTerm, SklearnModel
from .settings import CategoricalSettings

_ROWS_FOR_GUESS = 4096
"""The largest code of a large X is guessed from this many of its first rows."""
_MOST_GUESSED_COUNTS = 1 << 17
"""A guess is only tried if its codes times columns times classes are fewer than this."""


class Codes(MatrixTerm[CategoricalSettings]):
    """The term of CategoricalNB: the counts of every column's codes, in one table.

    Column j has the codes from 0 to sizes[j] - 1. `counts` has a row for each slot of
    `code_encoder(sizes)`.
    """

    kind = "codes"
    counts: Counts

    def __init__(self, counts: Counts, sizes: Array, table_rows: Array | None = None) -> None:
        self.counts = counts
        self.sizes = sizes
        self.table_rows = table_rows

    @classmethod
    def count(cls, keys: Sequence[Key], batch: MatrixBatch[CategoricalSettings]) -> Sequence[Self]:
        data, targets, checker, settings, known = batch
        assert isinstance(data, Dense)
        least = np.array(1 if settings.min_categories is None else settings.min_categories)
        if least.shape not in ((), (1,), (data.n_columns,)):
            raise ValueError(
                f"'min_categories' should have shape ({data.n_columns},) when an array-like is "
                f"provided. Got {least.shape} instead."
            )
        least = least if known is None else np.maximum(least, known.sizes)
        if guessed := cls._count_by_guess(data, least, targets):
            return [guessed]
        sizes = _sizes_for(data, least, targets, checker)
        encoder = code_encoder(sizes, targets.n_classes)
        if known is None or 8 * data.n_rows * data.n_columns > encoder.slots:
            counts, flags = count_slots(data, encoder, targets)
            checker.check(flags & checker.refused, data)
            counts[encoder.other_slots()] = 0  # in case X changed while it was read
            return [cls(Counts(counts), sizes)]
        # This is a small update to a large table, so count only the slots that it touches.
        slots = slots_of(data.rows(slice(0, data.n_rows)), encoder).ravel()
        starts = np.arange(0, len(slots) + 1, data.n_columns, dtype=np.int32)
        ones, table_rows = narrowed(
            Sparse(starts, slots, np.ones(len(slots)), data.n_rows, encoder.slots)
        )
        return [cls(Counts(sum_columns(ones, targets, 0, None)[0]), sizes, table_rows)]

    @classmethod
    def _count_by_guess(cls, data: Dense, least: Array, targets: Targets) -> Self | None:
        """Count in one pass, guessing that no code is much larger than those of the first rows.

        Return None if the guess is not tried, or is wrong. A cell outside the guess is not counted,
        so the total shows whether there was one. Each column gets at least `least` codes.
        """
        is_small = data.n_rows < 16 * _ROWS_FOR_GUESS
        if is_small or data.dtype.kind == "f" or targets.weights is not None:
            return None
        n_codes = float(data.rows(slice(_ROWS_FOR_GUESS)).max()) + 1
        if not 0 < n_codes * data.n_columns * targets.n_classes < _MOST_GUESSED_COUNTS:
            return None
        guessed = np.full(data.n_columns, int(n_codes + max(1, n_codes // 16)), np.intp)
        encoder = code_encoder(guessed, targets.n_classes)
        counts, _ = count_slots(data, encoder, targets)
        counts[encoder.other_slots()] = 0
        if counts.sum() != data.n_rows * data.n_columns:
            return None
        sizes = [rows_with_counts(table_rows)[-1] + 1 for table_rows in encoder.split(counts)]
        return cls(Counts(counts), guessed)._arranged(
            np.arange(data.n_columns), np.maximum(sizes, least, dtype=np.intp)
        )

    def counts_by_column(self) -> list[Floats]:
        """Return each column's counts, by code and class."""
        return code_encoder(self.sizes).split(self.counts.array)

    def _arranged(self, order: Array, sizes: Array) -> Self:
        """Return a copy that has column order[j] as column j, with room for sizes[j] codes."""
        check_size(sizes.sum(), self.counts.width, f"{sizes.sum():,} codes", "renumber them from 0")
        encoder = code_encoder(sizes)
        old = self.counts_by_column()
        array = np.zeros((encoder.slots, self.counts.width))
        for table_rows, j in zip(encoder.split(array), order.tolist(), strict=True):
            table_rows[: len(old[j])] = old[j][: len(table_rows)]
        return type(self)(Counts(array, self.counts.totals, self.counts.peak), sizes)

    def _grown(self, sizes: Array) -> Self:
        """Return a term with room for sizes[j] codes in column j: this one, or else a copy."""
        same = np.array_equal(sizes, self.sizes)
        return self if same else self._arranged(np.arange(len(sizes)), sizes)

    def moved(self, places: Array, n_columns: int) -> Self:
        order = places.argsort()
        return self._arranged(order, self.sizes[order])

    def plus(self, other: Self, sign: int, journal: Journal) -> Self:
        sizes = np.maximum(self.sizes, other.sizes)
        result = self._grown(sizes)
        try:
            result.counts.add(other._grown(sizes).counts.array, sign, journal, other.table_rows)
        except TermError as error:
            column, code = code_encoder(sizes).locate(error.table_row)
            raise TermError(f"at code {code} {error}", column) from None
        return result

    def row_model(self, settings: CategoricalSettings) -> RowModel:
        # A column's slots begin with those of a missing value and of an unseen one.
        return CodesRowModel(self, settings, code_encoder(self.sizes).missing_slots() + 2)

    def estimate(self, context: Context[CategoricalSettings], weight: float) -> Tables:
        alpha = context.settings.used_alpha
        encoder = code_encoder(self.sizes, width_for(len(context.log_prior)))
        table = new_table(encoder.slots, len(context.log_prior))
        for counts, table_rows in zip(
            encoder.split(self.counts.array), encoder.split(table), strict=True
        ):
            log_conditional(counts, alpha, out=table_rows)
        return Tables(
            context.log_prior, alpha > 0, Lookups(encoder, table, np.ones(len(self.sizes), bool))
        )

    def sections(self, context: Context[CategoricalSettings], weight: float) -> Sequence[Section]:
        alpha = context.settings.used_alpha
        return [
            Section(
                range(len(counts)),
                counts,
                log_conditional(counts, alpha),
                columns=[j] * len(counts),
            )
            for j, counts in enumerate(self.counts_by_column())
        ]

    def dump(self) -> Tree:
        counts = self.counts.array[code_encoder(self.sizes).level_slots()]
        return {**super().dump(), "counts": counts, "sizes": self.sizes.tolist()}

    @classmethod
    def tree_from_sklearn(cls, model: Any, settings: CategoricalSettings) -> Tree:
        counts = Counts(np.array(np.hstack(model.category_count_).T, np.float64, order="C"))
        return counts.dump() | {"sizes": [table.shape[1] for table in model.category_count_]}

    @classmethod
    def restore(cls, tree: Tree, location: TermLocation[CategoricalSettings]) -> Self:
        sizes = tree["sizes"]
        expect(len(sizes) == location.schema.size, "there is not one size for each column")
        expect(all(type(size) is int and size > 0 for size in sizes), "a size is not positive")
        counts = restore_counts(tree, sum(sizes), location.n_classes)
        encoder = code_encoder(np.array(sizes, np.intp))
        return cls(counts.moved(slice(None), encoder.level_slots(), encoder.slots), encoder.sizes)


def _sizes_for(data: Dense, least: Array, targets: Targets, checker: Checker) -> Array:
    """Check the values of X, and return each column's number of codes, which is `least` or more."""
    _, high, flags = scan(data, np.arange(data.n_columns, dtype=np.intp), targets.threads)
    checker.check(int(np.bitwise_or.reduce(flags)), data)
    sizes = np.maximum(np.floor(high) + 1, least)
    widest = int(sizes.argmax())
    check_size(
        float(np.minimum(sizes, 1e30).sum()),
        targets.n_classes,
        f"codes up to {sizes[widest] - 1:.15g} (in column {checker.name_of(widest)!r})",
        "renumber the codes from 0 or use NaiveBayes(kinds='categorical'), which takes any values",
    )
    return sizes.astype(np.intp)


class CategoricalNB(SklearnModel):
    """Naive Bayes for columns of codes 0, 1, 2, ..., in place of scikit-learn's class.

    A code beyond those that a column had in training adds nothing.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every count; 0 is the maximum-likelihood estimate.
    force_alpha : bool, default=True
        If False, an `alpha` below 1e-10 becomes 1e-10.
    fit_prior : bool, default=True
        If False, the prior is uniform.
    class_prior : array-like of shape (n_classes,), optional
        A prior to use as it is.
    min_categories : int or array-like of shape (n_features,), optional
        The least number of codes in each column.
    n_jobs : int, optional
        Threads. None is 1, and -1 is all the CPUs that the process may use.

    Attributes
    ----------
    class_log_prior_ : ndarray of shape (n_classes,)
        log P(class).
    n_categories_ : ndarray of shape (n_features,)
        The number of codes in each column.
    category_count_ : list of ndarray of shape (n_classes, n_codes)
        For each column, how often each code occurs in each class.
    feature_log_prob_ : list of ndarray of shape (n_classes, n_codes)
        For each column, log P(code | class).
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The number of rows in each class, or the sum of their weights.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names. It exists only if they are all strings.
    terms_ : list
        The names of the columns of `contributions`.
    metadata_ : JSON data or None
        What was saved with the file that this model came from.

    Examples
    --------
    >>> from nbfast import CategoricalNB
    >>> CategoricalNB().fit([[0, 2], [0, 1], [1, 0]], ["a", "a", "b"]).predict([[1, 0]]).tolist()
    ['b']
    """

    _backend = MatrixBackend(CategoricalSettings, Codes)
    _poor_score = True
    _input_tags: ClassVar[Mapping[str, bool]] = {"categorical": True, "positive_only": True}

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.min_categories = min_categories
        self.n_jobs = n_jobs

    @fitted
    def class_log_prior_(self, state: State) -> Floats:
        """log P(class)."""
        return state.context().log_prior

    @fitted
    def n_categories_(self, state: State) -> Array:
        """The number of codes in each column."""
        return state.terms[MATRIX].sizes.astype(np.int64)

    @fitted
    def category_count_(self, state: State) -> list[Floats]:
        """For each column, the counts by class and code."""
        return [counts.T for counts in state.terms[MATRIX].counts_by_column()]

    @fitted
    def feature_log_prob_(self, state: State) -> list[Floats]:
        """For each column, log P(code | class) by class and code."""
        lookups = self._compiled().tables.lookups
        assert lookups is not None
        return [logs.T for logs in lookups.encoder.split(lookups.table[:, : len(state.classes)])]
