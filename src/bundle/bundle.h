// A bundle in memory.
#ifndef HL_BUNDLE_BUNDLE_H
#define HL_BUNDLE_BUNDLE_H

#include "hexlift/bundle.h"
#include "src/graph/graph.h"

struct hl_bundle {
    // As the public builder makes graphs, with no route's rewrites. Its accesses have no buffer.
    hl_graph *graph;
    HL_ARRAY(hl_port) inputs, outputs; // They own their names.
    uint64_t memory_bytes;             // That the ports lie in.
};

// Takes a graph with the same ports in the place of the bundle's own, and drops the contexts.
void hl_bundle_replace_graph(hl_bundle *bundle, hl_graph *graph);

#endif
