// Element types, and their conversion in plain C. The host and the DSP share these definitions.
#ifndef HL_WIRE_SCALARS_H
#define HL_WIRE_SCALARS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    HL_WIRE_F32,
    HL_WIRE_F16,
    HL_WIRE_I32,
    HL_WIRE_I64,
    HL_WIRE_Q4_0,
    HL_WIRE_Q8_0,
    HL_WIRE_U8,
    HL_WIRE_I8,
    HL_WIRE_U16,
    HL_WIRE_I16,
    HL_WIRE_BYTES, // A packed layout of packed.h, or scratch memory. Always vector-aligned.
    HL_WIRE_TYPE_COUNT,
};

enum { HL_VECTOR_BYTES = 128, HL_BLOCK = 32 };

// Element i is scale * (nibble - 8). Elements 0 to 15 are the low nibbles, 16 to 31 the high ones.
typedef struct hl_block_q4_0 {
    uint16_t scale_f16;
    uint8_t nibbles[HL_BLOCK / 2];
} hl_block_q4_0;

// Element i is scale * values[i].
typedef struct hl_block_q8_0 {
    uint16_t scale_f16;
    int8_t values[HL_BLOCK];
} hl_block_q8_0;

static inline bool hl_wire_is_blocked(uint32_t type) {
    return type == HL_WIRE_Q4_0 || type == HL_WIRE_Q8_0;
}

static inline bool hl_wire_is_integer(uint32_t type) {
    return type == HL_WIRE_I32 || type == HL_WIRE_I64 ||
           (type >= HL_WIRE_U8 && type <= HL_WIRE_I16);
}

// The range of an integer type.
static inline int64_t hl_wire_greatest(uint32_t type) {
    static const int64_t greatest[HL_WIRE_TYPE_COUNT] = {
        [HL_WIRE_I32] = INT32_MAX, [HL_WIRE_I64] = INT64_MAX,  [HL_WIRE_U8] = UINT8_MAX,
        [HL_WIRE_I8] = INT8_MAX,   [HL_WIRE_U16] = UINT16_MAX, [HL_WIRE_I16] = INT16_MAX};
    return greatest[type];
}

static inline int64_t hl_wire_least(uint32_t type) {
    return type == HL_WIRE_U8 || type == HL_WIRE_U16 ? 0 : -hl_wire_greatest(type) - 1;
}

// A unit is what the innermost stride steps over: an element, or a block of a quantised type.
static inline uint32_t hl_wire_unit_bytes(uint32_t type) {
    static const uint8_t bytes[HL_WIRE_TYPE_COUNT] = {
        4, 2, 4, 8, sizeof(hl_block_q4_0), sizeof(hl_block_q8_0), 1, 1, 2, 2, 1};
    return bytes[type];
}

static inline uint32_t hl_wire_units(uint32_t type, uint32_t elements) {
    return hl_wire_is_blocked(type) ? elements / HL_BLOCK : elements;
}

static inline uint32_t hl_wire_alignment(uint32_t type) {
    if (type == HL_WIRE_BYTES)
        return HL_VECTOR_BYTES;
    return hl_wire_is_blocked(type) ? sizeof(uint16_t) : hl_wire_unit_bytes(type);
}

static inline uint32_t hl_ceil_div(uint32_t a, uint32_t b) {
    return a / b + (a % b != 0);
}

static inline uint32_t hl_min_u32(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

static inline uint32_t hl_max_u32(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

static inline uint32_t hl_f32_bits(float value) {
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float hl_f32_from_bits(uint32_t bits) {
    float value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float hl_f16_to_f32(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fffu;
    if (magnitude >= 0x7c00)
        return hl_f32_from_bits(sign | 0x7f800000 | magnitude << 13);
    if (magnitude < 0x0400)
        return hl_f32_from_bits(sign | hl_f32_bits((float)magnitude * 0x1p-24f));
    return hl_f32_from_bits(sign | ((magnitude << 13) + (112u << 23)));
}

// Rounds to nearest, ties to even.
static inline uint16_t hl_f32_to_f16(float value) {
    const uint32_t sign = hl_f32_bits(value) >> 16 & 0x8000;
    const uint32_t magnitude = hl_f32_bits(value) & 0x7fffffff;
    if (magnitude > 0x7f800000)
        return (uint16_t)(sign | 0x7e00);
    if (magnitude < 113u << 23) // A denormal: adding 0.5 leaves it, rounded, in the low bits.
        return (uint16_t)(sign | (hl_f32_bits(hl_f32_from_bits(magnitude) + 0.5f) & 0x7ff));
    const uint32_t rounded = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    return (uint16_t)(sign | hl_min_u32(rounded, 0x7c00));
}

// A scale that is not finite makes its whole block one and the same NaN, on every machine.
static inline float hl_block_scale(uint16_t scale_f16) {
    return hl_f16_to_f32((scale_f16 & 0x7c00) == 0x7c00 ? 0x7e00 : scale_f16);
}

static inline uint16_t hl_block_scale_f16(float scale) {
    return hl_f32_to_f16(hl_block_scale(hl_f32_to_f16(scale)));
}

static inline int hl_q4_0_nibble(const hl_block_q4_0 *block, uint32_t i) {
    return block->nibbles[i % 16] >> (i / 16 * 4) & 15;
}

static inline void hl_q4_0_decode(const hl_block_q4_0 *block, float y[HL_BLOCK]) {
    const float scale = hl_block_scale(block->scale_f16);
    for (uint32_t i = 0; i < HL_BLOCK; i++)
        y[i] = scale * (float)(hl_q4_0_nibble(block, i) - 8);
}

static inline void hl_q8_0_decode(const hl_block_q8_0 *block, float y[HL_BLOCK]) {
    const float scale = hl_block_scale(block->scale_f16);
    for (uint32_t i = 0; i < HL_BLOCK; i++)
        y[i] = scale * (float)block->values[i];
}

// The first element of the greatest magnitude. A NaN counts as greater than any number.
static inline float hl_block_peak(const float x[HL_BLOCK]) {
    float peak = 0;
    for (uint32_t i = 0; i < HL_BLOCK; i++)
        if (hl_f32_bits(x[i]) << 1 > hl_f32_bits(peak) << 1)
            peak = x[i];
    return peak;
}

// A block whose scale is too small to store, or is not finite, has only the code for 0.
static inline bool hl_block_has_codes(float scale) {
    const uint32_t exponent = hl_f32_bits(scale) >> 23 & 255;
    return exponent >= 64 && exponent != 255;
}

static inline float hl_block_ratio(float x, float scale) {
    return hl_block_has_codes(scale) ? x * (1 / scale) : 0;
}

static inline void hl_q4_0_encode(const float x[HL_BLOCK], hl_block_q4_0 *block) {
    const float scale = hl_block_peak(x) / -8;
    *block = (hl_block_q4_0){.scale_f16 = hl_block_scale_f16(scale)};
    for (uint32_t i = 0; i < HL_BLOCK; i++) {
        const uint32_t nibble = hl_min_u32((uint32_t)(hl_block_ratio(x[i], scale) + 8.5f), 15);
        block->nibbles[i % 16] |= (uint8_t)(nibble << (i / 16 * 4));
    }
}

// The steps are those of ggml's CPU on x86, so that an element halfway between two codes, which is
// common among float16 numbers, gets the same one.
static inline void hl_q8_0_encode(const float x[HL_BLOCK], hl_block_q8_0 *block) {
    const float peak = __builtin_fabsf(hl_block_peak(x)), scale = peak / 127;
    const float rounder = 0x1.8p23f; // Adding it rounds to an integer, with ties to even.
    *block = (hl_block_q8_0){.scale_f16 = hl_block_scale_f16(scale)};
    if (!hl_block_has_codes(scale))
        return;
    const float factor = 127 / peak;
    for (uint32_t i = 0; i < HL_BLOCK; i++)
        block->values[i] = (int8_t)(x[i] * factor + rounder - rounder);
}

#endif
