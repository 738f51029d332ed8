# The row model, which learns and forgets a few rows, and scores one straight from the counts.
#
# To compile a model takes time in proportion to its size, and in a stream the next update would
# waste that. So this estimates only what one row looks up, by the formulas of the compiled tables
# and in their order of summation. Whatever it declines goes through the batch code.

cdef enum:
    ROWS_BEFORE_COMPILING = 200  # after so many rows without an update, a stream has paused


# What every term's estimate may depend on. Each array goes by class, in sorted order.
cdef struct Context:
    Order classes
    const int32_t* index_of  # by class id instead: the class's place in that order
    const double* totals
    const char* is_possible
    double peak
    Py_ssize_t n_with_rows
    double* room  # four doubles for each class, which any term may overwrite


# An amount that an update adds to one count. `order` keeps the amounts of one count in sequence.
cdef struct Change:
    Py_ssize_t table_row, class_id, order
    double amount


cdef int compare_changes(const void* a, const void* b) noexcept nogil:
    cdef const Change* first = <const Change*>a
    cdef const Change* second = <const Change*>b
    return (
        compare(first.table_row, second.table_row) or compare(first.class_id, second.class_id)
        or compare(first.order, second.order)
    )


@cython.final
@cython.internal
cdef class RowUpdate(Journal):
    """The journal of a few rows that are learnt, or are forgotten if `sign` is -1.

    A term notes the changes to one statistic, and then stages them together.
    """

    cdef int sign
    cdef Py_ssize_t n_classes, n_changes, room_for_changes
    cdef Change* changes
    cdef Py_ssize_t* class_ids  # of the rows
    cdef Py_ssize_t n_rows
    cdef dict replaced  # the terms that take the place of others, by position

    def __dealloc__(self):
        free(self.changes)

    cdef inline int note(self, Py_ssize_t table_row, Py_ssize_t class_id, double amount) except -1:
        cdef Py_ssize_t room = 4 * self.room_for_changes + 16
        cdef void* changes
        if self.n_changes == self.room_for_changes:
            changes = realloc(self.changes, room * sizeof(Change))
            if changes == NULL:
                raise MemoryError
            self.changes = <Change*>changes
            self.room_for_changes = room
        self.changes[self.n_changes] = Change(table_row, class_id, self.n_changes, amount)
        self.n_changes += 1
        return 0

    cdef Py_ssize_t take_changes(self) noexcept:
        """Sort the noted changes, sum those of each count, and return how many counts there are."""
        cdef Change* changes = self.changes
        cdef Py_ssize_t i, n = min(self.n_changes, 1)
        if self.n_changes > 1:
            qsort(changes, self.n_changes, sizeof(Change), compare_changes)
        for i in range(1, self.n_changes):
            is_same_row = changes[i].table_row == changes[n - 1].table_row
            if is_same_row and changes[i].class_id == changes[n - 1].class_id:
                changes[n - 1].amount += changes[i].amount
            else:
                changes[n] = changes[i]
                n += 1
        self.n_changes = 0
        return n

    cdef bint stage_changes(self, Summed counts) except -1:
        """Stage the noted changes to some counts. Return False if they cannot take them."""
        cdef Py_ssize_t i = 0, table_row, filled, n = self.take_changes()
        cdef double new, live = counts.n_live, peak = counts.peak
        cdef double* place
        if not n:
            return True
        require(self.changes[0].table_row >= 0)
        if isinstance(counts, SparseCore) and self.sign > 0 and not counts.has_room(n):
            return False
        counts.open(self.changes[n - 1].table_row + 1, self.n_classes, n, self)
        cdef Py_ssize_t totals = counts.stage_totals(self.n_classes, self)
        self.make_room(n)
        while i < n:
            table_row = self.changes[i].table_row
            filled = counts.n_filled(table_row)
            live -= filled > 0
            while i < n and self.changes[i].table_row == table_row:
                place = counts.place_of(table_row, self.changes[i].class_id)
                new = changed(place[0], self.sign * self.changes[i].amount, &peak)
                if new < 0:
                    return False
                self.stage(place, new)
                self.writes[totals + self.changes[i].class_id].value += new - place[0]
                filled += (new != 0) - (place[0] != 0)
                i += 1
            live += filled > 0
        counts.stage_summary(self, totals, self.n_classes, live, peak)
        return True


cdef class RowModel(RowAnswerer):
    """The base of the row models. One is valid until its state has an update by the batch code.

    The caller holds the model's lock. `compile_state(state)` gives the scorer of the rows that are
    declined, and with `scores` false that is all rows. The state is held weakly, as it holds this.
    """

    cdef object state, compile_state, class_id_of
    cdef list labels_by_id
    cdef CountsCore class_counts
    cdef Prior prior
    cdef bytes class_order, index_of
    cdef Py_ssize_t rows_scored
    cdef bint scores, needs_every_key

    def prepare(self, state, RowReader reader not None, compile_state, bint scores):
        """Finish a row model that its backend has made, and return it."""
        classes = state.classes
        schema = state.schema
        self.state = weakref.ref(state)
        self.reader = reader
        self.compile_state = compile_state
        self.scores = scores
        self.labels = classes.labels
        self.labels_by_id = classes.by_id
        self.class_id_of = classes.id_of
        self.class_order = order_of(classes.class_order, len(classes))
        self.index_of = np.argsort(classes.class_order).astype(np.int32).tobytes()
        self.class_counts = state.class_counts
        self.prior = state.settings.prior(classes)
        # The first dict that lacks a key makes the schema `ragged`, which takes the batch code.
        has_names = schema.named or not reader.takes_counts
        self.needs_every_key = schema.grows and has_names and not schema.ragged
        return self

    cdef bint stage_terms(self, Cells cells, RowUpdate update) except -1:
        """Stage the cells of all the rows, which are sorted, or return False to decline them."""
        return False

    cdef bint add_terms(self, Cells cells, Context* context, double* scores) except -1:
        """Add one row's terms to `scores`, which hold the prior, or return False to decline it."""
        return False

    cdef int after_update(self, Cells cells, RowUpdate update) except -1:
        """Note an update that has been committed. No bytecode may run here."""
        return 0

    def update(self, rows, labels, int sign):
        """Learn some rows, or forget them if `sign` is -1.

        If any row is declined, return False and change nothing.
        """
        cdef RowUpdate update = RowUpdate.__new__(RowUpdate)
        cdef Cells cells = Cells.__new__(Cells)
        cdef Py_ssize_t i, first, row, class_id
        update.sign = sign
        update.n_classes = len(self.labels)
        update.replaced = {}
        update.n_rows = len(rows)
        require(len(labels) == update.n_rows)
        cdef bytes memory = scratch(update.n_rows * sizeof(Py_ssize_t))
        update.class_ids = <Py_ssize_t*>start_of(memory)
        for row in range(update.n_rows):
            label = labels[row] if is_builtin(labels[row]) else self.reader.as_builtin(labels[row])
            found = self.class_id_of(label) if is_builtin(label) else None
            first = cells.count
            if found is None or not self.reader.read(rows[row], cells) or cells.n_unknown:
                return False
            if self.needs_every_key and cells.count - first < self.reader.n_columns:
                return False
            class_id = update.class_ids[row] = found
            require(0 <= class_id < update.n_classes)
            for i in range(first, cells.count):
                cells.items[i].class_id = class_id
                cells.items[i].row = row
            update.note(0, class_id, 1)
        if not (update.stage_changes(self.class_counts) and cells.sort()):
            return False
        if not self.stage_terms(cells, update):
            return False
        state = self.state()
        state.prepare_commit(update, update.n_classes)
        if sign < 0:
            state.cache.never_missing = None
        if state.cache.presence is not None:
            state.cache.presence.stale.update([cells.items[i].position for i in range(cells.count)])
        update.commit()
        self.after_update(cells, update)
        self.rows_scored = 0
        return True

    cdef int answer(self, row, int want, void* out) except -1:
        cdef Py_ssize_t k, n = len(self.labels), width = round_up(n, NBF_MOST_LANES)
        cdef Context context
        cdef Compiled model
        cdef Doubles room
        self.rows_scored += 1
        # The joint probability also has the Gaussian columns that all classes share.
        if not self.scores or want == WANT_JOINT or self.rows_scored > ROWS_BEFORE_COMPILING:
            return DECLINED
        cdef Cells cells = self.reader.read_to_score(row)
        if cells is None:
            return DECLINED
        if not claim(&room, 7 * width):
            raise MemoryError
        cdef double* scores = room.start
        cdef double* totals = scores + width
        cdef char* is_possible = <char*>(totals + width)
        context.classes = Order(n, <Py_ssize_t*>start_of(self.class_order))
        context.index_of = <const int32_t*><const char*>self.index_of
        context.totals = totals
        context.is_possible = is_possible
        context.peak = self.class_counts.peak
        context.n_with_rows = 0
        context.room = totals + 2 * width
        try:
            for k in range(n):
                totals[k] = self.class_counts.total_of(context.classes.of_class[k])
                context.n_with_rows += totals[k] != 0
            self.prior.write(totals, n, scores)
            for k in range(n):
                is_possible[k] = scores[k] > -INFINITY
            for k in range(n, width):
                scores[k] = -INFINITY
            if not self.add_terms(cells, &context, scores):
                return DECLINED
            # A best score that is not finite raises a flag here, and the batch code resolves it.
            memset(&model, 0, sizeof(model))
            model.n_classes = n
            model.width = width
            model.bounded = True
            model.log_prior = scores
            return DECLINED if row_functions.conclude(&model, NULL, scores, want, out) else 0
        finally:
            release(&room)

    cdef object answer_as_batch(self, row, int want):
        state = self.state()
        cdef RowScorer scorer = state.cache.scorer or self.compile_state(state)
        return scorer.answer_as_batch(row, want)
