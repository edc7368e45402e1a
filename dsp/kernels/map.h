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

#endif
