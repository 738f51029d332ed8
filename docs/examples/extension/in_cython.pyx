"""joint(capsule, row) gives a row's joint log-probabilities, without the GIL."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from nbfast cimport NBFAST_CAPSULE_NAME, NBFAST_OK, nbfast_scorer

import numpy as np


def joint(capsule, const double[::1] row):
    cdef const nbfast_scorer* scorer = <nbfast_scorer*>PyCapsule_GetPointer(
        capsule, NBFAST_CAPSULE_NAME
    )
    cdef double[::1] out = np.empty(scorer.n_classes)
    cdef int status
    if row.shape[0] != scorer.n_columns:
        raise ValueError(f"expected {scorer.n_columns} values")
    with nogil:
        status = scorer.joint_log_proba(scorer.model, &row[0], &out[0])
    if status != NBFAST_OK:
        raise ValueError(f"nbfast error {status}")
    return out.base
