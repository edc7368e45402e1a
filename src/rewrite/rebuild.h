// For passes that add nodes: the graph's nodes are taken out, and the pass builds new ones with the
// ordinary builder. Accesses, origins and constants stay where they are.
#ifndef HL_REWRITE_REBUILD_H
#define HL_REWRITE_REBUILD_H

#include "src/graph/build.h"
#include "src/rewrite/rewrite.h"

typedef struct hl_rebuild {
    hl_graph *graph;
    const hl_node *old;
    size_t count;
    hl_value *values; // The new value of each old one so far, or HL_NO_VALUE.
    void *context;
} hl_rebuild;

// Gives the new value of an old one. It is not called once the graph has failed.
typedef hl_value hl_visit_fn(hl_rebuild *r, hl_value old);

// Visits the old nodes in order. What each visit builds has the origin of its node.
hl_status hl_graph_rebuild(hl_graph *graph, hl_visit_fn *visit, void *context, hl_error *err);

// An old node, with the new values of its inputs.
hl_node hl_renewed(const hl_rebuild *r, hl_value old);

// The shape of a new value, which stays valid as the graph grows. Anything if the graph has failed.
static inline hl_shape hl_shape_of(const hl_graph *graph, hl_value value) {
    const hl_shape *shape = hl_graph_shape(graph, value);
    return shape ? *shape : (hl_shape){HL_F32, 1, {1, 1, 1, 1, 1, 1, 1, 1}};
}

#endif
