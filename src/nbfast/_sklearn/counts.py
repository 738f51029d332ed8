"""MultinomialNB, BernoulliNB and ComplementNB. Their terms are in `sums.py`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from .._model.base import fitted
from .._model.state import State
from ..core._types import Floats
from .base import MATRIX, MatrixBackend, SklearnModel
from .settings import BernoulliSettings, ComplementSettings, CountSettings
from .sums import Bernoulli, Complement, Multinomial


class CountModel(SklearnModel):
    """The base of the three models that sum each column by class."""

    _poor_score = True

    @fitted
    def class_log_prior_(self, state: State) -> Floats:
        """log P(class)."""
        return state.context().log_prior

    @fitted
    def feature_count_(self, state: State) -> Floats:
        """Each column's weighted sum, by class and column."""
        return state.terms[MATRIX].dense_counts().T

    @fitted
    def feature_log_prob_(self, state: State) -> Floats:
        """The log of each column's probability (for ComplementNB, its weight) by class."""
        tables = self._compiled().tables
        return (tables.linear_rows() if tables.presence is None else tables.presence.present).T


class MultinomialNB(CountModel):
    """Naive Bayes for counts, such as a bag of words, in place of scikit-learn's class.

    Fitted on sparse rows of many classes, it keeps only the counts that are not zero. Then
    `feature_count_` and `feature_log_prob_` are made when they are read, up to 2**27 cells.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every count; 0 is the maximum-likelihood estimate.
    force_alpha : bool, default=True
        If False, an `alpha` below 1e-10 becomes 1e-10.
    fit_prior : bool, default=True
        If False, the prior is uniform.
    class_prior : array-like of shape (n_classes,), optional
        A prior to use as it is.
    n_jobs : int, optional
        Threads. None is 1, and -1 is all the CPUs that the process may use.

    Attributes
    ----------
    class_log_prior_ : ndarray of shape (n_classes,)
        log P(class).
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weighted sum of each column in each class.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        log P(column | class).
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
    >>> from nbfast import MultinomialNB
    >>> MultinomialNB().fit([[2, 1, 0], [0, 1, 3]], ["a", "b"]).predict_one({2: 1})
    'b'
    """

    _backend = MatrixBackend(CountSettings, Multinomial)
    _input_tags: ClassVar[Mapping[str, bool]] = {"sparse": True, "positive_only": True}

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.n_jobs = n_jobs


class BernoulliNB(CountModel):
    """Naive Bayes for columns that are present or absent, in place of scikit-learn's class.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every count; 0 is the maximum-likelihood estimate.
    force_alpha : bool, default=True
        If False, an `alpha` below 1e-10 becomes 1e-10.
    binarize : float or None, default=0.0
        A value above this is present. With None, X must hold only 0 and 1.
    fit_prior : bool, default=True
        If False, the prior is uniform.
    class_prior : array-like of shape (n_classes,), optional
        A prior to use as it is.
    n_jobs : int, optional
        Threads. None is 1, and -1 is all the CPUs that the process may use.

    Attributes
    ----------
    class_log_prior_ : ndarray of shape (n_classes,)
        log P(class).
    feature_count_ : ndarray of shape (n_classes, n_features)
        How many rows of each class have each column present.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        log P(the column is present | class).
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
    >>> from nbfast import BernoulliNB
    >>> BernoulliNB().fit([[1, 0], [1, 1], [0, 1]], ["a", "a", "b"]).predict([[7, 0]]).tolist()
    ['a']
    """

    _backend = MatrixBackend(BernoulliSettings, Bernoulli)
    _input_tags: ClassVar[Mapping[str, bool]] = {"sparse": True}

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.n_jobs = n_jobs


class ComplementNB(CountModel):
    """Complement naive Bayes, for counts with uneven classes, in place of scikit-learn's class.

    As there, the prior only enters the score if there is one class.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every count; 0 is the maximum-likelihood estimate.
    force_alpha : bool, default=True
        If False, an `alpha` below 1e-10 becomes 1e-10.
    fit_prior : bool, default=True
        If False, the prior is uniform.
    class_prior : array-like of shape (n_classes,), optional
        A prior to use as it is.
    norm : bool, default=False
        Whether each class's weights are scaled to sum to 1.
    n_jobs : int, optional
        Threads. None is 1, and -1 is all the CPUs that the process may use.

    Attributes
    ----------
    class_log_prior_ : ndarray of shape (n_classes,)
        log P(class).
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weighted sum of each column in each class.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The weight of each column for each class.
    feature_all_ : ndarray of shape (n_features,)
        The weighted sum of each column over all classes.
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
    >>> from nbfast import ComplementNB
    >>> ComplementNB().fit([[2, 1, 0], [0, 1, 3]], ["a", "b"]).predict([[3, 0, 1]]).tolist()
    ['a']
    """

    _backend = MatrixBackend(ComplementSettings, Complement)
    _input_tags: ClassVar[Mapping[str, bool]] = {"sparse": True, "positive_only": True}

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.norm = norm
        self.n_jobs = n_jobs

    @fitted
    def feature_all_(self, state: State) -> Floats:
        """Each column's weighted sum over all classes."""
        return state.terms[MATRIX].counts.array.sum(axis=1)
