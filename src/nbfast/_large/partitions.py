"""The task graphs behind nbfast.dask, and the checks of what Dask has done to the data.

No task changes its arguments, so any may run again. The checks catch what Dask does without a
warning and would give wrong answers: shuffling X and y apart, and turning objects into strings.

A block is one partition, as a delayed object. What is "beside" X is y or the weights. Frames are
known by their attributes, so that pandas need not be imported: Dask's frames and series have
`divisions`, and those of pandas have `iloc`.
"""

import re
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._input.cells import shown
from .._input.schema import Schema
from .._model.model import Model
from .._model.scoring import no_answers
from .._model.settings import Settings
from .._model.state import State
from .._model.training import Trainer
from .._table.kinds import is_text
from ..core._types import Array
from .pieces import Pieces, Total
from .sample import Piece

_FAN_IN = 8  # the number of totals that one task joins
# The names of Dask's steps that leave a partition's rows in no fixed order begin with these.
_UNORDERED_STEPS = ("diskshuffle", "shuffle-transfer", "hash-join-transfer")
_FIRST_CELLS = 100  # Dask converts all of a column or none, so a check reads only this many
_PRINTED_EMPTY = {"[]", "()", "{}", "Counter()"}
# How Python prints a list, a tuple, a dict or a Counter of strings.
_PRINTED_TOKENS = re.compile(
    r"""\[['"].*['"]\]|\(['"].*['"],?\)|(\w+\()?\{['"].*\w\)?\}\)?""", re.S
)


# The checks


def _shuffles(blocks: Sequence[Any]) -> set[str]:
    """Return the steps behind these blocks that leave a partition's rows in no fixed order."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in blocks[0].dask}
    return {name for name in names if name.startswith(_UNORDERED_STEPS)}


def _shuffled_apart(name: str) -> ValueError:
    """Return the error for a y or a sample_weight whose rows may not be in the order of X's."""
    return ValueError(
        f"X and {name} would be shuffled apart: after shuffle, merge or sort_values, Dask orders "
        "the rows anew for each array that is made of a frame, and for each part that is "
        f"persisted. Give the whole frame as X, and the name of its column as {name}; or persist "
        "the whole frame before you select from it; or cut both from one array"
    )


def _are_persisted_apart(X: Any, beside: Any) -> bool:
    """Return whether two frames or series come from different persisted collections.

    Persisting hides any shuffle that came before it.
    """
    if not (hasattr(X, "divisions") and hasattr(beside, "divisions")):
        return False
    of_x, of_beside = (
        {step._name for step in part.expr.walk() if type(step).__name__ == "FromGraph"}
        for part in (X, beside)
    )
    return of_x != of_beside


def _proven_paired(X: Any, beside: Any, name: str) -> Any:
    """Return a partition of y or of the weights, if the indexes prove that it has X's rows."""
    if not (X.index.equals(beside.index) and X.index.is_unique):
        raise _shuffled_apart(name)
    return beside


def _check_order(X: Any, beside: Any, name: str) -> None:
    """Refuse a partition of y or of the weights whose index has X's rows in another order.

    Persisting hides a shuffle from the graph, but the index may still show it.
    """
    if not (hasattr(X, "iloc") and hasattr(beside, "iloc")) or X.index.equals(beside.index):
        return
    # The default numbering says nothing of where the rows came from.
    numbered = any(type(part.index).__name__ == "RangeIndex" for part in (X, beside))
    if not numbered and X.index.isin(beside.index).all():
        raise _shuffled_apart(name)


def _check_token_lists(X: Any, settings: Settings) -> None:
    """Refuse a partition whose text column seems to hold printed lists of tokens.

    By default Dask turns every cell of an object column into a string.
    """
    if not hasattr(X, "iloc"):
        return
    columns = X.items() if X.ndim == 2 else [(X.name, X)]
    for name, column in columns:
        if not is_text(settings.kind_of(name)) or column.dtype == object:
            continue
        cells = [
            cell
            for cell in map(str, column.dropna().iloc[:_FIRST_CELLS])
            if cell not in _PRINTED_EMPTY
        ]
        if cells and all(map(_PRINTED_TOKENS.fullmatch, cells)):
            raise ValueError(
                f"column {name!r} holds strings such as {shown(cells[0])}, which look like lists "
                "or counts of tokens that Dask has turned into strings; build the frame under "
                "dask.config.set({'dataframe.convert-string': False})"
            )


def _labels_made_strings(label: object) -> ValueError:
    """Return the error for a label that Dask has turned into a string."""
    return ValueError(
        f"y holds the string {shown(str(label))}, which Dask seems to have made of an object, so "
        "the classes would not be your labels; give the column a dtype such as bool, int or "
        "category before Dask gets it"
    )


def _check_label_objects(collection: Any, name: Any) -> None:
    """Refuse a column of labels that came from pandas as objects, and that Dask made strings."""
    if not hasattr(collection, "divisions"):
        return
    labels = collection[name] if collection.ndim == 2 and name is not None else collection
    if type(getattr(labels, "dtype", None)).__name__ != "StringDtype":
        return
    for step in collection.expr.walk():
        if type(step).__name__ == "FromPandas":
            given = step.operand("frame").head(_FIRST_CELLS)
            given = given if given.ndim == 1 else given.get(name)
            if given is not None and given.name == name and given.dtype == object:
                for label in given.dropna():
                    if not isinstance(label, str):
                        raise _labels_made_strings(label)


def _check_label_strings(y: Any) -> None:
    """Refuse one partition's labels if they are booleans as Dask prints them, from any source."""
    is_strings = type(getattr(y, "dtype", None)).__name__ == "StringDtype" and len(y)
    if is_strings and y.iloc[:_FIRST_CELLS].isin(["True", "False"]).all():
        raise _labels_made_strings(y.iloc[0])


# The task graphs


def _blocks(data: Any, name: str) -> list[Any]:
    """Return the partitions of a collection as delayed objects, each with whole rows."""
    if not hasattr(data, "to_delayed"):
        raise TypeError(
            f"{name} is a {type(data).__name__}; give a Dask array, data frame or series, "
            "or call the model's own method on data that is in memory"
        )
    if isinstance(data, da.Array):  # -1 asks for one chunk along each axis but the rows
        data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    # Optimising each collection alone would fuse, and so repeat, the reading that they share.
    blocks = data.to_delayed(optimize_graph=False)
    return list(blocks.ravel()) if isinstance(blocks, np.ndarray) else list(blocks)


def _blocks_beside(data: Any, X: Any, name: str, x_blocks: list[Any]) -> list[Any]:
    """Return the partitions of y or of the weights, with the same rows as those of X."""
    if data is None:
        return [None] * len(x_blocks)
    if isinstance(X, da.Array) and not np.isnan(X.shape[0]):
        if isinstance(data, np.ndarray | list):  # as objects, so that 1 and "1" stay apart
            data = da.from_array(np.array(data, object) if isinstance(data, list) else data, -1)
        if isinstance(data, da.Array) and not np.isnan(data.shape[0]):
            if len(data) != len(X):
                raise ValueError(f"X has {len(X)} rows, but {name} has {len(data)}")
            data = data.rechunk({0: X.chunks[0]})
    blocks = _blocks(data, name)
    if len(blocks) != len(x_blocks):
        raise ValueError(
            f"X has {len(x_blocks)} partitions, but {name} has {len(blocks)}; partition them alike"
        )
    if _shuffles(x_blocks) != _shuffles(blocks):
        raise _shuffled_apart(name)
    if not _are_persisted_apart(X, data):
        return blocks
    if not (X.known_divisions and X.divisions == data.divisions):
        raise _shuffled_apart(name)
    return [
        dask.delayed(_proven_paired)(*both, name) for both in zip(x_blocks, blocks, strict=True)
    ]


def _shared(value: Any) -> Any:
    """Return a value as one node of the graph, so that a large value is sent once."""
    return dask.delayed(value, name=f"nbfast-{uuid.uuid4().hex}", traverse=False)


def _partitions(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """Return the delayed X, y and weights of each partition.

    A column that `y` or `sample_weight` names is cut from each partition of X, so that no shuffle
    can part them.
    """
    given = {"y": y, "sample_weight": sample_weight}
    names = {
        key: Schema(len(X.columns), list(X.columns)).known_as(name)
        for key, name in given.items()
        if isinstance(name, str | int) and hasattr(X, "columns")
    }
    for key, name in names.items():
        if name not in X.columns:
            raise ValueError(
                f"{key} is {name!r}, but X has no such column: {shown(list(X.columns))}"
            )
    if "y" in names:
        _check_label_objects(X, names["y"])
    else:
        _check_label_objects(y, getattr(y, "name", None))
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


class Partitions(Pieces):
    """The rows of Dask collections, which a pass reads a partition at a time, in parallel."""

    def __init__(
        self, trainer: Trainer, X: Any, y: Any, sample_weight: Any, start: State | None
    ) -> None:
        if y is None:
            raise ValueError("nbfast.dask.fit requires y to be passed, but the target y is None")
        self._parts = _partitions(X, y, sample_weight)
        dtypes = X.dtypes if hasattr(X, "divisions") and X.ndim == 2 else [X.dtype]
        self.may_have_strings = any(dtype.kind not in "biuf" for dtype in dtypes)
        super().__init__(trainer, len(self._parts), start)

    def total(self, new: Callable[[], Total]) -> Total:
        shared = _shared(new), _shared(self._trainer.settings)
        totals = [
            dask.delayed(_total_of_partition)(*shared, i, *part)
            for i, part in enumerate(self._parts)
        ]
        # The totals are joined in a fixed tree, so that the result does not depend on timing.
        while len(totals) > 1:
            groups = (totals[i : i + _FAN_IN] for i in range(0, len(totals), _FAN_IN))
            totals = [first.joined(*others) for first, *others in groups]
        return totals[0].compute()


def _total_of_partition(
    new: Callable[[], Total], settings: Settings, number: int, X: Any, y: Any, sample_weight: Any
) -> Total:
    """Check one partition, and return a new total that it has been added to."""
    if len(y) != X.shape[0] or (sample_weight is not None and len(sample_weight) != len(y)):
        raise ValueError(
            f"a partition of X has {X.shape[0]} rows, but y or sample_weight has another number; "
            "partition them alike"
        )
    _check_label_strings(y)
    _check_order(X, y, "y")
    _check_order(X, sample_weight, "sample_weight")
    _check_token_lists(X, settings)
    return new().add(Piece.read(number, X, y, sample_weight))


def _answer(model: Model, X: Any, method: str, empty: Array) -> Any:
    """Return a method's answers for one partition. `empty` is its answer for no rows."""
    _check_token_lists(X, model._fitted().settings)
    return getattr(model, method)(X).astype(empty.dtype, copy=False) if X.shape[0] else empty


def _indexed_answer(X: Any, model: Model, method: str, empty: Array) -> Any:
    """Return the answers for one partition as a series or a frame with X's index."""
    import pandas as pd

    answers = _answer(model, X, method, empty)
    if answers.ndim == 1:
        return pd.Series(answers, X.index)
    return pd.DataFrame(answers, X.index, model.classes_)


def _no_answers(model: Model, X: Any, method: str) -> Array:
    """Return what a method gives for no rows of X, which tells Dask the dtype and the width."""
    if isinstance(X, da.Array):
        dtype = X.dtype
    else:
        dtypes = X.dtypes if X.ndim == 2 else [X.dtype]
        numeric = (
            x if isinstance(x, np.dtype) and x.kind in "biuf" else np.float64 for x in dtypes
        )
        dtype = np.result_type(np.float32, *numeric)
    compiled = model._compiled()
    return (
        compiled.classes.array[:0]
        if method == "predict"
        else no_answers(compiled, labels=False, given=dtype)
    )


def predict_with_index(model: Model, X: Any, method: str) -> Any:
    """Return a method's answers as a lazy series or frame that has X's index.

    They are a step of X's own frame, so that both share any shuffle.
    """
    if not hasattr(X, "map_partitions"):
        raise TypeError(f"keep_index needs a Dask frame or series, but X is a {type(X).__name__}")
    empty = _no_answers(model, X, method)
    meta = _indexed_answer(X._meta, model, method, empty)
    # Dask 2025.1 would not unwrap a `_shared` model here.
    return X.map_partitions(_indexed_answer, model, method, empty, meta=meta)


def predict(model: Model, X: Any, method: str) -> Any:
    """Return a method's answers as a lazy array, with a chunk for each partition of X."""
    blocks = _blocks(X, "X")
    empty = _no_answers(model, X, method)
    shared = _shared(model)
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
