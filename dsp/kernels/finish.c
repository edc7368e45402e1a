#include "dsp/kernels/finish.h"

#include "dsp/kernels/f32.h"

// The sum over all levels, times the factor, is product * 2^-shift.
typedef struct scaled {
    hl_vec product, shift;
} scaled;

// Carries go up first, so that the top level has the sum's leading bits, and the rest are plain.
HL_INLINE scaled scale(const hl_vec *sums, const hl_vec *terms, uint32_t top_level) {
    hl_vec high = sums[0], fraction = Q6_V_vzero();
#pragma unroll
    for (uint32_t level = 1; level <= top_level; level++) {
        fraction = Q6_Vw_vasracc_VwVwR(Q6_Vw_vasl_VwR(hl_and(high, 255), 8), fraction, 8);
        high = Q6_Vw_vasracc_VwVwR(sums[level * HL_LEVEL_VECTORS], high, 8);
    }
    hl_vec room = Q6_Vw_vnormamt_Vw(high), sum = Q6_Vw_vasl_VwVw(high, room);
    if (top_level > 0) {
        sum = Q6_V_vor_VV(sum, Q6_Vw_vasl_VwVw(fraction, hl_add(room, -16)));
        const hl_vec more = Q6_Vw_vnormamt_Vw(sum); // If the top level had no bit.
        sum = Q6_Vw_vasl_VwVw(sum, more);
        room = hl_sum_w(room, more);
    }
    return (scaled){hl_mul_q31(sum, terms[0]), hl_sum_w(terms[1], room)};
}

// A product that would have to go left is far beyond any 16-bit result as it is.
HL_INLINE hl_vec to_code(const hl_finish *f, const hl_vec *sums, const hl_vec *terms,
                         uint32_t top_level) {
    const scaled s = scale(sums, terms, top_level);
    const hl_vec fixed = Q6_Vw_vasr_VwVw(s.product, hl_min(hl_max(s.shift, 0), 31));
    const hl_vec code =
        Q6_Vw_vasr_VwR(Q6_Vw_vadd_VwVw_sat(fixed, terms[2]), (int32_t)f->fraction_bits);
    return hl_min(hl_max(code, f->low), f->high);
}

HL_INLINE int32_t ordered(int32_t bits) {
    return bits < 0 ? bits ^ INT32_MAX : bits;
}

HL_INLINE hl_vec to_float(const hl_finish *f, const hl_vec *sums, const hl_vec *terms, hl_vec power,
                          uint32_t top_level) {
    const scaled s = scale(sums, terms, top_level);
    const hl_vec exponent = Q6_Vw_vsub_VwVw(hl_add(power, HL_PACK_BIAS), s.shift);
    const hl_vec y = hl_f32_add(hl_f32_from_fixed_or_nan(s.product, exponent), terms[2]);
    const hl_vec clamped =
        hl_f32_ordered(hl_min(hl_max(hl_f32_ordered(y), ordered(f->low)), ordered(f->high)));
    return Q6_V_vmux_QVV(hl_above(hl_f32_abs(y), HL_F32_INFINITY), y, clamped);
}

// Two tiles go side by side, as each is a long chain of dependent steps.
HL_INLINE void finish_pair(const hl_finish *f, uint8_t *y, const hl_vec *sums, const hl_vec *terms,
                           uint32_t left, uint32_t kind, uint32_t top_level) {
    hl_vec words[2];
#pragma unroll
    for (uint32_t i = 0; i < 2; i++)
        words[i] = kind == HL_FINISH_SUMS ? sums[i]
                   : kind == HL_FINISH_CODES
                       ? to_code(f, sums + i, terms + 3 * i, top_level)
                       : to_float(f, sums + i, terms + 3 * i, ((const hl_vec *)f->exponents)[i],
                                  top_level);
    if (kind != HL_FINISH_CODES) {
        hl_store_upto(y, words[0], left * 4);
        if (left > HL_WORDS)
            hl_store_upto(y + HL_VECTOR_BYTES, words[1], (left - HL_WORDS) * 4);
        return;
    }
    const hl_vec halves = Q6_Vh_vpacke_VwVw(words[1], words[0]);
    if (f->type == HL_WIRE_U16)
        hl_store_upto(y, halves, left * 2);
    else
        hl_store_part(y, Q6_Vb_vpacke_VhVh(halves, halves), hl_min_u32(left, HL_HALVES));
}

void hl_finish_hvx(const hl_finish *finish, uint8_t *y, uint32_t y_stride, const void *sums,
                   const hl_filter_terms *terms, uint32_t tiles, uint32_t pixels,
                   uint32_t channels) {
    static const hl_vec no_exponents[2];
    hl_finish f = *finish;
    f.exponents = f.exponents ? f.exponents : no_exponents;
    const uint32_t unit = hl_wire_unit_bytes(f.type);
#define FINISH(kind, top_level)                                                                   \
    for (uint32_t at = 0; at < channels; at += HL_HALVES)                                         \
        for (uint32_t pixel = 0; pixel < pixels; pixel++)                                         \
            finish_pair(&f, y + pixel * y_stride + at * unit,                                     \
                        (const hl_vec *)sums + pixel * tiles + at / HL_WORDS,                     \
                        (const hl_vec *)(terms + at / HL_WORDS), channels - at, kind, top_level); \
    return
    switch (f.kind * 4 + f.top_level) {
    case HL_FINISH_CODES * 4:
        FINISH(HL_FINISH_CODES, 0);
    case HL_FINISH_CODES * 4 + 1:
        FINISH(HL_FINISH_CODES, 1);
    case HL_FINISH_CODES * 4 + 2:
        FINISH(HL_FINISH_CODES, 2);
    case HL_FINISH_FLOAT * 4:
        FINISH(HL_FINISH_FLOAT, 0);
    case HL_FINISH_FLOAT * 4 + 1:
        FINISH(HL_FINISH_FLOAT, 1);
    case HL_FINISH_FLOAT * 4 + 2:
        FINISH(HL_FINISH_FLOAT, 2);
    default:
        FINISH(HL_FINISH_SUMS, 0);
    }
#undef FINISH
}
