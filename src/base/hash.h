// A hash, and an index of items by their hashes. Neither resists an attacker.
#ifndef HL_BASE_HASH_H
#define HL_BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Start with a `seed` of 0, and pass each result on to hash several pieces.
uint64_t hl_hash(uint64_t seed, const void *data, size_t bytes);

#define HL_NOT_FOUND UINT32_MAX

// Maps hashes to positions in the caller's array. All zeros is empty; release it with free(slots).
typedef struct hl_lookup {
    struct hl_lookup_slot *slots;
    size_t count, capacity;
} hl_lookup;

typedef bool hl_match_fn(const void *wanted, uint32_t position);

// The position with this hash that `matches` accepts, or HL_NOT_FOUND.
uint32_t hl_lookup_find(const hl_lookup *lookup, uint64_t hash, hl_match_fn *matches,
                        const void *wanted);
bool hl_lookup_add(hl_lookup *lookup, uint64_t hash, uint32_t position);

#endif
