# The journal through which counts and moments change, and which commits in one step.

cdef object zeros = np.zeros


cdef enum:
    LEAST_WRITES = 120  # that a journal makes room for


# One change that waits for the commit.
cdef struct Write:
    double* place
    double value


cdef class Journal:
    """The changes of one update, put off until all of it is known to be good.

    Nothing is visible before `commit`, so an update may change each statistic only once.
    `new_table_rows` is the number of table rows that the model's statistics will gain.
    """

    cdef Write* writes
    cdef Py_ssize_t count, room
    cdef list owners, calls, to_resum
    cdef public Py_ssize_t new_table_rows

    def __cinit__(self):
        self.owners = []
        self.calls = []
        self.to_resum = []

    def __dealloc__(self):
        free(self.writes)

    cdef inline int make_room(self, Py_ssize_t extra) except -1:
        cdef Py_ssize_t room = max(self.count + extra, 2 * self.room, <Py_ssize_t>LEAST_WRITES)
        cdef void* writes
        if self.count + extra > self.room:
            writes = realloc(self.writes, room * sizeof(Write))
            if writes == NULL:
                raise MemoryError(f"could not allocate {room * sizeof(Write)} bytes")
            self.writes = <Write*>writes
            self.room = room
        return 0

    cdef inline void stage(self, double* place, double value) noexcept:
        """Record that the commit is to write `value` at `place`.

        The caller has made room, and has put the owner of `place` in `owners` to keep it alive.
        """
        self.writes[self.count] = Write(place, value)
        self.count += 1

    def defer(self, function, *arguments):
        """Have the commit call a function.

        It must be a built-in, such as `setattr`, since Python code could be interrupted.
        """
        self.calls.append((function, arguments))

    cpdef commit(self):
        """Make all the staged changes.

        No bytecode runs here, so neither Ctrl-C nor a fork can come between two changes.
        """
        cdef Py_ssize_t i
        for function, arguments in self.calls:
            function(*arguments)
        for i in range(self.count):
            self.writes[i].place[0] = self.writes[i].value
        for counts in self.to_resum:
            (<Summed>counts).summarise()
        self.count = 0
