"""NaiveBayes's kinds of column, and which one a column is. To add one, import it here."""

from .._input.columns import Coded
from .._input.schema import Schema
from .._settings import TableSettings
from .._support.typing import Scalar, Tree
from . import binned, categorical, gaussian, ngrams, text  # noqa: F401
from .base import KINDS, ColumnTerm
from .batch import BatchColumn

_DEFAULT = categorical.Categorical


def kind_names() -> list[str]:
    return sorted(KINDS, key=lambda kind: (kind != _DEFAULT.kind, kind))


def kinds_in_pairs() -> list[str]:
    return [kind for kind in kind_names() if KINDS[kind].cells_type]


def kind_for(column: BatchColumn, settings: TableSettings) -> type[ColumnTerm]:
    """A column keeps its kind. A new one has the kind that is asked for, or else goes by value."""
    if column.known is not None:
        return type(column.known)
    if kind := settings.kind_of(column.name):
        return KINDS[kind]
    if column.dtype is not None:
        return _DEFAULT if column.dtype.kind == "b" else binned.Binned
    assert isinstance(column.cells, Coded)
    types = set(map(type, column.cells.levels)) - {type(None)}
    return _DEFAULT if column.cells.declared or str in types or types == {bool} else binned.Binned


def kind_shown(term: ColumnTerm | None, settings: TableSettings, name: Scalar) -> str:
    """A column that has had no value yet shows as the default, unless its kind was asked for."""
    return term.kind if term else settings.kind_of(name) or _DEFAULT.kind


def kind_saved(tree: Tree) -> type[ColumnTerm]:
    return {name: kind for kind in KINDS.values() for name in kind.saved_as}[tree["type"]]


def _kind_of_all(settings: TableSettings) -> type[ColumnTerm] | None:
    return KINDS.get(settings.kinds) if isinstance(settings.kinds, str) else None


def rows_are_messages(settings: TableSettings, schema: Schema | None) -> bool:
    """Whether a list is one message's tokens, and not a row."""
    kind = _kind_of_all(settings)
    return kind is not None and kind.takes_messages and (schema is None or schema.size == 1)


def needs_sample(settings: TableSettings) -> bool:
    """Whether Dask must look at a sample before its workers can count alike."""
    kind = _kind_of_all(settings)
    return kind is None or kind.needs_sample or settings.fits_weights
