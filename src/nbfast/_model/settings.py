"""The interface of a model's settings."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar

from .._input.labels import Classes
from .._input.schema import Schema
from .._kernels.model import Prior
from .._support.typing import Scalar
from ..core._types import Floats


class Settings(ABC):
    """A model's checked constructor arguments, as plain values that can be compared and saved.

    A subclass is a dataclass that nothing changes. It has one field for each argument that affects
    the model's answers. The code that all models share asks the questions below, whose default
    answers only `NaiveBayes` overrides.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def arguments(self) -> dict[str, Any]:
        """Return constructor arguments that give these settings again."""
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}

    @property
    def needs_whole_counts(self) -> bool:
        """Whether fractional counts must be refused, as under Good-Turing smoothing."""
        return False

    @property
    def fits_weights(self) -> bool:
        """Whether training fits a weight for each term (each summand of the log-posterior)."""
        return False

    @property
    def given_weights(self) -> Mapping[Scalar, float]:
        """The weights that the user set in `feature_weights`, by the name of the column."""
        return {}

    def kind_of(self, column: Scalar) -> str | None:
        """Return the kind that the user gave a column, such as "binned" or "text", or None."""
        return None

    @abstractmethod
    def prior(self, classes: Classes) -> Prior:
        """Return the rule for log P(class)."""

    @abstractmethod
    def arguments_for_priors(self, priors: Any, classes: Classes) -> dict[str, Any]:
        """Return the constructor arguments, by name, that would give a model these priors.

        The caller, `Model.with_priors`, has already checked `priors`.
        """

    @abstractmethod
    def check_fit(self, schema: Schema, classes: Classes, class_counts: Floats) -> None:
        """Raise ValueError if a model's columns, classes or counts contradict these settings."""


def _plain(value: Any) -> Any:
    """Return a copy of a setting, with a tuple in place of each `array.array`.

    Settings hold a list of numbers as an `array.array`, which is what `checks.numbers` returns.
    """
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return tuple(value) if isinstance(value, array) else value
