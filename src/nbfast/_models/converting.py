"""Fitted models of the five classes, from scikit-learn's and to them, with their counts."""

import copy
from typing import Any

import numpy as np

from .._input.cells import warn
from .._input.labels import Classes, read_labels
from .._input.schema import Schema
from .._settings import arguments_of
from .._statistics.counts import Counts, restore_counts
from .._support.loaded import loaded
from .._terms.base import ALL_COLUMNS
from .._training.state import State
from .base import Model
from .fitted import fitted
from .loading import CLASSES
from .protocol import defaults_of, not_fitted

_ESTIMATES = ("class_log_prior_", "feature_log_prob_", "class_prior_", "theta_", "var_")
_OURS_ALONE = ("metadata_", "terms_")


def from_sklearn(model: Any) -> Any:
    """Return a fitted scikit-learn model as nbfast's class of the same name. It can go on learning.

    Parameters
    ----------
    model : CategoricalNB, MultinomialNB, BernoulliNB, ComplementNB or GaussianNB
        From ``sklearn.naive_bayes``. It is not changed.

    Returns
    -------
    model

    Raises
    ------
    TypeError
        If the model is not one of those five. Of a pipeline, give the fitted step.

    Warns
    -----
    UserWarning
        If its estimates do not follow from its counts and arguments, as after `set_params`.

    Examples
    --------
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> import nbfast
    >>> theirs = MultinomialNB().fit([[2, 1, 0], [0, 1, 3]], ["a", "b"])
    >>> nbfast.from_sklearn(theirs).predict_one([0, 0, 1])
    'b'
    """
    name = type(model).__name__
    if type(model) is not loaded("sklearn.naive_bayes", name):
        raise TypeError(
            f"model is a {type(model).__module__}.{name}; give one of the five classes of "
            "sklearn.naive_bayes. Of a pipeline or a search, give the fitted step"
        )
    if not hasattr(model, "class_count_"):
        raise not_fitted(model)
    cls = CLASSES[name]
    given = {key: value for key, value in model.get_params().items() if key in defaults_of(cls)}
    ours = cls(**copy.deepcopy(given))
    state = _state_of(model, ours)
    state.check()
    ours._compile_and_hold(state)
    for attribute in _ESTIMATES:
        if hasattr(model, attribute) and not _agree(
            getattr(ours, attribute), getattr(model, attribute)
        ):
            warn(
                f"The model's {attribute} does not follow from its counts and arguments, so its "
                "answers will change. It was edited after it was fitted (with_priors sets a prior "
                "again), or it is a GaussianNB whose last call of partial_fit gave it too low a "
                "floor for its variances"
            )
    return ours


def _state_of(theirs: Any, ours: Model) -> State:
    labels = read_labels(theirs.classes_, None, type(theirs).__name__, "classes_")
    classes, settings = Classes(labels.found, labels.dtype), ours._settings()
    if not np.array_equal(classes.array, theirs.classes_):
        raise ValueError("the model's classes_ are not distinct and sorted")
    names = getattr(theirs, "feature_names_in_", None)
    single = getattr(theirs, "theta_", np.empty(0)).dtype == np.float32
    keys = None if names is None else names.tolist()  # it only keeps names that are strings
    schema = Schema(theirs.n_features_in_, keys, single=single, positional=keys is None)
    counts = Counts(np.array([theirs.class_count_], np.float64)).dump()
    assert ours._row_term is not None
    tree = ours._row_term.tree_from_sklearn(theirs, settings)
    term = ours._row_term.restore(tree, schema.size, len(classes))
    return State(
        settings, schema, classes, restore_counts(counts, 1, len(classes)), {ALL_COLUMNS: term}
    )


def _agree(ours: Any, theirs: Any) -> bool:
    """Where scikit-learn has NaN, nbfast has the right answer."""
    ours, theirs = (np.hstack(x) if isinstance(x, list) else x for x in (ours, theirs))
    return bool((np.isclose(ours, theirs, rtol=1e-5, atol=1e-30) | np.isnan(theirs)).all())


def to_sklearn(model: Model) -> Any:
    if model._row_term is None:
        raise TypeError(
            "scikit-learn has no class like NaiveBayes; to score it elsewhere, see nbfast.export"
        )
    from sklearn import naive_bayes

    with model._lock():
        arguments = arguments_of(model._fitted().settings)
        given = {key: np.array(x) if isinstance(x, tuple) else x for key, x in arguments.items()}
        theirs = getattr(naive_bayes, model._builtin.__name__)(**given)
        for name in dir(model._builtin):
            if isinstance(getattr(model._builtin, name), fitted) and name not in _OURS_ALONE:
                value = getattr(model, name, None)
                if value is not None:
                    setattr(theirs, name, copy.deepcopy(value))  # which can be written to
    return theirs
