#include "src/routes/hvx/repack.h"

#include <math.h>
#include <string.h>

#include "src/graph/shape.h"
#include "wire/unpack.h"

enum { SCALE_BITS = 15 };

// One row of plain weights, and where it goes: a column of a tile.
typedef struct column {
    const uint8_t *plain;
    uint8_t *tile;
    uint32_t index;
    uint32_t k;
    hl_type type;
} column;

static void set_half(const column *c, uint32_t offset, long value) {
    *(int16_t *)(c->tile + offset) = (int16_t)value;
}

// Gives the column the least exponent under which `peak` has `bits` bits. Returns the factor that
// takes numbers to fixed point, or 0 if the column is all zero or NaN.
static double set_exponent(const column *c, double peak, int bits) {
    const bool ordinary = peak != 0 && isfinite(peak);
    const int exponent = ordinary    ? ilogb(peak) + 1 - bits
                         : peak == 0 ? HL_EXPONENT_ZERO
                                     : HL_EXPONENT_NAN;
    set_half(c, hl_tile_lane_at(c->index), exponent);
    return ordinary ? ldexp(1, -exponent) : 0;
}

// --- Floats ---

static float plain_float(const column *c, uint32_t i) {
    if (c->type == HL_F32)
        return ((const float *)c->plain)[i];
    const uint16_t half = ((const uint16_t *)c->plain)[i];
    return c->type == HL_F16 ? hl_f16_to_f32(half) : hl_bf16_to_f32(half);
}

static void pack_floats(const column *c) {
    uint32_t bits = 0;
    for (uint32_t i = 0; i < c->k; i++)
        bits = hl_max_u32(bits, hl_f32_bits(fabsf(plain_float(c, i))));
    const float peak = hl_f32_from_bits(bits);
    const double factor = set_exponent(c, fpclassify(peak) == FP_SUBNORMAL ? 0 : peak, HL_W16_BITS);
    for (uint32_t i = 0; factor != 0 && i < c->k; i++)
        set_half(c, hl_w16_value_at(c->index, i), lrint(plain_float(c, i) * factor));
}

// --- Blocks ---

static const uint8_t *plain_unit(const column *c, uint32_t unit) {
    return c->plain + (size_t)unit * hl_wire_unit_bytes(c->type);
}

static double larger_magnitude(double peak, double x) {
    return fabs(x) > peak || isnan(x) ? fabs(x) : peak;
}

// The greatest of what must fit in 16 bits: each scale and min, and an eighth of each weight that
// they can make, which is what a row of activations leaves room for in its sums.
static double column_peak(const column *c) {
    const hl_block_format *f = hl_block_format_of(c->type);
    const double scale_unit = ldexp(1, -hl_tile_scale_exponent(c->type));
    const double min_unit = ldexp(1, -hl_tile_min_exponent(c->type));
    // Formats with a table of levels have dropped enough bits for them.
    const int levels = f->levels == HL_LEVELS_LINEAR ? 1 << hl_tile_format_of(c->type)->bits : 1;
    double peak = 0;
    for (uint32_t unit = 0; unit < hl_wire_units(c->type, c->k); unit++) {
        hl_block_parts parts;
        hl_block_split_scales(c->type, plain_unit(c, unit), &parts);
        const double scale = hl_block_scale(c->type, parts.scale);
        const double min = f->min_at ? hl_block_scale(c->type, parts.min) : 0;
        peak = larger_magnitude(larger_magnitude(peak, scale * scale_unit), min * min_unit);
        for (uint32_t g = 0; g < hl_block_groups(c->type); g++) {
            const double step = scale * parts.scales[g],
                         first = min * parts.mins[g] - f->zero * step;
            peak = larger_magnitude(peak, first / 8);
            peak = larger_magnitude(peak, (first + (levels - 1) * step) / 8);
        }
    }
    return peak;
}

static void pack_nibbles(const column *c, uint32_t block, const uint8_t *codes) {
    uint8_t *byte = c->tile + hl_w4_codes_at(c->type, c->k, c->index, block);
    for (size_t i = 0; i < HL_BLOCK / 2; i++)
        byte[i * HL_VECTOR_BYTES] = (uint8_t)(codes[2 * i] | codes[2 * i + 1] << 4);
}

// Builds a word's four strings of bits side by side.
static void pack_strings(const column *c, uint32_t block, const uint8_t *codes) {
    const uint32_t bits = hl_tile_format_of(c->type)->bits, ones = 0x01010101;
    uint32_t words[8 + 1] = {0};
    for (uint32_t i = 0; i < HL_BLOCK / 4; i++) {
        const uint32_t at = i * bits / 8, shift = i * bits % 8, fitting = ones * (255u >> shift);
        uint32_t four;
        memcpy(&four, codes + 4 * (size_t)i, sizeof four);
        words[at] |= (four & fitting) << shift;
        words[at + 1] |= (four & ~fitting) >> (8 - shift);
    }
    uint8_t *first = c->tile + hl_w8_codes_at(c->type, c->k, c->index, block);
    for (size_t i = 0; i < bits; i++)
        memcpy(first + i * 2 * HL_VECTOR_BYTES, &words[i], sizeof *words);
}

// Those of the super-block's block number i.
static void pack_factors(const column *c, uint32_t block, size_t i, const hl_block_parts *parts) {
    uint8_t *bytes = c->tile + hl_tile_scales_at(c->type, c->k, c->index, block);
    if (c->type == HL_Q2_K) {
        bytes[0] = (uint8_t)(parts->scales[2 * i] + 16 * parts->scales[2 * i + 1]);
        bytes[1] = (uint8_t)-(parts->mins[2 * i] + 16 * parts->mins[2 * i + 1]);
        return;
    }
    const bool whole = hl_block_format_of(c->type)->group == HL_BLOCK;
    const int gain = 1 << hl_tile_format_of(c->type)->factor_shift;
    bytes[0] = (uint8_t)(gain * parts->scales[whole ? i : 2 * i]);
    bytes[1] = (uint8_t)(gain * (whole ? parts->mins[i] : parts->scales[2 * i + 1]));
}

static void pack_blocks(const column *c) {
    const uint32_t blocks = hl_wire_unit_elements(c->type) / HL_BLOCK;
    const double factor = set_exponent(c, column_peak(c), SCALE_BITS);
    const double factors[] = {ldexp(factor, -hl_tile_scale_exponent(c->type)),
                              ldexp(factor, -hl_tile_min_exponent(c->type))};
    const uint32_t numbers = factor == 0 ? 0 : hl_block_format_of(c->type)->min_at ? 2 : 1;
    for (uint32_t unit = 0; unit < hl_wire_units(c->type, c->k); unit++) {
        hl_block_parts parts;
        hl_block_split(c->type, plain_unit(c, unit), &parts);
        for (uint32_t i = 0; i < numbers; i++)
            set_half(c, hl_tile_number_at(c->type, c->k, c->index, unit, i),
                     lrint(hl_block_scale(c->type, i ? parts.min : parts.scale) * factors[i]));
        for (uint32_t i = 0; i < blocks; i++) {
            (hl_weights_layout(c->type) == HL_LAYOUT_W4 ? pack_nibbles : pack_strings)(
                c, unit * blocks + i, parts.codes + (size_t)i * HL_BLOCK);
            if (blocks > 1)
                pack_factors(c, unit * blocks + i, i, &parts);
        }
    }
}

// --- Tensors ---

// Where the tile of a row starts. Each matrix has its own tiles.
static size_t tile_at(const hl_shape *shape, int64_t row) {
    const int64_t n = hl_dim(shape, -2);
    const int64_t tile =
        row / n * hl_ceil_div((uint32_t)n, HL_TILE_COLUMNS) + row % n / HL_TILE_COLUMNS;
    return (size_t)tile * hl_tile_bytes(shape->type, (uint32_t)hl_dim(shape, -1));
}

static uint32_t column_of(const hl_shape *shape, int64_t row) {
    return (uint32_t)(row % hl_dim(shape, -2) % HL_TILE_COLUMNS);
}

static int64_t row_count(const hl_shape *shape) {
    return hl_shape_elements(shape) / hl_dim(shape, -1);
}

uint64_t hl_packed_weights_bytes(const hl_shape *shape) {
    const int64_t k = hl_dim(shape, -1), n = hl_dim(shape, -2);
    return (uint64_t)(row_count(shape) / n) * hl_tiles_bytes(shape->type, (uint32_t)n, (uint32_t)k);
}

void hl_pack_weights(uint8_t *packed, const uint8_t *plain, const hl_shape *shape) {
    memset(packed, 0, hl_packed_weights_bytes(shape));
    for (int64_t row = 0; row < row_count(shape); row++, plain += hl_row_bytes(shape))
        (hl_wire_is_blocked(shape->type) ? pack_blocks : pack_floats)(
            &(column){plain, packed + tile_at(shape, row), column_of(shape, row),
                      (uint32_t)hl_dim(shape, -1), shape->type});
}

void hl_unpack_weights(uint8_t *plain, const uint8_t *packed, const hl_shape *shape) {
    for (int64_t row = 0; row < row_count(shape); row++, plain += hl_row_bytes(shape))
        hl_unpack_row(shape->type, packed + tile_at(shape, row), column_of(shape, row),
                      (uint32_t)hl_dim(shape, -1), plain);
}
