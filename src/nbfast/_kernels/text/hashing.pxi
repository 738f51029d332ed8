# Hashes of UTF-8. Their keys are drawn for each process, so that nobody can craft strings that
# collide. Hashes are never saved.

import os

cdef enum:
    BLOCK = 16  # bytes that are multiplied in one step
    MULTIPLIED = 4 * BLOCK  # bytes; a longer string gets SipHash-1-3 (Aumasson and Bernstein)
    N_KEYS = 4 + MULTIPLIED // 4

# The first two keys are for SipHash, and the next two for a string's size. Each of the others is
# for four bytes of a string.
cdef uint64_t KEYS[N_KEYS]
cdef bytes _random = os.urandom(sizeof(KEYS))
memcpy(KEYS, <const char*>_random, sizeof(KEYS))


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
    v[0] = KEYS[0] ^ 0x736F6D6570736575ULL
    v[1] = KEYS[1] ^ 0x646F72616E646F6DULL
    v[2] = KEYS[0] ^ 0x6C7967656E657261ULL
    v[3] = KEYS[1] ^ 0x7465646279746573ULL
    for i in range(size >> 3):
        memcpy(&word, text + 8 * i, 8)
        absorb(v, word)
    absorb(v, word_of(text + (size & ~7), size & 7, 0) ^ (<uint64_t>size << 56))
    v[2] ^= 0xFF
    for i in range(3):
        sip_round(v)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


cdef inline uint64_t multiplied(uint64_t word, const uint64_t* keys) noexcept nogil:
    """Return one word's part of Thorup's pair-multiply-shift, which is strongly universal."""
    return (<uint32_t>word + keys[0]) * ((word >> 32) + keys[1])


cdef inline uint32_t finished(uint64_t products, uint32_t last) noexcept nogil:
    """Return the hash of the words whose `multiplied` sum to `products`, and four more bytes.

    The last steps are one-to-one, and break up the even spacing that would make long runs of full
    buckets.
    """
    cdef uint32_t hash = <uint32_t>((products + last * KEYS[2] + KEYS[3]) >> 32)
    hash = (hash ^ hash >> 15) * 0x2C1B3C6DU
    return hash ^ hash >> 15


cdef uint32_t hash_of(const uint8_t* text, Py_ssize_t size) noexcept nogil:
    """Return the hash of a string, which must be readable for BLOCK bytes past its end."""
    cdef uint64_t products = 0
    cdef Py_ssize_t left, start = 0
    if size > MULTIPLIED:
        return <uint32_t>siphash(text, size)
    while start < size:
        left = min(size - start, <Py_ssize_t>BLOCK)
        products += multiplied(word_of(text + start, left, 0), KEYS + 4 + start // 4)
        products += multiplied(word_of(text + start, left, 1), KEYS + 6 + start // 4)
        start += BLOCK
    return finished(products, <uint32_t>size)
