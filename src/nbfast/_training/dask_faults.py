"""Things that Dask does to data without a word, and that would give wrong answers."""

import re
from collections.abc import Sequence
from typing import Any

from .._input.cells import shown
from .._settings.base import Settings
from .._terms.kinds import is_text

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
