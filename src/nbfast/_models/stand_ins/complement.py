"""ComplementNB."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ..._settings.stand_ins import ComplementSettings
from ..._support.typing import Floats
from ..._terms.base import ALL_COLUMNS
from ..._terms.linear import Complement
from ..._training.state import State
from ..base import Model
from ..fitted import fitted
from . import attributes


class ComplementNB(Model):
    """Complement naive Bayes, for counts with uneven classes, in place of scikit-learn's class.

    Parameters
    ----------
    alpha, force_alpha, n_jobs
        As in `MultinomialNB`.
    fit_prior, class_prior
        As in `MultinomialNB`, but the prior only enters the score if there is one class.
    norm : bool, default=False
        Whether each class's weights are scaled to sum to 1.

    Examples
    --------
    >>> from nbfast import ComplementNB
    >>> ComplementNB().fit([[2, 1, 0], [0, 1, 3]], ["a", "b"]).predict([[3, 0, 1]]).tolist()
    ['a']
    """

    _check_arguments = ComplementSettings.checked
    _row_term = Complement
    _input_tags: ClassVar[Mapping[str, bool]] = {"sparse": True, "positive_only": True}
    _poor_score = True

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

    class_log_prior_ = attributes.class_log_prior_
    feature_count_ = attributes.feature_count_
    feature_log_prob_ = attributes.feature_log_prob_

    @fitted
    def feature_all_(self, state: State) -> Floats:
        """Each column's weighted sum over all classes."""
        return state.terms[ALL_COLUMNS].counts.array.sum(axis=1)
