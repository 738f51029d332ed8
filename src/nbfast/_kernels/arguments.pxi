# Tells whether a model's arguments have changed, which every update of a stream must ask.

cdef tuple IMMUTABLE = (str, int, float, bool, tuple, type(None))

cdef enum:
    # A longer dict, list or array is only seen to change with its length, or by `set_params`.
    MOST_COMPARED = 256


@cython.final
cdef class Arguments:
    """A record of a model's arguments at one time, which tells whether they have changed since.

    Users may assign other arguments, or edit a dict or list in place. To tell whether they have
    costs far less than to check the arguments again.
    """

    cdef tuple values
    cdef list long_ones  # the long mutable values, each with its length
    cdef list short_ones, copies  # the others; and their copies, unless `==` cannot compare those

    def __cinit__(self, tuple values not None):
        self.values = values
        mutable = [value for value in values if type(value) not in IMMUTABLE]
        self.long_ones = [(x, len(x)) for x in mutable if operator.length_hint(x) > MOST_COMPARED]
        self.short_ones = [x for x in mutable if operator.length_hint(x) <= MOST_COMPARED]
        if all([isinstance(value, (dict, list)) for value in self.short_ones]):
            self.copies = copy.deepcopy(self.short_ones)

    def are(self, tuple values not None):
        """Return whether `values` are the recorded objects, and have not been edited."""
        cdef Py_ssize_t i
        if len(values) != len(self.values):
            return False
        for i in range(len(values)):
            if values[i] is not self.values[i]:
                return False
        for value, length in self.long_ones:
            if len(value) != length:
                return False
        try:
            return self.short_ones == self.copies
        except ValueError:  # they hold an array
            return False
