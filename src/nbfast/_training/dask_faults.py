"""Two things that Dask does to data without a word, and that would give wrong answers."""

import re
from collections.abc import Sequence
from typing import Any

from .._input.cells import shown
from .._settings import Settings, TableSettings
from .._terms.kinds import KINDS

_UNORDERED_STEPS = ("diskshuffle", "shuffle-transfer", "hash-join-transfer")
_PRINTED_LIST = re.compile(r"""\[(['"].*['"])?\]""", re.DOTALL)


def _shuffles(blocks: Sequence[Any]) -> set[str]:
    """The steps behind these blocks that leave a partition's rows in no fixed order."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in blocks[0].dask}
    return {name for name in names if name.startswith(_UNORDERED_STEPS)}


def check_paired(of_x: Sequence[Any], beside: Sequence[Any], name: str) -> None:
    """An array has a graph of its own, so it does not share its frame's shuffle."""
    if _shuffles(of_x) != _shuffles(beside):
        raise ValueError(
            f"X and {name} would be shuffled apart: after shuffle, merge or sort_values, Dask "
            "orders the rows anew for each array that is made of a frame. Give both as a frame "
            "and a series, cut both from one array, or persist the frame first"
        )


def check_token_lists(X: Any, settings: Settings) -> None:
    """Of one partition. By default Dask turns every cell of an object column into a string."""
    if not (isinstance(settings, TableSettings) and hasattr(X, "iloc")):
        return
    for name, column in X.items() if X.ndim == 2 else [(X.name, X)]:
        kind = settings.kind_of(name)
        if kind not in KINDS or not KINDS[kind].takes_messages or column.dtype == object:
            continue
        cells = column.iloc[:100].dropna().tolist()
        if set(map(str, cells)) - {"[]"} and all(_PRINTED_LIST.fullmatch(str(x)) for x in cells):
            raise ValueError(
                f"column {name!r} holds strings such as {shown(cells[0])}, which look like lists "
                "of tokens that Dask has turned into strings; build the frame under "
                "dask.config.set({'dataframe.convert-string': False})"
            )
