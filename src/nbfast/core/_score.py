"""The third step: models that add up log-probabilities, and choose the likeliest class."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from ._batch_scoring import BatchScorer, Gaussians, Lookups, Tables
from ._dense import Dense
from ._kernels.common import WANT_CLASS, WANT_JOINT, WANT_PROBA
from ._kernels.score.batch import new_table, width_for
from ._levels import check_slots, code_encoder
from ._threads import for_slices, read_n_jobs
from ._types import Array, Floats

_ROUNDING = 1e-6  # The log of a probability may be above 0 by this much.


def _read_prior(log_prior: ArrayLike) -> Floats:
    logs = _checks.read_floats("log_prior", log_prior, (1,), -np.inf, _ROUNDING)
    _checks.check(np.isfinite(logs).any(), "log_prior makes every class impossible")
    return logs


def _read_table(
    name: str, value: ArrayLike, n_classes: int, least: float = -np.inf, most: float = _ROUNDING
) -> Floats:
    table = _checks.read_floats(name, value, (2,), least, most)
    has_every_class = table.shape[1] == n_classes
    _checks.check(has_every_class, f"{name} has shape {table.shape}, for {n_classes} classes")
    return table


class _Model:
    """A compiled model. Its first argument, `log_prior`, has log P(class) for each class."""

    _scorer: BatchScorer
    _n_levels: Array | None = None

    def predict(self, X: ArrayLike, *, n_jobs: int | None = None) -> Array:
        """Return each row's maximum-a-posteriori class. A tie goes to the lower class.

        If the tables rule out every class for a row, the prior decides.
        """
        return self._score(X, WANT_CLASS, n_jobs)

    def predict_proba(self, X: ArrayLike, *, n_jobs: int | None = None) -> Floats:
        """Return P(class | row), by row and class."""
        return self._score(X, WANT_PROBA, n_jobs)

    def predict_joint_log_proba(self, X: ArrayLike, *, n_jobs: int | None = None) -> Floats:
        """Return log P(class) + log P(row | class), by row and class."""
        return self._score(X, WANT_JOINT, n_jobs)

    def _score(self, X: ArrayLike, want: int, n_jobs: int | None) -> Array:
        scorer = self._scorer
        threads = read_n_jobs(n_jobs)
        data = _checks.read_matrix(X, may_be_sparse=scorer.tables.linear is not None)
        n = scorer.n_columns
        _checks.check(data.n_columns == n, f"X has {data.n_columns} features, and the model {n}")
        if self._n_levels is not None and isinstance(data, Dense):
            _checks.check_levels(data, self._n_levels, threads)
        out = scorer.new_output(data.n_rows, want)
        if isinstance(data, Dense):
            score_slice, step = scorer.plan_dense(data, want)
        else:
            score_slice, step = scorer.plan_sparse(data, want)
        flags = for_slices(lambda rows: score_slice(rows, out[rows]), data.n_rows, step, threads)
        _checks.check_cells(data, flags, scorer.refused)
        return out


class CategoricalModel(_Model):
    """A model of levels, from a list with each feature's table of log P(level | class).

    >>> CategoricalModel([-0.7, -0.7], [log_laplace([[9, 1], [1, 9]])]).predict([[1], [0]]).tolist()
    [1, 0]
    """

    def __init__(self, log_prior: ArrayLike, log_likelihoods: Sequence[ArrayLike]) -> None:
        prior = _read_prior(log_prior)
        n_classes = len(prior)
        given = [_read_table("an item of log_likelihoods", x, n_classes) for x in log_likelihoods]
        _checks.check(given, "log_likelihoods is empty; give a table for each feature")
        self._n_levels = np.array([len(table) for table in given])
        check_slots(self._n_levels, n_classes)
        encoder = code_encoder(self._n_levels, width_for(n_classes))
        joined = new_table(encoder.slots, n_classes)
        joined[encoder.level_slots(), :n_classes] = np.concatenate(given)
        tables = Tables(prior, bool(np.isfinite(joined).all()), Lookups(encoder, joined))
        self._scorer = BatchScorer(tables, len(given), _checks.NOT_NUMBERS)


class MultinomialModel(_Model):
    """A model of counts, from one table of log P(feature | class). X may be sparse, and has no NaN.

    >>> MultinomialModel([-0.7, -0.7], log_laplace([[9, 1], [1, 9]])).predict([[2, 5]]).tolist()
    [1]
    """

    def __init__(self, log_prior: ArrayLike, log_likelihoods: ArrayLike) -> None:
        prior = _read_prior(log_prior)
        given = _read_table("log_likelihoods", log_likelihoods, len(prior))
        padded = new_table(*given.shape)
        padded[:, : len(prior)] = given
        tables = Tables(prior, bool(np.isfinite(given).all()), linear=padded)
        self._scorer = BatchScorer(tables, len(given), _checks.NOT_COUNTS)


class GaussianModel(_Model):
    """A model of real numbers, from their means and positive variances by feature and class.

    >>> GaussianModel([-0.7, -0.7], [[0, 10]], [[1, 4]]).predict([[2], [6]]).tolist()
    [0, 1]
    """

    def __init__(self, log_prior: ArrayLike, means: ArrayLike, variances: ArrayLike) -> None:
        prior = _read_prior(log_prior)
        means = _read_table("means", means, len(prior), -_checks.LARGEST, _checks.LARGEST)
        variances = _read_table("variances", variances, len(prior), 1e-300, 1e300)
        _checks.check(means.shape == variances.shape, "means and variances differ in shape")
        tables = Tables(prior, True, gaussians=Gaussians.of_moments(means, variances, prior))
        self._scorer = BatchScorer(tables, len(means), _checks.NOT_NUMBERS)
