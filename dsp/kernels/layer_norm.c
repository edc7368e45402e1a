// Four passes over a row: for its scale, its mean, its variance and the result. The sums are exact
// sums of fixed-point numbers, and deviations are scaled up to fill a word, so neither the row's
// length nor a mean far from zero costs accuracy.
#include "dsp/kernels/f32.h"
#include "dsp/kernels/f64.h"
#include "dsp/kernels/map.h"
#include "dsp/kernels/normalize.h"
#include "dsp/kernels/wide.h"

typedef struct row {
    const float *x;
    size_t last;      // Where the last vector starts.
    hl_vec tail;      // That vector, with the first element in the lanes beyond the row.
    hl_vec tail_mask; // All ones in the others.
    hl_vec top;       // For hl_f32_to_fixed. It leaves a bit spare, so that differences fit.
    int32_t gain;     // A deviation is (fixed << gain) - centre, modulo 2^32.
    hl_vec centre;
    hl_vec factor, exponent; // From a deviation to the result, in Q31 and as hl_f32_pack takes it.
    hl_source weight, bias;
} row;

HL_INLINE uint32_t peak_exponent(const row *r) {
    hl_vec peak = hl_f32_abs(r->tail);
#pragma unroll 4
    for (size_t i = 0; i < r->last; i += HL_WORDS)
        peak = hl_max_w(peak, hl_f32_abs(hl_load(r->x + i)));
    return (uint32_t)hl_first_word(hl_reduce(peak, hl_max_w, 4)) >> 23;
}

HL_INLINE hl_vec min_w(hl_vec a, hl_vec b) {
    return Q6_Vw_vmin_VwVw(a, b);
}

HL_INLINE void find_centre(row *r, uint32_t count, double per_element) {
    hl_vec least = hl_f32_to_fixed(r->tail, r->top), greatest = least;
    hl_wide sum = hl_widen(Q6_V_vand_VV(least, r->tail_mask));
#pragma unroll 4
    for (size_t i = 0; i < r->last; i += HL_WORDS) {
        const hl_vec fixed = hl_f32_to_fixed(hl_load(r->x + i), r->top);
        least = min_w(least, fixed);
        greatest = hl_max_w(greatest, fixed);
        sum = hl_wide_add(sum, hl_widen(fixed));
    }
    const int32_t low = hl_first_word(hl_reduce(least, min_w, 4));
    const int32_t high = hl_first_word(hl_reduce(greatest, hl_max_w, 4));
    const int64_t above_low = (int64_t)hl_wide_total(sum) - (int64_t)low * count;
    r->gain = __builtin_clz((uint32_t)(high - low) | 1) - 1;
    r->centre = hl_splat(((uint32_t)low << r->gain) +
                         (uint32_t)((double)(above_low << r->gain) * per_element + 0.5));
}

HL_INLINE hl_vec deviation(const row *r, hl_vec x) {
    return Q6_Vw_vsub_VwVw(Q6_Vw_vasl_VwR(hl_f32_to_fixed(x, r->top), r->gain), r->centre);
}

// Deviations lose as many low bits as keep the sum of their squares within 64.
HL_INLINE double sum_of_squares(const row *r, uint32_t count) {
    const int32_t dropped = (32 - __builtin_clz(count)) / 2;
    const hl_vec tail = Q6_V_vand_VV(deviation(r, r->tail), r->tail_mask);
    hl_wide sum = hl_wide_square(Q6_Vw_vasr_VwR(tail, dropped));
#pragma unroll 4
    for (size_t i = 0; i < r->last; i += HL_WORDS) {
        const hl_vec d = deviation(r, hl_load(r->x + i));
        sum = hl_wide_add(sum, hl_wide_square(Q6_Vw_vasr_VwR(d, dropped)));
    }
    return hl_f64_scaled((double)hl_wide_total(sum), 2 * dropped);
}

// Sets the factor to 2^unit / sqrt(variance), for a positive variance.
HL_INLINE void find_factor(row *r, double variance, int32_t unit) {
    const int32_t half_power = hl_f64_exponent(variance) >> 1;
    const double v = hl_f64_scaled(variance, -2 * half_power); // 1 to 4.
    const double guess = hl_inverse_sqrt((float)v);
    const double root = guess * (1.5 - 0.5 * v * guess * guess);
    r->factor = hl_splat((uint32_t)(root * (0x1p31 - 1)));
    r->exponent = hl_splat((uint32_t)(HL_PACK_BIAS + unit - half_power));
}

HL_INLINE hl_vec weighted_lanes(const void *inputs, size_t i) {
    const row *r = inputs;
    const hl_vec w = hl_read(r->weight, i * sizeof(float)),
                 w_exponent = hl_f32_exponent(hl_f32_abs(w));
    const hl_vec normal = hl_mul_q31(deviation(r, hl_load(r->x + i)), r->factor);
    const hl_vec product = hl_mul_q31(Q6_Vw_vabs_Vw_sat(normal), hl_f32_significand(w));
    const hl_vec exponent = Q6_Vw_vadd_VwVw(hl_add(r->exponent, 1 - HL_F32_BIAS), w_exponent);
    const hl_vec finite = hl_f32_pack(Q6_V_vand_QV(hl_above(w_exponent, 0), product), exponent);
    const hl_vec special = Q6_V_vmux_QVV(hl_above(product, 0), hl_f32_abs(w), hl_splat(HL_F32_NAN));
    return hl_f32_with_sign(Q6_V_vmux_QVV(hl_above(w_exponent, 254), special, finite),
                            Q6_V_vxor_VV(normal, w));
}

HL_INLINE hl_vec biased_lanes(const void *inputs, size_t i) {
    const row *r = inputs;
    return hl_f32_add(weighted_lanes(inputs, i), hl_read(r->bias, i * sizeof(float)));
}

HL_INLINE hl_vec nan_lanes(const void *inputs, size_t i) {
    return hl_splat(HL_F32_NAN);
}

void hl_layer_norm_f32_hvx(float *y, const float *x, size_t count, float epsilon,
                           const hl_affine *affine) {
    static const float one = 1;
    const hl_pred within = Q6_Q_vsetq2_R((int32_t)(count * sizeof(float)));
    row r;
    r.x = x;
    r.last = (count - 1) / HL_WORDS * HL_WORDS;
    r.tail = Q6_V_vmux_QVV(within, hl_load(x + r.last), hl_splat(hl_f32_bits(*x)));
    r.tail_mask = Q6_V_vand_QR(within, -1);
    const uint32_t top = hl_max_u32(peak_exponent(&r), 1) + 1;
    r.top = hl_splat(top);

    const double per_element = hl_f64_reciprocal(count);
    find_centre(&r, count, per_element);
    const int32_t unit = (int32_t)top - (HL_F32_BIAS + 30) - r.gain; // A deviation's power of two.
    const double variance =
        hl_f64_scaled(sum_of_squares(&r, count) * per_element, 2 * unit) + epsilon;
    if (top > 255 || !(variance > 0)) {
        hl_map(y, count, nan_lanes, NULL, 1);
        return;
    }
    find_factor(&r, variance, unit);

    hl_vec spare[2];
    r.weight = hl_source_of(affine->weight ? affine->weight : &one,
                            !affine->weight || affine->weight_repeats, sizeof(float), &spare[0]);
    if (affine->bias) {
        r.bias = hl_source_of(affine->bias, affine->bias_repeats, sizeof(float), &spare[1]);
        hl_map(y, count, biased_lanes, &r, 2);
    } else {
        hl_map(y, count, weighted_lanes, &r, 2);
    }
}
