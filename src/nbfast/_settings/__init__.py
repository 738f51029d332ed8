"""The models' arguments once they are checked, as frozen dataclasses."""

from array import array
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeAlias

from .naive_bayes import TableSettings

if TYPE_CHECKING:  # its five dataclasses would add a seventh to the time to import NaiveBayes
    from .stand_ins import StandInSettings

Settings: TypeAlias = "TableSettings | StandInSettings"


def arguments_of(settings: Any) -> dict[str, Any]:
    """Arguments that give these settings again."""
    return {field.name: _plain(getattr(settings, field.name)) for field in fields(settings)}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return tuple(value) if isinstance(value, array) else value
