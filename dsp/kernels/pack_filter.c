// Packs integer weights that change between runs. Rows are transposed, so that each becomes a lane.
#include "dsp/kernels/conv.h"
#include "dsp/kernels/transpose.h"

HL_INLINE hl_vec load_plane(const uint8_t *row, uint32_t at, uint32_t planes, uint32_t plane) {
    const hl_vec first = hl_load(row + at * planes);
    if (planes == 1)
        return first;
    const hl_vec second = hl_load(row + at * planes + HL_VECTOR_BYTES);
    return plane == 0 ? Q6_Vb_vpacke_VhVh(second, first) : Q6_Vb_vpacko_VhVh(second, first);
}

void hl_pack_filter_hvx(void *tile, const uint8_t *w, uint32_t stride, uint32_t rows,
                        uint32_t depth, uint32_t planes, uint32_t zero) {
    const uint32_t vectors = hl_filter_plane_vectors(depth) - 1;
    hl_vec *out = tile;
    for (uint32_t plane = 0; plane < planes; plane++, out += 1 + vectors) {
        hl_vec sums = hl_splat(0 - (zero >> 8 * plane & 255) * depth);
        for (uint32_t at = 0; at < depth; at += HL_VECTOR_BYTES) {
            hl_vec words[HL_WORDS];
            for (uint32_t i = 0; i < HL_WORDS; i += 8) {
                hl_vec v[8];
#pragma unroll
                for (uint32_t j = 0; j < 8; j++) // Lanes past the matrix repeat its last row.
                    v[j] = Q6_V_vand_QV(
                        hl_first_bytes(depth - at),
                        load_plane(w + hl_min_u32(i + j, rows - 1) * stride, at, planes, plane));
                hl_transpose_eight(words + i, v);
            }
            hl_transpose_finish(words);
            for (uint32_t i = 0; i < hl_min_u32(vectors - at / 4, HL_WORDS); i++) {
                sums = Q6_Vuw_vrmpyacc_VuwVubRub(sums, words[i], 0x01010101);
                out[1 + at / 4 + i] = words[i];
            }
        }
        out[0] = sums;
    }
}
