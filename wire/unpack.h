// From a column of a packed tile back to its row of plain weights. The host reads packed memory
// with this, and the DSP gathers rows with it, so both see the same numbers. Whatever a tile holds,
// only the tile is read and only the row is written.
#ifndef HL_WIRE_UNPACK_H
#define HL_WIRE_UNPACK_H

#include "wire/blocks.h"
#include "wire/packed.h"

static inline int16_t hl_tile_half(const uint8_t *tile, uint32_t offset) {
    return *(const int16_t *)(tile + offset);
}

// What a step of the column's fixed-point numbers stands for.
static inline float hl_column_step(const uint8_t *tile, uint32_t column, int dropped_bits) {
    const int exponent = hl_tile_half(tile, hl_tile_lane_at(column)) - dropped_bits;
    if (exponent > 127)
        return __builtin_nanf("");
    return exponent < -126 ? 0 : hl_f32_from_bits((uint32_t)(exponent + 127) << 23);
}

// Rounding only ever took bits away, so each number is a float16 again.
static inline uint16_t hl_unpack_number(const uint8_t *tile, uint32_t offset, float step) {
    return __builtin_isnan(step) ? 0x7e00 : hl_f32_to_f16((float)hl_tile_half(tile, offset) * step);
}

// `type` has a layout, and the row has k elements.
static inline void hl_unpack_row(uint32_t type, const uint8_t *tile, uint32_t column, uint32_t k,
                                 uint8_t *plain) {
    const uint32_t layout = hl_weights_layout(type);
    const float step =
        hl_column_step(tile, column, layout == HL_LAYOUT_W8 ? HL_W8_DROPPED_BITS : 0);
    if (layout == HL_LAYOUT_W16) {
        for (uint32_t i = 0; i < k; i++)
            ((uint16_t *)plain)[i] = hl_unpack_number(tile, hl_w16_value_at(column, i), step);
        return;
    }
    const bool nibbles = layout == HL_LAYOUT_W4;
    hl_block_parts parts = {0};
    for (uint32_t block = 0; block < k / HL_BLOCK; block++, plain += hl_wire_unit_bytes(type)) {
        parts.scale = hl_unpack_number(
            tile, nibbles ? hl_w4_scale_at(column, block) : hl_w8_scale_at(column, block), step);
        for (uint32_t i = 0, at = block * HL_BLOCK; i < HL_BLOCK; i++, at++)
            parts.codes[i] = (uint8_t)(nibbles ? tile[hl_w4_nibble_at(column, at)] >> i % 2 * 4 & 15
                                               : tile[hl_w8_byte_at(column, at)]);
        hl_block_join(type, &parts, plain);
    }
}

#endif
