"""All that a fitted model knows, and how a change or another model is added to it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .._input.cells import CellError, in_column, shown
from .._input.labels import Classes
from .._input.notation import PLAIN_NUMBERS, Notation
from .._input.schema import Schema
from .._kernels.model import ROUNDING, Journal, RowColumns, RowModel, RowScorer, add_to_tally
from .._support.typing import Key, Scalar, column_keys_of, joint_keys_of, sorted_keys
from ..core._limits import check_size
from ..core._types import Floats
from .counts import Counts, TermError, never_learnt
from .settings import Settings
from .terms import AnyTerm, Context

if TYPE_CHECKING:
    from .._table.counted_rows import Copies
    from .._table.streams import Tally
    from .._table.terms import ColumnTerm


T = TypeVar("T")


class PresenceIndex:
    """The weight of the rows that had a value, by class id and column.

    To ask every term would cost what the model does. Here only the `stale` ones are asked again.
    """

    def __init__(self, keys: Iterable[Key]) -> None:
        self.stale = set(keys)
        self._present: Floats = np.zeros((0, 0))

    def refreshed(self, terms: Mapping[Key, AnyTerm], n_classes: int, n_columns: int) -> Floats:
        """Bring the stale columns up to date, and return the weights."""
        height, width = self._present.shape
        if n_classes > height or n_columns > width:  # It grows with room to spare.
            more_classes = 2 * n_classes if n_classes > height else 0
            more_columns = 2 * n_columns if n_columns > width else 0
            self._present = np.pad(self._present, [(0, more_classes), (0, more_columns)])
        class_order = tuple(range(n_classes))
        for j in column_keys_of(self.stale):
            self._present[:n_classes, j] = terms[j].rows_present(class_order) if j in terms else 0
        self.stale = set()
        return self._present[:n_classes, :n_columns]


class Cache:
    """What has been worked out from one `State`, and is kept until an update makes it stale.

    Any of it can be dropped at any time. `scorer` and `attributes` share no memory with the terms,
    so they are read without a lock.
    """

    def __init__(self) -> None:
        self.scorer: RowScorer | None = None
        self.attributes: dict[str, Any] = {}  # the model's fitted attributes
        self.row_model: RowModel | None = None
        self.row_columns = RowColumns()
        self.presence: PresenceIndex | None = None
        # The columns that have had no missing value, and perhaps some that have had one since.
        self.never_missing: list[int] | None = None

    def drop_terms(self, keys: Collection[Key]) -> None:
        """Drop what goes by the terms with these keys, which are about to be replaced."""
        for key in keys:
            self.row_columns.drop(key)
        if self.presence is not None:
            self.presence.stale.update(keys)


class State:
    """Everything that a fitted model knows: its terms by key, settings, columns and classes.

    The counts of one batch are a State too, which `add` adds to the model's: all of them, or none.
    Updates work in place, so a model's state is read under the model's lock.
    """

    # These two are set only in the counts of an update.
    settled: Collection[int] = ()  # the columns whose tallies end with it
    recounted: Collection[int] = ()  # the columns whose counts so far it replaces
    # Only in the counts of a fit's batches or partitions: the copies of the sample's rows.
    copies: Copies | None = None

    def __init__(
        self,
        settings: Any,
        schema: Schema,
        classes: Classes,
        class_counts: Counts,
        terms: dict[Key, Any],
        weights: dict[Key, float] | None = None,
        tallies: dict[int, Tally] | None = None,
    ) -> None:
        self.settings = settings
        self.schema = schema
        self.classes = classes
        self.class_counts = class_counts
        self.terms = terms
        self.weights = weights or {}  # those that were fitted
        self.tallies = tallies or {}  # of the columns that a stream may yet read in another way
        self.joint_keys = joint_keys_of(terms)  # updates bring no new ones
        self.n_table_rows = sum(term.n_dense_rows for term in terms.values())
        self.cache = Cache()
        self._has_late_classes = False
        self.is_shared = False  # with a scorer, so that an update must first copy it

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the state for Dask's workers, without its cache or its tallies."""
        self.sort_classes()
        parts = self.settings, self.schema, self.classes, self.class_counts
        return State, (*parts, self.terms, self.weights)

    def columns(self) -> dict[int, ColumnTerm]:
        """Return the terms of one column each, by position and in order."""
        return {j: self.terms[j] for j in column_keys_of(self.terms)}

    def mapped(self, change: Callable[[Key, Any], T]) -> dict[Key, T]:
        """Return `change(key, term)` for each term. If it refuses one, the error names the term."""
        results = {}
        for key, term in self.terms.items():
            try:
                results[key] = change(key, term)
            except TermError as error:
                raise self._named(key, error) from None
        return results

    def _named(self, key: Key, error: TermError) -> ValueError:
        return ValueError(f"{self.terms[key].named_in_error(key, self.schema, error)} {error}")

    def check(self) -> None:
        """Refuse a state, or a change to one, from which its settings can estimate nothing."""
        if self.settings.needs_whole_counts:
            self.mapped(lambda _, term: term.check_whole())
        self.settings.check_fit(self.schema, self.classes, self.class_counts.array)

    # Copies.

    def copy(self, classes: Classes | None = None) -> State:
        """Return a copy that shares nothing and has its classes sorted, perhaps more `classes`."""
        twin = self._with_sorted_classes(classes)
        twin.tallies = {j: tally.copy() for j, tally in self.tallies.items()}
        return twin

    def _with_sorted_classes(self, classes: Classes | None = None) -> State:
        """Return what `copy` does, but without the tallies."""
        classes = (classes or self.classes).in_order()
        class_order = tuple(self.classes.ids_of(classes.labels).tolist())
        return State(
            self.settings,
            self.schema.copy(),
            classes,
            self.class_counts.copy(class_order),
            self.mapped(lambda _, term: term.copy(class_order)),
            dict(self.weights),
        )

    def emptied(self, empty: Callable[[Key, Any], Any] = lambda _, term: term.emptied()) -> State:
        """Return a copy without counts, in which each term is `empty(key, term)`."""
        terms = self.sort_classes().mapped(empty)
        counts = self.class_counts.emptied()
        schema = self.schema.copy()
        schema.is_stream = False
        return State(
            self.settings, schema, self.classes.in_order(), counts, terms, dict(self.weights)
        )

    def scaled(self, factor: float) -> State:
        """Return a copy with every count multiplied by `factor`."""
        self.sort_classes()
        return State(
            self.settings,
            self.schema,
            self.classes,
            self.class_counts.scaled(factor),
            self.mapped(lambda _, term: term.scaled(factor)),
            self.weights,
            {j: tally.scaled(factor) for j, tally in self.tallies.items()},
        )

    def with_terms(self, terms: dict[Key, Any], weights: dict[Key, float]) -> State:
        """Return a state with other terms, to replace this one. Its columns are settled."""
        return State(self.settings, self.schema, self.classes, self.class_counts, terms, weights)

    def with_settings(self, settings: Settings) -> State:
        """Return a state under other settings, to replace this one.

        It keeps the fitted weights if those settings ask for any.
        """
        name_of = self.schema.name_of_term
        terms = self.mapped(lambda key, term: term.with_settings(settings, name_of(key)))
        weights = self.weights if settings.fits_weights else {}
        return State(
            settings, self.schema, self.classes, self.class_counts, terms, weights, self.tallies
        )

    def sort_classes(self) -> State:
        """Sort the late classes in among the others, as readers of the whole model expect."""
        if self._has_late_classes:
            ordered = self._with_sorted_classes()
            # These go by class id, or hold the terms that are replaced.
            vars(self.cache).update(presence=None, row_model=None, row_columns=RowColumns())
            # Swap these in one step, so that an interrupt cannot leave two orders mixed.
            names = ("classes", "class_counts", "terms", "n_table_rows", "_has_late_classes")
            vars(self).update({name: vars(ordered)[name] for name in names})
        return self

    # Updates.

    def add(self, change: State, sign: int) -> State:
        """Add or subtract a change that has this state's columns and classes, and perhaps more."""
        journal = Journal()
        try:
            self.class_counts.add(change.class_counts.array, sign, journal)
        except TermError:
            label = change.classes.by_id[self._rows_left(change).argmin()]
            raise ValueError(
                f"class {label!r} would have a count below zero: these rows were not all learnt"
            ) from None
        n_classes = len(change.classes)
        if n_classes > len(self.classes):
            check_size(self.n_table_rows, n_classes, f"{self.n_table_rows:,} levels")
            journal.defer(vars(self).update, {"classes": change.classes, "_has_late_classes": True})
        for j in self.terms.keys() & change.recounted:
            journal.new_table_rows -= self.terms[j].n_dense_rows
            journal.defer(self.terms.pop, j)
            self.cache.never_missing = None
        sums = change.mapped(lambda key, term: self._stage_sum(key, term, sign, journal, change))
        journal.defer(self.terms.update, sums)
        self._stage_tallies(change, sign, journal)
        if sign < 0:
            self._check_forget(change)
            self.cache.never_missing = None
        elif change.schema is not self.schema:
            journal.defer(setattr, self, "schema", change.schema)
        self.prepare_commit(journal, n_classes)
        self.cache.row_model = None
        self.cache.drop_terms([*sums, *change.recounted])
        journal.commit()
        return self

    def stage_replacements(self, terms: Mapping[Key, AnyTerm], journal: Journal) -> None:
        """Stage putting these terms in place of those that have their keys."""
        for key, term in terms.items():
            journal.new_table_rows += term.n_dense_rows - self.terms[key].n_dense_rows
        journal.defer(self.terms.update, terms)
        self.cache.drop_terms(terms)

    def _stage_tallies(self, change: State, sign: int, journal: Journal) -> None:
        """Stage the change's tallies. A tally ends if it lacks rows that are forgotten."""
        for j in change.settled:
            journal.defer(self.tallies.pop, j, None)
        for j, tally in change.tallies.items():
            if j not in self.tallies:
                journal.defer(self.tallies.__setitem__, j, tally)
                continue
            if sign > 0:
                self.tallies[j].stage_unlisted(tally, journal)
            journal.defer(add_to_tally, self.tallies, j, list(tally), sign)

    def _stage_sum(
        self, key: Key, other: AnyTerm, sign: int, journal: Journal, change: State
    ) -> AnyTerm:
        """Stage adding or subtracting `other`, a term of `change`. Return the term to keep."""
        term = None if key in change.recounted else self.terms.get(key)
        if term is None:
            if sign < 0:
                raise never_learnt()
            journal.new_table_rows += other.n_dense_rows
            return other
        if term.kind != other.kind:
            # A term that has seen only markers gives way to the other.
            if sign > 0 and (term.is_undecided or other.is_undecided):
                kept = other if term.is_undecided else term
                journal.new_table_rows += kept.n_dense_rows - term.n_dense_rows
                return kept
            raise TermError(f"is {term.kind} in one model and {other.kind} in the other")
        try:
            result = term.plus(other, sign, journal)
        except CellError as error:
            raise in_column(error, self.schema.name_of_term(key)) from None
        journal.new_table_rows += result.n_dense_rows - term.n_dense_rows
        return result

    def _rows_left(self, change: State) -> Floats:
        """Return each class's weight after forgetting `change`, plus an allowance for rounding."""
        rows = self.class_counts.gather_totals(tuple(range(len(change.classes))))
        slack = ROUNDING * np.maximum(rows, self.class_counts.peak)
        return rows - change.class_counts.totals + slack

    def _check_forget(self, change: State) -> None:
        """Refuse to leave any term with more rows than the model, even one the change lacks."""
        rows_left = self._rows_left(change)
        keys = self.terms.keys() & change.terms.keys()
        if len(keys) < len(self.terms):
            # Of the columns that the change lacks, ask only those that seem to have too many rows.
            index = self.cache.presence = self.cache.presence or PresenceIndex(self.terms)
            present = index.refreshed(self.terms, len(rows_left), self.schema.size)
            for k in np.flatnonzero(present.max(axis=1) > rows_left):
                keys.update(np.flatnonzero(present[k] > rows_left[k]).tolist())
            keys.update(self.joint_keys)
        for key in sorted_keys(keys):
            try:
                self.terms[key].check_forget(change.terms.get(key), rows_left)
            except TermError as error:
                raise self._named(key, error) from None

    def prepare_commit(self, journal: Journal, n_classes: int) -> None:
        """Check the size that a journal will leave, and drop what any update makes stale."""
        if journal.new_table_rows:
            table_rows = self.n_table_rows + journal.new_table_rows
            if journal.new_table_rows > 0:
                check_size(table_rows, n_classes, f"{table_rows:,} levels in all")
            journal.defer(setattr, self, "n_table_rows", table_rows)
        self.cache.scorer = None
        self.cache.attributes = {}

    # What estimates need.

    def class_totals(self) -> Floats:
        """Return the weight of each class's rows, with the classes in sorted order."""
        return self.class_counts.gather_totals(self.classes.class_order)

    def context(self) -> Context[Any]:
        """Return the context for the terms' estimates."""
        totals = self.class_totals()
        log_prior = self.settings.prior(self.classes).logs(totals)
        return Context(
            self.settings,
            totals,
            int(np.count_nonzero(totals)),
            self.class_counts.peak,
            log_prior,
            np.isfinite(log_prior).tobytes(),
            self.classes.class_order,
            self.schema.notations,
        )

    def summands(self, key: Key, context: Context[Any]) -> Sequence[Any]:
        """Return what stands for a term in a score. See `Term.summands`."""
        return self.terms[key].summands(context, self.schema.name_of_term(key))

    def weight_of(self, key: Key) -> float:
        """Return the weight that the user gave a term, or else the one that was fitted."""
        if given := self.settings.given_weights:
            return given.get(self.schema.name_of_term(key), 1.0)
        return self.weights.get(key, 1.0)


# Merging states that were counted apart, whose columns and classes may differ.


def _merged_schema(first: State, second: State) -> Schema:
    """Return a schema with the columns of both states. Those of the first come first."""
    left, right = first.schema, second.schema
    union = left if left.keys == right.keys else left.copy().extended(right.keys)
    has_same_columns = union.size == left.size == right.size
    grows = left.grows or right.grows
    if not (grows or has_same_columns):
        lone = next(key for key in union.keys if None in (left.position(key), right.position(key)))
        raise ValueError(f"column {lone!r} is in only one of the models, so they cannot merge")
    positional = left.positional or right.positional
    if positional and union is not left and tuple(left.keys) != tuple(right.keys):
        raise ValueError(
            "one model came from scikit-learn without its columns' names, and the other has names; "
            "fit the other on an array with the same columns"
        )
    schema = Schema(
        union.size,
        union.keys if union.named else None,
        grows=grows,
        is_float32=left.is_float32 and right.is_float32,
        ragged=left.ragged or right.ragged or not has_same_columns,
        positional=positional,
    )
    schema.is_stream = left.is_stream and right.is_stream
    schema.shares = left.shares or right.shares
    return schema.settled(_merged_notations(first, second), left.identifiers | right.identifiers)


def _merged_notations(first: State, second: State) -> dict[Scalar, Notation]:
    """Return both states' notations, or refuse a column that they read in contradictory ways."""
    notations = {**first.schema.notations, **second.schema.notations}
    for schema, other in ((first.schema, second), (second.schema, first)):
        for name in (*schema.identifiers, *schema.notations):
            term = other.terms.get(other.schema.position(name))  # type: ignore[arg-type]
            if term is None or (term.is_undecided and name in schema.notations):
                continue
            in_other = other.schema.notations.get(name, PLAIN_NUMBERS)
            if name not in schema.notations or not schema.notations[name].reads_like(in_other):
                raise ValueError(
                    f"column {name!r} is read in another way, or ignored, in one of the models; "
                    "start both from the same model's empty()"
                )
            notations[name] = schema.notations[name].merged(in_other)
    return notations


def _with_columns(state: State, schema: Schema) -> State:
    """Return a state to replace this one, with its columns at their positions in `schema`.

    `schema` must have all of the state's columns, and may have more.
    """
    positions: Sequence[int] = range(schema.size)
    is_moved = state.schema.keys != schema.keys
    if is_moved:
        positions = [schema.position(name) or 0 for name in state.schema.keys]

    def moved(key: Key) -> Key:
        if isinstance(key, int):
            return positions[key]
        return key._replace(columns=tuple(positions[j] for j in key.columns))

    weights = {moved(key): weight for key, weight in state.weights.items()}
    terms = state.terms
    if is_moved and positions != list(range(schema.size)):
        order = np.array(positions)
        terms = {moved(key): term.moved(order, schema.size) for key, term in terms.items()}
    tallies = {positions[j]: tally for j, tally in state.tallies.items()}
    return State(state.settings, schema, state.classes, state.class_counts, terms, weights, tallies)


def _check_same_terms(first: State, second: State) -> None:
    """Refuse different joint terms or fitted weights: they come from one fit, and do not add up."""
    if lone := set(first.joint_keys) ^ set(second.joint_keys):
        kind = (first.terms | second.terms)[min(lone)].saved_as
        raise ValueError(
            f"the models have different {kind}; start both from the same model's empty()"
        )
    for key in sorted_keys(first.weights.keys() | second.weights.keys()):
        if first.weights.get(key, 1.0) != second.weights.get(key, 1.0):
            raise ValueError(
                f"the models have different feature_weights for column "
                f"{second.schema.name_of_term(key)!r}; start both from the same model's empty()"
            )


def merge(first: State, second: State) -> State:
    """Return a new state, as if it were counted from the rows of both. Neither is changed."""
    for field in fields(first.settings):
        left, right = getattr(first.settings, field.name), getattr(second.settings, field.name)
        if left != right:
            raise ValueError(
                f"the models differ in the setting {field.name!r}: "
                f"{shown(left)} and {shown(right)}; only models with the same settings merge"
            )
    classes = first.classes.extended(second.classes)
    schema = _merged_schema(first, second)
    table_rows = max(first.n_table_rows, second.n_table_rows)  # the sum has at least as many
    check_size(table_rows, len(classes), f"{table_rows:,} levels")
    total = first.copy(classes)
    change = _with_columns(second.copy(classes), schema)
    _check_same_terms(total, change)
    # A column stays open only if its tally has all its values.
    for state, other, other_as_given in ((total, change, second), (change, total, first)):
        for j in state.tallies.keys() - other.tallies.keys():
            if j in other.terms or schema.name(j) in other_as_given.schema.identifiers:
                del state.tallies[j]
    return total.add(change, 1)
