# The row models of scikit-learn's five classes, whose one term covers all the columns.


cdef class MatrixRowModel(RowModel):
    """The base of the row models whose cells are numbers.

    `refused` has the flags of the values that X may not hold, and values above `threshold` are 1.
    """

    cdef Rules rules

    def __cinit__(self, term, settings, *more):
        threshold = settings.threshold
        self.rules = Rules(settings.refused, NAN if threshold is None else threshold)

    cdef bint read_numbers(self, Cells cells, Py_ssize_t n_rows) except -1:
        """Give each cell its checked `number`. Only a row of counts may lack a column."""
        cdef Py_ssize_t i
        cdef double* number
        cdef int flags = 0
        is_complete = self.reader.takes_counts or cells.count == n_rows * self.reader.n_columns
        if not (is_complete and self.reader.read_numbers(cells)):
            return False
        for i in range(cells.count):
            number = &cells.items[i].number
            flags |= check_values(number, 1, &self.rules, number, 0)
        return not flags & self.rules.refused


@cython.final
cdef class GaussianRowModel(MatrixRowModel):
    """The row model of GaussianNB."""

    cdef RowMoments moments
    cdef double var_smoothing

    def __cinit__(self, term, settings):
        self.moments = RowMoments(term.counts)
        self.var_smoothing = settings.var_smoothing

    cdef bint stage_terms(self, Cells cells, RowUpdate update) except -1:
        cdef Py_ssize_t j, n = update.n_rows
        if not self.read_numbers(cells, n):
            return False
        require(self.moments.planes.shape[1] == self.reader.n_columns)
        for j in range(self.reader.n_columns):
            if not self.moments.stage(j, cells.items + j * n, n, update):
                return False
        return True

    cdef bint add_terms(self, Cells cells, Context* context, double* scores) except -1:
        cdef Py_ssize_t j, k, n = context.classes.count
        cdef double largest_variance = 0
        if not self.read_numbers(cells, 1):
            return False
        require(self.moments.planes.shape[1] == cells.count)
        self.moments.make_room(n)
        for j in range(cells.count):
            largest_variance = max(largest_variance, self.moments.describe(j, context, False))
        cdef double epsilon = min(self.var_smoothing * largest_variance, 1e307)
        for j in range(cells.count):
            for k in range(n):
                self.moments.densities[j, SCALE, k] += epsilon
            self.moments.find_density(j, context, 1)
            self.moments.add_constant(j, n, scores)
        for j in range(cells.count):
            self.moments.add_square(j, cells.items[j].number, n, scores)
        return True


@cython.final
cdef class CodesRowModel(MatrixRowModel):
    """The row model of CategoricalNB. `starts` has the table row of each column's code 0."""

    cdef CountsCore counts
    cdef const Py_ssize_t[::1] starts, sizes
    cdef double alpha

    def __cinit__(self, term, settings, starts):
        self.counts = term.counts
        self.starts = starts
        self.sizes = term.sizes
        self.alpha = settings.used_alpha
        require(len(starts) == len(term.sizes) and (starts + term.sizes <= self.counts.size).all())

    cdef bint read_codes(self, Cells cells, Py_ssize_t n_rows) except -1:
        """Give each cell its table row as its `level`, or UNSEEN if its column has no such code."""
        cdef Cell* cell
        cdef Py_ssize_t i
        require(self.sizes.shape[0] == self.reader.n_columns)
        if not self.read_numbers(cells, n_rows):
            return False
        for i in range(cells.count):
            cell = &cells.items[i]
            if not is_whole(cell.number):
                return False
            cell.level = UNSEEN
            if cell.number < self.sizes[cell.position]:
                cell.level = self.starts[cell.position] + <Py_ssize_t>cell.number
        return True

    cdef bint stage_terms(self, Cells cells, RowUpdate update) except -1:
        cdef Py_ssize_t i
        if not self.read_codes(cells, update.n_rows):
            return False
        for i in range(cells.count):
            if cells.items[i].level == UNSEEN:
                return False
            update.note(cells.items[i].level, cells.items[i].class_id, 1)
        return update.stage_changes(self.counts)

    cdef bint add_terms(self, Cells cells, Context* context, double* scores) except -1:
        cdef Py_ssize_t j, k, level
        cdef double total
        if not self.read_codes(cells, 1):
            return False
        for j in range(cells.count):
            level = cells.items[j].level
            if level == UNSEEN:
                continue
            for k in range(context.classes.count):
                total = self.counts.sum_of(self.starts[j], self.starts[j] + self.sizes[j], k)
                count = self.counts.count_at(level, k)
                scores[k] += log_laplace(count, total, self.sizes[j], self.alpha)
        return True


cdef class SumsRowModel(MatrixRowModel):
    """The row model of MultinomialNB, and the base of the other two that sum each column."""

    cdef Summed counts
    cdef double alpha

    def __cinit__(self, term, settings):
        self.counts = term.counts
        self.alpha = settings.used_alpha if settings.can_score_by_rows else NAN

    cdef bint stage_terms(self, Cells cells, RowUpdate update) except -1:
        cdef Py_ssize_t i
        if not self.read_numbers(cells, update.n_rows):
            return False
        for i in range(cells.count):
            if cells.items[i].number != 0:
                update.note(cells.items[i].position, cells.items[i].class_id, cells.items[i].number)
        return update.stage_changes(self.counts)

    cdef double log_of(self, Py_ssize_t j, Py_ssize_t k, Context* context) noexcept:
        """Return what a count of 1 in column j adds to class k, from dense counts."""
        cdef double count = (<CountsCore>self.counts).count_at(j, k)
        return log_laplace(count, self.counts.total_of(k), self.counts.n_table_rows, self.alpha)

    cdef void start_scores(self, Context* context, double* scores) noexcept:
        """Turn the prior into the scores of a row of zeros."""

    cdef bint add_terms(self, Cells cells, Context* context, double* scores) except -1:
        cdef Py_ssize_t i, k
        cdef double total = 0
        cdef Cell* cell
        cdef bint is_sparse = isinstance(self.counts, SparseCore)
        require(self.counts.n_table_rows == self.reader.n_columns)
        if not self.read_numbers(cells, 1):
            return False
        self.start_scores(context, scores)
        if is_sparse:
            write_alphas(context.totals, self.alpha, False, context)
        for i in range(cells.count):
            cell = &cells.items[i]
            total += cell.number
            if is_sparse:
                add_gains(<SparseCore>self.counts, cell.position, 1, cell.number, context, scores)
            elif cell.number != 0:
                for k in range(context.classes.count):
                    scores[k] += cell.number * self.log_of(cell.position, k, context)
        if is_sparse:
            add_bases(self.counts, self.counts.n_table_rows, 1, total, context, scores)
        return True


@cython.final
cdef class ComplementRowModel(SumsRowModel):
    """The row model of ComplementNB, which scores only without `norm`."""

    cdef double total, column_total  # over all the classes

    cdef void start_scores(self, Context* context, double* scores) noexcept:
        cdef Py_ssize_t k
        self.total = 0
        for k in range(context.classes.count):
            self.total += self.counts.total_of(k)
            if context.classes.count > 1:  # as in scikit-learn, only a lone class has a prior
                scores[k] = 0

    cdef double log_of(self, Py_ssize_t j, Py_ssize_t k, Context* context) noexcept:
        cdef CountsCore counts = <CountsCore>self.counts
        cdef Py_ssize_t other
        if k == 0:  # The classes come in order, so the column is summed for the first.
            self.column_total = 0
            for other in range(context.classes.count):
                self.column_total += counts.count_at(j, other)
        return -log_laplace(
            self.column_total - counts.count_at(j, k), self.total - counts.total_of(k),
            counts.n_table_rows, self.alpha,
        )


@cython.final
cdef class BernoulliRowModel(SumsRowModel):
    """The row model of BernoulliNB. Every column that a row lacks counts too."""

    cdef inline double log_absent(self, Py_ssize_t j, Py_ssize_t k, Context* context) noexcept:
        cdef double absent = context.totals[k] - (<CountsCore>self.counts).count_at(j, k)
        return log_laplace(max(absent, 0.0), context.totals[k], 2, self.alpha)

    cdef void start_scores(self, Context* context, double* scores) noexcept:
        cdef Py_ssize_t j, k
        cdef double all_absent
        for k in range(context.classes.count):
            all_absent = 0
            for j in range(<Py_ssize_t>self.counts.n_table_rows):
                all_absent += self.log_absent(j, k, context)
            scores[k] += all_absent

    cdef double log_of(self, Py_ssize_t j, Py_ssize_t k, Context* context) noexcept:
        cdef double count = (<CountsCore>self.counts).count_at(j, k)
        return log_laplace(count, context.totals[k], 2, self.alpha) - self.log_absent(j, k, context)

    cdef bint stage_terms(self, Cells cells, RowUpdate update) except -1:
        # Forgetting must check every column, which the batch code does as quickly.
        return update.sign > 0 and SumsRowModel.stage_terms(self, cells, update)
