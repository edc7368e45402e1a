// One encoder serves the formats whose levels are evenly spaced. HVX finds each block's range and
// its codes, and the scalar unit does the divisions in between.
#include "dsp/kernels/blocks.h"
#include "dsp/kernels/f32_exact.h"
#include "wire/block_encoders.h"

enum { BATCH = 8 }; // The blocks whose ranges are found together.

typedef union batch_floats {
    hl_vec vector;
    float of[HL_WORDS];
} batch_floats;

static __attribute__((noinline)) void encode_scalar(uint32_t type, const float *x, void *block) {
    hl_block_encode(type, x, block);
}

// For each block, the greatest of the elements with their signs changed by `mask` and `flip`.
HL_INLINE hl_vec greatest_of(const float *x, uint32_t mask, uint32_t flip) {
    hl_vec v[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++) {
        v[i] = Q6_V_vxor_VV(hl_and(hl_load(x + i * HL_BLOCK), mask), hl_splat(flip));
        v[i] = mask & HL_F32_SIGN ? hl_f32_ordered(v[i]) : v[i];
    }
    hl_vec all = hl_fold_all(v, BATCH, hl_max_w, 4);
#pragma unroll
    for (int lanes = HL_WORDS; lanes > BATCH; lanes /= 2)
        all = hl_fold(all, all, hl_max_w, 4);
    return hl_f32_ordered(all);
}

// Gives false if the range does not tell: when there is a NaN, or the order of elements counts.
HL_INLINE bool find_steps(uint32_t type, float least, float greatest, hl_block_steps *out) {
    if (!__builtin_isfinite(greatest - least) || hl_f32_bits(least) == HL_F32_SIGN)
        return false;
    if (hl_block_format_of(type)->min_at) {
        *out = hl_steps_between(type, least, greatest);
        return true;
    }
    *out = hl_steps_to_peak(type, greatest >= -least ? greatest : least);
    return greatest != -least || greatest == 0;
}

// The places by which the significand of a number below 2^23 must move down to be an integer.
HL_INLINE hl_vec fraction_bits(hl_vec magnitude) {
    return hl_min(Q6_Vw_vsub_VwVw(hl_splat(HL_F32_BIAS + 23), hl_f32_exponent(magnitude)), 25);
}

HL_INLINE hl_vec round_to_even(hl_vec x) {
    const hl_vec magnitude = hl_f32_abs(x), shift = fraction_bits(magnitude);
    const hl_vec fixed = hl_exact_significand(magnitude);
    const hl_vec under_half =
        Q6_Vw_vlsr_VwVw(hl_splat(INT32_MAX), Q6_Vw_vsub_VwVw(hl_splat(32), shift));
    const hl_vec odd = hl_and(Q6_Vw_vlsr_VwVw(fixed, shift), 1);
    const hl_vec y =
        Q6_Vw_vlsr_VwVw(Q6_Vw_vadd_VwVw(Q6_Vw_vadd_VwVw(fixed, under_half), odd), shift);
    return Q6_V_vmux_QVV(hl_above(x, -1), y, Q6_Vw_vsub_VwVw(Q6_V_vzero(), y));
}

// As they are stored, so those of 8 bits are signed.
HL_INLINE hl_vec choose_codes(const hl_block_format *f, hl_vec x, hl_block_steps steps) {
    if (steps.factor == 0)
        return hl_splat(f->low.bits == 8 ? 0 : f->zero);
    if (f->min_at)
        x = hl_exact_add(x, hl_splat(hl_f32_bits(-steps.origin)));
    x = hl_exact_mul(x, steps.factor);
    if (f->low.bits == 8)
        return round_to_even(x);
    x = hl_exact_add(x, hl_splat(hl_f32_bits((float)f->zero + 0.5f)));
    return hl_min(Q6_Vw_vlsr_VwVw(hl_exact_significand(x), fraction_bits(x)),
                  (int32_t)hl_block_greatest_code(f));
}

HL_INLINE hl_vec low_bytes(hl_vec words) {
    const hl_vec halves = Q6_Vh_vpacke_VwVw(words, words);
    return Q6_Vb_vpacke_VhVh(halves, halves);
}

HL_INLINE void put_block(const hl_block_format *f, uint8_t *block, hl_vec codes,
                         hl_block_steps steps, hl_vec lane_numbers) {
    *(uint16_t *)(block + f->scale_at) = hl_block_scale_f16(steps.scale);
    if (f->min_at)
        *(uint16_t *)(block + f->min_at) = hl_block_scale_f16(steps.origin);
    if (f->high.bits != 0) {
        const hl_vec bits = Q6_Vw_vasl_VwVw(Q6_Vuw_vlsr_VuwR(codes, f->low.bits), lane_numbers);
        hl_store_part(block + f->high.at, hl_reduce(bits, hl_sum_w, 4), sizeof(uint32_t));
    }
    if (f->low.bits == 4)
        codes = Q6_Vw_vaslacc_VwVwR(hl_and(codes, 15), Q6_V_vror_VR(codes, HL_VECTOR_BYTES / 2), 4);
    hl_store_part(block + f->low.at, low_bytes(codes), f->low.run);
}

HL_INLINE void encode(uint32_t type, uint8_t *y, const float *x, size_t count) {
    const hl_block_format *f = hl_block_format_of(type);
    const hl_vec lane_numbers =
        Q6_V_lo_W(Q6_Ww_vunpack_Vh(Q6_V_lo_W(Q6_Wh_vunpack_Vb(hl_byte_numbers()))));
    const bool by_magnitude = type == HL_WIRE_Q8_0;
    for (size_t left = count / HL_BLOCK; left > 0;) {
        const batch_floats greatest = {greatest_of(x, by_magnitude ? ~HL_F32_SIGN : ~0u, 0)};
        batch_floats negated_least;
        if (!by_magnitude)
            negated_least.vector = greatest_of(x, ~0u, HL_F32_SIGN);
        for (size_t i = 0; i < BATCH && left > 0; i++, left--) {
            hl_block_steps steps;
            if (find_steps(type, by_magnitude ? 0 : -negated_least.of[i], greatest.of[i], &steps))
                put_block(f, y, choose_codes(f, hl_load(x), steps), steps, lane_numbers);
            else
                encode_scalar(type, x, y);
            x += HL_BLOCK;
            y += hl_wire_unit_bytes(type);
        }
    }
}

#define TYPES(X) X(Q4_0) X(Q4_1) X(Q5_0) X(Q5_1) X(Q8_0)

#define DEFINE(name)                                                  \
    static void encode_##name(void *y, const void *x, size_t count) { \
        encode(HL_WIRE_##name, y, x, count);                          \
    }
TYPES(DEFINE)

// Its sums of floats must be made in order.
static void encode_iq4_nl_scalar(void *y, const void *x, size_t count) {
    for (size_t i = 0; i < count / HL_BLOCK; i++)
        encode_scalar(HL_WIRE_IQ4_NL, (const float *)x + i * HL_BLOCK,
                      (uint8_t *)y + i * hl_wire_unit_bytes(HL_WIRE_IQ4_NL));
}

hl_convert_fn *hl_block_encoder(uint32_t type) {
#define ENTRY(name) [HL_WIRE_##name] = encode_##name,
    static hl_convert_fn *const kernels[HL_WIRE_TYPE_COUNT] = {
        [HL_WIRE_IQ4_NL] = encode_iq4_nl_scalar, TYPES(ENTRY)};
    return kernels[type];
}
