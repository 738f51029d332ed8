"""Fast, exact naive Bayes."""

import importlib as _importlib
import typing as _typing

from ._version import __version__ as __version__

if _typing.TYPE_CHECKING:
    from . import dask as dask
    from ._io.config import show_config
    from ._math.good_turing import good_turing
    from ._models.categorical import CategoricalNB
    from ._models.gaussian import GaussianNB
    from ._models.linear import BernoulliNB, ComplementNB, MultinomialNB
    from ._models.loading import load
    from ._models.naive_bayes import NaiveBayes
    from ._scoring.explanation import Explanation
    from ._scoring.scorer import Scorer, get_include

__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "Explanation",
    "GaussianNB",
    "MultinomialNB",
    "NaiveBayes",
    "Scorer",
    "get_include",
    "good_turing",
    "load",
    "show_config",
]

# A name is imported when it is first used, so a program pays only for the models that it runs.
_HOMES = {
    "BernoulliNB": "._models.linear",
    "CategoricalNB": "._models.categorical",
    "ComplementNB": "._models.linear",
    "Explanation": "._scoring.explanation",
    "GaussianNB": "._models.gaussian",
    "MultinomialNB": "._models.linear",
    "NaiveBayes": "._models.naive_bayes",
    "Scorer": "._scoring.scorer",
    "get_include": "._scoring.scorer",
    "good_turing": "._math.good_turing",
    "load": "._models.loading",
    "show_config": "._io.config",
}

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "dask":
            return _importlib.import_module(".dask", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(_importlib.import_module(_HOMES[name], __name__), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "dask"})
