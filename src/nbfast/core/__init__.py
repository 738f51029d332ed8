"""Naive Bayes on numeric arrays, in three steps: count, estimate and score.

X is a matrix of rows by features, with NaN for a missing value. y has each row's class, from 0 to
``n_classes - 1``. ``sample_weight`` says how often each row counts, and ``n_jobs`` is the number
of threads, or -1 for all the CPUs. Every table has the classes on its last axis.
"""

from ._count import compute_moments, count_classes, count_levels, quantise, sum_features
from ._estimate import log_good_turing, log_laplace, log_maximum_likelihood
from ._score import CategoricalModel, GaussianModel, MultinomialModel

__all__ = [
    "CategoricalModel",
    "GaussianModel",
    "MultinomialModel",
    "compute_moments",
    "count_classes",
    "count_levels",
    "log_good_turing",
    "log_laplace",
    "log_maximum_likelihood",
    "quantise",
    "sum_features",
]
