"""Makes a scorecard of a model's terms."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from .._state.state import State
from .._support.typing import Floats, sorted_keys
from .._terms.base import Section
from .compiled import CompiledModel
from .contributions import odds
from .scorecard import Line, Scorecard


def _sections(state: State) -> Iterator[tuple[Any, Iterable[Section]]]:
    """Each term's name and its sections, among which `top` chooses."""
    context = state.context()
    for key in sorted_keys(state.terms):
        weight, summands = state.weight_of(key), state.summands(key, context)
        sections = (summand.sections(context, weight) for summand in summands)
        yield state.schema.name_of_term(key), chain(*sections)


def _points(section: Section, label: int, others: list[int], log_shares: Floats) -> Floats:
    """`others` are pooled by their shares."""
    if not section.weight:
        return np.zeros(len(section.levels))
    held = np.isfinite(log_shares)
    pooled = np.logaddexp.reduce(section.logs[:, others][:, held] + log_shares[held], axis=1)
    return section.weight * odds(np.column_stack([section.logs[:, label], pooled]))


def scorecard(
    state: State, model: CompiledModel, label: int, against: int | None, top: int | None
) -> Scorecard:
    labels, log_prior = model.classes.labels, model.tables.log_prior
    others = [k for k in range(len(labels)) if k != label] if against is None else [against]
    others = others or [label]
    total = np.logaddexp.reduce(log_prior[others])
    log_shares = (
        log_prior[others] - total if total > -np.inf else np.full(len(others), -np.log(len(others)))
    )
    lines = []
    for column, sections in _sections(state):
        kept: list[Line] = []
        for section in sections:
            points = _points(section, label, others, log_shares)
            order = range(len(points)) if top is None else np.argsort(-abs(points), kind="stable")
            for i in order[:top]:
                low, high = section.bounds[i] if i < len(section.bounds) else (None, None)
                name = state.schema.name(section.columns[i]) if section.columns else column
                counts = section.counts[i].tolist()
                kept.append(Line(name, section.levels[i], low, high, counts, float(points[i])))
            if top is not None:
                kept = sorted(kept, key=lambda line: -abs(line.points))[:top]
        lines += kept
    notes = {term.scorecard_note: None for term in state.terms.values() if term.scorecard_note}
    return Scorecard(
        labels[label],
        labels[others[0]] if len(others) == 1 and len(labels) > 1 else None,
        float(odds(np.array([log_prior[label], total]))),
        labels,
        lines,
        list(notes),
    )
