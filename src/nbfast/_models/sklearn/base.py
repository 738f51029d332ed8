"""What those five classes share, beyond `Model`."""

import copy
from typing import Any, ClassVar

import numpy as np

from ..._backends.matrix import MatrixBackend
from ..._input.sparse import dense_rows, summed
from ..._support.loaded import loaded
from ...core._sparse import Sparse
from ..fitted import fitted
from ..model import Model

_OURS_ALONE = ("metadata_", "terms_")


class SklearnModel(Model):
    """A model that stands for scikit-learn's class of the same name."""

    _backend: ClassVar[MatrixBackend]

    def to_sklearn(self) -> Any:
        from sklearn import naive_bayes

        with self._lock():
            arguments = self._fitted().settings.arguments()
            given = {
                key: np.array(x) if isinstance(x, tuple) else x for key, x in arguments.items()
            }
            theirs = getattr(naive_bayes, self._builtin.__name__)(**given)
            for name in dir(self._builtin):
                if isinstance(getattr(self._builtin, name), fitted) and name not in _OURS_ALONE:
                    value = getattr(self, name, None)
                    if value is not None:
                        setattr(theirs, name, copy.deepcopy(value))  # which can be written to
        return theirs

    to_sklearn.__doc__ = Model.to_sklearn.__doc__

    def _as_validated(self, X: Any) -> Any:
        """As scikit-learn hands it on: an array or CSR, with the columns in order."""
        compiled = self._compiled()
        with compiled.format.locating(X):
            data = compiled.encode(X).values
        if not isinstance(data, Sparse):
            values = data.rows(slice(0, data.n_rows))
            return values if compiled.threshold is None else (values > [compiled.threshold]) * 1.0
        data.check_indices()
        rows, csr_matrix = summed(data).by_rows(), loaded("scipy.sparse", "csr_matrix")
        if compiled.threshold is not None:
            rows = rows._replace(values=(rows.values > [compiled.threshold]) * 1.0)
        if csr_matrix is None:  # X was dicts
            return dense_rows(rows, slice(0, rows.n_rows))
        return csr_matrix((rows.values, rows.indices, rows.starts), (rows.n_rows, rows.n_columns))
