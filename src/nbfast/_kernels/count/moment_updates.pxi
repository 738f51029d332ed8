# Adds and subtracts the means and sums of squares of Gaussian columns. See layout.pxd.

cdef inline Moment centred(Moment moment) noexcept:
    """With the mean as the origin, and what rounding took from it as the offset (TwoSum)."""
    cdef double mean = moment.origin + moment.offset
    cdef double moved = mean - moment.origin
    cdef double rest = (moment.origin - (mean - moved)) + (moment.offset - moved)
    return Moment(moment.weight, mean, rest, moment.squares)


def centre_moments(double[:, :, ::1] moments):
    cdef Py_ssize_t j, k
    cdef Moment moment
    require(moments.shape[0] == PLANES)
    for j in range(moments.shape[1]):
        for k in range(moments.shape[2]):
            moment = centred(moment_at(moments, j, k))
            moments[ORIGIN, j, k], moments[OFFSET, j, k] = moment.origin, moment.offset


cdef inline Moment combined(Moment own, Moment other, int sign, double weight) noexcept:
    """Chan, Golub and LeVeque's pairwise update, or its inverse. `weight` is the result's."""
    cdef double origin = own.origin if own.weight > 0 else other.origin
    cdef double distance = other.origin - origin + other.offset - own.offset
    cdef double move = sign * distance * (other.weight / weight if weight > 0 else 0)
    cdef double squares = own.squares + sign * other.squares + move * distance * own.weight
    return centred(Moment(weight, origin, own.offset + move, squares))


def combine_moments(double[:, :, ::1] own, const double[:, :, ::1] other, int sign, weights):
    """own += sign * other, but for the peaks. `weights` are the result's."""
    cdef const double[:, :] weight = weights
    cdef Py_ssize_t j, k
    cdef Moment result
    require(own.shape[0] == PLANES and other.shape[0] == PLANES)
    require(own.shape[1] == other.shape[1] == weight.shape[0])
    require(own.shape[2] == other.shape[2] == weight.shape[1])
    for j in range(own.shape[1]):
        for k in range(own.shape[2]):
            result = combined(moment_at(own, j, k), moment_at(other, j, k), sign, weight[j, k])
            own[WEIGHT, j, k], own[ORIGIN, j, k] = result.weight, result.origin
            own[OFFSET, j, k], own[SQUARES, j, k] = result.offset, result.squares


def add_to_moments(array, double value, Py_ssize_t class_id, Journal journal not None):
    """Stage one value of one column. False if the sums grow too large."""
    cdef double[:, :, ::1] moments = array
    require(
        moments.shape[0] == PLANES and moments.shape[1] == 1 and 0 <= class_id < moments.shape[2]
    )
    cdef Moment own = moment_at(moments, 0, class_id)
    cdef Moment result = combined(own, Moment(1, value, 0, 0), 1, own.weight + 1)
    if not (result.squares < 1e300 and fabs(result.origin) + fabs(result.offset) < 1e150):
        return False
    journal.owners.append(array)
    journal.make_room(4)
    journal.stage(&moments[WEIGHT, 0, class_id], result.weight)
    journal.stage(&moments[ORIGIN, 0, class_id], result.origin)
    journal.stage(&moments[OFFSET, 0, class_id], result.offset)
    journal.stage(&moments[SQUARES, 0, class_id], result.squares)
    return True
