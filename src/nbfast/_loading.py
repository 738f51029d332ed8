"""Models that were trained elsewhere: from a file, or from scikit-learn."""

import copy
from typing import Any

import numpy as np

from ._input.cells import class_name
from ._input.labels import Classes, read_labels
from ._input.schema import Schema
from ._model import model_file
from ._model.counts import Counts, restore_counts
from ._model.model import Model
from ._model.protocol import defaults_of, not_fitted
from ._model.state import State
from ._sklearn.base import SklearnModel
from ._sklearn.categorical import CategoricalNB
from ._sklearn.counts import BernoulliNB, ComplementNB, MultinomialNB
from ._sklearn.gaussian import GaussianNB
from ._support.lazy import loaded
from ._table.naive_bayes import NaiveBayes

# The attributes of a scikit-learn model that must follow from its counts.
_ESTIMATES = ("class_log_prior_", "feature_log_prob_", "class_prior_", "theta_", "var_")
CLASSES: dict[str, Any] = {
    cls.__name__: cls
    for cls in (NaiveBayes, CategoricalNB, MultinomialNB, BernoulliNB, ComplementNB, GaussianNB)
}


def from_bytes(data: bytes | bytearray) -> Model:
    """Return the model that the bytes of a saved file hold."""
    tree = model_file.decode(data)
    del data  # so that a large file's bytes can be freed before its model is compiled
    try:
        model = CLASSES[tree["class"]](**tree["params"])
        model._new_trainer()  # which checks the arguments
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise model_file.inconsistent(f"its class or arguments are not valid: {error}") from error
    model._restore(tree)
    model._warn_of_pending_arguments()
    return model


def load(file: model_file.File) -> Model:
    """Open a model that `save` wrote, in this or any earlier release. No code in it is run.

    Parameters
    ----------
    file : str, path-like or binary file object
        A file object is read to the end of the model, and left open.

    Returns
    -------
    model
        Of the class that was saved. It can go on learning.

    Raises
    ------
    ValueError
        If the file is damaged, inconsistent, or from a newer format.

    Examples
    --------
    >>> import nbfast
    >>> nbfast.NaiveBayes().fit([["sun"], ["rain"]], ["out", "in"]).save("weather.nbf")
    >>> nbfast.load("weather.nbf").predict_one(["sun"])
    'out'
    """
    return from_bytes(model_file.read(file))


def from_sklearn(model: Any) -> Model:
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
    ValueError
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
            f"model is a {class_name(model)}; give one of the five classes of "
            "sklearn.naive_bayes. Of a pipeline or a search, give the fitted step"
        )
    if not hasattr(model, "class_count_"):
        raise not_fitted(model)
    cls = CLASSES[name]
    given = {key: value for key, value in model.get_params().items() if key in defaults_of(cls)}
    ours = cls(**copy.deepcopy(given))
    ours.set_params(**ours._backend.term_type.arguments_from_sklearn(model, ours._settings()))
    state = _state_of(model, ours)
    state.check()
    ours._compile_and_hold(state)
    for attribute in _ESTIMATES:
        if hasattr(model, attribute) and not _agree(ours, model, attribute):
            raise ValueError(
                f"the model's {attribute} does not follow from its counts and arguments, so its "
                "answers would change; undo what was set or edited since it was fitted. To change "
                "the prior, use with_priors afterwards"
            )
    return ours


def _state_of(theirs: Any, ours: SklearnModel) -> State:
    """Return the counts of a scikit-learn model as a state for our model of the same class."""
    labels = read_labels(theirs.classes_, None, type(theirs).__name__, "classes_")
    classes = Classes(labels.found, labels.dtype)
    settings = ours._settings()
    if not np.array_equal(classes.array, theirs.classes_):
        raise ValueError("the model's classes_ are not distinct and sorted")
    names = getattr(theirs, "feature_names_in_", None)
    is_float32 = getattr(theirs, "theta_", np.empty(0)).dtype == np.float32
    keys = None if names is None else names.tolist()  # it only keeps names that are strings
    schema = Schema(theirs.n_features_in_, keys, is_float32=is_float32, positional=keys is None)
    counts = restore_counts(Counts(np.array([theirs.class_count_], float)).dump(), 1, len(classes))
    tree = {"statistic": ours._backend.term_type.tree_from_sklearn(theirs, settings)}
    return ours._backend.restore_terms(tree, State(settings, schema, classes, counts, {}))


def _agree(ours: Any, theirs: Any, attribute: str) -> bool:
    """Return whether two models have nearly the same values of an attribute.

    Where scikit-learn has NaN, nbfast has the right answer, so that counts as agreement.
    """
    values = [getattr(model, attribute) for model in (ours, theirs)]
    computed, given = (np.hstack(value) if isinstance(value, list) else value for value in values)
    is_close = np.isclose(computed, given, rtol=1e-5, atol=1e-30) | np.isnan(given)
    if attribute == "var_":  # that of an impossible class changes no answer
        is_close[theirs.class_prior_ == 0] = True
    return bool(is_close.all())
