# Reads the cells of one raw row: for the scorer, for scoring after an update, and for learn_one.

cdef inline bint is_builtin(cell) noexcept:
    return type(cell) is float or type(cell) is str or type(cell) is int or type(cell) is bool


cdef inline bint to_double(number, double* out) except -1:
    """Write a float, int or bool to `out`, and return whether it is a finite double."""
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

    `row_format` is a RowFormat. `plain` makes a cell a built-in value.
    """

    cdef object schema, missing_rule, plain, keys, as_number
    cdef dict positions
    cdef frozenset markers, parsed_columns
    cdef Py_ssize_t n_columns
    cdef double unseen_form
    cdef bint messages, has_markers, rounds_markers, strict

    def __cinit__(self, row_format, plain):
        schema, missing_rule = self.schema, self.missing_rule = row_format[:2]
        self.plain = plain
        self.keys = row_format.keys
        self.as_number = row_format.as_number
        self.n_columns = schema.size
        self.positions = schema.positions
        self.messages = row_format.messages
        self.unseen_form = row_format.unseen_form
        self.markers, self.has_markers = missing_rule.markers, len(missing_rule.markers) > 0
        self.rounds_markers = len(missing_rule.only_in_float32) > 0
        self.parsed_columns = frozenset(map(schema.position, schema.parsed_columns())) or None

    cdef inline object shaped(self, row):
        """Return the row as a dict or as a tuple of all its cells, or None if it is neither."""
        if self.messages and isinstance(row, dict) and self.is_bag(row):
            return (row,)
        if type(row) is dict:
            return row
        if isinstance(row, dict):  # a subclass may keep its values in another form
            return {key: row.get(key) for key in row}
        if type(row) is ndarray:
            if self.messages or row.ndim != 1 or row.dtype.kind not in "biufOU":
                return None
            # Keep narrow floats as NumPy scalars, since `tolist` would lose their type.
            is_narrow = self.rounds_markers and row.dtype.char == "f"
            row = list(row) if is_narrow or row.dtype.char == "e" else row.tolist()
        elif isinstance(row, tuple) and type(row) is not tuple:  # it may have names
            return None
        if self.messages:  # a list of one string may be a token, or a row
            return None if isinstance(row, (list, tuple)) and len(row) == 1 else (row,)
        if type(row) is list:
            row = tuple(<list>row)
        return row if type(row) is tuple and len(<tuple>row) == self.n_columns else None

    cdef bint is_bag(self, row) except -1:
        """Return whether a dict is plainly a bag: int counts under strings that name no column.

        This is the simple case of `_are_bags` in _input/table.py.
        """
        for key, count in row.items():
            if not (type(key) is str and type(count) in (int, bool)) or self.position_of(key) >= 0:
                return False
        return len(row) > 0

    cdef inline Py_ssize_t position_of(self, key) except -2:
        """Return the position of the column that a key names, or -1 if there is none."""
        if self.positions is not None:
            found = self.positions.get(key)
            if found is None and not is_builtin(key):
                found = self.schema.position(key)
        elif type(key) is int:
            found = key if 0 <= key < self.n_columns else None
        else:
            found = self.schema.position(key)
        cdef Py_ssize_t position = -1 if found is None else found
        return position if position < self.n_columns else -1

    cdef inline dict check_keys(self, row, Py_ssize_t known):
        """Apply `KeyRule.check` to a dict in which `known` keys are the model's columns.

        Returns a dict with mended keys to score instead, or None.
        """
        if known < len(<dict>row) and (self.strict or known < self.n_columns):
            return self.keys.check(row, self.strict)
        return None

    cdef inline bint must_parse(self, Py_ssize_t position, value) except -1:
        """Return whether a value of a column of numbers or dates must first be parsed."""
        if type(value) is str:
            return True
        return self.parsed_columns is not None and position in self.parsed_columns

    cdef inline object value_of(self, cell):
        """Return a cell as a built-in value, or None if `MissingRule.clear_cell` finds it missing.

        A cell that is not a scalar is returned as it is.
        """
        if not is_builtin(cell):
            if cell is None or type(cell) is list or isinstance(cell, dict):
                return cell
            if self.has_markers and self.missing_rule.clear_cell(cell) is None:
                return None
            try:
                cell = self.plain(cell)
            except (TypeError, ValueError):
                return cell
        if type(cell) is float and <double>cell != <double>cell:
            return None
        return None if self.has_markers and cell in self.markers else cell

    def cells(self, row, check_keys):
        """Return a list of (position, value), or None if the row needs the checks of a batch.

        A key that is not one of the model's columns makes it None too, unless there is a
        function to `check_keys` with.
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
        if known < len(<dict>row):
            if check_keys is None or (self.messages and not known):  # which may be a bag
                return None
            respelt = check_keys(row) if known < self.n_columns else None
            if respelt is not None:
                return self.cells(respelt, check_keys)
        return cells

    cdef inline int note(self, Py_ssize_t position, cell, list cells) except -1:
        """Append a cell's position and value to `cells`, unless it is missing."""
        value = self.value_of(cell)
        if value is not None:
            cells.append((position, value))
        return 0
