"""The models' arguments once they are checked, as frozen dataclasses."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeAlias

from .naive_bayes import TableSettings

if TYPE_CHECKING:  # its five dataclasses would add a seventh to the time to import NaiveBayes
    from .stand_ins import StandInSettings

Settings: TypeAlias = "TableSettings | StandInSettings"


def arguments_of(settings: Any) -> dict[str, Any]:
    """Arguments that give these settings again."""
    return {field.name: getattr(settings, field.name) for field in fields(settings)}
