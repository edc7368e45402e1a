// A row is quantised in spans of 32 blocks, so that one vector holds a number for each block.
#include "dsp/kernels/f32.h"
#include "dsp/kernels/pack.h"
#include "wire/packed.h"

#include "pack_loops.h"

enum { SPAN = HL_WORDS * HL_BLOCK, QUAD = 4 * HL_BLOCK };

// The peaks of this many spans are kept between the two passes. Those of others are found again.
enum { KEPT_SPANS = 8 };

static __attribute__((noinline)) void copy_blocks(hl_vec *blocks, const float *x, uint32_t count) {
    for (uint32_t at = 0; at < count; at += HL_BLOCK)
        *blocks++ = Q6_V_vand_QV(hl_first_bytes((count - at) * sizeof *x), hl_load(x + at));
}

// The blocks of a span that has `count` elements. The few spans that are not aligned, or that end
// within a block, are copied to `spare`. Blocks past the end hold anything, and get a scale of
// zero.
HL_INLINE const hl_vec *whole_blocks(const float *x, uint32_t count, hl_vec *spare) {
    if (((uintptr_t)x | count * sizeof *x) % HL_VECTOR_BYTES == 0)
        return (const hl_vec *)x;
    copy_blocks(spare, x, count);
    return spare;
}

HL_INLINE hl_vec block_peaks(const hl_vec *blocks, uint32_t count) {
    hl_vec eighths[4];
    loop_peaks((count + 8 * HL_BLOCK - 1) / (8 * HL_BLOCK), blocks, eighths);
    const hl_pred present = Q6_Q_vsetq2_R((int32_t)((count + HL_BLOCK - 1) / HL_BLOCK * 4));
    return Q6_V_vand_QV(present, hl_fold_all(eighths, 4, hl_max_w, 4));
}

HL_INLINE hl_vec both_halves(hl_vec v) {
    return Q6_Vh_vshuffe_VhVh(v, v);
}

// Negates every second word.
HL_INLINE hl_vec alternated(hl_vec v) {
    const hl_pred odd = Q6_Q_vand_VR(hl_byte_numbers(), 0x04040404);
    return Q6_V_vmux_QVV(odd, Q6_Vw_vsub_VwVw(Q6_V_vzero(), v), v);
}

HL_INLINE hl_vec side_by_side(hl_vec first, hl_vec second) {
    return Q6_Vh_vshuffe_VhVh(second, first);
}

HL_INLINE hl_vec byte_by_byte(hl_vec first, hl_vec second) {
    return Q6_Vb_vshuffe_VbVb(second, first);
}

// What quantising needs of each quad of a span, as scalars. A quad's blocks are a, b, c and d.
typedef union quad_factors {
    hl_vec vectors[2];
    struct {
        uint64_t inverses[HL_WORDS / 2]; // 127 / the peaks' significands, in Q8: ab, then cd.
        uint32_t tops[HL_WORDS];         // 1 more than their exponents, in the order acbd.
    };
} quad_factors;

HL_INLINE void find_factors(quad_factors *factors, hl_vec peaks) {
    const hl_vec inverse = hl_mul_q31_coarse(hl_reciprocal_after(hl_f32_significand(peaks), 2),
                                             alternated(hl_splat(127 << 24)));
    const hl_vec rounded = Q6_Vh_vasr_VwVwR_rnd_sat(inverse, inverse, 15);
    const hl_vec tops = hl_add(hl_f32_exponent(peaks), 1), halves = Q6_Vh_vpacke_VwVw(tops, tops);
    factors->vectors[0] = Q6_Vh_vpacke_VwVw(rounded, rounded);
    factors->vectors[1] = hl_fold(halves, halves, byte_by_byte, 4);
}

// Returns the sums of the four blocks' magnitudes, each spread over 8 lanes.
HL_INLINE hl_vec split_quad(hl_vec *values, hl_vec *residues, const hl_vec *blocks,
                            const uint32_t *factors) {
    enum { DROPPED = 31 - HL_W16_BITS };
    hl_vec sums[2];
#pragma unroll
    for (int pair = 0; pair < 2; pair++) {
        hl_vec high[2], low[2];
#pragma unroll
        for (int j = 0; j < 2; j++) {
            const int block = 2 * pair + j;
            const hl_vec fixed = hl_f32_to_fixed(blocks[block], hl_splat(factors[block]));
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
HL_INLINE row_scale measure_row(hl_vec *kept_peaks, const float *x, uint32_t k, hl_vec *spare,
                                uint32_t layout, bool one_span) {
    hl_vec tops = Q6_V_vzero(), weights = Q6_V_vzero(), counts = Q6_V_vzero();
    for (uint32_t at = 0; at < (one_span ? SPAN : k); at += SPAN) {
        const uint32_t length = hl_min_u32(k - at, SPAN);
        const hl_vec peaks = block_peaks(whole_blocks(x + at, length, spare), length);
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
    const hl_vec scales = both_halves(Q6_V_vand_QV(hl_above(exponents, 0), alternated(scale)));
    const hl_vec negated = Q6_Vh_vsub_VhVh(Q6_V_vzero(), sums);
    const hl_vec offsets =
        layout == HL_LAYOUT_W4 ? both_halves(Q6_Vw_vdmpy_VhRb(negated, 0x08080808)) : negated;
    const hl_vec min_factors = hl_mul_q31_coarse(Q6_Vw_vdmpy_VhRb(sums, 0x10101010), scales);
    const hl_vec last = layout == HL_LAYOUT_W16 ? hl_min(hl_add(shifts, 15), 31)
                                                : Q6_Vh_vsat_VwVw(min_factors, min_factors);
    const hl_vec2 even = Q6_W_vshuff_VVR(hl_min(shifts, 31), offsets, -4);
    const hl_vec2 odd = Q6_W_vshuff_VVR(last, scales, -4);
    const hl_vec2 low = Q6_W_vshuff_VVR(Q6_V_lo_W(odd), Q6_V_lo_W(even), -4);
    const hl_vec2 high = Q6_W_vshuff_VVR(Q6_V_hi_W(odd), Q6_V_hi_W(even), -4);
    const hl_vec terms[4] = {Q6_V_lo_W(low), Q6_V_hi_W(low), Q6_V_lo_W(high), Q6_V_hi_W(high)};
    if (end - begin == SPAN / QUAD) {
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            out[i] = terms[i];
        return;
    }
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

// Each of these two writes the values of quads `begin` to `end` of a span. This one returns the
// sums of their blocks, with that of each half of a block in a halfword.
HL_INLINE hl_vec quantize_quads(hl_vec *values, const hl_vec *blocks, hl_vec peaks, uint32_t begin,
                                uint32_t end, uint32_t layout) {
    quad_factors factors;
    find_factors(&factors, peaks);
    hl_vec sums[SPAN / QUAD];
    if (layout == HL_LAYOUT_W4)
        loop_quantize_w4(end - begin, blocks + 4 * begin, factors.inverses + begin,
                         factors.tops + begin, values + begin, sums + begin);
    else
        loop_quantize_w8(end - begin, blocks + 4 * begin, factors.inverses + begin,
                         factors.tops + begin, values + begin, sums + begin);
    return hl_fold(hl_fold_all(sums, 4, hl_sum_w, 4), hl_fold_all(sums + 4, 4, hl_sum_w, 4),
                   side_by_side, 4);
}

// This one returns the sums of the blocks' magnitudes.
HL_INLINE hl_vec split_quads(hl_vec *values, uint32_t plane_vectors, const hl_vec *blocks,
                             hl_vec peaks, uint32_t begin, uint32_t end) {
    union {
        hl_vec vector;
        uint32_t words[HL_WORDS];
    } tops = {hl_max(hl_f32_exponent(peaks), 1)};
    hl_vec sums[SPAN / QUAD];
    hl_fill(sums, SPAN / QUAD, Q6_V_vzero());
    for (uint32_t i = begin; i < end; i++)
        sums[i] = split_quad(values + 2 * i, values + plane_vectors + 2 * i, blocks + 4 * i,
                             tops.words + 4 * i);
    return hl_fold_all(sums, SPAN / QUAD, hl_sum_w, 4);
}

HL_INLINE void pack_row(uint8_t *packed, const float *x, uint32_t k, uint32_t first, uint32_t count,
                        uint32_t layout, bool one_span) {
    hl_vec kept_peaks[KEPT_SPANS + 1], spare[HL_WORDS], outliers = Q6_V_vzero();
    const row_scale row = measure_row(kept_peaks, x, k, spare, layout, one_span);
    const uint32_t value_bytes = layout == HL_LAYOUT_W16 ? 2 : 1, end = first + count;
    for (uint32_t at = one_span ? 0 : first / SPAN * SPAN; at < (one_span ? SPAN : end);
         at += SPAN) {
        const uint32_t length = hl_min_u32(k - at, SPAN);
        const uint32_t first_quad = (hl_max_u32(first, at) - at) / QUAD,
                       end_quad = hl_ceil_div(hl_min_u32(end - at, SPAN), QUAD);
        const hl_vec *blocks = whole_blocks(x + at, length, spare);
        const hl_vec peaks =
            at / SPAN < KEPT_SPANS ? kept_peaks[at / SPAN] : block_peaks(blocks, length);
        hl_vec *values = (hl_vec *)(packed + hl_row_values_at(k) + at * value_bytes);
        const hl_vec sums =
            layout == HL_LAYOUT_W16
                ? split_quads(values, hl_row_plane_bytes(layout, k) / HL_VECTOR_BYTES, blocks,
                              peaks, first_quad, end_quad)
                : quantize_quads(values, blocks, peaks, first_quad, end_quad, layout);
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

// A row of one span gets its own code, as setting up the loops would be much of its cost.
HL_INLINE void pack_bytes(void *packed, const float *x, uint32_t k, uint32_t first, uint32_t count,
                          uint32_t layout) {
    if (k <= SPAN)
        pack_row(packed, x, k, first, count, layout, true);
    else
        pack_row(packed, x, k, first, count, layout, false);
}

void hl_pack_row_w4_hvx(void *packed, const float *x, uint32_t k, uint32_t first, uint32_t count) {
    pack_bytes(packed, x, k, first, count, HL_LAYOUT_W4);
}

void hl_pack_row_w8_hvx(void *packed, const float *x, uint32_t k, uint32_t first, uint32_t count) {
    pack_bytes(packed, x, k, first, count, HL_LAYOUT_W8);
}

// Whether any block needs the second plane is known only to one who sees them all.
void hl_pack_row_w16_hvx(void *packed, const float *x, uint32_t k, uint32_t first, uint32_t count) {
    if (first == 0)
        pack_row(packed, x, k, 0, k, HL_LAYOUT_W16, false);
}
