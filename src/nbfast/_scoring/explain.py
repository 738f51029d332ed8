"""Takes one row's log-odds apart, from the tables that score it."""

from typing import Any

import numpy as np

from .._estimates.gaussian import log_density
from .._input.columns import check_message
from .._input.readers import Batch, TableReader
from .._input.sparse import Sparse
from .._kernels.score import WANT_CLASS, WANT_JOINT, WANT_LOG_PROBA
from .._support.display import cell_text
from .._support.typing import Array, Floats
from .explanation import Explanation
from .predictor import Predictor

_TOKENS_SHOWN = 8


def _odds(terms: Floats) -> Floats:
    """The first of a pair of log-probabilities less the second; 0 if both are impossible."""
    first, second = terms[..., 0], terms[..., 1]
    return np.subtract(first, second, out=np.zeros(first.shape), where=first != second)


def _values(batch: Batch) -> Floats:
    data = batch.values
    if isinstance(data, Sparse):
        return np.bincount(data.coordinates()[1], data.values, data.n_columns).astype(np.float64)
    return data.rows(slice(0, 1))[0].astype(np.float64)


def _column_terms(predictor: Predictor, x: Floats, pair: list[int]) -> tuple[Floats, Array]:
    """Each column's terms for a pair of classes, and the columns whose level is unseen."""
    terms, out, unseen = predictor.terms, np.zeros((len(x), 2)), np.empty(0, np.intp)
    if terms.lookup is not None:
        sources = terms.lookup.encoder.sources
        slots, is_unseen = predictor.slots(x[None])
        out[sources], unseen = terms.lookup.table[slots[0]][:, pair], sources[is_unseen[0]]
    if terms.gaussians is not None:
        sources, *tables, _ = terms.gaussians
        out[sources] = log_density(x[sources, None], *(table[:, pair] for table in tables))
    if terms.presence is not None:
        present = x[:, None] > (predictor.threshold or 0)
        out = np.where(present, terms.presence.present[:, pair], terms.presence.absent[:, pair])
    elif isinstance(terms.counts, np.ndarray):
        np.multiply(x[:, None], terms.counts[:, pair], out=out, where=x[:, None] != 0)
    return out, unseen


def explain(predictor: Predictor, row: Any) -> Explanation:
    X, reader = predictor.batch_of(row), predictor.reader
    batch = reader.read(X)
    best, joint, posterior = (
        predictor.score(batch, want, 1)[0] for want in (WANT_CLASS, WANT_JOINT, WANT_LOG_PROBA)
    )
    others = [k for k in np.argsort(-posterior, kind="stable").tolist() if k != best]
    pair = [int(best), others[0] if others else int(best)]
    # If both are impossible, or both certain, the columns had no say.
    moot = np.isinf(joint[pair[0]]) and joint[pair[0]] == joint[pair[1]]
    x, keys = _values(batch), reader.schema.keys
    terms, unseen = _column_terms(predictor, x, pair)
    tokens = {}
    for (j, vocabulary, messages), table in zip(batch.texts, predictor.terms.texts, strict=True):
        assert isinstance(table, np.ndarray)
        found = vocabulary.encode(messages, False, len(table), check_message)[1]
        numbers, times = np.unique(found, return_counts=True)
        lines = times[:, None] * table[numbers][:, pair]
        terms[j] = lines.sum(axis=0)
        shares = _odds(lines)
        tokens[keys[j]] = [
            (cell_text(vocabulary[numbers[i]]) + f" x{times[i]}" * int(times[i] > 1), shares[i])
            for i in np.argsort(-abs(shares), kind="stable")[: 0 if moot else _TOKENS_SHOWN]
        ]
        unseen = unseen if len(found) else np.append(unseen, j)
    shares = np.zeros(len(x)) if moot else _odds(terms)
    if isinstance(reader, TableReader):
        cells = reader.cells(X)
        columns: Any = cells
        unseen = np.append(unseen, [j for j in cells if j not in reader.used])
    else:
        cells = {j: float(x[j]) for j in np.flatnonzero(x).tolist()}
        columns = range(len(x))
    marked = set(unseen.tolist())
    values = {
        keys[j]: "(missing)" if cell is None else cell_text(cell) + " (unseen)" * (j in marked)
        for j, cell in cells.items()
    }
    listed = shares.tolist()
    return Explanation(
        predictor.labels[pair[0]],
        predictor.labels[pair[1]] if others else None,
        float(_odds(predictor.terms.log_prior[pair])),
        {keys[j]: listed[j] for j in columns},
        values,
        tokens,
    )
