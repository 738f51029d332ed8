# Builds the tables of the look-ups whose vectors go across rows.
#
# A term is a column or a pair of columns, and its level in a row says which of its costs applies.
# Here a level is one byte. One instruction looks up a vector of bytes in a table of NBF_RUN_LEVELS
# bytes, so a term's levels are split into groups of that many. Each group has its own table, and
# its own run: an array with a byte for each row, which indexes that table.
#
# A slot is the index of a row in the model's float64 table, which has a score for each class.

cdef enum:
    # A cost is a whole number of units, stored as two digits of six bits. The digits of
    # NBF_RUN_GROUP runs can then be added in a byte.
    DIGIT_BITS = 6
    DIGIT_MASK = 63
    MOST_RUN_UNITS = 4095
    # This many terms share a unit. The sum of their costs fits uint16.
    BLOCK_TERMS = 16
    BYTE_VALUES = 256
    RUN_TABLE_BYTES = 2 * NBF_RUN_LEVELS  # the low digits, and then the high ones


# The kinds of value that have no ordinary level. These index `ByteTerm.special_levels`.
cdef enum:
    MISSING_VALUE = 0
    UNSEEN_BELOW = 1  # below the values that were fitted, or between two of them
    UNSEEN_ABOVE = 2


# A column or a pair whose levels fit a byte. The fields from `special_levels` on are for columns.
cdef struct ByteTerm:
    Py_ssize_t index  # among the encoder's columns, which are followed by its pairs
    int n_levels, n_runs
    uint8_t special_levels[3]  # for missing and unseen values; they follow the ordinary levels
    int last_byte  # every larger byte has the level of this one
    const uint8_t* level_of_byte  # the level of each whole number from 0 to `last_byte`
    int depth  # of `tree`
    const float* tree  # of the cut points, or NULL unless the column is binned
    const uint8_t* pair_bin_of_level  # NULL unless the column is in a pair


# Up to BLOCK_TERMS consecutive terms, whose costs are in one unit.
cdef struct RunBlock:
    Py_ssize_t first, end  # its first term, and the one after its last
    Py_ssize_t n_runs  # with padding, to a multiple of NBF_RUN_GROUP
    float unit
    const uint8_t* tables  # by class, from the second on, and then by run


cdef inline uint8_t level_of_slot(
    const ByteTerm* column, const Coder* coder, Py_ssize_t slot
) noexcept nogil:
    """Return the level that stands for one of a column's slots."""
    cdef Py_ssize_t level = slot - coder.first - 1
    if 0 <= level < coder.size:
        return <uint8_t>level
    # A negative level is MISSING or UNSEEN, which this maps to MISSING_VALUE or UNSEEN_BELOW.
    return column.special_levels[level - MISSING if level < 0 else <Py_ssize_t>UNSEEN_ABOVE]


cdef bint fits_a_byte(const Coder* coder) noexcept:
    """Return whether the loops that work on bytes can find a column's levels.

    A binned column must have few enough cut points for a tree. In any other, the fitted values and
    the number after them must be whole, and from 0 to below NBF_NAN_BYTE, which marks a NaN.
    """
    cdef Py_ssize_t i
    if coder.mode == BY_CUT:
        return coder.size <= 1 << NBF_DEEPEST_TREE
    if coder.mode == BY_CODE:
        return 0 <= coder.origin and coder.origin + coder.size < NBF_NAN_BYTE
    for i in range(coder.size):
        if not 0 <= coder.keys[i] < NBF_NAN_BYTE - 1 or is_fraction(coder.keys[i]):
            return False
    return True


cdef inline bint have_same_scores(
    const Compiled* model, Py_ssize_t slot, Py_ssize_t other_slot
) noexcept:
    """Return whether two slots hold the same score for every class, bit for bit."""
    return memcmp(
        model.lookup + slot * model.width, model.lookup + other_slot * model.width,
        model.n_classes * sizeof(double),
    ) == 0


cdef int list_slots(
    const Compiled* model, Py_ssize_t term, Py_ssize_t* slots, uint8_t* special_levels
) noexcept:
    """Write the slot of each of a term's levels to `slots`, and return the number of levels.

    The result is 0 if the levels do not fit a byte. For a column, this also writes the levels of
    missing and unseen values to `special_levels`. Those that have the same scores share a level.
    """
    cdef const Encoding* encoding = model.encoding
    cdef Py_ssize_t first = first_slot(encoding, term)
    cdef Py_ssize_t end = first_slot(encoding, term + 1)
    cdef bint is_pair = term >= encoding.count
    cdef Py_ssize_t kind, slot, level, n_levels
    if is_pair:
        n_levels = end - first
        if n_levels > BYTE_VALUES:
            return 0
        for level in range(n_levels):
            slots[level] = first + level
        return <int>n_levels

    cdef const Coder* coder = &encoding.coders[term]
    if not fits_a_byte(coder):
        return 0
    n_levels = coder.size
    for level in range(n_levels):
        slots[level] = coder.first + 1 + level
    # Every number falls in some bin, so a binned column has no unseen values.
    cdef Py_ssize_t n_kinds = 1 if coder.mode == BY_CUT else 3
    for kind in range(n_kinds):
        # A column's slots are: missing, unseen below, the ordinary levels, and unseen above.
        slot = end - 1 if kind == UNSEEN_ABOVE else first + kind
        # Take an earlier special level that has the same scores, or else a new one.
        level = coder.size
        while level < n_levels and not have_same_scores(model, slots[level], slot):
            level += 1
        slots[level] = slot
        special_levels[kind] = <uint8_t>level
        n_levels = max(n_levels, level + 1)
    return <int>n_levels


cdef double cycles_saved(const Compiled* model, const ByteTerm* term) noexcept:
    """Estimate the cycles that a row saves if this term goes across rows, not across classes.

    The figures were measured with AVX2.
    """
    cdef const Coder* coders = model.encoding.coders
    cdef Py_ssize_t n_tables = model.n_classes - 1
    cdef bint is_column = term.index < model.encoding.count
    # Across classes, a term takes a vector for each 16 classes.
    cdef double across_classes = 0.6 + tiles(model.n_classes, 16)
    if is_column and coders[term.index].mode != BY_CODE:
        # Finding the slot takes longer if it needs a map or a search among cut points.
        if coders[term.index].mapped or coders[term.index].mode == BY_CUT:
            across_classes += 2
    # Across rows, each run is looked up in a table for every class but the first.
    return across_classes - (0.055 * n_tables + 0.04) * term.n_runs - 0.02 * n_tables


@cython.final
cdef class RunTables:
    """The look-ups of a model that are quicker across rows, and the tables of their costs.

    A class's tables hold how much more it costs than the first class, so the first needs none.
    """

    cdef const Compiled* model
    cdef list owned  # keeps alive the terms, the blocks and their tables
    cdef uint8_t[::1] has_term  # for each of the model's look-ups, whether it is among `terms`
    cdef ByteTerm* terms
    cdef RunBlock* blocks
    cdef Py_ssize_t n_terms, n_blocks
    cdef Py_ssize_t n_runs  # in all the blocks
    cdef Py_ssize_t most_runs  # in any one block
    cdef double dropped  # the most that rounding to units can move one class against another

    @staticmethod
    cdef RunTables build(const Compiled* model, double[::1] start):
        """Choose the terms of a model that go across rows, and build their tables.

        The part of a term's cost to a class that is the same at every level is added to `start`.
        """
        cdef RunTables self = RunTables()
        cdef Py_ssize_t n_lookups = model.encoding.count + model.encoding.n_pairs
        cdef Py_ssize_t i
        self.model = model
        self.owned = []
        self.has_term = np.zeros(n_lookups, np.uint8)
        self.terms = <ByteTerm*>zeros(self.owned, n_lookups * sizeof(ByteTerm))
        # These tables cannot hold an infinite cost, and need an instruction that looks up bytes.
        if model.bounded and simd.wide.has_lookup:
            self.choose_terms()
        for i in range(self.n_terms):
            self.has_term[self.terms[i].index] = True
            if self.terms[i].index < model.encoding.count:
                self.make_level_tables(&self.terms[i])
        self.n_blocks = tiles(self.n_terms, BLOCK_TERMS)
        self.blocks = <RunBlock*>zeros(self.owned, self.n_blocks * sizeof(RunBlock))
        for i in range(self.n_blocks):
            self.blocks[i].first = i * BLOCK_TERMS
            self.blocks[i].end = min((i + 1) * BLOCK_TERMS, self.n_terms)
            self.make_block(&self.blocks[i], start)
        return self

    cdef void choose_terms(self) noexcept:
        """List the terms that are quicker across rows, or none if they save too little in all."""
        cdef Py_ssize_t slots[BYTE_VALUES]
        cdef Py_ssize_t n_lookups = self.has_term.shape[0]
        cdef double saved = 0
        cdef ByteTerm* candidate
        cdef Py_ssize_t term
        for term in range(n_lookups):
            # Fill in the next free entry. The next term overwrites it unless this one is chosen.
            candidate = &self.terms[self.n_terms]
            candidate.index = term
            candidate.n_levels = list_slots(self.model, term, slots, candidate.special_levels)
            candidate.n_runs = <int>tiles(candidate.n_levels, NBF_RUN_LEVELS)
            if candidate.n_levels and cycles_saved(self.model, candidate) > 0:
                saved += cycles_saved(self.model, candidate)
                self.n_terms += 1
        # If some terms still go across classes, the costs of the two directions must be joined.
        # That takes a cycle or two for each class.
        cdef Py_ssize_t n_across_classes = n_lookups - self.n_terms
        cdef double overhead = 1.5 * self.model.n_classes + n_across_classes / 4.0
        if n_across_classes > 0 and saved < overhead:
            self.n_terms = 0

    cdef int make_level_tables(self, ByteTerm* column) except -1:
        """Build the tables that map a column's values to levels, and those to its bins in pairs."""
        cdef const Encoding* encoding = self.model.encoding
        cdef const Coder* coder = &encoding.coders[column.index]
        cdef Py_ssize_t n_keys = count_keys(coder)
        cdef Py_ssize_t value, level
        cdef double first_beyond  # the first whole number above all the fitted values or cut points
        if coder.mode == BY_CODE:
            first_beyond = coder.origin + coder.size
        elif n_keys:
            first_beyond = floor(coder.keys[n_keys - 1]) + 1
        else:
            first_beyond = 0
        column.last_byte = <int>min(max(first_beyond, 0), BYTE_VALUES - 1)
        # Both tables are padded, because they are read NBF_RUN_LEVELS bytes at a time.
        cdef uint8_t* levels = <uint8_t*>zeros(self.owned, column.last_byte + NBF_RUN_LEVELS)
        for value in range(column.last_byte + 1):
            levels[value] = level_of_slot(column, coder, slot_of(coder, value))
        column.level_of_byte = levels
        if coder.mode == BY_CUT:
            self.make_tree(column, coder)

        cdef bint is_paired = encoding.n_pairs > 0 and encoding.places[column.index] >= 0
        cdef uint8_t* pair_bins
        if is_paired:
            # The special levels keep bin 0, which pairs use for any value without a bin.
            pair_bins = <uint8_t*>zeros(self.owned, column.n_runs * NBF_RUN_LEVELS)
            for level in range(coder.size):
                pair_bins[level] = encoding.bins[(coder.first + 1 + level) * encoding.step]
            column.pair_bin_of_level = pair_bins
        return 0

    cdef int make_tree(self, ByteTerm* column, const Coder* coder) except -1:
        """Lay out a column's cut points as a complete binary search tree, for `find_bins`.

        The 2^d nodes at depth d start at index 2^d. A node beyond the last cut point holds
        infinity, which no value exceeds.
        """
        cdef Py_ssize_t n_cuts = coder.size - 1
        cdef Py_ssize_t depth, node, cut
        while 1 << column.depth < coder.size:
            column.depth += 1
        # The 8 spare floats let a vector load run past the last node.
        cdef float* tree = <float*>zeros(self.owned, ((1 << column.depth) + 8) * sizeof(float))
        for depth in range(column.depth):
            for node in range(1 << depth):
                # A node holds the middle one of the cut points in its subtree.
                cut = ((2 * node + 1) << (column.depth - depth - 1)) - 1
                tree[(1 << depth) + node] = <float>coder.keys[cut] if cut < n_cuts else INFINITY
        column.tree = tree
        return 0

    cdef int make_block(self, RunBlock* block, double[::1] start) except -1:
        """Build a block's tables: round its costs to whole units, and store each as two digits."""
        cdef Py_ssize_t n_classes = self.model.n_classes
        cdef Py_ssize_t i, k, level, run, units
        for i in range(block.first, block.end):
            block.n_runs += self.terms[i].n_runs
        block.n_runs = round_up(block.n_runs, NBF_RUN_GROUP)
        self.n_runs += block.n_runs
        self.most_runs = max(self.most_runs, block.n_runs)

        # List the costs of all the block's levels. Each term starts a new run.
        cdef double[:, ::1] costs = np.zeros((block.n_runs * NBF_RUN_LEVELS, n_classes))
        cdef double largest = 0
        cdef Py_ssize_t first_level = 0
        for i in range(block.first, block.end):
            largest = max(largest, self.list_costs(&self.terms[i], costs[first_level:], start))
            first_level += self.terms[i].n_runs * NBF_RUN_LEVELS
        block.unit = <float>min(max(largest / MOST_RUN_UNITS, SMALLEST), LARGEST)
        # Each term is out by up to half a unit in each of the two classes that are compared. If
        # the model has only two, one of them is the first class, which has no table to round.
        cdef double units_per_term = 0.5 if n_classes == 2 else 1
        self.dropped += (block.end - block.first + 0.01) * block.unit * units_per_term

        cdef Py_ssize_t class_bytes = block.n_runs * RUN_TABLE_BYTES
        cdef uint8_t* tables = <uint8_t*>zeros(self.owned, (n_classes - 1) * class_bytes)
        cdef uint8_t* digits
        for level in range(costs.shape[0]):
            run = level // NBF_RUN_LEVELS
            digits = tables + run * RUN_TABLE_BYTES + level % NBF_RUN_LEVELS
            for k in range(1, n_classes):
                units = <Py_ssize_t>min(costs[level, k] / block.unit + 0.5, <double>MOST_RUN_UNITS)
                digits[0] = units & DIGIT_MASK
                digits[NBF_RUN_LEVELS] = <uint8_t>(units >> DIGIT_BITS)
                digits += class_bytes
        block.tables = tables
        return 0

    cdef double list_costs(self, ByteTerm* term, double[:, ::1] costs, double[::1] start) noexcept:
        """Write a term's costs to `costs`, by level and class, and return the largest.

        Costs are measured from the first class's, and so may be negative. Each class's least cost
        is therefore taken out of all its levels and added to `start`.
        """
        cdef const Compiled* model = self.model
        cdef Py_ssize_t n_classes = model.n_classes
        cdef Py_ssize_t slots[BYTE_VALUES]
        cdef Py_ssize_t n_levels = list_slots(model, term.index, slots, term.special_levels)
        cdef double largest = 0
        cdef const double* scores
        cdef Py_ssize_t level, k
        cdef double least
        for level in range(n_levels):
            scores = model.lookup + slots[level] * model.width
            for k in range(1, n_classes):
                costs[level, k] = scores[0] - scores[k]
        for k in range(1, n_classes):
            least = INFINITY
            for level in range(n_levels):
                least = min(least, costs[level, k])
            for level in range(n_levels):
                costs[level, k] -= least
                largest = max(largest, costs[level, k])
            start[k] += least
        return largest
