"""Warnings about input that is legal, but probably a mistake. Each is given once for a call."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._support.typing import Scalar
from .cells import shown, warn


def _listed(examples: Mapping[Scalar, str]) -> str:
    named = [f"{key!r} ({example})" for key, example in list(examples.items())[:5]]
    more = f" and {len(examples) - 5} more" if len(examples) > 5 else ""
    return ("columns " if len(named) > 1 else "column ") + ", ".join(named) + more


def warn_about_labels(labels: Sequence[Scalar], markers: Collection[Scalar]) -> None:
    """Of labels that are new among the classes."""
    for label in labels:
        if isinstance(label, str) and label in markers:
            warn(
                f"The label {shown(label)} is in missing_values, which applies only to X, so it "
                "counts as a class; drop those rows if they have no label"
            )


def warn_about_unseen(shares: Mapping[Scalar, float]) -> None:
    examples = {key: f"{share:.0%}" for key, share in shares.items()}
    warn(
        f"Most cells are unseen levels, which add nothing, in {_listed(examples)}. Check that "
        "the values are spelt and coded as in training, or ignore the column if it is an identifier"
    )


def warn_about_unspaced(column: Scalar) -> None:
    warn(
        f"Column {column!r} holds Thai, Lao, Khmer or Myanmar in at least one message, and "
        "kinds='text' does not cut those into words. If that is more than a stray emoticon, use "
        "kinds='ngrams', or give each message as a list of tokens"
    )


def warn_about_token_lists(messages: Sequence[Any]) -> None:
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
