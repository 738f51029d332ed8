"""Warnings about input that is legal, but probably a mistake. Each is given once for a call."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._kernels.text.messages import fold
from .._support.typing import Floats, Scalar
from .cells import shown, warn

_NUMBER = r"\s*[-+]?[$€£]?(\d[\d,. ]*|[.,]\d+)([eE][-+]?\d+)?\s*%?\s*"
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?\b|\d\d?[-/]\d\d?[-/](\d{4}|\d\d)\b"
_USUAL_MARKERS = {"", "?", "-", "--", ".", "na", "n/a", "nan", "null", "none", "missing", "unknown"}
_LEVELS_TRIED = 1000
_LEAST_IDENTIFIERS = 100


def _listed(examples: Mapping[Scalar, str]) -> str:
    named = [f"{key!r} ({example})" for key, example in list(examples.items())[:5]]
    more = f" and {len(examples) - 5} more" if len(examples) > 5 else ""
    return ("columns " if len(named) > 1 else "column ") + ", ".join(named) + more


def _looks_numeric(levels: Sequence[Scalar], weights: Floats) -> bool:
    numeric = other = 0.0
    for level, weight in zip(levels[:_LEVELS_TRIED], weights, strict=False):
        if not isinstance(level, str) or re.fullmatch(_NUMBER, level[:64]):
            numeric += weight
        elif level.strip().lower() not in _USUAL_MARKERS:
            other += weight
    return numeric > 0 and numeric >= 9 * other


def spellings(level: str) -> set[str]:
    """The likely near twins of a level, to look for among many."""
    bare = level.strip()
    return {bare, bare.lower(), bare.upper(), bare.title()} - {level}


def _with_bare_spellings(levels: Sequence[Scalar]) -> Iterator[tuple[str, str]]:
    """Each string, after what it has in common with its near twins."""
    for level in levels:
        if isinstance(level, str):
            yield fold(level).strip(), level


def _near_twins(levels: Sequence[Scalar]) -> str | None:
    first: dict[str, str] = {}
    for bare, level in _with_bare_spellings(levels):
        twin = first.setdefault(bare, level)
        if twin != level:
            return f"{shown(twin)} and {shown(level)}"
    return None


class StringColumn(NamedTuple):
    """A categorical column of a batch that holds strings."""

    levels: Sequence[Scalar]
    weights: Floats  # of each level
    declared: bool  # it is settled that the column is categorical


def _looks_like_sentences(levels: Sequence[Scalar], weights: Floats) -> bool:
    """Most rows have a level of their own, which has three words, or is long and has no spaces."""
    sentences = sum(
        isinstance(level, str) and (len(level.split()) > 2 or _is_unspaced(level))
        for level in levels[:_LEVELS_TRIED]
    )
    are_rare = len(levels) > 1 and 2 * len(levels) > weights.sum()
    return are_rare and 2 * sentences >= len(levels[:_LEVELS_TRIED])


def _is_unspaced(level: str) -> bool:
    return len(level) > 5 and " " not in level and min(level) >= "\u0e00"


def _looks_like_identifiers(levels: Sequence[Scalar], weights: Floats) -> bool:
    seen_once = int((weights == 1).sum())
    return seen_once >= max(_LEAST_IDENTIFIERS, 0.95 * weights.sum())


def _looks_like_dates(levels: Sequence[Scalar]) -> bool:
    if len(levels) < _LEAST_IDENTIFIERS:
        return False
    dates = sum(bool(re.match(_DATE, str(level))) for level in levels[:_LEVELS_TRIED])
    return dates >= max(_LEAST_IDENTIFIERS, 0.9 * len(levels[:_LEVELS_TRIED]))


def about_true_labels(truth: Sequence[Scalar], classes: Sequence[Scalar]) -> None:
    """Of the labels that `score` is given, and the classes that it predicted."""
    unknown = set(truth) - set(classes)
    if not unknown:
        return
    by_spelling = dict(_with_bare_spellings(classes))
    for bare, label in _with_bare_spellings(truth):
        if label in unknown and bare in by_spelling:
            warn(
                f"y has the label {shown(label)}, which is not the class "
                f"{shown(by_spelling[bare])}, so its rows count as wrong; spell them alike"
            )
            return


def about_labels(labels: Sequence[Scalar], classes: Any, markers: Collection[Scalar]) -> None:
    """Of labels that are new among the classes."""
    for label in labels:
        if twin := classes.twin_of(label):
            warn(
                f"The labels {shown(twin)} and {shown(label)} differ only in surrounding spaces or "
                "letter case (or Unicode form). They count as different classes; spell them alike "
                "if they are one"
            )
            break
    for label in labels:
        if isinstance(label, str) and label in markers:
            warn(
                f"The label {shown(label)} is in missing_values, which applies only to X, so it "
                "counts as a class; drop those rows if they have no label"
            )


def about_strings(columns: Mapping[Scalar, StringColumn]) -> None:
    numeric, twins, dates, sentences, identifiers = {}, {}, {}, {}, {}
    for key, (levels, weights, declared) in columns.items():
        if not declared and _looks_numeric(levels, weights):
            numeric[key] = shown(next(level for level in levels if isinstance(level, str)))
        elif not declared and _looks_like_dates(levels):
            dates[key] = shown(levels[0])
        elif not declared and _looks_like_sentences(levels, weights):
            sentences[key] = shown(levels[0])
        elif not declared and _looks_like_identifiers(levels, weights):
            identifiers[key] = shown(levels[0])
        elif pair := _near_twins(levels):
            twins[key] = pair
    if numeric:
        warn(
            f"Nearly every value of {_listed(numeric)} parses as a number, but there are strings, "
            "so each value is a separate level. Convert the column with pandas.to_numeric, or "
            "read it with na_values, thousands or decimal; missing_values only removes markers "
            "from among real numbers. If they are categories, confirm it with "
            "kinds={column: 'categorical'}"
        )
    if dates:
        warn(
            f"The values of {_listed(dates)} look like dates, and each is taken as one level, so a "
            "later date adds nothing. Turn them into a month or a weekday, give kinds={column: "
            "'ignore'}, or confirm it with 'categorical'"
        )
    if sentences:
        warn(
            f"The values of {_listed(sentences)} look like sentences, but each is taken as one "
            "level, so a new one adds nothing. Give kinds={column: 'ngrams'} or 'text', or confirm "
            "it with 'categorical'"
        )
    if identifiers:
        warn(
            f"Nearly every value of {_listed(identifiers)} occurs once, as identifiers do, so it "
            "says nothing of a new row. Give kinds={column: 'ignore'}, or confirm it with "
            "'categorical'"
        )
    if twins:
        warn(
            f"Levels differ only in surrounding spaces or letter case (or Unicode form) in "
            f"{_listed(twins)}. They count as different levels; spell them alike if they are one"
        )


def about_unseen(shares: Mapping[Scalar, float]) -> None:
    examples = {key: f"{share:.0%}" for key, share in shares.items()}
    warn(
        f"Most cells are unseen levels, which add nothing, in {_listed(examples)}. Check that "
        "the values are spelt and coded as in training, or ignore the column if it is an identifier"
    )


def about_unspaced(column: Scalar) -> None:
    warn(
        f"Column {column!r} holds Thai, Lao, Khmer or Myanmar in at least one message, and "
        "kinds='text' does not cut those into words. If that is more than a stray emoticon, use "
        "kinds='ngrams', or give each message as a list of tokens"
    )


def about_token_lists(messages: Sequence[Any]) -> None:
    sample = messages[:100]
    if all(
        isinstance(tokens, list | tuple)
        and len(tokens) == (len(sample[0]) if len(sample) > 1 else 1)
        and any(isinstance(token, str) and " " in token for token in tokens)
        for tokens in sample
    ):
        warn(
            "With kinds='text' each inner list is one message's tokens, but these look like rows "
            "of messages. Pass each message as a bare string, or use a frame for several columns"
        )
