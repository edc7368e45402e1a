// The shared buffers that the DSP has mapped, and the cache maintenance on them.
#ifndef HL_DSP_MAPPINGS_H
#define HL_DSP_MAPPINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "wire/messages.h"

typedef struct hl_mapping {
    uint32_t handle; // Its index, plus a multiple of the table's size that differs on each reuse.
    uint32_t bytes;
    uint8_t *base; // NULL while the entry is free.
    bool written;  // A list may have written to it.
} hl_mapping;

typedef struct hl_mappings {
    hl_mapping entries[HL_WIRE_MAX_MAPPINGS];
    uint32_t removals; // An address from hl_mappings_find holds for as long as this is unchanged.
} hl_mappings;

bool hl_mappings_add(hl_mappings *mappings, hl_wire_map request, uint32_t *out_handle);
bool hl_mappings_remove(hl_mappings *mappings, uint32_t handle);
void hl_mappings_clear(hl_mappings *mappings);

// The address of `bytes` at `place`, or NULL unless all of them are mapped.
uint8_t *hl_mappings_find(const hl_mappings *mappings, hl_wire_place place, uint64_t bytes);

// The handle must be valid.
static inline void hl_mappings_note_writer(hl_mappings *mappings, uint32_t handle) {
    mappings->entries[handle % HL_WIRE_MAX_MAPPINGS].written = true;
}

// Makes the DSP's writes visible to the host.
void hl_cache_flush(const uint8_t *address, uint32_t bytes);
// Makes the host's writes visible to the DSP.
void hl_cache_invalidate(const uint8_t *address, uint32_t bytes);

#endif
