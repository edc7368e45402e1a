#include "dsp/kernels/quantized_softmax.h"

#include "dsp/kernels/groups.h"

enum { KEPT_GROUPS = 16 }; // The powers of any later ones are computed twice.

typedef struct row {
    const uint8_t *x;
    size_t bytes;     // Of an element.
    size_t last;      // The last group, which may not be whole.
    hl_halves in_row; // All ones in that group's lanes that belong to the row.
    hl_vec greatest;
    hl_wire_softmax p;
} row;

HL_INLINE hl_halves load_group(const row *r, size_t group) {
    const uint8_t *x = r->x + group * HL_GROUP * r->bytes;
    return r->bytes == 1 ? hl_halves_of(Q6_Wuh_vunpack_Vub(hl_load(x)))
                         : hl_load_halves(x, 2, false, 0);
}

HL_INLINE hl_vec max_uh(hl_vec a, hl_vec b) {
    return Q6_Vuh_vmax_VuhVuh(a, b);
}

HL_INLINE hl_vec row_greatest(const row *r) {
    const hl_halves tail = load_group(r, r->last);
    hl_vec greatest =
        max_uh(Q6_V_vand_VV(tail.v[0], r->in_row.v[0]), Q6_V_vand_VV(tail.v[1], r->in_row.v[1]));
    for (size_t group = 0; group < r->last; group++) {
        const hl_halves x = load_group(r, group);
        greatest = max_uh(greatest, max_uh(x.v[0], x.v[1]));
    }
    return hl_reduce(greatest, max_uh, 2);
}

// 2^-x in Q30, for x from 0 to 1 in Q31. A cubic, within 2.5e-4, is enough for bytes.
HL_INLINE hl_vec fraction_power(hl_vec x, size_t bytes) {
    if (bytes == 2)
        return hl_exp2_fraction(x);
    hl_vec y = hl_add(hl_mul_q31_coarse(hl_splat((uint32_t)HL_Q30(-0.03951)), x), HL_Q30(0.23059));
    y = hl_add(hl_mul_q31_coarse(y, x), HL_Q30(-0.69108));
    return hl_add(hl_mul_q31_coarse(y, x), 1 << 30);
}

// e^(x - greatest) in Q30, dealt.
HL_INLINE hl_words powers(const row *r, size_t group) {
    hl_halves gaps = load_group(r, group);
#pragma unroll
    for (int i = 0; i < 2; i++)
        gaps.v[i] = Q6_Vh_vasl_VhR(
            Q6_Vuh_vmin_VuhVuh(Q6_Vh_vsub_VhVh(r->greatest, gaps.v[i]), hl_splat_h(r->p.most_gap)),
            (int32_t)r->p.gap_shift);
    hl_words y;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const hl_vec lanes = gaps.v[i / 2];
        const hl_vec power = Q6_Vw_vmpye_VwVuh(hl_splat((uint32_t)r->p.factor),
                                               i % 2 ? Q6_Vh_vshuffo_VhVh(lanes, lanes) : lanes);
        const hl_vec fraction = hl_f32_abs(hl_scale_up(power, 31 - HL_SOFTMAX_POWER_BITS));
        y.v[i] = Q6_Vw_vlsr_VwVw(fraction_power(fraction, r->bytes),
                                 hl_min(Q6_Vuw_vlsr_VuwR(power, HL_SOFTMAX_POWER_BITS), 31));
    }
    return y;
}

// The sum of all powers, and that of their top 15 bits, from which its lost carries follow.
typedef struct power_sum {
    hl_vec wrapped, high;
} power_sum;

HL_INLINE power_sum add_powers(power_sum sum, hl_words e) {
#pragma unroll
    for (int i = 0; i < 4; i++)
        sum = (power_sum){Q6_Vw_vadd_VwVw(sum.wrapped, e.v[i]),
                          Q6_Vw_vasracc_VwVwR(sum.high, e.v[i], 15)};
    return sum;
}

HL_INLINE float total_of(power_sum sum) {
    const hl_vec2 both = Q6_W_vshuff_VVR(sum.high, sum.wrapped, -4);
    const hl_vec totals = hl_reduce(hl_sum_w(Q6_V_lo_W(both), Q6_V_hi_W(both)), hl_sum_w, 8);
    const uint32_t wrapped = (uint32_t)hl_first_word(totals);
    const uint32_t high = (uint32_t)Q6_R_vextract_VR(totals, 4);
    return (float)high * 0x1p-15f + (float)(wrapped - (high << 15)) * 0x1p-30f;
}

HL_INLINE void softmax_row(uint8_t *y, const row *r, size_t count, hl_words *kept) {
    hl_words tail = powers(r, r->last);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const hl_vec lanes = r->in_row.v[i / 2];
        tail.v[i] = Q6_V_vand_VV(tail.v[i], i % 2 ? Q6_Vh_vshuffo_VhVh(lanes, lanes)
                                                  : Q6_Vh_vshuffe_VhVh(lanes, lanes));
    }
    power_sum sum = add_powers((power_sum){Q6_V_vzero(), Q6_V_vzero()}, tail);
    kept[hl_min_u32(r->last, KEPT_GROUPS)] = tail;
    for (size_t group = 0; group < r->last; group++) {
        const hl_words e = powers(r, group);
        sum = add_powers(sum, e);
        kept[hl_min_u32(group, KEPT_GROUPS)] = e;
    }

    // A power times the significand is in Q29, and the shift leaves one bit of fraction.
    const uint32_t factor = hl_f32_bits(r->p.y_steps / total_of(sum));
    const hl_vec significand = hl_f32_significand(hl_splat(factor));
    const int32_t shift = (int32_t)hl_min_u32(HL_F32_BIAS + 28 - (factor >> 23), 31);
    const hl_vec zero = hl_splat(2 * (uint32_t)r->p.y_zero);
    for (size_t group = 0; group <= r->last; group++) {
        if (group >= KEPT_GROUPS)
            kept[KEPT_GROUPS] = powers(r, group);
        hl_words steps = kept[hl_min_u32(group, KEPT_GROUPS)];
#pragma unroll
        for (int i = 0; i < 4; i++)
            steps.v[i] = Q6_Vw_vasracc_VwVwR(
                zero, (r->bytes == 1 ? hl_mul_q31_coarse : hl_mul_q31)(steps.v[i], significand),
                shift);
        hl_store_vectors(y + group * HL_GROUP * r->bytes, hl_narrow(steps, 1, r->bytes).v, r->bytes,
                         (count - group * HL_GROUP) * r->bytes);
    }
}

HL_INLINE void softmax(uint8_t *y, size_t y_stride, const uint8_t *x, size_t x_stride, size_t count,
                       size_t rows, const hl_wire_softmax *parameters, size_t bytes) {
    hl_words kept[KEPT_GROUPS + 1];
    const hl_vec in_row = Q6_V_vand_QR(Q6_Q_vsetq2_R((int32_t)count), -1);
    row r = {.x = x,
             .bytes = bytes,
             .last = (count - 1) / HL_GROUP,
             .in_row = hl_halves_of(Q6_Wh_vunpack_Vb(in_row)),
             .p = *parameters};
    for (; rows > 0; rows--, y += y_stride, r.x += x_stride) {
        r.greatest = row_greatest(&r);
        softmax_row(y, &r, count, kept);
    }
}

void hl_softmax_u8_hvx(uint8_t *y, size_t y_stride, const uint8_t *x, size_t x_stride, size_t count,
                       size_t rows, const hl_wire_softmax *parameters) {
    softmax(y, y_stride, x, x_stride, count, rows, parameters, 1);
}

void hl_softmax_u16_hvx(uint8_t *y, size_t y_stride, const uint8_t *x, size_t x_stride,
                        size_t count, size_t rows, const hl_wire_softmax *parameters) {
    softmax(y, y_stride, x, x_stride, count, rows, parameters, 2);
}
