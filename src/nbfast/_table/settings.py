"""NaiveBayes's arguments: their checks, and what they say about each column."""

import math
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._input.cells import as_name, shown, warn
from .._input.labels import Classes
from .._input.missing import MissingRule
from .._input.schema import Schema
from .._kernels.model import Prior
from .._model import checks as check
from .._model.formulas import log_of
from .._model.settings import Settings
from .._support.lazy import lazy
from .._support.typing import Scalar
from ..core._kernels.common import MOST_JOINT_COLUMNS
from ..core._types import Floats
from .binning import Rule

# The choices for the arguments `binning`, `smoothing` and `missing`.
METHODS = ("mdl", "quantile", "uniform")
SMOOTHING = ("auto", "laplace", "m-estimate", "good-turing")
MISSING = ("auto", "skip", "level")
MAX_BINS = 2**16
_BY_COLUMN = ", or a mapping from column to "  # a part of several error messages


# Each of these checks one argument, and returns it in the form that `TableSettings` holds.


def _choice_or_mapping(
    name: str,
    value: Any,
    choices: tuple[str, ...],
    besides: str,
    *,
    check_entry: Callable[[str, Any], Any] | None = None,
    may_be_none: bool = False,
) -> Any:
    """Check an argument that is one of the `choices`, or a mapping.

    A mapping's values must pass `check_entry`, or without that be choices too. In the error,
    `besides` follows the list of choices.
    """
    if value is None and may_be_none:
        return None
    if isinstance(value, Mapping):
        return check.mapping(name, value, check_entry or partial(check.choice, choices=choices))
    return check.choice(name, value, choices, besides)


def _priors(value: Any) -> str | dict[Scalar, float] | None:
    priors = _choice_or_mapping(
        "priors",
        value,
        ("empirical", "uniform"),
        ", None, or a mapping from label to probability",
        check_entry=check.number,
        may_be_none=True,
    )
    if isinstance(priors, dict) and not math.isclose(sum(priors.values()), 1, abs_tol=1e-5):
        raise check.invalid("priors", value, "probabilities that sum to 1")
    return priors


def _method(name: str, value: Any) -> str | Sequence[float]:
    """Return one column's checked entry in `binning`: a method's name, or cut points."""
    if isinstance(value, str):
        return check.choice(name, value, METHODS, ", or a list of cut points")
    cuts = check.numbers(name, value)
    # `cuts` is an `array.array` of doubles, which `frombuffer` views without a copy.
    if (np.frombuffer(cuts)[1:] <= np.frombuffer(cuts)[:-1]).any():
        raise check.invalid(name, value, "cut points in increasing order")
    return cuts


def _markers(value: Any) -> tuple[Scalar, ...]:
    """Return the distinct markers of `missing_values`, in an order that is always the same."""
    if isinstance(value, Mapping):
        raise check.invalid("missing_values", value, "one list of markers for all the columns")
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    values = value if is_collection else [value]
    if iter(values) is values:  # an iterator, which would be empty the next time it is checked
        raise check.invalid("missing_values", value, "a list, which can be read more than once")
    markers = {marker for marker in check.scalars("missing_values", values) if marker is not None}
    # This also refuses an int that is too large to be a double.
    if not all(isinstance(marker, str) or abs(marker) <= sys.float_info.max for marker in markers):
        raise check.invalid("missing_values", value, "finite; replace infinity in X by NaN")
    return tuple(sorted(markers, key=repr))


def _column_name(name: Any) -> Scalar:
    if not isinstance(name, Hashable):
        raise check.invalid("pairs", name, "made of the names of columns")
    return as_name(name)


def _pairs(value: Any) -> Any:
    """Return the checked `pairs`: None, "fit", or a tuple of distinct pairs of column names."""
    wanted = "'fit', None, or a list of pairs of columns"
    if value is None or (isinstance(value, str) and value == "fit"):
        return value
    listed = isinstance(value, list | tuple | np.ndarray) and np.iterable(value)
    if not listed or not all(isinstance(pair, list | tuple | np.ndarray) for pair in value):
        raise check.invalid("pairs", value, wanted)
    if len(value) > MOST_JOINT_COLUMNS // 2:
        raise check.invalid("pairs", len(value), f"at most {MOST_JOINT_COLUMNS // 2:,} pairs")
    pairs = tuple(tuple(map(_column_name, pair)) for pair in value)
    seen = set()
    for pair in pairs:
        if len(pair) != 2:
            raise check.invalid("pairs", pair, wanted)
        if pair[0] == pair[1]:
            raise ValueError(f"pairs joins the column {pair[0]!r} with itself; name two columns")
        if frozenset(pair) in seen:
            raise ValueError(f"pairs lists {pair!r} twice; their order makes no difference")
        seen.add(frozenset(pair))
    return pairs


def _ferns(value: Any) -> str | None:
    return None if value is None else check.choice("ferns", value, ("fit",), ", or None")


@dataclass(repr=False)
class TableSettings(Settings):
    """The checked arguments of `NaiveBayes`. That class's docstring describes each of them."""

    alpha: float
    smoothing: str
    priors: str | dict[Scalar, float] | None
    kinds: str | dict[Scalar, str] | None
    binning: str | dict[Scalar, str | Sequence[float]]
    bins: int
    missing_values: tuple[Scalar, ...]
    feature_weights: str | dict[Scalar, float] | None
    pairs: str | tuple[tuple[Scalar, Scalar], ...] | None
    missing: str | dict[Scalar, str]
    ferns: str | None

    @staticmethod
    def checked(arguments: Mapping[str, Any], kinds: Iterable[str]) -> "TableSettings":
        """Return the settings for some arguments, or refuse them. `kinds` has the valid kinds."""
        settings = TableSettings(
            alpha=check.number("alpha", arguments["alpha"]),
            smoothing=check.choice("smoothing", arguments["smoothing"], SMOOTHING),
            priors=_priors(arguments["priors"]),
            kinds=_choice_or_mapping(
                "kinds",
                arguments["kinds"],
                (*kinds, "ignore"),
                _BY_COLUMN + "one",
                may_be_none=True,
            ),
            binning=_choice_or_mapping(
                "binning",
                arguments["binning"],
                METHODS,
                _BY_COLUMN + "one of these or to cut points",
                check_entry=_method,
            ),
            bins=check.whole("bins", arguments["bins"], 2, MAX_BINS),
            missing_values=_markers(arguments["missing_values"]),
            feature_weights=_choice_or_mapping(
                "feature_weights",
                arguments["feature_weights"],
                ("fit",),
                ", None" + _BY_COLUMN + "weight",
                check_entry=check.number,
                may_be_none=True,
            ),
            pairs=_pairs(arguments["pairs"]),
            missing=_choice_or_mapping(
                "missing", arguments["missing"], MISSING, _BY_COLUMN + "one of these"
            ),
            ferns=_ferns(arguments["ferns"]),
        )
        # Weights are fitted to leave-one-out scores, which need a pseudo-count above 0.
        if settings.fits_weights and not settings.conditional_alpha:
            raise ValueError(
                f"{settings.fitted_argument} needs smoothing='laplace' or 'm-estimate', and "
                "alpha > 0, because it takes each row out of the counts"
            )
        if settings.pairs is not None and settings.ferns is not None:
            raise ValueError("a model has pairs or ferns, and not both; leave one of them out")
        if settings.fits_weights and isinstance(settings.feature_weights, dict):
            raise ValueError(
                f"with {settings.fitted_argument} the columns' weights are fitted too, so "
                "feature_weights cannot be a mapping; leave it out"
            )
        return settings

    @lazy
    def missing_rule(self) -> MissingRule:
        return MissingRule(self.missing_values)

    @lazy
    def conditional_alpha(self) -> float | None:
        """The alpha that smooths P(level | class), or None under Good-Turing."""
        return None if self.smoothing == "good-turing" else self.alpha

    @property
    def needs_whole_counts(self) -> bool:
        return self.smoothing == "good-turing"

    @lazy
    def given_weights(self) -> Mapping[Scalar, float]:
        return self.feature_weights if isinstance(self.feature_weights, dict) else {}

    @property
    def fits_weights(self) -> bool:
        return self.feature_weights == "fit" or self.pairs is not None or self.ferns is not None

    @property
    def fitted_argument(self) -> str:
        """The argument that makes `fits_weights` true, written as an error message shows it."""
        if self.pairs is not None:
            return "pairs"
        return "feature_weights='fit'" if self.ferns is None else "ferns"

    @property
    def counts_any_missing(self) -> bool:
        """Whether `missing` is explicitly "level", and not just "auto", for any column."""
        return "level" in (self.missing.values() if type(self.missing) is dict else [self.missing])

    def counts_missing(self, name: Scalar, has_one_value: bool = False) -> bool:
        """Return whether a missing value in this column counts as one more level.

        `has_one_value` says that all its other rows have the same value, as when a box on a form is
        ticked or left blank. Such a column tells nothing unless its missing values count.
        """
        treatment = self.missing.get(name, "skip") if type(self.missing) is dict else self.missing
        return treatment == "level" or (treatment == "auto" and has_one_value)

    def kind_of(self, column: Scalar) -> str | None:
        """Return the kind that the user gave a column, or None if it is to be inferred.

        A column that `binning` names is binned.
        """
        kind = self.kinds.get(column) if isinstance(self.kinds, dict) else self.kinds
        has_rule = isinstance(self.binning, dict) and column in self.binning
        return kind or ("binned" if has_rule else None)

    def ignores(self, schema: Schema, name: Scalar) -> bool:
        """Return whether the model ignores a column.

        It does if the user said so, or gave no kind and training took it for a column of ids.
        """
        kind = self.kind_of(name)
        return kind == "ignore" if kind else name in schema.identifiers

    def rule_of(self, name: Scalar) -> Rule:
        """Return the rule by which a column is cut into bins."""
        method = self.binning if isinstance(self.binning, str) else self.binning.get(name, "mdl")
        return Rule(method, self.bins)

    def prior(self, classes: Classes) -> Prior:
        if isinstance(self.priors, dict):
            return Prior(log_of([self.priors[label] for label in classes.labels]))
        alpha = self.alpha if self.priors is None else 0.0  # "empirical" is not smoothed
        return Prior(alpha=alpha, is_uniform=self.priors == "uniform")

    def arguments_for_priors(self, priors: Any, classes: Classes) -> dict[str, Any]:
        return {"priors": priors}

    def check_fit(self, schema: Schema, classes: Classes, class_counts: Floats) -> None:
        if self.needs_whole_counts and self.counts_any_missing and (class_counts % 1).any():
            raise ValueError(
                "the classes have fractional counts, and Good-Turing needs whole counts of missing "
                "values too; give whole numbers as sample_weight, or use smoothing='laplace'"
            )
        if not isinstance(self.priors, dict):
            return
        for label in classes.by_id:
            if label not in self.priors:
                raise ValueError(f"priors has no probability for the class {label!r}; add it")
        if not any(self.priors[label] for label in classes.by_id):
            raise ValueError("priors gives every class that y has a probability of 0")

    def check_cuts(self) -> None:
        """Refuse a column's list of cut points if it would give more than MAX_BINS bins.

        This is not part of `checked`, which loading calls too, so that saved models still open.
        """
        if isinstance(self.binning, dict):
            for name, method in self.binning.items():
                if len(method) >= MAX_BINS:  # never true of a method's name
                    raise check.invalid(
                        f"binning[{name!r}]", len(method), "at most 65,535 cut points"
                    )

    def check_names(self, schema: Schema) -> None:
        """Refuse an argument that names a column which the model does not have."""
        for argument in ("kinds", "binning", "feature_weights", "missing"):
            if isinstance(mapping := getattr(self, argument), dict):
                _check_names(argument, mapping, schema)
        if isinstance(self.pairs, tuple):
            absent = [name for pair in self.pairs for name in pair if schema.position(name) is None]
            if absent:
                raise ValueError(
                    f"pairs names the column {absent[0]!r}, which X does not have; "
                    f"it has {shown(list(schema.keys[:20]))}"
                )


def _check_names(argument: str, mapping: dict[Scalar, Any], schema: Schema) -> None:
    """Refuse an argument's mapping if it names a column that the schema lacks.

    If the rows are dicts (`schema.grows`), a later row may yet bring that column. Then a name gets
    only a warning, and only if it looks like a misspelling of one of the first 1,000 columns.
    Comparing it with more would be slow.
    """
    absent = [name for name in mapping if schema.position(name) is None]
    if not absent:
        return
    import difflib

    others = {str(name).lower(): name for name in schema.keys[:1000] if name not in mapping}
    for name in absent:
        message = f"{argument} names the column {name!r}, which X does not have"
        if not schema.grows:
            raise ValueError(f"{message}; it has {shown(list(schema.keys[:20]))}")
        if near := difflib.get_close_matches(str(name).lower(), others, n=1, cutoff=0.8):
            warn(f"{message}; did you mean {others[near[0]]!r}?")
