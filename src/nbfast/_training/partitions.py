"""The task graphs behind nbfast.dask. No task changes its arguments, so any may run again."""

import functools
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from .._encoding.gaps import Gaps
from .._input.cells import shown
from .._input.columns import as_numbers
from .._input.dense import Columns
from .._input.labels import WeightSummary, read_labels, read_weights
from .._input.table import read_table
from .._math.binning import Tails
from .._settings import TableSettings
from .._statistics.counting import Targets
from .._support.typing import Array, Floats
from .._terms.kinds import needs_sample
from .counted import CountedRows, sample_rows
from .dask_faults import (
    are_persisted_apart,
    check_order,
    check_paired,
    check_token_lists,
    proven_paired,
    shuffled_apart,
)
from .merge import merge
from .pairs import choose_pairs
from .state import State
from .trainer import Trainer, with_table_settings
from .weights import minimiser, with_fitted_weights

SAMPLE_ROWS = 200_000
_FAN_IN = 8
Partition = tuple[Any, Any, Any]
"""X, y and sample_weight, as Dask will compute them."""


class Sample(NamedTuple):
    """Rows drawn from the partitions, on which the kinds, bins, pairs and weights are chosen."""

    X: Any
    y: Any
    weights: Floats
    stands_for: Floats  # how many of its partition's rows each row represents


def _whole_rows(X: Any) -> Any:
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)) if isinstance(X, da.Array) else X


def _blocks(data: Any, name: str) -> list[Any]:
    if not hasattr(data, "to_delayed"):
        raise TypeError(
            f"{name} is a {type(data).__name__}; give a Dask array, data frame or series, "
            "or call the model's own method on data that is in memory"
        )
    # Optimising each collection alone would fuse, and so repeat, the reading that they share.
    blocks = _whole_rows(data).to_delayed(optimize_graph=False)
    return list(blocks.ravel()) if isinstance(blocks, np.ndarray) else list(blocks)


def _blocks_beside(data: Any, X: Any, name: str, of_x: list[Any]) -> list[Any]:
    count = len(of_x)
    if data is None:
        return [None] * count
    if isinstance(X, da.Array) and not np.isnan(X.shape[0]):
        if isinstance(data, np.ndarray | list):  # as objects, so that 1 and "1" stay apart
            data = da.from_array(np.array(data, object) if isinstance(data, list) else data, -1)
        if isinstance(data, da.Array) and not np.isnan(data.shape[0]):
            if len(data) != len(X):
                raise ValueError(f"X has {len(X)} rows, but {name} has {len(data)}")
            data = data.rechunk({0: X.chunks[0]})
    blocks = _blocks(data, name)
    if len(blocks) != count:
        raise ValueError(
            f"X has {count} partitions, but {name} has {len(blocks)}; partition them alike"
        )
    check_paired(of_x, blocks, name)
    if not are_persisted_apart(X, data):
        return blocks
    if not (X.known_divisions and X.divisions == data.divisions):
        raise shuffled_apart(name)
    return [dask.delayed(proven_paired)(*both, name) for both in zip(of_x, blocks, strict=True)]


def _weights(X: Any, y: Any, sample_weight: Any) -> Floats | None:
    """A partition's weights, checked; of length 0 if it has no row that counts."""
    n_rows = X.shape[0]
    if len(y) != n_rows or (sample_weight is not None and len(sample_weight) != n_rows):
        raise ValueError(
            f"a partition of X has {n_rows} rows, but y or sample_weight has another number; "
            "partition them alike"
        )
    check_order(X, y, "y")
    check_order(X, sample_weight, "sample_weight")
    if not n_rows or (sample_weight is not None and not np.any(np.asarray(sample_weight))):
        return np.empty(0)
    return read_weights(sample_weight, n_rows)


def _rows_with_a_value(X: Any, j: int, rows: Array, gaps: Gaps) -> Iterator[int]:
    """Those of the `rows` whose cell in column j is no gap."""
    cells = X.iloc[rows, j].to_numpy() if hasattr(X, "iloc") else X[rows, j]
    if cells.dtype.kind in "biuf":
        return iter(rows[np.ma.filled((cells == cells) & ~gaps.is_marked(cells), False)])
    return (row for row, cell in zip(rows, cells, strict=True) if gaps.clear_cell(cell) is not None)


def _rows_of_missed_columns(X: Any, drawn: Array, others: Array, quota: int, gaps: Gaps) -> Array:
    """Some of the `others` that have a value in a column where the drawn rows have none."""
    columns = range(X.shape[1] if X.ndim == 2 else 0)
    missed = [j for j in columns if next(_rows_with_a_value(X, j, drawn, gaps), None) is None]
    found = [others[:0]]
    for j in missed:
        rows = np.fromiter(_rows_with_a_value(X, j, others, gaps), np.intp)
        found.append(rows[:: 1 + len(rows) // max(2, quota // len(missed))])
    return np.unique(np.concatenate(found))


def _sample(X: Any, y: Any, sample_weight: Any, quota: int, seed: int, gaps: Gaps) -> Sample | None:
    weights = _weights(X, y, sample_weight)
    weights = np.ones(X.shape[0]) if weights is None else weights
    rows = counted = np.flatnonzero(weights)
    if not len(rows):
        return None
    stands_for = np.ones(len(rows))
    if len(rows) > quota:
        drawn, shares = sample_rows(rows, read_labels(y, None, "fit").codes, quota, seed)
        rare = _rows_of_missed_columns(X, drawn, counted, quota, gaps)
        rows = np.append(drawn, rare)
        stands_for = np.append(shares * (len(counted) - len(rare)) / len(drawn), np.ones(len(rare)))
    X, y = (part.iloc[rows] if hasattr(part, "iloc") else part[rows] for part in (X, y))
    return Sample(X, y, weights[rows], stands_for)


def _tails(X: Any, y: Any, sample_weight: Any, gaps: Gaps) -> dict[int, Tails]:
    """Of a partition's columns of numbers, by position."""
    weights, tails = _weights(X, y, sample_weight), {}
    if X.ndim != 2 or (weights is not None and not len(weights)):
        return {}
    table = read_table(X, "fit")
    for j, dtype in enumerate(X.dtypes if hasattr(X, "iloc") else [X.dtype] * X.shape[1]):
        if getattr(dtype, "kind", None) in ("i", "u", "f"):
            numbers = as_numbers(table.column(j, gaps.clear_column))
            values = Columns([numbers], table.n_rows).column(0)
            tails[j] = Tails.of(values if weights is None else values[weights > 0])
    return tails


def _join_tails(*parts: dict[int, Tails]) -> dict[int, Tails]:
    columns = {j for part in parts for j in part}
    return {j: Tails.joined([part[j] for part in parts if j in part]) for j in columns}


def _summary(X: Any, y: Any, sample_weight: Any) -> WeightSummary:
    weights = _weights(X, y, sample_weight)
    if weights is None or not len(weights):
        return WeightSummary(0.0, 0, 0.0, frozenset())
    return WeightSummary.of(read_labels(y, None, "fit"), weights)


def _join_summaries(*parts: WeightSummary) -> WeightSummary:
    totals, n_rows, largest, labels = zip(*parts, strict=True)
    return WeightSummary(sum(totals), sum(n_rows), max(largest), frozenset().union(*labels))


def _in_a_tree(join: Callable[..., Any], parts: list[Any]) -> Any:
    """A fixed one, so that the result does not depend on timing."""
    while len(parts) > 1:
        parts = [dask.delayed(join)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0]


def _divided(sample_weight: Any, unit: float) -> Any:
    return sample_weight.astype(np.float64) / unit


def _with_shares_scaled(partitions: list[Partition]) -> list[Partition]:
    summaries = [dask.delayed(_summary)(*partition) for partition in partitions]
    unit = _in_a_tree(_join_summaries, summaries).compute().unit()
    if unit == 1:
        return partitions
    return [(X, y, dask.delayed(_divided)(weights, unit)) for X, y, weights in partitions]


def _stacked(parts: tuple[Any, ...]) -> Any:
    if hasattr(parts[0], "iloc"):
        from dask.dataframe.dispatch import concat  # keeps categorical columns categorical

        return concat(list(parts), ignore_index=True)
    return (np.ma if any(hasattr(part, "mask") for part in parts) else np).concatenate(parts)


def _no_rows() -> ValueError:
    return ValueError("X has no rows, or sample_weight is zero for every row")


def _count(
    trainer: Trainer, start: State | None, X: Any, y: Any, sample_weight: Any
) -> State | None:
    weights = _weights(X, y, sample_weight)
    check_token_lists(X, trainer.settings)
    weightless = weights is not None and not len(weights)
    if weightless and (trainer.row_term is None or not X.shape[0]):
        return None
    total = None if start is None else start.copy()
    counted, _ = trainer.count_batch(X, y, None if weightless else weights, total)
    if weightless:  # a stand-in still takes its classes and shapes from these rows
        counted = counted.emptied()
    return counted if total is None else total.add(counted, 1)


def _merge(*states: State | None) -> State | None:
    counted = [state for state in states if state is not None]
    return functools.reduce(merge, counted) if counted else None


def _shared(value: Any) -> Any:
    """One node of the graph, so that a large value is sent once."""
    return dask.delayed(value, name=f"nbfast-{uuid.uuid4().hex}", traverse=False)


def _draw(partitions: list[Partition], gaps: Gaps) -> tuple[Sample, dict[int, Tails]]:
    quota, shared = -(-SAMPLE_ROWS // len(partitions)), _shared(gaps)
    tails, *drawn = dask.compute(
        _in_a_tree(_join_tails, [dask.delayed(_tails)(*part, shared) for part in partitions]),
        *(
            dask.delayed(_sample)(*partition, quota, seed, shared)
            for seed, partition in enumerate(partitions)
        ),
    )
    samples = [sample for sample in drawn if sample is not None]
    if not samples:
        raise _no_rows()
    sample = Sample(*map(_stacked, zip(*samples, strict=True)))
    return sample, tails if sample.stands_for.max() > 1 else {}


def _as_counted(sample: Sample, state: State, owner: str) -> CountedRows:
    found = read_labels(sample.y, None, owner)
    lanes = state.classes.lanes_of(found.found)[found.codes]
    importance = sample.weights * sample.stands_for / sample.stands_for.mean()
    targets = Targets(lanes, sample.weights, len(state.classes), 1)
    return CountedRows(state, sample.X, targets, importance, owner)


def _partitions(X: Any, y: Any, sample_weight: Any) -> list[Partition]:
    """A frame and what is named in it are cut from each partition, so no shuffle can part them."""
    given = {"y": y, "sample_weight": sample_weight}
    names = {
        key: name
        for key, name in given.items()
        if isinstance(name, str | int) and hasattr(X, "columns")
    }
    for key, name in names.items():
        if name not in X.columns:
            raise ValueError(
                f"{key} is {name!r}, but X has no such column: {shown(list(X.columns))}"
            )
    blocks = _blocks(X, "X")
    beside = [
        [block[names[key]] for block in blocks]
        if key in names
        else _blocks_beside(data, X, key, blocks)
        for key, data in given.items()
    ]
    if names:
        blocks = [block.drop(columns=list(names.values())) for block in blocks]
    return list(zip(blocks, *beside, strict=True))


def fit(trainer: Trainer, start: State | None, X: Any, y: Any, sample_weight: Any) -> State:
    """Count every partition from `start`, an empty state, or from one that a sample gives."""
    settings = trainer.settings
    if y is None:
        raise ValueError("nbfast.dask.fit requires y to be passed, but the target y is None")
    partitions = _partitions(X, y, sample_weight)
    if sample_weight is not None and isinstance(settings, TableSettings):
        partitions = _with_shares_scaled(partitions)
    sample = None
    if start is None and isinstance(settings, TableSettings) and needs_sample(settings):
        if settings.fits_weights:
            minimiser(settings)  # fail before the counting, if SciPy is missing
        sample, tails = _draw(partitions, settings.gaps)
        counted, _ = trainer.count_batch(
            sample.X, sample.y, sample.weights * sample.stands_for, None
        )
        if settings.pairs is not None:
            pairs = choose_pairs(counted, _as_counted(sample, counted, trainer.owner))
            counted = counted.with_terms(counted.terms | pairs, {})
        start = counted.emptied(lambda key, term: term.for_workers(tails.get(key[0])))
    shared = _shared(trainer), None if start is None else _shared(start)
    states = [dask.delayed(_count)(*shared, *partition) for partition in partitions]
    total = _in_a_tree(_merge, states).compute()
    if total is None or not total.class_counts.live:
        raise _no_rows()
    state = total.copy()
    state.check()
    if isinstance(settings, TableSettings):
        state = with_table_settings(state, settings)  # drops what only the workers needed
        if sample is not None and settings.fits_weights:
            state = with_fitted_weights(state, _as_counted(sample, state, trainer.owner))
    return state


def _answer(model: Any, X: Any, method: str, empty: Array) -> Any:
    check_token_lists(X, model._fitted().settings)
    return getattr(model, method)(X).astype(empty.dtype, copy=False) if X.shape[0] else empty


def _indexed_answer(X: Any, model: Any, method: str, empty: Array) -> Any:
    import pandas as pd

    answers = _answer(model, X, method, empty)
    if answers.ndim == 1:
        return pd.Series(answers, X.index)
    return pd.DataFrame(answers, X.index, model.classes_)


def predict_with_index(model: Any, X: Any, method: str, no_answers: Callable[[Any], Array]) -> Any:
    """A step of X's own frame, so that both share any shuffle."""
    if not hasattr(X, "map_partitions"):
        raise TypeError(f"keep_index needs a Dask frame or series, but X is a {type(X).__name__}")
    empty = no_answers(np.result_type(np.float32, *_dtypes(X)))
    meta = _indexed_answer(X._meta, model, method, empty)
    # Dask 2025.1 would not unwrap a `_shared` model here.
    return X.map_partitions(_indexed_answer, model, method, empty, meta=meta)


def predict(model: Any, X: Any, method: str, no_answers: Callable[[Any], Array]) -> Any:
    """`no_answers` gives what `method` would for no rows of a dtype."""
    blocks = _blocks(X, "X")
    dtype = X.dtype if isinstance(X, da.Array) else np.result_type(np.float32, *_dtypes(X))
    empty, shared = no_answers(dtype), _shared(model)
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    answers = [
        da.from_delayed(
            dask.delayed(_answer)(shared, block, method, empty),
            (size, *empty.shape[1:]),
            meta=empty,
        )
        for block, size in zip(blocks, sizes, strict=True)
    ]
    return da.concatenate(answers, allow_unknown_chunksizes=True)


def _dtypes(frame: Any) -> list[Any]:
    dtypes = frame.dtypes if frame.ndim == 2 else [frame.dtype]
    return [x if isinstance(x, np.dtype) and x.kind in "biuf" else np.float64 for x in dtypes]
