# cython: language_level=3
# Finds the core's extensions at run time, under whatever name this copy of nbfast has.


cdef inline str in_core(str package, str stage):
    """Return the name of the core's kernels for a stage, given any package outside the core."""
    return f"{package.rpartition('._kernels')[0]}.core._kernels.{stage}"
