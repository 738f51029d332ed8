# Adds one value to the moments of a Gaussian column. See core/_kernels/count/layout.pxd.

def add_to_moments(array, double value, Py_ssize_t class_id, Journal journal not None):
    """Stage adding a value to one column's moments. Return False if they would grow too large."""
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
