# Brings text to one case and one normal form.
#
# Most characters are SIMPLE, and come from their traits. Python does the others, in pieces that run
# from one character that BEGINS to the next. A language has few such pieces, so they are
# remembered, and the GIL is seldom needed.

cdef enum:
    # Normalising sorts a run of marks in quadratic time, so a longer one is cut.
    LONGEST_SORTED = 256
    MOST_PIECES = 1 << 14  # that are remembered
    LONGEST_PIECE = 31  # bytes of a piece that is remembered, both before and after
    TRIES_FOR_THE_LOCK = 100


cdef struct NormalForm:
    uint8_t size
    uint8_t text[LONGEST_PIECE]


# The pieces that have been normalised, and the NormalForm of each by its number.
cdef struct Memo:
    ItemTable pieces
    Bytes forms


cdef Memo MEMOS[2]  # under lower case, and under full folding
open_table(&MEMOS[0].pieces, 0)
open_table(&MEMOS[1].pieces, 0)
cdef PyThread_type_lock memo_lock = PyThread_allocate_lock()


cdef bint lock_memos() noexcept nogil:
    """Try to take the lock. Nobody waits for it, since after a fork it may be held for ever."""
    cdef int _
    for _ in range(<int>TRIES_FOR_THE_LOCK):
        if memo_lock != NULL and PyThread_acquire_lock(memo_lock, NOWAIT_LOCK):
            return True
    return False


cdef bint recall(Memo* memo, const Item* piece, NormalForm* form) noexcept nogil:
    """Write a piece's normal form if it is remembered, and return whether it is."""
    if not lock_memos():
        return False
    cdef Py_ssize_t number = bucket_of(&memo.pieces, piece).number_plus_one - 1
    if number >= 0:
        form[0] = (<const NormalForm*>memo.forms.start)[number]
    PyThread_release_lock(memo_lock)
    return number >= 0


cdef int remember(Memo* memo, const Item* piece, bytes normal) except -1:
    """Remember a piece's normal form, if both are short and there is room."""
    cdef NormalForm* form
    cdef Py_ssize_t number
    if max(piece.size, len(normal)) > LONGEST_PIECE or not lock_memos():
        return 0
    try:
        if memo.pieces.count < MOST_PIECES:
            reserve(&memo.forms, sizeof(NormalForm))
            number = number_of(&memo.pieces, piece, True)
            form = <NormalForm*>memo.forms.start + number
            form.size = <uint8_t>len(normal)
            memcpy(form.text, <const char*>normal, form.size)
            memo.forms.size = memo.pieces.count * sizeof(NormalForm)
    finally:
        PyThread_release_lock(memo_lock)
    return 0


cdef int append_by_python(const Item* piece, bint fully, Bytes* out) except -1 with gil:
    """Have Python normalise a piece, and append it. One with a capital sigma keeps its case."""
    cdef str text = string_of(piece.text, piece.size)
    if fully:
        text = folded(text)
    else:
        text = unicode_database().normalize("NFKC", text).replace("\u0130", "i")
        text = text if "\u03a3" in text else text.lower()
    cdef bytes normal = text.encode("utf-8", "surrogatepass")
    remember(&MEMOS[fully], piece, normal)
    append(out, <const char*>normal, len(normal))
    PyErr_CheckSignals()
    return 0


cdef int append_piece(
    const uint32_t* points, Py_ssize_t n, bint fully, Bytes* spare, Bytes* out
) except -1 nogil:
    """Append the normal form of a piece that has these code points."""
    cdef NormalForm form
    cdef Item piece
    write_points(points, n, spare)
    describe(&piece, spare.start, spare.size)
    if recall(&MEMOS[fully], &piece, &form):
        return append(out, form.text, form.size)
    return append_by_python(&piece, fully, out)


cdef int lower_by_python(Bytes* text) except -1 with gil:
    return spell(string_of(text.start, text.size).lower(), text)


cdef bint has_capital_sigma(const Bytes* text) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(text.size - 1):
        if text.start[i] == 0xCE and text.start[i + 1] == 0xA3:
            return True
    return False


cdef bint normalise(
    const uint32_t* points, Py_ssize_t n, bint fully, Py_ssize_t most, Bytes* spare, Bytes* out
) except -1 nogil:
    """Write the normalised UTF-8 of some code points to `out`, or return False past `most` bytes.

    If `fully`, it is spelt as `folded` spells it. Otherwise it is NFKC and lower case, with i for a
    dotted I, and format characters stay. PADDING zeros follow it.
    """
    cdef Py_ssize_t i = 0, size = 0
    cdef Py_ssize_t piece_start = 0, size_before_piece = 0
    cdef Py_ssize_t last_in_order = -1  # up to this place, a SIMPLE character needs no sorting
    cdef int traits
    out.size = 0
    reserve(out, CHARACTER_BYTES * n)
    cdef uint8_t* text = out.start
    while i < n:
        traits = traits_of(points[i], fully)
        if traits & BEGINS:
            piece_start = i
            size_before_piece = size
            last_in_order = i + 1
        i += 1
        if traits & SIMPLE and i - 1 <= last_in_order:
            size += write_utf_8(traits >> TRAIT_BITS, text + size)
        elif not traits & DROPPED:
            # Find the end of the piece, and replace whatever has been written of it.
            while i < min(n, piece_start + 1 + LONGEST_SORTED):
                if traits_of(points[i], fully) & BEGINS:
                    break
                i += 1
            out.size = size_before_piece
            append_piece(points + piece_start, i - piece_start, fully, spare, out)
            if out.size > most:
                return False
            reserve(out, CHARACTER_BYTES * (n - i))
            text = out.start
            size = out.size
            piece_start = i
            size_before_piece = size
            last_in_order = -1
    out.size = size
    memset(text + size, 0, PADDING)
    if not fully and has_capital_sigma(out):  # its lower case depends on where in a word it stands
        lower_by_python(out)
    return True


def fold(text):
    """Return a string in the case and normal form that the current tokenising rules use."""
    cdef Bytes points = Bytes(NULL, 0, 0), spare = points, out = points
    if isascii(text):
        return str.lower(text)
    try:
        append_points(text, &points)
        normalise(
            <uint32_t*>points.start, points.size // sizeof(uint32_t), True, PY_SSIZE_T_MAX, &spare,
            &out,
        )
        return string_of(out.start, out.size)
    finally:
        free(points.start)
        free(spare.start)
        free(out.start)
