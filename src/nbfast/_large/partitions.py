"""The task graphs behind nbfast.dask, and the checks of what Dask has done to the data."""

import re
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._input.cells import shown
from .._input.schema import Schema
from .._model.settings import Settings
from .._model.state import State
from .._model.training import Trainer
from .._table.kinds import is_text
from ..core._types import Array
from .pieces import Pieces, Total
from .sample import Piece

# Things that Dask does to data without a word, and that would give wrong answers.

_UNORDERED_STEPS = ("diskshuffle", "shuffle-transfer", "hash-join-transfer")
_PRINTED_EMPTY = {"[]", "()", "{}", "Counter()"}
# How Python prints a list, a tuple, a dict or a Counter of strings.
_PRINTED_TOKENS = re.compile(
    r"""\[['"].*['"]\]|\(['"].*['"],?\)|(\w+\()?\{['"].*\w\)?\}\)?""", re.S
)


def _shuffles(blocks: Sequence[Any]) -> set[str]:
    """The steps behind these blocks that leave a partition's rows in no fixed order."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in blocks[0].dask}
    return {name for name in names if name.startswith(_UNORDERED_STEPS)}


def shuffled_apart(name: str) -> ValueError:
    return ValueError(
        f"X and {name} would be shuffled apart: after shuffle, merge or sort_values, Dask orders "
        "the rows anew for each array that is made of a frame, and for each part that is "
        f"persisted. Give the whole frame as X, and the name of its column as {name}; or persist "
        "the whole frame before you select from it; or cut both from one array"
    )


def check_paired(of_x: Sequence[Any], beside: Sequence[Any], name: str) -> None:
    """Both must come from the same shuffles, or from none."""
    if _shuffles(of_x) != _shuffles(beside):
        raise shuffled_apart(name)


def are_persisted_apart(X: Any, beside: Any) -> bool:
    """Of two frames or series. Persisting hides any shuffle that came before it."""
    if not (hasattr(X, "divisions") and hasattr(beside, "divisions")):
        return False
    ours, theirs = (
        {step._name for step in part.expr.walk() if type(step).__name__ == "FromGraph"}
        for part in (X, beside)
    )
    return ours != theirs


def proven_paired(X: Any, beside: Any, name: str) -> Any:
    """Of one partition: `beside`, if the two indexes show that its rows are X's."""
    if not (X.index.equals(beside.index) and X.index.is_unique):
        raise shuffled_apart(name)
    return beside


def check_order(X: Any, beside: Any, name: str) -> None:
    """Of one partition. Persisting hides a shuffle, but the index may still show it."""
    if not (hasattr(X, "iloc") and hasattr(beside, "iloc")) or X.index.equals(beside.index):
        return
    # The default numbering says nothing of where the rows came from.
    numbered = any(type(part.index).__name__ == "RangeIndex" for part in (X, beside))
    if not numbered and X.index.isin(beside.index).all():
        raise shuffled_apart(name)


def check_token_lists(X: Any, settings: Settings) -> None:
    """Of one partition. By default Dask turns every cell of an object column into a string."""
    if not hasattr(X, "iloc"):
        return
    for name, column in X.items() if X.ndim == 2 else [(X.name, X)]:
        if not is_text(settings.kind_of(name)) or column.dtype == object:
            continue
        cells = [x for x in map(str, column.dropna().iloc[:100]) if x not in _PRINTED_EMPTY]
        if cells and all(map(_PRINTED_TOKENS.fullmatch, cells)):
            raise ValueError(
                f"column {name!r} holds strings such as {shown(cells[0])}, which look like lists "
                "or counts of tokens that Dask has turned into strings; build the frame under "
                "dask.config.set({'dataframe.convert-string': False})"
            )


def _labels_made_strings(label: Any) -> ValueError:
    return ValueError(
        f"y holds the string {shown(str(label))}, which Dask seems to have made of an object, so "
        "the classes would not be your labels; give the column a dtype such as bool, int or "
        "category before Dask gets it"
    )


def check_label_objects(collection: Any, name: Any) -> None:
    """Refuse a column of labels that came from pandas as objects, and that Dask made strings."""
    if not hasattr(collection, "divisions"):
        return
    labels = collection[name] if collection.ndim == 2 and name is not None else collection
    if type(getattr(labels, "dtype", None)).__name__ != "StringDtype":
        return
    for step in collection.expr.walk():
        if type(step).__name__ == "FromPandas":
            given = step.operand("frame").head(100)
            given = given if given.ndim == 1 else given.get(name)
            if given is not None and given.name == name and given.dtype == object:
                for label in given.dropna():
                    if not isinstance(label, str):
                        raise _labels_made_strings(label)


def check_label_strings(y: Any) -> None:
    """Refuse one partition's labels if they are booleans as Dask prints them, from any source."""
    is_strings = type(getattr(y, "dtype", None)).__name__ == "StringDtype" and len(y)
    if is_strings and y.iloc[:100].isin(["True", "False"]).all():
        raise _labels_made_strings(y.iloc[0])


# The task graphs behind nbfast.dask. No task changes its arguments, so any may run again.

_FAN_IN = 8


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


def _in_a_tree(join: Callable[..., Any], parts: list[Any]) -> Any:
    """A fixed one, so that the result does not depend on timing."""
    while len(parts) > 1:
        parts = [dask.delayed(join)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0]


def _shared(value: Any) -> Any:
    """One node of the graph, so that a large value is sent once."""
    return dask.delayed(value, name=f"nbfast-{uuid.uuid4().hex}", traverse=False)


def _partitions(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """A frame and what is named in it are cut from each partition, so no shuffle can part them."""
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
        check_label_objects(X, names["y"])
    else:
        check_label_objects(y, getattr(y, "name", None))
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
    """The rows of Dask collections. Each partition is a piece."""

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
        totals = [dask.delayed(_run)(*shared, i, *part) for i, part in enumerate(self._parts)]
        return _in_a_tree(_joined, totals).compute()


def _joined(first: Total, *others: Total) -> Total:
    return first.joined(*others)


def _run(
    new: Callable[[], Total], settings: Settings, number: int, X: Any, y: Any, sample_weight: Any
) -> Total:
    if len(y) != X.shape[0] or (sample_weight is not None and len(sample_weight) != len(y)):
        raise ValueError(
            f"a partition of X has {X.shape[0]} rows, but y or sample_weight has another number; "
            "partition them alike"
        )
    check_label_strings(y)
    check_order(X, y, "y")
    check_order(X, sample_weight, "sample_weight")
    check_token_lists(X, settings)
    return new().add(Piece.read(number, X, y, sample_weight))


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
