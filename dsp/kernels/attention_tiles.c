#include "dsp/kernels/attention_tiles.h"

#include "attention_loops.h"
#include "dsp/kernels/transpose.h"
#include "wire/tasks.h"

enum { EIGHTS = HL_TILE_KEYS / 8, QUADS = HL_TILE_KEYS / 4 };

void hl_tile_stage(hl_vec *tile, const uint8_t *first, size_t stride, uint32_t visible,
                   uint32_t channels) {
    const hl_pred present = hl_first_bytes(channels * sizeof(uint16_t));
    const uint32_t leading =
        (uint32_t)Q6_R_ct1_R((int32_t)visible); // Under a causal mask, all of them.
    hl_vec *restrict to = tile;
#pragma unroll 4
    for (uint32_t key = 0; key < leading; key++, first += stride)
        to[key] = Q6_V_vand_QV(present, hl_load(first));
#pragma unroll 4
    for (uint32_t key = leading; key < HL_TILE_KEYS; key++)
        to[key] = Q6_V_vzero();
    for (visible &= visible + 1; visible != 0; visible &= visible - 1) {
        const uint32_t key = (uint32_t)__builtin_ctz(visible);
        to[key] = Q6_V_vand_QV(present, hl_load(first + (key - leading) * stride));
    }
}

// The direct tiles, or the staged ones, which are converted where they lie.
typedef struct run {
    uint32_t first, count;
    const hl_vec *source;
    size_t stride;
    hl_vec *fixed;
} run;

HL_INLINE run run_from(const hl_tiles *tiles, uint32_t first) {
    hl_vec *fixed = tiles->fixed + first * HL_TILE_KEYS;
    if (first < tiles->direct)
        return (run){first, tiles->direct, tiles->source, tiles->stride, fixed};
    return (run){first, tiles->count - first, fixed, sizeof(hl_vec), fixed};
}

#define FOR_EACH_RUN(r, tiles) \
    for (run r = run_from(tiles, 0); (r).count > 0; (r) = run_from(tiles, (r).first + (r).count))

hl_vec hl_tiles_peak(const hl_tiles *tiles) {
    hl_vec peak = Q6_V_vzero();
    FOR_EACH_RUN (r, tiles)
        loop_peak(r.count * EIGHTS, r.source, r.stride, &peak);
    return peak;
}

void hl_tiles_score(const hl_tiles *tiles, hl_tiles_state state, hl_vec top, hl_vec query,
                    hl_vec *scores) {
    if (state == HL_TILES_TRANSPOSED) {
        loop_score_transposed(tiles->count, tiles->fixed, &query, scores);
        return;
    }
    if (state == HL_TILES_CONVERTED) {
        loop_score_converted(tiles->count, tiles->fixed, query, scores);
        return;
    }
    FOR_EACH_RUN (r, tiles) {
        if (state == HL_TILES_FOR_ONE)
            loop_score_once(r.count, r.source, r.source, r.stride, top, r.fixed, query,
                            scores + r.first);
        else
            loop_score_and_keep(r.count, r.source, r.source, r.stride, top, r.fixed, query,
                                scores + r.first);
    }
}

void hl_tiles_transpose(const hl_tiles *tiles, hl_vec top) {
    hl_vec unused[HL_ATTENTION_KEYS / HL_TILE_KEYS];
    hl_tiles_score(tiles, HL_TILES_FOR_MANY, top, Q6_V_vzero(), unused);
    for (hl_vec *tile = tiles->fixed; tile < tiles->fixed + tiles->count * HL_TILE_KEYS;
         tile += HL_TILE_KEYS) {
        for (hl_vec *at = tile; at < tile + HL_TILE_KEYS; at += 8)
            hl_transpose_eight(at,
                               (hl_vec[]){at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]});
        hl_transpose_finish(tile);
    }
}

hl_vec2 hl_tiles_mix(const hl_tiles *tiles, hl_tiles_state state, hl_vec top,
                     const uint64_t *weights) {
    hl_vec sums[2] = {Q6_V_vzero(), Q6_V_vzero()};
    if (state == HL_TILES_CONVERTED) {
        loop_mix_converted(tiles->count * EIGHTS, tiles->fixed, weights, sums);
        return Q6_W_vcombine_VV(sums[1], sums[0]);
    }
    FOR_EACH_RUN (r, tiles) {
        const uint64_t *own = weights + r.first * QUADS;
        if (state == HL_TILES_FOR_ONE)
            loop_mix_once(r.count * EIGHTS, r.source, r.source, r.stride, top, r.fixed, own, sums);
        else
            loop_mix_and_keep(r.count * EIGHTS, r.source, r.source, r.stride, top, r.fixed, own,
                              sums);
    }
    return Q6_W_vcombine_VV(sums[1], sums[0]);
}
