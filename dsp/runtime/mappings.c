#include "dsp/runtime/mappings.h"

#include "dsp/runtime/firmware.h"

static uint8_t *map(hl_wire_map request) {
    void *base = NULL;
    if (HAP_mmap2 && HAP_munmap2)
        base = HAP_mmap2(NULL, request.bytes, HAP_READ_WRITE, 0, request.fd, 0);
    else if (HAP_mmap && HAP_munmap)
        base = HAP_mmap(NULL, (int)request.bytes, HAP_READ_WRITE, 0, request.fd, 0);
    return (intptr_t)base == -1 ? NULL : base;
}

static void unmap(hl_mapping *entry) {
    // Lines of temporaries are still dirty, and must not land in memory that has a new owner.
    // Weights, which may be unmapped at every token, are spared the walk over their lines.
    if (entry->written)
        hl_cache_invalidate(entry->base, entry->bytes);
    if (HAP_mmap2 && HAP_munmap2)
        HAP_munmap2(entry->base, entry->bytes);
    else
        HAP_munmap(entry->base, (int)entry->bytes);
    entry->base = NULL;
}

bool hl_mappings_add(hl_mappings *mappings, hl_wire_map request, uint32_t *out_handle) {
    if (request.bytes == 0 || request.bytes > INT32_MAX || request.bytes % HL_VECTOR_BYTES != 0)
        return false;
    for (uint32_t i = 0; i < HL_WIRE_MAX_MAPPINGS; i++) {
        hl_mapping *entry = &mappings->entries[i];
        if (entry->base)
            continue;
        entry->base = map(request);
        entry->bytes = request.bytes;
        entry->written = false;
        entry->handle = (entry->handle | i) + HL_WIRE_MAX_MAPPINGS;
        *out_handle = entry->handle;
        return entry->base != NULL;
    }
    return false;
}

bool hl_mappings_remove(hl_mappings *mappings, uint32_t handle) {
    hl_mapping *entry = &mappings->entries[handle % HL_WIRE_MAX_MAPPINGS];
    if (!entry->base || entry->handle != handle)
        return false;
    unmap(entry);
    mappings->removals++;
    return true;
}

void hl_mappings_clear(hl_mappings *mappings) {
    for (uint32_t i = 0; i < HL_WIRE_MAX_MAPPINGS; i++)
        hl_mappings_remove(mappings, mappings->entries[i].handle);
}

uint8_t *hl_mappings_find(const hl_mappings *mappings, hl_wire_place place, uint64_t bytes) {
    const hl_mapping *entry = &mappings->entries[place.mapping % HL_WIRE_MAX_MAPPINGS];
    if (!entry->base || entry->handle != place.mapping || place.offset + bytes > entry->bytes)
        return NULL;
    return entry->base + place.offset;
}

// Mappings are whole cache lines, so rounding outwards stays inside them.
static void clean(const uint8_t *address, uint32_t bytes, int operation) {
    const uint32_t lead = (uintptr_t)address % HL_VECTOR_BYTES;
    qurt_mem_cache_clean((uintptr_t)address - lead,
                         hl_ceil_div(lead + bytes, HL_VECTOR_BYTES) * HL_VECTOR_BYTES, operation,
                         QURT_DATA_CACHE);
}

void hl_cache_flush(const uint8_t *address, uint32_t bytes) {
    clean(address, bytes, QURT_CACHE_FLUSH);
}

void hl_cache_invalidate(const uint8_t *address, uint32_t bytes) {
    clean(address, bytes, QURT_CACHE_INVALIDATE);
}
