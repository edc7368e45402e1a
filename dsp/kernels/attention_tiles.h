// The inner loops of attention, on tiles of 32 keys by 64 channels: one vector per key.
//
// Keys and values go to fixed point with an exponent per channel. That needs no sum across lanes,
// and suits caches, whose outliers keep to a few channels. The first query to meet the tiles
// converts them as it goes, and leaves the result for the others.
#ifndef HL_KERNELS_ATTENTION_TILES_H
#define HL_KERNELS_ATTENTION_TILES_H

#include "dsp/kernels/hvx.h"

enum {
    HL_TILE_KEYS = 32,
    HL_KEY_HEADROOM = 4,    // See hl_f16_to_fixed.
    HL_VALUE_HEADROOM = 3,  // One bit less, which goes to the weights.
    HL_TILE_SCORE_BITS = 5, // Scores are means over 32 pairs of channels, which cannot overflow.
};

typedef enum hl_tiles_state {
    HL_TILES_FOR_ONE,    // Still float16, and only one query will meet them.
    HL_TILES_FOR_MANY,   // Still float16.
    HL_TILES_CONVERTED,  // All in `fixed`.
    HL_TILES_TRANSPOSED, // Keys that hl_tiles_transpose has converted.
} hl_tiles_state;

// The first `direct` tiles are read from the cache. The others have been staged in `fixed`.
typedef struct hl_tiles {
    const hl_vec *source;
    size_t stride; // In bytes.
    uint32_t direct, count;
    hl_vec *fixed;
} hl_tiles;

// Copies the keys of a tile whose bit is set in `visible`. The others, and all past `channels`, are
// 0.
void hl_tile_stage(hl_vec *tile, const uint8_t *first, size_t stride, uint32_t visible,
                   uint32_t channels);

// The greatest exponent field of each channel.
hl_vec hl_tiles_peak(const hl_tiles *tiles);

// Converts keys and makes each a lane, which pays once several tokens score them.
void hl_tiles_transpose(const hl_tiles *tiles, hl_vec top);

// These two convert the tiles if need be. `top` is the excess of their peak.

// Lane i of scores[t] is the dot product of the query and key i of tile t, / 2^HL_TILE_SCORE_BITS.
void hl_tiles_score(const hl_tiles *tiles, hl_tiles_state state, hl_vec top, hl_vec query,
                    hl_vec *scores);

// The sums of the values times their unsigned 16-bit weights: the even channels, then the odd ones.
hl_vec2 hl_tiles_mix(const hl_tiles *tiles, hl_tiles_state state, hl_vec top,
                     const uint64_t *weights);

#endif
