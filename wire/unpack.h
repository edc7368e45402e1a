// Turns a column of a tile back into a row of its own type, with exactly the values that the tile
// stands for. Packing only ever took bits away from a number, so it fits its format again.
// The host reads packed memory with this, and the DSP gathers rows with it, so both see the same
// numbers. Whatever a tile holds, only the tile is read and only the row is written.
#ifndef HL_WIRE_UNPACK_H
#define HL_WIRE_UNPACK_H

#include "wire/blocks.h"
#include "wire/packed.h"

typedef struct hl_tile_column {
    const uint8_t *tile;
    uint32_t type, k, index;
} hl_tile_column;

static inline int hl_tile_half(const hl_tile_column *c, uint32_t offset) {
    return *(const int16_t *)(c->tile + offset);
}

// number * 2^exponent, in two steps, as a power of two may be too small for a float.
static inline float hl_from_fixed(int number, int exponent) {
    if (exponent > HL_EXPONENT_NAN / 2)
        return hl_f32_from_bits(0x7fc00000);
    if (exponent < HL_EXPONENT_ZERO / 2)
        return 0;
    return (float)number * hl_f32_from_bits((uint32_t)(127 + exponent / 2) << 23) *
           hl_f32_from_bits((uint32_t)(127 + exponent - exponent / 2) << 23);
}

static inline void hl_unpack_codes(const hl_tile_column *c, uint32_t block, uint8_t *codes) {
    const hl_tile_format *f = hl_tile_format_of(c->type);
    if (f->layout == HL_LAYOUT_W4) {
        const uint8_t *byte = c->tile + hl_w4_codes_at(c->type, c->k, c->index, block);
        for (uint32_t i = 0; i < HL_BLOCK; i += 2, byte += HL_VECTOR_BYTES) {
            codes[i] = *byte & 15;
            codes[i + 1] = *byte >> 4;
        }
        return;
    }
    const uint8_t *first = c->tile + hl_w8_codes_at(c->type, c->k, c->index, block);
    for (uint32_t j = 0; j < 4; j++) {
        uint64_t string = 0;
        for (uint32_t byte = 0; byte < f->bits; byte++)
            string |= (uint64_t)first[byte * 2 * HL_VECTOR_BYTES + j] << 8 * byte;
        for (uint32_t i = j; i < HL_BLOCK; i += 4, string >>= f->bits)
            codes[i] = (uint8_t)(string & ((1u << f->bits) - 1));
    }
}

// Those of the super-block's block number i.
static inline void hl_unpack_factors(const hl_tile_column *c, uint32_t block, uint32_t i,
                                     hl_block_parts *parts) {
    const uint8_t *bytes = c->tile + hl_tile_scales_at(c->type, c->k, c->index, block);
    const uint32_t shift = hl_tile_format_of(c->type)->factor_shift;
    const int8_t first = (int8_t)((int8_t)bytes[0] >> shift);
    const int8_t second = (int8_t)((int8_t)bytes[1] >> shift);
    if (hl_block_format_of(c->type)->group == HL_BLOCK) {
        parts->scales[i] = first;
        parts->mins[i] = second;
    } else if (c->type != HL_WIRE_Q2_K) {
        parts->scales[2 * i] = first;
        parts->scales[2 * i + 1] = second;
    } else {
        for (uint32_t g = 0; g < 2; g++) {
            parts->scales[2 * i + g] = (int8_t)(bytes[0] >> 4 * g & 15);
            parts->mins[2 * i + g] = (int8_t)-(bytes[1] >> 4 * g & 15);
        }
    }
}

static inline void hl_unpack_unit(const hl_tile_column *c, uint32_t unit, void *out) {
    const uint32_t blocks = hl_wire_unit_elements(c->type) / HL_BLOCK;
    const int exponent = hl_tile_half(c, hl_tile_lane_at(c->index));
    const int scale = hl_tile_half(c, hl_tile_number_at(c->type, c->k, c->index, unit, false));
    const int scale_exponent = exponent + hl_tile_scale_exponent(c->type);
    hl_block_parts parts = {0};
    // MXFP4's scale is a power of two, so only its codes can make a block zero.
    for (uint32_t i = 0; i < blocks && (scale != 0 || c->type != HL_WIRE_MXFP4); i++) {
        hl_unpack_codes(c, unit * blocks + i, parts.codes + i * HL_BLOCK);
        if (blocks > 1)
            hl_unpack_factors(c, unit * blocks + i, i, &parts);
    }
    if (c->type != HL_WIRE_MXFP4)
        parts.scale = hl_f32_to_f16(hl_from_fixed(scale, scale_exponent));
    else if (scale != 0)
        parts.scale = (uint16_t)(128 + scale_exponent + __builtin_ctz((uint32_t)scale));
    if (hl_block_format_of(c->type)->min_at) {
        const int min = hl_tile_half(c, hl_tile_number_at(c->type, c->k, c->index, unit, true));
        parts.min = hl_f32_to_f16(hl_from_fixed(min, exponent + hl_tile_min_exponent(c->type)));
    }
    hl_block_join(c->type, &parts, out);
}

static inline void hl_unpack_floats(const hl_tile_column *c, void *plain) {
    const int exponent = hl_tile_half(c, hl_tile_lane_at(c->index));
    for (uint32_t i = 0; i < c->k; i++) {
        const float x = hl_from_fixed(hl_tile_half(c, hl_w16_value_at(c->index, i)), exponent);
        if (c->type == HL_WIRE_F32)
            ((float *)plain)[i] = x;
        else
            ((uint16_t *)plain)[i] = c->type == HL_WIRE_F16 ? hl_f32_to_f16(x) : hl_f32_to_bf16(x);
    }
}

static inline void hl_unpack_row(uint32_t type, const uint8_t *tile, uint32_t column, uint32_t k,
                                 uint8_t *plain) {
    const hl_tile_column c = {tile, type, k, column};
    if (!hl_wire_is_blocked(type)) {
        hl_unpack_floats(&c, plain);
        return;
    }
    for (uint32_t unit = 0; unit < hl_wire_units(type, k); unit++)
        hl_unpack_unit(&c, unit, plain + unit * hl_wire_unit_bytes(type));
}

#endif
