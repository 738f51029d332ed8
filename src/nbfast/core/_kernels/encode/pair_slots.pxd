# cython: language_level=3, wraparound=False, cdivision=True
# Finds the offsets of a block's pairs from those of its columns, so that X is encoded once.
# `bins` has the block's bins for each joint column.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uintptr_t

from ..common cimport Encoding, Pair
from ..vector cimport nbf_tile
from .tiles cimport Block


cdef enum:
    TILE_PAIRS = 16  # few, since a pair's part of the table is large
    COLUMN_PADDING = 16  # offsets after each column of a tile, for which `offsets_room` allows


cdef inline void note_bins(
    const Encoding* encoding, const Block* block, const nbf_tile* tile, uint8_t* bins
) noexcept nogil:
    """Keep the bins of the joint columns in a tile that `read_offsets` made."""
    cdef Py_ssize_t r, c, place, rows = tile.rows, down = tile.row_step
    cdef const uint8_t* bin_at = encoding.bins
    cdef const uint32_t* offsets
    if not encoding.n_joint_columns:
        return
    for c in range(tile.columns):
        place = encoding.places[block.first + c]
        offsets = <const uint32_t*>tile.cells + c * tile.column_step
        if place >= 0:
            for r in range(rows):
                bins[place * rows + r] = bin_at[offsets[r * down]]


cdef inline uint32_t offset_of(Pair pair, uint8_t a, uint8_t b, uint32_t step) noexcept nogil:
    """Return the table offset of a pair whose columns are in joint bins `a` and `b`."""
    return pair.base + <uint16_t>(a * <uint16_t>pair.stride + b) * step


cdef inline void read_pair_offsets(
    const Encoding* encoding, const Block* block, const uint8_t* bins, uint32_t* out,
    nbf_tile* tile,
) noexcept nogil:
    """Write the table offsets of a block of pairs to `out`, and describe them in `tile`.

    The block's "columns" are pairs, and `note_bins` must have filled `bins` for the same rows.
    """
    cdef Py_ssize_t r, c, rows = block.rows
    cdef uint32_t step = <uint32_t>encoding.step
    cdef Pair pair
    if rows == 1:  # too few for the preamble of a vector loop
        tile[0] = nbf_tile(out, 1, block.columns, 1, 1, <uintptr_t>out, 0)
        for c in range(block.columns):
            pair = encoding.pairs[block.first + c]
            out[c] = offset_of(pair, bins[pair.first], bins[pair.second], step)
        return
    tile[0] = nbf_tile(out, rows, block.columns, 1, rows + COLUMN_PADDING, <uintptr_t>out, 0)
    for c in range(block.columns):
        pair = encoding.pairs[block.first + c]
        for r in range(rows):
            out[r] = offset_of(
                pair, bins[pair.first * rows + r], bins[pair.second * rows + r], step
            )
        out += rows + COLUMN_PADDING
