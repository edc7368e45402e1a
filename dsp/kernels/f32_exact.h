// Float32 sums and products that round to nearest, ties to even, and so have the very bits that a
// CPU gives. They cost more than those of f32.h. Operands and results are finite, and denormal
// numbers count as zero.
#ifndef HL_KERNELS_F32_EXACT_H
#define HL_KERNELS_F32_EXACT_H

#include "dsp/kernels/f32.h"

// The significand as an integer of 24 bits, or 0.
HL_INLINE hl_vec hl_exact_significand(hl_vec magnitude) {
    return Q6_V_vand_QV(hl_above(magnitude, HL_F32_LEAST_NORMAL - 1),
                        Q6_V_vor_VV(hl_and(magnitude, 0x7fffff), hl_splat(HL_F32_LEAST_NORMAL)));
}

// Sets the lowest bit where something below it was cut off, so that it is not taken for a tie.
HL_INLINE hl_vec hl_exact_mark(hl_vec fixed, hl_pred nothing_cut) {
    return Q6_V_vmux_QVV(nothing_cut, fixed, Q6_V_vor_VV(fixed, hl_splat(1)));
}

// As hl_f32_pack.
HL_INLINE hl_vec hl_exact_pack(hl_vec fixed, hl_vec exponent) {
    const hl_vec zeros = Q6_Vw_vnormamt_Vw(fixed), normal = Q6_Vw_vasl_VwVw(fixed, zeros);
    const hl_vec odd = hl_and(Q6_Vuw_vlsr_VuwR(normal, 7), 1);
    const hl_vec rounded = Q6_Vuw_vlsr_VuwR(Q6_Vw_vadd_VwVw(hl_add(normal, 63), odd), 7);
    const hl_vec field = Q6_Vw_vsub_VwVw(exponent, zeros); // The leading one adds 1 to it.
    return Q6_V_vand_QV(Q6_Q_vcmp_gtand_QVwVw(hl_above(field, -1), fixed, Q6_V_vzero()),
                        Q6_Vw_vaslacc_VwVwR(rounded, field, 23));
}

HL_INLINE hl_vec hl_exact_add(hl_vec a, hl_vec b) {
    const hl_vec abs_a = hl_f32_abs(a), abs_b = hl_f32_abs(b);
    const hl_vec larger = Q6_Vw_vmax_VwVw(abs_a, abs_b), smaller = Q6_Vw_vmin_VwVw(abs_a, abs_b);
    const hl_vec big = hl_scale_up(hl_exact_significand(larger), 6);
    const hl_vec small = hl_scale_up(hl_exact_significand(smaller), 6);
    const hl_vec exponent = hl_f32_exponent(larger);
    const hl_vec gap = hl_min(Q6_Vw_vsub_VwVw(exponent, hl_f32_exponent(smaller)), 31);
    const hl_vec kept = Q6_Vw_vlsr_VwVw(small, gap);
    const hl_vec aligned =
        hl_exact_mark(kept, Q6_Q_vcmp_eq_VwVw(Q6_Vw_vasl_VwVw(kept, gap), small));
    const hl_vec sum = Q6_V_vmux_QVV(hl_above(Q6_V_vxor_VV(a, b), -1),
                                     Q6_Vw_vadd_VwVw(big, aligned), Q6_Vw_vsub_VwVw(big, aligned));
    const hl_vec sign = Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(abs_a, abs_b), Q6_V_vand_VV(a, b),
                                      Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VwVw(abs_a, abs_b), a, b));
    return hl_f32_with_sign(hl_exact_pack(sum, exponent), sign);
}

// b is not zero.
HL_INLINE hl_vec hl_exact_mul(hl_vec a, float b) {
    const uint32_t bits = hl_f32_bits(b);
    const hl_vec abs_a = hl_f32_abs(a), first = hl_scale_up(hl_exact_significand(abs_a), 7);
    const hl_vec second = hl_splat((bits << 8 | HL_F32_SIGN) >> 1);
    const hl_vec2 product = Q6_W_vmpyoacc_WVwVh(Q6_W_vmpye_VwVuh(first, second), first, second);
    const hl_vec q28 =
        hl_exact_mark(Q6_V_hi_W(product), Q6_Q_vcmp_eq_VwVw(Q6_V_lo_W(product), Q6_V_vzero()));
    const hl_vec exponent =
        hl_add(hl_f32_exponent(abs_a), (int32_t)(bits >> 23 & 255) - HL_F32_BIAS + 1);
    return hl_f32_with_sign(hl_exact_pack(q28, exponent), Q6_V_vxor_VV(a, hl_splat(bits)));
}

#endif
