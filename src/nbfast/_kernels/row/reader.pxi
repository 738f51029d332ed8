# Reads one raw row of any shape, for scoring, explaining and learning it.
#
# The reader takes only rows that are plainly good. It declines any other, which then goes through
# the batch code as a batch of one, so the two cannot differ in a check or an error.

cdef object NumpyInteger = np.integer, NumpyDuration = np.timedelta64

cdef enum:
    FEW_CELLS = 24  # so many need no memory of their own


cdef inline bint is_builtin(cell) noexcept:
    return type(cell) is float or type(cell) is str or type(cell) is int or type(cell) is bool


cdef inline bint is_csr(row) except -1:
    """Return whether a row is one of SciPy's CSR matrices, without importing SciPy."""
    return getattr(type(row), "_format", None) == "csr"


cdef inline bint to_double(number, double* out) except -1:
    """Write a float, int or bool to `out`. Return False unless it is one of those, and finite."""
    cdef int overflow = 0
    if type(number) is float:
        out[0] = number
    elif type(number) is int or type(number) is bool:
        out[0] = PyLong_AsLongLongAndOverflow(number, &overflow)
    else:
        return False
    if overflow:
        try:
            out[0] = number
        except OverflowError:
            return False
    return fabs(out[0]) <= DBL_MAX


# One cell of a row. The reader sets the first two fields, and its callers may use the others.
cdef struct Cell:
    Py_ssize_t position
    PyObject* value
    Py_ssize_t class_id, row  # in an update
    Py_ssize_t level
    double number


cdef int compare_cells(const void* a, const void* b) noexcept nogil:
    """Order two cells for `qsort`: by column, then by class, and then by row."""
    cdef const Cell* first = <const Cell*>a
    cdef const Cell* second = <const Cell*>b
    return (
        compare(first.position, second.position) or compare(first.class_id, second.class_id)
        or compare(first.row, second.row)
    )


cdef inline void set_value(Cell* cell, value) noexcept:
    cdef PyObject* old = cell.value
    Py_INCREF(value)
    cell.value = <PyObject*>value
    Py_DECREF(<object>old)


@cython.final
@cython.internal
@cython.no_gc
@cython.freelist(4)
cdef class Cells:
    """The cells of one or more rows that belong to a model's columns. It owns their values."""

    cdef Cell* items
    cdef Py_ssize_t count, room
    cdef Py_ssize_t n_unknown  # the keys or names that are no column
    cdef bint is_in_order
    cdef Cell few[FEW_CELLS]

    def __cinit__(self):
        self.items = self.few
        self.room = FEW_CELLS
        self.is_in_order = True

    def __dealloc__(self):
        self.truncate(0)
        if self.items != self.few:
            free(self.items)

    cdef inline void truncate(self, Py_ssize_t count) noexcept:
        while self.count > count:
            self.count -= 1
            Py_DECREF(<object>self.items[self.count].value)

    cdef int grow(self) except -1:
        cdef Cell* items = <Cell*>malloc(4 * self.room * sizeof(Cell))
        if items == NULL:
            raise MemoryError
        memcpy(items, self.items, self.count * sizeof(Cell))
        if self.items != self.few:
            free(self.items)
        self.items = items
        self.room *= 4
        return 0

    cdef inline int append(self, Py_ssize_t position, value) except -1:
        """Add a cell. A negative position stands for a key that is no column."""
        if position < 0:
            self.n_unknown += 1
            return 0
        if self.count == self.room:
            self.grow()
        if self.count and position <= self.items[self.count - 1].position:
            self.is_in_order = False
        Py_INCREF(value)
        self.items[self.count] = Cell(position, <PyObject*>value, 0, 0, MISSING, NAN)
        self.count += 1
        return 0

    cdef inline bint sort(self) noexcept:
        """Sort the cells by column, and return False if one row has a column twice."""
        cdef Py_ssize_t i
        if not self.is_in_order:
            qsort(self.items, self.count, sizeof(Cell), compare_cells)
            for i in range(1, self.count):
                if compare_cells(&self.items[i - 1], &self.items[i]) == 0:
                    return False
            self.is_in_order = True
        return True


@cython.final
cdef class PlacedRow:
    """A row's values, each with the position of its column, or -1 if it has none."""

    cdef tuple positions, values

    def __cinit__(self, tuple positions not None, values):
        self.positions = positions
        self.values = tuple(values)
        require(len(self.positions) == len(self.values))


@cython.final
cdef class RowReader:
    """The reader of single rows in a `RowFormat`.

    The `RowPlacer` finds the columns of the rows that are not plain dicts, lists or arrays.
    `plain` makes a cell a built-in value, and `check_keys` is `KeyRule.check`.
    """

    cdef object schema, missing_rule, plain, check_keys, as_number, placer
    cdef dict positions, usual_strings
    cdef frozenset markers, parsed_columns
    cdef Py_ssize_t n_columns
    cdef bint messages, takes_counts, has_markers, rounds_markers, strict

    def __cinit__(self, row_format, placer, plain, check_keys):
        schema = self.schema = row_format.schema
        self.missing_rule = row_format.missing_rule
        self.placer = placer
        self.plain = plain
        self.check_keys = check_keys
        self.as_number = row_format.as_number
        self.n_columns = schema.size
        self.positions = schema.positions
        self.messages = row_format.messages
        self.takes_counts = row_format.takes_counts
        self.markers = self.missing_rule.markers
        self.has_markers = len(self.markers) > 0
        self.rounds_markers = len(self.missing_rule.only_in_float32) > 0
        self.parsed_columns = frozenset(map(schema.position, schema.parsed_columns())) or None
        self.usual_strings = {
            schema.position(name): notation.usual_strings
            for name, notation in schema.notations.items()
        }

    cdef inline bint read(self, row, Cells cells) except -1:
        """Append a row's cells as they were given, or return False to decline the row."""
        cdef Py_ssize_t position
        if isinstance(row, dict) and not (self.messages and self.is_bag(row)):
            if type(row) is not dict:  # a subclass may keep its values in another form
                row = {key: row.get(key) for key in row}
            return self.read_dict(<dict>row, cells)
        if self.messages:
            cells.append(0, row)
            # A list of one string may be a token or a row, and other tuples may have names.
            if type(row) is list or type(row) is tuple:
                return len(row) != 1
            return not isinstance(row, (list, tuple, ndarray))
        if type(row) is ndarray and row.ndim == 1 and row.dtype.kind in "biufOU":
            # Keep narrow floats as NumPy scalars, since `tolist` would lose their type.
            is_narrow = self.rounds_markers and row.dtype.char == "f"
            row = list(row) if is_narrow or row.dtype.char == "e" else row.tolist()
        elif not (type(row) is list or type(row) is tuple or type(row) is PlacedRow):
            row = self.placer.placed(row)
        if type(row) is PlacedRow:
            return self.read_placed(<PlacedRow>row, cells)
        if type(row) is list:
            row = tuple(<list>row)  # which no other thread can shorten
        if row is None or len(<tuple?>row) != self.n_columns:
            return False
        for position in range(self.n_columns):
            cells.append(position, (<tuple>row)[position])
        return True

    cdef bint read_placed(self, PlacedRow row, Cells cells) except -1:
        cdef Py_ssize_t i, position
        for i in range(len(row.positions)):
            position = row.positions[i]
            require(position < self.n_columns)
            cells.append(position, row.values[i])
        return True

    cdef inline bint read_dict(self, dict row, Cells cells) except -1:
        cdef Py_ssize_t first = cells.count, n_unknown = cells.n_unknown
        for key, value in row.items():
            cells.append(self.position_of(key), value)
        if cells.n_unknown == n_unknown or cells.count - first == self.n_columns:
            return True
        if self.takes_counts:  # whose keys are matched exactly
            return self.positions is not None
        if self.messages and cells.count == first:  # it may be a bag
            return False
        # The unknown keys may be other spellings of the columns that the row seems to lack.
        positions = self.placer.positions_of_keys(*row)
        cells.truncate(first)
        cells.n_unknown = n_unknown
        return positions is not None and self.read_placed(PlacedRow(positions, row.values()), cells)

    cdef inline Cells read_to_score(self, row):
        """Return the cells of a row in the order of their columns, or None to decline it.

        A dict whose unknown keys break the rule for them raises an error. A sparse row keeps the
        order of its entries, as it does in a batch.
        """
        cdef Cells cells = Cells.__new__(Cells)
        if not self.read(row, cells):
            return None
        cdef bint lacks_columns = cells.count < (1 if self.takes_counts else self.n_columns)
        if cells.n_unknown and (self.strict or lacks_columns):
            self.check_keys(row, self.strict)
        if self.takes_counts and not cells.is_in_order and is_csr(row):
            return cells
        return cells if cells.sort() else None

    cdef bint is_bag(self, row) except -1:
        """Return whether a dict is plainly a bag: int counts under strings that name no column.

        This is the simple case of `_are_bags` in _input/table.py.
        """
        for key, count in row.items():
            if not (type(key) is str and type(count) in (int, bool)) or self.position_of(key) >= 0:
                return False
        return len(row) > 0

    cdef inline Py_ssize_t position_of(self, key) except -2:
        """Return the position of the column that a key names exactly, or -1 if there is none."""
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

    cdef inline object value_of(self, cell):
        """Return a cell as a built-in value, or None if `MissingRule.clear_cell` finds it missing.

        A cell that is not a scalar is returned as it is.
        """
        if not is_builtin(cell):
            cell = self.as_builtin(cell)
            if not is_builtin(cell):
                return cell
        if type(cell) is float and <double>cell != <double>cell:
            return None
        return None if self.has_markers and cell in self.markers else cell

    cdef object as_builtin(self, cell):
        if cell is None or type(cell) is list or isinstance(cell, dict):
            return cell
        if isinstance(cell, float):  # as NumPy's float64 is
            return <double>cell
        if isinstance(cell, str):
            return PyUnicode_FromObject(cell)
        if isinstance(cell, NumpyInteger) and not isinstance(cell, NumpyDuration):
            return PyNumber_Index(cell)
        if self.has_markers and self.missing_rule.clear_cell(cell) is None:
            return None
        try:
            return self.plain(cell)
        except (TypeError, ValueError):
            return cell

    cdef inline bint must_parse(self, Py_ssize_t position, value) except -1:
        """Return whether a value of a column of numbers or dates must first be parsed."""
        if type(value) is str:
            return True
        return self.parsed_columns is not None and position in self.parsed_columns

    cdef inline object parse_usual(self, Py_ssize_t position, value):
        """Return the number of a string that is usual in its column, and None for any other."""
        cdef int usual = self.usual_strings.get(position, <int>DECIMAL_NUMBERS)
        cdef double number = parse_usual(value, usual)
        if number != number or (self.has_markers and number in self.markers):
            return None
        return number

    cdef object parse(self, Py_ssize_t position, value):
        """Return what `RowFormat.as_number` does, without calling it for the usual strings."""
        number = self.parse_usual(position, value)
        return self.as_number(position, value) if number is None else number

    cdef bint read_numbers(self, Cells cells) except -1:
        """Give each cell its `number`, or return False unless all are finite numbers."""
        cdef Py_ssize_t i
        for i in range(cells.count):
            if not to_double(self.value_of(<object>cells.items[i].value), &cells.items[i].number):
                return False
        return True
