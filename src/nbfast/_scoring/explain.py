"""Takes one row's log-odds apart, from the tables that score it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._encoding.coders import levels_of
from .._encoding.rows import Encoded
from .._input.sparse import Sparse
from .._kernels.common import UNSEEN, WANT_CLASS, WANT_JOINT, WANT_LOG_PROBA
from .._kernels.score import split_scores
from .._support.display import cell_text
from .._support.typing import Floats, Key
from .batch import encode, score, score_messages
from .compiled import CompiledModel
from .explanation import Explanation
from .items import item_lines

_TOKENS_SHOWN = 8


def _odds(pairs: Floats) -> Floats:
    """The first of a pair of log-probabilities less the second; 0 if both are impossible."""
    first, second = pairs[..., 0], pairs[..., 1]
    return np.subtract(first, second, out=np.zeros(first.shape), where=first != second)


def _values(batch: Encoded) -> Floats:
    data = batch.values
    if isinstance(data, Sparse):
        return np.bincount(data.coordinates()[1], data.values, data.n_columns).astype(np.float64)
    return data.rows(slice(0, 1))[0].astype(np.float64)


def _pairs(model: CompiledModel) -> Sequence[Key]:
    return () if model.tables.lookups is None else model.tables.lookups.pairs


def _column_terms(model: CompiledModel, x: Floats, pair: list[int]) -> Floats:
    presence, out = model.tables.presence, np.zeros((1, len(x) + len(_pairs(model)), 2))
    if presence is not None:  # its tables have the absent columns' terms only as a sum
        is_present = x[:, None] > (model.threshold or 0)
        return np.where(is_present, presence.present[:, pair], presence.absent[:, pair])
    split_scores(x[None], model.kernel, pair[0], pair[1], out)
    return out[0]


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


def explain(model: CompiledModel, row: Any) -> Explanation:
    X, names = model.format.as_batch(row), model.format.schema.keys
    with model.format.locating(X):
        batch = encode(model, X)
        best, joint, posterior = (
            score(model, batch, want, 1)[0] for want in (WANT_CLASS, WANT_JOINT, WANT_LOG_PROBA)
        )
    others = [k for k in np.argsort(-posterior, kind="stable").tolist() if k != best]
    pair = [int(best), others[0] if others else int(best)]
    # If both are impossible, or both certain, the columns had no say.
    moot = np.isinf(joint[pair[0]]) and joint[pair[0]] == joint[pair[1]]
    x = _values(batch)
    terms, cells = _column_terms(model, x, pair), _cells(model, X, x)
    unseen, heaviest = _unseen(model, x, cells), {}
    added = score_messages(model, batch, slice(0, 1))
    for t, (j, scorer, messages) in enumerate(batch.texts):
        assert added is not None
        terms[j] += added[t, 0, pair]
        items, lines = item_lines(scorer, messages[0], pair)
        shares = _odds(lines)
        order = np.argsort(-abs(shares), kind="stable")[: 0 if moot else _TOKENS_SHOWN]
        heaviest[names[j]] = [(items[i], shares[i]) for i in order]
        if not items:
            unseen.add(j)
    listed = (np.zeros(len(terms)) if moot else _odds(terms)).tolist()
    values: dict[Any, str] = {
        names[j]: "(missing)" if cell is None else cell_text(cell) + " (unseen)" * (j in unseen)
        for j, cell in cells.items()
    }
    contributions: dict[Any, float] = {
        names[j]: listed[j] for j in (range(len(x)) if model.readers is None else cells)
    }
    for (i, j), share in zip(_pairs(model), listed[len(x) :], strict=True):
        contributions[names[i], names[j]] = share
        values[names[i], names[j]] = f"{values[names[i]]} & {values[names[j]]}"
    return Explanation(
        model.classes.labels[pair[0]],
        model.classes.labels[pair[1]] if others else None,
        float(_odds(model.tables.log_prior[pair])),
        contributions,
        values,
        heaviest,
    )
