"""The public face of the compiled one-row scorer."""

import os
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from .._kernels.model import RowScorer
from .._support.typing import Scalar
from ..core._types import Array
from .scoring import CompiledModel

if TYPE_CHECKING:
    from .._explain.explanation import Explanation


class Scorer(RowScorer):
    """A read-only model that scores one raw row at a time. Get one from ``model.scorer()``.

    Later training does not change it, any number of threads may share it, and it can be pickled.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The labels, sorted.
    columns : tuple
        The columns' names, in the order in which a list or an array must have them.

    Examples
    --------
    >>> from nbfast import NaiveBayes
    >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
    >>> scorer = NaiveBayes().fit(rows, ["out", "out", "in"]).scorer()
    >>> scorer.predict_one({"sky": "rain"})
    'in'
    """

    __slots__ = ("_model", "_strict")

    def __init__(
        self, compiled: CompiledModel, score_declined: Any, model: Any, strict: bool
    ) -> None:
        """Finish a scorer. `RowScorer.__cinit__` has already taken the first two arguments."""
        self._model = model  # which nothing updates, so that a scorer is pickled as its model is
        self._strict = strict
        if strict:
            self._refuse_unknown_keys()

    @property
    def classes(self) -> Array:
        """The labels, in the order of the C interface's class indices."""
        return self._compiled.classes.array.view()

    @property
    def columns(self) -> tuple[Scalar, ...]:
        """The columns' names, in the order in which a list or an array must have them."""
        return tuple(self._compiled.format.schema.keys)

    def explain(self, row: Any, label: Any = None, against: Any = None) -> "Explanation":
        """Return each column's share in the log-odds of one class against another, for one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix
        label, against : class, optional
            By default, the winner and the runner-up. If you give one, the other is the likeliest
            of the rest.

        Returns
        -------
        explanation : Explanation

        Raises
        ------
        CellError, ValueError
            As in `predict_one`. Also if `label` or `against` is not one of `classes`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> scorer = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"]).scorer()
        >>> why = scorer.explain({"sky": "rain"})
        >>> why.label, round(why.contributions["sky"], 2)
        ('in', 0.98)
        """
        from .._explain import explanation  # here, because many services only score

        return explanation.explain(self, row, label, against)

    def capsule(self) -> Any:
        """Return a capsule that holds an ``nbfast_scorer`` struct, and keeps this scorer alive.

        Returns
        -------
        capsule : PyCapsule
            See ``nbfast.h`` in `get_include`.

        Raises
        ------
        ValueError
            If the model has string levels, text or dates, which a row of doubles cannot hold.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.GaussianNB().fit([[1.0], [9.0]], [0, 1])
        >>> type(model.scorer().capsule()).__name__
        'PyCapsule'
        """
        capsule = self._capsule()
        if capsule is None:
            raise ValueError(
                "this model has string levels, text, dates, or integer levels beyond 2**53, which "
                "a row of doubles cannot hold, so it has no capsule; fit it on numeric codes"
            )
        return capsule

    def __reduce__(self) -> tuple[Any, ...]:
        return methodcaller("scorer", self._strict), (self._model,)

    def __repr__(self) -> str:
        return f"<Scorer of {self._model!r}>"


def get_include() -> str:
    """Return the folder that holds ``nbfast.h`` and ``nbfast.pxd``.

    Returns
    -------
    path : str

    Examples
    --------
    >>> import os, nbfast
    >>> "nbfast.h" in os.listdir(nbfast.get_include())
    True
    """
    return os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "include")
