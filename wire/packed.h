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
//
// Three layouts serve all types. A type only sets the widths of their fields, so that its tiles are
// hardly larger than its blocks.
#ifndef HL_WIRE_PACKED_H
#define HL_WIRE_PACKED_H

#include "wire/scalars.h"

enum {
    HL_LAYOUT_W4,  // Evenly spaced 4-bit codes, and 8-bit activations, in pairs of blocks.
    HL_LAYOUT_W8,  // Any other codes, which widen to bytes; 8-bit activations.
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

// --- Weights. A tile is one vector of int16 column exponents, its planes, then its blocks. ---
//
// A block has vectors of scales, then vectors of codes. The float scale and min of blocks.h become
// int16, against the column's exponent. Where they belong to a super-block they are in the planes,
// a vector to each, and the block has the small integers of its groups, here called factors.

typedef struct hl_tile_format {
    uint8_t layout;
    uint8_t bits;          // Of a code. 0 for a type that is never packed.
    uint8_t scale_vectors; // In a block: a scale, a scale and a min, or the factors.
    uint8_t dropped_bits;  // What a dot product loses to fit in 16 bits.
    uint8_t planes;        // Scales, or scales and mins.
    uint8_t factor_shift;  // Makes a factor fill a signed byte.
} hl_tile_format;

static inline const hl_tile_format *hl_tile_format_of(uint32_t type) {
    static const hl_tile_format formats[HL_WIRE_TYPE_COUNT] = {
        [HL_WIRE_Q4_0] = {HL_LAYOUT_W4, 4, 1, 0, 0, 0},
        [HL_WIRE_Q4_1] = {HL_LAYOUT_W4, 4, 2, 0, 0, 0},
        [HL_WIRE_Q4_K] = {HL_LAYOUT_W4, 4, 1, 0, 2, 1},
        [HL_WIRE_Q2_K] = {HL_LAYOUT_W8, 2, 1, 0, 2, 3},
        [HL_WIRE_Q3_K] = {HL_LAYOUT_W8, 3, 1, 0, 1, 2},
        [HL_WIRE_MXFP4] = {HL_LAYOUT_W8, 4, 1, 1, 0, 0},
        [HL_WIRE_IQ4_NL] = {HL_LAYOUT_W8, 4, 1, 4, 0, 0},
        [HL_WIRE_IQ4_XS] = {HL_LAYOUT_W8, 4, 1, 4, 1, 2},
        [HL_WIRE_Q5_0] = {HL_LAYOUT_W8, 5, 1, 1, 0, 0},
        [HL_WIRE_Q5_1] = {HL_LAYOUT_W8, 5, 2, 1, 0, 0},
        [HL_WIRE_Q5_K] = {HL_LAYOUT_W8, 5, 1, 1, 2, 1},
        [HL_WIRE_Q6_K] = {HL_LAYOUT_W8, 6, 1, 1, 1, 0},
        [HL_WIRE_Q8_0] = {HL_LAYOUT_W8, 8, 1, 4, 0, 0},
        [HL_WIRE_F16] = {HL_LAYOUT_W16, 16, 0, 0, 0, 0},
        [HL_WIRE_BF16] = {HL_LAYOUT_W16, 16, 0, 0, 0, 0},
        [HL_WIRE_F32] = {HL_LAYOUT_W16, 16, 0, 0, 0, 0},
    };
    return &formats[type];
}

// The layout that weights of a type are kept in, or HL_LAYOUT_COUNT if they are left as they are.
static inline uint32_t hl_weights_layout(uint32_t type) {
    return type < HL_WIRE_TYPE_COUNT && hl_tile_format_of(type)->bits != 0
               ? hl_tile_format_of(type)->layout
               : HL_LAYOUT_COUNT;
}

// Whether there are tiles of this type and depth. The functions below take that for granted.
static inline bool hl_has_tiles(uint32_t type, uint32_t k) {
    return hl_weights_layout(type) != HL_LAYOUT_COUNT && k > 0 && k <= HL_MAX_DEPTH &&
           k % hl_wire_unit_elements(type) == 0;
}

// The blocks along a depth of k. W4 works on two at a time.
static inline uint32_t hl_packed_blocks(uint32_t layout, uint32_t k) {
    const uint32_t blocks = hl_ceil_div(k, HL_BLOCK);
    return layout == HL_LAYOUT_W4 ? blocks + blocks % 2 : blocks;
}

static inline uint32_t hl_tile_block_vectors(uint32_t type) {
    return hl_tile_format_of(type)->scale_vectors + 2u * hl_tile_format_of(type)->bits;
}

// Where a plane starts, in vectors. The blocks follow the last.
static inline uint32_t hl_tile_plane_vector(uint32_t plane, uint32_t k) {
    return 1 + plane * (k / HL_SUPER_BLOCK);
}

static inline uint32_t hl_tile_block_vector(uint32_t type, uint32_t k, uint32_t block) {
    return hl_tile_plane_vector(hl_tile_format_of(type)->planes, k) +
           block * hl_tile_block_vectors(type);
}

static inline uint32_t hl_tile_bytes(uint32_t type, uint32_t k) {
    const uint32_t blocks = hl_packed_blocks(hl_tile_format_of(type)->layout, k);
    return hl_tile_block_vector(type, k, blocks) * HL_VECTOR_BYTES;
}

static inline uint64_t hl_tiles_bytes(uint32_t type, uint32_t columns, uint32_t k) {
    return (uint64_t)hl_ceil_div(columns, HL_TILE_COLUMNS) * hl_tile_bytes(type, k);
}

// A scale is its int16 times 2^(column exponent + this). Factors count as fractions of 128.
static inline int hl_tile_scale_exponent(uint32_t type) {
    const hl_tile_format *f = hl_tile_format_of(type);
    return (f->planes ? f->factor_shift - 7 : 0) - f->dropped_bits;
}

// The same for a min. All but Q2_K's are in units of 8, to be averaged with a scale.
static inline int hl_tile_min_exponent(uint32_t type) {
    return hl_tile_scale_exponent(type) + hl_tile_format_of(type)->dropped_bits +
           (type == HL_WIRE_Q2_K ? 0 : 3);
}

// Each function below gives a byte offset in a tile of depth k.

// A column's halfword lane. Widening a vector leaves columns 0 to 31 in the low half of the pair.
static inline uint32_t hl_tile_lane_at(uint32_t column) {
    return column % 32 * 4 + column / 32 * 2;
}

// A block's first halfword of scales. In W4, both blocks' come before the codes that they share.
// Factors are two bytes: the first group's scale, then its min or the second group's scale. Those
// of Q2_K are four nibbles, not shifted: two scales, then two negated mins.
static inline uint32_t hl_tile_scales_at(uint32_t type, uint32_t k, uint32_t column,
                                         uint32_t block) {
    const hl_tile_format *f = hl_tile_format_of(type);
    const uint32_t second = f->layout == HL_LAYOUT_W4 ? block % 2 : 0;
    const uint32_t vector = hl_tile_block_vector(type, k, block - second);
    return (vector + second * f->scale_vectors) * HL_VECTOR_BYTES + hl_tile_lane_at(column);
}

// The int16 scale of a block or super-block, or with `min`, its min.
static inline uint32_t hl_tile_number_at(uint32_t type, uint32_t k, uint32_t column, uint32_t unit,
                                         bool min) {
    if (hl_tile_format_of(type)->planes == 0)
        return hl_tile_scales_at(type, k, column, unit) + (min ? HL_VECTOR_BYTES : 0);
    return (hl_tile_plane_vector(min, k) + unit) * HL_VECTOR_BYTES + hl_tile_lane_at(column);
}

// W4: a block's first byte, with the rest a vector apart. Each has two neighbouring codes, the
// first in its low nibble, and is next to the other block's: the operand order of vmpa.
static inline uint32_t hl_w4_codes_at(uint32_t type, uint32_t k, uint32_t column, uint32_t block) {
    return hl_tile_scales_at(type, k, column, block - block % 2) +
           2u * hl_tile_format_of(type)->scale_vectors * HL_VECTOR_BYTES + block % 2;
}

// W8: a block's first word, of `bits` words that are two vectors apart. Their bytes number j form
// one little-endian string of bits, which holds codes j, j + 4 and so on. So shifts and masks give
// vectors with 4 consecutive codes of 32 columns: the operand order of vrmpy.
static inline uint32_t hl_w8_codes_at(uint32_t type, uint32_t k, uint32_t column, uint32_t block) {
    const uint32_t vector =
        hl_tile_block_vector(type, k, block) + hl_tile_format_of(type)->scale_vectors;
    return (vector + column / 32) * HL_VECTOR_BYTES + column % 32 * 4;
}

// W16: a vector holds 2 consecutive elements of 32 columns: the operand order of vdmpy. A weight
// is value * 2^exponent, where |value| <= 2^14, so that 8 products add up within 32 bits.
enum { HL_W16_BITS = 14 };

static inline uint32_t hl_w16_value_at(uint32_t column, uint32_t i) {
    return (1 + i / 2 * 2 + column / 32) * HL_VECTOR_BYTES + column % 32 * 4 + i % 2 * 2;
}

// --- Activations. A row is one vector of header, its blocks' terms, then their values. ---

typedef struct hl_row_header {
    int32_t exponent;
    int32_t start;  // Half a unit per shift, which cancels their rounding down.
    int32_t refine; // W16: the row has outliers, so the second plane of values must be added.
} hl_row_header;

// In W4 and W8, every second block has its values and its scale negated. That way, the ties that
// dot products round up do not add up along a row.
typedef struct hl_block_terms {
    // What cancels the zero of the codes. W4: -8 times the sum of the values, in both halfwords.
    // W8: the negated sums of the first 16 values and of the last.
    _Alignas(8) int32_t sums;
    int32_t scale; // W4, W8: a Q15 factor for the weights' scale, in both halfwords.
    int32_t shift;
    union {
        int32_t min_factor;   // W4, W8: 16 times the values' sum times `scale`, in both halfwords.
        int32_t refine_shift; // W16: the shift for the second plane.
    };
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
