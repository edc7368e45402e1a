// Transposing 32 vectors of 32 words: first each 8 of them, then all.
#ifndef HL_KERNELS_TRANSPOSE_H
#define HL_KERNELS_TRANSPOSE_H

#include "dsp/kernels/hvx.h"

// Swaps the roles of one bit of the vector's index and one of the word's, for `count` vectors.
HL_INLINE void hl_exchange(hl_vec *v, int count, int word_bit) {
#pragma unroll
    for (int step = 1; step < 8; step *= 2) {
#pragma unroll
        for (int i = 0; i < 8; i++) {
            if (step >= count || i >= count || i & step)
                continue;
            const hl_vec2 swapped = Q6_W_vshuff_VVR(v[i + step], v[i], 4 * word_bit * step);
            v[i] = Q6_V_lo_W(swapped);
            v[i + step] = Q6_V_hi_W(swapped);
        }
    }
}

// Overwrites `v`.
HL_INLINE void hl_transpose_eight(hl_vec *out, hl_vec v[8]) {
    hl_exchange(v, 8, 1);
#pragma unroll
    for (uint32_t j = 0; j < 8; j++)
        out[j] = v[j];
}

HL_INLINE void hl_transpose_finish(hl_vec *all) {
#pragma unroll 2
    for (uint32_t i = 0; i < 8; i++) {
        hl_vec v[4] = {all[i], all[i + 8], all[i + 16], all[i + 24]};
        hl_exchange(v, 4, 8);
#pragma unroll
        for (uint32_t j = 0; j < 4; j++)
            all[i + 8 * j] = v[j];
    }
}

#endif
