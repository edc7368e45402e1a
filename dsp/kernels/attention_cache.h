// Brings a set's keys or values to fixed point, 64 channels at a time.
//
// Each channel has its own exponent. That needs no sum across lanes, and suits caches, whose
// outliers keep to a few channels. Rows that are not in the set become any numbers at all, which
// is harmless: their scores are replaced, and their weights are 0.
#ifndef HL_KERNELS_ATTENTION_CACHE_H
#define HL_KERNELS_ATTENTION_CACHE_H

#include "dsp/kernels/attention_sets.h"
#include "dsp/kernels/f16.h"

enum { HL_CACHE_HEADROOM = 3 }; // So fixed point has 14 bits and a sign.

// Aligned float16 rows that the loops can convert, as far as the end of the set's last tile.
typedef struct hl_slice {
    hl_vec exponents; // A channel is fixed * 2^this. It is huge if a number is not finite.
    hl_vec tops;      // The high byte of the excess of each channel's peak, twice.
    const hl_vec *rows;
    size_t stride; // In bytes.
} hl_slice;

// The rows are the cache's own if they will do, and else a copy in `room`, which has
// HL_ATTENTION_KEYS vectors. The cache has `keys` rows.
void hl_find_slice(hl_slice *slice, const hl_cache *cache, uint32_t keys, uint32_t index,
                   const hl_key_set *set, hl_vec *room);

// Gives each tile 32 vectors, `step` vectors after the last. Lane i of the nth has channels 2n and
// 2n + 1 of key i.
void hl_transpose_keys(hl_vec *pairs, size_t step, const hl_slice *slice, uint32_t tiles);

// Lane i of vector n has channel 2i of values 2n and 2n + 1. The odd channels follow, from vector
// HL_ATTENTION_KEYS / 2 on.
void hl_interleave_values(hl_vec *pairs, const hl_slice *slice, uint32_t keys);

#endif
