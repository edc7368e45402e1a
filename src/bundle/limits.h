// What a bundle may hold. docs/bundles.md lists it. A release may raise a limit, but not lower one.
#ifndef HL_BUNDLE_LIMITS_H
#define HL_BUNDLE_LIMITS_H

#include "src/graph/graph.h"

enum {
    HL_MOST_SECTIONS = 4096,
    HL_MOST_GRAPHS = 256,
    HL_MOST_CONTEXTS = 1024,
    HL_MOST_TENSORS = 1 << 20,
    HL_MOST_PORTS = 1 << 16, // Inputs, and again outputs.
    HL_MOST_ORIGINS = 1 << 20,
    HL_MOST_PIECES = 1 << 16, // Of a context.
    HL_LONGEST_NAME = 1024,   // In bytes.
    HL_MOST_ELEMENTS = INT32_MAX,
};
#define HL_LARGEST_FILE ((uint64_t)64 << 30)

// A few bytes can describe a huge constant, which a route computes when it plans. So the work on
// constants is bounded by the weights that a file really holds.
typedef struct hl_allowance {
    uint64_t bytes;   // Of the values that are computed from constants.
    uint64_t steps;   // To compute them.
    uint64_t indices; // In constant tables, each of which is checked for every node that uses it.
} hl_allowance;

hl_allowance hl_allowance_for(uint64_t weight_bytes);

// About how many numbers are read or written to compute a node. It saturates.
uint64_t hl_node_steps(const hl_graph *graph, const hl_node *node);

// Checks what the shape rules leave open, and takes what the graph costs from the allowance.
hl_status hl_check_portable(const hl_graph *graph, hl_allowance *allowance, hl_error *err);

#endif
