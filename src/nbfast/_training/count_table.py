"""Counts a batch for NaiveBayes: each column by its kind."""

from typing import Any

import numpy as np

from .._input import advice
from .._input.labels import Classes, Labels, WeightSummary, check_same_order, read_classes
from .._input.schema import Schema
from .._input.table import Table, check_shape, read_table
from .._settings import TableSettings
from .._statistics.counting import Targets, count_targets
from .._support.typing import Floats, Key
from .._terms.base import ColumnTerm, TableTerm
from .._terms.batch import Batch, BatchColumn
from .._terms.kinds import kind_for, rows_are_messages
from .._terms.pair import Pair
from .examples import Examples
from .state import State


def count_table(
    given: Examples, settings: TableSettings, known: State | None
) -> tuple[State, Targets]:
    table, schema = _read(given.X, settings, known, given.owner)
    labels, weights = given.read_targets(table.n_rows)
    check_same_order(given.X, given.y, "y")
    check_same_order(given.X, given.sample_weight, "sample_weight")
    if (
        weights is not None
        and given.may_be_shares
        and weights.min(where=weights > 0, initial=1) < 1
    ):
        weights = weights / WeightSummary.of(labels, weights).unit()
    classes = _admit(labels, weights, known.classes if known else None, given.classes, given.owner)
    advice.about_labels(
        classes.since(known.classes if known else ()), classes, settings.gaps.markers
    )
    targets, class_counts = count_targets(labels, weights, classes, given.threads)
    terms = _make_terms(table, schema, targets, settings, known, given.owner)
    is_bag_of_keys = known is None and schema.ragged and not settings.counts_any_gaps
    if is_bag_of_keys and terms and all(term.has_one_level for term in terms.values()):
        advice.about_flags(schema.keys)
    return State(settings, schema, classes, class_counts, terms), targets


def _read(X: Any, settings: TableSettings, state: State | None, owner: str) -> tuple[Table, Schema]:
    """X, and the model's columns once it has X's."""
    known = state.schema if state else None
    table = read_table(X, owner, rows_are_messages(settings, known), known and known.position)
    if state is None or known is None:
        check_shape(table.n_rows, table.n_columns)
        schema = Schema(table.n_columns, table.names, grows=table.dicts is not None)
        settings.check_names(schema)
        settings.check_cuts()
        return table, schema.after(table.dicts or ())
    if table.dicts is None:
        return table, known
    if any(known.position(name) is None for name in table.names or ()):
        state.key_rule()._replace(needs_a_known_key=not known.grows).check_table(table)
    schema = known.extended(table.names or ())
    return table, schema.after(table.dicts) if schema.grows else schema


def _admit(
    labels: Labels, weights: Floats | None, known: Classes | None, declared: Any, owner: str
) -> Classes:
    """The model's classes once it has these labels. Rows of weight zero bring none."""
    admitted = Classes(labels.found, labels.dtype)
    if weights is not None and not weights.all():
        counted = np.zeros(len(labels.found), bool)
        counted[labels.codes[weights > 0]] = True
        admitted = Classes([labels.found[i] for i in np.flatnonzero(counted)], labels.dtype)
    if declared is not None:
        admitted = read_classes(declared, owner)[0].extended(admitted).in_order()
    return admitted if known is None else known.extended(admitted)


def positions_in(
    table: Table, schema: Schema, settings: TableSettings, owner: str
) -> dict[int, int]:
    """For each of the table's columns that the model reads, in order, its position in the model."""
    places = schema.match(table, owner, settings.ignores)
    pairs = ((j, j) for j in range(schema.size)) if places is None else places.items()
    return {i: j for j, i in pairs if not settings.ignores(schema.name(j))}


def _make_terms(
    table: Table,
    schema: Schema,
    targets: Targets,
    settings: TableSettings,
    known: State | None,
    owner: str,
) -> dict[Key, TableTerm]:
    """A term for each column in which the table has a value, and for each pair of those."""
    positions, rare = positions_in(table, schema, settings, owner), table.rare_columns()
    whole = Batch(table, targets, settings, owner)
    terms: dict[Key, TableTerm] = {}
    old, read = known.terms if known else {}, {}

    def column_of(batch: Batch, i: int) -> BatchColumn:
        return BatchColumn(batch, i, schema.name(positions[i]), old.get((positions[i],)))

    def count_columns(batch: Batch, indices: list[int]) -> None:
        by_kind: dict[type[ColumnTerm], list[BatchColumn]] = {}
        for i in indices:
            column = read[positions[i]] = column_of(batch, i)
            by_kind.setdefault(kind_for(column, settings), []).append(column)
        for kind, columns in by_kind.items():
            for column, term in zip(columns, kind.count(columns, batch), strict=True):
                if not term.is_empty:
                    terms[(positions[column.index],)] = term

    count_columns(whole, [i for i in positions if i not in rare])
    for i in positions:
        if i in rare:
            part = Batch(table, targets, settings, owner, rare[i])
            count_columns(part, [i])
            whole.string_columns |= part.string_columns
            read[positions[i]] = column_of(whole, i)
    if known and known.pairs:
        pairs = known.pair_terms().items()
        filled = {key: pair for key, pair in pairs if all((j,) in terms for j in key)}
        terms.update(Pair.count(filled, read, whole))
    advice.about_strings(whole.string_columns)
    return terms
