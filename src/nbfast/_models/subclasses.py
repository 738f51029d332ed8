"""What a subclass that was written for scikit-learn's classes may expect of these.

There, predict and predict_log_proba are built on `_joint_log_likelihood`, and predict_proba on
predict_log_proba. Here each is one kernel, unless a subclass overrides what it is built on.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.cells import warn
from .._input.sparse import Sparse
from .._kernels.common import WANT_CLASS, WANT_JOINT, WANT_PROBA
from .._scoring import batch
from .._support.loaded import loaded
from .._support.typing import Array

if TYPE_CHECKING:
    from .base import Model

_SCORING = ("_joint_log_likelihood", "predict_log_proba")
_NEVER_CALLED = (
    "_check_X",
    "_check_X_y",
    "_check_alpha",
    "_count",
    "_init_counters",
    "_partial_fit",
    "_update_class_log_prior",
    "_update_feature_log_prob",
    "_update_mean_variance",
)


def overridden(cls: Any) -> frozenset[str]:
    """Which of the methods that others are built on."""
    return frozenset(x for x in _SCORING if getattr(cls, x) is not getattr(cls._builtin, x))


def warn_of_hooks(cls: Any) -> None:
    hooks = [name for name in _NEVER_CALLED if hasattr(cls, name)]
    if hooks:
        warn(
            f"{cls.__name__} overrides {', '.join(hooks)}, which nbfast never calls. "
            "Override fit and partial_fit instead"
        )


def _as_validated(model: "Model", X: Any) -> Any:
    """A stand-in's X as scikit-learn hands it on: an array or CSR, with the columns in order."""
    compiled = model._row_scorer()._compiled
    if model._row_term is None:
        return X
    with compiled.format.locating(X):
        data = batch.encode(compiled, X).values
    if not isinstance(data, Sparse):
        values = data.rows(slice(0, data.n_rows))
        return values if compiled.threshold is None else (values > [compiled.threshold]) * 1.0
    data.check_indices()
    rows, csr_matrix = data.summed().by_rows(), loaded("scipy.sparse", "csr_matrix")
    if compiled.threshold is not None:
        rows = rows._replace(values=(rows.values > [compiled.threshold]) * 1.0)
    if csr_matrix is None:  # X was dicts
        return rows.dense_rows(slice(0, rows.n_rows))
    return csr_matrix((rows.values, rows.indices, rows.starts), (rows.n_rows, rows.n_columns))


def joint_log_likelihood(self: "Model", X: Any) -> Array:
    """For an override to call. As in scikit-learn, BernoulliNB's X is binarised already."""
    scorer = self._row_scorer()
    threshold = scorer._compiled.threshold
    return batch.answer(
        scorer, X * (2 * threshold + 1) if threshold else X, WANT_JOINT, self.n_jobs
    )


def answer(model: "Model", X: Any, want: int) -> Array:
    """`batch.answer`, through a subclass's own methods."""
    if want == WANT_PROBA:
        return np.exp(model.predict_log_proba(X))
    if "_joint_log_likelihood" not in model._overridden:
        return batch.answer(model._row_scorer(), X, want, model.n_jobs)
    joint = np.asarray(model._joint_log_likelihood(_as_validated(model, X)))
    if want == WANT_CLASS:
        return model.classes_[joint.argmax(axis=1)]
    return (
        joint if want == WANT_JOINT else joint - np.logaddexp.reduce(joint, axis=1, keepdims=True)
    )
