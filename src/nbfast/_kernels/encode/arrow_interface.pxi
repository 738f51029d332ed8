# The structs of the Arrow C data interface, and the objects that own and release them.

cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags, n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data


cdef struct ArrowArray:
    int64_t length, null_count, offset, n_buffers, n_children
    const uint8_t** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept
    const char* (*get_last_error)(ArrowArrayStream*) noexcept
    void (*release)(ArrowArrayStream*) noexcept
    void* private_data


@cython.final
cdef class ExportedType:
    """An exported type, released with this object."""

    cdef ArrowSchema own

    def __dealloc__(self):
        if self.own.release != NULL:
            self.own.release(&self.own)


@cython.final
cdef class Chunk:
    """An exported array, released with this object."""

    cdef ArrowArray own

    def __dealloc__(self):
        if self.own.release != NULL:
            self.own.release(&self.own)


@cython.final
cdef class Memory:
    """Some bytes of a chunk. It keeps the chunk for as long as a NumPy array views them."""

    cdef Chunk chunk
    cdef const uint8_t* start
    cdef Py_ssize_t size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, <void*>self.start, self.size, True, flags)


cdef object view_bytes(Chunk chunk, const uint8_t* start, Py_ssize_t size, dtype):
    """Return a read-only array over `size` bytes of a chunk, which it keeps alive."""
    cdef Memory memory = Memory.__new__(Memory)
    memory.chunk = chunk
    memory.start = start
    memory.size = size
    return frombuffer(memory, dtype)


cdef int check_stream(ArrowArrayStream* stream, int code) except -1:
    if code == 0:
        return 0
    cdef const char* text = stream.get_last_error(stream)
    reason = f"error {code}" if text == NULL else text.decode("utf-8", "replace")
    raise ValueError(f"could not be exported through Arrow: {reason}")


cdef list take_export(source, ExportedType schema):
    """Fill `schema`, and return the chunks that have rows. Each capsule releases what it keeps."""
    cdef Chunk chunk = Chunk()
    cdef ArrowSchema* given_schema
    cdef ArrowArray* given_array
    if not hasattr(source, "__arrow_c_stream__"):
        schema_capsule, capsule = source.__arrow_c_array__()
        given_schema = <ArrowSchema*>PyCapsule_GetPointer(schema_capsule, "arrow_schema")
        given_array = <ArrowArray*>PyCapsule_GetPointer(capsule, "arrow_array")
        schema.own = given_schema[0]
        chunk.own = given_array[0]
        # The structs have moved to our objects, so the capsules must not release them.
        given_schema.release = NULL
        given_array.release = NULL
        return [chunk] if chunk.own.length else []
    capsule = source.__arrow_c_stream__()
    chunks = []
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
        capsule, "arrow_array_stream"
    )
    check_stream(stream, stream.get_schema(stream, &schema.own))
    while True:
        check_stream(stream, stream.get_next(stream, &chunk.own))
        if chunk.own.release == NULL:
            return chunks
        if chunk.own.length:
            chunks.append(chunk)
        chunk = Chunk()


cdef bint is_extension(const ArrowSchema* schema) except -1:
    """Return whether the schema's metadata names an extension type.

    Metadata is a count, and then keys and values in turn, each after its length.
    """
    cdef const char* at = schema.metadata
    cdef int32_t i, count, size
    if at == NULL:
        return False
    memcpy(&count, at, 4)
    at += 4
    for i in range(2 * count):
        memcpy(&size, at, 4)
        if i % 2 == 0 and at[4:4 + size] == b"ARROW:extension:name":
            return True
        at += 4 + size
    return False


cdef inline bint has_nulls(const ArrowArray* array) noexcept:
    return array.null_count != 0 and array.buffers[0] != NULL


cdef inline bint is_null(const ArrowArray* array, Py_ssize_t at) noexcept:
    """Return whether item `at` is null. The index must include the array's offset."""
    return has_nulls(array) and not array.buffers[0][at >> 3] >> (at & 7) & 1
