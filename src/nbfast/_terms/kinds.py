"""NaiveBayes's kinds of column, and which one a column is. To add one, import it here."""

from typing import Any

from .._input.columns import Coded
from .._input.schema import Schema
from .._settings.naive_bayes import TableSettings
from .._support.typing import Scalar, Tree
from . import binned, categorical, gaussian, ngrams, pair, text  # noqa: F401
from .batch import BatchColumn
from .table import JOINT_KINDS, KINDS, ColumnTerm, JointTerm

_DEFAULT = categorical.Categorical


def kind_names() -> list[str]:
    return sorted(KINDS, key=lambda kind: (kind != _DEFAULT.kind, kind))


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


def rows_are_messages(settings: TableSettings, schema: Schema | None) -> bool:
    """Whether a list is one message's tokens, and not a row."""
    return is_text(settings.kinds) and (schema is None or schema.size == 1)


def is_text(kind: Any) -> bool:
    return isinstance(kind, str) and issubclass(KINDS.get(kind, object), text.Text)


def joint_kinds(settings: TableSettings) -> list[type[JointTerm]]:
    return [kind for kind in JOINT_KINDS.values() if kind.is_asked_for(settings)]
