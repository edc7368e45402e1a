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

static inline uint32_t hl_block_greatest_code(const hl_block_format *f) {
    return (1u << (f->low.bits + f->high.bits)) - 1;
}

// Evenly spaced levels: an element is origin + scale * (code - zero).
typedef struct hl_block_steps {
    float origin, scale;
    float factor; // 1 / scale. It is 0, and all levels are, if the scale is tiny or not finite.
} hl_block_steps;

static inline bool hl_block_has_codes(float scale) {
    const uint32_t exponent = hl_f32_bits(scale) >> 23 & 255;
    return exponent >= 64 && exponent != 255;
}

// In Q8_0 the peak is 127 steps from 0. In Q4_0 and Q5_0 it has the code 0.
static inline hl_block_steps hl_steps_to_peak(uint32_t type, float peak) {
    if (type == HL_WIRE_Q8_0) {
        const float size = __builtin_fabsf(peak), scale = size / 127;
        return (hl_block_steps){0, scale, hl_block_has_codes(scale) ? 127 / size : 0};
    }
    const float scale = peak / -(float)hl_block_format_of(type)->zero;
    return (hl_block_steps){0, scale, hl_block_has_codes(scale) ? 1 / scale : 0};
}

// In Q4_1 and Q5_1 the codes span the block's range.
static inline hl_block_steps hl_steps_between(uint32_t type, float least, float greatest) {
    const float scale =
        (greatest - least) / (float)hl_block_greatest_code(hl_block_format_of(type));
    return (hl_block_steps){least, scale, hl_block_has_codes(scale) ? 1 / scale : 0};
}

static inline hl_block_steps hl_steps_of(uint32_t type, const float x[HL_BLOCK]) {
    if (!hl_block_format_of(type)->min_at)
        return hl_steps_to_peak(type, hl_block_peak(x));
    float least = x[0], greatest = x[0];
    for (uint32_t i = 1; i < HL_BLOCK; i++) {
        least = x[i] < least || __builtin_isnan(x[i]) ? x[i] : least;
        greatest = x[i] > greatest ? x[i] : greatest;
    }
    return hl_steps_between(type, least, greatest);
}

// Ties go to the even code in Q8_0, and else to the greater.
static inline void hl_choose_steps(uint32_t type, const float x[HL_BLOCK], hl_block_parts *parts) {
    const hl_block_format *f = hl_block_format_of(type);
    const hl_block_steps steps = hl_steps_of(type, x);
    const float rounder = 0x1.8p23f; // Adding it rounds to an integer.
    parts->scale = hl_block_scale_f16(steps.scale);
    parts->min = hl_block_scale_f16(steps.origin);
    for (uint32_t i = 0; i < HL_BLOCK; i++) {
        float level = steps.factor != 0 ? (x[i] - steps.origin) * steps.factor : 0;
        if (type == HL_WIRE_Q8_0)
            level = level + rounder - rounder;
        parts->codes[i] = (uint8_t)hl_min_u32((uint32_t)(level + ((float)f->zero + 0.5f)),
                                              hl_block_greatest_code(f));
    }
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
    hl_block_parts parts;
    __builtin_memset(&parts, 0, __builtin_offsetof(hl_block_parts, codes) + HL_BLOCK);
    if (type == HL_WIRE_IQ4_NL)
        hl_choose_levels(x, &parts);
    else
        hl_choose_steps(type, x, &parts);
    hl_block_join(type, &parts, block);
}

#endif
