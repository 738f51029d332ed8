"""A library that carries its own copy of nbfast."""

from ._vendor import nbfast


def spam_filter() -> nbfast.NaiveBayes:
    return nbfast.NaiveBayes(kinds="text").fit(["cheap pills", "lunch today"], ["spam", "ham"])
