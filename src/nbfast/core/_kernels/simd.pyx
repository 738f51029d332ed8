# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Chooses the vector loops for this CPU, and shares them with the other extensions."""

from cpython.pycapsule cimport PyCapsule_New

import os


cdef extern from "simd/dispatch.h":
    ctypedef struct nbf_loops:
        pass
    ctypedef struct nbf_dispatch:
        const nbf_loops* wide
        const nbf_loops* narrow
    const char* NBF_BASELINE
    const nbf_loops nbf_baseline
    const nbf_loops* nbf_avx2_loops()


cdef nbf_dispatch dispatch
dispatch.narrow = &nbf_baseline
capsule = PyCapsule_New(&dispatch, "nbfast.dispatch", NULL)
BASELINE = NBF_BASELINE.decode()


def available():
    """Return the names of the instruction sets that this CPU can run, fastest last."""
    return ("baseline", "avx2") if nbf_avx2_loops() != NULL else ("baseline",)


def current():
    """Return the name of the instruction set in use."""
    return "baseline" if dispatch.wide == &nbf_baseline else "avx2"


def select(path):
    """Make every extension use the loops of the named instruction set."""
    if path not in available():
        raise ValueError(f"NBFAST_SIMD is {path!r}; on this CPU choose from {available()}")
    dispatch.wide = &nbf_baseline if path == "baseline" else nbf_avx2_loops()


select(os.environ.get("NBFAST_SIMD") or max(available(), key=available().index))
