#include "dsp/kernels/elementwise.h"

#include "dsp/kernels/f32.h"
#include "dsp/kernels/map.h"

// silu(x) * b. The sigmoid is 1 / (1 + e^-x) above zero and e^x / (1 + e^x) below, so no power of e
// ever exceeds 1. It is kept as a significand and an exponent, and rounded only in the product.
HL_INLINE hl_vec swiglu(hl_vec x, hl_vec b) {
    const hl_decay decay = hl_exp_negative(x);
    const hl_vec inverse =
        hl_reciprocal_q30(Q6_Vw_vadd_VwVw_sat(hl_decay_q30(decay), hl_splat(1 << 30)));
    const hl_pred positive = hl_above(x, -1);
    const hl_vec sigmoid = Q6_V_vmux_QVV(
        positive, Q6_Vw_vadd_VwVw_sat(inverse, inverse),
        hl_mul_q31(inverse, Q6_Vw_vadd_VwVw_sat(decay.significand, decay.significand)));
    // The sigmoid is in Q31 where x is positive, and in Q30 where it is not.
    const hl_vec bias = Q6_V_vand_QnV(positive, Q6_Vw_vsub_VwVw(hl_splat(1), decay.halvings));
    return hl_f32_mul_scaled(x, b, hl_mul_q31(hl_f32_significand(x), sigmoid), bias);
}

// sin(2 * pi * (|x| / (2 * pi) + quarter_turns / 4))
HL_INLINE hl_vec sine(hl_vec x, int32_t quarter_turns) {
    const hl_vec exponent = hl_f32_exponent(hl_f32_abs(x)), significand = hl_f32_significand(x);
    const hl_vec per_turn = hl_splat(1367130551); // 2^33 / (2 * pi)
    const hl_vec2 turns =
        Q6_W_vmpyoacc_WVwVh(Q6_W_vmpye_VwVuh(significand, per_turn), significand, per_turn);
    // Of the 64-bit product, keep the 32 bits below the binary point.
    const hl_vec shift = hl_min(hl_max(hl_add(exponent, 1 - HL_F32_BIAS), -31), 31);
    const hl_vec low = Q6_Vw_vlsr_VwVw(Q6_Vuw_vlsr_VuwR(Q6_V_lo_W(turns), 1),
                                       Q6_Vw_vsub_VwVw(hl_splat(31), hl_max(shift, 0)));
    const hl_vec phase =
        hl_add(Q6_V_vor_VV(Q6_Vw_vasl_VwVw(Q6_V_hi_W(turns), shift), low), quarter_turns << 30);

    const hl_vec u = Q6_Vw_vabs_Vw_sat(Q6_Vw_vadd_VwVw(phase, phase)); // Within a quarter turn.
    const hl_vec square = hl_mul_q31(u, u);
    hl_vec y = hl_add(hl_mul_q31(hl_splat(HL_Q30(0.0001516747)), square), HL_Q30(-0.0046741498));
    y = hl_add(hl_mul_q31(y, square), HL_Q30(0.0796899220));
    y = hl_add(hl_mul_q31(y, square), HL_Q30(-0.6459637603));
    y = hl_add(hl_mul_q31(y, square), HL_Q30(1.5707963201));
    y = hl_f32_with_sign(hl_f32_pack(hl_mul_q31(y, u), hl_splat(HL_F32_BIAS - 1)), phase);
    return hl_f32_nan_where(hl_above(exponent, 254), y);
}

HL_INLINE hl_vec silu_lanes(const void *x, size_t i) {
    return swiglu(hl_load((const float *)x + i), hl_splat(HL_F32_ONE));
}

HL_INLINE hl_vec sin_lanes(const void *inputs, size_t i) {
    const hl_vec x = hl_load((const float *)inputs + i);
    const hl_pred curved = hl_above(hl_f32_abs(x), (int32_t)hl_f32_bits(0x1p-11f));
    return Q6_V_vmux_QVV(curved, Q6_V_vxor_VV(sine(x, 0), hl_and(x, HL_F32_SIGN)), x);
}

HL_INLINE hl_vec cos_lanes(const void *x, size_t i) {
    return sine(hl_load((const float *)x + i), 1);
}

void hl_silu_f32_hvx(float *y, const float *x, size_t count) {
    hl_map(y, count, silu_lanes, x, 2);
}

void hl_sin_f32_hvx(float *y, const float *x, size_t count) {
    hl_map(y, count, sin_lanes, x, 4);
}

void hl_cos_f32_hvx(float *y, const float *x, size_t count) {
    hl_map(y, count, cos_lanes, x, 4);
}

typedef struct binary_inputs {
    hl_combine_fn *combine;
    const float *a, *b;
    size_t a_mask, b_mask; // Zero pins an input to its one vector.
} binary_inputs;

HL_INLINE hl_vec binary_lanes(const void *inputs, size_t i) {
    const binary_inputs *in = inputs;
    return in->combine(hl_load(in->a + (i & in->a_mask)), hl_load(in->b + (i & in->b_mask)));
}

HL_INLINE hl_vec pick(hl_vec a, hl_vec b, hl_pred takes_a) {
    const hl_pred a_unless_b_is_nan = Q6_Q_and_QQn(takes_a, hl_f32_is_nan(b));
    return Q6_V_vmux_QVV(Q6_Q_or_QQ(a_unless_b_is_nan, hl_f32_is_nan(a)), a, b);
}

HL_INLINE hl_vec lesser(hl_vec a, hl_vec b) {
    return pick(a, b, Q6_Q_vcmp_gt_VwVw(hl_f32_ordered(b), hl_f32_ordered(a)));
}

HL_INLINE hl_vec greater(hl_vec a, hl_vec b) {
    return pick(a, b, Q6_Q_vcmp_gt_VwVw(hl_f32_ordered(a), hl_f32_ordered(b)));
}

#define BINARY_KERNEL(name, function, ways)                                                    \
    static void name(float *y, const float *a, bool a_repeats, const float *b, bool b_repeats, \
                     size_t count) {                                                           \
        hl_vec repeated[2];                                                                    \
        if (a_repeats || b_repeats) {                                                          \
            repeated[0] = hl_splat(hl_f32_bits(*a));                                           \
            repeated[1] = hl_splat(hl_f32_bits(*b));                                           \
        }                                                                                      \
        const binary_inputs inputs = {function, a_repeats ? (const float *)&repeated[0] : a,   \
                                      b_repeats ? (const float *)&repeated[1] : b,             \
                                      a_repeats ? 0 : SIZE_MAX, b_repeats ? 0 : SIZE_MAX};     \
        hl_map(y, count, binary_lanes, &inputs, ways);                                         \
    }

BINARY_KERNEL(hl_add_f32_hvx, hl_f32_add, 2)
BINARY_KERNEL(hl_sub_f32_hvx, hl_f32_sub, 2)
BINARY_KERNEL(hl_mul_f32_hvx, hl_f32_mul, 4)
BINARY_KERNEL(hl_div_f32_hvx, hl_f32_div, 4)
BINARY_KERNEL(hl_swiglu_f32_hvx, swiglu, 4)
// These are exact, and keep a NaN.
BINARY_KERNEL(hl_min_f32_hvx, lesser, 4)
BINARY_KERNEL(hl_max_f32_hvx, greater, 4)

hl_binary_fn *const hl_binary_kernels[HL_WIRE_KIND_LIMIT] = {
    [HL_ADD] = hl_add_f32_hvx, [HL_SUB] = hl_sub_f32_hvx,       [HL_MUL] = hl_mul_f32_hvx,
    [HL_DIV] = hl_div_f32_hvx, [HL_SWIGLU] = hl_swiglu_f32_hvx, [HL_MIN] = hl_min_f32_hvx,
    [HL_MAX] = hl_max_f32_hvx,
};

typedef struct clamp_inputs {
    const float *x;
    hl_vec low, high; // As ordered integers.
} clamp_inputs;

HL_INLINE hl_vec clamp_lanes(const void *inputs, size_t i) {
    const clamp_inputs *in = inputs;
    const hl_vec x = hl_load(in->x + i);
    const hl_vec bounded = Q6_Vw_vmin_VwVw(hl_max_w(hl_f32_ordered(x), in->low), in->high);
    return Q6_V_vmux_QVV(hl_f32_is_nan(x), x, hl_f32_ordered(bounded));
}

void hl_clamp_f32_hvx(float *y, const float *x, size_t count, float low, float high) {
    const clamp_inputs inputs = {x, hl_f32_ordered(hl_splat(hl_f32_bits(low))),
                                 hl_f32_ordered(hl_splat(hl_f32_bits(high)))};
    hl_map(y, count, clamp_lanes, &inputs, 4);
}

typedef struct rope_inputs {
    const float *x, *partners, *cos, *sin;
} rope_inputs;

HL_INLINE hl_vec rotate(const rope_inputs *in, size_t i, hl_vec partners) {
    return hl_f32_add(hl_f32_mul(hl_load(in->x + i), hl_load(in->cos + i)),
                      hl_f32_mul(partners, hl_load(in->sin + i)));
}

HL_INLINE hl_vec adjacent_lanes(const void *inputs, size_t i) {
    const rope_inputs *in = inputs;
    return rotate(in, i, Q6_V_vdelta_VV(hl_load(in->x + i), hl_splat(0x04040404)));
}

HL_INLINE hl_vec halves_lanes(const void *inputs, size_t i) {
    const rope_inputs *in = inputs;
    return rotate(in, i, hl_load(in->partners + i));
}

HL_INLINE const float *row_of(const float *first, size_t stride, size_t row) {
    return (const float *)((const uint8_t *)first + row * stride);
}

// Rows are short, so they share a call, and with it the making of the constants.
HL_INLINE void rotate_rows(const hl_rope_args *args, bool halves) {
    const hl_rope_args a = *args;
    const size_t count = halves ? a.width / 2 : a.width;
    for (size_t row = 0; row < a.rows; row++) {
        float *y = (float *)row_of(a.y, a.y_stride, row);
        const float *x = row_of(a.x, a.x_stride, row), *cos = row_of(a.cos, a.cos_stride, row),
                    *sin = row_of(a.sin, a.sin_stride, row);
        if (!halves) {
            hl_map(y, count, adjacent_lanes, &(rope_inputs){x, NULL, cos, sin}, 2);
            continue;
        }
#pragma nounroll
        for (size_t at = 0; at <= count; at += count)
            hl_map(y + at, count, halves_lanes,
                   &(rope_inputs){x + at, x + count - at, cos + at, sin + at}, 2);
    }
}

void hl_rope_adjacent_f32_hvx(const hl_rope_args *args) {
    rotate_rows(args, false);
}

void hl_rope_halves_f32_hvx(const hl_rope_args *args) {
    rotate_rows(args, true);
}
