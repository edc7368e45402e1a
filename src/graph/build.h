// What the builder's files, and the rewrites, share. Failures stick to the graph.
#ifndef HL_GRAPH_BUILD_H
#define HL_GRAPH_BUILD_H

#include "src/graph/graph.h"

// Checks a node, completes its shape and origin, and appends it.
hl_value hl_graph_add(hl_graph *graph, hl_node node);

// Gives `value`, or fails the graph with the message that is in its `error`.
hl_value hl_graph_settle(hl_graph *graph, hl_status status, hl_value value);

// Fails the graph with HL_INVALID, unless it has failed already. Gives HL_NO_VALUE.
__attribute__((format(printf, 2, 3))) hl_value hl_graph_refuse(hl_graph *graph, const char *format,
                                                               ...);

// Copies a value's shape. Gives false if the graph has failed, as it does if there is no such
// value.
bool hl_graph_operand(hl_graph *graph, hl_value value, hl_shape *out_shape);

// Gathers `count` elements along an axis, from where `source` says. The count is below 2^31.
typedef int32_t hl_source_fn(const void *context, int64_t position);
hl_value hl_graph_pick(hl_graph *graph, hl_value x, uint32_t axis, int64_t count,
                       hl_source_fn *source, const void *context);

// Reshapes to the dims that follow.
#define HL_RESHAPE(graph, x, ...) \
    hl_graph_reshape(graph, x, HL_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

#endif
