# The row model's view of each kind of column of NaiveBayes, but for text.


cdef class RowColumn:
    """A column in the row model. This base class declines every value.

    Every kind has a Laplace estimate by level and class. Those without levels of their own use it
    only to tell a value that is present from one that is missing, if the latter count.
    """

    cdef object term
    cdef double weight, alpha
    cdef bint uses_m_estimate, counts_missing, has_one_value, has_levels, holds_numbers
    cdef JointColumn joint  # or None
    cdef Summed levels  # if there are any

    def prepare(self, settings, double weight, bint counts_missing, bint has_one_value):
        """Finish a column that its term has made, and return it."""
        self.weight = weight
        self.alpha = settings.alpha
        self.uses_m_estimate = settings.smoothing == "m-estimate"
        self.counts_missing = counts_missing
        self.has_one_value = has_one_value
        return self

    cdef bint stage(self, Cell* cells, Py_ssize_t n, RowUpdate update) except -1:
        """Stage an update's cells in this column, or return False to decline them.

        None of their values is None yet, but one that turns out to be missing becomes so.
        """
        return False

    cdef bint find_level(self, Cell* cell, Context* context) except -1:
        """Set the `level` of a cell that is to be scored, or return False to decline it."""
        return False

    cdef bint find_bins(self, Context* context) except -1:
        """Make the levels ready to be estimated, or return False if that cannot be done here."""
        return True

    cdef double rows_present(self, Py_ssize_t class_id) noexcept:
        """Return the weight of a class's rows that had a value."""
        return 0

    cdef double n_levels(self) noexcept:
        return 1

    cdef double count_of(self, Py_ssize_t level, Py_ssize_t class_id) noexcept:
        return self.rows_present(class_id)

    cdef double rows_in_levels(self, Py_ssize_t class_id) noexcept:
        return self.rows_present(class_id)

    cdef bint find_missing(self, Context* context) noexcept:
        """Write the weight of the missing values that count to `context.room`. Return if any do."""
        cdef Py_ssize_t k
        cdef bint has_any = False
        for k in range(context.classes.count):
            context.room[k] = 0
            if self.counts_missing:
                present = self.rows_present(context.classes.of_class[k])
                context.room[k] = shortfall_of(context.totals[k], present, context.peak)
                has_any |= context.room[k] > 0
        return has_any

    cdef int add_level(self, Py_ssize_t level, Context* context, double* scores) except -1:
        """Add the weighted log P(level | class), where the level may be MISSING or UNSEEN.

        A tick box adds the difference from a missing value, which the scores start with.
        """
        cdef bint has_missing = self.find_missing(context)
        cdef bint is_difference = has_missing and self.has_one_value and level != MISSING
        if not (has_missing or (self.has_levels and level >= 0)) or self.weight == 0:
            return 0
        cdef Py_ssize_t k, n = context.classes.count
        cdef const Py_ssize_t* class_ids = context.classes.of_class
        cdef const double* missing = context.room
        cdef double* totals = context.room + n
        cdef double count, added, alpha = self.alpha, total = 0
        cdef double levels = self.n_levels() + has_missing
        for k in range(n):
            totals[k] = self.rows_in_levels(class_ids[k]) + missing[k]
            total += totals[k]
        for k in range(n):
            if self.uses_m_estimate:
                alpha = share_of_m(self.alpha * max(context.n_with_rows, 1), totals[k], total)
            added = 0
            if level != UNSEEN:
                count = missing[k] if level == MISSING else self.count_of(level, class_ids[k])
                added = log_laplace(count, totals[k], levels, alpha) * self.weight
            if is_difference:
                added -= log_laplace(missing[k], totals[k], levels, alpha) * self.weight
            scores[k] += added
        return 0


cdef inline double total_in(Summed counts, Py_ssize_t class_id) noexcept:
    """Return a class's total in counts that may be None."""
    return 0 if counts is None else counts.total_of(class_id)


@cython.final
cdef class IgnoredColumn(RowColumn):
    """A column that takes any value, and adds nothing."""

    cdef bint stage(self, Cell* cells, Py_ssize_t n, RowUpdate update) except -1:
        return True

    cdef bint find_level(self, Cell* cell, Context* context) except -1:
        return True


@cython.final
cdef class CategoricalColumn(RowColumn):
    """A `Categorical` term. `numbers` has the table row of each level, in its own spelling."""

    cdef CountsCore counts, unlisted
    cdef dict numbers

    def __cinit__(self, term, dict numbers not None):
        self.term = term
        self.levels = self.counts = term.counts
        self.unlisted = term.unlisted
        self.numbers = numbers
        self.has_levels = True

    cdef inline Py_ssize_t table_row_of(self, value) except -2:
        """Return the table row of a value that is a level as it stands and has counts, or -1."""
        found = self.numbers.get(value) if is_builtin(value) else None
        return found if found is not None and self.counts.n_filled(found) else -1

    cdef bint stage(self, Cell* cells, Py_ssize_t n, RowUpdate update) except -1:
        cdef Py_ssize_t i, table_row
        for i in range(n):
            value = <object>cells[i].value
            table_row = self.table_row_of(value)
            if table_row < 0:
                found = self.term.learn_level(value, update.sign, update)
                if found is None or self.counts.is_mostly_gone(len(self.numbers), n):
                    return False
                table_row = found
            if table_row == MISSING:
                set_value(&cells[i], None)
            else:
                update.note(table_row, cells[i].class_id, 1)
        return update.stage_changes(self.counts)

    cdef bint find_level(self, Cell* cell, Context* context) except -1:
        cell.level = self.table_row_of(<object>cell.value)
        if cell.level >= 0:
            return True
        tested = self.joint.tested_levels if self.joint is not None else ()
        found = self.term.search_level(<object>cell.value, tested)
        if found is None:
            return False
        cell.level, level = found
        set_value(cell, level)
        return True

    cdef double rows_present(self, Py_ssize_t class_id) noexcept:
        return total_in(self.counts, class_id) + total_in(self.unlisted, class_id)

    cdef double n_levels(self) noexcept:
        return self.counts.n_live

    cdef double count_of(self, Py_ssize_t level, Py_ssize_t class_id) noexcept:
        return self.counts.count_at(level, class_id)

    cdef double rows_in_levels(self, Py_ssize_t class_id) noexcept:
        return self.counts.total_of(class_id)


@cython.final
cdef class BinnedColumn(RowColumn):
    """A `Binned` term. A cell's level is the first interval of its bin.

    Up to `most_unmerged` intervals are each a bin, and MDL merges up to `most_merged`.
    """

    cdef CountsCore counts, forms
    cdef Discretiser discretiser  # or None, once the intervals or their counts have changed
    cdef Float64Buffer keys  # the cuts if the intervals are frozen, and otherwise the values
    cdef Float64Buffer lows, highs  # of frozen intervals, between which there may be gaps
    cdef Py_ssize_t most_values, most_unmerged, most_merged, first_inner, n_inner
    cdef bint is_merged

    def __cinit__(self, term, Py_ssize_t most_unmerged, Py_ssize_t most_merged):
        self.term = term
        self.levels = self.counts = term.counts
        self.forms = term.forms
        self.most_values = term.rule.most_values
        self.most_unmerged = most_unmerged
        self.most_merged = most_merged
        self.has_levels = self.holds_numbers = True
        if intervals := term.intervals:
            self.keys = hold_float64(intervals.cuts, self.counts.size - 1)
            self.lows = hold_float64(intervals.bounds[0], self.counts.size)
            self.highs = hold_float64(intervals.bounds[1], self.counts.size)
            self.first_inner = intervals.n_below
            self.n_inner = len(intervals.inner) + 1

    cdef inline Py_ssize_t search(self, double number) except -1:
        """Return how many of the cuts, or of the values, are below a number."""
        cdef Py_ssize_t size = <Py_ssize_t>self.counts.n_table_rows
        if self.lows is not None:
            return keys_below(self.keys.data, size - 1, number)
        if self.keys is None or self.keys.view.len != size * <Py_ssize_t>sizeof(double):
            self.keys = hold_float64(self.term.values, size)
            self.discretiser = None
        return keys_below(self.keys.data, size, number)

    cdef inline bint keeps_its_place(self, Cell* cell, Py_ssize_t n, int sign) except -1:
        """Return whether a cell's table row exists, and will still exist after the update."""
        cdef Py_ssize_t k, level = cell.level
        cdef double count = 0
        if self.lows is not None:
            if not self.lows.data[level] < cell.number <= self.highs.data[level]:
                return False
        elif level == self.counts.n_table_rows or self.keys.data[level] != cell.number:
            return False
        if sign > 0 or self.first_inner <= level < self.first_inner + self.n_inner:
            return True
        for k in range(<Py_ssize_t>self.counts.n_columns):
            count += self.counts.buffer[level, k]
        return count > n + 0.5

    cdef bint insert_value(self, Cell* cell, RowUpdate update) except -1:
        """Stage one row whose value is new to a column that counts each value."""
        cdef Py_ssize_t size = <Py_ssize_t>self.counts.n_table_rows
        cdef Float64Buffer values = new_float64(size + 1)
        memcpy(values.data, self.keys.data, cell.level * sizeof(double))
        values.data[cell.level] = cell.number
        memcpy(
            values.data + cell.level + 1, self.keys.data + cell.level,
            (size - cell.level) * sizeof(double),
        )
        update.defer(setattr, self.term, "values", values.array())
        self.counts.insert_one(cell.level, cell.class_id, update)
        return True

    cdef bint stage(self, Cell* cells, Py_ssize_t n, RowUpdate update) except -1:
        cdef Py_ssize_t i
        cdef bint keeps_table_rows = True
        for i in range(n):
            cells[i].level = self.search(cells[i].number)
            keeps_table_rows &= self.keeps_its_place(&cells[i], n, update.sign)
        if update.sign < 0:
            self.discretiser = None
        if keeps_table_rows:
            for i in range(n):
                update.note(cells[i].level, cells[i].class_id, 1)
                if self.discretiser is not None:
                    self.discretiser.note_row(cells[i].level)
            return update.stage_changes(self.counts)
        has_room = self.lows is None and self.counts.n_table_rows < self.most_values
        if has_room and n == 1 and update.sign > 0:
            return self.insert_value(cells, update)
        # The table rows change, which the term works out as it does for a batch.
        rows = [(cells[i].number, cells[i].class_id) for i in range(n)]
        total = self.term.plus_rows(rows, update.n_classes, update.sign, update)
        update.replaced[cells.position] = total
        return total is not None

    cdef bint find_level(self, Cell* cell, Context* context) except -1:
        cdef Py_ssize_t size = <Py_ssize_t>self.counts.n_table_rows
        cdef Py_ssize_t level = self.search(cell.number)
        cdef const double* keys = self.keys.data
        if self.lows is None and level > 0:  # the cuts lie midway between the values
            if level == size or cell.number <= midpoint(keys[level - 1], keys[level]):
                level -= 1
        cell.level = level
        if not self.find_bins(context):
            return False
        while self.is_merged and cell.level and not self.discretiser.is_cut[cell.level - 1]:
            cell.level -= 1
        return True

    cdef bint find_bins(self, Context* context) except -1:
        cdef Py_ssize_t size = <Py_ssize_t>self.counts.n_table_rows
        self.is_merged = size > self.most_unmerged
        if not self.counts.n_live or (self.is_merged and size > self.most_merged):
            return False
        if self.is_merged:
            if self.discretiser is None or self.discretiser.size != size:
                self.discretiser = Discretiser(size)
            self.discretiser.merge(self.counts, context.classes)
        return True

    cdef double rows_present(self, Py_ssize_t class_id) noexcept:
        return total_in(self.counts, class_id) + total_in(self.forms, class_id)

    cdef double n_levels(self) noexcept:
        cdef double n_forms = 0 if self.forms is None else self.forms.n_live
        return n_forms + (self.discretiser.n_bins if self.is_merged else self.counts.n_table_rows)

    cdef double count_of(self, Py_ssize_t level, Py_ssize_t class_id) noexcept:
        cdef Py_ssize_t end = self.discretiser.end_of_bin(level) if self.is_merged else level + 1
        return self.counts.sum_of(level, end, class_id)


@cython.final
cdef class GaussianColumn(RowColumn):
    """A `Gaussian` term without forms."""

    cdef RowMoments moments

    def __cinit__(self, term):
        self.moments = RowMoments(term.counts)
        self.holds_numbers = True

    cdef bint stage(self, Cell* cells, Py_ssize_t n, RowUpdate update) except -1:
        return self.moments.stage(0, cells, n, update)

    cdef bint find_level(self, Cell* cell, Context* context) except -1:
        cell.level = 0
        self.moments.make_room(context.classes.count)
        self.moments.describe(0, context, smoothed=True)
        self.moments.find_density(0, context, self.weight)
        return True

    cdef double rows_present(self, Py_ssize_t class_id) noexcept:
        return self.moments.weight_of(class_id)
