"""Fast, exact naive Bayes."""

import importlib as _importlib
import typing as _typing

from ._version import __version__ as __version__

# A name is imported when it is first used, so a program pays only for the models that it runs.
# Editors and type checkers find the same names in __init__.pyi.
_HOMES = {
    "BernoulliNB": "._sklearn.counts",
    "CategoricalNB": "._sklearn.categorical",
    "CellError": "._input.cells",
    "ComplementNB": "._sklearn.counts",
    "Explanation": "._explain.explanation",
    "GaussianNB": "._sklearn.gaussian",
    "LevelTable": "._support.display",
    "Model": "._model.model",
    "MultinomialNB": "._sklearn.counts",
    "NaiveBayes": "._table.naive_bayes",
    "Scorecard": "._explain.scorecard",
    "Scorer": "._model.scorer",
    "from_sklearn": "._loading",
    "get_include": "._model.scorer",
    "good_turing": "._model.formulas",
    "load": "._loading",
    "show_config": "._config",
}
_MODULES = ("core", "dask", "export")
__all__ = list(_HOMES)


def __getattr__(name: str) -> _typing.Any:
    if name in _MODULES:
        return _importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(_importlib.import_module(_HOMES[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_MODULES})


def _new_model(name: str) -> _typing.Any:
    """Return an empty model of one of the six classes. Pickles name this, so it must stay."""
    cls = __getattr__(name)
    return cls.__new__(cls)
