// The loop of every kernel that turns vectors of floats into vectors of floats.
#ifndef HL_KERNELS_MAP_H
#define HL_KERNELS_MAP_H

#include "dsp/kernels/hvx.h"

// Gives elements i to i + 31 of the result.
typedef hl_vec hl_lanes_fn(const void *inputs, size_t i);

// Fills y[0] to y[count - 1]. A float operation is a long chain of dependent steps, so `ways`
// chains, 2 or 4, are computed side by side before any is stored. y may be one of the inputs.
HL_INLINE void hl_map(float *y, size_t count, hl_lanes_fn *lanes, const void *inputs, size_t ways) {
    size_t i = 0;
#pragma unroll
    for (size_t n = ways; n >= 2; n /= 2) {
#pragma nounroll
        for (; count - i >= n * HL_WORDS; i += n * HL_WORDS) {
            hl_vec results[4];
#pragma unroll
            for (size_t j = 0; j < 4; j++)
                if (j < n)
                    results[j] = lanes(inputs, i + j * HL_WORDS);
#pragma unroll
            for (size_t j = 0; j < 4; j++)
                if (j < n)
                    hl_store(y + i + j * HL_WORDS, results[j]);
        }
    }
#pragma nounroll
    for (; i < count; i += HL_WORDS)
        hl_store_upto(y + i, lanes(inputs, i), (count - i) * sizeof *y);
}

// An input that is read a vector at a time, and may be one element that stands for all.
typedef struct hl_source {
    const uint8_t *data;
    size_t mask; // Zero pins it to its one vector.
} hl_source;

// A vector full of the element at x, which has 1, 2, 4 or 8 bytes.
HL_INLINE hl_vec hl_splat_element(const void *x, size_t bytes) {
    if (bytes == 1)
        return hl_splat(*(const uint8_t *)x * 0x01010101u);
    if (bytes == 2)
        return hl_splat_h(*(const uint16_t *)x);
    const uint32_t *words = x;
    return bytes == 4 ? hl_splat(words[0])
                      : Q6_V_lo_W(Q6_W_vshuff_VVR(hl_splat(words[1]), hl_splat(words[0]), -4));
}

// If x `repeats`, the source reads `spare`.
HL_INLINE hl_source hl_source_of(const void *x, bool repeats, size_t element_bytes, hl_vec *spare) {
    if (!repeats)
        return (hl_source){x, SIZE_MAX};
    *spare = hl_splat_element(x, element_bytes);
    return (hl_source){(const uint8_t *)spare, 0};
}

HL_INLINE hl_vec hl_read(hl_source source, size_t offset_bytes) {
    return hl_load(source.data + (offset_bytes & source.mask));
}

#endif
