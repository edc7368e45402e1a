// Compiled graphs on disk. The cache only saves time: whatever goes wrong with it is at most a
// warning, and the graph is compiled.
#ifndef HL_QNN_CACHE_H
#define HL_QNN_CACHE_H

#include <limits.h>

#include "src/routes/qnn/ort/stack.h"

typedef struct qn_cache qn_cache;

// Borrows `options` during the call only. It fails only for want of memory.
hl_status qn_cache_open(const hl_options *options, qn_cache **out_cache, hl_error *err);
void qn_cache_close(qn_cache *cache); // Accepts NULL.

typedef struct qn_cached {
    char path[PATH_MAX + 64]; // Of a file that holds the context, and nothing else.
    size_t bytes;
} qn_cached;

// Gives false if there is no such entry, or if it is damaged. Another process may yet evict it.
bool qn_cache_find(qn_cache *cache, uint64_t key, qn_cached *out_entry);
void qn_cache_write(qn_cache *cache, uint64_t key, const qn_context *context);

#endif
