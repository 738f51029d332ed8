# cython: language_level=3
# Finds the core's extensions at run time, under whatever name this copy of nbfast has.


cdef inline str in_core(str package):
    """Return the name of the core's package for the same stage as this package of kernels."""
    root, kernels, stage = package.rsplit(".", 2)
    return f"{root}.core.{kernels}.{stage}"
