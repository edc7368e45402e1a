// A row is quantised in spans of 32 blocks, so that one vector holds a number for each block.
#include "dsp/kernels/f32.h"
#include "dsp/kernels/pack.h"
#include "wire/packed.h"

enum { SPAN = HL_WORDS * HL_BLOCK, QUAD = 4 * HL_BLOCK };

// The peaks of this many spans are kept between the two passes. Those of others are found again.
enum { KEPT_SPANS = 16 };

// A block of a span that has `count` elements, which only in W16 may end within a block.
// Blocks past the end hold anything, and are given a scale of zero.
HL_INLINE hl_vec load_block(const float *x, uint32_t at, uint32_t count, uint32_t layout) {
    const hl_vec block = hl_load(x + at);
    if (layout != HL_LAYOUT_W16)
        return block;
    return Q6_V_vand_QV(hl_first_bytes((count - at) * sizeof *x), block);
}

HL_INLINE hl_vec block_peaks(const float *x, uint32_t count, uint32_t layout) {
    hl_vec eighths[4] = {Q6_V_vzero(), Q6_V_vzero(), Q6_V_vzero(), Q6_V_vzero()};
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        if (i * 8 * HL_BLOCK >= count)
            break;
        hl_vec magnitudes[8];
#pragma unroll
        for (uint32_t j = 0; j < 8; j++)
            magnitudes[j] = hl_f32_abs(load_block(x, (i * 8 + j) * HL_BLOCK, count, layout));
        eighths[i] = hl_fold_all(magnitudes, 8, hl_max_w, 4);
    }
    const hl_pred present = hl_first_bytes(hl_ceil_div(count, HL_BLOCK) * sizeof(float));
    return Q6_V_vand_QV(present, hl_fold_all(eighths, 4, hl_max_w, 4));
}

// Takes four blocks, as 127 / peak * x * 2^23, to their bytes.
HL_INLINE hl_vec round_to_bytes(hl_vec a, hl_vec b, hl_vec c, hl_vec d) {
    const hl_vec half = hl_splat_h(128), low = Q6_Vh_vpacko_VwVw(b, a),
                 high = Q6_Vh_vpacko_VwVw(d, c);
    return Q6_Vb_vpacko_VhVh(Q6_Vh_vaslacc_VhVhR(half, high, 1), Q6_Vh_vaslacc_VhVhR(half, low, 1));
}

// Returns the sums of the four blocks' values, each spread over 8 lanes. A factor holds a block's
// exponent in its low halfword, and 127 / significand in the high one.
HL_INLINE hl_vec quantize_quad(hl_vec *values, const float *x, const uint32_t *factors,
                               uint32_t layout) {
    hl_vec scaled[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const hl_vec factor = hl_splat(factors[i]);
        scaled[i] = hl_mul_q31_coarse(hl_f32_to_fixed(hl_load(x + i * HL_BLOCK), factor), factor);
    }
    const hl_vec bytes = round_to_bytes(scaled[0], scaled[1], scaled[2], scaled[3]);
    *values = layout == HL_LAYOUT_W8
                  ? bytes
                  : Q6_Vh_vshuff_Vh(round_to_bytes(scaled[0], scaled[2], scaled[1], scaled[3]));
    return Q6_Vw_vrmpy_VubVb(hl_splat(0x01010101), bytes);
}

// Returns the sums of the four blocks' magnitudes, each spread over 8 lanes.
HL_INLINE hl_vec split_quad(hl_vec *values, hl_vec *residues, const float *x,
                            const uint32_t *factors, uint32_t count) {
    enum { DROPPED = 31 - HL_W16_BITS };
    hl_vec sums[2];
#pragma unroll
    for (int pair = 0; pair < 2; pair++) {
        hl_vec high[2], low[2];
#pragma unroll
        for (int j = 0; j < 2; j++) {
            const uint32_t block = (uint32_t)(2 * pair + j), at = block * HL_BLOCK;
            const hl_vec fixed =
                hl_f32_to_fixed(load_block(x, at, count, HL_LAYOUT_W16), hl_splat(factors[block]));
            high[j] =
                Q6_Vw_vasr_VwR(Q6_Vw_vavg_VwVw(fixed, hl_splat(1 << (DROPPED - 1))), DROPPED - 1);
            low[j] = Q6_Vw_vasr_VwR(Q6_Vw_vsub_VwVw(fixed, Q6_Vw_vasl_VwR(high[j], DROPPED)), 2);
        }
        values[pair] = Q6_Vh_vpacke_VwVw(high[1], high[0]);
        residues[pair] = Q6_Vh_vpacke_VwVw(low[1], low[0]);
        sums[pair] = Q6_Vw_vdmpy_VhRb(Q6_Vh_vabs_Vh(values[pair]), 0x01010101);
    }
    return hl_fold(sums[0], sums[1], hl_sum_w, 4);
}

HL_INLINE hl_vec both_halves(hl_vec v) {
    return Q6_Vh_vshuffe_VhVh(v, v);
}

HL_INLINE hl_vec halved(hl_vec v, hl_vec steps) {
    return Q6_Vw_vlsr_VwVw(v, hl_min(steps, 31));
}

// What all blocks of a row decide together, in every lane.
typedef struct row_scale {
    hl_vec top;       // The greatest exponent.
    hl_vec reference; // A block's shift is this less its exponent.
    hl_vec blocks;    // How many are not zero.
} row_scale;

// Chooses the least shifts with which the sum over all blocks cannot overflow. A block weighs just
// over 2^12 if it has the top exponent, and half that for each step below. Each lane first weighs
// its own blocks.
HL_INLINE row_scale measure_row(hl_vec *kept_peaks, const float *x, uint32_t k, uint32_t layout) {
    hl_vec tops = Q6_V_vzero(), weights = Q6_V_vzero(), counts = Q6_V_vzero();
    for (uint32_t at = 0; at < k; at += SPAN) {
        const hl_vec peaks = block_peaks(x + at, hl_min_u32(k - at, SPAN), layout);
        const hl_vec exponents = hl_f32_exponent(peaks), higher = hl_max_w(tops, exponents);
        const hl_pred nonzero = hl_above(exponents, 0);
        kept_peaks[hl_min_u32(at / SPAN, KEPT_SPANS)] = peaks;
        weights = Q6_Vw_condacc_QVwVw(nonzero, halved(weights, Q6_Vw_vsub_VwVw(higher, tops)),
                                      halved(hl_splat(4112), Q6_Vw_vsub_VwVw(higher, exponents)));
        counts = Q6_Vw_condacc_QVwVw(nonzero, counts, hl_splat(1));
        tops = higher;
    }
    const hl_vec top = hl_reduce(tops, hl_max_w, 4);
    const hl_vec blocks = hl_reduce(counts, hl_sum_w, 4);
    const hl_vec rounded_off = hl_scale_up(blocks, 2); // More than all halvings have dropped.
    const hl_vec weight =
        hl_sum_w(hl_reduce(halved(weights, Q6_Vw_vsub_VwVw(top, tops)), hl_sum_w, 4), rounded_off);
    // A block of W4 or W8 adds at most 2^29 to the sum, and one of W16 four times 2^31.
    const hl_vec room = hl_splat(layout == HL_LAYOUT_W16 ? 32 - 10 : 32 - 14);
    const hl_vec base = hl_max(Q6_Vw_vsub_VwVw(room, Q6_Vuw_vcl0_Vuw(weight)), 0);
    return (row_scale){top, hl_sum_w(top, base), blocks};
}

HL_INLINE hl_vec header_of(row_scale row, uint32_t layout) {
    hl_vec exponent = hl_add(row.reference, layout == HL_LAYOUT_W16 ? -126 - HL_W16_BITS : -132);
    exponent = Q6_V_vmux_QVV(hl_above(row.top, 0), exponent, hl_splat((uint32_t)HL_EXPONENT_ZERO));
    exponent = Q6_V_vmux_QVV(hl_above(row.top, 254), hl_splat(HL_EXPONENT_NAN), exponent);
    const hl_vec start = layout == HL_LAYOUT_W16 ? hl_sum_w(row.blocks, row.blocks)
                                                 : Q6_Vuw_vlsr_VuwR(row.blocks, 1);
    return Q6_V_vmux_QVV(hl_first_bytes(offsetof(hl_row_header, start)), exponent, start);
}

// Turns a number for each block into the blocks' terms, and stores those of quads `begin` to `end`.
HL_INLINE void store_terms(hl_vec *out, hl_vec peaks, hl_vec sums, hl_vec reference, uint32_t begin,
                           uint32_t end, uint32_t layout) {
    const hl_vec exponents = hl_f32_exponent(peaks), shifts = Q6_Vw_vsub_VwVw(reference, exponents);
    // The scale of a block is peak / 127: this, from 0.25 to 0.5 in Q15, times 2^(exponent - 132).
    const hl_vec scale =
        hl_mul_q31(hl_f32_significand(peaks), hl_splat((uint32_t)(0x1p21 / 127 + 0.5)));
    const hl_vec negated = Q6_Vw_vsub_VwVw(Q6_V_vzero(), sums);
    const hl_vec offsets =
        layout == HL_LAYOUT_W4 ? both_halves(hl_scale_up(negated, 3)) : hl_scale_up(negated, 7);
    const hl_vec2 even =
        Q6_W_vshuff_VVR(offsets, both_halves(Q6_V_vand_QV(hl_above(exponents, 0), scale)), -4);
    const hl_vec2 odd = Q6_W_vshuff_VVR(hl_min(hl_add(shifts, 15), 31), hl_min(shifts, 31), -4);
    const hl_vec2 low = Q6_W_vshuff_VVR(Q6_V_lo_W(odd), Q6_V_lo_W(even), -4);
    const hl_vec2 high = Q6_W_vshuff_VVR(Q6_V_hi_W(odd), Q6_V_hi_W(even), -4);
    const hl_vec terms[4] = {Q6_V_lo_W(low), Q6_V_hi_W(low), Q6_V_lo_W(high), Q6_V_hi_W(high)};
    const hl_pred first_quad = hl_first_bytes(HL_VECTOR_BYTES / 2);
    const uint32_t own = (1u << end) - (1u << begin);
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        if (own >> 2 * i & 1)
            Q6_vmem_QRIV(first_quad, out + i, terms[i]);
        if (own >> 2 * i & 2)
            Q6_vmem_QnRIV(first_quad, out + i, terms[i]);
    }
}

// Writes the values of quads `begin` to `end` of a span. Returns the sums of their blocks.
HL_INLINE hl_vec pack_quads(hl_vec *values, uint32_t plane_vectors, const float *x, uint32_t count,
                            hl_vec peaks, uint32_t begin, uint32_t end, uint32_t layout) {
    union {
        hl_vec vector;
        uint32_t words[HL_WORDS];
    } factors = {hl_max(hl_f32_exponent(peaks), 1)};
    if (layout != HL_LAYOUT_W16) {
        const hl_vec inverse =
            hl_mul_q31_coarse(hl_reciprocal_q30(hl_f32_significand(peaks)), hl_splat(127 << 24));
        factors.vector =
            Q6_Vh_vshuffe_VhVh(Q6_Vh_vasr_VwVwR_rnd_sat(inverse, inverse, 15), factors.vector);
    }
    hl_vec sums[SPAN / QUAD];
    hl_fill(sums, SPAN / QUAD, Q6_V_vzero());
    for (uint32_t i = begin; i < end; i++)
        sums[i] = layout == HL_LAYOUT_W16
                      ? split_quad(values + 2 * i, values + plane_vectors + 2 * i, x + i * QUAD,
                                   factors.words + 4 * i, count - i * QUAD)
                      : quantize_quad(values + i, x + i * QUAD, factors.words + 4 * i, layout);
    return hl_fold_all(sums, SPAN / QUAD, hl_sum_w, 4);
}

HL_INLINE void pack_row(uint8_t *packed, const float *x, uint32_t k, uint32_t first, uint32_t count,
                        uint32_t layout) {
    hl_vec kept_peaks[KEPT_SPANS + 1], outliers = Q6_V_vzero();
    const row_scale row = measure_row(kept_peaks, x, k, layout);
    const uint32_t value_bytes = layout == HL_LAYOUT_W16 ? 2 : 1, end = first + count;
    for (uint32_t at = first / SPAN * SPAN; at < end; at += SPAN) {
        const uint32_t length = hl_min_u32(k - at, SPAN);
        const uint32_t first_quad = (hl_max_u32(first, at) - at) / QUAD,
                       end_quad = hl_ceil_div(hl_min_u32(end - at, SPAN), QUAD);
        const hl_vec peaks =
            at / SPAN < KEPT_SPANS ? kept_peaks[at / SPAN] : block_peaks(x + at, length, layout);
        const hl_vec sums = pack_quads((hl_vec *)(packed + hl_row_values_at(k) + at * value_bytes),
                                       hl_row_plane_bytes(layout, k) / HL_VECTOR_BYTES, x + at,
                                       length, peaks, first_quad, end_quad, layout);
        store_terms((hl_vec *)(packed + HL_VECTOR_BYTES + at / HL_BLOCK * sizeof(hl_block_terms)),
                    peaks, sums, row.reference, first_quad, end_quad, layout);
        // A block whose magnitudes add up to so little is mostly one outlier.
        outliers = hl_max_w(
            outliers, Q6_V_vand_QnV(hl_above(sums, 2 << HL_W16_BITS), hl_f32_exponent(peaks)));
    }
    if (first == 0)
        *(hl_vec *)packed = header_of(row, layout);
    if (layout == HL_LAYOUT_W16)
        ((hl_row_header *)packed)->refine = hl_first_word(hl_reduce(outliers, hl_max_w, 4));
}

void hl_pack_row_w4_hvx(void *packed, const float *x, uint32_t k, uint32_t first, uint32_t count) {
    pack_row(packed, x, k, first, count, HL_LAYOUT_W4);
}

void hl_pack_row_w8_hvx(void *packed, const float *x, uint32_t k, uint32_t first, uint32_t count) {
    pack_row(packed, x, k, first, count, HL_LAYOUT_W8);
}

// Whether any block needs the second plane is known only to one who sees them all.
void hl_pack_row_w16_hvx(void *packed, const float *x, uint32_t k, uint32_t first, uint32_t count) {
    if (first == 0)
        pack_row(packed, x, k, 0, k, HL_LAYOUT_W16);
}
