// The packed operands of matrix multiplication.
//
// Weights are cut into tiles of 64 output columns, so that a vector lane is an output and no sum
// ever crosses lanes. Activations are the scalar operand of the multiplies, in blocks of 32 that
// each have their own scale. For a row of activations and a column of weights:
//
//     y = 2^(row.exponent + column exponent) * (row.start + sum over blocks of (dot >> shift))
//
// All of that is integer arithmetic, so neither the order of the blocks nor the number of rows
// that are computed together changes a bit of the result.
#ifndef HL_WIRE_PACKED_H
#define HL_WIRE_PACKED_H

#include "wire/scalars.h"

enum {
    HL_LAYOUT_W4,  // 4-bit weights with a scale per block; 8-bit activations in block pairs.
    HL_LAYOUT_W8,  // 8-bit weights with a scale per block; 8-bit activations.
    HL_LAYOUT_W16, // 15-bit weights; 15-bit activations, and 15 more bits where a row needs them.
    HL_LAYOUT_COUNT,
};

enum {
    HL_TILE_COLUMNS = 64,
    HL_MAX_DEPTH = 1 << 24,
    // Exponents that stand for a whole row or column. NaN outweighs zero when they are added.
    HL_EXPONENT_ZERO = -2000,
    HL_EXPONENT_NAN = 10000,
};

// The layout that weights of a type are kept in, or HL_LAYOUT_COUNT if they are left as they are.
static inline uint32_t hl_weights_layout(uint32_t type) {
    return type == HL_WIRE_Q4_0   ? HL_LAYOUT_W4
           : type == HL_WIRE_Q8_0 ? HL_LAYOUT_W8
           : type == HL_WIRE_F16  ? HL_LAYOUT_W16
                                  : HL_LAYOUT_COUNT;
}

// The blocks along a depth of k. W4 works on two at a time.
static inline uint32_t hl_packed_blocks(uint32_t layout, uint32_t k) {
    const uint32_t blocks = hl_ceil_div(k, HL_BLOCK);
    return layout == HL_LAYOUT_W4 ? blocks + blocks % 2 : blocks;
}

// --- Weights. A tile is one vector of int16 column exponents, then its blocks. ---

static inline uint32_t hl_tile_block_vectors(uint32_t layout) {
    return layout == HL_LAYOUT_W4 ? 9 : layout == HL_LAYOUT_W8 ? 17 : 32;
}

static inline uint32_t hl_tile_bytes(uint32_t layout, uint32_t k) {
    return (1 + hl_packed_blocks(layout, k) * hl_tile_block_vectors(layout)) * HL_VECTOR_BYTES;
}

static inline uint64_t hl_packed_matrix_bytes(uint32_t layout, uint32_t columns, uint32_t k) {
    return (uint64_t)hl_ceil_div(columns, HL_TILE_COLUMNS) * hl_tile_bytes(layout, k);
}

// Each function below gives a byte offset in a tile.

// A column's halfword lane. Widening a vector leaves columns 0 to 31 in the low half of the pair.
static inline uint32_t hl_tile_lane_at(uint32_t column) {
    return column % 32 * 4 + column / 32 * 2;
}

// W4: two blocks are 16 vectors of nibbles, then their two vectors of int16 scales. A halfword
// holds elements k (low nibble) and k + 1 of the first block, then those of the second: the
// operand order of vmpa. A weight is (nibble - 8) * scale * 2^exponent.
static inline uint32_t hl_w4_nibble_at(uint32_t column, uint32_t k) {
    const uint32_t vector = 1 + k / 64 * 18 + k % 32 / 2;
    return vector * HL_VECTOR_BYTES + hl_tile_lane_at(column) + k / 32 % 2;
}

static inline uint32_t hl_w4_scale_at(uint32_t column, uint32_t block) {
    return (1 + block / 2 * 18 + 16 + block % 2) * HL_VECTOR_BYTES + hl_tile_lane_at(column);
}

// W8: a block is 16 vectors of bytes, then one of int16 scales. A vector holds 4 consecutive
// elements of 32 columns: the operand order of vrmpy. A weight is
// (byte - 128) / 16 * scale * 2^exponent, as dot products drop 4 bits to fit in 16.
enum { HL_W8_DROPPED_BITS = 4 };

static inline uint32_t hl_w8_byte_at(uint32_t column, uint32_t k) {
    const uint32_t vector = 1 + k / 32 * 17 + k % 32 / 4 * 2 + column / 32;
    return vector * HL_VECTOR_BYTES + column % 32 * 4 + k % 4;
}

static inline uint32_t hl_w8_scale_at(uint32_t column, uint32_t block) {
    return (1 + block * 17 + 16) * HL_VECTOR_BYTES + hl_tile_lane_at(column);
}

// W16: a vector holds 2 consecutive elements of 32 columns: the operand order of vdmpy. A weight
// is value * 2^exponent, where |value| <= 2^14, so that 8 products add up within 32 bits.
enum { HL_W16_BITS = 14 };

static inline uint32_t hl_w16_value_at(uint32_t column, uint32_t k) {
    return (1 + k / 2 * 2 + column / 32) * HL_VECTOR_BYTES + column % 32 * 4 + k % 2 * 2;
}

// --- Activations. A row is one vector of header, its blocks' terms, then their values. ---

typedef struct hl_row_header {
    int32_t exponent;
    int32_t start;  // Half a unit per shift, which cancels their rounding down.
    int32_t refine; // W16: the row has outliers, so the second plane of values must be added.
} hl_row_header;

typedef struct hl_block_terms {
    _Alignas(8) int32_t scale; // W4, W8: a Q15 factor for the weights' scale, in both halfwords.
    int32_t shift;
    int32_t offset;       // W4, W8: what cancels the zero point of the weights.
    int32_t refine_shift; // W16: the shift for the second plane.
} hl_block_terms;

static inline uint32_t hl_row_values_at(uint32_t k) {
    return HL_VECTOR_BYTES + hl_ceil_div(k, 8 * HL_BLOCK) * 8 * (uint32_t)sizeof(hl_block_terms);
}

static inline uint32_t hl_row_plane_bytes(uint32_t layout, uint32_t k) {
    return hl_ceil_div(k, 4 * HL_BLOCK) * 4 * HL_BLOCK * (layout == HL_LAYOUT_W16 ? 2 : 1);
}

static inline uint32_t hl_packed_row_bytes(uint32_t layout, uint32_t k) {
    return hl_row_values_at(k) + hl_row_plane_bytes(layout, k) * (layout == HL_LAYOUT_W16 ? 2 : 1);
}

#endif
