"""NaiveBayes's arguments: their checks, and what they say about each column."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

from .._input import settings as check
from .._input.cells import shown, warn
from .._input.schema import Schema
from .._statistics.cuts import Rule
from .._support.typing import Scalar

KINDS = ("categorical", "binned", "gaussian", "text", "ignore")
METHODS = ("mdl", "quantile", "uniform")
MAX_BINS = 2**16
_BY_COLUMN = ", or a mapping from column to "


def _priors(value: Any) -> Any:
    if not isinstance(value, Mapping):
        besides = ", None, or a mapping from label to probability"
        return (
            value
            if value is None
            else check.choice("priors", value, ("empirical", "uniform"), besides)
        )
    priors = check.mapping("priors", value, check.number)
    if not math.isclose(sum(priors.values()), 1, abs_tol=1e-5):
        raise check.invalid("priors", value, "probabilities that sum to 1")
    return priors


def _kinds(value: Any) -> Any:
    if isinstance(value, Mapping):
        return check.mapping("kinds", value, lambda name, kind: check.choice(name, kind, KINDS))
    return None if value is None else check.choice("kinds", value, KINDS, _BY_COLUMN + "one")


def _method(name: str, value: Any) -> str | tuple[float, ...]:
    if isinstance(value, str):
        return check.choice(name, value, METHODS, ", or a list of cut points")
    cuts = check.numbers(name, value)
    if any(low >= high for low, high in pairwise(cuts)):
        raise check.invalid(name, value, "cut points in increasing order")
    return cuts


def _binning(value: Any) -> Any:
    if isinstance(value, Mapping):
        return check.mapping("binning", value, _method)
    return check.choice("binning", value, METHODS, _BY_COLUMN + "one of these or to cut points")


def _markers(value: Any) -> tuple[Scalar, ...]:
    if isinstance(value, Mapping):
        raise check.invalid("missing_values", value, "one list of markers for all the columns")
    values = (
        value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    )
    if iter(values) is values:
        raise check.invalid("missing_values", value, "a list, which can be read more than once")
    markers = {marker for marker in check.scalars("missing_values", values) if marker is not None}
    if not all(isinstance(marker, str) or abs(marker) < 1.7e308 for marker in markers):
        raise check.invalid("missing_values", value, "finite; replace infinity in X by NaN")
    return tuple(sorted(markers, key=repr))


def _feature_weights(value: Any) -> Any:
    if isinstance(value, Mapping):
        return check.mapping("feature_weights", value, check.number)
    if value is None:
        return None
    return check.choice("feature_weights", value, ("fit",), ", None" + _BY_COLUMN + "weight")


def check_options(params: Mapping[str, Any]) -> dict[str, Any]:
    settings = {
        "alpha": check.number("alpha", params["alpha"]),
        "smoothing": check.choice("smoothing", params["smoothing"], ("laplace", "good-turing")),
        "priors": _priors(params["priors"]),
        "kinds": _kinds(params["kinds"]),
        "binning": _binning(params["binning"]),
        "bins": check.whole("bins", params["bins"], 2, MAX_BINS),
        "missing_values": _markers(params["missing_values"]),
        "feature_weights": _feature_weights(params["feature_weights"]),
    }
    if settings["feature_weights"] == "fit" and not alpha_of(settings):
        raise ValueError(
            "feature_weights='fit' needs smoothing='laplace' and alpha > 0, "
            "because it takes each row out of the counts"
        )
    return settings


def check_columns(settings: Mapping[str, Any], schema: Schema) -> None:
    """A dict's key may yet arrive, so there a name only gets a warning, if it looks misspelt."""
    for name in ("kinds", "binning", "feature_weights"):
        named = settings[name] if isinstance(settings[name], dict) else {}
        for key in named:
            if schema.position(key) is not None:
                continue
            message = f"{name} names the column {key!r}, which X does not have"
            if not schema.grows:
                raise ValueError(f"{message}; it has {shown(list(schema.keys[:20]))}")
            import difflib

            others = {str(x).lower(): x for x in schema.keys[:1000] if x not in named}
            for near in difflib.get_close_matches(str(key).lower(), others, 1, 0.8):
                warn(f"{message}; did you mean {others[near]!r}?")


def alpha_of(settings: Mapping[str, Any]) -> float | None:
    """For the conditionals: None means Good-Turing."""
    return settings["alpha"] if settings["smoothing"] == "laplace" else None


def rule_of(settings: Mapping[str, Any], key: Scalar) -> Rule:
    binning = settings["binning"]
    return Rule(binning if isinstance(binning, str) else binning.get(key, "mdl"), settings["bins"])


def kind_of(settings: Mapping[str, Any], key: Scalar) -> str | None:
    """None if it is to be inferred. A column that `binning` names is binned."""
    kinds, binning = settings["kinds"], settings["binning"]
    kind = kinds.get(key) if isinstance(kinds, dict) else kinds
    return kind or ("binned" if isinstance(binning, dict) and key in binning else None)


def ignored_columns(settings: Mapping[str, Any], schema: Schema) -> frozenset[int]:
    kinds = settings["kinds"]
    if not isinstance(kinds, dict):
        return frozenset(range(schema.size) if kinds == "ignore" else ())
    positions = (schema.position(key) for key, kind in kinds.items() if kind == "ignore")
    return frozenset(j for j in positions if j is not None)
