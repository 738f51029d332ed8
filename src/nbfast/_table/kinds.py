"""NaiveBayes's kinds of column, and which one a column is. To add one, list it here."""

import re
from typing import NamedTuple

import numpy as np

from .._input.cells import STRINGS, CellError, in_column, value_types_of
from .._input.columns import Coded, Numbers, is_present
from .._input.notation import PLAIN_NUMBERS, Notation
from .._input.schema import Schema
from .._input.spelling import name_spelling
from .._input.times import NUMBER
from .._support.typing import Scalar, joint_keys_of
from ..core._types import Array
from . import binned, categorical, gaussian, text
from .batch import Batch, BatchColumn
from .inference import AmbiguousDates, Census, are_phrases, are_sentences, infer_notation
from .settings import TableSettings
from .terms import ColumnTerm, JointTerm, NumberTerm

KINDS: dict[str, type[ColumnTerm]] = {
    "categorical": categorical.Categorical,
    "binned": binned.Binned,
    "gaussian": gaussian.Gaussian,
    "text": text.Text,
    "ngrams": text.Ngrams,
}
LEAST_IDENTIFIERS = 20  # fewer rows do not show that a column is an identifier

_DEFAULT = categorical.Categorical
# These three are shares of a column's rows.
_LEAST_DISTINCT_NUMBERS = 0.9  # distinct values, for numbers to be an identifier
_LEAST_DISTINCT_TEXTS = 0.3  # distinct values, for strings to be text
_LEAST_UNIQUE_STRINGS = 2 / 3  # values that occur once, for strings to be an identifier
# An empty name, or one such as "id", "user_id" or "userId", but not "paid".
_ENDS_IN_ID = r"(?s)(?i:|(.*[\W_])?id)|.*[a-z\d]I[dD]"
# Names of row numbers, without their punctuation. Most are what pandas, polars or DuckDB call an
# index that was saved.
_INDEX_NAME = r"index|row(n[or]|number|names)?|unnamed[\d.]+|indexlevel\d+|level0|column0+"


class Reading(NamedTuple):
    """The way in which a column is read.

    `kind` is None for an identifier, which only tells the rows apart and so is ignored. `notation`
    says how the column's strings write numbers or dates, if they do.
    """

    kind: type[ColumnTerm] | None
    notation: Notation | None = None


def goes_by_values(settings: TableSettings, name: Scalar) -> bool:
    """Return whether a column's kind or its notation is to be inferred."""
    asked = settings.kind_of(name)
    return asked is None or issubclass(KINDS.get(asked, object), NumberTerm)


def has_an_identifiers_name(name: Scalar) -> bool:
    """Return whether a column's name ends in the word id, or is a usual one for row numbers."""
    if not isinstance(name, str):
        return False
    ends_in_id = re.fullmatch(_ENDS_IN_ID, name.strip("\ufeff \t"))
    return bool(ends_in_id or re.fullmatch(_INDEX_NAME, name_spelling(name)))


def kind_for(column: BatchColumn, batch: Batch, may_wait: bool) -> type[ColumnTerm] | None:
    """Return a column's kind, or None for an identifier, and settle its notation.

    A column keeps its kind. A new one has the kind that is asked for, or else goes by its values.
    If it `may_wait`, it will be judged again when it has more of them.
    """
    known = column.known
    if known is not None:
        if not known.is_undecided:
            return type(known)
        # Only a file of format 3 can have an undecided column in a joint term.
        j = batch.schema.position(column.name)
        if any(j in key.columns for key in joint_keys_of(batch.known)):
            return type(known)
    asked = batch.settings.kind_of(column.name)
    if asked and not goes_by_values(batch.settings, column.name):
        return KINDS[asked]
    kind, notation = _reading_of(column, batch, may_wait)
    if known is not None and kind is not binned.Binned:
        return type(known)
    column.known = None
    if notation:
        column.settle(notation)
    return kind


def _reading_of(column: BatchColumn, batch: Batch, may_wait: bool) -> Reading:
    """Return how a batch's column is to be read, taking its census only if that is needed."""
    asked = batch.settings.kind_of(column.name)
    census = batch.censuses.get(column.name)
    cells = None if column.dtype is not None else column.cells
    if not asked and isinstance(cells, Coded):
        is_whole_column = census is None and batch.copies is None
        if cells.declared or (is_whole_column and _are_few_words(cells)):
            return Reading(_DEFAULT)
    if census is None and column.strings:
        assert isinstance(cells, Coded)
        labels = Coded(batch.targets.class_ids, list(range(batch.targets.n_classes)))
        census = Census.of(cells, labels, batch.copies, batch.missing_rule.spellings)
    if census is not None:
        return judge(column.name, census, batch.settings, batch.schema, may_wait)
    if isinstance(cells, Numbers):  # so it has dates or durations
        return Reading(KINDS[asked or binned.Binned.kind], Notation(cells.measure))
    if asked:
        return Reading(KINDS[asked])
    has_boolean_levels = cells and set(map(type, cells.levels)) - {type(None)} == {bool}
    if column.dtype == bool or has_boolean_levels:
        return Reading(_DEFAULT)
    return Reading(None if _is_numbered_identifier(column, batch) else binned.Binned)


def _are_few_words(column: Coded) -> bool:
    """Return whether a column's first rows prove it categorical, which spares it a census.

    A census is the count of a column's distinct values. This is tried only on few enough levels
    for it to be the cheaper test.
    """
    levels = column.levels
    if len(levels) > 1000 or set(map(type, levels)) - {str, type(None)}:
        return False
    if re.search(r"\d", "".join(filter(None, levels))) or not any(levels):
        return False
    first_rows = Coded(column.codes[: 8 * len(levels) + 64], levels)
    n_values = int(
        first_rows.has_level([bool(text) and not text.isspace() for text in levels]).sum()
    )
    return len(levels) < _LEAST_DISTINCT_TEXTS * n_values


def _is_numbered_identifier(column: BatchColumn, batch: Batch) -> bool:
    """Return whether a column that came as numbers is an identifier."""
    if not has_an_identifiers_name(column.name):
        return False
    rows = np.ones(batch.table.n_rows) if batch.copies is None else batch.copies
    is_counted = is_present(column.numbers) & (rows > 0)
    values = column.numbers.values[is_counted]
    n_rows = rows[is_counted].sum()
    return _are_row_numbers(values, len(np.unique(values)) / max(n_rows, 1), n_rows)


def _are_row_numbers(values: Array, share_of_distinct: float, n_rows: float) -> bool:
    """Return whether some numbers are whole, nearly all distinct, and enough to tell."""
    are_whole = bool((values == np.round(values)).all())
    return (
        are_whole and n_rows >= LEAST_IDENTIFIERS and share_of_distinct >= _LEAST_DISTINCT_NUMBERS
    )


def judge(
    name: Scalar, census: Census, settings: TableSettings, schema: Schema, may_wait: bool
) -> Reading:
    """Return how a column is to be read, given its census. Every way of training comes here."""
    asked = settings.kind_of(name)
    types = set(map(type, census.values))
    notation = None
    try:
        if str in types:
            notation = infer_notation(census, is_asked_for=bool(asked))
        is_early = may_wait and census.n_rows < LEAST_IDENTIFIERS
        if asked and str in types and not (notation or is_early):
            raise PLAIN_NUMBERS.refusal(
                next(value for value in census.values if isinstance(value, str))
            )
    except CellError as error:
        if may_wait and isinstance(error, AmbiguousDates):  # they are levels or forms meanwhile
            return Reading(KINDS[asked] if asked else _DEFAULT)
        raise in_column(error, name) from None
    if asked:
        return Reading(KINDS[asked], notation)
    # Numbers and dates are binned, unless they only number the rows.
    if notation or (str not in types and types - {bool}):
        used = notation or PLAIN_NUMBERS
        if has_an_identifiers_name(name) and used.measure == NUMBER:
            numbers = [x for x in map(used.parse, census.values) if not isinstance(x, str)]
            n_rows = float(census.rows_by_value().sum())
            if _are_row_numbers(np.array(numbers), census.n_distinct() / n_rows, n_rows):
                return Reading(None)
        return Reading(binned.Binned, notation)
    # Anything else is text, an identifier or categorical, by how much its values vary.
    is_varied = census.n_distinct() >= _LEAST_DISTINCT_TEXTS * census.share * census.n_rows
    if is_varied and value_types_of(census.values) == STRINGS:
        if are_sentences(census):
            return Reading(text.Ngrams)
        if are_phrases(census):
            return Reading(text.Ngrams if schema.size == 1 else text.Text)
    are_unique = census.n_unique() >= _LEAST_UNIQUE_STRINGS * census.share * census.n_rows
    return Reading(None if are_unique and census.n_rows >= LEAST_IDENTIFIERS else _DEFAULT)


def kind_shown(
    term: ColumnTerm | None, settings: TableSettings, schema: Schema, name: Scalar
) -> str:
    """Return the kind that `kinds_` shows for a column.

    A column that has had no value yet shows as the default, unless its kind was asked for.
    """
    if settings.ignores(schema, name):
        return "ignore"
    return term.kind if term else settings.kind_of(name) or _DEFAULT.kind


def rows_are_messages(settings: TableSettings, schema: Schema | None) -> bool:
    """Return whether a list is read as one message's tokens, and not as a row."""
    return is_text(settings.kinds) and (schema is None or schema.size == 1)


def is_text(kind: object) -> bool:
    """Return whether an argument is the name of a kind of text."""
    return isinstance(kind, str) and issubclass(KINDS.get(kind, object), text.Text)


def joint_kinds(settings: TableSettings) -> list[type[JointTerm]]:
    """Return the kinds of joint term that the settings ask for. Only then are those imported."""
    if not settings.fits_weights:
        return []
    from .._joint import JOINT_KINDS

    return [kind for kind in JOINT_KINDS.values() if kind.is_asked_for(settings)]
