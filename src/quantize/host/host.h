// Running a graph on the host, a node at a time, so that the caller can look at every value.
#ifndef HL_QUANTIZE_HOST_HOST_H
#define HL_QUANTIZE_HOST_HOST_H

#include "src/graph/graph.h"

typedef struct qz_host qz_host;

// The graph is as the public builder makes them, and is borrowed during the call only.
hl_status qz_host_create(const hl_graph *graph, qz_host **out_host, hl_error *err);
void qz_host_destroy(qz_host *host); // Accepts NULL.

// Begins a run. Loads read `memory`, which is borrowed until the next one. Stores do nothing.
void qz_host_start(qz_host *host, uint8_t *memory);

// Computes the nodes up to and including `value`, unless it has already.
hl_status qz_host_advance(qz_host *host, hl_value value, hl_error *err);

// The dense data of the last node computed, of one of its inputs, or of a value that a later node
// uses. The caller may change it, unless it is constant.
void *qz_host_data(const qz_host *host, hl_value value);

#endif
