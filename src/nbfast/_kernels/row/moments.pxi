# The row model's view of the moments of Gaussian columns, for NaiveBayes and for GaussianNB.


@cython.final
@cython.internal
cdef class RowMoments:
    """Some `Moments`, with room for the densities that follow from them."""

    cdef object statistic
    cdef double[:, :, ::1] planes
    cdef double[:, :, ::1] densities  # by column, parameter and class
    cdef unsigned char[::1] is_shared  # by column: it is the same for all classes, and adds nothing
    cdef Py_ssize_t n_classes
    cdef bint has_only_heavy_rows  # so that a row of weight 1 would change their `least`

    def __cinit__(self, statistic):
        self.statistic = statistic
        self.planes = statistic.planes
        self.has_only_heavy_rows = statistic.least > 1
        require(self.planes.shape[0] == PLANES)
        self.is_shared = zeros(self.planes.shape[1], np.uint8)

    cdef inline int make_room(self, Py_ssize_t n_classes) except -1:
        if n_classes > self.n_classes:
            self.statistic.make_room(n_classes)
            self.planes = self.statistic.planes
            require(self.planes.shape[2] >= n_classes)
            self.densities = empty((self.planes.shape[1], N_PARAMETERS, n_classes))
            self.n_classes = n_classes
        return 0

    cdef inline double weight_of(self, Py_ssize_t class_id) noexcept:
        return self.planes[WEIGHT, 0, class_id] if class_id < self.planes.shape[2] else 0

    cdef bint stage(self, Py_ssize_t j, Cell* cells, Py_ssize_t n, RowUpdate update) except -1:
        """Stage adding cells, which are sorted by class, to column j. Return False to decline them.

        Forgetting is left to the batch code, which checks what cancellation does to a variance.
        """
        cdef Py_ssize_t i = 0, class_id
        cdef Moment moment
        if update.sign < 0 or self.has_only_heavy_rows:
            return False
        self.make_room(update.n_classes)
        update.owners.append(self)
        update.make_room(4 * n)
        while i < n:
            class_id = cells[i].class_id
            moment = moment_at(self.planes, j, class_id)
            while i < n and cells[i].class_id == class_id:
                moment = combined(moment, Moment(1, cells[i].number, 0, 0), 1, moment.weight + 1)
                i += 1
            if not (moment.squares < 1e300 and fabs(moment.origin) + fabs(moment.offset) < 1e150):
                return False
            update.stage(&self.planes[WEIGHT, j, class_id], moment.weight)
            update.stage(&self.planes[ORIGIN, j, class_id], moment.origin)
            update.stage(&self.planes[OFFSET, j, class_id], moment.offset)
            update.stage(&self.planes[SQUARES, j, class_id], moment.squares)
        return True

    cdef inline double describe(self, Py_ssize_t j, Context* context, bint smoothed) noexcept:
        """Write column j's means, and its variances as its scales. Return its pooled variance."""
        cdef Normals normals = Normals(&self.densities[j, MEAN, 0], &self.densities[j, SCALE, 0])
        return describe_classes(self.planes, j, context.classes, smoothed, normals).variance

    cdef inline void find_density(self, Py_ssize_t j, Context* context, double weight) noexcept:
        """Turn what `describe` wrote into the parameters of column j's log-densities."""
        cdef Density density = Density(
            &self.densities[j, MEAN, 0], &self.densities[j, SCALE, 0],
            &self.densities[j, LOG_NORM, 0],
        )
        self.is_shared[j] = to_density(density, weight, context.is_possible, context.classes.count)

    cdef inline void add_constant(self, Py_ssize_t j, Py_ssize_t n, double* scores) noexcept:
        if not self.is_shared[j]:
            add_scores(&self.densities[j, LOG_NORM, 0], n, scores)

    cdef inline void add_square(
        self, Py_ssize_t j, double x, Py_ssize_t n, double* scores
    ) noexcept:
        cdef const double* means = &self.densities[j, MEAN, 0]
        if not self.is_shared[j]:
            subtract_squares(x, means, &self.densities[j, SCALE, 0], n, scores)
