"""Shares out what a message adds among its words."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._input.columns import check_message
from .._kernels.text.messages import MessageScorer, Vocabulary, encode
from .._support.typing import Array, Floats


def _lines(scorer: MessageScorer, family: int, items: Vocabulary, pair: list[int]) -> Floats:
    """What each item adds to two classes, with NaN for one that training never saw."""
    (table, base), known = scorer.tables[family], scorer.vocabularies[family]
    lines = np.full((len(items), 2), np.nan)
    for line, number in zip(lines, known.find(items).tolist(), strict=True):
        if number >= 0:
            own, whole = slice(*table.starts[number : number + 2]), base.copy()
            seen = table.classes[own]
            whole[seen] = table.values[own] + np.where(np.isinf(base[seen]), 0, base[seen])
            line[:] = whole[pair]
    return lines


def _owners(family: int, tokens: list[str], items: list[str]) -> Iterator[list[int]]:
    """For each item in turn, the tokens that share it: a character counts once, a space not."""
    if family == 0:
        yield from ([i] for i in range(len(tokens)))
    elif family == 1:
        yield from ([j for j in (i - 1, i) if 0 <= j < len(tokens)] for i in range(len(items)))
    else:
        of_character, start = [i for i, token in enumerate(tokens) for _ in token], 0
        for item in items:
            yield of_character[start : start + len(item) - item.count(" ")]
            start += item[0] != " "


def word_lines(
    scorer: MessageScorer, message: Any, pair: list[int]
) -> dict[str, tuple[float, Array]]:
    """Each word that has a known item: how often it occurs, and what it adds to two classes.

    An offset for the message is spread evenly over its items, so the words add up to its line.
    """
    own = tuple(Vocabulary() for _ in scorer.vocabularies)
    found, _ = encode([message], scorer.rule, own, True, check_message)
    tokens = [own[0][number] for number in found[0][1].tolist()]
    sums, known = np.zeros((len(own[0]), 2)), np.zeros(len(own[0]))
    for family, (_, numbers, amounts) in enumerate(found):
        lines = _lines(scorer, family, own[family], pair)[numbers]
        owners = _owners(family, tokens, [own[family][number] for number in numbers.tolist()])
        counts = np.ones(len(numbers)) if amounts is None else amounts
        for line, count, sharers in zip(lines, counts, owners, strict=False):
            for word in () if np.isnan(line[0]) else found[0][1][sharers]:
                sums[word] += count / len(sharers) * line
                known[word] += count / len(sharers)
    if len(own) > 1 and known.any():
        sums /= math.sqrt(max(known.sum(), 1))
        sums += np.outer(known / known.sum(), scorer.offsets[pair])
    times = np.bincount(found[0][1], found[0][2], len(known))
    return {
        own[0][word]: (float(times[word]), sums[word]) for word in np.flatnonzero(known).tolist()
    }
