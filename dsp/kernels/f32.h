// Float32 arithmetic on 32 lanes, from integer instructions alone.
//
// Each lane keeps its own exponent. Results are within one unit in the last place, infinities and
// NaNs behave as in IEEE 754, and denormal numbers count as zero.
#ifndef HL_KERNELS_F32_H
#define HL_KERNELS_F32_H

#include "dsp/kernels/hvx.h"
#include "wire/packed.h"

enum {
    HL_F32_INFINITY = 0x7f800000,
    HL_F32_NAN = 0x7fc00000,
    HL_F32_ONE = 0x3f800000,
    HL_F32_LEAST_NORMAL = 0x00800000,
    HL_F32_BIAS = 127,
    HL_PACK_BIAS = HL_F32_BIAS + 29, // See hl_f32_pack.
};

#define HL_F32_SIGN 0x80000000u
#define HL_Q30(x) ((int32_t)((x) * 0x1p30))
#define HL_LOG2_E 1.4426950408889634

HL_INLINE hl_vec hl_f32_abs(hl_vec x) {
    return hl_and(x, ~HL_F32_SIGN);
}

HL_INLINE hl_vec hl_f32_with_sign(hl_vec magnitude, hl_vec sign_source) {
    return Q6_V_vor_VV(magnitude, hl_and(sign_source, HL_F32_SIGN));
}

HL_INLINE hl_vec hl_f32_nan_where(hl_pred where, hl_vec x) {
    return Q6_V_vmux_QVV(where, hl_splat(HL_F32_NAN), x);
}

// The biased exponent of a magnitude.
HL_INLINE hl_vec hl_f32_exponent(hl_vec magnitude) {
    return Q6_Vuw_vlsr_VuwR(magnitude, 23);
}

// The significand, 1 to 2, in Q30. Zero is not a special case.
HL_INLINE hl_vec hl_f32_significand(hl_vec x) {
    return Q6_V_vor_VV(hl_and(hl_scale_up(x, 7), 0x3fffffff), hl_splat(1 << 30));
}

// Rounds fixed * 2^(exponent - HL_PACK_BIAS), where fixed >= 0. That is, `fixed` is in Q29 and
// the exponent has a float's bias. Overflow gives infinity, and underflow zero.
HL_INLINE hl_vec hl_f32_pack(hl_vec fixed, hl_vec exponent) {
    const hl_vec zeros = Q6_Vw_vnormamt_Vw(fixed);
    const hl_vec rounded = hl_mul_q31_coarse(Q6_Vw_vasl_VwVw(fixed, zeros), hl_splat(1 << 24));
    const hl_vec field = Q6_Vw_vsub_VwVw(exponent, zeros); // The leading one adds 1 to it.
    const hl_vec bits = Q6_Vw_vadd_VwVw_sat(Q6_Vw_vasl_VwR(hl_min(field, 254), 23), rounded);
    const hl_pred normal = Q6_Q_vcmp_gtand_QVwVw(hl_above(field, -1), fixed, Q6_V_vzero());
    return Q6_V_vand_QV(normal, hl_min(bits, HL_F32_INFINITY));
}

// As hl_f32_pack, for `fixed` of either sign.
HL_INLINE hl_vec hl_f32_from_fixed(hl_vec fixed, hl_vec exponent) {
    return hl_f32_with_sign(hl_f32_pack(Q6_Vw_vabs_Vw_sat(fixed), exponent), fixed);
}

// The same, but NaN where HL_EXPONENT_NAN went into the exponent.
HL_INLINE hl_vec hl_f32_from_fixed_or_nan(hl_vec fixed, hl_vec exponent) {
    return hl_f32_nan_where(hl_above(exponent, HL_EXPONENT_NAN / 2),
                            hl_f32_from_fixed(fixed, exponent));
}

// x * 2^(157 - top), rounded down, where the low halfword of `top` is a biased exponent no less
// than that of x. So the significand of a number with that exponent comes out in Q30.
HL_INLINE hl_vec hl_f32_to_fixed(hl_vec x, hl_vec top) {
    // Taking all but 1 off the exponent leaves the significand, with a leading one if it has one.
    const hl_vec excess = Q6_Vuw_vsub_VuwVuw_sat(hl_and(x, HL_F32_INFINITY), hl_splat(1 << 23));
    // Its absolute value is the two's complement form in all but the top bit, which drops out.
    const hl_vec fixed = hl_scale_up(Q6_Vuw_vabsdiff_VwVw(x, excess), 7);
    const hl_vec below =
        Q6_Vh_vsub_VhVh(Q6_Vh_vsub_VhVh(top, hl_splat(1)), hl_f32_exponent(excess));
    return Q6_Vw_vasr_VwVw(fixed, Q6_Vh_vmin_VhVh(below, hl_splat(31)));
}

// Maps floats to integers of the same order, and back.
HL_INLINE hl_vec hl_f32_ordered(hl_vec x) {
    return Q6_V_vxor_VV(x, hl_f32_abs(Q6_Vw_vasr_VwR(x, 31)));
}

// The same, but both zeros give 0. It is its own inverse.
HL_INLINE hl_vec hl_f32_key(hl_vec x) {
    return Q6_V_vmux_QVV(hl_above(x, -1), x, Q6_Vw_vsub_VwVw(hl_splat(HL_F32_SIGN), x));
}

HL_INLINE hl_pred hl_f32_is_nan(hl_vec x) {
    return hl_above(hl_f32_abs(x), HL_F32_INFINITY);
}

HL_INLINE hl_vec hl_f32_add(hl_vec a, hl_vec b) {
    const hl_vec abs_a = hl_f32_abs(a), abs_b = hl_f32_abs(b);
    const hl_vec larger = Q6_Vw_vmax_VwVw(abs_a, abs_b), smaller = Q6_Vw_vmin_VwVw(abs_a, abs_b);
    const hl_vec exponent = hl_f32_exponent(larger), small_exponent = hl_f32_exponent(smaller);
    const hl_vec one = hl_splat(HL_F32_LEAST_NORMAL);
    const hl_vec big = hl_scale_up(Q6_V_vor_VV(hl_and(larger, 0x7fffff), one), 6);
    const hl_vec small = hl_scale_up(Q6_V_vor_VV(hl_and(smaller, 0x7fffff), one), 6);
    const hl_vec gap = hl_min(Q6_Vw_vsub_VwVw(exponent, small_exponent), 31);
    const hl_vec aligned = Q6_V_vand_QV(hl_above(small_exponent, 0), Q6_Vw_vlsr_VwVw(small, gap));
    const hl_vec sum = Q6_V_vmux_QVV(hl_above(Q6_V_vxor_VV(a, b), -1),
                                     Q6_Vw_vadd_VwVw(big, aligned), Q6_Vw_vsub_VwVw(big, aligned));
    // Infinities that cancel give NaN.
    const hl_vec special = hl_f32_nan_where(Q6_Q_vcmp_eq_VwVw(sum, Q6_V_vzero()), larger);
    const hl_vec magnitude =
        Q6_V_vmux_QVV(hl_above(exponent, 254), special, hl_f32_pack(sum, exponent));
    // If the magnitudes are equal, a & b is negative only when both are, as IEEE 754 wants.
    const hl_vec sign = Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VwVw(abs_a, abs_b), a, b);
    const hl_pred tie = Q6_Q_vcmp_eq_VwVw(abs_a, abs_b);
    return hl_f32_with_sign(magnitude, Q6_V_vmux_QVV(tie, Q6_V_vand_VV(a, b), sign));
}

HL_INLINE hl_vec hl_f32_sub(hl_vec a, hl_vec b) {
    return hl_f32_add(a, Q6_V_vxor_VV(b, hl_splat(HL_F32_SIGN)));
}

// a * b * factor, where `significand` is that of a * factor in Q30, and below 2, and `bias` is what
// the factor adds to the exponent. One rounding serves both multiplications.
HL_INLINE hl_vec hl_f32_mul_scaled(hl_vec a, hl_vec b, hl_vec significand, hl_vec bias) {
    const hl_vec abs_a = hl_f32_abs(a), abs_b = hl_f32_abs(b);
    const hl_vec larger = Q6_Vw_vmax_VwVw(abs_a, abs_b);
    const hl_pred nonzero = hl_above(Q6_Vw_vmin_VwVw(abs_a, abs_b), HL_F32_LEAST_NORMAL - 1);
    const hl_vec exponent =
        Q6_Vw_vasracc_VwVwR(Q6_Vw_vasracc_VwVwR(hl_add(bias, -HL_F32_BIAS), abs_a, 23), abs_b, 23);
    const hl_vec product = Q6_V_vand_QV(nonzero, hl_mul_q31(significand, hl_f32_significand(b)));
    const hl_vec special = Q6_V_vmux_QVV(nonzero, larger, hl_splat(HL_F32_NAN));
    const hl_vec magnitude = Q6_V_vmux_QVV(hl_above(larger, HL_F32_INFINITY - 1), special,
                                           hl_f32_pack(product, exponent));
    return hl_f32_with_sign(magnitude, Q6_V_vxor_VV(a, b));
}

HL_INLINE hl_vec hl_f32_mul(hl_vec a, hl_vec b) {
    return hl_f32_mul_scaled(a, b, hl_f32_significand(a), Q6_V_vzero());
}

// 1 / m for m from 1 to 2, both in Q30, by Newton's method from a straight line. Two steps give 16
// bits.
HL_INLINE hl_vec hl_reciprocal_after(hl_vec m, int steps) {
    const hl_vec one_q29 = hl_splat(1 << 29);
    hl_vec r = Q6_Vw_vsub_VwVw(hl_splat(HL_Q30(24.0 / 17)),
                               hl_mul_q31_coarse(m, hl_splat(HL_Q30(16.0 / 17))));
#pragma unroll
    for (int i = 1; i < steps; i++) {
        const hl_vec error = hl_scale_up(Q6_Vw_vsub_VwVw(one_q29, hl_mul_q31_coarse(m, r)), 2);
        r = Q6_Vw_vadd_VwVw(r, hl_mul_q31_coarse(error, r));
    }
    const hl_vec error = hl_scale_up(Q6_Vw_vsub_VwVw(one_q29, hl_mul_q31(m, r)), 2);
    return Q6_Vw_vadd_VwVw(r, hl_mul_q31_coarse(error, r));
}

HL_INLINE hl_vec hl_reciprocal_q30(hl_vec m) {
    return hl_reciprocal_after(m, 3);
}

HL_INLINE hl_vec hl_f32_div(hl_vec a, hl_vec b) {
    const hl_vec abs_a = hl_f32_abs(a), abs_b = hl_f32_abs(b);
    const hl_vec ea = hl_f32_exponent(abs_a), eb = hl_f32_exponent(abs_b);
    const hl_vec quotient =
        hl_mul_q31(hl_f32_significand(a), hl_reciprocal_q30(hl_f32_significand(b)));
    const hl_pred zero = Q6_Q_or_QQn(hl_above(eb, 254), hl_above(ea, 0));
    const hl_pred infinite = Q6_Q_or_QQn(hl_above(ea, 254), hl_above(eb, 0));
    const hl_pred nan = Q6_Q_or_QQ(Q6_Q_and_QQ(zero, infinite),
                                   hl_above(Q6_Vw_vmax_VwVw(abs_a, abs_b), HL_F32_INFINITY));
    hl_vec y = hl_f32_pack(quotient, hl_add(Q6_Vw_vsub_VwVw(ea, eb), HL_F32_BIAS));
    y = Q6_V_vmux_QVV(infinite, hl_splat(HL_F32_INFINITY), Q6_V_vand_QnV(zero, y));
    return hl_f32_with_sign(hl_f32_nan_where(nan, y), Q6_V_vxor_VV(a, b));
}

// Two of Newton's steps take the hardware's 6 bits to 23. x is a positive, normal number.
HL_INLINE float hl_inverse_sqrt(float x) {
    float r;
    __asm__("%0, p0 = sfinvsqrta(%1)" : "=r"(r) : "r"(x) : "p0");
    const float minus_half = -0.5f * x;
#pragma unroll
    for (int i = 0; i < 2; i++)
        r = __builtin_fmaf(r, __builtin_fmaf(minus_half * r, r, 0.5f), r);
    return r;
}

// 2^-x in Q30 for x from 0 to 1 in Q31. The error is below 1e-6.
HL_INLINE hl_vec hl_exp2_fraction(hl_vec x) {
    hl_vec y = hl_add(hl_mul_q31_coarse(hl_splat((uint32_t)HL_Q30(-0.0010043229)), x),
                      HL_Q30(0.0093456195));
    y = hl_add(hl_mul_q31_coarse(y, x), HL_Q30(-0.0554094297));
    y = hl_add(hl_mul_q31(y, x), HL_Q30(0.2402148643));
    y = hl_add(hl_mul_q31(y, x), HL_Q30(-0.6931469501));
    return hl_add(hl_mul_q31(y, x), 1 << 30);
}

// e^-|x| is significand * 2^-halvings. It stops falling at 2^-511, which no two floats
// can multiply back into range. A NaN counts as infinite.
typedef struct hl_decay {
    hl_vec significand; // 0.5 to 1, in Q30.
    hl_vec halvings;
} hl_decay;

HL_INLINE hl_decay hl_exp_negative(hl_vec x) {
    const hl_vec magnitude = hl_min(hl_f32_abs(x), (int32_t)hl_f32_bits(354.5f));
    const hl_vec power = hl_mul_q31(hl_f32_significand(magnitude), hl_splat(HL_Q30(HL_LOG2_E)));
    // From Q29 to Q22. A shift by -1 goes left.
    const hl_vec shift = Q6_Vw_vsub_VwVw(hl_splat(HL_F32_BIAS + 7), hl_f32_exponent(magnitude));
    const hl_vec fixed = Q6_Vw_vlsr_VwVw(power, hl_min(shift, 31));
    return (hl_decay){.significand = hl_exp2_fraction(hl_f32_abs(Q6_Vw_vasl_VwR(fixed, 9))),
                      .halvings = Q6_Vuw_vlsr_VuwR(fixed, 22)};
}

HL_INLINE hl_vec hl_decay_q30(hl_decay d) {
    return Q6_Vw_vlsr_VwVw(d.significand, hl_min(d.halvings, 31));
}

// Widens the first 32 halfwords, exactly.
HL_INLINE hl_vec hl_f32_from_f16(hl_vec halves) {
    const hl_vec x = Q6_V_lo_W(Q6_Wuw_vunpack_Vuh(halves)), magnitude = hl_and(x, 0x7fff);
    const hl_vec excess = Q6_Vuw_vsub_VuwVuw_sat(hl_and(x, 0x7c00), hl_splat(0x400));
    const hl_vec exponent = Q6_Vw_vasracc_VwVwR(hl_splat(HL_PACK_BIAS - 24), excess, 10);
    const hl_vec finite = hl_f32_pack(Q6_Vw_vsub_VwVw(magnitude, excess), exponent);
    const hl_vec special = Q6_V_vor_VV(Q6_Vw_vasl_VwR(magnitude, 13), hl_splat(HL_F32_INFINITY));
    return hl_f32_with_sign(Q6_V_vmux_QVV(hl_above(magnitude, 0x7bff), special, finite),
                            Q6_Vw_vasl_VwR(x, 16));
}

// Narrows into the low halfword of each lane. Rounds to nearest, ties to even.
HL_INLINE hl_vec hl_f32_to_f16_lanes(hl_vec x) {
    const hl_vec magnitude = hl_f32_abs(x);
    const hl_vec denormal = Q6_V_vor_VV(hl_and(x, 0x7fffff), hl_splat(HL_F32_LEAST_NORMAL));
    const hl_vec wide = Q6_Vw_vmax_VwVw(hl_add(magnitude, -(112 << 23)), denormal);
    const hl_vec shift =
        hl_min(hl_max(Q6_Vw_vsub_VwVw(hl_splat(126), hl_f32_exponent(magnitude)), 13), 25);
    const hl_vec under_half =
        Q6_Vw_vlsr_VwVw(hl_splat(INT32_MAX), Q6_Vw_vsub_VwVw(hl_splat(32), shift));
    const hl_vec odd = hl_and(Q6_Vw_vlsr_VwVw(wide, shift), 1);
    const hl_vec rounded =
        Q6_Vw_vlsr_VwVw(Q6_Vw_vadd_VwVw(Q6_Vw_vadd_VwVw(wide, under_half), odd), shift);
    const hl_vec half = Q6_V_vmux_QVV(hl_above(magnitude, HL_F32_INFINITY), hl_splat(0x7e00),
                                      hl_min(rounded, 0x7c00));
    return Q6_V_vor_VV(half, hl_and(Q6_Vuw_vlsr_VuwR(x, 16), 0x8000));
}

#endif
