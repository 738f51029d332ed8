"""GaussianNB, and the one term that sums the log-densities of all its columns.

The variance floor is scikit-learn's `epsilon_`. It is added to every variance, and is
`var_smoothing` times the largest pooled variance: that of a column over all classes together.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._kernels.model import GaussianRowModel, RowModel
from .._model.base import fitted
from .._model.counting import count_moments
from .._model.moments import Moments, restore_moments
from .._model.state import State
from .._model.terms import NO_LINES, Context, Tables, TermLocation
from .._support.typing import Key, Tree
from ..core._batch_scoring import Gaussians
from ..core._dense import Dense
from ..core._kernels.estimate.parameters import class_moments
from ..core._types import Array, Floats
from .base import MATRIX, MatrixBackend, MatrixBatch, MatrixTerm, SklearnModel
from .settings import GaussianSettings


class Normals(MatrixTerm[GaussianSettings]):
    """The term of GaussianNB: the moments of all its columns, whose variances share one floor."""

    kind = "normals"
    scorecard_note = NO_LINES
    counts: Moments

    @classmethod
    def count(cls, keys: Sequence[Key], batch: MatrixBatch[GaussianSettings]) -> Sequence[Self]:
        assert isinstance(batch.data, Dense)
        columns = np.arange(batch.data.n_columns, dtype=np.intp)
        return [cls(count_moments(batch.data, columns, batch.targets, batch.checker))]

    def moved(self, places: Array, n_columns: int) -> Self:
        return type(self)(self.counts.select(places.argsort()))

    def row_model(self, settings: GaussianSettings) -> RowModel:
        return GaussianRowModel(self, settings)

    def parameters(self, settings: GaussianSettings) -> tuple[Floats, Floats, float]:
        """Return the means and variances by column and class, and the floor in those variances."""
        # False asks for the plain moments, without the floor that NaiveBayes uses.
        mean, variance, _, pooled_variance = class_moments(self.counts.planes, False)
        # The cap keeps the floor finite if the product overflows.
        floor = min(settings.var_smoothing * float(pooled_variance.max()), 1e307)
        variance += floor
        return mean, variance, floor

    def estimate(self, context: Context[GaussianSettings], weight: float) -> Tables:
        mean, variance, floor = self.parameters(context.settings)
        gaussians = Gaussians.of_moments(mean, variance, context.log_prior)
        # The second argument is `bounded`: with a floor, no variance is 0 and no term is infinite.
        return Tables(context.log_prior, floor > 0, gaussians=gaussians)

    @classmethod
    def arguments_from_sklearn(cls, model: Any, settings: GaussianSettings) -> dict[str, Any]:
        """Return a lower `var_smoothing`, if that is needed to keep the model's variances.

        scikit-learn's floor may have come from one batch alone, and so lie below the floor that
        all the rows give.
        """
        _, largest_pooled = _sklearn_moments(model)
        smallest = float(model.var_.min())
        # The floor can be at most the smallest variance, and the largest pooled variance without
        # the floor is then `largest_pooled - smallest`. The margin of 1e-6 allows for rounding.
        is_below_floor = (
            smallest * (1 + 1e-6) < (largest_pooled - smallest) * settings.var_smoothing
        )
        return (
            {"var_smoothing": max(smallest, 0) / (largest_pooled - smallest)}
            if is_below_floor
            else {}
        )

    @classmethod
    def tree_from_sklearn(cls, model: Any, settings: GaussianSettings) -> Tree:
        """Return the model's moments, less the variance floor that `parameters` will add again."""
        planes, largest_pooled = _sklearn_moments(model)
        # This solves floor = var_smoothing * (largest_pooled - floor).
        floor = largest_pooled * settings.var_smoothing / (1 + settings.var_smoothing)
        variance = model.var_.T.astype(np.float64) - floor
        # A variance that is tiny beside the floor is only the rounding of that subtraction.
        planes[3] = planes[0] * np.where(variance > 1e-6 * floor, variance, 0)
        # scikit-learn does not keep the smallest weight of a row, so that is taken to be 1.
        return Moments(planes, 1.0).dump()

    @classmethod
    def restore(cls, tree: Tree, location: TermLocation[GaussianSettings]) -> Self:
        return cls(restore_moments(tree, location.schema.size, location.n_classes))


def _sklearn_moments(model: Any) -> tuple[Floats, float]:
    """Return a scikit-learn model's moments as `Moments.planes`, and the largest pooled variance.

    Both still include the floor that scikit-learn added to its variances.
    """
    # Each plane is a table of columns by classes. Planes 2 and 4 only track rounding, and stay 0.
    planes = np.zeros((5, *model.theta_.T.shape))
    planes[0] = model.class_count_  # the weights
    planes[1] = model.theta_.T  # the means
    planes[3] = planes[0] * model.var_.T  # the sums of squared deviations from the means
    return planes, float(class_moments(planes, False)[3].max())


def _parameters(state: State) -> tuple[Floats, Floats, float]:
    """Return a fitted model's means, variances and variance floor."""
    return state.terms[MATRIX].parameters(state.settings)


def _rounded(array: Any, state: State) -> Any:
    """Return an array or a number as float32 if the model was fitted on that, or as float64."""
    with np.errstate(over="ignore"):
        # Indexing by () turns an array of no dimensions into a number, and leaves any other.
        return np.asarray(array, np.float32 if state.schema.is_float32 else np.float64)[()]


class GaussianNB(SklearnModel):
    """Naive Bayes for real-valued columns, in place of scikit-learn's class.

    It computes in float64. After fitting on float32, what it hands out is rounded to that.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), optional
        By default, each class's share of the rows.
    var_smoothing : float, default=1e-9
        This share of the largest variance of a column is added to every variance.
    n_jobs : int, optional
        Threads. None is 1, and -1 is all the CPUs that the process may use.

    Attributes
    ----------
    class_prior_ : ndarray of shape (n_classes,)
        P(class).
    theta_ : ndarray of shape (n_classes, n_features)
        The mean of each column in each class.
    var_ : ndarray of shape (n_classes, n_features)
        The variance of each column in each class, plus `epsilon_`.
    epsilon_ : float
        What is added to every variance.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The number of rows in each class, or the sum of their weights.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names. It exists only if they are all strings.
    terms_ : list
        The names of the columns of `contributions`.
    metadata_ : JSON data or None
        What was saved with the file that this model came from.

    Examples
    --------
    >>> from nbfast import GaussianNB
    >>> GaussianNB().fit([[1.0], [2.0], [8.0], [9.0]], [0, 0, 1, 1]).predict([[7.0]]).tolist()
    [1]
    """

    _backend = MatrixBackend(GaussianSettings, Normals)

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = 1e-9, n_jobs: int | None = None
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.n_jobs = n_jobs

    @fitted
    def class_count_(self, state: State) -> Array:
        """The weight of each class's rows."""
        return _rounded(state.class_totals(), state)

    @fitted
    def class_prior_(self, state: State) -> Array:
        """P(class)."""
        counts = state.class_totals()
        shares = counts if counts.any() else np.ones(len(counts))
        priors = state.settings.priors
        return _rounded(shares / shares.sum() if priors is None else priors, state)

    @fitted
    def theta_(self, state: State) -> Array:
        """The means, by class and column."""
        return _rounded(_parameters(state)[0].T, state)

    @fitted
    def var_(self, state: State) -> Array:
        """The variances plus `epsilon_`, by class and column."""
        return _rounded(_parameters(state)[1].T, state)

    @fitted
    def epsilon_(self, state: State) -> float:
        """What is added to every variance."""
        return _rounded(_parameters(state)[2], state)
