# Reads the cells of one raw row: for the scorer, for scoring after an update, and for learn_one.

cdef inline bint is_builtin(cell) noexcept:
    return type(cell) is float or type(cell) is str or type(cell) is int or type(cell) is bool


cdef inline bint to_double(number, double* out) except -1:
    """False if the number is infinite, or too large."""
    cdef int overflow = 0
    if type(number) is float:
        out[0] = number
    else:
        out[0] = PyLong_AsLongLongAndOverflow(number, &overflow)
    if overflow:
        try:
            out[0] = number
        except OverflowError:
            return False
    return fabs(out[0]) <= DBL_MAX


@cython.final
cdef class RowReader:
    """Matches a row's cells to a model's columns, and leaves out those that are missing.

    If `messages`, a row that is not a dict is one message. `plain` makes a cell a built-in value.
    `watch` is a KeyWatch.
    """

    cdef object schema, plain, watch
    cdef set settled
    cdef dict positions
    cdef frozenset markers
    cdef Py_ssize_t n_columns
    cdef bint messages, has_markers, takes_strangers, strict

    def __cinit__(self, schema, frozenset markers not None, plain, bint messages, watch):
        self.schema, self.markers, self.plain, self.messages = schema, markers, plain, messages
        self.n_columns, self.positions = schema.size, schema.positions
        self.takes_strangers = schema.ragged and not messages  # a row with no known key
        self.watch, self.settled = watch, watch.settled
        self.has_markers = len(markers) > 0

    cdef inline object shaped(self, row):
        """A dict, or a tuple with a cell for each column; None for any other row."""
        if self.messages and isinstance(row, dict) and self.is_bag(row):
            return (row,)
        if type(row) is dict:
            return row
        if isinstance(row, dict):  # a subclass may keep its values in another form
            return {key: row.get(key) for key in row}
        if type(row) is ndarray:
            if self.messages or row.ndim != 1 or row.dtype.kind not in "biufOU":
                return None
            row = row.tolist()
        if self.messages:  # a list of one string may be a token, or a row
            return None if isinstance(row, (list, tuple)) and len(row) == 1 else (row,)
        if type(row) is list:
            row = tuple(<list>row)
        return row if type(row) is tuple and len(<tuple>row) == self.n_columns else None

    cdef bint is_bag(self, row) except -1:
        """The plain case of `_are_bags` in _input/table.py."""
        for key, count in row.items():
            if not (type(key) is str and type(count) in (int, bool)) or self.position_of(key) >= 0:
                return False
        return len(row) > 0

    cdef inline Py_ssize_t position_of(self, key) except -2:
        if self.positions is not None:
            found = self.positions.get(key)
        elif type(key) is int:
            found = key if 0 <= key < self.n_columns else None
        else:
            found = self.schema.position(key)
        cdef Py_ssize_t position = -1 if found is None else found
        return position if position < self.n_columns else -1

    cdef inline bint has_stray_keys(self, Py_ssize_t known, Py_ssize_t n_keys) noexcept:
        """Whether a dict with this many known keys deserves `check_keys`."""
        return known < n_keys and (self.strict or known < self.n_columns)

    cdef int check_keys(self, row) except -1:
        """Where a row is one message, a key with a number is a bag's token."""
        if not isinstance(row, Mapping):
            return 0
        for key in list(row):
            if (self.strict or key not in self.settled) and self.position_of(key) < 0:
                if not (self.messages and isinstance(row[key], (Real, np.bool_))):
                    self.watch.see(key, row, self.strict)
        return 0

    cdef inline object value_of(self, cell):
        """`Gaps.clear_cell`: None if it is missing. What is no scalar stays as it is."""
        if not is_builtin(cell):
            if cell is None or type(cell) is list or isinstance(cell, dict):
                return cell
            try:
                cell = self.plain(cell)
            except (TypeError, ValueError):
                return cell
        if type(cell) is float and <double>cell != <double>cell:
            return None
        return None if self.has_markers and cell in self.markers else cell

    def cells(self, row, bint skip_unknown):
        """A list of ((position,), value), or None if the row needs the checks of a batch.

        A key that is not one of the model's columns makes it None too, unless `skip_unknown`.
        """
        cdef Py_ssize_t position, known = 0
        cdef list cells = []
        row = self.shaped(row)
        if row is None:
            return None
        if type(row) is tuple:
            for position in range(self.n_columns):
                self.note(position, (<tuple>row)[position], cells)
            return cells
        for key, cell in (<dict>row).items():
            position = self.position_of(key)
            if position >= 0:
                known += 1
                self.note(position, cell, cells)
        if skip_unknown and (known or self.takes_strangers):
            if self.has_stray_keys(known, len(<dict>row)):
                self.check_keys(row)
            return cells
        return cells if known == len(<dict>row) else None

    cdef inline int note(self, Py_ssize_t position, cell, list cells) except -1:
        value = self.value_of(cell)
        if value is not None:
            cells.append(((position,), value))
        return 0
