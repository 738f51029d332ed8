# Scores from sparse counts, for text, ferns and a sparse MultinomialNB. A count of 0 has a base
# score in each class, and an entry adds its gain over that, as `log_gains` finds it.


cdef inline void write_alphas(
    const double* totals, double alpha, bint uses_m_estimate, Context* context
) noexcept:
    """Write each class's pseudo-count to `context.room`, and then the log of each.

    Under the m-estimate, `alpha` is m, and the classes share it as their `totals` do.
    """
    cdef Py_ssize_t k, n = context.classes.count
    cdef double total = 0
    for k in range(n):
        total += totals[k]
    for k in range(n):
        context.room[k] = share_of_m(alpha, totals[k], total) if uses_m_estimate else alpha
        context.room[n + k] = log(context.room[k])


cdef inline bint add_gains(
    SparseCore counts, Py_ssize_t table_row, double weight, double amount, Context* context,
    double* scores,
) noexcept:
    """Add `amount` times the weighted gains of a table row, and return whether it has any counts.

    `write_alphas` must have run.
    """
    cdef Py_ssize_t k, e = counts.first_entry(table_row), n = context.classes.count
    cdef bint has_counts = False
    while e:
        if counts.entry[e].count != 0 and counts.entry[e].class_id < n:
            k = context.index_of[counts.entry[e].class_id]
            gain = log(counts.entry[e].count + context.room[k]) - context.room[n + k]
            scores[k] += amount * (gain * weight)
            has_counts = True
        e = counts.entry[e].next
    return has_counts


cdef inline bint add_mixed_values(
    SparseCore counts, Py_ssize_t table_row, const Mixture* mixture, double amount,
    Context* context, double* scores,
) noexcept:
    """Add `amount` times an n-gram's values, and return whether it has any counts."""
    cdef Py_ssize_t i, n = 0, e = counts.first_entry(table_row)
    cdef double* found = context.room
    cdef double* classes = context.room + context.classes.count
    while e:
        if counts.entry[e].count != 0 and counts.entry[e].class_id < context.classes.count:
            found[n] = counts.entry[e].count
            classes[n] = context.index_of[counts.entry[e].class_id]
            n += 1
        e = counts.entry[e].next
    if not n:
        return False
    cdef double item_total = sum_in_any_order(found, n)
    cdef double log_item_total = log(item_total)
    for i in range(n):
        k = <Py_ssize_t>classes[i]
        scores[k] += amount * mixed_value(mixture, found[i], k, item_total, log_item_total)
    return True


cdef inline double* totals_in_order(Summed counts, Context* context) noexcept:
    """Write the totals of some counts to the third part of `context.room`, and return them."""
    cdef Py_ssize_t k, n = context.classes.count
    for k in range(n):
        context.room[2 * n + k] = counts.total_of(context.classes.of_class[k])
    return context.room + 2 * n


cdef inline void add_bases(
    Summed counts, double levels, double weight, double amount, Context* context, double* scores
) noexcept:
    """Add `amount` times the weighted log of a count of 0. `write_alphas` must have run."""
    cdef Py_ssize_t k
    cdef double total
    for k in range(context.classes.count):
        total = counts.total_of(context.classes.of_class[k])
        scores[k] += amount * (log_laplace(0, total, levels, context.room[k]) * weight)


@cython.final
cdef class TextColumn(RowColumn):
    """A `Text` or `Ngrams` term.

    `weights` go by type of n-gram, and then by estimate. `offsets` go by class id, and are None
    for plain words.
    """

    cdef tuple by_type
    cdef CountsCore unlisted
    cdef list weights, offsets
    cdef double item_alpha
    cdef bint items_use_m_estimate

    def __cinit__(self, term, double alpha, bint uses_m_estimate, list weights not None, offsets):
        self.term = term
        self.by_type = tuple([<SparseCore?>counts for counts in term.counts])
        self.unlisted = term.unlisted
        self.item_alpha = alpha
        self.items_use_m_estimate = uses_m_estimate
        self.weights = weights
        self.offsets = offsets

    cdef bint stage(self, Cell* cells, Py_ssize_t n, RowUpdate update) except -1:
        cdef Py_ssize_t i, item, ngram_type
        cdef SparseCore counts
        cdef Items items
        vocabularies = tuple([of_type.keys_to_add_to() for of_type in self.by_type])
        messages = [
            items_of(<object>cells[i].value, self.term.rule, vocabularies, True) for i in range(n)
        ]
        if None in messages:
            return False
        for ngram_type, counts in enumerate(self.by_type):
            for i in range(n):
                items = items_in(messages[i], ngram_type)
                for item in range(items.count):
                    if not is_whole(amount_of(items, item)):  # which Good-Turing would refuse
                        return False
                    update.note(items.numbers[item], cells[i].class_id, amount_of(items, item))
            if counts.is_mostly_gone(len(vocabularies[ngram_type]), update.n_changes):
                return False
            if not update.stage_changes(counts):
                return False
        if self.unlisted is None:
            return True
        for i in range(n):
            update.note(0, cells[i].class_id, 1)
        return update.stage_changes(self.unlisted)

    cdef bint find_level(self, Cell* cell, Context* context) except -1:
        """Replace the message by its items. Its level only says that it is present."""
        vocabularies = tuple([of_type.keys for of_type in self.by_type])
        message = items_of(<object>cell.value, self.term.rule, vocabularies, False)
        set_value(cell, message)
        cell.level = 0
        return message is not None

    cdef double rows_present(self, Py_ssize_t class_id) noexcept:
        return total_in(self.unlisted, class_id)

    cdef double add_logs(
        self, SparseCore counts, Items items, double weight, Context* context, double* sums
    ) noexcept:
        """Add the items' weighted log-probabilities, and return how many of them are known."""
        cdef double known = 0, alpha = self.item_alpha
        cdef Py_ssize_t i
        if self.items_use_m_estimate:
            alpha *= max(context.n_with_rows, 1)
        write_alphas(totals_in_order(counts, context), alpha, self.items_use_m_estimate, context)
        for i in range(items.count):
            if add_gains(counts, items.numbers[i], weight, amount_of(items, i), context, sums):
                known += amount_of(items, i)
        if known:
            add_bases(counts, counts.n_live, weight, known, context, sums)
        return known

    cdef double add_mixture(
        self, SparseCore counts, Items items, list weights, Context* context, double* sums
    ) except -1:
        """Add the items' values under the mixture, and return how many of them are known."""
        cdef double amount, known = 0
        cdef Py_ssize_t i
        cdef const double* totals = totals_in_order(counts, context)
        cdef Mixture mixture = mixture_of(
            weights, self.item_alpha, context.n_with_rows, totals, context.classes.count
        )
        for i in range(items.count):
            amount = amount_of(items, i)
            if add_mixed_values(counts, items.numbers[i], &mixture, amount, context, sums):
                known += amount
        return known

    cdef int add_message(self, tuple message, Context* context, double* scores) except -1:
        """Add the scores of the items that `find_level` found, as a `MessageScorer` would."""
        cdef Py_ssize_t k, ngram_type, n = context.classes.count
        cdef double* sums = <double*>memset(context.room + 3 * n, 0, n * sizeof(double))
        cdef double all_known = 0
        cdef list weights
        cdef SparseCore counts
        cdef Items items
        for ngram_type, counts in enumerate(self.by_type):
            items = items_in(message, ngram_type)
            weights = self.weights[ngram_type]
            if len(weights) == N_ESTIMATES:
                all_known += self.add_mixture(counts, items, weights, context, sums)
            else:
                all_known += self.add_logs(counts, items, weights[0], context, sums)
        if self.offsets is not None and all_known > 0:
            for k in range(n):
                sums[k] *= 1 / sqrt(max(all_known, 1.0))
                sums[k] += offset_of(self.offsets, context.classes.of_class[k])
        add_scores(sums, n, scores)
        return 0


cdef inline Items items_in(tuple message, Py_ssize_t ngram_type) except *:
    """Return one type's items in what `items_of` gave. They live as long as that does."""
    cdef bytes numbers = message[ngram_type + 1]
    cdef bytes amounts = message[0] if ngram_type == 0 else None
    cdef Items items = Items(<const int32_t*><const char*>numbers, NULL, len(numbers) // 4)
    if amounts is not None:
        items.amounts = <const double*><const char*>amounts
    return items


cdef inline double offset_of(list offsets, Py_ssize_t class_id) except? -1:
    """Return a class's fitted offset, which is 0 if the class came later."""
    return offsets[class_id] if class_id < len(offsets) else 0
