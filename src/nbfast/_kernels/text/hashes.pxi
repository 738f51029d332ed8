# Hashes of tokens, under keys that are drawn for each process, so that nobody can craft tokens that
# collide. Hashes are never saved.

import os

cdef enum:
    MULTIPLIED = 16  # bytes; a longer token gets SipHash-1-3 (Aumasson and Bernstein)

cdef uint64_t KEYS[8]
cdef bytes _random = os.urandom(64)
memcpy(KEYS, <const char*>_random, 64)


cdef inline uint64_t rotate(uint64_t word, int bits) noexcept nogil:
    return word << bits | word >> (64 - bits)


cdef inline void sip_round(uint64_t* v) noexcept nogil:
    v[0] += v[1]
    v[2] += v[3]
    v[1] = rotate(v[1], 13) ^ v[0]
    v[3] = rotate(v[3], 16) ^ v[2]
    v[0] = rotate(v[0], 32) + v[3]
    v[2] += v[1]
    v[1] = rotate(v[1], 17) ^ v[2]
    v[3] = rotate(v[3], 21) ^ v[0]
    v[2] = rotate(v[2], 32)


cdef inline void absorb(uint64_t* v, uint64_t word) noexcept nogil:
    v[3] ^= word
    sip_round(v)
    v[0] ^= word


cdef inline uint64_t siphash(const uint8_t* text, Py_ssize_t size) noexcept nogil:
    cdef uint64_t v[4]
    cdef uint64_t word
    cdef Py_ssize_t i
    v[0], v[1] = KEYS[6] ^ 0x736F6D6570736575ULL, KEYS[7] ^ 0x646F72616E646F6DULL
    v[2], v[3] = KEYS[6] ^ 0x6C7967656E657261ULL, KEYS[7] ^ 0x7465646279746573ULL
    for i in range(size >> 3):
        memcpy(&word, text + 8 * i, 8)
        absorb(v, word)
    absorb(v, word_of(text + (size & ~7), size & 7, 0) ^ (<uint64_t>size << 56))
    v[2] ^= 0xFF
    for i in range(3):
        sip_round(v)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


cdef inline uint32_t hash_of(const uint8_t* text, Py_ssize_t size) noexcept nogil:
    """`text` must be readable for MULTIPLIED bytes past its end.

    A short token gets Thorup's pair-multiply-shift, which is strongly universal. The last steps are
    one-to-one, and break up the even spacing that would make long runs of full buckets.
    """
    if size > MULTIPLIED:
        return <uint32_t>siphash(text, size)
    cdef uint64_t a = word_of(text, size, 0), b = word_of(text, size, 1)
    cdef uint32_t hash = <uint32_t>((
        (<uint32_t>a + KEYS[0]) * ((a >> 32) + KEYS[1])
        + (<uint32_t>b + KEYS[2]) * ((b >> 32) + KEYS[3])
        + size * KEYS[4] + KEYS[5]
    ) >> 32)
    hash = (hash ^ hash >> 15) * 0x2C1B3C6DU
    return hash ^ hash >> 15


cdef inline bint same_text(const uint8_t* a, const uint8_t* b, Py_ssize_t size) noexcept nogil:
    if size > MULTIPLIED:
        return memcmp(a, b, size) == 0
    return not (
        word_of(a, size, 0) ^ word_of(b, size, 0) | word_of(a, size, 1) ^ word_of(b, size, 1)
    )
