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
from .._kernels.count.update import ROUNDING, Journal
from .._kernels.score.row import Estimate, RowReader, RowScorer
from .._support.typing import Key, Scalar, column_keys_of, joint_keys_of, sorted_keys
from ..core._limits import check_size
from ..core._types import Array, Floats
from .counts import Counts, TermError, never_learnt
from .settings import Settings
from .terms import AnyTerm, Context

if TYPE_CHECKING:
    from .._table.counted_rows import Copies
    from .._table.streams import Tally
    from .._table.terms import ColumnTerm


# What is derived from a model's counts, and kept until an update makes it stale.


class PresenceIndex:
    """The weight of the rows that had a value, by class id and column, for the columns `listed`.

    To ask every term would cost what the model does. Here only the `stale` ones are asked again.
    """

    def __init__(self, keys: Iterable[Key]) -> None:
        self.stale = set(keys)
        self.listed: Array = np.zeros(0, bool)
        self.present: Floats = np.zeros((0, 0))

    def refresh(self, terms: Mapping[Key, AnyTerm], n_classes: int, chosen: Iterable[int]) -> None:
        """Of the stale columns, those that are `chosen` are listed, and the others are not."""
        if len(self.listed):
            dropped = [j for j in self.stale if isinstance(j, int) and j < len(self.listed)]
            self.listed[dropped], self.present[:, dropped] = False, 0
        self._make_room(n_classes, 0)
        class_order = tuple(range(n_classes))
        for j in chosen:
            self._make_room(n_classes, j + 1)
            self.listed[j], self.present[:n_classes, j] = True, terms[j].rows_present(class_order)
        self.stale = set()

    def _make_room(self, n_classes: int, n_columns: int) -> None:
        height, width = self.present.shape
        if n_classes > height or n_columns > width:
            more = 2 * n_classes * (n_classes > height), 2 * n_columns * (n_columns > width)
            present = np.pad(self.present, [(0, more[0]), (0, more[1])])
            vars(self).update(present=present, listed=np.pad(self.listed, (0, more[1])))


class Cache:
    """What has been worked out from one `State`. Any of it can be dropped at any time.

    `scorer` and `attributes` share no memory with the terms, so they are read without a lock.
    """

    def __init__(self) -> None:
        self.scorer: RowScorer | None = None
        self.attributes: dict[str, Any] = {}  # the model's fitted attributes
        self.rows_scored = 0  # since the last update
        self.estimates: dict[int, Estimate] = {}  # of the columns
        self.estimated_under = b"", 0  # their `Context.possible` and `n_with_rows`
        self.row_reader: RowReader | None = None
        self.presence: PresenceIndex | None = None  # of all the columns
        self.tick_boxes: PresenceIndex | None = None
        self.never_missing: list[int] | None = None  # and perhaps some that have been since

    def drop(self, touched: Collection[Any]) -> None:
        """Before an update of the terms with these keys."""
        self.scorer, self.attributes, self.rows_scored = None, {}, 0
        for key in touched:
            self.estimates.pop(key, None)
        if self.presence is not None:
            self.presence.stale.update(touched)
        if self.tick_boxes is not None:
            self.tick_boxes.stale.update(touched)


# Everything that a fitted model knows, and how a change is added to it: all of it, or nothing.

T = TypeVar("T")


class State:
    """A model's terms by their key, with its settings, columns and classes.

    The counts of one batch are a State too, which `add` adds to the model's. Updates work in
    place, so a model's state is read under the model's lock.
    """

    # In the counts of an update: the columns whose tallies end with it, and those whose counts so
    # far it replaces.
    settled: Collection[int] = ()
    recounted: Collection[int] = ()
    copies: Copies | None = None  # in the counts of a fit's pieces: those of the sample's rows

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
        self.settings, self.schema, self.classes = settings, schema, classes
        self.class_counts, self.terms = class_counts, terms
        self.weights = weights or {}  # those that were fitted
        self.tallies = tallies or {}  # of the columns that a stream may yet read in another way
        self.joint_keys = joint_keys_of(terms)  # updates bring no new ones
        self.n_table_rows = sum(term.n_dense_rows for term in terms.values())
        self.cache = Cache()
        self._has_late_classes = False
        self.is_shared = False  # with a scorer, so that an update must first copy it

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers."""
        self.sort_classes()
        parts = self.settings, self.schema, self.classes, self.class_counts
        return State, (*parts, self.terms, self.weights)

    def columns(self) -> dict[int, ColumnTerm]:
        """The terms of one column each, by position and in order."""
        return {j: self.terms[j] for j in column_keys_of(self.terms)}

    def mapped(self, change: Callable[[Key, Any], T]) -> dict[Key, T]:
        """What a function makes of each term. If it refuses one, the error names that term."""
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
        """A copy that shares nothing and has its classes sorted, perhaps with more `classes`."""
        twin = self._with_sorted_classes(classes)
        twin.tallies = {j: tally.copy() for j, tally in self.tallies.items()}
        return twin

    def _with_sorted_classes(self, classes: Classes | None = None) -> State:
        classes = (classes or self.classes).in_order()
        class_order = tuple(self.classes.ids_of(classes.labels).tolist())
        counts, terms = (
            self.class_counts.copy(class_order),
            self.mapped(lambda _, x: x.copy(class_order)),
        )
        return State(self.settings, self.schema.copy(), classes, counts, terms, dict(self.weights))

    def emptied(self, empty: Callable[[Key, Any], Any] = lambda _, term: term.emptied()) -> State:
        """A copy without counts."""
        terms = self.sort_classes().mapped(empty)
        counts, schema = self.class_counts.emptied(), self.schema.copy()
        schema.is_stream = False
        return State(
            self.settings, schema, self.classes.in_order(), counts, terms, dict(self.weights)
        )

    def scaled(self, factor: float) -> State:
        """A copy with every count multiplied."""
        self.sort_classes()
        counts, terms = self.class_counts.scaled(factor), self.mapped(lambda _, x: x.scaled(factor))
        tallies = {j: tally.scaled(factor) for j, tally in self.tallies.items()}
        return State(self.settings, self.schema, self.classes, counts, terms, self.weights, tallies)

    def with_terms(self, terms: dict[Key, Any], weights: dict[Key, float]) -> State:
        """Return a state with other terms that takes this one's place. Its columns are settled."""
        return State(self.settings, self.schema, self.classes, self.class_counts, terms, weights)

    def with_settings(self, settings: Settings) -> State:
        """Return a state that takes this one's place, under other settings.

        It keeps the fitted weights if those ask for any.
        """
        name_of = self.schema.name_of_term
        terms = self.mapped(lambda key, term: term.with_settings(settings, name_of(key)))
        weights = self.weights if settings.fits_weights else {}
        return State(
            settings, self.schema, self.classes, self.class_counts, terms, weights, self.tallies
        )

    def sort_classes(self) -> State:
        """Put late classes in their sorted places, as whatever reads the whole model expects."""
        if self._has_late_classes:
            ordered, self.cache.presence, self.cache.tick_boxes = (
                self._with_sorted_classes(),
                None,
                None,
            )
            names = ("classes", "class_counts", "terms", "n_table_rows", "_has_late_classes")
            vars(self).update({name: vars(ordered)[name] for name in names})
        return self

    # Updates.

    def add(self, change: State, sign: int) -> State:
        """Add or subtract a change that has this state's columns and classes, and perhaps more."""
        journal, n_classes = Journal(), len(change.classes)
        try:
            self.class_counts.add(change.class_counts.array, sign, journal)
        except TermError:
            label = change.classes.by_id[self._rows_left(change).argmin()]
            raise ValueError(
                f"class {label!r} would have a count below zero: these rows were not all learnt"
            ) from None
        self.stage_classes(change.classes, journal)
        for j in self.terms.keys() & change.recounted:
            journal.new_table_rows -= self.terms[j].n_dense_rows
            journal.defer(self.terms.pop, j)
            self.cache.never_missing = None
        sums = change.mapped(lambda key, term: self._sum(key, term, sign, journal, change))
        journal.defer(self.terms.update, sums)
        self._stage_tallies(change, sign, journal)
        if sign < 0:
            self._check_forget(change)
            self.cache.never_missing = None
        elif change.schema is not self.schema:
            self.cache.row_reader = None
            journal.defer(setattr, self, "schema", change.schema)
        self.commit(journal, [*sums, *change.recounted], n_classes)
        return self

    def stage_classes(self, classes: Classes, journal: Journal) -> None:
        """Take on these, which are this state's own and perhaps more."""
        if len(classes) > len(self.classes):
            check_size(self.n_table_rows, len(classes), f"{self.n_table_rows:,} levels")
            self.cache.estimates = {}
            journal.defer(vars(self).update, {"classes": classes, "_has_late_classes": True})

    def _stage_tallies(self, change: State, sign: int, journal: Journal) -> None:
        """Stage the change's tallies. A tally ends if it lacks rows that are forgotten."""
        for j in change.settled:
            journal.defer(self.tallies.pop, j, None)
        for j, tally in change.tallies.items():
            if j not in self.tallies:
                journal.defer(self.tallies.__setitem__, j, tally)
            elif not self.tallies[j].add(tally, sign, journal):
                journal.defer(self.tallies.pop, j)

    def _sum(self, key: Key, other: AnyTerm, sign: int, journal: Journal, change: State) -> AnyTerm:
        term = None if key in change.recounted else self.terms.get(key)
        if term is None:
            if sign < 0:
                raise never_learnt()
            journal.new_table_rows += other.n_dense_rows
            return other
        if term.kind != other.kind:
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
        """Of each class, after forgetting `change`, with an allowance for rounding."""
        rows = self.class_counts.gather_totals(tuple(range(len(change.classes))))
        slack = ROUNDING * np.maximum(rows, self.class_counts.peak)
        return rows - change.class_counts.totals + slack

    def _check_forget(self, change: State) -> None:
        """No column may be left with more rows than the model, whether the change has it or not."""
        rows_left, keys = self._rows_left(change), self.terms.keys() & change.terms.keys()
        if len(keys) < len(self.terms):
            present = self.rows_present(len(rows_left))
            for k in np.flatnonzero(present.max(axis=1) > rows_left):
                keys.update(np.flatnonzero(present[k] > rows_left[k]).tolist())
            keys.update(self.joint_keys)
        for key in sorted_keys(keys):
            try:
                self.terms[key].check_forget(change.terms.get(key), rows_left)
            except TermError as error:
                raise self._named(key, error) from None

    def commit(self, journal: Journal, touched: Collection[Key], n_classes: int) -> None:
        """Drop what the journal's changes make stale, which does no harm, then make them."""
        if journal.new_table_rows:
            table_rows = self.n_table_rows + journal.new_table_rows
            if journal.new_table_rows > 0:
                check_size(table_rows, n_classes, f"{table_rows:,} levels in all")
            journal.defer(setattr, self, "n_table_rows", table_rows)
        self.cache.drop(touched)
        journal.commit()

    # What estimates need.

    def rows_present(self, n_classes: int) -> Floats:
        """The weight of the rows that had a value, by class id and column."""
        index = self.cache.presence = self.cache.presence or PresenceIndex(self.terms)
        index.refresh(self.terms, n_classes, column_keys_of(index.stale & self.terms.keys()))
        return index.present[:n_classes, : self.schema.size]

    def class_totals(self) -> Floats:
        """The weight of each class's rows, in sorted order."""
        return self.class_counts.gather_totals(self.classes.class_order)

    def context(self) -> Context[Any]:
        """For the terms' estimates. Those that were cached under other classes go."""
        totals, classes, cache = self.class_totals(), self.classes, self.cache
        log_prior = self.settings.log_prior(totals, classes)
        possible, n_with_rows = np.isfinite(log_prior).tobytes(), len(totals.nonzero()[0])
        if cache.estimated_under != (possible, n_with_rows):
            cache.estimates, cache.estimated_under = {}, (possible, n_with_rows)
        peak, order = self.class_counts.peak, classes.class_order
        return Context(
            self.settings,
            totals,
            n_with_rows,
            peak,
            log_prior,
            possible,
            order,
            self.schema.notations,
        )

    def summands(self, key: Key, context: Context[Any]) -> Sequence[Any]:
        """What stands for a term in a score. See `Term.summands`."""
        return self.terms[key].summands(context, self.schema.name_of_term(key))

    def weight_of(self, key: Key) -> float:
        """The weight that the user gave a term, or else the one that was fitted."""
        given = self.settings.given_weights
        return (
            given.get(self.schema.name_of_term(key), 1.0) if given else self.weights.get(key, 1.0)
        )


# Adds up states that were counted apart, whose columns and classes may differ.


def _joint_schema(first: State, second: State) -> Schema:
    """With the first's columns first."""
    own, theirs = first.schema, second.schema
    joint = own if own.keys == theirs.keys else own.copy().extended(theirs.keys)
    grows = own.grows or theirs.grows
    if not grows and not joint.size == own.size == theirs.size:
        lone = next(x for x in joint.keys if None in (own.position(x), theirs.position(x)))
        raise ValueError(f"column {lone!r} is in only one of the models, so they cannot merge")
    if (
        (own.positional or theirs.positional)
        and joint is not own
        and tuple(own.keys) != tuple(theirs.keys)
    ):
        raise ValueError(
            "one model came from scikit-learn without its columns' names, and the other has names; "
            "fit the other on an array with the same columns"
        )
    names, is_float32 = joint.keys if joint.named else None, own.is_float32 and theirs.is_float32
    ragged = own.ragged or theirs.ragged or not joint.size == own.size == theirs.size
    schema = Schema(
        joint.size, names, grows, is_float32, ragged, own.positional or theirs.positional
    )
    schema.is_stream = own.is_stream and theirs.is_stream
    schema.shares = own.shares or theirs.shares
    return schema.settled(_joint_notations(first, second), own.identifiers | theirs.identifiers)


def _joint_notations(first: State, second: State) -> dict[Scalar, Notation]:
    """Refuses a column that the two read in ways that contradict each other."""
    notations = {**first.schema.notations, **second.schema.notations}
    for own, other in ((first.schema, second), (second.schema, first)):
        for name in (*own.identifiers, *own.notations):
            term = other.terms.get(other.schema.position(name))  # type: ignore[arg-type]
            if term is None or (term.is_undecided and name in own.notations):
                continue
            theirs = other.schema.notations.get(name, PLAIN_NUMBERS)
            if name not in own.notations or not own.notations[name].reads_like(theirs):
                raise ValueError(
                    f"column {name!r} is read in another way, or ignored, in one of the models; "
                    "start both from the same model's empty()"
                )
            notations[name] = own.notations[name].merged(theirs)
    return notations


def _with_columns(state: State, schema: Schema) -> State:
    """A state that takes the place of this one, with the columns of `schema`, which has its own."""
    places: Sequence[int] = range(schema.size)
    is_moved = state.schema.keys != schema.keys
    if is_moved:
        places = [schema.position(name) or 0 for name in state.schema.keys]

    def moved(key: Key) -> Key:
        if isinstance(key, int):
            return places[key]
        return key._replace(columns=tuple(places[j] for j in key.columns))

    terms, weights = state.terms, {moved(key): x for key, x in state.weights.items()}
    if is_moved and places != list(range(schema.size)):
        order = np.array(places)
        terms = {moved(key): term.moved(order, schema.size) for key, term in terms.items()}
    tallies = {places[j]: tally for j, tally in state.tallies.items()}
    return State(state.settings, schema, state.classes, state.class_counts, terms, weights, tallies)


def _check_same_terms(first: State, second: State) -> None:
    """Joint terms and fitted weights come from one fit, and cannot be added up."""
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
    """A new state, as if it were counted from the rows of both. Neither is changed."""
    for field in fields(first.settings):
        name = field.name
        own, theirs = getattr(first.settings, name), getattr(second.settings, name)
        if own != theirs:
            raise ValueError(
                f"the models differ in the setting {name!r}: {shown(own)} and {shown(theirs)}; "
                "only models with the same settings merge"
            )
    classes = first.classes.extended(second.classes)
    schema = _joint_schema(first, second)
    table_rows = max(first.n_table_rows, second.n_table_rows)  # the sum has at least as many
    check_size(table_rows, len(classes), f"{table_rows:,} levels")
    total, change = first.copy(classes), _with_columns(second.copy(classes), schema)
    _check_same_terms(total, change)
    # A column stays open only if its tally has all its values.
    for own, other, given in ((total, change, second), (change, total, first)):
        for j in own.tallies.keys() - other.tallies.keys():
            if j in other.terms or schema.name(j) in given.schema.identifiers:
                del own.tallies[j]
    return total.add(change, 1)
