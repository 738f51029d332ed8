"""Explains one row: its contributions, with the cells and the words that they came from."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._encoding.rows import Messages
from .._input.columns import check_message
from .._input.sparse import dense_rows
from .._kernels.text.messages import MessageScorer, Vocabulary, encode
from .._support.display import cell_text
from .._support.typing import column_keys_of, joint_keys_of
from ..core._kernels.common import UNSEEN, WANT_CLASS, WANT_LOG_PROBA
from ..core._sparse import Sparse
from ..core._types import Array, Floats
from .batch import score
from .compiled import CompiledModel
from .contributions import contributions, contributions_of_entries, log_odds
from .explanation import Explanation
from .unseen import scored_levels


def _unseen(model: CompiledModel, x: Floats, cells: dict[int, Any]) -> set[int]:
    unseen = {j for j in cells if model.estimates and model.estimates[j] is None}
    if model.tables.lookups is not None:
        encoder = model.tables.lookups.encoder
        unseen.update(encoder.sources[scored_levels(x[None], encoder)[0] == UNSEEN].tolist())
    return unseen


def _pair(model: CompiledModel, batch: Any, label: Any, against: Any) -> list[int]:
    """The classes' places. One that is not given is the likeliest that is left."""
    best, posterior = (score(model, batch, want, 1)[0] for want in (WANT_CLASS, WANT_LOG_PROBA))
    ranked = [int(best), *np.argsort(-posterior, kind="stable").tolist()]
    second = None if against is None else model.classes.index(against, "against")
    if label is None:
        first = next((k for k in ranked if k != second), ranked[0])
    else:
        first = model.classes.index(label, "label")
    return [first, next((k for k in ranked if k != first), first) if second is None else second]


def _value_text(cell: Any, is_unseen: bool) -> str:
    if cell is None:
        return "(missing)"
    return f"{cell_text(cell)} (unseen)" if is_unseen else cell_text(cell)


def explain(model: CompiledModel, row: Any, label: Any, against: Any) -> Explanation:
    X = model.format.as_batch(row)
    with model.format.locating(X):
        batch = model.encode(X)
        pair = _pair(model, batch, label, against)
    labels, prior = model.classes.labels, float(log_odds(model.log_prior[pair]))
    head = labels[pair[0]], labels[pair[1]] if len(labels) > 1 else None, prior, model.term_names()
    data, first = batch.values, slice(0, 1)
    if isinstance(data, Sparse) and model.tables.presence is None:
        columns, values, shares = contributions_of_entries(model, data, pair)
        names = map(model.format.schema.name, columns.tolist())
        return Explanation(
            *head,
            columns,
            shares,
            dict(zip(names, map(cell_text, values.tolist()), strict=True)),
            {},
        )
    shares = contributions(model, batch, pair, 1)[0, 1:]
    rows = dense_rows(data.by_rows(), first) if isinstance(data, Sparse) else data.rows(first)
    x = rows[0].astype(np.float64, copy=False)
    cells, words = model.given_values(X, x), {}
    unseen = _unseen(model, x, cells)
    for j in column_keys_of(batch.computed):
        text = batch.computed[j]
        if not isinstance(text, Messages):
            continue
        logs = word_scores(text.scorer, text.cells[0], pair)
        counts = shares.any() or all(np.isfinite(by_class).all() for _, by_class in logs.values())
        words[text.name] = {
            word: (times, float(log_odds(by_class)) if counts else 0.0)
            for word, (times, by_class) in logs.items()
        }
        if not logs:
            unseen.add(j)
    texts = {j: _value_text(cell, j in unseen) for j, cell in cells.items()}
    shown = {model.format.schema.name(j): text for j, text in texts.items()}
    for key in joint_keys_of(model.term_keys()):
        shown[model.format.schema.name_of_term(key)] = " & ".join(
            texts[j] for j in key.columns if not key.name
        )
    return Explanation(*head, shares.nonzero()[0], shares[shares != 0], shown, words)


def _item_scores(
    scorer: MessageScorer, ngram_type: int, items: Vocabulary, pair: list[int]
) -> Floats:
    """What each item adds to two classes, with NaN for one that training never saw."""
    (table, base), known = scorer.tables[ngram_type], scorer.vocabularies[ngram_type]
    logs = np.full((len(items), 2), np.nan)
    for by_class, number in zip(logs, known.find(items).tolist(), strict=True):
        if number >= 0:
            own, whole = slice(*table.starts[number : number + 2]), base.copy()
            seen = table.classes[own]
            whole[seen] = table.values[own] + np.where(np.isinf(base[seen]), 0, base[seen])
            by_class[:] = whole[pair]
    return logs


def _owners(ngram_type: int, tokens: list[str], items: list[str]) -> Iterator[list[int]]:
    """For each item in turn, the tokens that share it: a character counts once, a space not."""
    if ngram_type == 0:
        yield from ([i] for i in range(len(tokens)))
    elif ngram_type == 1:
        yield from ([j for j in (i - 1, i) if 0 <= j < len(tokens)] for i in range(len(items)))
    else:
        of_character, start = [i for i, token in enumerate(tokens) for _ in token], 0
        for item in items:
            yield of_character[start : start + len(item) - item.count(" ")]
            start += item[0] != " "


def word_scores(
    scorer: MessageScorer, message: Any, pair: list[int]
) -> dict[str, tuple[float, Array]]:
    """Each word that has a known item: how often it occurs, and what it adds to two classes.

    An offset for the message is spread evenly over its items, so the words add up to its scores.
    """
    own = tuple(Vocabulary() for _ in scorer.vocabularies)
    found, _ = encode([message], scorer.rule, own, True, check_message)
    tokens = [own[0][number] for number in found[0][1].tolist()]
    sums, known = np.zeros((len(own[0]), 2)), np.zeros(len(own[0]))
    for ngram_type, (_, numbers, amounts) in enumerate(found):
        logs = _item_scores(scorer, ngram_type, own[ngram_type], pair)[numbers]
        owners = _owners(
            ngram_type, tokens, [own[ngram_type][number] for number in numbers.tolist()]
        )
        counts = np.ones(len(numbers)) if amounts is None else amounts
        for by_class, count, sharers in zip(logs, counts, owners, strict=False):
            for word in () if np.isnan(by_class[0]) else found[0][1][sharers]:
                sums[word] += count / len(sharers) * by_class
                known[word] += count / len(sharers)
    if len(own) > 1 and known.any():
        sums /= math.sqrt(max(known.sum(), 1))
        sums += np.outer(known / known.sum(), scorer.offsets[pair])
    times = np.bincount(found[0][1], found[0][2], len(known))
    return {
        own[0][word]: (float(times[word]), sums[word]) for word in np.flatnonzero(known).tolist()
    }
