"""Everything that a fitted model knows, and how a change is added to it: all of it, or nothing."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from .._encoding.gaps import NO_MARKERS
from .._encoding.rows import RowFormat
from .._input.cells import CellError, in_column
from .._input.keys import LEAST_ROWS, KeyRule
from .._input.labels import Classes
from .._input.schema import Schema
from .._kernels.count.update import ROUNDING, Journal
from .._kernels.score.row import Estimate, RowReader, RowScorer
from .._settings import Settings, TableSettings
from .._statistics.counts import Counts, shortfall
from .._statistics.refusals import Refusal, never_learnt
from .._support.limits import check_size
from .._support.typing import Floats, Key, Scalar
from .._terms.base import ColumnTerm, Context
from .._terms.kinds import rows_are_messages
from .._terms.pair import Pair
from .presence import PresenceIndex


def format_of(settings: Settings, schema: Schema | None, keys: KeyRule | None = None) -> RowFormat:
    """Without a schema, for the row that a model will be fitted on. Without `keys`, any will do."""
    columns = schema or Schema(0)
    keys = keys or KeyRule(columns)
    if isinstance(settings, TableSettings):
        messages = rows_are_messages(settings, schema)
        return RowFormat(columns, settings.gaps, settings.ignores, messages, False, keys)
    return RowFormat(columns, NO_MARKERS, lambda name: False, False, settings.takes_counts, keys)


class State:
    """A model's terms by their key, with its settings, columns and classes.

    The counts of one batch are a State too, which `add` adds to the model's. Updates work in
    place, so a model's state is read under the model's lock. Only `scorer` and `attributes`,
    which share no memory with the terms, need none.
    """

    def __init__(
        self,
        settings: Any,
        schema: Schema,
        classes: Classes,
        class_counts: Counts,
        terms: dict[Key, Any],
        weights: dict[Key, float] | None = None,
    ) -> None:
        self.settings, self.schema, self.classes = settings, schema, classes
        self.class_counts, self.terms = class_counts, terms
        self.weights = weights or {}  # those that were fitted
        self.pairs = sorted(key for key in terms if len(key) == 2)  # updates bring no new ones
        self.n_lines = sum(term.counts.size for term in terms.values())
        self._has_new_lanes = False
        # What is derived from the above, and dropped as far as an update makes it stale.
        self.estimates: dict[Key, Estimate] = {}
        self.scorer: RowScorer | None = None
        self.attributes: dict[str, Any] = {}
        self.rows_scored = 0  # since the last update
        self._context: Context | None = None
        self._row_reader: RowReader | None = None
        self._presence: PresenceIndex | None = None
        self._never_missing: list[Key] | None = None  # and perhaps some that have been since

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers."""
        self.sort_lanes()
        parts = self.settings, self.schema, self.classes, self.class_counts
        return State, (*parts, self.terms, self.weights)

    def columns(self) -> dict[int, ColumnTerm]:
        """NaiveBayes's terms of one column, by position and in order."""
        return {key[0]: self.terms[key] for key in sorted(self.terms) if len(key) == 1}

    def pair_terms(self) -> dict[Key, Pair]:
        return {key: self.terms[key] for key in self.pairs}

    def with_terms(self, terms: dict[Key, Any], weights: dict[Key, float]) -> "State":
        """This state is given up."""
        return State(self.settings, self.schema, self.classes, self.class_counts, terms, weights)

    def names(self, key: Key) -> tuple[Scalar, ...]:
        return tuple(map(self.schema.name, key))

    def about(self, key: Key, refusal: Refusal) -> ValueError:
        """A term's refusal, with the name of the column."""
        if len(key) == 2:
            return ValueError(f"the pair {self.names(key)!r} {refusal}")
        column = key[0] if key else getattr(refusal, "line", 0)
        return ValueError(f"column {self.schema.name(column)!r} {refusal}")

    def mapped(self, change: Callable[[Key, Any], Any]) -> dict[Key, Any]:
        """What a function makes of each term."""
        results = {}
        for key, term in self.terms.items():
            try:
                results[key] = change(key, term)
            except Refusal as refusal:
                raise self.about(key, refusal) from None
        return results

    def check(self) -> None:
        """Refuse a state, or a change to one, from which its settings can estimate nothing."""
        self.settings.check_fit(self.schema, self.classes)
        if isinstance(self.settings, TableSettings) and self.settings.conditional_alpha is None:
            self.mapped(lambda _, term: term.check_whole())
            if self.settings.counts_any_gaps and (self.class_counts.array % 1).any():
                raise ValueError(
                    "Good-Turing needs whole counts, of gaps too; give whole numbers as "
                    "sample_weight, or use smoothing='laplace'"
                )

    # Copies.

    def copy(self, classes: Classes | None = None) -> "State":
        """A copy that shares nothing and has its lanes in order, perhaps with more `classes`."""
        classes = (classes or self.classes).in_order()
        lanes = tuple(self.classes.lanes_of(classes.labels).tolist())
        counts, terms = self.class_counts.copy(lanes), self.mapped(lambda _, x: x.copy(lanes))
        return State(self.settings, self.schema.copy(), classes, counts, terms, dict(self.weights))

    def emptied(self, empty: Callable[[Key, Any], Any] = lambda _, term: term.emptied()) -> "State":
        terms = self.sort_lanes().mapped(empty)
        counts, schema = self.class_counts.emptied(), self.schema.copy()
        return State(
            self.settings, schema, self.classes.in_order(), counts, terms, dict(self.weights)
        )

    def scaled(self, factor: float) -> "State":
        """A copy with every count multiplied."""
        self.sort_lanes()
        counts, terms = self.class_counts.scaled(factor), self.mapped(lambda _, x: x.scaled(factor))
        return State(self.settings, self.schema, self.classes, counts, terms, self.weights)

    def sort_lanes(self) -> "State":
        """Put the lanes of late classes in order, as whatever reads the whole model expects."""
        if self._has_new_lanes:
            ordered = self.copy()
            names = ("classes", "class_counts", "terms", "n_lines", "_has_new_lanes", "_presence")
            vars(self).update({name: vars(ordered)[name] for name in names})
        return self

    # Updates.

    def add(self, change: "State", sign: int) -> "State":
        """Add or subtract a change that has this state's columns and lanes, and perhaps more."""
        journal, n_classes = Journal(), len(change.classes)
        try:
            self.class_counts.add(change.class_counts.array, sign, journal)
        except Refusal:
            label = change.classes.by_lane[self._rows_left(change).argmin()]
            raise ValueError(
                f"class {label!r} would have a count below zero: these rows were not all learnt"
            ) from None
        self.stage_classes(change.classes, journal)
        sums = change.mapped(lambda key, term: self._sum(key, term, sign, journal))
        journal.defer(self.terms.update, sums)
        if sign < 0:
            self._check_forget(change)
            self._never_missing = None
        elif change.schema is not self.schema:
            journal.defer(vars(self).update, {"schema": change.schema, "_row_reader": None})
        self.commit(journal, sums, n_classes)
        return self

    def stage_classes(self, classes: Classes, journal: Journal) -> None:
        """Take on these, which are this state's own and perhaps more."""
        if len(classes) > len(self.classes):
            check_size(self.n_lines, len(classes), f"{self.n_lines:,} levels")
            self.estimates = {}
            journal.defer(vars(self).update, {"classes": classes, "_has_new_lanes": True})

    def _sum(self, key: Key, other: Any, sign: int, journal: Journal) -> Any:
        term = self.terms.get(key)
        if term is None:
            if sign < 0:
                raise never_learnt()
            journal.new_lines += other.counts.size
            return other
        if term.kind != other.kind:
            raise Refusal(f"is {term.kind} in one model and {other.kind} in the other")
        try:
            result = term.plus(other, sign, journal)
        except CellError as error:
            raise in_column(error, self.schema.name(key[0])) from None
        journal.new_lines += result.counts.size - term.counts.size
        return result

    def _rows_left(self, change: "State") -> Floats:
        """By lane, after forgetting `change`, with room for rounding."""
        rows = self.class_counts.gather_totals(tuple(range(len(change.classes))))
        slack = ROUNDING * np.maximum(rows, self.class_counts.peak)
        return rows - change.class_counts.totals + slack

    def _check_forget(self, change: "State") -> None:
        """No column may be left with more rows than the model, whether the change has it or not."""
        rows_left, keys = self._rows_left(change), self.terms.keys() & change.terms.keys()
        if len(keys) < len(self.terms):
            self._presence = self._presence or PresenceIndex(self.terms)
            keys |= self._presence.exceeding(rows_left, self.terms)
        for key in sorted(keys):
            try:
                self.terms[key].check_forget(change.terms.get(key), rows_left)
            except Refusal as refusal:
                raise self.about(key, refusal) from None

    def commit(self, journal: Journal, touched: Collection[Key], n_classes: int) -> None:
        """Drop what the journal's changes make stale, which does no harm, then make them."""
        if journal.new_lines:
            lines = self.n_lines + journal.new_lines
            if journal.new_lines > 0:
                check_size(lines, n_classes, f"{lines:,} levels in all")
            journal.defer(setattr, self, "n_lines", lines)
        self.scorer, self.attributes, self.rows_scored = None, {}, 0
        for key in touched:
            self.estimates.pop(key, None)
        if self._presence is not None:
            self._presence.stale.update(touched)
        journal.commit()

    # What scoring needs.

    def row_reader(self) -> RowReader:
        if self._row_reader is None:
            self._row_reader = format_of(self.settings, self.schema).row_reader()
        return self._row_reader

    def key_rule(self) -> KeyRule:
        schema, settings, rows = self.schema, self.settings, self.class_counts.totals
        is_proven = rows.sum() >= LEAST_ROWS
        needs_a_known_key = not schema.ragged and (is_proven or not schema.grows)
        if not isinstance(settings, TableSettings):
            required = schema.keys if schema.named and not settings.takes_counts else ()
            return KeyRule(schema, frozenset(required), needs_a_known_key)
        names: Sequence[Scalar] = ()
        if is_proven and schema.named:
            keys, lanes = self._never_missing, tuple(range(len(rows)))
            keys = [(j,) for j in self.columns()] if keys is None else keys
            present = np.reshape([self.terms[x].rows_present(lanes) for x in keys], (-1, len(rows)))
            was_missing = shortfall(rows, present, self.class_counts.peak).sum(axis=1)
            self._never_missing = [x for x, was in zip(keys, was_missing, strict=True) if not was]
            names = [schema.name(j) for (j,) in self._never_missing]
        messages = rows_are_messages(settings, schema)
        return KeyRule(schema, frozenset(names), needs_a_known_key, messages)

    def class_totals(self) -> Floats:
        return self.class_counts.gather_totals(self.classes.lanes)

    def log_prior(self) -> Floats:
        return self.settings.log_prior(self.class_totals(), self.classes)

    def context(self, log_prior: Floats | None = None) -> Context:
        """For NaiveBayes's estimates. Those that were made under other possible classes go."""
        log_prior = self.log_prior() if log_prior is None else log_prior
        known, possible = self._context, np.isfinite(log_prior).tobytes()
        if known is None or known.possible != possible:
            self.estimates = {}
        elif known.lanes is self.classes.lanes:
            return known
        self._context = Context(self.settings.conditional_alpha, self.classes.lanes, possible)
        return self._context

    def summands(self, key: Key) -> Sequence[ColumnTerm]:
        """A column's term as it is scored: itself, unless it has gaps that are evidence."""
        term: ColumnTerm = self.terms[key]
        if not self.settings.counts_gaps(self.schema.name(key[0])):
            return [term]
        lanes, rows = self.classes.lanes, self.class_totals()
        gaps = shortfall(rows, term.rows_present(lanes), self.class_counts.peak)
        return term.with_gaps(gaps, lanes) if gaps.any() else [term]

    def weight_of(self, key: Key) -> float:
        given = self.settings.feature_weights
        if type(given) is dict:
            return given.get(self.schema.name(key[0]), 1.0)
        return self.weights.get(key, 1.0)
