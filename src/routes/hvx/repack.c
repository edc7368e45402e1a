#include "src/routes/hvx/repack.h"

#include <math.h>
#include <string.h>

#include "src/graph/shape.h"
#include "wire/unpack.h"

enum { SCALE_BITS = 15 };

// One row of plain weights, and where it goes: a column of a tile.
typedef struct column {
    uint8_t *plain;
    uint8_t *tile;
    uint32_t index;
    uint32_t k;
    hl_type type;
} column;

static int16_t *half_at(const column *c, uint32_t offset) {
    return (int16_t *)(c->tile + offset);
}

// A row's float16 numbers become 16-bit fixed point: its weights, or the scales of its blocks.
static uint32_t number_count(const column *c) {
    return hl_wire_units(c->type, c->k);
}

static uint16_t *plain_number(const column *c, uint32_t i) {
    return (uint16_t *)(c->plain + (size_t)i * hl_wire_unit_bytes(c->type));
}

static int16_t *packed_number(const column *c, uint32_t i) {
    return half_at(c, c->type == HL_Q4_0   ? hl_w4_scale_at(c->index, i)
                      : c->type == HL_Q8_0 ? hl_w8_scale_at(c->index, i)
                                           : hl_w16_value_at(c->index, i));
}

static int exponent_bias(const column *c) {
    return c->type == HL_Q8_0 ? HL_W8_DROPPED_BITS : 0;
}

static void pack_numbers(const column *c) {
    uint16_t peak = 0;
    for (uint32_t i = 0; i < number_count(c); i++)
        peak = (uint16_t)hl_max_u32(peak, *plain_number(c, i) & 0x7fff);
    int16_t *stored_exponent = half_at(c, hl_tile_lane_at(c->index));
    if (peak == 0 || !isfinite(hl_f16_to_f32(peak))) {
        *stored_exponent = peak == 0 ? HL_EXPONENT_ZERO : HL_EXPONENT_NAN;
        return;
    }
    const int exponent =
        ilogbf(hl_f16_to_f32(peak)) + 1 - (c->type == HL_F16 ? HL_W16_BITS : SCALE_BITS);
    const float factor = ldexpf(1, -exponent);
    *stored_exponent = (int16_t)(exponent + exponent_bias(c));
    for (uint32_t i = 0; i < number_count(c); i++)
        *packed_number(c, i) = (int16_t)lrintf(hl_f16_to_f32(*plain_number(c, i)) * factor);
}

static void pack_floats(const column *c) {
    const float *plain = (const float *)c->plain;
    uint32_t bits = 0;
    for (uint32_t i = 0; i < c->k; i++)
        bits = hl_max_u32(bits, hl_f32_bits(fabsf(plain[i])));
    const float peak = hl_f32_from_bits(bits);
    const int exponent = isnormal(peak)   ? ilogbf(peak) + 1 - HL_W16_BITS
                         : isfinite(peak) ? HL_EXPONENT_ZERO
                                          : HL_EXPONENT_NAN;
    const double factor = ldexp(1, -exponent);
    *half_at(c, hl_tile_lane_at(c->index)) = (int16_t)exponent;
    for (uint32_t i = 0; isnormal(peak) && i < c->k; i++)
        *packed_number(c, i) = (int16_t)lrint(plain[i] * factor);
}

static void pack_column(const column *c) {
    pack_numbers(c);
    for (uint32_t first = 0; c->type == HL_Q4_0 && first < c->k; first += HL_BLOCK) {
        const hl_block_q4_0 *block = (const hl_block_q4_0 *)c->plain + first / HL_BLOCK;
        uint8_t *to = c->tile + hl_w4_nibble_at(c->index, first);
        for (uint32_t i = 0; i < HL_BLOCK; i += 2)
            to[hl_w4_nibble_at(0, i) - hl_w4_nibble_at(0, 0)] =
                (uint8_t)(hl_q4_0_nibble(block, i) | hl_q4_0_nibble(block, i + 1) << 4);
    }
    for (uint32_t k = 0; c->type == HL_Q8_0 && k < c->k; k += 4) {
        uint32_t four;
        memcpy(&four, ((const hl_block_q8_0 *)c->plain)[k / HL_BLOCK].values + k % HL_BLOCK,
               sizeof four);
        four ^= 0x80808080;
        memcpy(c->tile + hl_w8_byte_at(c->index, k), &four, sizeof four);
    }
}

static void unpack_column(const column *c) {
    hl_unpack_row(c->type, c->tile, c->index, c->k, c->plain);
}

static void for_each_column(uint8_t *plain, uint8_t *packed, const hl_shape *shape,
                            void (*visit)(const column *)) {
    const uint32_t k = (uint32_t)hl_dim(shape, -1), n = (uint32_t)hl_dim(shape, -2);
    const size_t tile_bytes = hl_tile_bytes(hl_packed_layout(shape->type), k);
    for (int64_t matrix = 0; matrix < hl_shape_elements(shape) / k / n; matrix++) {
        for (uint32_t row = 0; row < n; row++, plain += hl_row_bytes(shape))
            visit(&(column){plain, packed + row / HL_TILE_COLUMNS * tile_bytes,
                            row % HL_TILE_COLUMNS, k, shape->type});
        packed += hl_ceil_div(n, HL_TILE_COLUMNS) * tile_bytes;
    }
}

uint64_t hl_packed_weights_bytes(const hl_shape *shape) {
    const int64_t k = hl_dim(shape, -1), n = hl_dim(shape, -2);
    return (uint64_t)(hl_shape_elements(shape) / k / n) *
           hl_packed_matrix_bytes(hl_packed_layout(shape->type), (uint32_t)n, (uint32_t)k);
}

void hl_pack_weights(uint8_t *packed, const uint8_t *plain, const hl_shape *shape) {
    memset(packed, 0, hl_packed_weights_bytes(shape));
    for_each_column((uint8_t *)plain, packed, shape,
                    shape->type == HL_F32 ? pack_floats : pack_column);
}

void hl_unpack_weights(uint8_t *plain, const uint8_t *packed, const hl_shape *shape) {
    for_each_column(plain, (uint8_t *)packed, shape, unpack_column);
}
