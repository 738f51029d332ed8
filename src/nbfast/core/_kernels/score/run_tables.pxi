# The tables of the look-ups that go across rows. A column or a pair has a byte for each row: its
# level. One instruction looks up a vector of those in a table of NBF_RUN_LEVELS bytes, so a term
# has a run of bytes, and a table, for each NBF_RUN_LEVELS of its levels.

cdef enum:
    BLOCK_TERMS = 16  # share a unit, and are summed in uint16
    MOST_RUN_UNITS = 4095  # two digits of six bits
    BYTE_VALUES = 256
    RUN_TABLE = 2 * NBF_RUN_LEVELS  # bytes


# A column or a pair whose levels fit a byte. After a column's own levels come those for missing
# and unseen values.
cdef struct ByteTerm:
    Py_ssize_t term  # a column of the encoder, or a pair after those
    int n_levels, n_runs
    uint8_t others[3]  # the levels of a missing value, and of one unseen below and above
    int last_byte  # every larger whole number has the level of this one
    const uint8_t* level_of_byte
    int depth
    const float* tree  # of the cut points, if the column has any: see `find_bins`
    const uint8_t* pair_bin_of_level  # if the column is paired


# Up to BLOCK_TERMS consecutive terms, whose costs are in one unit.
cdef struct RunBlock:
    Py_ssize_t first, end  # its terms
    Py_ssize_t n_runs  # with padding, to a multiple of NBF_RUN_GROUP
    float unit
    const uint8_t* tables  # by class, from the second on, and by run


cdef inline uint8_t level_of_slot(
    const ByteTerm* column, const Coder* coder, Py_ssize_t slot
) noexcept nogil:
    """Return the byte that stands for one of a column's slots."""
    cdef Py_ssize_t level = slot - coder.first - 1
    if 0 <= level < coder.size:
        return <uint8_t>level
    return column.others[level - MISSING if level < 0 else 2]


cdef bint fits_a_byte(const Coder* coder) noexcept:
    """Return whether a tree can find the levels, or each is a number that `to_bytes` gives."""
    cdef Py_ssize_t i
    if coder.mode == BY_CUT:
        return coder.size <= 1 << NBF_DEEPEST_TREE
    if coder.mode == BY_CODE:
        return 0 <= coder.origin and coder.origin + coder.size < NBF_NAN_BYTE
    for i in range(coder.size):
        if not 0 <= coder.keys[i] < NBF_NAN_BYTE - 1 or is_fraction(coder.keys[i]):
            return False
    return True


cdef int list_slots(
    const Compiled* model, Py_ssize_t term, Py_ssize_t* slots, uint8_t* others
) noexcept:
    """Write the slot of each level of a term, and return how many it has: 0 if they are too many.

    Missing and unseen values share a level where they add the same.
    """
    cdef const Encoding* encoding = model.encoding
    cdef Py_ssize_t first = first_slot(encoding, term), end = first_slot(encoding, term + 1)
    cdef Py_ssize_t i, slot, level, n = end - first
    if term >= encoding.count:
        if n > BYTE_VALUES:
            return 0
        for level in range(n):
            slots[level] = first + level
        return <int>n
    cdef const Coder* coder = &encoding.coders[term]
    if not fits_a_byte(coder):
        return 0
    n = coder.size
    for level in range(n):
        slots[level] = coder.first + 1 + level
    for i in range(1 if coder.mode == BY_CUT else 3):
        slot = first + i if i < 2 else end - 1
        level = coder.size
        while level < n and memcmp(
            model.lookup + slots[level] * model.width, model.lookup + slot * model.width,
            model.n_classes * sizeof(double),
        ):
            level += 1
        slots[level], others[i], n = slot, <uint8_t>level, max(n, level + 1)
    return <int>n


cdef double cycles_saved(const Compiled* model, const ByteTerm* term) noexcept:
    """Estimate the cycles that a row saves if this term goes across rows, not across classes.

    The figures were measured with AVX2.
    """
    cdef const Coder* coders = model.encoding.coders
    cdef Py_ssize_t n_tables = model.n_classes - 1
    cdef double saved = 0.6 + tiles(model.n_classes, 16)
    if term.term < model.encoding.count and coders[term.term].mode != BY_CODE:
        saved += 2 * (coders[term.term].mapped or coders[term.term].mode == BY_CUT)
    return saved - (0.055 * n_tables + 0.04) * term.n_runs - 0.02 * n_tables


@cython.final
cdef class RunTables:
    """The terms that are quickest across rows, and their costs in blocks.

    A class's tables hold what it costs more than the first class, which so needs none.
    """

    cdef const Compiled* model
    cdef list held
    cdef uint8_t[::1] has_term
    cdef ByteTerm* terms
    cdef RunBlock* blocks
    cdef Py_ssize_t n_terms, n_blocks, n_runs, most_runs
    cdef double dropped

    @staticmethod
    cdef RunTables of(const Compiled* model, double[::1] start):
        """Choose a model's terms and build their tables.

        The part of a term's cost to a class that is the same at every level is added to `start`.
        """
        cdef RunTables self = RunTables()
        cdef Py_ssize_t i, count = model.encoding.count + model.encoding.n_pairs
        self.model = model
        self.held = []
        self.has_term = np.zeros(count, np.uint8)
        self.terms = <ByteTerm*>zeros(self.held, count * sizeof(ByteTerm))
        if model.bounded and simd.wide.has_lookup:
            self.choose_terms()
        for i in range(self.n_terms):
            self.has_term[self.terms[i].term] = True
            if self.terms[i].term < model.encoding.count:
                self.plan_column(&self.terms[i])
        self.n_blocks = tiles(self.n_terms, BLOCK_TERMS)
        self.blocks = <RunBlock*>zeros(self.held, self.n_blocks * sizeof(RunBlock))
        for i in range(self.n_blocks):
            self.blocks[i].first = i * BLOCK_TERMS
            self.blocks[i].end = min((i + 1) * BLOCK_TERMS, self.n_terms)
            self.make_block(&self.blocks[i], start)
        return self

    cdef void choose_terms(self) noexcept:
        """List the terms that are quicker across rows, or none if they save too little in all."""
        cdef Py_ssize_t slots[BYTE_VALUES]
        cdef Py_ssize_t term, count = self.has_term.shape[0], n_classes = self.model.n_classes
        cdef ByteTerm* chosen
        cdef double saved = 0
        for term in range(count):
            chosen = &self.terms[self.n_terms]
            chosen.term, chosen.n_levels = term, list_slots(self.model, term, slots, chosen.others)
            chosen.n_runs = <int>tiles(chosen.n_levels, NBF_RUN_LEVELS)
            if chosen.n_levels and cycles_saved(self.model, chosen) > 0:
                saved += cycles_saved(self.model, chosen)
                self.n_terms += 1
        # To join the costs of the two directions takes a cycle or two for each class.
        if self.n_terms < count and saved < 1.5 * n_classes + (count - self.n_terms) / 4.0:
            self.n_terms = 0

    cdef int plan_column(self, ByteTerm* column) except -1:
        """Make the tables from a cell to its level, and from that to its bin in pairs."""
        cdef const Encoding* encoding = self.model.encoding
        cdef const Coder* coder = &encoding.coders[column.term]
        cdef Py_ssize_t i, n_keys = count_keys(coder)
        cdef double beyond = coder.origin + coder.size
        if coder.mode != BY_CODE:
            beyond = floor(coder.keys[n_keys - 1]) + 1 if n_keys else 0
        column.last_byte = <int>min(max(beyond, 0), BYTE_VALUES - 1)
        cdef uint8_t* table = <uint8_t*>zeros(self.held, column.last_byte + NBF_RUN_LEVELS)
        for i in range(column.last_byte + 1):
            table[i] = level_of_slot(column, coder, slot_of(coder, i))
        column.level_of_byte = table
        if coder.mode == BY_CUT:
            self.plan_tree(column, coder)
        if encoding.n_pairs and encoding.places[column.term] >= 0:
            table = <uint8_t*>zeros(self.held, column.n_runs * NBF_RUN_LEVELS)
            for i in range(coder.size):
                table[i] = encoding.bins[(coder.first + 1 + i) * encoding.step]
            column.pair_bin_of_level = table
        return 0

    cdef int plan_tree(self, ByteTerm* column, const Coder* coder) except -1:
        """Lay out a column's cut points as the binary tree that `find_bins` walks."""
        cdef Py_ssize_t step, place, cut
        while 1 << column.depth < coder.size:
            column.depth += 1
        cdef float* tree = <float*>zeros(self.held, ((1 << column.depth) + 8) * sizeof(float))
        for step in range(column.depth):
            for place in range(1 << step):
                cut = ((2 * place + 1) << (column.depth - step - 1)) - 1
                tree[(1 << step) + place] = (
                    <float>coder.keys[cut] if cut < coder.size - 1 else INFINITY
                )
        column.tree = tree
        return 0

    cdef int make_block(self, RunBlock* block, double[::1] start) except -1:
        """Round a block's costs to whole units, and store each as two digits of six bits."""
        cdef const Compiled* model = self.model
        cdef Py_ssize_t i, k, level, units, n = model.n_classes
        for i in range(block.first, block.end):
            block.n_runs += self.terms[i].n_runs
        block.n_runs = round_up(block.n_runs, NBF_RUN_GROUP)
        self.n_runs, self.most_runs = self.n_runs + block.n_runs, max(self.most_runs, block.n_runs)
        cdef double[:, ::1] costs = np.zeros((block.n_runs * NBF_RUN_LEVELS, n))
        cdef double widest = 0
        level = 0
        for i in range(block.first, block.end):
            widest = max(widest, self.list_costs(&self.terms[i], costs[level:], start))
            level += self.terms[i].n_runs * NBF_RUN_LEVELS
        block.unit = <float>min(max(widest / MOST_RUN_UNITS, SMALLEST), LARGEST)
        # Each term is out by up to half a unit, in either of two classes, unless one is the first.
        self.dropped += (block.end - block.first + 0.01) * block.unit * (0.5 if n == 2 else 1)
        cdef uint8_t* tables = <uint8_t*>zeros(self.held, (n - 1) * block.n_runs * RUN_TABLE)
        cdef uint8_t* digits
        for level in range(costs.shape[0]):
            digits = tables + level // NBF_RUN_LEVELS * RUN_TABLE + level % NBF_RUN_LEVELS
            for k in range(1, n):
                units = <Py_ssize_t>min(costs[level, k] / block.unit + 0.5, <double>MOST_RUN_UNITS)
                digits[0], digits[NBF_RUN_LEVELS] = units & 63, <uint8_t>(units >> 6)
                digits += block.n_runs * RUN_TABLE
        block.tables = tables
        return 0

    cdef double list_costs(self, ByteTerm* term, double[:, ::1] costs, double[::1] start) noexcept:
        """Write what each level costs a class above its cheapest, and return the most."""
        cdef const Compiled* model = self.model
        cdef Py_ssize_t slots[BYTE_VALUES]
        cdef Py_ssize_t level, k, n = model.n_classes
        cdef const double* line
        cdef double least, widest = 0
        for level in range(list_slots(model, term.term, slots, term.others)):
            line = model.lookup + slots[level] * model.width
            for k in range(1, n):
                costs[level, k] = line[0] - line[k]
        for k in range(1, n):
            least = INFINITY
            for level in range(term.n_levels):
                least = min(least, costs[level, k])
            for level in range(term.n_levels):
                costs[level, k] -= least
                widest = max(widest, costs[level, k])
            start[k] += least
        return widest
