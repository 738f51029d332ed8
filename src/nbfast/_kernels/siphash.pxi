# SipHash-1-3 (Aumasson and Bernstein) under a key drawn for each process, so that nobody
# can craft tokens that collide. Hashes are never saved.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

import os

cdef uint64_t key0 = int.from_bytes(os.urandom(8), "little")
cdef uint64_t key1 = int.from_bytes(os.urandom(8), "little")
# Eight bytes read from n before the middle are a mask for the first n bytes of a word.
cdef const char* MASKS = b"\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\0\0\0\0"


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
    """`text` must be readable for 8 bytes past its end."""
    cdef uint64_t v[4]
    cdef uint64_t word, mask
    cdef Py_ssize_t i
    v[0], v[1] = key0 ^ 0x736F6D6570736575ULL, key1 ^ 0x646F72616E646F6DULL
    v[2], v[3] = key0 ^ 0x6C7967656E657261ULL, key1 ^ 0x7465646279746573ULL
    for i in range(size >> 3):
        memcpy(&word, text + 8 * i, 8)
        absorb(v, word)
    memcpy(&word, text + (size & ~7), 8)
    memcpy(&mask, MASKS + 8 - (size & 7), 8)
    absorb(v, (word & mask) ^ (<uint64_t>size << 56))
    v[2] ^= 0xFF
    for i in range(3):
        sip_round(v)
    return v[0] ^ v[1] ^ v[2] ^ v[3]
