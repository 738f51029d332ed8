"""How NaiveBayes joins its terms' estimates into the tables of a compiled model."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from .._input.cells import CellError, in_column
from .._input.coders import LAST_NUMBER, encoder_of
from .._input.columns import Numbers, presence_of
from .._input.matrices import Columns, Matrix
from .._input.rows import Encoded, Messages
from .._kernels.model import Lookup, Normal
from .._kernels.text.messages import MessageScorer
from .._model.scoring import CompiledModel
from .._model.state import State
from .._model.terms import FernTable, Lookups, PairTable, Tables
from .._support.typing import JointKey
from ..core._batch_scoring import Gaussians
from ..core._kernels.common import HAS_INFINITY
from ..core._kernels.score.batch import new_table, width_for
from ..core._limits import check_size
from .counting import key_rule, row_format
from .joint_bins import JointBins, LevelBins, bins_of
from .terms import NumberTerm

T = TypeVar("T")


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


def compile_table(state: State, owner: str) -> CompiledTable:
    """Return a state's compiled model."""
    context = state.context()
    n_classes = len(state.classes)
    estimates: dict[int, Any] = {}  # of each column's values
    lookups: dict[int, Lookup] = {}  # of their levels, or of whether they are present
    tick_boxes: dict[int, Any] = {}  # what each adds if it is missing
    for j, term in state.columns().items():
        found = [
            summand.estimate(context, state.weight_of(j)) for summand in state.summands(j, context)
        ]
        # A table of tags has thousands of columns of one value, of which a row has a few. So every
        # score starts as if they were all missing, and a value that is present adds the difference.
        if (
            term.has_one_value
            and found[0].missing is not None
            and context.settings.conditional_alpha
        ):
            tick_boxes[j] = found[0].missing
            found = [_as_tick_box(found[0])]
        if not isinstance(found[0], Lookup):
            estimates[j] = found[0]
        if isinstance(found[-1], Lookup):
            lookups[j] = found[-1]
    has_second_summands = not estimates.keys().isdisjoint(lookups)
    counts_missing = any(lookup.missing is not None for lookup in lookups.values())

    # Estimate the joint terms.
    joint = {
        key: state.terms[key].estimate(context, state.weights[key]) for key in state.joint_keys
    }
    pairs = _of_type(PairTable, joint)
    ferns = _of_type(FernTable, joint)
    bins = bins_of({key: estimate.bins for key, estimate in (pairs | ferns).items()})
    if ferns:  # a fern's test must find its level, even if that has no counts
        for j, column_bins in bins.items():
            if isinstance(column_bins, LevelBins):
                lookups[j] = column_bins.completed(lookups[j])

    normals = _of_type(Normal, estimates)
    has_codes = any(state.terms[j].n_forms for j in normals)
    tables = Tables(
        sum(tick_boxes.values(), context.log_prior),
        state.settings.conditional_alpha != 0,
        _join_lookups(lookups, bins, pairs, n_classes) if lookups else None,
        _join_normals(normals, n_classes, has_codes) if normals else None,
        n_text_columns=len(estimates) - len(normals),
        ferns=next(iter(ferns.values()), None),
    )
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
        estimates=tuple(map((lookups | estimates).get, range(state.schema.size))),
        needs_whole_rows=bool(has_second_summands or counts_missing or joint),
        joint_keys=state.joint_keys,
        log_prior=context.log_prior,
        tick_boxes=tick_boxes,
    )


def _terms_with_forms(state: State) -> dict[int, NumberTerm]:
    """Return the terms of the columns of numbers that were trained on strings, by position."""
    positions = sorted(state.schema.position(name) or 0 for name in state.schema.notations)
    return {j: state.terms[j] for j in positions if getattr(state.terms.get(j), "forms", None)}


def _as_tick_box(lookup: Lookup) -> Lookup:
    """Return the look-up of what a value adds to a score that starts as if it were missing."""
    assert lookup.missing is not None
    table = lookup.table - lookup.missing
    return Lookup(lookup.coder, table, lookup.reader, lookup.can_be_unseen, unseen=-lookup.missing)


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
