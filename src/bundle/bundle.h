// A bundle in memory.
#ifndef HL_BUNDLE_BUNDLE_H
#define HL_BUNDLE_BUNDLE_H

#include "hexlift/bundle.h"
#include "src/bundle/context.h"
#include "src/bundle/declined.h"
#include "src/graph/graph.h"

typedef HL_ARRAY(hl_port) hl_ports; // They own their names.

struct hl_bundle {
    // As the public builder makes graphs, with no route's rewrites. Its accesses have no buffer.
    hl_graph *graph;
    hl_ports inputs, outputs; // In memory they lie in this order.
    uint64_t memory_bytes;    // That the ports lie in.
    hl_contexts contexts;
    hl_declined_nodes declined;
};

// Takes a graph with the same ports in the place of the bundle's own, and drops the contexts.
void hl_bundle_replace_graph(hl_bundle *bundle, hl_graph *graph);

// Gives one with the same ports, only what its outputs need of the graph, and no contexts.
hl_status hl_bundle_copy_portable(const hl_bundle *bundle, hl_bundle **out_copy, hl_error *err);

// Checks a port, and puts a copy after all others in memory. Inputs come before outputs.
hl_status hl_bundle_add_port(hl_bundle *bundle, hl_ports *ports, const hl_port *port,
                             hl_error *err);
hl_status hl_ports_check_names(const hl_ports *ports, hl_error *err);

// The index of the port that one of the bundle's loads or stores is of, among those of its kind.
size_t hl_bundle_port_of(const hl_bundle *bundle, const hl_node *access);

#endif
