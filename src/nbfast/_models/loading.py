"""Opens a model file as the class that it names."""

from typing import Any

from .._io import envelope
from .base import trainer_of
from .naive_bayes import NaiveBayes
from .saving import restore, warn_of_pending_arguments
from .stand_ins.bernoulli import BernoulliNB
from .stand_ins.categorical import CategoricalNB
from .stand_ins.complement import ComplementNB
from .stand_ins.gaussian import GaussianNB
from .stand_ins.multinomial import MultinomialNB

CLASSES: dict[str, Any] = {
    cls.__name__: cls
    for cls in (NaiveBayes, CategoricalNB, MultinomialNB, BernoulliNB, ComplementNB, GaussianNB)
}


def from_bytes(data: bytes) -> Any:
    tree = envelope.decode(data)
    try:
        model = CLASSES[tree["class"]](**tree["params"])
        trainer_of(model)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise envelope.inconsistent(f"its class or arguments are not valid: {error}") from error
    restore(model, tree)
    warn_of_pending_arguments(model)
    return model


def load(file: envelope.File) -> Any:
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
    return from_bytes(envelope.read(file))
