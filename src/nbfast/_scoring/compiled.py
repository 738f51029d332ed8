"""The compiled model: all that scoring reads, as plain data that later training leaves alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._encoding.coders import encoder_of
from .._encoding.rows import RowFormat
from .._input.labels import Classes
from .._kernels.common import HAS_INFINITY
from .._kernels.score.batch import KernelModel, new_table, width_for
from .._kernels.score.first_pass import Costs
from .._kernels.score.row import Estimate, Lookup, Normal, Tokens
from .._settings import TableSettings
from .._support.limits import check_size
from .._terms.base import ALL_COLUMNS, RowTerm
from .._terms.pair import cells_of
from .._terms.tables import Gaussians, Lookups, Tables, gaussians_of, new_parameters
from .._training.state import State, format_of


@dataclass(eq=False)
class CompiledModel:
    """Batches, the Scorer, the C interface and explanations all read this.

    NaiveBayes also has `readers`, for the columns that add anything, and each column's own
    estimate. Those share their memory with `tables`.
    """

    owner: str
    classes: Classes
    format: RowFormat
    tables: Tables
    refused: int  # the flags of the values that X may not hold
    threshold: float | None = None
    readers: Mapping[int, Any] | None = None
    estimates: tuple[Estimate | None, ...] | None = None
    needs_whole_rows: bool = False  # a row's own cells' estimates are not all that it adds
    # The tables of the first pass, for sparse rows or not. See first_pass.py.
    costs: dict[bool, Costs] = field(default_factory=dict, init=False)
    cells_scored: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.kernel = KernelModel(
            self.tables, self.format.schema.size, self.refused, self.threshold
        )
        # No column needs a reader, so an array of numbers can be scored as it is.
        self.reads_arrays = all(reader is None for reader in (self.readers or {}).values())


def compile_model(state: State, owner: str) -> CompiledModel:
    """Estimate the terms that have changed, and join all the estimates into tables."""
    settings, log_prior = state.settings, state.log_prior()
    row_format = format_of(settings, state.schema, state.key_rule())
    if not isinstance(settings, TableSettings):
        row_term: RowTerm = state.terms[ALL_COLUMNS]
        tables = row_term.estimate(settings, state.class_totals(), log_prior)
        return CompiledModel(
            owner, state.classes, row_format, tables, settings.refused, settings.threshold
        )
    context, estimates, with_gaps = state.context(log_prior), {}, {}
    for j, term in state.columns().items():
        weight = state.weight_of((j,))
        estimates[j] = state.estimates.get((j,)) or term.estimate(context, weight)
        if settings.counts_any_gaps and (last := state.summands((j,))[-1]) is not term:
            with_gaps[j] = last.estimate(context, weight)
    lookups = {j: x for j, x in (estimates | with_gaps).items() if isinstance(x, Lookup)}
    normals = {j: x for j, x in estimates.items() if isinstance(x, Normal)}
    tables = Tables(
        log_prior,
        context.alpha != 0,
        _join_lookups(lookups, state) if lookups else None,
        _join_normals(normals, len(log_prior)) if normals else None,
        n_texts=sum(isinstance(x, Tokens) for x in estimates.values()),
    )
    estimates.update((j, lookup) for j, lookup in lookups.items() if j not in with_gaps)
    state.estimates = {(j,): estimate for j, estimate in estimates.items()}
    return CompiledModel(
        owner,
        state.classes,
        row_format,
        tables,
        HAS_INFINITY,
        readers={j: estimate.reader for j, estimate in estimates.items()},
        estimates=tuple(map(estimates.get, range(state.schema.size))),
        needs_whole_rows=bool(with_gaps or state.pairs),
    )


def _join_lookups(lookups: dict[int, Lookup], state: State) -> Lookups:
    """Each estimate is replaced by one that reads the joint table, so that it is not held twice."""
    n_classes, pairs, cells = len(state.classes), state.pair_terms(), {}
    places = {j: place for place, j in enumerate(lookups)}
    for j, own in cells_of(pairs).items():
        lookups[j], cell_of_level = own.within(lookups[j])
        cells[places[j]] = own.size, cell_of_level
    coders = [lookup.coder for lookup in lookups.values()]
    levels = sum(coder.size for coder in coders) + sum(x.counts.size for x in pairs.values())
    check_size(levels, n_classes, f"{levels:,} levels")
    paired = [(places[i], places[j]) for i, j in pairs]
    encoder = encoder_of(list(lookups), coders, width_for(n_classes), paired, cells)
    table = new_table(encoder.slots, n_classes)
    used = table[:, :n_classes]
    for (j, lookup), lines, gap_slot in zip(
        lookups.items(), encoder.split(used), encoder.gap_slots().tolist(), strict=True
    ):
        lines[:] = lookup.table
        if lookup.gap is not None:
            used[gap_slot] = lookup.gap
        lookups[j] = Lookup(lookup.coder, lines, lookup.reader, lookup.can_be_unseen)
    for (key, pair), lines in zip(pairs.items(), encoder.split_pairs(table), strict=True):
        lines[..., :n_classes] = state.weights[key] * pair.log_ratio(state.classes.lanes)
    can_be_unseen = np.array([x.can_be_unseen for x in lookups.values()])
    return Lookups(encoder, table, can_be_unseen, list(pairs))


def _join_normals(normals: dict[int, Normal], n_classes: int) -> Gaussians:
    joined = np.frombuffer(b"".join(normal.table for normal in normals.values()))
    parameters = new_parameters(len(normals), n_classes)
    parameters[..., :n_classes] = joined.reshape(len(normals), 3, -1).transpose(1, 0, 2)
    is_shared = np.array([normal.shared for normal in normals.values()])
    return gaussians_of(np.array(list(normals), np.intp), parameters, is_shared)
