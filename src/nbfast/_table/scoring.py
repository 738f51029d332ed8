"""How NaiveBayes turns its terms' estimates into scores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._input.cells import CellError, in_column
from .._input.coders import by_code, by_cut, encoder_of, for_requests
from .._input.columns import Numbers, presence_of
from .._input.matrices import Columns, Matrix
from .._input.rows import Encoded, Messages
from .._kernels.encode.arrow import SMALL_FRAME, StringLevels, read_small_frame
from .._kernels.score.row import Lookup, Normal, Tokens, score_cells
from .._kernels.text.messages import MessageScorer
from .._model.counts import shortfall
from .._model.scoring import CompiledModel
from .._model.state import PresenceIndex, State
from .._model.terms import Computed, FernTable, Lookups, PairTable, Tables
from .._support.lazy import lazy
from .._support.typing import JointKey, Key, column_keys_of
from ..core._batch_scoring import Gaussians, WriteScores
from ..core._kernels.common import HAS_INFINITY
from ..core._kernels.score.batch import new_table, width_for
from ..core._limits import check_size
from ..core._types import Array, Floats
from .batch import Features
from .counting import as_numbers, key_rule, read_row, row_format
from .gaussian import Gaussian
from .joint_bins import JointBins, LevelBins, bins_of
from .levels import LevelReader
from .terms import NumberTerm, TableContext

# Tick boxes: columns that have only one value, and whose missing values count as a second.
#
# A table of tags has thousands, of which a row has a few. So their estimates are made all at once,
# and every score starts as if all were missing. A value that is present then adds the difference.


class TickBoxes(NamedTuple):
    """The weighted log-probabilities that such `columns` are present and missing, by class."""

    columns: Array
    present: Floats
    missing: Floats

    def start(self, log_prior: Floats) -> Floats:
        """The scores of a row in which all are missing."""
        return log_prior + self.missing.sum(axis=1)

    def lookup(self, place: int, plain: Any) -> Lookup:
        """What a value of columns[place] adds to that. `plain` is the column's own estimate."""
        missing = self.missing[:, place]
        table = (self.present[:, place] - missing)[None]
        if plain.coder.forms:
            return for_requests(Lookup(by_cut(np.empty(0)), table, unseen=-missing), ())
        return Lookup(plain.coder, table, plain.reader, plain.can_be_unseen, unseen=-missing)


def find_tick_boxes(state: State, context: TableContext) -> tuple[Array, Floats] | None:
    """The columns of one value whose missing values would count, and their rows by class."""
    settings, terms, name_of = context.settings, state.terms, state.schema.name
    index = state.cache.tick_boxes = state.cache.tick_boxes or PresenceIndex(terms)
    chosen = [j for j in index.stale if j in terms and terms[j].has_one_value]
    if not (chosen or len(index.listed)):
        index.stale.clear()
        return None
    counted = [j for j in column_keys_of(chosen) if settings.counts_missing(name_of(j), True)]
    index.refresh(terms, len(context.class_order), counted)
    columns = index.listed.nonzero()[0]
    if not len(columns):
        state.cache.tick_boxes = PresenceIndex(())  # which is quicker to consult
        return None
    return columns, index.present.take(context.class_order, axis=0).take(columns, axis=1)


def estimate_tick_boxes(
    state: State, context: TableContext, columns: Array, present: Floats
) -> TickBoxes | None:
    """For those that were ever missing. None if that gives none, or a log could be infinite."""
    alpha, rows = context.settings.conditional_alpha, context.class_counts
    missing = shortfall(rows[:, None], present, context.peak)
    were_missing = missing.any(axis=0)
    if not (alpha and were_missing.any()):
        return None
    if not were_missing.all():
        columns, present, missing = (
            x.compress(were_missing, -1) for x in (columns, present, missing)
        )
    pseudo_count = state.terms[int(columns[0])].pseudo_count(context, rows)
    alphas = np.full(len(rows), pseudo_count)[:, None]
    log_totals = np.log(rows[:, None] + 2 * alphas)
    logs = [np.log(counts + alphas) - log_totals for counts in (present, missing)]
    if state.weights or context.settings.given_weights:
        weights = np.array(list(map(state.weight_of, columns.tolist())))
        logs = [weights * x for x in logs]
    return TickBoxes(columns, *logs)


# How NaiveBayes turns its terms' estimates into scores.
#
# It is compiled by joining them into tables. Right after an update, one row is scored without that.

T = TypeVar("T")


class CompiledTable(CompiledModel):
    """The compiled model of NaiveBayes."""

    accepts_empty_X = True

    def encode(self, X: Any) -> Encoded:
        """A column that has no reader in `readers` adds nothing, whatever it holds."""
        table, places = self.format.match(X, self.owner)
        schema, missing_rule = self.format.schema, self.format.missing_rule
        if places is None and table.matrix is not None and self.reads_arrays:
            return Encoded(missing_rule.clear_matrix(table.matrix))
        if table.arrow is not None and table.n_rows <= SMALL_FRAME and self._frame_levels:
            values = np.empty((table.n_rows, schema.size), order="F")
            if read_small_frame(table.arrow, self._frame_levels, places, values):
                return Encoded(Matrix(values))
        columns: list[Numbers | None] = [None] * schema.size
        computed: dict[Key, WriteScores] = {}
        for j, reader in self.readers.items():
            i = j if places is None else places.get(j)
            if isinstance(reader, MessageScorer):
                cells = (
                    [None] * table.n_rows if i is None else missing_rule.clear_cells(table.cells(i))
                )
                computed[j] = Messages(schema.name(j), reader, cells)
                columns[j] = presence_of(cells) if self.needs_whole_rows else None
            elif i is not None:
                try:
                    column = table.column(i, missing_rule.clear_column)
                    if reader is None:
                        columns[j] = self.format.as_numbers(j, column)
                    else:
                        columns[j] = reader.read(column)
                except CellError as error:
                    raise in_column(error, schema.name(j)) from None
        if self.computed:
            features = Features(table, schema, missing_rule, self.format.ignores, self.owner)
            computed |= {key: x.scores_for(features) for key, x in self.computed.items()}
        data = Columns(columns, table.n_rows)
        is_one_slice = data.n_rows <= data.step()  # so it is copied once, whoever reads it
        return Encoded(Matrix(data.rows(slice(None))) if is_one_slice else data, computed)

    @lazy
    def _frame_levels(self) -> dict[int, StringLevels | None]:
        """For `read_small_frame`; none if some cell needs more than it can do."""
        if (
            self.tables.n_computed
            or self.format.missing_rule.markers
            or self.format.schema.notations
        ):
            return {}
        if not all(x is None or isinstance(x, LevelReader) for x in self.readers.values()):
            return {}
        return {j: reader and StringLevels(reader) for j, reader in self.readers.items()}

    def _columns(self) -> list[int]:
        return [
            j for j, name in enumerate(self.format.schema.keys) if not self.format.ignores(name)
        ]

    def term_keys(self) -> Sequence[Key]:
        return [
            *self._columns(),
            *self.in_tables,
            *(key for key in self.computed if isinstance(key, JointKey)),
        ]

    def term_names(self) -> Sequence[Any]:
        return list(map(self.format.schema.name_of_term, self.term_keys()))

    def given_values(self, X: Any, encoded: Floats) -> dict[int, Any]:
        (table, places), values = self.format.match(X, self.owner), {}
        for j in self._columns():
            i = j if places is None else places.get(j)
            values[j] = (
                None if i is None else self.format.missing_rule.clear_cell(table.cells(i)[0])
            )
        return values


def compile_table(state: State, owner: str) -> CompiledTable:
    """Only the columns that have changed are estimated again."""
    context, settings, estimates, with_missing = state.context(), state.settings, {}, {}
    boxes, with_levels = _columns_whose_missing_values_count(state, context)
    for j, term in state.columns().items():
        estimates[j] = state.cache.estimates.get(j) or term.estimate(context, state.weight_of(j))
    state.cache.estimates = dict(estimates)
    gaussian_forms = _gaussians_with_forms(state)
    for j, counts in with_levels.items():
        if j in gaussian_forms:
            continue
        last = state.terms[j].with_missing(counts, context.class_order)[-1]
        with_missing[j] = last.estimate(context, state.weight_of(j))
    boxed = [] if boxes is None else boxes.columns.tolist()
    for place, j in enumerate(boxed):
        assert boxes is not None
        estimates[j] = boxes.lookup(place, estimates[j])
    joint = {x: state.terms[x].estimate(context, state.weights[x]) for x in state.joint_keys}
    computed, n_classes = _of_type(Computed, joint), len(state.classes)
    for j, term in gaussian_forms.items():
        computed[j] = term.estimate_forms(j, state.schema.name(j), context, state.weight_of(j))
    pairs, ferns = _of_type(PairTable, joint), _of_type(FernTable, joint)
    bins = bins_of({key: x.bins for key, x in (pairs | ferns).items()})
    for j, own in bins.items() if ferns else ():
        for held in (estimates, with_missing):  # a test finds its level even if that has no counts
            if isinstance(own, LevelBins) and isinstance(lookup := held.get(j), Lookup):
                held[j] = own.completed(lookup)
    lookups, normals = _of_type(Lookup, estimates | with_missing), _of_type(Normal, estimates)
    for j in lookups.keys() - with_missing.keys() - set(boxed):  # so that joining frees them
        del estimates[j], state.cache.estimates[j]
    tables = Tables(
        context.log_prior if boxes is None else boxes.start(context.log_prior),
        settings.conditional_alpha != 0,
        _join_lookups(lookups, bins, pairs, n_classes) if lookups else None,
        _join_normals(normals, n_classes) if normals else None,
        n_computed=len(_of_type(Tokens, estimates)) + len(computed),
        ferns=next(iter(ferns.values()), None),
    )
    estimates.update((j, lookup) for j, lookup in lookups.items() if j not in with_missing)
    state.cache.estimates |= {j: estimates[j] for j in lookups.keys() - boxed}
    with_forms = _terms_with_forms(state)
    rows = row_format(settings, state.schema)._replace(
        keys=key_rule(state),
        forms={j: term.form_codes() for j, term in with_forms.items()},
        irregular={j for j, term in with_forms.items() if term.is_irregular},
    )
    return CompiledTable(
        owner,
        state.classes,
        rows,
        tables,
        HAS_INFINITY,
        estimates=tuple(map(estimates.get, range(state.schema.size))),
        needs_whole_rows=bool(with_missing or joint),
        in_tables=[*pairs, *ferns],
        computed=computed,
        log_prior=context.log_prior,
        in_start=None if boxes is None else (boxes.columns, boxes.missing),
    )


def _terms_with_forms(state: State) -> dict[int, NumberTerm]:
    """Return the terms of the columns of numbers that were trained on strings, by position."""
    positions = sorted(state.schema.position(name) or 0 for name in state.schema.notations)
    return {j: state.terms[j] for j in positions if getattr(state.terms.get(j), "forms", None)}


def _gaussians_with_forms(state: State) -> dict[int, Gaussian]:
    gaussians = _of_type(Gaussian, _terms_with_forms(state))
    return {j: term for j, term in gaussians.items() if term.n_forms}


def _columns_whose_missing_values_count(
    state: State, context: TableContext
) -> tuple[TickBoxes | None, dict[int, Floats]]:
    """The tick boxes; and for each other such column, the weight of its missing values by class."""
    found, settings = find_tick_boxes(state, context), context.settings
    boxes = found and estimate_tick_boxes(state, context, *found)
    if not settings.counts_any_missing and (found is None or settings.conditional_alpha):
        return boxes, {}
    present = state.rows_present(len(context.class_order)).take(context.class_order, axis=0)
    missing = shortfall(context.class_counts, present.T, context.peak)
    if boxes is not None:
        missing[boxes.columns] = 0
    return boxes, {
        j: missing[j]
        for j in missing.sum(axis=1).nonzero()[0].tolist()
        if j in state.terms
        and settings.counts_missing(state.schema.name(j), state.terms[j].has_one_value)
    }


def _of_type(form: type[T], estimates: Mapping[Any, Any]) -> dict[Any, T]:
    return {key: estimate for key, estimate in estimates.items() if isinstance(estimate, form)}


def _join_lookups(
    lookups: dict[int, Lookup],
    joint_bins: Mapping[int, JointBins],
    pairs: Mapping[JointKey, PairTable],
    n_classes: int,
) -> Lookups:
    """Each estimate is replaced by one that reads the joint table, so that it is not held twice."""
    places, bins = {j: place for place, j in enumerate(lookups)}, {}
    for j, own in joint_bins.items():
        lookups[j], bin_of_level = own.align_lookup(lookups[j])
        bins[places[j]] = own.size, bin_of_level
    coders = [lookup.coder for lookup in lookups.values()]
    levels = sum(coder.size for coder in coders) + sum(x.table[..., 0].size for x in pairs.values())
    check_size(levels, n_classes, f"{levels:,} levels")
    paired = [tuple(map(places.get, key.columns)) for key in pairs]
    encoder = encoder_of(list(lookups), coders, width_for(n_classes), paired, bins)
    table = new_table(encoder.slots, n_classes)
    used = table[:, :n_classes]
    parts = zip(lookups, encoder.split(used), encoder.missing_slots().tolist(), strict=True)
    for j, table_rows, missing_slot in reversed(list(parts)):  # a heap only shrinks from its end
        lookup = lookups[j]
        table_rows[:] = lookup.table
        if lookup.missing is not None:
            used[missing_slot] = lookup.missing
        if lookup.unseen is not None:
            used[encoder.unseen_slots(places[j])] = lookup.unseen
        lookups[j] = Lookup(
            lookup.coder, table_rows, lookup.reader, lookup.can_be_unseen, unseen=lookup.unseen
        )
    for pair, table_rows in zip(pairs.values(), encoder.split_pairs(table), strict=True):
        table_rows[..., :n_classes] = pair.table
    can_be_unseen = np.array([x.can_be_unseen for x in lookups.values()])
    return Lookups(encoder, table, can_be_unseen, list(pairs))


def _join_normals(normals: dict[int, Normal], n_classes: int) -> Gaussians:
    joined = np.frombuffer(b"".join(normal.table for normal in normals.values()))
    parameters = new_table(3 * len(normals), n_classes).reshape(3, len(normals), -1)
    parameters[..., :n_classes] = joined.reshape(len(normals), 3, -1).transpose(1, 0, 2)
    is_shared = np.array([normal.shared for normal in normals.values()])
    return Gaussians.of_planes(np.array(list(normals), np.intp), parameters, is_shared)


def score_uncompiled(state: State, row: Any, want: int) -> Any:
    """`Backend.score_uncompiled`."""
    if state.joint_keys or (state.schema.notations and _gaussians_with_forms(state)):
        return None
    cells = read_row(state, row, lambda row: key_rule(state).check(row))
    if cells is None:
        return None
    cells, context = as_numbers(state, cells), state.context()
    boxes, with_levels = _columns_whose_missing_values_count(state, context)
    extra: list[tuple[tuple[int, Any], Lookup]] = []
    if with_levels:
        cells, extra = _with_missing_values(state, cells, with_levels, context)
    cached, terms, estimates = state.cache.estimates, state.terms, list[Any]()
    for j, value in cells:
        estimate = cached.get(j)
        if estimate is None and j in terms:
            term, weight = terms[j], state.weight_of(j)
            estimate = term.estimate_for(value, context, weight)
            if estimate is None:
                estimate = cached[j] = term.estimate(context, weight)
        estimates.append(estimate)
    start = context.log_prior
    if boxes is not None:
        start, columns = boxes.start(start), [j for j, _ in cells]
        places = boxes.columns.searchsorted(columns)
        for i in np.flatnonzero(boxes.columns.take(places, mode="clip") == columns).tolist():
            estimates[i] = boxes.lookup(places[i], estimates[i])
    for cell, lookup in extra:
        cells.append(cell)
        estimates.append(lookup)
    bounded = context.settings.conditional_alpha != 0
    return score_cells(cells, estimates, start, bounded, state.classes.labels, want)


def _with_missing_values(
    state: State, cells: list[tuple[int, Any]], counts: Mapping[int, Floats], context: TableContext
) -> tuple[list[tuple[int, Any]], list[tuple[tuple[int, Any], Lookup]]]:
    """For the columns with these `counts` of missing values: what to look up, and in what.

    Any update changes those estimates, so they are not cached. The first result is the cells
    that are still to be scored by their term's own.
    """
    values, extra = dict(cells), []
    for j, missing in counts.items():
        *own, last = state.terms[j].with_missing(missing, context.class_order)
        lookup = last.estimate(context, state.weight_of(j))
        if j not in values:
            extra.append(((j, 0), Lookup(by_code(1), lookup.missing[None])))
        else:  # `last` is the term with one more level, or only says that a value is present
            extra.append(((j, 0 if own else values.pop(j)), lookup))
    return list(values.items()), extra
