"""How NaiveBayes turns its terms' estimates into scores.

`compile_table` joins the estimates into tables. Right after an update, `score_uncompiled` scores
one row without doing that.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._input.cells import CellError, in_column
from .._input.coders import LAST_NUMBER, by_code, by_cut, encoder_of, for_requests
from .._input.columns import Numbers, presence_of
from .._input.matrices import Columns, Matrix
from .._input.rows import Encoded, Messages
from .._kernels.encode.arrow import SMALL_FRAME, StringLevels, read_small_frame
from .._kernels.model import Lookup, Normal, Tokens, score_cells
from .._kernels.text.messages import MessageScorer
from .._model.counts import shortfall
from .._model.scoring import CompiledModel
from .._model.state import PresenceIndex, State
from .._model.terms import FernTable, Lookups, PairTable, Tables
from .._support.lazy import lazy
from .._support.typing import JointKey, Key, column_keys_of
from ..core._batch_scoring import Gaussians
from ..core._kernels.common import HAS_INFINITY
from ..core._kernels.score.batch import new_table, width_for
from ..core._limits import check_size
from ..core._types import Array, Floats
from .counting import as_numbers, key_rule, read_row, row_format
from .gaussian import Gaussian
from .joint_bins import JointBins, LevelBins, bins_of
from .levels import LevelReader
from .terms import NumberTerm, TableContext

T = TypeVar("T")


class TickBoxes(NamedTuple):
    """The columns that have only one value, and whose missing values count as a second.

    A table of tags has thousands, of which a row has a few. So their estimates are made all at
    once, and every score starts as if all were missing. A value that is present then adds the
    difference.

    `present` and `missing` are weighted log-probabilities, by class and then by column.
    """

    columns: Array
    present: Floats
    missing: Floats

    def start(self, log_prior: Floats) -> Floats:
        """Return the scores of a row in which all the tick boxes are missing."""
        return log_prior + self.missing.sum(axis=1)

    def lookup(self, index: int, plain: Any) -> Lookup:
        """Return the look-up of what a value in `columns[index]` adds to `start`.

        `plain` is the column's estimate as an ordinary column.
        """
        missing = self.missing[:, index]
        table = (self.present[:, index] - missing)[None]
        if plain.coder.forms:
            return for_requests(Lookup(by_cut(np.empty(0)), table, unseen=-missing), ())
        return Lookup(plain.coder, table, plain.reader, plain.can_be_unseen, unseen=-missing)


def find_tick_boxes(state: State, context: TableContext) -> tuple[Array, Floats] | None:
    """Return the columns that may be tick boxes, and the rows by class in which each is present.

    They have one value, and their missing values would count. Return None if there are none.
    """
    terms = state.terms
    index = state.cache.tick_boxes = state.cache.tick_boxes or PresenceIndex(terms)
    chosen = [j for j in index.stale if j in terms and terms[j].has_one_value]
    if not (chosen or len(index.listed)):
        index.stale.clear()
        return None
    counted = [
        j
        for j in column_keys_of(chosen)
        if context.settings.counts_missing(state.schema.name(j), has_one_value=True)
    ]
    index.refresh(terms, len(context.class_order), counted)
    columns = index.listed.nonzero()[0]
    if not len(columns):
        state.cache.tick_boxes = PresenceIndex(())  # which is quicker to consult
        return None
    return columns, index.present.take(context.class_order, axis=0).take(columns, axis=1)


def estimate_tick_boxes(
    state: State, context: TableContext, columns: Array, present: Floats
) -> TickBoxes | None:
    """Return the estimates of those of these columns that were ever missing.

    Return None if none was, or if a logarithm could be infinite.
    """
    rows = context.class_counts
    missing = shortfall(rows[:, None], present, context.peak)
    were_missing = missing.any(axis=0)
    if not (context.settings.conditional_alpha and were_missing.any()):
        return None
    if not were_missing.all():
        columns, present, missing = (
            array.compress(were_missing, -1) for array in (columns, present, missing)
        )
    pseudo_count = state.terms[int(columns[0])].pseudo_count(context, rows)
    alphas = np.full(len(rows), pseudo_count)[:, None]
    log_totals = np.log(rows[:, None] + 2 * alphas)
    logs = [np.log(counts + alphas) - log_totals for counts in (present, missing)]
    if state.weights or context.settings.given_weights:
        weights = np.array(list(map(state.weight_of, columns.tolist())))
        logs = [weights * log for log in logs]
    return TickBoxes(columns, *logs)


class CompiledTable(CompiledModel):
    """The compiled model of NaiveBayes."""

    accepts_empty_X = True

    def encode(self, X: Any) -> Encoded:
        """Return X in the form that the kernels score.

        A column that is not in `readers` adds nothing, whatever it holds.
        """
        table, indices = self.format.match(X, self.owner)
        schema = self.format.schema
        missing_rule = self.format.missing_rule
        if indices is None and table.matrix is not None and self.reads_arrays:
            return Encoded(missing_rule.clear_matrix(table.matrix))
        if table.arrow is not None and table.n_rows <= SMALL_FRAME and self._frame_levels:
            values = np.empty((table.n_rows, schema.size), order="F")
            if read_small_frame(table.arrow, self._frame_levels, indices, values):
                return Encoded(Matrix(values))
        columns: list[Numbers | None] = [None] * schema.size
        texts = {}
        for j, reader in self.readers.items():
            i = j if indices is None else indices.get(j)
            if isinstance(reader, MessageScorer):
                cells = (
                    [None] * table.n_rows if i is None else missing_rule.clear_cells(table.cells(i))
                )
                texts[j] = Messages(schema.name(j), reader, cells)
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
        data = Columns(columns, table.n_rows)
        is_one_slice = data.n_rows <= data.step()  # so it is copied once, whoever reads it
        return Encoded(Matrix(data.rows(slice(None))) if is_one_slice else data, texts)

    @lazy
    def _frame_levels(self) -> dict[int, StringLevels | None]:
        """Each column's levels for `read_small_frame`, or {} if it cannot read some column."""
        rows = self.format
        if self.tables.n_text_columns or rows.missing_rule.markers or rows.schema.notations:
            return {}
        if not all(isinstance(reader, LevelReader | None) for reader in self.readers.values()):
            return {}
        return {j: reader and StringLevels(reader) for j, reader in self.readers.items()}

    def _columns(self) -> list[int]:
        """Return the positions of the columns that are not ignored."""
        return [
            j for j, name in enumerate(self.format.schema.keys) if not self.format.ignores(name)
        ]

    def term_keys(self) -> Sequence[Key]:
        return [*self._columns(), *self.joint_keys]

    def term_names(self) -> Sequence[Any]:
        return list(map(self.format.schema.name_of_term, self.term_keys()))

    def given_values(self, X: Any, encoded: Floats) -> dict[int, Any]:
        table, indices = self.format.match(X, self.owner)
        values = {}
        for j in self._columns():
            i = j if indices is None else indices.get(j)
            values[j] = (
                None if i is None else self.format.missing_rule.clear_cell(table.cells(i)[0])
            )
        return values


def compile_table(state: State, owner: str) -> CompiledTable:
    """Return a state's compiled model. Only the columns that have changed are estimated again."""
    context = state.context()
    n_classes = len(state.classes)

    # Estimate each column, and then those whose missing values count.
    boxes, missing_counts = _columns_whose_missing_values_count(state, context)
    estimates = {
        j: state.cache.estimates.get(j) or term.estimate(context, state.weight_of(j))
        for j, term in state.columns().items()
    }
    state.cache.estimates = dict(estimates)
    gaussian_forms = _gaussians_with_forms(state)
    with_missing = {}
    for j, counts in (dict.fromkeys(gaussian_forms) | missing_counts).items():
        last = state.terms[j].with_missing(counts, context.class_order)[-1]
        with_missing[j] = last.estimate(context, state.weight_of(j))
    boxed = []
    if boxes is not None:
        boxed = boxes.columns.tolist()
        estimates |= {j: boxes.lookup(index, estimates[j]) for index, j in enumerate(boxed)}

    # Estimate the joint terms.
    joint = {
        key: state.terms[key].estimate(context, state.weights[key]) for key in state.joint_keys
    }
    pairs = _of_type(PairTable, joint)
    ferns = _of_type(FernTable, joint)
    bins = bins_of({key: estimate.bins for key, estimate in (pairs | ferns).items()})
    if ferns:  # a fern's test must find its level, even if that has no counts
        for j, column_bins in bins.items():
            for held in (estimates, with_missing):
                if isinstance(column_bins, LevelBins) and isinstance(lookup := held.get(j), Lookup):
                    held[j] = column_bins.completed(lookup)

    # Join the estimates into tables. The look-ups are dropped elsewhere first, so that joining
    # frees them, and are then put back as views of the joined table.
    lookups = _of_type(Lookup, estimates | with_missing)
    normals = _of_type(Normal, estimates)
    for j in lookups.keys() - with_missing.keys() - set(boxed):
        del estimates[j], state.cache.estimates[j]
    tables = Tables(
        context.log_prior if boxes is None else boxes.start(context.log_prior),
        state.settings.conditional_alpha != 0,
        _join_lookups(lookups, bins, pairs, n_classes) if lookups else None,
        _join_normals(normals, n_classes, bool(gaussian_forms)) if normals else None,
        n_text_columns=len(_of_type(Tokens, estimates)),
        ferns=next(iter(ferns.values()), None),
    )
    estimates.update((j, lookup) for j, lookup in lookups.items() if j not in with_missing)
    state.cache.estimates |= {j: estimates[j] for j in lookups.keys() - boxed}

    with_forms = _terms_with_forms(state)
    rows = row_format(state.settings, state.schema)._replace(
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
        joint_keys=state.joint_keys,
        log_prior=context.log_prior,
        in_start=None if boxes is None else (boxes.columns, boxes.missing),
    )


def _terms_with_forms(state: State) -> dict[int, NumberTerm]:
    """Return the terms of the columns of numbers that were trained on strings, by position."""
    positions = sorted(state.schema.position(name) or 0 for name in state.schema.notations)
    return {j: state.terms[j] for j in positions if getattr(state.terms.get(j), "forms", None)}


def _gaussians_with_forms(state: State) -> dict[int, Gaussian]:
    """Return the Gaussian terms that have counted forms beside their numbers, by position."""
    gaussians = _of_type(Gaussian, _terms_with_forms(state))
    return {j: term for j, term in gaussians.items() if term.n_forms}


def _columns_whose_missing_values_count(
    state: State, context: TableContext
) -> tuple[TickBoxes | None, dict[int, Floats]]:
    """Return the columns whose missing values count, in two parts.

    The first has the tick boxes. The second has, for each other such column, the weight of its
    missing values by class.
    """
    settings = context.settings
    found = find_tick_boxes(state, context)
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
    """Return the items of a mapping whose values are of one type."""
    return {key: estimate for key, estimate in estimates.items() if isinstance(estimate, form)}


def _join_lookups(
    lookups: dict[int, Lookup],
    joint_bins: Mapping[int, JointBins],
    pairs: Mapping[JointKey, PairTable],
    n_classes: int,
) -> Lookups:
    """Join the look-ups of the columns and the pairs into one table.

    Each entry of `lookups` is replaced by one that reads that table, so that it is not held twice.
    """
    index_of = {j: index for index, j in enumerate(lookups)}
    bins = {}
    for j, column_bins in joint_bins.items():
        lookups[j], bin_of_level = column_bins.align_lookup(lookups[j])
        bins[index_of[j]] = column_bins.size, bin_of_level
    coders = [lookup.coder for lookup in lookups.values()]
    levels = sum(coder.size for coder in coders) + sum(
        pair.table[..., 0].size for pair in pairs.values()
    )
    check_size(levels, n_classes, f"{levels:,} levels")
    paired = [tuple(map(index_of.get, key.columns)) for key in pairs]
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
            used[encoder.unseen_slots(index_of[j])] = lookup.unseen
        lookups[j] = Lookup(
            lookup.coder, table_rows, lookup.reader, lookup.can_be_unseen, unseen=lookup.unseen
        )
    for pair, table_rows in zip(pairs.values(), encoder.split_pairs(table), strict=True):
        table_rows[..., :n_classes] = pair.table
    can_be_unseen = np.array([lookup.can_be_unseen for lookup in lookups.values()])
    return Lookups(encoder, table, can_be_unseen, list(pairs))


def _join_normals(normals: dict[int, Normal], n_classes: int, has_codes: bool) -> Gaussians:
    """Join the parameters of the Gaussian columns into the planes that the kernels read."""
    joined = np.frombuffer(b"".join(normal.table for normal in normals.values()))
    parameters = new_table(3 * len(normals), n_classes).reshape(3, len(normals), -1)
    parameters[..., :n_classes] = joined.reshape(len(normals), 3, -1).transpose(1, 0, 2)
    is_shared = np.array([normal.shared for normal in normals.values()])
    gaussians = Gaussians.of_planes(np.array(list(normals), np.intp), parameters, is_shared)
    return gaussians._replace(last_number=LAST_NUMBER) if has_codes else gaussians


def score_uncompiled(state: State, row: Any, want: int) -> Any:
    """Score one row from the estimates of its values alone, or return None to have it compiled."""
    if state.joint_keys or (state.schema.notations and _gaussians_with_forms(state)):
        return None
    cells = read_row(state, row, lambda row: key_rule(state).check(row))
    if cells is None:
        return None
    cells = as_numbers(state, cells)
    context = state.context()
    boxes, missing_counts = _columns_whose_missing_values_count(state, context)
    extra: list[tuple[tuple[int, Any], Lookup]] = []
    if missing_counts:
        cells, extra = _with_missing_values(state, cells, missing_counts, context)
    cached = state.cache.estimates
    terms = state.terms
    estimates: list[Any] = []
    for j, value in cells:
        estimate = cached.get(j)
        if estimate is None and j in terms:
            # A term with many levels estimates just this value. Any other is estimated whole.
            weight = state.weight_of(j)
            estimate = terms[j].estimate_for(value, context, weight)
            if estimate is None:
                estimate = cached[j] = terms[j].estimate(context, weight)
        estimates.append(estimate)
    start = context.log_prior
    if boxes is not None:
        start = boxes.start(start)
        columns = [j for j, _ in cells]
        indices = boxes.columns.searchsorted(columns)
        for i in np.flatnonzero(boxes.columns.take(indices, mode="clip") == columns).tolist():
            estimates[i] = boxes.lookup(indices[i], estimates[i])
    for cell, lookup in extra:
        cells.append(cell)
        estimates.append(lookup)
    bounded = context.settings.conditional_alpha != 0
    return score_cells(cells, estimates, start, bounded, state.classes.labels, want)


def _with_missing_values(
    state: State, cells: list[tuple[int, Any]], counts: Mapping[int, Floats], context: TableContext
) -> tuple[list[tuple[int, Any]], list[tuple[tuple[int, Any], Lookup]]]:
    """Split a row's cells, given the `counts` of the missing values of some columns.

    Return the cells that their terms' usual estimates still score, and then a cell and a look-up
    for each of those columns. Any update changes those look-ups, so they are not cached.
    """
    values = dict(cells)
    extra = []
    for j, missing in counts.items():
        *others, last = state.terms[j].with_missing(missing, context.class_order)
        lookup = last.estimate(context, state.weight_of(j))
        if j not in values:
            extra.append(((j, 0), Lookup(by_code(1), lookup.missing[None])))
        else:  # `last` is the term with one more level, or only says that a value is present
            extra.append(((j, 0 if others else values.pop(j)), lookup))
    return list(values.items()), extra
