// Divides what a mask shows into sets of keys, each of which a range of tokens sees whole.
//
// A set is converted to fixed point once for all of its tokens. So a hidden key never enters an
// exponent, and the cost follows the keys in use, not the cache's size.
#ifndef HL_KERNELS_ATTENTION_SETS_H
#define HL_KERNELS_ATTENTION_SETS_H

#include "dsp/kernels/attention.h"
#include "dsp/kernels/hvx.h"
#include "wire/tasks.h"

enum { HL_TILE_KEYS = 32, HL_SET_TILES = HL_ATTENTION_KEYS / HL_TILE_KEYS };

// Neighbouring tiles, of which the first and the last have a key of the set.
typedef struct hl_key_set {
    uint32_t first; // The first tile's first key.
    uint32_t keys;  // From there to the set's last.
    uint32_t tiles;
    uint32_t whole;          // This many of the first tiles lack no key.
    const uint32_t *visible; // A word for each tile, with a bit for each key.
    bool biased;             // Unless it is, the mask is 0 for all of its keys and tokens.
    uint32_t first_token, tokens;
} hl_key_set;

typedef void hl_set_visitor(void *context, const hl_key_set *set);

// The sets depend on the mask alone. `room` has a vector for each token.
void hl_visit_key_sets(const hl_attention_args *args, hl_vec *room, hl_set_visitor *visit,
                       void *context);

// A word whose lane i has bit i.
extern const hl_vec hl_lane_bits;

#endif
