// The kinds of pooling, and the tables of resampling.
#ifndef HL_WIRE_IMAGE_H
#define HL_WIRE_IMAGE_H

#include <stdint.h>

enum { HL_WIRE_POOL_GREATEST, HL_WIRE_POOL_MEAN, HL_WIRE_POOL_SUM, HL_WIRE_POOL_COUNT };

// A resampling table has a row for each output: an hl_wire_blend, with the same number of taps.
typedef struct hl_wire_tap {
    uint32_t index; // The DSP takes the last input for one that is out of range.
    // For integers, a multiplier: see dsp/kernels/resample.h. For floats, a signed significand
    // that is small enough for the sum of all taps, and the exponent of the weight.
    int32_t factor, exponent;
} hl_wire_tap;

typedef struct hl_wire_blend {
    int32_t bias; // For floats, what turns the greatest exponent into that of the sum.
    hl_wire_tap taps[];
} hl_wire_blend;

enum { HL_TAP_WORDS = sizeof(hl_wire_tap) / sizeof(int32_t) };

static inline uint32_t hl_blend_bytes(uint32_t taps) {
    return (uint32_t)(sizeof(hl_wire_blend) + taps * sizeof(hl_wire_tap));
}

#endif
