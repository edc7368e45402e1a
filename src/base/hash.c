#include "src/base/hash.h"

#include <stdlib.h>
#include <string.h>

typedef struct hl_lookup_slot {
    uint32_t hash;
    uint32_t position_plus_one; // 0 in a free slot.
} slot;

enum { LONG_INPUT = 256 };

static uint64_t scramble(uint64_t x) {
    x *= 0x9e3779b97f4a7c15u;
    return x ^ x >> 32;
}

// One round passes a change of the top bit on as two fixed bits, which the next word could undo.
// All three are the signs of floats. So the word has a round of its own.
static uint64_t mix(uint64_t hash, uint64_t word) {
    return scramble(hash ^ scramble(word));
}

uint64_t hl_hash(uint64_t seed, const void *data, size_t bytes) {
    uint64_t hash = mix(seed, bytes);
    uint64_t word, rest = 0;
    size_t at = 0;
    if (bytes >= LONG_INPUT) { // Four chains keep the multiplier busy.
        uint64_t lanes[4] = {hash, ~hash, hash + 1, ~hash - 1}, words[4];
        const size_t step = sizeof words;
        for (; bytes - at >= step; at += step) {
            memcpy(words, (const char *)data + at, sizeof words);
            lanes[0] = mix(lanes[0], words[0]);
            lanes[1] = mix(lanes[1], words[1]);
            lanes[2] = mix(lanes[2], words[2]);
            lanes[3] = mix(lanes[3], words[3]);
        }
        for (int i = 0; i < 4; i++)
            hash = mix(hash, lanes[i]);
    }
    for (; bytes - at >= sizeof word; at += sizeof word) {
        memcpy(&word, (const char *)data + at, sizeof word);
        hash = mix(hash, word);
    }
    if (at == bytes)
        return hash;
    memcpy(&rest, (const char *)data + at, bytes - at);
    return mix(hash, rest);
}

uint32_t hl_lookup_find(const hl_lookup *lookup, uint64_t hash, hl_match_fn *matches,
                        const void *wanted) {
    for (size_t i = (uint32_t)hash; lookup->capacity > 0; i++) {
        const slot s = lookup->slots[i & (lookup->capacity - 1)];
        if (s.position_plus_one == 0)
            break;
        if (s.hash == (uint32_t)hash && matches(wanted, s.position_plus_one - 1))
            return s.position_plus_one - 1;
    }
    return HL_NOT_FOUND;
}

static void insert(hl_lookup *lookup, slot s) {
    size_t i = s.hash;
    while (lookup->slots[i & (lookup->capacity - 1)].position_plus_one != 0)
        i++;
    lookup->slots[i & (lookup->capacity - 1)] = s;
    lookup->count++;
}

bool hl_lookup_add(hl_lookup *lookup, uint64_t hash, uint32_t position) {
    if (2 * lookup->count >= lookup->capacity) {
        hl_lookup larger = {.capacity = lookup->capacity > 0 ? 2 * lookup->capacity : 64};
        larger.slots = calloc(larger.capacity, sizeof(slot));
        if (!larger.slots)
            return false;
        for (size_t i = 0; i < lookup->capacity; i++)
            if (lookup->slots[i].position_plus_one != 0)
                insert(&larger, lookup->slots[i]);
        free(lookup->slots);
        *lookup = larger;
    }
    insert(lookup, (slot){(uint32_t)hash, position + 1});
    return true;
}
