"""NaiveBayes's three steps: count a table, check the result, and estimate."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._estimates.binning import frozen
from .._estimates.feature_weights import fit_weights, minimiser
from .._estimates.smoothing import log_of, log_prior
from .._estimates.table import table_terms
from .._input.cells import Markers, is_gap, warn
from .._input.labels import Classes, Labels, read_classes
from .._input.readers import TableReader
from .._input.schema import Schema
from .._input.table import Table, check_shape, read_table
from .._kernels.tables import SAW_INFINITY
from .._kernels.update import ROUNDING
from .._scoring.predictor import Predictor
from .._statistics.base import Refusal, Rows, expect, never_learnt
from .._statistics.single import count_cell, one_row
from .._statistics.table import ColumnCounts, TableCounts
from .._statistics.tally import Wanted, count_table
from .._support.typing import Array, Floats, Tree
from .base import Model
from .options import alpha_of, check_columns, check_options, ignored_columns, kind_of, rule_of
from .state import Settings, State, about_column

_markers = lru_cache(maxsize=32)(Markers)


class _Located(NamedTuple):
    table: Table
    places: dict[int, int]
    n_rows: int


def weight_of(state: State, j: int) -> float:
    given = state.settings["feature_weights"]
    if isinstance(given, dict):
        return given.get(state.schema.keys[j], 1.0)
    return state.statistic.weights.get(j, 1.0)


def _log_prior(state: State) -> Floats:
    priors, counts = state.settings["priors"], state.class_counts
    if isinstance(priors, dict):
        return log_of([priors[label] for label in state.classes.labels])
    if priors is None:
        return log_prior(counts, state.settings["alpha"])
    return log_prior(counts if priors == "empirical" else counts.emptied(), 0.0)


def _check_kind(state: State, j: int, column: ColumnCounts) -> None:
    kind = kind_of(state.settings, state.schema.keys[j])
    if kind not in (None, column.kind):
        raise Refusal(f"was learnt as {column.kind}, so it cannot become {kind}; call fit", j)


class TableModel(Model):
    @classmethod
    def _check_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        return check_options(params)

    def _takes_text(self, settings: Settings, known: State | None) -> bool:
        return settings["kinds"] == "text" and (known is None or known.schema.size == 1)

    def _read(self, X: Any, settings: Settings, known: State | None) -> tuple[_Located, Schema]:
        table = read_table(X, self._owner, self._takes_text(settings, known))
        if known is None:
            if settings["feature_weights"] == "fit":
                minimiser()  # fail before the counting, if SciPy is missing
            check_shape(table.n_rows, table.n_columns)
            schema = Schema(table.n_columns, table.names, grows=table.dicts is not None)
            check_columns(settings, schema)
        else:
            if not known.schema.grows:
                known.schema.check_shared(table.dicts or ())
            schema = known.schema.with_keys(table.names or ()) if table.dicts else known.schema
        ignored = ignored_columns(settings, schema)
        places = schema.match(table, self._owner, ignored)
        pairs = (
            zip(range(schema.size), range(schema.size), strict=True)
            if places is None
            else places.items()
        )
        return _Located(table, {j: i for j, i in pairs if j not in ignored}, table.n_rows), schema

    def _admit(
        self, labels: Labels, weights: Floats | None, known: State | None, classes: Any
    ) -> Classes:
        found = labels.found
        admitted = Classes(found, labels.dtype)
        if weights is not None and not weights.all():
            kept = np.zeros(len(found), bool)
            kept[labels.codes[weights > 0]] = True
            admitted = Classes([found[i] for i in np.flatnonzero(kept)], labels.dtype)
        if classes is not None:
            admitted = read_classes(classes, self._owner)[0].union(admitted)
        return admitted if known is None else known.classes.union(admitted)

    def _count(
        self, data: _Located, schema: Schema, rows: Rows, settings: Settings, known: State | None
    ) -> TableCounts:
        columns = {} if known is None else known.statistic.columns
        keys, wanted = schema.keys, []
        for j, i in data.places.items():
            column = columns.get(j)
            kind = kind_of(settings, keys[j]) if column is None else column.kind
            wanted.append(Wanted(j, keys[j], i, kind, rule_of(settings, keys[j]), column))
        markers = _markers(settings["missing_values"])
        return count_table(data.table, wanted, markers, rows, self._owner)

    def _cells_of(self, row: Any, known: State) -> Any:
        """A plain row's (position, cell) pairs, or None."""
        schema = known.schema
        if type(row) is dict:
            return [(schema.position(key), cell) for key, cell in row.items()]
        if self._takes_text(known.settings, known):
            return [(0, row)] if type(row) is str or (type(row) is list and len(row) > 1) else None
        return enumerate(row) if type(row) in (list, tuple) and len(row) == schema.size else None

    def _tally_one(self, row: Any, label: Any, known: State) -> State | None:
        k = known.classes.index.get(label) if type(label) in (str, int, bool) else None
        cells = self._cells_of(row, known)
        if k is None or cells is None:
            return None
        markers, unit = _markers(known.settings["missing_values"]), one_row(k, len(known.classes))
        columns = {}
        for j, cell in cells:
            if j is not None and (cell in markers.strings if type(cell) is str else is_gap(cell)):
                continue
            column = known.statistic.columns.get(j)
            if column is None and j in ignored_columns(known.settings, known.schema):
                continue
            change = None if column is None else count_cell(column, cell, unit, markers)
            if change is None:
                return None
            columns[j] = change
        return known.with_statistic(TableCounts(columns, {}), unit)

    def _check(self, state: State) -> None:
        priors = state.settings["priors"]
        if isinstance(priors, dict):
            for label in state.classes.labels:
                if label not in priors:
                    raise ValueError(f"priors has no probability for the class {label!r}; add it")
            if not any(priors[label] for label in state.classes.labels):
                raise ValueError("priors gives every class that y has a probability of 0")
        for j, column in (
            state.statistic.columns.items() if alpha_of(state.settings) is None else ()
        ):
            counts = column.counts.array
            if column.kind != "gaussian" and not ((counts % 1 == 0) & (counts < 1e150)).all():
                raise ValueError(
                    f"column {state.schema.keys[j]!r} has fractional counts, and Good-Turing needs "
                    "whole ones; give whole numbers as sample_weight, or use smoothing='laplace'"
                )

    def _check_forget(self, known: State, change: State) -> None:
        """The count of rows in which a column is missing must not go below zero either."""
        rows = known.class_counts.totals
        left = (
            rows - change.class_counts.totals + ROUNDING * np.maximum(rows, known.class_counts.peak)
        )
        for j, column in known.statistic.columns.items():
            taken = change.statistic.columns.get(j)
            present = column.counts.totals - (0 if taken is None else taken.counts.totals)
            if column.kind != "text" and (present > left).any():
                raise about_column(never_learnt(j), known.schema)

    def _resettled(self, known: State, settings: Settings) -> State:
        state = super()._resettled(known, settings)
        fitted_weights = settings["feature_weights"] == "fit"
        if fitted_weights and known.settings["feature_weights"] != "fit":
            raise ValueError("feature_weights='fit' learns from all the rows at once; call fit")
        check_columns(settings, known.schema)

        def resettled(j: int, column: Any) -> ColumnCounts:
            _check_kind(state, j, column)
            rule = rule_of(settings, state.schema.keys[j])
            return column.with_rule(rule) if column.kind == "binned" else column

        try:
            columns = known.statistic.map(resettled).columns
        except Refusal as refusal:
            raise about_column(refusal, state.schema) from None
        weights = known.statistic.weights if fitted_weights else {}
        return state.with_statistic(TableCounts(columns, weights))

    def _finish_first(self, state: State, X: Any, rows: Rows) -> None:
        total = float(state.class_counts.totals.sum())
        if rows.weights is not None and total < 1.5 and np.count_nonzero(rows.weights) > 10:
            warn(
                f"sample_weight sums to {total:.3g}. NaiveBayes takes weights as numbers of rows, "
                "so smoothing will outweigh the data and MDL will find few bins; scale them to "
                "a mean of 1"
            )
        if state.settings["feature_weights"] == "fit":
            weights = np.ones(len(rows.labels)) if rows.weights is None else rows.weights
            self._learn_weights(state, X, rows.labels, weights, weights)

    def _learn_weights(
        self, state: State, X: Any, labels: Array, weights: Floats, importance: Floats
    ) -> None:
        batch = self._estimate(state, False).reader.read(X)
        prior, alpha = _log_prior(state), state.settings["alpha"]
        learnt = fit_weights(state.statistic, batch, labels, weights, importance, prior, alpha)
        expect(
            all(map(math.isfinite, learnt.values())), "sample_weight is too large to fit weights"
        )
        state.statistic.weights = learnt

    def _emptied(self, state: State) -> TableCounts:
        return state.statistic.map(lambda _, x: frozen(x) if x.kind == "binned" else x.emptied())

    def _estimate(self, state: State, borrow: bool) -> Predictor:
        settings, schema = state.settings, state.schema
        terms, used = table_terms(
            state.statistic,
            _log_prior(state),
            alpha_of(settings),
            lambda j: weight_of(state, j),
            borrow,
        )
        reader = TableReader(
            schema,
            self._owner,
            used,
            ignored_columns(settings, schema),
            _markers(settings["missing_values"]),
            self._takes_text(settings, state),
        )
        return Predictor(terms, state.classes, reader, SAW_INFINITY)

    @classmethod
    def _restore(
        cls, tree: Tree, schema: Schema, n_classes: int, settings: Settings
    ) -> TableCounts:
        keys = schema.keys
        table = TableCounts.restore(
            tree, schema.size, n_classes, lambda j: rule_of(settings, keys[j])
        )
        for j, column in table.columns.items():
            expect(kind_of(settings, keys[j]) in (None, column.kind), "a column has another kind")
        return table
