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
    HL_WIRE_Q4_1,
    HL_WIRE_Q5_0,
    HL_WIRE_Q5_1,
    HL_WIRE_Q2_K,
    HL_WIRE_Q3_K,
    HL_WIRE_Q4_K,
    HL_WIRE_Q5_K,
    HL_WIRE_Q6_K,
    HL_WIRE_IQ4_NL,
    HL_WIRE_IQ4_XS,
    HL_WIRE_MXFP4,
    HL_WIRE_BF16,
    HL_WIRE_BYTES, // A packed layout of packed.h, or scratch memory. Always vector-aligned.
    HL_WIRE_TYPE_COUNT,
};

// A block of a quantised type has HL_BLOCK or HL_SUPER_BLOCK elements. blocks.h has the formats.
enum { HL_VECTOR_BYTES = 128, HL_BLOCK = 32, HL_SUPER_BLOCK = 256 };

static inline bool hl_wire_is_blocked(uint32_t type) {
    return type == HL_WIRE_Q4_0 || type == HL_WIRE_Q8_0 ||
           (type >= HL_WIRE_Q4_1 && type <= HL_WIRE_MXFP4);
}

// Whether floats can be converted to the type. The best codes for the others take a search.
static inline bool hl_wire_has_encoder(uint32_t type) {
    return type < HL_WIRE_Q2_K || type == HL_WIRE_IQ4_NL || type == HL_WIRE_BF16;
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
        [HL_WIRE_F32] = 4,      [HL_WIRE_F16] = 2,    [HL_WIRE_BF16] = 2,   [HL_WIRE_I32] = 4,
        [HL_WIRE_I64] = 8,      [HL_WIRE_U8] = 1,     [HL_WIRE_I8] = 1,     [HL_WIRE_U16] = 2,
        [HL_WIRE_I16] = 2,      [HL_WIRE_Q4_0] = 18,  [HL_WIRE_Q4_1] = 20,  [HL_WIRE_Q5_0] = 22,
        [HL_WIRE_Q5_1] = 24,    [HL_WIRE_Q8_0] = 34,  [HL_WIRE_Q2_K] = 84,  [HL_WIRE_Q3_K] = 110,
        [HL_WIRE_Q4_K] = 144,   [HL_WIRE_Q5_K] = 176, [HL_WIRE_Q6_K] = 210, [HL_WIRE_IQ4_NL] = 18,
        [HL_WIRE_IQ4_XS] = 136, [HL_WIRE_MXFP4] = 17, [HL_WIRE_BYTES] = 1};
    return bytes[type];
}

// The base 2 logarithm of the elements in a unit, as the DSP has no instruction to divide.
static inline uint32_t hl_wire_unit_shift(uint32_t type) {
    if ((type >= HL_WIRE_Q2_K && type <= HL_WIRE_Q6_K) || type == HL_WIRE_IQ4_XS)
        return 8;
    return hl_wire_is_blocked(type) ? 5 : 0;
}

static inline uint32_t hl_wire_unit_elements(uint32_t type) {
    return 1u << hl_wire_unit_shift(type);
}

static inline uint32_t hl_wire_units(uint32_t type, uint32_t elements) {
    return elements >> hl_wire_unit_shift(type);
}

static inline uint32_t hl_wire_alignment(uint32_t type) {
    if (type == HL_WIRE_BYTES)
        return HL_VECTOR_BYTES;
    if (hl_wire_is_blocked(type))
        return type == HL_WIRE_MXFP4 ? 1 : sizeof(uint16_t);
    return hl_wire_unit_bytes(type);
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

static inline float hl_bf16_to_f32(uint16_t half) {
    return hl_f32_from_bits((uint32_t)half << 16);
}

// Rounds to nearest, ties to even. A NaN becomes quiet, so that it cannot turn into an infinity.
static inline uint16_t hl_f32_to_bf16(float value) {
    const uint32_t bits = hl_f32_bits(value);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#endif
