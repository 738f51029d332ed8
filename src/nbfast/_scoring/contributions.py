"""Takes a batch's log-odds of one class against another apart by term."""

from typing import Any

import numpy as np

from .._encoding.rows import Encoded
from .._input.sparse import Sparse
from .._kernels.common import WANT_JOINT
from .._kernels.score import split_odds
from .._support.limits import MAX_ENTRIES
from .._support.threads import for_slices
from .._support.typing import Array, Floats, Key
from .batch import score, score_messages
from .compiled import CompiledModel

PRIOR = "(prior)"
_SLICE_CELLS = 1 << 18


def odds(pairs: Floats) -> Floats:
    """The first of a pair of log-probabilities less the second; 0 if both are impossible."""
    first, second = pairs[..., 0], pairs[..., 1]
    return np.subtract(first, second, out=np.zeros(first.shape), where=first != second)


def term_keys(model: CompiledModel) -> list[Key]:
    """Those after the prior: the columns that are not ignored, and then the pairs."""
    schema, lookups = model.format.schema, model.tables.lookups
    columns = [(j,) for j, name in enumerate(schema.keys) if not model.format.ignores(name)]
    return [*columns, *(() if lookups is None else lookups.pairs)]


def term_name(model: CompiledModel, key: Key) -> Any:
    names = tuple(map(model.format.schema.name, key))
    return names if len(names) > 1 else names[0]


def _places(model: CompiledModel, keys: list[Key]) -> Array:
    """For `split_odds`. An ignored column adds nothing, so its place does not matter."""
    places = np.zeros(model.format.schema.size, np.intp)
    columns = [key[0] for key in keys if len(key) == 1]
    places[columns] = np.arange(1, len(columns) + 1)
    return np.append(places, np.arange(len(columns) + 1, len(keys) + 1, dtype=np.intp))


def contributions(model: CompiledModel, batch: Encoded, pair: list[int], threads: int) -> Floats:
    """Rows by terms, the prior first, for the classes at these two places."""
    data, keys, presence = batch.values, term_keys(model), model.tables.presence
    if isinstance(data, Sparse) and data.n_rows * len(keys) > MAX_ENTRIES:
        raise ValueError(
            f"the contributions of {data.n_rows:,} sparse rows would be a dense array of more than "
            "2**27 cells; ask for fewer rows at a time"
        )
    joint = score(model, batch, WANT_JOINT, threads)[:, pair]  # which makes every check
    rows_of = data.by_rows().dense_rows if isinstance(data, Sparse) else data.rows
    places, out = _places(model, keys), np.zeros((data.n_rows, len(keys) + 1))
    if presence is not None:  # its tables have the absent columns' terms only as a sum
        absent, present = (odds(table[:, pair]) for table in (presence.absent, presence.present))

    def task(part: slice) -> int:
        values, lines = rows_of(part), out[part]
        if presence is None:
            split_odds(values, model.kernel, pair[0], pair[1], places, lines)
        else:
            lines[:, 1:] = np.where(values > np.array([model.threshold or 0.0]), present, absent)
        messages = score_messages(model, batch, part)
        for (j, _, _), added in zip(batch.texts, () if messages is None else messages, strict=True):
            with np.errstate(invalid="ignore"):  # such a row is cleared below
                lines[:, places[j]] += odds(added[:, pair])
        # If both classes are impossible, or both certain, the columns had no say.
        lines[np.isinf(joint[part, 0]) & (joint[part, 0] == joint[part, 1])] = 0
        lines[:, 0] = odds(model.tables.log_prior[pair])
        return 0

    step = max(1, _SLICE_CELLS // max(len(places), len(model.classes)))
    for_slices(task, data.n_rows, step, threads)
    return out
