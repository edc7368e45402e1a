// GGUF's block formats, each described once. In all of them, element i of a block, in group g, is
//
//     scale * scales[g] * level(codes[i]) + min * mins[g]
//
// where scale and min are floats, and the rest are small integers. Both products are exact in
// float32, so there is one rounding at most, and every way to compute it gives the same number.
#ifndef HL_WIRE_BLOCKS_H
#define HL_WIRE_BLOCKS_H

#include "wire/scalars.h"

// Where a list of numbers of `bits` bits lies. The first `run` of them are the lowest bits of as
// many bytes, the next `run` are the bits above those, and so on until the bytes are full. Then
// the next `run` bytes begin.
typedef struct hl_bit_field {
    uint8_t at, bits, run; // With 0 bits, the field is absent.
} hl_bit_field;

typedef enum hl_levels {
    HL_LEVELS_LINEAR, // The code minus the format's zero.
    HL_LEVELS_IQ4,
    HL_LEVELS_FP4,
} hl_levels;

// How the groups' scales and mins are kept.
typedef enum hl_grouping {
    HL_GROUPS_NONE,    // The block is one group, with a scale of 1, and a min of 1 if it has one.
    HL_GROUPS_BYTES,   // Scales are signed bytes.
    HL_GROUPS_CENTRED, // Scales have 6 bits, and count from 32.
    HL_GROUPS_NIBBLES, // All the scales, then all the negated mins.
    HL_GROUPS_SIXES,   // The same with 6 bits, in 12 bytes. See hl_sixes_read.
} hl_grouping;

typedef struct hl_block_format {
    hl_bit_field low, high; // The parts of a code. One of 8 bits is stored minus 128.
    uint8_t zero;
    uint8_t levels; // An hl_levels.
    uint8_t scale_at;
    uint8_t min_at;   // 0 if there is no min.
    uint8_t group;    // Its elements: 16 or 32.
    uint8_t grouping; // An hl_grouping.
    hl_bit_field groups_low, groups_high;
} hl_block_format;

// The type must have blocks.
static inline const hl_block_format *hl_block_format_of(uint32_t type) {
    // clang-format off
    static const hl_block_format formats[HL_WIRE_TYPE_COUNT] = {
        [HL_WIRE_Q4_0] = {{2, 4, 16}, .zero = 8, .group = 32},
        [HL_WIRE_Q4_1] = {{4, 4, 16}, .min_at = 2, .group = 32},
        [HL_WIRE_Q5_0] = {{6, 4, 16}, {2, 1, 1}, .zero = 16, .group = 32},
        [HL_WIRE_Q5_1] = {{8, 4, 16}, {4, 1, 1}, .min_at = 2, .group = 32},
        [HL_WIRE_Q8_0] = {{2, 8, 32}, .zero = 128, .group = 32},
        [HL_WIRE_IQ4_NL] = {{2, 4, 16}, .levels = HL_LEVELS_IQ4, .group = 32},
        [HL_WIRE_MXFP4] = {{1, 4, 16}, .levels = HL_LEVELS_FP4, .group = 32},
        [HL_WIRE_Q2_K] = {{16, 2, 32}, .scale_at = 80, .min_at = 82,
                          .group = 16, HL_GROUPS_NIBBLES, {0, 4, 16}},
        [HL_WIRE_Q3_K] = {{32, 2, 32}, {0, 1, 32}, .zero = 4, .scale_at = 108,
                          .group = 16, HL_GROUPS_CENTRED, {96, 4, 8}, {104, 2, 4}},
        [HL_WIRE_Q4_K] = {{16, 4, 32}, .min_at = 2,
                          .group = 32, HL_GROUPS_SIXES, {.at = 4}},
        [HL_WIRE_Q5_K] = {{48, 4, 32}, {16, 1, 32}, .min_at = 2,
                          .group = 32, HL_GROUPS_SIXES, {.at = 4}},
        [HL_WIRE_Q6_K] = {{0, 4, 64}, {128, 2, 32}, .zero = 32, .scale_at = 208,
                          .group = 16, HL_GROUPS_BYTES, {192, 8, 16}},
        [HL_WIRE_IQ4_XS] = {{8, 4, 16}, .levels = HL_LEVELS_IQ4,
                            .group = 32, HL_GROUPS_CENTRED, {4, 4, 1}, {2, 2, 1}},
    };
    // clang-format on
    return &formats[type];
}

// The 16 levels of a format that is not linear.
static inline const int8_t *hl_level_table(uint32_t levels) {
    static const int8_t tables[2][16] = {
        {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
        {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, // Twice the values of E2M1.
    };
    return tables[levels == HL_LEVELS_FP4];
}

static inline int hl_block_level(const hl_block_format *format, uint8_t code) {
    return format->levels == HL_LEVELS_LINEAR ? code - format->zero
                                              : hl_level_table(format->levels)[code];
}

// A block, taken apart with no loss. What a format lacks is 0, but see HL_GROUPS_NONE.
typedef struct hl_block_parts {
    uint16_t scale, min; // As stored: hl_block_scale gives their values.
    int8_t scales[HL_SUPER_BLOCK / 16], mins[HL_SUPER_BLOCK / 16];
    uint8_t codes[HL_SUPER_BLOCK]; // From 0 up. Only the block's own are set.
} hl_block_parts;

// The value of a stored scale or min. It is a float16, or for MXFP4 an exponent. One that is not
// finite makes its whole block one and the same NaN, on every machine.
static inline float hl_block_scale(uint32_t type, uint16_t stored) {
    if (type == HL_WIRE_MXFP4) // 2^(stored - 128)
        return hl_f32_from_bits(stored < 2 ? 1u << (21 + stored) : (stored - 1u) << 23);
    return hl_f16_to_f32((stored & 0x7c00) == 0x7c00 ? 0x7e00 : stored);
}

// Adds the field's numbers, shifted up by `place`, to `numbers`.
static inline void hl_field_read(hl_bit_field field, const uint8_t *restrict block, uint32_t place,
                                 uint8_t *restrict numbers, uint32_t count) {
    const uint32_t mask = (1u << field.bits) - 1;
    for (uint32_t i = 0, at = field.at; field.bits != 0 && i < count; at += field.run)
        for (uint32_t shift = 0; shift < 8; shift += field.bits)
            for (uint32_t j = 0; j < field.run; j++)
                numbers[i++] |= (uint8_t)((block[at + j] >> shift & mask) << place);
}

// The reverse, into bytes that start as 0.
static inline void hl_field_write(hl_bit_field field, uint8_t *restrict block, uint32_t place,
                                  const uint8_t *restrict numbers, uint32_t count) {
    const uint32_t mask = (1u << field.bits) - 1;
    for (uint32_t i = 0, at = field.at; field.bits != 0 && i < count; at += field.run)
        for (uint32_t shift = 0; shift < 8; shift += field.bits)
            for (uint32_t j = 0; j < field.run; j++)
                block[at + j] |= (uint8_t)(((uint32_t)numbers[i++] >> place & mask) << shift);
}

// Reads 8 scales, then 8 mins. The first 4 of each are the low bits of bytes 0 to 7. The last 4 of
// each have the top 2 bits of those bytes, above a nibble from bytes 8 to 11.
static inline void hl_sixes_read(const uint8_t bytes[12], uint8_t numbers[16]) {
    for (uint32_t i = 0; i < 8; i++) {
        const uint32_t first = i / 4 * 8 + i % 4,
                       nibble = (uint32_t)bytes[8 + i % 4] >> (i / 4 * 4) & 15u;
        numbers[first] = bytes[i] & 63;
        numbers[first + 4] = (uint8_t)((bytes[i] & 0xc0u) >> 2 | nibble);
    }
}

static inline void hl_sixes_write(uint8_t bytes[12], const uint8_t numbers[16]) {
    for (uint32_t i = 0; i < 8; i++) {
        const uint32_t first = i / 4 * 8 + i % 4;
        bytes[i] = (uint8_t)(numbers[first] | (numbers[first + 4] & 0x30) << 2);
        bytes[8 + i % 4] |= (uint8_t)((numbers[first + 4] & 15) << (i / 4 * 4));
    }
}

static inline uint32_t hl_block_groups(uint32_t type) {
    return hl_wire_unit_elements(type) >> (hl_block_format_of(type)->group == 16 ? 4 : 5);
}

// Fills in all but the codes.
static inline void hl_block_split_scales(uint32_t type, const void *block, hl_block_parts *parts) {
    const hl_block_format *f = hl_block_format_of(type);
    const uint8_t *bytes = block;
    __builtin_memset(parts, 0, __builtin_offsetof(hl_block_parts, codes));
    parts->scale = bytes[f->scale_at];
    if (type != HL_WIRE_MXFP4)
        parts->scale |= (uint16_t)(bytes[f->scale_at + 1] << 8);
    if (f->min_at)
        parts->min = (uint16_t)(bytes[f->min_at] | bytes[f->min_at + 1] << 8);
    if (f->grouping == HL_GROUPS_NONE) {
        parts->scales[0] = 1;
        parts->mins[0] = (int8_t)(f->min_at != 0);
        return;
    }
    const uint32_t groups = hl_block_groups(type), count = f->min_at ? 2 * groups : groups;
    uint8_t numbers[2 * HL_SUPER_BLOCK / 16] = {0};
    if (f->grouping == HL_GROUPS_SIXES)
        hl_sixes_read(bytes + f->groups_low.at, numbers);
    hl_field_read(f->groups_low, bytes, 0, numbers, count);
    hl_field_read(f->groups_high, bytes, f->groups_low.bits, numbers, count);
    for (uint32_t g = 0; g < groups; g++) {
        parts->scales[g] = (int8_t)(numbers[g] - (f->grouping == HL_GROUPS_CENTRED ? 32 : 0));
        parts->mins[g] = (int8_t)-numbers[groups + g];
    }
}

static inline void hl_block_split(uint32_t type, const void *block, hl_block_parts *parts) {
    const hl_block_format *f = hl_block_format_of(type);
    const uint32_t count = hl_wire_unit_elements(type);
    hl_block_split_scales(type, block, parts);
    __builtin_memset(parts->codes, 0, count);
    hl_field_read(f->low, block, 0, parts->codes, count);
    hl_field_read(f->high, block, f->low.bits, parts->codes, count);
    for (uint32_t i = 0; f->low.bits == 8 && i < count; i++)
        parts->codes[i] ^= 0x80;
}

// Gives back the very bytes that were split.
static inline void hl_block_join(uint32_t type, const hl_block_parts *parts, void *block) {
    const hl_block_format *f = hl_block_format_of(type);
    const uint32_t count = hl_wire_unit_elements(type), groups = hl_block_groups(type);
    uint8_t *bytes = block;
    __builtin_memset(bytes, 0, hl_wire_unit_bytes(type));
    bytes[f->scale_at] = (uint8_t)parts->scale;
    if (type != HL_WIRE_MXFP4)
        bytes[f->scale_at + 1] = (uint8_t)(parts->scale >> 8);
    if (f->min_at)
        __builtin_memcpy(bytes + f->min_at, &parts->min, sizeof parts->min);
    hl_field_write(f->low, bytes, 0, parts->codes, count);
    hl_field_write(f->high, bytes, f->low.bits, parts->codes, count);
    for (uint32_t i = 0; f->low.bits == 8 && i < count; i++)
        bytes[f->low.at + i] ^= 0x80;
    if (f->grouping == HL_GROUPS_NONE)
        return;
    uint8_t numbers[2 * HL_SUPER_BLOCK / 16] = {0};
    for (uint32_t g = 0; g < groups; g++) {
        numbers[g] = (uint8_t)(parts->scales[g] + (f->grouping == HL_GROUPS_CENTRED ? 32 : 0));
        numbers[groups + g] = (uint8_t)-parts->mins[g];
    }
    if (f->grouping == HL_GROUPS_SIXES)
        hl_sixes_write(bytes + f->groups_low.at, numbers);
    hl_field_write(f->groups_low, bytes, 0, numbers, f->min_at ? 2 * groups : groups);
    hl_field_write(f->groups_high, bytes, f->groups_low.bits, numbers, groups);
}

static inline void hl_block_decode(uint32_t type, const void *block, float *y) {
    const hl_block_format *f = hl_block_format_of(type);
    hl_block_parts parts;
    hl_block_split(type, block, &parts);
    for (uint32_t g = 0, i = 0; g < hl_block_groups(type); g++) {
        const float scale = hl_block_scale(type, parts.scale) * (float)parts.scales[g];
        // Adding -0 changes nothing, not even the sign of a zero.
        const float min = f->min_at ? hl_block_scale(type, parts.min) * (float)parts.mins[g] : -0.f;
        for (const uint32_t end = i + f->group; i < end; i++)
            y[i] = scale * (float)hl_block_level(f, parts.codes[i]) + min;
    }
}

#endif
