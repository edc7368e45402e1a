#include "dsp/kernels/quantized.h"

#include "dsp/kernels/groups.h"

HL_INLINE hl_group linear(const hl_vec *a, const hl_vec *b, const hl_wire_fixed *p, size_t y_bytes,
                          size_t x_bytes, bool both) {
    const hl_vec bias = hl_splat((uint32_t)p->bias);
    const uint32_t x_flip = both ? 0 : p->x_flip, y_flip = both ? 0 : p->y_flip;
    hl_words sum =
        hl_weigh((hl_words){{bias, bias, bias, bias}}, hl_load_halves(a, x_bytes, true, x_flip),
                 hl_splat((uint32_t)p->factors[0]));
    if (both)
        sum = hl_weigh(sum, hl_load_halves(b, x_bytes, true, x_flip),
                       hl_splat((uint32_t)p->factors[1]));
    const hl_halves y = hl_narrow(sum, p->shift, y_bytes);
    return (hl_group){{hl_flip(y.v[0], y_flip), hl_flip(y.v[1], y_flip)}};
}

HL_INLINE hl_group requantize(const hl_vec *x, const hl_vec *unused, const void *parameters,
                              size_t y_bytes, size_t x_bytes) {
    return linear(x, x, parameters, y_bytes, x_bytes, false);
}

HL_INLINE hl_group add(const hl_vec *a, const hl_vec *b, const void *parameters, size_t y_bytes,
                       size_t x_bytes) {
    return linear(a, b, parameters, y_bytes, x_bytes, true);
}

// A signed byte for each input, as vmpa takes them.
HL_INLINE int32_t byte_pair(int32_t a, int32_t b) {
    return (int32_t)((((uint32_t)a & 0xff) | ((uint32_t)b & 0xff) << 8) * 0x10001);
}

// A factor is high * 128 + low, with the low part as small as it can be.
HL_INLINE int32_t high_part(int32_t factor) {
    return (int32_t)((uint32_t)factor + 64) >> 7;
}

HL_INLINE int32_t low_part(int32_t factor) {
    return (int32_t)((uint32_t)factor << 25) >> 25;
}

HL_INLINE hl_group finish_narrow(hl_vec2 high, hl_vec2 low, const hl_wire_fixed *p) {
    const hl_vec bias = hl_splat_h((uint32_t)p->bias);
    const hl_vec even =
        Q6_Vh_vasracc_VhVhR(Q6_Vh_vadd_VhVh(Q6_V_lo_W(high), bias), Q6_V_lo_W(low), 7);
    const hl_vec odd =
        Q6_Vh_vasracc_VhVhR(Q6_Vh_vadd_VhVh(Q6_V_hi_W(high), bias), Q6_V_hi_W(low), 7);
    return (hl_group){{Q6_Vub_vasr_VhVhR_rnd_sat(odd, even, p->shift)}};
}

HL_INLINE hl_group requantize_narrow(const hl_vec *x, const hl_vec *unused, const void *parameters,
                                     size_t y_bytes, size_t x_bytes) {
    const hl_wire_fixed *p = parameters;
    const int32_t high = high_part(p->factors[0]), low = low_part(p->factors[0]);
    const hl_vec bytes = hl_flip(*x, p->x_flip);
    const hl_group y = finish_narrow(Q6_Wh_vmpy_VubRb(bytes, byte_pair(high, high)),
                                     Q6_Wh_vmpy_VubRb(bytes, byte_pair(low, low)), p);
    return (hl_group){{hl_flip(y.v[0], p->y_flip)}};
}

HL_INLINE hl_group add_narrow(const hl_vec *a, const hl_vec *b, const void *parameters,
                              size_t y_bytes, size_t x_bytes) {
    const hl_wire_fixed *p = parameters;
    const hl_vec2 both = Q6_W_vcombine_VV(*b, *a);
    return finish_narrow(
        Q6_Wh_vmpa_WubRb(both, byte_pair(high_part(p->factors[0]), high_part(p->factors[1]))),
        Q6_Wh_vmpa_WubRb(both, byte_pair(low_part(p->factors[0]), low_part(p->factors[1]))), p);
}

// Magnitudes are multiplied, as their product just fits in an element of twice the size.
HL_INLINE hl_group mul(const hl_vec *a, const hl_vec *b, const void *parameters, size_t y_bytes,
                       size_t x_bytes) {
    const hl_wire_fixed *p = parameters;
    const hl_halves as = hl_load_halves(a, x_bytes, true, 0);
    const hl_halves bs = hl_load_halves(b, x_bytes, true, 0);
    const hl_vec a_zero = hl_splat_h((uint32_t)p->zeros[0]),
                 b_zero = hl_splat_h((uint32_t)p->zeros[1]);
    const hl_vec factor = hl_splat((uint32_t)p->factors[0]), zero = hl_splat_h((uint32_t)p->bias);
    hl_group y;
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const hl_vec2 product = Q6_Wuw_vmpy_VuhVuh(Q6_Vuh_vabsdiff_VuhVuh(as.v[i], a_zero),
                                                   Q6_Vuh_vabsdiff_VuhVuh(bs.v[i], b_zero));
        const hl_vec steps = Q6_Vuh_vasr_VwVwR_rnd_sat(
            hl_mul_q31(Q6_Vuw_vlsr_VuwR(Q6_V_hi_W(product), 1), factor),
            hl_mul_q31(Q6_Vuw_vlsr_VuwR(Q6_V_lo_W(product), 1), factor), p->shift);
        const hl_pred negative =
            Q6_Q_vcmp_gtxacc_QVuhVuh(Q6_Q_vcmp_gt_VuhVuh(a_zero, as.v[i]), b_zero, bs.v[i]);
        y.v[i] = Q6_V_vmux_QVV(negative, Q6_Vuh_vsub_VuhVuh_sat(zero, steps),
                               Q6_Vuh_vadd_VuhVuh_sat(zero, steps));
    }
    if (y_bytes == 1)
        y.v[0] = Q6_Vb_vpacke_VhVh(Q6_Vuh_vmin_VuhVuh(y.v[1], hl_splat_h(UINT8_MAX)),
                                   Q6_Vuh_vmin_VuhVuh(y.v[0], hl_splat_h(UINT8_MAX)));
    return y;
}

HL_INLINE hl_group mul_narrow(const hl_vec *a, const hl_vec *b, const void *parameters,
                              size_t y_bytes, size_t x_bytes) {
    const hl_wire_fixed *p = parameters;
    const hl_vec a_zero = Q6_Vb_vsplat_R(p->zeros[0]), b_zero = Q6_Vb_vsplat_R(p->zeros[1]);
    const hl_vec zero = Q6_Vb_vsplat_R(p->bias);
    const hl_halves product = hl_halves_of(
        Q6_Wuh_vmpy_VubVub(Q6_Vub_vabsdiff_VubVub(*a, a_zero), Q6_Vub_vabsdiff_VubVub(*b, b_zero)));
    const int32_t factor = (int32_t)(((uint32_t)p->factors[0] & 0xffff) * 0x10001);
    const hl_vec steps = Q6_Vub_vasr_VhVhR_rnd_sat(
        Q6_Vh_vmpy_VhRh_s1_rnd_sat(Q6_Vuh_vavg_VuhVuh_rnd(product.v[1], Q6_V_vzero()), factor),
        Q6_Vh_vmpy_VhRh_s1_rnd_sat(Q6_Vuh_vavg_VuhVuh_rnd(product.v[0], Q6_V_vzero()), factor),
        p->shift);
    const hl_pred negative = Q6_Q_vcmp_gtxacc_QVubVub(Q6_Q_vcmp_gt_VubVub(a_zero, *a), b_zero, *b);
    return (hl_group){{Q6_V_vmux_QVV(negative, Q6_Vub_vsub_VubVub_sat(zero, steps),
                                     Q6_Vub_vadd_VubVub_sat(zero, steps))}};
}

HL_FIXED_KERNEL(requantize_narrow, requantize_narrow, 1, 1, 1, 8)
HL_FIXED_KERNEL(requantize_1_from_2, requantize, 1, 2, 1, 2)
HL_FIXED_KERNEL(requantize_2_from_1, requantize, 2, 1, 1, 2)
HL_FIXED_KERNEL(requantize_2_from_2, requantize, 2, 2, 1, 4)
HL_FIXED_KERNEL(add_narrow, add_narrow, 1, 1, 2, 8)
HL_FIXED_KERNEL(add_1, add, 1, 1, 2, 2)
HL_FIXED_KERNEL(add_2, add, 2, 2, 2, 2)
HL_FIXED_KERNEL(mul_narrow, mul_narrow, 1, 1, 2, 4)
HL_FIXED_KERNEL(mul_1, mul, 1, 1, 2, 1)
HL_FIXED_KERNEL(mul_2, mul, 2, 2, 2, 2)

// Each vlut32 finds the bytes that fall in one eighth of the table.
HL_INLINE hl_group look_up(const hl_vec *x, const hl_vec *unused, const void *parameters,
                           size_t y_bytes, size_t x_bytes) {
    const hl_vec *table = parameters;
    hl_vec y = Q6_Vb_vlut32_VbVbI(*x, table[0], 0);
    y = Q6_Vb_vlut32or_VbVbVbI(y, *x, table[0], 1);
    y = Q6_Vb_vlut32or_VbVbVbI(y, *x, table[0], 2);
    y = Q6_Vb_vlut32or_VbVbVbI(y, *x, table[0], 3);
    y = Q6_Vb_vlut32or_VbVbVbI(y, *x, table[1], 4);
    y = Q6_Vb_vlut32or_VbVbVbI(y, *x, table[1], 5);
    y = Q6_Vb_vlut32or_VbVbVbI(y, *x, table[1], 6);
    return (hl_group){{Q6_Vb_vlut32or_VbVbVbI(y, *x, table[1], 7)}};
}

void hl_table_hvx(void *y, const void *a, const void *b, size_t groups, const void *parameters) {
    const hl_vec table[] = {hl_load_as(parameters, 0, false), hl_load_as(parameters, 1, false)};
    hl_for_groups(y, a, a, groups, look_up, table, 1, 1, 8);
}
