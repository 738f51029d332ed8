"""Takes one message's line apart into those of its items."""

import math
from typing import Any

import numpy as np

from .._input.columns import check_message
from .._kernels.text import NGRAMS, MessageScorer, encode
from .._support.display import cell_text
from .._support.typing import Floats


def _name(family: int, item: str) -> str:
    """Neighbours show the start and end as ^ and $, and characters stand in brackets."""
    if family == 1:
        first, second = item.split(" ")
        return f"{first or '^'} {second or '$'}"
    return f"[{item}]" if family else item


def item_lines(scorer: MessageScorer, message: Any, classes: list[int]) -> tuple[list[str], Floats]:
    """A name for each distinct known item, and what it adds to each of these classes."""
    found, _ = encode([message], scorer.rule, scorer.vocabularies, False, check_message)
    names, lines, total = [], [], 0.0
    for family, (_, numbers, amounts) in enumerate(found):
        table, base = scorer.tables[family]
        distinct, places = np.unique(numbers, return_inverse=True)
        for number, times in zip(distinct.tolist(), np.bincount(places, amounts), strict=True):
            own, line = slice(*table.starts[number : number + 2]), base.copy()
            seen = table.classes[own]
            line[seen] = table.values[own] + np.where(np.isinf(base[seen]), 0, base[seen])
            name = cell_text(_name(family, scorer.vocabularies[family][number]))
            names.append(name + (f" x{times:g}" if times != 1 else ""))
            lines.append(times * line[classes])
            total += times
    scale = math.sqrt(max(total, 1)) if scorer.rule == NGRAMS else 1
    return names, np.reshape(lines, (-1, len(classes))) / scale
