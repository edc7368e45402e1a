// Float16 to fixed point, on 64 lanes.
#ifndef HL_KERNELS_F16_H
#define HL_KERNELS_F16_H

#include "dsp/kernels/hvx.h"

enum { HL_F16_INFINITY = 0x7c00, HL_F16_MINUS_INFINITY = 0xfc00 };

// The exponent field, in place. The greatest of these is the `peak` of a set of numbers.
HL_INLINE hl_vec hl_f16_exponent_field(hl_vec x) {
    return Q6_V_vand_VV(x, hl_splat_h(HL_F16_INFINITY));
}

// An exponent field less 1, where denormals have the exponent of the least normal numbers.
HL_INLINE hl_vec hl_f16_excess(hl_vec field) {
    return Q6_Vuh_vsub_VuhVuh_sat(field, hl_splat_h(0x400));
}

// x = result * 2^((top >> 10) - 24 - headroom), rounded down, where `top` is the excess of a peak
// that covers x, and `headroom` is 4 at most. It works as hl_f32_to_fixed does.
HL_INLINE hl_vec hl_f16_to_fixed(hl_vec x, hl_vec top, int headroom) {
    const hl_vec excess = hl_f16_excess(hl_f16_exponent_field(x));
    const hl_vec fixed = Q6_Vh_vmpyi_VhRb(Q6_Vuh_vabsdiff_VhVh(x, excess), 0x01010101 << headroom);
    const hl_vec below = Q6_Vuh_vlsr_VuhR(Q6_Vh_vsub_VhVh(top, excess), 10);
    return Q6_Vh_vasr_VhVh(fixed, Q6_Vh_vmin_VhVh(below, hl_splat_h(15)));
}

#endif
