// Sums of 64 bits in each lane.
#ifndef HL_KERNELS_WIDE_H
#define HL_KERNELS_WIDE_H

#include "dsp/kernels/hvx.h"

typedef struct hl_wide {
    hl_vec low, high;
} hl_wide;

// Of signed words.
HL_INLINE hl_wide hl_widen(hl_vec v) {
    return (hl_wide){v, Q6_Vw_vasr_VwR(v, 31)};
}

HL_INLINE hl_wide hl_wide_square(hl_vec v) {
    const hl_vec2 square = Q6_W_vmpyoacc_WVwVh(Q6_W_vmpye_VwVuh(v, v), v, v);
    return (hl_wide){Q6_V_lo_W(square), Q6_V_hi_W(square)};
}

HL_INLINE hl_wide hl_wide_add(hl_wide a, hl_wide b) {
    const hl_vec low = Q6_Vw_vadd_VwVw(a.low, b.low);
    return (hl_wide){low, Q6_Vw_condacc_QVwVw(Q6_Q_vcmp_gt_VuwVuw(b.low, low),
                                              Q6_Vw_vadd_VwVw(a.high, b.high), hl_splat(1))};
}

// The sum of all lanes, modulo 2^64.
HL_INLINE uint64_t hl_wide_total(hl_wide sum) {
    const hl_vec parts[] = {hl_and(sum.low, 0xffff), Q6_Vuw_vlsr_VuwR(sum.low, 16), sum.high};
    uint64_t total = 0;
#pragma unroll
    for (int i = 0; i < 3; i++)
        total += (uint64_t)(uint32_t)hl_first_word(hl_reduce(parts[i], hl_sum_w, 4)) << 16 * i;
    return total;
}

#endif
