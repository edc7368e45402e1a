// From a query's dot products with a tile of keys to its scores: logarithms to base 2, in fixed
// point, after the cap and with the mask.
#ifndef HL_KERNELS_ATTENTION_SCORES_H
#define HL_KERNELS_ATTENTION_SCORES_H

#include "dsp/kernels/attention_sets.h"
#include "dsp/kernels/f16.h"
#include "dsp/kernels/f32.h"

enum {
    HL_SCORE_BITS = 12, // After the point. A finite score is within 2^30.
    HL_SCORE_HIDDEN = INT32_MIN,
    HL_SCORE_NAN = INT32_MAX,
    HL_TANH_BITS = 26, // After the point, in tanh's argument.
};

// How one query's dot products with one set become scores.
typedef struct hl_scoring {
    int32_t shift;
    // A score stands for 2^this times as much. It is 0 unless the products are so large that their
    // errors swamp the softmax anyway.
    int32_t coarseness;
    const uint16_t *mask; // At the set's first key. NULL if it adds nothing.
    int32_t slope, slope_shift;
    int32_t cap; // With two more bits than a score. 0 for none.
    int32_t tanh_factor, tanh_left, tanh_right;
} hl_scoring;

HL_INLINE int32_t hl_clamp_i32(int32_t x, int32_t least, int32_t most) {
    return Q6_R_min_RR(Q6_R_max_RR(x, least), most);
}

HL_INLINE void hl_scoring_add_cap(hl_scoring *s, int32_t exponent, float cap) {
    const uint32_t factor = hl_f32_bits(2 / cap);
    const int32_t left = exponent + (int32_t)(factor >> 23) - HL_F32_BIAS + 1 + HL_TANH_BITS;
    s->coarseness = 0;
    s->cap = Q6_R_max_RR(Q6_R_convert_sf2w_R(cap * (float)(HL_LOG2_E * (4 << HL_SCORE_BITS))), 1);
    s->tanh_factor = (int32_t)(factor << 7 & 0x3fffffff) | 1 << 30;
    s->tanh_left = hl_clamp_i32(left, 0, 30);
    s->tanh_right = hl_clamp_i32(-left, 0, 31);
}

HL_INLINE void hl_scoring_add_mask(hl_scoring *s, const uint16_t *mask, float slope) {
    const uint32_t factor = hl_f32_bits(slope * (float)HL_LOG2_E);
    const int32_t significand = (int32_t)(factor >> 9 & 0x3fff) | 1 << 14;
    s->mask = mask;
    s->slope = (factor >> 31 ? -significand : significand) & UINT16_MAX;
    s->slope_shift =
        HL_F32_BIAS + 42 - HL_SCORE_BITS + s->coarseness - (int32_t)(factor >> 23 & 255);
}

// A dot product of 1 stands for a score of 2^exponent.
HL_INLINE hl_scoring hl_scoring_of(int32_t exponent) {
    const int32_t shift = -exponent - HL_SCORE_BITS;
    return (hl_scoring){.shift = hl_clamp_i32(shift, 2, 31),
                        .coarseness = Q6_R_max_RR(2 - shift, 0)};
}

// tanh(x) is (1 - e) / (1 + e), where e is e^-2|x|.
HL_INLINE hl_vec hl_capped_scores(const hl_scoring *s, hl_vec dots) {
    const hl_vec size = hl_mul_q31(Q6_Vw_vabs_Vw_sat(dots), hl_splat((uint32_t)s->tanh_factor));
    const hl_vec x = Q6_Vw_vasl_VwR(
        hl_min(Q6_Vuw_vlsr_VuwR(size, s->tanh_right), INT32_MAX >> s->tanh_left), s->tanh_left);
    const hl_vec one = hl_splat(1 << 30),
                 e = Q6_Vw_vlsr_VwVw(
                     hl_exp2_fraction(hl_f32_abs(hl_scale_up(x, 31 - HL_TANH_BITS))),
                     Q6_Vuw_vlsr_VuwR(x, HL_TANH_BITS));
    const hl_vec tanh_q29 =
        hl_mul_q31(Q6_Vw_vsub_VwVw(one, e), hl_reciprocal_q30(Q6_Vw_vadd_VwVw_sat(one, e)));
    return hl_mul_q31(tanh_q29, Q6_V_vmux_QVV(hl_above(dots, -1), hl_splat((uint32_t)s->cap),
                                              hl_splat((uint32_t)-s->cap)));
}

HL_INLINE hl_vec hl_biased_scores(const hl_scoring *s, hl_vec scores, uint32_t tile) {
    const hl_vec mask = Q6_V_lo_W(Q6_Wuw_vunpack_Vuh(hl_load(s->mask + tile * HL_TILE_KEYS)));
    const hl_vec field = hl_f16_exponent_field(mask), excess = hl_f16_excess(field);
    const hl_vec product = Q6_Vw_vdmpy_VhRh_sat(
        Q6_Vh_vmpyi_VhRb(Q6_Vuh_vabsdiff_VhVh(mask, excess), 0x10101010), s->slope);
    const hl_vec shift =
        Q6_Vw_vsub_VwVw(hl_splat((uint32_t)s->slope_shift), Q6_Vuw_vlsr_VuwR(excess, 10));
    return Q6_V_vmux_QVV(hl_above(field, HL_F16_INFINITY - 1), hl_splat(HL_SCORE_NAN),
                         hl_sum_w(scores, Q6_Vw_vasr_VwVw(product, hl_min(shift, 31))));
}

HL_INLINE hl_vec hl_hide_scores(hl_vec scores, uint32_t visible) {
    return Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(hl_and(hl_lane_bits, visible), Q6_V_vzero()),
                         hl_splat((uint32_t)HL_SCORE_HIDDEN), scores);
}

// Turns the dot products of `count` queries into scores. They agree on having a cap or a mask.
HL_INLINE void hl_make_scores(hl_vec *x, const hl_scoring *s, int count, uint32_t tile,
                              uint32_t visible) {
    if (s->cap != 0) {
#pragma unroll
        for (int i = 0; i < count; i++)
            x[i] = hl_capped_scores(s + i, x[i]);
    } else {
#pragma unroll
        for (int i = 0; i < count; i++)
            x[i] = Q6_Vw_vasr_VwR(x[i], s[i].shift);
    }
    if (s->mask) {
#pragma unroll
        for (int i = 0; i < count; i++)
            x[i] = hl_biased_scores(s + i, x[i], tile);
    }
    if (visible != UINT32_MAX) {
#pragma unroll
        for (int i = 0; i < count; i++)
            x[i] = hl_hide_scores(x[i], visible);
    }
}

#endif
