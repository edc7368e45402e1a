#include "dsp/kernels/fixed.h"

#include "dsp/kernels/f32.h"
#include "wire/filters.h"

enum { BIAS = HL_F32_BIAS + 14 }; // A number with the top exponent becomes 2^14 to 2^15.

void hl_find_peaks_hvx(void *peaks, const float *x, uint32_t count) {
    const uint32_t whole = count / HL_WORDS * HL_WORDS;
    hl_vec peak = Q6_V_vand_QV(Q6_Q_vsetq_R((int32_t)((count - whole) * sizeof *x)),
                               hl_f32_abs(hl_load(x + whole)));
#pragma unroll 4
    for (uint32_t i = 0; i < whole; i += HL_WORDS)
        peak = hl_max_w(peak, hl_f32_abs(hl_load(x + i)));
    *(hl_vec *)peaks = peak;
}

int32_t hl_fixed_exponent_hvx(const void *peaks, uint32_t parts) {
    hl_vec greatest = Q6_V_vzero();
    for (uint32_t i = 0; i < parts; i++)
        greatest = hl_max_w(greatest, ((const hl_vec *)peaks)[i]);
    const uint32_t peak = (uint32_t)hl_first_word(hl_reduce(greatest, hl_max_w, 4));
    // The zero is off centre, so a peak within 1% of the next power of two counts as that.
    return peak >= HL_F32_INFINITY ? HL_EXPONENT_NAN
                                   : (int32_t)hl_max_u32((peak + (1 << 17)) >> 23, 1) - BIAS;
}

void hl_fix_point_hvx(uint16_t *y, const float *x, uint32_t count, int32_t exponent) {
    const hl_vec top = hl_splat((uint32_t)(exponent + BIAS));
#pragma unroll 2
    for (uint32_t i = 0; i < count; i += HL_HALVES) {
        const hl_vec low = hl_add(hl_f32_to_fixed(hl_load(x + i), top), 1 << 15);
        const hl_vec high = hl_add(hl_f32_to_fixed(hl_load(x + i + HL_WORDS), top), 1 << 15);
        hl_store_upto(y + i,
                      Q6_Vh_vadd_VhVh(Q6_Vh_vpacko_VwVw(high, low), hl_splat_h(HL_FIXED_ZERO)),
                      (count - i) * sizeof *y);
    }
}
