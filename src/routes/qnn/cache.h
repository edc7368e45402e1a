// Compiled graphs on disk. The cache only saves time: whatever goes wrong with it is at most a
// warning, and the graph is compiled.
#ifndef HL_QNN_CACHE_H
#define HL_QNN_CACHE_H

#include "src/routes/qnn/ort/stack.h"

typedef struct qn_cache qn_cache;

// Borrows `options` during the call only. It fails only for want of memory.
hl_status qn_cache_open(const hl_options *options, qn_cache **out_cache, hl_error *err);
void qn_cache_close(qn_cache *cache); // Accepts NULL.

// Gives false if there is no such entry, or if it is damaged.
bool qn_cache_read(qn_cache *cache, uint64_t key, qn_context *out_context);
void qn_cache_write(qn_cache *cache, uint64_t key, const qn_context *context);

#endif
