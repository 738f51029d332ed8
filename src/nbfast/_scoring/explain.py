"""Explains one row: its contributions, with the cells and the words that they came from."""

from typing import Any

import numpy as np

from .._encoding.coders import levels_of
from .._input.sparse import Sparse
from .._kernels.common import UNSEEN, WANT_CLASS, WANT_LOG_PROBA
from .._support.display import cell_text
from .._support.typing import Floats
from .batch import encode, score
from .compiled import CompiledModel
from .contributions import (
    contributions,
    contributions_of_entries,
    odds,
    term_name,
    term_names,
    term_pairs,
)
from .explanation import Explanation
from .words import word_lines


def _cells(model: CompiledModel, X: Any, x: Floats) -> dict[int, Any]:
    """The row as it was given, with None for a gap. It lacks ignored columns and zero counts."""
    if model.readers is None:
        return {j: float(x[j]) for j in np.flatnonzero(x).tolist()}
    (table, places), cells = model.format.match(X, model.owner), {}
    for j, name in enumerate(model.format.schema.keys):
        if not model.format.ignores(name):
            i = j if places is None else places.get(j)
            cells[j] = None if i is None else model.format.gaps.clear_cell(table.cells(i)[0])
    return cells


def _unseen(model: CompiledModel, x: Floats, cells: dict[int, Any]) -> set[int]:
    unseen = set() if model.readers is None else cells.keys() - model.readers.keys()
    if model.tables.lookups is not None:
        encoder = model.tables.lookups.encoder
        unseen.update(encoder.sources[levels_of(x[None], encoder)[0] == UNSEEN].tolist())
    return unseen


def _pair(model: CompiledModel, batch: Any, label: Any, against: Any) -> list[int]:
    """The classes' places. One that is not given is the likeliest that is left."""
    best, posterior = (score(model, batch, want, 1)[0] for want in (WANT_CLASS, WANT_LOG_PROBA))
    ranked = [int(best), *np.argsort(-posterior, kind="stable").tolist()]
    second = None if against is None else model.classes.index(against, "against")
    if label is None:
        first = next((k for k in ranked if k != second), ranked[0])
    else:
        first = model.classes.index(label, "label")
    return [first, next((k for k in ranked if k != first), first) if second is None else second]


def _value_text(cell: Any, is_unseen: bool) -> str:
    if cell is None:
        return "(missing)"
    return f"{cell_text(cell)} (unseen)" if is_unseen else cell_text(cell)


def explain(model: CompiledModel, row: Any, label: Any, against: Any) -> Explanation:
    X = model.format.as_batch(row)
    with model.format.locating(X):
        batch = encode(model, X)
        pair = _pair(model, batch, label, against)
    labels, prior = model.classes.labels, float(odds(model.tables.log_prior[pair]))
    head = labels[pair[0]], labels[pair[1]] if len(labels) > 1 else None, prior, term_names(model)
    data, first = batch.values, slice(0, 1)
    if isinstance(data, Sparse) and model.tables.presence is None:
        columns, values, shares = contributions_of_entries(model, data, pair)
        names = map(model.format.schema.name, columns.tolist())
        return Explanation(
            *head,
            columns,
            shares,
            dict(zip(names, map(cell_text, values.tolist()), strict=True)),
            {},
        )
    shares = contributions(model, batch, pair, 1)[0, 1:]
    rows = data.by_rows().dense_rows(first) if isinstance(data, Sparse) else data.rows(first)
    x = rows[0].astype(np.float64, copy=False)
    cells, words = _cells(model, X, x), {}
    unseen = _unseen(model, x, cells)
    for j, scorer, messages in batch.texts:
        lines = word_lines(scorer, messages[0], pair)
        counts = shares.any() or all(np.isfinite(line).all() for _, line in lines.values())
        words[term_name(model, (j,))] = {
            word: (times, float(odds(line)) if counts else 0.0)
            for word, (times, line) in lines.items()
        }
        if not lines:
            unseen.add(j)
    texts = {j: _value_text(cell, j in unseen) for j, cell in cells.items()}
    keys = [*((j,) for j in texts), *term_pairs(model)]
    shown = {term_name(model, key): " & ".join(texts[j] for j in key) for key in keys}
    return Explanation(*head, shares.nonzero()[0], shares[shares != 0], shown, words)
