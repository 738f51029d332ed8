"""The methods by which a model's decisions are read.

Each imports its work when it is first called, since a service that only scores needs none of it.
"""

from typing import TYPE_CHECKING, Any

from .._kernels.score.row import check_top
from .._state.state import State
from ..core._threads import read_n_jobs
from ..core._types import Floats
from .core import ModelCore
from .fitted import fitted

if TYPE_CHECKING:
    from .._scoring.explanation import Explanation
    from .._scoring.scorecard import Scorecard


class Explaining(ModelCore):
    """The part of `Model` that says why."""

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
        ValueError
            If `label` or `against` is not one of `classes_`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> why = model.explain({"sky": "rain"})
        >>> why.label, round(why.contributions["sky"], 2)
        ('in', 0.98)
        """
        from .._scoring import explain

        return explain.explain(self._compiled(), row, label, against)

    def contributions(self, X: Any, label: Any, against: Any) -> Floats:
        """Return the numbers of `explain` for a batch.

        Parameters
        ----------
        X : array, frame or list of rows
        label, against : class

        Returns
        -------
        contributions : ndarray of shape (n_rows, n_terms)
            Its columns are `terms_`. A row sums to the log-odds of `label` against `against`.

        Raises
        ------
        ValueError
            If `label` or `against` is not one of `classes_`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.terms_
        ['(prior)', 'sky']
        >>> model.contributions([{"sky": "rain"}], "in", "out").round(2).tolist()
        [[-0.41, 0.98]]
        """
        from .._scoring import contributions

        model = self._compiled()
        pair = [model.classes.index(label, "label"), model.classes.index(against, "against")]
        with model.format.locating(X):
            encoded = model.encode(X)
            return contributions.contributions(model, encoded, pair, read_n_jobs(self.n_jobs))

    def scorecard(
        self, label: Any = None, against: Any = None, top: int | None = None
    ) -> "Scorecard":
        """Return the model as a table of points, with a row for each level, bin, token or pair.

        Parameters
        ----------
        label : class, optional
            By default, the last of `classes_` that is not `against`.
        against : class, optional
            By default, all the other classes, pooled by their priors.
        top : int, optional
            Keep only this many rows of each column, the strongest first. For `MultinomialNB`,
            `ComplementNB` and `BernoulliNB`, whose columns are tokens, it is this many in all.

        Returns
        -------
        scorecard : Scorecard

        Raises
        ------
        ValueError
            If `label` or `against` is not one of `classes_`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.scorecard("in", top=1)
        in against out: prior -0.405
        column  level  in  out  points
        sky     rain    1    0  +0.981
        """
        from .._scoring import scorecard

        with self._lock():
            state = self._fitted().sort_classes()
            second = None if against is None else state.classes.index(against, "against")
            last = max((k for k in range(len(state.classes)) if k != second), default=0)
            first = last if label is None else state.classes.index(label, "label")
            most = None if top is None else check_top(top)
            return scorecard.scorecard(state, self._compiled(), first, second, most)

    @fitted
    def terms_(self, state: State) -> list[Any]:
        """The columns of `contributions`: "(prior)", the columns not ignored, and joint terms."""
        from .._scoring.contributions import PRIOR

        return [PRIOR, *self._compiled().term_names()]
