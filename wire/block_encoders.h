// Floats to blocks of 32. The steps, and so the roundings, are those of ggml's CPU on x86, so that
// an element halfway between two codes, which is common among float16 numbers, gets the same one.
#ifndef HL_WIRE_BLOCK_ENCODERS_H
#define HL_WIRE_BLOCK_ENCODERS_H

#include "wire/blocks.h"

// The first element of the greatest magnitude. A NaN counts as greater than any number.
static inline float hl_block_peak(const float x[HL_BLOCK]) {
    float peak = 0;
    for (uint32_t i = 0; i < HL_BLOCK; i++)
        if (hl_f32_bits(x[i]) << 1 > hl_f32_bits(peak) << 1)
            peak = x[i];
    return peak;
}

// A scale or min as it is stored. All that float16 cannot hold become one NaN.
static inline uint16_t hl_block_scale_f16(float scale) {
    const uint16_t half = hl_f32_to_f16(scale);
    return (half & 0x7c00) == 0x7c00 ? 0x7e00 : half;
}

// A block whose scale is too small to store, or is not finite, has only the code for 0.
static inline bool hl_block_has_codes(float scale) {
    const uint32_t exponent = hl_f32_bits(scale) >> 23 & 255;
    return exponent >= 64 && exponent != 255;
}

// Q8_0: the peak is 127 steps from 0.
static inline void hl_choose_bytes(const float x[HL_BLOCK], hl_block_parts *parts) {
    const float peak = __builtin_fabsf(hl_block_peak(x)), scale = peak / 127;
    const float rounder = 0x1.8p23f; // Adding it rounds to an integer, with ties to even.
    const bool has_codes = hl_block_has_codes(scale);
    const float factor = has_codes ? 127 / peak : 0;
    parts->scale = hl_block_scale_f16(scale);
    for (uint32_t i = 0; i < HL_BLOCK; i++)
        parts->codes[i] = (uint8_t)(has_codes ? x[i] * factor + rounder - rounder + 128 : 128);
}

// Codes for x[i] = origin + scale * (code - zero).
static inline void hl_choose_steps(const hl_block_format *f, const float x[HL_BLOCK], float origin,
                                   float scale, hl_block_parts *parts) {
    const uint32_t most = (1u << (f->low.bits + f->high.bits)) - 1;
    const bool has_codes = hl_block_has_codes(scale);
    const float factor = has_codes ? 1 / scale : 0;
    parts->scale = hl_block_scale_f16(scale);
    for (uint32_t i = 0; i < HL_BLOCK; i++) {
        const float steps = has_codes ? (x[i] - origin) * factor : 0;
        parts->codes[i] = (uint8_t)hl_min_u32((uint32_t)(steps + ((float)f->zero + 0.5f)), most);
    }
}

// Q4_1 and Q5_1: the codes span the block's range.
static inline void hl_choose_range(const hl_block_format *f, const float x[HL_BLOCK],
                                   hl_block_parts *parts) {
    float least = x[0], greatest = x[0];
    for (uint32_t i = 1; i < HL_BLOCK; i++) {
        least = x[i] < least || __builtin_isnan(x[i]) ? x[i] : least;
        greatest = x[i] > greatest ? x[i] : greatest;
    }
    const float steps = (float)((1u << (f->low.bits + f->high.bits)) - 1);
    parts->min = hl_block_scale_f16(least);
    hl_choose_steps(f, x, least, (greatest - least) / steps, parts);
}

// IQ4_NL: the peak gets the lowest level, and the others the nearest. The scale is then fitted by
// least squares, with each element's error weighted by its square.
static inline void hl_choose_levels(const float x[HL_BLOCK], hl_block_parts *parts) {
    const int8_t *levels = hl_level_table(HL_LEVELS_IQ4);
    const float peak = hl_block_peak(x);
    if (__builtin_fabsf(peak) < 1e-15f || !__builtin_isfinite(peak)) {
        parts->scale = __builtin_isfinite(peak) ? 0 : hl_block_scale_f16(peak);
        __builtin_memset(parts->codes, 0, HL_BLOCK);
        return;
    }
    const float factor = 1 / (peak / (float)levels[0]);
    float products = 0, squares = 0;
    for (uint32_t i = 0; i < HL_BLOCK; i++) {
        const float twice = 2 * (factor * x[i]);
        uint32_t code = 0;
        for (uint32_t step = 8; step > 0; step /= 2)
            code += twice >= (float)(levels[code + step - 1] + levels[code + step]) ? step : 0;
        const float level = levels[code], weighted = x[i] * x[i] * level;
        products += weighted * x[i];
        squares += weighted * level;
        parts->codes[i] = (uint8_t)code;
    }
    parts->scale = hl_block_scale_f16(squares > 0 ? products / squares : 0);
}

// The type has blocks, and hl_wire_has_encoder.
static inline void hl_block_encode(uint32_t type, const float x[HL_BLOCK], void *block) {
    const hl_block_format *f = hl_block_format_of(type);
    hl_block_parts parts;
    __builtin_memset(&parts, 0, __builtin_offsetof(hl_block_parts, codes) + HL_BLOCK);
    if (type == HL_WIRE_Q8_0)
        hl_choose_bytes(x, &parts);
    else if (type == HL_WIRE_IQ4_NL)
        hl_choose_levels(x, &parts);
    else if (f->min_at)
        hl_choose_range(f, x, &parts);
    else // Q4_0 and Q5_0: the peak gets the code 0.
        hl_choose_steps(f, x, 0, hl_block_peak(x) / -(float)f->zero, &parts);
    hl_block_join(type, &parts, block);
}

#endif
