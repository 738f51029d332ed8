"""Fast, exact naive Bayes."""

from . import dask as dask
from ._config import show_config
from ._estimates.good_turing import good_turing
from ._explanation import Explanation
from ._models.categorical import CategoricalNB
from ._models.gaussian import GaussianNB
from ._models.linear import BernoulliNB, ComplementNB, MultinomialNB
from ._models.loading import load
from ._models.naive_bayes import NaiveBayes
from ._scorer import Scorer, get_include
from ._version import __version__ as __version__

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

# A pickle names a class by its module, and must outlast any move of a private file.
for _name in __all__:
    globals()[_name].__module__ = __name__
