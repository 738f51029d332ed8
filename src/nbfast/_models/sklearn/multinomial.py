"""MultinomialNB: its arguments, and what a fitted one shows."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ..._backends.matrix import MatrixBackend
from ..._settings.sklearn import CountSettings
from ..._terms.linear import Multinomial
from .base import CountModel


class MultinomialNB(CountModel):
    """Naive Bayes for counts, such as a bag of words, in place of scikit-learn's class.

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
