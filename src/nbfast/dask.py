"""Fit and predict on Dask collections. Dask is imported when one of these is called."""

import copy as _copy
import typing as _typing
from typing import Any as _Any

from ._model import checks as _check
from ._model.model import Model as _Model
from ._model.model import check_model as _check_model

__all__ = ["fit", "predict"]

_M = _typing.TypeVar("_M", bound=_Model)
_Method: _typing.TypeAlias = _typing.Literal[
    "predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"
]


def _partitions(model: _Model) -> _Any:
    """Import and return the module that builds the task graphs, and check the model's type."""
    try:
        import dask.array  # noqa: F401
    except ImportError as error:
        raise ImportError(
            "nbfast.dask needs Dask; run: pip install 'dask[array,dataframe]'"
        ) from error
    from ._large import partitions

    _check_model(model)
    return partitions


def fit(model: _M, X: _Any, y: _Any, sample_weight: _Any = None) -> _M:
    """Return a fitted copy of a model, counting each partition once and merging the counts.

    Parameters
    ----------
    model : any nbfast model
        It is not changed. If it came from ``empty()``, its columns, intervals and feature
        weights are kept; otherwise only its arguments are.
    X : Dask array, data frame, or series of messages
    y, sample_weight : Dask array or series, or the name of a column of X
        With the same rows in each partition as X. A column that is named here is no feature.
        `sample_weight` is optional.

    Returns
    -------
    model

    Raises
    ------
    ImportError
        If Dask is not installed.
    ValueError
        If X and y are not partitioned alike, or for what the model's own ``fit`` refuses.

    Examples
    --------
    >>> import dask.array as da, numpy as np, nbfast
    >>> X = da.from_array(np.arange(8.0).reshape(8, 1), chunks=2)
    >>> nbfast.dask.fit(nbfast.GaussianNB(), X, X[:, 0] > 3).theta_.tolist()
    [[1.5], [5.5]]
    """
    partitions = _partitions(model)
    trainer = model._new_trainer()
    rows = partitions.Partitions(trainer, X, y, sample_weight, model._empty_state(trainer))
    return model._with_state(rows.fit())


def predict(
    model: _Model, X: _Any, method: _Method = "predict", *, keep_index: bool | None = None
) -> _Any:
    """Return a model's answers as a lazy Dask collection, partitioned like X.

    Parameters
    ----------
    model : any fitted nbfast model
        Later training does not change the result.
    X : Dask array, data frame, or series of messages
    method : str, default="predict"
        Or "predict_proba", "predict_log_proba" or "predict_joint_log_proba".
    keep_index : bool, optional
        Return a series of labels, or a frame with a column for each class, that has X's index, so
        that ``frame.assign(p=answers)`` puts them beside their rows. That is the default if X is a
        frame or a series. With False, the result is an array.

    Returns
    -------
    answers : Dask series, frame or array

    Raises
    ------
    ImportError
        If Dask is not installed.
    ValueError
        If the model is not fitted, or `method` is none of the four.

    Examples
    --------
    >>> import dask.array as da, nbfast
    >>> model = nbfast.GaussianNB().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    >>> nbfast.dask.predict(model, da.from_array([[2], [7]], chunks=1)).compute().tolist()
    ['low', 'high']
    """
    _check.choice("method", method, _typing.get_args(_Method))
    partitions = _partitions(model)
    frozen = _copy.copy(model)
    frozen._compiled()  # An unfitted model is refused before X is looked at.
    if keep_index is None:
        keep_index = hasattr(X, "divisions")
    answer = partitions.predict_with_index if keep_index else partitions.predict
    return answer(frozen, X, method)
