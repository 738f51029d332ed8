# Reads a small frame for scoring in one export. Its columns, taken one by one through Python, would
# cost several times what scoring them does.

cpdef enum:
    SMALL_FRAME = 1024  # rows

cdef enum:
    MOST_CACHED = 512  # levels of a column


@cython.final
cdef class StringLevels:
    """A LevelReader, and a cache of its short strings. It never changes, so threads share it."""

    cdef object reader, numbers
    cdef Numbering numbering

    def __cinit__(self, reader):
        cdef uint8_t padded[SHORT]
        cdef Recent recent
        self.reader, self.numbers = reader, reader.numbers
        self.numbering = Numbering((4 * min(len(self.numbers), MOST_CACHED) + 1).bit_length() + 1)
        cdef Cache* cache = &self.numbering.cache
        for level, number in islice(self.numbers.items(), MOST_CACHED):
            text = level.encode("utf-8", "surrogatepass") if type(level) is str else None
            if text is not None and len(text) <= SHORT and number >= 0:
                memcpy(memset(padded, 0, SHORT), <const char*>text, len(text))
                recent = recent_of(padded, len(text), SHORT_WORDS)
                recent.code_plus_one = number + 1
                remember(cache, place_of(&recent, 0, cache.shift), recent)

    cdef bint read(self, const ArrowArray* array, Layout layout, double* out) except -1:
        """Write each string's level number, or NaN if missing. Return False for a bad cell.

        The array must have at most SMALL_FRAME rows.
        """
        cdef int32_t codes[SMALL_FRAME]
        cdef Py_ssize_t i, stop, first = 0
        cdef Text text
        while first < array.length:
            stop = code_cached(array, layout, self.numbering.cache, first, array.length, codes)
            for i in range(first, stop):
                out[i] = codes[i] if codes[i] >= 0 else NAN
            if stop == array.length:
                break
            text = text_at(array, layout, end_of(array, layout), array.offset + stop)
            if text.size > text.readable:
                return False
            try:
                level = (<const char*>text.start)[:text.size].decode("utf-8")
            except UnicodeDecodeError:
                return False
            number = self.numbers.get(level)
            number = self.reader.search(level) if number is None else number
            if number is None:
                return False
            out[stop], first = NAN if number == MISSING else number, stop + 1
        return True


cdef bint read_column(
    const ArrowSchema* schema, const ArrowArray* array, StringLevels levels, double* out
) except -1:
    """Write one column as doubles, and return whether it could be read.

    It must hold strings if there are `levels`, and plain numbers if that is None.
    """
    cdef str format = schema.format.decode("utf-8")
    cdef Py_ssize_t i, size
    if schema.dictionary != NULL or is_extension(schema):
        return False
    if levels is not None:
        return format in STRINGS and levels.read(array, STRINGS[format], out)
    # `widen` cannot read bits ("b"), half floats ("e"), or a buffer that is not aligned.
    if format not in NUMBERS or format in "be":
        return False
    size = NUMBERS[format].itemsize
    if <size_t>array.buffers[1] % size:
        return False
    widen(
        type_of(format in "fg", format in "csil", size),
        <const char*>array.buffers[1] + array.offset * size, array.length, size, out, 1,
    )
    if has_nulls(array):
        for i in range(array.length):
            out[i] = NAN if is_null(array, array.offset + i) else out[i]
    return True


def read_small_frame(frame, dict levels not None, places, double[::1, :] out):
    """Write the columns of a model that are keys of `levels`, and NaN in the others.

    Each has its StringLevels, or None for numbers. `places` has their places in the frame, unless
    those are their own. Returns False if the frame holds anything else, errors too.
    """
    cdef ExportedType schema = ExportedType()
    cdef Py_ssize_t i, j, done = 0
    cdef Chunk chunk
    require(out.shape[0] <= SMALL_FRAME)
    out[:] = NAN
    for chunk in take_export(frame, schema):
        if chunk.own.offset or has_nulls(&chunk.own) or done + chunk.own.length > out.shape[0]:
            return False
        for j, own in levels.items():
            i = j if places is None else places.get(j, -1)
            require(i < min(schema.own.n_children, chunk.own.n_children) and 0 <= j < out.shape[1])
            if i >= 0 and not (
                chunk.own.children[i].length == chunk.own.length
                and read_column(schema.own.children[i], chunk.own.children[i], own, &out[done, j])
            ):
                return False
        done += chunk.own.length
    return done == out.shape[0]
