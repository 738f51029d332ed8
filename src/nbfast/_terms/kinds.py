"""NaiveBayes's kinds of column, and which one a column is. To add one, import it here."""

import re
from typing import Any

import numpy as np

from .._input.cells import STRINGS, value_types_of
from .._input.columns import Coded, is_present, rows_by_level
from .._input.schema import Schema
from .._input.spelling import plain_spelling
from .._input.times import NUMBER
from .._kernels.encode.factorize import all_strings
from .._settings.naive_bayes import TableSettings
from .._support.typing import Scalar, Tree, joint_keys_of
from . import binned, categorical, ferns, gaussian, ngrams, pair, text  # noqa: F401
from .batch import Batch, BatchColumn
from .table import JOINT_KINDS, KINDS, ColumnTerm, JointTerm

_DEFAULT = categorical.Categorical
_NEARLY_ALL = 0.9
_LEAST_DISTINCT_TEXTS, _LEAST_WORDS, _LEAST_IDENTIFIERS = 0.3, 5, 20
_IDENTIFIER_NAME = r"(?s)(?i:|index|unnamed: \d+|(.*[\W_])?id)|.*[a-z\d]I[dD]"
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, of which two characters count as a word.
_UNSPACED = "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"


def kind_names() -> list[str]:
    return sorted(KINDS, key=lambda kind: (kind != _DEFAULT.kind, kind))


def kind_for(column: BatchColumn, batch: Batch) -> type[ColumnTerm] | None:
    """A column's kind, or None for an identifier, which is ignored.

    A column keeps its kind. A new one has the kind that is asked for, or else goes by its values.
    """
    if column.known is not None:
        if (
            column.known.is_undecided
            and not joint_keys_of(batch.known)
            and _holds_numbers(column, batch)
        ):
            column.known = None
            return binned.Binned
        return type(column.known)
    if name := batch.settings.kind_of(column.name):
        if KINDS[name].takes_numbers and batch.table.matrix is None:
            column.infer_notation(batch.copies, is_asked_for=True)
        return KINDS[name]
    if _holds_numbers(column, batch):
        return None if _is_numbered_identifier(column, batch) else binned.Binned
    if column.dtype is not None or not isinstance(column.cells, Coded) or column.cells.declared:
        return _DEFAULT
    return _kind_of_strings(column.cells, batch)


def _holds_numbers(column: BatchColumn, batch: Batch) -> bool:
    """Or dates. If it does, its notation is settled."""
    if column.dtype is not None:
        return column.dtype.kind != "b"
    cells = column.cells
    if isinstance(cells, Coded) and cells.declared:
        return False
    if isinstance(cells, Coded) and str not in map(type, cells.levels):
        return set(map(type, cells.levels)) - {type(None)} != {bool}
    return column.infer_notation(batch.copies, is_asked_for=False)


def _is_numbered_identifier(column: BatchColumn, batch: Batch) -> bool:
    if not (
        isinstance(column.name, str)
        and re.fullmatch(_IDENTIFIER_NAME, column.name.strip("\ufeff \t"))
    ):
        return False
    values, _, measure = column.numbers
    rows = np.ones(len(values)) if batch.copies is None else batch.copies
    is_counted = is_present(column.numbers) & (rows > 0)
    values, n_rows = values[is_counted], rows[is_counted].sum()
    is_whole = measure == NUMBER and bool((values == np.round(values)).all())
    return (
        is_whole and n_rows >= _LEAST_IDENTIFIERS and len(np.unique(values)) >= _NEARLY_ALL * n_rows
    )


def _kind_of_strings(column: Coded, batch: Batch) -> type[ColumnTerm] | None:
    """For strings that are no numbers or dates."""
    levels, copies = column.levels, batch.copies
    if copies is None and _first_rows_repeat(column):
        return _DEFAULT
    counted = zip(levels, rows_by_level(column, copies).tolist(), strict=True)
    spelt = [(plain_spelling(level), n_rows) for level, n_rows in counted if n_rows]
    n_rows, n_distinct = sum(n for text, n in spelt if text), len({x for x, _ in spelt} - {""})
    may_be_text = (
        n_distinct >= _LEAST_DISTINCT_TEXTS * n_rows > 0 and value_types_of(levels) == STRINGS
    )
    if may_be_text and sum(n * _n_words(text) for text, n in spelt) >= _LEAST_WORDS * n_rows:
        return ngrams.Ngrams
    return None if n_rows >= _LEAST_IDENTIFIERS and n_distinct >= _NEARLY_ALL * n_rows else _DEFAULT


def _first_rows_repeat(column: Coded) -> bool:
    """Whether those alone prove that few values are distinct, which spares counting them all."""
    levels, codes = column.levels, column.codes[: 8 * len(column.levels) + 64].tolist()
    if len(levels) > 1000 or not all_strings(levels):
        return False
    is_value = [*(not level.isspace() and bool(level) for level in levels), False]
    return len(levels) < _LEAST_DISTINCT_TEXTS * sum(map(is_value.__getitem__, codes))


def _n_words(text: str) -> float:
    if text.isascii():
        return len(text.split())
    spaced, n_unspaced = re.subn(_UNSPACED, " ", text)
    return len(spaced.split()) + n_unspaced / 2


def kind_shown(
    term: ColumnTerm | None, settings: TableSettings, schema: Schema, name: Scalar
) -> str:
    """A column that has had no value yet shows as the default, unless its kind was asked for."""
    if settings.ignores(schema, name):
        return "ignore"
    return term.kind if term else settings.kind_of(name) or _DEFAULT.kind


def kind_saved(tree: Tree) -> type[ColumnTerm]:
    return {name: kind for kind in KINDS.values() for name in kind.saved_as}[tree["type"]]


def rows_are_messages(settings: TableSettings, schema: Schema | None) -> bool:
    """Whether a list is one message's tokens, and not a row."""
    return is_text(settings.kinds) and (schema is None or schema.size == 1)


def is_text(kind: Any) -> bool:
    return isinstance(kind, str) and issubclass(KINDS.get(kind, object), text.Text)


def joint_kinds(settings: TableSettings) -> list[type[JointTerm]]:
    return [kind for kind in JOINT_KINDS.values() if kind.is_asked_for(settings)]
