#include "dsp/kernels/attention_weights.h"

// HL_TOP_WEIGHT * 2^-gap, to 1.3e-4 and rounded down. The greatest gap gives 0.
HL_INLINE hl_vec decay(hl_vec gap) {
    const hl_vec x =
        Q6_V_vand_VV(Q6_Vh_vasl_VhR(gap, 15 - HL_SCORE_BITS), hl_splat_h((uint32_t)INT16_MAX));
    hl_vec y = Q6_Vh_vmpy_VhRh_s1_rnd_sat(x, 2596 * 0x10001);
    y = Q6_Vh_vmpy_VhVh_s1_rnd_sat(Q6_Vh_vsub_VhVh(y, hl_splat_h(15146)), x);
    y = Q6_Vh_vmpy_VhVh_s1_rnd_sat(Q6_Vh_vadd_VhVh(y, hl_splat_h(12545)), x);
    y = Q6_Vh_vsub_VhVh(Q6_Vh_vsub_VhVh(hl_splat_h(HL_TOP_WEIGHT), x), y);
    return Q6_Vh_vlsr_VhVh(y, Q6_Vuh_vlsr_VuhR(gap, HL_SCORE_BITS));
}

HL_INLINE hl_vec sum_lanes(const hl_vec *halves, uint32_t count) {
    hl_vec2 sums = Q6_Ww_vadd_VuhVuh(halves[0], count > 1 ? halves[1] : Q6_V_vzero());
#pragma unroll
    for (uint32_t i = 2; i < count; i += 2)
        sums = Q6_Ww_vaddacc_WwVuhVuh(sums, halves[i], halves[i + 1]);
    return hl_reduce(hl_sum_w(Q6_V_lo_W(sums), Q6_V_hi_W(sums)), hl_sum_w, 4);
}

// With a constant `count` of vectors, all stay in registers.
HL_INLINE void weigh(hl_weights *weights, hl_vec *scores, uint32_t tiles, hl_vec top,
                     uint32_t count) {
    for (uint32_t i = tiles; i < 2 * count; i++)
        scores[i] = hl_splat((uint32_t)HL_SCORE_HIDDEN);
    hl_vec halves[HL_SET_TILES / 2];
#pragma unroll
    for (uint32_t i = 0; i < count; i++)
        halves[i] = decay(Q6_Vuh_vpack_VwVw_sat(Q6_Vw_vsub_VwVw_sat(top, scores[2 * i + 1]),
                                                Q6_Vw_vsub_VwVw_sat(top, scores[2 * i])));
    // Keep as many bits as let a weight fit in 15, and the total, with its roundings, in 17.
    const int32_t wide_total = hl_first_word(sum_lanes(halves, count));
    const int32_t dropped = Q6_R_max_RR(15 - Q6_R_cl0_R(wide_total + (wide_total >> 8)), 1);
#pragma unroll
    for (uint32_t i = 0; i < count; i++)
        weights->halves[i] = halves[i] =
            Q6_Vuh_vavg_VuhVuh_rnd(Q6_Vuh_vlsr_VuhR(halves[i], dropped - 1), Q6_V_vzero());
    weights->top = hl_first_word(top);
    weights->dropped = dropped;
    weights->total = hl_first_word(sum_lanes(halves, count));
}

void HL_THIS_CORE(hl_weigh)(hl_weights *weights, hl_vec *scores, uint32_t tiles, hl_vec peak) {
    const hl_vec top = hl_reduce(peak, hl_max_w, 4);
    if (tiles > 8)
        weigh(weights, scores, tiles, top, 8);
    else if (tiles > 4)
        weigh(weights, scores, tiles, top, 4);
    else if (tiles > 2)
        weigh(weights, scores, tiles, top, 2);
    else
        weigh(weights, scores, tiles, top, 1);
}
