# Adds and subtracts the means and sums of squares of Gaussian columns. See layout.pxd.

def centre_moments(double[:, :, ::1] moments):
    """Move each origin to its mean, in place."""
    cdef Py_ssize_t j, k
    cdef Moment moment
    require(moments.shape[0] == PLANES)
    for j in range(moments.shape[1]):
        for k in range(moments.shape[2]):
            moment = centred(moment_at(moments, j, k))
            moments[ORIGIN, j, k] = moment.origin
            moments[OFFSET, j, k] = moment.offset


def combine_moments(double[:, :, ::1] own, const double[:, :, ::1] other, int sign, weights):
    """Add `other` to `own` in place, or subtract it if `sign` is -1.

    The PEAK plane is left alone. `weights` are those of the result.
    """
    cdef const double[:, :] weight = weights
    cdef Py_ssize_t j, k
    cdef Moment result
    require(own.shape[0] == PLANES and other.shape[0] == PLANES)
    require(own.shape[1] == other.shape[1] == weight.shape[0])
    require(own.shape[2] == other.shape[2] == weight.shape[1])
    for j in range(own.shape[1]):
        for k in range(own.shape[2]):
            result = combined(moment_at(own, j, k), moment_at(other, j, k), sign, weight[j, k])
            own[WEIGHT, j, k] = result.weight
            own[ORIGIN, j, k] = result.origin
            own[OFFSET, j, k] = result.offset
            own[SQUARES, j, k] = result.squares
