// Moving a group of 128 elements between its type and the lanes in which kernels compute.
#ifndef HL_KERNELS_GROUPS_H
#define HL_KERNELS_GROUPS_H

#include "dsp/kernels/f32.h"
#include "dsp/kernels/stream.h"
#include "wire/quantized.h"

typedef struct hl_halves {
    hl_vec v[2];
} hl_halves;

// Either in order, or "dealt": the even and then the odd lanes of each vector of halves.
typedef struct hl_words {
    hl_vec v[4];
} hl_words;

HL_INLINE hl_halves hl_halves_of(hl_vec2 pair) {
    return (hl_halves){{Q6_V_lo_W(pair), Q6_V_hi_W(pair)}};
}

// Vectors that an initialiser left out would be zeroed in memory, and keep the others there.
HL_INLINE hl_words hl_words_of(hl_halves x) {
    return (hl_words){{x.v[0], x.v[1], x.v[0], x.v[1]}};
}

HL_INLINE hl_vec hl_load_as(const void *x, size_t vector, bool aligned) {
    return aligned ? ((const hl_vec *)x)[vector]
                   : hl_load((const uint8_t *)x + vector * HL_VECTOR_BYTES);
}

// Between signed elements and unsigned ones. It costs nothing in a kernel that never flips.
HL_INLINE hl_vec hl_flip(hl_vec v, uint32_t flip) {
    return __builtin_constant_p(flip) && flip == 0 ? v : Q6_V_vxor_VV(v, hl_splat(flip));
}

// Elements of 1 or 2 bytes, where a byte becomes the high half.
HL_INLINE hl_halves hl_load_halves(const void *x, size_t bytes, bool aligned, uint32_t flip) {
    const hl_vec first = hl_flip(hl_load_as(x, 0, aligned), flip);
    return bytes == 1 ? hl_halves_of(Q6_W_vshuff_VVR(first, Q6_V_vzero(), -1))
                      : (hl_halves){{first, hl_flip(hl_load_as(x, 1, aligned), flip)}};
}

// sum + (x * factor >> 16), dealt.
HL_INLINE hl_words hl_weigh(hl_words sum, hl_halves x, hl_vec factor) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const hl_vec lanes = i % 2 ? Q6_Vh_vshuffo_VhVh(x.v[i / 2], x.v[i / 2]) : x.v[i / 2];
        sum.v[i] = Q6_Vw_vadd_VwVw(sum.v[i], Q6_Vw_vmpye_VwVuh(factor, lanes));
    }
    return sum;
}

// Rounds dealt words with 0 to 15 bits of fraction to unsigned elements of 1 or 2 bytes, which
// fill as many of the result's vectors.
HL_INLINE hl_halves hl_narrow(hl_words x, int32_t shift, size_t bytes) {
    if (bytes == 2)
        return (hl_halves){{Q6_Vuh_vasr_VwVwR_rnd_sat(x.v[1], x.v[0], shift),
                            Q6_Vuh_vasr_VwVwR_rnd_sat(x.v[3], x.v[2], shift)}};
    const hl_vec packed = Q6_Vub_vpack_VhVh_sat(Q6_Vh_vasr_VwVwR_rnd_sat(x.v[3], x.v[2], shift),
                                                Q6_Vh_vasr_VwVwR_rnd_sat(x.v[1], x.v[0], shift));
    return (hl_halves){{packed, packed}};
}

HL_INLINE hl_words hl_words_in_order(hl_words dealt) {
    const hl_vec2 low = Q6_W_vshuff_VVR(dealt.v[1], dealt.v[0], -4);
    const hl_vec2 high = Q6_W_vshuff_VVR(dealt.v[3], dealt.v[2], -4);
    return (hl_words){{Q6_V_lo_W(low), Q6_V_hi_W(low), Q6_V_lo_W(high), Q6_V_hi_W(high)}};
}

// Stores `count` vectors, or only `bytes_left` of them if that is less. It is positive.
HL_INLINE void hl_store_vectors(uint8_t *y, const hl_vec *v, size_t count, size_t bytes_left) {
    if (__builtin_expect(bytes_left >= count * HL_VECTOR_BYTES, 1)) {
#pragma unroll
        for (size_t i = 0; i < count; i++)
            hl_store(y + i * HL_VECTOR_BYTES, v[i]);
        return;
    }
#pragma unroll
    for (size_t i = 0; i < count; i++)
        if (i == 0 || bytes_left > i * HL_VECTOR_BYTES)
            hl_store_upto(y + i * HL_VECTOR_BYTES, v[i], bytes_left - i * HL_VECTOR_BYTES);
}

// --- Between floats and steps ---

// |x| / scale, with hl_quotient_bits of fraction, less a last place where the whole part is even.
// The reciprocal in factors[0] is rounded up and the product down, so an exact tie stays one.
HL_INLINE hl_vec hl_steps_of(hl_vec x, const hl_wire_fixed *p, int fraction_bits) {
    const hl_vec magnitude = hl_f32_abs(x);
    const hl_vec product = hl_mul_q31(hl_f32_significand(x), hl_splat((uint32_t)p->factors[0]));
    const hl_vec shift =
        Q6_Vuw_vsub_VuwVuw_sat(hl_splat((uint32_t)p->shift), hl_f32_exponent(magnitude));
    const hl_vec steps = Q6_V_vand_QnV(hl_above(magnitude, HL_F32_INFINITY),
                                       Q6_Vw_vlsr_VwVw(product, hl_min(shift, 31)));
    return Q6_Vw_vsub_VwVw(steps,
                           Q6_Vuw_vsub_VuwVuw_sat(hl_splat(1), hl_and(steps, 1u << fraction_bits)));
}

// The rounded magnitudes of two vectors of floats, interleaved.
HL_INLINE hl_vec hl_step_pairs(hl_vec odd, hl_vec even, const hl_wire_fixed *p, size_t bytes) {
    const int bits = (int)hl_quotient_bits(bytes);
    const hl_vec a = hl_steps_of(odd, p, bits), b = hl_steps_of(even, p, bits);
    return bytes == 1 ? Q6_Vh_vasr_VwVwR_rnd_sat(a, b, bits)
                      : Q6_Vuh_vasr_VwVwR_rnd_sat(a, b, bits);
}

// Quantises floats that are in order, around the zero point that fills the word `bias`.
HL_INLINE hl_halves hl_quantize(hl_words x, const hl_wire_fixed *p, size_t bytes) {
    const hl_vec zero = hl_splat((uint32_t)p->bias);
    hl_halves y;
    if (bytes == 1) {
        const hl_vec steps = Q6_Vub_vsat_VhVh(hl_step_pairs(x.v[3], x.v[1], p, 1),
                                              hl_step_pairs(x.v[2], x.v[0], p, 1));
        const hl_vec signs = Q6_Vb_vshuffo_VbVb(Q6_Vh_vshuffo_VhVh(x.v[3], x.v[1]),
                                                Q6_Vh_vshuffo_VhVh(x.v[2], x.v[0]));
        const hl_vec mixed =
            Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VbVb(Q6_V_vzero(), signs),
                          Q6_Vub_vsub_VubVub_sat(zero, steps), Q6_Vub_vadd_VubVub_sat(zero, steps));
        y.v[0] = y.v[1] = hl_flip(Q6_Vb_vdeal_Vb(Q6_Vb_vdeal_Vb(mixed)), p->y_flip);
        return y;
    }
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const hl_vec steps = hl_step_pairs(x.v[2 * i + 1], x.v[2 * i], p, 2);
        const hl_vec signs = Q6_Vh_vshuffo_VhVh(x.v[2 * i + 1], x.v[2 * i]);
        const hl_vec mixed =
            Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VhVh(Q6_V_vzero(), signs),
                          Q6_Vuh_vsub_VuhVuh_sat(zero, steps), Q6_Vuh_vadd_VuhVuh_sat(zero, steps));
        y.v[i] = hl_flip(Q6_Vh_vdeal_Vh(mixed), p->y_flip);
    }
    return y;
}

// x * factors[0] * 2^(shift - HL_PACK_BIAS - 32), as a float, with ties to even. The factor is a
// significand in Q30.
HL_INLINE hl_vec hl_scale_to_f32(hl_vec x, const hl_wire_fixed *p) {
    const hl_vec magnitude = Q6_Vw_vabs_Vw_sat(x), zeros = Q6_Vw_vnormamt_Vw(magnitude);
    const hl_vec full = Q6_Vw_vasl_VwVw(magnitude, zeros), one = hl_splat(1);
    const hl_vec factor = hl_splat((uint32_t)p->factors[0]);
    const hl_vec2 product = Q6_W_vmpyoacc_WVwVh(Q6_W_vmpye_VwVuh(full, factor), full, factor);
    // The high word has 29 or 30 bits. Its last one comes to say whether any later bit is set.
    const hl_vec high = Q6_V_hi_W(product);
    const hl_vec sticky =
        Q6_V_vor_VV(high, Q6_V_vand_QnV(Q6_Q_vcmp_eq_VwVw(Q6_V_lo_W(product), Q6_V_vzero()), one));
    // A tie below an even result is nudged down, as hl_f32_pack would round it up.
    const hl_vec last_place =
        Q6_V_vmux_QVV(hl_above(high, (1 << 29) - 1), hl_splat(64), hl_splat(32));
    const hl_vec even = Q6_Vuw_vsub_VuwVuw_sat(one, Q6_V_vand_VV(high, last_place));
    const hl_vec fixed = Q6_Vuw_vsub_VuwVuw_sat(hl_scale_up(sticky, 1), even);
    return hl_f32_with_sign(
        hl_f32_pack(fixed, Q6_Vw_vsub_VwVw(hl_splat((uint32_t)p->shift - 1), zeros)), x);
}

// --- The loop of an hl_groups_fn ---

// The vectors of one group of the output.
typedef struct hl_group {
    hl_vec v[8];
} hl_group;

typedef hl_group hl_group_fn(const hl_vec *a, const hl_vec *b, const void *parameters,
                             size_t y_bytes, size_t x_bytes);

// Computes `ways` groups side by side, to fill the packets of a short chain of dependent steps.
HL_INLINE void hl_for_groups(hl_vec *restrict y, const hl_vec *a, const hl_vec *b, size_t groups,
                             hl_group_fn *compute, const void *parameters, size_t y_bytes,
                             size_t x_bytes, size_t ways) {
#pragma unroll
    for (int pass = ways == 1; pass < 2; pass++) {
        const size_t n = pass == 0 ? ways : 1;
#pragma nounroll
        for (size_t left = groups / n; left > 0; left--) {
#pragma unroll
            for (size_t j = 0; j < 8; j++) {
                if (j >= n)
                    continue;
                const hl_group result = compute(a, b, parameters, y_bytes, x_bytes);
#pragma unroll
                for (size_t i = 0; i < 8; i++)
                    if (i < y_bytes)
                        *y++ = result.v[i];
                a += x_bytes;
                b += x_bytes;
            }
        }
        groups %= n;
    }
}

// Defines an hl_groups_fn whose parameters are an hl_wire_fixed. The copy lets them stay in
// registers.
#define HL_FIXED_KERNEL(name, compute, y_bytes, x_bytes, inputs, ways)                           \
    void hl_##name##_hvx(void *y, const void *a, const void *b, size_t groups,                   \
                         const void *parameters) {                                               \
        const hl_wire_fixed p = *(const hl_wire_fixed *)parameters;                              \
        hl_for_groups(y, a, (inputs) == 2 ? b : a, groups, compute, &p, y_bytes, x_bytes, ways); \
    }

#endif
