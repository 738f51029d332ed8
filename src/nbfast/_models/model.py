"""The public base of the six classes."""

from typing import Any

from .explaining import Explaining
from .learning import Learning
from .predicting import Predicting
from .saving import Saving


class Model(Learning, Predicting, Explaining, Saving):
    """What nbfast's six classes share. Use it in annotations and with ``isinstance``.

    Make one of the six, or derive from one of them: this class has no arguments of its own.

    Examples
    --------
    >>> import nbfast
    >>> isinstance(nbfast.GaussianNB(), nbfast.Model)
    True
    """

    def to_sklearn(self) -> Any:
        """Return scikit-learn's class of the same name, fitted alike. It can go on learning.

        Returns
        -------
        model

        Raises
        ------
        TypeError
            For `NaiveBayes`, which scikit-learn does not have.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.MultinomialNB().fit([[2, 1, 0], [0, 1, 3]], ["a", "b"])
        >>> type(model.to_sklearn())
        <class 'sklearn.naive_bayes.MultinomialNB'>
        """
        raise TypeError(
            "scikit-learn has no class like NaiveBayes; to score it elsewhere, see nbfast.export"
        )


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model is a {type(model).__name__}; give one of nbfast's six classes")
