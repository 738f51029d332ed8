"""BernoulliNB."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ..._settings.stand_ins import BernoulliSettings
from ..._terms.linear import Bernoulli
from ..base import Model
from . import attributes


class BernoulliNB(Model):
    """Naive Bayes for columns that are present or absent, in place of scikit-learn's class.

    Parameters
    ----------
    alpha, force_alpha, fit_prior, class_prior, n_jobs
        As in `MultinomialNB`.
    binarize : float or None, default=0.0
        A value above this is present. With None, X must hold only 0 and 1.

    Examples
    --------
    >>> from nbfast import BernoulliNB
    >>> BernoulliNB().fit([[1, 0], [1, 1], [0, 1]], ["a", "a", "b"]).predict([[7, 0]]).tolist()
    ['a']
    """

    _check_arguments = BernoulliSettings.checked
    _row_term = Bernoulli
    _input_tags: ClassVar[Mapping[str, bool]] = {"sparse": True}
    _poor_score = True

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

    class_log_prior_ = attributes.class_log_prior_
    feature_count_ = attributes.feature_count_
    feature_log_prob_ = attributes.feature_log_prob_
