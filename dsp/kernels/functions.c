// Functions of one float32. Each works in fixed point, and rounds once at the end. The polynomials
// are minimax fits, weighted by the error that they cause in the result.
#include "dsp/kernels/elementwise.h"
#include "dsp/kernels/f32.h"
#include "dsp/kernels/map.h"

#define Q(bits, x) ((int32_t)((x) * (double)(1u << (bits))))
#define POLYNOMIAL(u, coarse, ...) \
    polynomial(u, coarse, (const int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__}) / 4)

// Horner's rule at u, which is in Q31. The coefficients come highest first, and the result has
// their format. The first `coarse` products are too small to need the low half of u.
HL_INLINE hl_vec polynomial(hl_vec u, size_t coarse, const int32_t *coefficients, size_t count) {
    hl_vec y = hl_splat((uint32_t)coefficients[0]);
#pragma unroll
    for (size_t i = 1; i < count; i++)
        y = hl_add(i <= coarse ? hl_mul_q31_coarse(y, u) : hl_mul_q31(y, u), coefficients[i]);
    return y;
}

HL_INLINE hl_pred exceeds(hl_vec magnitude, float bound) {
    return hl_above(magnitude, (int32_t)hl_f32_bits(bound));
}

HL_INLINE hl_vec at_most(hl_vec magnitude, float bound) {
    return hl_min(magnitude, (int32_t)hl_f32_bits(bound));
}

// magnitude / 2^power in Q31, rounded down. The magnitude is below 2^power.
HL_INLINE hl_vec fraction_of(hl_vec magnitude, int power) {
    const hl_vec shift =
        Q6_Vw_vsub_VwVw(hl_splat((uint32_t)(HL_F32_BIAS - 1 + power)), hl_f32_exponent(magnitude));
    return Q6_Vw_vlsr_VwVw(hl_f32_significand(magnitude), hl_min(shift, 31));
}

// --- Signs and rounding ---

HL_INLINE hl_vec negated(hl_vec x) {
    return Q6_V_vxor_VV(x, hl_splat(HL_F32_SIGN));
}

HL_INLINE hl_vec sign(hl_vec x) {
    const hl_vec unit = hl_f32_with_sign(hl_splat(HL_F32_ONE), x);
    return Q6_V_vmux_QVV(Q6_Q_and_QQn(hl_above(hl_f32_abs(x), 0), hl_f32_is_nan(x)), unit, x);
}

// The bits of a magnitude of 1 or more that lie below the binary point.
HL_INLINE hl_vec fraction_mask(hl_vec magnitude) {
    const hl_vec whole_bits = hl_add(hl_f32_exponent(magnitude), -HL_F32_BIAS);
    return Q6_Vw_vlsr_VwVw(hl_splat(0x7fffff), hl_min(whole_bits, 23));
}

// Adds `nudge` to the magnitude, and drops the fraction. Below 1 it gives 1 `where_one`, else 0.
HL_INLINE hl_vec whole(hl_vec x, hl_vec nudge, hl_pred where_one) {
    const hl_vec magnitude = hl_f32_abs(x);
    const hl_vec large =
        Q6_V_vand_VV(Q6_Vw_vadd_VwVw(magnitude, nudge), Q6_V_vnot_V(fraction_mask(magnitude)));
    const hl_vec small = Q6_V_vand_QV(where_one, hl_splat(HL_F32_ONE));
    return hl_f32_with_sign(Q6_V_vmux_QVV(hl_above(magnitude, HL_F32_ONE - 1), large, small), x);
}

HL_INLINE hl_vec rounded_up(hl_vec x) {
    const hl_pred positive = hl_above(x, 0);
    return whole(x, Q6_V_vand_QV(positive, fraction_mask(hl_f32_abs(x))), positive);
}

HL_INLINE hl_vec rounded_down(hl_vec x) {
    return negated(rounded_up(negated(x)));
}

HL_INLINE hl_vec rounded_to_even(hl_vec x) {
    const hl_vec magnitude = hl_f32_abs(x), mask = fraction_mask(magnitude);
    const hl_vec odd = hl_min(Q6_V_vand_VV(magnitude, hl_add(mask, 1)), 1);
    return whole(x, Q6_Vw_vavg_VwVw(mask, odd), exceeds(magnitude, 0.5f));
}

// --- Roots and logarithms ---

typedef struct parts {
    hl_vec significand; // 1 to 2, in Q30.
    hl_vec exponent;    // With no bias.
} parts;

// Of a positive number, which may be denormal.
HL_INLINE parts parts_of(hl_vec x) {
    const hl_vec excess = Q6_Vuw_vsub_VuwVuw_sat(hl_and(x, HL_F32_INFINITY), hl_splat(1 << 23));
    const hl_vec digits = Q6_Vw_vsub_VwVw(x, excess), zeros = Q6_Vw_vnormamt_Vw(digits);
    return (parts){Q6_Vw_vasl_VwVw(digits, zeros),
                   Q6_Vw_vsub_VwVw(hl_add(hl_f32_exponent(excess), 8 - HL_F32_BIAS), zeros)};
}

// Gives y where x is positive and finite. Otherwise `at_zero`, infinity or NaN.
HL_INLINE hl_vec for_positive(hl_vec x, hl_vec y, hl_vec at_zero) {
    y = Q6_V_vmux_QVV(hl_above(x, HL_F32_INFINITY - 1), x, y);
    y = Q6_V_vmux_QVV(hl_above(x, 0), y, hl_splat(HL_F32_NAN));
    return Q6_V_vmux_QVV(hl_above(hl_f32_abs(x), 0), y, at_zero);
}

HL_INLINE hl_vec square_root(hl_vec x) {
    const parts p = parts_of(x);
    // x is v, from 1/4 to 1 in Q31, times an even power of two.
    const hl_vec v = Q6_Vw_vlsr_VwVw(p.significand, hl_and(Q6_V_vnot_V(p.exponent), 1));
    // 1 / sqrt(v) in Q29, to 7 bits, and then to 13 by Newton's method.
    hl_vec r = hl_scale_up(POLYNOMIAL(v, 3, Q(28, -2.4385922947), Q(28, 6.2303216358),
                                      Q(28, -5.9112064738), Q(28, 3.1124448749)),
                           1);
    const hl_vec one_q27 = hl_mul_q31_coarse(hl_mul_q31_coarse(r, v), r);
    const hl_vec half_error = hl_scale_up(Q6_Vw_vsub_VwVw(hl_splat(1 << 27), one_q27), 3);
    r = Q6_Vw_vadd_VwVw(r, hl_mul_q31_coarse(half_error, r));
    // One more step, on the root itself in Q30, doubles the bits again.
    const hl_vec root = hl_scale_up(hl_mul_q31(v, r), 1);
    const hl_vec rest_q29 = Q6_Vw_vsub_VwVw(Q6_Vw_vasr_VwR(v, 2), hl_mul_q31(root, root));
    const hl_vec better = Q6_Vw_vadd_VwVw(root, hl_mul_q31_coarse(hl_scale_up(rest_q29, 2), r));
    const hl_vec exponent = Q6_Vw_vasracc_VwVwR(hl_splat(HL_F32_BIAS), p.exponent, 1);
    return for_positive(x, hl_f32_pack(better, exponent), x);
}

// x is (1 + f) * 2^n, with 1 + f within a factor of sqrt(2) of 1. Both terms of the logarithm are
// normalised before they are multiplied, as either may be the small result.
HL_INLINE hl_vec logarithm(hl_vec x) {
    const parts p = parts_of(x);
    const hl_pred halved = hl_above(p.significand, HL_Q30(1.4142135624));
    const hl_vec n = Q6_Vw_condacc_QVwVw(halved, p.exponent, hl_splat(1));
    const hl_vec f = negated(Q6_V_vmux_QVV(halved, p.significand, hl_scale_up(p.significand, 1)));
    const hl_vec ratio =
        POLYNOMIAL(f, 3, HL_Q30(-0.0762117047), HL_Q30(0.1290476013), HL_Q30(-0.1324348918),
                   HL_Q30(0.1418182238), HL_Q30(-0.1660900826), HL_Q30(0.2000196897),
                   HL_Q30(-0.2500158674), HL_Q30(0.3333332599), HL_Q30(-0.4999998829), 1 << 30);
    const hl_vec f_zeros = Q6_Vw_vnormamt_Vw(f), n_zeros = Q6_Vw_vnormamt_Vw(n);
    const hl_vec small = hl_mul_q31(Q6_Vw_vasl_VwVw(f, f_zeros), ratio);
    const hl_vec large = hl_mul_q31(Q6_Vw_vasl_VwVw(n, n_zeros), hl_splat(HL_Q30(0.6931471805599)));
    const hl_vec small_point = hl_add(f_zeros, 30);
    const hl_vec point =
        Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(n, Q6_V_vzero()), small_point, hl_add(n_zeros, -1));
    const hl_vec sum = Q6_Vw_vadd_VwVw(
        large, Q6_Vw_vasr_VwVw(small, hl_min(Q6_Vw_vsub_VwVw(small_point, point), 31)));
    return for_positive(x, hl_f32_from_fixed(sum, Q6_Vw_vsub_VwVw(hl_splat(HL_PACK_BIAS), point)),
                        hl_splat(HL_F32_SIGN | HL_F32_INFINITY));
}

// --- Powers of e ---

// 2^-(halvings + fraction), with the fraction in the low 31 bits. The error is below 5e-9.
HL_INLINE hl_decay decay_of(hl_vec halvings, hl_vec fraction) {
    const hl_vec significand = POLYNOMIAL(
        hl_f32_abs(fraction), 1, HL_Q30(0.0001090227), HL_Q30(-0.0012747467), HL_Q30(0.0095791780),
        HL_Q30(-0.0554907563), HL_Q30(0.2402243677), HL_Q30(-0.6931470643), 1 << 30);
    return (hl_decay){significand, halvings};
}

// 2^-t, where t has `point` bits below its binary point.
HL_INLINE hl_decay decay_of_fixed(hl_vec t, int point) {
    return decay_of(Q6_Vw_vasr_VwR(t, point), hl_scale_up(t, 31 - point));
}

// e^-(magnitude * 2^doublings), or its reciprocal if `log2_e`, which is in Q30, is negative.
HL_INLINE hl_decay decay_of_float(hl_vec magnitude, int doublings, hl_vec log2_e) {
    magnitude = at_most(magnitude, doublings ? 63 : 127);
    const hl_vec power = hl_mul_q31(hl_f32_significand(magnitude), log2_e);
    const hl_vec up = hl_max(hl_add(hl_f32_exponent(magnitude), 2 + doublings - HL_F32_BIAS), -31);
    return decay_of(Q6_Vw_vasr_VwVw(power, Q6_Vw_vsub_VwVw(hl_splat(31), hl_max(up, 0))),
                    Q6_Vw_vasl_VwVw(power, up));
}

HL_INLINE hl_vec keeping_nan(hl_vec x, hl_vec y) {
    return Q6_V_vmux_QVV(hl_f32_is_nan(x), x, y);
}

HL_INLINE hl_vec from_decay(hl_decay d) {
    return hl_f32_pack(d.significand, Q6_Vw_vsub_VwVw(hl_splat(HL_F32_BIAS - 1), d.halvings));
}

HL_INLINE hl_vec exponential(hl_vec x) {
    const hl_vec log2_e = Q6_V_vmux_QVV(hl_above(x, 0), hl_splat((uint32_t)-HL_Q30(HL_LOG2_E)),
                                        hl_splat(HL_Q30(HL_LOG2_E)));
    return keeping_nan(x, from_decay(decay_of_float(hl_f32_abs(x), 0, log2_e)));
}

// 1 / (1 + d) in Q31.
HL_INLINE hl_vec inverse_of_one_plus(hl_decay d) {
    const hl_vec r = hl_reciprocal_q30(Q6_Vw_vadd_VwVw_sat(hl_decay_q30(d), hl_splat(1 << 30)));
    return Q6_Vw_vadd_VwVw_sat(r, r);
}

// The sigmoid of a number with the sign of x, from e to the minus its magnitude.
HL_INLINE hl_decay logistic(hl_vec x, hl_decay d) {
    const hl_pred positive = hl_above(x, -1);
    const hl_vec numerator = Q6_V_vmux_QVV(positive, hl_splat(1 << 30), d.significand);
    return (hl_decay){hl_mul_q31(numerator, inverse_of_one_plus(d)),
                      Q6_V_vand_QnV(positive, d.halvings)};
}

HL_INLINE hl_vec sigmoid(hl_vec x) {
    const hl_decay d = decay_of_float(hl_f32_abs(x), 0, hl_splat(HL_Q30(HL_LOG2_E)));
    return keeping_nan(x, from_decay(logistic(x, d)));
}

// An odd function that is `large`, in Q30, at |x|. That has too few bits below 1/16, so there it is
// x times a `series` in x^2, also in Q30.
HL_INLINE hl_vec odd_function(hl_vec x, hl_vec large, hl_vec series) {
    const hl_vec magnitude = hl_f32_abs(x);
    const hl_pred is_large = exceeds(magnitude, 0.0625f);
    const hl_vec y =
        hl_f32_pack(Q6_V_vmux_QVV(is_large, large, hl_mul_q31(hl_f32_significand(x), series)),
                    Q6_V_vmux_QVV(is_large, hl_splat(HL_F32_BIAS - 1), hl_f32_exponent(magnitude)));
    return keeping_nan(x, hl_f32_with_sign(y, x));
}

HL_INLINE hl_vec hyperbolic_tangent(hl_vec x) {
    const hl_vec magnitude = hl_f32_abs(x), u = fraction_of(magnitude, 0);
    const hl_decay d = decay_of_float(magnitude, 1, hl_splat(HL_Q30(HL_LOG2_E)));
    const hl_vec large = hl_add(inverse_of_one_plus(d), -(1 << 30)); // 2 / (1 + d) - 1
    return odd_function(
        x, large, POLYNOMIAL(hl_mul_q31(u, u), 1, HL_Q30(2.0 / 15), HL_Q30(-1.0 / 3), 1 << 30));
}

// 1 - erf(a) is 2 to the minus a polynomial, and rounds away from 4 on.
HL_INLINE hl_vec error_function(hl_vec x) {
    const hl_vec u = fraction_of(at_most(hl_f32_abs(x), 3.999f), 2);
    const hl_vec t =
        POLYNOMIAL(u, 0, Q(26, -2.7606140859), Q(26, 9.5295430047), Q(26, -13.5842092330),
                   Q(26, 9.2389991173), Q(26, -0.0857643040), Q(26, -7.0945360302),
                   Q(26, 9.4912259523), Q(26, 14.6951125435), Q(26, 6.5116286843), 0);
    const hl_vec large = Q6_Vw_vsub_VwVw(hl_splat(1 << 30), hl_decay_q30(decay_of_fixed(t, 26)));
    const hl_vec a = hl_scale_up(u, 2);
    return odd_function(x, large,
                        POLYNOMIAL(hl_mul_q31(a, a), 1, HL_Q30(0.1128379167), HL_Q30(-0.3761263890),
                                   HL_Q30(1.1283791671)));
}

// --- Gates: x times a factor that rises from 0 to 1 ---

// The factor counts as 0 below -limit and as 1 above the limit. Minus infinity times 0 is NaN.
HL_INLINE hl_vec gated(hl_vec x, hl_decay factor, float limit) {
    const hl_vec magnitude = hl_f32_abs(x);
    const hl_vec product =
        hl_f32_pack(hl_mul_q31(hl_f32_significand(x), factor.significand),
                    Q6_Vw_vsub_VwVw(hl_f32_exponent(magnitude), factor.halvings));
    const hl_vec far_below =
        Q6_V_vand_QV(hl_above(magnitude, HL_F32_INFINITY - 1), hl_splat(HL_F32_NAN));
    const hl_vec far = Q6_V_vmux_QVV(hl_above(x, 0), x, far_below);
    return hl_f32_with_sign(Q6_V_vmux_QVV(exceeds(magnitude, limit), far, product), x);
}

// The normal distribution's tail is 2 to the minus a polynomial.
HL_INLINE hl_vec gelu(hl_vec x) {
    const hl_vec t =
        POLYNOMIAL(fraction_of(hl_f32_abs(x), 3), 0, Q(24, 23.2555271124), Q(24, -45.5687127636),
                   Q(24, 26.3505599306), Q(24, 11.4529106392), Q(24, -30.1093849703),
                   Q(24, 26.9846372581), Q(24, 29.3846590176), Q(24, 9.2089150357), Q(24, 1));
    const hl_decay tail = decay_of_fixed(t, 24);
    const hl_pred positive = hl_above(x, -1);
    const hl_vec body = Q6_Vw_vsub_VwVw(hl_splat(1 << 30), hl_decay_q30(tail));
    return gated(x,
                 (hl_decay){Q6_V_vmux_QVV(positive, body, tail.significand),
                            Q6_V_vand_QnV(positive, tail.halvings)},
                 6);
}

// (1 + tanh(z)) / 2 is the sigmoid of 2z, where z = sqrt(2 / pi) * (x + 0.044715 * x^3).
HL_INLINE hl_vec gelu_tanh(hl_vec x) {
    const double linear = 2 * 0.7978845608028654 * HL_LOG2_E * 8;
    const hl_vec u = fraction_of(hl_f32_abs(x), 3);
    const hl_vec slope =
        POLYNOMIAL(hl_mul_q31(u, u), 0, Q(24, linear * 0.044715 * 64), Q(24, linear));
    return gated(x, logistic(x, decay_of_fixed(hl_mul_q31(slope, u), 24)), 7.5f);
}

// x * (x + 3) / 6. The sum is exact where it is small, and is normalised before it is multiplied.
HL_INLINE hl_vec hard_swish(hl_vec x) {
    const hl_vec sum_q28 = hl_add(hl_f32_to_fixed(x, hl_splat(HL_F32_BIAS + 2)), 3 << 28);
    const hl_vec zeros = Q6_Vw_vnormamt_Vw(sum_q28);
    const hl_vec sixth = hl_mul_q31(Q6_Vw_vasl_VwVw(sum_q28, zeros), hl_splat(Q(31, 2.0 / 3)));
    return gated(x, (hl_decay){sixth, zeros}, 3);
}

#define UNARY_KERNEL(name, function, ways)                                    \
    HL_INLINE hl_vec name##_lanes(const void *x, size_t i) {                  \
        return function(hl_load((const float *)x + i));                       \
    }                                                                         \
    static void hl_##name##_f32_hvx(float *y, const float *x, size_t count) { \
        hl_map(y, count, name##_lanes, x, ways);                              \
    }

// These are exact.
UNARY_KERNEL(abs, hl_f32_abs, 4)
UNARY_KERNEL(neg, negated, 4)
UNARY_KERNEL(sign, sign, 4)
UNARY_KERNEL(floor, rounded_down, 4)
UNARY_KERNEL(ceil, rounded_up, 4)
UNARY_KERNEL(round, rounded_to_even, 4)
// These two also take denormal numbers.
UNARY_KERNEL(sqrt, square_root, 4)
UNARY_KERNEL(log, logarithm, 2)
// Within 2 units in the last place, and erf within 3.
UNARY_KERNEL(hard_swish, hard_swish, 4)
UNARY_KERNEL(exp, exponential, 4)
UNARY_KERNEL(sigmoid, sigmoid, 4)
UNARY_KERNEL(tanh, hyperbolic_tangent, 4)
UNARY_KERNEL(erf, error_function, 2)
// Within 2 units in the last place, plus 5e-8.
UNARY_KERNEL(gelu, gelu, 2)
UNARY_KERNEL(gelu_tanh, gelu_tanh, 4)

hl_unary_fn *const hl_unary_kernels[HL_WIRE_KIND_LIMIT] = {
    [HL_SILU] = hl_silu_f32_hvx,
    [HL_SIN] = hl_sin_f32_hvx,
    [HL_COS] = hl_cos_f32_hvx,
    [HL_ABS] = hl_abs_f32_hvx,
    [HL_NEG] = hl_neg_f32_hvx,
    [HL_SIGN] = hl_sign_f32_hvx,
    [HL_FLOOR] = hl_floor_f32_hvx,
    [HL_CEIL] = hl_ceil_f32_hvx,
    [HL_ROUND] = hl_round_f32_hvx,
    [HL_SQRT] = hl_sqrt_f32_hvx,
    [HL_EXP] = hl_exp_f32_hvx,
    [HL_LOG] = hl_log_f32_hvx,
    [HL_SIGMOID] = hl_sigmoid_f32_hvx,
    [HL_TANH] = hl_tanh_f32_hvx,
    [HL_ERF] = hl_erf_f32_hvx,
    [HL_GELU] = hl_gelu_f32_hvx,
    [HL_GELU_TANH] = hl_gelu_tanh_f32_hvx,
    [HL_HARD_SWISH] = hl_hard_swish_f32_hvx,
};
