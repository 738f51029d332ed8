# The tables of a compiled model: how their table rows are laid out, and the struct that holds them.

cdef enum:
    NARROW_LANES = 2  # doubles in a vector of the baseline loops
    CROWDING_WIDTH = 64  # table rows a multiple of so many doubles apart share few cache sets


cpdef Py_ssize_t width_for(Py_ssize_t n_scores) noexcept:
    """Return how many doubles a table row has for `n_scores` scores.

    It is a whole number of vectors, and never a stride that crowds cache sets.
    """
    if n_scores <= NARROW_LANES:
        return NARROW_LANES
    cdef Py_ssize_t width = round_up(n_scores, NBF_MOST_LANES)
    return width + NBF_MOST_LANES if width % CROWDING_WIDTH == 0 else width


def new_table(Py_ssize_t n_rows, Py_ssize_t n_scores):
    """Return a table of zeros that starts on a cache line and is `width_for(n_scores)` wide."""
    cdef Py_ssize_t width = width_for(n_scores)
    memory = np.zeros(n_rows * width + NBF_CACHE_LINE // <Py_ssize_t>sizeof(double))
    cdef Float64Buffer held = hold_float64(memory, len(memory))
    cdef Py_ssize_t skip = (NBF_CACHE_LINE - <size_t>held.data % NBF_CACHE_LINE) // sizeof(double)
    return memory[skip:skip + n_rows * width].reshape(n_rows, width)


cdef class KernelModel:
    """A compiled model's `Tables` as the struct that the scoring kernels read."""

    cdef Compiled model
    cdef list held
    cdef readonly object capsule, bias

    def __cinit__(self, tables, Py_ssize_t n_columns, int refused, threshold):
        cdef Py_ssize_t n = len(tables.log_prior)
        start = tables.log_prior if tables.bias is None else tables.bias
        cdef Py_ssize_t width = width_for(len(start))
        require(n > 0 and n_columns > 0 and len(start) in (n, 2 * n))
        table_rows = np.full((2, width), -INFINITY)
        table_rows[0, :n], table_rows[1, :len(start)] = tables.log_prior, start
        self.held = []
        self.bias = table_rows[1]
        self.model.n_classes = n
        self.model.n_columns = n_columns
        self.model.width = width
        self.model.rules = Rules(refused, NAN if threshold is None else threshold)
        self.model.bounded = tables.bounded
        self.model.vetoes = len(start) > n
        self.model.log_prior = self.hold(table_rows, 2, width)
        self.model.bias = self.model.log_prior + width
        if tables.lookups is not None:
            self.set_lookups(tables.lookups.encoder, tables.lookups.table)
        if tables.gaussians is not None:
            self.set_gaussians(tables.gaussians)
        if tables.linear is not None:
            self.model.linear.size = n_columns
            self.model.linear.table_rows = self.hold(tables.linear, n_columns, width)
        if tables.sparse is not None:
            self.set_sparse(tables.sparse)
        if tables.ferns is not None:
            self.set_ferns(tables.ferns, tables.lookups and tables.lookups.encoder)
        self.model.n_text_columns = tables.n_text_columns
        self.capsule = PyCapsule_New(&self.model, "nbfast.model", NULL)

    cdef const double* hold(
        self, const double[:, ::1] table, Py_ssize_t table_rows, Py_ssize_t width
    ) except? NULL:
        """Check a table's shape, keep it alive, and return its address: NULL if it is empty."""
        require(table.shape[0] == table_rows and table.shape[1] == width)
        self.held.append(table.base)
        return &table[0, 0] if table_rows else NULL

    cdef int set_sparse(self, table) except -1:
        """Use a `SparseTable` for the linear terms, after checking every index in it."""
        entries, by_class, by_column, without_entry = table
        cdef Linear* linear = &self.model.linear
        cdef const Py_ssize_t[::1] starts = entries.starts
        cdef const int32_t[::1] classes = entries.classes
        cdef Py_ssize_t n = self.model.n_classes, size = self.model.n_columns
        require(starts.shape[0] == size + 1 and linear.table_rows == NULL and not self.model.vetoes)
        require(0 <= entries.starts.min() and entries.starts.max() <= classes.shape[0])
        require(0 <= entries.classes.min(initial=0) and entries.classes.max(initial=0) < n)
        self.held.append(entries)
        linear.size = size
        linear.starts = &starts[0]
        if classes.shape[0]:
            linear.classes = &classes[0]
            linear.gains = self.hold(entries.values.reshape(1, -1), 1, classes.shape[0])
        linear.by_class = self.hold(by_class.reshape(1, -1), 1, n)
        linear.by_column = self.hold(by_column.reshape(1, -1), 1, size)
        linear.without_entry = self.hold(without_entry.reshape(1, -1), 1, n)
        return 0

    cdef int set_lookups(self, encoder, table) except -1:
        require(encoding_of(encoder).step == self.model.width)
        check_sources(encoder.sources, self.model.n_columns)
        self.model.lookup = self.hold(table, encoding_of(encoder).slots, self.model.width)
        self.held.append(encoder)
        self.model.encoding = encoding_of(encoder)
        return 0

    cdef int set_ferns(self, table, encoder) except -1:
        cdef FernKernel kernel = FernKernel(table, self.model.n_classes)
        require([bins.size for bins in table.bins] == (encoder.joint_sizes if encoder else []))
        self.held.append(kernel)
        self.model.ferns = &kernel.ferns
        return 0

    cdef int set_gaussians(self, gaussians) except -1:
        """Use these Gaussian terms, and add their constants, `log_norm`, to the bias."""
        cdef const Py_ssize_t[::1] sources = gaussians.sources
        cdef const double[:, ::1] shared = gaussians.shared
        cdef Py_ssize_t j, k, n = sources.shape[0], width = self.model.width
        cdef Py_ssize_t n_fields = sizeof(SharedGaussian) // sizeof(double)
        cdef double[::1] bias = self.bias
        check_sources(sources, self.model.n_columns)
        for j in range(shared.shape[0]):
            require(shared.shape[1] == n_fields and 0 <= shared[j, 0] < self.model.n_columns)
        self.held.append(gaussians.sources)
        self.model.gaussians = Gaussians(
            n, &sources[0], self.hold(gaussians.mean, n, width),
            self.hold(gaussians.scale, n, width), self.hold(gaussians.log_norm, n, width),
            shared.shape[0], <const SharedGaussian*>self.hold(shared, shared.shape[0], n_fields),
            gaussians.last_number,
        )
        for j in range(n):
            for k in range(self.model.n_classes):
                bias[k] += self.model.gaussians.log_norm[j * width + k]
        return 0
