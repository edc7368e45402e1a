#include "dsp/kernels/fixed.h"

#include "dsp/kernels/f32.h"
#include "wire/filters.h"

enum { BIAS = HL_F32_BIAS + 14 }; // A number with the top exponent becomes 2^14 to 2^15.

HL_INLINE hl_vec first_words(hl_vec v, uint32_t words) {
    return words > 0 ? Q6_V_vand_QV(hl_first_bytes(hl_min_u32(words, HL_WORDS) * sizeof(float)), v)
                     : Q6_V_vzero();
}

HL_INLINE uint32_t left_of(uint32_t count, uint32_t at) {
    return count - hl_min_u32(at, count);
}

void hl_find_peaks_hvx(void *peaks, const float *x, uint32_t count, uint32_t row) {
    const uint32_t rows = count / row, rest = count - rows * row;
    for (uint32_t at = 0; at < hl_fixed_row_bytes(row) / sizeof *x; at += HL_WORDS) {
        hl_vec peak = at < rest ? first_words(hl_f32_abs(hl_load(x + rows * row + at)), rest - at)
                                : Q6_V_vzero();
#pragma unroll 4
        for (uint32_t i = 0; i < rows; i++)
            peak = hl_max_w(peak, hl_f32_abs(hl_load(x + i * row + at)));
        ((hl_vec *)peaks)[at / HL_WORDS] = first_words(peak, left_of(row, at));
    }
}

// The zero is off centre, so a peak within 2% of the next power of two counts as that.
HL_INLINE hl_vec exponent_for(hl_vec peak) {
    const hl_vec exponent = hl_add(hl_max(hl_f32_exponent(hl_add(peak, 1 << 17)), 1), -BIAS);
    return Q6_V_vmux_QVV(hl_above(peak, HL_F32_INFINITY - 1), hl_splat(HL_EXPONENT_NAN), exponent);
}

static void share_by_channel(int32_t *places, uint32_t row, uint32_t channels) {
    for (uint32_t first = 0; first < channels && channels < row; first += HL_WORDS) {
        hl_vec greatest = hl_load(places + first);
        for (uint32_t at = first + channels; at < row; at += channels)
            greatest = hl_max_w(greatest, hl_load(places + at));
        for (uint32_t at = first; at < row; at += channels)
            hl_store_upto(places + at, greatest, (channels - first) * sizeof *places);
    }
}

void hl_set_exponents_hvx(void *exponents, const void *peaks, uint32_t parts, const void *offsets,
                          uint32_t row, uint32_t channels) {
    const uint32_t vectors = hl_fixed_row_bytes(row) / HL_VECTOR_BYTES;
    hl_vec *places = (hl_vec *)exponents + 2, shared = hl_splat((uint32_t)(1 - BIAS));
    for (uint32_t i = 0; i < vectors; i++) {
        hl_vec peak = Q6_V_vzero();
        for (uint32_t part = 0; part < parts; part++)
            peak = hl_max_w(peak, ((const hl_vec *)peaks)[part * vectors + i]);
        places[i] = exponent_for(peak);
        if (offsets)
            shared = hl_max_w(shared, Q6_Vw_vsub_VwVw(places[i], ((const hl_vec *)offsets)[i]));
    }
    shared = hl_reduce(shared, hl_max_w, 4);
    hl_fill(exponents, 2, shared);
    if (!offsets)
        share_by_channel((int32_t *)places, row, channels);
    for (uint32_t i = 0; offsets && i < vectors; i++)
        places[i] = hl_sum_w(shared, ((const hl_vec *)offsets)[i]);
}

HL_INLINE hl_vec fixed_pair(const float *x, const hl_vec tops[2]) {
    const hl_vec low = hl_add(hl_f32_to_fixed(hl_load(x), tops[0]), 1 << 15);
    const hl_vec high = hl_add(hl_f32_to_fixed(hl_load(x + HL_WORDS), tops[1]), 1 << 15);
    return Q6_Vh_vadd_VhVh(Q6_Vh_vpacko_VwVw(high, low), hl_splat_h(HL_FIXED_ZERO));
}

void hl_fix_point_hvx(uint16_t *y, const float *x, uint32_t count, const void *exponents,
                      uint32_t row) {
    const uint32_t rows = count / row, rest = count - rows * row;
    const hl_vec *places = (const hl_vec *)exponents + 2;
    for (uint32_t at = 0; at < row; at += HL_FIXED_LANES, places += 2) {
        const hl_vec tops[] = {hl_add(places[0], BIAS), hl_add(places[1], BIAS)};
        uint32_t i = 0;
        for (; row - at >= HL_FIXED_LANES && i + 2 <= rows; i += 2) {
            const hl_vec first = fixed_pair(x + i * row + at, tops),
                         second = fixed_pair(x + (i + 1) * row + at, tops);
            hl_store(y + i * row + at, first);
            hl_store(y + (i + 1) * row + at, second);
        }
        for (; i < rows + (at < rest); i++)
            hl_store_upto(y + i * row + at, fixed_pair(x + i * row + at, tops),
                          ((i < rows ? row : rest) - at) * sizeof *y);
    }
}
