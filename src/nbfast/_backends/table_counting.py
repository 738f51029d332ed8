"""How NaiveBayes counts: a batch by the kinds of its columns, or one row value by value."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._input import advice
from .._input.cells import CellError, plain
from .._input.labels import Classes, Labels, WeightSummary, check_same_order, read_classes
from .._input.schema import Schema
from .._input.table import Table, check_shape, read_table
from .._kernels.count.update import Journal
from .._settings.naive_bayes import TableSettings
from .._state.state import State
from .._statistics.counting import count_targets
from .._support.typing import Floats, JointKey, Key
from .._terms.batch import Batch
from .._terms.kinds import kind_for, rows_are_messages
from .._terms.table import TableTerm
from .base import Examples
from .table_rows import key_rule, row_reader


def count_table(
    rows: Examples, settings: TableSettings, known: State | None, owner: str
) -> tuple[State, Batch]:
    """`Backend.count`, and the batch as it was read."""
    table, schema = _read(rows.X, settings, known, owner)
    labels, weights = rows.read_targets(table.n_rows, owner)
    check_same_order(rows.X, rows.y, rows.sample_weight)
    if weights is not None and rows.may_be_shares and weights.min(where=weights > 0, initial=1) < 1:
        weights = weights / WeightSummary.of(labels, weights).unit()
    classes = _admit(labels, weights, known.classes if known else None, rows.classes, owner)
    advice.about_labels(
        classes.since(known.classes if known else ()), classes, settings.missing_rule.markers
    )
    targets, class_counts = count_targets(labels, weights, classes, rows.threads)
    batch = Batch(table, schema, settings, owner, targets, known.terms if known else {})
    terms = _count_columns(batch)
    if known and known.joint_keys:
        terms |= count_joint_terms(known.joint_keys, batch)
    advice.about_strings(batch.string_columns)
    return State(settings, schema, classes, class_counts, terms), batch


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
        key_rule(state)._replace(needs_a_known_key=not known.grows).check_table(table)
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


def _count_columns(batch: Batch) -> dict[Key, TableTerm]:
    """A term for each column in which the table has a value."""
    rare = batch.table.rare_columns()
    parts = [(batch, [j for j, i in batch.places.items() if i not in rare])]
    parts += [(batch.take(rare[i]), [j]) for j, i in batch.places.items() if i in rare]
    terms: dict[Key, TableTerm] = {}
    for part, columns in parts:
        terms |= _count_by_kind({j: kind_for(part.column(j), part.settings) for j in columns}, part)
    return terms


def count_joint_terms(keys: Iterable[JointKey], batch: Batch) -> dict[Key, TableTerm]:
    """The batch's counts for those of its `known` joint terms in which it has any."""
    return _count_by_kind({key: type(batch.known[key]) for key in keys}, batch)


def _count_by_kind(kinds: Mapping[Key, type[TableTerm]], batch: Batch) -> dict[Key, TableTerm]:
    """Terms of one kind are counted together, in one pass over the rows."""
    by_kind: dict[type[TableTerm], list[Key]] = {}
    for key, kind in kinds.items():
        by_kind.setdefault(kind, []).append(key)
    terms: dict[Key, TableTerm] = {}
    for kind, keys in by_kind.items():
        terms.update(zip(keys, kind.count(keys, batch), strict=True))
    return {key: term for key, term in terms.items() if not term.is_empty}


def learn_row(state: State, row: Any, label: Any) -> bool:
    """`Backend.learn_row`. A row with anything new or doubtful needs the checks of a batch."""
    try:
        label = plain(label)
    except CellError:
        return False
    cells, schema = row_reader(state).cells(row, None), state.schema
    classes = state.classes if label in state.classes else _with_new_class(label, state)
    if classes is None or cells is None:
        return False
    if isinstance(row, dict) and schema.grows and schema.after([row]) is not schema:
        return False
    journal, class_id, terms = Journal(), classes.id_of(label) or 0, state.terms
    state.stage_classes(classes, journal)
    for j, value in cells:
        if j not in terms:
            if not state.settings.ignores(schema.name(j)):
                return False
        elif not terms[j].learn_row(value, class_id, journal):
            return False
    values = dict(cells)
    for key in state.joint_keys:
        if not terms[key].learn_row(tuple(map(values.get, key.columns)), class_id, journal):
            return False
    state.class_counts.add_one(0, class_id, journal)
    state.commit(journal, [*values, *state.joint_keys], len(classes))
    return True


def _with_new_class(label: Any, state: State) -> Classes | None:
    """The classes with one more, or None if that needs the checks of a batch."""
    settings, classes = state.settings, state.classes
    if type(label) not in (str, int) or isinstance(settings.priors, dict):
        return None
    if label in settings.missing_rule.markers or classes.twin_of(label):
        return None
    return classes.extended(Classes([label]))
