# The row model of NaiveBayes, which has a term for each column and perhaps joint ones.

cdef enum:
    # Forgetting must check every term. The batch code keeps an index for more than so many.
    MOST_CHECKED = 1024
    MOST_PATTERNS = 1024  # of digits, that are remembered to change no notation


@cython.final
cdef class RowColumns:
    """A state's columns as the row model sees them, which outlast the updates of other columns.

    Each is made when it is first needed, so a row's cost does not grow with the model.
    """

    cdef list by_position  # with None for a column that is not made, or only as far as they go
    cdef set unchecked  # the columns whose missing values may count or not; None stands for all
    cdef dict counting_missing  # the others whose missing values do count, in order

    def __cinit__(self):
        self.by_position = []
        self.counting_missing = {}

    cpdef drop(self, key):
        """Forget a column whose term is replaced, or has gained or lost a second value."""
        if type(key) is int:
            if key < len(self.by_position):
                self.by_position[key] = None
            if self.unchecked is not None:
                self.unchecked.add(key)


@cython.final
cdef class TableRowModel(RowModel):
    """The row model of NaiveBayes. `source` is the module _table/row_model.py, which it calls."""

    cdef object source
    cdef RowColumns columns
    cdef dict tallies, notations, joint_columns
    cdef list joint_terms, tallied, with_few_values
    cdef set usual_patterns

    def __cinit__(self, source, state, list joint_terms not None, joint_bins, bint has_ferns):
        self.source = source
        self.columns = <RowColumns?>state.cache.row_columns
        self.tallies = state.tallies
        self.notations = {state.schema.position(name): name for name in state.schema.notations}
        self.joint_terms = [<RowJoint?>term for term in joint_terms]
        self.joint_columns = {j: JointColumn(bins, has_ferns) for j, bins in joint_bins.items()}
        self.usual_patterns = set()

    cdef inline RowColumn column_at(self, Py_ssize_t j):
        """Return a column, or None if it has had no value yet."""
        cdef list made = self.columns.by_position
        if j < len(made) and made[j] is not None:
            return <RowColumn>made[j]
        cdef RowColumn column = self.source.row_column(self.state(), j)
        if column is not None:
            column.joint = self.joint_columns.get(j)
            made.extend([None] * (j + 1 - len(made)))
            made[j] = column
        return column

    cdef inline bint read_number(self, Cell* cell) except -1:
        """Set a cell's `number`, or its value to None if missing. Return False to decline it."""
        value = <object>cell.value
        if self.reader.must_parse(cell.position, value):
            value = self.reader.parse(cell.position, value)
            set_value(cell, value)
        # The largest doubles are the codes of forms.
        return value is None or (to_double(value, &cell.number) and fabs(cell.number) < 1e300)

    # Updates.

    cdef bint keeps_notation(self, j, value) except -1:
        """Return whether a value teaches nothing about how its column writes numbers."""
        if type(value) is not str and (not self.notations or j not in self.notations):
            return True
        pattern = j, digit_patterns((value,))[0] if type(value) is str else None
        if pattern not in self.usual_patterns:
            if not self.source.keeps_notation(self.state(), j, value):
                return False
            if len(self.usual_patterns) < MOST_PATTERNS:
                self.usual_patterns.add(pattern)
        return True

    cdef bint note_tally(self, j, Cell* cells, Py_ssize_t n, RowUpdate update) except -1:
        """Note cells for their column's tally. Return False if it is due to be judged again."""
        cdef TallyCore tally = self.tallies[j]
        cdef Py_ssize_t i
        cdef int before, after
        cdef double number
        cdef set new_values = None
        for i in range(n):
            value = <object>cells[i].value
            if type(value) is not str and not to_double(value, &number):
                return False
            if value not in tally.counts:
                new_values = new_values or set()
                new_values.add(value)
            self.tallied.append((j, value, self.labels_by_id[cells[i].class_id]))
        # A column is never due unless it is young, or has new values, or its rows double.
        frexp(tally.n_seen, &before)
        frexp(tally.n_seen + n, &after)
        if update.sign < 0 or (new_values is None and before == after and tally.n_seen >= 32):
            return True
        return not self.source.is_due(tally, n, len(new_values or ()), self.state().terms.get(j))

    cdef Py_ssize_t keep_values(self, Cell* cells, Py_ssize_t n) noexcept:
        """Move the cells whose value is not None to the front, and return how many they are."""
        cdef Py_ssize_t i, kept = 0
        for i in range(n):
            if <object>cells[i].value is not None:
                cells[kept], cells[i] = cells[i], cells[kept]
                kept += 1
        return kept

    cdef Py_ssize_t stage_column(self, Cell* cells, Py_ssize_t n, RowUpdate update) except -2:
        """Stage one column's cells. Return how many it counts, which now come first, or else -1."""
        cdef Py_ssize_t i
        cdef Py_ssize_t j = cells.position
        cdef RowColumn column = self.column_at(j)
        for i in range(n):
            set_value(&cells[i], self.reader.value_of(<object>cells[i].value))
        n = self.keep_values(cells, n)
        if not n:
            return 0
        has_tally = len(self.tallies) > 0 and j in self.tallies
        if column is None or (has_tally and not self.note_tally(j, cells, n, update)):
            return -1
        if column.holds_numbers:
            for i in range(n):
                value = <object>cells[i].value
                if not (self.keeps_notation(j, value) and self.read_number(&cells[i])):
                    return -1
            n = self.keep_values(cells, n)
        # Whether a column has one value can change only while it has, or may be left with, so few.
        if column.levels is not None and column.levels.n_live <= 1 + n * (update.sign < 0):
            self.with_few_values.append((j, column, column.levels.n_live))
        if n and not column.stage(cells, n, update):
            return -1
        return self.keep_values(cells, n)

    cdef bint stage_terms(self, Cells cells, RowUpdate update) except -1:
        cdef Py_ssize_t i, row, n_counted, begin = 0, end = 0, n_columns = self.reader.n_columns
        cdef Py_ssize_t n_bins = update.n_rows * n_columns if self.joint_terms else 0
        cdef bytes memory = scratch(n_bins)
        cdef uint8_t* bins = <uint8_t*>memset(start_of(memory), 0, n_bins)
        cdef dict taken = {}  # when forgetting: the class ids of each term's rows
        cdef JointColumn joint_column
        cdef RowJoint term
        cdef Cell* run
        self.tallied = []
        self.with_few_values = []
        while end < cells.count:
            begin = end
            run = cells.items + begin
            while end < cells.count and cells.items[end].position == run.position:
                end += 1
            n_counted = self.stage_column(run, end - begin, update)
            if n_counted < 0:
                return False
            joint_column = self.joint_columns.get(run.position) if n_bins else None
            if joint_column is not None:
                for i in range(n_counted):
                    bins[run[i].row * n_columns + run.position] = joint_column.bin_of(&run[i])
            if update.sign < 0:
                taken[run.position] = [run[i].class_id for i in range(n_counted)]
        for term in self.joint_terms:
            for row in range(update.n_rows):
                term.note(bins + row * n_columns, update.class_ids[row], update)
            if not update.stage_changes(term.counts):
                return False
        if update.sign < 0 and not self.may_forget(taken, bins, update):
            return False
        if update.replaced:
            self.state().stage_replacements(update.replaced, update)
        return True

    cdef bint leaves_enough(self, double present, Py_ssize_t class_id, RowUpdate update) noexcept:
        """Return whether a class will have as many rows as one term keeps of it."""
        cdef Py_ssize_t row
        cdef double rows = self.class_counts.total_of(class_id)
        rows += rounding * max(rows, self.class_counts.peak)
        for row in range(update.n_rows):
            rows -= update.class_ids[row] == class_id
        return present <= rows

    cdef bint may_forget(self, dict taken, const uint8_t* bins, RowUpdate update) except -1:
        """Return whether no term would keep more rows of a class than the model does."""
        cdef Py_ssize_t row, class_id, n_columns = self.reader.n_columns
        cdef RowColumn column
        cdef RowJoint term
        cdef double present
        terms = self.state().terms
        if len(terms) > MOST_CHECKED:
            return False
        for class_id in {update.class_ids[row] for row in range(update.n_rows)}:
            for j in terms:
                if type(j) is not int or len(taken.get(j, ())) == update.n_rows:
                    continue
                column = self.column_at(j)
                present = column.rows_present(class_id) - taken.get(j, ()).count(class_id)
                if type(column) is RowColumn or not self.leaves_enough(present, class_id, update):
                    return False
            for term in self.joint_terms:
                present = term.counts.total_of(class_id) if type(term) is RowPair else 0
                for row in range(update.n_rows):
                    if update.class_ids[row] == class_id:
                        present -= term.counts_row(bins + row * n_columns)
                if not self.leaves_enough(present, class_id, update):
                    return False
        return True

    cdef int after_update(self, Cells cells, RowUpdate update) except -1:
        cdef RowColumn column
        cdef TallyCore tally
        for j, value, label in self.tallied:
            tally = self.tallies.get(j)
            if tally is not None and not tally.count(value, label, update.sign, update.sign):
                del self.tallies[j]
        for j, column, n_live in self.with_few_values:
            if column.levels.n_live != n_live:
                self.columns.drop(j)
        self.tallied = self.with_few_values = None
        return 0

    # Scoring.

    cdef dict counting_missing(self):
        """Return the columns in which any missing values count, by position and in order."""
        cdef RowColumns columns = self.columns
        if columns.unchecked is None or columns.unchecked:
            found = self.source.counting_missing(self.state(), columns.unchecked)
            for j in columns.unchecked or ():
                columns.counting_missing.pop(j, None)
            if found:
                columns.counting_missing.update({j: self.column_at(j) for j in found})
                columns.counting_missing = dict(sorted(columns.counting_missing.items()))
            columns.unchecked = set()
        return columns.counting_missing

    cdef bint add_missing_cells(self, Cells cells, Context* context, double* scores) except -1:
        """Start the scores as if every tick box were missing.

        The row also gets a cell of None for each other column whose missing values count.
        """
        cdef Py_ssize_t position, i = 0, n_given = cells.count
        cdef RowColumn column
        for position, column in self.counting_missing().items():
            if type(column) is RowColumn or not column.find_bins(context):
                return False
            if column.has_one_value:
                column.add_level(MISSING, context, scores)
                continue
            while i < n_given and cells.items[i].position < position:
                i += 1
            if i == n_given or cells.items[i].position != position:
                cells.append(position, None)
        return cells.sort()

    cdef bint add_terms(self, Cells cells, Context* context, double* scores) except -1:
        cdef Py_ssize_t i, n = context.classes.count
        cdef RowColumn column
        cdef Cell* cell
        if not self.add_missing_cells(cells, context, scores):
            return False
        cdef list columns = [self.column_at(cells.items[i].position) for i in range(cells.count)]
        for i in range(cells.count):
            cell = &cells.items[i]
            column = <RowColumn>columns[i]
            if column is None or type(column) is IgnoredColumn:
                continue
            set_value(cell, self.reader.value_of(<object>cell.value))
            if column.holds_numbers and <object>cell.value is not None:
                if not self.read_number(cell):
                    return False
            if <object>cell.value is not None and not column.find_level(cell, context):
                return False

        # The terms are added in the order of core/_kernels/score/terms.pxi.
        for i in range(cells.count):
            if type(columns[i]) is GaussianColumn and cells.items[i].level != MISSING:
                (<GaussianColumn>columns[i]).moments.add_constant(0, n, scores)
        for i in range(cells.count):
            if type(columns[i]) is GaussianColumn and cells.items[i].level != MISSING:
                (<GaussianColumn>columns[i]).moments.add_square(0, cells.items[i].number, n, scores)
        for i in range(cells.count):
            column = <RowColumn>columns[i]
            level = cells.items[i].level
            if column is not None and not (column.has_one_value and level == MISSING):
                column.add_level(level, context, scores)
        if self.joint_terms:
            self.add_joint_terms(cells, columns, context, scores)
        for i in range(cells.count):
            if type(columns[i]) is TextColumn and cells.items[i].level != MISSING:
                (<TextColumn>columns[i]).add_message(<object>cells.items[i].value, context, scores)
        return True

    cdef int add_joint_terms(
        self, Cells cells, list columns, Context* context, double* scores
    ) except -1:
        cdef bytes memory = scratch(self.reader.n_columns)
        cdef uint8_t* bins = <uint8_t*>memset(start_of(memory), 0, self.reader.n_columns)
        cdef RowColumn column
        cdef RowJoint term
        cdef Py_ssize_t i
        for i, column in enumerate(columns):
            if column is not None and column.joint is not None and cells.items[i].level != MISSING:
                bins[cells.items[i].position] = column.joint.bin_of(&cells.items[i])
        for term in self.joint_terms:
            term.add(bins, context, scores)
        return 0
