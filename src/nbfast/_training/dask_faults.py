"""Two things that Dask does to data without a word, and that would give wrong answers."""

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
