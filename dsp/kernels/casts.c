#include "dsp/kernels/casts.h"

#include "dsp/kernels/groups.h"

// The unsigned forms of elements of 1 or 2 bytes, in order.
HL_INLINE hl_words load_words(const hl_vec *x, size_t bytes, uint32_t flip) {
    const hl_halves halves = bytes == 1 ? hl_halves_of(Q6_Wuh_vunpack_Vub(hl_flip(x[0], flip)))
                                        : hl_load_halves(x, 2, true, flip);
    const hl_vec2 low = Q6_Wuw_vunpack_Vuh(halves.v[0]), high = Q6_Wuw_vunpack_Vuh(halves.v[1]);
    return (hl_words){{Q6_V_lo_W(low), Q6_V_hi_W(low), Q6_V_lo_W(high), Q6_V_hi_W(high)}};
}

HL_INLINE hl_group keep_low_halves(const hl_vec *x, size_t x_bytes) {
    hl_group y;
#pragma unroll
    for (size_t i = 0; i < 4; i++)
        if (i < x_bytes / 2)
            y.v[i] = x_bytes == 2   ? Q6_Vb_vpacke_VhVh(x[2 * i + 1], x[2 * i])
                     : x_bytes == 4 ? Q6_Vh_vpacke_VwVw(x[2 * i + 1], x[2 * i])
                                    : Q6_V_lo_W(Q6_W_vdeal_VVR(x[2 * i + 1], x[2 * i], -4));
    return y;
}

HL_INLINE hl_group shrink(const hl_vec *x, const hl_vec *unused, const void *parameters,
                          size_t y_bytes, size_t x_bytes) {
    const hl_group half = keep_low_halves(x, x_bytes);
    return x_bytes == 2 * y_bytes ? half : keep_low_halves(half.v, x_bytes / 2);
}

HL_INLINE hl_group grow(const hl_vec *x, const hl_vec *unused, const void *parameters,
                        size_t y_bytes, size_t x_bytes) {
    const uint32_t flip = ((const hl_wire_fixed *)parameters)->x_flip;
    hl_group y;
    if (y_bytes == 2) {
        const hl_halves halves = hl_halves_of(Q6_Wuh_vunpack_Vub(hl_flip(x[0], flip)));
        y.v[0] = Q6_Vh_vsub_VhVh(halves.v[0], hl_splat_h(flip & 0xff));
        y.v[1] = Q6_Vh_vsub_VhVh(halves.v[1], hl_splat_h(flip & 0xff));
    } else if (y_bytes == 4) {
        const hl_words words = load_words(x, x_bytes, flip);
#pragma unroll
        for (int i = 0; i < 4; i++)
            y.v[i] = Q6_Vw_vsub_VwVw(words.v[i], hl_splat(flip >> (32 - 8 * x_bytes)));
    } else {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const hl_vec2 pair = Q6_W_vshuff_VVR(Q6_Vw_vasr_VwR(x[i], 31), x[i], -4);
            y.v[2 * i] = Q6_V_lo_W(pair);
            y.v[2 * i + 1] = Q6_V_hi_W(pair);
        }
    }
    return y;
}

HL_INLINE hl_vec truncated(hl_vec x) {
    const hl_vec magnitude = hl_f32_abs(x);
    const hl_vec shift = Q6_Vw_vsub_VwVw(hl_splat(HL_F32_BIAS + 30), hl_f32_exponent(magnitude));
    const hl_vec whole = Q6_Vw_vlsr_VwVw(hl_f32_significand(x), hl_min(shift, 31));
    const hl_vec sign = Q6_Vw_vasr_VwR(x, 31);
    const hl_vec y =
        Q6_V_vmux_QVV(hl_above(shift, -1), Q6_Vw_vsub_VwVw(Q6_V_vxor_VV(whole, sign), sign),
                      Q6_V_vxor_VV(hl_splat(INT32_MAX), sign));
    return Q6_V_vand_QnV(hl_above(magnitude, HL_F32_INFINITY), y);
}

HL_INLINE hl_group truncate(const hl_vec *x, const hl_vec *unused, const void *parameters,
                            size_t y_bytes, size_t x_bytes) {
    const hl_wire_fixed *p = parameters;
    hl_group y;
#pragma unroll
    for (int i = 0; i < 4; i++)
        y.v[i] = y_bytes == 4 ? truncated(x[i])
                              : Q6_Vw_vadd_VwVw_sat(truncated(x[i]), hl_splat((uint32_t)p->bias));
    const hl_vec flip = hl_splat(p->y_flip);
    if (y_bytes == 2)
        return (hl_group){{Q6_V_vxor_VV(Q6_Vuh_vpack_VwVw_sat(y.v[1], y.v[0]), flip),
                           Q6_V_vxor_VV(Q6_Vuh_vpack_VwVw_sat(y.v[3], y.v[2]), flip)}};
    if (y_bytes == 1)
        y.v[0] = Q6_V_vxor_VV(Q6_Vub_vpack_VhVh_sat(Q6_Vh_vpack_VwVw_sat(y.v[3], y.v[2]),
                                                    Q6_Vh_vpack_VwVw_sat(y.v[1], y.v[0])),
                              flip);
    return y;
}

HL_INLINE hl_group quantize(const hl_vec *x, const hl_vec *unused, const void *parameters,
                            size_t y_bytes, size_t x_bytes) {
    const hl_halves y = hl_quantize((hl_words){{x[0], x[1], x[2], x[3]}}, parameters, y_bytes);
    return (hl_group){{y.v[0], y.v[1]}};
}

HL_INLINE hl_group dequantize(const hl_vec *x, const hl_vec *unused, const void *parameters,
                              size_t y_bytes, size_t x_bytes) {
    const hl_wire_fixed *p = parameters;
    const hl_words words = load_words(x, x_bytes, p->x_flip);
    hl_group y;
#pragma unroll
    for (int i = 0; i < 4; i++)
        y.v[i] = hl_scale_to_f32(Q6_Vw_vsub_VwVw(words.v[i], hl_splat((uint32_t)p->zeros[0])), p);
    return y;
}

// A byte times a significand of 24 bits just fits in a word.
HL_INLINE hl_vec scale_byte(hl_vec x, const hl_wire_fixed *p) {
    const hl_vec product =
        Q6_Vw_vmpyie_VwVuh(hl_splat((uint32_t)p->factors[0] >> 7), Q6_Vw_vabs_Vw(x));
    const hl_vec zeros = Q6_Vuw_vcl0_Vuw(product), full = Q6_Vw_vasl_VwVw(product, zeros);
    const hl_vec under_half = hl_add(hl_min(hl_and(full, 0x100), 1), 0x7f); // Or half, if odd.
    const hl_vec rounded = Q6_Vuw_vlsr_VuwR(Q6_Vuw_vavg_VuwVuw(full, under_half), 7);
    const hl_vec field = Q6_Vw_vsub_VwVw(hl_splat((uint32_t)p->shift - 24), zeros);
    const hl_vec magnitude = Q6_Vw_vaslacc_VwVwR(rounded, field, 23);
    return hl_f32_with_sign(Q6_V_vand_QnV(Q6_Q_vcmp_eq_VwVw(x, Q6_V_vzero()), magnitude), x);
}

HL_INLINE hl_group dequantize_narrow(const hl_vec *x, const hl_vec *unused, const void *parameters,
                                     size_t y_bytes, size_t x_bytes) {
    const hl_wire_fixed *p = parameters;
    const hl_words words = load_words(x, 1, p->x_flip);
    hl_group y;
#pragma unroll
    for (int i = 0; i < 4; i++)
        y.v[i] = scale_byte(Q6_Vw_vsub_VwVw(words.v[i], hl_splat((uint32_t)p->zeros[0])), p);
    return y;
}

HL_FIXED_KERNEL(resize_1_from_2, shrink, 1, 2, 1, 2)
HL_FIXED_KERNEL(resize_1_from_4, shrink, 1, 4, 1, 1)
HL_FIXED_KERNEL(resize_2_from_4, shrink, 2, 4, 1, 1)
HL_FIXED_KERNEL(resize_4_from_8, shrink, 4, 8, 1, 1)
HL_FIXED_KERNEL(resize_2_from_1, grow, 2, 1, 1, 2)
HL_FIXED_KERNEL(resize_4_from_1, grow, 4, 1, 1, 1)
HL_FIXED_KERNEL(resize_4_from_2, grow, 4, 2, 1, 1)
HL_FIXED_KERNEL(resize_8_from_4, grow, 8, 4, 1, 1)
HL_FIXED_KERNEL(truncate_1, truncate, 1, 4, 1, 1)
HL_FIXED_KERNEL(truncate_2, truncate, 2, 4, 1, 1)
HL_FIXED_KERNEL(truncate_4, truncate, 4, 4, 1, 1)
HL_FIXED_KERNEL(quantize_1, quantize, 1, 4, 1, 4)
HL_FIXED_KERNEL(quantize_2, quantize, 2, 4, 1, 2)
HL_FIXED_KERNEL(dequantize_narrow, dequantize_narrow, 4, 1, 1, 2)
HL_FIXED_KERNEL(dequantize_1, dequantize, 4, 1, 1, 1)
HL_FIXED_KERNEL(dequantize_2, dequantize, 4, 2, 1, 1)
