// The softmax inside attention: from the scores of up to 512 keys to their 16-bit weights.
#ifndef HL_KERNELS_ATTENTION_WEIGHTS_H
#define HL_KERNELS_ATTENTION_WEIGHTS_H

#include "dsp/kernels/attention_tiles.h"
#include "wire/tasks.h"

enum { HL_CHUNK_TILES = HL_ATTENTION_KEYS / HL_TILE_KEYS };

// Scores are logarithms to base 2.
typedef struct hl_scores {
    hl_vec lanes[HL_CHUNK_TILES]; // They are overwritten.
    int32_t exponent;             // A score is lane * 2^exponent.
    float cap, slope;
    uint32_t tiles;
    uint32_t whole;            // This many of the first tiles have no hidden key.
    const uint32_t *visible;   // A bit per key; no tile is empty.
    const uint32_t *first_key; // Of each tile, in the mask.
    const uint16_t *mask;      // Float16, in natural logarithms. NULL if it adds nothing.
} hl_scores;

// 2^score is weight * 2^(level + exponent). The weights add up to `total`, which fits in 17 bits.
typedef struct hl_weights {
    union {
        hl_vec vectors[HL_CHUNK_TILES / 2];
        uint64_t quads[HL_ATTENTION_KEYS / 4];
    };
    float level; // A whole number.
    int32_t exponent;
    uint32_t total;
} hl_weights;

// Returns false if a score is not finite. The weights then mean nothing.
bool hl_attention_weights(hl_weights *weights, hl_scores *scores);

#endif
