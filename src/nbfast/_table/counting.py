"""How NaiveBayes reads a batch of rows, and counts it by its columns' kinds."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .._input.cells import warn_about_labels
from .._input.labels import (
    Classes,
    Labels,
    WeightSummary,
    check_present,
    check_same_order,
    class_names,
    read_classes,
)
from .._input.rows import RowFormat
from .._input.schema import ROWS_TO_REQUIRE_A_KEY, KeyRule, Schema
from .._input.spelling import plain_spelling
from .._input.table import Table, check_shape, read_table
from .._kernels.model import shortfall
from .._model.counting import count_targets
from .._model.state import State
from .._model.training import Examples, Purpose
from .._support.typing import JointKey, Key, Scalar
from ..core._types import Floats
from .batch import Batch
from .counted_rows import Copies
from .kinds import kind_for, rows_are_messages
from .settings import TableSettings
from .streams import Review
from .terms import TableTerm

_MOST_WATCHED = 256  # in a model of more columns, no key is watched for misspellings


def row_format(settings: TableSettings, schema: Schema | None) -> RowFormat:
    """Return how rows are read for these columns, or for a first fit if there is no schema."""
    columns = schema or Schema(0)
    return RowFormat(
        columns,
        settings.missing_rule,
        partial(settings.ignores, columns),
        rows_are_messages(settings, schema),
        False,
        KeyRule(columns, by_spelling=True),
    )


def key_rule(state: State) -> KeyRule:
    """Return the rule for a dict's keys: which it must have, and which must not be misspelt."""
    schema = state.schema
    n_rows = state.class_counts.totals.sum()
    required = _never_missing(state) if schema.named and n_rows >= ROWS_TO_REQUIRE_A_KEY else ()
    rule = KeyRule.of(schema, map(schema.name, required), n_rows)
    return rule._replace(
        messages=rows_are_messages(state.settings, schema),
        by_spelling=True,
        watched=_watched(state),
    )


def _watched(state: State) -> dict[int, str]:
    """Return the columns whose misspelling is noticed even though some rows lacked them.

    Where keys are tags or words, one that is near another is just another. So none is watched in
    a wide model or in a stream's first rows, and nor is a column of one value.
    """
    schema = state.schema
    is_young = schema.is_stream and state.class_counts.totals.sum() < ROWS_TO_REQUIRE_A_KEY
    if not schema.named or schema.size > _MOST_WATCHED or is_young:
        return {}
    return {
        j: schema.name_spellings[j] for j, term in state.columns().items() if not term.has_one_value
    }


def _never_missing(state: State) -> list[int]:
    """Return the columns in which every row so far has had a value.

    Learning can only shorten this list, so only the columns that were on it are looked at again.
    """
    rows = state.class_counts.totals
    columns = state.cache.never_missing
    if columns is None:
        columns = list(state.columns())
    class_order = tuple(range(len(rows)))
    peak = state.class_counts.peak
    missing = {j: shortfall(rows, state.terms[j].rows_present(class_order), peak) for j in columns}
    state.cache.never_missing = [j for j in columns if not any(missing[j].tolist())]
    return state.cache.never_missing


def count_table(
    rows: Examples, settings: TableSettings, known: State | None, owner: str
) -> tuple[State, Batch]:
    """Return a batch's counts, as `Backend.count` does, and the batch as it was read."""
    table, schema = _read(rows, settings, known, owner)
    labels, weights = rows.read_targets(table.n_rows, owner)
    check_same_order(rows.X, rows.y, rows.sample_weight)
    is_part_of_a_fit = rows.purpose is Purpose.PART_OF_A_FIT
    is_whole_fit = rows.purpose is Purpose.FIT and rows.stands_for is None
    if weights is not None and is_whole_fit and weights.min(where=weights > 0, initial=1) < 1:
        # Weights below 1 may be shares, which are scaled to count as rows.
        summary = WeightSummary.of(labels, weights)
        weights = weights / summary.unit()
        schema.shares = summary.shares()
    elif weights is not None and schema.shares and not is_part_of_a_fit:
        # An update may give weights as `fit` got them, or as numbers of rows.
        unit, largest = schema.shares
        if weights.max() <= max(largest * (1 + 1e-6), math.sqrt(unit)):
            weights = weights / unit
    labels, classes = _admit(labels, weights, known.classes if known else None, rows.classes, owner)
    warn_about_labels(classes.since(known.classes if known else ()), settings.missing_rule.markers)
    counted = weights if weights is None or rows.stands_for is None else weights * rows.stands_for
    targets, class_counts = count_targets(labels, counted, classes, rows.threads)

    batch = Batch(table, schema, settings, owner, targets, known.terms if known else {})
    batch.unscaled_weights = weights
    batch.is_part_of_a_fit = is_part_of_a_fit
    batch.censuses = rows.censuses
    is_update = rows.purpose in (Purpose.FIRST_BATCH, Purpose.UPDATE, Purpose.FORGET)
    # Fitted weights and joint terms hold only for the readings that they were fitted on.
    may_reread = is_update and not settings.fits_weights
    review = Review(known, classes, rows.purpose is Purpose.FORGET)
    terms, identifiers = _count_columns(batch, review if may_reread else None)
    if known and known.joint_keys:
        terms |= count_joint_terms(known.joint_keys, batch)

    schema = review.settled(schema.settled(batch.notations, identifiers))
    state = State(settings, schema, classes, class_counts, {**terms, **review.terms})
    state.tallies = {j: tally for j, tally in review.tallies.items() if tally}
    state.settled = review.tallies.keys() - state.tallies.keys()
    state.recounted = review.recounted.keys()
    if rows.sampled:
        state.copies = Copies.in_batch(batch, *rows.sampled)
    return state, batch


def _read(
    rows: Examples, settings: TableSettings, state: State | None, owner: str
) -> tuple[Table, Schema]:
    """Return X as a table, and the model's schema with any columns that X adds."""
    known = state.schema if state else None
    table = read_table(rows.X, owner, rows_are_messages(settings, known), known and known.position)
    table = (known or Schema(0, ())).respelt_table(table, learns=True)
    if state is None or known is None:
        check_shape(table.n_rows, table.n_columns)
        schema = Schema(table.n_columns, table.names, grows=table.dicts is not None)
        schema.is_stream = rows.purpose is Purpose.FIRST_BATCH
        settings.check_names(schema)
        settings.check_cuts()
        return table, schema.after(table.dicts or ())
    if table.dicts is None:
        return table, known
    has_new_key = any(known.position(name) is None for name in table.names or ())
    if has_new_key and rows.purpose is not Purpose.PART_OF_A_FIT:
        key_rule(state)._replace(needs_a_known_key=not known.grows).check_table(table)
    schema = known.extended(table.names or ())
    return table, schema.after(table.dicts) if schema.grows else schema


def _admit(
    labels: Labels, weights: Floats | None, known: Classes | None, declared: Any, owner: str
) -> tuple[Labels, Classes]:
    """Return the labels as the model spells them, and its classes with any that they add.

    A row of weight zero adds no class. `declared` is the `classes` argument, if there was one.
    """
    listed = None if declared is None else read_classes(declared, owner)[0]
    if names := _class_names(labels, known, listed):
        labels = labels._replace(found=[names.get(label, label) for label in labels.found])
        listed = listed and Classes([names.get(label, label) for label in listed.by_id])
    admitted = Classes(labels.found, labels.dtype)
    if weights is not None and not weights.all():
        counted = np.zeros(len(labels.found), bool)
        counted[labels.codes[weights > 0]] = True
        admitted = Classes([labels.found[i] for i in np.flatnonzero(counted)], labels.dtype)
    if listed is not None:
        admitted = listed.extended(admitted).in_order()
    return labels, admitted if known is None else known.extended(admitted)


def _class_names(
    labels: Labels, known: Classes | None, listed: Classes | None
) -> dict[Scalar, Scalar]:
    """Return the name that `class_names` gives each new label of a batch.

    A blank label is refused, as a missing one is.
    """
    listed_labels = listed.by_id if listed else ()
    given = [*labels.found, *listed_labels]
    new = [label for label in given if isinstance(label, str) and label not in (known or ())]
    spellings = set(map(plain_spelling, new))
    if "" in spellings:
        found = [label if plain_spelling(label) else None for label in labels.found]
        check_present(labels.codes, found, "y")
    are_distinct = len(spellings) == len(set(new))
    if are_distinct and not (known and any(map(known.spelt_like, new))):
        return {}
    sizes = dict(zip(labels.found, np.bincount(labels.codes).tolist(), strict=True))
    # A spelling that the user listed outweighs any number of rows.
    rows = {label: sizes.get(label, 0) + (2**62 if label in (listed or ()) else 0) for label in new}
    allowed = set(listed_labels)
    if labels.declared:
        allowed.update(known.by_id if known else (), labels.found)
    return class_names(rows, known, allowed)


def _count_columns(
    batch: Batch, review: Review | None
) -> tuple[dict[Key, TableTerm], list[Scalar]]:
    """Return a term for each column in which the table has a value, and the new identifiers' names.

    An update's `review` sees each column first, and keeps those that it counts afresh.
    """
    indices = batch.all_places if review else batch.places
    # A column that few rows have is counted on those rows alone.
    rare = batch.table.rare_columns()
    parts = [(batch, [j for j, i in indices.items() if i not in rare])]
    parts += [(batch.take(rare[i]), [j]) for j, i in indices.items() if i in rare]
    terms: dict[Key, TableTerm] = {}
    identifiers = []
    for part, columns in parts:
        kinds: dict[Key, type[TableTerm]] = {}
        for j in columns:
            if review:
                review.add(j, part)
            if j not in batch.places or (review and j in review.recounted):
                continue
            may_wait = bool(review and review.tallies.get(j))
            if kind := kind_for(part.column(j), part, may_wait):
                kinds[j] = kind
            else:
                identifiers.append(batch.schema.name(j))
        terms |= _count_by_kind(kinds, part)
    return terms, identifiers


def count_joint_terms(keys: Iterable[JointKey], batch: Batch) -> dict[Key, TableTerm]:
    """Return the batch's counts for those of its `known` joint terms in which it has any."""
    return _count_by_kind({key: type(batch.known[key]) for key in keys}, batch)


def _count_by_kind(kinds: Mapping[Key, type[TableTerm]], batch: Batch) -> dict[Key, TableTerm]:
    """Return the terms that have any counts. Those of one kind share a pass over the rows."""
    by_kind: dict[type[TableTerm], list[Key]] = {}
    for key, kind in kinds.items():
        by_kind.setdefault(kind, []).append(key)
    return {
        key: term
        for kind, keys in by_kind.items()
        for key, term in zip(keys, kind.count(keys, batch), strict=True)
        if not term.is_empty
    }
