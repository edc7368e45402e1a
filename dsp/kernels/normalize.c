#include "dsp/kernels/normalize.h"

#include "dsp/kernels/f32.h"
#include "dsp/kernels/map.h"

// A sum of up to 2^16 vectors of numbers up to 2^30, as sums of their high and low 15 bits.
typedef struct wide_sum {
    hl_vec high, wrapped; // The low sum is wrapped - (high << 15), modulo 2^32.
} wide_sum;

HL_INLINE wide_sum wide_add(wide_sum sum, hl_vec v) {
    return (wide_sum){Q6_Vw_vasracc_VwVwR(sum.high, v, 15), Q6_Vw_vadd_VwVw(sum.wrapped, v)};
}

HL_INLINE float wide_total(wide_sum sum) {
    const hl_vec low = Q6_Vw_vsub_VwVw(sum.wrapped, Q6_Vw_vasl_VwR(sum.high, 15));
    // Each lane is top * 2^31 + rest * 32, and 32 lanes of either still fit in a word.
    const hl_vec top = Q6_Vuw_vlsr_VuwR(sum.high, 16);
    const hl_vec rest = Q6_Vw_vaslacc_VwVwR(Q6_Vuw_vlsr_VuwR(low, 5), hl_and(sum.high, 0xffff), 10);
    return (float)(uint32_t)hl_first_word(hl_reduce(top, hl_sum_w, 4)) * 0x1p31f +
           (float)(uint32_t)hl_first_word(hl_reduce(rest, hl_sum_w, 4)) * 32;
}

// The lanes of the last vector of a row that are part of it.
HL_INLINE hl_pred last_lanes(size_t count) {
    return Q6_Q_vsetq2_R((int32_t)(count * sizeof(float)));
}

HL_INLINE size_t last_vector(size_t count) {
    return (count - 1) / HL_WORDS * HL_WORDS;
}

static void fill_nan(float *y, size_t count) {
    for (size_t i = 0; i < count; i += HL_WORDS)
        hl_store_upto(y + i, hl_splat(HL_F32_NAN), (count - i) * sizeof *y);
}

// (x * 2^(127 - top))^2 in Q28.
HL_INLINE hl_vec square(hl_vec x, hl_vec top) {
    const hl_vec fixed = hl_f32_to_fixed(x, top);
    return hl_mul_q31(fixed, Q6_Vw_vavg_VwVw(fixed, Q6_V_vzero()));
}

typedef struct norm_inputs {
    const float *x, *weight;
    size_t weight_mask;
    hl_vec factor, bias; // What scales x: a significand from 0.5 to 1 in Q31, and its exponent.
} norm_inputs;

HL_INLINE hl_vec norm_lanes(const void *inputs, size_t i) {
    const norm_inputs *in = inputs;
    const hl_vec x = hl_load(in->x + i);
    return hl_f32_mul_scaled(x, hl_load(in->weight + (i & in->weight_mask)),
                             hl_mul_q31(hl_f32_significand(x), in->factor), in->bias);
}

void hl_rms_norm_f32_hvx(float *y, const float *x, const float *weight, size_t count, float epsilon,
                         size_t first, size_t written) {
    const size_t last = last_vector(count);
    const hl_vec tail = Q6_V_vand_QV(last_lanes(count), hl_load(x + last));
    hl_vec peak = hl_f32_abs(tail);
#pragma unroll 4
    for (size_t i = 0; i < last; i += HL_WORDS)
        peak = hl_max_w(peak, hl_f32_abs(hl_load(x + i)));
    // Scale to the greater of the peak and the root of epsilon, so that neither term overflows.
    const int32_t epsilon_exponent = (int32_t)(hl_f32_bits(epsilon) >> 23 & 255);
    const int32_t least = epsilon_exponent == 0 ? 1 : (epsilon_exponent + HL_F32_BIAS) / 2;
    const hl_vec top = hl_max(hl_f32_exponent(hl_reduce(peak, hl_max_w, 4)), least);

    wide_sum sum = {Q6_V_vzero(), Q6_V_vzero()};
    size_t at = 0;
    for (; last - at >= 4 * HL_WORDS; at += 4 * HL_WORDS) {
#pragma unroll
        for (size_t j = 0; j < 4; j++)
            sum = wide_add(sum, square(hl_load(x + at + j * HL_WORDS), top));
    }
    sum = wide_add(sum, square(tail, top));
#pragma unroll
    for (size_t j = 0; j < 3; j++) { // With no branch, these run beside the tail.
        const hl_vec rest =
            hl_and(hl_load(x + at + j * HL_WORDS), at + j * HL_WORDS < last ? UINT32_MAX : 0);
        sum = wide_add(sum, square(rest, top));
    }

    const int32_t scale = hl_first_word(top) - HL_F32_BIAS;
    const float scaled_epsilon =
        epsilon_exponent > 0 && epsilon_exponent > 2 * scale
            ? hl_f32_from_bits(hl_f32_bits(epsilon) - ((uint32_t)scale << 24))
            : 0;
    const float mean = wide_total(sum) * (0x1p-28f / (float)count) + scaled_epsilon;
    if (scale > HL_F32_BIAS || !(mean > 0x1p-100f)) {
        fill_nan(y + first, written);
        return;
    }
    const uint32_t factor = hl_f32_bits(hl_inverse_sqrt(mean));
    const hl_vec one = hl_splat(HL_F32_ONE);
    const norm_inputs inputs = {
        .x = x + first,
        .weight = weight ? weight + first : (const float *)&one,
        .weight_mask = weight ? SIZE_MAX : 0,
        .factor = hl_f32_significand(hl_splat(factor)),
        .bias = hl_splat((uint32_t)((int32_t)(factor >> 23) - HL_F32_BIAS + 1 - scale)),
    };
    hl_map(y + first, written, norm_lanes, &inputs, 2);
}

typedef struct softmax_inputs {
    const float *x;
    const void *mask;
    hl_vec factor;
} softmax_inputs;

HL_INLINE hl_vec scaled_lanes(const void *inputs, size_t i) {
    const softmax_inputs *in = inputs;
    return hl_f32_mul(hl_load(in->x + i), in->factor);
}

HL_INLINE hl_vec apply_mask(hl_vec x, hl_vec mask) {
    const hl_pred hidden = Q6_Q_vcmp_eq_VwVw(mask, hl_splat(HL_F32_SIGN | HL_F32_INFINITY));
    return Q6_V_vmux_QVV(hidden, mask, hl_f32_add(x, mask));
}

HL_INLINE hl_vec f32_masked_lanes(const void *inputs, size_t i) {
    const softmax_inputs *in = inputs;
    return apply_mask(hl_load(in->x + i), hl_load((const float *)in->mask + i));
}

HL_INLINE hl_vec f16_masked_lanes(const void *inputs, size_t i) {
    const softmax_inputs *in = inputs;
    return apply_mask(hl_load(in->x + i), hl_f32_from_f16(hl_load((const uint16_t *)in->mask + i)));
}

// e^(x - factor), where no x is above the factor.
HL_INLINE hl_vec exp_lanes(const void *inputs, size_t i) {
    const softmax_inputs *in = inputs;
    const hl_decay decay = hl_exp_negative(hl_f32_sub(hl_load(in->x + i), in->factor));
    return hl_f32_pack(decay.significand,
                       Q6_Vw_vsub_VwVw(hl_splat(HL_F32_BIAS - 1), decay.halvings));
}

// The greatest of a row in every lane; a NaN if the row has one.
static hl_vec row_max(const float *x, size_t count) {
    const size_t last = last_vector(count);
    const hl_vec tail = Q6_V_vmux_QVV(last_lanes(count), hl_load(x + last),
                                      hl_splat(HL_F32_SIGN | HL_F32_INFINITY));
    hl_vec greatest = hl_f32_ordered(tail), peak = hl_f32_abs(tail);
#pragma unroll 2
    for (size_t i = 0; i < last; i += HL_WORDS) {
        const hl_vec v = hl_load(x + i);
        greatest = hl_max_w(greatest, hl_f32_ordered(v));
        peak = hl_max_w(peak, hl_f32_abs(v));
    }
    greatest = hl_f32_nan_where(hl_above(peak, HL_F32_INFINITY), greatest);
    return hl_f32_ordered(hl_reduce(greatest, hl_max_w, 4));
}

// The sum of numbers from 0 to 1.
static float row_sum(const float *x, size_t count) {
    const size_t last = last_vector(count);
    const hl_vec top = hl_splat(HL_F32_BIAS),
                 tail = Q6_V_vand_QV(last_lanes(count), hl_load(x + last));
    wide_sum sum = wide_add((wide_sum){Q6_V_vzero(), Q6_V_vzero()}, hl_f32_to_fixed(tail, top));
#pragma unroll 2
    for (size_t i = 0; i < last; i += HL_WORDS)
        sum = wide_add(sum, hl_f32_to_fixed(hl_load(x + i), top));
    return wide_total(sum) * 0x1p-30f;
}

static void scale_row(float *y, const float *x, size_t count, float factor) {
    hl_map(y, count, scaled_lanes, &(softmax_inputs){x, NULL, hl_splat(hl_f32_bits(factor))}, 2);
}

void hl_softmax_f32_hvx(float *y, const float *x, const void *mask, bool mask_is_f16, size_t count,
                        float scale) {
    if (scale != 1) {
        scale_row(y, x, count, scale);
        x = y;
    }
    if (mask) {
        const softmax_inputs inputs = {.x = x, .mask = mask};
        if (mask_is_f16)
            hl_map(y, count, f16_masked_lanes, &inputs, 2);
        else
            hl_map(y, count, f32_masked_lanes, &inputs, 2);
        x = y;
    }
    const hl_vec greatest = row_max(x, count);
    if ((hl_first_word(greatest) & HL_F32_INFINITY) == HL_F32_INFINITY) {
        fill_nan(y, count);
        return;
    }
    hl_map(y, count, exp_lanes, &(softmax_inputs){x, NULL, greatest}, 2);
    scale_row(y, y, count, 1 / row_sum(y, count));
}
