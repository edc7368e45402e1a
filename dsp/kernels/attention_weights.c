#include "dsp/kernels/attention_weights.h"

#include "dsp/kernels/f32.h"

enum {
    GAP_BITS = 20,        // How far a score is below the level, in fixed point.
    FAR = 32 << GAP_BITS, // A gap that leaves no weight.
    WEIGHT_BITS = 22,     // Weights before they are narrowed. 512 of them add up within a word.
};

static const _Alignas(HL_VECTOR_BYTES) uint32_t lane_bits[HL_WORDS] = {
#define FOUR_BITS(i) 1u << (i), 2u << (i), 4u << (i), 8u << (i)
    FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
    FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28),
};

HL_INLINE hl_pred hidden_lanes(uint32_t visible) {
    return Q6_Q_vcmp_eq_VwVw(hl_and(*(const hl_vec *)lane_bits, visible), Q6_V_vzero());
}

HL_INLINE bool is_finite(float x) {
    return (hl_f32_bits(x) & HL_F32_INFINITY) != HL_F32_INFINITY;
}

// Sets the level to a whole number at most 1 above the top score. Returns the gap between them.
HL_INLINE int32_t set_level(hl_weights *weights, float top) {
    const bool has_fraction = __builtin_fabsf(top) < 0x1p23f;
    weights->level = has_fraction ? (float)((int32_t)top + (top > 0)) : top;
    return has_fraction ? (int32_t)((weights->level - top) * (1 << GAP_BITS)) : 0;
}

// Each of these two turns the scores into gaps below the level.
HL_INLINE void plain_gaps(hl_weights *weights, hl_scores *scores) {
    hl_vec *lanes = scores->lanes, top = hl_splat((uint32_t)INT32_MIN);
    const uint32_t tiles = scores->tiles, whole = scores->whole;
    for (uint32_t i = 0; i < whole; i++)
        top = hl_max_w(top, lanes[i]);
    for (uint32_t i = whole; i < tiles; i++)
        top = Q6_V_vmux_QVV(hidden_lanes(scores->visible[i]), top, hl_max_w(top, lanes[i]));
    top = hl_reduce(top, hl_max_w, 4);
    const int32_t field = Q6_R_min_RR(Q6_R_max_RR(scores->exponent + HL_F32_BIAS, 0), 255);
    const float unit = hl_f32_from_bits((uint32_t)field << 23);
    const int32_t offset = set_level(weights, (float)hl_first_word(top) * unit);
    const int32_t shift = scores->exponent + 1 + GAP_BITS; // Gaps are halved, so that they fit.
    const int32_t left = Q6_R_min_RR(Q6_R_max_RR(shift, 0), GAP_BITS + 5);
    const int32_t right = Q6_R_min_RR(Q6_R_max_RR(-shift, 0), 31);
    for (uint32_t i = 0; i < tiles; i += 2) {
        hl_vec gaps[2];
#pragma unroll
        for (uint32_t j = 0; j < 2; j++)
            gaps[j] =
                hl_min(Q6_Vuw_vlsr_VuwR(Q6_Vw_vnavg_VwVw(top, lanes[i + j]), right), FAR >> left);
#pragma unroll
        for (uint32_t j = 0; j < 2; j++)
            lanes[i + j] = Q6_Vw_vaslacc_VwVwR(hl_splat((uint32_t)offset), gaps[j], left);
    }
    for (uint32_t i = whole; i < tiles; i++)
        lanes[i] = Q6_V_vmux_QVV(hidden_lanes(scores->visible[i]), hl_splat(FAR), lanes[i]);
}

HL_INLINE hl_vec capped(hl_vec x, float cap) {
    const hl_vec half = hl_splat(1 << 30),
                 e = hl_decay_q30(hl_exp_negative(hl_f32_mul(x, hl_splat(hl_f32_bits(2 / cap)))));
    const hl_vec tanh =
        hl_mul_q31(Q6_Vw_vsub_VwVw(half, e), hl_reciprocal_q30(Q6_Vw_vadd_VwVw_sat(half, e)));
    return hl_f32_mul(hl_f32_with_sign(hl_f32_pack(hl_max(tanh, 0), hl_splat(HL_F32_BIAS)), x),
                      hl_splat(hl_f32_bits(cap)));
}

static __attribute__((noinline)) void biased_gaps(hl_weights *weights, hl_scores *scores) {
    const hl_vec exponent = hl_splat((uint32_t)(scores->exponent + HL_PACK_BIAS));
    const hl_vec minus_infinity = hl_splat(HL_F32_SIGN | HL_F32_INFINITY);
    hl_vec top = hl_f32_ordered(minus_infinity);
    for (uint32_t i = 0; i < scores->tiles; i++) {
        hl_vec score = hl_f32_from_fixed(scores->lanes[i], exponent);
        if (scores->cap != 0)
            score = capped(score, scores->cap * (float)HL_LOG2_E);
        if (scores->mask)
            score = hl_f32_add(
                score, hl_f32_mul(hl_f32_from_f16(hl_load(scores->mask + scores->first_key[i])),
                                  hl_splat(hl_f32_bits(scores->slope * (float)HL_LOG2_E))));
        score = hl_f32_nan_where(hl_above(hl_f32_abs(score), HL_F32_INFINITY),
                                 score); // A positive one.
        scores->lanes[i] = Q6_V_vmux_QVV(hidden_lanes(scores->visible[i]), minus_infinity, score);
        top = hl_max_w(top, hl_f32_ordered(scores->lanes[i]));
    }
    top = hl_f32_ordered(hl_reduce(top, hl_max_w, 4));
    const int32_t offset = set_level(weights, hl_f32_from_bits((uint32_t)hl_first_word(top)));
    for (uint32_t i = 0; i < scores->tiles; i++) {
        const hl_vec gap =
            hl_min(hl_f32_abs(hl_f32_sub(top, scores->lanes[i])), (int32_t)hl_f32_bits(32.0f));
        scores->lanes[i] =
            hl_add(hl_f32_to_fixed(gap, hl_splat(HL_F32_BIAS + 30 - GAP_BITS)), offset);
    }
}

// 2^-gap, to 2e-5.
HL_INLINE hl_vec decay(hl_vec gap) {
    const hl_vec x = hl_f32_abs(Q6_Vw_vasl_VwR(gap, 31 - GAP_BITS));
#define FIXED(c) ((int32_t)((c) * (1 << WEIGHT_BITS)))
    hl_vec y = hl_add(hl_mul_q31_coarse(hl_splat(FIXED(0.00733685)), x), FIXED(-0.05415384));
    y = hl_add(hl_mul_q31_coarse(y, x), FIXED(0.23996371));
    y = hl_add(hl_mul_q31_coarse(y, x), FIXED(-0.69313910));
    y = hl_add(hl_mul_q31_coarse(y, x), FIXED(1));
    return Q6_Vw_vlsr_VwVw(y, hl_min(Q6_Vuw_vlsr_VuwR(gap, GAP_BITS), 31));
}

bool hl_attention_weights(hl_weights *weights, hl_scores *scores) {
    if (scores->mask || scores->cap != 0)
        biased_gaps(weights, scores);
    else
        plain_gaps(weights, scores);
    const bool finite = is_finite(weights->level) && scores->exponent < HL_EXPONENT_NAN / 2;
    if (!finite)
        weights->level = 0;

    hl_vec *lanes = scores->lanes, total = Q6_V_vzero();
    const uint32_t pairs = hl_ceil_div(scores->tiles, 2);
    if (scores->tiles % 2 != 0)
        lanes[scores->tiles] = hl_splat(FAR);
    for (uint32_t i = 0; i < pairs; i++) {
        const hl_vec first = decay(lanes[2 * i]), second = decay(lanes[2 * i + 1]);
        lanes[2 * i] = first;
        lanes[2 * i + 1] = second;
        total = hl_sum_w(total, hl_sum_w(first, second));
    }
    // Keep as many bits as let a weight fit in 16, and the total, with its roundings, in 17.
    const uint32_t wide_total = (uint32_t)hl_first_word(hl_reduce(total, hl_sum_w, 4));
    const int32_t dropped =
        Q6_R_max_RR(15 - Q6_R_cl0_R((int32_t)(wide_total + wide_total / 256)), WEIGHT_BITS - 16);
    const hl_vec half = hl_splat(1u << (dropped - 1));
    total = Q6_V_vzero();
    for (uint32_t i = 0; i < pairs; i++) {
        const hl_vec first = Q6_Vuw_vlsr_VuwR(hl_sum_w(lanes[2 * i], half), dropped);
        const hl_vec second = Q6_Vuw_vlsr_VuwR(hl_sum_w(lanes[2 * i + 1], half), dropped);
        weights->vectors[i] = Q6_Vuh_vpack_VwVw_sat(second, first);
        total = hl_sum_w(total, hl_sum_w(first, second));
    }
    weights->exponent = dropped - WEIGHT_BITS;
    weights->total = (uint32_t)hl_first_word(hl_reduce(total, hl_sum_w, 4));
    return finite;
}
