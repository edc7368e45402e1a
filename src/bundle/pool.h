// The tensors that all of a file's graphs share, each held once.
#ifndef HL_BUNDLE_POOL_H
#define HL_BUNDLE_POOL_H

#include "src/base/hash.h"
#include "src/bundle/fields.h"

// All zeros is empty.
typedef struct hl_pool {
    HL_ARRAY(hl_tensor *) tensors;
    uint64_t bytes;   // Of their data, in memory.
    hl_lookup lookup; // Only of those that were collected.
} hl_pool;

void hl_pool_release(hl_pool *pool);

// Adds the graph's constants, in the order of its nodes.
hl_status hl_pool_collect(hl_pool *pool, const hl_graph *graph, hl_error *err);
// The position of an equal tensor among those collected, or HL_NOT_FOUND.
uint32_t hl_pool_find(const hl_pool *pool, const hl_tensor *tensor);

void hl_put_pool(hl_writer *w, const hl_pool *pool);
hl_status hl_take_pool(hl_reader *r, hl_pool *pool);

#endif
