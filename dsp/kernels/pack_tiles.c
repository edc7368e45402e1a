// Packs weights that change between runs, such as a cache of keys. Each half of a tile is 32 rows
// of weights, which are transposed so that a row becomes a lane.
#include "dsp/kernels/f16.h"
#include "dsp/kernels/f32.h"
#include "dsp/kernels/pack.h"
#include "dsp/kernels/transpose.h"
#include "wire/packed.h"

typedef struct source {
    const uint8_t *first;
    size_t stride;
    uint32_t last_row; // Lanes past the matrix repeat this row, and their results are dropped.
    uint32_t row_bytes;
} source;

HL_INLINE hl_vec load_row(const source *s, uint32_t row, uint32_t at) {
    const hl_vec v = hl_load(s->first + hl_min_u32(row, s->last_row) * s->stride + at);
    return Q6_V_vand_QV(hl_first_bytes(s->row_bytes - at), v);
}

// The greatest exponent field of each row, in its lane. For float16 it is in both halfwords.
HL_INLINE hl_vec row_peaks(const source *s, uint32_t field_mask) {
    hl_vec eighths[4];
    for (uint32_t i = 0; i < 4; i++) {
        hl_vec peaks[8];
        hl_fill(peaks, 8, Q6_V_vzero());
        for (uint32_t at = 0; at < s->row_bytes; at += HL_VECTOR_BYTES)
#pragma unroll
            for (uint32_t j = 0; j < 8; j++)
                peaks[j] = hl_max_h(peaks[j], hl_and(load_row(s, 8 * i + j, at), field_mask));
        eighths[i] = hl_fold_all(peaks, 8, hl_max_h, 4);
    }
    return hl_fold_all(eighths, 4, hl_max_h, 4);
}

// Lane r of out[i] is word i of row r, counted from byte `at`.
static void transpose(hl_vec *restrict out, const source *s, uint32_t at) {
    for (uint32_t i = 0; i < HL_WORDS; i += 8) {
        hl_vec v[8];
#pragma unroll
        for (uint32_t j = 0; j < 8; j++)
            v[j] = load_row(s, i + j, at);
        hl_transpose_eight(out + i, v);
    }
    hl_transpose_finish(out);
}

HL_INLINE hl_vec column_exponents(hl_vec exponents, hl_pred nonfinite) {
    return Q6_V_vmux_QVV(nonfinite, hl_splat(HL_EXPONENT_NAN), exponents);
}

// Each of these fills every second vector from `out` on, and returns the rows' exponents.
typedef hl_vec half_fn(hl_vec *out, const source *s, uint32_t pairs);

static hl_vec pack_half_f16(hl_vec *out, const source *s, uint32_t pairs) {
    enum { HEADROOM = HL_W16_BITS - 11 };
    hl_vec peaks = row_peaks(s, HL_F16_INFINITY * 0x10001);
    peaks = hl_max_h(Q6_Vh_vshuffe_VhVh(peaks, peaks), Q6_Vh_vshuffo_VhVh(peaks, peaks));
    const hl_vec top = hl_f16_excess(peaks);
    for (uint32_t pair = 0; pair < pairs; pair += HL_WORDS) {
        hl_vec words[HL_WORDS];
        transpose(words, s, pair * 4);
        for (uint32_t i = 0; i < hl_min_u32(pairs - pair, HL_WORDS); i += 4) {
            hl_vec fixed[4]; // With one more bit, to round by.
#pragma unroll
            for (uint32_t j = 0; j < 4; j++)
                fixed[j] = hl_f16_to_fixed(words[i + j], top, HEADROOM + 1);
#pragma unroll
            for (uint32_t j = 0; j < 4; j++)
                out[2 * (pair + i + j)] = Q6_Vh_vavg_VhVh_rnd(fixed[j], Q6_V_vzero());
        }
    }
    return column_exponents(hl_add(Q6_Vuw_vlsr_VuwR(top, 26), -24 - HEADROOM),
                            Q6_Q_vcmp_eq_VhVh(peaks, hl_splat_h(HL_F16_INFINITY)));
}

static hl_vec pack_half_f32(hl_vec *out, const source *s, uint32_t pairs) {
    const hl_vec top = hl_max(hl_f32_exponent(row_peaks(s, HL_F32_INFINITY)), 1);
    for (uint32_t pair = 0; pair < pairs; pair += HL_WORDS / 2) {
        hl_vec words[HL_WORDS];
        transpose(words, s, pair * 8);
#pragma unroll 2
        for (uint32_t i = 0; i < HL_WORDS / 2; i++) {
            const hl_vec both = Q6_Vh_vshuffo_VhVh(hl_f32_to_fixed(words[2 * i + 1], top),
                                                   hl_f32_to_fixed(words[2 * i], top));
            out[2 * (pair + i)] = Q6_Vh_vavg_VhVh_rnd(both, Q6_V_vzero());
        }
    }
    return column_exponents(hl_add(top, -126 - HL_W16_BITS), hl_above(top, 254));
}

HL_INLINE void pack_tile(hl_vec *tile, const uint8_t *w, size_t stride, uint32_t rows, uint32_t k,
                         uint32_t element_bytes, half_fn *pack_half) {
    const uint32_t pairs = hl_packed_blocks(HL_LAYOUT_W16, k) * HL_BLOCK / 2;
    hl_vec exponents[2] = {Q6_V_vzero(), Q6_V_vzero()};
    for (uint32_t half = 0; half * HL_WORDS < rows; half++) {
        const source s = {w + half * HL_WORDS * stride, stride, rows - half * HL_WORDS - 1,
                          k * element_bytes};
        exponents[half] = pack_half(tile + 1 + half, &s, pairs);
    }
    tile[0] = Q6_Vh_vshuffe_VhVh(exponents[1], exponents[0]);
}

void hl_pack_tile_f16_hvx(void *tile, const void *w, size_t stride, uint32_t rows, uint32_t k) {
    pack_tile(tile, w, stride, rows, k, sizeof(uint16_t), pack_half_f16);
}

void hl_pack_tile_f32_hvx(void *tile, const void *w, size_t stride, uint32_t rows, uint32_t k) {
    pack_tile(tile, w, stride, rows, k, sizeof(float), pack_half_f32);
}
